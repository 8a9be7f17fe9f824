package kv

import (
	"bytes"
	"context"
	"iter"

	"github.com/steledb/stele/internal/headroom"
)

// Txn reads a snapshot overlaid with its own writes, which it buffers until Commit.
// Its commit fails if a key that it staged a condition on has changed since the snapshot.
// It is not safe for concurrent use.
type Txn struct {
	store    Store
	snapshot Snapshot
	buffer   Buffer

	required map[keyID]Version
	// read is what the snapshot has answered, or nil if it is global and needs no validating.
	read map[keyID]Version
	// needsRoom means that some batch that was staged does.
	needsRoom bool
	// guarding makes each read a precondition.
	guarding bool
	began    Time
}

// Begin starts a transaction. The caller must Close it.
func Begin(ctx context.Context, store Store) (*Txn, error) {
	began := store.Now()
	snapshot, err := store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	t := &Txn{store: store, snapshot: snapshot, began: began, required: map[keyID]Version{}}
	if !snapshot.Global() {
		t.read = map[keyID]Version{}
	}
	return t, nil
}

// Get implements [Reader].
func (t *Txn) Get(ctx context.Context, key Key) (Item, error) {
	if item, staged := t.buffer.Get(key); staged {
		return item, nil
	}
	item, err := t.snapshot.Get(ctx, key)
	if err == nil {
		t.noteRead(key, item.Version)
	}
	return item, err
}

// Global is [Snapshot.Global] of the transaction's snapshot.
func (t *Txn) Global() bool { return t.snapshot.Global() }

// Staged reports whether the transaction has set or deleted key.
func (t *Txn) Staged(key Key) bool { return t.buffer.Has(key) }

// MultiGet implements [Reader].
func (t *Txn) MultiGet(ctx context.Context, keys []Key, dst []Item) ([]Item, error) {
	first := len(dst)
	dst, err := t.snapshot.MultiGet(ctx, keys, dst)
	if err != nil {
		return dst, err
	}
	for i, key := range keys {
		if item, staged := t.buffer.Get(key); staged {
			dst[first+i] = item
		} else {
			t.noteRead(key, dst[first+i].Version)
		}
	}
	return dst, nil
}

// Versions returns the version of each key in the transaction's view. It does not ask the store for
// those that it remembers.
func (t *Txn) Versions(ctx context.Context, keys []Key) ([]Version, error) {
	versions := make([]Version, len(keys))
	var unknown []Key
	var places []int
	for i, key := range keys {
		if item, staged := t.buffer.Get(key); staged {
			versions[i] = item.Version
		} else if version, read := t.remembered(key); read {
			versions[i] = version
		} else {
			unknown, places = append(unknown, key), append(places, i)
		}
	}
	if len(unknown) == 0 {
		return versions, nil
	}
	items, err := t.MultiGet(ctx, unknown, nil)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		versions[places[i]] = item.Version
	}
	return versions, nil
}

func (t *Txn) remembered(key Key) (version Version, read bool) {
	if t.read != nil {
		version, read = t.read[key.id()]
	}
	return version, read
}

// Require makes the commit depend on a key's version, without reading the key.
func (t *Txn) Require(key Key, version Version) {
	t.required[key.id()] = version
	t.noteRead(key, version)
}

func (t *Txn) noteRead(key Key, version Version) {
	if t.read != nil {
		t.read[key.id()] = version
	}
	if t.guarding {
		t.required[key.id()] = version
	}
}

// Began returns a time such that the transaction sees every commit up to it.
func (t *Txn) Began() Time { return t.began }

// GuardReads says whether the commit is to depend on every key that is read from now on.
func (t *Txn) GuardReads(on bool) { t.guarding = on }

// Unwritten returns a reader that goroutines may share and that sees what the transaction sees, or nil
// if something is staged or the transaction must keep track of what it reads.
func (t *Txn) Unwritten() Reader {
	if t.buffer.Size() > 0 || t.read != nil || t.guarding {
		return nil
	}
	return Dated{t.snapshot, t.began}
}

// Scan implements [Reader]. It sees what is staged ahead of it while it runs.
func (t *Txn) Scan(ctx context.Context, span Span) iter.Seq2[Pair, error] {
	return t.buffer.Overlay(span, t.snapshot.Scan(ctx, span), func(pair Pair) { t.noteRead(pair.Key, pair.Version) })
}

// Stage buffers a copy of the batch's writes if its conditions hold in the transaction's view.
// After [ErrConflict], [ErrTooLarge] or [headroom.ErrShort] nothing of it is staged. The batch's note is not used.
func (t *Txn) Stage(ctx context.Context, batch *Batch) error {
	held := t.buffer.Size() + batch.Size()
	if held > MaxBatchBytes {
		return ErrTooLarge
	}
	// It asks in steps, so that what a commit adds, just before it frees the rest, is seldom refused.
	if held/headroom.SmallBytes > t.buffer.Size()/headroom.SmallBytes && headroom.Short(held) {
		return headroom.ErrShort
	}
	keys := make([]Key, len(batch.Conditions))
	for i, condition := range batch.Conditions {
		keys[i] = condition.Key
	}
	versions, err := t.Versions(ctx, keys)
	if err != nil {
		return err
	}
	for i, condition := range batch.Conditions {
		if versions[i] != condition.Version {
			return ErrConflict
		}
	}
	for _, condition := range batch.Conditions {
		if !t.buffer.Has(condition.Key) {
			t.required[condition.Key.id()] = condition.Version
		}
	}
	t.needsRoom = t.needsRoom || batch.NeedsRoom()
	for _, write := range batch.Writes {
		t.buffer.Put(Write{Key: write.Key.Clone(), Value: bytes.Clone(write.Value), Delete: write.Delete})
	}
	return nil
}

// Commit applies what was staged, as [Store.Commit] does. If the snapshot is not global and
// several tokens were read, every key that was read must be unchanged too.
func (t *Txn) Commit(ctx context.Context, note Noter) (Time, error) {
	batch := Batch{Writes: t.buffer.AppendWrites(nil), Note: note, Frees: !t.needsRoom}
	required := t.required
	if t.readSeveralTokens() {
		required = t.read // Stage reads whatever it requires
	}
	for id, version := range required {
		batch.Require(id.key(), version)
	}
	if batch.Empty() {
		return t.store.Now(), nil
	}
	return t.store.Commit(ctx, &batch)
}

func (t *Txn) readSeveralTokens() bool {
	var last Token
	started := false
	for id := range t.read {
		if started && id.token != last {
			return true
		}
		last, started = id.token, true
	}
	return false
}

// Close ends the transaction, dropping whatever was not committed. It may be called twice.
func (t *Txn) Close() {
	if t.snapshot != nil {
		t.snapshot.Close()
	}
	*t = Txn{}
}

// Dated is a snapshot that has every commit up to a time, so that a reader can tell whether a definition is newer.
type Dated struct {
	Snapshot
	At Time
}

// Began is [Txn.Began].
func (d Dated) Began() Time { return d.At }
