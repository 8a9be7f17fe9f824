package rows

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// Expectation is what a mutation in a [Share] needs of its row.
type Expectation uint8

// The expectations.
const (
	Anything Expectation = iota
	// Absent makes a live row a [DuplicateError].
	Absent
	// Present is for a row that the transaction has read. If it has expired since, or the transaction
	// has deleted it, the mutation does nothing.
	Present
)

// Share is the rows' part in a transaction. Its writes differ from those of [Store.Write]:
//   - Each wins over the cells that it replaces, whatever their timestamps, and sets a counter outright.
//   - They are single rows, and static rows.
//   - They take no lock before the commit, and fail there if a row has changed since it was read.
//
// The caller holds a lease on each table's definition from Prepare to Finish.
type Share struct {
	store *Store
	tx    *kv.Joint

	locks   []kv.Key
	locked  int
	notes   []note
	marks   []marks
	samples []sample
}

// NewShare returns a share that has written nothing.
func (s *Store) NewShare(tx *kv.Joint) *Share { return &Share{store: s, tx: tx} }

// Mark is [kv.Member.Mark].
func (h *Share) Mark() (undo func()) {
	locks, notes := len(h.locks), len(h.notes)
	return func() { h.locks, h.notes = h.locks[:locks], h.notes[:notes] }
}

// Prepare locks the rows that were changed, in the order in which all writers do. New rows are
// seldom fought over, and are left to their preconditions.
func (h *Share) Prepare(ctx context.Context) error {
	slices.SortFunc(h.locks, kv.Key.Compare)
	for h.locks = slices.CompactFunc(h.locks, sameKey); h.locked < len(h.locks); h.locked++ {
		if err := h.store.locks.Lock(ctx, h.locks[h.locked]); err != nil {
			return err
		}
	}
	return nil
}

// Finish takes the outcome of the commit.
func (h *Share) Finish(err error) {
	for _, key := range h.locks[:h.locked] {
		h.store.locks.Unlock(key)
	}
	h.store.committed(h.notes, h.marks, h.store.now().Unix(), err)
	for i := 0; i < len(h.samples) && err == nil; i++ {
		h.samples[i].record()
	}
}

// Stage adds mutations to the transaction. After an error it has added none.
func (h *Share) Stage(ctx context.Context, write *Write) error {
	w := h.store.newWriter(ctx, write)
	defer w.release()
	w.share, w.from, w.newest = h, h.tx, h.Newest()
	for i := range write.Mutations {
		if err := w.plan(&write.Mutations[i]); err != nil {
			return err
		}
	}
	// A new key must be new now, whatever the snapshot has. The store also finds that out faster.
	if !slices.ContainsFunc(w.targets, func(t target) bool { return t.mutation.Expect != Absent || t.suffix()[0] != rowKind }) {
		w.from = newest{h.tx, h.store.kv, true}
	}
	w.sortTargets()
	_, err := w.attempt()
	if err == nil {
		h.sample(write.Mutations)
	}
	return err
}

// take stages a writer's batch.
func (h *Share) take(w *writer) error {
	for _, condition := range w.batch.Conditions {
		if condition.Version != kv.Buffered && !h.tx.Staged(condition.Key) {
			h.tx.Require(condition.Key, condition.Version)
		}
	}
	if err := h.tx.Stage(w.ctx, &kv.Batch{Writes: w.batch.Writes, Frees: w.batch.Frees}); err != nil {
		return err
	}
	for i := range w.targets {
		if t := &w.targets[i]; t.mutation.Expect != Absent {
			h.locks = append(h.locks, t.key.Clone())
		}
	}
	for _, n := range w.notes {
		if !slices.Contains(h.notes, n) {
			h.notes = append(h.notes, n)
		}
	}
	for _, c := range w.marks {
		h.marks = addMarks(h.marks, c)
	}
	return nil
}

// Newest returns a reader of the transaction's writes, over the store as it is now.
func (h *Share) Newest() kv.Reader { return newest{tx: h.tx, store: h.store.kv} }

// newest scans the snapshot, like the transaction.
type newest struct {
	tx    *kv.Joint
	store kv.Store
	// oldHeaders reads headers from the snapshot too. The transaction then requires one version of each,
	// which vouches for the ranges that it scans.
	oldHeaders bool
}

func (n newest) isOwn(key kv.Key) bool {
	return n.tx.Staged(key) || n.oldHeaders && key.Bytes[prefixLen(key.Bytes)] == headerKind
}

func (n newest) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	if n.isOwn(key) {
		return n.tx.Get(ctx, key)
	}
	return n.store.Get(ctx, key)
}

func (n newest) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	var own []int
	for i, key := range keys {
		if n.isOwn(key) {
			own = append(own, i)
		}
	}
	first := len(dst)
	dst, err := n.store.MultiGet(ctx, keys, dst)
	if err != nil || len(own) == 0 {
		return dst, err
	}
	ownKeys := make([]kv.Key, len(own))
	for at, i := range own {
		ownKeys[at] = keys[i]
	}
	items, err := n.tx.MultiGet(ctx, ownKeys, nil)
	for at := range items {
		dst[first+own[at]] = items[at]
	}
	return dst, err
}

func (n newest) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return n.tx.Scan(ctx, span)
}

// errSkip leaves a row as it is.
var errSkip = errors.New("skip the row")

// expect checks a row's cells against what its mutations need, and returns those that they merge into.
func (w *writer) expect(r *rowState, before []Cell) ([]Cell, error) {
	t := &r.targets[0]
	if t.suffix()[0] == rowKind {
		now := w.write.Now
		live := slices.ContainsFunc(before, func(c Cell) bool { return c.LiveAt(now) && !isDropped(t.table, c.Slot) })
		switch expected := t.mutation.Expect; {
		case expected == Absent && (live || len(r.targets) > 1):
			row := record.Row{Clustering: storedClustering(t.table, t.mutation.Clustering)}
			return nil, newDuplicateError(nil, w.values.stored(t.table, t.key, &row))
		case expected == Present && !r.live.Exists() && !w.share.tx.Staged(t.key):
			return nil, kv.ErrConflict // it came after the snapshot, and was seen as a duplicate
		case expected == Present && !live:
			return nil, errSkip
		}
	}
	for i := range r.targets {
		for _, op := range r.targets[i].mutation.Ops {
			if op.Column.Type == types.Counter {
				w.visible = slices.DeleteFunc(append(w.visible[:0], before...), func(c Cell) bool { return c.Slot == record.SlotOf(op.Column.ID) })
				before = w.visible
			}
		}
	}
	return before, nil
}

// supersede moves the builder's changes past all that would hide them. Columns that are not written
// have no say, so one with a timestamp far ahead does not pass it on to the others.
func (w *writer) supersede(table *schema.Table, before []Cell, covered int64) error {
	if deletion := record.Find(before, record.DeletionSlot); len(deletion) > 0 {
		covered = max(covered, deletion[0].Timestamp)
	}
	changes := w.builder.changes
	for start, end := 0, 0; start < len(changes); start = end {
		slot, earliest, latest := changes[start].Slot, int64(math.MaxInt64), covered
		for ; end < len(changes) && changes[end].Slot == slot; end++ {
			earliest = min(earliest, changes[end].Timestamp)
		}
		rivals := before
		if slot != record.DeletionSlot {
			rivals = record.Find(before, slot)
		}
		for i := range rivals {
			latest = max(latest, rivals[i].Timestamp)
		}
		if latest < earliest {
			continue
		}
		if latest > math.MaxInt64-2 {
			return cqlerr.Invalid("A row of %s.%s has the highest timestamp that there is, so no write can follow it", table.Keyspace, table.Name)
		}
		// A collection is cleared a microsecond before it is set, and that order stays.
		for i := start; i < end; i++ {
			if changes[i].Timestamp == earliest {
				changes[i].Timestamp = latest + 1
			} else {
				changes[i].Timestamp = latest + 2
			}
		}
	}
	return nil
}
