package hll

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"testing"
)

// sparseBytes is Redis's default for the longest sparse string.
const sparseBytes = 3000

func elements(from, to int) (all [][]byte) {
	for i := from; i < to; i++ {
		all = append(all, fmt.Appendf(nil, "element:%d", i))
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The counts and digests are those of Redis 8.8.
func TestSameAsRedis(t *testing.T) {
	for _, c := range []struct {
		elements, count, length int
		digest                  string
	}{
		{0, 0, 18, "e2c2a4d6f667db2d3180523f3c7a9bda5a4db0fc"},
		{1, 1, 21, "d111dd27cb94748a8cf3c3c1bf002fe0e1b6b277"},
		{100, 99, 285, "adb8b211e8f1c583accacde62d6a276b6655b70e"},
		{1000, 997, 1897, "0e960765508b760a1d14e0dbf53a47cda116bf34"},
		{1600, 1604, 2886, "174ad4a2836ed485a98ab4c23b39cbac848e585b"},
		{2000, 2004, 12304, "5b5af8349628ff2f83fe6cfca50f1c2cc671e307"},
		{100000, 100039, 12304, "e93ddd40b895726dee7091c32a113a2d5fc36aa8"},
	} {
		s := must(Add(nil, elements(0, c.elements), sparseBytes))
		n, refreshed, err := Count(s)
		if err != nil || int(n) != c.count || len(s) != c.length || fmt.Sprintf("%x", sha1.Sum(s)) != c.digest {
			t.Errorf("%d elements: count %d in %d bytes, %v", c.elements, n, len(s), err)
		}
		if cached, again, _ := Count(refreshed); cached != n || again != nil {
			t.Errorf("%d elements: the cached count is %d", c.elements, cached)
		}
		if must(Add(s, elements(0, c.elements), sparseBytes)) != nil {
			t.Errorf("%d elements: adding them again changed the string", c.elements)
		}

		half := must(Add(nil, elements(0, c.elements/2), sparseBytes))
		if grown := must(Add(half, elements(c.elements/2, c.elements), sparseBytes)); grown != nil && !bytes.Equal(grown, s) {
			t.Errorf("%d elements: adding them in two steps differs", c.elements)
		}
		var u Union
		err = errors.Join(u.Add(half), u.Add(must(Add(nil, elements(c.elements/2, c.elements), sparseBytes))))
		if err != nil || !bytes.Equal(u.Bytes(nil, sparseBytes), s) {
			t.Errorf("%d elements: the union of their halves differs, %v", c.elements, err)
		}
	}
}

func TestBadStrings(t *testing.T) {
	good := string(must(Add(nil, elements(0, 3), sparseBytes)))
	for s, want := range map[string]error{
		"":                    ErrNotHyperLogLog,
		"HYLX" + good[4:]:     ErrNotHyperLogLog,
		"HYLL\x00" + good[5:]: ErrNotHyperLogLog,
		"HYLL\x02" + good[5:]: ErrNotHyperLogLog,
		good + "\x80":         ErrCorrupt,
		good[:len(good)-1]:    ErrCorrupt,
		good[:headerBytes]:    ErrCorrupt,
	} {
		if _, _, err := Count([]byte(s)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", s, err, want)
		}
	}
}

func FuzzAdd(f *testing.F) {
	f.Add(must(Add(nil, elements(0, 20), sparseBytes)), []byte("a"))
	f.Fuzz(func(t *testing.T, s, element []byte) {
		grown, err := Add(s, [][]byte{element}, sparseBytes)
		if err != nil || grown == nil {
			return
		}
		if again, err := Add(grown, [][]byte{element}, sparseBytes); again != nil || err != nil {
			t.Errorf("the element was lost: %v", err)
		}
	})
}
