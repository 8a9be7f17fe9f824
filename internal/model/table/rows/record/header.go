package record

import "encoding/binary"

// The flags of a header.
const (
	hasDeletion = 1 << iota
	hasDeadRows
	hasRanges
)

// Header tells a partition's writers which tombstones they must look for.
type Header struct {
	// Deleted is the timestamp of the partition's deletion, or [Never].
	Deleted int64
	// DeadRows and Ranges say that there may be such tombstones.
	DeadRows, Ranges bool
	// Until is a second that no tombstone of the partition was made after.
	Until int64
}

// NoHeader stands for a header that is not stored.
var NoHeader = Header{Deleted: Never}

// Append appends the stored form of h.
func (h *Header) Append(dst []byte) []byte {
	flags := len(dst)
	dst = binary.AppendVarint(append(dst, 0), h.Until)
	if h.Deleted != Never {
		dst[flags] |= hasDeletion
		dst = binary.AppendVarint(dst, h.Deleted)
	}
	if h.DeadRows {
		dst[flags] |= hasDeadRows
	}
	if h.Ranges {
		dst[flags] |= hasRanges
	}
	return dst
}

// Decode replaces h with what Append wrote.
func (h *Header) Decode(stored []byte) error {
	d := decoder{rest: stored}
	flags := d.flags(hasDeletion | hasDeadRows | hasRanges)
	*h = Header{Deleted: Never, DeadRows: flags&hasDeadRows != 0, Ranges: flags&hasRanges != 0, Until: d.varint()}
	if flags&hasDeletion != 0 {
		h.Deleted = d.varint()
	}
	return d.finish()
}
