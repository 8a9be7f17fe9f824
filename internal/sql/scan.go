//go:build gms_pure_go

package sql

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/steledb/stele/internal/courtesy"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	// Rows pass between goroutines in batches, which start at one row and double, so that a LIMIT reads little more than it needs.
	batchRows  = 256
	batchBytes = 256 << 10
	// batchesAhead is how far a part may run ahead of the one being read.
	batchesAhead = 2
)

func (st *statement) buildScan(ctx *gms.Context, node gms.Node, left gms.Row) (gms.RowIter, error) {
	limit, a := st.takeLimit(node), st.findAccess(ctx, node)
	if a == nil {
		if t, ok := node.(*plan.ResolvedTable); ok {
			return st.buildListing(ctx, t)
		}
		return nil, nil
	}
	a.request.Limit = limit
	if err := a.open(ctx, left); err != nil {
		return nil, err
	}
	rows, err := a.rows(ctx)
	if err == nil && a.search != nil && !a.search.boolean && !st.writes {
		// As in MySQL, a natural search that asks for no order gives the best rows first.
		return st.sort(ctx, gms.SortConditions{{Expr: a.search, Order: gms.Descending}}, rows, limit)
	}
	return rows, err
}

// read yields the rows of a part that pass some conditions. With reuse, a row lasts only until yield returns.
func (a *access) read(ctx *gms.Context, part source.Part, conditions []gms.Expression, reuse bool, yield func(gms.Row) error) error {
	var row gms.Row
	var failure error
	columns, seen := a.table.columns, 0
	scanning := ctx.Context
	if a.shared && a.lookup == nil && a.statement.givesWay && !a.statement.writes { // a writer may have its table's turn
		scanning = courtesy.Allow(scanning)
	}
	err := part(scanning, a.from, func(values source.Row) bool {
		if seen++; seen%batchRows == 0 {
			if failure = ctx.Err(); failure != nil {
				return false
			}
		}
		if row == nil {
			row = make(gms.Row, len(a.prefix)+len(a.table.schema))
			copy(row, a.prefix)
		}
		if len(a.slots) < len(values) {
			copy(row[len(a.prefix):], a.table.values(values))
			row[len(row)-1] = &origin{row: slices.Clone(values)}
		}
		for i, slot := range a.slots {
			value := values[i]
			if read := columns[a.request.Columns[i]].read; read != nil && value != nil {
				value = read(value)
			}
			row[slot] = value
		}
		for _, condition := range conditions {
			var result any
			if result, failure = gms.EvaluateCondition(ctx, condition, row); failure != nil || !gms.IsTrue(result) {
				return failure == nil
			}
		}
		if failure = yield(row); !reuse {
			row = nil
		}
		return failure == nil
	})
	return cmp.Or(failure, err)
}

// readBatches is read for a receiver that takes batches, and returns false once it wants no more.
func (a *access) readBatches(ctx *gms.Context, parts []source.Part, conditions []gms.Expression, send func([]gms.Row) bool) error {
	var batch []gms.Row
	want, size := 1, 0
	for _, part := range parts {
		err := a.read(ctx, part, conditions, false, func(row gms.Row) error {
			if batch, size = append(batch, row), size+sizeOf(row...); len(batch) < want && size < batchBytes {
				return nil
			}
			full := batch
			if batch, want, size = nil, min(2*want, batchRows), 0; !send(full) {
				return context.Canceled
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(batch) > 0 {
		send(batch)
	}
	return nil
}

// workers is how many goroutines are to read the scan.
func (a *access) workers() int {
	if a.request.Limit > 0 && len(a.inner) == 0 && (len(a.request.Order) == 0 || a.scan.Ordered) {
		return 1
	}
	return max(1, min(a.request.Parts, len(a.scan.Parts)))
}

// rows returns the rows of the parts in order, however many goroutines read them.
func (a *access) rows(ctx *gms.Context) (gms.RowIter, error) {
	var failure error
	next, stop := iter.Pull(func(send func([]gms.Row) bool) {
		if a.workers() == 1 {
			failure = a.readBatches(ctx, a.scan.Parts, a.inner, send)
		} else {
			failure = a.readInParallel(ctx, send)
		}
	})
	var batch []gms.Row
	var rows gms.RowIter = a.statement.iterator(func(*gms.Context) (row gms.Row, _ error) {
		if len(batch) == 0 {
			if batch, _ = next(); len(batch) == 0 {
				return nil, cmp.Or(failure, io.EOF)
			}
		}
		row, batch = batch[0], batch[1:]
		return row, nil
	}, stop)
	for _, condition := range a.outer {
		rows = plan.NewFilterIter(condition, rows)
	}
	return rows, nil
}

func (a *access) readInParallel(ctx *gms.Context, send func([]gms.Row) bool) error {
	queues := make([]chan []gms.Row, len(a.scan.Parts))
	for i := range queues {
		queues[i] = make(chan []gms.Row, batchesAhead)
	}
	crew, err := a.startCrew(ctx, nil, func(ctx *gms.Context, part int, conditions, _ []gms.Expression) error {
		err := a.readBatches(ctx, a.scan.Parts[part:part+1], conditions, func(batch []gms.Row) bool {
			select {
			case queues[part] <- batch:
				return true
			case <-ctx.Done():
				return false
			}
		})
		if err = cmp.Or(err, ctx.Err()); err == nil {
			close(queues[part])
		}
		return err
	})
	if err != nil {
		return err
	}
	defer crew.stop()
	for i := 0; i < len(queues); {
		select {
		case batch, more := <-queues[i]:
			if !more {
				i++
			} else if !send(batch) {
				return nil
			}
		case <-crew.ctx.Done():
			return context.Cause(crew.ctx)
		}
	}
	return nil
}

// crew is the goroutines that work through the parts of a scan, taking them in order. The first error stops them all.
type crew struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   sync.WaitGroup
}

// startCrew gives each goroutine its own copies of the scan's conditions and of some other expressions.
func (a *access) startCrew(
	ctx *gms.Context, others []gms.Expression, work func(ctx *gms.Context, part int, conditions, others []gms.Expression) error,
) (*crew, error) {
	c := &crew{}
	c.ctx, c.cancel = context.WithCancelCause(ctx.Context)
	var taken atomic.Int64
	for range a.workers() {
		own, err := copyExpressions(ctx, slices.Concat(a.inner, others))
		if err != nil {
			c.stop()
			return nil, err
		}
		ctx := ctx.WithContext(c.ctx)
		c.done.Go(func() {
			for part := int(taken.Add(1) - 1); part < len(a.scan.Parts) && ctx.Err() == nil; part = int(taken.Add(1) - 1) {
				if err := a.statement.engine.contain(func() error { return work(ctx, part, own[:len(a.inner)], own[len(a.inner):]) }); err != nil {
					c.cancel(err)
				}
			}
		})
	}
	return c, nil
}

func (c *crew) wait() error {
	c.done.Wait()
	defer c.cancel(nil)
	return context.Cause(c.ctx)
}

func (c *crew) stop() {
	c.cancel(nil)
	c.done.Wait()
}
