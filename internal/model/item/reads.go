package item

import (
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
)

const (
	readSlots = 1 << 18
	// A slot has a time in its low bits, enough until the year 2527, and part of a token in the rest.
	readTimeMask = 1<<44 - 1
)

// recentReads remembers when this node last read the items that it has read lately, so that a read
// need not write. A key pushes out whichever had its slot.
type recentReads struct {
	// slots is made by the first read.
	slots atomic.Pointer[[readSlots]atomic.Uint64]
}

func (r *recentReads) note(token kv.Token, at Instant) {
	if r.slots.Load() == nil {
		r.slots.CompareAndSwap(nil, new([readSlots]atomic.Uint64))
	}
	// Leaving an equal value alone lets the cores that read a hot key share its cache line.
	slot, value := &r.slots.Load()[token%readSlots], uint64(token)&^readTimeMask|uint64(at)&readTimeMask
	if slot.Load() != value {
		slot.Store(value)
	}
}

// find returns a nil slot if the token has none.
func (r *recentReads) find(token kv.Token) (*atomic.Uint64, Instant) {
	if slots := r.slots.Load(); slots != nil {
		slot := &slots[token%readSlots]
		if value := slot.Load(); (value^uint64(token))&^readTimeMask == 0 {
			return slot, Instant(value & readTimeMask)
		}
	}
	return nil, 0
}

// recall brings an item up to date with the reads since it was stored.
func (r *recentReads) recall(token kv.Token, it *Item) {
	if slot, at := r.find(token); slot != nil && at >= it.UsedAt {
		it.UsedAt, it.Fetched = at, true
	}
}

func (r *recentReads) forget(token kv.Token) {
	if slot, _ := r.find(token); slot != nil {
		slot.Store(0)
	}
}
