package record

import (
	"bytes"
	"encoding/binary"
	"sort"
)

// Range is a deletion of the rows of a partition whose keys, less the partition's, are from Start up
// to but not including End.
type Range struct {
	Start, End []byte
	// Timestamp is in microseconds, and Made in seconds since 1970.
	Timestamp, Made int64
}

// Append appends the stored form of r, but for its end, which is in its key.
func (r *Range) Append(dst []byte) []byte {
	return appendBytes(binary.AppendVarint(binary.AppendVarint(append(dst, 0), r.Timestamp), r.Made), r.Start)
}

// DecodeRange reads what [Range.Append] wrote.
func DecodeRange(end, stored []byte) (Range, error) {
	d := decoder{rest: stored}
	r := d.rangeTo(end)
	return r, d.finish()
}

func (d *decoder) rangeTo(end []byte) Range {
	d.flags(0)
	return Range{End: end, Timestamp: d.varint(), Made: d.varint(), Start: d.bytes()}
}

// Ranges are sorted, and do not overlap.
type Ranges []Range

// Append appends the stored form of rs.
func (rs Ranges) Append(dst []byte) []byte {
	for i := range rs {
		dst = rs[i].Append(appendBytes(dst, rs[i].End))
	}
	return dst
}

// DecodeRanges reads what [Ranges.Append] wrote.
func DecodeRanges(stored []byte) (Ranges, error) {
	var rs Ranges
	d := decoder{rest: stored}
	for len(d.rest) > 0 {
		rs = append(rs, d.rangeTo(d.bytes()))
	}
	return rs, d.err
}

// Covering returns the timestamp up to which a row is deleted, or [Never].
func (rs Ranges) Covering(key []byte) int64 {
	i := sort.Search(len(rs), func(i int) bool { return bytes.Compare(rs[i].End, key) > 0 })
	if i == len(rs) || bytes.Compare(rs[i].Start, key) > 0 {
		return Never
	}
	return rs[i].Timestamp
}

// Flatten cuts ranges that are in any order, and not empty, into the parts that no newer one covers.
func Flatten(ranges []Range) Ranges {
	if len(ranges) <= 1 {
		return ranges
	}
	half := len(ranges) / 2
	return Overlay(Flatten(ranges[:half]), Flatten(ranges[half:]))
}

// Overlay returns the newer deletion of each key that a or b covers.
func Overlay(a, b Ranges) Ranges {
	var out Ranges
	var done []byte // all keys before it are in out
	for len(a) > 0 || len(b) > 0 {
		if len(a) == 0 {
			a, b = b, a
		}
		next := a[0].from(done)
		if len(b) > 0 {
			other := b[0].from(done)
			order := bytes.Compare(next.Start, other.Start)
			if order > 0 || order == 0 && other.newerThan(&next) {
				next, other = other, next
			}
			limit := other.Start
			if order == 0 {
				limit = other.End
			}
			if bytes.Compare(limit, next.End) < 0 {
				next.End = limit
			}
		}
		out, done = out.extend(next), next.End
		a, b = a.after(done), b.after(done)
	}
	return out
}

func (r Range) from(key []byte) Range {
	if bytes.Compare(r.Start, key) < 0 {
		r.Start = key
	}
	return r
}

func (r *Range) newerThan(other *Range) bool {
	return r.Timestamp > other.Timestamp || r.Timestamp == other.Timestamp && r.Made > other.Made
}

func (rs Ranges) after(key []byte) Ranges {
	if len(rs) > 0 && bytes.Compare(rs[0].End, key) <= 0 {
		return rs[1:]
	}
	return rs
}

// extend appends r, joining it to the last range if they are parts of one deletion.
func (rs Ranges) extend(r Range) Ranges {
	if len(rs) > 0 {
		if last := &rs[len(rs)-1]; last.Timestamp == r.Timestamp && last.Made == r.Made && bytes.Equal(last.End, r.Start) {
			last.End = r.End
			return rs
		}
	}
	return append(rs, r)
}
