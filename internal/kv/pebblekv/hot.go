package pebblekv

import (
	"bytes"
	"sync"

	"github.com/steledb/stele/internal/kv"
)

const (
	hotShardBits = 6
	// hotEntryBytes is what an entry costs beside its key and value: a slot, and a place in the index.
	hotEntryBytes = 96
	// maxHotUses is how many passes of the hand an entry can outlast without being read.
	maxHotUses = 3
	// A value may take up to 1/hotValueShare of its shard.
	hotValueShare = 8
	// A shard remembers one refused key for this many bytes of its room.
	bytesPerRefusal = 2 << 10
)

// hotValues keeps the values that Get is asked for most, since a lookup here costs a small part
// of one in Pebble. Only reads add keys. Once it is full a key gets in on its second recent miss,
// so a pass over cold data displaces nothing. An entry is one allocation that holds no pointer
// and is never changed, so readers keep it without a copy. That a key is absent is kept too: Pebble
// finds that out by stepping over every version that the key has had.
type hotValues struct {
	shards [1 << hotShardBits]hotShard
}

type hotShard struct {
	mu       sync.Mutex
	index    map[uint64]int32 // a key's hash to its slot
	slots    []hotSlot
	free     []int32
	hand     int      // the next slot to consider evicting
	refused  []uint32 // hashes of keys that missed once; made when the shard first fills
	used     int64
	capacity int64
}

type hotSlot struct {
	data    []byte // the encoded key, then the value; nil in a free slot
	hash    uint64
	version kv.Version
	keyLen  int32
	uses    uint8
}

func (e *hotSlot) key() []byte { return e.data[:e.keyLen] }

func (e *hotSlot) item() kv.Item {
	if e.version == kv.Absent {
		return kv.Item{}
	}
	return kv.Item{Value: e.data[e.keyLen:len(e.data):len(e.data)], Version: e.version}
}

func (e *hotSlot) cost() int64 { return int64(len(e.data)) + hotEntryBytes }

func newHotSlot(hash uint64, key []byte, item kv.Item) hotSlot {
	data := bytes.Join([][]byte{key, item.Value}, nil) // unlike make, Join does not clear the memory first
	return hotSlot{data: data, hash: hash, version: item.Version, keyLen: int32(len(key))}
}

func (h *hotValues) init(capacity int64) {
	for i := range h.shards {
		h.shards[i].index = map[uint64]int32{}
		h.shards[i].capacity = capacity >> hotShardBits
	}
}

func (h *hotValues) shard(hash uint64) *hotShard { return &h.shards[hash>>(64-hotShardBits)] }

func (h *hotValues) get(hash uint64, key []byte) (kv.Item, bool) {
	s := h.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found := s.index[hash]
	if !found || !bytes.Equal(s.slots[at].key(), key) {
		return kv.Item{}, false
	}
	slot := &s.slots[at]
	slot.uses = min(slot.uses+1, maxHotUses)
	return slot.item(), true
}

// fill offers what a reader found in Pebble when the key's latch was at the given turn.
// If a commit has taken the latch since, the value may be old and is dropped.
func (h *hotValues) fill(slot hotSlot, latch *latch, turn uint64) {
	s := h.shard(slot.hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.index[slot.hash]; taken || latch.turns.Load() != turn || !s.admits(&slot) {
		return
	}
	at := int32(len(s.slots))
	if last := len(s.free) - 1; last >= 0 {
		at, s.free = s.free[last], s.free[:last]
	} else {
		s.slots = append(s.slots, hotSlot{})
	}
	s.slots[at], s.index[slot.hash] = slot, at
	s.used += slot.cost()
	s.evict()
}

func (s *hotShard) admits(slot *hotSlot) bool {
	if slot.cost() > s.capacity/hotValueShare {
		return false
	}
	if s.used+slot.cost() <= s.capacity {
		return true
	}
	if s.refused == nil {
		s.refused = make([]uint32, s.capacity/bytesPerRefusal+1)
	}
	mark, seen := uint32(slot.hash>>24), &s.refused[slot.hash%uint64(len(s.refused))]
	again := *seen == mark
	*seen = mark
	return again
}

// update makes a committed write show, if its key is here. The caller holds the key's latch.
func (h *hotValues) update(hash uint64, key []byte, item kv.Item) {
	s := h.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found := s.index[hash]
	if !found {
		return
	}
	old := &s.slots[at]
	if int64(len(item.Value)) > s.capacity/hotValueShare {
		s.remove(at)
		return
	}
	slot := newHotSlot(hash, key, item)
	slot.uses = old.uses
	s.used += slot.cost() - old.cost()
	*old = slot
	s.evict()
}

// forget drops the keys of a span.
func (h *hotValues) forget(span kv.Span) {
	for i := range h.shards {
		s := &h.shards[i]
		s.mu.Lock()
		for at := range s.slots {
			if slot := &s.slots[at]; slot.data != nil && span.Contains(decodeKey(slot.key())) {
				s.remove(int32(at))
			}
		}
		s.mu.Unlock()
	}
}

func (s *hotShard) evict() {
	for s.used > s.capacity {
		s.hand = (s.hand + 1) % len(s.slots)
		if slot := &s.slots[s.hand]; slot.uses > 0 {
			slot.uses--
		} else if slot.data != nil {
			s.remove(int32(s.hand))
		}
	}
}

func (s *hotShard) remove(at int32) {
	slot := &s.slots[at]
	s.used -= slot.cost()
	delete(s.index, slot.hash)
	*slot = hotSlot{}
	s.free = append(s.free, at)
}
