package system

import (
	"context"
	"maps"
	"strconv"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

func (r *reading) keyspaceRows(context.Context) error {
	for k := range r.keyspaces() {
		r.add(row{"keyspace_name": text(k.Name), "durable_writes": types.BoolValue(k.DurableWrites), "replication": mapping(k.Replication)})
	}
	return nil
}

func (r *reading) typeRows(context.Context) error {
	for keyspace := range r.keyspaces() {
		for _, t := range keyspace.Types {
			fields := make([]string, len(t.Elems))
			for i, field := range t.Elems {
				fields[i] = field.String()
			}
			r.add(row{"keyspace_name": text(keyspace.Name), "type_name": text(t.Name), "field_names": texts(t.Fields...), "field_types": texts(fields...)})
		}
	}
	return nil
}

func tableRow(r *reading, table *schema.Table) {
	if table.View != nil {
		return
	}
	// Drivers take a table that is neither compound nor dense for Cassandra's layout of a compact table
	// with no clustering columns, and hide its regular columns. Here that is an ordinary table.
	flags := []string{"compound"}
	if table.Dense() && len(table.Clustering) == 1 {
		flags = nil
	}
	if table.HasCounters() {
		flags = append(flags, "counter")
	}
	if table.Dense() {
		flags = append(flags, "dense")
	}
	r.add(withOptions(table, row{"flags": texts(flags...)}))
}

func viewRow(r *reading, table *schema.Table) {
	view := table.View
	if view == nil {
		return
	}
	base := r.schema.Keyspaces[table.Keyspace].Tables[view.Base]
	r.add(withOptions(table, row{
		"base_table_id": base.ID[:], "base_table_name": text(base.Name),
		"include_all_columns": types.BoolValue(view.AllColumns), "where_clause": text(view.Where),
	}))
}

// nullByDefault has the properties that Cassandra shows as null until they are changed.
var nullByDefault = map[string]bool{"allow_auto_snapshot": true, "cdc": true, "incremental_backups": true, "memtable": true}

func withOptions(table *schema.Table, values row) row {
	values["id"] = table.ID[:]
	values["read_repair_chance"], values["dclocal_read_repair_chance"] = types.DoubleValue(0), types.DoubleValue(0)
	for _, property := range schema.Properties {
		name, value := property.Name, table.Options.Scalar(property.Name)
		number, _ := strconv.ParseFloat(value, 64)
		switch {
		case nullByDefault[name] && value == property.Default:
		case property.Kind == schema.MapProperty:
			values[name] = mapping(table.Options.Map(name))
		case property.Kind == schema.BoolProperty:
			values[name] = types.BoolValue(value == "true")
		case property.Kind == schema.IntProperty:
			values[name] = types.IntValue(int32(number))
		case property.Kind == schema.DoubleProperty:
			values[name] = types.DoubleValue(number)
		default:
			values[name] = text(value)
		}
	}
	return about(table, values)
}

var kindNames = [...]string{schema.PartitionKey: "partition_key", schema.Clustering: "clustering", schema.Static: "static", schema.Regular: "regular"}

func columnRows(r *reading, table *schema.Table) {
	for _, column := range table.Columns {
		order, position := "none", -1
		if column.InPrimaryKey() {
			position = column.Position
		}
		if column.Descending {
			order = "desc"
		} else if column.Kind == schema.Clustering {
			order = "asc"
		}
		r.add(about(table, row{
			"column_name": text(column.Name), "column_name_bytes": text(column.Name), "clustering_order": text(order),
			"kind": text(kindNames[column.Kind]), "position": types.IntValue(int32(position)), "type": text(column.Type.String()),
		}))
	}
}

func droppedRows(r *reading, table *schema.Table) {
	for _, column := range table.Dropped {
		r.add(about(table, row{
			"column_name": text(column.Name), "dropped_time": types.BigintValue(column.DroppedAt / 1000),
			"kind": text(kindNames[column.Kind]), "type": text(column.Type.String()),
		}))
	}
}

func indexRows(r *reading, table *schema.Table) {
	for _, index := range table.CQLIndexes() {
		kind, options := "COMPOSITES", map[string]string{"target": table.IndexTargetText(index)}
		if maps.Copy(options, index.Options); index.StorageAttached {
			kind = "CUSTOM"
		}
		r.add(about(table, row{"index_name": text(index.Name), "kind": text(kind), "options": mapping(options)}))
	}
}
