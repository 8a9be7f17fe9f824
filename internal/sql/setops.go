//go:build gms_pure_go

package sql

import (
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// intersectOrExcept counts the rows of the right side in memory, and then reads the left. The library's own would
// take an empty string for the end of the right side.
func (st *statement) intersectOrExcept(ctx *gms.Context, n *plan.SetOp, outer gms.Row) (gms.RowIter, error) {
	keyOf, counts, held := rowKeys(n.Schema(ctx)), map[string]int64{}, 0
	free := func() { st.refund(held) }
	right, err := st.build(ctx, n.Right(), outer)
	if err != nil {
		return nil, err
	}
	err = each(ctx, right, func(row gms.Row) error {
		key, err := keyOf(ctx, row)
		if counts[string(key)]++; err != nil || counts[string(key)] > 1 {
			return err
		}
		held += len(key) + rowBytes
		return st.charge(len(key)+rowBytes, "an INTERSECT or EXCEPT")
	})
	var left gms.RowIter
	if err == nil {
		left, err = st.build(ctx, n.Left(), outer)
	}
	if err != nil {
		free()
		return nil, err
	}
	rows := st.iterator(func(ctx *gms.Context) (gms.Row, error) {
		for {
			row, err := left.Next(ctx)
			if err != nil {
				return nil, err
			}
			key, err := keyOf(ctx, row)
			found := counts[string(key)] > 0
			if found && !n.Distinct {
				counts[string(key)]--
			}
			if err != nil || found == (n.SetOpType == plan.IntersectType) {
				return row, err
			}
		}
	}, free)
	rows.below = left
	return rows, nil
}

// rowKeys returns a function that makes the same bytes of equal rows. They last until its next call.
func rowKeys(schema gms.Schema) func(*gms.Context, gms.Row) ([]byte, error) {
	writers := make([]keyWriter, len(schema))
	for i, c := range schema {
		writers[i] = keyWriterFor(c.Type)
	}
	var key []byte
	return func(ctx *gms.Context, row gms.Row) (_ []byte, err error) {
		key = key[:0]
		for i, value := range row[len(row)-len(schema):] { // an outer query's row may come first
			if key, err = appendKey(ctx, key, writers[i], value); err != nil {
				return nil, err
			}
		}
		return key, nil
	}
}
