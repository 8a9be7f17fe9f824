package bson

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
)

// IsNaN reports whether v is a double or a decimal that is not a number.
func (v Value) IsNaN() bool {
	return v.Type == TypeDouble && math.IsNaN(v.Double()) || v.Type == TypeDecimal && v.Decimal().IsNaN()
}

// AsDouble returns the double nearest to a number of any type.
func (v Value) AsDouble() float64 {
	switch v.Type {
	case TypeDouble:
		return v.Double()
	case TypeDecimal:
		// Out of range, ParseFloat gives the infinity that is wanted along with its error.
		f, _ := strconv.ParseFloat(v.Decimal().String(), 64)
		return f
	}
	return float64(v.Int())
}

// AsInt returns a number of any type cut toward zero and held within int64. NaN gives 0.
func (v Value) AsInt() int64 {
	if v.Type == TypeInt32 || v.Type == TypeInt64 {
		return v.Int()
	}
	if v.Type == TypeDecimal {
		if r := v.Rat(); r != nil {
			if n := new(big.Int).Quo(r.Num(), r.Denom()); n.IsInt64() {
				return n.Int64()
			}
		}
	}
	switch f := v.AsDouble(); {
	case math.IsNaN(f):
		return 0
	case f >= 1<<63:
		return math.MaxInt64
	case f <= -1<<63:
		return math.MinInt64
	default:
		return int64(f)
	}
}

// ExactInt returns v if it is a number of any type that an int64 holds exactly.
func (v Value) ExactInt() (int64, bool) {
	if !v.IsNumber() {
		return 0, false
	}
	n := v.AsInt()
	return n, compareNumbers(v, Int64(n)) == 0
}

// Rat returns the exact value of a number, or nil for NaN and the infinities.
func (v Value) Rat() *big.Rat {
	switch v.Type {
	case TypeDouble:
		return new(big.Rat).SetFloat64(v.Double())
	case TypeDecimal:
		digits, exponent, err := v.Decimal().BigInt()
		if err != nil {
			return nil
		}
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, -exponent))), nil)
		if exponent < 0 {
			return new(big.Rat).SetFrac(digits, scale)
		}
		return new(big.Rat).SetInt(scale.Mul(scale, digits))
	}
	return new(big.Rat).SetInt64(v.Int())
}

// compareNumbers orders numbers by their exact values. NaN equals NaN and is below the rest.
func compareNumbers(a, b Value) int {
	switch {
	case a.Type == TypeDecimal || b.Type == TypeDecimal:
		return compareExactly(a, b)
	case a.Type == TypeDouble && b.Type == TypeDouble:
		return cmp.Compare(a.Double(), b.Double())
	case a.Type == TypeDouble:
		return -compareIntDouble(b.Int(), a.Double())
	case b.Type == TypeDouble:
		return compareIntDouble(a.Int(), b.Double())
	}
	return cmp.Compare(a.Int(), b.Int())
}

func compareIntDouble(n int64, f float64) int {
	if order := cmp.Compare(float64(n), f); order != 0 {
		return order
	}
	if f >= 1<<63 {
		return -1
	}
	return cmp.Compare(n, int64(f))
}

func compareExactly(a, b Value) int {
	// Rounding keeps order, so only numbers that round to one double need exact arithmetic.
	if order := cmp.Compare(a.AsDouble(), b.AsDouble()); order != 0 {
		return order
	}
	x, y := a.Rat(), b.Rat()
	switch {
	case x != nil && y != nil:
		return x.Cmp(y)
	case x != nil: // b is the infinity that a overflows to
		return -x.Sign()
	case y != nil:
		return y.Sign()
	}
	return 0
}
