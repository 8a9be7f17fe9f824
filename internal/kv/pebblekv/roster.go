package pebblekv

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// A roster is full at keysPerWord, when it fails to rule out about one absent key in 25.
	keysPerWord = 8
	bitsPerKey  = 4
	// A new roster has room for up to this many times the keys of its space, and for at least twice.
	rosterGrowth   = 8
	minRosterWords = 1 << 12
	maxRosters     = 16

	// One miss in missSample is counted. A space is first weighed for a roster at minMisses.
	missSample = 64
	minMisses  = 4096
	// keysPerMiss is how many keys a scan reads in the time that Pebble takes to miss one.
	keysPerMiss = 16
)

// roster is a Bloom filter of all the keys of a space, in which a key's bits share a word. It rules a key out
// at the price of one cache miss, where Pebble asks the filters of every level. Most inserts ask just that.
type roster struct {
	space kv.Space
	words []atomic.Uint64
	// room is how many more keys it can take. Deletes give none back.
	room atomic.Int64
	// complete is set once it has the keys that were there before it.
	complete atomic.Bool
	used     atomic.Bool
}

func (r *roster) place(hash uint64) (word *atomic.Uint64, mask uint64) {
	for i := range bitsPerKey {
		mask |= 1 << (hash >> (8 * i) % 64)
	}
	at, _ := bits.Mul64(hash, uint64(len(r.words)))
	return &r.words[at], mask
}

// add reports whether there is still room.
func (r *roster) add(hash uint64) bool {
	word, mask := r.place(hash)
	return word.Load()&mask == mask || word.Or(mask)&mask == mask || r.room.Add(-1) > 0
}

// rosters are kept for the spaces where Pebble has spent as long on absent keys as a scan would take.
// A commit adds its keys while it shares the gate, and before Pebble has them.
type rosters struct {
	list atomic.Pointer[[]*roster] // only one goroutine replaces it
	due  upkeep.Signal

	mu     sync.Mutex
	misses map[kv.Space]misses // in this tidyPeriod
}

// misses counts those of a space. Weighing it reads all of its tables, so that waits until it has enough.
type misses struct{ count, enough uint64 }

func (m misses) due() bool { return m.count >= max(m.enough, minMisses) }

func (rs *rosters) init() {
	rs.list.Store(new([]*roster))
	rs.due, rs.misses = upkeep.NewSignal(), map[kv.Space]misses{}
}

func (rs *rosters) of(space kv.Space) *roster {
	for _, r := range *rs.list.Load() {
		if r.space == space {
			return r
		}
	}
	return nil
}

// rulesOut reports whether a key is certainly absent.
func (rs *rosters) rulesOut(space kv.Space, hash uint64) bool {
	r := rs.of(space)
	if r == nil || !r.complete.Load() {
		return false
	}
	if word, mask := r.place(hash); word.Load()&mask == mask {
		return false
	}
	if !r.used.Load() {
		r.used.Store(true)
	}
	return true
}

func (rs *rosters) beforeSet(space kv.Space, hash uint64) {
	if r := rs.of(space); r != nil && !r.add(hash) {
		rs.due.Raise()
	}
}

// noteMiss is told of the keys that Pebble was asked for in vain.
func (rs *rosters) noteMiss(space kv.Space, hash uint64) {
	if hash>>32%missSample != 0 || space < kv.FirstSpace || rs.of(space) != nil {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	m := rs.misses[space]
	m.count += missSample
	if rs.misses[space] = m; m.due() && m.count%minMisses == 0 {
		rs.due.Raise()
	}
}

// putOff keeps a space from being weighed until it has that many misses.
func (rs *rosters) putOff(space kv.Space, enough uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.misses[space] = misses{rs.misses[space].count, enough}
}

func (rs *rosters) drop(unwanted func(*roster) bool) {
	rs.list.Store(new(slices.DeleteFunc(slices.Clone(*rs.list.Load()), unwanted)))
}

// keepRosters makes rosters and drops those that are full or idle, until ctx ends.
func (s *Store) keepRosters(ctx context.Context) {
	rs := &s.rosters
	job := upkeep.NewJob(s.options.Logger.Warn, "listing a table's keys failed")
	for idle := time.Tick(tidyPeriod); ; {
		select {
		case <-rs.due:
			rs.drop(func(r *roster) bool { return r.room.Load() <= 0 })
			_ = job.Run(ctx, s.makeDueRosters) // without one, Pebble is asked
		case <-idle:
			rs.drop(func(r *roster) bool { return !r.used.Swap(false) })
			rs.mu.Lock()
			clear(rs.misses)
			rs.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) makeDueRosters(ctx context.Context) error {
	rs := &s.rosters
	rs.mu.Lock()
	missed := maps.Clone(rs.misses)
	rs.mu.Unlock()
	for space, m := range missed {
		free := uint64(rosterBytes(s.options.CacheBytes)) / 8
		for _, r := range *rs.list.Load() {
			free -= uint64(len(r.words))
		}
		if !m.due() || free < minRosterWords || len(*rs.list.Load()) == maxRosters || rs.of(space) != nil {
			continue
		}
		flushed, _, err := s.tablesOf(space)
		if err != nil {
			rs.putOff(space, math.MaxUint64)
			return err
		}
		const leastRecordBytes = 64 // in a memtable
		keys := flushed + s.db.Metrics().WAL.Size/leastRecordBytes
		if 2*keys > free*keysPerWord {
			rs.putOff(space, math.MaxUint64)
			continue
		} else if m.count < keys/keysPerMiss {
			rs.putOff(space, keys/keysPerMiss)
			continue
		}
		err = s.makeRoster(ctx, space, min(max(rosterGrowth*keys/keysPerWord, minRosterWords), free))
		rs.mu.Lock()
		delete(rs.misses, space)
		rs.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) makeRoster(ctx context.Context, space kv.Space, words uint64) error {
	r := &roster{space: space, words: make([]atomic.Uint64, words)}
	r.room.Store(int64(words * keysPerWord))
	r.used.Store(true)
	s.gate.Lock() // so each commit either sees the roster, or is seen by the iterator
	s.rosters.list.Store(new(append(slices.Clone(*s.rosters.list.Load()), r)))
	s.gate.Unlock()
	defer s.rosters.drop(func(r *roster) bool { return !r.complete.Load() })

	lower, upper := bounds(kv.Whole(space))
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	defer func() { _ = it.Close() }() // it only repeats it.Error
	fits := true
	for valid := it.First(); valid && fits && ctx.Err() == nil; valid = it.NextPrefix() {
		fits = r.add(maphash.Bytes(s.seed, it.Key()))
	}
	err = cmp.Or(s.named(it.Error()), ctx.Err())
	r.complete.Store(fits && err == nil)
	return err
}
