package window

import (
	"cmp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/model/document/pipeline/reduce"
)

// bounds is a window's edges, as offsets from the current row or from its position.
// An edge that is missing is unbounded.
type bounds struct {
	lower, upper bson.Value
	byRange      bool
	dates        bool
	unit         calendar.Unit
}

func (f *Function) readBounds(window bson.Value) (err error) {
	if window.IsMissing() {
		return nil
	}
	if window.Type != bson.TypeDoc {
		return parseError("'window' field must be an object")
	}
	for name := range window.Doc().All() {
		if name != "documents" && name != "range" && name != "unit" {
			return parseError("'window' field can only contain 'documents', or 'range' and 'unit', but found %s", name)
		}
	}
	b := &f.bounds
	edges, byRange, unit := window.Doc().Get("documents"), window.Doc().Get("range"), window.Doc().Get("unit")
	b.byRange, b.dates = !byRange.IsMissing(), !unit.IsMissing()
	switch {
	case b.byRange && !edges.IsMissing():
		return parseError("Window bounds can specify either 'documents' or 'range', not both")
	case b.dates && (!b.byRange || unit.Type != bson.TypeString):
		return parseError("'unit' must be a string, and goes only with range-based bounds")
	case b.byRange:
		edges = byRange
	case edges.IsMissing():
		return nil
	}
	if b.dates {
		if b.unit, err = calendar.ParseUnit(unit.Text()); err != nil {
			return err
		}
	}
	if edges.Type != bson.TypeArray || edges.Doc().Len() != 2 {
		return parseError("Window bounds must be a 2-element array: %v", edges)
	}
	if err := cmp.Or(f.readEdge(&b.lower, edges.Doc().Values()[0]), f.readEdge(&b.upper, edges.Doc().Values()[1])); err != nil {
		return err
	}
	switch {
	case !b.lower.IsMissing() && !b.upper.IsMissing() && bson.Compare(b.lower, b.upper, nil) > 0:
		return errcode.New(5339900, "Lower bound must not exceed upper bound: %v", edges)
	case b.byRange && len(f.sortBy.Fields) == 1 && f.sortBy.Fields[0].Descending:
		return errcode.New(8947401, "Range-based bounds require an ascending sortBy")
	case b.byRange:
		return f.usePosition(5339902)
	case len(f.sortBy.Fields) == 0 && (!b.lower.IsMissing() || !b.upper.IsMissing()):
		return errcode.New(5339901, "Document-based bounds require a sortBy")
	}
	return nil
}

func (f *Function) readEdge(edge *bson.Value, spec bson.Value) (err error) {
	if spec.Type == bson.TypeString {
		if spec.Text() == "current" {
			*edge = bson.Int32(0)
		} else if spec.Text() != "unbounded" {
			return parseError("Window bounds must be 'unbounded', 'current', or a number.")
		}
		return nil
	}
	if *edge, err = reduce.Constant(spec, f.env, errcode.FailedToParse, "a window bound"); err != nil {
		return err
	}
	if !edge.IsNumber() {
		return parseError("a window bound must be a number, but found %v", *edge)
	}
	if _, whole := number.ExactInt32(*edge); !whole && (!f.bounds.byRange || f.bounds.dates) {
		return parseError("this window's bounds must be integers, but found %v", *edge)
	}
	return nil
}

// frame is the rows from lo up to, but not including, hi.
type frame struct{ lo, hi int }

// next returns the frame of a row, given that of the row before.
func (b *bounds) next(previous frame, rows *columns, row int) (_ frame, err error) {
	n := len(rows.inputs)
	at := frame{0, n}
	if !b.byRange {
		if !b.lower.IsMissing() {
			at.lo = min(max(row+int(b.lower.AsInt()), 0), n)
		}
		if !b.upper.IsMissing() {
			at.hi = min(max(row+int(b.upper.AsInt())+1, 0), n)
		}
		return at, nil
	}
	here := rows.positions[row]
	if b.dates && here.Type != bson.TypeDate {
		return at, errcode.New(5429513, "Invalid range: Expected the sortBy field to be a Date, but it was %s", here.Type)
	}
	if !b.dates && !here.IsNumber() {
		return at, errcode.New(5429414, "Invalid range: Expected the sortBy field to be a number, but it was %s", here.Type)
	}
	if !b.lower.IsMissing() {
		at.lo, err = b.seek(rows.positions, previous.lo, here, b.lower, 0)
	}
	if !b.upper.IsMissing() && err == nil {
		at.hi, err = b.seek(rows.positions, previous.hi, here, b.upper, 1)
	}
	return frame{at.lo, max(at.lo, at.hi)}, err
}

// seek returns the first row, near from, whose position compares with here+offset as at least
// the given sign. It may step back, since adding months does not keep dates in order.
func (b *bounds) seek(positions []bson.Value, from int, here, offset bson.Value, sign int) (int, error) {
	var edge bson.Value
	if b.dates {
		date, err := calendar.Add(here.Int(), b.unit, offset.AsInt(), calendar.UTC)
		if err != nil {
			return 0, err
		}
		edge = bson.Date(date)
	} else {
		edge, _ = number.Add(here, offset)
	}
	for from > 0 && bson.Compare(positions[from-1], edge, nil) >= sign {
		from--
	}
	for from < len(positions) && bson.Compare(positions[from], edge, nil) < sign {
		from++
	}
	return from, nil
}

// slider is a function's state as a window moves. Rows leave in the order they entered.
type slider interface {
	enter(row int) error
	leave(row int)
	result(at frame) (bson.Value, error)
}

// slide makes f a function of its window.
func (f *Function) slide(create func(rows *columns) slider) {
	f.start = func(rows *columns) (rowFunc, error) {
		state := create(rows)
		var held frame
		var value bson.Value
		return func(row int) (bson.Value, error) {
			at, err := f.bounds.next(held, rows, row)
			if err != nil || at == held && row > 0 {
				return value, err
			}
			if at.lo < held.lo || at.hi < held.hi {
				state, held = create(rows), frame{at.lo, at.lo}
			} else if at.lo > held.hi {
				for ; held.lo < held.hi; held.lo++ {
					state.leave(held.lo)
				}
				held = frame{at.lo, at.lo}
			}
			for ; held.hi < at.hi; held.hi++ {
				if err := cmp.Or(state.enter(held.hi), f.env.Step()); err != nil {
					return value, err
				}
			}
			for ; held.lo < at.lo; held.lo++ {
				state.leave(held.lo)
			}
			value, err = state.result(at)
			return value, err
		}, nil
	}
}
