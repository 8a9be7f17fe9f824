package pebblekv

import (
	"math/bits"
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
	latches = sortLatches(latches)
	for _, i := range latches {
		s.latches[i].mu.Lock()
		s.latches[i].turns.Add(1)
	}
	return latches
}

// sortLatches orders latches and drops repeats, in place. Many are sorted faster by a bitmap.
func sortLatches(latches []uint16) []uint16 {
	const few = 64
	if len(latches) <= few {
		slices.Sort(latches)
		return slices.Compact(latches)
	}
	var wanted [latchCount / 64]uint64
	for _, i := range latches {
		wanted[i/64] |= 1 << (i % 64)
	}
	latches = latches[:0]
	for at, word := range &wanted {
		for ; word != 0; word &= word - 1 {
			latches = append(latches, uint16(64*at+bits.TrailingZeros64(word)))
		}
	}
	return latches
}

func (s *Store) unlockLatches(latches []uint16) {
	for _, i := range latches {
		s.latches[i].turns.Add(1)
		s.latches[i].mu.Unlock()
	}
}
