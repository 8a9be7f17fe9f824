package sandbox

import (
	"errors"
	"strings"
	"testing"
)

func TestLongChainsAreRefused(t *testing.T) {
	for _, link := range []string{"+1", "||1", ".a", "()", "[0]"} {
		if _, err := Compile("a" + strings.Repeat(link, maxTreeDepth/2)); err != nil {
			t.Errorf("a short chain of %s gives %v", link, err)
		}
		if _, err := Compile("a" + strings.Repeat(link, 5*maxTreeDepth)); !errors.Is(err, errTooDeep) {
			t.Errorf("a long chain of %s gives %v", link, err)
		}
	}
}
