package term

import (
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// selectionName names the markers of a select list.
const selectionName = "[selection]"

// CompileSelector compiles an item of a select list, whose type it infers, and names its column as Cassandra does.
func CompileSelector(scope *Scope, selection Selection, e syntax.Expr) (t Term, name string, err error) {
	c := compiler{scope: scope, selection: selection}
	if t, err = c.compile(e, Receiver{Name: selectionName}); err != nil {
		return nil, "", err
	}
	return t, c.name(e), nil
}

// IsMonotonic reports whether a selector never decreases as its one leaf grows, as GROUP BY requires of a call.
func IsMonotonic(t Term) bool {
	switch t := t.(type) {
	case *call:
		if !t.fn.monotonic {
			return false
		}
		for _, arg := range t.args[1:] {
			if _, fixed := ConstantValue(arg); !fixed && MarkerIndex(arg) < 0 {
				return false
			}
		}
		return IsMonotonic(t.args[0])
	case *retyped, *literal:
		return false
	}
	return true
}

type leaf struct {
	term Term
	name string
	err  error
}

func (c *compiler) leaf(e syntax.Expr) leaf {
	if c.selection == nil {
		return leaf{err: cqlerr.Invalid("%s is only allowed in the selection clause", e)}
	}
	l, ok := c.leaves[e]
	if !ok {
		l.term, l.name, l.err = c.selection.Leaf(e)
		if c.leaves == nil {
			c.leaves = map[syntax.Expr]leaf{}
		}
		c.leaves[e] = l
	}
	return l
}

// name returns the name of the column of a selector that has been compiled.
func (c *compiler) name(e syntax.Expr) string {
	if l, ok := c.leaves[e]; ok {
		return l.name
	}
	switch e := e.(type) {
	case *syntax.Call:
		if countsRows(e) {
			return "count"
		}
		if to, ok := strings.CutPrefix(e.Func.Name, castPrefix); ok {
			return "cast(" + c.names(e.Args) + " as " + to + ")"
		}
		return "system." + e.Func.Name + "(" + c.names(e.Args) + ")"
	case *syntax.Cast:
		if fn, _ := c.resolve(e, nil); fn.identity {
			return c.name(e.Value)
		}
		return "cast(" + c.name(e.Value) + " as " + e.Type.String() + ")"
	case *syntax.Binary:
		return c.name(e.Left) + " " + string(e.Op) + " " + c.name(e.Right)
	case *syntax.Negate:
		return "-" + c.name(e.Value)
	case *syntax.Hint:
		return "(" + qualified(e.Type, c.scope.Keyspace).String() + ")" + c.name(e.Value)
	case *syntax.List:
		return "[" + c.names(e.Elems) + "]"
	case *syntax.Set:
		return "{" + c.names(e.Elems) + "}"
	case *syntax.Tuple:
		return "(" + c.names(e.Elems) + ")"
	case *syntax.Map:
		entries := make([]string, len(e.Keys))
		for i, key := range e.Keys {
			entries[i] = c.name(key) + ": " + c.name(e.Values[i])
		}
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return e.String()
}

func (c *compiler) names(list []syntax.Expr) string {
	names := make([]string, len(list))
	for i, e := range list {
		names[i] = c.name(e)
	}
	return strings.Join(names, ", ")
}

// qualified returns a copy of t in which user types have their keyspace.
func qualified(t *syntax.Type, keyspace string) *syntax.Type {
	q := &syntax.Type{Kind: t.Kind, Name: t.Name, Size: t.Size}
	if t.Kind == syntax.UserType {
		q.Name.Keyspace = keyspace
	}
	for _, arg := range t.Args {
		q.Args = append(q.Args, qualified(arg, keyspace))
	}
	return q
}

// countsRows reports whether e is count(*), or the count of a constant, which means the same.
func countsRows(e *syntax.Call) bool {
	if e.Func.Name == "count" && len(e.Args) == 1 {
		_, ok := e.Args[0].(*syntax.Constant)
		return ok
	}
	return e.Star
}
