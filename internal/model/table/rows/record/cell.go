// Package record has the stored values of a table, and Cassandra's rules for merging them.
//   - A row is a list of cells, sorted by slot and then path. Its deletion and its marker are cells too.
//   - A stored row holds no cell that a deletion in it hides.
//   - Decoders take any bytes, and point into them. docs/format/tables.md has the layouts.
package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// Never is the timestamp of a deletion that did not happen. Cassandra lets no write have it.
const Never = math.MinInt64

// Slot says what a cell belongs to.
type Slot uint32

// The slots that are not a column's.
const (
	DeletionSlot Slot = iota
	MarkerSlot
	firstColumnSlot
)

// SlotOf returns a column's slot.
func SlotOf(id schema.ColumnID) Slot { return Slot(id) + firstColumnSlot }

// Column returns the column of a slot, if it has one.
func (s Slot) Column() (id schema.ColumnID, ok bool) {
	return schema.ColumnID(s - firstColumnSlot), s >= firstColumnSlot
}

// State says whether a cell has a value, and for how long.
type State uint8

// The states.
const (
	Lasting State = iota
	Expiring
	// Expired is an expiring cell whose value has been given back.
	Expired
	Deleted
)

// Cell is a column's value, or one element or field of it.
type Cell struct {
	// Path is a map's key, a set's element, a list element's place in 8 bytes, or the index of a user
	// type's field in 2. In such a column, a deleted cell with a nil Path deletes all older elements.
	Path  []byte
	Value []byte
	// Timestamp is in microseconds.
	Timestamp int64
	// Expires is in seconds since 1970: when the cell expires or was deleted. It is 0 if it is [Lasting].
	Expires int64
	Slot    Slot
	State   State
}

// HasValue reports whether c is no tombstone, though it may have expired.
func (c *Cell) HasValue() bool { return c.State <= Expiring }

// LiveAt reports whether a read at that second sees c.
func (c *Cell) LiveAt(now int64) bool {
	return c.State == Lasting || c.State == Expiring && now < c.Expires
}

// beats settles two writes of one cell. At one timestamp a deletion wins, then whichever has a TTL,
// then the later expiry, then the greater bytes.
func (c *Cell) beats(other *Cell) bool {
	if c.Timestamp != other.Timestamp {
		return c.Timestamp > other.Timestamp
	}
	rank := [...]int{Lasting: 0, Expiring: 1, Expired: 1, Deleted: 2}
	return cmp.Or(
		cmp.Compare(rank[c.State], rank[other.State]),
		cmp.Compare(c.Expires, other.Expires),
		bytes.Compare(c.Value, other.Value),
	) > 0
}

// Change is a cell that is being written.
type Change struct {
	Cell
	// Type is that of the cell's column, or nil if it has none. A counter's Value is what to add.
	Type *types.Type
}

// compare orders a change against a cell.
func (c *Change) compare(other *Cell) int {
	switch {
	case c.Slot != other.Slot:
		return cmp.Compare(c.Slot, other.Slot)
	case c.Path == nil && other.Path == nil:
		return 0
	case c.Path == nil:
		return -1
	case other.Path == nil:
		return 1
	case c.Type.Kind == types.KindSet || c.Type.Kind == types.KindMap:
		return c.Type.Elems[0].Compare(c.Path, other.Path)
	}
	return bytes.Compare(c.Path, other.Path)
}

// applyTo merges the change into the same cell of a row. It may reuse the change's value.
func (c *Change) applyTo(cell *Cell) {
	counter := c.Type != nil && c.Type.Kind == types.KindCounter
	switch {
	case counter && c.HasValue() && cell.HasValue():
		binary.BigEndian.PutUint64(c.Value, uint64(types.Int64(c.Value)+types.Int64(cell.Value)))
		cell.Value, cell.Timestamp = c.Value, max(cell.Timestamp, c.Timestamp)
	case counter && c.HasValue() != cell.HasValue():
		// A deleted counter stays deleted, whatever the timestamps.
		if cell.HasValue() {
			*cell = c.Cell
		}
	case c.beats(cell):
		*cell = c.Cell
	}
}

// Merge appends to dst a row's cells with the changes applied, less all that is deleted: by the row
// itself, or by a wider deletion at the timestamp covered. It reorders the changes.
func Merge(dst, cells []Cell, changes []Change, covered int64) []Cell {
	for i := 1; i < len(changes); i++ {
		if changes[i].compare(&changes[i-1].Cell) < 0 {
			slices.SortFunc(changes, func(a, b Change) int { return a.compare(&b.Cell) })
			break
		}
	}
	m := merger{out: dst, row: covered, column: Never}
	for i := range changes {
		change := &changes[i]
		for ; len(cells) > 0 && change.compare(&cells[0]) >= 0; cells = cells[1:] {
			m.add(&cells[0])
		}
		if last := len(m.out) - 1; last < len(dst) || change.compare(&m.out[last]) != 0 {
			m.add(&change.Cell)
		} else if change.Timestamp > m.row {
			change.applyTo(&m.out[last])
			m.noteDeletion(&m.out[last])
		}
	}
	for i := range cells {
		m.add(&cells[i])
	}
	return m.out
}

// merger drops hidden cells. The order of cells brings each deletion before all that it covers.
type merger struct {
	out         []Cell
	row, column int64 // the timestamps up to which the row, and the column in slot, are deleted
	slot        Slot
}

func (m *merger) add(cell *Cell) {
	if cell.Timestamp > m.row && (cell.Slot != m.slot || cell.Path == nil || cell.Timestamp > m.column) {
		m.out = append(m.out, *cell)
		m.noteDeletion(cell)
	}
}

func (m *merger) noteDeletion(cell *Cell) {
	if cell.Slot == DeletionSlot {
		m.row = cell.Timestamp
	} else if cell.State == Deleted && cell.Path == nil {
		m.slot, m.column = cell.Slot, cell.Timestamp
	}
}

// Find returns the cells of a slot.
func Find(cells []Cell, slot Slot) []Cell {
	cells = cells[firstFrom(cells, slot):]
	if len(cells) > 1 && cells[1].Slot != slot {
		cells = cells[:1]
	}
	return cells[:firstFrom(cells, slot+1)]
}

func firstFrom(cells []Cell, slot Slot) int {
	low, high := 0, len(cells)
	for low < high {
		if middle := int(uint(low+high) / 2); cells[middle].Slot < slot {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
