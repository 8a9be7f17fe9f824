package object

import (
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// The bounds of hll_precision.
const (
	minPrecision = 4
	maxPrecision = 16
)

// sketch is a HyperLogLog: a byte for each of 2^precision registers. A hash's low bits choose the register and its
// leading zeros give the rank, so a sketch folds into a smaller one by taking maxima.
type sketch []byte

// maxRank counts the bits that never choose a register, and one more.
const maxRank = 64 - maxPrecision + 1

func (s sketch) sound() bool {
	return len(s) >= 1<<minPrecision && len(s) <= 1<<maxPrecision && bits.OnesCount(uint(len(s))) == 1
}

func (s sketch) observe(element []byte) {
	hash := xxhash.Sum64(element)
	i := hash & uint64(len(s)-1)
	s[i] = max(s[i], byte(min(bits.LeadingZeros64(hash)+1, maxRank)))
}

// union returns a new sketch of all that some facts have observed, no more precise than any of them.
func union(facts []fact, precision int) sketch {
	size := 1 << precision
	for _, f := range facts {
		size = min(size, len(f.value)-8)
	}
	s := make(sketch, size)
	for _, f := range facts {
		for i, rank := range f.value[8:] {
			s[i&(size-1)] = max(s[i&(size-1)], rank)
		}
	}
	return s
}

// estimate uses Ertl's correction for empty registers, which needs no switch to linear counting.
func (s sketch) estimate() int64 {
	m, empty, sum := float64(len(s)), 0.0, 0.0
	for _, rank := range s {
		if rank == 0 {
			empty++
		} else {
			sum += math.Ldexp(1, -int(rank))
		}
	}
	if empty == m {
		return 0
	}
	sigma := empty / m
	for x, weight := sigma*sigma, 1.0; x > 0; x, weight = x*x, 2*weight {
		sigma += x * weight
	}
	return int64(math.Round(m * m / (2 * math.Ln2) / (m*sigma + sum)))
}
