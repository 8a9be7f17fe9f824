package ddl

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
)

// checkCompact refuses the columns that a new table WITH COMPACT STORAGE cannot have.
func checkCompact(table *schema.Table) error {
	switch {
	case !table.Compact:
	case len(table.Static) > 0:
		return cqlerr.Invalid("Static columns are not supported in COMPACT STORAGE tables")
	case slices.ContainsFunc(table.Regular, func(c *schema.Column) bool { return c.Type.MultiCell() }):
		return cqlerr.Invalid("Non-frozen collections and UDTs are not supported with COMPACT STORAGE")
	case table.Dense() && len(table.Regular) > 1:
		names := namesOf(table.Regular, func(c *schema.Column) string { return c.Name })
		return cqlerr.Invalid("COMPACT STORAGE with composite PRIMARY KEY allows no more than one column not part of the PRIMARY KEY (got: %s)", strings.Join(names, ", "))
	case !table.Dense() && len(table.Regular) == 0:
		return cqlerr.Invalid("No definition found that is not part of the PRIMARY KEY")
	}
	return nil
}

func checkCompactIndex(table *schema.Table, column *schema.Column) error {
	switch {
	case table.Compact && column.InPrimaryKey():
		return cqlerr.Invalid("Secondary indexes are not supported on PRIMARY KEY columns in COMPACT STORAGE tables")
	case table.Dense():
		return cqlerr.Invalid("Secondary indexes are not supported on compact value column of COMPACT STORAGE tables")
	}
	return nil
}
