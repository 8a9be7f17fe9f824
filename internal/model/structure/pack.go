package structure

import "encoding/binary"

// A collection stays in its root up to these sizes, past which each change would rewrite too much.
const (
	maxSmallMembers = 128
	maxSmallBytes   = 4 << 10
)

// outgrows reports whether a small collection cannot take some more members and bytes.
func (o *object) outgrows(members int64, bytes int) bool {
	return !o.large && (o.count+members > maxSmallMembers || len(o.body)+bytes > maxSmallBytes)
}

// A pack is byte strings one after another, each after its length as a varint.

// unpack returns the string at an offset of a pack, and the offset of the next.
func unpack(pack []byte, at int) (item []byte, next int) {
	length, width := uint64(pack[at]), 1
	if length >= 0x80 {
		length, width = binary.Uvarint(pack[at:])
	}
	next = at + width + int(length)
	return pack[at+width : next : next], next
}

// unpackAll appends the strings of a pack to dst.
func unpackAll(dst [][]byte, pack []byte) [][]byte {
	for at := 0; at < len(pack); {
		var item []byte
		item, at = unpack(pack, at)
		dst = append(dst, item)
	}
	return dst
}

// offsetOf returns where a pack's nth string starts, or the pack's length if n is its count.
func offsetOf(pack []byte, n int64) (at int) {
	for range n {
		_, at = unpack(pack, at)
	}
	return at
}

// splice returns a copy of a pack with items in place of the bytes from one offset to another.
func (t *Tx) splice(pack []byte, from, to int, items ...[]byte) []byte {
	size := len(pack) - (to - from)
	for _, item := range items {
		size += binary.MaxVarintLen32 + len(item)
	}
	spliced := append(t.alloc(size), pack[:from]...)
	for _, item := range items {
		spliced = append(binary.AppendUvarint(spliced, uint64(len(item))), item...)
	}
	return append(spliced, pack[to:]...)
}
