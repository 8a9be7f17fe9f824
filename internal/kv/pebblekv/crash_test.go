package pebblekv

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/kvtest"
)

const crashWriters = 4

// count makes a writer's nth commit: its two keys both hold n, padded so that memtables fill.
func count(writer, n int) *kv.Batch {
	batch := &kv.Batch{Note: kvtest.Note(strconv.Itoa(writer))}
	for side := range 2 {
		batch.Set(testKey(2*writer+side), fmt.Append(nil, n, strings.Repeat(" ", 1000+5000*side)))
	}
	return batch
}

func counted(t *testing.T, s *Store, key int) int {
	n, _ := strconv.Atoi(strings.TrimSpace(string(must(s.Get(t.Context(), testKey(key))).Value)))
	return n
}

// Writers never sync. A reader acknowledges what it has seen, which is the harder promise: it may
// have seen a commit that is still being applied.
func TestCrashKeepsWhatWasAcknowledged(t *testing.T) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 2))
	disk := vfs.NewCrashableMem()
	var start kv.Position
	var acknowledged [crashWriters]int
	var lastTime kv.Time
	for crash := range 12 {
		s := must(Open(Options{FS: disk, Dir: "a/b", CacheBytes: 4 << 20}))
		if crash == 0 {
			start = must(s.Head(ctx))
		}
		if s.Now() < lastTime {
			t.Fatalf("crash %d: the clock went back from %d to %d", crash, lastTime, s.Now())
		}
		changes, _, err := s.Changes(ctx, start, 1<<30)
		check(err)
		var noted [crashWriters]int
		for _, change := range changes {
			noted[change.Note[0]-'0']++
		}
		var stop atomic.Bool
		var writers sync.WaitGroup
		for w := range crashWriters {
			n, twin := counted(t, s, 2*w), counted(t, s, 2*w+1)
			if n < acknowledged[w] || twin != n || noted[w] != n {
				t.Fatalf("crash %d: writer %d has %d and %d with %d notes, after %d was acknowledged",
					crash, w, n, twin, noted[w], acknowledged[w])
			}
			isNew := &kv.Batch{Conditions: []kv.Condition{{Key: testKey(2*w + 1)}}}
			s.hot.forget(kv.Whole(100))
			if _, err := s.Commit(ctx, isNew); (err == nil) != (n == 0) {
				t.Fatalf("crash %d: after %d commits, requiring the key to be absent gives %v", crash, n, err)
			}
			writers.Go(func() {
				for last := n + 150; n < last && !stop.Load(); n++ {
					must(s.Commit(ctx, count(w, n+1)))
				}
			})
		}
		for range 1 + random.IntN(40) {
			w := random.IntN(crashWriters)
			acknowledged[w] = counted(t, s, 2*w)
			check(s.Sync(ctx))
		}
		lastTime = s.Now()
		disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * (crash % 3), RNG: random})
		stop.Store(true)
		writers.Wait()
		check(s.Close())
	}
}

func TestCommitIsSyncedUnasked(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := open(t, Options{FS: disk})
	start := must(s.Head(t.Context()))
	put(t, s, 1, "7")
	check(s.AwaitChange(t.Context(), start))
	if got := counted(t, open(t, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})}), 1); got != 7 {
		t.Errorf("a commit that the feed announced is %d after a crash", got)
	}
}

func TestTimeNeverRepeatsWhenTheWallClockStepsBack(t *testing.T) {
	var wall testClock
	var last kv.Time
	disk := vfs.NewCrashableMem()
	for restart := range 4 {
		s := must(Open(Options{FS: disk, Now: wall.now}))
		at := put(t, s, 1, "x")
		if at <= last {
			t.Fatalf("restart %d: time %d follows %d", restart, at, last)
		}
		if restart%2 == 0 {
			disk = disk.CrashClone(vfs.CrashCloneCfg{})
		}
		check(s.Close())
		last = at
		wall.add(-time.Hour)
	}
}

func TestSyncWithNothingNewWritesNothing(t *testing.T) {
	s := open(t, Options{})
	put(t, s, 1, "x")
	check(s.Sync(t.Context()))
	before := s.db.Metrics().WAL.BytesWritten
	check(s.Sync(t.Context()))
	if after := s.db.Metrics().WAL.BytesWritten; after != before {
		t.Errorf("the log grew from %d to %d bytes", before, after)
	}
}

func TestWritersShareSyncsOnOneCore(t *testing.T) {
	const writers, commits = 16, 50
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := open(t, Options{})
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for range commits {
				put(t, s, w, "x")
				check(s.Sync(t.Context()))
			}
		})
	}
	all.Wait()
	if syncs := s.traffic.syncs.Load(); syncs > writers*commits/4 {
		t.Errorf("%d commits took %d syncs", writers*commits, syncs)
	}
}
