package cell

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// Query chooses the cells of a row. The zero value is the newest version of every column.
type Query struct {
	// Columns, if there are any, are the columns and families to read. As in HBase, a family takes
	// the place of its columns before it, and a column that of its family before it.
	Columns []Column
	// Versions is how many of each column to return, if more than one.
	Versions int
	// Times, if set, bounds the timestamps.
	Times *Times
	// Filter, if set, is used up by the read.
	Filter filter.Filter
}

// Times is the timestamps from From up to but not including Before.
type Times struct{ From, Before int64 }

// chosenFamily is what a read wants of a family.
type chosenFamily struct {
	familyPrefix
	versions int
	ttl      int64
	// qualifiers are sorted. If there are none, every column is read.
	qualifiers [][]byte
	chosen     bool
}

// oldest returns the least timestamp that has not expired.
func oldest(ttl, now int64) int64 {
	if ttl == 0 {
		return 0
	}
	return now - 1000*ttl
}

// plan sets a reader up for a query, and keeps the bytes of its qualifiers.
func (r *reader) plan(e *Engine, t *Table, q *Query) error {
	r.times = Times{0, Latest}
	if q.Times != nil {
		if r.times = *q.Times; r.times.From < 0 || r.times.Before < r.times.From {
			return failure(ErrInvalid, "the time range from %d to %d is negative or backwards", r.times.From, r.times.Before)
		}
	}
	for i, f := range t.Families {
		r.families = append(r.families, chosenFamily{familyPrefix: t.prefixes[i], versions: f.Versions, ttl: f.TTL, chosen: len(q.Columns) == 0})
	}
	for _, column := range q.Columns {
		at, err := t.family(column.Family)
		if err != nil {
			return err
		}
		f := &r.families[at]
		if f.chosen, f.qualifiers = true, append(f.qualifiers, column.Qualifier); column.Qualifier == nil {
			f.qualifiers = nil
		}
	}
	r.families = slices.DeleteFunc(r.families, func(f chosenFamily) bool { return !f.chosen })
	for i := range r.families {
		slices.SortFunc(r.families[i].qualifiers, bytes.Compare)
		r.families[i].qualifiers = slices.CompactFunc(r.families[i].qualifiers, bytes.Equal)
	}
	r.versions, r.filter, r.wholeRow = max(1, q.Versions), q.Filter, filter.NeedsWholeRow(q.Filter)
	r.rowsLeft, r.patience = math.MaxInt, localPatience
	if e.node != nil {
		r.patience = remotePatience
	}
	return nil
}

// Get adds to a result those of the rows in which the query finds anything, in the order given.
func (e *Engine) Get(ctx context.Context, table string, rows [][]byte, q *Query, result *Result) error {
	held, err := e.lease(ctx, table)
	if err != nil {
		return err
	}
	defer held.Release()
	r := newReader()
	defer r.release()
	e.sampleReads(held.Value, rows)
	return e.get(ctx, held.Value, r, rows, q, result)
}

func (e *Engine) get(ctx context.Context, t *Table, r *reader, rows [][]byte, q *Query, result *Result) error {
	for _, row := range rows {
		if err := checkRow(row); err != nil {
			return err
		}
	}
	if err := r.plan(e, t, q); err != nil {
		return err
	}
	r.begin(result, Limits{}, e.now().UnixMilli())
	r.mayPause = false
	// A snapshot on Vitess is of limited age, so a long list of rows takes several.
	const rowsPerView = 256
	for rows := range slices.Chunk(rows, rowsPerView) {
		if err := e.getRows(ctx, t, r, rows); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) getRows(ctx context.Context, t *Table, r *reader, rows [][]byte) error {
	view, err := kv.Glance(ctx, e.store)
	if err != nil {
		return err
	}
	defer view.Close()
	for _, row := range rows {
		r.aimAtRow(row)
		r.target = append(r.target, r.families[0].encoded...)
		if r.readRow(ctx, view, t, row); r.err != nil {
			return r.err
		}
	}
	return nil
}
