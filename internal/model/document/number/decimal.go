package number

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
)

// The shape of a decimal128: a coefficient of so many digits, times ten to an exponent.
const (
	DecimalDigits = 34
	minExponent   = -6176
	maxExponent   = 6111

	// doubleDigits is how many of a double's digits survive when it is widened to a decimal.
	doubleDigits = 15

	signBit       = 1 << 63
	infinityBits  = 0x78 << 56
	nanBits       = 0x7C << 56
	exponentShift = 49
	exponentMask  = 1<<14 - 1
)

// DecimalNaN is the decimal that is not a number.
var DecimalNaN = bson.Decimal(driver.NewDecimal128(nanBits, 0))

// exact never rounds and never fails: [FromDecimal] does the rounding, once.
var exact = apd.Context{MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent}

var coefficientLimit = powerOfTen(DecimalDigits)

func powerOfTen(n int64) *apd.BigInt {
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(n), nil)
}

// ToDecimal returns a number of any type as a new decimal. A double keeps 15 digits.
func ToDecimal(v bson.Value) *apd.Decimal {
	switch v.Type {
	case bson.TypeDecimal:
		return unpack(v.Decimal())
	case bson.TypeDouble:
		if f := v.Double(); f != 0 && IsFinite(v) {
			d, _, _ := apd.NewFromString(strconv.FormatFloat(f, 'e', doubleDigits-1, 64))
			return d
		}
		return ExactDecimal(v)
	}
	return apd.New(v.Int(), 0)
}

// ExactDecimal is [ToDecimal], but a double keeps the 34 digits nearest to its exact value.
func ExactDecimal(v bson.Value) *apd.Decimal {
	if v.Type != bson.TypeDouble {
		return ToDecimal(v)
	}
	f := v.Double()
	d := &apd.Decimal{Negative: math.Signbit(f)}
	switch {
	case math.IsNaN(f):
		d.Form, d.Negative = apd.NaN, false
	case math.IsInf(f, 0):
		d.Form = apd.Infinite
	default:
		// The denominator is 2ⁿ, and 1/2ⁿ is 5ⁿ/10ⁿ.
		ratio := new(big.Rat).SetFloat64(math.Abs(f))
		places := int64(ratio.Denom().BitLen() - 1)
		scale := new(big.Int).Exp(big.NewInt(5), big.NewInt(places), nil)
		d.Coeff.SetMathBigInt(scale.Mul(scale, ratio.Num()))
		d.Exponent = int32(-places)
		fit(d)
	}
	return d
}

func unpack(packed bson.Decimal128) *apd.Decimal {
	high, low := packed.GetBytes()
	d := &apd.Decimal{Negative: high&signBit != 0}
	switch {
	case high&nanBits == nanBits:
		d.Form = apd.NaN
	case high&infinityBits == infinityBits:
		d.Form = apd.Infinite
	case high>>61&3 == 3: // a coefficient too large to be legal, which reads as zero
		d.Exponent = int32(high>>(exponentShift-2)&exponentMask) + minExponent
	default:
		d.Exponent = int32(high>>exponentShift&exponentMask) + minExponent
		var digits [16]byte
		binary.BigEndian.PutUint64(digits[:], high&(1<<exponentShift-1))
		binary.BigEndian.PutUint64(digits[8:], low)
		if d.Coeff.SetBytes(digits[:]).Cmp(coefficientLimit) >= 0 {
			d.Coeff.SetInt64(0)
		}
	}
	return d
}

// FromDecimal returns the decimal128 nearest to d.
func FromDecimal(d *apd.Decimal) bson.Value {
	d = new(apd.Decimal).Set(d)
	fit(d)
	var high, low uint64
	switch d.Form {
	case apd.Finite:
		var digits [16]byte
		d.Coeff.FillBytes(digits[:])
		high = binary.BigEndian.Uint64(digits[:]) | uint64(d.Exponent-minExponent)<<exponentShift
		low = binary.BigEndian.Uint64(digits[8:])
	case apd.Infinite:
		high = infinityBits
	default:
		high = nanBits
	}
	if d.Negative {
		high |= signBit
	}
	return bson.Decimal(driver.NewDecimal128(high, low))
}

// fit rounds d in place to what a decimal128 holds.
func fit(d *apd.Decimal) {
	if d.Form != apd.Finite {
		return
	}
	if least := max(d.Exponent+int32(d.NumDigits())-DecimalDigits, minExponent); d.Exponent < least {
		Rescale(d, least, apd.RoundHalfEven)
		if d.Coeff.Cmp(coefficientLimit) == 0 {
			Rescale(d, least+1, apd.RoundDown)
		}
	}
	switch {
	case d.Exponent <= maxExponent:
	case d.IsZero() || d.Exponent+int32(d.NumDigits())-DecimalDigits <= maxExponent:
		Rescale(d, maxExponent, apd.RoundDown)
	default:
		d.Form = apd.Infinite
	}
}

// Rescale gives a finite d the exponent, adding zeros or rounding digits away.
func Rescale(d *apd.Decimal, exponent int32, rounding apd.Rounder) {
	shift := int64(exponent) - int64(d.Exponent)
	d.Exponent = exponent
	switch {
	case d.IsZero():
	case shift < 0:
		d.Coeff.Mul(&d.Coeff, powerOfTen(-shift))
	case shift > 0:
		unit := powerOfTen(min(shift, d.NumDigits()+1))
		var rest apd.BigInt
		d.Coeff.QuoRem(&d.Coeff, unit, &rest)
		if rest.Sign() != 0 && rounding.ShouldAddOne(&d.Coeff, d.Negative, rest.Lsh(&rest, 1).Cmp(unit)) {
			d.Coeff.Add(&d.Coeff, apd.NewBigInt(1))
		}
	}
}

// Pad adds trailing zeros to d until it has all 34 digits, as an inexact result does.
func Pad(d *apd.Decimal) *apd.Decimal {
	if missing := DecimalDigits - int32(d.NumDigits()); d.Form == apd.Finite && missing > 0 && !d.IsZero() {
		Rescale(d, d.Exponent-missing, apd.RoundDown)
	}
	return d
}

// Trim takes trailing zeros from d until its exponent reaches the preferred one.
func Trim(d *apd.Decimal, preferred int32) *apd.Decimal {
	if d.Form != apd.Finite {
		return d
	}
	if !d.IsZero() {
		d.Reduce(d)
		preferred = min(preferred, d.Exponent)
	}
	Rescale(d, preferred, apd.RoundDown)
	return d
}

// applyExactly runs one of the exact context's operations. That context traps nothing, and
// no two decimal128s reach its limits, so there is no error to report.
func applyExactly(operation func(result, a, b *apd.Decimal) (apd.Condition, error), a, b *apd.Decimal) bson.Value {
	var result apd.Decimal
	if _, err := operation(&result, a, b); err != nil {
		return DecimalNaN
	}
	return FromDecimal(&result)
}

func addDecimals(a, b *apd.Decimal) bson.Value { return applyExactly(exact.Add, a, b) }

func multiplyDecimals(a, b *apd.Decimal) bson.Value { return applyExactly(exact.Mul, a, b) }

func divideDecimals(a, b *apd.Decimal) bson.Value {
	quotient := &apd.Decimal{Negative: a.Negative != b.Negative}
	if a.Form != apd.Finite || b.Form != apd.Finite || b.IsZero() {
		if a.Form == apd.Finite && b.Form == apd.Infinite {
			quotient.Exponent = minExponent
			return FromDecimal(quotient)
		}
		return applyExactly(exact.WithPrecision(DecimalDigits).Quo, a, b)
	}
	const extraDigits = 2*DecimalDigits + 2
	var rest apd.BigInt
	quotient.Coeff.Mul(&a.Coeff, powerOfTen(extraDigits))
	quotient.Coeff.QuoRem(&quotient.Coeff, &b.Coeff, &rest)
	quotient.Exponent = a.Exponent - b.Exponent - extraDigits
	if rest.Sign() == 0 {
		return FromDecimal(Trim(quotient, a.Exponent-b.Exponent))
	}
	// One more digit that is not zero keeps an inexact quotient from looking like a tie.
	Rescale(quotient, quotient.Exponent-1, apd.RoundDown)
	quotient.Coeff.Add(&quotient.Coeff, apd.NewBigInt(1))
	return FromDecimal(quotient)
}

func remainderOfDecimals(a, b *apd.Decimal) bson.Value {
	switch {
	case a.Form != apd.Finite || b.Form == apd.NaN || b.IsZero():
		return DecimalNaN
	case b.Form == apd.Finite:
		exponent := min(a.Exponent, b.Exponent)
		Rescale(a, exponent, apd.RoundDown)
		Rescale(b, exponent, apd.RoundDown)
		a.Coeff.Rem(&a.Coeff, &b.Coeff)
	}
	return FromDecimal(a)
}

// AsDecimal widens a number of any type to a decimal, as [ToDecimal] does.
func AsDecimal(v bson.Value) bson.Value {
	if v.Type == bson.TypeDecimal {
		return v
	}
	return FromDecimal(ToDecimal(v))
}
