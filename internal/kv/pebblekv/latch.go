package pebblekv

import (
	"slices"
	"sync"
	"sync/atomic"
)

// latchCount is high so that batches of a hundred keys seldom wait for each other.
const latchCount = 1 << 15

// latch orders the commits to the keys that hash to it.
type latch struct {
	mu sync.Mutex
	// turns is odd while the latch is held, when the hot values of its keys may be behind Pebble.
	turns atomic.Uint64
}

func latchOf(hash uint64) uint16 { return uint16(hash % latchCount) }

// lockLatches takes latches in ascending order, so that no two commits wait for each other.
// It returns them without repeats.
func (s *Store) lockLatches(latches []uint16) []uint16 {
	slices.Sort(latches)
	latches = slices.Compact(latches)
	for _, i := range latches {
		s.latches[i].mu.Lock()
		s.latches[i].turns.Add(1)
	}
	return latches
}

func (s *Store) unlockLatches(latches []uint16) {
	for _, i := range latches {
		s.latches[i].turns.Add(1)
		s.latches[i].mu.Unlock()
	}
}
