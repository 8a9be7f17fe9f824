// Package schema holds the definitions of keyspaces, tables, views, indexes and user types.
//   - A definition never changes once it is published. A change copies it.
//   - A column's ID is never used again within its table, and a view's columns have the IDs of
//     their base's. Stored cells name their column by it.
//   - A table's views and indexes are part of its definition, so one lease covers them all.
package schema

import (
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/types"
)

// Keyspace is a group of tables and user types.
type Keyspace struct {
	Name string
	// Replication is kept as it was given. The store decides the real replication.
	Replication   map[string]string
	DurableWrites bool
	// Tables has the views too.
	Tables map[string]*Table
	Types  map[string]*types.Type
	// System marks a keyspace whose tables are computed, and which nobody may change. Virtual
	// marks those of them that Cassandra lists in system_virtual_schema.
	System, Virtual bool
}

// ColumnKind is a column's part in its table.
type ColumnKind uint8

// The kinds of column.
const (
	PartitionKey ColumnKind = iota
	Clustering
	Static
	Regular
)

// ColumnID names a column in stored cells.
type ColumnID uint32

// Column is a column of one table or view.
type Column struct {
	Name string
	ID   ColumnID
	Type *types.Type
	Kind ColumnKind
	// Descending is the order of a clustering column.
	Descending bool
	// Position is the column's place among those of its kind, and Ordinal among all of them.
	// [Table.SetColumns] sets both.
	Position, Ordinal int
	// Declared is nil unless SQL defined the column.
	Declared *Declaration
	// Fill is the value of a new column in rows that have no cell of it, until all rows have been given it.
	Fill []byte
}

// InPrimaryKey reports whether c is a partition key or clustering column.
func (c *Column) InPrimaryKey() bool { return c.Kind <= Clustering }

// DroppedColumn is a column that a table once had.
type DroppedColumn struct {
	Name string
	ID   ColumnID
	Type *types.Type
	Kind ColumnKind
	// DroppedAt is in microseconds since 1970.
	DroppedAt int64
}

// State is how far an index or a view is built. It is part of the stored form.
type State uint8

// The states, in the order in which a build passes them.
const (
	// DeleteOnly means that writers remove what their rows no longer derive, and add nothing.
	DeleteOnly State = iota
	// WriteOnly means that writers keep it up to date, while older rows are backfilled.
	WriteOnly
	Readable
)

// View is what makes a [Table] a materialized view.
type View struct {
	// Base names a table of the same keyspace.
	Base string
	// Of is the definition that the view is part of.
	Of         *Table
	AllColumns bool
	// Where is the text of the WHERE clause.
	Where string
	// Admits is Where, compiled: it reports whether the view takes the base row with this primary
	// key, given by the base's columns. Nil admits all. A row with a null in the view's key is
	// left out without asking.
	Admits func(partitionKey, clustering [][]byte) bool
	State  State
}

// IndexTarget is the part of a column's value that an index holds.
type IndexTarget uint8

// The targets. A column that is not a collection has Whole, as has FULL(column).
const (
	Whole IndexTarget = iota
	Keys
	// Values is a map's values, or the elements of a list or a set.
	Values
	Entries
)

// Index is a secondary index.
type Index struct {
	Name string
	Kind IndexKind
	// Column is the first of Parts, if there are any.
	Column ColumnID
	Parts  []IndexPart
	// Unique is for an ordered index, which then has a second space, Claims.
	Unique bool
	Claims kv.Space
	Target IndexTarget
	// StorageAttached is false for a legacy index. Both are stored alike, but allow different queries.
	StorageAttached bool
	// Options are kept as they were given, for DESCRIBE and system_schema.
	Options map[string]string
	Folding Folding
	Space   kv.Space
	State   State
}

// Folding says which differences between texts a storage-attached index ignores.
type Folding struct {
	// Case is case_sensitive: false.
	Case bool
	// Normalize is to Unicode's form C.
	Normalize bool
	// ASCII drops accents.
	ASCII bool
}
