package item

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func TestScanAndUsage(t *testing.T) {
	f := newFixture(t, 0)
	f.fill("kept", pageItems+10, "value", 0)
	f.fill("gone", 100, "value", 1)
	f.pass(second)
	want := Usage{}
	for entry, err := range f.Scan(f.ctx) {
		must(t, err)
		if want.Items, want.Bytes = want.Items+1, want.Bytes+entry.Size(entry.Key); string(entry.Key[:4])+string(entry.Value) != "keptvalue" {
			t.Fatalf("the scan has %q", entry.Key)
		}
	}
	if got, err := f.Usage(f.ctx); got != want || want.Items != pageItems+10 {
		t.Errorf("the usage is %+v (%v), and the scan has %+v", got, err, want)
	}

	const many = 5 * sampleItems
	f.fill("kept", many, "value", 0)
	f.calls.scans.Store(0)
	for range 2 {
		if got, err := f.Usage(f.ctx); !got.Estimated || math.Abs(float64(got.Items)/many-1) > 0.05 {
			t.Errorf("%d items give %+v, %v", many, got, err)
		}
	}
	if scans := f.calls.scans.Load(); scans > sampleItems/pageItems+1 {
		t.Errorf("two estimates take %d scans", scans)
	}
}

func TestSweepsRunOnlyWhileSomethingExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := &counted{Store: clustertest.Store(t)}
		f := openOn(t, calls, Options{Now: time.Now})
		expectAfter := func(d time.Duration, items int64, swept bool) {
			t.Helper()
			calls.scans.Store(0)
			time.Sleep(d)
			scans := calls.scans.Load()
			if count, _ := f.stored(); count != items || scans > 0 != swept {
				t.Fatalf("%d items are left after %d scans", count, scans)
			}
		}
		f.fill("kept", 5, "v", 0)
		expectAfter(time.Hour, 5, false)
		f.fill("soon", 2*pageItems, "v", 30)
		f.fill("later", 3, "v", 2*60*60)
		expectAfter(2*time.Minute, 8, true)
		expectAfter(time.Hour, 8, false)
		f.apply(Op{Key: []byte("kept0"), Touch: true, Exptime: 5})
		f.restart()
		expectAfter(time.Hour+time.Minute, 4, true)
		expectAfter(time.Hour, 4, false)
	})
}

func TestOneNodeSweepsForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := clustertest.Store(t)
		a := openOn(t, clustertest.Join(t, store).Node, Options{Now: time.Now})
		time.Sleep(time.Second)
		b := openOn(t, clustertest.Join(t, store).Node, Options{Now: time.Now})
		b.fill("soon", 10, "v", 5)
		time.Sleep(15 * time.Second)
		if count, _ := b.stored(); count != 0 || a.census.reclaimed.Load() != 10 {
			t.Errorf("%d items are left, and the first node removed %d", count, a.census.reclaimed.Load())
		}
	})
}

func TestSweepSparesWhatIsWrittenMeanwhile(t *testing.T) {
	f := newFixture(t, 0)
	f.fill("k", 20, "old", 1)
	f.pass(second)
	f.faults.Next(func(commit func() error) error {
		f.apply(set("k7", "new", 5))
		return commit()
	})
	must(t, f.sweep(f.ctx, f.generation()))
	f.expect("k7", "new")
	// The first sweep missed the new expiry, and the one that checks it must not.
	must(t, f.sweep(f.ctx, f.generation()))
	if count, _ := f.stored(); count != 1 || f.generation().sweepAt() != 0 {
		t.Errorf("%d items are left, in %+v", count, f.generation())
	}
}

func TestEvictionKeepsWhatIsUsed(t *testing.T) {
	const limit = 256 << 10
	value := strings.Repeat("v", 1000)
	for _, segments := range []int64{1, 3} {
		f := newFixture(t, limit)
		f.evictor.segments, f.evictor.share = uint64(segments), limit/segments
		f.apply(set("read", value, 0), set("unread", value, 0))
		for round := range 100 {
			f.pass(second)
			f.expect("read", value)
			f.fill(fmt.Sprint(round, "-"), 10, value, 0)
			must(t, f.evictor.catchUp(f.ctx))
			if _, size := f.stored(); size > limit+limit/8 || round > 30 && size < limit*3/4 {
				t.Fatalf("with %d segments, round %d leaves %d bytes", segments, round, size)
			}
		}
		f.expect("unread", absent)
		for round := 90; round < 100; round++ {
			f.expect(fmt.Sprint(round, "-0"), value)
		}
		f.calls.scans.Store(0)
		must(t, f.evictor.catchUp(f.ctx))
		if count, _ := f.Usage(f.ctx); count.Evicted+count.Items != 1002 || f.calls.scans.Load() != 1 {
			t.Errorf("the usage is %+v after %d scans", count, f.calls.scans.Load())
		}
	}
}

func TestUseOutlivesARestart(t *testing.T) {
	value := strings.Repeat("v", 1000)
	f := newFixture(t, 1<<20)
	f.apply(set("read", value, 0))
	f.pass(second)
	f.fill("unread", 200, value, 0)
	f.pass(minRefreshAge)
	before := f.apply(get("read"))[0].After.CAS
	must(t, f.evictor.refresh(f.ctx, <-f.evictor.uses))

	f.options.LimitBytes = 20 << 10
	f.restart()
	must(t, f.evictor.catchUp(f.ctx))
	if _, size := f.stored(); size > f.options.LimitBytes || f.apply(get("read"))[0].After.CAS != before {
		t.Errorf("%d bytes are left, or the item that was read is lost or changed", size)
	}
}

func TestNodesKeepOneCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 100 << 10
		store, options := clustertest.Store(t), Options{LimitBytes: limit, Now: time.Now}
		nodes := []*fixture{openOn(t, clustertest.Join(t, store).Node, options), openOn(t, clustertest.Join(t, store).Node, options)}
		for round := range 40 {
			nodes[round%2].fill(fmt.Sprint(round, "-"), 10, strings.Repeat("v", 1000), 0)
			time.Sleep(time.Second)
		}
		if _, size := nodes[0].stored(); size > limit+limit/8 || size < limit*3/4 {
			t.Errorf("%d bytes are left", size)
		}
	})
}

func TestWritersWaitForEvictionThatTheyOutrun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 100 << 10
		store := &storetest.Faulty{Store: clustertest.Store(t)}
		f := openOn(t, store, Options{LimitBytes: limit, manual: true})
		f.fill("old", 200, strings.Repeat("v", 1000), 0)
		var written atomic.Int64
		store.Next(func(commit func() error) error {
			go func() {
				for ; written.Load() < 100; written.Add(1) {
					f.fill(fmt.Sprint(written.Load(), "-"), 1, strings.Repeat("v", 1000), 0)
				}
			}()
			if synctest.Wait(); written.Load() != 25 {
				t.Errorf("%d items were written during one trim", written.Load())
			}
			return commit()
		})
		must(t, f.evictor.catchUp(f.ctx))
		if synctest.Wait(); written.Load() != 100 {
			t.Errorf("the writer stopped at %d", written.Load())
		}
	})
}

func TestEstimateAllowsForUnevenSegments(t *testing.T) {
	f := newFixture(t, 2*minShareBytes)
	f.fill("k", 4*sampleItems, "v", 0)
	must(t, f.store.Reclaim(f.ctx, partOf(f.generation().Space, 1, 2)))
	count, _ := f.stored()
	if got, err := f.Usage(f.ctx); !got.Estimated || math.Abs(float64(got.Items)/float64(count)-1) > 0.07 {
		t.Errorf("%d items give %+v, %v", count, got, err)
	}
}

func TestPartsCoverEveryToken(t *testing.T) {
	var next kv.Token
	for i := range uint64(7) {
		span := partOf(kv.FirstDataSpace, i, 7)
		if span.First != next || (span.Last == math.MaxUint64) != (i == 6) {
			t.Errorf("part %d is %+v", i, span)
		}
		next = span.Last + 1
	}
}

func TestEvictionOutlivesPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 100 << 10
		store := &storetest.Faulty{Store: clustertest.Store(t)}
		value, panics := strings.Repeat("v", 1000), new(atomic.Int64)
		bug := func(func() error) error {
			panics.Add(1)
			panic("a bug")
		}
		openOn(t, store, Options{manual: true}).fill("k", 200, value, 0)
		store.Next(bug)
		f := openOn(t, store, Options{LimitBytes: limit})
		time.Sleep(2 * trimRetry)
		if _, size := f.stored(); panics.Load() != 1 || size > limit {
			t.Fatalf("after %d panics, %d bytes are left", panics.Load(), size)
		}

		f.apply(set("read", "v", 0))
		for range 2 {
			store.Next(bug)
			f.pass(maxRefreshAge)
			f.expect("read", "v")
			synctest.Wait()
		}
		if panics.Load() != 3 {
			t.Errorf("%d of 2 uses were tried", panics.Load()-1)
		}
	})
}
