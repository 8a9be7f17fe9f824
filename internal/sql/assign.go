//go:build gms_pure_go

package sql

import (
	"fmt"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// inRange is a number for a column. It fails where go-mysql-server's SET would store the nearest that fits.
type inRange struct {
	gms.Expression
	column *expression.GetField
}

func (r inRange) Children() []gms.Expression { return []gms.Expression{r.Expression} }

func (r inRange) WithChildren(_ *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	return inRange{children[0], r.column}, nil
}

func (r inRange) Eval(ctx *gms.Context, row gms.Row) (any, error) {
	value, err := r.Expression.Eval(ctx, row)
	if value == nil || err != nil {
		return nil, err
	}
	if _, fits, _ := r.column.Type(ctx).Convert(ctx, value); fits != gms.InRange { // SET reports any other error
		return nil, failf(codeOutOfRange, "Out of range value for column '%s'", r.column.Name())
	}
	return value, nil
}

// checkWrites makes an UPDATE, or the update of an INSERT, as strict as MySQL's.
func checkWrites(ctx *gms.Context, root gms.Node) (_ gms.Node, err error) {
	strict := false
	switch n := root.(type) {
	case *plan.InsertInto:
		strict = !n.Ignore && n.OnDupExprs.HasUpdates()
	case *plan.Update:
		if _, joined := n.Child.(*plan.UpdateJoin); joined {
			root = n.WithChecks(nil) // the editor tests them
		}
		strict = !n.Ignore
	}
	if strict {
		root, _, err = transform.NodeExprs(ctx, root, checkRanges)
	}
	return root, err
}

func checkRanges(ctx *gms.Context, e gms.Expression) (gms.Expression, transform.TreeIdentity, error) {
	if set, ok := e.(*expression.SetField); ok {
		if column, ok := set.LeftChild.(*expression.GetField); ok && types.IsNumber(column.Type(ctx)) {
			return expression.NewSetField(column, inRange{set.RightChild, column}), transform.NewTree, nil
		}
	}
	return e, transform.SameTree, nil
}

// markEdits notes in the new half of each of an UPDATE's rows which tables have other bytes. Without that, go-mysql-server
// skips a change that a collation does not see.
func (st *statement) markEdits(rows gms.RowIter) gms.RowIter {
	marked := st.iterator(func(ctx *gms.Context) (gms.Row, error) {
		row, err := rows.Next(ctx)
		before, after, edited := row[:len(row)/2], row[len(row)/2:], false
		for i, value := range before {
			switch v := value.(type) {
			case string:
				edited = edited || v != after[i]
			case *origin:
				after[i], edited = &origin{row: v.row, edited: edited}, false
			}
		}
		return row, err
	}, func() {})
	marked.below = rows
	return marked
}

// checkJoined tests a table's checks on a row of an UPDATE of a join, where go-mysql-server confuses the tables' columns.
func (e *editor) checkJoined(ctx *gms.Context, row gms.Row) error {
	t := e.table
	for i, check := range t.declared.Checks {
		if i == len(e.checks) {
			bound, err := t.bindCheck(ctx, check)
			if err != nil {
				return err
			}
			e.checks = append(e.checks, bound)
		}
		if result, err := gms.EvaluateCondition(ctx, e.checks[i], row); err != nil {
			return err
		} else if check.Enforced && gms.IsFalse(result) {
			return gms.ErrCheckConstraintViolated.New(check.Name)
		}
	}
	return nil
}

func (t *table) bindCheck(ctx *gms.Context, check declaredCheck) (gms.Expression, error) {
	tree, err := ast.Parse(fmt.Sprintf("SELECT 1 FROM %s.%s WHERE %s", quote(t.db.name), quote(t.name), check.Expression))
	if err != nil {
		return nil, err
	}
	node, _, err := t.statement.bind(ctx, tree)
	if err != nil {
		return nil, err
	}
	condition := node.Children()[0].(*plan.Filter).Expression
	condition, _, err = transform.Expr(ctx, condition, func(_ *gms.Context, e gms.Expression) (gms.Expression, transform.TreeIdentity, error) {
		if field, ok := e.(*expression.GetField); ok {
			return field.WithIndex(t.place(field.Name())), transform.NewTree, nil
		}
		return e, transform.SameTree, nil
	})
	return condition, err
}
