package selector

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// MaxResultBytes is the most that the rows of one result may take. It is checked after each value.
const MaxResultBytes = 128 << 20

// maxKeptBytes is the largest copy of a group's first row that outlives an execution.
const maxKeptBytes = 64 << 10

var errTooLarge = cqlerr.Invalid("The result is larger than the limit of %d bytes: read it in pages", MaxResultBytes)

// source is a row that is being read, or a copy of one.
type source interface {
	Value(*schema.Column) []byte
	Element(column *schema.Column, key []byte) []byte
	Cells(*schema.Column) []rows.Cell
}

// Output evaluates a list for one execution. It may be used again after another Start.
type Output struct {
	list *List
	env  term.Env
	// now is in seconds since 1970.
	now int64
	row source

	first        copiedRow
	accumulators []term.Accumulator
}

// Start readies o for a list. Now is the time that TTLs are counted from, in seconds since 1970.
func (o *Output) Start(list *List, env *term.Env, now int64) {
	o.list, o.env, o.now = list, *env, now
	o.env.Row = o
}

// Finish lets go of what the execution gave to o.
func (o *Output) Finish() {
	o.list, o.env, o.row, o.accumulators = nil, term.Env{}, nil, o.accumulators[:0]
	if cap(o.first.bytes) > maxKeptBytes {
		o.first = copiedRow{}
	}
}

// AppendRow appends the result's row for one row that was read, in the form of a [stmt.Result]'s Data.
func (o *Output) AppendRow(dst []byte, row *rows.Row) ([]byte, error) {
	o.row = row
	return o.appendItems(dst)
}

// First returns the value of the list's first item.
func (o *Output) First(row *rows.Row) ([]byte, error) {
	o.row = row
	return o.list.items[0].term.Eval(&o.env)
}

// StartGroup starts a group whose first row is given, or is nil if there are no rows at all. It does not add the row.
func (o *Output) StartGroup(first *rows.Row) {
	o.first.copy(first, o.list)
	o.accumulators = o.accumulators[:0]
	for _, a := range o.list.aggregates {
		o.accumulators = append(o.accumulators, a.fn.New())
	}
}

// AddToGroup feeds a row to the aggregates.
func (o *Output) AddToGroup(row *rows.Row) error {
	o.row = row
	for i, a := range o.list.aggregates {
		var value []byte
		if a.arg != nil {
			var err error
			if value, err = a.arg.Eval(&o.env); err != nil {
				return err
			}
		}
		if err := o.accumulators[i].Add(value); err != nil {
			return err
		}
	}
	return nil
}

// AppendGroup is AppendRow for the group.
func (o *Output) AppendGroup(dst []byte) ([]byte, error) {
	o.row = &o.first
	return o.appendItems(dst)
}

func (o *Output) appendItems(dst []byte) ([]byte, error) {
	const lengthBytes = 4
	start := len(dst)
	if o.list.json {
		dst = append(dst, make([]byte, lengthBytes)...)
	}
	for i := range o.list.items {
		it := &o.list.items[i]
		var value []byte
		if it.column != nil {
			value = o.row.Value(it.column)
		} else {
			var err error
			if value, err = it.term.Eval(&o.env); err != nil {
				return dst[:start], err
			}
		}
		if o.list.json {
			dst = it.term.Type().AppendJSON(append(dst, it.jsonKey...), value)
		} else {
			dst = types.AppendValue(dst, value)
		}
		if len(dst) > MaxResultBytes {
			return dst[:start], errTooLarge
		} else if headroom.Short(len(dst)) {
			return dst[:start], headroom.ErrShort
		}
	}
	if o.list.json {
		dst = append(dst, '}')
		binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes))
	}
	return dst, nil
}

// copiedRow has the columns that a list reads, by ordinal.
type copiedRow struct {
	bytes  []byte
	values [][]byte
	cells  [][]rows.Cell
}

func (c *copiedRow) Value(column *schema.Column) []byte      { return c.values[column.Ordinal] }
func (c *copiedRow) Cells(column *schema.Column) []rows.Cell { return c.cells[column.Ordinal] }

func (c *copiedRow) Element(column *schema.Column, key []byte) []byte {
	return column.Type.Lookup(c.Value(column), key)
}

// copy keeps row, or a row of nulls if it is nil.
func (c *copiedRow) copy(row *rows.Row, list *List) {
	c.bytes = c.bytes[:0]
	for _, column := range list.Reads {
		for len(c.values) <= column.Ordinal {
			c.values, c.cells = append(c.values, nil), append(c.cells, nil)
		}
		var value []byte
		var cells []rows.Cell
		if row != nil {
			value = row.Value(column)
		}
		if len(value) > 0 {
			c.bytes = append(c.bytes, value...)
			value = slices.Clip(c.bytes[len(c.bytes)-len(value):])
		}
		if value != nil && list.readsCells && !column.InPrimaryKey() {
			for _, cell := range row.Cells(column) {
				cells = append(cells, rows.Cell{Path: bytes.Clone(cell.Path), Timestamp: cell.Timestamp, Expires: cell.Expires})
			}
		}
		c.values[column.Ordinal], c.cells[column.Ordinal] = value, cells
	}
}
