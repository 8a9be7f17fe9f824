package window

import (
	"cmp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/calendar"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

// calculus is $derivative or $integral of the input over the sort field.
type calculus struct {
	*columns
	name string
	// unit is the milliseconds in the unit of a sort field of dates, and 0 for numbers.
	unit int64
	// area holds a trapezoid for each two neighbours in held.
	area tally
	held frame
}

func compileCalculus(f *Function, arg bson.Value) error {
	args, err := f.arguments(arg, "input", "unit")
	if err != nil {
		return err
	}
	var millis int64
	if name := args[1]; !name.IsMissing() {
		if name.Type != bson.TypeString {
			return parseError("the 'unit' of %s must be a string", f.name)
		}
		unit, err := calendar.ParseUnit(name.Text())
		if err != nil {
			return err
		}
		if millis = unit.Millis(); millis == 0 {
			return errcode.New(5490710, "unit must be 'week' or smaller")
		}
	}
	f.slide(func(rows *columns) slider {
		c := calculus{columns: rows, name: f.name, unit: millis}
		if f.name == "$derivative" {
			return &derivative{c}
		}
		return &c
	})
	return f.usePosition(errcode.FailedToParse)
}

// checkPosition fails with the first code if a row should have a date to sort by and has not,
// and with the second if it should have a number.
func (c *calculus) checkPosition(row int, notDate, notNumber errcode.Code) error {
	switch v := c.positions[row]; {
	case c.unit != 0 && v.Type != bson.TypeDate:
		return errcode.New(notDate, "%s with 'unit' expects the sortBy field to be a Date", c.name)
	case c.unit == 0 && !v.IsNumber():
		return errcode.New(notNumber, "%s without 'unit' expects the sortBy field to be numeric", c.name)
	}
	return nil
}

// span returns b-a for two numbers or two dates.
func span(a, b bson.Value) bson.Value {
	if a.Type == bson.TypeDate {
		a, b = bson.Int64(a.Int()), bson.Int64(b.Int())
	}
	return subtract(b, a)
}

func (c *calculus) trapezoid(left int) bson.Value {
	width := span(c.positions[left], c.positions[left+1])
	return number.Divide(multiply(add(c.inputs[left], c.inputs[left+1]), width), bson.Double(2))
}

func (c *calculus) enter(row int) error {
	if v := c.positions[row]; !c.inputs[row].IsNumber() || !v.IsNumber() && v.Type != bson.TypeDate {
		return errcode.New(5423900, "$integral needs numbers as input, and numbers or dates to sort by")
	}
	if err := c.checkPosition(row, 5423901, 5423902); err != nil {
		return err
	}
	if c.held.lo == c.held.hi {
		c.held.lo = row
	} else {
		c.area.change(c.trapezoid(row-1), 1)
	}
	c.held.hi = row + 1
	return nil
}

func (c *calculus) leave(row int) {
	if c.held.lo++; c.held.lo < c.held.hi {
		c.area.change(c.trapezoid(row), -1)
	}
}

func (c *calculus) result(at frame) (bson.Value, error) {
	switch {
	case at.lo == at.hi:
		return bson.Null, nil
	case c.unit != 0:
		return number.Divide(c.area.value(), bson.Int64(c.unit)), nil
	}
	return c.area.value(), nil
}

type derivative struct{ calculus }

func (*derivative) enter(int) error { return nil }
func (*derivative) leave(int)       {}

func (d *derivative) result(at frame) (bson.Value, error) {
	if at.lo == at.hi {
		return bson.Null, nil
	}
	first, last := at.lo, at.hi-1
	notNumber := errcode.Code(5624902)
	if d.positions[first].Type == bson.TypeDate {
		notNumber = 5624901
	}
	if err := cmp.Or(d.checkPosition(first, 5624900, notNumber), d.checkPosition(last, 5624900, notNumber)); err != nil {
		return bson.Missing, err
	}
	from, to := d.inputs[first], d.inputs[last]
	if from.IsNullish() || to.IsNullish() {
		return bson.Null, nil
	}
	if from.Type.Rank() != to.Type.Rank() || !from.IsNumber() && from.Type != bson.TypeDate {
		return bson.Missing, errcode.New(errcode.TypeMismatch, "$derivative cannot subtract %s from %s", from.Type, to.Type)
	}
	run := span(d.positions[first], d.positions[last])
	if !run.Truthy() {
		return bson.Null, nil
	}
	slope := number.Divide(span(from, to), run)
	if d.unit != 0 {
		slope = multiply(slope, bson.Int64(d.unit))
	}
	return slope, nil
}
