// Package expr compiles and evaluates MongoDB's aggregation expressions.
//   - An [Expr] is bound to the [eval.Env] it was compiled with, and like it serves one
//     goroutine at a time.
//   - A result may point into the root document, the specification or a variable's value.
//     Otherwise it is freshly allocated, and never a buffer that a later call reuses.
//   - Missing is a legal result. It becomes null in an array and is left out of an object.
//   - Operators whose operands are constant are evaluated once, by [Compile].
package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Expr is a compiled expression.
type Expr interface {
	// Eval returns the expression's value for a document.
	Eval(root bson.Doc) (bson.Value, error)
}

// parser compiles the operator called name, given what follows that name.
type parser func(c *compiler, name string, spec bson.Value) (Expr, error)

// operators is every operator by name. It is filled in init because operators compile their
// operands, and so refer back to it.
var operators = map[string]parser{}

func init() {
	for _, family := range []map[string]parser{
		arithmeticOperators, arrayOperators, conversionOperators, dateOperators, iterationOperators,
		logicOperators, mathOperators, objectOperators, regexOperators, scriptOperators, setOperators,
		stringOperators, summaryOperators, valueOperators, variableOperators,
	} {
		maps.Copy(operators, family)
	}
}

// Operators returns the name of every operator, sorted.
func Operators() []string { return slices.Sorted(maps.Keys(operators)) }

// Compile compiles an expression that may use the variables in env.
func Compile(spec bson.Value, env *eval.Env) (Expr, error) {
	c := compiler{env: env}
	e, err := c.compile(spec)
	if err := cmp.Or(err, c.foldError); err != nil {
		return nil, err
	}
	return e, nil
}

type compiler struct {
	env *eval.Env
	// locals holds the variables that the expression itself has brought into scope. The Outer of
	// each is the one that it hides.
	locals map[string]*eval.Variable
	// foldError is the first failure of a constant. A mistake in syntax is reported before it.
	foldError error
	// memos is set within the body of a loop.
	memos *memoScope
}

func (c *compiler) compile(spec bson.Value) (Expr, error) {
	if err := c.env.Step(); err != nil {
		return nil, err
	}
	switch {
	case spec.Type == bson.TypeString && strings.HasPrefix(spec.Text(), "$"):
		return c.path(spec.Text())
	case spec.Type == bson.TypeString && len(spec.Text()) >= maxStringBytes:
		return nil, errcode.New(16493, "a string in an expression must be shorter than %d bytes", maxStringBytes)
	case spec.Type == bson.TypeArray:
		return variadic(makeArray)(c, "array", spec)
	case spec.Type != bson.TypeDoc:
		return constant{spec}, nil
	}
	name, operand := spec.Doc().First()
	if !strings.HasPrefix(name, "$") {
		return c.object(spec.Doc())
	}
	if spec.Doc().Len() != 1 {
		return nil, errcode.New(15983, "an object that is an expression must have exactly one field: %v", spec)
	}
	parse, ok := operators[name]
	if !ok {
		return nil, errcode.New(errcode.InvalidPipelineOperator, "Unrecognized expression '%s'", name)
	}
	return parse(c, name, operand)
}

// object compiles an object whose fields are expressions.
func (c *compiler) object(spec bson.Doc) (Expr, error) {
	var names []string
	var operands []Expr
	seen := map[string]bool{}
	for name, field := range spec.All() {
		if err := checkFieldName(name); err != nil {
			return nil, err
		}
		if seen[name] {
			return nil, errcode.New(16406, "an object names the field '%s' twice", name)
		}
		seen[name] = true
		e, err := c.compile(field)
		if err != nil {
			return nil, err
		}
		names, operands = append(names, name), append(operands, e)
	}
	return c.call("object", operands, func(op *operation, values []bson.Value) (bson.Value, error) {
		size := 5
		for i, v := range values {
			size += len(names[i]) + 2 + v.Size()
		}
		if isTooLarge(size) {
			return op.tooLarge()
		}
		b := bson.NewBuilder(make([]byte, 0, size))
		for i, v := range values {
			b.Add(names[i], v)
		}
		return bson.Document(b.Doc()), nil
	}), nil
}

func makeArray(op *operation, values []bson.Value) (bson.Value, error) { return op.array(values) }

type constant struct{ value bson.Value }

func (c constant) Eval(bson.Doc) (bson.Value, error) { return c.value, nil }

func allConstant(operands []Expr) bool {
	for _, operand := range operands {
		if _, ok := Constant(operand); !ok && operand != nil {
			return false
		}
	}
	return true
}

// maxFoldGrowthBytes is how much larger than its operands a folded value may be. Without it a
// short pipeline could keep any number of long ranges in memory.
const maxFoldGrowthBytes = 4 << 10

// fold replaces an operation by its value if all of its operands are constant.
func (c *compiler) fold(op *operation) Expr {
	if c.foldError != nil || !allConstant(op.operands) {
		return op
	}
	v, err := op.Eval(nil)
	if err != nil {
		c.foldError = err
		return op
	}
	allowance := maxFoldGrowthBytes
	for _, operand := range op.operands {
		const fieldOverhead = 64
		input, _ := Constant(operand)
		allowance += input.Size() + fieldOverhead
	}
	if v.Size() > allowance {
		return op
	}
	return constant{v}
}
