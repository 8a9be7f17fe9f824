package usage

import (
	"sync"
	"sync/atomic"
	"time"
)

// Target has the statistics of one table, collection, bucket or the like. Its methods may be called on nil.
type Target struct {
	id         ID
	recorder   *Recorder
	since      time.Time
	lastSample atomic.Int64             // in Unix nanoseconds
	indexReads atomic.Pointer[[]uint64] // replaced under mu, and never changed

	mu            sync.Mutex
	reads, writes flow
	shapes        map[string]*Shape
	indexBirths   map[uint64]Totals
	changed       bool
	changes       Changes
	grown         sketch // by bytes, since the changes were last taken
}

// Totals estimates the requests since a time.
type Totals struct {
	Since         time.Time
	Reads, Writes int64
}

// Totals counts from when the target was first used on this node.
func (t *Target) Totals() Totals {
	if t == nil {
		return Totals{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return Totals{t.since, t.reads.total, t.writes.total}
}

// Read notes a key that a sampled read asked for. It keeps no hold on key.
func (t *Target) Read(w Weight, key []byte) {
	if t == nil || w == 0 {
		return
	}
	hash := hashOf(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reads.add(hash, key, w)
}

// Write notes a key that a sampled write changed, and about how many bytes it wrote there.
func (t *Target) Write(w Weight, key []byte, bytes int) {
	if t == nil || w == 0 {
		return
	}
	hash := hashOf(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes.add(hash, key, w)
	t.changes.Bytes += int64(w) * int64(bytes)
	t.grown.add(hash, key, int64(w)*int64(max(bytes, 1)))
	t.markChanged()
}

// Changes is what has been written to a target.
type Changes struct {
	Writes, Bytes int64
	// Keys took the most bytes, and the first the most of all. Their counts are in bytes.
	Keys []KeyCount
	// Wholesale means that any key may have changed.
	Wholesale bool
}

// Overhaul notes a change to many keys that is not recorded as writes, such as a truncation.
func (t *Target) Overhaul() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changes.Wholesale = true
	t.markChanged()
}

// Touch notes that writes which were counted earlier can now be read, as when their transaction commits. It takes
// a lock only while writes are few: otherwise the target already counts as changed.
func (t *Target) Touch() {
	if t == nil || t.writes.skip.Load() != 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.markChanged()
}

func (t *Target) markChanged() {
	if !t.changed {
		t.changed = true
		select {
		case t.recorder.written <- struct{}{}:
		default:
		}
	}
}

// TakeChanges returns what was written since its last call. Changed is true if anything may have been, sampled
// or not.
func (t *Target) TakeChanges() (_ Changes, changed bool) {
	if t == nil {
		return Changes{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	changes, changed := t.changes, t.changed
	changes.Keys = merged(0, &t.grown)
	t.changes, t.changed = Changes{}, false
	t.grown.reset()
	if t.writes.skip.Load() != 0 { // the next writes may all go unsampled
		t.markChanged()
	}
	return changes, changed
}
