package term

import (
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	// A logarithm or power of a decimal has as many digits as its argument, and at least minMathDigits.
	minMathDigits = 32
	// maxMathDigits and maxMathExponent bound its argument, since the time grows steeply with both.
	maxMathDigits, maxMathExponent = 200, 10_000
)

type decimalFunction func(c *apd.Context, result, x *apd.Decimal) (apd.Condition, error)

var transcendentals = []struct {
	name    string
	float   func(float64) float64
	decimal decimalFunction
}{
	{"exp", math.Exp, (*apd.Context).Exp},
	{"log", math.Log, (*apd.Context).Ln},
	{"log10", log10, (*apd.Context).Log10},
}

// mathFunctions all return the type of their argument.
func mathFunctions() []*function {
	var functions []*function
	for _, t := range numberTypes {
		functions = append(functions,
			unary("abs", t, t, func(v []byte) []byte { return absolute(t, v) }),
			&function{name: "round", args: []*types.Type{t}, returns: t, run: func(args [][]byte) ([]byte, error) { return round(t, args[0]) }})
		for _, f := range transcendentals {
			functions = append(functions, &function{name: f.name, args: []*types.Type{t}, returns: t, run: func(args [][]byte) ([]byte, error) {
				if t.Width() == 0 {
					return applyDecimal(f.name, f.decimal, t, args[0])
				}
				return fromFloat(t, f.float(floatOf(t, args[0], types.Double))), nil
			}})
		}
	}
	return functions
}

// log10 is exact for powers of ten, which Go's is not: that would make the log10 of the int 1000 be 2.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(whole) <= 308 && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

func absolute(t *types.Type, v []byte) []byte {
	signed := v
	if t == types.Decimal {
		signed = v[4:]
	}
	if len(signed) > 0 && signed[0] >= 0x80 {
		return negate(t, v)
	}
	return v
}

// round rounds a half up for a float or double, through an int or a bigint, and away from zero for a decimal.
func round(t *types.Type, v []byte) ([]byte, error) {
	switch t {
	case types.Float, types.Double:
		f := types.Float64(v)
		whole := math.Floor(f)
		if f-whole >= 0.5 {
			whole++
		}
		return fromFloat(t, float64(saturate(whole, math.MaxInt64>>(64-8*t.Width())))), nil
	case types.Decimal:
		d := readDecimal(v)
		if d.scale > int64(d.n.BitLen()) {
			return decimal{n: new(big.Int)}.checked()
		}
		x, one, err := align(d, decimal{n: big.NewInt(1)})
		if err != nil {
			return nil, err
		}
		return decimal{n: divideRounding(x.n, one.n, false)}.checked()
	}
	return v, nil
}

func applyDecimal(name string, f decimalFunction, t *types.Type, v []byte) ([]byte, error) {
	d, err := decimalOf(t, v)
	if err != nil {
		return nil, err
	}
	if d.digits() > maxMathDigits || max(d.scale, -d.scale) > maxMathExponent {
		return nil, cqlerr.Invalid("The argument of %s may have at most %d digits, and an exponent of at most %d", name, maxMathDigits, maxMathExponent)
	}
	context := apd.BaseContext.WithPrecision(uint32(max(d.digits(), minMathDigits)))
	context.Rounding = apd.RoundHalfEven
	var result apd.Decimal
	_, err = f(context, &result, apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(d.n), int32(-d.scale)))
	if err != nil || result.Form != apd.Finite {
		return nil, cqlerr.Invalid("The %s of %s is not defined, or is out of range", name, t.AppendText(nil, v))
	}
	if d = (decimal{result.Coeff.MathBigInt(), -int64(result.Exponent)}); result.Negative {
		d.n.Neg(d.n)
	}
	if whole := d.trimmed(0); whole.scale == 0 {
		d = whole
	}
	if t == types.Decimal {
		return d.checked()
	}
	x, one, err := align(d, decimal{n: big.NewInt(1)})
	if err != nil {
		return nil, err
	}
	return accept(t, types.VarintValue(x.n.Quo(x.n, one.n)))
}
