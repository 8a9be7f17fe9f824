package rdb

import (
	"encoding/binary"
	"math"
)

// Small collections are packed into one string: a ziplist before Redis 7, and a listpack since.
// Both hold strings and integers, and both end with packEnd.
const (
	packEnd = 0xff
	// uncounted in a header means that there are too many items to count there.
	uncounted = math.MaxUint16
)

// packed reads a string whose header is its size, some bytes to skip and a count.
func (r *reader) packed(skip uint64, item func(*reader) []byte) (items [][]byte) {
	data := r.string()
	p := r.inside(data)
	p.require(p.little(4) == uint64(len(data)))
	p.take(skip)
	count := p.little(2)
	for p.more() && p.rest[0] != packEnd && p.spend(itemBytes) {
		items = append(items, item(p))
	}
	p.require(len(p.rest) == 1 && (count == uncounted || count == uint64(len(items))))
	return items
}

func (r *reader) ziplist() [][]byte  { return r.packed(4, (*reader).ziplistItem) }
func (r *reader) listpack() [][]byte { return r.packed(0, (*reader).listpackItem) }

var ziplistIntegerBytes = map[byte]uint64{0xfe: 1, 0xc0: 2, 0xf0: 3, 0xd0: 4, 0xe0: 8}

func (r *reader) ziplistItem() []byte {
	if r.byte() == 0xfe { // The length of the item before takes one byte, or five.
		r.take(4)
	}
	if !r.more() || r.rest[0] <= length32 {
		return r.take(r.length())
	}
	first := r.byte()
	if size, ok := ziplistIntegerBytes[first]; ok {
		return decimal(r.signed(size))
	}
	r.require(first > 0xf0 && first < 0xfe)
	return decimal(int64(first - 0xf1))
}

// The first byte of a listpack's item. Below packString6 it is a whole integer.
const (
	packString6, packInteger13, packString12 = 0x80, 0xc0, 0xe0
	packString32, packInteger16              = 0xf0, 0xf1
	packInteger64                            = 0xf4
)

func (r *reader) listpackItem() (item []byte) {
	before := len(r.rest)
	switch first := r.big(1); {
	case first < packString6:
		item = decimal(int64(first))
	case first < packInteger13:
		item = r.take(first - packString6)
	case first < packString12:
		item = decimal(int64(first<<8|r.big(1)) << 51 >> 51)
	case first < packString32:
		item = r.take((first-packString12)<<8 | r.big(1))
	case first == packString32:
		item = r.take(r.little(4))
	case first < packInteger64:
		item = decimal(r.signed(first - packInteger16 + 2))
	default:
		r.require(first == packInteger64)
		item = decimal(r.signed(8))
	}
	r.take(uint64(backLengthBytes(before - len(r.rest))))
	return item
}

// backLengthBytes is the size of the length that follows each item, at seven bits a byte. Past the
// first, each step comes one sooner than it has to.
func backLengthBytes(itemSize int) int {
	if itemSize < 1<<7 {
		return 1
	}
	n := 2
	for n < 5 && itemSize >= 1<<(7*n)-1 {
		n++
	}
	return n
}

func (r *reader) intset() (items [][]byte) {
	p := r.inside(r.string())
	size, count := p.little(4), p.little(4)
	p.require((size == 2 || size == 4 || size == 8) && size*count == uint64(len(p.rest)))
	for p.more() && p.spend(itemBytes) {
		items = append(items, decimal(p.signed(size)))
	}
	return items
}

// packer builds a listpack.
type packer struct {
	body  []byte
	count int
}

func (p *packer) integer(n int64) {
	start := len(p.body)
	if n >= 0 && n < packString6 {
		p.body = append(p.body, byte(n))
	} else {
		p.body = binary.LittleEndian.AppendUint64(append(p.body, packInteger64), uint64(n))
	}
	p.endItem(start)
}

func (p *packer) string(s []byte) {
	start := len(p.body)
	switch {
	case len(s) < 1<<6:
		p.body = append(p.body, packString6|byte(len(s)))
	case len(s) < 1<<12:
		p.body = append(p.body, packString12|byte(len(s)>>8), byte(len(s)))
	default:
		p.body = binary.LittleEndian.AppendUint32(append(p.body, packString32), uint32(len(s)))
	}
	p.body = append(p.body, s...)
	p.endItem(start)
}

func (p *packer) endItem(start int) {
	size := len(p.body) - start
	for i, continues := backLengthBytes(size)-1, byte(0); i >= 0; i, continues = i-1, 0x80 {
		p.body = append(p.body, byte(size>>(7*i))&0x7f|continues)
	}
	p.count++
}

// appendTo appends the listpack as a string.
func (p *packer) appendTo(dst []byte) []byte {
	size := 4 + 2 + len(p.body) + 1
	dst = binary.LittleEndian.AppendUint32(appendLength(dst, uint64(size)), uint32(size))
	dst = binary.LittleEndian.AppendUint16(dst, uint16(min(p.count, uncounted)))
	return append(append(dst, p.body...), packEnd)
}
