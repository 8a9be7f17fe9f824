package structure

import (
	"encoding/binary"
	"iter"
)

// DefaultBlockEntries is how many entries Redis puts in a node of a stream.
const DefaultBlockEntries = 100

// Stream is a key that holds a stream, or nothing. A stream is always large, and may be empty.
// A handle is stale once the stream's entries or its set of groups have been changed through another.
type Stream struct {
	*object
	streamHead
}

// StreamMarks is what a stream remembers of entries that may be gone.
type StreamMarks struct {
	// LastID is what the next entry's id must exceed.
	LastID StreamID
	// MaxDeletedID is the highest id deleted other than by trimming.
	MaxDeletedID StreamID
	// Added counts the entries that the stream has ever had.
	Added int64
}

// streamHead is the body of a stream's root.
type streamHead struct {
	marks StreamMarks
	// first is the oldest entry, or zero. Scans start there, so they never meet what was trimmed.
	first      StreamID
	firstBlock uint64
	generation uint64
	blocks     int64 // that have entries
	// tail is the block that is being filled, which has no part yet, and tailUsed is how many entries it has had.
	tail       block
	tailUsed   int64
	groups     int64
	groupsEver uint64
}

// block counts a run of consecutive entries. An approximate trim takes whole blocks, as Redis takes
// whole nodes, and learns from one record that there is nothing to take.
type block struct {
	number uint64
	live   int64
	last   StreamID // deleted or not
}

func (h *streamHead) code(c *coder) {
	c.ids(&h.marks.LastID, &h.marks.MaxDeletedID, &h.first, &h.tail.last)
	c.signed(&h.marks.Added, &h.blocks, &h.tail.live, &h.tailUsed, &h.groups)
	c.unsigned(&h.firstBlock, &h.tail.number, &h.generation, &h.groupsEver)
}

func (b *block) code(c *coder) {
	c.signed(&b.live)
	c.ids(&b.last)
}

// Entry is an element of a stream.
type Entry struct {
	ID    StreamID
	block uint64
	pack  []byte
}

// AppendFields appends the entry's names and values in turn.
func (e Entry) AppendFields(dst [][]byte) [][]byte { return unpackAll(dst, e.pack) }

// Stream returns a key of the present database, or [ErrWrongType].
func (t *Tx) Stream(name []byte) (*Stream, error) {
	o, err := t.loadKind(name, StreamKind)
	if err != nil {
		return nil, err
	}
	return t.openStream(o), nil
}

func (t *Tx) openStream(o *object) *Stream {
	s := &Stream{object: o}
	if o.Exists() {
		c := reader(o.body)
		s.code(&c)
		c.rest(t)
	}
	return s
}

// livePrefixes start the parts that have not been left to the background, which knows nothing of copies.
func (s *Stream) livePrefixes() [][]byte {
	prefixes := [][]byte{{groupTag}, binary.BigEndian.AppendUint32([]byte{generationTag}, uint32(s.generation))}
	for _, g := range s.Groups() {
		prefixes = append(prefixes, binary.BigEndian.AppendUint32([]byte{ownedTag}, uint32(g.number)))
	}
	return prefixes
}

// Create makes an absent key an empty stream.
func (s *Stream) Create() {
	if !s.Exists() {
		s.create(StreamKind)
		s.enlarge()
		s.save()
		s.changed()
	}
}

// save rewrites the root. Only a change to the entries goes on to wake blocked readers.
func (s *Stream) save() {
	c := s.tx.writer()
	s.code(&c)
	s.body = c.bytes
	s.rewrite()
}

// Marks returns the stream's counters.
func (s *Stream) Marks() StreamMarks { return s.marks }

// SetMarks replaces the counters of a stream that exists. No entry may be past the last id.
func (s *Stream) SetMarks(marks StreamMarks) {
	if s.marks = marks; s.count > 0 && marks.LastID.Less(s.tail.last) {
		// A block may end at a deleted id, and the entries of later blocks must all be past that.
		top, _ := s.Last()
		if s.tail.last = top.ID; top.block != s.tail.number {
			b := s.block(top.block)
			b.last = top.ID
			s.putBlock(b)
		}
	}
	s.save()
}

// FirstID returns the id of the oldest entry, or zero.
func (s *Stream) FirstID() StreamID { return s.first }

// Blocks counts the runs of entries that an approximate trim takes whole.
func (s *Stream) Blocks() int64 { return s.blocks }

func (s *Stream) section(inner byte) section {
	return section{s.object, generationTag, uint32(s.generation), inner}
}

func (s *Stream) entryKey(id StreamID) []byte { return id.appendKey(s.section(streamEntryTag).key()) }

func (s *Stream) blockKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64(s.section(blockTag).key(), number)
}

func (s *Stream) decodeEntry(id StreamID, record []byte) Entry {
	e, c := Entry{ID: id}, reader(record)
	c.unsigned(&e.block)
	e.pack = c.rest(s.tx)
	return e
}

func (s *Stream) decodeBlock(number uint64, record []byte) block {
	b, c := block{number: number}, reader(record)
	b.code(&c)
	c.rest(s.tx)
	return b
}

func (s *Stream) block(number uint64) block {
	if number == s.tail.number {
		return s.tail
	}
	return s.decodeBlock(number, s.mustGetPart(s.blockKey(number)))
}

func (s *Stream) putBlock(b block) {
	c := s.tx.writer()
	b.code(&c)
	s.setPart(s.blockKey(b.number), c.bytes)
}

// Add appends an entry, whose id must exceed the last id. It starts a new block after blockEntries.
func (s *Stream) Add(id StreamID, fields [][]byte, blockEntries int64) {
	if s.Create(); s.tailUsed == 0 || s.tailUsed >= blockEntries {
		if s.tail.live > 0 {
			s.putBlock(s.tail)
		}
		s.tail, s.tailUsed = block{number: s.tail.number + 1}, 0
	}
	if s.tail.live == 0 {
		s.blocks++
	}
	s.putEntry(id, s.tail.number, fields)
	if s.count == 0 {
		s.first, s.firstBlock = id, s.tail.number
	}
	s.marks.LastID, s.tail.last = id, id
	s.marks.Added++
	s.tail.live++
	s.tailUsed++
	s.count++
	s.save()
	s.changed()
}

func (s *Stream) putEntry(id StreamID, block uint64, fields [][]byte) {
	var number [binary.MaxVarintLen64]byte
	head := binary.AppendUvarint(number[:0], block)
	s.setPart(s.entryKey(id), s.tx.splice(head, len(head), len(head), fields...))
}

// SetFields replaces the names and values of an entry, which must keep at least one of each.
func (s *Stream) SetFields(e Entry, fields [][]byte) {
	s.putEntry(e.ID, e.block, fields)
	s.changed()
}

// Get returns an entry.
func (s *Stream) Get(id StreamID) (Entry, bool) {
	if s.count == 0 || id.Less(s.first) || s.tail.last.Less(id) {
		return Entry{}, false
	}
	record, found := s.getPart(s.entryKey(id))
	if !found {
		return Entry{}, false
	}
	return s.decodeEntry(id, record), true
}

// Range yields the entries from first to last, both included.
func (s *Stream) Range(first, last StreamID, reverse bool) iter.Seq[Entry] {
	if first.Less(s.first) {
		first = s.first
	}
	if s.tail.last.Less(last) {
		last = s.tail.last
	}
	return func(yield func(Entry) bool) {
		if s.count > 0 {
			s.section(streamEntryTag).scan(nil, first, last, reverse, func(id StreamID, record []byte) bool {
				return yield(s.decodeEntry(id, record))
			})
		}
	}
}

// After yields the entries that follow an id.
func (s *Stream) After(id StreamID) iter.Seq[Entry] {
	next, ok := id.Next()
	if !ok {
		return func(func(Entry) bool) {}
	}
	return s.Range(next, MaxStreamID, false)
}

// Last returns the newest entry.
func (s *Stream) Last() (Entry, bool) {
	if e, found := s.Get(s.tail.last); found {
		return e, true
	}
	for e := range s.Range(StreamID{}, MaxStreamID, true) {
		e.pack = s.tx.clone(e.pack)
		return e, true
	}
	return Entry{}, false
}

// Delete reports whether the entry was there. It leaves the groups as they are.
func (s *Stream) Delete(id StreamID) bool {
	e, found := s.Get(id)
	if !found {
		return false
	}
	s.deletePart(s.entryKey(id))
	s.shrinkBlock(s.block(e.block), 1)
	if s.marks.MaxDeletedID.Less(id) {
		s.marks.MaxDeletedID = id
	}
	if id == s.first {
		s.findFirst(id)
	}
	s.save()
	s.changed()
	return true
}

// shrinkBlock accounts for entries that have been deleted from a block.
func (s *Stream) shrinkBlock(b block, deleted int64) {
	s.count -= deleted
	if b.live -= deleted; b.live == 0 {
		s.blocks--
	}
	switch {
	case b.number == s.tail.number:
		if s.tail = b; b.live == 0 {
			s.tailUsed = 0
		}
	case b.live == 0:
		s.deletePart(s.blockKey(b.number))
	default:
		s.putBlock(b)
	}
}

// findFirst looks for the oldest entry, given that none is left up to an id.
func (s *Stream) findFirst(gone StreamID) {
	for e := range s.After(gone) {
		s.first, s.firstBlock = e.ID, e.block
		return
	}
	if s.first = (StreamID{}); s.count > 0 {
		s.tx.Fail(ErrDamaged)
	}
}
