package expr

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

const (
	// maxValueBytes bounds an array or object that an expression builds. It is above the size of
	// a document because a later step may reduce the value.
	maxValueBytes = 100 << 20
	// maxOperandBytes bounds the operands of one operator, taken together.
	maxOperandBytes = 2 * maxValueBytes
	// slowOperandBytes is the size from which operands are worth a check for an interruption.
	slowOperandBytes = 16 << 10
	// maxStringBytes bounds a string that an expression builds.
	maxStringBytes = bson.MaxDocBytes
	// unbounded is the arity of an operator that takes any number of operands.
	unbounded = math.MaxInt
)

// function computes an operator from the values of its operands. It may change that slice,
// but not keep it.
type function func(op *operation, values []bson.Value) (bson.Value, error)

// control computes an operator that decides which of its operands to evaluate, and how often.
type control func(op *operation, root bson.Doc) (bson.Value, error)

// operation is one use of an operator. It has either a function or a control.
type operation struct {
	name string
	env  *eval.Env
	// operands holds nil for a named argument that was left out.
	operands []Expr
	function function
	control  control
	// stopsAtNull leaves the operands after a nullish one unevaluated and out of the values.
	stopsAtNull bool
	// values is scratch space. Expressions cannot recurse, so one is enough.
	values []bson.Value
	memo   *memo
}

func (op *operation) Eval(root bson.Doc) (bson.Value, error) {
	if op.control != nil {
		return op.control(op, root)
	}
	values, err := op.evalOperands(root)
	if err != nil {
		return bson.Missing, err
	}
	v, err := op.function(op, values)
	clear(values) // or every operation in a tree would keep its last operands alive
	return v, err
}

func (op *operation) evalOperands(root bson.Doc) ([]bson.Value, error) {
	values, held := op.values, 0
	for i, operand := range op.operands {
		if operand == nil {
			continue
		}
		v, err := operand.Eval(root)
		if err != nil {
			return nil, err
		}
		if held += v.Size(); held > maxOperandBytes {
			_, err := op.tooLarge()
			return nil, err
		}
		values[i] = v
		if op.stopsAtNull && v.IsNullish() {
			return values[:i+1], nil
		}
	}
	if held > slowOperandBytes {
		return values, op.env.Check()
	}
	return values, nil
}

// given reports whether named argument i was written, whatever it evaluates to.
func (op *operation) given(i int) bool { return op.operands[i] != nil }

// fail returns an error whose message starts with the operator's name.
func (op *operation) fail(code errcode.Code, format string, args ...any) (bson.Value, error) {
	return bson.Missing, op.errorf(code, format, args...)
}

func (op *operation) errorf(code errcode.Code, format string, args ...any) error {
	return errcode.New(code, op.name+" "+format, args...)
}

// wrongType refuses an operand. Wanted completes "needs", as in "an array as its input".
func (op *operation) wrongType(code errcode.Code, wanted string, found bson.Value) (bson.Value, error) {
	return op.fail(code, "needs %s, but found %s", wanted, found.Type)
}

func isTooLarge(valueBytes int) bool { return valueBytes > maxValueBytes || headroom.Short(valueBytes) }

func (op *operation) tooLarge() (bson.Value, error) {
	return op.fail(errcode.ExceededMemoryLimit, "would use too much memory: the limit is %d bytes, or what --request-memory has left", maxValueBytes)
}

// array makes an array, unless it would be too large.
func (op *operation) array(values []bson.Value) (bson.Value, error) {
	size := 0
	for _, v := range values {
		size += v.Size()
	}
	if isTooLarge(size) {
		return op.tooLarge()
	}
	return bson.ArrayOf(values...), nil
}

func anyNullish(values ...bson.Value) bool { return slices.ContainsFunc(values, bson.Value.IsNullish) }

func (c *compiler) operation(name string, operands []Expr, f function) *operation {
	return &operation{name: name, env: c.env, operands: operands, function: f, values: make([]bson.Value, len(operands))}
}

// call applies a function that depends on its operands alone.
func (c *compiler) call(name string, operands []Expr, f function) Expr {
	return c.fold(c.operation(name, operands, f))
}

// controlled makes an operation that evaluates its own operands. It is not folded.
func (c *compiler) controlled(name string, operands []Expr, f control) *operation {
	return &operation{name: name, env: c.env, operands: operands, control: f}
}

// list compiles operands that are given by position. A lone one needs no array around it.
func (c *compiler) list(name string, spec bson.Value, least, most int) ([]Expr, error) {
	specs := []bson.Value{spec}
	if spec.Type == bson.TypeArray {
		specs = spec.Doc().Values()
	}
	operands := make([]Expr, len(specs))
	for i, spec := range specs {
		var err error
		if operands[i], err = c.compile(spec); err != nil {
			return nil, err
		}
	}
	switch n := len(operands); {
	case n >= least && n <= most:
		return operands, nil
	case least == most:
		return nil, errcode.New(16020, "Expression %s takes exactly %d arguments. %d were passed in.", name, least, n)
	default:
		return nil, errcode.New(28667, "Expression %s takes from %d to %d arguments. %d were passed in.", name, least, most, n)
	}
}

// ranged is an operator with from least to most operands.
func ranged(least, most int, f function) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.list(name, spec, least, most)
		if err != nil {
			return nil, err
		}
		return c.call(name, operands, f), nil
	}
}

func fixed(arity int, f function) parser { return ranged(arity, arity, f) }

func variadic(f function) parser { return ranged(0, unbounded, f) }

// untilNull is variadic for an operator whose result is settled by the first nullish operand.
func untilNull(f function) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.list(name, spec, 0, unbounded)
		if err != nil {
			return nil, err
		}
		op := c.operation(name, operands, f)
		op.stopsAtNull = true
		return c.fold(op), nil
	}
}

// signature describes an operator whose arguments are the fields of an object.
type signature struct {
	notObject, unknown errcode.Code
	parameters         []parameter
}

// parameter is a named argument, and the code for leaving it out.
type parameter struct {
	name    string
	missing errcode.Code
}

// optional is the code of a parameter that may be left out.
const optional errcode.Code = 0

// arguments returns what spec gives for each parameter, or Missing.
func (s signature) arguments(name string, spec bson.Value) ([]bson.Value, error) {
	if spec.Type != bson.TypeDoc {
		return nil, errcode.New(s.notObject, "%s needs an object of named arguments, but found %s", name, spec.Type)
	}
	arguments := make([]bson.Value, len(s.parameters))
	for field, v := range spec.Doc().All() {
		i := slices.IndexFunc(s.parameters, func(p parameter) bool { return p.name == field })
		if i < 0 {
			return nil, errcode.New(s.unknown, "%s has no argument called '%s'", name, field)
		}
		arguments[i] = v
	}
	for i, p := range s.parameters {
		if p.missing != optional && arguments[i].IsMissing() {
			return nil, errcode.New(p.missing, "%s needs the argument '%s'", name, p.name)
		}
	}
	return arguments, nil
}

// each compiles arguments, giving nil for those that are missing.
func (c *compiler) each(arguments ...bson.Value) ([]Expr, error) {
	operands := make([]Expr, len(arguments))
	for i, argument := range arguments {
		if argument.IsMissing() {
			continue
		}
		var err error
		if operands[i], err = c.compile(argument); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

// fields compiles named arguments into the order of their signature.
func (c *compiler) fields(name string, spec bson.Value, s signature) ([]Expr, error) {
	arguments, err := s.arguments(name, spec)
	if err != nil {
		return nil, err
	}
	return c.each(arguments...)
}

// named is an operator with named arguments.
func named(s signature, f function) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.fields(name, spec, s)
		if err != nil {
			return nil, err
		}
		return c.call(name, operands, f), nil
	}
}
