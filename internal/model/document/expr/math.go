package expr

import (
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

var mathOperators = map[string]parser{
	"$acos":             elementary(number.Acos, withinOne),
	"$acosh":            elementary(number.Acosh, domain{50989, "at least 1", func(x bson.Value) bool { return bson.Compare(x, one, nil) >= 0 }}),
	"$asin":             elementary(number.Asin, withinOne),
	"$asinh":            elementary(number.Asinh, domain{}),
	"$atan":             elementary(number.Atan, domain{}),
	"$atan2":            numericPair(51044, 51045, atan2),
	"$atanh":            elementary(number.Atanh, withinOne),
	"$cos":              elementary(number.Cos, finite),
	"$cosh":             elementary(number.Cosh, domain{}),
	"$degreesToRadians": scaled(math.Pi/180, "0.01745329251994329576923690768488613"),
	"$exp":              elementary(number.Exp, domain{}),
	"$ln":               elementary(number.Ln, domain{28766, "positive", positive}),
	"$log":              numericPair(28756, 28757, logarithm),
	"$log10":            elementary(number.Log10, domain{28761, "positive", positive}),
	"$pow":              numericPair(28762, 28763, power),
	"$radiansToDegrees": scaled(180/math.Pi, "57.29577951308232087679815481410517"),
	"$sin":              elementary(number.Sin, finite),
	"$sinh":             elementary(number.Sinh, domain{}),
	"$sqrt":             elementary(number.Sqrt, domain{28714, "at least 0", func(x bson.Value) bool { return sign(x) >= 0 }}),
	"$tan":              elementary(number.Tan, finite),
	"$tanh":             elementary(number.Tanh, domain{}),
}

// domain is the numbers that a function takes, NaN aside. The zero domain is all of them.
type domain struct {
	code        errcode.Code
	description string
	contains    func(x bson.Value) bool
}

var (
	finite    = domain{50989, "finite", number.IsFinite}
	withinOne = domain{50989, "from -1 to 1", func(x bson.Value) bool {
		return bson.Compare(x, bson.Int32(-1), nil) >= 0 && bson.Compare(x, one, nil) <= 0
	}}
)

func positive(x bson.Value) bool { return sign(x) > 0 }

func elementary(f number.Function, d domain) parser {
	return numeric(func(op *operation, x bson.Value) (bson.Value, error) {
		if d.contains != nil && !x.IsNaN() && !d.contains(x) {
			return op.fail(d.code, "needs a number that is %s, but found %v", d.description, x)
		}
		if x.IsNaN() && (op.name == "$ln" || op.name == "$log10") {
			return bson.Double(math.NaN()), nil // even for a decimal
		}
		return f.Of(x), nil
	})
}

func scaled(factor float64, decimalFactor string) parser {
	precise, _ := number.ParseDecimal(decimalFactor)
	return numeric(func(_ *operation, x bson.Value) (bson.Value, error) {
		if x.Type != bson.TypeDecimal {
			return bson.Double(x.AsDouble() * factor), nil
		}
		product, _ := number.Multiply(x, precise)
		return product, nil
	})
}

func atan2(_ *operation, y, x bson.Value) (bson.Value, error) { return number.Atan2(y, x), nil }

func logarithm(op *operation, x, base bson.Value) (bson.Value, error) {
	switch {
	case !x.IsNaN() && !positive(x):
		return op.fail(28758, "needs a positive number, but found %v", x)
	case !base.IsNaN() && (!positive(base) || bson.Compare(base, one, nil) == 0):
		return op.fail(28759, "needs a positive base other than 1, but found %v", base)
	case x.IsNaN() || base.IsNaN():
		return bson.Double(math.NaN()), nil
	}
	return number.Log(x, base), nil
}

func power(op *operation, base, exponent bson.Value) (bson.Value, error) {
	if !base.Truthy() && !exponent.IsNaN() && sign(exponent) < 0 {
		return op.fail(28764, "cannot raise 0 to a negative exponent")
	}
	return number.Power(base, exponent), nil
}
