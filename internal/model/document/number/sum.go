package number

import (
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Sum adds many numbers without the error that adding them in turn would gather.
// Integers add exactly, even past the range of a long and back. The zero Sum is the int 0.
type Sum struct {
	widest bson.Type
	// small holds integers until it would overflow, which spares most sums the work below.
	small int64
	// high+low is the total of all else that is finite and not a decimal, in 106 bits.
	high, low float64
	// special is the total of the doubles that are not finite.
	special  float64
	decimals bson.Value
}

// Add adds a number.
func (s *Sum) Add(v bson.Value) {
	s.widest = Widest(s.widest, v.Type)
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		n := s.small + v.Int()
		if (n > s.small) != (v.Int() > 0) {
			s.flush()
			n = v.Int()
		}
		s.small = n
	case bson.TypeDouble:
		s.addDouble(v.Double())
	case bson.TypeDecimal:
		if s.decimals.IsMissing() {
			s.decimals = bson.Int32(0)
		}
		s.decimals, _ = Add(s.decimals, v)
	}
}

// flush moves small into high and low, in two halves that a double holds exactly.
func (s *Sum) flush() {
	lowHalf := s.small % (1 << 32)
	s.addDouble(float64(lowHalf))
	s.addDouble(float64(s.small - lowHalf))
	s.small = 0
}

func (s *Sum) addDouble(f float64) {
	high, lost := twoSum(s.high, f)
	if math.IsInf(high, 0) || math.IsNaN(high) {
		s.special += high
		return
	}
	s.high, s.low = twoSum(high, s.low+lost)
}

// twoSum returns a+b rounded, and what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// Value returns the total, in the widest type that was added.
func (s Sum) Value() bson.Value {
	if widths[s.widest] <= widths[bson.TypeInt64] && s.high == 0 {
		return Integer(s.widest, s.small)
	}
	s.flush()
	if s.special != 0 {
		s.high, s.low = s.special, 0
	}
	switch s.widest {
	case bson.TypeDecimal:
		rest := addDecimals(ExactDecimal(bson.Double(s.high)), ExactDecimal(bson.Double(s.low)))
		total, _ := Add(s.decimals, rest)
		return total
	case bson.TypeInt32, bson.TypeInt64:
		switch {
		case s.high == 1<<63 && s.low < 0:
			return bson.Int64(math.MaxInt64 + int64(s.low+1))
		case math.Abs(s.high) < 1<<63 || s.high == -1<<63 && s.low >= 0:
			return Integer(s.widest, int64(s.high)+int64(s.low))
		}
	}
	return bson.Double(s.high)
}
