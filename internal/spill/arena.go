package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	firstChunkBytes = 2 << 10
	chunkBytes      = 256 << 10
	entryBytes      = 16
)

// entry finds a record. Records lie in the order they came, so position breaks ties.
type entry struct {
	prefix        uint64 // the start of the key, which settles most comparisons in cache
	chunk, offset uint32
}

// arena holds records in a few large blocks that the collector need not look into.
type arena struct {
	chunks  [][]byte
	spare   [][]byte // emptied chunks of chunkBytes
	entries []entry
	bytes   int64 // the capacity of all of the above
}

func appendRecord(dst, key, value []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(key)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(value)))
	return append(append(dst, key...), value...)
}

const headerBytes = 8

func recordSizes(header []byte) (key, value int) {
	return int(binary.LittleEndian.Uint32(header)), int(binary.LittleEndian.Uint32(header[4:]))
}

func (a *arena) record(e entry) (key, value []byte) {
	b := a.chunks[e.chunk][e.offset:]
	k, v := recordSizes(b)
	b = b[headerBytes:]
	return b[:k:k], b[k : k+v : k+v]
}

// growth returns the bytes of chunk and the number of entries that must be allocated before
// a record of the given size can be added.
func (a *arena) growth(size int) (chunk, entries int) {
	if len(a.entries) == cap(a.entries) {
		entries = max(16, len(a.entries)/2)
	}
	switch {
	case a.hasRoom(size), len(a.spare) > 0 && size <= chunkBytes:
	case len(a.chunks) == 0:
		chunk = max(size, firstChunkBytes)
	default:
		chunk = max(size, min(2*cap(a.chunks[len(a.chunks)-1]), chunkBytes))
	}
	return chunk, entries
}

func (a *arena) hasRoom(size int) bool {
	last := len(a.chunks) - 1
	return last >= 0 && cap(a.chunks[last])-len(a.chunks[last]) >= size
}

func (a *arena) add(key, value []byte) {
	size := headerBytes + len(key) + len(value)
	chunk, entries := a.growth(size)
	a.bytes += int64(chunk + entries*entryBytes)
	if entries > 0 {
		a.entries = append(make([]entry, 0, len(a.entries)+entries), a.entries...)
	}
	if chunk > 0 {
		a.chunks = append(a.chunks, make([]byte, 0, chunk))
	} else if !a.hasRoom(size) {
		last := len(a.spare) - 1
		a.chunks, a.spare = append(a.chunks, a.spare[last]), a.spare[:last]
	}
	var prefix [8]byte
	copy(prefix[:], key)
	last := len(a.chunks) - 1
	a.entries = append(a.entries, entry{binary.BigEndian.Uint64(prefix[:]), uint32(last), uint32(len(a.chunks[last]))})
	a.chunks[last] = appendRecord(a.chunks[last], key, value)
}

func (a *arena) sort() {
	slices.SortFunc(a.entries, func(x, y entry) int {
		if x.prefix != y.prefix {
			return cmp.Compare(x.prefix, y.prefix)
		}
		xKey, _ := a.record(x)
		yKey, _ := a.record(y)
		if order := bytes.Compare(xKey, yKey); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(x.chunk, y.chunk), cmp.Compare(x.offset, y.offset))
	})
}

// reset forgets the records and keeps the memory, so that a long sort makes no garbage.
func (a *arena) reset() {
	for _, chunk := range a.chunks {
		if cap(chunk) == chunkBytes {
			a.spare = append(a.spare, chunk[:0])
		} else {
			a.bytes -= int64(cap(chunk))
		}
	}
	clear(a.chunks)
	a.chunks, a.entries = a.chunks[:0], a.entries[:0]
}
