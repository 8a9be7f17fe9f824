package kv_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTokenOfIsFixed(t *testing.T) {
	if got := kv.TokenOf(nil); got != 0xef46db3751d8e999 { // XXH64's published value for no input
		t.Errorf("got %x", got)
	}
}

func TestLocksServeInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks kv.Locks
		key := kv.Key{Space: 9, Bytes: []byte("a")}
		if !locks.TryLock(key) || locks.TryLock(key) || !locks.TryLock(kv.Key{Space: 9, Token: 1, Bytes: key.Bytes}) {
			t.Fatal("a lock is not on exactly one key")
		}
		impatient, giveUp := context.WithCancel(t.Context())
		var order []int
		var waiters sync.WaitGroup
		for i, ctx := range []context.Context{t.Context(), impatient, t.Context(), t.Context()} {
			waiters.Go(func() {
				if locks.Lock(ctx, key) == nil {
					order = append(order, i)
					locks.Unlock(key)
				}
			})
			synctest.Wait()
		}
		giveUp()
		synctest.Wait()
		locks.Unlock(key)
		waiters.Wait()
		if !slices.Equal(order, []int{0, 2, 3}) || !locks.TryLock(key) {
			t.Errorf("served %v, or the lock is not free", order)
		}
	})
}

func TestLockGrantedAsItsWaiterGivesUpIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks kv.Locks
		for range 200 {
			if !locks.TryLock(kv.Key{}) {
				t.Fatal("the lock was lost")
			}
			ctx, giveUp := context.WithCancel(t.Context())
			go func() {
				if locks.Lock(ctx, kv.Key{}) == nil {
					locks.Unlock(kv.Key{})
				}
			}()
			synctest.Wait()
			giveUp()
			locks.Unlock(kv.Key{})
			synctest.Wait()
		}
	})
}

// sharded is a store whose snapshots do not promise one moment for all tokens.
type sharded struct{ kv.Store }

type shardedSnapshot struct{ kv.Snapshot }

func (shardedSnapshot) Global() bool { return false }

func (s sharded) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	snapshot, err := s.Store.Snapshot(ctx)
	return shardedSnapshot{snapshot}, err
}

func TestTxnValidatesReadsOnlyAcrossShards(t *testing.T) {
	ctx := t.Context()
	embedded, err := pebblekv.Open(pebblekv.Options{})
	check(t, err)
	defer func() { check(t, embedded.Close()) }()
	var rewrite kv.Batch
	rewrite.Set(kv.Key{Space: 9, Token: 1}, nil)
	_, err = embedded.Commit(ctx, &rewrite)
	check(t, err)

	for _, test := range []struct {
		store       kv.Store
		secondToken kv.Token
		want        error
	}{{embedded, 2, nil}, {sharded{embedded}, 1, nil}, {sharded{embedded}, 2, kv.ErrConflict}} {
		txn, err := kv.Begin(ctx, test.store)
		check(t, err)
		for _, err := range txn.Scan(ctx, kv.Whole(9)) {
			check(t, err)
		}
		_, err = txn.Get(ctx, kv.Key{Space: 10, Token: test.secondToken})
		check(t, err)
		_, err = embedded.Commit(ctx, &rewrite)
		check(t, err)
		if _, err := txn.Commit(ctx, nil); !errors.Is(err, test.want) {
			t.Errorf("%T, tokens 1 and %d: got %v, want %v", test.store, test.secondToken, err, test.want)
		}
		txn.Close()
	}
}

func TestPagesAreBoundedAndMissNothing(t *testing.T) {
	store, err := pebblekv.Open(pebblekv.Options{})
	check(t, err)
	defer func() { check(t, store.Close()) }()
	var batch kv.Batch
	for i, size := range []int{0, 3 << 20, 3 << 20, 1, 1, 1} {
		batch.Set(kv.Key{Space: kv.FirstDataSpace, Token: kv.Token(i / 2), Bytes: []byte{byte(i)}}, make([]byte, size))
	}
	_, err = store.Commit(t.Context(), &batch)
	check(t, err)
	span := kv.Whole(kv.FirstDataSpace)
	for maxPairs, want := range map[int]int{2: 2, 100: 3} {
		if page, full, err := kv.Page(t.Context(), store, span, maxPairs); len(page) != want || !full || err != nil {
			t.Errorf("a page of up to %d has %d pairs, and gives %v and %v", maxPairs, len(page), full, err)
		}
	}
	for want, reverse := range map[string]bool{"\x00\x01\x02\x03\x04\x05": false, "\x05\x04\x03\x02\x01\x00": true} {
		span.Reverse = reverse
		for _, maxPairs := range []int{1, 2, 3, 100} {
			var kept [][]byte
			for pair, err := range kv.Paged(t.Context(), store, span, maxPairs) {
				check(t, err)
				kept = append(kept, pair.Key.Bytes)
			}
			if got := slices.Concat(kept...); string(got) != want {
				t.Errorf("pages of %d give %q, want %q", maxPairs, got, want)
			}
		}
	}
}
