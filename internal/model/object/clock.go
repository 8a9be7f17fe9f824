package object

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Actor names one run of writes to one key by one replica.
type Actor uint64

// Dot names one write. An actor's counters rise, and may leave gaps.
type Dot struct {
	Actor   Actor
	Counter uint64
}

// maxCounter leaves a forged context no way to make a counter wrap.
const maxCounter = 1 << 62

// maxClaimed is the furthest that a context may move a counter. No time is near it, and the room above it keeps the
// contexts that are given out afterwards within maxCounter.
const maxClaimed = maxCounter / 2

func (d Dot) compare(other Dot) int {
	return cmp.Or(cmp.Compare(d.Actor, other.Actor), cmp.Compare(d.Counter, other.Counter))
}

// Clock is a version vector: the last write seen of each actor, in the order of the actors. It is never changed in place.
type Clock []Dot

func (c Clock) find(actor Actor) (int, bool) {
	return slices.BinarySearchFunc(c, actor, func(d Dot, a Actor) int { return cmp.Compare(d.Actor, a) })
}

func (c Clock) counter(actor Actor) uint64 {
	if i, found := c.find(actor); found {
		return c[i].Counter
	}
	return 0
}

func (c Clock) covers(d Dot) bool { return c.counter(d.Actor) >= d.Counter }

// Descends reports whether c has seen every write that other has.
func (c Clock) Descends(other Clock) bool {
	return !slices.ContainsFunc(other, func(d Dot) bool { return !c.covers(d) })
}

// Join returns the clock that has seen what either has.
func (c Clock) Join(other Clock) Clock {
	if c.Descends(other) {
		return c
	} else if other.Descends(c) {
		return other
	}
	all := slices.Concat(c, other)
	slices.SortFunc(all, func(a, b Dot) int { return cmp.Or(cmp.Compare(a.Actor, b.Actor), cmp.Compare(b.Counter, a.Counter)) })
	return slices.CompactFunc(all, func(a, b Dot) bool { return a.Actor == b.Actor })
}

func (c Clock) append(dst []byte) []byte {
	dst = appendCount(dst, c)
	for _, d := range c {
		dst = binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, uint64(d.Actor)), d.Counter)
	}
	return dst
}

func (d *decoder) clock() (c Clock) {
	for n := d.Count(); len(c) < n && !d.Failed(); {
		dot := Dot{Actor(d.Word()), d.Uvarint()}
		if dot.Counter == 0 || len(c) > 0 && c[len(c)-1].Actor >= dot.Actor {
			d.Fail()
		}
		c = append(c, dot)
	}
	return c
}

const contextFormat = 1

// AppendContext appends the causal context that a client sends back.
func (c Clock) AppendContext(dst []byte) []byte { return c.append(append(dst, contextFormat)) }

// ParseContext decodes what [Clock.AppendContext] wrote. No bytes are no context.
func ParseContext(b []byte) (Clock, error) {
	if len(b) == 0 {
		return nil, nil
	}
	d := decode(b[1:])
	if b[0] != contextFormat || len(b) > 4+MaxActors*(8+binary.MaxVarintLen64) {
		return nil, ErrBadContext
	}
	c := d.clock()
	if !d.Done() || slices.ContainsFunc(c, func(d Dot) bool { return d.Counter > maxCounter }) {
		return nil, ErrBadContext
	}
	return c, nil
}
