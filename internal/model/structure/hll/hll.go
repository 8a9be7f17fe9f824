// Package hll is Redis's HyperLogLog, which lives in a string that clients may copy between servers.
//
// A string is "HYLL", an encoding, three spare bytes, a cached count of eight bytes, and 16,384
// registers. The dense encoding gives each register six bits, and the sparse one codes runs.
//   - The same elements give the same registers and count as in Redis.
//   - No function changes the bytes that it is given. A nil string is a missing key.
package hll

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
)

const (
	indexBits = 14
	size      = 1 << indexBits
	maxRank   = 64 - indexBits + 1

	magic         = "HYLL"
	encodingAt    = 4
	cacheAt       = 8
	headerBytes   = 16
	denseBytes    = headerBytes + size*6/8
	dense, sparse = 0, 1
	// stale is the top bit of the cached count, and so of the header's last byte.
	stale = 0x80
)

var (
	// ErrNotHyperLogLog means that a string's header or length is wrong.
	ErrNotHyperLogLog = errors.New("not a HyperLogLog")
	// ErrCorrupt means that a sparse string's runs do not add up.
	ErrCorrupt = errors.New("corrupt HyperLogLog")
)

// register is one that is not zero. Its rank is the longest run of zero bits seen, plus one.
type register struct {
	index uint16
	rank  uint8
}

func check(s []byte) error {
	if len(s) < headerBytes || string(s[:len(magic)]) != magic ||
		s[encodingAt] > sparse || s[encodingAt] == dense && len(s) != denseBytes {
		return ErrNotHyperLogLog
	}
	return nil
}

func locate(element []byte) register {
	hash := murmur64A(element)
	return register{uint16(hash % size), uint8(bits.TrailingZeros64(hash>>indexBits|1<<(maxRank-1)) + 1)}
}

// Add returns a string with more elements, or nil if they change nothing. A sparse string that would
// be longer than maxSparseBytes becomes dense.
func Add(s []byte, elements [][]byte, maxSparseBytes int) ([]byte, error) {
	changed := s == nil
	if changed {
		s = encode(nil, nil, math.MaxInt)
	}
	if err := check(s); err != nil {
		return nil, err
	}
	if s[encodingAt] == dense {
		return addDense(s, elements), nil
	}
	registers, err := decodeSparse(s[headerBytes:])
	if err != nil {
		return nil, err
	}
	for _, element := range elements {
		r := locate(element)
		i, found := slices.BinarySearchFunc(registers, r, func(a, b register) int { return cmp.Compare(a.index, b.index) })
		if !found {
			registers, changed = slices.Insert(registers, i, r), true
		} else if registers[i].rank < r.rank {
			registers[i], changed = r, true
		}
	}
	if !changed {
		return nil, nil
	}
	return encode(s, registers, maxSparseBytes), nil
}

func addDense(s []byte, elements [][]byte) (updated []byte) {
	for _, element := range elements {
		if r := locate(element); denseRank(s[headerBytes:], int(r.index)) < r.rank {
			if updated == nil {
				updated = bytes.Clone(s)
				updated[headerBytes-1] |= stale
				s = updated
			}
			setDense(updated[headerBytes:], r)
		}
	}
	return updated
}

// Count estimates how many elements a string has. If its cached count was stale, Count also returns
// the string with a fresh one.
func Count(s []byte) (n int64, refreshed []byte, err error) {
	if s == nil {
		return 0, nil, nil
	}
	if err := check(s); err != nil {
		return 0, nil, err
	}
	if s[headerBytes-1]&stale == 0 {
		return int64(binary.LittleEndian.Uint64(s[cacheAt:])), nil, nil
	}
	var u Union
	if err := u.Add(s); err != nil {
		return 0, nil, err
	}
	n, refreshed = u.Count(), bytes.Clone(s)
	binary.LittleEndian.PutUint64(refreshed[cacheAt:], uint64(n))
	return n, refreshed, nil
}

// Union merges strings. The zero value is empty.
type Union struct {
	ranks [size]uint8
	dense bool
}

// Add merges a string in.
func (u *Union) Add(s []byte) error {
	if s == nil {
		return nil
	}
	if err := check(s); err != nil {
		return err
	}
	if s[encodingAt] == dense {
		mergeDense(&u.ranks, s[headerBytes:])
		u.dense = true
		return nil
	}
	registers, err := decodeSparse(s[headerBytes:])
	for _, r := range registers {
		u.ranks[r.index] = max(u.ranks[r.index], r.rank)
	}
	return err
}

// Bytes returns the union as a string that takes the place of old, which has been added to it.
// It is dense if any of its parts was.
func (u *Union) Bytes(old []byte, maxSparseBytes int) []byte {
	var registers []register
	for i, rank := range u.ranks {
		if rank > 0 {
			registers = append(registers, register{uint16(i), rank})
		}
	}
	if u.dense {
		maxSparseBytes = 0
	}
	return encode(old, registers, maxSparseBytes)
}

// Count is the improved estimator of Ertl's "New cardinality estimation algorithms for HyperLogLog sketches".
func (u *Union) Count() int64 {
	// With one histogram, each step would wait for the last whenever ranks repeat.
	var lanes [4][64]int
	for i := 0; i < size; i += len(lanes) {
		ranks := u.ranks[i : i+len(lanes)]
		lanes[0][ranks[0]&63]++
		lanes[1][ranks[1]&63]++
		lanes[2][ranks[2]&63]++
		lanes[3][ranks[3]&63]++
	}
	var histogram [64]int
	for rank := range histogram {
		histogram[rank] = lanes[0][rank] + lanes[1][rank] + lanes[2][rank] + lanes[3][rank]
	}
	z := size * tau(float64(size-histogram[maxRank])/size)
	for rank := maxRank - 1; rank >= 1; rank-- {
		z = (z + float64(histogram[rank])) / 2
	}
	z += size * sigma(float64(histogram[0])/size)
	if estimate := math.Round(size * size / (2 * math.Ln2) / z); estimate < 1<<63 {
		return int64(estimate)
	}
	return math.MaxInt64
}

func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	for sum, weight := x, 1.0; ; weight *= 2 {
		x *= x
		if sum+x*weight == sum {
			return sum
		}
		sum += x * weight
	}
}

func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	for sum, weight := 1-x, 0.5; ; weight /= 2 {
		x = math.Sqrt(x)
		term := (1 - x) * (1 - x) * weight
		if sum-term == sum {
			return sum / 3
		}
		sum -= term
	}
}

// murmur64A is MurmurHash2's 64-bit variant, with Redis's seed.
func murmur64A(data []byte) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
