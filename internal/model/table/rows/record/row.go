package record

import (
	"encoding/binary"
	"math"
)

// The flags of a row.
const hasClustering = 1

// The flags of a cell.
const (
	stateBits    = 3
	hasPath      = 1 << 2
	newTimestamp = 1 << 3
	newExpires   = 1 << 4
	cellFlags    = stateBits | hasPath | newTimestamp | newExpires
)

// Row is a stored row, or a partition's static row.
type Row struct {
	// Clustering is empty unless the key cannot give the values back.
	Clustering [][]byte
	Cells      []Cell
}

// Append appends the stored form of r.
func (r *Row) Append(dst []byte) []byte {
	if len(r.Clustering) == 0 {
		dst = append(dst, 0)
	} else {
		dst = binary.AppendUvarint(append(dst, hasClustering), uint64(len(r.Clustering)))
		for _, value := range r.Clustering {
			dst = appendBytes(dst, value)
		}
	}
	var slot Slot
	var timestamp, expires int64
	for i := range r.Cells {
		cell := &r.Cells[i]
		dst = append(binary.AppendUvarint(dst, uint64(cell.Slot-slot)), byte(cell.State))
		flags := len(dst) - 1
		slot = cell.Slot
		if cell.Timestamp != timestamp {
			dst[flags] |= newTimestamp
			dst, timestamp = binary.AppendVarint(dst, cell.Timestamp-timestamp), cell.Timestamp
		}
		if cell.State != Lasting && cell.Expires != expires {
			dst[flags] |= newExpires
			dst, expires = binary.AppendVarint(dst, cell.Expires-expires), cell.Expires
		}
		if cell.Path != nil {
			dst[flags] |= hasPath
			dst = appendBytes(dst, cell.Path)
		}
		if cell.HasValue() {
			dst = appendBytes(dst, cell.Value)
		}
	}
	return dst
}

// Reset empties r and keeps its memory.
func (r *Row) Reset() { r.Clustering, r.Cells = r.Clustering[:0], r.Cells[:0] }

// Decode replaces r with what Append wrote.
func (r *Row) Decode(stored []byte) error {
	r.Reset()
	d := decoder{rest: stored}
	if d.flags(hasClustering) != 0 {
		for n := d.uvarint(); n > 0 && d.err == nil; n-- {
			r.Clustering = append(r.Clustering, d.bytes())
		}
	}
	var slot uint64
	var timestamp, expires int64
	for len(d.rest) > 0 {
		step := d.uvarint()
		if slot += step; step > math.MaxUint32 || slot > math.MaxUint32 {
			return ErrDamaged
		}
		flags := d.flags(cellFlags)
		if flags&newTimestamp != 0 {
			timestamp += d.varint()
		}
		if flags&newExpires != 0 {
			expires += d.varint()
		}
		r.Cells = append(r.Cells, Cell{Slot: Slot(slot), State: State(flags & stateBits), Timestamp: timestamp})
		cell := &r.Cells[len(r.Cells)-1]
		if cell.State != Lasting {
			cell.Expires = expires
		}
		if flags&hasPath != 0 {
			cell.Path = d.bytes()
		}
		if cell.HasValue() {
			cell.Value = d.bytes()
		}
	}
	return d.err
}

// HasValue reports whether any cell has one. A row with none is a tombstone.
func (r *Row) HasValue() bool {
	for i := range r.Cells {
		if r.Cells[i].HasValue() {
			return true
		}
	}
	return false
}
