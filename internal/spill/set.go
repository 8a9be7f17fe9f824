package spill

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math/bits"
)

const (
	hashBytes = 16
	// setEntryBytes is what a hash costs in memory, with the room that a growing map keeps.
	setEntryBytes = 48
	// setStepEntries is how many entries' memory is asked of the pool at a time.
	setStepEntries = 1024
	// Each table on disk has tableGrowth times the slots of the one before, and is at most half full.
	firstTableSlots = 1 << 18
	tableGrowth     = 8
	// probeSlots is how many slots are read at once.
	probeSlots = 16
)

// digest stands for a key. Two of a set's keys have the same with a chance of one in 2¹²⁷.
// It is never zero, which marks an empty slot.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// Set remembers keys: in memory for as long as the pool has some, and then in hash tables on disk.
// It is not safe for concurrent use.
type Set struct {
	grant  Grant
	memory map[digest]struct{}

	file   *tempFile
	tables []table
	buf    []byte
}

// table is a stretch of a set's file. The number of its slots is a power of two.
type table struct{ offset, slots, used int64 }

// NewSet starts an empty set.
func (p *Pool) NewSet() *Set { return &Set{grant: p.NewGrant(true), memory: map[digest]struct{}{}} }

// Add reports whether the key is new.
func (s *Set) Add(key []byte) (bool, error) {
	d := digest{maphash.Bytes(seeds[0], key), maphash.Bytes(seeds[1], key) | 1}
	if _, seen := s.memory[d]; seen {
		return false, nil
	}
	if n := len(s.memory); s.file == nil && (n == 0 || n%setStepEntries != 0 || s.grant.Grow(setStepEntries*setEntryBytes)) {
		s.memory[d] = struct{}{}
		return true, nil
	}
	added, err := s.addOnDisk(d)
	if err != nil {
		return false, fmt.Errorf("spill to disk: %w", err)
	}
	return added, nil
}

func (s *Set) addOnDisk(d digest) (added bool, err error) {
	if err := s.makeRoom(); err != nil {
		return false, err
	}
	var free int64
	for _, t := range s.tables {
		var found bool
		if free, found, err = s.probe(t, d); found || err != nil {
			return false, err
		}
	}
	s.tables[len(s.tables)-1].used++
	_, err = s.file.WriteAt(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(s.buf[:0], d[0]), d[1]), free)
	return true, err
}

// makeRoom sees to it that the last table can take another key.
func (s *Set) makeRoom() (err error) {
	next := table{slots: firstTableSlots}
	if s.file == nil {
		if s.file, err = createUnlinked(s.grant.pool); err != nil {
			return err
		}
		s.buf = make([]byte, probeSlots*hashBytes)
	}
	if len(s.tables) > 0 {
		last := s.tables[len(s.tables)-1]
		if last.used < last.slots/2 {
			return nil
		}
		next = table{offset: last.offset + last.slots*hashBytes, slots: last.slots * tableGrowth}
	}
	s.tables = append(s.tables, next)
	return s.file.Truncate(next.offset + next.slots*hashBytes)
}

// probe looks for d in a table, and otherwise returns the place in the file where it would go.
func (s *Set) probe(t table, d digest) (free int64, found bool, err error) {
	slot, _ := bits.Mul64(d[0], uint64(t.slots/probeSlots))
	for at := int64(slot) * probeSlots; ; at = (at + probeSlots) % t.slots {
		start := t.offset + at*hashBytes
		if _, err := s.file.ReadAt(s.buf, start); err != nil {
			return 0, false, err
		}
		for i := 0; i < len(s.buf); i += hashBytes {
			held := digest{binary.LittleEndian.Uint64(s.buf[i:]), binary.LittleEndian.Uint64(s.buf[i+8:])}
			if held == d || held == (digest{}) {
				return start + int64(i), held == d, nil
			}
		}
	}
}

// Close gives back the set's memory and disk. It may be called more than once.
func (s *Set) Close() {
	if s.grant.Set(0); s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
	s.memory, s.file, s.tables = nil, nil, nil
}
