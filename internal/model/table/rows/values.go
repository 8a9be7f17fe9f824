package rows

import (
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// rowValues gives the values of a stored row that is not the static one, and decodes its key only if asked.
type rowValues struct {
	table          *schema.Table
	prefix, suffix []byte
	row            *record.Row
	cells          []Cell

	key   [][]byte
	arena arena
	live  []Cell
}

// stored moves to a row, with all its cells that have a value.
func (v *rowValues) stored(table *schema.Table, key kv.Key, row *record.Row) *rowValues {
	n := prefixLen(key.Bytes)
	return v.with(table, key.Bytes[:n], key.Bytes[n:], row, row.Cells)
}

// with moves to a row, with the cells given.
func (v *rowValues) with(table *schema.Table, prefix, suffix []byte, row *record.Row, cells []Cell) *rowValues {
	v.table, v.prefix, v.suffix, v.row, v.cells, v.key = table, prefix, suffix, row, cells, v.key[:0]
	return v
}

// visibleAt leaves the cells that a read sees at a second, and reports whether there are any.
func (v *rowValues) visibleAt(covered, now int64) bool {
	v.live = append(v.live[:0], v.cells...)
	if v.cells = liveCells(v.table, v.live, covered, now); v.isOutdated(now) {
		v.cells = nil
	}
	return len(v.cells) > 0
}

// of returns the value of a column of one cell.
func (v *rowValues) of(id schema.ColumnID) []byte {
	column := v.table.ColumnByID(id)
	if !column.InPrimaryKey() {
		if cells := record.Find(v.cells, record.SlotOf(id)); len(cells) > 0 && cells[0].HasValue() {
			return cells[0].Value
		}
		return nil
	}
	if len(v.key) == 0 {
		v.arena.reset()
		v.key = appendPartitionValues(v.key, v.table, keyenc.String(v.prefix))
		v.key = appendClustering(v.key, &v.arena, v.table, v.suffix, v.row)
	}
	return v.key[column.Ordinal]
}

func isStatic(key kv.Key) bool { return key.Bytes[prefixLen(key.Bytes)] == staticKind }

// pendingKey returns the key of the pending deletions of a row's partition.
func pendingKey(row kv.Key) kv.Key {
	n := prefixLen(row.Bytes)
	return kv.Key{Space: row.Space, Token: row.Token, Bytes: append(row.Bytes[:n:n], pendingKind)}
}
