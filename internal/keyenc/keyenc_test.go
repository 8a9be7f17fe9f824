package keyenc

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var awkwardBytes = rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xFE, 0xFF}), 0, 5)

// checkOrder checks that encodings sort as their values do, whatever follows them, and the other
// way round when inverted.
func checkOrder[T cmp.Ordered](t *testing.T, values *rapid.Generator[T], encode func([]byte, T) []byte, decode func([]byte) T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, tail := values.Draw(t, "a"), values.Draw(t, "b"), awkwardBytes.Draw(t, "tail")
		x, y, want := encode(nil, a), encode(nil, b), cmp.Compare(a, b)
		if got := decode(slices.Concat(x, tail)); cmp.Compare(got, a) != 0 {
			t.Fatalf("decoded as %v", got)
		}
		for _, want := range []int{want, -want} {
			if bytes.Compare(x, y) != want || want != 0 && bytes.Compare(slices.Concat(x, tail), y) != want {
				t.Fatalf("%x against %x is not %d", x, y, want)
			}
			Invert(x)
			Invert(y)
		}
	})
}

func TestInt64(t *testing.T) { checkOrder(t, rapid.Int64(), AppendInt64, Int64) }

func TestFloat64(t *testing.T) {
	special := rapid.SampledFrom([]float64{0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1)})
	checkOrder(t, rapid.OneOf(rapid.Float64(), special), AppendFloat64, Float64)
}

func TestString(t *testing.T) {
	texts := rapid.Map(awkwardBytes, func(b []byte) string { return string(b) })
	checkOrder(t, texts, AppendString, func(key []byte) string { return string(String(key)) })
	rapid.Check(t, func(t *rapid.T) {
		s, prefix := texts.Draw(t, "s"), texts.Draw(t, "prefix")
		key := AppendString(nil, s)
		if bytes.HasPrefix(key, AppendStringPrefix(nil, prefix)) != strings.HasPrefix(s, prefix) {
			t.Fatal("the encodings disagree with the strings about the prefix")
		}
		Invert(key)
		if got := StringLen(append(key, prefix...), 0xFF); got != len(key) {
			t.Fatalf("inverted length %d, want %d", got, len(key))
		}
	})
}

func TestPrefixEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix, key := awkwardBytes.Draw(t, "prefix"), awkwardBytes.Draw(t, "key")
		end := PrefixEnd(prefix)
		within := bytes.Compare(key, prefix) >= 0 && (end == nil || bytes.Compare(key, end) < 0)
		if within != bytes.HasPrefix(key, prefix) {
			t.Fatalf("the end is %x", end)
		}
	})
}
