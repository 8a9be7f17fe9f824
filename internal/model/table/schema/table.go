package schema

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// Table is a table, or a materialized view.
type Table struct {
	Keyspace, Name string
	ID             [16]byte

	// Columns is in the order of SELECT *, and the four lists after it are its parts.
	// Only [Table.SetColumns] sets them.
	Columns                                   []*Column
	PartitionKey, Clustering, Static, Regular []*Column
	Dropped                                   []DroppedColumn
	// NextColumnID is above the ID of every column so far.
	NextColumnID ColumnID

	Options Options
	// Compact is COMPACT STORAGE. It changes what statements may do, and not how rows are stored.
	Compact bool
	// Rows holds the live rows, and Tombstones what deletes leave behind. A view has only Rows.
	Rows, Tombstones kv.Space

	Indexes []*Index
	Views   []*Table
	// View is nil unless the table is one.
	View *View

	// Declared is the SQL engine's account of the table, which is kept unread.
	Declared string
	// HiddenKey means that the primary key was made up for a table that declared none.
	HiddenKey bool
	// Numbered means that SQL has defined or changed the table. It then has a space, Sequence, for AUTO_INCREMENT.
	Numbered bool
	Sequence kv.Space
	// Retention is nil if all rows are kept. A change replaces it.
	Retention *Retention
	// Former is the keyspace and name before the last rename, under which a writer may still hold a lease.
	Former *[2]string
	// Successor is the table that the rows are being copied into. While there is one, nothing may write.
	Successor *Table
	// Copied means that the table was a successor, so that an older snapshot lacks some of its rows.
	Copied bool

	// Filling is the columns with a [Column.Fill], and Constrained whether any admits less than its type.
	// Only [Table.SetColumns] sets them.
	Filling     []*Column
	Constrained bool

	byName map[string]*Column
	byID   map[ColumnID]*Column
}

// Options are a table's properties.
type Options struct {
	// DefaultTTL and GCGrace are in seconds.
	DefaultTTL, GCGrace int32
	// Scalars and Maps hold the properties that are kept and change nothing, by name.
	Scalars map[string]string
	Maps    map[string]map[string]string
}

// SetColumns gives t copies of the columns. Those of the primary key keep the order that they come
// in. Static and regular ones are sorted by name.
func (t *Table) SetColumns(columns []*Column) {
	t.Columns = make([]*Column, len(columns))
	for i, column := range columns {
		own := *column
		t.Columns[i] = &own
	}
	slices.SortStableFunc(t.Columns, compareColumns)
	t.byName, t.byID = make(map[string]*Column, len(columns)), make(map[ColumnID]*Column, len(columns))
	t.Filling, t.Constrained = nil, false
	var kinds [Regular + 1][]*Column
	for i, column := range t.Columns {
		column.Ordinal, column.Position = i, len(kinds[column.Kind])
		kinds[column.Kind] = append(kinds[column.Kind], column)
		t.byName[column.Name], t.byID[column.ID] = column, column
		t.NextColumnID = max(t.NextColumnID, column.ID+1)
		if t.Constrained = t.Constrained || column.Form() == Unsigned || column.Form() == JSON; column.Fill != nil {
			t.Filling = append(t.Filling, column)
		}
	}
	t.PartitionKey, t.Clustering = slices.Clip(kinds[PartitionKey]), slices.Clip(kinds[Clustering])
	t.Static, t.Regular = slices.Clip(kinds[Static]), slices.Clip(kinds[Regular])
}

func compareColumns(a, b *Column) int {
	if a.Kind != b.Kind || a.InPrimaryKey() {
		return cmp.Compare(a.Kind, b.Kind)
	}
	return cmp.Compare(a.Name, b.Name)
}

// Dense reports whether t is compact and has clustering columns. A row of such a table may leave
// the last of them null, and then comes before the rows that have them.
func (t *Table) Dense() bool { return t.Compact && len(t.Clustering) > 0 }

// Column returns the column of that name, or nil.
func (t *Table) Column(name string) *Column { return t.byName[name] }

// ColumnByID returns the column with that ID, or nil.
func (t *Table) ColumnByID(id ColumnID) *Column { return t.byID[id] }

// Spaces returns the spaces of t, its indexes and its views.
func (t *Table) Spaces() []kv.Space {
	spaces := []kv.Space{t.Rows}
	if t.View == nil {
		spaces = append(spaces, t.Tombstones)
	}
	for _, index := range t.Indexes {
		if spaces = append(spaces, index.Space); index.Unique {
			spaces = append(spaces, index.Claims)
		}
	}
	if t.Numbered {
		spaces = append(spaces, t.Sequence)
	}
	if t.Successor != nil {
		spaces = append(spaces, t.Successor.Spaces()...)
	}
	for _, view := range t.Views {
		spaces = append(spaces, view.Rows)
	}
	return spaces
}
