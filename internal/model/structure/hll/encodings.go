package hll

import "encoding/binary"

// The runs of the sparse encoding. Lengths and ranks are stored less one.
const (
	longZeros = 0x40 // 01llllll llllllll; short ones are 00llllll
	ranked    = 0x80 // 1rrrrrll

	maxShortZeros, maxRankedRun, maxSparseRank = 64, 4, 32
)

// denseRank reads six bits. Bytes fill from their low end.
func denseRank(body []byte, index int) uint8 {
	at, shift := index*6/8, index*6%8
	rank := body[at] >> shift
	if shift > 2 {
		rank |= body[at+1] << (8 - shift)
	}
	return rank & 63
}

func setDense(body []byte, r register) {
	at, shift := int(r.index)*6/8, int(r.index)*6%8
	flipped := denseRank(body, int(r.index)) ^ r.rank
	if body[at] ^= flipped << shift; shift > 2 {
		body[at+1] ^= flipped >> (8 - shift)
	}
}

// mergeDense raises ranks to those of a dense body, eight at a time in the bytes of a word.
func mergeDense(ranks *[size]uint8, body []byte) {
	const tops = 0x8080808080808080
	for i := 0; i < size; i, body = i+8, body[6:] {
		word := uint64(binary.LittleEndian.Uint32(body)) | uint64(binary.LittleEndian.Uint16(body[4:]))<<32
		word = word&0xffffff | word>>24<<32
		word = word&0x00000fff00000fff | word&0x00fff00000fff000<<4
		word = word&0x003f003f003f003f | word&0x0fc00fc00fc00fc0<<2
		old := binary.LittleEndian.Uint64(ranks[i:])
		// A byte keeps its top bit through the subtraction if its new rank is at least its old one.
		higher := ((word | tops) - old) & tops >> 7 * 0xff
		binary.LittleEndian.PutUint64(ranks[i:], word&higher|old&^higher)
	}
}

func decodeSparse(body []byte) ([]register, error) {
	registers, index := make([]register, 0, min(len(body), size)), 0
	for i := 0; i < len(body); i++ {
		switch code := body[i]; {
		case code >= ranked:
			for range code&3 + 1 {
				registers, index = append(registers, register{uint16(index), code>>2&31 + 1}), index+1
			}
		case code < longZeros:
			index += int(code) + 1
		case i+1 < len(body):
			index, i = index+int(code&63)<<8+int(body[i+1])+1, i+1
		default:
			return nil, ErrCorrupt
		}
		if index > size {
			break
		}
	}
	if index != size {
		return nil, ErrCorrupt
	}
	return registers, nil
}

// encode returns a string of sorted registers, with old's header marked stale.
func encode(old []byte, registers []register, maxSparseBytes int) []byte {
	s := make([]byte, headerBytes, headerBytes+2+3*len(registers))
	copy(s, old)
	copy(s, magic)
	s[headerBytes-1] |= stale
	if coded, ok := appendSparse(s, registers); ok && len(coded) <= maxSparseBytes {
		coded[encodingAt] = sparse
		return coded
	}
	s = append(s, make([]byte, denseBytes-headerBytes)...)
	s[encodingAt] = dense
	for _, r := range registers {
		setDense(s[headerBytes:], r)
	}
	return s
}

func appendSparse(dst []byte, registers []register) (_ []byte, fits bool) {
	next, run := 0, 0
	for i, r := range registers {
		if r.rank > maxSparseRank {
			return nil, false
		}
		if i > 0 && int(r.index) == next && r.rank == registers[i-1].rank && run < maxRankedRun {
			dst[len(dst)-1]++
			run++
		} else {
			dst, run = append(appendZeros(dst, int(r.index)-next), ranked|(r.rank-1)<<2), 1
		}
		next = int(r.index) + 1
	}
	return appendZeros(dst, size-next), true
}

func appendZeros(dst []byte, n int) []byte {
	switch {
	case n == 0:
		return dst
	case n <= maxShortZeros:
		return append(dst, byte(n-1))
	}
	return append(dst, longZeros|byte((n-1)>>8), byte(n-1))
}
