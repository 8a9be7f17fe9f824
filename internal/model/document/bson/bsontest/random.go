// Package bsontest makes random BSON from a seed, and reads test cases from files.
//
// Names and values come from small sets, so that random queries often match random documents
// and values of different types are often equal.
package bsontest

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Random makes values, documents and queries. The same seed gives the same series.
type Random struct{ *rand.Rand }

// New returns a Random.
func New(seed uint64) Random { return Random{rand.New(rand.NewPCG(seed, seed))} }

// Pick returns one of choices.
func Pick[T any](r Random, choices ...T) T { return choices[r.IntN(len(choices))] }

// OneIn is true once in n calls, on average.
func (r Random) OneIn(n int) bool { return r.IntN(n) == 0 }

// Name returns a field's name.
func (r Random) Name() string { return Pick(r, "a", "a", "a", "b", "b", "c", "d") }

// Path returns a dotted path, whose later parts may be numbers.
func (r Random) Path() string {
	parts := []string{r.Name()}
	for len(parts) < 4 && r.OneIn(3) {
		if r.OneIn(3) {
			parts = append(parts, Pick(r, "0", "0", "1", "2"))
		} else {
			parts = append(parts, r.Name())
		}
	}
	return strings.Join(parts, ".")
}

func decimal(s string) bson.Value {
	d, err := driver.ParseDecimal128(s)
	if err != nil {
		panic(err)
	}
	return bson.Decimal(d)
}

// edgeNumbers lie at the limits of their types, or close to numbers of other types.
var edgeNumbers = []bson.Value{
	bson.Int32(math.MaxInt32), bson.Int32(math.MinInt32), bson.Int64(1 << 31),
	bson.Int64(math.MaxInt64), bson.Int64(math.MinInt64), bson.Int64(1 << 53), bson.Int64(1<<53 + 1), bson.Int64(-1<<53 - 1),
	bson.Double(1 << 53), bson.Double(1 << 63), bson.Double(-1 << 63), bson.Double(0.1), bson.Double(math.Copysign(0, -1)),
	bson.Double(math.NaN()), bson.Double(math.Inf(1)), bson.Double(math.Inf(-1)),
	bson.Double(math.MaxFloat64), bson.Double(math.SmallestNonzeroFloat64),
	decimal("0.1"), decimal("-0.1"), decimal("-0"), decimal("1.00"), decimal("2.5"), decimal("9007199254740993"),
	decimal("9223372036854775807.5"), decimal("1E+400"), decimal("-1E+400"), decimal("1E-400"), decimal("-1E-400"),
	decimal("NaN"), decimal("Infinity"), decimal("-Infinity"),
}

// Number returns a number of any type, usually a small whole one.
func (r Random) Number() bson.Value {
	n := r.IntN(7) - 2
	switch r.IntN(10) {
	case 0:
		return Pick(r, edgeNumbers...)
	case 1:
		return bson.Int64(int64(n))
	case 2:
		return bson.Double(float64(n) / 2)
	case 3:
		return decimal(bson.Int(n).String())
	}
	return bson.Int(n)
}

// Text returns a short string.
func (r Random) Text() string {
	return Pick(r, "", "a", "a", "A", "ab", "abc", "b", "B", "ba", "a\x00b", "a\n", "é", "10", "9")
}

// Regex returns a regular expression that matches some of what Text returns.
func (r Random) Regex() bson.Value {
	return bson.Regex(Pick(r, "a", "^a", "^ab", "b$", "a$", "^a.*", "^[ab]+$", "^a|^b", `^\d`, "^(?!a)", "^$"), Pick(r, "", "", "i", "m"))
}

// Scalar returns a value of any type but object and array.
func (r Random) Scalar() bson.Value {
	switch n := r.IntN(20); {
	case n < 10:
		return r.Number()
	case n < 14:
		return bson.String(r.Text())
	case n < 16:
		return bson.Null
	}
	id := bson.ObjectID{11: byte(r.IntN(3))}
	switch r.IntN(12) {
	case 0, 1:
		return bson.Bool(r.OneIn(2))
	case 2, 3:
		return bson.Date(Pick[int64](r, -1, 0, 1, 1_700_000_000_000))
	case 4:
		return bson.OID(id)
	case 5:
		return bson.Binary(Pick[byte](r, 0, 0, 0x80), []byte(r.Text()))
	case 6:
		return bson.Timestamp(Pick[uint64](r, 1, 1<<32, 1<<63))
	case 7:
		return r.Regex()
	case 8:
		return Pick(r, bson.MinKey, bson.MaxKey)
	case 9:
		return bson.Undefined
	case 10:
		return Pick(r, bson.Symbol, bson.Code)(r.Text())
	}
	body := bson.String(r.Name()).AppendTo(nil)
	if r.OneIn(2) {
		v, _ := bson.ReadValue(bson.TypeDBPointer, append(body, id[:]...))
		return v
	}
	body = append(body, bson.D(r.Name(), r.IntN(2))...)
	v, _ := bson.ReadValue(bson.TypeCodeWithScope, append(binary.LittleEndian.AppendUint32(nil, uint32(4+len(body))), body...))
	return v
}

// Value returns a value of any type, with objects and arrays nested at most depth deep.
func (r Random) Value(depth int) bson.Value {
	switch n := r.IntN(10); {
	case depth == 0 || n < 5:
		return r.Scalar()
	case n < 7:
		return bson.Document(r.Doc(depth - 1))
	}
	return r.Array(depth - 1)
}

// Array returns an array of up to four values, which often are all objects or all numbers.
func (r Random) Array(depth int) bson.Value {
	values := make([]bson.Value, r.IntN(5))
	kind := r.IntN(4)
	for i := range values {
		switch kind {
		case 0:
			values[i] = r.Number()
		case 1:
			values[i] = bson.Document(r.Doc(max(depth-1, 0)))
		default:
			values[i] = r.Value(depth)
		}
	}
	return bson.ArrayOf(values...)
}

// Doc returns a document of up to four fields, with no _id.
func (r Random) Doc(depth int) bson.Doc {
	return r.Object(Pick(r, 0, 1, 2, 3, 4, 5, 6), func() (string, bson.Value) { return r.Name(), r.Value(depth) })
}

// Object returns a document of the fields that n calls of field make, without repeats of a name.
func (r Random) Object(n int, field func() (string, bson.Value)) bson.Doc {
	b := bson.NewBuilder(nil)
	seen := map[string]bool{}
	for range n {
		if name, v := field(); !seen[name] {
			seen[name] = true
			b.Add(name, v)
		}
	}
	return b.Doc()
}

// List returns an array of what n calls of element make.
func (r Random) List(n int, element func() bson.Value) bson.Value {
	values := make([]bson.Value, n)
	for i := range values {
		values[i] = element()
	}
	return bson.ArrayOf(values...)
}
