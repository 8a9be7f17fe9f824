package ddl

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// Each alteration changes a copy of the table, and reports whether it had anything to do.
var alterations = map[syntax.AlterOp]func(*edit, *schema.Table, *syntax.AlterTable) (bool, error){
	syntax.AddColumns:    (*edit).addColumns,
	syntax.DropColumns:   (*edit).dropColumns,
	syntax.RenameColumns: (*edit).renameColumns,
	syntax.SetProperties: func(_ *edit, table *schema.Table, s *syntax.AlterTable) (bool, error) {
		return true, alterProperties(table, s.Properties)
	},
	syntax.MaskColumn: func(_ *edit, table *schema.Table, s *syntax.AlterTable) (bool, error) {
		if s.Columns[0].Mask != nil {
			return false, noMasks()
		}
		_, err := findColumn(table, s.Columns[0].Name)
		return false, unless(s.Lenient, err)
	},
	syntax.AlterColumnType: func(*edit, *schema.Table, *syntax.AlterTable) (bool, error) {
		return false, cqlerr.Invalid("Altering column types is no longer supported")
	},
	syntax.DropCompactStorage: func(*edit, *schema.Table, *syntax.AlterTable) (bool, error) {
		return false, cqlerr.Invalid("DROP COMPACT STORAGE is not supported")
	},
}

func (e *edit) alterTable(s *syntax.AlterTable) error {
	table := e.table(s.Table.Name)
	switch {
	case table == nil:
		return unless(s.IfExists, e.missing("Table", s.Table.Name))
	case table.View != nil:
		return cqlerr.Invalid("Cannot use ALTER TABLE on a materialized view; use ALTER MATERIALIZED VIEW instead")
	case len(s.Columns) > maxColumns || len(s.Renames) > maxColumns:
		return tooManyColumns()
	}
	table = table.Clone()
	if changed, err := alterations[s.Op](e, table, s); err != nil || !changed {
		return err
	}
	e.putWithViews(table)
	return checkTable(table)
}

// putWithViews reports an update of a table's views, and of the table.
func (e *edit) putWithViews(table *schema.Table) {
	for _, view := range table.Views {
		e.report(stmt.Updated, stmt.TableTarget, view.Name)
	}
	e.put(stmt.Updated, table)
}

func findColumn(table *schema.Table, name string) (*schema.Column, error) {
	if column := table.Column(name); column != nil {
		return column, nil
	}
	return nil, restrict.UndefinedColumn(table, name)
}

func alterProperties(table *schema.Table, properties []syntax.Property) (err error) {
	if slices.ContainsFunc(properties, isID) {
		return cqlerr.Config("Cannot alter table id.")
	}
	table.Options, err = withProperties(table.Options, properties)
	return err
}

func (e *edit) addColumns(table *schema.Table, s *syntax.AlterTable) (bool, error) {
	var added []*schema.Column
	seen, counters := map[string]bool{}, table.HasCounters()
	for _, declared := range s.Columns {
		column, err := e.newColumn(declared, table.NextColumnID+schema.ColumnID(len(added)))
		if err != nil {
			return false, err
		}
		if seen[column.Name] || table.Column(column.Name) != nil {
			if s.Lenient {
				continue
			}
			return false, cqlerr.Invalid("Column with name '%s' already exists", column.Name)
		}
		if table.Compact {
			return false, cqlerr.Invalid("Cannot add new column to a COMPACT STORAGE table")
		}
		if err := checkAgainstDropped(table, column); err != nil {
			return false, err
		}
		switch {
		case counters && !isCounter(column):
			return false, cqlerr.Config(`Cannot have a non counter column ("%s") in a counter table`, column.Name)
		case !counters && isCounter(column):
			return false, cqlerr.Config(`Cannot have a counter column ("%s") in a non counter table`, column.Name)
		}
		added, seen[column.Name] = append(added, column), true
	}
	table.SetColumns(slices.Concat(table.Columns, added))
	regular := slices.DeleteFunc(added, func(c *schema.Column) bool { return c.Kind == schema.Static })
	for _, view := range table.Views {
		if view.View.AllColumns {
			view.SetColumns(slices.Concat(view.Columns, regular))
		}
	}
	return len(seen) > 0, nil
}

// checkAgainstDropped refuses what Cassandra does, although a new column never sees a dropped one's cells here.
func checkAgainstDropped(table *schema.Table, column *schema.Column) error {
	i := slices.IndexFunc(table.Dropped, func(d schema.DroppedColumn) bool { return d.Name == column.Name })
	if i < 0 {
		return nil
	}
	kinds := map[schema.ColumnKind]string{schema.Static: "STATIC", schema.Regular: "REGULAR"}
	switch dropped := table.Dropped[i]; {
	case !readsCellsOf(withoutUserTypes(column.Type), dropped.Type):
		return cqlerr.Invalid("Cannot add a column '%s' of type %s, incompatible with previously dropped column '%[1]s' of type %[3]s", column.Name, column.Type, dropped.Type)
	case dropped.Kind != column.Kind:
		return cqlerr.Invalid("Cannot re-add previously dropped column '%s' of kind %s, incompatible with previous kind %s", column.Name, kinds[column.Kind], kinds[dropped.Kind])
	case isCounter(column):
		return cqlerr.Invalid("Cannot re-add previously dropped counter column %s", column.Name)
	}
	return nil
}

// widenings lists, for a native type, the others whose stored cells Cassandra reads as it.
var widenings = map[*types.Type][]*types.Type{
	types.Text:      {types.ASCII},
	types.Blob:      {types.ASCII, types.Text, types.Date, types.Time, types.Decimal, types.Duration, types.Inet, types.Smallint, types.Tinyint, types.Varint},
	types.UUID:      {types.TimeUUID},
	types.Bigint:    {types.Timestamp},
	types.Timestamp: {types.Bigint},
}

func readsCellsOf(next, old *types.Type) bool {
	if next.IsNative() {
		return next == old || slices.Contains(widenings[next], old) || next == types.Blob && !old.IsNative() && !old.MultiCell()
	}
	return next.Kind == old.Kind && next.Frozen == old.Frozen && next.Size == old.Size && len(next.Elems) >= len(old.Elems) &&
		slices.EqualFunc(next.Elems[:len(old.Elems)], old.Elems, readsCellsOf)
}

// withoutUserTypes puts tuples in their place, so that a dropped column does not keep a type in use.
func withoutUserTypes(t *types.Type) *types.Type {
	return rewrite(t, func(part *types.Type) *types.Type {
		if part.Kind == types.KindUser {
			return types.TupleOf(part.Elems...)
		}
		return part
	})
}

func (e *edit) dropColumns(table *schema.Table, s *syntax.AlterTable) (bool, error) {
	at := e.Now.UnixMilli() * 1000
	if s.Timestamp != nil {
		at = *s.Timestamp
	}
	gone := map[string]bool{}
	var dropped []schema.DroppedColumn
	for _, named := range s.Columns {
		column := table.Column(named.Name)
		switch {
		case gone[named.Name], column == nil && s.Lenient:
			continue
		case column == nil:
			return false, cqlerr.Invalid("Column %s was not found in table '%s.%s'", named.Name, table.Keyspace, table.Name)
		case column.InPrimaryKey():
			return false, cqlerr.Invalid("Cannot drop PRIMARY KEY column %s", column.Name)
		case table.Compact && len(table.Regular) == len(gone)+1:
			return false, cqlerr.Invalid("Cannot drop %s, the last value column of a COMPACT STORAGE table", column.Name)
		case column.Type.Kind == types.KindUser && column.Type.MultiCell():
			return false, cqlerr.Invalid("Cannot drop non-frozen column %s of type %s", column.Name, column.Type)
		}
		if err := checkNotIndexed(table, column, "drop"); err != nil {
			return false, err
		}
		if table.Retention.Uses(column.ID) {
			return false, cqlerr.Invalid("Cannot drop column %s because the table's retention goes by it", column.Name)
		}
		if len(table.Views) > 0 {
			return false, cqlerr.Invalid("Cannot drop column %s on base table %s with materialized views", column.Name, table.Name)
		}
		gone[column.Name] = true
		dropped = append(dropped, schema.DroppedColumn{Name: column.Name, ID: column.ID, Type: withoutUserTypes(column.Type), Kind: column.Kind, DroppedAt: at})
	}
	table.Dropped = append(slices.DeleteFunc(table.Dropped, func(d schema.DroppedColumn) bool { return gone[d.Name] }), dropped...)
	table.Dropped = latestDropped(table.Dropped)
	table.SetColumns(slices.DeleteFunc(slices.Clone(table.Columns), func(c *schema.Column) bool { return gone[c.Name] }))
	return len(gone) > 0, nil
}

func checkNotIndexed(table *schema.Table, column *schema.Column, verb string) error {
	var names []string
	for _, index := range table.Indexes {
		// An index that was made in SQL does not hold a column's name.
		if index.Has(column.ID) && (verb == "drop" || index.Kind == schema.CQLIndex) {
			names = append(names, index.Name)
		}
	}
	if names != nil {
		return cqlerr.Invalid("Cannot %s column %s because it has dependent secondary indexes (%s)", verb, column.Name, strings.Join(names, ", "))
	}
	return nil
}

func (e *edit) renameColumns(table *schema.Table, s *syntax.AlterTable) (changed bool, err error) {
	before := e.table(table.Name)
	for _, rename := range s.Renames {
		column, err := findColumn(table, rename.From)
		switch {
		case err != nil && s.Lenient:
			continue
		case err != nil:
			return false, err
		case !column.InPrimaryKey():
			return false, cqlerr.Invalid("Cannot rename non PRIMARY KEY column %s", rename.From)
		case table.Column(rename.To) != nil || before.Column(rename.To) != nil:
			return false, cqlerr.Invalid("Cannot rename column %s to %s in table '%s.%s'; another column with that name already exists",
				rename.From, rename.To, table.Keyspace, table.Name)
		}
		if err := checkName("column", rename.To); err != nil {
			return false, err
		}
		if err := checkNotIndexed(table, column, "rename"); err != nil {
			return false, err
		}
		for _, t := range append([]*schema.Table{table}, table.Views...) {
			if err := renameIn(t, rename); err != nil {
				return false, err
			}
		}
		changed = true
	}
	return changed, CompileViews(table)
}

func renameIn(table *schema.Table, rename syntax.Rename) error {
	column := *table.Column(rename.From)
	column.Name = rename.To
	table.SetColumns(slices.Replace(slices.Clone(table.Columns), column.Ordinal, column.Ordinal+1, &column))
	if table.View == nil {
		return nil
	}
	where, err := syntax.ParseWhere(table.View.Where)
	for _, relation := range where {
		for i, name := range relation.Columns {
			if name == rename.From {
				relation.Columns[i] = rename.To
			}
		}
	}
	table.View.Where = syntax.FormatWhere(where)
	return err
}
