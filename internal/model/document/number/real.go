package number

import (
	"math"
	"math/big"
	"sync"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Function is a real function of one number.
type Function struct {
	double func(float64) float64
	// decimal is given a finite argument within the function's domain.
	decimal func(x *apd.Decimal) *apd.Decimal
	// ofInfinity is decimal for an infinite argument. If it is nil, double gives the answer.
	ofInfinity func(x *apd.Decimal) *apd.Decimal
}

// The elementary functions. Angles are in radians.
var (
	Sqrt  = Function{double: math.Sqrt, decimal: exactSqrt}
	Exp   = Function{double: doubleExp, decimal: exp}
	Ln    = Function{double: doubleLog(wideOne), decimal: ln}
	Log10 = Function{double: doubleLog(wideLn10), decimal: log10}
	Sin   = Function{double: doubleSin, decimal: sin}
	Cos   = Function{double: doubleCos, decimal: cos}
	Tan   = Function{double: doubleTan, decimal: tan}
	Asin  = Function{double: doubleAsin, decimal: asin}
	Acos  = Function{double: doubleAcos, decimal: acos}
	Atan  = Function{double: doubleAtan, decimal: atan, ofInfinity: rightAngle}
	Sinh  = Function{double: math.Sinh, decimal: odd(sinh)}
	Cosh  = Function{double: math.Cosh, decimal: cosh}
	Tanh  = Function{double: math.Tanh, decimal: odd(tanh)}
	Asinh = Function{double: math.Asinh, decimal: odd(asinh)}
	Acosh = Function{double: math.Acosh, decimal: acosh}
	Atanh = Function{double: math.Atanh, decimal: odd(atanh)}
)

// Of applies f. The result is a decimal if v is one, and otherwise a double.
// The caller must have checked that v is NaN or within f's domain.
func (f Function) Of(v bson.Value) bson.Value {
	switch {
	case v.IsNaN():
		return v
	case v.Type != bson.TypeDecimal:
		return bson.Double(f.double(v.AsDouble()))
	case !IsInf(v):
		return FromDecimal(f.decimal(ToDecimal(v)))
	case f.ofInfinity != nil:
		return FromDecimal(f.ofInfinity(ToDecimal(v)))
	}
	return FromDecimal(ExactDecimal(bson.Double(f.double(v.AsDouble()))))
}

// workingDigits leaves room for the digits that cancel in the formulas below.
const workingDigits = 80

var (
	working = exact.WithPrecision(workingDigits)

	one, two = apd.New(1, 0), apd.New(2, 0)
	// tiny is so small that its square is lost beside 1 in a decimal128.
	tiny = apd.New(1, -20)
	// maxPower is past the logarithm of every decimal128.
	maxPower = apd.New(15000, 0)
)

// unary and dyadic turn apd's operations into expressions. What apd cannot compute is NaN.
func unary(operation func(result, x *apd.Decimal) (apd.Condition, error), x *apd.Decimal) *apd.Decimal {
	result := new(apd.Decimal)
	if _, err := operation(result, x); err != nil {
		result.Form = apd.NaN
	}
	return result
}

func dyadic(operation func(result, a, b *apd.Decimal) (apd.Condition, error), a, b *apd.Decimal) *apd.Decimal {
	return unary(func(result, a *apd.Decimal) (apd.Condition, error) { return operation(result, a, b) }, a)
}

func add(a, b *apd.Decimal) *apd.Decimal { return dyadic(working.Add, a, b) }
func sub(a, b *apd.Decimal) *apd.Decimal { return dyadic(working.Sub, a, b) }
func mul(a, b *apd.Decimal) *apd.Decimal { return dyadic(working.Mul, a, b) }
func quo(a, b *apd.Decimal) *apd.Decimal { return dyadic(working.Quo, a, b) }
func abs(x *apd.Decimal) *apd.Decimal    { return new(apd.Decimal).Abs(x) }

func signed(x *apd.Decimal, negative bool) *apd.Decimal {
	x = abs(x)
	x.Negative = negative
	return x
}

func sqrt(x *apd.Decimal) *apd.Decimal {
	scaled := new(apd.Decimal).Set(x)
	Rescale(scaled, (x.Exponent-2*workingDigits)&^1, apd.RoundDown)
	scaled.Coeff.Sqrt(&scaled.Coeff)
	scaled.Exponent /= 2
	return scaled
}

func exactSqrt(x *apd.Decimal) *apd.Decimal { return Trim(sqrt(x), x.Exponent>>1) }

// series adds terms to first until they no longer count. Next makes each from the one before.
func series(first *apd.Decimal, next func(term *apd.Decimal, n int64) *apd.Decimal) *apd.Decimal {
	total, term := first, first
	for n := int64(1); ; n++ {
		term = next(term, n)
		if term.Form != apd.Finite || term.IsZero() || magnitude(term) < magnitude(total)-workingDigits {
			return total
		}
		total = add(total, term)
	}
}

func magnitude(x *apd.Decimal) int64 { return x.NumDigits() + int64(x.Exponent) }

func exp(x *apd.Decimal) *apd.Decimal {
	switch {
	case x.IsZero() || magnitude(x) < -workingDigits:
		return one
	case abs(x).Cmp(maxPower) <= 0:
	case x.Negative:
		return apd.New(0, minExponent)
	default:
		return &apd.Decimal{Form: apd.Infinite}
	}
	const halvings = 16
	small := quo(x, apd.New(1<<halvings, 0))
	power := series(one, func(term *apd.Decimal, n int64) *apd.Decimal { return quo(mul(term, small), apd.New(n, 0)) })
	for range halvings {
		power = mul(power, power)
	}
	return Pad(power)
}

func ln(x *apd.Decimal) *apd.Decimal {
	if x.Cmp(one) == 0 {
		return new(apd.Decimal)
	}
	return unary(working.Ln, x)
}

func log10(x *apd.Decimal) *apd.Decimal {
	if reduced, _ := new(apd.Decimal).Reduce(x); reduced.Coeff.Cmp(&one.Coeff) == 0 {
		return apd.New(int64(reduced.Exponent), 0)
	}
	return unary(working.Log10, x)
}

// longPi has enough digits to take whole turns from the largest decimal128.
var longPi = sync.OnceValue(func() *apd.Decimal {
	const digits = maxExponent + DecimalDigits + 2*workingDigits
	// Machin's formula: π = 16 atan(1/5) − 4 atan(1/239).
	atanOfInverse := func(factor, n int64) *big.Int {
		power := powerOfTen(digits).MathBigInt()
		power.Mul(power, big.NewInt(factor)).Quo(power, big.NewInt(n))
		total := new(big.Int)
		for k := int64(1); power.Sign() != 0; k += 2 {
			total.Add(total, new(big.Int).Quo(power, big.NewInt(k)))
			power.Quo(power, big.NewInt(-n*n))
		}
		return total
	}
	pi := new(big.Int).Sub(atanOfInverse(16, 5), atanOfInverse(4, 239))
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(pi), -digits)
})

var pi = sync.OnceValue(func() *apd.Decimal { return unary(working.Round, longPi()) })

func rightAngle(x *apd.Decimal) *apd.Decimal { return signed(quo(pi(), two), x.Negative) }

// taylor sums the series of the cosine if firstPower is 0, and of the sine if it is 1.
func taylor(x *apd.Decimal, firstPower int64) *apd.Decimal {
	if magnitude(x) > 1 {
		turn := dyadic(exact.Mul, longPi(), two)
		Rescale(turn, -int32(magnitude(x)+workingDigits), apd.RoundDown)
		x = new(apd.Decimal).Set(x)
		Rescale(x, turn.Exponent, apd.RoundDown)
		x.Coeff.Rem(&x.Coeff, &turn.Coeff)
		x = unary(working.Round, x)
	}
	first, square := one, mul(x, x)
	if firstPower == 1 {
		first = x
	}
	return Pad(new(apd.Decimal).Set(series(first, func(term *apd.Decimal, n int64) *apd.Decimal {
		power := 2*n + firstPower
		return quo(mul(term, square), apd.New(-power*(power-1), 0))
	})))
}

func sin(x *apd.Decimal) *apd.Decimal { return taylor(x, 1) }
func cos(x *apd.Decimal) *apd.Decimal { return taylor(x, 0) }

func tan(x *apd.Decimal) *apd.Decimal {
	if x.IsZero() {
		return x
	}
	return quo(sin(x), cos(x))
}

var atan = odd(func(x *apd.Decimal) *apd.Decimal {
	const halvings = 4
	for range halvings {
		x = quo(x, add(one, sqrt(add(one, mul(x, x)))))
	}
	square := mul(x, x)
	return mul(apd.New(1<<halvings, 0), series(x, func(term *apd.Decimal, n int64) *apd.Decimal {
		return quo(mul(mul(term, square), apd.New(1-2*n, 0)), apd.New(2*n+1, 0))
	}))
})

var asin = odd(func(x *apd.Decimal) *apd.Decimal {
	return mul(two, atan(quo(x, add(one, sqrt(sub(one, mul(x, x)))))))
})

func acos(x *apd.Decimal) *apd.Decimal {
	if x.Cmp(one) == 0 {
		return apd.New(0, minExponent)
	}
	return sub(rightAngle(one), asin(x))
}

// odd extends a function of positive numbers that has f(−x) = −f(x) and a slope of 1 at 0.
func odd(f func(x *apd.Decimal) *apd.Decimal) func(x *apd.Decimal) *apd.Decimal {
	return func(x *apd.Decimal) *apd.Decimal {
		result := abs(x)
		if result.Cmp(tiny) > 0 {
			result = f(result)
		}
		return Pad(signed(result, x.Negative))
	}
}

func sinh(x *apd.Decimal) *apd.Decimal { return quo(sub(exp(x), exp(signed(x, true))), two) }

func cosh(x *apd.Decimal) *apd.Decimal { return quo(add(exp(abs(x)), exp(signed(x, true))), two) }

func tanh(x *apd.Decimal) *apd.Decimal {
	decay := exp(signed(mul(x, two), true))
	return quo(sub(one, decay), add(one, decay))
}

func asinh(x *apd.Decimal) *apd.Decimal { return ln(add(x, sqrt(add(mul(x, x), one)))) }

func acosh(x *apd.Decimal) *apd.Decimal { return ln(add(x, sqrt(sub(mul(x, x), one)))) }

func atanh(x *apd.Decimal) *apd.Decimal {
	if x.Cmp(one) == 0 {
		return &apd.Decimal{Form: apd.Infinite}
	}
	return quo(ln(quo(add(one, x), sub(one, x))), two)
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x bson.Value) bson.Value {
	angle := doubleAtan2(y.AsDouble(), x.AsDouble())
	if Widest(y.Type, x.Type) != bson.TypeDecimal {
		return bson.Double(angle)
	}
	if math.IsNaN(angle) {
		return DecimalNaN
	}
	rise, run := ToDecimal(y), ToDecimal(x)
	var result *apd.Decimal
	switch {
	case IsInf(y) && IsInf(x):
		result = atan(one)
	case rise.IsZero() || IsInf(x):
		result = new(apd.Decimal)
	case run.IsZero() || IsInf(y):
		result = rightAngle(one)
	default:
		result = atan(abs(quo(rise, run)))
	}
	if run.Negative {
		result = sub(pi(), result)
	}
	return FromDecimal(signed(result, rise.Negative))
}
