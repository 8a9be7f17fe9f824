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
	// failurePause comes before the reply to every failed login, and before its source's next attempt is
	// judged. So a source gets no more guesses for having more connections.
	failurePause = 100 * time.Millisecond
	// After a failure, the next attempts of its source also wait firstPenalty, which doubles up to maxPenalty.
	// They wait before they are judged, so that a quick reply does not give a right guess away. They wait
	// that side by side, so that a pool with an old password does not keep out a client with the new one.
	firstPenalty = 50 * time.Millisecond
	maxPenalty   = time.Second
	// failuresLast is how long failures are remembered, and maxSources for how many.
	failuresLast = 10 * time.Minute
	maxSources   = 1 << 14
)

// source is digests of a client's network and of the name that it logs in with.
type source struct{ network, name uint64 }

var sourceSeed = maphash.MakeSeed()

func sourceOf(address, name string) source {
	client, _ := netip.ParseAddrPort(address) // clients with no IP address count as one
	// One machine has all of loopback, or a whole /64, to choose from.
	network := client.Addr().Unmap()
	if network.IsLoopback() {
		network = netip.IPv6Loopback()
	} else if network.Is6() {
		network = netip.PrefixFrom(network, 64).Masked().Addr()
	}
	return source{maphash.Comparable(sourceSeed, network.As16()), maphash.String(sourceSeed, name)}
}

// standing is what is known of a source that has failed, or is making an attempt.
type standing struct {
	// turn is full while an attempt is judged.
	turn chan struct{}

	// Guarded by the throttle's mutex.
	attempts int
	penalty  time.Duration
	failedAt time.Time
}

// throttle slows the guessing of passwords, and keeps it from taking the server's cores.
type throttle struct {
	mu      sync.Mutex
	sources map[source]*standing
	// A slow hash takes its network's lane and then a core, so a flood from one network is one place in the queue.
	lanes [64]chan struct{}
	cores chan struct{}
}

func (t *throttle) init() {
	t.sources, t.cores = map[source]*standing{}, make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	for i := range t.lanes {
		t.lanes[i] = make(chan struct{}, 1)
	}
}

// enter begins an attempt, and returns how long it must wait. The caller must leave.
func (t *throttle) enter(from source) (_ *standing, penalty time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.sources[from]
	if s == nil {
		t.makeRoom()
		s = &standing{turn: make(chan struct{}, 1)}
		t.sources[from] = s
	} else if time.Since(s.failedAt) >= failuresLast {
		s.penalty = 0
	}
	s.attempts++
	return s, s.penalty
}

// makeRoom forgets sources at random. Those that are making attempts are bounded by the connections.
func (t *throttle) makeRoom() {
	if len(t.sources) < maxSources {
		return
	}
	tries := 8
	for other, s := range t.sources {
		if s.attempts == 0 {
			delete(t.sources, other)
		}
		if tries--; tries == 0 {
			return
		}
	}
}

func (t *throttle) leave(from source, s *standing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.attempts--; s.attempts == 0 && s.penalty == 0 && s.rest() == 0 {
		delete(t.sources, from)
	}
}

// rest returns how long it is until another attempt may be judged.
func (s *standing) rest() time.Duration { return max(0, failurePause-time.Since(s.failedAt)) }

// settle notes an outcome, and reports whether it is news: a source at the longest penalty would fill the log.
func (s *standing) settle(right bool) (news bool) {
	if right {
		s.penalty = 0
		return false
	}
	news = s.penalty < maxPenalty
	s.penalty, s.failedAt = min(max(2*s.penalty, firstPenalty), maxPenalty), time.Now()
	return news
}

// judge calls isRight in its source's turn. Its error is that of ctx.
func (t *throttle) judge(ctx context.Context, from source, isRight func() bool) (right, news bool, _ error) {
	s, penalty := t.enter(from)
	defer t.leave(from, s)
	if err := pause(ctx, penalty); err != nil {
		return false, false, err
	}
	if !take(ctx, s.turn) {
		return false, false, ctx.Err()
	}
	defer func() { <-s.turn }()
	t.mu.Lock()
	rest := s.rest()
	t.mu.Unlock()
	if err := pause(ctx, rest); err != nil {
		return false, false, err
	}
	right = isRight()
	t.mu.Lock()
	defer t.mu.Unlock()
	return right, s.settle(right), nil
}

// judgeQuickly is for a check that takes no time, and whose no only makes the client log in the long way.
// It says no unasked where judge would queue, since all of a pool fails such a check at a server's start.
func (t *throttle) judgeQuickly(ctx context.Context, from source, isRight func() bool) bool {
	s, penalty := t.enter(from)
	defer t.leave(from, s)
	if pause(ctx, penalty) != nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.rest() > 0 {
		return false
	}
	right := isRight()
	s.settle(right)
	return right
}

func (t *throttle) lane(from source) chan struct{} { return t.lanes[from.network%uint64(len(t.lanes))] }

// beginHash reports false if ctx ends first.
func (t *throttle) beginHash(ctx context.Context, from source) bool {
	if !take(ctx, t.lane(from)) {
		return false
	}
	t.cores <- struct{}{} // it is behind at most one hash for each lane
	return true
}

func (t *throttle) endHash(from source) {
	<-t.cores
	<-t.lane(from)
}

// take fills a place, and reports false if ctx ends while it waits for one.
func take(ctx context.Context, places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
	}
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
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
