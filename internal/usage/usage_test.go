package usage

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

// stopped returns a recorder whose clock moves only through the pointer.
func stopped() (*Recorder, *time.Time) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	return New(func() time.Time { return now }), &now
}

func key(n int) []byte { return fmt.Append(nil, "key", n) }

func TestFewRequestsAreCountedExactly(t *testing.T) {
	target := New(nil).Target(1)
	for range 100 {
		target.Query(target.SampleRead(10), []byte("shape"), 10, 1, nil)
	}
	if s := target.Shapes(); len(s) != 1 || s[0].Runs != 100 || s[0].Examined != 1000 || s[0].Returned != 100 {
		t.Errorf("got %+v", s)
	}
}

func TestLightTrafficIsAllSampled(t *testing.T) {
	r, now := stopped()
	for n := range 10 * samplesPerStep {
		if *now = now.Add(samplerPeriod / 100); r.Target(1).SampleRead(1) != 1 {
			t.Fatalf("request %d was not", n)
		}
	}
}

func TestManyRequestsAreEstimatedFromFewSamples(t *testing.T) {
	const requests = 400_000
	r := New(nil)
	target := r.Target(1)
	var group sync.WaitGroup
	var samples [4]int
	began := time.Now()
	for i := range samples {
		group.Go(func() {
			for n := range requests / len(samples) {
				if w := r.Target(1).SampleRead(1); w > 0 {
					samples[i]++
					target.Read(w, key(n%2*n))
				}
			}
		})
	}
	group.Wait()
	periods := 1 + int(time.Since(began)/samplerPeriod)
	if taken := samples[0] + samples[1] + samples[2] + samples[3]; taken > periods*14*samplesPerStep {
		t.Errorf("took %d samples in %d periods", taken, periods)
	}
	if got := target.Totals().Reads; math.Abs(float64(got)/requests-1) > 0.35 {
		t.Errorf("estimated %d reads", got)
	}
	reads, _ := target.Heat()
	if share := float64(reads.Keys[0].Count) / float64(reads.Requests); !bytes.Equal(reads.Keys[0].Key, key(0)) || math.Abs(share-0.5) > 0.2 {
		t.Errorf("the hottest key is %s, with %.2f", reads.Keys[0].Key, share)
	}
	for r.Busy() || target.reads.skip.Load() != 0 { // once the period ends, every request counts again
		time.Sleep(10 * time.Millisecond)
	}
}

func TestCostlyRequestsAreAlwaysSampled(t *testing.T) {
	target := New(nil).Target(1)
	target.reads.skip.Store(math.MaxUint32)
	target.writes.skip.Store(math.MaxUint32)
	if read, write := target.SampleRead(CostlyRecords), target.SampleWrite(CostlyBytes); read != 1 || write != 1 {
		t.Errorf("the weights are %d and %d", read, write)
	}
}

func TestRequestsAllocateNothing(t *testing.T) {
	for name, skip := range map[string]uint32{"unsampled": math.MaxUint32, "sampled": 0} {
		r, k := New(nil), key(1)
		allocations := testing.AllocsPerRun(100, func() {
			target := r.Target(NamedID("model", "database", "table"))
			target.reads.skip.Store(skip)
			target.writes.skip.Store(skip)
			target.IndexRead(7)
			w := target.SampleRead(1)
			target.Read(w, k)
			target.Query(w, k, 1, 1, func() any { return string(k) })
			target.Write(target.SampleWrite(1), k, 1)
		})
		if allocations != 0 {
			t.Errorf("a request that is %s makes %v allocations", name, allocations)
		}
	}
}

func TestNilRecordsNothing(t *testing.T) {
	target := (*Recorder)(nil).Target(1)
	target.IndexRead(1)
	target.IndexReady(1)
	target.Overhaul()
	_, changed := target.TakeChanges()
	if reads, _ := target.Heat(); target.SampleRead(CostlyRecords)+target.SampleWrite(1) != 0 || changed || reads.Keys != nil || target.Shapes() != nil {
		t.Error("a nil target has statistics")
	}
}

func TestHeatFollowsTheTraffic(t *testing.T) {
	r, now := stopped()
	target := r.Target(1)
	read := func(k []byte) {
		for range windowSamples {
			target.Read(target.sampled(&target.reads, 1, false), k)
		}
		*now = now.Add(minWindow)
	}
	read(key(1))
	read(key(2))
	read(bytes.Repeat(key(3), MaxKeyBytes))
	reads, _ := target.Heat()
	if len(reads.Keys) != 2 || string(reads.Keys[0].Key) != "key2" || !reads.Keys[1].Cut || len(reads.Keys[1].Key) != MaxKeyBytes {
		t.Errorf("got %+v", reads)
	}
	*now = now.Add(HeatLasts)
	if reads, _ := target.Heat(); reads.Requests != 0 {
		t.Errorf("long after, got %+v", reads)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	r, now := stopped()
	kept := 0
	for id := range ID(4 * MaxTargets) {
		if r.Target(id) != nil {
			kept++
		}
	}
	if kept != MaxTargets {
		t.Errorf("kept %d targets", kept)
	}
	*now = now.Add(2 * evictAfter)
	target := r.Target(1 << 40)
	for n := range 10 * MaxShapes {
		target.Query(1, key(n), 5, 1, nil)
		target.Query(1, []byte("steady"), 5, 1, nil)
		target.Write(1, key(n), 1)
	}
	_, writes := target.Heat()
	if shapes := target.Shapes(); len(shapes) != MaxShapes || shapes[0].Runs != 10*MaxShapes || len(writes.Keys) > 2*sketchKeys {
		t.Errorf("kept %d shapes, the first with %d runs", len(shapes), shapes[0].Runs)
	}
}

func TestUnsampledWritesCountAsChanges(t *testing.T) {
	r := New(nil)
	target := r.Target(1)
	target.Write(target.SampleWrite(10), key(1), 10)
	<-r.Written()
	target.writes.skip.Store(1)
	if changes, changed := target.TakeChanges(); !changed || changes.Bytes != 10 || len(changes.Keys) != 1 {
		t.Errorf("got %+v", changes)
	}
	target.writes.skip.Store(0)
	for _, want := range []bool{true, false} {
		if _, changed := target.TakeChanges(); changed != want {
			t.Errorf("changed is %t", changed)
		}
	}
}

func TestAnIndexAnswersOnlyForLaterTraffic(t *testing.T) {
	target := New(nil).Target(1)
	target.SampleRead(1)
	target.IndexReady(8)
	target.SampleWrite(1)
	target.IndexRead(9)
	if read, during := target.IndexUse(8); read || during.Reads != 0 || during.Writes != 1 {
		t.Errorf("the new index: %t, %+v", read, during)
	}
	if read, during := target.IndexUse(9); !read || during.Reads != 1 {
		t.Errorf("the old index: %t, %+v", read, during)
	}
}

func TestSizesKeepTheLargest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var sizes Sizes
	var all []Size
	for n, items := range random.Perm(5000) {
		all = append(all, Size{Key: key(n), Bytes: random.Int64N(1 << 40), Items: int64(items)})
		sizes.Add(all[n])
	}
	for _, by := range []func(Size) int64{func(s Size) int64 { return s.Bytes }, func(s Size) int64 { return s.Items }} {
		slices.SortFunc(all, func(a, b Size) int { return int(by(b) - by(a)) })
		for _, size := range all[:LargestKept-1] {
			if sizes.index(size.Key) < 0 {
				t.Errorf("%+v is not kept", size)
			}
		}
	}
	first, total := sizes.Largest[0], sizes.Bytes
	sizes.Revise(Size{Key: first.Key})
	if len(sizes.Largest) > 2*LargestKept || sizes.index(first.Key) >= 0 || sizes.Keys != 4999 || sizes.Bytes != total-first.Bytes {
		t.Errorf("after a delete there are %d keys, and %d are kept", sizes.Keys, len(sizes.Largest))
	}
}

func TestGrowthOutlastsARecount(t *testing.T) {
	start := time.Unix(1000, 0)
	var old, next Sizes
	old.Add(Size{Key: key(1), Bytes: 100, Latest: start})
	old.Revise(Size{Key: key(1), Bytes: 200, Latest: start.Add(time.Second)})
	next.Add(Size{Key: key(1), Bytes: 500, Latest: start.Add(2 * time.Second)})
	if next.Succeed(&old, start.Add(2*time.Second)); next.Largest[0].Growth() != 200 {
		t.Errorf("got %+v", next.Largest)
	}
}

func BenchmarkRead(b *testing.B) {
	r, k := New(nil), key(1)
	for b.Loop() {
		target := r.Target(1)
		if w := target.SampleRead(1); w > 0 {
			target.Read(w, k)
		}
	}
}
