// Package courtesy makes a long scan give way to other clients' requests.
//   - While every core is busy, Go looks at the network only each 10 ms. So a scan has to sleep for others to be heard.
//   - A scan that is alone never sleeps. It learns of others from the requests that end while it runs, and the more of
//     them, the longer it rests. Once the cores are all in use, any request may wait out one of the system's time slices.
//   - Only a scan whose context allows it sleeps. It must hold no lock, and whoever waits for its lease calls [Hurry].
//   - The state is the process's, as the cores are.
package courtesy

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// stepsPerLook is how often a scan reads the clock. One that ends within firstLook steps costs nothing.
	stepsPerLook, firstLook = 8, 128
	// turn is how long a scan runs between its rests.
	turn = 100 * time.Microsecond
	// memory is for how long after a request scans go on giving way.
	memory = 250 * time.Millisecond
	// A rest is as long as the work before it, and leaves a core clear for this long for each request that has ended.
	clearance = 200 * time.Microsecond
	// A rest is at most maxRest times that work. The bound starts at one and grows by one with each ramp of
	// work, so that a short scan, which is itself a request that someone waits for, stays short.
	maxRest, ramp = 40, 2 * time.Millisecond
	// maxDebt bounds what a scan owes after a wait for the disk or its reader, and maxCredit what it is owed after oversleeping.
	maxDebt, maxCredit = 5 * time.Millisecond, time.Millisecond
)

var (
	scans    atomic.Int32
	hurried  atomic.Int32
	requests atomic.Uint64 // that have ended during some scan
	heard    atomic.Pointer[time.Time]
)

// Served is told of each request that ends.
func Served() {
	if scans.Load() > 0 {
		requests.Add(1)
	}
}

// Hurry keeps every scan from resting until done is called.
func Hurry() (done func()) {
	hurried.Add(1)
	return func() { hurried.Add(-1) }
}

type allowedKey struct{}

// Allow returns a context whose scans give way.
func Allow(ctx context.Context) context.Context { return context.WithValue(ctx, allowedKey{}, true) }

// Allowed reports whether ctx comes from [Allow].
func Allowed(ctx context.Context) bool { return ctx.Value(allowedKey{}) != nil }

// Scan paces one goroutine. Its zero value is ready, and it must be ended.
type Scan struct {
	steps    int
	requests uint64
	began    time.Time     // the present turn; zero unless the scan gives way
	worked   time.Duration // before it
	debt     time.Duration
}

// Step is called for each key.
func (s *Scan) Step(ctx context.Context) {
	if s.steps++; s.steps >= firstLook && s.steps%stepsPerLook == 0 {
		s.look(ctx)
	}
}

func (s *Scan) look(ctx context.Context) {
	if s.steps == firstLook && Allowed(ctx) {
		scans.Add(1)
		s.requests, s.began = requests.Load(), time.Now()
	}
	if s.began.IsZero() {
		return
	}
	worked := time.Since(s.began)
	if worked < turn {
		return
	}
	s.began, s.worked = s.began.Add(worked), s.worked+worked
	if s.debt = min(s.debt+s.restAfter(worked), maxDebt); s.debt > 0 && hurried.Load() == 0 {
		time.Sleep(s.debt)
		slept := time.Since(s.began)
		s.began, s.debt = s.began.Add(slept), max(s.debt-slept, -maxCredit)
	}
}

// restAfter returns what a turn owes to the requests that have ended since the one before.
func (s *Scan) restAfter(worked time.Duration) time.Duration {
	ended := requests.Load() - s.requests
	if ended == 0 {
		if last := heard.Load(); last != nil && s.began.Sub(*last) < memory {
			return worked
		}
		return 0
	}
	s.requests += ended
	heard.Store(new(s.began))
	wanted := worked + time.Duration(ended)*clearance/time.Duration(runtime.GOMAXPROCS(0))
	times := min(1+int(s.worked/ramp), maxRest)
	return min(wanted, time.Duration(times)*worked)
}

// End ends the scan.
func (s *Scan) End() {
	if !s.began.IsZero() {
		scans.Add(-1)
	}
}
