package item

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counted counts the calls that reach a store for items.
type counted struct {
	kv.Store
	reads, scans, commits atomic.Int64
}

func (c *counted) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if keys[0].Space >= kv.FirstDataSpace {
		c.reads.Add(1)
	}
	return c.Store.MultiGet(ctx, keys, dst)
}

func (c *counted) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	if span.Space >= kv.FirstDataSpace {
		c.scans.Add(1)
	}
	return c.Store.Scan(ctx, span)
}

func (c *counted) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if len(batch.Writes) > 0 && batch.Writes[0].Key.Space >= kv.FirstDataSpace {
		c.commits.Add(1)
	}
	return c.Store.Commit(ctx, batch)
}

type fixture struct {
	*Engine
	t      testing.TB
	ctx    context.Context
	clock  *atomic.Int64
	calls  *counted
	faults *storetest.Faulty
}

const epoch Instant = 1_800_000_000_000

func newFixture(t testing.TB, limit int64) *fixture {
	calls, faults := new(counted), new(storetest.Faulty)
	store := storetest.Wrapped(t, func(store kv.Store) kv.Store {
		faults.Store, calls.Store = store, faults
		return calls
	})
	f := openOn(t, store, Options{LimitBytes: limit, manual: true})
	f.calls, f.faults = calls, faults
	return f
}

func openOn(t testing.TB, store kv.Store, options Options) *fixture {
	f := &fixture{t: t, ctx: t.Context(), clock: new(atomic.Int64)}
	f.clock.Store(int64(epoch))
	if options.Now == nil {
		options.Now = func() time.Time { return time.UnixMilli(f.clock.Load()) }
	}
	var err error
	f.Engine, err = Open(f.ctx, store, options)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

// restart loses all that the engine has in memory.
func (f *fixture) restart() {
	f.Close()
	var err error
	f.Engine, err = Open(f.ctx, f.store, f.options)
	must(f.t, err)
}

func (f *fixture) pass(d Instant) { f.clock.Add(int64(d)) }

func (f *fixture) apply(ops ...Op) []Op {
	f.t.Helper()
	done, err := f.Apply(f.ctx, ops)
	if err != nil || done != len(ops) {
		f.t.Fatalf("applied %d of %d: %v", done, len(ops), err)
	}
	return ops
}

func set(key, value string, exptime Exptime) Op {
	return Op{Kind: Set, Key: []byte(key), Value: []byte(value), Exptime: exptime}
}

func get(key string) Op { return Op{Key: []byte(key), WantCAS: true} }

// fill sets keys that are a prefix and a number.
func (f *fixture) fill(prefix string, count int, value string, exptime Exptime) {
	ops := make([]Op, count)
	for i := range ops {
		ops[i] = set(fmt.Sprint(prefix, i), value, exptime)
	}
	f.apply(ops...)
}

const absent = "(absent)"

func (f *fixture) expect(key, want string) {
	f.t.Helper()
	op, got := f.apply(get(key))[0], absent
	if op.Status == OK {
		got = string(op.After.Value)
	}
	if got != want {
		f.t.Errorf("%s holds %.20q, want %.20q", key, got, want)
	}
}

func (f *fixture) generation() generation {
	g, err := f.current(f.ctx, f.now())
	must(f.t, err)
	return g
}

// stored counts the records, expired or not.
func (f *fixture) stored() (count, size int64) {
	must(f.t, f.walk(f.ctx, kv.Whole(f.generation().Space), func(pair kv.Pair, it *Item) {
		count, size = count+1, size+it.Size(pair.Key.Bytes)
	}, nil))
	return count, size
}
