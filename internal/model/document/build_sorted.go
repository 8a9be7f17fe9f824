package document

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/spill"
)

// The store takes entries several times faster in the order of their keys, and without a
// precondition for each document. So a build first tries to do a long stretch of documents that
// way, behind a guard key which every writer of an existing document deletes. While the guard
// stands, the documents are as the build read them.
const (
	// A stretch takes up to stretchGrowth times the documents done so far, and stretchBytes of entries.
	stretchGrowth = 4
	stretchBytes  = 48 << 20
)

// guardBytes is the key of no entry.
var guardBytes = []byte{0xFF}

func (c *collection) guardOf(ix *indexDef) kv.Key {
	return kv.Key{Space: ix.Space, Token: c.token, Bytes: guardBytes}
}

// commitLeased commits what stage adds to the batch, unless the build has been aborted.
func (b *builder) commitLeased(stage func() error) error {
	lease, err := b.lease()
	if err != nil {
		return err
	}
	defer lease.Release()
	b.w.reset()
	if err := stage(); err != nil {
		return err
	}
	_, err = b.op.engine.store.Commit(b.op.Env.Context, &b.w.batch)
	return err
}

func (b *builder) setGuard(standing bool) error {
	return b.commitLeased(func() error {
		b.w.batch.Writes = append(b.w.batch.Writes, kv.Write{Key: b.c.guardOf(&b.indexes[0]), Delete: !standing})
		return nil
	})
}

// backfillStretch writes the entries of the next documents. If it returns kv.ErrConflict, a
// writer came between or a unique key is taken, and the entries that it did write are right.
func (b *builder) backfillStretch() (n int, err error) {
	if err := b.setGuard(true); err != nil {
		return 0, err
	}
	key := b.c.guardOf(&b.indexes[0])
	item, err := b.op.engine.store.Get(b.op.Env.Context, key)
	if err != nil {
		return 0, err
	}
	if !item.Exists() {
		return 0, kv.ErrConflict
	}
	guard := kv.Condition{Key: key, Version: item.Version}
	sorter := b.op.engine.spill.NewSorter(0, true)
	defer sorter.Close()

	before := b.progress.Done.Load()
	defer b.progress.Done.Store(before)
	if n, err = b.gather(sorter, guard); err != nil {
		return 0, err
	}
	for more := true; more && err == nil; {
		err = b.commitLeased(func() (err error) {
			b.w.batch.Require(guard.Key, guard.Version)
			more, err = b.stageSorted(sorter)
			return err
		})
	}
	return n, err
}

// gather sorts the entries of a stretch, each under its index's place in the build.
func (b *builder) gather(sorter *spill.Sorter, guard kv.Condition) (n int, err error) {
	ctx, store := b.op.Env.Context, b.op.engine.store
	var key, last []byte
	size, most := 0, max(checkpointDocs, stretchGrowth*int(b.progress.Done.Load()))
	for pair, err := range store.Scan(ctx, b.rest) {
		if err != nil {
			return 0, err
		}
		last = append(last[:0], pair.Key.Bytes...)
		for i := range b.indexes {
			ix := &b.indexes[i]
			if ix.Entries(pair.Value, last, &b.entries) != nil {
				return 0, kv.ErrConflict // a page will report it, if the document is still so
			}
			if err := b.markMultikey(ix); err != nil {
				return 0, err
			}
			for _, entry := range b.entries.List {
				key = append(binary.BigEndian.AppendUint16(key[:0], uint16(i)), entry.Key...)
				if err := sorter.Add(key, entry.Value); err != nil {
					return 0, err
				}
				size += len(key) + len(entry.Value)
			}
		}
		if n++; n == most || size > stretchBytes {
			break
		}
		if n%backfillDocs == 0 {
			b.progress.Done.Add(backfillDocs)
			now, err := store.Get(ctx, guard.Key)
			if err = cmp.Or(b.op.Env.Check(), err); err != nil {
				return 0, err
			}
			if now.Version != guard.Version {
				return 0, kv.ErrConflict
			}
		}
	}
	b.last = last
	return n, nil
}

// markMultikey records the arrays that b.entries met, and takes up the definition that has them.
func (b *builder) markMultikey(ix *indexDef) error {
	if len(b.entries.NewMultikey) == 0 {
		return nil
	}
	if err := b.op.markMultikey(b.c, ix.Space, b.entries.NewMultikey); err != nil {
		return err
	}
	lease, err := b.lease()
	if err == nil {
		lease.Release()
	}
	return err
}

// stageSorted adds the sorter's next entries to the batch, and reports whether it has more.
func (b *builder) stageSorted(sorter *spill.Sorter) (more bool, err error) {
	w := &b.w
	var previous []byte
	for len(w.batch.Writes) < backfillDocs && len(w.arena) < backfillBytes {
		key, value, ok, err := sorter.Next()
		if !ok || err != nil {
			return false, err
		}
		if bytes.Equal(key, previous) {
			return false, kv.ErrConflict
		}
		previous = w.keep(key)
		ix := &b.indexes[binary.BigEndian.Uint16(key)]
		stored := kv.Key{Space: ix.Space, Token: b.c.token, Bytes: previous[2:]}
		if w.batch.Set(stored, w.keep(value)); ix.Unique {
			w.batch.Require(stored, kv.Absent)
		}
	}
	return true, nil
}
