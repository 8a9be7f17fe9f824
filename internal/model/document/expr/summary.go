package expr

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// summaryOperators are the accumulators that can also be used as expressions.
var summaryOperators = map[string]parser{
	"$avg":          parseSummary,
	"$firstN":       pickN(5787801),
	"$lastN":        pickN(5787801),
	"$max":          parseSummary,
	"$maxN":         pickN(5787900),
	"$median":       percentile(7436201, parameter{"input", errcode.IDLFailedToParse}),
	"$mergeObjects": parseSummary,
	"$min":          parseSummary,
	"$minN":         pickN(5787900),
	"$percentile":   percentile(7436200, parameter{"input", errcode.IDLFailedToParse}, parameter{"p", errcode.IDLFailedToParse}),
	"$stdDevPop":    parseSummary,
	"$stdDevSamp":   parseSummary,
	"$sum":          parseSummary,
}

// summarize accumulates its operands, or the elements of a lone operand that is an array.
func summarize(a accum.Accumulator) function {
	return func(_ *operation, values []bson.Value) (bson.Value, error) {
		defer a.Reset()
		if len(values) == 1 && values[0].Type == bson.TypeArray {
			for _, element := range values[0].Doc().All() {
				if err := a.Add(element); err != nil {
					return bson.Missing, err
				}
			}
			return a.Result()
		}
		for _, v := range values {
			if err := a.Add(v); err != nil {
				return bson.Missing, err
			}
		}
		return a.Result()
	}
}

func parseSummary(c *compiler, name string, spec bson.Value) (Expr, error) {
	a, _ := accum.New(name, c.env.Collator)
	return variadic(summarize(a))(c, name, spec)
}

func pickN(notObject errcode.Code) parser {
	s := signature{notObject, 5787901, []parameter{{"n", 5787906}, {"input", 5787907}}}
	return named(s, func(op *operation, v []bson.Value) (bson.Value, error) {
		n, err := accum.ParseN(v[0])
		if err != nil {
			return bson.Missing, err
		}
		if notArray(v[1]) {
			return op.wrongType(5788200, "an array as its input", v[1])
		}
		a, _ := accum.NewN(op.name, n, op.env.Collator)
		return summarize(a)(op, v[1:])
	})
}

func percentile(notObject errcode.Code, parameters ...parameter) parser {
	s := signature{notObject, errcode.IDLUnknownField, slices.Insert(parameters, 0, parameter{"method", errcode.IDLFailedToParse})}
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		arguments, err := s.arguments(name, spec)
		if err != nil {
			return nil, err
		}
		if method := arguments[0]; method.Type != bson.TypeString {
			return nil, errcode.New(errcode.TypeMismatch, "%s needs a string as 'method', but found %s", name, method.Type)
		} else if method.Text() != "approximate" {
			return nil, errcode.New(errcode.BadValue, "%s has only the method 'approximate'", name)
		}
		operands, err := c.each(arguments[1:]...)
		if err != nil {
			return nil, err
		}
		ps, isMedian := []float64{0.5}, len(operands) == 1
		if !isMedian {
			p, ok := Constant(operands[1])
			if !ok {
				return nil, cmp.Or(c.foldError, errcode.New(7750300, "$percentile needs an array of constants as 'p'"))
			}
			if ps, err = accum.ParsePercentiles(p); err != nil {
				return nil, err
			}
		}
		return c.call(name, operands[:1], summarize(accum.NewPercentile(ps, isMedian))), nil
	}
}
