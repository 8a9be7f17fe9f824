package expr

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

var conversionOperators = map[string]parser{
	"$convert":    parseConvert,
	"$toBool":     shorthand(target{Type: bson.TypeBool}),
	"$toDate":     shorthand(target{Type: bson.TypeDate}),
	"$toDecimal":  shorthand(target{Type: bson.TypeDecimal}),
	"$toDouble":   shorthand(target{Type: bson.TypeDouble}),
	"$toInt":      shorthand(target{Type: bson.TypeInt32}),
	"$toLong":     shorthand(target{Type: bson.TypeInt64}),
	"$toObjectId": shorthand(target{Type: bson.TypeObjectID}),
	"$toString":   shorthand(target{Type: bson.TypeString, format: "auto"}),
	"$toUUID":     shorthand(target{bson.TypeBinary, bson.Int32(bson.SubtypeUUID), "uuid"}),
}

// target is what a value is converted to. Subtype and format matter only for binData.
type target struct {
	bson.Type
	subtype bson.Value
	format  string
}

// converters holds a function for each type that values can be converted to. It returns
// Missing for a value that it cannot convert.
var converters = map[bson.Type]func(v bson.Value, to target) bson.Value{
	bson.TypeBinary:   toBinary,
	bson.TypeBool:     func(v bson.Value, _ target) bson.Value { return bson.Bool(v.Truthy()) },
	bson.TypeDate:     toDate,
	bson.TypeDecimal:  toDecimal,
	bson.TypeDouble:   toDouble,
	bson.TypeInt32:    toInt,
	bson.TypeInt64:    toLong,
	bson.TypeObjectID: toObjectID,
	bson.TypeString:   toString,
}

func (to target) convert(v bson.Value) (bson.Value, error) {
	if to.format == "" && (v.Type == bson.TypeString && to.Type == bson.TypeBinary || v.Type == bson.TypeBinary && to.Type == bson.TypeString) {
		return bson.Missing, errcode.New(4341115, "$convert needs a 'format' to convert from %s to %s", v.Type, to.Type)
	}
	if to.Type == bson.TypeBinary && (v.Type == bson.TypeString || v.Type == bson.TypeBinary) {
		if err := checkSubtype(to.subtype); err != nil {
			return bson.Missing, err
		}
	}
	if to.Type == bson.TypeString && v.Type == bson.TypeDate {
		// A year out of range has its own error, which onError does not catch.
		s, err := calendar.Format(calendar.ISOFormat, v.Int(), calendar.UTC)
		return bson.String(s), err
	}
	if converter, ok := converters[to.Type]; ok {
		if result := converter(v, to); !result.IsMissing() {
			return result, nil
		}
	}
	return bson.Missing, errcode.New(errcode.ConversionFailure, "Failed to convert the %s %v to %s in $convert with no onError value", v.Type, v, to.Type)
}

func shorthand(to target) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		if spec.Type == bson.TypeArray && spec.Doc().Len() != 1 {
			return nil, errcode.New(50723, "%s takes one argument, but had %d", name, spec.Doc().Len())
		}
		return fixed(1, func(_ *operation, v []bson.Value) (bson.Value, error) {
			if v[0].IsNullish() {
				return bson.Null, nil
			}
			return to.convert(v[0])
		})(c, name, spec)
	}
}

// withFallbacks is an operator whose parameters end in onNull and perhaps onError, which are
// evaluated only when needed. Its function returns Missing to ask for the first, and a
// ConversionFailure for the second.
func withFallbacks(s signature, f function) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.fields(name, spec, s)
		if err != nil {
			return nil, err
		}
		n := slices.Index(s.parameters, parameter{"onNull", optional})
		attempt, onNull := c.operation(name, operands[:n], f), operands[n]
		var onError Expr
		if n+1 < len(operands) {
			onError = operands[n+1]
		}
		return c.fold(c.controlled(name, operands, func(_ *operation, root bson.Doc) (bson.Value, error) {
			// An operand's own failure is not caught, so operands are evaluated apart from f.
			values, err := attempt.evalOperands(root)
			if err != nil {
				return bson.Missing, err
			}
			switch v, err := f(attempt, values); {
			case onError != nil && errcode.Of(err) == errcode.ConversionFailure:
				return onError.Eval(root)
			case err != nil || !v.IsMissing():
				return v, err
			case onNull != nil:
				return onNull.Eval(root)
			}
			return bson.Null, nil
		})), nil
	}
}

var parseConvert = withFallbacks(signature{errcode.FailedToParse, errcode.FailedToParse, []parameter{
	{"input", errcode.FailedToParse}, {"to", errcode.FailedToParse}, {"format", optional}, {"onNull", optional}, {"onError", optional},
}}, func(op *operation, v []bson.Value) (bson.Value, error) {
	input, spec, format := v[0], v[1], v[2]
	var to target
	var err error
	if spec.Type == bson.TypeDoc {
		to.subtype = spec.Doc().Get("subtype")
		to.Type, err = op.targetType(spec.Doc().Get("type"))
	} else if !spec.IsNullish() {
		to.Type, err = op.targetType(spec)
	}
	switch {
	case err != nil || input.IsNullish():
		return bson.Missing, err
	case spec.IsNullish():
		return bson.Null, nil
	case format.IsNullish():
		return to.convert(input)
	case format.Type != bson.TypeString:
		return op.wrongType(4341114, "a string as 'format'", format)
	}
	to.format = format.Text()
	if _, ok := binaryFormats[to.format]; !ok {
		return op.fail(4341125, "has no format called %v", format)
	}
	return to.convert(input)
})

func (op *operation) targetType(spec bson.Value) (bson.Type, error) {
	if spec.Type == bson.TypeString {
		t, ok := bson.TypeByName(spec.Text())
		if !ok && spec.Text() != "missing" {
			return t, errcode.New(errcode.BadValue, "Unknown type name: %v", spec)
		}
		return t, nil
	}
	n, ok := spec.ExactInt()
	if t := bson.Type(n); ok && n == int64(int8(n)) && t.Rank() != 0 {
		return t, nil
	}
	return 0, op.errorf(errcode.FailedToParse, "needs the name or number of a type as 'to', but found %v", spec)
}

func toLong(v bson.Value, _ target) bson.Value {
	switch {
	case v.IsNumber() && fitsLong(v):
		return bson.Int64(v.AsInt())
	case v.Type == bson.TypeBool || v.Type == bson.TypeDate:
		return bson.Int64(v.Int())
	case v.Type == bson.TypeString:
		if n, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
			return bson.Int64(n)
		}
	}
	return bson.Missing
}

func toInt(v bson.Value, to target) bson.Value {
	long := toLong(v, to)
	if long.IsMissing() || v.Type == bson.TypeDate || long.Int() < math.MinInt32 || long.Int() > math.MaxInt32 {
		return bson.Missing
	}
	return bson.Int(long.Int())
}

func toDouble(v bson.Value, _ target) bson.Value {
	switch v.Type {
	case bson.TypeDouble, bson.TypeInt32, bson.TypeInt64, bson.TypeBool, bson.TypeDate:
		return bson.Double(v.AsDouble())
	case bson.TypeDecimal:
		if f, ok := number.ParseDouble(number.Format(v)); ok {
			return bson.Double(f)
		}
	case bson.TypeString:
		if f, ok := number.ParseDouble(v.Text()); ok {
			return bson.Double(f)
		}
	}
	return bson.Missing
}

func toDecimal(v bson.Value, _ target) bson.Value {
	switch {
	case v.IsNumber():
		return number.AsDecimal(v)
	case v.Type == bson.TypeBool || v.Type == bson.TypeDate:
		return number.AsDecimal(bson.Int64(v.Int()))
	case v.Type == bson.TypeString:
		if d, ok := number.ParseDecimal(v.Text()); ok {
			return d
		}
	}
	return bson.Missing
}

// dateOf returns the date in a date, a timestamp or an objectId.
func dateOf(v bson.Value) (int64, bool) {
	switch v.Type {
	case bson.TypeTimestamp:
		return int64(v.Timestamp()>>32) * 1000, true
	case bson.TypeObjectID:
		id := v.OID()
		return int64(int32(binary.BigEndian.Uint32(id[:]))) * 1000, true
	}
	return v.Int(), v.Type == bson.TypeDate
}

func toDate(v bson.Value, _ target) bson.Value {
	if date, ok := dateOf(v); ok {
		return bson.Date(date)
	}
	if v.IsNumber() && v.Type != bson.TypeInt32 && fitsLong(v) {
		return bson.Date(v.AsInt())
	}
	if v.Type == bson.TypeString {
		if date, err := calendar.Parse(v.Text(), calendar.UTC); err == nil {
			return bson.Date(date)
		}
	}
	return bson.Missing
}

func toObjectID(v bson.Value, _ target) bson.Value {
	if v.Type == bson.TypeObjectID {
		return v
	}
	var id bson.ObjectID
	if v.Type == bson.TypeString && len(v.Text()) == 2*len(id) {
		if _, err := hex.Decode(id[:], []byte(v.Text())); err == nil {
			return bson.OID(id)
		}
	}
	return bson.Missing
}

func toString(v bson.Value, to target) bson.Value {
	switch v.Type {
	case bson.TypeString:
		return v
	case bson.TypeDouble, bson.TypeInt32, bson.TypeInt64, bson.TypeDecimal:
		return bson.String(number.Format(v))
	case bson.TypeBool:
		return bson.String(strconv.FormatBool(v.Bool()))
	case bson.TypeObjectID:
		return bson.String(v.OID().Hex())
	case bson.TypeBinary:
		return binaryToString(v, to.format)
	}
	return bson.Missing
}
