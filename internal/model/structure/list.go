package structure

import (
	"iter"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
)

// A large list's elements are parts with consecutive numbers, and its body is the first of those. So
// either end is read with no scan, and the deleted keys of a long-used queue are never met.
const elementTag = 'l'

// maxPointReads is the most elements that are cheaper to get one by one than to scan.
const maxPointReads = 2

// List is a key that holds a list, or nothing. Indexes count from 0, and callers keep them within Len.
type List struct{ *object }

// List returns a key of the present database, or [ErrWrongType].
func (t *Tx) List(name []byte) (List, error) {
	o, err := t.loadKind(name, ListKind)
	return List{o}, err
}

func (l List) head() int64 { return keyenc.Int64(l.body) }

func (l List) setHead(number int64) { l.body = keyenc.AppendInt64(l.tx.alloc(8), number) }

func (l List) elementKey(index int64) []byte {
	return keyenc.AppendInt64(l.partKey(elementTag), l.head()+index)
}

// makeRoom makes the list large if it would outgrow its root.
func (l List) makeRoom(elements int64, bytes int) {
	if l.create(ListKind); l.outgrows(elements, bytes) {
		l.refill(unpackAll(nil, l.enlarge()))
	}
}

// refill writes all the elements of a list that has just been given an id.
func (l List) refill(elements [][]byte) {
	l.setHead(0)
	for i, element := range elements {
		l.setPart(l.elementKey(int64(i)), element)
	}
}

// At returns an element.
func (l List) At(index int64) []byte {
	if l.large {
		return l.mustGetPart(l.elementKey(index))
	}
	element, _ := unpack(l.body, offsetOf(l.body, index))
	return element
}

// Range yields the elements from one index up to but not including another, with their indexes.
func (l List) Range(from, to int64, reverse bool) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		index, step, stop := from, int64(1), to
		if reverse {
			index, step, stop = to-1, -1, from-1
		}
		switch {
		case from >= to:
		case !l.large:
			var room [maxSmallMembers][]byte
			for elements := unpackAll(room[:0], l.body); index != stop && yield(index, elements[index]); {
				index += step
			}
		case to-from <= maxPointReads:
			for index != stop && yield(index, l.At(index)) {
				index += step
			}
		default:
			for _, element := range l.parts(elementTag, keyenc.AppendInt64(nil, l.head()+from), keyenc.AppendInt64(nil, l.head()+to), reverse) {
				if !yield(index, element) {
					return
				}
				index += step
			}
			if index != stop {
				l.tx.Fail(ErrDamaged)
			}
		}
	}
}

func (l List) collect(from, to int64) (elements [][]byte) {
	hoard := l.tx.Hoard()
	for _, element := range l.Range(from, to, false) {
		elements = append(elements, hoard.Keep(element))
	}
	return elements
}

// Set replaces an element.
func (l List) Set(index int64, element []byte) {
	if l.makeRoom(0, len(element)); l.large {
		l.setPart(l.elementKey(index), element)
	} else {
		at := offsetOf(l.body, index)
		_, next := unpack(l.body, at)
		l.body = l.tx.splice(l.body, at, next, element)
	}
	l.changed()
}

// Insert puts an element before an index, which may be Len. It moves the elements on the shorter side.
func (l List) Insert(index int64, element []byte) {
	switch l.makeRoom(1, len(element)); {
	case !l.large:
		at := len(l.body)
		if index < l.count {
			at = offsetOf(l.body, index)
		}
		l.body = l.tx.splice(l.body, at, at, element)
	case index < l.count-index:
		l.shift(0, index, -1)
		l.setHead(l.head() - 1)
		l.setPart(l.elementKey(index), element)
	default:
		l.shift(index, l.count, 1)
		l.setPart(l.elementKey(index), element)
	}
	l.count++
	l.changed()
}

func (l List) shift(from, to, by int64) {
	for i, element := range l.collect(from, to) {
		l.setPart(l.elementKey(from+int64(i)+by), element)
	}
}

// Trim keeps the elements from one index up to but not including another. It costs the lesser of
// what it keeps and what it drops.
func (l List) Trim(from, to int64) {
	kept := max(to-from, 0)
	switch {
	case kept == l.count:
		return
	case !l.large:
		if kept > 0 {
			l.body = l.body[offsetOf(l.body, from):offsetOf(l.body, to)]
		}
	case l.count-kept > max(kept, maxSmallMembers):
		elements := l.collect(from, to)
		if l.abandonParts(); kept > 0 {
			l.enlarge()
			l.refill(elements)
		}
	case kept == 0:
		l.drop(0, l.count)
	default:
		l.drop(0, from)
		l.drop(to, l.count)
		l.setHead(l.head() + from)
	}
	l.count = kept
	l.shrunk()
}

func (l List) drop(from, to int64) {
	for index := from; index < to && l.tx.err == nil; index++ {
		l.deletePart(l.elementKey(index))
	}
}

// Remove deletes the elements at some ascending indexes. It closes the gaps from the nearer end.
func (l List) Remove(indexes []int64) {
	if len(indexes) == 0 {
		return
	}
	removed := int64(len(indexes))
	from, to := indexes[0], l.count
	towardsHead := !l.large || l.count-from <= indexes[removed-1]+1
	if !towardsHead {
		from, to = 0, indexes[removed-1]+1
	}
	var kept [][]byte
	hoard := l.tx.Hoard()
	for index, element := range l.Range(from, to, false) {
		if _, gone := slices.BinarySearch(indexes, index); !gone {
			kept = append(kept, hoard.Keep(element))
		}
	}
	if !l.large {
		l.body, l.count = l.tx.splice(l.body, offsetOf(l.body, from), len(l.body), kept...), l.count-removed
		l.shrunk()
		return
	}
	if towardsHead {
		l.Trim(0, l.count-removed)
	} else {
		l.Trim(removed, l.count)
	}
	for i, element := range kept {
		l.setPart(l.elementKey(from+int64(i)), element)
	}
}
