package types

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
)

// Compare orders two values as Cassandra does. Null compares as the empty value, before all others. Different
// bytes can be equal: the decimals 1.0 and 1.00, or a tuple with and without trailing nulls.
func (t *Type) Compare(a, b []byte) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(a), len(b))
	}
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter, KindTimestamp:
		return cmp.Compare(Int64(a), Int64(b))
	case KindBoolean:
		return cmp.Compare(min(a[0], 1), min(b[0], 1))
	case KindFloat, KindDouble:
		return cmp.Compare(floatRank(a), floatRank(b))
	case KindVarint:
		return compareVarints(a, b)
	case KindDecimal:
		return compareDecimals(a, b)
	case KindUUID, KindTimeUUID:
		aHigh, aLow := t.uuidRank(a)
		bHigh, bLow := t.uuidRank(b)
		return cmp.Or(cmp.Compare(aHigh, bHigh), cmp.Compare(aLow, bLow))
	case KindList, KindSet, KindMap, KindTuple, KindUser, KindVector:
		return t.compareParts(a, b)
	}
	return bytes.Compare(a, b)
}

// floatRank orders as Java does: -0.0 is below 0.0, and all NaNs are one value, above infinity.
func floatRank(v []byte) uint64 {
	f := Float64(v)
	if math.IsNaN(f) {
		return math.MaxUint64
	}
	if math.Signbit(f) {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

// lowSigns flips a timeuuid's last 8 bytes, which Cassandra compares as signed.
const lowSigns = 0x8080808080808080

// uuidRank orders by version, then by time for version 1 and by bytes for the others.
func (t *Type) uuidRank(v []byte) (high, low uint64) {
	high, low = binary.BigEndian.Uint64(v), binary.BigEndian.Uint64(v[8:])
	switch version := uint64(v[6] >> 4); {
	case t.Kind == KindTimeUUID:
		return timeFirst(v), low ^ lowSigns
	case version == 1:
		return timeFirst(v), low
	default:
		return version<<60 | high>>16<<12 | high&0xFFF, low
	}
}

func compareVarints(a, b []byte) int {
	if len(a) <= 8 && len(b) <= 8 {
		return cmp.Compare(Int64(a), Int64(b))
	}
	return BigInt(a).Cmp(BigInt(b))
}

func compareDecimals(a, b []byte) int {
	if bytes.Equal(a[:4], b[:4]) {
		return compareVarints(a[4:], b[4:])
	}
	x, xScale := DecimalParts(a)
	y, yScale := DecimalParts(b)
	if x.Sign() != y.Sign() || x.Sign() == 0 {
		return cmp.Compare(x.Sign(), y.Sign())
	}
	if shift := int64(yScale) - int64(xScale); shift < 0 {
		return -x.Sign() * compareShifted(y, -shift, x)
	}
	return x.Sign() * compareShifted(x, int64(yScale)-int64(xScale), y)
}

// compareShifted compares |x| * 10^shift with |y|, without building a power larger than y.
func compareShifted(x *big.Int, shift int64, y *big.Int) int {
	if 3*shift > int64(y.BitLen()) {
		return 1
	}
	return x.Mul(x, Pow10(shift)).CmpAbs(y)
}

// compareParts takes a part that is missing as null, which is before even the empty value.
func (t *Type) compareParts(a, b []byte) int {
	p, q := t.Parts(a), t.Parts(b)
	for i := 0; p.More() || q.More(); i++ {
		x, _ := p.Next()
		y, _ := q.Next()
		switch {
		case x == nil && y != nil:
			return -1
		case x != nil && y == nil:
			return 1
		}
		if c := t.PartType(i).Compare(x, y); c != 0 {
			return c
		}
	}
	return 0
}
