//go:build gms_pure_go

package sql

import (
	"cmp"
	"io"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// findSortedAccess returns the table under a sort, if there is just one, having asked it for the order.
func (st *statement) findSortedAccess(ctx *gms.Context, order gms.SortConditions, child gms.Node, limit int64) (*access, *plan.Project) {
	project, _ := child.(*plan.Project)
	if project != nil {
		child = project.Child
	}
	a := st.findAccess(ctx, child)
	if a != nil {
		a.orderBy(order, project, limit)
	}
	return a, project
}

func (st *statement) buildSort(ctx *gms.Context, order gms.SortConditions, child gms.Node, left gms.Row, limit int64) (gms.RowIter, error) {
	a, project := st.findSortedAccess(ctx, order, child, limit)
	if a != nil {
		if err := a.open(ctx, left); err != nil {
			return nil, err
		}
		rows, err := a.rows(ctx)
		if err != nil {
			return nil, err
		}
		if project == nil {
			child = &built{Node: child, rows: rows}
		} else if child, err = project.WithChildren(ctx, &built{Node: project.Child, rows: rows}); err != nil {
			return nil, err
		}
	}
	rows, err := st.build(ctx, child, left)
	if err != nil || a != nil && a.ordered() {
		return rows, err
	}
	return st.sort(ctx, order, rows, limit)
}

// sort reads all the rows, and returns the first limit of them in order, or all if that is 0. It is stable.
func (st *statement) sort(ctx *gms.Context, order gms.SortConditions, rows gms.RowIter, limit int64) (gms.RowIter, error) {
	expressions := order.ToExpressions()
	keys := newKeyMaker(ctx, expressions)
	for i, by := range order {
		keys.descending[i] = by.Order == gms.Descending
	}
	sorter, codec, width := st.engine.options.Pool.NewSorter(limit, true), &codec{statement: st}, 0
	sorted := st.iterator(func(*gms.Context) (gms.Row, error) {
		_, value, ok, err := sorter.Next()
		if !ok {
			return nil, cmp.Or(err, io.EOF)
		}
		return codec.readRow(value, width)
	}, func() {
		sorter.Close()
		codec.close()
	})
	var key, value []byte
	return sorted, each(ctx, rows, func(row gms.Row) (err error) {
		if key, err = keys.appendTo(ctx, key[:0], expressions, row); err != nil || !sorter.Admits(key) {
			return err
		}
		if value, err = codec.appendRow(ctx, value[:0], row); err != nil {
			return err
		}
		width = len(row)
		return sorter.Add(key, value)
	})
}

// spool reads all the rows of a node before it returns the first.
func (st *statement) spool(ctx *gms.Context, node gms.Node, left gms.Row) (gms.RowIter, error) {
	rows, err := st.build(ctx, node, left)
	if err != nil {
		return nil, err
	}
	if rows, err = st.sort(ctx, nil, rows, 0); err != nil {
		return nil, err
	}
	if _, updates := node.(*plan.UpdateSource); updates {
		return st.markEdits(rows), nil
	}
	return rows, nil
}

func (st *statement) buildDistinct(ctx *gms.Context, n *plan.Distinct, left gms.Row) (gms.RowIter, error) {
	rows, err := st.build(ctx, n.Child, left)
	if err != nil {
		return nil, err
	}
	return st.distinct(rows, n.Schema(ctx)), nil
}

func (st *statement) distinct(rows gms.RowIter, schema gms.Schema) gms.RowIter {
	keyOf, seen := rowKeys(schema), st.engine.options.Pool.NewSet()
	unique := st.iterator(func(ctx *gms.Context) (gms.Row, error) {
		for {
			row, err := rows.Next(ctx)
			if err != nil {
				return nil, err
			}
			key, err := keyOf(ctx, row)
			if err != nil {
				return nil, err
			}
			if fresh, err := seen.Add(key); fresh || err != nil {
				return row, err
			}
		}
	}, seen.Close)
	unique.below = rows
	return unique
}
