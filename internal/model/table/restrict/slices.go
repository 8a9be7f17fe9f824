package restrict

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/term"
)

// Clusterings returns the clustering values of each row that a clause with [Where.NamesRows] names: distinct, and
// in the table's order. With no clustering restriction, it returns one row of no values.
func (w *Where) Clusterings(env *term.Env, b *Buffer) ([][][]byte, error) {
	return b.combinations(env, w.clustering)
}

// Slices returns the runs of rows that the clause chooses in each partition. They are in the table's order, do not
// overlap, and none ends before it starts.
func (w *Where) Slices(env *term.Env, b *Buffer) ([]rows.Slice, error) {
	if len(w.sliced) == 0 {
		return rows.AllRows, nil
	}
	exact, last := w.sliced, w.sliced[len(w.sliced)-1]
	if last.kind == between {
		exact = exact[:len(exact)-1]
	}
	prefixes, err := b.combinations(env, exact)
	if err != nil {
		return nil, err
	}
	var low, high rows.Bound
	if last.kind == between {
		if low, err = w.bindEnd(env, b, last, last.low); err != nil {
			return nil, err
		}
		if high, err = w.bindEnd(env, b, last, last.high); err != nil {
			return nil, err
		}
		start, stop := &low, &high
		if last.first().Descending {
			start, stop = stop, start
		}
		if isNull(*stop) {
			return nil, nil
		}
		if isNull(*start) {
			*start = rows.Bound{}
		}
	}
	first, start := len(b.slices), len(b.values)
	for _, prefix := range prefixes {
		b.addSlices(w.table.Clustering[len(prefix):], prefix, low, high)
		if len(b.values)-start > maxCombinedValues {
			return nil, errTooManyCombinations
		}
	}
	return slices.Clip(b.slices[first:]), nil
}

func (w *Where) bindEnd(env *term.Env, b *Buffer, r *restriction, e *end) (rows.Bound, error) {
	if e == nil {
		return rows.Bound{}, nil
	}
	values, err := b.bind(env, r, e.values, forEnd)
	bound := rows.Bound{Values: values, Exclusive: !e.inclusive}
	if isNull(bound) && w.writes() {
		return bound, cqlerr.Invalid("Invalid null value in condition for column %s", r.first().Name)
	}
	return bound, err
}

func isNull(bound rows.Bound) bool { return len(bound.Values) > 0 && bound.Values[0] == nil }

// addSlices adds the rows that start with prefix and go on, in the columns after it, with values from low to high.
// Those are in the order of values, so they are several runs of rows if the columns' directions differ.
func (b *Buffer) addSlices(columns []*schema.Column, prefix [][]byte, low, high rows.Bound) {
	for len(low.Values) > 0 && len(high.Values) > 0 {
		order := columns[0].Type.Compare(low.Values[0], high.Values[0])
		if order < 0 {
			break
		}
		if order > 0 || len(low.Values) == 1 && low.Exclusive || len(high.Values) == 1 && high.Exclusive {
			return
		}
		columns, prefix = columns[1:], b.join(prefix, low.Values[0])
		low.Values, high.Values = low.Values[1:], high.Values[1:]
	}
	involved := columns[:max(len(low.Values), len(high.Values))]
	descending := len(involved) > 0 && involved[0].Descending
	if !slices.ContainsFunc(involved, func(c *schema.Column) bool { return c.Descending != descending }) {
		if descending {
			low, high = high, low
		}
		b.slices = append(b.slices, rows.Slice{Start: b.extend(prefix, low), End: b.extend(prefix, high)})
		return
	}

	// The rows that share an end's first value are runs of their own, on either side of those between.
	edge := func(isLow bool) {
		switch {
		case isLow && len(low.Values) > 1:
			b.addSlices(columns[1:], b.join(prefix, low.Values[0]), rows.Bound{Values: low.Values[1:], Exclusive: low.Exclusive}, rows.Bound{})
		case !isLow && len(high.Values) > 1:
			b.addSlices(columns[1:], b.join(prefix, high.Values[0]), rows.Bound{}, rows.Bound{Values: high.Values[1:], Exclusive: high.Exclusive})
		}
	}
	edge(!descending)
	b.addSlices(columns, prefix, head(low), head(high))
	edge(descending)
}

// head returns the bound on the first column alone that takes in no row which the whole bound leaves out.
func head(bound rows.Bound) rows.Bound {
	if len(bound.Values) > 1 {
		return rows.Bound{Values: bound.Values[:1], Exclusive: true}
	}
	return bound
}

func (b *Buffer) extend(prefix [][]byte, bound rows.Bound) rows.Bound {
	return rows.Bound{Values: b.join(prefix, bound.Values...), Exclusive: bound.Exclusive && len(bound.Values) > 0}
}
