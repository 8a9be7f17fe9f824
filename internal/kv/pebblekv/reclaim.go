package pebblekv

import (
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

// A range tombstone slows every read until its memtable is flushed, and each new one makes Pebble
// sort them all again. So a span of up to this many keys is deleted, or sized, key by key.
const (
	smallSpanKeys  = 1024
	smallSpanBytes = 4 << 20
)

// smallSpan calls visit with the pairs of a span, and reports whether it was small enough to
// visit them all. The size is that of those visited.
func (s *Store) smallSpan(ctx context.Context, span kv.Span, visit func(kv.Pair)) (size int64, small bool, err error) {
	count := 0
	for pair, err := range s.Scan(ctx, span) {
		if err != nil || count == smallSpanKeys || size > smallSpanBytes {
			return size, false, err
		}
		visit(pair)
		count++
		size += int64(keyHeadBytes + len(pair.Key.Bytes) + versionBytes + len(pair.Value))
	}
	return size, true, nil
}

// Reclaim implements [kv.Store].
func (s *Store) Reclaim(ctx context.Context, span kv.Span) error {
	var batch kv.Batch
	_, small, err := s.smallSpan(ctx, span, func(pair kv.Pair) { batch.Delete(pair.Key.Clone()) })
	if err != nil {
		return err
	}
	if small {
		_, err := s.Commit(ctx, &batch)
		return err
	}
	lower, upper := bounds(span)
	defer s.haltOnPanic()
	if err := s.db.DeleteRange(lower, upper, pebble.NoSync); err != nil {
		return err
	}
	// The flush gives the disk its room back, and leaves no tombstone where s.unflushed cannot see it.
	if err := s.db.Flush(); err != nil {
		return err
	}
	s.hot.forget(span)
	return nil
}

// Size implements [kv.Store]. Pebble's estimate leaves out what is not flushed yet, so a small
// span is counted, and a large one is no smaller than its start.
func (s *Store) Size(ctx context.Context, span kv.Span) (int64, error) {
	counted, small, err := s.smallSpan(ctx, span, func(kv.Pair) {})
	if err != nil || small {
		return counted, err
	}
	flushed, err := s.db.EstimateDiskUsage(bounds(span))
	return max(counted, int64(flushed)), err
}
