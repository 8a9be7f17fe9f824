package object

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/frame"
)

// State is all that a replica knows of a key: the writes that it has seen, and what is left of them. A sibling,
// a set's member and an actor's share of a counter are all facts, so one merge serves them all. A State is never
// changed in place, and shares the bytes that it was made from.
type State struct {
	Clock Clock
	// facts are in order, and Clock covers each. One that it covers and that is not here has been superseded.
	facts []fact
	// pending are in order, and Clock descends from none.
	pending []removal
}

// fact is what one write left at one place. The path of a sibling is empty.
type fact struct {
	path  Path
	dot   Dot
	value []byte
}

func (f fact) compare(other fact) int {
	return cmp.Or(bytes.Compare(f.path, other.path), f.dot.compare(other.dot))
}

// removal takes from a data type the facts that a client had seen at or under some paths. It is kept until the
// replica has seen them all too.
type removal struct {
	seen  Clock
	paths []Path // in order
}

func comparePaths(a, b Path) int { return bytes.Compare(a, b) }

func (r removal) compare(other removal) int {
	return cmp.Or(slices.CompareFunc(r.seen, other.seen, Dot.compare), slices.CompareFunc(r.paths, other.paths, comparePaths))
}

func (r removal) takes(f fact) bool {
	if !r.seen.covers(f.dot) {
		return false
	}
	for prefix := range f.path.prefixes() {
		if _, found := slices.BinarySearchFunc(r.paths, prefix, comparePaths); found {
			return true
		}
	}
	return false
}

// Merge returns the least state that has seen all that a and b have. It is commutative, associative and idempotent,
// and equal states have equal bytes.
func Merge(a, b State) State {
	merged := State{Clock: a.Clock.Join(b.Clock), facts: make([]fact, 0, max(len(a.facts), len(b.facts)))}
	for x, y := a.facts, b.facts; len(x) > 0 || len(y) > 0; {
		order := len(y) - len(x)
		if len(x) > 0 && len(y) > 0 {
			order = x[0].compare(y[0])
		}
		switch {
		case order == 0:
			merged.facts, x, y = append(merged.facts, x[0]), x[1:], y[1:]
		case order < 0:
			if !b.Clock.covers(x[0].dot) {
				merged.facts = append(merged.facts, x[0])
			}
			x = x[1:]
		default:
			if !a.Clock.covers(y[0].dot) {
				merged.facts = append(merged.facts, y[0])
			}
			y = y[1:]
		}
	}
	merged.settle(slices.Concat(a.pending, b.pending))
	return merged
}

// settle applies removals to a state that is being built, and keeps those that are not yet done.
func (s *State) settle(removals []removal) {
	slices.SortFunc(removals, removal.compare)
	s.pending = nil
	for _, r := range slices.CompactFunc(removals, func(a, b removal) bool { return a.compare(b) == 0 }) {
		if s.facts = slices.DeleteFunc(s.facts, r.takes); !s.Clock.Descends(r.seen) {
			s.pending = append(s.pending, r)
		}
	}
}

// split returns the siblings, and the facts of a data type.
func (s State) split() (siblings, data []fact) {
	n := 0
	for n < len(s.facts) && len(s.facts[n].path) == 0 {
		n++
	}
	return s.facts[:n], s.facts[n:]
}

// Empty reports whether nothing is known of the key.
func (s State) Empty() bool { return len(s.Clock) == 0 }

// Live reports whether the key has a value.
func (s State) Live() bool { return s.live(true) }

// shows reports whether a client finds a value. Once a bucket keeps no siblings, the newest may be a tombstone.
func (s State) shows(props *Props) bool { return s.live(props.keepsSiblings()) }

func (s State) live(allowMult bool) bool {
	siblings, data := s.split()
	return len(data) > 0 || slices.ContainsFunc(visible(siblings, allowMult), func(f fact) bool { return !f.deleted() })
}

// Tombstone reports whether the key is known, and only as deleted.
func (s State) Tombstone() bool { return !s.Empty() && !s.Live() }

// Siblings counts the concurrent values, tombstones included.
func (s State) Siblings() int {
	siblings, _ := s.split()
	return len(visible(siblings, true))
}

const stateFormat = 1

// Bytes returns the form of s that is stored, and sent between nodes. That of the zero State is empty.
func (s State) Bytes() []byte { return s.append(nil) }

func (s State) append(dst []byte) []byte {
	if s.Empty() {
		return dst
	}
	size := 8 + 18*len(s.Clock)
	for _, f := range s.facts {
		size += len(f.path) + len(f.value) + 16
	}
	dst = appendCount(s.Clock.append(append(slices.Grow(dst, size), stateFormat)), s.facts)
	for _, f := range s.facts {
		i, _ := s.Clock.find(f.dot.Actor)
		dst = binary.AppendUvarint(frame.Bytes(dst, f.path), uint64(i))
		dst = frame.Bytes(binary.AppendUvarint(dst, s.Clock[i].Counter-f.dot.Counter), f.value)
	}
	dst = appendCount(dst, s.pending)
	for _, r := range s.pending {
		dst = appendCount(r.seen.append(dst), r.paths)
		for _, path := range r.paths {
			dst = frame.Bytes(dst, path)
		}
	}
	return dst
}

// ParseState decodes what [State.Bytes] returned. The state keeps b.
func ParseState(b []byte) (State, error) {
	if len(b) == 0 {
		return State{}, nil
	}
	d := decode(b[1:])
	if b[0] != stateFormat {
		d.Fail()
	}
	s := State{Clock: d.clock()}
	for n := d.Count(); len(s.facts) < n && !d.Failed(); {
		f := fact{path: d.Bytes()}
		i, age := d.Uvarint(), d.Uvarint()
		if f.value = d.Bytes(); i >= uint64(len(s.Clock)) || age >= s.Clock[i].Counter {
			return State{}, errDamaged
		}
		f.dot = Dot{s.Clock[i].Actor, s.Clock[i].Counter - age}
		if !f.sound() || len(s.facts) > 0 && s.facts[len(s.facts)-1].compare(f) >= 0 {
			d.Fail()
		}
		s.facts = append(s.facts, f)
	}
	for n := d.Count(); len(s.pending) < n && !d.Failed(); {
		r := removal{seen: d.clock()}
		for range d.Count() {
			r.paths = append(r.paths, d.Bytes())
		}
		s.pending = append(s.pending, r)
	}
	if !d.Done() || s.Empty() {
		return State{}, errDamaged
	}
	return s, nil
}

// sound reports whether a fact's value is what its path calls for, so that readers need not check.
func (f fact) sound() bool {
	if len(f.path) == 0 {
		return soundSibling(f.value)
	}
	switch f.path.Kind() {
	case Counter:
		return len(f.value) == 16
	case Register, Set, GSet, Map, Flag:
		return len(f.value) >= 8
	case HLL:
		return len(f.value) > 8 && sketch(f.value[8:]).sound()
	case member:
		return len(f.value) == 0
	}
	return false
}

// written returns a fact's time in microseconds since 1970, with which every value but a member's starts.
func (f fact) written() int64 {
	if len(f.value) < 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(f.value))
}

func newest(facts []fact) fact {
	return slices.MaxFunc(facts, func(a, b fact) int { return cmp.Or(cmp.Compare(a.written(), b.written()), a.dot.compare(b.dot)) })
}

// stamp starts the value of a fact that replaces others, with a time after theirs whatever the clocks say.
func stamp(now int64, replaced []fact, room int) []byte {
	if len(replaced) > 0 {
		now = max(now, newest(replaced).written()+1)
	}
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8+room), uint64(now))
}
