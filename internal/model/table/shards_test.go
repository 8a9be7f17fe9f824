package table

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/vitesskv"
	"github.com/steledb/stele/internal/model/table/stmt"
)

// insertAll runs a statement for each number below count, in batches.
func (f *fixture) insertAll(text string, count int32) {
	insert := f.prepare("ks", text)
	var entries []BatchEntry
	for k := range count {
		entries = append(entries, BatchEntry{Prepared: insert, Values: ints(k)})
	}
	for some := range slices.Chunk(entries, 128) {
		must(f.t, f.Batch(f.ctx, "ks", stmt.Unlogged, some, &stmt.Options{Consistency: stmt.One}, new(stmt.Result)))
	}
}

func TestRowsSpreadOverShards(t *testing.T) {
	const count, shards = 4096, 4
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY)")
	f.insertAll("INSERT INTO t (k) VALUES (?)", count)
	var held [shards]int // a shard is a range of tokens
	for pair, err := range f.store.Scan(f.ctx, kv.Whole(f.Schema().Keyspaces["ks"].Tables["t"].Rows)) {
		must(t, err)
		held[pair.Key.Token/(math.MaxUint64/shards+1)]++
	}
	if even := count / shards; slices.Min(held[:]) < even*9/10 || slices.Max(held[:]) > even*11/10 {
		t.Errorf("consecutive keys fall on the shards as %v", held)
	}
}

// counted counts the calls on a store that each take at least one round trip on Vitess.
type counted struct {
	kv.Store
	calls atomic.Int64
}

func (c *counted) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	c.calls.Add(1)
	return c.Store.MultiGet(ctx, keys, dst)
}

func (c *counted) Gather(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	c.calls.Add(1)
	return kv.Gather(ctx, c.Store, keys, dst)
}

func (c *counted) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	c.calls.Add(1)
	return c.Store.Scan(ctx, span)
}

func (c *counted) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	c.calls.Add(2) // its first read, and its end
	return c.Store.Snapshot(ctx)
}

// Commit counts a second trip for any commit but a change to one key that was read.
func (c *counted) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if c.calls.Add(1); len(batch.Writes) != 1 || len(batch.Conditions) != 1 {
		c.calls.Add(1)
	}
	return c.Store.Commit(ctx, batch)
}

func TestRoundTrips(t *testing.T) {
	store := &counted{Store: storetest.Shared(t)()}
	trips := store.calls.Load
	if vitess, ok := store.Store.(*vitesskv.Store); ok {
		trips = vitess.RoundTrips
	}
	f := newNodes(t, func() kv.Store { return store }, 1)[0]
	f.run("CREATE TABLE simple (k int PRIMARY KEY, v int)")
	f.run("CREATE TABLE wide (k int, c int, v int, PRIMARY KEY (k, c))")
	f.run("CREATE TABLE headed (k int, c int, s int STATIC, v int, PRIMARY KEY (k, c))")
	for _, c := range []struct {
		text        string
		rows, trips int
	}{
		{"SELECT * FROM simple WHERE k = ?", 0, 1},
		{"INSERT INTO simple (k, v) VALUES (?, 1)", 0, 3},
		{"UPDATE simple SET v = 2 WHERE k = ?", 0, 2},
		{"SELECT * FROM simple WHERE k = ?", 1, 1},
		{"INSERT INTO wide (k, c, v) VALUES (?, 1, 1)", 0, 3},
		{"UPDATE wide SET v = 2 WHERE k = ? AND c = 1", 0, 3},
		{"SELECT * FROM wide WHERE k = ? AND c = 1", 1, 1},
		{"SELECT * FROM wide WHERE k = ?", 1, 2},
		{"INSERT INTO headed (k, c, s, v) VALUES (?, 1, 1, 1)", 0, 3},
		{"SELECT * FROM headed WHERE k = ? AND c = 1", 1, 1},
	} {
		p, fewest := f.prepare("ks", c.text), math.MaxInt
		for k := range int32(20) { // the node's own polling adds to some counts
			before := trips()
			lines, err := f.execute(p, k)
			if fewest = min(fewest, int(trips()-before)); err != nil || len(lines) != c.rows {
				t.Fatalf("%s gives %q, %v", c.text, lines, err)
			}
		}
		if fewest != c.trips {
			t.Errorf("%s takes %d round trips, want %d", c.text, fewest, c.trips)
		}
	}
}
