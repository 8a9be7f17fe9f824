//go:build gms_pure_go

package amend

import (
	"context"

	"github.com/dolthub/go-mysql-server/sql"
)

// wrapper is an expression of one other, whose value and type it has until a method says otherwise.
type wrapper struct{ child sql.Expression }

func (w wrapper) Resolved() bool                   { return w.child.Resolved() }
func (w wrapper) Children() []sql.Expression       { return []sql.Expression{w.child} }
func (w wrapper) String() string                   { return w.child.String() }
func (w wrapper) Type(ctx *sql.Context) sql.Type   { return w.child.Type(ctx) }
func (w wrapper) IsNullable(ctx *sql.Context) bool { return w.child.IsNullable(ctx) }

func (w wrapper) Eval(ctx *sql.Context, row sql.Row) (any, error) { return w.child.Eval(ctx, row) }

func (w wrapper) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, w.child)
}

// mark hides an expression from the binder or the analyzer, which know expressions by their kinds and their text.
// The next pass takes it away.
type mark struct {
	wrapper
	text string
}

func hide(e sql.Expression) sql.Expression { return &mark{wrapper{e}, e.String()} }

func (m *mark) String() string { return m.text }

func (m *mark) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &mark{wrapper{children[0]}, m.text}, nil
}

func (m *mark) WithResolvedChildren(_ context.Context, children []any) (any, error) {
	return m.WithChildren(nil, children[0].(sql.Expression))
}

// retyped gives a value, unchanged, a type that holds it too and compares it otherwise.
type retyped struct {
	wrapper
	typ sql.Type
}

func asAnyText(e sql.Expression) sql.Expression { return &retyped{wrapper{e}, longAnyText} }

func (r *retyped) Type(*sql.Context) sql.Type { return r.typ }

func (r *retyped) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &retyped{wrapper{children[0]}, r.typ}, nil
}

// Pure reports whether an expression is one of this package's that depends only on its children.
func Pure(e sql.Expression) bool {
	switch e.(type) {
	case *mark, *retyped, *bytesLike, *checked, *textFunction, *timeText, utc:
		return true
	}
	return false
}
