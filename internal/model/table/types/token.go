package types

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// AppendPartitionKey appends the bytes by which Cassandra knows a partition: a single value as it is, and each
// of several between a 2-byte length and a zero byte. The caller checks that the lengths fit.
func AppendPartitionKey(dst []byte, values [][]byte) []byte {
	if len(values) == 1 {
		return append(dst, values[0]...)
	}
	for _, v := range values {
		dst = append(append(binary.BigEndian.AppendUint16(dst, uint16(len(v))), v...), 0)
	}
	return dst
}

// Token returns the token of a partition key: the first half of its 128-bit Murmur3 hash, with Cassandra's
// quirk of reading the last bytes as signed. Only the empty key has the lowest token.
func Token(key []byte) int64 {
	if len(key) == 0 {
		return math.MinInt64
	}
	const c1, c2 = 0x87c37b91114253d5, 0x4cf5ad432745937f
	var h1, h2 uint64
	size := uint64(len(key))
	for ; len(key) >= 16; key = key[16:] {
		h1 ^= bits.RotateLeft64(binary.LittleEndian.Uint64(key)*c1, 31) * c2
		h1 = (bits.RotateLeft64(h1, 27)+h2)*5 + 0x52dce729
		h2 ^= bits.RotateLeft64(binary.LittleEndian.Uint64(key[8:])*c2, 33) * c1
		h2 = (bits.RotateLeft64(h2, 31)+h1)*5 + 0x38495ab5
	}
	var tail [2]uint64
	for i, b := range key {
		tail[i/8] ^= uint64(int8(b)) << (i % 8 * 8)
	}
	h1 ^= bits.RotateLeft64(tail[0]*c1, 31)*c2 ^ size
	h2 ^= bits.RotateLeft64(tail[1]*c2, 33)*c1 ^ size
	h1 += h2
	h2 += h1
	if token := int64(avalanche(h1) + avalanche(h2)); token != math.MinInt64 {
		return token
	}
	return math.MaxInt64
}

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
