package pebblekv

import (
	"hash/maphash"
	"unsafe"

	"github.com/steledb/stele/internal/kv"
)

// maxExpected is about how many loads a core can have under way.
const maxExpected = 16

var _ kv.Expecter = (*Store)(nil)

// Expect implements [kv.Expecter]. Reading a hot value is mostly two waits for memory, one for its slot and one
// for its bytes. This has the processor wait for all the keys' at once.
func (s *Store) Expect(keys []kv.Key) {
	var buffer [shortKeyBytes]byte
	hashes := make([]uint64, 0, maxExpected)
	for _, key := range keys[:min(len(keys), maxExpected)] {
		if keyHeadBytes+len(key.Bytes) <= shortKeyBytes {
			hash := maphash.Bytes(s.seed, appendKey(buffer[:0], key))
			prefetch(unsafe.Pointer(&s.latches[latchOf(hash)]))
			s.hot.shard(hash).expectSlot(hash)
			hashes = append(hashes, hash)
		}
	}
	for _, hash := range hashes {
		s.hot.shard(hash).expectValue(hash)
	}
}

func (s *hotShard) expectSlot(hash uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	prefetch(unsafe.Pointer(&s.slots[s.wrap(hash)]))
}

func (s *hotShard) expectValue(hash uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, found := s.find(hash); found {
		prefetch(unsafe.Pointer(&s.slots[at].data[0]))
	}
}
