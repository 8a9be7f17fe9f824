package expr

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// ErrDivideByZero is the error of $divide for a divisor of zero.
var ErrDivideByZero = errcode.New(errcode.BadValue, "can't $divide by zero")

var arithmeticOperators = map[string]parser{
	"$abs":      numeric(abs),
	"$add":      untilNull(add),
	"$bitAnd":   bitwise(-1, func(a, b int64) int64 { return a & b }),
	"$bitNot":   numeric(bitNot),
	"$bitOr":    bitwise(0, func(a, b int64) int64 { return a | b }),
	"$bitXor":   bitwise(0, func(a, b int64) int64 { return a ^ b }),
	"$ceil":     toWhole(math.Ceil, apd.RoundCeiling),
	"$divide":   numericPair(errcode.TypeMismatch, errcode.TypeMismatch, divide),
	"$floor":    toWhole(math.Floor, apd.RoundFloor),
	"$mod":      numericPair(16611, 16611, mod),
	"$multiply": untilNull(multiply),
	"$round":    toPlace(apd.RoundHalfEven),
	"$subtract": fixed(2, subtract),
	"$trunc":    toPlace(apd.RoundDown),
}

var zero, one = bson.Int32(0), bson.Int32(1)

// numeric is an operator of one number, which gives null for null.
func numeric(f func(op *operation, x bson.Value) (bson.Value, error)) parser {
	return fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) {
		switch {
		case v[0].IsNullish():
			return bson.Null, nil
		case !v[0].IsNumber():
			return op.wrongType(28765, "a number", v[0])
		}
		return f(op, v[0])
	})
}

// numericPair is numeric for two numbers, with a code for each that is not one.
func numericPair(first, second errcode.Code, f func(op *operation, a, b bson.Value) (bson.Value, error)) parser {
	return fixed(2, func(op *operation, v []bson.Value) (bson.Value, error) {
		switch {
		case v[0].IsNumber() && v[1].IsNumber():
			return f(op, v[0], v[1])
		case anyNullish(v...):
			return bson.Null, nil
		case !v[0].IsNumber():
			return op.wrongType(first, "a number as its first argument", v[0])
		}
		return op.wrongType(second, "a number as its second argument", v[1])
	})
}

// sign returns -1, 0 or 1 for a number. NaN gives -1.
func sign(x bson.Value) int { return bson.Compare(x, zero, nil) }

func add(op *operation, values []bson.Value) (bson.Value, error) {
	total := zero
	for i, v := range values {
		var err error
		switch {
		case v.IsNumber() && total.Type == bson.TypeDate:
			total, err = op.shiftDate(total, v)
		case v.IsNumber() && i == 0 && len(values) == 2:
			total = v
		case v.IsNumber():
			total, _ = number.Add(total, v)
		case v.Type == bson.TypeDate && total.Type == bson.TypeDate:
			return op.fail(16612, "can take only one date")
		case v.Type == bson.TypeDate:
			total, err = op.shiftDate(v, total)
		case v.IsNullish():
			return bson.Null, nil
		default:
			return op.wrongType(errcode.TypeMismatch, "numbers or a date", v)
		}
		if err != nil {
			return bson.Missing, err
		}
	}
	return total, nil
}

// shiftDate adds a number of milliseconds, rounded to the nearest, to a date.
func (op *operation) shiftDate(date, millis bson.Value) (bson.Value, error) {
	switch millis.Type {
	case bson.TypeDouble:
		millis = bson.Double(math.Round(millis.Double()))
	case bson.TypeDecimal:
		millis = roundDecimal(millis, 0, apd.RoundHalfEven)
	}
	n, ok := millis.ExactInt()
	sum, overflowed := number.Add(bson.Int64(date.Int()), bson.Int64(n))
	if !ok || overflowed {
		return op.fail(errcode.Overflow, "overflows the date")
	}
	return bson.Date(sum.Int()), nil
}

func subtract(op *operation, v []bson.Value) (bson.Value, error) {
	a, b := v[0], v[1]
	switch {
	case a.IsNumber() && b.IsNumber():
		difference, _ := number.Subtract(a, b)
		return difference, nil
	case anyNullish(a, b):
		return bson.Null, nil
	case a.Type == bson.TypeDate && b.Type == bson.TypeDate:
		difference, overflowed := number.Subtract(bson.Int64(a.Int()), bson.Int64(b.Int()))
		if overflowed {
			return op.fail(159, "overflows a long with the time between the dates")
		}
		return difference, nil
	case a.Type == bson.TypeDate && b.IsNumber():
		negated, _ := number.Subtract(zero, b)
		return op.shiftDate(a, negated)
	}
	return op.fail(errcode.TypeMismatch, "cannot take a %s from a %s", b.Type, a.Type)
}

func multiply(op *operation, values []bson.Value) (bson.Value, error) {
	product := one
	for _, v := range values {
		if v.IsNullish() {
			return bson.Null, nil
		}
		if !v.IsNumber() {
			return op.wrongType(errcode.TypeMismatch, "numbers", v)
		}
		product, _ = number.Multiply(product, v)
	}
	return product, nil
}

func divide(_ *operation, a, b bson.Value) (bson.Value, error) {
	if !b.Truthy() {
		return bson.Missing, ErrDivideByZero
	}
	return number.Divide(a, b), nil
}

func mod(_ *operation, a, b bson.Value) (bson.Value, error) {
	if b.Truthy() {
		return number.Remainder(a, b), nil
	}
	code := errcode.Code(16610)
	if number.Widest(a.Type, b.Type) == bson.TypeDecimal {
		code = 5733415
	}
	return bson.Missing, errcode.New(code, "can't $mod by zero")
}

func abs(op *operation, x bson.Value) (bson.Value, error) {
	switch {
	case x.Type == bson.TypeDouble:
		return bson.Double(math.Abs(x.Double())), nil
	case x.Type == bson.TypeDecimal:
		d := number.ToDecimal(x)
		return number.FromDecimal(d.Abs(d)), nil
	case x.Int() == math.MinInt64:
		return op.fail(28680, "of the least long is not a long")
	}
	return number.Integer(x.Type, max(x.Int(), -x.Int())), nil
}

// roundDecimal rounds to a multiple of ten to the exponent. It pads with zeros to that place,
// or as far toward it as there are digits.
func roundDecimal(x bson.Value, exponent int32, rounding apd.Rounder) bson.Value {
	d := number.ExactDecimal(x)
	if d.Form == apd.Finite {
		number.Rescale(d, exponent, rounding)
	}
	return number.FromDecimal(d)
}

func toWhole(ofDouble func(float64) float64, rounding apd.Rounder) parser {
	return numeric(func(_ *operation, x bson.Value) (bson.Value, error) {
		switch x.Type {
		case bson.TypeDouble:
			return bson.Double(ofDouble(x.Double())), nil
		case bson.TypeDecimal:
			// MongoDB gives NaN unless the whole number can be written out in 34 digits.
			if whole := roundDecimal(x, 0, rounding); !number.IsInf(x) && number.ToDecimal(whole).Exponent == 0 {
				return whole, nil
			}
			return number.DecimalNaN, nil
		}
		return x, nil
	})
}

func toPlace(rounding apd.Rounder) parser {
	return ranged(1, 2, func(op *operation, v []bson.Value) (bson.Value, error) {
		x, places := v[0], int64(0)
		if !x.IsNullish() && !x.IsNumber() {
			return op.wrongType(51081, "a number", x)
		}
		if anyNullish(v...) {
			return bson.Null, nil
		}
		if len(v) == 2 {
			var err error
			if places, err = op.places(v[1]); err != nil {
				return bson.Missing, err
			}
		}
		if number.IsInteger(x) && places >= 0 || !number.IsFinite(x) {
			return x, nil
		}
		rounded := roundDecimal(x, int32(-places), rounding)
		switch x.Type {
		case bson.TypeDecimal:
			return rounded, nil
		case bson.TypeDouble:
			return bson.Double(rounded.AsDouble()), nil
		}
		n, ok := rounded.ExactInt()
		if !ok {
			return op.fail(51080, "of %v to %d places overflows a long", x, places)
		}
		return number.Integer(x.Type, n), nil
	})
}

func (op *operation) places(v bson.Value) (int64, error) {
	const least, most = -20, 100
	if !v.IsNumber() {
		return 0, op.errorf(16004, "needs a number of places, but found %s", v.Type)
	}
	if !fitsLong(v) && (v.Type != bson.TypeDecimal || !v.IsNaN()) {
		return 0, op.errorf(31109, "cannot make a long of %v", v)
	}
	places, ok := number.ExactInt32(v)
	if _, whole := v.ExactInt(); !whole {
		return 0, op.errorf(51082, "needs a whole number of places, but found %v", v)
	}
	if !ok || places < least || places > most {
		return 0, op.errorf(51083, "needs from %d to %d places, but found %v", least, most, v)
	}
	return int64(places), nil
}

// fitsLong reports whether a number lies in the range of a long once its fraction is cut off.
func fitsLong(v bson.Value) bool {
	switch v.Type {
	case bson.TypeDouble:
		return v.Double() >= math.MinInt64 && v.Double() < 1<<63
	case bson.TypeDecimal:
		_, ok := roundDecimal(v, 0, apd.RoundDown).ExactInt()
		return ok
	}
	return true
}

func bitwise(identity int64, combine func(a, b int64) int64) parser {
	return untilNull(func(op *operation, values []bson.Value) (bson.Value, error) {
		result, t := identity, bson.TypeInt32
		for _, v := range values {
			if v.IsNullish() {
				return bson.Null, nil
			}
			if !number.IsInteger(v) {
				return op.wrongType(errcode.TypeMismatch, "ints or longs", v)
			}
			result, t = combine(result, v.Int()), number.Widest(t, v.Type)
		}
		return number.Integer(t, result), nil
	})
}

func bitNot(op *operation, x bson.Value) (bson.Value, error) {
	if !number.IsInteger(x) {
		return op.wrongType(errcode.TypeMismatch, "an int or a long", x)
	}
	return number.Integer(x.Type, ^x.Int()), nil
}

// nearestLong makes a long as MongoDB does implicitly: a double is cut and a decimal is rounded.
// Whatever is out of range becomes the least long.
func nearestLong(v bson.Value) int64 {
	if !fitsLong(v) {
		return math.MinInt64
	}
	if v.Type == bson.TypeDecimal {
		v = roundDecimal(v, 0, apd.RoundHalfEven)
	}
	return v.AsInt()
}
