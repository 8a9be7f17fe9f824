package window

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/pipeline/reduce"
)

// reduction is an accumulator of $group at work on a partition.
type reduction struct {
	*reduce.Reducer
	inputs   []bson.Value
	n        int
	collator bson.Collator
	// grows means that no row ever leaves the window.
	grows bool
}

// reducing compiles a function that is also an accumulator of $group.
func reducing(create func(r reduction) slider) func(*Function, bson.Value) error {
	return func(f *Function, arg bson.Value) error {
		r, err := reduce.Compile(f.name, arg, f.env)
		if f.name == "$count" && err != nil {
			return parseError("$count only accepts an empty object as input")
		} else if err != nil {
			return err
		}
		n, err := r.Count(bson.Empty)
		f.input, f.paths, f.wholeDoc = r.Input, r.Paths, r.WholeDoc
		f.slide(func(rows *columns) slider {
			return create(reduction{r, rows.inputs, int(n), f.env.Collator, f.bounds.lower.IsMissing()})
		})
		return err
	}
}

// over runs the accumulator on the given rows.
func (r *reduction) over(rows iter.Seq[bson.Value]) (bson.Value, error) {
	a, err := r.New(bson.Empty)
	if err != nil {
		return bson.Missing, err
	}
	for v := range rows {
		if err := a.Add(v); err != nil {
			return bson.Missing, err
		}
	}
	return a.Result()
}

// stateless is embedded by a slider that needs only the frame.
type stateless struct{}

func (stateless) enter(int) error { return nil }
func (stateless) leave(int)       {}

// slice gives a run of the window's values: $push, $first, $last, $firstN and $lastN.
type slice struct {
	stateless
	reduction
}

func newSlice(r reduction) slider { return &slice{reduction: r} }

func (s *slice) result(at frame) (bson.Value, error) {
	values := s.inputs[at.lo:at.hi]
	switch n := min(s.n, len(values)); s.Name {
	case "$first", "$firstN":
		values = values[:n]
	case "$last", "$lastN":
		values = values[len(values)-n:]
	}
	return s.over(slices.Values(values))
}

// extreme is $min or $max. It keeps the rows that no later row beats, so the best is the oldest.
type extreme struct {
	reduction
	contenders []int
}

func newExtreme(r reduction) slider { return &extreme{reduction: r} }

func (e *extreme) enter(row int) error {
	if e.inputs[row].IsNullish() {
		return nil
	}
	for n := len(e.contenders); n > 0; n-- {
		if c := bson.Compare(e.inputs[row], e.inputs[e.contenders[n-1]], e.collator); c == 0 || c > 0 == (e.Name == "$min") {
			break
		}
		e.contenders = e.contenders[:n-1]
	}
	e.contenders = append(e.contenders, row)
	return nil
}

func (e *extreme) leave(row int) {
	if len(e.contenders) > 0 && e.contenders[0] == row {
		e.contenders = e.contenders[1:]
	}
}

func (e *extreme) result(frame) (bson.Value, error) {
	if len(e.contenders) == 0 {
		return bson.Null, nil
	}
	return e.inputs[e.contenders[0]], nil
}

// distinct is $addToSet. It counts how often each value is in the window.
type distinct struct {
	reduction
	members map[string]*member
	key     []byte
}

type member struct {
	value bson.Value
	count int
}

func newDistinct(r reduction) slider { return &distinct{reduction: r, members: map[string]*member{}} }

func (d *distinct) enter(row int) error {
	d.change(row, 1)
	return nil
}

func (d *distinct) leave(row int) { d.change(row, -1) }

func (d *distinct) change(row, by int) {
	if d.inputs[row].IsMissing() {
		return
	}
	d.key = bson.AppendKey(d.key[:0], d.inputs[row], d.collator)
	if m := d.members[string(d.key)]; m == nil {
		d.members[string(d.key)] = &member{d.inputs[row], 1}
	} else if m.count += by; m.count == 0 {
		delete(d.members, string(d.key))
	}
}

func (d *distinct) result(frame) (bson.Value, error) {
	b := bson.NewBuilder(nil)
	for i, key := range slices.Sorted(maps.Keys(d.members)) {
		b.Push(i, d.members[key].value)
	}
	return bson.Array(b.Doc()), nil
}

// ordered serves the functions that pick values by their rank in the window. It sorts the whole
// partition once, and counts which places are in the window in a Fenwick tree.
type ordered struct {
	reduction
	rowAt   []int32 // the rows that count, in order
	placeOf []int32 // from 1, or 0 for a row that does not count
	tree    []int32
	size    int
}

func newOrdered(r reduction) slider {
	o := &ordered{reduction: r, placeOf: make([]int32, len(r.inputs))}
	for row, v := range r.inputs {
		if !v.IsNullish() && (r.Fractions == nil || v.IsNumber() && !v.IsNaN()) {
			o.rowAt = append(o.rowAt, int32(row))
		}
	}
	ranked := strings.HasPrefix(r.Name, "$top") || strings.HasPrefix(r.Name, "$bottom")
	slices.SortFunc(o.rowAt, func(a, b int32) int {
		if !ranked {
			return cmp.Or(bson.Compare(r.inputs[a], r.inputs[b], r.collator), cmp.Compare(a, b))
		}
		x, _ := reduce.SplitRanked(r.inputs[a])
		y, _ := reduce.SplitRanked(r.inputs[b])
		return cmp.Or(strings.Compare(x, y), cmp.Compare(a, b))
	})
	for place, row := range o.rowAt {
		o.placeOf[row] = int32(place + 1)
	}
	o.tree = make([]int32, len(o.rowAt)+1)
	return o
}

func (o *ordered) enter(row int) error {
	o.change(row, 1)
	return nil
}

func (o *ordered) leave(row int) { o.change(row, -1) }

func (o *ordered) change(row int, by int32) {
	if place := int(o.placeOf[row]); place > 0 {
		for o.size += int(by); place < len(o.tree); place += place & -place {
			o.tree[place] += by
		}
	}
}

// nth returns the value that has rank others before it in the window.
func (o *ordered) nth(rank int) bson.Value {
	place := 0
	for step := 1 << bits.Len(uint(len(o.tree))); step > 0; step >>= 1 {
		if next := place + step; next < len(o.tree) && int(o.tree[next]) <= rank {
			place, rank = next, rank-int(o.tree[next])
		}
	}
	return o.inputs[o.rowAt[place]]
}

func (o *ordered) result(frame) (bson.Value, error) {
	if o.Fractions != nil {
		return o.percentiles(), nil
	}
	n, from := min(o.n, o.size), 0
	if o.Name == "$maxN" || strings.HasPrefix(o.Name, "$bottom") {
		from = o.size - n
	}
	return o.over(func(yield func(bson.Value) bool) {
		for i := range n {
			if !yield(o.nth(from + i)) {
				return
			}
		}
	})
}

func (o *ordered) percentiles() bson.Value {
	values := make([]bson.Value, len(o.Fractions))
	for i, p := range o.Fractions {
		if values[i] = bson.Null; o.size > 0 {
			values[i] = bson.Double(o.nth(max(0, int(math.Ceil(p*float64(o.size)))-1)).AsDouble())
		}
	}
	if o.Name == "$median" {
		return values[0]
	}
	return bson.ArrayOf(values...)
}
