package cell

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/kv"
)

const (
	// commitBytes is where a write of many rows starts another commit.
	commitBytes = 1 << 20
	// maxWriteBytes bounds a call. Each key repeats its row's, so a short request could fill a disk.
	maxWriteBytes = 1 << 30
	// maxKeptBytes keeps one large request from pinning its working memory in a pool.
	maxKeptBytes = 2 << 20
)

// Write applies mutations, each of them atomically. If one is wrong, none is applied. If the store
// fails, some may have been. It may reorder the slice, and keeps none of its bytes.
func (e *Engine) Write(ctx context.Context, table string, mutations []Mutation) error {
	held, err := e.lease(ctx, table)
	if err != nil {
		return err
	}
	defer held.Release()
	t := held.Value
	total := 0
	for i := range mutations {
		size, err := t.check(&mutations[i])
		if err != nil {
			return err
		} else if total += size; total > maxWriteBytes {
			return failure(ErrTooLarge, "the changes of one call take at most %d bytes, each with its row's key", maxWriteBytes)
		}
	}
	e.sampleOrder(t, mutations)
	// Locks are taken in the order of rows, which also gathers the rows of each shard.
	var shards []kv.Token
	if len(mutations) > 1 {
		slices.SortStableFunc(mutations, func(a, b Mutation) int { return bytes.Compare(a.Row, b.Row) })
		shards = kv.ShardStarts(e.store)
	}
	for len(mutations) > 0 {
		count := t.nextCommit(mutations, shards)
		if err := e.writeRows(ctx, held, mutations[:count]); err != nil {
			return err
		}
		e.sampleWrites(t, mutations[:count])
		mutations = mutations[count:]
	}
	return nil
}

// nextCommit returns how many of the sorted mutations go together. A commit that stays on one shard
// needs no second phase.
func (t *Table) nextCommit(mutations []Mutation, shards []kv.Token) int {
	if len(mutations) == 1 {
		return 1
	}
	next, isStart := slices.BinarySearch(shards, tokenOf(mutations[0].Row))
	if isStart {
		next++
	}
	size := t.size(&mutations[0])
	for i := 1; i < len(mutations); i++ {
		m := &mutations[i]
		size += t.size(m)
		sameRow := bytes.Equal(m.Row, mutations[i-1].Row)
		if size > kv.MaxBatchBytes || !sameRow && (size > commitBytes || next < len(shards) && tokenOf(m.Row) >= shards[next]) {
			return i
		}
	}
	return len(mutations)
}

func (e *Engine) writeRows(ctx context.Context, held *lease, mutations []Mutation) error {
	t, w := held.Value, newWriter()
	defer w.release(&e.locks)
	for i := range mutations {
		if i > 0 && bytes.Equal(mutations[i].Row, mutations[i-1].Row) {
			continue
		}
		key := t.rowKey(mutations[i].Row)
		if err := w.lock(ctx, &e.locks, key); err != nil {
			return err
		}
		if e.node != nil {
			w.batch.Delete(key) // fails any update that has read the row on another node
		}
	}
	w.setTime(e.stamp(mutations))
	for i := range mutations {
		w.stage(t, &mutations[i])
	}
	return e.send(ctx, held, w)
}

func (e *Engine) send(ctx context.Context, held *lease, w *writer) error {
	activity := held.Value.activity
	activity.written.Add(int64(w.batch.Size()))
	if w.erased {
		defer activity.erased.Store(true)
	}
	return e.commit(ctx, held, &w.batch)
}

// writer is the working memory of one commit.
type writer struct {
	batch  kv.Batch
	keys   []byte
	locked []kv.Key
	// at is the timestamp of a change that has none. made, a marker's value, holds it too.
	at           int64
	made         [8]byte
	erased, puts bool
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func newWriter() *writer { return writers.Get().(*writer) }

func (w *writer) lock(ctx context.Context, locks *kv.Locks, key kv.Key) error {
	err := locks.Lock(ctx, key)
	if err == nil {
		w.locked = append(w.locked, key)
	}
	return err
}

func (w *writer) reset() {
	w.batch.Reset()
	w.keys, w.erased, w.puts = w.keys[:0], false, false
}

func (w *writer) release(locks *kv.Locks) {
	for _, key := range w.locked {
		locks.Unlock(key)
	}
	clear(w.locked)
	w.locked = w.locked[:0]
	if w.reset(); cap(w.keys) <= maxKeptBytes {
		writers.Put(w)
	}
}

func (w *writer) setTime(at int64) {
	w.at = at
	binary.BigEndian.PutUint64(w.made[:], uint64(at))
}

// stage adds the keys of a mutation that has been checked.
func (w *writer) stage(t *Table, m *Mutation) {
	putsAt := w.at
	if m.DeletesFirst {
		if _, deletes := m.unstamped(); deletes {
			putsAt++
		}
	}
	for i := range m.Changes {
		c := &m.Changes[i]
		if c.Kind == DeleteRow {
			for _, family := range t.prefixes {
				w.add(t, m.Row, family, &Change{Kind: Delete, Timestamp: c.Timestamp}, w.at)
			}
		} else if at, _ := t.family(c.Family); c.Kind == Put {
			w.add(t, m.Row, t.prefixes[at], c, putsAt)
		} else {
			w.add(t, m.Row, t.prefixes[at], c, w.at)
		}
	}
}

func (w *writer) add(t *Table, row []byte, family familyPrefix, c *Change, timestamp int64) {
	if c.Timestamp != Latest {
		timestamp = c.Timestamp
	}
	kind, value := byte(putKind), c.Value
	if c.Kind != Put {
		if kind, value, w.erased = olderMarker, w.made[:], true; c.Kind == DeleteVersion {
			kind = versionMarker
		}
	}
	w.puts = w.puts || c.Kind == Put
	w.batch.Frees = !w.puts
	start := len(w.keys)
	w.keys = append(appendEscaped(w.keys, row), family.encoded...)
	if c.Qualifier == nil {
		w.keys = append(w.keys, familySection)
	} else {
		w.keys = appendColumn(w.keys, c.Qualifier)
	}
	w.keys = appendTail(w.keys, timestamp, kind)
	w.batch.Set(kv.Key{Space: t.cells, Token: tokenOf(row), Bytes: w.keys[start:]}, value)
}
