//go:build gms_pure_go

package sql

import (
	"slices"
	"strings"
	"unicode"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// buildListing reads a table of information_schema once for a statement. The library makes all its rows for each read,
// and a join or a subquery reads it for each row.
func (st *statement) buildListing(ctx *gms.Context, n *plan.ResolvedTable) (gms.RowIter, error) {
	name := strings.ToLower(n.Name())
	if n.SqlDatabase == nil || !strings.EqualFold(n.SqlDatabase.Name(), gms.InformationSchemaDatabaseName) {
		return nil, nil
	}
	listed, known := st.listings[name]
	if !known && name != "column_statistics" { // for that one the library makes no iterator, and then reads it
		rows, err := st.buildAsIs(ctx, n, nil)
		if err != nil {
			return nil, err
		}
		err = each(ctx, rows, func(row gms.Row) error {
			listed = append(listed, row)
			return st.charge(sizeOf(row...), "a table of information_schema")
		})
		if err != nil {
			return nil, err
		}
		if st.listings == nil {
			st.listings = map[string][]gms.Row{}
		}
		st.listings[name] = listed
	}
	return gms.RowsToRowIter(listed...), nil
}

// listsByTable are the tables of information_schema whose every row is about the table that it names.
var listsByTable = []string{"columns", "key_column_usage", "statistics", "table_constraints", "tables"}

// wants reports whether a name may be the table_schema or table_name of a row of the statement. Tools ask about one table
// at a time, and that should not cost a description of all.
func (st *statement) wants(column, name string) bool {
	query, ok := st.parsed.tree.(*ast.Select)
	if !ok || st.parsed.tables != 1 || len(query.From) != 1 || query.Where == nil {
		return true
	}
	from, ok := query.From[0].(*ast.AliasedTableExpr)
	if !ok {
		return true
	}
	table, _ := from.Expr.(ast.TableName)
	return !strings.EqualFold(table.DbQualifier.String(), gms.InformationSchemaDatabaseName) ||
		!slices.Contains(listsByTable, strings.ToLower(table.Name.String())) || st.admits(query.Where.Expr, column, name)
}

func (st *statement) admits(condition ast.Expr, column, name string) bool {
	switch c := condition.(type) {
	case *ast.ParenExpr:
		return st.admits(c.Expr, column, name)
	case *ast.AndExpr:
		return st.admits(c.Left, column, name) && st.admits(c.Right, column, name)
	case *ast.ComparisonExpr:
		left, _ := c.Left.(*ast.ColName)
		if wanted, ok := st.givenText(c.Right); ok && c.Operator == ast.EqualStr && left != nil && left.Name.EqualString(column) {
			// A collation may take other letters, or a space at the end, for the same.
			doubtful := strings.ContainsFunc(wanted+name, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII })
			return doubtful || strings.EqualFold(wanted, name)
		}
	}
	return true
}

// givenText returns the value of a string or a parameter.
func (st *statement) givenText(e ast.Expr) (text string, ok bool) {
	value, _ := e.(*ast.SQLVal)
	switch {
	case value == nil:
	case value.Type == ast.StrVal:
		return string(value.Val), true
	case value.Type == ast.ValArg && markerNumber(value) > 0 && markerNumber(value) <= len(st.arguments):
		text, ok = st.arguments[markerNumber(value)-1].(*expression.Literal).Value().(string)
	}
	return text, ok
}
