//go:build gms_pure_go

package sql

import (
	"runtime"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

// access is one read of a table, with the filters above it. It is planned each time it is built, when the values
// of a join's left side and of outer queries are known.
type access struct {
	statement *statement
	table     *table
	name      string
	// prefix is the row of the outer queries, which comes before the table's columns in each row.
	prefix     gms.Row
	lookup     *plan.IndexedTableAccess
	conditions []gms.Expression
	// byName says that the plan's columns have no positions yet.
	byName bool

	request source.Request
	// tests has, for each of the request's filters, the condition that it stands for.
	tests []int
	// search is the MATCH that the request serves.
	search *match
	// empty says that no row can pass.
	empty bool

	from   kv.Reader
	shared bool
	scan   *source.Scan
	// slots has, for each of the request's columns, its position in a row.
	slots []int
	// inner are the conditions left for the scan's goroutines, and outer those that only the statement's may evaluate.
	inner, outer []gms.Expression
}

// findAccess returns nil unless a node is a source's table under nothing but filters.
func (st *statement) findAccess(ctx *gms.Context, node gms.Node) *access {
	var found access
	for {
		switch n := node.(type) {
		case *plan.Filter:
			if found.prefix != nil {
				return nil
			}
			node, found.conditions = n.Child, append(found.conditions, expression.SplitConjunction(ctx, n.Expression)...)
		case *plan.TableAlias:
			node, found.name = n.Child, n.Name()
		case *plan.PrependNode:
			node, found.prefix = n.Child, append(found.prefix, n.Row...)
		case *plan.ResolvedTable, *plan.IndexedTableAccess:
			if found.table = ours(n.(gms.Table)); found.table == nil {
				return nil
			}
			if found.lookup, _ = n.(*plan.IndexedTableAccess); found.name == "" {
				found.name = found.table.name
			}
			a := found
			a.statement = st
			return &a
		default:
			return nil
		}
	}
}

// columnOf returns the place in the table of the column that an expression is, or -1.
func (a *access) columnOf(e gms.Expression) int {
	field, ok := e.(*expression.GetField)
	switch {
	case !ok:
		return -1
	case a.byName && strings.EqualFold(field.Table(), a.name):
		return a.table.place(field.Name())
	case a.byName || field.Index() < len(a.prefix) || field.Index() >= len(a.prefix)+len(a.table.schema):
		return -1
	}
	return a.table.place(a.table.schema[field.Index()-len(a.prefix)].Name)
}

// addKeys turns a join's keys, as they are for one row of its left side, into conditions.
func (a *access) addKeys(ctx *gms.Context, values func(key gms.Expression) (any, error)) error {
	if a.lookup == nil {
		return nil
	}
	if a.lookup.IsStatic() {
		return errUnplanned
	}
	places := a.lookup.Index().(*index).places
	for i, key := range a.lookup.Expressions() {
		value, err := values(key)
		if err != nil {
			return err
		}
		c := &a.table.columns[places[i]]
		slot := a.table.schema.IndexOfColName(c.Name)
		if slot < 0 {
			return errUnplanned
		}
		field := expression.NewGetField(len(a.prefix)+slot, c.typ, c.Name, true)
		if value == nil && a.lookup.NullMask()[i] {
			a.conditions = append(a.conditions, expression.NewIsNull(field))
		} else {
			a.conditions = append(a.conditions, expression.NewEquals(field, expression.NewLiteral(value, key.Type(ctx))))
		}
	}
	return nil
}

// open plans the read for a row of a join's left side.
func (a *access) open(ctx *gms.Context, left gms.Row) (err error) {
	if err := a.addKeys(ctx, func(key gms.Expression) (any, error) { return key.Eval(ctx, left) }); err != nil {
		return err
	}
	if a.from, a.shared, err = a.statement.reader(ctx); err != nil {
		return err
	}
	if err := a.plan(ctx); err != nil || !a.statement.rewrites {
		return err
	}
	return a.checkSafe()
}

// checkSafe refuses, under sql_safe_updates, to change a table that neither a key nor a LIMIT narrows.
func (a *access) checkSafe() error {
	var where *ast.Where
	var limit *ast.Limit
	st := a.statement
	switch tree := st.parsed.tree.(type) {
	case *ast.Update:
		where, limit = tree.Where, tree.Limit
	case *ast.Delete:
		where, limit = tree.Where, tree.Limit
	}
	// With several tables, a scan may be of one that is only read.
	scans := st.pushdown && len(st.tables) == 1 && a.scan.Index == "" && !a.empty
	if limit != nil || where != nil && !scans || st.session.state.number("sql_safe_updates") == 0 {
		return nil
	}
	return failf(codeUnsafeUpdate, "You are using safe update mode and you tried to update a table without a WHERE that uses a KEY column.")
}

// plan asks the source for a scan, and works out what is left to do.
func (a *access) plan(ctx *gms.Context) (err error) {
	st, t := a.statement, a.table
	if err := st.session.allow(t.db.name, t.name, Read); err != nil {
		return err
	}
	a.request.Caller = st.session.client.Caller
	a.chooseColumns()
	a.findFilters(ctx)
	if a.request.Parts = 1; !st.pushdown {
		a.request.Order, a.request.Limit = nil, 0
	} else if a.shared && a.lookup == nil && len(a.prefix) == 0 {
		a.request.Parts = runtime.GOMAXPROCS(0)
	}
	for i := range a.conditions {
		if !slices.Contains(a.tests, i) {
			a.request.Limit = 0
		}
	}
	if a.empty {
		a.scan = &source.Scan{Ordered: true}
		return nil
	}
	if a.scan, err = t.source.Plan(ctx, &a.request); err != nil {
		return numberedRefusal(err)
	}
	for i, condition := range a.conditions {
		switch filter := slices.Index(a.tests, i); {
		case filter >= 0 && len(a.scan.Exact) > 0 && !a.anyInexact(i):
		case pure(ctx, condition):
			a.inner = append(a.inner, condition)
		default:
			a.outer = append(a.outer, condition)
		}
	}
	return nil
}

func (a *access) anyInexact(condition int) bool {
	for filter, owner := range a.tests {
		if owner == condition && !a.scan.Exact[filter] {
			return true
		}
	}
	return false
}

func (a *access) chooseColumns() {
	t := a.table
	if a.statement.rewrites && t.projection == nil {
		for place := range t.definition.Columns {
			a.request.Columns = append(a.request.Columns, place)
		}
		return
	}
	for slot, c := range t.schema {
		if t.projection != nil || a.statement.mayUse(c.Name) {
			a.request.Columns, a.slots = append(a.request.Columns, t.place(c.Name)), append(a.slots, len(a.prefix)+slot)
		}
	}
}

// mayUse is false of a column that the statement cannot need. It stands in where go-mysql-server prunes no columns,
// as around subqueries.
func (st *statement) mayUse(column string) bool {
	if st.lowerText == "" {
		st.lowerText = strings.ReplaceAll(strings.ToLower(st.parsed.text), "count(*)", "")
		if !st.pushdown || st.lowerText == "" || slices.ContainsFunc([]string{"*", "natural", "table"}, func(all string) bool {
			return strings.Contains(st.lowerText, all)
		}) {
			st.lowerText = "*"
		}
	}
	return st.lowerText == "*" || strings.ContainsAny(column, "`\"") || strings.Contains(st.lowerText, strings.ToLower(column))
}

// orderBy asks for rows in the order of some expressions, if they are all columns that the source sorts as SQL does.
// Project, if set, lies between the sort and the table.
func (a *access) orderBy(order gms.SortConditions, project *plan.Project, limit int64) {
	var asked []source.Order
	for _, by := range order {
		e := by.Expr
		if project != nil {
			field, ok := e.(*expression.GetField)
			if !ok || field.Index() >= len(project.Projections) {
				return
			}
			e = project.Projections[field.Index()]
		}
		if alias, ok := e.(*expression.Alias); ok {
			e = alias.Child
		}
		place := a.columnOf(e)
		if place < 0 || !a.table.columns[place].comparesAsStored() {
			return
		}
		asked = append(asked, source.Order{Column: place, Descending: by.Order == gms.Descending})
	}
	a.request.Order, a.request.Limit = asked, limit
}

func (a *access) ordered() bool { return len(a.request.Order) > 0 && a.scan.Ordered }
