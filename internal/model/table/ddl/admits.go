package ddl

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// CompileViews sets [schema.View.Admits] in the views of a table that is not yet published.
// It needs nothing but the table, so what it accepts once it accepts at every start.
func CompileViews(base *schema.Table) error {
	scope := &term.Scope{Keyspace: base.Keyspace, Table: base.Name, UserType: func(name string) *types.Type { return keyType(base, name) }}
	for _, view := range base.Views {
		relations, err := syntax.ParseWhere(view.View.Where)
		if err != nil {
			return err
		}
		where, err := restrict.Compile(scope, base, relations, restrict.Options{Statement: restrict.View, AllowFiltering: true})
		if err != nil {
			return err
		}
		if view.View.Admits, err = where.Admits(&term.Env{}); err != nil {
			return err
		}
	}
	return nil
}

// keyType returns the user type of that name in a table's primary key, or nil.
func keyType(table *schema.Table, name string) (found *types.Type) {
	for _, column := range slices.Concat(table.PartitionKey, table.Clustering) {
		column.Type.Contains(func(part *types.Type) bool {
			if part.Kind == types.KindUser && part.Name == name {
				found = part
			}
			return found != nil
		})
	}
	return found
}

// checkFixed refuses terms whose value could differ from one start to the next, since a view
// would then drift from its base. The functions with no arguments are those of time and chance.
func checkFixed(terms ...syntax.Expr) error {
	for _, e := range terms {
		var parts []syntax.Expr
		switch e := e.(type) {
		case *syntax.Marker:
			return cqlerr.Invalid("Bind variables are not allowed in CREATE MATERIALIZED VIEW statements")
		case *syntax.Call:
			if parts = e.Args; len(parts) == 0 {
				return cqlerr.Invalid("Non-deterministic functions are not supported in a materialized view (got %s)", e)
			}
		case *syntax.List:
			parts = e.Elems
		case *syntax.Set:
			parts = e.Elems
		case *syntax.Tuple:
			parts = e.Elems
		case *syntax.Map:
			parts = slices.Concat(e.Keys, e.Values)
		case *syntax.UserValue:
			parts = e.Values
		case *syntax.Hint:
			parts = append(parts, e.Value)
		case *syntax.Cast:
			parts = append(parts, e.Value)
		case *syntax.Negate:
			parts = append(parts, e.Value)
		case *syntax.Binary:
			parts = append(parts, e.Left, e.Right)
		}
		if err := checkFixed(parts...); err != nil {
			return err
		}
	}
	return nil
}
