package rdb

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Stream is a stream with its consumer groups.
type Stream struct {
	// Entries are in rising order of ID, and none is past LastID.
	Entries              []Entry
	LastID, MaxDeletedID ID
	EntriesAdded         uint64
	Groups               []Group
}

// ID names an entry.
type ID struct{ Time, Sequence uint64 }

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Time, other.Time), cmp.Compare(id.Sequence, other.Sequence))
}

// Entry has at least one field.
type Entry struct {
	ID ID
	// Fields are names and values in turn.
	Fields [][]byte
}

// Group is a consumer group. Times are in Unix milliseconds.
type Group struct {
	Name   []byte
	LastID ID
	// EntriesRead is -1 if it is not known.
	EntriesRead int64
	Consumers   []Consumer
	// Pending is in rising order of ID.
	Pending []Pending
}

// Consumer is a member of a group. ActiveAt is -1 if it has never read an entry.
type Consumer struct {
	Name             []byte
	SeenAt, ActiveAt int64
}

// Pending is an entry that has been delivered and not acknowledged.
type Pending struct {
	ID ID
	// Consumer is a place in [Group.Consumers]. [Decode] gives [Released] too; [Append] does not take it.
	Consumer    int
	DeliveredAt int64
	Deliveries  uint64
}

// Released is the consumer of an entry that XNACK has given back to its group.
const Released = -1

// The flags of an entry in a node.
const deletedEntry, sameFields = 1, 2

func (r *reader) id() ID    { return ID{r.length(), r.length()} }
func (r *reader) rawID() ID { return ID{r.big(8), r.big(8)} }

func (r *reader) stream(kind byte) *Stream {
	s := &Stream{}
	r.each(func() { r.node(s) })
	r.require(r.length() == uint64(len(s.Entries)))
	s.LastID, s.EntriesAdded = r.id(), uint64(len(s.Entries))
	if kind >= typeStream2 {
		r.id() // the first entry's
		s.MaxDeletedID, s.EntriesAdded = r.id(), r.length()
	}
	r.require(s.top().compare(s.LastID) <= 0 && int64(s.EntriesAdded) >= int64(len(s.Entries)))
	r.each(func() { s.Groups = append(s.Groups, r.group(s, kind)) })
	if len(s.Groups) > 0 {
		distinct(r, s.Groups, func(g Group) []byte { return g.Name })
	}
	// What follows from typeStream4 on is a short memory of producers' messages, which is dropped.
	return s
}

// top returns the newest entry's ID, or 0-0, which no entry has.
func (s *Stream) top() ID {
	if len(s.Entries) == 0 {
		return ID{}
	}
	return s.Entries[len(s.Entries)-1].ID
}

// node reads a listpack of entries. It starts with their counts and with field names that they may
// share. Each entry has flags, an ID relative to the node's, its fields, and its size in items.
func (r *reader) node(s *Stream) {
	key := r.inside(r.string())
	base, items := key.rawID(), r.listpack()
	r.require(len(key.rest) == 0)
	take := func(n int64) (taken [][]byte) {
		if r.require(n >= 0 && n <= int64(len(items))); r.err == nil {
			taken, items = items[:n:n], items[n:]
		}
		return taken
	}
	number := func() int64 {
		if item := take(1); r.err == nil {
			return r.integer(item[0])
		}
		return 0
	}
	take(2)
	names := take(number())
	r.require(number() == 0)
	for len(items) > 0 && r.spend(itemBytes) {
		flags := number()
		entry := Entry{ID: ID{base.Time + uint64(number()), base.Sequence + uint64(number())}}
		if flags&sameFields == 0 {
			entry.Fields = take(2 * number())
		} else {
			for i, value := range take(int64(len(names))) {
				r.spend(itemBytes + uint64(len(names[i]))) // Whoever stores the entry repeats the name.
				entry.Fields = append(entry.Fields, names[i], value)
			}
		}
		if take(1); flags&deletedEntry == 0 {
			r.require(len(entry.Fields) > 0 && s.top().compare(entry.ID) < 0)
			s.Entries = append(s.Entries, entry)
		}
	}
}

func (r *reader) group(s *Stream, kind byte) Group {
	const unclaimed = -2
	g := Group{Name: r.string(), LastID: r.id()}
	if kind >= typeStream2 {
		g.EntriesRead = int64(r.length())
		r.require(g.EntriesRead >= -1)
	} else {
		g.EntriesRead = s.entriesUpTo(g.LastID)
	}
	r.each(func() {
		p := Pending{r.rawID(), unclaimed, r.signed(8), r.length()}
		r.require(int64(p.Deliveries) >= 0 && (len(g.Pending) == 0 || g.Pending[len(g.Pending)-1].ID.compare(p.ID) < 0))
		g.Pending = append(g.Pending, p)
	})
	claimed := 0
	claim := func(consumer int) {
		r.each(func() {
			i, found := slices.BinarySearchFunc(g.Pending, r.rawID(), func(p Pending, id ID) int { return p.ID.compare(id) })
			if r.require(found && g.Pending[i].Consumer == unclaimed); found {
				g.Pending[i].Consumer, claimed = consumer, claimed+1
			}
		})
	}
	r.each(func() {
		c := Consumer{Name: r.string(), SeenAt: r.signed(8)}
		if c.ActiveAt = c.SeenAt; kind >= typeStream3 {
			c.ActiveAt = r.signed(8)
		}
		claim(len(g.Consumers))
		g.Consumers = append(g.Consumers, c)
	})
	if kind >= typeStream5 {
		claim(Released)
	}
	if r.require(claimed == len(g.Pending)); len(g.Consumers) > 0 {
		distinct(r, g.Consumers, func(c Consumer) []byte { return c.Name })
	}
	return g
}

// entriesUpTo is what Redis takes a group to have read, when the payload is too old to say.
func (s *Stream) entriesUpTo(id ID) int64 {
	switch {
	case len(s.Entries) == 0 || id != s.LastID && id.compare(s.Entries[0].ID) < 0:
		return 0
	case id == s.LastID:
		return int64(len(s.Entries))
	case id == s.Entries[0].ID:
		return 1
	}
	return -1
}

func appendID(dst []byte, id ID) []byte { return appendLength(appendLength(dst, id.Time), id.Sequence) }

func appendRawID(dst []byte, id ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Time), id.Sequence)
}

func (s *Stream) appendTo(dst []byte) ([]byte, uint16) {
	const nodeEntries = 100
	nodes, first := slices.Collect(slices.Chunk(s.Entries, nodeEntries)), ID{}
	dst = appendCount(append(dst, typeStream3), nodes)
	for _, entries := range nodes {
		dst, first = appendNode(dst, entries), s.Entries[0].ID
	}
	dst = appendID(appendCount(dst, s.Entries), s.LastID)
	dst = appendLength(appendID(appendID(dst, first), s.MaxDeletedID), s.EntriesAdded)
	dst = appendCount(dst, s.Groups)
	for _, g := range s.Groups {
		dst = appendGroup(dst, g)
	}
	return dst, redis72
}

// appendNode gives the node the first entry's first field name, which no entry then shares.
func appendNode(dst []byte, entries []Entry) []byte {
	var p packer
	base := entries[0].ID
	for _, n := range []int{len(entries), 0, 1} {
		p.integer(int64(n))
	}
	p.string(entries[0].Fields[0])
	p.integer(0)
	for _, e := range entries {
		for _, n := range []uint64{0, e.ID.Time - base.Time, e.ID.Sequence - base.Sequence, uint64(len(e.Fields) / 2)} {
			p.integer(int64(n))
		}
		for _, field := range e.Fields {
			p.string(field)
		}
		p.integer(int64(len(e.Fields) + 4))
	}
	return p.appendTo(appendString(dst, appendRawID(nil, base)))
}

func appendGroup(dst []byte, g Group) []byte {
	dst = appendLength(appendID(appendString(dst, g.Name), g.LastID), uint64(g.EntriesRead))
	dst = appendCount(dst, g.Pending)
	owned := make([][]ID, len(g.Consumers))
	for _, p := range g.Pending {
		dst = appendLength(appendTime(appendRawID(dst, p.ID), p.DeliveredAt), p.Deliveries)
		owned[p.Consumer] = append(owned[p.Consumer], p.ID)
	}
	dst = appendCount(dst, g.Consumers)
	for i, c := range g.Consumers {
		dst = appendCount(appendTime(appendTime(appendString(dst, c.Name), c.SeenAt), c.ActiveAt), owned[i])
		for _, id := range owned[i] {
			dst = appendRawID(dst, id)
		}
	}
	return dst
}
