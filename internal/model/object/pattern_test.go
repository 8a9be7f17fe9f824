package object

import (
	"errors"
	"strings"
	"testing"
)

func TestACostlyTermRegexIsRefused(t *testing.T) {
	for repeats, refused := range map[int]bool{16: false, 17: true} {
		q := Query{Bucket: Bucket{DefaultType, "b"}, Index: "i_bin", Min: "a", Max: "z", Regex: strings.Repeat("a{1000}", repeats)}
		if _, err := q.compile(); errors.Is(err, ErrInvalid) != refused {
			t.Errorf("%d repeats give %v", repeats, err)
		}
	}
}
