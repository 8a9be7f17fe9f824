package rows

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/schema"
)

// MutationKind says what a [Mutation] does.
type MutationKind uint8

// The kinds of mutation.
const (
	// Update applies Ops to one row, to the static row, or to both.
	Update MutationKind = iota
	DeleteRow
	// DeleteRange deletes the rows of Slice, and leaves the static row.
	DeleteRange
	DeletePartition
)

// Mutation is a change to one partition of a table, which is not a view. The store only reads it.
type Mutation struct {
	Table *schema.Table
	Kind  MutationKind
	// Partition is the serialized key: see types.AppendPartitionKey.
	Partition []byte
	// Clustering has a value for each clustering column. It is not looked at by an update with
	// no Marker whose Ops are all on static columns, nor by range and partition deletes.
	Clustering [][]byte
	Slice      Slice
	// Timestamp is in microseconds. A conditional write ignores it, and takes its own.
	Timestamp int64
	// TTL is in seconds, or 0 for none. The caller has applied the table's default.
	TTL int32
	// Marker keeps the row alive without any cell, as INSERT does.
	Marker bool
	Ops    []Op
	// Cells are written as they are, times included. They are those of static and regular columns, or a marker.
	Cells []Cell
	// Expect is for a mutation in a [Share].
	Expect Expectation
}

// adds reports whether m does anything but delete rows, columns or elements.
func (m Mutation) adds() bool {
	return m.Kind == Update && (m.Marker || len(m.Cells) > 0 || slices.ContainsFunc(m.Ops, Op.adds))
}

// OpKind says what an [Op] does.
type OpKind uint8

// The kinds of op. All but the first three are for columns of several cells. Those that depend on
// a list's elements see the list as it was before the commit.
const (
	// Set replaces the column with Value, which may be null. What a column of several cells
	// had is deleted a microsecond earlier.
	Set OpKind = iota
	// Delete deletes the column.
	Delete
	// Increment adds Number to a counter.
	Increment
	// Add adds the elements of the collection Value, which may be null. A list gets them at its end.
	Add
	// Prepend puts the elements of the list Value, which may be null, at the start of a list.
	Prepend
	// Remove takes away what Value names, which may be null: a set of a set's elements or a
	// map's keys, or a list of a list's values.
	Remove
	// SetKey sets a map's Key to Value. A null Value deletes the key, or a set's element.
	SetKey
	// SetIndex sets a list's element at index Number to Value. A null Value deletes it.
	SetIndex
	// DeleteIndex deletes a list's element at index Number.
	DeleteIndex
	// SetField sets the field at index Number of a user type to Value, which may be null.
	SetField
)

// Op is a change to a static or regular column. Its values have been validated.
type Op struct {
	Column     *schema.Column
	Kind       OpKind
	Key, Value []byte
	Number     int64
}

// Write is the mutations of one atomic commit, which may be to several partitions and tables.
// The caller holds a lease on each table's definition.
type Write struct {
	Mutations []Mutation
	// Now is in seconds since 1970. TTLs and tombstones count from it.
	Now int64
	// If, when set, decides whether the mutations are applied. What it reads through the guard
	// is unchanged at the commit. It is run again after a conflict.
	If func(*Guard) (bool, error)
}

func (o Op) adds() bool {
	switch o.Kind {
	case Delete, Remove, DeleteIndex:
		return false
	case Set, SetKey, SetIndex, SetField:
		return o.Value != nil
	}
	return true
}
