package postings

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// A segment is full at maxRecords, or past maxPostings or maxRecordBytes.
const (
	maxRecords     = 1 << ordinalBits
	maxPostings    = 3 << 20
	maxRecordBytes = 4 << 20
)

// segment is one that is being made.
type segment struct {
	// pages have each posting as its slot's place in the page, and then its ordinal.
	pages    [1 << pageBits][]uint32
	postings int
	// records follow their lengths, and starts says where each page of them begins.
	records []byte
	starts  []int
	count   int

	ordinals []uint16
	list     []byte
	encoded  []byte
}

func (s *segment) reset() {
	for i := range s.pages {
		s.pages[i] = s.pages[i][:0]
	}
	s.postings, s.count, s.records, s.starts, s.encoded = 0, 0, s.records[:0], s.starts[:0], s.encoded[:0]
}

func (s *segment) isFull() bool {
	return s.count == maxRecords || s.postings > maxPostings || len(s.records) > maxRecordBytes
}

func (s *segment) add(record []byte, terms []uint64) {
	if s.count%recordsPerPage == 0 {
		s.starts = append(s.starts, len(s.records))
	}
	s.records = frame.Bytes(s.records, record)
	for _, term := range terms {
		slot := slotOf(term)
		page := &s.pages[uint8(slot>>placeBits)]
		*page = append(*page, slot&(1<<placeBits-1)<<ordinalBits|uint32(s.count))
	}
	s.count, s.postings = s.count+1, s.postings+len(terms)
}

// stage adds the segment's keys to a batch, which points into s until it is reset.
func (s *segment) stage(ix Index, id uint64, batch *kv.Batch) {
	for page, postings := range s.pages {
		if len(postings) > 0 {
			start := len(s.encoded)
			s.encodePage(postings)
			batch.Set(ix.pageKey(pageTag, id, page), s.encoded[start:])
		}
	}
	s.starts = append(s.starts, len(s.records))
	for page := range len(s.starts) - 1 {
		batch.Set(ix.pageKey(recordsTag, id, page), s.records[s.starts[page]:s.starts[page+1]])
	}
}

// encodePage sorts by counting, which keeps each place's ordinals in order.
func (s *segment) encodePage(postings []uint32) {
	const placeMask = 1<<placeBits - 1
	var ends [1 << placeBits]uint32
	for _, posting := range postings {
		ends[posting>>ordinalBits&placeMask]++
	}
	total := uint32(0)
	for place, n := range &ends {
		ends[place], total = total, total+n
	}
	ordinals := slices.Grow(s.ordinals[:0], len(postings))[:len(postings)]
	s.ordinals = ordinals
	for _, posting := range postings {
		end := &ends[posting>>ordinalBits&placeMask]
		ordinals[*end] = uint16(posting % maxRecords)
		*end++
	}
	start, previous, list := uint32(0), 0, s.list
	for place, end := range &ends {
		if end == start {
			continue
		}
		list = list[:0]
		last := -1
		for _, ordinal := range ordinals[start:end] {
			if gap := int(ordinal) - last - 1; gap >= 0x80 {
				list = append(list, byte(gap)|0x80, byte(gap>>7))
			} else if gap >= 0 {
				list = append(list, byte(gap))
			}
			last = int(ordinal)
		}
		s.encoded = binary.AppendUvarint(binary.AppendUvarint(s.encoded, uint64(place-previous)), uint64(len(list)))
		s.encoded, start, previous = append(s.encoded, list...), end, place
	}
	s.list = list
}

// ordinals is a set of a segment's records.
type ordinals [maxRecords / 64]uint64

// addSlot adds those that a page lists for a slot.
func (o *ordinals) addSlot(page []byte, slot uint32) error {
	wanted := uint64(slot & (1<<placeBits - 1))
	for place := uint64(0); len(page) > 0 && place <= wanted; {
		gap, n := binary.Uvarint(page)
		list, rest, ok := frame.Cut(page[max(n, 0):])
		if n <= 0 || !ok {
			return ErrDamaged
		}
		if place, page = place+gap, rest; place == wanted {
			return eachOrdinal(list, maxRecords, func(ordinal uint64) { o[ordinal/64] |= 1 << (ordinal % 64) })
		}
	}
	return nil
}

// eachOrdinal visits the ordinals of a list, which must be below limit.
func eachOrdinal(list []byte, limit int, visit func(uint64)) error {
	for ordinal := uint64(0); len(list) > 0; ordinal++ {
		gap, n := binary.Uvarint(list)
		if ordinal += gap; n <= 0 || ordinal >= uint64(limit) {
			return ErrDamaged
		}
		visit(ordinal)
		list = list[n:]
	}
	return nil
}

func (o *ordinals) has(ordinal int) bool { return o[ordinal/64]&(1<<(ordinal%64)) != 0 }

// intersect returns how many are left.
func (o *ordinals) intersect(other *ordinals) (left int) {
	for i := range o {
		o[i] &= other[i]
		left += bits.OnesCount64(o[i])
	}
	return left
}

// pages returns the pages of records that hold any of the set.
func (o *ordinals) pages() (pages []int) {
	for i, word := range o {
		if page := i * 64 / recordsPerPage; word != 0 && (len(pages) == 0 || pages[len(pages)-1] != page) {
			pages = append(pages, page)
		}
	}
	return pages
}
