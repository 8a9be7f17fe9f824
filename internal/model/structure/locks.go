package structure

import (
	"math/bits"
	"slices"
)

// stripeCount is how many locks the keys share, whatever their database. Each stripe also has a
// count of keys in every database, so its value is part of the stored format.
const stripeCount = 1 << 10

func stripeOf(position uint64) uint16 { return uint16(position >> (positionBits - 10)) }

// stripeSet is the locks that a transaction holds or wants.
type stripeSet [stripeCount / 64]uint64

func (s *stripeSet) has(stripe uint16) bool { return s[stripe/64]&(1<<(stripe%64)) != 0 }

func (s *stripeSet) add(stripe uint16) { s[stripe/64] |= 1 << (stripe % 64) }

// ascending yields the stripes in the order in which all transactions wait for them.
func (s *stripeSet) ascending(yield func(uint16) bool) {
	for at, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(uint16(64*at + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// Scope is what a transaction locks.
type Scope struct {
	// Keys may be in any database.
	Keys [][]byte
	// Alone keeps every other transaction of the process out, so that any key may be used.
	Alone bool
}

func (t *Tx) lock(scope Scope) {
	if t.alone = scope.Alone; t.alone {
		t.engine.gate.Lock()
		return
	}
	for _, name := range scope.Keys {
		t.held.add(stripeOf(positionOf(name)))
	}
	t.lockHeld()
}

func (t *Tx) lockHeld() {
	t.engine.gate.RLock()
	for stripe := range t.held.ascending {
		t.engine.stripes[stripe].Lock()
	}
}

// Extend adds keys to the scope of an open transaction, if that takes no waiting.
func (t *Tx) Extend(keys [][]byte) bool {
	for _, name := range keys {
		if stripe := stripeOf(positionOf(name)); !t.alone && !t.held.has(stripe) {
			if !t.engine.stripes[stripe].TryLock() {
				return false
			}
			t.held.add(stripe)
		}
	}
	// The last holder of a key may have written it to a database that this transaction sees as empty.
	if t.engine.current.Load() != t.leased {
		return false
	}
	t.prefetch(keys)
	return true
}

func (t *Tx) unlock() {
	if t.alone {
		t.engine.gate.Unlock()
		return
	}
	for stripe := range t.held.ascending {
		t.engine.stripes[stripe].Unlock()
	}
	t.held = stripeSet{}
	t.engine.gate.RUnlock()
}

// cloneKeys copies keys that must outlive a request.
func cloneKeys(keys [][]byte) [][]byte {
	clones := make([][]byte, len(keys))
	for i, key := range keys {
		clones[i] = slices.Clone(key)
	}
	return clones
}
