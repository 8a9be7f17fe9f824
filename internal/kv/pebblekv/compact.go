package pebblekv

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

// deletedShare makes a space worth compacting once one in this many of its records is deleted, so
// that the work is in proportion to the deletes.
const deletedShare = 4

// deletes counts each space's deleted keys. Pebble compacts only when writes fill its memtables, so
// a store that falls quiet would keep their room for good.
type deletes struct {
	mu      sync.Mutex
	bySpace map[kv.Space]uint64

	// These belong to the goroutine that compacts.
	weighed map[kv.Space]uint64 // counts that were too low
	last    time.Time           // when it last found deletes
	flushed uint64              // how far Pebble had flushed at its last look
}

func (d *deletes) init() { d.bySpace, d.weighed = map[kv.Space]uint64{}, map[kv.Space]uint64{} }

func (d *deletes) note(writes []kv.Write) {
	first := slices.IndexFunc(writes, func(w kv.Write) bool { return w.Delete })
	if first < 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := first; i < len(writes); i++ {
		if writes[i].Delete {
			d.bySpace[writes[i].Key.Space]++
		}
	}
}

func (d *deletes) take() map[kv.Space]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	counts := maps.Clone(d.bySpace)
	clear(d.bySpace)
	return counts
}

// A store that has had no commit for quietTime flushes, if that empties 1/quietShare of a memtable.
const (
	quietTime  = time.Second
	quietShare = 8
)

// flushIfWorthIt moves what a burst of writes left into tables, where neighbouring keys lie side by
// side. In a memtable each step of a seek or a scan is a cache miss.
func (s *Store) flushIfWorthIt() error {
	if int64(s.db.Metrics().WAL.Size)*quietShare < memtableBytes(s.options.CacheBytes) {
		return nil
	}
	defer s.haltOnPanic()
	_, err := s.db.AsyncFlush()
	return err
}

// compactIfQuiet compacts the spaces that have many deleted keys, unless Pebble has flushed since the last
// call and the disk has room.
func (s *Store) compactIfQuiet(ctx context.Context) error {
	d := &s.deletes
	defer func() { d.flushed = s.unflushed.flushed.Load() }()
	short := s.room.short.Load()
	if d.flushed != s.unflushed.flushed.Load() && !short {
		return nil
	}
	counts := d.take()
	if len(counts) > 0 {
		d.last = time.Now()
	}
	// A flush also makes Pebble look at blob files that have since become old enough to rewrite.
	if short && time.Since(d.last) < 2*tidyPeriod {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	for space, count := range counts {
		count += d.weighed[space]
		delete(d.weighed, space)
		records, cuts, err := s.tablesOf(space)
		if err != nil {
			return err
		}
		if records == 0 {
			continue
		}
		if count*deletedShare < records {
			d.weighed[space] = count
			continue
		}
		// Going a table at a time lets Pebble's own compactions in, should writes come back.
		for i := range len(cuts) - 1 {
			if err := s.db.Compact(ctx, cuts[i], cuts[i+1], false); err != nil {
				return err
			}
		}
	}
	return nil
}

// tablesOf estimates how many of a space's values are in Pebble's tables. The cuts are the space's
// bounds, and between them the start of each table on the deepest level.
func (s *Store) tablesOf(space kv.Space) (records uint64, cuts [][]byte, err error) {
	lower, upper := bounds(kv.Whole(space))
	levels, err := s.db.SSTables(pebble.WithKeyRangeFilter(lower, upper), pebble.WithProperties(), pebble.WithApproximateSpanBytes())
	var deepest []pebble.SSTableInfo
	for _, level := range levels {
		for _, table := range level {
			share := float64(table.ApproximateSpanBytes) / float64(table.Size)
			records += uint64(share * float64(table.Properties.NumEntries-table.Properties.NumDeletions))
			deepest = level
		}
	}
	cuts = [][]byte{lower, upper}
	for _, table := range deepest {
		if start := table.Smallest.UserKey; bytes.Compare(start, lower) > 0 {
			cuts = append(cuts, start)
		}
	}
	slices.SortFunc(cuts, bytes.Compare) // the tables of level 0 overlap
	return records, slices.CompactFunc(cuts, bytes.Equal), err
}
