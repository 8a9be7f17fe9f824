package kv

import (
	"context"
	"errors"
	"sync"
)

var batches = sync.Pool{New: func() any { return new(Batch) }}

// Update reads key, lets change fill a batch, and commits it if the key is still as it was read.
// After a conflict it runs change again on an empty batch, so a change that adds preconditions of
// its own must check them itself and return an error for one that will never hold.
// If change adds nothing, nothing is committed and the time is the store's present one.
// The commit is not synced.
func Update(ctx context.Context, s Store, locks *Locks, key Key, change func(Item, *Batch) error) (Time, error) {
	if err := locks.Lock(ctx, key); err != nil {
		return 0, err
	}
	defer locks.Unlock(key)
	batch := batches.Get().(*Batch)
	defer func() {
		batch.Reset()
		batches.Put(batch)
	}()
	for {
		item, err := s.Get(ctx, key)
		if err != nil {
			return 0, err
		}
		if err := change(item, batch); err != nil {
			return 0, err
		}
		if batch.Empty() {
			return s.Now(), nil
		}
		batch.Require(key, item.Version)
		at, err := s.Commit(ctx, batch)
		if !errors.Is(err, ErrConflict) {
			return at, err
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		batch.Reset()
	}
}
