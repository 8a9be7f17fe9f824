package structure

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

// A stream's parts. Entries and blocks lie under a generation, and what a group owns lies under its
// number, so that either can be left to the background as one prefix.
const (
	generationTag  = 's'
	streamEntryTag = 'e'
	blockTag       = 'b'

	groupTag    = 'g'
	ownedTag    = 'o'
	consumerTag = 'c'
	pendingTag  = 'p'
	heldTag     = 'h'
)

// sectionBytes is the length of a generation or a group's number, with the tag that follows it.
const sectionBytes = 5

// StreamID names an entry of a stream. No entry has the zero id.
type StreamID struct{ Time, Sequence uint64 }

// MaxStreamID is the highest id.
var MaxStreamID = StreamID{math.MaxUint64, math.MaxUint64}

// Compare orders ids.
func (id StreamID) Compare(other StreamID) int {
	return cmp.Or(cmp.Compare(id.Time, other.Time), cmp.Compare(id.Sequence, other.Sequence))
}

// Less reports whether id comes before other.
func (id StreamID) Less(other StreamID) bool { return id.Compare(other) < 0 }

// Next returns the id after this one, if there is one. If not, it returns the zero id.
func (id StreamID) Next() (StreamID, bool) {
	if id.Sequence++; id.Sequence == 0 {
		id.Time++
	}
	return id, id != StreamID{}
}

// Previous returns the id before this one, if there is one.
func (id StreamID) Previous() (StreamID, bool) {
	if id.Sequence--; id.Sequence == math.MaxUint64 {
		id.Time--
	}
	return id, id != MaxStreamID
}

// Format appends the id as clients write it.
func (id StreamID) Format(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Time, 10), '-'), id.Sequence, 10)
}

func (id StreamID) appendKey(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Time), id.Sequence)
}

func streamIDOf(key []byte) StreamID {
	return StreamID{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
}

// section is the parts with one tag under a generation or a group.
type section struct {
	o      *object
	tag    byte
	number uint32
	inner  byte
}

func (s section) appendPrefix(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, s.number), s.inner)
}

// key is [object.partKey] for the section.
func (s section) key() []byte { return s.appendPrefix(s.o.partKey(s.tag)) }

// scan visits the parts whose keys go on from a prefix with an id from first to last.
func (s section) scan(prefix []byte, first, last StreamID, reverse bool, visit func(id StreamID, record []byte) bool) {
	bound := func(id StreamID) []byte {
		return id.appendKey(append(s.appendPrefix(make([]byte, 0, sectionBytes+len(prefix)+17)), prefix...))
	}
	for key, record := range s.o.parts(s.tag, bound(first), append(bound(last), 0), reverse) {
		if !visit(streamIDOf(key[sectionBytes+len(prefix):]), record) {
			return
		}
	}
}

// abandon leaves the section, and the others under its number, to the background.
func (s section) abandon() {
	key := append(append(s.o.tx.alloc(partKeyHead+sectionBytes), garbageTag), s.o.id[:]...)
	s.o.setPart(binary.BigEndian.AppendUint32(append(key, s.tag), s.number), nil)
}

// coder writes or reads a record of varints, so that one method of a type gives its layout both ways.
type coder struct {
	bytes   []byte
	reading bool
	damaged bool
}

// maxRecordBytes is enough for the varints of most records.
const maxRecordBytes = 80

func (t *Tx) writer() coder { return coder{bytes: t.alloc(maxRecordBytes)} }

func reader(record []byte) coder { return coder{bytes: record, reading: true} }

// rest returns what follows the numbers that were read.
func (c *coder) rest(t *Tx) []byte {
	if c.damaged {
		t.Fail(ErrDamaged)
	}
	return c.bytes
}

func (c *coder) unsigned(numbers ...*uint64) {
	for _, n := range numbers {
		if !c.reading {
			c.bytes = binary.AppendUvarint(c.bytes, *n)
		} else if value, width := binary.Uvarint(c.bytes); width > 0 {
			*n, c.bytes = value, c.bytes[width:]
		} else {
			c.damaged = true
		}
	}
}

// signed keeps each number plus one, since -1 stands for "unknown" and nothing is lower.
func (c *coder) signed(numbers ...*int64) {
	for _, n := range numbers {
		value := uint64(*n + 1)
		c.unsigned(&value)
		*n = int64(value) - 1
	}
}

func (c *coder) ids(ids ...*StreamID) {
	for _, id := range ids {
		c.unsigned(&id.Time, &id.Sequence)
	}
}
