package describe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

func qualified(keyspace, name string) string {
	return syntax.Quote(keyspace) + "." + syntax.Quote(name)
}

// entries returns those of a map, in order, but for one key.
func entries(m map[string]string, except string) []string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key != except {
			all = append(all, syntax.QuoteString(key)+": "+syntax.QuoteString(m[key]))
		}
	}
	return all
}

func braces(entries []string) string { return "{" + strings.Join(entries, ", ") + "}" }

func block(lines []string) string { return "(\n    " + strings.Join(lines, ",\n    ") + "\n)" }

func virtualText(kind, name, structure string) string {
	return fmt.Sprintf("/*\nWarning: %s %s is a virtual %s and cannot be recreated with CQL.\nStructure, for reference:\nVIRTUAL %s %[2]s%[5]s;\n*/",
		kind, name, strings.ToLower(kind), strings.ToUpper(kind), structure)
}

func keyspaceText(k *schema.Keyspace) string {
	if k.Virtual {
		return virtualText("Keyspace", syntax.Quote(k.Name), "")
	}
	class := "'class': " + syntax.QuoteString(strings.TrimPrefix(k.Replication["class"], schema.StrategyPackage))
	replication := braces(append([]string{class}, entries(k.Replication, "class")...))
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = %s  AND durable_writes = %t;", syntax.Quote(k.Name), replication, k.DurableWrites)
}

func typeText(t *types.Type) string {
	fields := make([]string, len(t.Fields))
	for i, name := range t.Fields {
		fields[i] = columnText(name, t.Elems[i], schema.Regular)
	}
	return "CREATE TYPE " + syntax.Quote(t.Keyspace) + "." + syntax.QuoteTypeName(t.Name) + " " + block(fields) + ";"
}

func columnText(name string, t *types.Type, kind schema.ColumnKind) string {
	text := syntax.Quote(name) + " " + t.String()
	if kind == schema.Static {
		return text + " static"
	}
	return text
}

func columnNames(columns []*schema.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = syntax.Quote(column.Name)
	}
	return strings.Join(names, ", ")
}

func primaryKey(table *schema.Table) string {
	key := columnNames(table.PartitionKey)
	if len(table.PartitionKey) > 1 {
		key = "(" + key + ")"
	}
	if len(table.Clustering) > 0 {
		key += ", " + columnNames(table.Clustering)
	}
	return "PRIMARY KEY (" + key + ")"
}

// columnsBlock declares a table's columns, and those of dropped that it does not have again.
func columnsBlock(table *schema.Table, dropped []schema.DroppedColumn) string {
	var lines []string
	for _, column := range declarationOrder(table) {
		lines = append(lines, columnText(column.Name, column.Type, column.Kind))
	}
	for _, column := range dropped {
		if table.Column(column.Name) == nil {
			lines = append(lines, columnText(column.Name, column.Type, column.Kind))
		}
	}
	if len(table.PartitionKey) == 1 && len(table.Clustering) == 0 {
		lines[0] += " PRIMARY KEY"
	} else {
		lines = append(lines, primaryKey(table))
	}
	return block(lines)
}

// with returns the WITH clause of a table or a view, which has those of the properties that keep accepts.
func with(table *schema.Table, internals bool, keep func(name string) bool) string {
	var parts, order []string
	if id := table.ID; internals {
		parts = append(parts, fmt.Sprintf("ID = %x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
	}
	if table.Compact {
		parts = append(parts, "COMPACT STORAGE")
	}
	for _, column := range table.Clustering {
		direction := " ASC"
		if column.Descending {
			direction = " DESC"
		}
		order = append(order, syntax.Quote(column.Name)+direction)
	}
	if order != nil {
		parts = append(parts, "CLUSTERING ORDER BY ("+strings.Join(order, ", ")+")")
	}
	for _, property := range schema.Properties {
		value := table.Options.Scalar(property.Name)
		switch property.Kind {
		case schema.MapProperty:
			value = braces(entries(table.Options.Map(property.Name), ""))
		case schema.TextProperty:
			value = syntax.QuoteString(value)
		}
		if keep(property.Name) {
			parts = append(parts, property.Name+" = "+value)
		}
	}
	return " WITH " + strings.Join(parts, "\n    AND ")
}

func tableText(table *schema.Table, internals bool) string {
	var dropped []schema.DroppedColumn
	if internals {
		dropped = table.Dropped
	}
	name := qualified(table.Keyspace, table.Name)
	lines := []string{"CREATE TABLE " + name + " " + columnsBlock(table, dropped) + with(table, internals, func(string) bool { return true }) + ";"}
	for _, column := range dropped {
		lines = append(lines, fmt.Sprintf("ALTER TABLE %s DROP %s USING TIMESTAMP %d;", name, syntax.Quote(column.Name), column.DroppedAt))
		if again := table.Column(column.Name); again != nil {
			lines = append(lines, "ALTER TABLE "+name+" ADD "+columnText(again.Name, again.Type, again.Kind)+";")
		}
	}
	return strings.Join(lines, "\n")
}

func virtualTableText(table *schema.Table) string {
	structure := " " + columnsBlock(table, nil) + with(table, false, func(name string) bool { return name == "comment" })
	return virtualText("Table", qualified(table.Keyspace, table.Name), structure)
}

func viewText(view *schema.Table, internals bool) string {
	selected := "*"
	if !view.View.AllColumns {
		selected = columnNames(declarationOrder(view))
	}
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS\n    SELECT %s\n    FROM %s\n    WHERE %s\n    %s\n%s;",
		qualified(view.Keyspace, view.Name), selected, qualified(view.Keyspace, view.View.Base), view.View.Where, primaryKey(view),
		with(view, internals, func(name string) bool { return name != schema.DefaultTTLProperty }))
}

func indexText(table *schema.Table, index *schema.Index) string {
	text := fmt.Sprintf("INDEX %s ON %s (%s)", syntax.Quote(index.Name), qualified(table.Keyspace, table.Name), table.IndexTargetText(index))
	if index.StorageAttached {
		text = "CUSTOM " + text + " USING " + syntax.QuoteString(index.Options[schema.IndexClassOption])
	}
	if options := entries(index.Options, schema.IndexClassOption); options != nil {
		text += " WITH OPTIONS = " + braces(options)
	}
	return "CREATE " + text + ";"
}

// declarationOrder is that of SELECT *, except that among static and among regular columns, those of several cells come last.
func declarationOrder(table *schema.Table) []*schema.Column {
	rank := func(c *schema.Column) int {
		if c.Type.MultiCell() {
			return 2*int(c.Kind) + 1
		}
		return 2 * int(c.Kind)
	}
	return slices.SortedStableFunc(slices.Values(table.Columns), func(a, b *schema.Column) int { return rank(a) - rank(b) })
}
