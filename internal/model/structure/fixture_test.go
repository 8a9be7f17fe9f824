package structure

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

const startMillis = 1_800_000_000_000

// meter counts the keys of the databases that are read and written.
type meter struct {
	kv.Store
	keys atomic.Int64
}

func (m *meter) count(space kv.Space) {
	if space >= kv.FirstDataSpace {
		m.keys.Add(1)
	}
}

func (m *meter) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	m.count(key.Space)
	return m.Store.Get(ctx, key)
}

func (m *meter) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for pair, err := range m.Store.Scan(ctx, span) {
			if m.count(span.Space); !yield(pair, err) {
				return
			}
		}
	}
}

func (m *meter) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	for _, write := range batch.Writes {
		m.count(write.Key.Space)
	}
	return m.Store.Commit(ctx, batch)
}

// bed is an engine with a clock that a test moves, and no background work until the test asks for it.
type bed struct {
	*Engine
	t     *testing.T
	meter *meter
	clock atomic.Int64
}

// newBed checks the data after the test.
func newBed(t *testing.T) *bed {
	b := &bed{t: t}
	b.clock.Store(startMillis)
	store := storetest.Wrapped(t, func(store kv.Store) kv.Store {
		b.meter = &meter{Store: store}
		return b.meter
	})
	var err error
	b.Engine, err = Open(t.Context(), store, Options{Now: func() time.Time { return time.UnixMilli(b.clock.Load()) }})
	b.must(err)
	b.stop()
	b.background.Wait()
	b.ctx = context.Background()
	t.Cleanup(func() {
		b.verify()
		b.Close()
	})
	return b
}

func (b *bed) must(err error) {
	if b.t.Helper(); err != nil {
		b.t.Fatal(err)
	}
}

// do commits a transaction, and returns how many keys it read and wrote.
func (b *bed) do(change func(*Tx)) int64 {
	b.t.Helper()
	before, tx := b.meter.keys.Load(), b.NewTx()
	b.must(tx.Run(Scope{Alone: true}, func() { change(tx) }))
	return b.meter.keys.Load() - before
}

func (b *bed) tidy() {
	b.must(b.expireDue(b.ctx))
	b.must(b.reclaimGarbage(b.ctx))
}

// verify checks the data, and that no garbage is left once it is tidied.
func (b *bed) verify() {
	b.tidy()
	for _, name := range b.Objects() {
		b.must(b.CheckObject(b.ctx, name))
	}
	for _, p := range b.current.Load().Databases {
		if p.Space == 0 {
			continue
		}
		if garbage, err := b.page(b.ctx, p.prefixed([]byte{garbageTag}), 1); err != nil || len(garbage) > 0 {
			b.t.Errorf("the garbage %x is left: %v", garbage, err)
		}
	}
}
