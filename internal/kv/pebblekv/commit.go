package pebblekv

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

// maxKeptScratchBytes keeps one huge commit from pinning its working memory.
const maxKeptScratchBytes = 2 << 20

// minSortedWrites is the size from which sorting a batch pays: Pebble goes on from one key's place
// in the memtable to the next one's, instead of searching from the top.
const minSortedWrites = 64

// commit is the working memory of one call of Commit.
type commit struct {
	encoded    []byte // backs the keys below
	writes     []write
	conditions []condition
	latches    []uint16
	note       []byte
}

type hashedKey struct {
	bytes []byte
	hash  uint64
}

type write struct {
	hashedKey
	place int    // in the batch
	rank  uint64 // the first bytes in which the keys of the batch differ, which settle most comparisons
}

type condition struct {
	hashedKey
	version kv.Version
}

// sortWrites orders writes by key, and those to one key as the batch has them.
func sortWrites(writes []write) {
	first := writes[0].bytes
	shared := min(len(first), shortKeyBytes)
	for _, w := range writes {
		for !bytes.HasPrefix(w.bytes, first[:shared]) {
			shared--
		}
	}
	for i := range writes {
		var rank [8]byte
		copy(rank[:], writes[i].bytes[shared:])
		writes[i].rank = binary.BigEndian.Uint64(rank[:])
	}
	slices.SortFunc(writes, func(a, b write) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Or(bytes.Compare(a.bytes, b.bytes), a.place-b.place)
	})
}

var commits = sync.Pool{New: func() any { return new(commit) }}

func (c *commit) addKey(seed maphash.Seed, key kv.Key) hashedKey {
	start := len(c.encoded)
	c.encoded = appendKey(c.encoded, key)
	encoded := c.encoded[start:len(c.encoded):len(c.encoded)]
	hash := maphash.Bytes(seed, encoded)
	c.latches = append(c.latches, latchOf(hash))
	return hashedKey{encoded, hash}
}

func (c *commit) release() {
	if cap(c.encoded)+cap(c.note) <= maxKeptScratchBytes {
		*c = commit{c.encoded[:0], c.writes[:0], c.conditions[:0], c.latches[:0], c.note[:0]}
		commits.Put(c)
	}
}

// Commit implements [kv.Store].
func (s *Store) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	size := batch.Size()
	if size > kv.MaxBatchBytes {
		return 0, kv.ErrTooLarge
	}
	if err := s.admit(batch, size); err != nil {
		return 0, err
	}
	c := commits.Get().(*commit)
	defer c.release()
	c.writes, c.conditions = slices.Grow(c.writes, len(batch.Writes)), slices.Grow(c.conditions, len(batch.Conditions))
	for i := range batch.Writes {
		c.writes = append(c.writes, write{hashedKey: c.addKey(s.seed, batch.Writes[i].Key), place: i})
	}
	if len(c.writes) >= minSortedWrites {
		sortWrites(c.writes)
	}
	for _, required := range batch.Conditions {
		c.conditions = append(c.conditions, condition{c.addKey(s.seed, required.Key), required.Version})
	}
	defer s.unlockLatches(s.lockLatches(c.latches))

	if err := s.check(c.conditions); err != nil {
		return 0, s.named(err)
	}
	if len(batch.Writes) == 0 && batch.Note == nil {
		return s.Now(), nil
	}
	at, err := s.apply(c, batch, size)
	if err != nil {
		return 0, err
	}
	for _, key := range c.writes {
		var item kv.Item
		if write := &batch.Writes[key.place]; !write.Delete {
			item = kv.Item{Value: write.Value, Version: kv.Version(at)}
		}
		s.hot.update(key.hash, key.bytes, item)
	}
	if s.gaps.inUse.Load() {
		s.closeHoles(c.writes, batch)
	}
	s.deletes.note(batch.Writes)
	s.markDirty()
	return at, nil
}

// closeHoles tells the gaps of the keys that a commit has left deleted. Only a small one is worth it.
func (s *Store) closeHoles(writes []write, batch *kv.Batch) {
	const few = 8
	for i := 0; i < len(writes) && len(writes) <= few; i++ {
		isAgain := func(later write) bool { return later.hash == writes[i].hash }
		if batch.Writes[writes[i].place].Delete && !slices.ContainsFunc(writes[i+1:], isAgain) {
			s.gaps.afterDelete(writes[i].bytes)
		}
	}
}

// apply gives the batch its time and hands it to Pebble, unsynced.
func (s *Store) apply(c *commit, batch *kv.Batch, size int) (kv.Time, error) {
	const framingBytes = 16 + versionBytes // at least what Pebble and the version add to a write
	records := s.db.NewBatchWithSize(size + framingBytes*(len(batch.Writes)+1))
	defer func() { _ = records.Close() }() // it fails only if called twice

	s.gate.RLock()
	defer s.gate.RUnlock()
	at, err := s.tick()
	if err != nil {
		return 0, err
	}
	hasGaps := s.gaps.inUse.Load()
	for _, key := range c.writes {
		if write := &batch.Writes[key.place]; write.Delete {
			err = records.Delete(key.bytes, nil)
		} else {
			s.rosters.beforeSet(write.Key.Space, key.hash)
			if hasGaps {
				s.gaps.beforeSet(key.bytes)
			}
			err = setRecord(records, key.bytes, at, write.Value)
		}
		if err != nil {
			return 0, err
		}
	}
	if batch.Note != nil && s.feed.on.Load() {
		if c.note = batch.Note.AppendNote(c.note); len(c.note) > 0 {
			if err := setRecord(records, appendKey(nil, changeKey(at)), at, c.note); err != nil {
				return 0, err
			}
			s.feed.noted.Store(true)
		}
	}
	defer s.haltOnPanic()
	if err = s.db.Apply(records, pebble.NoSync); err == nil {
		err = s.markUnflushed(c.writes, records)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	}
	return at, nil
}

func setRecord(records *pebble.Batch, key []byte, at kv.Time, value []byte) error {
	op := records.SetDeferred(len(key), versionBytes+len(value))
	copy(op.Key, key)
	binary.BigEndian.PutUint64(op.Value, uint64(at))
	copy(op.Value[versionBytes:], value)
	return op.Finish()
}
