// Package usage keeps sampled statistics of this node's requests, for the advisor.
//   - A nil [Recorder] or [Target] samples nothing, so a model needs no switch of its own.
//   - A request that is not sampled takes no lock, allocates nothing and writes no shared memory.
//   - A target's first requests in each second are all sampled, and so is every costly one. The others
//     are sampled ever more rarely, each with the weight of those that it stands for.
//   - Memory is bounded: so many targets, each with so many keys and shapes of query.
package usage

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

const (
	setBits, ways = 8, 8
	// MaxTargets is how many targets have statistics at once.
	MaxTargets = ways << setBits
	// A target gives way to another once it has had no request for this long.
	evictAfter = time.Minute
)

// ID tells a target from every other, and from an earlier one of the same name. The number of a space
// that the catalog gave it will do. For other targets there is [NamedID].
type ID uint64

var seed = maphash.MakeSeed()

// NamedID returns the ID of a target that has no space of its own. Model is a constant, such as "riak".
func NamedID(model, database, table string) ID {
	const odd = 0x9e3779b97f4a7c15
	return ID((maphash.String(seed, model)*odd+maphash.String(seed, database))*odd + maphash.String(seed, table) | 1<<63)
}

// Recorder has the statistics of every target. It is safe for concurrent use.
type Recorder struct {
	now     func() time.Time
	sets    [1 << setBits][ways]atomic.Pointer[Target]
	adding  sync.Mutex
	busy    atomic.Int32 // the samplers that are at busyWeight or above
	written chan struct{}
}

// New returns a recorder whose evidence ages by the given clock, or by the system's if that is nil.
func New(now func() time.Time) *Recorder {
	if now == nil {
		now = time.Now
	}
	return &Recorder{now: now, written: make(chan struct{}, 1)}
}

// Now reads the recorder's clock.
func (r *Recorder) Now() time.Time { return r.now() }

func (r *Recorder) set(id ID) *[ways]atomic.Pointer[Target] {
	return &r.sets[uint64(id)*0x9e3779b97f4a7c15>>(64-setBits)]
}

// Find returns a target's statistics, or nil if it has none.
func (r *Recorder) Find(id ID) *Target {
	if r == nil {
		return nil
	}
	set := r.set(id)
	for i := range set {
		if t := set[i].Load(); t == nil || t.id == id {
			return t
		}
	}
	return nil
}

// Target returns where a request is recorded, or nil if there is no room. Call it for each request: it takes
// a few nanoseconds, and a target that is kept may have given way to another.
func (r *Recorder) Target(id ID) *Target {
	if t := r.Find(id); t != nil || r == nil {
		return t
	}
	return r.add(id)
}

func (r *Recorder) add(id ID) *Target {
	now := r.now()
	if r.vacancy(id, now) == nil {
		return nil
	}
	r.adding.Lock()
	defer r.adding.Unlock()
	t, slot := r.Find(id), r.vacancy(id, now)
	if t == nil && slot != nil {
		t = &Target{id: id, recorder: r, since: now}
		t.lastSample.Store(now.UnixNano())
		slot.Store(t)
	}
	return t
}

// vacancy returns the first empty slot of an ID's set, or else that of the target that has been idle longest.
func (r *Recorder) vacancy(id ID, now time.Time) (slot *atomic.Pointer[Target]) {
	set, oldest := r.set(id), now.Add(-evictAfter).UnixNano()
	for i := range set {
		t := set[i].Load()
		if t == nil {
			return &set[i]
		}
		if last := t.lastSample.Load(); last < oldest {
			slot, oldest = &set[i], last
		}
	}
	return slot
}

// Busy reports whether some target has had about a thousand requests within the present second.
func (r *Recorder) Busy() bool { return r.busy.Load() > 0 }

// Written yields once some target has [Changes] to take. It has one reader.
func (r *Recorder) Written() <-chan struct{} { return r.written }
