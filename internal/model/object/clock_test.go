package object

import (
	"errors"
	"testing"
)

func TestAForgedContextLeavesAKeyWritable(t *testing.T) {
	for _, counter := range []uint64{maxClaimed, maxClaimed + 1, maxCounter} {
		s, err := State{}.Apply(&Write{Context: Clock{{1, counter}}}, &Props{}, 1, 1)
		if errors.Is(err, ErrBadContext) != (counter > maxClaimed) {
			t.Fatalf("the counter %d gives %v", counter, err)
		}
		for range 2 {
			seen, err := ParseContext(s.Clock.AppendContext(nil))
			if err == nil {
				s, err = s.Apply(&Write{Context: seen}, &Props{}, 1, 1)
			}
			if err != nil {
				t.Fatalf("after the counter %d, the key's own context gives %v", counter, err)
			}
		}
	}
}
