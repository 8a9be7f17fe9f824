package system

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// reading is the computing of one table for one read.
type reading struct {
	node   Node
	schema *schema.Snapshot
	query  *rows.Query
	memory *rows.Memory
}

// row has values by column name. Those that the table does not have are left out, so that one
// function serves tables that are alike.
type row map[string][]byte

func (r *reading) add(values row) {
	ordered := make([][]byte, len(r.query.Table.Columns))
	for i, column := range r.query.Table.Columns {
		ordered[i] = values[column.Name]
	}
	r.memory.Add(ordered)
}

// keyspaces yields those that the read may want, in a table whose key starts with a keyspace's name.
func (r *reading) keyspaces() iter.Seq[*schema.Keyspace] {
	q := r.query
	names := maps.Keys(r.schema.Keyspaces)
	if q.Tokens == nil && len(q.Table.PartitionKey) == 1 {
		names = func(yield func(string) bool) {
			for _, key := range q.Partitions {
				if !yield(string(key)) {
					return
				}
			}
		}
	}
	virtual := r.schema.Keyspaces[q.Table.Keyspace].Virtual
	return func(yield func(*schema.Keyspace) bool) {
		for name := range names {
			if keyspace := r.schema.Keyspaces[name]; keyspace != nil && keyspace.Virtual == virtual && !yield(keyspace) {
				return
			}
		}
	}
}

// tables returns the tables and views that the read may want, if their names come next in the key.
// Drivers ask for one by name after each change, and that must not cost more as the schema grows.
func (r *reading) tables() []*schema.Table {
	var only []byte
	if wanted := r.query.Slices; len(wanted) == 1 && len(r.query.Table.PartitionKey) == 1 {
		if start, end := wanted[0].Start.Values, wanted[0].End.Values; len(start) > 0 && len(end) > 0 && bytes.Equal(start[0], end[0]) {
			only = start[0]
		}
	}
	var tables []*schema.Table
	for keyspace := range r.keyspaces() {
		if only == nil {
			tables = slices.AppendSeq(tables, maps.Values(keyspace.Tables))
		} else if table := keyspace.Tables[string(only)]; table != nil {
			tables = append(tables, table)
		}
	}
	return tables
}

// eachTable makes a filler of a function that adds the rows about one table or view.
func eachTable(fill func(*reading, *schema.Table)) func(*reading, context.Context) error {
	return func(r *reading, _ context.Context) error {
		for _, table := range r.tables() {
			fill(r, table)
		}
		return nil
	}
}

// about starts a row about a table or a view.
func about(table *schema.Table, more row) row {
	more["keyspace_name"], more["table_name"], more["view_name"] = text(table.Keyspace), text(table.Name), text(table.Name)
	return more
}

func text(s string) []byte { return types.TextValue(s) }

var (
	textList = types.ListOf(types.Text)
	textMap  = types.MapOf(types.Text, types.Text)
)

// texts returns a list, or a set if they are in order.
func texts(all ...string) []byte {
	parts := make([][]byte, len(all))
	for i, s := range all {
		parts[i] = text(s)
	}
	return textList.Join(parts)
}

func mapping(m map[string]string) []byte {
	var parts [][]byte
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, text(key), text(m[key]))
	}
	return textMap.Join(parts)
}
