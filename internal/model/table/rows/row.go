package rows

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// Cell is a column's value, or one element or field of it.
type Cell = record.Cell

// Row is a live row, as it is at the time of its read.
type Row struct {
	// Partition is the serialized key, and Token its Murmur3 token.
	Partition []byte
	Token     int64
	// PartitionKey and Clustering have a value for each such column.
	PartitionKey, Clustering [][]byte
	// First marks the first row that a read visits in a partition, unless it resumed inside it.
	First bool
	// StaticOnly marks a partition's static cells with no row: clustering and regular columns are null.
	StaticOnly bool

	suffix        []byte
	static, cells []Cell // only live ones
	values        arena
}

// Value returns the value of any column of the table, or nil for null.
func (r *Row) Value(column *schema.Column) []byte {
	switch {
	case column.Kind == schema.PartitionKey:
		return r.PartitionKey[column.Position]
	case column.Kind == schema.Clustering && r.StaticOnly:
		return nil
	case column.Kind == schema.Clustering:
		return r.Clustering[column.Position]
	}
	cells := r.Cells(column)
	switch {
	case len(cells) == 0:
		return nil
	case cells[0].Path == nil:
		return cells[0].Value
	}
	return r.values.keep(appendAssembled(r.values.tail(), column.Type, cells))
}

// Element returns a map's value for a key, or a set's element that equals it, or nil. It does not
// put a collection of several cells together.
func (r *Row) Element(column *schema.Column, key []byte) []byte {
	t := column.Type
	if !t.MultiCell() {
		return t.Lookup(r.Value(column), key)
	}
	cells := r.Cells(column)
	at, found := slices.BinarySearchFunc(cells, key, func(cell Cell, key []byte) int { return t.Elems[0].Compare(cell.Path, key) })
	switch {
	case !found:
		return nil
	case t.Kind == types.KindSet:
		return cells[at].Path
	}
	return cells[at].Value
}

// Cells returns the live cells of a static or regular column: at most one, unless it is a column of several.
func (r *Row) Cells(column *schema.Column) []Cell {
	if column.Kind == schema.Static {
		return record.Find(r.static, record.SlotOf(column.ID))
	}
	return record.Find(r.cells, record.SlotOf(column.ID))
}

// AppendCells appends copies of the row's marker and live regular cells, for [Mutation.Cells].
// With static set, it appends those of the static cells instead.
func (r *Row) AppendCells(dst []Cell, static bool) []Cell {
	cells := r.cells
	if static {
		cells = r.static
	}
	for _, cell := range cells {
		cell.Path, cell.Value = bytes.Clone(cell.Path), bytes.Clone(cell.Value)
		dst = append(dst, cell)
	}
	return dst
}

// AppendPosition appends the row's place, for [Query.After].
func (r *Row) AppendPosition(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(r.Partition))), r.Partition...)
	return append(dst, r.suffix...)
}

func cutPosition(position []byte) (partition, suffix []byte, ok bool) {
	n, width := binary.Uvarint(position)
	if width <= 0 || n >= uint64(len(position)-width) {
		return nil, nil, false
	}
	partition, suffix = position[width:][:n], position[width:][n:]
	return partition, suffix, suffix[0] == rowKind || suffix[0] == staticKind
}

func appendAssembled(dst []byte, t *types.Type, cells []Cell) []byte {
	if t.Kind == types.KindUser {
		for field := range t.Elems {
			var value []byte
			if len(cells) > 0 && int(binary.BigEndian.Uint16(cells[0].Path)) == field {
				value, cells = cells[0].Value, cells[1:]
			}
			dst = types.AppendValue(dst, value)
		}
		return dst
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(cells)))
	for i := range cells {
		if t.Kind != types.KindList {
			dst = types.AppendValue(dst, cells[i].Path)
		}
		if t.Kind != types.KindSet {
			dst = types.AppendValue(dst, cells[i].Value)
		}
	}
	return dst
}

// liveCells filters a row's cells in place. It leaves none if the row is not live.
func liveCells(table *schema.Table, cells []Cell, covered, now int64) []Cell {
	n := 0
	for i := range cells {
		if cell := &cells[i]; cell.LiveAt(now) && cell.Timestamp > covered && !isDropped(table, cell.Slot) {
			if n < i {
				cells[n] = *cell
			}
			n++
		}
	}
	if table.View != nil && n > 0 && cells[0].Slot != record.MarkerSlot {
		return nil // a view's row lives exactly as long as its marker
	}
	return cells[:n]
}

// isDropped is false of a column that a newer definition added, whose cells must be kept.
func isDropped(table *schema.Table, slot record.Slot) bool {
	if len(table.Dropped) == 0 {
		return false
	}
	id, ok := slot.Column()
	return ok && id < table.NextColumnID && table.ColumnByID(id) == nil
}
