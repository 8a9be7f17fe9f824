package types

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
)

// Empty is the value that has no bytes and is not null.
var Empty = []byte{}

// IntValue returns n as an int.
func IntValue(n int32) []byte { return binary.BigEndian.AppendUint32(make([]byte, 0, 4), uint32(n)) }

// BigintValue returns n as a bigint, counter, timestamp or time.
func BigintValue(n int64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)) }

// FloatValue returns f as a float.
func FloatValue(f float32) []byte { return IntValue(int32(math.Float32bits(f))) }

// DoubleValue returns f as a double.
func DoubleValue(f float64) []byte { return BigintValue(int64(math.Float64bits(f))) }

// TextValue returns s as text. The result is never nil.
func TextValue(s string) []byte { return append(make([]byte, 0, len(s)), s...) }

// BoolValue returns b as a boolean.
func BoolValue(b bool) []byte {
	if b {
		return []byte{1}
	}
	return []byte{0}
}

// SizedValue returns the low bytes of n, as a value of t, which is at most 8 bytes wide.
func (t *Type) SizedValue(n int64) []byte { return BigintValue(n)[8-t.Width():] }

// Int64 reads a signed integer of any width, keeping its low 64 bits. Null and empty read as 0.
func Int64(v []byte) int64 {
	switch len(v) {
	case 0:
		return 0
	case 4:
		return int64(int32(binary.BigEndian.Uint32(v)))
	case 8:
		return int64(binary.BigEndian.Uint64(v))
	}
	n := int64(int8(v[0]))
	for _, b := range v[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// Float64 reads a float or a double. Null and empty read as 0.
func Float64(v []byte) float64 {
	if len(v) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v)))
	}
	return math.Float64frombits(uint64(Int64(v)))
}

// BigInt reads a signed integer of any width.
func BigInt(v []byte) *big.Int {
	if len(v) <= 8 {
		return big.NewInt(Int64(v))
	}
	n := new(big.Int).SetBytes(v)
	if v[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))))
	}
	return n
}

// VarintValue returns n as a varint, in the fewest bytes.
func VarintValue(n *big.Int) []byte {
	v := make([]byte, n.BitLen()/8+1)
	if n.Sign() >= 0 {
		return n.FillBytes(v)
	}
	for i, b := range new(big.Int).Not(n).FillBytes(v) {
		v[i] = ^b
	}
	return trimVarint(v)
}

// trimVarint drops the leading bytes that only repeat the sign.
func trimVarint(v []byte) []byte {
	for len(v) > 1 && (v[0] == 0 && v[1] < 0x80 || v[0] == 0xFF && v[1] >= 0x80) {
		v = v[1:]
	}
	return v
}

// DecimalValue returns the decimal unscaled / 10^scale.
func DecimalValue(unscaled *big.Int, scale int32) []byte {
	return append(IntValue(scale), VarintValue(unscaled)...)
}

// DecimalParts reads a decimal that is not empty.
func DecimalParts(v []byte) (unscaled *big.Int, scale int32) {
	return BigInt(v[4:]), int32(binary.BigEndian.Uint32(v))
}

// Pow10 returns 10^n. The caller bounds n.
func Pow10(n int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(n), nil) }

// DateValue returns the date that is a number of days after 1970-01-01.
func DateValue(days int32) []byte { return IntValue(days ^ math.MinInt32) }

// Days reads a date as the number of days since 1970-01-01.
func Days(v []byte) int32 { return int32(Int64(v)) ^ math.MinInt32 }

// UUIDTicks returns the time of a version 1 UUID, in units of 100 ns since 1582-10-15.
func UUIDTicks(v []byte) int64 { return int64(timeFirst(v) & (1<<60 - 1)) }

// timeFirst returns the first half of a version 1 UUID with its fields in order of significance.
func timeFirst(v []byte) uint64 {
	high := binary.BigEndian.Uint64(v)
	return high<<48 | high<<16&0xFFFF00000000 | high>>32
}

// appendVint appends Cassandra's unsigned variable-length integer: the leading ones of the first byte count
// the bytes that follow.
func appendVint(dst []byte, n uint64) []byte {
	extra := min((bits.Len64(n|1)-1)/7, 8)
	dst = append(dst, ^byte(0xFF>>extra)|byte(n>>(8*extra)))
	for i := extra - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

func cutVint(v []byte) (n uint64, rest []byte, ok bool) {
	if len(v) == 0 {
		return 0, nil, false
	}
	extra := bits.LeadingZeros8(^v[0])
	if len(v) <= extra {
		return 0, nil, false
	}
	n = uint64(v[0] & (0xFF >> extra))
	for _, b := range v[1 : 1+extra] {
		n = n<<8 | uint64(b)
	}
	return n, v[1+extra:], true
}

// DurationValue returns a duration. Its parts must not differ in sign.
func DurationValue(months, days int32, nanos int64) []byte {
	var v []byte
	for _, n := range [...]int64{int64(months), int64(days), nanos} {
		v = appendVint(v, uint64(n<<1^n>>63))
	}
	return v
}

// DurationParts reads a duration. It reports false if v is too short to be one.
func DurationParts(v []byte) (months, days, nanos int64, ok bool) {
	var parts [3]int64
	for i := range parts {
		var n uint64
		if n, v, ok = cutVint(v); !ok {
			return 0, 0, 0, false
		}
		parts[i] = int64(n>>1) ^ -int64(n&1)
	}
	return parts[0], parts[1], parts[2], true
}
