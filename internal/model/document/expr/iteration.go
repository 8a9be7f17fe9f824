package expr

import (
	"cmp"
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/number"
)

var iterationOperators = map[string]parser{
	"$filter": iteration(signature{28646, 28647, []parameter{{"input", 28648}, {"cond", 28650}, {"as", optional}, {"limit", optional}}}, 28651, filter),
	"$map":    iteration(signature{16878, 16879, []parameter{{"input", 16880}, {"in", 16882}, {"as", optional}}}, 16883, mapArray),
	"$reduce": iteration(signature{40075, 40076, []parameter{{"input", 40077}, {"initialValue", 40078}, {"in", 40079}}}, 40080, reduce),
}

// loop is an operator that evaluates a body for each element of an array.
type loop struct {
	*operation
	body Expr
	// extra is the limit of $filter or the initial value of $reduce, or nil.
	extra Expr
	// variables holds the element and then, for $reduce, the value so far.
	variables []*eval.Variable
	steps     int
}

func iteration(s signature, notArray errcode.Code, run func(l *loop, input, root bson.Doc) (bson.Value, error)) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		if _, err := s.arguments(name, spec); err != nil {
			return nil, err
		}
		arguments := spec.Doc()
		body, extra, names := arguments.Get("in"), bson.Missing, []string{"this"}
		switch name {
		case "$filter":
			body, extra = arguments.Get("cond"), arguments.Get("limit")
		case "$reduce":
			extra, names = arguments.Get("initialValue"), append(names, "value")
		}
		if as := arguments.Get("as"); as.Type == bson.TypeString {
			names[0] = as.Text()
		} else if !as.IsMissing() {
			return nil, errcode.New(errcode.FailedToParse, "%s needs the name of a variable as 'as', but found %s", name, as.Type)
		}
		operands, err := c.each(arguments.Get("input"), extra)
		if err != nil {
			return nil, err
		}
		l := &loop{extra: operands[1]}
		outer, memos := c.memos, &memoScope{}
		c.memos = cmp.Or(outer, memos)
		l.body, l.variables, err = c.within(body, names...)
		if c.memos = outer; err != nil {
			return nil, err
		}
		l.operation = c.controlled(name, append(operands, l.body), func(op *operation, root bson.Doc) (bson.Value, error) {
			input, err := op.operands[0].Eval(root)
			if err != nil {
				return bson.Missing, err
			}
			if input.Type != bson.TypeArray {
				return op.nullOr(notArray, "an array as its input", input)
			}
			defer memos.forget()
			return run(l, input.Doc(), root)
		})
		return l.operation, nil
	}
}

func (l *loop) step(element bson.Value, root bson.Doc) (bson.Value, error) {
	if err := l.env.Step(); err != nil {
		return bson.Missing, err
	}
	l.variables[0].Value = element
	return l.body.Eval(root)
}

func mapArray(l *loop, input, root bson.Doc) (bson.Value, error) {
	var result arrayBuilder
	for _, element := range input.All() {
		v, err := l.step(element, root)
		if err != nil {
			return bson.Missing, err
		}
		if !result.push(v) {
			break
		}
	}
	return result.finish(l.operation)
}

func filter(l *loop, input, root bson.Doc) (bson.Value, error) {
	limit, err := l.limit(root)
	if err != nil {
		return bson.Missing, err
	}
	var result arrayBuilder
	for _, element := range input.All() {
		keep, err := l.step(element, root)
		if err != nil {
			return bson.Missing, err
		}
		if keep.Truthy() && (!result.push(element) || result.count == limit) {
			break
		}
	}
	return result.finish(l.operation)
}

func (l *loop) limit(root bson.Doc) (int, error) {
	if l.extra == nil {
		return math.MaxInt, nil
	}
	v, err := l.extra.Eval(root)
	if err != nil || v.IsNullish() {
		return math.MaxInt, err
	}
	limit, ok := number.ExactInt32(v)
	if !ok {
		return 0, l.errorf(327391, "needs a 32-bit integer as its limit, but found %v", v)
	}
	if limit <= 0 {
		return 0, l.errorf(327392, "needs a positive limit, but found %d", limit)
	}
	return limit, nil
}

func reduce(l *loop, input, root bson.Doc) (bson.Value, error) {
	// Measuring depth walks the whole value, so it is done only now and then.
	const stepsPerDepthCheck = 64
	v, err := l.extra.Eval(root)
	if err != nil {
		return bson.Missing, err
	}
	for _, element := range input.All() {
		l.variables[1].Value = v
		if v, err = l.step(element, root); err != nil {
			return bson.Missing, err
		}
		if l.steps++; l.steps%stepsPerDepthCheck == 0 && v.IsContainer() && v.Doc().Depth() > 2*bson.MaxDepth {
			return l.fail(errcode.Overflow, "built a value that is nested too deeply")
		}
	}
	return v, nil
}
