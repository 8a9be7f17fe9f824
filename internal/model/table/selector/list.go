// Package selector compiles a select list, and turns rows, or groups of rows, into the rows of a result.
//   - Columns have the names and types that Cassandra gives them.
//   - In a group, whatever is outside an aggregate has its value from the first row.
//   - A [List] never changes once compiled. An [Output] holds the state of one execution.
package selector

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// List is a compiled select list.
type List struct {
	// Columns describes the result.
	Columns []stmt.ColumnSpec
	// Reads has the table's columns that the list looks at, once each.
	Reads []*schema.Column

	items      []item
	aggregates []aggregate
	json       bool
	// readsCells means that timestamps or TTLs are asked for.
	readsCells bool
}

type item struct {
	term term.Term
	// column is set if the item is just that.
	column *schema.Column
	// jsonKey is what precedes the value in a JSON row.
	jsonKey []byte
}

type aggregate struct {
	fn *term.Aggregate
	// arg is nil for count(*).
	arg term.Term
}

// Compile compiles the selectors of a statement, which are nil for *.
func Compile(scope *term.Scope, table *schema.Table, selectors []syntax.Selector, json bool) (*List, error) {
	if selectors == nil {
		for _, column := range table.Columns {
			selectors = append(selectors, syntax.Selector{Expr: &syntax.Column{Name: column.Name}})
		}
	}
	l := &List{json: json}
	c := &compiler{list: l, scope: scope, table: table, read: make([]bool, len(table.Columns))}
	for _, selector := range selectors {
		compiled, name, err := term.CompileSelector(scope, c, selector.Expr)
		if err != nil {
			return nil, err
		}
		if selector.Alias != "" {
			name = selector.Alias
		}
		it := item{term: compiled}
		if whole, ok := compiled.(*columnTerm); ok {
			it.column = whole.column
		}
		if json {
			if err := compiled.Type().CheckJSON(); err != nil {
				return nil, err
			}
			it.jsonKey = jsonKey(name, len(l.items) == 0)
		}
		l.items = append(l.items, it)
		l.Columns = append(l.Columns, stmt.ColumnSpec{Keyspace: table.Keyspace, Table: table.Name, Name: name, Type: compiled.Type()})
	}
	if json {
		l.Columns = []stmt.ColumnSpec{{Keyspace: table.Keyspace, Table: table.Name, Name: "[json]", Type: types.Text}}
	}
	return l, nil
}

// jsonKey quotes a name with capitals twice, so that INSERT JSON reads it back as the same name.
func jsonKey(name string, first bool) []byte {
	if name != strings.ToLower(name) {
		name = `"` + name + `"`
	}
	key := []byte(", ")
	if first {
		key = []byte("{")
	}
	return append(types.AppendJSONString(key, []byte(name)), ": "...)
}

// Aggregates reports whether the list has an aggregate.
func (l *List) Aggregates() bool { return len(l.aggregates) > 0 }

// OnlyStatic reports whether the list reads a static column, and no others beside the partition key.
func (l *List) OnlyStatic() bool {
	reads := func(kind schema.ColumnKind) bool {
		return slices.ContainsFunc(l.Reads, func(c *schema.Column) bool { return c.Kind == kind })
	}
	return reads(schema.Static) && !reads(schema.Clustering) && !reads(schema.Regular)
}

// Monotonic reports whether the first item never decreases as the column that it reads grows.
func (l *List) Monotonic() bool { return term.IsMonotonic(l.items[0].term) }
