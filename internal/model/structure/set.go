package structure

import (
	"bytes"
	"iter"
	"math"
	"strconv"
)

// Set is a key that holds a set, or nothing. A small one keeps the order of its additions, or that of
// numbers while it has only integers, because clients have come to expect that of Redis.
type Set struct{ *object }

// Set returns a key of the present database, or [ErrWrongType].
func (t *Tx) Set(name []byte) (Set, error) {
	o, err := t.loadKind(name, SetKind)
	return Set{o}, err
}

// find returns where a member lies in a small set, with from == to if it is not there.
func (s Set) find(member []byte) (from, to int) {
	for ; from < len(s.body); from = to {
		var item []byte
		if item, to = unpack(s.body, from); bytes.Equal(item, member) {
			break
		}
	}
	return from, to
}

// Has reports whether a member is in the set.
func (s Set) Has(member []byte) bool {
	if s.large {
		_, found := s.getPart(s.memberKey(member))
		return found
	}
	from, to := s.find(member)
	return from != to
}

// Add reports whether the member is new.
func (s Set) Add(member []byte) bool {
	if s.Has(member) {
		return false
	}
	if s.create(SetKind); s.outgrows(1, len(member)) {
		for _, old := range unpackAll(nil, s.enlarge()) {
			s.setPart(s.memberKey(old), nil)
		}
	}
	if s.large {
		s.setPart(s.memberKey(member), nil)
	} else {
		at := s.placeFor(member)
		s.body = s.tx.splice(s.body, at, at, member)
	}
	s.count++
	s.changed()
	return true
}

func (s Set) placeFor(member []byte) int {
	place := len(s.body)
	n, isInteger := integer(member)
	for at := 0; isInteger && at < len(s.body); {
		item, next := unpack(s.body, at)
		var other int64
		if other, isInteger = integer(item); !isInteger {
			return len(s.body)
		} else if other > n {
			place = min(place, at)
		}
		at = next
	}
	return place
}

// integer reads a number that is written in the one usual way.
func integer(text []byte) (int64, bool) {
	var buffer [20]byte
	if len(text) == 0 || len(text) > len(buffer) || text[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return n, err == nil && bytes.Equal(strconv.AppendInt(buffer[:0], n, 10), text)
}

// Remove reports whether the member was there.
func (s Set) Remove(member []byte) bool {
	if !s.Has(member) {
		return false
	}
	if s.large {
		s.deletePart(s.memberKey(member))
	} else {
		from, to := s.find(member)
		s.body = s.tx.splice(s.body, from, to)
	}
	s.count--
	s.shrunk()
	return true
}

// Scan is [Tx.Scan] for the members, and stops if visit says so. A small set comes whole.
func (s Set) Scan(cursor uint64, count int64, visit func(member []byte) bool) uint64 {
	if s.large {
		return s.scanMembers(cursor, count, func(member, _ []byte) bool { return visit(member) })
	}
	for at, pack := 0, s.body; at < len(pack); {
		var member []byte
		if member, at = unpack(pack, at); !visit(member) {
			break
		}
	}
	return 0
}

// All yields the members.
func (s Set) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { s.Scan(0, math.MaxInt64, yield) }
}

// Sample returns count members at random, or all if there are no more and they must be distinct.
func (s Set) Sample(count int64, distinct bool) []Pair[struct{}] {
	all := func(yield func([]byte, struct{}) bool) {
		s.Scan(0, math.MaxInt64, func(member []byte) bool { return yield(member, struct{}{}) })
	}
	return sample(s.object, count, distinct, all, func([]byte) (struct{}, bool) { return struct{}{}, true })
}
