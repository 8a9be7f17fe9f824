package pebblekv

import (
	"errors"
	"hash/maphash"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// insert reads a key and then writes it, as the models do. It fails the test if the key is there.
func insert(t *testing.T, s *Store, i int) {
	if item := must(s.Get(t.Context(), testKey(i))); item.Version != kv.Absent {
		t.Errorf("key %d is there before its insert", i)
	}
	must(s.Commit(t.Context(), insertion(i)))
}

func insertion(i int) *kv.Batch {
	return &kv.Batch{Writes: []kv.Write{{Key: testKey(i), Value: []byte("v")}}, Conditions: []kv.Condition{{Key: testKey(i), Version: kv.Absent}}}
}

func wantThere(t *testing.T, s *Store, i int) {
	if item := must(s.Get(t.Context(), testKey(i))); string(item.Value) != "v" {
		t.Errorf("key %d has %q", i, item.Value)
	}
	if _, err := s.Commit(t.Context(), insertion(i)); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("a second insert of key %d gives %v", i, err)
	}
}

func TestRostersComeWithMissesAndGoWhenFullOrIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, space := must(Open(Options{})), testKey(0).Space
		defer func() { check(s.Close()) }()
		count := 0
		insertUntil := func(done func() bool) {
			for ; !done(); count++ {
				if insert(t, s, count); count > 100*minMisses {
					t.Fatal("the rosters do not change")
				}
				synctest.Wait()
			}
		}
		insertUntil(func() bool { return s.rosters.of(space) != nil })
		first, passed := s.rosters.of(space), 0
		for i := range 1000 {
			if !s.rosters.rulesOut(space, maphash.Bytes(s.seed, appendKey(nil, testKey(-1-i)))) {
				passed++
			}
		}
		if passed > 50 {
			t.Errorf("%d of 1,000 absent keys pass the roster", passed)
		}
		first.room.Store(10)
		insertUntil(func() bool { return s.rosters.of(space) != first && s.rosters.of(space) != nil })
		for i := range count {
			wantThere(t, s, i)
		}
		if time.Sleep(3 * tidyPeriod); s.rosters.of(space) != nil {
			t.Error("an idle roster is kept")
		}
	})
}

func TestASpaceThatGetsNoRosterIsNotWeighedAgainAndAgain(t *testing.T) {
	const keys = 200_000
	for name, test := range map[string]struct {
		cacheBytes int64
		misses     int
	}{
		"too many keys":  {2 << 20, 10 * minMisses},
		"too few misses": {64 << 20, keys / keysPerMiss},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := must(Open(Options{CacheBytes: test.cacheBytes}))
			defer func() { check(s.Close()) }()
			var batch kv.Batch
			for i := range keys {
				batch.Set(testKey(i), nil)
			}
			must(s.Commit(t.Context(), &batch))
			check(s.db.Flush())
			tableReads := func() int64 {
				synctest.Wait()
				files := s.db.Metrics().FileCache
				return files.Hits + files.Misses
			}
			weighings := 0
			for range test.misses / minMisses {
				before := tableReads()
				for range minMisses / missSample {
					s.rosters.noteMiss(testKey(0).Space, 0)
				}
				if tableReads() > before {
					weighings++
				}
			}
			if weighings != 1 {
				t.Errorf("a space with %s is weighed %d times", name, weighings)
			}
		})
	}
}

func TestARosterMadeDuringCommitsHidesNoKey(t *testing.T) {
	const writers, each = 4, 900 // too few misses for the store to make one by itself
	for range 5 {
		s := must(Open(Options{}))
		var writing sync.WaitGroup
		for w := range writers {
			writing.Go(func() {
				for i := range each {
					put(t, s, w*each+i, "v")
					wantThere(t, s, w*each+i)
				}
			})
		}
		done := make(chan struct{})
		go func() { writing.Wait(); close(done) }()
		for over := false; !over; {
			s.rosters.drop(func(*roster) bool { return true })
			check(s.makeRoster(t.Context(), testKey(0).Space, minRosterWords))
			for pair, err := range s.Scan(t.Context(), kv.Whole(testKey(0).Space)) {
				if check(err); s.rosters.rulesOut(pair.Key.Space, maphash.Bytes(s.seed, appendKey(nil, pair.Key))) {
					t.Errorf("%s is ruled out", pair.Key.Bytes)
				}
			}
			select {
			case <-done:
				over = true
			default:
			}
		}
		check(s.Close())
	}
}
