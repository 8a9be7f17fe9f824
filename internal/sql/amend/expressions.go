//go:build gms_pure_go

package amend

import (
	"context"
	"fmt"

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
	label string
}

func (m *mark) String() string { return fmt.Sprintf("%v/*%s*/", m.child, m.label) }

func (m *mark) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &mark{wrapper{children[0]}, m.label}, nil
}

func (m *mark) WithResolvedChildren(_ context.Context, children []any) (any, error) {
	return m.WithChildren(nil, children[0].(sql.Expression))
}

// asAnyText has a string compare as its bytes.
type asAnyText struct{ wrapper }

func (*asAnyText) Type(*sql.Context) sql.Type { return longAnyText }

func (*asAnyText) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &asAnyText{wrapper{children[0]}}, nil
}

// Pure reports whether an expression is one of this package's that depends only on its children.
func Pure(e sql.Expression) bool {
	switch e.(type) {
	case *mark, *asAnyText, *bytesLike:
		return true
	}
	return false
}
