package term

import (
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// maxValueBytes bounds a value that an expression builds. It is the size of Cassandra's largest mutation.
const maxValueBytes = 16 << 20

func errValueSize() error {
	return cqlerr.Invalid("A computed value may take at most %d bytes", maxValueBytes)
}

// partsOf returns the parts of a literal in the order of a value of t. It reports false if the literal is of
// another kind, or has a part for which t has no place.
func partsOf(e syntax.Expr, t *types.Type) (parts []syntax.Expr, ok bool) {
	switch e := e.(type) {
	case *syntax.List:
		return e.Elems, t.Kind == types.KindList || t.Kind == types.KindVector
	case *syntax.Set:
		return e.Elems, t.Kind == types.KindSet || t.Kind == types.KindMap && len(e.Elems) == 0
	case *syntax.Tuple:
		return e.Elems, t.Kind == types.KindTuple && len(e.Elems) <= len(t.Elems)
	case *syntax.UserValue:
		return fieldsOf(e, t)
	case *syntax.Map:
		if t.Kind == types.KindUser {
			return fieldsOf(asUserValue(e), t)
		}
		for i, key := range e.Keys {
			parts = append(parts, key, e.Values[i])
		}
	}
	return parts, t.Kind == types.KindMap
}

// asUserValue rereads a select list's {name: value}. A key that is no name is no field's either.
func asUserValue(e *syntax.Map) *syntax.UserValue {
	u := &syntax.UserValue{Values: e.Values, Fields: make([]string, len(e.Keys))}
	for i, key := range e.Keys {
		if column, ok := key.(*syntax.Column); ok {
			u.Fields[i] = column.Name
		}
	}
	return u
}

func fieldsOf(e *syntax.UserValue, t *types.Type) ([]syntax.Expr, bool) {
	parts := slices.Repeat([]syntax.Expr{&syntax.Null{}}, len(t.Fields))
	for i, name := range e.Fields {
		field := t.FieldIndex(name)
		if field < 0 {
			return nil, false
		}
		parts[field] = e.Values[i]
	}
	return parts, true
}

// errShape says why partsOf refused a literal.
func errShape(e syntax.Expr, r Receiver) error {
	kind := types.KindMap
	switch e := e.(type) {
	case *syntax.List:
		kind = types.KindList
	case *syntax.Set:
		kind = types.KindSet
	case *syntax.Tuple:
		if r.Type.Kind == types.KindTuple {
			return cqlerr.Invalid("Invalid tuple literal for %s: too many elements. Type %s expects %d but got %d",
				r.Name, r.Type, len(r.Type.Elems), len(e.Elems))
		}
		return cqlerr.Invalid("Invalid tuple type literal for %s of type %s", r.Name, r.Type)
	case *syntax.Map:
		if r.Type.Kind == types.KindUser {
			return errShape(asUserValue(e), r)
		}
	case *syntax.UserValue:
		if kind = types.KindUser; r.Type.Kind == kind {
			i := slices.IndexFunc(e.Fields, func(name string) bool { return r.Type.FieldIndex(name) < 0 })
			return cqlerr.Invalid("Unknown field '%s' in value of user defined type %s", e.Fields[i], r.Type.Name)
		}
	}
	return cqlerr.Invalid("Invalid %s literal for %s of type %s", kind, r.Name, r.Type)
}

// Part returns the receiver of the part at position i of r's value, as types.Type.Parts counts them.
func (r Receiver) Part(i int) Receiver {
	part := Receiver{Type: r.Type.PartType(i)}
	switch {
	case r.Type.Kind == types.KindTuple:
		part.Name = fmt.Sprintf("%s[%d]", r.Name, i)
	case r.Type.Kind == types.KindUser:
		part.Name = r.Name + "." + r.Type.Fields[i]
	case r.Type.Kind == types.KindMap && i%2 == 0:
		part.Name = "key(" + r.Name + ")"
	default:
		part.Name = "value(" + r.Name + ")"
	}
	return part
}

func errPart(r Receiver, i int, part syntax.Expr) error {
	what := "value " + part.String()
	switch {
	case r.Type.Kind == types.KindTuple:
		what = fmt.Sprint("component ", i)
	case r.Type.Kind == types.KindUser:
		what = "field " + r.Type.Fields[i]
	case r.Type.Kind == types.KindMap && i%2 == 0:
		what = "key " + part.String()
	}
	return cqlerr.Invalid("Invalid %s literal for %s: %s is not of type %s", r.Type.Kind, r.Name, what, r.Type.PartType(i))
}

// literal compiles a collection, vector, tuple or user type's value.
func (c *compiler) literal(e syntax.Expr, r Receiver) (Term, error) {
	parts, ok := partsOf(e, r.Type)
	if !ok {
		return nil, errShape(e, r)
	}
	if r.Type.Kind == types.KindVector && len(parts) != r.Type.Size {
		return nil, cqlerr.Invalid("Invalid vector literal for %s of type %s; expected %d elements, but given %d",
			r.Name, r.Type, r.Type.Size, len(parts))
	}
	l := &literal{r.Type, make([]Term, len(parts)), c.selection != nil && r.Type.Kind == types.KindList}
	markers := c.markers
	for i, part := range parts {
		f, err := c.fit(part, r.Type.PartType(i))
		if err != nil {
			return nil, err
		}
		if f == unfit {
			return nil, errPart(r, i, part)
		}
		if l.parts[i], err = c.compile(part, r.Part(i)); err != nil {
			return nil, err
		}
	}
	if r.Type.IsCollection() && c.markers > markers && c.selection == nil {
		return nil, cqlerr.Invalid("Invalid %s literal for %s: bind variables are not supported inside collection literals", r.Type.Kind, r.Name)
	}
	return fold(l, l.parts...), nil
}

type literal struct {
	typ   *types.Type
	parts []Term
	// holdsNulls is for a list in a select list, whose columns may be null in any row.
	holdsNulls bool
}

func (l *literal) Type() *types.Type { return l.typ }

func (l *literal) Eval(env *Env) ([]byte, error) {
	values, size := make([][]byte, len(l.parts)), 0
	for i, part := range l.parts {
		var err error
		if values[i], err = part.Eval(env); err != nil {
			return nil, err
		}
		if size += len(values[i]); size > maxValueBytes {
			return nil, errValueSize()
		}
	}
	if l.holdsNulls {
		return l.typ.Join(values), nil
	}
	return l.typ.Build(values)
}
