package pebblekv

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

const (
	maxGaps = 1024
	// maxGapKeyBytes bounds the memory of the gaps.
	maxGapKeyBytes = 1 << 10
	// minGapSteps is how many dead entries make a gap worth keeping, and a scan worth a survey.
	minGapSteps = 128
	// maxGapSplits is how often a gap's part is split before it is dropped. The part of a queue's gap
	// where its writer is would otherwise leave a sliver for each write.
	maxGapSplits = 2
	// maxSurveyWrites is how many keys may be set in a span while it is surveyed.
	maxSurveyWrites = 256
)

// gaps remembers stretches that have many deleted keys and no live one. Pebble steps over each of its
// tombstones until a compaction removes it, which makes the head of a queue slower with every delete.
// A scan seeks past a gap instead.
//
// A commit takes a key out of the gaps before it sets it, and may put it back only after deleting it.
// So a list that is current while an iterator is made is true of that iterator.
type gaps struct {
	mu      sync.RWMutex
	list    gapList // replaced, never changed
	survey  *survey
	made    uint64
	inUse   atomic.Bool // there has been a survey
	surveys sync.Mutex  // allows one at a time
}

// gap is the encoded keys from start up to but not including end.
type gap struct {
	start, end []byte
	splits     int
	made       uint64
}

// gapList is sorted, and its gaps neither overlap nor touch.
type gapList []*gap

// survey is a span that is being searched for gaps, with the keys that have been set in it meanwhile.
type survey struct {
	lower, upper []byte
	written      [][]byte
}

func (s *survey) wants(key []byte) bool {
	return s != nil && len(s.written) <= maxSurveyWrites && bytes.Compare(s.lower, key) <= 0 && bytes.Compare(key, s.upper) < 0
}

// with returns the gaps that are true of the view which open makes.
func (g *gaps) with(open func()) gapList {
	g.mu.RLock()
	defer g.mu.RUnlock()
	open()
	return g.list
}

// after returns the index of the first gap that ends after key.
func (l gapList) after(key []byte) int {
	return sort.Search(len(l), func(i int) bool { return bytes.Compare(l[i].end, key) > 0 })
}

func (l gapList) holding(key []byte) (at int, found bool) {
	at = l.after(key)
	return at, at < len(l) && bytes.Compare(l[at].start, key) <= 0
}

// parts yields the bounds of what the gaps leave of a span.
func (l gapList) parts(lower, upper []byte, reverse bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(lower, upper []byte) bool) {
		inside := l[l.after(lower):]
		inside = inside[:sort.Search(len(inside), func(i int) bool { return bytes.Compare(inside[i].start, upper) >= 0 })]
		for n := range len(inside) + 1 {
			i, start, end := n, lower, upper
			if reverse {
				i = len(inside) - n
			}
			if i > 0 {
				start = inside[i-1].end
			}
			if i < len(inside) {
				end = inside[i].start
			}
			if bytes.Compare(start, end) < 0 && !yield(start, end) {
				return
			}
		}
	}
}

func successor(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// without returns the list with a key taken out.
func (l gapList) without(key []byte) gapList {
	at, found := l.holding(key)
	if !found {
		return l
	}
	var parts gapList
	if old, next := l[at], successor(key); old.splits < maxGapSplits && len(key) <= maxGapKeyBytes {
		parts = gapList{{old.start, next[:len(key)], old.splits + 1, old.made}, {next, old.end, old.splits + 1, old.made}}
		parts = slices.DeleteFunc(parts, func(g *gap) bool { return bytes.Compare(g.start, g.end) >= 0 })
	}
	return slices.Concat(l[:at], parts, l[at+1:])
}

// add joins a stretch to the gaps that it touches. The caller holds mu.
func (g *gaps) add(start, end []byte) {
	l := g.list
	first := sort.Search(len(l), func(i int) bool { return bytes.Compare(l[i].end, start) >= 0 })
	last := first
	for ; last < len(l) && bytes.Compare(l[last].start, end) <= 0; last++ {
		start = slices.MinFunc([][]byte{start, l[last].start}, bytes.Compare)
		end = slices.MaxFunc([][]byte{end, l[last].end}, bytes.Compare)
	}
	g.made++
	l = slices.Concat(l[:first], gapList{{start: start, end: end, made: g.made}}, l[last:])
	for len(l) > maxGaps {
		oldest := 0
		for i := range l {
			if l[i].made < l[oldest].made {
				oldest = i
			}
		}
		l = slices.Delete(l, oldest, oldest+1)
	}
	g.list = l
}

// beforeSet takes a key out of the gaps. The caller shares the gate, and has not yet applied the write.
func (g *gaps) beforeSet(key []byte) {
	g.mu.RLock()
	_, found := g.list.holding(key)
	found = found || g.survey.wants(key)
	g.mu.RUnlock()
	if !found {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.list = g.list.without(key)
	if s := g.survey; s.wants(key) && !slices.ContainsFunc(s.written, func(k []byte) bool { return bytes.Equal(k, key) }) {
		s.written = append(s.written, bytes.Clone(key))
	}
}

// afterDelete closes the hole that a key made in a gap, so that a key which is set and deleted over
// and over costs nothing either. The caller holds the key's latch.
func (g *gaps) afterDelete(key []byte) {
	g.mu.RLock()
	l := g.list
	g.mu.RUnlock()
	at := l.after(key)
	if at == len(l) || len(l[at].start) != len(key)+1 || l[at].start[len(key)] != 0 || !bytes.HasPrefix(l[at].start, key) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.add(bytes.Clone(key), successor(key))
}

// steps returns how many of Pebble's entries, live or dead, an iterator has stepped to.
func steps(it *pebble.Iterator) int {
	stats := it.Stats()
	return stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall]
}

// findGaps surveys a span that a scan has found to be mostly dead. It is only an aid, so it gives up
// on any difficulty.
func (s *Store) findGaps(lower, upper []byte) {
	g := &s.gaps
	if !g.surveys.TryLock() {
		return
	}
	defer g.surveys.Unlock()
	current := &survey{lower: lower, upper: upper}
	g.mu.Lock()
	g.survey = current
	g.mu.Unlock()
	// Commits that did not see the survey are applied once the gate is free, so the iterator has them.
	s.gate.Lock()
	g.inUse.Store(true)
	s.gate.Unlock()

	found := s.deadStretches(lower, upper)

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.survey = nil; len(current.written) > maxSurveyWrites {
		return
	}
	for _, stretch := range found {
		g.add(stretch.start, stretch.end)
	}
	for _, key := range current.written {
		g.list = g.list.without(key)
	}
}

// deadStretches returns the stretches between live keys that take many steps or have a gap already.
func (s *Store) deadStretches(lower, upper []byte) (found []gap) {
	view := s.newGlance()
	defer view.Close()
	it, err := view.take()
	if err != nil {
		return nil
	}
	defer view.giveBack(it)
	start, before := bytes.Clone(lower), 0
	reach := func(end []byte) {
		at := view.gaps.after(start)
		hasGap := at < len(view.gaps) && bytes.Compare(view.gaps[at].start, end) < 0
		if (hasGap || steps(it)-before >= minGapSteps) && bytes.Compare(start, end) < 0 && max(len(start), len(end)) <= maxGapKeyBytes && len(found) < maxGaps {
			found = append(found, gap{start: bytes.Clone(start), end: bytes.Clone(end)})
		}
		start, before = append(append(start[:0], end...), 0), steps(it)
	}
	for from, to := range view.gaps.parts(lower, upper, false) {
		it.SetBounds(from, to)
		for valid := it.First(); valid; valid = it.NextPrefix() {
			reach(it.Key())
		}
		if it.Error() != nil {
			return nil
		}
	}
	reach(upper)
	return found
}
