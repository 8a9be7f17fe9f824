package catalog

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
)

// The fixed spaces. Their numbers are part of the stored format: add new ones at the end.
const (
	counterSpace = kv.FirstSpace + iota
	definitionSpace
	garbageSpace
	// SessionSpace holds the records of retryable writes.
	SessionSpace
	// SweepSpace, PurgeSpace and BuildSpace hold the notes of background work on tables.
	SweepSpace
	PurgeSpace
	BuildSpace
	// RingSpace holds what a member of a ring knows of it.
	RingSpace
)

// MigrationSpace holds the progress of a copy into the store. The space after it is package cluster's.
const MigrationSpace = cluster.Space - 1

// spacesPerBlock is how many numbers one synced commit reserves.
const spacesPerBlock = 256

// counterKey holds the first space that nobody has reserved.
var counterKey = kv.Key{Space: counterSpace}

type spaceAllocator struct {
	mu        sync.Mutex
	next, end kv.Space
	locks     kv.Locks
}

// NewSpace returns a space that has never been handed out, to any model. Put it in a definition
// before writing to it, or a crash leaves its keys with no owner. It may be called within a Change.
func (c *Catalog[T]) NewSpace(ctx context.Context) (kv.Space, error) {
	a := &c.spaces
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next == a.end {
		var first kv.Space
		_, err := kv.Update(ctx, c.store, &a.locks, counterKey, func(item kv.Item, batch *kv.Batch) (err error) {
			first, err = decodeCounter(item)
			batch.Set(counterKey, binary.BigEndian.AppendUint64(nil, uint64(first+spacesPerBlock)))
			return err
		})
		if err == nil {
			err = c.store.Sync(ctx)
		}
		if err != nil {
			return 0, fmt.Errorf("reserve spaces: %w", err)
		}
		a.next, a.end = first, first+spacesPerBlock
	}
	a.next++
	return a.next - 1, nil
}

// isSpare reports whether a space is reserved here and has not been handed out.
func (a *spaceAllocator) isSpare(space kv.Space) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.next <= space && space < a.end
}

func decodeCounter(item kv.Item) (kv.Space, error) {
	if !item.Exists() {
		return kv.FirstDataSpace, nil
	}
	if len(item.Value) != spaceBytes {
		return 0, errDamaged
	}
	return kv.Space(binary.BigEndian.Uint64(item.Value)), nil
}

// SpaceLimit returns a number above every space that has been handed out.
func SpaceLimit(ctx context.Context, from kv.Reader) (kv.Space, error) {
	counter, err := from.Get(ctx, counterKey)
	if err != nil {
		return 0, err
	}
	return decodeCounter(counter)
}

// IsEmpty reports whether no model has a definition.
func IsEmpty(ctx context.Context, from kv.Reader) (bool, error) {
	for _, err := range from.Scan(ctx, kv.Whole(definitionSpace)) {
		return false, err
	}
	return true, nil
}

// Orphans returns the spaces that hold keys but are neither in a definition of any model nor
// waiting to be reclaimed. There are none unless something is wrong.
func (c *Catalog[T]) Orphans(ctx context.Context) ([]kv.Space, error) {
	return orphans(ctx, c.store, c.spaces.isSpare)
}

// Orphans is [Catalog.Orphans] for a store that nothing is writing to.
func Orphans(ctx context.Context, store kv.Store) ([]kv.Space, error) {
	return orphans(ctx, store, func(kv.Space) bool { return false })
}

func orphans(ctx context.Context, store kv.Store, isSpare func(kv.Space) bool) ([]kv.Space, error) {
	snapshot, err := store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	owned, err := ownedSpaces(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	end, err := SpaceLimit(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	var orphans []kv.Space
	// Each start reserves spaces that it never uses, so a store that can pass over them is much quicker.
	skipper, canSkip := store.(interface {
		NextSpace(kv.Space) (kv.Space, error)
	})
	for space := kv.FirstDataSpace; space < end; space++ {
		if canSkip {
			if space, err = skipper.NextSpace(space); err != nil || space >= end {
				return orphans, err
			}
		}
		if owned[space] || isSpare(space) {
			continue
		}
		for _, err := range snapshot.Scan(ctx, kv.Whole(space)) {
			if err != nil {
				return nil, err
			}
			orphans = append(orphans, space)
			break
		}
	}
	return orphans, nil
}

func ownedSpaces(ctx context.Context, from kv.Reader) (map[kv.Space]bool, error) {
	owned := map[kv.Space]bool{}
	for pair, err := range from.Scan(ctx, kv.Whole(definitionSpace)) {
		if err != nil {
			return nil, err
		}
		spaces, _, err := decodeRecord(pair.Value)
		if err != nil {
			return nil, err
		}
		for _, space := range spaces {
			owned[space] = true
		}
	}
	for pair, err := range from.Scan(ctx, kv.Whole(garbageSpace)) {
		if err != nil {
			return nil, err
		}
		owned[garbageOf(pair.Key)] = true
	}
	return owned, nil
}
