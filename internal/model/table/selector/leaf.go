package selector

import (
	"fmt"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// compiler is the [term.Selection] of one list.
type compiler struct {
	list  *List
	scope *term.Scope
	table *schema.Table
	// read marks the columns in the list's Reads, by ordinal.
	read []bool
}

// Leaf implements [term.Selection].
func (c *compiler) Leaf(e syntax.Expr) (term.Term, string, error) {
	switch e := e.(type) {
	case *syntax.Column:
		column := c.table.Column(e.Name)
		if column == nil {
			return nil, "", restrict.UndefinedColumn(c.table, e.Name)
		}
		if !c.read[column.Ordinal] {
			c.read[column.Ordinal], c.list.Reads = true, append(c.list.Reads, column)
		}
		return &columnTerm{column}, e.Name, nil
	case *syntax.Field:
		return c.field(e)
	case *syntax.Element:
		return c.element(e)
	case *syntax.Slice:
		return c.slice(e)
	case *syntax.CellInfo:
		return c.cellInfo(e)
	}
	return nil, "", fmt.Errorf("%s does not read a row", e)
}

// Aggregate implements [term.Selection].
func (c *compiler) Aggregate(fn *term.Aggregate, arg term.Term) (term.Term, error) {
	c.list.aggregates = append(c.list.aggregates, aggregate{fn, arg})
	return &aggregateTerm{len(c.list.aggregates) - 1, fn.Returns}, nil
}

func (c *compiler) field(e *syntax.Field) (term.Term, string, error) {
	of, name, err := term.CompileSelector(c.scope, c, e.Of)
	if err != nil {
		return nil, "", err
	}
	t := of.Type()
	if t.Kind != types.KindUser {
		return nil, "", cqlerr.Invalid("Invalid field selection: %s of type %s is not a user type", e.Of, t)
	}
	index := t.FieldIndex(e.Name)
	if index < 0 {
		return nil, "", cqlerr.Invalid("%s of type %s has no field %s", e.Of, t, e.Name)
	}
	return &fieldTerm{of, index}, name + "." + e.Name, nil
}

// keyed compiles a set or map, and keys of it, which may be nil. What is Element or Slice.
func (c *compiler) keyed(what string, collection syntax.Expr, keys ...syntax.Expr) (of term.Term, name string, compiled []term.Term, err error) {
	if of, name, err = term.CompileSelector(c.scope, c, collection); err != nil {
		return nil, "", nil, err
	}
	receiver := term.Receiver{Name: "key(" + name + ")"}
	switch t := of.Type(); {
	case t.Kind == types.KindList:
		return nil, "", nil, cqlerr.Invalid("%s selection is only allowed on sets and maps, but %s is a list", what, collection)
	case !t.IsCollection():
		return nil, "", nil, cqlerr.Invalid("%s selection is only allowed on sets and maps: %s of type %s is not a collection", what, collection, t)
	case t.Kind == types.KindSet:
		receiver.Name = "value(" + name + ")"
	}
	receiver.Type, compiled = of.Type().Elems[0], make([]term.Term, len(keys))
	for i, key := range keys {
		if key == nil {
			continue
		}
		if compiled[i], err = term.Compile(c.scope, key, receiver); err != nil {
			return nil, "", nil, err
		}
	}
	return of, name, compiled, nil
}

func (c *compiler) element(e *syntax.Element) (term.Term, string, error) {
	of, name, keys, err := c.keyed("Element", e.Of, e.Key)
	if err != nil {
		return nil, "", err
	}
	return &elementTerm{of, keys[0]}, name + "[" + e.Key.String() + "]", nil
}

func (c *compiler) slice(e *syntax.Slice) (term.Term, string, error) {
	of, name, keys, err := c.keyed("Slice", e.Of, e.From, e.To)
	if err != nil {
		return nil, "", err
	}
	var from, to string
	if e.From != nil {
		from = e.From.String()
	}
	if e.To != nil {
		to = e.To.String()
	}
	return &sliceTerm{of, keys[0], keys[1]}, name + "[" + from + ".." + to + "]", nil
}

type columnTerm struct{ column *schema.Column }

func (t *columnTerm) Type() *types.Type { return t.column.Type }

func (t *columnTerm) Eval(env *term.Env) ([]byte, error) {
	return env.Row.(*Output).row.Value(t.column), nil
}

type aggregateTerm struct {
	index   int
	returns *types.Type
}

func (t *aggregateTerm) Type() *types.Type { return t.returns }

func (t *aggregateTerm) Eval(env *term.Env) ([]byte, error) {
	return env.Row.(*Output).accumulators[t.index].Result()
}

type fieldTerm struct {
	of    term.Term
	index int
}

func (t *fieldTerm) Type() *types.Type { return t.of.Type().Elems[t.index] }

func (t *fieldTerm) Eval(env *term.Env) ([]byte, error) {
	value, err := t.of.Eval(env)
	return t.of.Type().Part(value, t.index), err
}

type elementTerm struct{ of, key term.Term }

func (t *elementTerm) Type() *types.Type {
	elems := t.of.Type().Elems
	return elems[len(elems)-1]
}

func (t *elementTerm) Eval(env *term.Env) ([]byte, error) {
	key, err := evalKey(env, t.key, "element")
	if err != nil {
		return nil, err
	}
	if of, ok := t.of.(*columnTerm); ok {
		return env.Row.(*Output).row.Element(of.column, key), nil
	}
	value, err := t.of.Eval(env)
	return t.of.Type().Lookup(value, key), err
}

func evalKey(env *term.Env, key term.Term, what string) ([]byte, error) {
	value, err := key.Eval(env)
	if err == nil && value == nil {
		err = cqlerr.Invalid("Invalid null value for %s selection", what)
	}
	return value, err
}

// sliceTerm is the keys from one to another, both included. An end that is nil or unset is open.
type sliceTerm struct{ of, from, to term.Term }

func (t *sliceTerm) Type() *types.Type { return t.of.Type() }

// keyRange is the bound ends of a slice. A nil end is open.
type keyRange struct {
	of   *types.Type
	ends [2][]byte
}

func (t *sliceTerm) bind(env *term.Env) (r keyRange, err error) {
	r.of = t.Type().Elems[0]
	for i, end := range [...]term.Term{t.from, t.to} {
		if err == nil && end != nil && !term.IsUnset(end, env) {
			r.ends[i], err = evalKey(env, end, "slice")
		}
	}
	return r, err
}

func (r keyRange) holds(key []byte) bool {
	return (r.ends[0] == nil || r.of.Compare(key, r.ends[0]) >= 0) && (r.ends[1] == nil || r.of.Compare(key, r.ends[1]) <= 0)
}

func (t *sliceTerm) Eval(env *term.Env) ([]byte, error) {
	keys, err := t.bind(env)
	if err != nil {
		return nil, err
	}
	value, err := t.of.Eval(env)
	if value == nil {
		return nil, err
	}
	of, kept := t.Type(), [][]byte(nil)
	for parts, width := of.Split(value), len(of.Elems); len(parts) > 0; parts = parts[width:] {
		if keys.holds(parts[0]) {
			kept = append(kept, parts[:width]...)
		}
	}
	if kept == nil && of.MultiCell() {
		return nil, nil
	}
	return of.Join(kept), nil
}
