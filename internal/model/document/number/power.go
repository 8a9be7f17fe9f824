package number

import (
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Power raises base to an exponent. Integers give an integer if one holds the result.
// Zero may not be raised to a negative exponent.
func Power(base, exponent bson.Value) bson.Value {
	t := Widest(base.Type, exponent.Type)
	if t == bson.TypeDecimal {
		return FromDecimal(decimalPower(base, exponent))
	}
	if t != bson.TypeDouble {
		if n, ok := integerPower(base.Int(), exponent.Int()); ok {
			return Integer(t, n)
		}
	}
	return bson.Double(doublePower(base.AsDouble(), exponent.AsDouble()))
}

func integerPower(base, exponent int64) (int64, bool) {
	switch {
	case exponent == 0 || base == 1 || base == -1 && exponent%2 == 0:
		return 1, true
	case base == 0 || base == -1:
		return base, true
	}
	result, ok := int64(1), exponent > 0
	for ; ok && exponent > 0; exponent-- {
		result, ok = MultiplyInt(result, base)
	}
	return result, ok
}

// doublePower is math.Pow, but rounded once. That function squares repeatedly in doubles, so
// the interest on a 30-year loan would be wrong in its last three digits.
func doublePower(base, exponent float64) float64 {
	rough := math.Pow(base, exponent)
	whole, fraction := math.Modf(math.Abs(exponent))
	if whole <= 2 && fraction == 0 || whole == 0 || whole > math.MaxInt32 || rough == 0 || math.IsInf(rough, 0) || math.IsNaN(rough) || base == 1 {
		return rough
	}
	const bits = 128
	result := new(big.Float).SetPrec(bits).SetFloat64(math.Pow(base, fraction))
	square := new(big.Float).SetPrec(bits).SetFloat64(base)
	for n := int64(whole); n > 0; n /= 2 {
		if n%2 == 1 {
			result.Mul(result, square)
		}
		square.Mul(square, square)
	}
	if exponent < 0 {
		result.Quo(big.NewFloat(1), result)
	}
	f, _ := result.Float64()
	return f
}

func decimalPower(base, exponent bson.Value) *apd.Decimal {
	x, y := ToDecimal(base), ToDecimal(exponent)
	switch {
	case y.IsZero() || x.Form == apd.Finite && x.Cmp(one) == 0:
		return one
	case base.IsNaN() || exponent.IsNaN():
		return &apd.Decimal{Form: apd.NaN}
	case IsInf(exponent):
		return ExactDecimal(bson.Double(math.Pow(math.Exp2(float64(abs(x).Cmp(one))), exponent.AsDouble())))
	}
	reduced, _ := new(apd.Decimal).Reduce(y)
	negative := x.Negative && reduced.Exponent == 0 && reduced.Coeff.Bit(0) == 1
	switch {
	case x.IsZero() || IsInf(base) && y.Negative:
		return &apd.Decimal{Negative: negative}
	case IsInf(base):
		return signed(x, negative)
	case x.Negative && reduced.Exponent < 0:
		return &apd.Decimal{Form: apd.NaN}
	}
	return signed(exp(mul(y, ln(abs(x)))), negative)
}
