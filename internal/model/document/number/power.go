package number

import (
	"math"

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

// Log returns the logarithm of a positive number to a positive base other than 1.
func Log(x, base bson.Value) bson.Value {
	if Widest(x.Type, base.Type) != bson.TypeDecimal {
		return Divide(Ln.Of(x), Ln.Of(base))
	}
	x, base = AsDecimal(x), AsDecimal(base)
	rough := Divide(Ln.Of(x), Ln.Of(base))
	// Rounding each logarithm first can spoil a result that ought to be whole.
	if whole := math.Round(rough.AsDouble()); whole == rough.AsDouble() && whole != 0 && math.Abs(whole) < math.MaxInt32 {
		if exponent := bson.Int64(int64(whole)); bson.Compare(Power(base, exponent), x, nil) == 0 {
			return AsDecimal(exponent)
		}
	}
	return rough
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
		return apd.New(0, minExponent)
	case IsInf(base):
		return signed(x, negative)
	case x.Negative && reduced.Exponent < 0:
		return &apd.Decimal{Form: apd.NaN}
	}
	return signed(exp(mul(y, ln(abs(x)))), negative)
}
