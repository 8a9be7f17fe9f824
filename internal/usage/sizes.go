package usage

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"time"
)

// LargestKept is how many keys [Sizes] keeps for their bytes, and how many for their items.
const LargestKept = 16

// Size is what one key holds: a partition, a row, a document, a Redis key or an object.
type Size struct {
	Key []byte
	// Items counts its rows, cells, elements or siblings. A key with no items and no bytes does not exist.
	Bytes, Items int64
	// Detail is whatever else the model measured. It is small, and never changes.
	Detail any
	// Latest is when it was measured, and First is its earliest measure since it last shrank.
	Latest time.Time
	First  Measure
}

// Measure is a key's size at one time.
type Measure struct {
	At           time.Time
	Bytes, Items int64
}

// Growth returns the bytes that the key has gained each second while it was watched.
func (s Size) Growth() float64 {
	if !s.Latest.After(s.First.At) {
		return 0
	}
	return float64(s.Bytes-s.First.Bytes) / s.Latest.Sub(s.First.At).Seconds()
}

// Sizes sums up the keys of a target, in bounded memory.
type Sizes struct {
	Keys, Bytes, Items int64
	// Histogram counts, at i, the keys of less than 1<<i bytes that no earlier bucket counts.
	Histogram [64]int64
	// Largest has the keys with the most bytes and those with the most items, in falling order of bytes.
	Largest []Size

	// A key within both of these is not among the largest.
	fewBytes, fewItems int64
}

// Add counts a key that has not been counted. It copies the key if it keeps it.
func (s *Sizes) Add(size Size) {
	s.count(size, 1)
	if size.Bytes > s.fewBytes || size.Items > s.fewItems {
		s.keep(size)
	}
}

func (s *Sizes) count(size Size, sign int64) {
	s.Keys, s.Bytes, s.Items = s.Keys+sign, s.Bytes+sign*size.Bytes, s.Items+sign*size.Items
	s.Histogram[bits.Len64(uint64(size.Bytes))] += sign
}

// Revise takes a later measure of a key. If that is not among the largest, its earlier size is unknown and
// taken for nothing, so the totals are estimates until the keys are all counted again.
func (s *Sizes) Revise(size Size) {
	i := s.index(size.Key)
	if i >= 0 {
		old := s.Largest[i]
		if size.Bytes >= old.Bytes {
			size.First = old.First
		}
		s.count(old, -1)
		s.Largest, s.fewBytes, s.fewItems = slices.Delete(s.Largest, i, i+1), 0, 0
	}
	if size.Bytes > s.fewBytes || size.Items > s.fewItems {
		s.Add(size)
	}
}

// Succeed carries over what earlier sizes knew better: when each key was first measured, and any measure that
// was taken after this count passed the key.
func (s *Sizes) Succeed(earlier *Sizes, began time.Time) {
	for _, old := range earlier.Largest {
		switch i := s.index(old.Key); {
		case i < 0 && old.Latest.After(began), i >= 0 && old.Latest.After(s.Largest[i].Latest):
			s.Revise(old)
		case i >= 0 && s.Largest[i].Bytes >= old.Bytes:
			s.Largest[i].First = old.First
		}
	}
}

// Clone returns a copy that later changes leave alone.
func (s *Sizes) Clone() Sizes {
	clone := *s
	clone.Largest = slices.Clone(s.Largest)
	return clone
}

func (s *Sizes) index(key []byte) int {
	return slices.IndexFunc(s.Largest, func(size Size) bool { return bytes.Equal(size.Key, key) })
}

func (s *Sizes) keep(size Size) {
	size.Key = bytes.Clone(size.Key)
	if size.First.At.IsZero() {
		size.First = Measure{size.Latest, size.Bytes, size.Items}
	}
	at, _ := slices.BinarySearchFunc(s.Largest, size.Bytes, func(kept Size, bytes int64) int { return cmp.Compare(bytes, kept.Bytes) })
	s.Largest = slices.Insert(s.Largest, at, size)
	if len(s.Largest) <= LargestKept {
		return
	}
	items := make([]int64, 0, 2*LargestKept+1)
	for _, kept := range s.Largest {
		items = append(items, kept.Items)
	}
	slices.Sort(items)
	s.fewBytes, s.fewItems = s.Largest[LargestKept-1].Bytes, items[len(items)-LargestKept]
	rest := slices.DeleteFunc(s.Largest[LargestKept:], func(kept Size) bool { return kept.Items <= s.fewItems })
	s.Largest = s.Largest[:LargestKept+len(rest)]
}
