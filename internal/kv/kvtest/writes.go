package kvtest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
)

func (h *harness) conflicts(batch *kv.Batch) {
	h.Helper()
	_, err := h.store.Commit(h.ctx, batch)
	h.fails(err, kv.ErrConflict)
}

func testConditions(h *harness) {
	a, far := key("a"), kv.Key{Space: space + 1, Token: 1 << 63}
	h.commit(requiring(setting(a, "same"), a, kv.Absent))
	h.conflicts(requiring(setting(far, "x"), a, kv.Absent))
	h.lacks(h.store, far)

	first := h.get(h.store, a).Version
	h.commit(requiring(new(kv.Batch), a, first))
	h.commit(requiring(setting(a, "same"), a, first))
	h.conflicts(requiring(new(kv.Batch), a, first))

	second := h.get(h.store, a).Version
	h.conflicts(requiring(requiring(deleting(a), a, second), far, second))
	h.commit(requiring(requiring(deleting(a), a, second), far, kv.Absent))
	h.conflicts(requiring(setting(a, "x"), a, second))

	h.commit(requiring(setting(a, "same"), a, kv.Absent))
	if again := h.get(h.store, a).Version; again == first || again == second || again == kv.Buffered {
		h.Fatalf("a key that was made again has version %d, after %d and %d", again, first, second)
	}
}

// testBulkConditions puts one existing key at every place in and around a batch of new ones.
func testBulkConditions(h *harness) {
	const count = 12
	for _, stride := range []int{1, 5} { // ascending, then shuffled
		for existing := range 2*count + 1 {
			h.ok(h.store.Reclaim(h.ctx, kv.Whole(space)))
			h.commit(setting(numbered(existing), "old"))
			var batch kv.Batch
			for i := range count {
				odd := numbered(1 + 2*(i*stride%count))
				batch.Set(odd, nil)
				batch.Require(odd, kv.Absent)
				batch.Require(kv.Key{Space: space + 1, Bytes: odd.Bytes}, kv.Absent)
			}
			if existing%2 == 1 {
				h.conflicts(&batch)
			} else {
				h.commit(&batch)
			}
			h.holds(h.store, numbered(existing), "old")
		}
	}
}

// testLargeBatch writes each key twice in one batch, and then requires them all unchanged.
func testLargeBatch(h *harness) {
	const count = 200
	var batch, unchanged kv.Batch
	for i := range 2 * count {
		batch.Set(numbered(i*7%count), fmt.Append(nil, i/count))
	}
	for _, meddling := range []*kv.Batch{setting(numbered(77), "1"), deleting(numbered(77)), deleting(numbered(count - 1))} {
		h.commit(&batch)
		unchanged.Reset()
		for _, pair := range h.scan(h.store, kv.Whole(space), -1) {
			if unchanged.Require(pair.Key, pair.Version); string(pair.Value) != "1" {
				h.Fatalf("the first write to %s won", pair.Key.Bytes)
			}
		}
		h.commit(&unchanged)
		h.commit(meddling)
		h.conflicts(&unchanged)
	}
}

func testReclaim(h *harness) {
	for _, count := range []int{10, 3000} {
		var batch kv.Batch
		for i := range count {
			batch.Set(numbered(i), []byte(strings.Repeat("v", 100)))
		}
		h.commit(&batch)
		h.get(h.store, numbered(5))
		size, err := h.store.Size(h.ctx, kv.Whole(space))
		h.ok(err)
		if size <= 0 {
			h.Fatalf("%d keys take %d bytes", count, size)
		}
		h.ok(h.store.Reclaim(h.ctx, kv.Range(space, 7, numbered(1).Bytes, numbered(count-1).Bytes)))
		h.lacks(h.store, numbered(5))
		want := []kv.Pair{
			{Key: numbered(0), Item: kv.Item{Value: batch.Writes[0].Value}},
			{Key: numbered(count - 1), Item: kv.Item{Value: batch.Writes[0].Value}},
		}
		h.samePairs(kv.Whole(space), h.scan(h.store, kv.Whole(space), -1), want)
	}
}

func testRestart(h *harness) {
	var last kv.Time
	for i := range 3 {
		before := h.store.Now()
		at := h.commit(setting(numbered(i), "kept"))
		if before < last || at <= before || h.store.Now() < at {
			h.Fatalf("times are out of order: commit %d, now %d, commit %d, now %d", last, before, at, h.store.Now())
		}
		last = at
		version := h.get(h.store, numbered(i)).Version
		h.restart()
		h.holds(h.store, numbered(i), "kept")
		h.commit(requiring(new(kv.Batch), numbered(i), version))
	}
}

func number(item kv.Item) int {
	n, _ := strconv.Atoi(string(item.Value)) // an absent key counts as 0
	return n
}

// testRacingCounters gives each pair of workers its own locks, as if it were another process.
func testRacingCounters(h *harness) {
	const workers, rounds = 8, 200
	var locks [workers / 2]kv.Locks
	h.together(workers, func(worker int) error {
		for range rounds {
			_, err := kv.Update(h.ctx, h.store, &locks[worker/2], key("n"), func(item kv.Item, batch *kv.Batch) error {
				batch.Set(key("n"), fmt.Append(nil, number(item)+1))
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	h.holds(h.store, key("n"), strconv.Itoa(workers*rounds))
}

// testReadsNeverGoBack catches a cache that lags: once any read has seen a commit, all later ones do.
func testReadsNeverGoBack(h *harness) {
	var done atomic.Bool
	h.together(3, func(worker int) error {
		if worker > 0 {
			return h.readUntil(&done)
		}
		defer done.Store(true)
		for i := range 2000 {
			batch := setting(key("a"), strconv.Itoa(i))
			batch.Set(key("b"), batch.Writes[0].Value)
			if _, err := h.store.Commit(h.ctx, batch); err != nil {
				return err
			}
		}
		return nil
	})
}

func (h *harness) readUntil(done *atomic.Bool) error {
	for !done.Load() {
		seen := 0
		for pair, err := range h.store.Scan(h.ctx, kv.Range(space, 7, nil, nil)) {
			if err != nil {
				return err
			}
			seen = max(seen, number(pair.Item))
		}
		for _, name := range []string{"a", "b"} {
			item, err := h.store.Get(h.ctx, key(name))
			if err != nil || number(item) < seen {
				return errors.Join(err, fmt.Errorf("%s is %d after %d was seen", name, number(item), seen))
			}
			seen = number(item)
		}
	}
	return nil
}
