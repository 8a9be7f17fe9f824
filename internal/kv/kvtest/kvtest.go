// Package kvtest is the contract of package kv in runnable form. Every store must pass [Run].
package kvtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

// Factory prepares an empty store for one test, and returns the function that opens it.
// After the store is closed, that function opens the same data again.
type Factory func(t *testing.T) (open func() kv.Store)

// Run tests a store against the whole contract.
func Run(t *testing.T, factory Factory) {
	for _, test := range []struct {
		name string
		run  func(*harness)
	}{
		{"Reads", testReads},
		{"Ownership", testOwnership},
		{"RandomScans", testRandomScans},
		{"LongKeysAndLargeValues", testSizes},
		{"Snapshot", testSnapshot},
		{"SnapshotReachesNow", testSnapshotReachesNow},
		{"Conditions", testConditions},
		{"BulkConditions", testBulkConditions},
		{"LargeBatch", testLargeBatch},
		{"Reclaim", testReclaim},
		{"Restart", testRestart},
		{"RacingCounters", testRacingCounters},
		{"ReadsNeverGoBack", testReadsNeverGoBack},
		{"Transfers", testTransfers},
		{"RandomTransactions", testRandomTransactions},
		{"TransactionConflicts", testTransactionConflicts},
		{"StageDuringScan", testStageDuringScan},
		{"Feed", testFeed},
		{"FeedHistory", testFeedHistory},
		{"FeedUnderLoad", testFeedUnderLoad},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := &harness{T: t, ctx: t.Context(), open: factory(t)}
			h.store = h.open()
			defer func() { h.ok(h.store.Close()) }()
			test.run(h)
		})
	}
}

const space = kv.FirstSpace + 100

// harness has the steps that tests share. Each fails the test if the store returns an error.
type harness struct {
	*testing.T
	ctx   context.Context
	store kv.Store
	open  func() kv.Store
}

func key(name string) kv.Key { return kv.Key{Space: space, Token: 7, Bytes: []byte(name)} }

func numbered(i int) kv.Key { return key(fmt.Sprintf("%06d", i)) }

func (h *harness) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) fails(err, want error) {
	h.Helper()
	if !errors.Is(err, want) {
		h.Fatalf("got error %v, want %v", err, want)
	}
}

func (h *harness) restart() {
	h.Helper()
	h.ok(h.store.Close())
	h.store = h.open()
}

func (h *harness) commit(batch *kv.Batch) kv.Time {
	h.Helper()
	at, err := h.store.Commit(h.ctx, batch)
	h.ok(err)
	return at
}

func setting(key kv.Key, value string) *kv.Batch {
	return &kv.Batch{Writes: []kv.Write{{Key: key, Value: []byte(value)}}}
}

func deleting(key kv.Key) *kv.Batch { return &kv.Batch{Writes: []kv.Write{{Key: key, Delete: true}}} }

func requiring(batch *kv.Batch, key kv.Key, version kv.Version) *kv.Batch {
	batch.Require(key, version)
	return batch
}

func (h *harness) get(from kv.Reader, key kv.Key) kv.Item {
	h.Helper()
	item, err := from.Get(h.ctx, key)
	h.ok(err)
	return item
}

func (h *harness) holds(from kv.Reader, key kv.Key, want string) {
	h.Helper()
	if item := h.get(from, key); !item.Exists() || string(item.Value) != want {
		h.Fatalf("%.40q holds %.40q at version %d, want %.40q", key.Bytes, item.Value, item.Version, want)
	}
}

func (h *harness) lacks(from kv.Reader, key kv.Key) {
	h.Helper()
	if item := h.get(from, key); item.Exists() || len(item.Value) > 0 {
		h.Fatalf("%.40q holds %.40q, want nothing", key.Bytes, item.Value)
	}
}

// scan returns up to limit pairs, or all if it is negative.
func (h *harness) scan(from kv.Reader, span kv.Span, limit int) []kv.Pair {
	h.Helper()
	var pairs []kv.Pair
	for pair, err := range from.Scan(h.ctx, span) {
		h.ok(err)
		pair.Key, pair.Value = pair.Key.Clone(), bytes.Clone(pair.Value)
		if pairs = append(pairs, pair); len(pairs) == limit {
			break
		}
	}
	return pairs
}

func (h *harness) samePairs(span kv.Span, got, want []kv.Pair) {
	h.Helper()
	same := func(a, b kv.Pair) bool { return a.Key.Compare(b.Key) == 0 && bytes.Equal(a.Value, b.Value) }
	if !slices.EqualFunc(got, want, same) {
		h.Fatalf("scan of %+v\n got %.2000s\nwant %.2000s", span, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// together runs workers at once, and fails the test with their errors.
func (h *harness) together(workers int, work func(worker int) error) {
	h.Helper()
	results := make(chan error)
	for worker := range workers {
		go func() { results <- work(worker) }()
	}
	var err error
	for range workers {
		err = errors.Join(err, <-results)
	}
	h.ok(err)
}
