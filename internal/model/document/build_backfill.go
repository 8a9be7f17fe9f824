package document

import (
	"bytes"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

const (
	// The most documents, and bytes of entries, in one commit of a backfill.
	backfillDocs  = 512
	backfillBytes = 1 << 20
	// checkpointDocs is how many documents pass before a build next records how far it is.
	checkpointDocs = 1 << 16
)

func (b *builder) backfill() error {
	all := b.indexes
	defer func() { b.indexes = all }()
	if b.indexes = slices.DeleteFunc(slices.Clone(all), func(ix indexDef) bool { return ix.Packed }); len(b.indexes) > 0 {
		if err := b.backfillEntries(); err != nil {
			return err
		}
	}
	for _, ix := range all {
		if ix.Packed {
			if err := b.backfillPacked(ix.Index); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) backfillEntries() error {
	if done := b.indexes[0].backfilled; len(done) > 0 {
		b.rest = b.rest.After(b.c.key(done))
	}
	for {
		n, err := 0, kv.ErrConflict // a sharded collection has no guard, for which its shards would all contend
		if b.c.sharding == nil {
			n, err = b.backfillStretch()
		}
		if errors.Is(err, kv.ErrConflict) {
			n, err = b.backfillPages()
		} else if err == nil && n > 0 {
			b.pass(n)
		}
		if err != nil {
			return err
		}
		if n == 0 {
			return b.setGuard(false)
		}
		if b.sinceCheckpoint += n; b.sinceCheckpoint >= checkpointDocs {
			b.sinceCheckpoint = 0
			if err := b.advance(nil, func(ix *indexDef) { ix.backfilled = bytes.Clone(b.last) }); err != nil {
				return err
			}
		}
	}
}

// pass moves on past n documents, of which b.last is the last.
func (b *builder) pass(n int) {
	b.rest = b.rest.After(b.c.key(b.last))
	b.progress.Done.Add(int64(n))
}

// backfillPages does a checkpoint's worth of documents in the way that copes with writers.
// It returns 0 once there are no more.
func (b *builder) backfillPages() (done int, err error) {
	for pageDocs := backfillDocs; done < checkpointDocs; {
		n, err := b.backfillPage(pageDocs)
		switch {
		case errors.Is(err, kv.ErrConflict):
			// A document changed, or a unique key is taken. Smaller pages get past the one
			// and find the other.
			pageDocs = max(1, pageDocs/4)
			continue
		case err != nil || n == 0:
			return 0, err
		}
		b.pass(n)
		done, pageDocs = done+n, min(backfillDocs, pageDocs*2)
	}
	return done, nil
}

// lease keeps a dropped index from being reclaimed before a commit is written to it.
// It also brings the build's indexes up to date.
func (b *builder) lease() (*catalog.Entry[*collection], error) {
	if err := b.op.Env.Check(); err != nil {
		return nil, err
	}
	lease := b.op.engine.catalog.Lease(b.c.ns.name())
	if lease == nil {
		return nil, errBuildAborted
	}
	for i, building := range b.indexes {
		ix := lease.Value.indexIn(building.Space)
		if ix == nil {
			lease.Release()
			return nil, errBuildAborted
		}
		b.indexes[i] = *ix
	}
	return lease, nil
}

// backfillPage writes the entries of the next documents, if they are still as it read them.
func (b *builder) backfillPage(maxDocs int) (n int, err error) {
	lease, err := b.lease()
	if err != nil {
		return 0, err
	}
	defer lease.Release()

	w, ctx := &b.w, b.op.Env.Context
	w.reset()
	b.claimed = b.claimed[:0]
	for pair, err := range b.op.engine.store.Scan(ctx, b.rest) {
		if err != nil {
			return 0, err
		}
		if n > 0 && pair.Key.Token != b.c.tokenOf(b.last) {
			break // a commit within one bucket is on one shard
		}
		b.last = w.keep(pair.Key.Bytes)
		w.batch.Require(b.c.key(b.last), pair.Version)
		for i := range b.indexes {
			if err := b.stage(&b.indexes[i], pair, maxDocs == 1); err != nil {
				return 0, err
			}
		}
		if n++; n == maxDocs || len(w.arena) > backfillBytes {
			break
		}
	}
	if w.repeated && maxDocs > 1 {
		return 0, kv.ErrConflict
	}
	if err := b.excuseOwnEntries(); err != nil {
		return 0, err
	}
	if n > 0 {
		_, err = b.op.engine.store.Commit(ctx, &w.batch)
	}
	return n, err
}

// excuseOwnEntries lets a page have the unique keys that already hold just what it would write.
// Smaller pages get past those too, but on a shared store that takes many round trips.
func (b *builder) excuseOwnEntries() error {
	w := &b.w
	if len(w.claims) == 0 || !b.op.engine.isShared() {
		return nil
	}
	keys := make([]kv.Key, len(w.claims))
	for i, c := range w.claims {
		keys[i] = c.key
	}
	held, err := b.op.engine.store.MultiGet(b.op.Env.Context, keys, nil)
	if err != nil {
		return err
	}
	for i, item := range held {
		if claimed := b.claimed[i]; item.Exists() && bytes.Equal(item.Value, claimed.value) {
			w.batch.Conditions[claimed.condition].Version = item.Version
		}
	}
	return nil
}

// stage adds one document's entries. Unique keys are taken to be free, unless it is careful.
func (b *builder) stage(ix *indexDef, pair kv.Pair, careful bool) error {
	if err := ix.Entries(pair.Value, b.last, &b.entries); err != nil {
		return err
	}
	if err := b.op.markMultikey(b.c, ix.Space, b.entries.NewMultikey); err != nil {
		return err
	}
	for _, entry := range b.entries.List {
		key := b.w.entryKey(ix, b.last, entry)
		if ix.Unique && careful {
			if taken, err := b.isTaken(ix, key, pair); err != nil {
				return err
			} else if taken {
				return b.c.errDuplicate(ix.Index, pair.Value, entry)
			}
		} else if ix.Unique {
			b.claimed = append(b.claimed, claimedEntry{len(b.w.batch.Conditions), b.w.keep(entry.Value)})
			b.w.claim(claim{key: key})
		}
		b.w.batch.Set(key, b.w.keep(entry.Value))
	}
	return nil
}

// isTaken reports whether a unique key belongs to another document than pair's, while that
// one is still as it was read.
func (b *builder) isTaken(ix *indexDef, key kv.Key, pair kv.Pair) (bool, error) {
	ctx, store := b.op.Env.Context, b.op.engine.store
	holder, err := store.Get(ctx, key)
	if err != nil {
		return false, err
	}
	b.w.batch.Require(key, holder.Version)
	if !holder.Exists() || bytes.Equal(ix.Record(key.Bytes, holder.Value), pair.Key.Bytes) {
		return false, nil
	}
	now, err := store.Get(ctx, pair.Key)
	if err == nil && now.Version != pair.Version {
		err = kv.ErrConflict
	}
	return true, err
}
