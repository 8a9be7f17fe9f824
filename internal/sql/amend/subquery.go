//go:build gms_pure_go

package amend

import (
	"fmt"
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// inSubquery is IN with a subquery of one column. The library's converts the left side to that column's type.
type inSubquery struct {
	expression.BinaryExpressionStub
	common sql.Type

	mu sync.Mutex
	// kept is the values of a subquery that gives the same ones for every row.
	kept map[any]bool
}

func (*inSubquery) Type(*sql.Context) sql.Type { return types.Boolean }

func (*inSubquery) IsNullable(*sql.Context) bool { return true }

func (in *inSubquery) String() string { return fmt.Sprintf("%s IN %s", in.LeftChild, in.RightChild) }

func (in *inSubquery) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &inSubquery{BinaryExpressionStub: expression.BinaryExpressionStub{LeftChild: children[0], RightChild: children[1]}, common: in.common}, nil
}

func (in *inSubquery) values(ctx *sql.Context, row sql.Row) (map[any]bool, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.kept != nil {
		return in.kept, nil
	}
	subquery := in.RightChild.(*plan.Subquery)
	values, err := subquery.EvalMultiple(ctx, row)
	if err != nil {
		return nil, err
	}
	set := make(map[any]bool)
	for _, v := range values {
		key, err := keyOf(ctx, in.common, v)
		if err != nil {
			return nil, err
		}
		set[key] = true
	}
	if subquery.CanCacheResults() {
		in.kept = set
	}
	return set, nil
}

func (in *inSubquery) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	set, err := in.values(ctx, row)
	if err != nil || len(set) == 0 {
		return false, err
	}
	key, err := in.LeftChild.Eval(ctx, row)
	if err == nil {
		key, err = keyOf(ctx, in.common, key)
	}
	if err != nil || key == nil || !set[key] && set[nil] {
		return nil, err
	}
	return set[key], nil
}

// joinsBadly reports whether the analyzer would go wrong in turning a test of a subquery into a join. It loses
// track of a column that is computed, and looks a value up as if it were of the index's type.
func joinsBadly(ctx *sql.Context, e sql.Expression) bool {
	a, b, compares := operands(e)
	if in, is := e.(*plan.InSubquery); is {
		a, b, compares = in.LeftChild, in.RightChild, true
	}
	subquery, is := b.(*plan.Subquery)
	if !compares || !is {
		return false
	}
	query := subquery.Query
	if distinct, is := query.(*plan.Distinct); is {
		query = distinct.Child
	}
	project, is := query.(*plan.Project)
	return !is || classOf(a.Type(ctx)) != classOf(b.Type(ctx)) || slices.ContainsFunc(project.Projections, func(column sql.Expression) bool {
		if alias, is := column.(*expression.Alias); is {
			column = alias.Child
		}
		_, is := column.(*expression.GetField)
		return !is
	})
}
