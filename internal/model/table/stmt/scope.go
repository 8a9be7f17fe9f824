package stmt

import (
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// NewScope returns the scope for the terms of a statement on a table.
func NewScope(definitions Schema, table *schema.Table) *term.Scope {
	scope := &term.Scope{Keyspace: table.Keyspace, Table: table.Name, UserType: func(name string) *types.Type {
		return definitions.Keyspace(table.Keyspace).Types[name]
	}}
	for _, column := range table.PartitionKey {
		scope.PartitionKey = append(scope.PartitionKey, column.Type)
	}
	return scope
}

// Markers describes the markers that a scope has met.
func Markers(scope *term.Scope) []ColumnSpec {
	specs := make([]ColumnSpec, len(scope.Markers))
	for i, marker := range scope.Markers {
		specs[i] = ColumnSpec(marker)
	}
	return specs
}
