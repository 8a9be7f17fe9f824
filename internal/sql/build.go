//go:build gms_pure_go

package sql

import (
	"math"
	"sync/atomic"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// building is the part of a statement's state that its iterators need.
type building struct {
	// open is what must be closed before the statement ends. After an error go-mysql-server may not.
	open map[*rowsFunc]bool
	// held is the memory that cannot spill, which may reach memoryLimit.
	held        atomic.Int64
	memoryLimit int64
	// keptBytes is the memory of the hash joins that have been filled, which outlasts their iterators.
	keptBytes int
	// limits has, for a node about to be built, how many of its rows will be read.
	limits map[gms.Node]int64
	// listings has the rows of the tables of information_schema that have been read.
	listings map[string][]gms.Row
	// readFirst is the node whose rows are all read before any is written, so that no write is read back.
	readFirst gms.Node
	// passed is a node to leave to go-mysql-server.
	passed gms.Node
	// lowerText is the statement in lower case, or "*" if it may use columns that it does not name.
	lowerText    string
	warnedOfScan bool
}

func (st *statement) closeScans() {
	for rows := range st.open {
		rows.release()
	}
}

// ours returns nil for a table that is go-mysql-server's own.
func ours(t gms.Table) *table {
	if node, ok := t.(gms.TableNode); ok {
		t = node.UnderlyingTable()
	}
	found, _ := gms.GetUnderlyingTable(t).(*table)
	return found
}

func (st *statement) build(ctx *gms.Context, node gms.Node, row gms.Row) (gms.RowIter, error) {
	return st.engine.analyzer().ExecBuilder.Build(ctx, node, row)
}

// buildAsIs lets go-mysql-server build a node, though not those below it.
func (st *statement) buildAsIs(ctx *gms.Context, node gms.Node, row gms.Row) (gms.RowIter, error) {
	st.passed = node
	return st.build(ctx, node, row)
}

// builder is asked first for each node's iterator. It returns nil to leave the node to go-mysql-server.
type builder struct{}

func (builder) Build(ctx *gms.Context, node gms.Node, row gms.Row) (gms.RowIter, error) {
	// A join builds its right side for each row, so this ends one that reads nothing from the store.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	st := statementOf(ctx)
	switch node {
	case st.passed:
		st.passed = nil
		return nil, nil
	case st.readFirst:
		st.readFirst = nil
		return st.spool(ctx, node, row)
	}
	switch n := node.(type) {
	case *plan.Filter, *plan.ResolvedTable, *plan.IndexedTableAccess:
		return st.buildScan(ctx, node, row)
	case *plan.Limit:
		if rows, err := iters.GetInt64Value(ctx, n.Limit); rows == 0 && err == nil && !n.CalcFoundRows {
			return gms.RowsToRowIter(), nil
		}
		st.noteLimit(ctx, n)
	case *plan.Sort:
		return st.buildSort(ctx, n.SortConditions, n.Child, row, st.takeLimit(n))
	case *plan.GroupBy:
		return st.buildGroups(ctx, n, row)
	case *plan.Distinct:
		return st.buildDistinct(ctx, n, row)
	case *plan.SetOp:
		return st.buildSetOp(ctx, n, row)
	case *plan.RecursiveCte:
		return st.buildRecursion(ctx, n, row)
	case *plan.ShowCreateTable:
		return st.showCreateTable(ctx, n, row)
	case *plan.ShowColumns:
		return st.showColumns(ctx, n, row)
	case *built:
		return n.rows, nil
	}
	return st.buildMetered(ctx, node, row)
}

func count(ctx *gms.Context, e gms.Expression) int64 {
	n, _ := iters.GetInt64Value(ctx, e) // go-mysql-server reports a bad one
	return n
}

// noteLimit tells the scan or the sort under a LIMIT how many rows will be read.
func (st *statement) noteLimit(ctx *gms.Context, limit *plan.Limit) {
	rows := count(ctx, limit.Limit)
	for node := limit.Child; rows > 0 && !limit.CalcFoundRows; {
		switch n := node.(type) {
		case *plan.Offset:
			node, rows = n.Child, rows+min(count(ctx, n.Offset), math.MaxInt64-rows)
		case *plan.Project, *plan.PrependNode, *plan.TableAlias:
			node = n.Children()[0]
		case *plan.Sort, *plan.Filter, *plan.ResolvedTable:
			if st.limits == nil {
				st.limits = map[gms.Node]int64{}
			}
			st.limits[n] = rows
			return
		default:
			return
		}
	}
}

func (st *statement) takeLimit(node gms.Node) int64 {
	rows := st.limits[node]
	delete(st.limits, node)
	return rows
}

// buildSetOp takes the clauses after a UNION out of it, so that they spill, and OFFSET comes after ORDER BY.
func (st *statement) buildSetOp(ctx *gms.Context, n *plan.SetOp, row gms.Row) (gms.RowIter, error) {
	var rows gms.RowIter
	var err error
	if n.SetOpType == plan.UnionType {
		bare := *n
		bare.SortConditions, bare.Limit, bare.Offset, bare.Distinct = nil, nil, nil, false
		rows, err = st.buildAsIs(ctx, &bare, row)
	} else {
		rows, err = st.intersectOrExcept(ctx, n, row)
	}
	if err != nil {
		return nil, err
	}
	if n.Distinct {
		rows = st.distinct(rows, n.Schema(ctx))
	}
	return st.buildEnding(ctx, n, &built{Node: n, rows: rows}, row)
}

// buildEnding applies the ORDER BY and LIMIT of a set operation to its rows.
func (st *statement) buildEnding(ctx *gms.Context, n *plan.SetOp, node gms.Node, row gms.Row) (gms.RowIter, error) {
	if len(n.SortConditions) > 0 {
		node = plan.NewSort(n.SortConditions, node)
	}
	if n.Offset != nil {
		node = plan.NewOffset(n.Offset, node)
	}
	if n.Limit != nil {
		node = plan.NewLimit(n.Limit, node)
	}
	return st.build(ctx, node, row)
}

// built stands for a node whose iterator has been made.
type built struct {
	gms.Node
	rows gms.RowIter
}

// rowsFunc is an iterator that the statement frees if nothing closes it.
type rowsFunc struct {
	owner *statement
	next  func(*gms.Context) (gms.Row, error)
	free  func()
	// below, if set, is closed with it.
	below gms.RowIter
}

func (st *statement) iterator(next func(*gms.Context) (gms.Row, error), free func()) *rowsFunc {
	rows := &rowsFunc{owner: st, next: next, free: free}
	if st.open == nil {
		st.open = map[*rowsFunc]bool{}
	}
	st.open[rows] = true
	return rows
}

func (r *rowsFunc) release() {
	if r.owner.open[r] {
		delete(r.owner.open, r)
		r.free()
	}
}

func (r *rowsFunc) Next(ctx *gms.Context) (gms.Row, error) { return r.next(ctx) }

func (r *rowsFunc) Close(ctx *gms.Context) error {
	if r.release(); r.below == nil {
		return nil
	}
	return r.below.Close(ctx)
}
