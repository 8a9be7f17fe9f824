package redis

import (
	"bytes"
	"iter"
	"math/bits"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var bitmapCommands = []command{
	row("getbit", 3, reads, oneKey, getBit),
	row("setbit", 4, writes, oneKey, setBit),
	row("bitcount", -2, reads, oneKey, countBits),
	row("bitpos", -3, reads, oneKey, findBit),
	row("bitop", -4, writes, keySpec{first: 2, last: -1, step: 1}, combineBits),
	row("bitfield", -2, writes, oneKey, bitField),
	row("bitfield_ro", -2, reads, oneKey, bitField),
}

const errBitOffset replyError = "ERR bit offset is not an integer or out of range"

// parseBitOffset multiplies the offset by a unit.
func parseBitOffset(arg []byte, unit int64) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n > (8*structure.MaxStringBytes-1)/unit {
		return 0, errBitOffset
	}
	return n * unit, nil
}

func getBit(c *call) error {
	offset, err := parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	return c.integer(field{offset: offset, width: 1}.read(s))
}

func setBit(c *call) error {
	offset, err := parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	bit := int64(which(c.args[3], "0", "1"))
	if bit < 0 {
		return replyError("ERR bit is not an integer or out of range")
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	f := field{offset: offset, width: 1}
	old := f.read(s)
	if old != bit || offset/8 >= s.Len() {
		f.write(s, bit)
		c.notify(structure.EventString, "setbit", c.args[1])
	}
	return c.integer(old)
}

// bitRange is a range of a bitmap, in bytes or in bits.
type bitRange struct {
	first, last int64
	inBits      bool
}

func (r *bitRange) parseUnit(args [][]byte) error {
	if r.inBits = len(args) > 0 && is(args[0], "bit"); len(args) > 0 && !r.inBits && !is(args[0], "byte") {
		return errSyntax
	}
	return nil
}

// within returns the range in bits.
func (r bitRange) within(s structure.String) (from, to int64) {
	if r.inBits {
		return clampBytes(r.first, r.last, 8*s.Len())
	}
	from, to = clampBytes(r.first, r.last, s.Len())
	return 8 * from, 8 * to
}

// maskedBytes yields the bytes that hold a range of bits, after an XOR with flip and with the bits
// outside the range cleared, each with the offset of its first bit. It reads a megabyte at a time.
func maskedBytes(s structure.String, from, to int64, flip byte) iter.Seq2[int64, byte] {
	const chunkBytes = 1 << 20
	return func(yield func(int64, byte) bool) {
		for start, end := from/8, (to+7)/8; start < end && from < to; start += chunkBytes {
			for i, b := range s.Slice(start, min(start+chunkBytes, end)) {
				offset := 8 * (start + int64(i))
				if b ^= flip; offset < from {
					b &= 0xFF >> (from - offset)
				}
				if offset+8 > to {
					b &= 0xFF << (offset + 8 - to)
				}
				if !yield(offset, b) {
					return
				}
			}
		}
	}
}

func countBits(c *call) (err error) {
	r := bitRange{last: -1}
	if len(c.args) == 3 || len(c.args) > 5 {
		return errSyntax
	} else if len(c.args) > 3 {
		if r.first, r.last, err = parseInts(c.args[2:]); err == nil {
			err = r.parseUnit(c.args[4:])
		}
	}
	if err != nil {
		return err
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	var ones int64
	if from, to := r.within(s); r.last >= r.first || r.first >= 0 {
		for _, b := range maskedBytes(s, from, to, 0) {
			ones += int64(bits.OnesCount8(b))
		}
	}
	return c.integer(ones)
}

func findBit(c *call) error {
	bit, err := parseInt(c.args[2])
	r, bounded := bitRange{last: -1}, len(c.args) > 4
	switch {
	case err != nil:
	case bit != 0 && bit != 1:
		err = replyError("ERR The bit argument must be 1 or 0.")
	case len(c.args) > 6:
		err = errSyntax
	case len(c.args) > 3:
		if r.first, err = parseInt(c.args[3]); err == nil && bounded {
			err = r.parseUnit(c.args[5:])
		}
		if err == nil && bounded {
			r.last, err = parseInt(c.args[4])
		}
	}
	if err != nil {
		return err
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	} else if !s.Exists() {
		return c.integer(-bit)
	}
	from, to := r.within(s)
	for offset, b := range maskedBytes(s, from, to, byte(bit-1)) {
		if b != 0 {
			return c.integer(offset + int64(bits.LeadingZeros8(b)))
		}
	}
	if bit == 0 && !bounded && from < to {
		return c.integer(to) // a string goes on in zeros
	}
	return c.integer(-1)
}

// bitOperations work from a byte of the first string, and from the bits that are set in any, in an odd
// number, in more than one and in all of the others.
var bitOperations = []struct {
	name  string
	apply func(first, some, odd, many, all byte) byte
}{
	{"and", func(first, _, _, _, all byte) byte { return first & all }},
	{"or", func(first, some, _, _, _ byte) byte { return first | some }},
	{"xor", func(first, _, odd, _, _ byte) byte { return first ^ odd }},
	{"not", func(first, _, _, _, _ byte) byte { return ^first }},
	{"one", func(first, some, _, many, _ byte) byte { return (first ^ some) &^ many }},
	{"diff", func(first, some, _, _, _ byte) byte { return first &^ some }},
	{"diff1", func(first, some, _, _, _ byte) byte { return some &^ first }},
	{"andor", func(first, some, _, _, _ byte) byte { return first & some }},
}

func combineBits(c *call) error {
	const firstOfTwoSources, chunkBytes = 5, 4 << 10
	op, names := 0, c.args[3:]
	for op < len(bitOperations) && !is(c.args[1], bitOperations[op].name) {
		op++
	}
	switch {
	case op == len(bitOperations):
		return errSyntax
	case is(c.args[1], "not") && len(names) > 1:
		return replyError("ERR BITOP NOT must be called with a single source key.")
	case op >= firstOfTwoSources && len(names) < 2:
		return errorf("ERR BITOP %s must be called with at least two source keys.", bytes.ToUpper(c.args[1]))
	}
	sources := make([]structure.String, len(names))
	var size int64
	for i, name := range names {
		var err error
		if sources[i], err = c.tx.String(name); err != nil {
			return err
		}
		size = max(size, sources[i].Len())
	}
	if size > kv.MaxBatchBytes {
		return kv.ErrTooLarge
	}
	result := make([]byte, size)
	for start := int64(0); start < size; start += chunkBytes {
		var some, odd, many, lacking [chunkBytes]byte
		chunk := result[start:min(start+chunkBytes, size)]
		for _, source := range sources[1:] {
			var other [chunkBytes]byte
			copy(other[:], source.Slice(start, start+chunkBytes))
			for i, b := range other[:len(chunk)] {
				some[i], odd[i], many[i], lacking[i] = some[i]|b, odd[i]^b, many[i]|some[i]&b, lacking[i]|^b
			}
		}
		copy(chunk, sources[0].Slice(start, start+chunkBytes))
		for i, first := range chunk {
			chunk[i] = bitOperations[op].apply(first, some[i], odd[i], many[i], ^lacking[i])
		}
	}
	target := c.tx.Key(c.args[2])
	existed := target.Exists()
	if size > 0 {
		target.SetString(result, 0)
	} else {
		target.Delete()
	}
	return c.store(c.args[2], existed, size, structure.EventString, "set")
}
