package auth

import (
	"context"
	"hash/maphash"
	"net/netip"
	"runtime"
	"sync"
	"time"
)

const (
	// failurePause comes before the reply to every failed login.
	failurePause = 100 * time.Millisecond
	// After a failure, the next attempts of its source wait firstPenalty, which doubles up to maxPenalty.
	// They wait before they are judged, so that a quick reply does not give a right guess away. They do
	// not wait for each other, so that a client with a wrong password cannot keep out one with the right.
	firstPenalty = 50 * time.Millisecond
	maxPenalty   = time.Second
	// failuresLast is how long failures are remembered, and maxSources for how many.
	failuresLast = 10 * time.Minute
	maxSources   = 1 << 14
)

// source is a digest of a client's network and the name that it logs in with.
type source uint64

var sourceSeed = maphash.MakeSeed()

func sourceOf(address, name string) source {
	client, _ := netip.ParseAddrPort(address) // clients with no IP address count as one
	network := client.Addr().Unmap()
	if network.Is6() { // one machine has a whole /64 to choose from
		network = netip.PrefixFrom(network, 64).Masked().Addr()
	}
	return source(maphash.Comparable(sourceSeed, struct {
		network [16]byte
		name    string
	}{network.As16(), name}))
}

type failures struct {
	penalty time.Duration
	last    time.Time
}

// throttle slows the guessing of passwords, and keeps it from taking the server's cores.
type throttle struct {
	mu     sync.RWMutex
	failed map[source]failures
	// A slow hash takes its source's lane and then a core, so a flood from one source is one place in the queue.
	lanes [64]chan struct{}
	cores chan struct{}
}

func (t *throttle) init() {
	t.failed, t.cores = map[source]failures{}, make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	for i := range t.lanes {
		t.lanes[i] = make(chan struct{}, 1)
	}
}

func (t *throttle) penalty(from source) time.Duration {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if f, found := t.failed[from]; found && time.Since(f.last) < failuresLast {
		return f.penalty
	}
	return 0
}

func (t *throttle) awaitTurn(ctx context.Context, from source) error {
	return pause(ctx, t.penalty(from))
}

// blame notes a failure, and reports whether it is news: a source at the longest penalty would fill the log.
func (t *throttle) blame(from source) (news bool) {
	before := t.penalty(from)
	t.mu.Lock()
	defer t.mu.Unlock()
	for other := range t.failed {
		if len(t.failed) < maxSources {
			break
		}
		delete(t.failed, other)
	}
	t.failed[from] = failures{min(max(2*before, firstPenalty), maxPenalty), time.Now()}
	return before < maxPenalty
}

func (t *throttle) forgive(from source) {
	if t.penalty(from) > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.failed, from)
	}
}

func (t *throttle) lane(from source) chan struct{} { return t.lanes[from%source(len(t.lanes))] }

// beginHash reports false if ctx ends first.
func (t *throttle) beginHash(ctx context.Context, from source) bool {
	select {
	case t.lane(from) <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	t.cores <- struct{}{} // it is behind at most one hash for each lane
	return true
}

func (t *throttle) endHash(from source) {
	<-t.cores
	<-t.lane(from)
}

func pause(ctx context.Context, d time.Duration) error {
	if d == 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
