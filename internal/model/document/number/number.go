// Package number is arithmetic over BSON's four numeric types.
//   - Operands must be numbers: test [bson.Value.IsNumber] first.
//   - A result has the widest type among the operands, in the order int, long, double, decimal.
//     An int that overflows becomes a long, and a long that overflows becomes a double.
//   - Decimals follow IEEE 754: 34 digits, ties to even, and trailing zeros that matter.
package number

import (
	"math"
	"math/bits"

	"github.com/steledb/stele/internal/model/document/bson"
)

var widths = [256]uint8{bson.TypeInt32: 1, bson.TypeInt64: 2, bson.TypeDouble: 3, bson.TypeDecimal: 4}

// Widest returns the wider of two numeric types.
func Widest(a, b bson.Type) bson.Type {
	if widths[b] > widths[a] {
		return b
	}
	return a
}

// Integer makes a long if t is long, and otherwise the narrowest integer that holds n.
func Integer(t bson.Type, n int64) bson.Value {
	if t == bson.TypeInt64 {
		return bson.Int64(n)
	}
	return bson.Int(n)
}

// IsInteger reports whether v is of type int or long.
func IsInteger(v bson.Value) bool { return v.Type == bson.TypeInt32 || v.Type == bson.TypeInt64 }

// IsInf reports whether v is a double or a decimal that is infinite.
func IsInf(v bson.Value) bool {
	return v.Type == bson.TypeDouble && math.IsInf(v.Double(), 0) || v.Type == bson.TypeDecimal && v.Decimal().IsInf() != 0
}

// IsFinite reports whether v is neither infinite nor NaN.
func IsFinite(v bson.Value) bool { return !IsInf(v) && !v.IsNaN() }

// ExactInt32 returns v if it is a number of any type that an int holds exactly.
func ExactInt32(v bson.Value) (int, bool) {
	n, ok := v.ExactInt()
	return int(n), ok && n == int64(int32(n))
}

// Add returns a+b. Overflowed reports that two integers gave a double.
func Add(a, b bson.Value) (sum bson.Value, overflowed bool) {
	switch t := Widest(a.Type, b.Type); t {
	case bson.TypeDecimal:
		return addDecimals(ToDecimal(a), ToDecimal(b)), false
	case bson.TypeInt32, bson.TypeInt64:
		if n := a.Int() + b.Int(); (n > a.Int()) == (b.Int() > 0) {
			return Integer(t, n), false
		}
		overflowed = true
	}
	return bson.Double(a.AsDouble() + b.AsDouble()), overflowed
}

// Subtract returns a-b. Overflowed reports that two integers gave a double.
func Subtract(a, b bson.Value) (difference bson.Value, overflowed bool) {
	switch t := Widest(a.Type, b.Type); t {
	case bson.TypeDecimal:
		negated := ToDecimal(b)
		negated.Negative = negated.Negative == b.IsNaN()
		return addDecimals(ToDecimal(a), negated), false
	case bson.TypeInt32, bson.TypeInt64:
		if n := a.Int() - b.Int(); (n < a.Int()) == (b.Int() > 0) {
			return Integer(t, n), false
		}
		overflowed = true
	}
	return bson.Double(a.AsDouble() - b.AsDouble()), overflowed
}

// Multiply returns a×b. Overflowed reports that two integers gave a double.
func Multiply(a, b bson.Value) (product bson.Value, overflowed bool) {
	switch t := Widest(a.Type, b.Type); t {
	case bson.TypeDecimal:
		return multiplyDecimals(ToDecimal(a), ToDecimal(b)), false
	case bson.TypeInt32, bson.TypeInt64:
		if n, ok := MultiplyInt(a.Int(), b.Int()); ok {
			return Integer(t, n), false
		}
		overflowed = true
	}
	return bson.Double(a.AsDouble() * b.AsDouble()), overflowed
}

// MultiplyInt returns a×b, and whether an int64 holds it.
func MultiplyInt(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	signedHigh := int64(high) - a>>63&b - b>>63&a
	return int64(low), signedHigh == int64(low)>>63
}

// Divide returns a÷b: a decimal if either is one, and otherwise a double.
// Dividing by zero gives an infinity or NaN.
func Divide(a, b bson.Value) bson.Value {
	if Widest(a.Type, b.Type) == bson.TypeDecimal {
		return divideDecimals(ToDecimal(a), ToDecimal(b))
	}
	return bson.Double(a.AsDouble() / b.AsDouble())
}

// Remainder returns what is left of a after dividing by b, with the sign of a.
// The divisor may not be zero.
func Remainder(a, b bson.Value) bson.Value {
	switch t := Widest(a.Type, b.Type); t {
	case bson.TypeDecimal:
		return remainderOfDecimals(ToDecimal(a), ToDecimal(b))
	case bson.TypeDouble:
		return bson.Double(math.Mod(a.AsDouble(), b.AsDouble()))
	default:
		return Integer(t, a.Int()%b.Int())
	}
}
