package pebblekv

import (
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func (s *Store) isHot(key kv.Key) bool {
	encoded := appendKey(nil, key)
	_, _, found := s.hot.get(maphash.Bytes(s.seed, encoded), encoded, new(latch))
	return found
}

func TestHotValuesOutlastAPassOverColdData(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	const keys, hot = 10_000, 100
	s := open(t, Options{CacheBytes: 4 << 20})
	for i := range keys {
		put(t, s, i, strings.Repeat("v", 500))
	}
	if s.isHot(testKey(keys - 1)) {
		t.Error("a write alone made a key hot")
	}
	for i := range keys {
		must(s.Get(t.Context(), testKey(i)))
	}
	for i := range hot {
		if !s.isHot(testKey(i)) {
			t.Fatalf("key %d was displaced by keys that were read once", i)
		}
	}
	for i := range keys {
		must(s.Get(t.Context(), testKey(i)))
		must(s.Get(t.Context(), testKey(i)))
		if !s.isHot(testKey(i)) {
			t.Fatalf("key %d was read twice and did not get in", i)
		}
	}
	for i := range s.hot.shards {
		if shard := &s.hot.shards[i]; shard.used > shard.capacity {
			t.Errorf("a shard holds %d bytes of %d", shard.used, shard.capacity)
		}
	}
}

func TestFillThatRacesACommitIsDropped(t *testing.T) {
	s := open(t, Options{})
	put(t, s, 1, "old")
	encoded := appendKey(nil, testKey(1))
	hash := maphash.Bytes(s.seed, encoded)
	latch := &s.latches[latchOf(hash)]
	turn, slot := latch.turns.Load(), must(load(s.db, hash, encoded))
	put(t, s, 1, "new")
	s.hot.fill(slot, latch, turn)
	if item := must(s.Get(t.Context(), testKey(1))); string(item.Value) != "new" {
		t.Errorf("got %q", item.Value)
	}
}

func TestHotGetDoesNotAllocate(t *testing.T) {
	s, ctx, key := open(t, Options{}), t.Context(), testKey(1)
	put(t, s, 1, "value")
	if allocations := testing.AllocsPerRun(100, func() { must(s.Get(ctx, key)) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// The keys are never read, so every condition is checked in Pebble, before and after flushes.
func TestConditionsOnColdKeys(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	s, random := open(t, Options{CacheBytes: 4 << 20}), rand.New(rand.NewPCG(3, 3))
	versions := make([]kv.Version, 200)
	for step := range 3000 {
		i, size := random.IntN(len(versions)), 3000
		if step%100 == 0 {
			size = minMemtableBytes // too large for a memtable, so it becomes one of its own
		}
		var batch kv.Batch
		batch.Require(testKey(i), versions[i])
		if size == 3000 && random.IntN(3) == 0 {
			batch.Delete(testKey(i))
			versions[i] = kv.Absent
		} else {
			batch.Set(testKey(i), make([]byte, size))
		}
		at := must(s.Commit(t.Context(), &batch))
		if !batch.Writes[0].Delete {
			versions[i] = kv.Version(at)
		}
		must(s.Commit(t.Context(), &kv.Batch{Conditions: []kv.Condition{{Key: testKey(i), Version: versions[i]}}}))
	}
	if s.unflushed.flushed.Load() == 0 {
		t.Error("nothing was flushed")
	}
}

func TestKeysThatShareAMarkAreAllRemembered(t *testing.T) {
	var u unflushed
	u.init(minMemtableBytes)
	const a, b, c = 1<<56 | 5, 2<<56 | 5, 3<<56 | 5
	if u.add(a, 10); !u.mayHave(a) || u.mayHave(b) {
		t.Error("one key is not told from another")
	}
	u.add(b, 11)
	if u.add(b, 12); !u.mayHave(a) || !u.mayHave(b) {
		t.Error("a key hid another")
	}
	u.flushed.Store(12)
	if u.add(c, 13); u.mayHave(a) || !u.mayHave(c) {
		t.Error("a flush did not clear the mark")
	}
}

// An entry that a removal had cut off from its hash would miss an update, and come back stale.
func TestEveryHotEntryCanBeFound(t *testing.T) {
	var hot hotValues
	hot.init(1 << 22)
	random, shard := rand.New(rand.NewPCG(1, 2)), &hot.shards[0]
	for step := range 20_000 {
		n := random.Uint64N(2000)
		key := appendKey(nil, kv.Key{Space: kv.Space(n % 5), Token: kv.Token(n)})
		hot.fill(newHotSlot(n*n, key, kv.Item{Version: 1}), new(latch), 0)
		if step%500 > 0 {
			continue
		}
		dropped, count := kv.Space(n%5), 0
		hot.forget(kv.Whole(dropped))
		for at, slot := range shard.slots {
			if slot.data == nil {
				continue
			}
			count++
			if found, _ := shard.find(slot.hash); found != uint64(at) || decodeKey(slot.key()).Space == dropped {
				t.Fatalf("the entry in slot %d is found at %d, or should be gone", at, found)
			}
		}
		if count != shard.count {
			t.Fatalf("there are %d entries, and %d are counted", count, shard.count)
		}
	}
}

func TestManyHotKeysAreReadInOrderWithNoAllocation(t *testing.T) {
	s, ctx := open(t, Options{}), t.Context()
	var keys []kv.Key
	for i := range 2*maxExpected + 3 {
		put(t, s, 2*i, strings.Repeat("v", i))
		keys = append(keys, testKey(2*i), testKey(2*i+1))
	}
	var items []kv.Item
	if allocations := testing.AllocsPerRun(10, func() { items = must(s.MultiGet(ctx, keys, items[:0])) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
	for i := range keys {
		if item := items[i]; item.Exists() != (i%2 == 0) || item.Exists() && len(item.Value) != i/2 {
			t.Errorf("key %d holds %+v", i, item)
		}
	}
}
