package accum

import (
	"math"
	"slices"
	"unsafe"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// The accumulators in this file skip every value that is not a number.

type sum struct{ total number.Sum }

func (a *sum) Add(v bson.Value) error {
	if v.IsNumber() {
		a.total.Add(v)
	}
	return nil
}

func (a *sum) Result() (bson.Value, error) { return a.total.Value(), nil }
func (a *sum) Bytes() int                  { return int(unsafe.Sizeof(*a)) }
func (a *sum) Reset()                      { *a = sum{} }

type average struct {
	total number.Sum
	count int64
}

func (a *average) Add(v bson.Value) error {
	if v.IsNumber() {
		a.total.Add(v)
		a.count++
	}
	return nil
}

func (a *average) Result() (bson.Value, error) {
	if a.count == 0 {
		return bson.Null, nil
	}
	return number.Divide(a.total.Value(), bson.Int64(a.count)), nil
}

func (a *average) Bytes() int { return int(unsafe.Sizeof(*a)) }
func (a *average) Reset()     { *a = average{} }

// deviation uses Welford's method, which does not lose precision to a large mean.
type deviation struct {
	// correction is taken from the count: 1 for a sample and 0 for a population.
	correction           float64
	count, mean, squares float64
}

func (a *deviation) Add(v bson.Value) error {
	if !v.IsNumber() {
		return nil
	}
	a.count++
	x := v.AsDouble()
	if delta := x - a.mean; delta != 0 {
		a.mean += delta / a.count
		// The conversion forbids a fused multiply-add, which would round differently by CPU.
		a.squares += float64(delta * (x - a.mean))
	}
	return nil
}

func (a *deviation) Result() (bson.Value, error) {
	if a.count <= a.correction {
		return bson.Null, nil
	}
	return bson.Double(math.Sqrt(a.squares / (a.count - a.correction))), nil
}

func (a *deviation) Bytes() int { return int(unsafe.Sizeof(*a)) }
func (a *deviation) Reset()     { *a = deviation{correction: a.correction} }

// percentile keeps every number, so its results are exact where MongoDB's are estimates.
type percentile struct {
	ps      []float64
	scalar  bool
	numbers []float64
}

// NewPercentile returns $percentile for fractions from 0 to 1. If scalar is set its result is
// the first percentile alone, not an array: that and 0.5 make $median.
func NewPercentile(ps []float64, scalar bool) Accumulator {
	return &percentile{ps: ps, scalar: scalar}
}

// ParsePercentiles checks the argument p of $percentile.
func ParsePercentiles(p bson.Value) ([]float64, error) {
	const rule = "The $percentile 'p' field must be an array of numbers from [0.0, 1.0], but found: %v"
	if p.Type != bson.TypeArray || p.Doc().IsEmpty() {
		return nil, errcode.New(7750301, rule, p)
	}
	var ps []float64
	for _, v := range p.Doc().All() {
		if !v.IsNumber() {
			return nil, errcode.New(7750302, rule, v)
		}
		if f := v.AsDouble(); v.IsNaN() || f < 0 || f > 1 {
			return nil, errcode.New(7750303, rule, v)
		}
		ps = append(ps, v.AsDouble())
	}
	return ps, nil
}

func (a *percentile) Add(v bson.Value) error {
	if v.IsNumber() && !v.IsNaN() {
		a.numbers = append(a.numbers, v.AsDouble())
	}
	return checkMemory("$percentile", a.Bytes())
}

func (a *percentile) Result() (bson.Value, error) {
	slices.Sort(a.numbers)
	results := make([]bson.Value, len(a.ps))
	for i, p := range a.ps {
		results[i] = bson.Null
		if n := len(a.numbers); n > 0 {
			rank := int(math.Ceil(p * float64(n)))
			results[i] = bson.Double(a.numbers[max(rank-1, 0)])
		}
	}
	if a.scalar {
		return results[0], nil
	}
	return bson.ArrayOf(results...), nil
}

func (a *percentile) Bytes() int { return int(unsafe.Sizeof(*a)) + 8*len(a.numbers) }
func (a *percentile) Reset()     { a.numbers = a.numbers[:0] }
