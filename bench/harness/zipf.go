package harness

import (
	"math"
	"math/rand/v2"
	"slices"
)

// zipfSkew is YCSB's. The standard library's generator takes only skews above 1.
const zipfSkew = 0.99

// Zipf returns count numbers below n, drawn so that a few are very popular. The popular ones
// are scattered over the range. Drawing ahead keeps the cost out of the rounds.
func Zipf(random *rand.Rand, n, count int) []int32 {
	cumulative, sum := make([]float64, n), 0.0
	for rank := range cumulative {
		sum += math.Pow(float64(rank+1), -zipfSkew)
		cumulative[rank] = sum
	}
	scatter, draws := random.Perm(n), make([]int32, count)
	for i := range draws {
		rank, _ := slices.BinarySearch(cumulative, random.Float64()*sum)
		draws[i] = int32(scatter[rank])
	}
	return draws
}
