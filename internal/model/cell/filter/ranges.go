package filter

import (
	"bytes"
	"slices"
	"sort"

	"github.com/steledb/stele/internal/keyenc"
)

// Range is the keys from Start up to but not including End. A nil End is past every key.
type Range struct{ Start, End []byte }

// After returns the key that follows key.
func After(key []byte) []byte { return append(slices.Clip(key), 0) }

// NewRange returns the keys between two bounds. An empty bound is none.
func NewRange(low []byte, withLow bool, high []byte, withHigh bool) Range {
	r := Range{Start: low}
	if len(low) > 0 && !withLow {
		r.Start = After(low)
	}
	if len(high) > 0 {
		if r.End = high; withHigh {
			r.End = After(high)
		}
	}
	return r
}

// Prefixed returns the keys that start with a prefix.
func Prefixed(prefix []byte) Range { return Range{prefix, keyenc.PrefixEnd(prefix)} }

// IsEmpty reports whether no key is in r.
func (r Range) IsEmpty() bool { return r.endsBy(r.Start) }

func (r Range) endsBy(key []byte) bool { return r.End != nil && bytes.Compare(r.End, key) <= 0 }

// Intersect returns the keys that are in both ranges.
func (r Range) Intersect(other Range) Range {
	if bytes.Compare(other.Start, r.Start) > 0 {
		r.Start = other.Start
	}
	if r.End == nil || other.endsBy(r.End) {
		r.End = other.End
	}
	return r
}

// rangeSet is sorted ranges that are not empty and do not touch.
type rangeSet []Range

func newRangeSet(ranges []Range) (set rangeSet) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return bytes.Compare(a.Start, b.Start) }) {
		switch last := len(set) - 1; {
		case r.IsEmpty():
		case last < 0 || set[last].End != nil && bytes.Compare(set[last].End, r.Start) < 0:
			set = append(set, r)
		case r.End == nil || set[last].endsBy(r.End):
			set[last].End = r.End
		}
	}
	return set
}

// find returns the place of the first range that ends after key, and whether key is in it.
func (s rangeSet) find(key []byte) (at int, within bool) {
	at = sort.Search(len(s), func(i int) bool { return !s[i].endsBy(key) })
	return at, at < len(s) && bytes.Compare(s[at].Start, key) <= 0
}

// Rows returns a range outside which a filter passes no row.
func Rows(f Filter) Range {
	switch f := f.(type) {
	case *rowRanges:
		if len(f.set) > 0 {
			return Range{f.set[0].Start, f.set[len(f.set)-1].End}
		}
	case *rowTest:
		return f.test.keys()
	case *all:
		var rows Range
		for _, member := range f.members {
			if endsReads(member) {
				return Range{}
			}
			rows = rows.Intersect(Rows(member))
		}
		return rows
	}
	return Range{}
}

// endsReads reports whether a filter may end a read for what it sees in a row that is not returned.
func endsReads(f Filter) bool {
	switch f := f.(type) {
	case *all:
		return slices.ContainsFunc(f.members, endsReads)
	case *anyOf:
		return slices.ContainsFunc(f.members, endsReads)
	}
	_, is := f.(*while)
	return is
}

// keys returns a range that has every key which passes.
func (t *Test) keys() (keys Range) {
	if t.comparator.unordered || t.op == 0 {
		return keys
	}
	equal := Range{t.comparator.operand, After(t.comparator.operand)}
	if t.comparator.isPrefix {
		equal = Prefixed(equal.Start)
	}
	if t.op&Less == 0 {
		keys.Start = equal.Start
	}
	if t.op&Greater == 0 {
		keys.End = equal.End
	}
	return keys
}
