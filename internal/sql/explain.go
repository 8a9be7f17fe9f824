//go:build gms_pure_go

package sql

import (
	"fmt"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

var explainSchema = gms.Schema{
	{Name: "id", Type: types.Int64},
	{Name: "table", Type: types.LongText},
	{Name: "type", Type: types.LongText},
	{Name: "key", Type: types.LongText, Nullable: true},
	{Name: "ref", Type: types.LongText, Nullable: true},
	{Name: "rows", Type: types.Uint64},
	{Name: "pushed", Type: types.LongText, Nullable: true},
	{Name: "filtered", Type: types.LongText, Nullable: true},
	{Name: "columns", Type: types.LongText, Nullable: true},
	{Name: "order", Type: types.LongText, Nullable: true},
	{Name: "limit", Type: types.Int64, Nullable: true},
	{Name: "parts", Type: types.Int64},
	{Name: "Extra", Type: types.LongText, Nullable: true},
}

// explainer makes a row for each read of a table, planned as the builder would plan it. Where a value is known only
// once the statement runs, a zero stands in for it.
type explainer struct {
	statement *statement
	rows      []gms.Row
	queries   int64
	// shared says that goroutines could share what the statement would read.
	shared bool
}

// position is where in a statement a node is.
type position struct {
	query int64
	// outer is the row of the outer queries.
	outer gms.Row
	notes []string
}

func (p position) noting(note string) position {
	p.notes = append(slices.Clip(p.notes), note)
	return p
}

func (st *statement) explain(ctx *gms.Context, tree ast.Statement, out Results) error {
	node, err := st.analyze(ctx, tree)
	if err != nil {
		return err
	}
	x := &explainer{statement: st, queries: 1}
	switch tree.(type) {
	case *ast.Update, *ast.Delete:
	default:
		if _, x.shared, err = st.reader(ctx); err != nil {
			return err
		}
	}
	if err := x.visit(ctx, node, position{query: 1}); err != nil {
		return err
	}
	return sendRows(ctx, explainSchema, gms.RowsToRowIter(x.rows...), out)
}

func (x *explainer) visit(ctx *gms.Context, node gms.Node, at position) error {
	children, err := x.describe(ctx, node, &at)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := x.visit(ctx, child, at); err != nil {
			return err
		}
	}
	return x.visitSubqueries(ctx, node, at, len(children) == 0)
}

// visitSubqueries visits those of a node, and with deep those of the nodes below it.
func (x *explainer) visitSubqueries(ctx *gms.Context, node gms.Node, at position, deep bool) error {
	var row gms.Row
	for _, child := range node.Children() {
		for _, c := range child.Schema(ctx) {
			row = append(row, resultType(c.Type).Zero())
		}
		if deep {
			if err := x.visitSubqueries(ctx, child, at, true); err != nil {
				return err
			}
		}
	}
	for _, subquery := range subqueriesOf(ctx, node) {
		x.queries++
		outer := slices.Concat(at.outer, row)
		query, _, err := transform.Node(ctx, subquery.Query, plan.PrependRowInPlan(outer, false))
		if err == nil {
			err = x.visit(ctx, query, position{query: x.queries, outer: outer, notes: []string{"subquery"}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describe adds the row of a node that reads a table, and otherwise returns the nodes below it.
func (x *explainer) describe(ctx *gms.Context, node gms.Node, at *position) (children []gms.Node, _ error) {
	st := x.statement
	var a *access
	var order gms.SortConditions
	switch n := node.(type) {
	case *plan.InsertInto:
		return []gms.Node{n.Source}, nil
	case *plan.Limit:
		st.noteLimit(ctx, n)
	case *plan.HashLookup:
		*at = at.noting("hash join")
	case *plan.Sort:
		order = n.SortConditions
		a, _ = st.findSortedAccess(ctx, order, n.Child, st.takeLimit(n))
	case *plan.GroupBy:
		a = st.findAccess(ctx, n.Child)
	default:
		if a = st.findAccess(ctx, node); a != nil {
			a.request.Limit = st.takeLimit(node)
		}
	}
	if a == nil {
		if order != nil {
			*at = at.noting("sorted afterwards")
		}
		return node.Children(), nil
	}
	own := len(a.conditions)
	a.shared = x.shared
	if err := a.addKeys(ctx, func(key gms.Expression) (any, error) { return resultType(key.Type(ctx)).Zero(), nil }); err != nil {
		return nil, err
	}
	if err := a.plan(ctx); err != nil {
		return nil, err
	}
	if group, ok := node.(*plan.GroupBy); ok && st.newGrouping(ctx, group).byPart(ctx, a) {
		*at = at.noting("grouped by part")
	}
	if order != nil && !a.ordered() {
		*at = at.noting("sorted afterwards")
	}
	return nil, x.add(ctx, a, own, *at)
}

// add describes a read. Its conditions from own onwards are a join's keys.
func (x *explainer) add(ctx *gms.Context, a *access, own int, at position) error {
	rows, _, err := a.table.RowCount(ctx)
	if narrowed := a.narrowing(ctx); narrowed > 0 && a.scan.Index != "" {
		rows = min(rows, narrowed)
	}
	var keys, pushed, filtered, columns, order []string
	for i, condition := range a.conditions[:own] {
		if slices.Contains(a.tests, i) || a.request.Match != nil && a.requiredMatch(ctx, condition) != nil {
			pushed = append(pushed, condition.String())
		}
		if slices.Contains(slices.Concat(texts(a.inner), texts(a.outer)), condition.String()) {
			filtered = append(filtered, condition.String())
		}
	}
	for _, place := range a.request.Columns {
		if place < len(a.table.columns) {
			columns = append(columns, a.table.columns[place].Name)
		}
	}
	for _, by := range a.request.Order {
		if name := a.table.columns[by.Column].Name; a.ordered() && by.Descending {
			order = append(order, name+" DESC")
		} else if a.ordered() {
			order = append(order, name)
		}
	}
	var limit any
	if a.request.Limit > 0 && len(filtered) == 0 && len(order) == len(a.request.Order) {
		limit = a.request.Limit
	}
	kind, key := "ALL", a.scan.Index
	switch {
	case a.lookup != nil:
		if kind, keys = "ref", texts(a.lookup.Expressions()); a.empty {
			key = a.lookup.Index().ID()
		}
	case a.empty:
		kind, rows = "none", 0
	case a.request.Match != nil:
		kind = "fulltext"
	case key != "" && len(pushed) > 0:
		kind = "range"
	case key != "":
		kind = "index"
	}
	if a.workers() > 1 {
		at = at.noting(fmt.Sprintf("read by %d goroutines", a.workers()))
	}
	x.rows = append(x.rows, gms.Row{
		at.query, a.name, kind, listed("", key), listed(", ", keys...), rows, listed(" AND ", pushed...), listed(" AND ", filtered...),
		listed(", ", columns...), listed(", ", order...), limit, int64(len(a.scan.Parts)), listed("; ", at.notes...),
	})
	return err
}

func texts(expressions []gms.Expression) (list []string) {
	for _, e := range expressions {
		list = append(list, e.String())
	}
	return list
}

// listed joins some strings, or returns NULL for none.
func listed(separator string, list ...string) any {
	if text := strings.Join(list, separator); text != "" {
		return text
	}
	return nil
}
