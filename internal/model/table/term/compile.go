package term

import (
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// compiler compiles one expression. Choosing an overload asks the same of an argument many times, so it remembers
// its answers, and nested calls take linear time.
type compiler struct {
	scope     *Scope
	selection Selection // nil outside a select list
	leaves    map[syntax.Expr]leaf
	overloads map[question]answer
	hints     map[*syntax.Hint]*types.Type
	// markers and aggregates count those compiled so far.
	markers, aggregates int
}

// Compile compiles a term for a receiver. A marker without a name of its own takes the receiver's.
func Compile(scope *Scope, e syntax.Expr, receiver Receiver) (Term, error) {
	c := compiler{scope: scope}
	return c.compile(e, receiver)
}

// compile returns a term of the receiver's type. In a select list that may be nil, and is then inferred.
func (c *compiler) compile(e syntax.Expr, r Receiver) (Term, error) {
	switch e := e.(type) {
	case *syntax.Call, *syntax.Binary, *syntax.Negate, *syntax.Cast:
		return c.call(e, r)
	case *syntax.Hint:
		return c.hint(e, r)
	case *syntax.Column, *syntax.Field, *syntax.Element, *syntax.Slice, *syntax.CellInfo:
		l := c.leaf(e)
		if l.err != nil {
			return nil, l.err
		}
		return assign(l.term, e, r)
	}
	if r.Type == nil {
		t, err := c.infer(e, false)
		if err != nil {
			return nil, err
		}
		if r.Type = t; t == nil {
			return nil, cqlerr.Invalid("Cannot infer type for term %s in selection clause (try using a cast to force a type)", e)
		}
	}
	switch e := e.(type) {
	case *syntax.Null:
		return Constant(r.Type, nil), nil
	case *syntax.Constant:
		return compileConstant(e, r)
	case *syntax.Marker:
		return c.marker(e, r), nil
	}
	if inner := parenthesized(e, r.Type); inner != nil {
		return c.compile(inner, r)
	}
	return c.literal(e, r)
}

// parenthesized returns what e holds if it is not a tuple of one but mere parentheses, and otherwise nil.
func parenthesized(e syntax.Expr, t *types.Type) syntax.Expr {
	if tuple, ok := e.(*syntax.Tuple); ok && len(tuple.Elems) == 1 && t.Kind != types.KindTuple {
		return tuple.Elems[0]
	}
	return nil
}

func compileConstant(e *syntax.Constant, r Receiver) (Term, error) {
	if constantFit(e, r.Type) == unfit {
		return nil, cqlerr.Invalid(`Invalid %s constant (%.200s) for "%s" of type %s`, e.Kind, e.Text, r.Name, r.Type)
	}
	if r.Type == types.Timestamp && strings.EqualFold(e.Text, "now") {
		return &call{fn: overloads["current_timestamp"][0]}, nil
	}
	v, err := r.Type.Parse(e.Text)
	return Constant(r.Type, v), err
}

func (c *compiler) marker(e *syntax.Marker, r Receiver) Term {
	c.markers++
	s := c.scope
	for len(s.Markers) <= e.Index {
		s.Markers = append(s.Markers, Marker{})
	}
	s.Markers[e.Index] = Marker{s.Keyspace, s.Table, r.Name, r.Type}
	if e.Name != "" {
		s.Markers[e.Index].Name = e.Name
	} else if c.selection != nil {
		s.Markers[e.Index].Name = selectionName
	}
	return &marker{e.Index, r}
}

func (c *compiler) hintType(e *syntax.Hint) (*types.Type, error) {
	if t := c.hints[e]; t != nil {
		return t, nil
	}
	t, err := ResolveType(c.scope, e.Type)
	if err != nil {
		return nil, err
	}
	if t.Kind == types.KindUser {
		t = t.Freeze()
	}
	if c.hints == nil {
		c.hints = map[*syntax.Hint]*types.Type{}
	}
	c.hints[e] = t
	return t, nil
}

// hint compiles (type) value. Outside a select list the type only guides the choice of an overload: the value is
// still read as the receiver's type.
func (c *compiler) hint(e *syntax.Hint, r Receiver) (Term, error) {
	t, err := c.hintType(e)
	if err != nil {
		return nil, err
	}
	fits, err := c.fit(e.Value, t)
	switch {
	case err != nil:
		return nil, err
	case c.selection != nil && fits == unfit:
		return nil, cqlerr.Invalid("Cannot assign value %s to %s of type %s", e, e, t)
	case c.selection != nil:
		inner, err := c.compile(e.Value, Receiver{selectionName, t})
		if err != nil {
			return nil, err
		}
		return assign(inner, e, r)
	case fits == unfit:
		return nil, cqlerr.Invalid("Cannot cast value %s to type %s", e.Value, t)
	case typeFit(t, r.Type) == unfit:
		return nil, errAssign(e, r)
	}
	return c.compile(e.Value, r)
}

func errAssign(e syntax.Expr, r Receiver) error {
	return cqlerr.Invalid("Cannot assign value %s to %s of type %s", e, r.Name, r.Type)
}

// assign gives a term that has a type of its own to a receiver, which reads the same bytes as its type.
func assign(t Term, e syntax.Expr, r Receiver) (Term, error) {
	switch {
	case r.Type == nil || t.Type().Like(r.Type):
		return t, nil
	case typeFit(t.Type(), r.Type) == unfit:
		return nil, errAssign(e, r)
	}
	return fold(&retyped{t, r.Type}, t), nil
}

type retyped struct {
	Term
	typ *types.Type
}

func (r *retyped) Type() *types.Type { return r.typ }

func (r *retyped) Eval(env *Env) ([]byte, error) {
	v, err := r.Term.Eval(env)
	if err != nil {
		return nil, err
	}
	return accept(r.typ, v)
}

// fold computes t now if all its inputs are constant. An error is left for when the statement runs.
func fold(t Term, inputs ...Term) Term {
	for _, input := range inputs {
		if _, ok := input.(*constant); !ok {
			return t
		}
	}
	v, err := t.Eval(&Env{})
	if err != nil {
		return t
	}
	return Constant(t.Type(), v)
}
