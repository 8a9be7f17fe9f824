package object

import (
	"context"
	"iter"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// tombstoneLife is how long a lone engine keeps a tombstone, which is Riak's default.
	tombstoneLife = 3 * time.Second
	// reapPeriod is how often it looks for those that another node, now dead, left behind.
	reapPeriod = 10 * time.Minute
)

// Tombstones yields the keys that were deleted before a time and have not been forgotten. It reads no others.
func (e *Engine) Tombstones(ctx context.Context, before time.Time) iter.Seq2[ID, error] {
	return func(yield func(ID, error) bool) {
		where, err := e.spaces(ctx)
		if err != nil {
			yield(ID{}, err)
			return
		}
		start := []byte{tombstoneEntry}
		end := keyenc.AppendInt64([]byte{tombstoneEntry}, before.UnixMicro())
		for part := range parts {
			for pair, err := range pages(ctx, e.store, kv.Range(where.entries, partToken(part), start, end)) {
				var id ID
				if err == nil {
					id, err = ParseID(pair.Key.Bytes[min(len(end), len(pair.Key.Bytes)):])
				}
				if !yield(id, err) || err != nil {
					return
				}
			}
		}
	}
}

func (e *Engine) reapWhenDue(ctx context.Context) {
	job := upkeep.NewJob(e.options.Logger.Warn, "reaping Riak's tombstones")
	for upkeep.Sleep(ctx, tombstoneLife) == nil {
		var left bool
		err := job.Run(ctx, func(ctx context.Context) (err error) {
			left, err = e.reap(ctx)
			return err
		})
		if err == nil && left {
			continue
		}
		select {
		case <-ctx.Done():
		case <-e.buried:
		case <-time.After(reapPeriod):
		}
	}
}

// reap forgets the tombstones that are old enough, and reports whether there are younger ones.
func (e *Engine) reap(ctx context.Context) (left bool, err error) {
	now := e.options.Now()
	for id, err := range e.Tombstones(ctx, now.Add(tombstoneLife)) {
		if err == nil {
			_, err = e.change(ctx, id, false, func(s stored) (stored, error) {
				if s.Tombstone() && s.buriedAt() <= now.Add(-tombstoneLife).UnixMicro() {
					return stored{}, nil
				}
				left = left || s.Tombstone()
				return s, nil
			})
		}
		if err != nil {
			return false, err
		}
	}
	return left, nil
}

// buriedAt returns the time of a tombstone.
func (s State) buriedAt() int64 {
	if len(s.facts) == 0 {
		return 0
	}
	return newest(s.facts).written()
}
