package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// question is a call, and the type that is wanted of it, or nil.
type question struct {
	call   syntax.Expr
	wanted *types.Type
}

type answer struct {
	fn     *function
	refuse refusal
}

// refusal builds an error only when it is wanted: most are not, and they quote whole expressions.
type refusal func() error

func refusalOf(err error) refusal { return func() error { return err } }

func refuse(format string, args ...any) refusal {
	return func() error { return cqlerr.Invalid(format, args...) }
}

// calleeOf returns the function that a call, an operator or a cast names, and its arguments.
func calleeOf(e syntax.Expr) (syntax.Name, []syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Binary:
		return syntax.Name{Name: operatorNames[e.Op]}, []syntax.Expr{e.Left, e.Right}
	case *syntax.Negate:
		return syntax.Name{Name: negateName}, []syntax.Expr{e.Value}
	case *syntax.Cast:
		return syntax.Name{Name: castPrefix + types.Native(e.Type.Name.Name).String()}, []syntax.Expr{e.Value}
	}
	call := e.(*syntax.Call)
	if countsRows(call) {
		return syntax.Name{Keyspace: call.Func.Keyspace, Name: countRowsName}, nil
	}
	return call.Func, call.Args
}

// resolve chooses the function for a call, or says why there is none.
func (c *compiler) resolve(e syntax.Expr, wanted *types.Type) (*function, refusal) {
	a, ok := c.overloads[question{e, wanted}]
	if !ok {
		a.fn, a.refuse = c.choose(e, wanted)
		if c.overloads == nil {
			c.overloads = map[question]answer{}
		}
		c.overloads[question{e, wanted}] = a
	}
	return a.fn, a.refuse
}

func (c *compiler) choose(e syntax.Expr, wanted *types.Type) (*function, refusal) {
	name, args := calleeOf(e)
	candidates := overloads[name.Name]
	if name.Keyspace != "" && name.Keyspace != "system" {
		return nil, refuse("Unknown function '%s'", name)
	}
	if build := generics[name.Name]; build != nil {
		fn, err := c.instantiate(build, &site{name: name.Name, args: args, wanted: wanted})
		if err != nil {
			return nil, refusalOf(err)
		}
		candidates = []*function{fn}
	}
	if cast, ok := e.(*syntax.Cast); ok && c.selection != nil {
		from, err := c.infer(cast.Value, false)
		switch to := types.Native(cast.Type.Name.Name); {
		case err != nil:
			return nil, refusalOf(err)
		case from == nil:
			return nil, refuse("Cannot infer type for term %s in selection clause (try using a cast to force a type)", cast.Value)
		case from == to:
			return &function{name: name.Name, args: []*types.Type{to}, returns: to, identity: true}, nil
		case len(candidates) == 0:
			return nil, refuse("%s cannot be cast to %s", cast.Value, to)
		}
	}
	switch len(candidates) {
	case 0:
		return nil, refuse("Unknown function '%s'", name)
	case 1:
		return c.checkArguments(candidates[0], args)
	}
	return c.pickOverload(e, candidates, wanted)
}

func (c *compiler) checkArguments(fn *function, args []syntax.Expr) (*function, refusal) {
	if len(args) != len(fn.args) {
		return nil, refuse("Invalid number of arguments in call to function system.%s: %d required but %d provided",
			fn.name, len(fn.args), len(args))
	}
	for i, arg := range args {
		if f, err := c.fit(arg, fn.args[i]); err != nil {
			return nil, refusalOf(err)
		} else if f == unfit {
			return nil, refuse("Type error: %s cannot be passed as argument %d of function system.%s of type %s", arg, i, fn.name, fn.args[i])
		}
	}
	return fn, nil
}

// pickOverload takes the one that fits exactly, or else the only one that fits at all.
func (c *compiler) pickOverload(e syntax.Expr, candidates []*function, wanted *types.Type) (*function, refusal) {
	_, args := calleeOf(e)
	var fitting []*function
	for _, fn := range candidates {
		if len(fn.args) != len(args) || wanted != nil && typeFit(fn.returns, wanted) == unfit {
			continue
		}
		least := exact
		for i := 0; i < len(args) && least != unfit; i++ {
			f, err := c.fit(args[i], fn.args[i])
			if err != nil {
				return nil, refusalOf(err)
			}
			least = min(least, f)
		}
		switch least {
		case exact:
			return fn, nil
		case weak:
			fitting = append(fitting, fn)
		}
	}
	if len(fitting) == 1 {
		return fitting[0], nil
	}
	if _, ok := e.(*syntax.Binary); ok && !slices.ContainsFunc(args, isMarker) {
		for _, fn := range fitting {
			if fn.args[0] == wanted && fn.args[1] == wanted {
				return fn, nil
			}
		}
	}
	return nil, func() error { return errOverload(e, candidates, fitting) }
}

func isMarker(e syntax.Expr) bool {
	_, ok := e.(*syntax.Marker)
	return ok
}

func errOverload(e syntax.Expr, candidates, fitting []*function) error {
	name, args := calleeOf(e)
	switch e := e.(type) {
	case *syntax.Binary:
		if len(fitting) == 0 {
			return cqlerr.Invalid("the '%c' operation is not supported between %s and %s", e.Op, args[0], args[1])
		}
		return cqlerr.Invalid("Ambiguous '%c' operation with args %s and %s: use type hint to disambiguate, example '(int) ?'",
			e.Op, args[0], args[1])
	case *syntax.Negate:
		if len(fitting) > 0 {
			return cqlerr.Invalid("Ambiguous negation: use type casts to disambiguate")
		}
	case *syntax.Cast:
		name.Keyspace = "system"
	}
	if len(fitting) == 0 {
		return cqlerr.Invalid("Invalid call to function %s, none of its type signatures match (known type signatures: %s)",
			name, signatures(candidates))
	}
	return cqlerr.Invalid("Ambiguous call to function %s (can be matched by following signatures: %s): use type casts to disambiguate",
		name, signatures(fitting))
}

func signatures(functions []*function) string {
	list := make([]string, len(functions))
	for i, fn := range functions {
		list[i] = fmt.Sprint(fn)
	}
	return strings.Join(list, ", ")
}
