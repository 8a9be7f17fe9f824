package pebblekv

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// memtableBytesPerMark sizes the marks so that few keys share one while the memtables are full.
const memtableBytesPerMark = 64

const (
	tagBits = 8 // Pebble's sequence numbers have 56 bits
	anyTag  = 0
)

// unflushed knows which keys are certainly in no memtable. Memtables have no filters, and a search
// of one is a chain of cache misses that costs more than all the rest of an insert.
// Pebble flushes its log when it opens, so at first no key is in one.
type unflushed struct {
	// A mark has the sequence number of the last commit to a key that hashes to it, and in its low
	// byte that key's tag, or anyTag if unflushed keys share it. The number of marks is a multiple
	// of latchCount, so one latch covers each.
	marks   []atomic.Uint64
	flushed atomic.Uint64 // every commit up to this sequence number is in the tables
	// replayed means that Pebble is read only, and so has kept its log in memtables.
	replayed bool
}

func (u *unflushed) init(memtableBytes int64) {
	u.marks = make([]atomic.Uint64, max(1, memtableBytes/memtableBytesPerMark/latchCount)*latchCount)
}

func (u *unflushed) mark(hash uint64) *atomic.Uint64 { return &u.marks[hash%uint64(len(u.marks))] }

// mayHave must be asked before the iterator that relies on its answer is made.
func (u *unflushed) mayHave(hash uint64) bool {
	mark := u.mark(hash).Load()
	return u.replayed || u.isLive(mark) && (uint8(mark) == anyTag || uint8(mark) == tagOf(hash))
}

func (u *unflushed) add(hash, sequence uint64) {
	mark, tag := u.mark(hash), tagOf(hash)
	if old := mark.Load(); u.isLive(old) && uint8(old) != tag {
		tag = anyTag
	}
	mark.Store(sequence<<tagBits | uint64(tag))
}

func (u *unflushed) isLive(mark uint64) bool { return mark>>tagBits > u.flushed.Load() }

func tagOf(hash uint64) uint8 { return uint8(hash >> (64 - tagBits)) }

// noteFlush is called by Pebble, one flush at a time, once readers can see the new tables.
func (u *unflushed) noteFlush(flush pebble.FlushInfo) {
	if flush.Err != nil {
		return
	}
	for _, table := range flush.Output {
		u.flushed.Store(max(u.flushed.Load(), uint64(table.LargestSeqNum)))
	}
}

// markUnflushed records the keys of a batch that has been applied. The caller holds their latches.
func (s *Store) markUnflushed(keys []write, applied *pebble.Batch) error {
	if applied.SeqNum() == 0 {
		// Pebble takes away the contents of a very large batch. An empty one gets the next number.
		applied.Reset()
		if err := applied.LogData(nil, nil); err != nil {
			return err
		}
		if err := s.db.Apply(applied, pebble.NoSync); err != nil {
			return err
		}
	}
	for _, key := range keys {
		s.unflushed.add(key.hash, uint64(applied.SeqNum()))
	}
	return nil
}
