package rows

import (
	"bytes"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// partitionState is what a commit knows of one partition. Every commit requires the header to be
// unchanged, and every range or partition delete rewrites it, so no write can miss one.
type partitionState struct {
	table   *schema.Table
	token   kv.Token
	prefix  []byte
	deletes []target // of ranges, or of it all

	stored, header record.Header
	fresh          record.Ranges // what this commit deletes
	// next is the first stored range that ends after the row last asked about, if sought is set.
	// It has no End if there is none.
	next   record.Range
	sought bool
}

func (p *partitionState) deletesRanges() bool { return len(p.fresh) > 0 }

func (w *writer) tombstoneKey(p *partitionState, suffix ...byte) kv.Key {
	return kv.Key{Space: p.table.Tombstones, Token: p.token, Bytes: w.arena.join(p.prefix, suffix...)}
}

func (w *writer) rangeKey(p *partitionState, end []byte) kv.Key {
	key := append(append(append(w.arena.tail(), p.prefix...), rangeKind), end...)
	return kv.Key{Space: p.table.Tombstones, Token: p.token, Bytes: w.arena.keep(key)}
}

func (w *writer) read() (err error) {
	if len(w.keys) > 0 {
		w.items, err = w.from.MultiGet(w.ctx, w.keys, w.items[:0])
	}
	return err
}

// fetch reads w.keys into w.items, and requires them to stay as they are.
func (w *writer) fetch() error {
	if err := w.read(); err != nil {
		return err
	}
	for i, key := range w.keys {
		w.batch.Require(key, w.items[i].Version)
	}
	return nil
}

// load reads the rows and their partitions' headers, and then the tombstones that those speak of.
// A table with no clustering columns has no headers, so its tombstones come in the first trip.
func (w *writer) load() error {
	w.keys = w.keys[:0]
	for i := range w.rows {
		r := &w.rows[i]
		if w.keys = append(w.keys, r.targets[0].key); len(r.targets[0].table.Clustering) == 0 {
			w.keys = append(w.keys, r.deadKey())
		}
	}
	for i := range w.partitions {
		if p := &w.partitions[i]; len(p.table.Clustering) > 0 {
			w.keys = append(w.keys, w.tombstoneKey(p, headerKind))
		}
	}
	if err := w.read(); err != nil {
		return err
	}
	next := 0
	take := func(required bool) kv.Item {
		if required {
			w.batch.Require(w.keys[next], w.items[next].Version)
		}
		next++
		return w.items[next-1]
	}
	for i := range w.rows {
		r := &w.rows[i]
		if r.live, r.dead = take(true), (kv.Item{}); len(r.targets[0].table.Clustering) == 0 {
			// A row that stays live has no tombstone. With one key to check, a store can do so as it writes.
			r.dead = take(!r.live.Exists())
		}
	}
	for i := range w.partitions {
		p := &w.partitions[i]
		var header kv.Item
		if len(p.table.Clustering) > 0 {
			header = take(true)
		}
		if err := p.reset(header); err != nil {
			return err
		}
	}
	return w.loadDeadRows()
}

func (p *partitionState) reset(header kv.Item) (err error) {
	if p.stored = record.NoHeader; header.Exists() {
		err = p.stored.Decode(header.Value)
	}
	p.header, p.fresh, p.sought = p.stored, nil, false
	return err
}

func (w *writer) loadDeadRows() error {
	mayBeDead := func(r *rowState) bool { return !r.live.Exists() && w.partitions[r.partition].stored.DeadRows }
	w.keys = w.keys[:0]
	for i := range w.rows {
		if r := &w.rows[i]; mayBeDead(r) {
			w.keys = append(w.keys, r.deadKey())
		}
	}
	if err := w.fetch(); err != nil {
		return err
	}
	items := w.items
	for i := range w.rows {
		if r := &w.rows[i]; mayBeDead(r) {
			r.dead, items = items[0], items[1:]
		}
	}
	return nil
}

// covering returns the timestamp up to which stored deletions cover a row. Rows must be asked about in order.
func (w *writer) covering(p *partitionState, suffix []byte) (int64, error) {
	if !p.stored.Ranges || suffix[0] == staticKind {
		return p.stored.Deleted, nil
	}
	if !p.sought || p.next.End != nil && bytes.Compare(p.next.End, suffix) <= 0 {
		p.next, p.sought = record.Range{}, true
		err := w.scanRanges(p, suffix, func(r record.Range) bool {
			p.next = r
			return false
		})
		if err != nil {
			return 0, err
		}
	}
	if p.next.End == nil || bytes.Compare(p.next.Start, suffix) > 0 {
		return p.stored.Deleted, nil
	}
	return max(p.stored.Deleted, p.next.Timestamp), nil
}

// scanRanges visits the stored ranges that end after a suffix, until visit returns false.
func (w *writer) scanRanges(p *partitionState, suffix []byte, visit func(record.Range) bool) error {
	start := w.arena.join(w.rangeKey(p, suffix).Bytes, 0)
	for pair, err := range w.from.Scan(w.ctx, kv.Range(p.table.Tombstones, p.token, start, w.arena.join(p.prefix, rangeKind+1))) {
		if err != nil {
			return err
		}
		r, err := record.DecodeRange(w.arena.clone(pair.Key.Bytes[len(p.prefix)+1:]), w.arena.clone(pair.Value))
		if err != nil || !visit(r) {
			return err
		}
	}
	return nil
}

// stageDeletes records the range and partition deletes. Another node may be adding a row under them
// this moment, so the rows are left to a purge that starts once the header has changed.
func (w *writer) stageDeletes(p *partitionState) error {
	if len(p.deletes) == 0 {
		return nil
	}
	var ranges []record.Range
	for _, t := range p.deletes {
		r := w.rangeOf(t.mutation)
		r.Timestamp, r.Made = w.timestampOf(t.mutation), w.write.Now
		if t.mutation.Kind == DeletePartition {
			p.header.Deleted = max(p.header.Deleted, r.Timestamp)
		}
		if bytes.Compare(r.Start, r.End) < 0 && r.Timestamp > p.stored.Deleted {
			ranges = append(ranges, r)
		}
	}
	if p.fresh = record.Flatten(ranges); len(p.fresh) == 0 {
		return nil
	}
	w.noteTombstone(p, w.write.Now)
	newer := slices.DeleteFunc(slices.Clone(p.fresh), func(r record.Range) bool { return r.Timestamp <= p.header.Deleted })
	if err := w.stageRanges(p, newer); err != nil {
		return err
	}
	return w.stagePending(p)
}

// stageRanges lays ranges over the stored ones that they touch.
func (w *writer) stageRanges(p *partitionState, ranges record.Ranges) error {
	var touched record.Ranges
	for i := 0; i < len(ranges) && p.stored.Ranges; i++ {
		from, end := ranges[i].Start, ranges[i].End
		if n := len(touched); n > 0 && bytes.Compare(touched[n-1].End, from) > 0 {
			from = touched[n-1].End
		}
		err := w.scanRanges(p, from, func(r record.Range) bool {
			if bytes.Compare(r.Start, end) >= 0 {
				return false
			}
			touched = append(touched, r)
			return bytes.Compare(r.End, end) < 0
		})
		if err != nil {
			return err
		}
	}
	for _, r := range record.Overlay(touched, ranges) {
		for ; len(touched) > 0 && bytes.Compare(touched[0].End, r.End) <= 0; touched = touched[1:] {
			if !bytes.Equal(touched[0].End, r.End) {
				w.batch.Delete(w.rangeKey(p, touched[0].End))
			}
		}
		w.batch.Set(w.rangeKey(p, r.End), w.arena.keep(r.Append(w.arena.tail())))
		p.header.Ranges = true
	}
	return nil
}

// stagePending tells readers of the new deletions, and leaves a note for whoever must finish the purge.
func (w *writer) stagePending(p *partitionState) error {
	key := p.deletes[0].key
	w.keys = append(w.keys[:0], key)
	if err := w.fetch(); err != nil {
		return err
	}
	pending, err := record.DecodeRanges(w.items[0].Value)
	if err != nil {
		return err
	}
	w.batch.Set(key, record.Overlay(pending, p.fresh).Append(nil))
	w.batch.Set(purgeKey(p.table, p.token, p.prefix), appendName(nil, p.table))
	return nil
}

// noteTombstone makes the header outlast a tombstone that was made at a second, and has both swept.
// The time is rounded up, so that few row deletes have to write the header.
func (w *writer) noteTombstone(p *partitionState, made int64) {
	grace := int64(p.table.Options.GCGrace)
	p.header.Until = max(p.header.Until, roundUp(made, grace))
	w.schedule(p.table, p.token, sweepTombstones, roundUp(made, grace)+grace)
}

func (w *writer) stageHeader(p *partitionState) {
	if len(p.table.Clustering) > 0 && (p.header != p.stored || p.deletesRanges()) {
		w.batch.Set(w.tombstoneKey(p, headerKind), w.arena.keep(p.header.Append(w.arena.tail())))
	}
}
