package rdb

import (
	"encoding/binary"
	"strconv"
)

// itemBytes is about what one member takes in memory, apart from its bytes.
const itemBytes = 32

// reader reads a payload, or a packed string inside one. After the first error it returns zeros.
type reader struct {
	rest []byte
	*state
}

// state is shared by the readers of one payload.
type state struct {
	err    error
	budget uint64
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) require(ok bool) {
	if !ok {
		r.fail(ErrMalformed)
	}
}

func (r *reader) more() bool { return r.err == nil && len(r.rest) > 0 }

// spend reports whether so many more bytes may be allocated.
func (r *reader) spend(bytes uint64) bool {
	if bytes > r.budget {
		r.fail(ErrTooLarge)
	}
	r.budget -= min(bytes, r.budget)
	return r.err == nil
}

func (r *reader) take(n uint64) (taken []byte) {
	if r.require(n <= uint64(len(r.rest))); r.err == nil {
		taken, r.rest = r.rest[:n:n], r.rest[n:]
	}
	return taken
}

func (r *reader) byte() byte { return byte(r.big(1)) }

// big reads an integer whose highest byte is first.
func (r *reader) big(size uint64) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// little reads an integer whose lowest byte is first.
func (r *reader) little(size uint64) uint64 {
	var bytes [8]byte
	copy(bytes[:], r.take(size))
	return binary.LittleEndian.Uint64(bytes[:])
}

func (r *reader) signed(size uint64) int64 {
	return int64(r.little(size)<<(64-8*size)) >> (64 - 8*size)
}

func decimal(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

// The first byte of a length or a string, past those of lengths that take 6 and 14 bits.
const (
	length14, length32, length64 = 0x40, 0x80, 0x81
	integer8, compressed         = 0xc0, 0xc3
)

func (r *reader) length() uint64 {
	switch first := r.byte(); {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | r.big(1)
	case first <= length64:
		return r.big(4 << (first - length32))
	}
	r.fail(ErrMalformed)
	return 0
}

// each reads a count, and then calls read until that many items or an error have been read.
func (r *reader) each(read func()) {
	n := r.length()
	r.require(n <= uint64(len(r.rest)))
	for ; n > 0 && r.spend(itemBytes); n-- {
		read()
	}
}

func (r *reader) string() []byte {
	if !r.more() || r.rest[0] < integer8 {
		return r.take(r.length())
	}
	first := r.byte()
	if r.require(first <= compressed); first != compressed {
		return decimal(r.signed(1 << ((first - integer8) & 3)))
	}
	packed, size := r.length(), r.length()
	return r.inside(r.take(packed)).decompress(size)
}

func (r *reader) inside(data []byte) *reader { return &reader{data, r.state} }

// decompress reads LZF: runs of literal bytes, and copies of earlier output.
func (r *reader) decompress(size uint64) []byte {
	const maxRatio = 88 // Three bytes copy at most 264.
	if r.require(size <= maxRatio*uint64(len(r.rest))); !r.spend(size) {
		return nil
	}
	out := make([]byte, 0, size)
	for r.more() {
		control := r.big(1)
		n := control >> 5
		if n == 0 {
			if r.require(uint64(len(out))+control < size); r.err == nil {
				out = append(out, r.take(control+1)...)
			}
			continue
		}
		if n == 7 {
			n += r.big(1)
		}
		from := len(out) - int(control&31<<8|r.big(1)) - 1
		r.require(from >= 0 && uint64(len(out))+n+2 <= size)
		for i := 0; i < int(n)+2 && r.err == nil; i++ {
			out = append(out, out[from+i])
		}
	}
	r.require(uint64(len(out)) == size)
	return out
}
