package pebblekv

import (
	"bytes"
	"sync"

	"github.com/steledb/stele/internal/kv"
)

const (
	hotShardBits = 6
	// hotEntryBytes is what an entry costs beside its key and value: a slot, and its share of the free ones.
	hotEntryBytes = 96
	// maxHotUses is how many passes of the hand an entry can outlast without being read.
	maxHotUses = 3
	// A value may take up to 1/hotValueShare of its shard.
	hotValueShare = 8
	// A shard remembers one refused key for this many bytes of its room.
	bytesPerRefusal = 2 << 10
	firstHotSlots   = 16
	// handStride is odd, so the hand visits every slot. If it went in order, the slots ahead of it would be crowded.
	handStride = 0x9E3779B1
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
	mu           sync.Mutex
	hits, misses int64
	// slots is a hash table with linear probing, whose length is a power of two. A lookup is mostly cache
	// misses, and a map in front of the slots would double them.
	slots    []hotSlot
	count    int
	hand     uint64   // the next slot to consider evicting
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
		h.shards[i].slots = make([]hotSlot, firstHotSlots)
		h.shards[i].capacity = capacity >> hotShardBits
	}
}

func (h *hotValues) shard(hash uint64) *hotShard { return &h.shards[hash>>(64-hotShardBits)] }

func (s *hotShard) wrap(at uint64) uint64 { return at & uint64(len(s.slots)-1) }

// find returns the slot that has a hash, or else the free one where it belongs.
func (s *hotShard) find(hash uint64) (at uint64, found bool) {
	for at = s.wrap(hash); s.slots[at].data != nil; at = s.wrap(at + 1) {
		if s.slots[at].hash == hash {
			return at, true
		}
	}
	return at, false
}

// get also returns the turn of the key's latch at that moment. Read here, its cache miss overlaps the slot's.
func (h *hotValues) get(hash uint64, key []byte, latch *latch) (_ kv.Item, turn uint64, found bool) {
	s := h.shard(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	turn = latch.turns.Load()
	at, found := s.find(hash)
	if !found || !bytes.Equal(s.slots[at].key(), key) {
		s.misses++
		return kv.Item{}, turn, false
	}
	s.hits++
	slot := &s.slots[at]
	slot.uses = min(slot.uses+1, maxHotUses)
	return slot.item(), turn, true
}

// fill offers what a reader found in Pebble when the key's latch was at the given turn.
// If a commit has taken the latch since, the value may be old and is dropped.
func (h *hotValues) fill(slot hotSlot, latch *latch, turn uint64) {
	s := h.shard(slot.hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.find(slot.hash); taken || latch.turns.Load() != turn || !s.admits(&slot) {
		return
	}
	s.used += slot.cost()
	s.evict() // first, or the hand could take the newcomer
	at, _ := s.find(slot.hash)
	if s.slots[at], s.count = slot, s.count+1; 4*s.count > 3*len(s.slots) {
		s.grow()
	}
}

func (s *hotShard) grow() {
	old := s.slots
	s.slots = make([]hotSlot, 2*len(old))
	for _, slot := range old {
		if slot.data != nil {
			at, _ := s.find(slot.hash)
			s.slots[at] = slot
		}
	}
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
	at, found := s.find(hash)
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
			for slot := &s.slots[at]; slot.data != nil && span.Contains(decodeKey(slot.key())); {
				s.remove(uint64(at))
			}
		}
		s.mu.Unlock()
	}
}

func (s *hotShard) evict() {
	for s.used > s.capacity {
		s.hand = s.wrap(s.hand + handStride)
		if slot := &s.slots[s.hand]; slot.uses > 0 {
			slot.uses--
		} else if slot.data != nil {
			s.remove(s.hand)
		}
	}
}

// remove frees a slot, and moves back the entries whose search would now stop at it.
func (s *hotShard) remove(at uint64) {
	s.used, s.count = s.used-s.slots[at].cost(), s.count-1
	for next := s.wrap(at + 1); s.slots[next].data != nil; next = s.wrap(next + 1) {
		if s.wrap(next-s.slots[next].hash) >= s.wrap(next-at) {
			s.slots[at], at = s.slots[next], next
		}
	}
	s.slots[at] = hotSlot{}
}
