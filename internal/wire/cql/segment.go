package cql

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// From version 5, frames travel in segments. All of this is little-endian:
//
//	plain:      length (17 bits), self-contained (1), padding (6), CRC24, payload, CRC32
//	compressed: length (17), original length or 0 (17), self-contained (1), padding (5), CRC24, payload, CRC32
//
// A self-contained segment holds whole frames. Any other holds a piece of one large frame.
const (
	lengthBits      = 17
	maxSegmentBytes = 1<<lengthBits - 1
	crc24Bytes      = 3
)

var crc32Seed = crc32.ChecksumIEEE([]byte{0xFA, 0x2D, 0x55, 0xCA})

func payloadCRC(b []byte) uint32 { return crc32.Update(crc32Seed, crc32.IEEETable, b) }

func crc24(b []byte) uint64 {
	const seed, polynomial = 0x875060, 0x1974F0B
	crc := uint64(seed)
	for _, c := range b {
		crc ^= uint64(c) << 16
		for range 8 {
			crc <<= 1
			crc ^= crc >> 24 * polynomial
		}
	}
	return crc
}

// segments is one of the two layouts.
type segments struct{ compressed bool }

// fieldBytes is the size of a header without its CRC.
func (s segments) fieldBytes() int {
	if s.compressed {
		return 5
	}
	return 3
}

func littleEndian(b []byte) (n uint64) {
	for _, c := range slices.Backward(b) {
		n = n<<8 | uint64(c)
	}
	return n
}

func putLittleEndian(b []byte, n uint64) {
	for i := range b {
		b[i] = byte(n >> (8 * i))
	}
}

// decode appends the payload of the segment that src starts with, and returns that segment's size.
// The size is 0 if it has not all arrived.
func (s segments) decode(dst, src []byte) (out []byte, size int, err error) {
	fieldBytes := s.fieldBytes()
	start := fieldBytes + crc24Bytes
	if len(src) < start {
		return dst, 0, nil
	}
	if crc24(src[:fieldBytes]) != littleEndian(src[fieldBytes:start]) {
		return dst, 0, cqlerr.Protocol("CRC mismatch in the header of a segment")
	}
	fields := littleEndian(src[:fieldBytes])
	end := start + int(fields&maxSegmentBytes)
	if len(src) < end+crc32.Size {
		return dst, 0, nil
	}
	payload := src[start:end]
	if payloadCRC(payload) != binary.LittleEndian.Uint32(src[end:]) {
		return dst, 0, cqlerr.Protocol("CRC mismatch in the payload of a segment")
	}
	if original := int(fields >> lengthBits & maxSegmentBytes); s.compressed && original > 0 {
		out, err = decodeLZ4(dst, payload, original)
		return out, end + crc32.Size, err
	}
	return append(dst, payload...), end + crc32.Size, nil
}

// appendFrames appends replies, in as few segments as they fit in.
func (s segments) appendFrames(dst, replies []byte) []byte {
	start, end := 0, 0
	for _, frame := range frames(replies) {
		if end-start+len(frame) > maxSegmentBytes {
			dst, start = s.append(dst, replies[start:end], true), end
		}
		end += len(frame)
		if len(frame) > maxSegmentBytes {
			for piece := range slices.Chunk(frame, maxSegmentBytes) {
				dst = s.append(dst, piece, false)
			}
			start = end
		}
	}
	return s.append(dst, replies[start:end], true)
}

func (s segments) append(dst, payload []byte, selfContained bool) []byte {
	if len(payload) == 0 {
		return dst
	}
	at, fieldBytes := len(dst), s.fieldBytes()
	dst = append(dst, make([]byte, fieldBytes+crc24Bytes)...)
	start, original, flagBit := len(dst), 0, lengthBits
	if s.compressed {
		flagBit += lengthBits
		if len(payload) >= minCompressedBytes {
			dst, original = appendLZ4(dst, payload), len(payload)
		}
	}
	if len(dst)-start >= original {
		dst, original = append(dst[:start], payload...), 0
	}
	fields := uint64(len(dst)-start) | uint64(original)<<lengthBits
	if selfContained {
		fields |= 1 << flagBit
	}
	putLittleEndian(dst[at:at+fieldBytes], fields)
	putLittleEndian(dst[at+fieldBytes:start], crc24(dst[at:at+fieldBytes]))
	return binary.LittleEndian.AppendUint32(dst, payloadCRC(dst[start:]))
}
