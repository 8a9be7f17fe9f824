// Package storetest gives a model's tests their store: one in memory, or a table of their own on
// Vitess if [vitesstest.Variable] is set.
package storetest

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/vitesskv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
)

// Open returns an empty store as a server has it, and closes it after the test. On Vitess it is a
// [cluster.Node], which a wrapper would hide from a model: use [Wrapped] for that.
func Open(t testing.TB) kv.Store { return Wrapped(t, func(store kv.Store) kv.Store { return store }) }

// Wrapped is [Open] with a layer just above the store itself.
func Wrapped(t testing.TB, wrap func(kv.Store) kv.Store) kv.Store {
	store := wrap(Shared(t)())
	if vitesstest.Wanted() {
		return clustertest.Join(t, store).Node
	}
	return store
}

// Shared returns a function that connects to one empty store, once for each [clustertest.Join].
func Shared(t testing.TB) (connect func() kv.Store) {
	if !vitesstest.Wanted() {
		store := clustertest.Store(t)
		return func() kv.Store { return store }
	}
	address := vitesstest.Address(t)
	return func() kv.Store {
		store, err := vitesskv.Open(t.Context(), vitesskv.Options{Address: address})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = store.Close() })
		return store
	}
}

// Faulty is a store whose reads and commits of a model's data fail as a test says. The catalog and
// the nodes' records go on working.
type Faulty struct {
	kv.Store
	// Down makes them all fail with [kv.ErrRetryable], apart from the reads of snapshots.
	Down      atomic.Bool
	intercept atomic.Pointer[Interceptor]
}

// Interceptor stands in for a commit. It may make the commit at any time, or never.
type Interceptor func(commit func() error) error

// Next has the next commit of data go to an interceptor.
func (f *Faulty) Next(intercept Interceptor) { f.intercept.Store(&intercept) }

// Get implements [kv.Reader].
func (f *Faulty) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	if f.Down.Load() && key.Space >= kv.FirstDataSpace {
		return kv.Item{}, kv.ErrRetryable
	}
	return f.Store.Get(ctx, key)
}

// MultiGet implements [kv.Reader].
func (f *Faulty) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if f.Down.Load() && len(keys) > 0 && keys[0].Space >= kv.FirstDataSpace {
		return dst, kv.ErrRetryable
	}
	return f.Store.MultiGet(ctx, keys, dst)
}

// Scan implements [kv.Reader].
func (f *Faulty) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	if f.Down.Load() && span.Space >= kv.FirstDataSpace {
		return func(yield func(kv.Pair, error) bool) { yield(kv.Pair{}, kv.ErrRetryable) }
	}
	return f.Store.Scan(ctx, span)
}

// Changes implements [kv.Feed].
func (f *Faulty) Changes(ctx context.Context, from kv.Position, maxBytes int) ([]kv.Change, kv.Position, error) {
	if f.Down.Load() {
		return nil, nil, kv.ErrRetryable
	}
	return f.Store.Changes(ctx, from, maxBytes)
}

// Commit implements [kv.Store].
func (f *Faulty) Commit(ctx context.Context, batch *kv.Batch) (at kv.Time, err error) {
	var kept kv.Batch // an interceptor may commit after the caller has reused its batch
	isData := false
	for _, write := range batch.Writes {
		isData = isData || write.Key.Space >= kv.FirstDataSpace
		kept.Writes = append(kept.Writes, kv.Write{Key: write.Key.Clone(), Value: append([]byte{}, write.Value...), Delete: write.Delete})
	}
	if !isData {
		return f.Store.Commit(ctx, batch)
	}
	if f.Down.Load() {
		return 0, kv.ErrRetryable
	}
	intercept := f.intercept.Swap(nil)
	if intercept == nil {
		return f.Store.Commit(ctx, batch)
	}
	for _, condition := range batch.Conditions {
		kept.Require(condition.Key.Clone(), condition.Version)
	}
	if batch.Note != nil {
		kept.Note = note(batch.Note.AppendNote(nil))
	}
	err = (*intercept)(func() error {
		_, err := f.Store.Commit(context.WithoutCancel(ctx), &kept)
		return err
	})
	return f.Now(), err
}

type note []byte

func (n note) AppendNote(dst []byte) []byte { return append(dst, n...) }
