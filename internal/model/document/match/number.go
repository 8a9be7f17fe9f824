package match

import (
	"encoding/binary"
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func init() {
	pathOperators["$mod"] = parser.mod
	for _, op := range []Op{BitsAllSet, BitsAllClear, BitsAnySet, BitsAnyClear} {
		pathOperators[op.String()] = func(p parser, o operand) (*Node, error) { return p.bits(op, o) }
	}
}

// truncated returns a number cut toward zero, if an int64 holds that.
func truncated(v bson.Value) (int64, bool) {
	if !v.IsNumber() || v.IsNaN() {
		return 0, false
	}
	n := v.AsInt()
	switch n {
	case math.MaxInt64:
		return n, bson.Compare(v, bson.Double(1<<63), nil) < 0
	case math.MinInt64:
		return n, bson.Compare(v, bson.Int64(n), nil) >= 0
	}
	return n, true
}

func (p parser) mod(o operand) (*Node, error) {
	if o.value.Type != bson.TypeArray || o.value.Doc().Len() != 2 {
		return nil, badValue("malformed mod, needs an array of a divisor and a remainder")
	}
	numbers := o.value.Doc().Values()
	divisor, divisorOK := truncated(numbers[0])
	remainder, remainderOK := truncated(numbers[1])
	switch {
	case !divisorOK || !remainderOK:
		return nil, badValue("malformed mod, %v are not both finite numbers that fit in 64 bits", o.value)
	case divisor == 0:
		return nil, badValue("divisor cannot be 0")
	}
	return p.node(Mod, o, testFunc(func(v bson.Value) (bool, error) {
		n, ok := truncated(v)
		return ok && n%divisor == remainder, nil
	})), nil
}

// bitTest looks for one bit under its mask that settles the answer.
type bitTest struct {
	mask []maskByte
	// Finding a bit that is equal to sought gives the answer ifFound.
	sought, ifFound bool
}

// maskByte is a byte of a mask. Bytes that are zero are left out, so a far bit costs nothing.
type maskByte struct {
	index int32
	bits  byte
}

func (p parser) bits(op Op, o operand) (*Node, error) {
	test := &bitTest{sought: op == BitsAllClear || op == BitsAnySet, ifFound: op == BitsAnySet || op == BitsAnyClear}
	var mask []byte
	switch {
	case o.value.Type == bson.TypeArray:
		for _, v := range o.value.Doc().All() {
			position, ok := count(v)
			if !ok {
				return nil, badValue("a bit position of %s must be a non-negative 32-bit integer, not %v", o.name, v)
			}
			test.mask = append(test.mask, maskByte{int32(position / 8), 1 << (position % 8)})
		}
	case o.value.IsNumber():
		n, ok := o.value.ExactInt()
		if !ok || n < 0 {
			return nil, errcode.New(errcode.FailedToParse, "the mask of %s must be a non-negative 64-bit integer, not %v", o.name, o.value)
		}
		mask = binary.LittleEndian.AppendUint64(nil, uint64(n))
	case o.value.Type == bson.TypeBinary:
		_, mask = o.value.Binary()
	default:
		return nil, badValue("%s takes an array, a number or binary data, not %v", o.name, o.value)
	}
	for i, bits := range mask {
		if bits != 0 {
			test.mask = append(test.mask, maskByte{int32(i), bits})
		}
	}
	return p.node(op, o, test), nil
}

// Test reads a number as extended by its sign, and binary data as extended by zeros.
func (t *bitTest) Test(v bson.Value) (bool, error) {
	var data []byte
	var beyond byte
	if v.Type == bson.TypeBinary {
		_, data = v.Binary()
	} else if n, ok := v.ExactInt(); ok {
		data, beyond = binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(n)), byte(n>>63)
	} else {
		return false, nil
	}
	for _, m := range t.mask {
		bits := beyond
		if int(m.index) < len(data) {
			bits = data[m.index]
		}
		if !t.sought {
			bits = ^bits
		}
		if bits&m.bits != 0 {
			return t.ifFound, nil
		}
	}
	return !t.ifFound, nil
}
