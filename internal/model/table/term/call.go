package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// function is one overload of a function, an operator or an aggregate.
type function struct {
	name    string
	args    []*types.Type
	returns *types.Type
	// Exactly one of these is set. Only a function with volatile may give different results for the same arguments.
	run       func(args [][]byte) ([]byte, error)
	volatile  func(env *Env) []byte
	aggregate func() Accumulator
	// takesNull has run called with null and empty arguments. Otherwise one makes the result null.
	takesNull bool
	// adapts marks a function that returns whatever type is wanted.
	adapts bool
	// identity marks a cast to the same type.
	identity bool
	// newStyle keeps a function from being listed under its name with no underscores too.
	newStyle bool
	// monotonic marks a function that never decreases as its first argument grows.
	monotonic bool
}

func (f *function) argNames() []string {
	names := make([]string, len(f.args))
	for i, t := range f.args {
		names[i] = t.String()
	}
	return names
}

func (f *function) String() string {
	return fmt.Sprintf("system.%s : (%s) -> %s", f.name, strings.Join(f.argNames(), ", "), f.returns)
}

// failure is the error for arguments that are valid, but on which f fails.
func (f *function) failure(format string, args ...any) error {
	return cqlerr.FunctionFailure("system", f.name, f.argNames(), format, args...)
}

// overloads holds the functions whose types are fixed, by name.
var overloads = index(slices.Concat(
	operators(), casts(), blobFunctions(), timeFunctions(), mathFunctions(), numericAggregates(),
))

// index lists each function by its name and, if it has one, by its older name with no underscores.
func index(functions []*function) map[string][]*function {
	byName := map[string][]*function{}
	for _, f := range functions {
		byName[f.name] = append(byName[f.name], f)
		if old := *f; !f.newStyle && f.name[0] != '_' && !strings.HasPrefix(f.name, castPrefix) {
			if old.name = strings.ReplaceAll(f.name, "_", ""); old.name != f.name {
				byName[old.name] = append(byName[old.name], &old)
			}
		}
	}
	return byName
}

// call compiles a call, an operator or a cast.
func (c *compiler) call(e syntax.Expr, r Receiver) (Term, error) {
	wanted := r.Type
	if c.selection != nil {
		wanted = nil // in a select list only the arguments choose
	}
	fn, refuse := c.resolve(e, wanted)
	switch {
	case fn == nil:
		return nil, refuse()
	case fn.aggregate != nil && c.selection == nil:
		return nil, cqlerr.Invalid("Aggregation function are not supported in the where clause")
	case r.Type != nil && typeFit(fn.returns, r.Type) == unfit:
		return nil, cqlerr.Invalid("Type error: cannot assign result of function system.%s (type %s) to %s (type %s)",
			fn.name, fn.returns, r.Name, r.Type)
	}
	_, exprs := calleeOf(e)
	args, aggregates := make([]Term, len(exprs)), c.aggregates
	for i, arg := range exprs {
		var err error
		if args[i], err = c.compile(arg, Receiver{fmt.Sprintf("arg%d(system.%s)", i, fn.name), fn.args[i]}); err != nil {
			return nil, err
		}
	}
	var t Term = &call{fn, args}
	switch {
	case fn.identity:
		t = args[0]
	case fn.run != nil:
		t = fold(t, args...)
	case fn.aggregate != nil:
		if c.aggregates++; c.aggregates > aggregates+1 {
			return nil, cqlerr.Invalid("aggregate functions cannot be used as arguments of aggregate functions")
		}
		var err error
		if t, err = c.selection.Aggregate(&Aggregate{fn.name, fn.returns, fn.aggregate}, append(args, nil)[0]); err != nil {
			return nil, err
		}
	}
	return assign(t, e, r)
}

type call struct {
	fn   *function
	args []Term
}

func (c *call) Type() *types.Type { return c.fn.returns }

func (c *call) Eval(env *Env) ([]byte, error) {
	if c.fn.volatile != nil {
		return c.fn.volatile(env), nil
	}
	values, missing := make([][]byte, len(c.args)), false
	for i, arg := range c.args {
		if IsUnset(arg, env) {
			return nil, cqlerr.Invalid("Invalid unset value for argument in call to function %s", c.fn.name)
		}
		var err error
		if values[i], err = arg.Eval(env); err != nil {
			return nil, err
		}
		missing = missing || isMissing(c.fn.args[i], values[i])
	}
	if missing && !c.fn.takesNull {
		return nil, nil
	}
	v, err := c.fn.run(values)
	if len(v) > maxValueBytes {
		return nil, errValueSize()
	}
	return v, err
}

// isMissing reports whether v is null, or is empty where that has no meaning.
func isMissing(t *types.Type, v []byte) bool {
	return v == nil || len(v) == 0 && !t.IsString() && t != types.Blob
}

// unary returns a function of one argument that cannot fail.
func unary(name string, from, to *types.Type, convert func(v []byte) []byte) *function {
	return &function{name: name, args: []*types.Type{from}, returns: to, run: func(args [][]byte) ([]byte, error) {
		return convert(args[0]), nil
	}}
}

func same(v []byte) []byte { return v }
