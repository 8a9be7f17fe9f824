package pebblekv

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// memtableBytesPerMark sizes the marks so that few keys share one while the memtables are full.
const memtableBytesPerMark = 64

// unflushed knows which keys are certainly in no memtable. Memtables have no filters, and a search
// of one is a chain of cache misses that costs more than all the rest of an insert.
// Pebble flushes its log when it opens, so at first no key is in one.
type unflushed struct {
	// marks has the sequence number of the last commit to a key with that hash. Its length is a
	// multiple of latchCount, so one latch covers each mark and a mark only rises.
	marks   []atomic.Uint64
	flushed atomic.Uint64 // every commit up to this sequence number is in the tables
}

func (u *unflushed) init(memtableBytes int64) {
	u.marks = make([]atomic.Uint64, max(1, memtableBytes/memtableBytesPerMark/latchCount)*latchCount)
}

func (u *unflushed) mark(hash uint64) *atomic.Uint64 { return &u.marks[hash%uint64(len(u.marks))] }

// mayHave must be asked before the iterator that relies on its answer is made.
func (u *unflushed) mayHave(hash uint64) bool { return u.mark(hash).Load() > u.flushed.Load() }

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
		s.unflushed.mark(key.hash).Store(uint64(applied.SeqNum()))
	}
	return nil
}
