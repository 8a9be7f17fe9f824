package types

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/keyenc"
)

func randomType(r *rand.Rand, depth int) *Type {
	if depth == 0 || r.IntN(2) == 0 {
		return Natives[r.IntN(len(Natives))]
	}
	a, b := randomType(r, depth-1), randomType(r, depth-1)
	return []*Type{
		ListOf(a), SetOf(a), MapOf(a, b), TupleOf(a, b, a), VectorOf(a, 2), UserOf("ks", "u", []string{"a", "B"}, frozen(a, b)),
	}[r.IntN(6)].Freeze()
}

// edgyBytes draws from few bytes, so that values often tie or share a prefix.
func edgyBytes(r *rand.Rand, n int) []byte {
	v := make([]byte, n)
	for i := range v {
		v[i] = []byte{0, 0, 1, 0x10, 0x7F, 0x80, 0xFF}[r.IntN(7)]
	}
	return v
}

func randomValue(r *rand.Rand, t *Type, allowEmpty bool) []byte {
	for {
		v := candidate(r, t, allowEmpty)
		if v != nil && (allowEmpty || len(v) > 0) && t.Validate(v) == nil {
			return v
		}
	}
}

func candidate(r *rand.Rand, t *Type, allowEmpty bool) []byte {
	switch {
	case r.IntN(10) == 0:
		return Empty
	case t == Decimal:
		return DecimalValue(big.NewInt([]int64{0, 1, 10, 100, 15, 150, -1, -10, -15, math.MaxInt64}[r.IntN(10)]),
			[]int32{0, 1, 2, -1, 30, math.MaxInt32, math.MinInt32}[r.IntN(7)])
	case t == Duration:
		return DurationValue(r.Int32N(30), r.Int32N(2), r.Int64()>>r.IntN(64))
	case t == Inet:
		return edgyBytes(r, 4+12*r.IntN(2))
	case t.Width() > 0:
		return edgyBytes(r, t.Width())
	case t == Varint:
		return edgyBytes(r, r.IntN(11))
	case t.IsNative():
		return edgyBytes(r, r.IntN(4))
	}
	n := r.IntN(len(t.Elems) + 1)
	if t.IsCollection() {
		n = r.IntN(3) * len(t.Elems)
	}
	parts := make([][]byte, max(n, t.Size))
	for i := range parts {
		if r.IntN(8) > 0 {
			parts[i] = randomValue(r, t.PartType(i), allowEmpty)
		}
	}
	v, _ := t.Build(parts)
	return v
}

func TestKeysSortAsValuesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		typ := randomType(r, 2)
		a, b := randomValue(r, typ, true), randomValue(r, typ, true)
		x, y := typ.AppendKey(nil, a), typ.AppendKey(nil, b)
		order := typ.Compare(a, b)
		if bytes.Compare(x, y) != order || typ.Compare(b, a) != -order || order != 0 && bytes.HasPrefix(x, y) {
			t.Fatalf("%s: %x and %x compare as %d, but have the keys %x and %x", typ, a, b, order, x, y)
		}
		for _, flip := range []byte{0, 0xFF} {
			if n := typ.KeyLen(slices.Concat(x, y), flip); n != len(x) {
				t.Fatalf("%s: the key %x has the length %d", typ, x, n)
			}
			if typ.KeyIsExact() && !bytes.Equal(typ.AppendFromKey([]byte{9}, x, flip)[1:], a) {
				t.Fatalf("%s: the key %x does not give back %x", typ, x, a)
			}
			keyenc.Invert(x)
		}
	}
}

// The orders are those of a clustering column in Cassandra 5.0.
func TestOrder(t *testing.T) {
	for typ, ascending := range map[*Type][]string{
		Double:  {"", "-Infinity", "-1", "-0.0", "0.0", "5e-324", "Infinity", "NaN"},
		Decimal: {"", "-1e2000000000", "-10", "-9.99", "-1e-2000000000", "0", "0.099", "0.1", "0.11", "1e2000000000"},
		Varint:  {"", "-99999999999999999999", "-129", "-128", "-1", "0", "127", "128", "99999999999999999999"},
		Date:    {"-0001-01-01", "1969-12-31", "1970-01-01", "+12345-01-01"},
		Inet:    {"::", "0.0.0.1", "10.0.0.1", "fe80::1", "255.0.0.0"},
		UUID: {
			"ffffffff-0000-1000-8000-000000000000", "00000000-0001-1000-0000-000000000000", "00000000-0001-1000-8000-000000000000",
			"00000000-0001-4000-8000-000000000000", "ffffffff-0000-4000-8000-000000000000",
		},
		TimeUUID: {
			"ffffffff-0000-1000-8000-000000000000", "00000000-0001-1000-8080-000000000000", "00000000-0001-1000-807f-000000000000",
			"00000000-0001-1000-0000-000000000000",
		},
		TupleOf(Int, Int): {"", "@", "@:1", ":1", "1", "1:", "1:-5", "2"},
	} {
		for i := 1; i < len(ascending); i++ {
			if typ.Compare(mustParse(t, typ, ascending[i-1]), mustParse(t, typ, ascending[i])) >= 0 {
				t.Errorf("%s: %q is not before %q", typ, ascending[i-1], ascending[i])
			}
		}
	}
}

func TestNormalizeSortsNestedSetsAndMaps(t *testing.T) {
	set := SetOf(Int)
	m := MapOf(Int, set)
	one, two := IntValue(1), IntValue(2)
	v := m.Join([][]byte{two, set.Join(nil), one, set.Join([][]byte{two, one, two}), two, set.Join([][]byte{one})})
	if got := m.Literal(m.Normalize(v)); got != "{1: {1, 2}, 2: {1}}" {
		t.Error(got)
	}
}

func TestJSONRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	// JSON has no NaN, and Cassandra's loses the era of a timestamp and the digits of a decimal. These bytes make no valid time.
	lossy := func(t *Type) bool { return slices.Contains([]*Type{Float, Double, Decimal, Timestamp, Time, Inet}, t) }
	for range 5000 {
		typ := randomType(r, 2)
		if typ.Contains(lossy) {
			continue
		}
		v := randomValue(r, typ, false)
		text := typ.AppendJSON(nil, v)
		decoded, err := DecodeJSON(text)
		if err != nil {
			t.Fatalf("%s: %s: %v", typ, text, err)
		}
		if back, err := typ.FromJSON(decoded); err != nil || !bytes.Equal(typ.AppendJSON(nil, back), text) {
			t.Fatalf("%s: %s comes back as %s, %v", typ, text, typ.AppendJSON(nil, back), err)
		}
	}
}

// FuzzValues checks that nothing panics on what Validate, Parse or FromJSON lets in.
func FuzzValues(f *testing.F) {
	r := rand.New(rand.NewPCG(5, 6))
	for seed := range uint64(100) {
		typ := randomType(rand.New(rand.NewPCG(seed, 0)), 2)
		v := randomValue(r, typ, true)
		f.Add(seed, v)
		f.Add(seed, typ.AppendJSON(nil, v))
	}
	f.Fuzz(func(t *testing.T, seed uint64, input []byte) {
		typ := randomType(rand.New(rand.NewPCG(seed, 0)), 2)
		parsed, _ := typ.Parse(string(input))
		decoded, _ := DecodeJSON(input)
		converted, _ := typ.FromJSON(decoded)
		if typ.Validate(input) != nil {
			input = nil
		}
		for _, v := range [][]byte{input, parsed, converted} {
			v = typ.Normalize(v)
			if err := typ.Validate(v); err != nil || typ.Compare(v, v) != 0 || len(typ.AppendJSON(nil, v)) == 0 || typ.Literal(v) == "" {
				t.Fatalf("%s: %x: %v", typ, v, err)
			}
			if key := typ.AppendKey(nil, v); typ.KeyLen(key, 0) != len(key) {
				t.Fatalf("%s: %x has the key %x", typ, v, key)
			}
		}
	})
}
