//go:build gms_pure_go

package sql

import (
	"math"
	"slices"
	"sync/atomic"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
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

// ready checks an analyzed statement, and notes how its writes must be made.
func (st *statement) ready(ctx *gms.Context, root gms.Node) (gms.Node, error) {
	root, _, err := transform.NodeExprsWithOpaque(ctx, root, rewrite)
	if err != nil {
		return nil, err
	}
	if root, err = checkWrites(ctx, root); err != nil {
		return nil, err
	}
	switch n := root.(type) {
	case *plan.Set:
		return root, checkScopes(n)
	case *plan.InsertInto:
		if n.Source, err = rewriteInserted(ctx, n); err != nil {
			return nil, err
		}
		st.byRow, st.counted = n.Ignore || n.IsReplace || n.OnDupExprs.HasUpdates(), n.IsReplace
		if st.strict = !n.Ignore; !n.LiteralValueSource {
			_, selects := st.parsed.tree.(*ast.Insert).Rows.(ast.SelectStatement)
			st.copies = st.own && selects
			if (!st.own || !st.engine.snapshots) && readsTable(ctx, n.Source, n.Destination) {
				st.readFirst = n.Source
			}
		}
	case *plan.Update:
		st.byRow, st.readFirst, st.counted = n.Ignore, n.Child, !st.session.client.FoundRows
		_, st.joined = n.Child.(*plan.UpdateJoin)
		st.strict = !n.Ignore
		transform.Inspect(n, func(node gms.Node) bool {
			if _, ok := node.(*plan.UpdateSource); ok {
				st.readFirst = node
			}
			return true
		})
	case *plan.DeleteFrom:
		st.joined, st.readFirst, st.counted = n.HasExplicitTargets(), n.Child, true
	case *plan.Project, *plan.Filter, *plan.ResolvedTable:
		// For the simplest queries go-mysql-server skips this variable, which ODBC drivers use.
		query, ok := st.parsed.tree.(*ast.Select)
		if usual, limit := gms.HasDefaultValue(ctx, ctx.Session, "sql_select_limit"); ok && query.Limit == nil && !usual {
			return plan.NewLimit(expression.NewLiteral(limit, types.Int64), root), nil
		}
	}
	return root, nil
}

// rewrite meters subqueries, and keeps the digits of JSON.
func rewrite(ctx *gms.Context, e gms.Expression) (gms.Expression, transform.TreeIdentity, error) {
	subquery, ok := e.(*plan.Subquery)
	if !ok {
		return readJSONExactly(ctx, e)
	}
	query, _, err := transform.NodeExprsWithOpaque(ctx, subquery.Query, rewrite)
	return subquery.WithQuery(newMetered(query, "a subquery")), transform.NewTree, err
}

// rewriteInserted rewrites the rows of an INSERT, which are not among its children.
func rewriteInserted(ctx *gms.Context, insert *plan.InsertInto) (gms.Node, error) {
	rows, _, err := transform.NodeExprsWithOpaque(ctx, insert.Source, rewrite)
	project, ok := rows.(*plan.Project)
	if !ok || err != nil {
		return rows, err
	}
	values := slices.Clone(project.Projections)
	for i, c := range insert.Destination.Schema(ctx) {
		if _, given := values[i].(*expression.GetField); given && types.IsJSON(c.Type) {
			values[i] = asJSON{Expression: values[i]}
		}
	}
	return project.WithExpressions(ctx, values...)
}

// readsTable reports whether a query may read the table under another node.
func readsTable(ctx *gms.Context, query, destination gms.Node) (reads bool) {
	insertable, err := plan.GetInsertable(destination)
	target := ours(insertable)
	if err != nil || target == nil {
		return false
	}
	transform.InspectWithOpaque(ctx, query, func(ctx *gms.Context, node gms.Node) bool {
		if named, ok := node.(gms.TableNode); ok {
			t := ours(named.UnderlyingTable())
			reads = reads || t != nil && t.db.name == target.db.name // a view or a list of keys may show another table's rows
		}
		for _, subquery := range subqueriesOf(ctx, node) {
			reads = reads || readsTable(ctx, subquery.Query, destination)
		}
		return true
	})
	return reads
}

func subqueriesOf(ctx *gms.Context, node gms.Node) (found []*plan.Subquery) {
	if n, ok := node.(gms.Expressioner); ok {
		for _, e := range n.Expressions() {
			if e == nil {
				continue
			}
			gms.Inspect(ctx, e, func(_ *gms.Context, e gms.Expression) bool {
				if subquery, ok := e.(*plan.Subquery); ok {
					found = append(found, subquery)
				}
				return true
			})
		}
	}
	return found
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
