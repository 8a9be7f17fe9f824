package rows

import (
	"bytes"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// MaxRowBytes is the most that one row may take when stored, with all its collections.
const MaxRowBytes = 32 << 20

// rowState is what a commit knows of one row. It is among the rows while any cell has a value, and
// among the tombstones, under the same key, once none has.
type rowState struct {
	partition  int
	targets    []target
	live, dead kv.Item
}

func (r *rowState) deadKey() kv.Key {
	t := &r.targets[0]
	return kv.Key{Space: t.table.Tombstones, Token: t.key.Token, Bytes: t.key.Bytes}
}

func (r *rowState) decode(row *record.Row) error {
	switch {
	case r.live.Exists():
		return row.Decode(r.live.Value)
	case r.dead.Exists():
		return row.Decode(r.dead.Value)
	}
	row.Reset()
	return nil
}

// stageRow merges a row's mutations into it, and writes it with all that derives from it.
func (w *writer) stageRow(r *rowState) error {
	p, t := &w.partitions[r.partition], &r.targets[0]
	covered, err := w.covering(p, t.suffix())
	if err != nil {
		return err
	}
	if err := r.decode(&w.old); err != nil {
		return err
	}
	before := w.old.Cells
	if covered != record.Never {
		w.visible = record.Merge(w.visible[:0], before, nil, covered)
		before = w.visible
	}
	if w.isOutdated(p.table, t.key, &w.old, before) {
		before = nil
	}
	if w.share != nil {
		if before, err = w.expect(r, before); err != nil {
			return err
		}
	}
	if err := w.buildChanges(r, before); err != nil {
		return err
	}
	if w.share != nil {
		if err := w.supersede(p.table, before, covered); err != nil {
			return err
		}
	}
	if err := checkIndexedSizes(p.table, w.builder.changes); err != nil {
		return err
	}
	cells := record.Merge(w.merged.Cells[:0], before, w.builder.changes, max(covered, p.fresh.Covering(t.suffix())))
	w.merged.Cells = tidy(p.table, cells, w.clock.Unix())
	if len(p.table.Filling) > 0 && t.suffix()[0] == rowKind {
		w.merged.Cells = fill(p.table, w.merged.Cells)
	}
	if w.isOutdated(p.table, t.key, &w.merged, w.merged.Cells) {
		w.merged.Cells = w.merged.Cells[:0]
	}

	var stored []byte
	if w.merged.HasValue() {
		stored, err = w.stageLive(r)
	} else {
		w.stageDead(p, r)
	}
	if err != nil || !hasDerived(p.table) {
		return err
	}
	return w.stageDerivedOf(r, stored)
}

// stageDerivedOf turns what derives from the old row into what derives from the merged one,
// which is stored as given, or not at all.
func (w *writer) stageDerivedOf(r *rowState, stored []byte) error {
	t, live := &r.targets[0], stored != nil
	w.before, w.after = w.before[:0], w.after[:0]
	var wasOversized *schema.Table
	if r.live.Exists() {
		w.before = w.deriver.derive(w.before, t.table, t.key, &w.old)
		wasOversized = w.deriver.oversized
	}
	if live {
		w.after = w.deriver.derive(w.after, t.table, t.key, &w.merged)
		if view := w.deriver.oversized; view != nil && wasOversized == nil && len(w.builder.changes) > 0 {
			return cqlerr.Invalid("The row's key in view %s would be longer than maximum of %d bytes", view.Name, maxKeyBytes)
		}
	}
	stageDerived(&w.batch, w.before, w.after)
	for _, index := range t.table.Indexes {
		switch {
		case t.suffix()[0] != rowKind:
		case index.Unique:
			w.noteClaims(r, index, stored)
		case index.Searches():
			w.stageTerms(r, index, live)
		}
	}
	return nil
}

// buildChanges leaves the cells that the mutations write in the builder.
func (w *writer) buildChanges(r *rowState, before []Cell) error {
	b := &w.builder
	b.start(before, w.clock.UnixMicro())
	w.merged.Clustering = w.old.Clustering
	static := r.targets[0].suffix()[0] == staticKind
	for i := range r.targets {
		t := &r.targets[i]
		m := t.mutation
		if m == nil {
			continue
		}
		b.timestamp, b.now, b.ttl = w.timestampOf(m), w.write.Now, m.TTL
		if m.Kind != Update {
			b.add(record.DeletionSlot, nil, nil, nil)
		} else if m.Marker && !static {
			b.add(record.MarkerSlot, nil, nil, noValue)
		}
		if !static && (!r.live.Exists() || len(w.merged.Clustering) == 0) {
			w.merged.Clustering = storedClustering(t.table, m.Clustering)
		}
		for j := range m.Ops {
			if op := &m.Ops[j]; (op.Column.Kind == schema.Static) == static {
				if err := b.apply(op); err != nil {
					return err
				}
			}
		}
		w.addCells(t, static)
		if m.TTL > 0 {
			w.schedule(t.table, t.key.Token, sweepRows, roundUp(b.now+int64(m.TTL), int64(m.TTL)))
		}
	}
	return nil
}

// addCells adds those of a mutation's [Mutation.Cells] that belong to the static row, or the others.
func (w *writer) addCells(t *target, static bool) {
	for _, cell := range t.mutation.Cells {
		column, change := columnOf(t.table, &cell), record.Change{Cell: cell}
		if staticColumn(column) != static {
			continue
		}
		if column != nil {
			change.Type = column.Type
		}
		if w.builder.changes = append(w.builder.changes, change); cell.State == record.Expiring {
			w.schedule(t.table, t.key.Token, sweepRows, roundUp(cell.Expires, cell.Expires-w.write.Now))
		}
	}
}

// checkIndexedSizes refuses the values that Cassandra's legacy indexes do, although ours could hold them.
func checkIndexedSizes(table *schema.Table, changes []record.Change) error {
	for _, index := range table.Indexes {
		for i := 0; i < len(changes) && !index.StorageAttached && index.Kind == schema.CQLIndex; i++ {
			change := &changes[i]
			if change.Slot != record.SlotOf(index.Column) || !change.HasValue() {
				continue
			}
			size := len(change.Value)
			if index.Target == schema.Keys || change.Path != nil && change.Type.Kind == types.KindSet {
				size = len(change.Path)
			} else if index.Target == schema.Entries {
				size += len(change.Path)
			}
			if size > maxKeyBytes {
				return cqlerr.Invalid("Cannot index value of size %d for index %s on %s.%s(%s) (maximum allowed size=%d)",
					size, index.Name, table.Keyspace, table.Name, table.ColumnByID(index.Column).Name, maxKeyBytes)
			}
		}
	}
	return nil
}

// tidy gives back, in place, the values that have expired, the tombstones that are past their grace,
// and the cells of dropped columns.
func tidy(table *schema.Table, cells []Cell, now int64) []Cell {
	kept := cells[:0]
	for i := range cells {
		cell := &cells[i]
		if cell.State == record.Expiring && cell.Expires <= now {
			cell.State, cell.Value = record.Expired, nil
		}
		if (cell.HasValue() || !pastGrace(table, cell.Expires, now)) && !isDropped(table, cell.Slot) {
			kept = append(kept, *cell)
		}
	}
	return kept
}

// isUntidy reports whether tidy would change a row.
func isUntidy(table *schema.Table, row *record.Row, now int64) bool {
	for i := range row.Cells {
		cell := &row.Cells[i]
		if cell.HasValue() && !cell.LiveAt(now) || !cell.HasValue() && pastGrace(table, cell.Expires, now) || isDropped(table, cell.Slot) {
			return true
		}
	}
	return false
}

func (w *writer) stageLive(r *rowState) (stored []byte, err error) {
	value := w.arena.keep(w.merged.Append(w.arena.tail()))
	if len(value) > MaxRowBytes && len(value) > len(r.live.Value) && len(w.builder.changes) > 0 {
		return nil, cqlerr.Invalid("The row is too large: it would take %d bytes, and may take %d", len(value), MaxRowBytes)
	}
	if !bytes.Equal(value, r.live.Value) {
		w.batch.Set(r.targets[0].key, value)
	}
	if r.dead.Exists() {
		w.batch.Delete(r.deadKey())
	}
	return value, nil
}

func (w *writer) stageDead(p *partitionState, r *rowState) {
	if r.live.Exists() {
		w.batch.Delete(r.targets[0].key)
	}
	if len(w.merged.Cells) == 0 {
		if r.dead.Exists() {
			w.batch.Delete(r.deadKey())
		}
		return
	}
	dead := record.Row{Cells: w.merged.Cells}
	if value := w.arena.keep(dead.Append(w.arena.tail())); !bytes.Equal(value, r.dead.Value) {
		w.batch.Set(r.deadKey(), value)
		p.header.DeadRows = true
		w.noteTombstone(p, lastMade(dead.Cells))
	}
}

// lastMade returns the second at which the last of a dead row's tombstones was made.
func lastMade(cells []Cell) (made int64) {
	for i := range cells {
		made = max(made, cells[i].Expires)
	}
	return made
}
