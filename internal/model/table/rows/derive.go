package rows

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	// maxTermBytes is how much of a value's key an index entry has. Values that agree that far share a term.
	maxTermBytes = 256
	// maxKeyBytes is Cassandra's limit on a partition key, and on a clustering value.
	maxKeyBytes = math.MaxUint16
)

// derived is an index entry or a view's row.
type derived struct {
	key   kv.Key
	value []byte
	state schema.State // of its index or view
}

// deriver works out what indexes and views hold for a stored row. That depends on the stored cells
// alone and not on the time, so whoever replaces the row can tell exactly what to remove.
type deriver struct {
	arena *arena
	out   []derived
	// oversized is a view that has left the row out because its key there would be too long.
	oversized *schema.Table

	table                    *schema.Table
	key                      kv.Key
	row                      *record.Row
	static                   bool
	partitionKey, clustering [][]byte

	values  rowValues
	viewKey [][]byte
	viewRow record.Row
}

func hasDerived(table *schema.Table) bool { return len(table.Indexes)+len(table.Views) > 0 }

// derive appends what follows from a row that has a value, sorted by key.
func (d *deriver) derive(dst []derived, table *schema.Table, key kv.Key, row *record.Row) []derived {
	n := prefixLen(key.Bytes)
	d.out, d.oversized = dst, nil
	d.table, d.key, d.row, d.static = table, key, row, key.Bytes[n] == staticKind
	d.partitionKey = appendPartitionValues(d.partitionKey[:0], table, keyenc.String(key.Bytes))
	d.clustering = appendClustering(d.clustering[:0], d.arena, table, key.Bytes[n:], row)
	for _, index := range table.Indexes {
		if index.Kind == schema.CQLIndex {
			d.addEntries(index)
		} else if index.Kind == schema.Ordered && !d.static {
			d.addOrderedEntry(index)
		}
	}
	if !d.static {
		for _, view := range table.Views {
			d.addViewRow(view)
		}
	}
	own := d.out[len(dst):]
	slices.SortFunc(own, func(a, b derived) int { return a.key.Compare(b.key) })
	own = slices.CompactFunc(own, func(a, b derived) bool { return sameKey(a.key, b.key) })
	return d.out[:len(dst)+len(own)]
}

// keyValue returns the row's value for a column of the primary key, or nil if it has none.
func (d *deriver) keyValue(column *schema.Column) []byte {
	switch {
	case column.Kind == schema.PartitionKey:
		return d.partitionKey[column.Position]
	case d.static:
		return nil
	}
	return d.clustering[column.Position]
}

func (d *deriver) addEntries(index *schema.Index) {
	column := d.table.ColumnByID(index.Column)
	if column.InPrimaryKey() {
		d.addValue(index, column.Type, d.keyValue(column))
		return
	}
	for _, cell := range record.Find(d.row.Cells, record.SlotOf(column.ID)) {
		switch {
		case !cell.HasValue():
		case cell.Path == nil:
			d.addValue(index, column.Type, cell.Value)
		default:
			d.addElement(index, column.Type, cell.Path, cell.Value)
		}
	}
}

// addValue indexes a value of one cell.
func (d *deriver) addValue(index *schema.Index, t *types.Type, value []byte) {
	switch {
	case value == nil:
	case index.Target == schema.Whole:
		d.addEntry(index, t, nil, value)
	default:
		for parts := t.Parts(value); parts.More(); {
			path, _ := parts.Next()
			element := path
			if t.Kind == types.KindMap {
				element, _ = parts.Next()
			}
			d.addElement(index, t, path, element)
		}
	}
}

func (d *deriver) addElement(index *schema.Index, t *types.Type, path, value []byte) {
	if index.Target == schema.Keys || t.Kind == types.KindSet {
		value = path
	}
	d.addEntry(index, t, path, value)
}

func (d *deriver) addEntry(index *schema.Index, t *types.Type, mapKey, value []byte) {
	entry := appendTerm(d.arena.tail(), index, t, mapKey, value)
	termLen := len(entry)
	entry = d.arena.keep(appendPlace(entry, d.key.Token, d.key.Bytes))
	d.out = append(d.out, derived{
		key:   kv.Key{Space: index.Space, Token: bucketOf(d.key.Token), Bytes: entry},
		value: d.arena.keep(binary.AppendUvarint(d.arena.tail(), uint64(termLen))),
		state: index.State,
	})
}

// appendTerm appends what an index on a column of type t sorts a value by.
func appendTerm(dst []byte, index *schema.Index, t *types.Type, mapKey, value []byte) []byte {
	start := len(dst)
	switch index.Target {
	case schema.Keys:
		t = t.Elems[0]
	case schema.Entries:
		dst = t.Elems[0].AppendKey(dst, mapKey)
		t = t.Elems[1]
	case schema.Values:
		t = t.Elems[len(t.Elems)-1]
	}
	if t.IsString() {
		value = index.Folding.Apply(value)
	}
	dst = t.AppendKey(dst, value)
	return dst[:min(len(dst), start+maxTermBytes)]
}

func (d *deriver) addViewRow(view *schema.Table) {
	marker, ok := d.findViewKey(view)
	if !ok || view.View.Admits != nil && !view.View.Admits(d.partitionKey, d.clustering) {
		return
	}
	clustering := d.viewKey[len(view.PartitionKey):]
	partition := d.arena.keep(types.AppendPartitionKey(d.arena.tail(), d.viewKey[:len(view.PartitionKey)]))
	if len(partition) > maxKeyBytes || slices.ContainsFunc(clustering, func(v []byte) bool { return len(v) > maxKeyBytes }) {
		d.oversized = view
		return
	}
	row := &d.viewRow
	row.Clustering, row.Cells = storedClustering(view, clustering), append(row.Cells[:0], marker)
	for _, cell := range d.row.Cells {
		if cell.HasValue() && d.selects(view, cell.Slot) {
			row.Cells = append(row.Cells, cell)
		}
	}
	if len(row.Cells) > 1 {
		row.Cells[0].Timestamp = row.Cells[1].Timestamp // nothing reads it, and this one takes no room
	}
	key := d.arena.keep(appendSuffix(appendPrefix(d.arena.tail(), partition), view, clustering))
	d.out = append(d.out, derived{
		key:   kv.Key{Space: view.Rows, Token: tokenOf(partition), Bytes: key},
		value: d.arena.keep(row.Append(d.arena.tail())),
		state: view.View.State,
	})
}

// findViewKey sets viewKey, and returns the marker of the view's row. It lasts as long as the regular
// column in the key, or with none, as long as anything in the base row.
func (d *deriver) findViewKey(view *schema.Table) (marker Cell, ok bool) {
	keeps := d.row.Cells
	d.viewKey = d.viewKey[:0]
	for _, column := range view.Columns[:len(view.PartitionKey)+len(view.Clustering)] {
		if base := d.table.ColumnByID(column.ID); base.InPrimaryKey() {
			d.viewKey = append(d.viewKey, d.keyValue(base))
			continue
		}
		if keeps = record.Find(d.row.Cells, record.SlotOf(column.ID)); len(keeps) == 0 || !keeps[0].HasValue() {
			return marker, false
		}
		d.viewKey = append(d.viewKey, keeps[0].Value)
	}
	marker = Cell{Slot: record.MarkerSlot, State: record.Expiring}
	for i := range keeps {
		switch cell := &keeps[i]; {
		case !cell.HasValue() || isDropped(d.table, cell.Slot):
		case cell.State == record.Lasting:
			return Cell{Slot: record.MarkerSlot}, true
		default:
			marker.Expires, ok = max(marker.Expires, cell.Expires), true
		}
	}
	return marker, ok
}

// selects reports whether a view has a base slot as a regular column.
func (d *deriver) selects(view *schema.Table, slot record.Slot) bool {
	id, ok := slot.Column()
	if !ok {
		return false
	}
	if column := view.ColumnByID(id); column != nil {
		return !column.InPrimaryKey()
	}
	return view.View.AllColumns && id >= d.table.NextColumnID // a newer definition has added it to both
}

// stageDerived adds the writes that turn one sorted list into another.
func stageDerived(batch *kv.Batch, before, after []derived) {
	for i := range after {
		d := &after[i]
		for ; len(before) > 0 && before[0].key.Compare(d.key) < 0; before = before[1:] {
			batch.Delete(before[0].key)
		}
		if len(before) > 0 && sameKey(before[0].key, d.key) {
			unchanged := bytes.Equal(before[0].value, d.value)
			if before = before[1:]; unchanged {
				continue
			}
		}
		if d.state != schema.DeleteOnly {
			batch.Set(d.key, d.value)
		}
	}
	for i := range before {
		batch.Delete(before[i].key)
	}
}
