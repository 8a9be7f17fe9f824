//go:build gms_pure_go

package sql

import (
	"errors"
	"io"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

const varRecursionDepth = "cte_max_recursion_depth"

// buildRecursion runs a recursive query in rounds, each of which reads the rows that the one before made. Only those two
// rounds are held. The library's own has a fixed number of rounds, and tells rows apart by their hashes.
func (st *statement) buildRecursion(ctx *gms.Context, n *plan.RecursiveCte, outer gms.Row) (gms.RowIter, error) {
	round, err := st.build(ctx, n.Left(), outer)
	if err != nil {
		return nil, err
	}
	var made []gms.Row
	var rounds, madeBytes, readBytes int
	all := st.iterator(nil, func() { st.refund(madeBytes + readBytes) })
	all.below, all.next = round, func(ctx *gms.Context) (gms.Row, error) {
		for {
			row, err := round.Next(ctx)
			if !errors.Is(err, io.EOF) || len(made) == 0 {
				return row, err
			}
			if rounds++; int64(rounds) > st.session.state.number(varRecursionDepth) {
				return nil, failf(codeRecursion, "Recursive query aborted after %d iterations. Try increasing @@%s to a larger value.",
					rounds, varRecursionDepth)
			}
			if all.below = nil; n.Working != nil {
				n.Working.Buf = made
			}
			st.refund(readBytes)
			made, madeBytes, readBytes = nil, 0, madeBytes
			if err := round.Close(ctx); err != nil {
				return nil, err
			}
			if round, err = st.build(ctx, n.Right(), outer); err != nil {
				return nil, err
			}
			all.below = round
		}
	}
	var fresh gms.RowIter = all
	if n.Union().Distinct {
		fresh = st.distinct(all, n.Schema(ctx))
	}
	kept := st.iterator(func(ctx *gms.Context) (gms.Row, error) {
		row, err := fresh.Next(ctx)
		if err != nil {
			return nil, err
		}
		size := sizeOf(row...) + rowBytes
		made, madeBytes = append(made, row), madeBytes+size
		return row, st.charge(size, "a recursive query")
	}, func() {})
	kept.below = fresh
	return st.buildEnding(ctx, n.Union(), &built{Node: n, rows: kept}, outer)
}
