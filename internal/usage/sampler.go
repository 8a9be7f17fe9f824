package usage

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// CostlyRecords and CostlyBytes are the sizes from which a request is always sampled. Its own work then
	// dwarfs that of the sample.
	CostlyRecords = 500
	CostlyBytes   = 64 << 10

	// A sampler halves its rate after each samplesPerStep, and starts afresh after samplerPeriod. So n requests
	// in a period give about samplesPerStep * log2(n/samplesPerStep) samples.
	samplesPerStep = 128
	samplerPeriod  = time.Second
	busyWeight     = 8
	maxWeight      = 1 << 20
)

// Weight is how many requests a sample stands for. It is 0 for a request that is not sampled.
type Weight int64

// sampler picks among a target's reads, or among its writes.
type sampler struct {
	skip atomic.Uint32 // one less than the weight, which is a power of two

	// These are under the target's lock.
	samples int
	began   time.Time // when samples was last 0, while every request is sampled
	timer   *time.Timer
}

func (s *sampler) pick() Weight {
	skip := s.skip.Load()
	if skip != 0 && rand.Uint32()&skip != 0 {
		return 0
	}
	return Weight(skip) + 1
}

// count notes a sample that pick chose.
func (s *sampler) count(t *Target, now time.Time) {
	skip := s.skip.Load()
	if skip == 0 && (s.samples == 0 || now.Sub(s.began) >= samplerPeriod) {
		s.samples, s.began = 0, now
	}
	if s.samples++; s.samples < samplesPerStep || skip+1 == maxWeight {
		return
	}
	s.samples = 0
	s.skip.Store(skip<<1 | 1)
	switch {
	case 2*(skip+1) == busyWeight:
		t.recorder.busy.Add(1)
	case skip == 0 && s.timer == nil:
		s.timer = time.AfterFunc(samplerPeriod, func() { s.restart(t) })
	case skip == 0:
		s.timer.Reset(samplerPeriod)
	}
}

func (s *sampler) restart(t *Target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.samples = 0; s.skip.Swap(0)+1 >= busyWeight {
		t.recorder.busy.Add(-1)
	}
}

// SampleRead counts a read that examined so many records, and says whether to tell more of it, with
// [Target.Read] and [Target.Query].
func (t *Target) SampleRead(examined int) Weight {
	switch {
	case t == nil:
		return 0
	case examined >= CostlyRecords:
		return t.sampled(&t.reads, 1, false)
	}
	if w := t.reads.pick(); w > 0 {
		return t.sampled(&t.reads, w, true)
	}
	return 0
}

// SampleWrite counts a write or a delete of about so many bytes, and says whether to tell more of it, with
// [Target.Write]. Call it once the write is committed.
func (t *Target) SampleWrite(bytes int) Weight {
	switch {
	case t == nil:
		return 0
	case bytes >= CostlyBytes:
		return t.sampled(&t.writes, 1, false)
	}
	if w := t.writes.pick(); w > 0 {
		return t.sampled(&t.writes, w, true)
	}
	return 0
}

func (t *Target) sampled(f *flow, w Weight, picked bool) Weight {
	now := t.recorder.now()
	t.lastSample.Store(now.UnixNano())
	t.mu.Lock()
	defer t.mu.Unlock()
	if picked {
		f.count(t, now)
	}
	f.total += int64(w)
	f.turn(now)
	if f == &t.writes {
		t.changes.Writes += int64(w)
		t.markChanged()
	}
	return w
}
