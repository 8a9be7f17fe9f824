package ddl

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// Limits on types with their user types written out, as the native protocol sends them. Without
// them a few short statements could make one of any size.
const (
	maxTypeParts = 4096
	maxTypeDepth = 64
	// maxTableParts is for all of a table's columns together.
	maxTableParts = 16 * maxTypeParts
	// nameBytesPerPart makes a long name of a type or a field count as further parts.
	nameBytesPerPart = 64
)

var errLargeType = cqlerr.Invalid("A type cannot have more than %d parts or %d levels, counting those of its user types", maxTypeParts, maxTypeDepth)

func writtenParts(t *syntax.Type) int {
	parts := 1
	for _, arg := range t.Args {
		parts += writtenParts(arg)
	}
	return parts
}

// budget is how many more parts there may be.
type budget int

// takes reports whether a type fits, and stops as soon as it does not.
func (b *budget) takes(t *types.Type, depth int) bool {
	*b -= budget(1 + len(t.Name)/nameBytesPerPart)
	for _, name := range t.Fields {
		*b -= budget(len(name) / nameBytesPerPart)
	}
	return *b >= 0 && depth <= maxTypeDepth && !slices.ContainsFunc(t.Elems, func(elem *types.Type) bool { return !b.takes(elem, depth+1) })
}

func checkSize(t *types.Type) error {
	if b := budget(maxTypeParts); !b.takes(t, 1) {
		return errLargeType
	}
	return nil
}

func checkColumnSizes(table *schema.Table) error {
	b := budget(maxTableParts)
	for _, column := range table.Columns {
		if !b.takes(column.Type, 1) {
			return cqlerr.Invalid("The types of a table's columns cannot have more than %d parts in all", maxTableParts)
		}
	}
	return nil
}

// latestDropped returns as many of the last dropped columns as a table could have, so that a
// definition cannot grow without end.
func latestDropped(dropped []schema.DroppedColumn) []schema.DroppedColumn {
	b := budget(maxTableParts)
	for i, column := range slices.Backward(dropped) {
		if len(dropped)-i > maxColumns || !b.takes(column.Type, 1) {
			return dropped[i+1:]
		}
	}
	return dropped
}
