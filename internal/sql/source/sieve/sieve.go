// Package sieve applies a [source.Request] to the rows of a model that has no query language of its own.
//   - A source narrows its reads by a column's [Bounds], and gives the sieve every row that it then meets.
//     The sieve tests them all, so a source need only never read too little.
//   - Values are strings, int64, uint64, float64, times or nil.
package sieve

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/sql/source"
)

// Bounds is the values of a column that can pass the filters.
type Bounds struct {
	// Listed says that only the Points can, which are sorted.
	Listed bool
	Points []source.Value
	// Low and High are nil for no bound.
	Low, High         source.Value
	WithLow, WithHigh bool

	null, notNull bool
}

// Compare orders two values of one kind, neither of which is NULL.
func Compare(a, b source.Value) int {
	switch a := a.(type) {
	case string:
		return strings.Compare(a, b.(string))
	case int64:
		return cmp.Compare(a, b.(int64))
	case uint64:
		return cmp.Compare(a, b.(uint64))
	case float64:
		return cmp.Compare(a, b.(float64))
	}
	return a.(time.Time).Compare(b.(time.Time))
}

// Narrowed reports whether any value other than NULL is left out.
func (b *Bounds) Narrowed() bool { return b.Listed || b.Low != nil || b.High != nil }

// Has reports whether a value is within the bounds.
func (b *Bounds) Has(v source.Value) bool {
	if v == nil || b.null {
		return v == nil && !b.notNull
	}
	if b.Listed {
		_, found := slices.BinarySearchFunc(b.Points, v, Compare)
		return found
	}
	return b.spans(v)
}

func (b *Bounds) spans(v source.Value) bool {
	within := func(order int, with bool) bool { return order < 0 || order == 0 && with }
	return (b.Low == nil || within(Compare(b.Low, v), b.WithLow)) && (b.High == nil || within(Compare(v, b.High), b.WithHigh))
}

func (b *Bounds) raise(low source.Value, with bool) {
	if b.Low == nil || Compare(low, b.Low) > 0 || Compare(low, b.Low) == 0 && !with {
		b.Low, b.WithLow = low, with
	}
}

func (b *Bounds) lower(high source.Value, with bool) {
	if b.High == nil || Compare(high, b.High) < 0 || Compare(high, b.High) == 0 && !with {
		b.High, b.WithHigh = high, with
	}
}

// add reports whether the bounds now say all that a filter does.
func (b *Bounds) add(f *source.Filter) (exact bool) {
	b.notNull = b.notNull || f.Op != source.IsNull
	switch f.Op {
	case source.In:
		points := f.Values
		if b.Listed {
			points = slices.DeleteFunc(slices.Clone(points), func(v source.Value) bool { return !b.Has(v) })
		}
		b.Listed, b.Points = true, points
	case source.Less, source.LessOrEqual:
		b.lower(f.Values[0], f.Op == source.LessOrEqual)
	case source.Greater, source.GreaterOrEqual:
		b.raise(f.Values[0], f.Op == source.GreaterOrEqual)
	case source.IsNull:
		b.null = true
	case source.NotNull:
	case source.Like:
		prefix, rest := source.CutPattern(f.Values[0].(string))
		if rest == "" {
			return b.add(&source.Filter{Op: source.In, Values: []source.Value{prefix}})
		}
		if prefix != "" {
			b.raise(prefix, true)
		}
		if end := keyenc.PrefixEnd([]byte(prefix)); end != nil {
			b.lower(string(end), false)
		}
		return strings.Trim(rest, "%") == ""
	default:
		return false
	}
	return true
}

// Sieve is a request, made ready to test rows. It is safe for concurrent use.
type Sieve struct {
	// Exact is for [source.Scan].
	Exact []bool
	// Bounds has an entry for each column.
	Bounds []Bounds

	columns, tested []int
	order           []source.Order
}

// New prepares a request to a table.
func New(definition *source.Definition, request *source.Request) *Sieve {
	s := &Sieve{
		Exact: make([]bool, len(request.Filters)), Bounds: make([]Bounds, len(definition.Columns)),
		columns: slices.Clone(request.Columns), order: request.Order,
	}
	for i := range request.Filters {
		f := &request.Filters[i]
		if f.Op == source.Like && definition.Columns[f.Column].Kind != source.Text {
			continue
		}
		if s.Exact[i] = s.Bounds[f.Column].add(f); !slices.Contains(s.tested, f.Column) {
			s.tested = append(s.tested, f.Column)
		}
	}
	for _, column := range s.tested {
		if b := &s.Bounds[column]; b.Listed {
			b.Points = slices.DeleteFunc(slices.Clone(b.Points), func(v source.Value) bool { return !b.spans(v) })
		}
	}
	return s
}

// Needs reports whether a column is asked for or tested.
func (s *Sieve) Needs(column int) bool {
	return slices.Contains(s.columns, column) || slices.Contains(s.tested, column)
}

// Single reports whether all the rows that pass have the same value in a column.
func (s *Sieve) Single(column int) bool {
	return s.Bounds[column].Listed && len(s.Bounds[column].Points) <= 1
}

// Descends reports whether the request sorts by a column from the highest value down.
func (s *Sieve) Descends(column int) bool {
	return slices.Contains(s.order, source.Order{Column: column, Descending: true})
}

// Follows reports whether rows that are sorted in some way are in the order that was asked for.
func (s *Sieve) Follows(sorted ...source.Order) bool {
	for _, wanted := range s.order {
		if s.Single(wanted.Column) {
			continue
		}
		for len(sorted) > 0 && s.Single(sorted[0].Column) {
			sorted = sorted[1:]
		}
		if len(sorted) == 0 || sorted[0] != wanted {
			return false
		}
		sorted = sorted[1:]
	}
	return true
}

// Strings returns the points of a column of text, from the last to the first if the request descends by it.
func (s *Sieve) Strings(column int) []string {
	texts := make([]string, len(s.Bounds[column].Points))
	for i, point := range s.Bounds[column].Points {
		texts[i] = point.(string)
	}
	if s.Descends(column) {
		slices.Reverse(texts)
	}
	return texts
}

// Parts returns how many parts to split a long scan into.
func Parts(request *source.Request) int {
	const perReader = 2
	if request.Parts <= 1 || request.Limit > 0 {
		return 1
	}
	return perReader * request.Parts
}

// Feed takes the rows of one part.
type Feed struct {
	*Sieve
	// Row has a place for every column. The source fills those that the sieve needs.
	Row source.Row

	ctx   context.Context
	yield func(source.Row) bool
	out   source.Row
	count int
	err   error
}

// Feed starts a part.
func (s *Sieve) Feed(ctx context.Context, yield func(source.Row) bool) *Feed {
	values := make(source.Row, len(s.Bounds)+len(s.columns))
	return &Feed{Sieve: s, Row: values[:len(s.Bounds)], ctx: ctx, yield: yield, out: values[len(s.Bounds):]}
}

// SetText copies bytes into a column of the row, if that is needed.
func (f *Feed) SetText(column int, text []byte) {
	if last, set := f.Row[column].(string); f.Needs(column) && (!set || last != string(text)) {
		f.Row[column] = string(text)
	}
}

// Send yields the row if it passes, and reports whether to go on.
func (f *Feed) Send() bool {
	const rowsPerCheck = 1024
	if f.count++; f.count%rowsPerCheck == 0 {
		if f.err = f.ctx.Err(); f.err != nil {
			return false
		}
	}
	for _, column := range f.tested {
		if !f.Bounds[column].Has(f.Row[column]) {
			return true
		}
	}
	for i, column := range f.columns {
		f.out[i] = f.Row[column]
	}
	return f.yield(f.out)
}

// Err returns the context's error, if that ended the part.
func (f *Feed) Err() error { return f.err }

// Interval is the numbers between two others.
type Interval[T cmp.Ordered] struct {
	Low, High         T
	WithLow, WithHigh bool
}

// Intervals returns, in order or in reverse, the numbers from least to most that are within some bounds.
func Intervals[T cmp.Ordered](b *Bounds, least, most T, reverse bool) (intervals []Interval[T]) {
	if !b.Listed {
		whole := Bounds{Low: b.Low, High: b.High, WithLow: b.WithLow, WithHigh: b.WithHigh}
		whole.raise(least, true)
		whole.lower(most, true)
		if low, high := whole.Low.(T), whole.High.(T); low < high || low == high && whole.WithLow && whole.WithHigh {
			return []Interval[T]{{low, high, whole.WithLow, whole.WithHigh}}
		}
	}
	for _, point := range b.Points {
		if n := point.(T); least <= n && n <= most {
			intervals = append(intervals, Interval[T]{n, n, true, true})
		}
	}
	if reverse {
		slices.Reverse(intervals)
	}
	return intervals
}

// Ends returns the first and the last whole number of an interval that [Intervals] made.
func Ends[T int64 | uint64](in Interval[T]) (first, last T) {
	if !in.WithLow {
		in.Low++
	}
	if !in.WithHigh {
		in.High--
	}
	return in.Low, in.High
}
