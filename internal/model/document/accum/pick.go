package accum

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

// kept is the state of an accumulator whose result is one of its values.
type kept struct{ value bson.Value }

func (k *kept) Result() (bson.Value, error) { return orNull(k.value), nil }
func (k *kept) Bytes() int                  { return cost(k.value) }
func (k *kept) Reset()                      { k.value = bson.Missing }

type first struct{ kept }

func (a *first) Add(v bson.Value) error {
	if a.value.IsMissing() {
		a.value = orNull(v).Clone()
	}
	return nil
}

type last struct{ kept }

func (a *last) Add(v bson.Value) error {
	a.value = v.Clone()
	return nil
}

// extreme is $max if sign is 1 and $min if it is -1. Both skip nullish values.
type extreme struct {
	kept
	collator bson.Collator
	sign     int
}

func (a *extreme) Add(v bson.Value) error {
	if !v.IsNullish() && (a.value.IsMissing() || a.sign*bson.Compare(v, a.value, a.collator) > 0) {
		a.value = v.Clone()
	}
	return nil
}

// run is $firstN or $lastN.
type run struct {
	name      string
	n         int64
	keepsLast bool
	values    []bson.Value
	bytes     int
}

func (a *run) Add(v bson.Value) error {
	if int64(len(a.values)) == a.n {
		if !a.keepsLast {
			return nil
		}
		a.bytes -= cost(a.values[0])
		a.values[0] = bson.Missing
		a.values = a.values[1:]
	}
	a.values = append(a.values, v.Clone())
	a.bytes += cost(v)
	return checkMemory(a.name, a.bytes)
}

func (a *run) Result() (bson.Value, error) { return bson.ArrayOf(a.values...), nil }
func (a *run) Bytes() int                  { return a.bytes }
func (a *run) Reset()                      { a.values, a.bytes = nil, 0 }

// extremes is $minN if sign is 1 and $maxN if it is -1. It gathers up to twice n values and
// then sorts and cuts them back, which costs log n for each.
type extremes struct {
	name     string
	n        int64
	collator bson.Collator
	sign     int
	values   []bson.Value
	// worst is the nth value as of the last cut. Nothing after it can enter the result.
	worst bson.Value
	bytes int
}

func (a *extremes) compare(x, y bson.Value) int { return a.sign * bson.Compare(x, y, a.collator) }

func (a *extremes) Add(v bson.Value) error {
	if v.IsNullish() || !a.worst.IsMissing() && a.compare(v, a.worst) >= 0 {
		return nil
	}
	a.values = append(a.values, v.Clone())
	a.bytes += cost(v)
	if int64(len(a.values)/2) >= a.n || a.bytes > MaxBytes {
		a.cut()
	}
	return checkMemory(a.name, a.bytes)
}

func (a *extremes) cut() {
	slices.SortStableFunc(a.values, a.compare)
	if int64(len(a.values)) < a.n {
		return
	}
	for _, v := range a.values[a.n:] {
		a.bytes -= cost(v)
	}
	a.values = slices.Delete(a.values, int(a.n), len(a.values))
	a.worst = a.values[a.n-1]
}

func (a *extremes) Result() (bson.Value, error) {
	a.cut()
	return bson.ArrayOf(a.values...), nil
}

func (a *extremes) Bytes() int { return a.bytes }
func (a *extremes) Reset()     { a.values, a.worst, a.bytes = nil, bson.Missing, 0 }
