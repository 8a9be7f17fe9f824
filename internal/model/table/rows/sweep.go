package rows

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	sweepPeriod = 30 * time.Second
	// restPerWork keeps a few short TTLs in a large table from having it read without pause.
	restPerWork = 9
)

// sweepPeriodically runs until ctx ends. A purge does not wait for the rest after a sweep, but one
// that another node left waits for the next period.
func (s *Store) sweepPeriodically(ctx context.Context) {
	ticker := time.NewTicker(sweepPeriod)
	defer ticker.Stop()
	const failure = "giving back the space of deleted rows failed"
	purging, sweeping := upkeep.NewJob(s.log.Error, failure), upkeep.NewJob(s.log.Error, failure)
	for rested := time.Now().Add(sweepPeriod / 2); ; {
		_ = purging.Run(ctx, s.finishPurges) // each job logs its own
		if start := time.Now(); start.After(rested) {
			_ = sweeping.Run(ctx, s.sweepDue)
			rested = time.Now().Add(restPerWork * time.Since(start))
		}
		select {
		case <-ticker.C:
		case <-s.wake:
		case <-ctx.Done():
			return
		}
	}
}

// Sweep does at once what the background would: it finishes large deletes, gives back the space
// of what has expired or is past its grace, and packs search indexes.
func (s *Store) Sweep(ctx context.Context) error {
	return errors.Join(s.finishPurges(ctx), s.sweepDue(ctx), s.packDue(ctx))
}

func (s *Store) sweepDue(ctx context.Context) error {
	now := s.now().Unix()
	swept := map[note]bool{} // one pass serves all of a bucket's notes that are due
	due := kv.Range(catalog.SweepSpace, 0, nil, keyenc.AppendInt64(nil, now-slackSeconds+1))
	return s.eachNote(ctx, due, func(pair kv.Pair) error {
		n, err := decodeNote(pair.Key.Bytes)
		if err != nil {
			return err
		}
		if n.due = 0; !swept[n] {
			if err := s.sweepBucket(ctx, n, pair.Value, now); err != nil {
				return err
			}
			swept[n] = true
		}
		return s.remove(ctx, pair)
	})
}

func (s *Store) sweepBucket(ctx context.Context, n note, name []byte, now int64) error {
	var last *kv.Key
	_, err := s.inSteps(name, n.space, func(table *schema.Table) (done bool, err error) {
		keys := kv.Span{Space: table.Rows, First: n.bucket, Last: n.bucket | bucketRest}
		if last != nil {
			keys = keys.After(*last)
		}
		switch n.kind {
		case sweepRows:
			last, err = s.rewrite(ctx, table, keys, func(w *writer, key kv.Key, row *record.Row) bool {
				return isUntidy(table, row, now) || w.isOutdated(table, key, row, row.Cells)
			})
			if last == nil && err == nil {
				err = s.scheduleRetention(ctx, table, n.bucket)
			}
		case sweepTombstones:
			keys.Space = table.Tombstones
			last, err = s.dropTombstones(ctx, table, keys, now)
		default:
			err = record.ErrNewer
		}
		return last == nil, err
	})
	return err
}

// dropTombstones deletes those of a page of tombstones that are past their grace, and returns its
// last key, if it has any. The others get a note, in case the grace is not what it was.
func (s *Store) dropTombstones(ctx context.Context, table *schema.Table, keys kv.Span, now int64) (last *kv.Key, err error) {
	for {
		page, _, err := kv.Page(ctx, s.kv, keys, pageRows)
		if err != nil || len(page) == 0 {
			return nil, err
		}
		w := s.newWriter(ctx, &Write{})
		err = w.dropTombstones(table, page, now)
		w.release()
		if !errors.Is(err, kv.ErrConflict) {
			return &page[len(page)-1].Key, err
		}
	}
}

func (w *writer) dropTombstones(table *schema.Table, page []kv.Pair, now int64) error {
	w.notes, w.marks, w.clock = w.notes[:0], w.marks[:0], w.store.now()
	grace := int64(table.Options.GCGrace)
	for _, pair := range page {
		n := prefixLen(pair.Key.Bytes)
		made, err := madeAt(pair.Key.Bytes[n:], pair.Value, &w.old)
		if err != nil {
			return err
		}
		ready := pastGrace(table, made, now)
		if kind := pair.Key.Bytes[n]; ready && kind >= rangeKind {
			// A purge that is not finished works from these.
			pending := kv.Key{Space: table.Rows, Token: pair.Key.Token, Bytes: slices.Concat(pair.Key.Bytes[:n], []byte{pendingKind})}
			item, err := w.store.kv.Get(w.ctx, pending)
			if err != nil {
				return err
			}
			ready = !item.Exists()
		}
		if ready {
			w.batch.Require(pair.Key, pair.Version)
			w.batch.Delete(pair.Key)
		} else {
			w.schedule(table, pair.Key.Token, sweepTombstones, roundUp(made, grace)+grace)
		}
	}
	return w.send()
}

// madeAt returns the second at which a stored tombstone was made. It decodes a dead row into row.
func madeAt(suffix, value []byte, row *record.Row) (int64, error) {
	switch suffix[0] {
	case staticKind, rowKind:
		err := row.Decode(value)
		return lastMade(row.Cells), err
	case rangeKind:
		r, err := record.DecodeRange(nil, value)
		return r.Made, err
	case headerKind:
		var header record.Header
		err := header.Decode(value)
		return header.Until, err
	}
	return 0, record.ErrNewer
}
