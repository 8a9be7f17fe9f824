package ddl

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

func (e *edit) createTable(s *syntax.CreateTable) error {
	name := s.Table.Name
	if err := checkDeclarations(s); err != nil {
		return err
	}
	if e.keyspace == nil {
		return e.missingKeyspace()
	}
	if e.table(name) != nil {
		return unless(s.IfNotExists, cqlerr.AlreadyExists(e.Name, name))
	}
	table, err := e.newTable(name, s.TableOptions)
	if err != nil {
		return err
	}
	columns := make([]*schema.Column, len(s.Columns))
	for i, declared := range s.Columns {
		if columns[i], err = e.newColumn(declared, schema.ColumnID(i)); err != nil {
			return err
		}
	}
	if columns, err = assignKey(columns, s.Keys[0], "table '"+name+"'"); err != nil {
		return err
	}
	table.SetColumns(columns)
	if err := setOrder(table, s.Order); err != nil {
		return err
	}
	if table.HasCounters() && slices.ContainsFunc(table.Columns, func(c *schema.Column) bool { return !c.InPrimaryKey() && !isCounter(c) }) {
		return cqlerr.Invalid("Cannot mix counter and non counter columns in the same table")
	}
	e.put(stmt.Created, table)
	return cmp.Or(checkCompact(table), checkTable(table))
}

// checkDeclarations makes the checks that even IF NOT EXISTS does not skip.
func checkDeclarations(s *syntax.CreateTable) error {
	name, repeated := firstRepeat(namesOf(s.Columns, func(c syntax.ColumnDef) string { return c.Name }))
	switch {
	case len(s.Columns) > maxColumns:
		return tooManyColumns()
	case repeated:
		return cqlerr.Invalid("Duplicate column '%s' declaration for table '%s'", name, s.Table.Name)
	case len(s.Keys) == 0:
		return cqlerr.Invalid("No PRIMARY KEY specified for table '%s' (exactly one required)", s.Table.Name)
	case len(s.Keys) > 1:
		return cqlerr.Invalid("Multiple PRIMARY KEY specified for table '%s' (exactly one required)", s.Table.Name)
	}
	return nil
}

func tooManyColumns() error {
	return cqlerr.Invalid("A table cannot have more than %d columns", maxColumns)
}

var uuidText = regexp.MustCompile(`(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// newTable starts a table or a view, with no columns.
func (e *edit) newTable(name string, with syntax.TableOptions) (*schema.Table, error) {
	if !plainName.MatchString(name) || len(name) > maxTableNameBytes {
		return nil, cqlerr.Config(`Table name must not be empty, more than %d characters long, or contain non-alphanumeric-underscore characters (got "%s")`,
			maxTableNameBytes, name)
	}
	options, err := withProperties(schema.DefaultOptions(), with.Properties)
	if err != nil {
		return nil, err
	}
	if _, set := options.Scalars["bloom_filter_fp_chance"]; !set && options.Map("compaction")["class"] == leveledCompaction {
		options.Scalars["bloom_filter_fp_chance"] = "0.1"
	}
	table := &schema.Table{Keyspace: e.Name, Name: name, Options: options, Compact: with.CompactStorage}
	if i := slices.IndexFunc(with.Properties, isID); i >= 0 {
		table.ID, err = e.unusedID(with.Properties[i].Value)
	}
	return table, err
}

func isID(p syntax.Property) bool { return p.Name == idProperty }

func (e *edit) unusedID(text string) (id [16]byte, err error) {
	if !uuidText.MatchString(text) {
		return id, cqlerr.Config("Invalid table id")
	}
	if _, err := hex.Decode(id[:], []byte(strings.ReplaceAll(text, "-", ""))); err != nil {
		return id, err
	}
	for _, keyspace := range e.Schema.Keyspaces {
		for _, table := range keyspace.Tables {
			if table.ID == id {
				return id, cqlerr.AlreadyExists(table.Keyspace, table.Name)
			}
		}
	}
	return id, nil
}

// newColumn returns a static or regular column.
func (e *edit) newColumn(declared syntax.ColumnDef, id schema.ColumnID) (*schema.Column, error) {
	if err := checkName("column", declared.Name); err != nil {
		return nil, err
	}
	if declared.Mask != nil {
		return nil, noMasks()
	}
	t, err := e.resolve(declared.Type)
	if err != nil {
		return nil, err
	}
	column := &schema.Column{Name: declared.Name, ID: id, Type: t, Kind: schema.Regular}
	if declared.Static {
		column.Kind = schema.Static
	}
	return column, checkNesting(column)
}

func noMasks() error {
	return cqlerr.Invalid("Cannot mask columns because dynamic data masking is not supported")
}

func checkNesting(column *schema.Column) error {
	if t := column.Type; t.Kind == types.KindUser && t.MultiCell() && slices.ContainsFunc(t.Elems, (*types.Type).MultiCell) {
		return cqlerr.Invalid("Non-frozen UDTs with nested non-frozen collections are not supported for column %s", syntax.Quote(column.Name))
	}
	return nil
}

// assignKey gives the key's columns their kinds, and returns them in its order, ahead of the others.
func assignKey(columns []*schema.Column, key syntax.PrimaryKey, owner string) ([]*schema.Column, error) {
	byName := make(map[string]*schema.Column, len(columns))
	for _, column := range columns {
		byName[column.Name] = column
	}
	var ordered []*schema.Column
	for i, name := range slices.Concat(key.Partition, key.Clustering) {
		column := byName[name]
		switch {
		case column == nil:
			return nil, cqlerr.Invalid("Unknown column '%s' referenced in PRIMARY KEY for %s", name, owner)
		case column.InPrimaryKey():
			return nil, cqlerr.Invalid("Duplicate column '%s' in PRIMARY KEY clause for %s", name, owner)
		case column.Type.MultiCell() && column.Type.IsCollection():
			return nil, cqlerr.Invalid("Invalid non-frozen collection type %s for PRIMARY KEY column '%s'", column.Type, name)
		case column.Type.MultiCell():
			return nil, cqlerr.Invalid("Invalid non-frozen user-defined type %s for PRIMARY KEY column '%s'", column.Type, name)
		case isCounter(column):
			return nil, cqlerr.Invalid("counter type is not supported for PRIMARY KEY column '%s'", name)
		case column.Type.HasDuration():
			return nil, cqlerr.Invalid("duration type is not supported for PRIMARY KEY column '%s'", name)
		case column.Kind == schema.Static:
			return nil, cqlerr.Invalid("Static column '%s' cannot be part of the PRIMARY KEY", name)
		}
		column.Kind = schema.Clustering
		if i < len(key.Partition) {
			column.Kind = schema.PartitionKey
		}
		ordered = append(ordered, column)
	}
	for _, column := range columns {
		if column.Descending = column.Descending && column.Kind == schema.Clustering; !column.InPrimaryKey() {
			ordered = append(ordered, column)
		}
	}
	return ordered, nil
}

// setOrder applies CLUSTERING ORDER BY, which names the first clustering columns.
func setOrder(table *schema.Table, order []syntax.Ordering) error {
	names := namesOf(order, func(o syntax.Ordering) string { return o.Column })
	if name, repeated := firstRepeat(names); repeated {
		return cqlerr.Invalid("Duplicate column '%s' in CLUSTERING ORDER BY clause for table '%s'", name, table.Name)
	}
	strangers := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		column := table.Column(name)
		return column != nil && column.Kind == schema.Clustering
	})
	if len(strangers) > 0 {
		return cqlerr.Invalid("Only clustering key columns can be defined in CLUSTERING ORDER directive: [%s] are not clustering columns", strings.Join(strangers, ", "))
	}
	for i, name := range names {
		switch column := table.Clustering[i]; {
		case column.Name == name:
			column.Descending = order[i].Desc
		case slices.Contains(names, column.Name):
			return cqlerr.Invalid("The order of columns in the CLUSTERING ORDER directive must match that of the clustering columns (%s must appear before %s)", column.Name, name)
		default:
			return cqlerr.Invalid("Missing CLUSTERING ORDER for column %s", column.Name)
		}
	}
	return nil
}

func isCounter(column *schema.Column) bool { return column.Type.Kind == types.KindCounter }

// checkTable holds what must be true of a table after any statement.
func checkTable(table *schema.Table) error {
	switch {
	case len(table.Columns) > maxColumns:
		return tooManyColumns()
	case len(table.Static) > 0 && len(table.Clustering) == 0:
		return cqlerr.Invalid("Static columns are only useful (and thus allowed) if the table has at least one clustering column")
	case table.Options.DefaultTTL > 0 && table.HasCounters():
		return cqlerr.Invalid("Cannot set default_time_to_live on a table with counters")
	case table.Options.GCGrace == 0 && len(table.Views) > 0:
		return cqlerr.Invalid("The base table of a materialized view cannot have a gc_grace_seconds of 0")
	}
	return checkColumnSizes(table)
}

func (e *edit) dropTable(name string, ifExists bool) error {
	switch table := e.table(name); {
	case table == nil:
		return unless(ifExists, e.missing("Table", name))
	case table.View != nil:
		return cqlerr.Invalid("Cannot use DROP TABLE on a materialized view. Please use DROP MATERIALIZED VIEW instead.")
	case len(table.Views) > 0:
		return cqlerr.Invalid("Cannot drop a table when materialized views still depend on it (%s)", strings.Join(namesOf(table.Views, tableName), ", "))
	}
	e.keyspace.Remove(name)
	e.report(stmt.Dropped, stmt.TableTarget, name)
	return nil
}

func tableName(table *schema.Table) string { return table.Name }

func (e *edit) truncate(name string) error {
	table, err := e.Schema.Table(e.Name, name)
	if err != nil {
		return err
	}
	if table.View != nil {
		return cqlerr.Invalid("Cannot TRUNCATE materialized view directly; must truncate base table instead")
	}
	table = table.Clone()
	table.Empty()
	e.keyspace.Put(table)
	e.changed = true
	return nil
}
