package structure

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// minAbandonedEntries is the fewest entries for which a trim moves the others away instead of deleting.
const minAbandonedEntries = 1024

// References says what deleting an entry means for the groups.
type References int

// The choices are Redis's KEEPREF, DELREF and ACKED.
const (
	// KeepReferences leaves the entry pending wherever it is.
	KeepReferences References = iota
	// DeleteReferences takes it off every pending list.
	DeleteReferences
	// OnlyAcknowledged spares an entry unless every group has read and acknowledged it.
	OnlyAcknowledged
)

// Trim says which of a stream's oldest entries to delete.
type Trim struct {
	// An entry goes if it is before MinID, or else if more than MaxLen are left.
	ByID   bool
	MinID  StreamID
	MaxLen int64
	// Approximate stops at a block that cannot go whole.
	Approximate bool
	// Limit, unless it is 0, stops at a block that could take the number deleted past it.
	Limit      int64
	References References
}

// takes reports whether the entries up to an id may go, if that would leave so many.
func (t *Trim) takes(id StreamID, left int64) bool {
	if t.ByID {
		return id.Less(t.MinID)
	}
	return left >= t.MaxLen
}

func (t *Trim) allows(deleted int64) bool { return t.Limit == 0 || deleted <= t.Limit }

// Referrers is a stream's groups, read once for the deletion of many entries.
type Referrers []*Group

// Referrers returns the groups that a choice must look at.
func (s *Stream) Referrers(references References) Referrers {
	if references == KeepReferences {
		return nil
	}
	return s.Groups()
}

// Find returns one of the groups, or nil.
func (groups Referrers) Find(name []byte) *Group {
	if i := slices.IndexFunc(groups, func(g *Group) bool { return bytes.Equal(g.Name, name) }); i >= 0 {
		return groups[i]
	}
	return nil
}

// Release applies a choice to an entry that is about to be deleted, and reports whether it may be.
func (groups Referrers) Release(id StreamID, references References) bool {
	switch references {
	case DeleteReferences:
		for _, g := range groups {
			g.Acknowledge(id)
		}
	case OnlyAcknowledged:
		return !groups.unread(id) && !slices.ContainsFunc(groups, func(g *Group) bool {
			_, pending := g.FindPending(id)
			return pending
		})
	case KeepReferences:
	}
	return true
}

func (groups Referrers) unread(id StreamID) bool {
	return slices.ContainsFunc(groups, func(g *Group) bool { return g.lastID.Less(id) })
}

// allBlocks yields the blocks in order. Most trims stop at the first, which needs no scan.
func (s *Stream) allBlocks() iter.Seq[block] {
	return func(yield func(block) bool) {
		first, tail, blocks := s.firstBlock, s.tail, s.section(blockTag)
		if s.count == 0 || !yield(s.block(first)) || first == tail.number {
			return
		}
		bound := func(number uint64) []byte { return binary.BigEndian.AppendUint64(blocks.appendPrefix(nil), number) }
		for key, record := range s.parts(generationTag, bound(first+1), bound(tail.number), false) {
			if !yield(s.decodeBlock(binary.BigEndian.Uint64(key[sectionBytes:]), record)) {
				return
			}
		}
		if tail.live > 0 {
			yield(tail)
		}
	}
}

// Trim returns how many entries it deleted.
func (s *Stream) Trim(t Trim) int64 {
	if s.count == 0 || !t.takes(s.first, s.count-1) {
		return 0
	}
	before := s.count
	groups := s.Referrers(t.References)
	if len(groups) == 0 {
		s.trimBlocks(&t)
	}
	if !t.Approximate || t.References != KeepReferences {
		s.trimEntries(&t, groups, before)
	}
	if s.count < before {
		s.save()
		s.changed()
	}
	return before - s.count
}

// trimBlocks deletes whole blocks. It writes the lesser of what it keeps and what it drops.
func (s *Stream) trimBlocks(t *Trim) {
	var taken []block
	var dropped int64
	for b := range s.allBlocks() {
		if !t.allows(dropped+b.live) || !t.takes(b.last, s.count-dropped-b.live) {
			break
		}
		taken, dropped = append(taken, b), dropped+b.live
	}
	if dropped == 0 {
		return
	}
	last := taken[len(taken)-1]
	if dropped > max(s.count-dropped, minAbandonedEntries) {
		s.keepAfter(last)
		s.count, s.blocks = s.count-dropped, s.blocks-int64(len(taken))
	} else {
		for e := range s.Range(s.first, last.last, false) {
			s.deletePart(s.entryKey(e.ID))
		}
		for _, b := range taken {
			s.shrinkBlock(b, b.live)
		}
	}
	s.findFirst(last.last)
}

// keepAfter starts a generation with what follows a block.
func (s *Stream) keepAfter(gone block) {
	old := *s
	s.generation++
	old.section(streamEntryTag).abandon()
	if gone.number == s.tail.number {
		s.tail.live, s.tailUsed = 0, 0
		return
	}
	old.firstBlock = gone.number
	for b := range old.allBlocks() {
		if b.number != gone.number && b.number != s.tail.number {
			s.putBlock(b)
		}
	}
	next, _ := gone.last.Next()
	old.section(streamEntryTag).scan(nil, next, s.tail.last, false, func(id StreamID, record []byte) bool {
		s.setPart(s.entryKey(id), record)
		return true
	})
}

// trimEntries deletes one entry at a time, from a stream that had so many when the trim began.
func (s *Stream) trimEntries(t *Trim, groups Referrers, before int64) {
	var gone StreamID // no entry is left up to here
	spared, from := false, s.first
	for b := range s.blocksToSearch(t, groups) {
		if !t.allows(before - s.count + b.live) {
			break
		}
		whole := t.takes(b.last, s.count-b.live)
		var deleted int64
		for _, id := range s.idsToSearch(t, from, b.last) {
			if !t.takes(id, s.count-deleted-1) {
				break
			}
			if !groups.Release(id, t.References) {
				spared = true
				continue
			}
			s.deletePart(s.entryKey(id))
			if deleted++; !spared {
				gone = id
			}
		}
		if used := s.tailUsed; deleted > 0 {
			if s.shrinkBlock(b, deleted); !whole {
				s.tailUsed = used // Redis goes on filling a node that a trim has emptied but could not take whole
			}
		}
		if from, _ = b.last.Next(); !whole {
			break
		}
	}
	if gone != (StreamID{}) {
		s.findFirst(gone)
	}
}

// blocksToSearch yields the blocks from which a trim may take something. It holds no scan open
// meanwhile, since a store may have few connections.
func (s *Stream) blocksToSearch(t *Trim, groups Referrers) iter.Seq[block] {
	return func(yield func(block) bool) {
		number, more := s.firstBlock, s.count > 0
		for more {
			b := s.block(number)
			if !yield(b) || t.References == OnlyAcknowledged && groups.unread(b.last) {
				return
			}
			more = false
			for e := range s.After(b.last) {
				number, more = e.block, true
				break
			}
		}
	}
}

// idsToSearch returns the ids in a range that a trim may take. One that spares none needs only the first few.
func (s *Stream) idsToSearch(t *Trim, first, last StreamID) (ids []StreamID) {
	for e := range s.Range(first, last, false) {
		if t.References != OnlyAcknowledged && !t.takes(e.ID, s.count-int64(len(ids))-1) {
			break
		}
		ids = append(ids, e.ID)
	}
	return ids
}
