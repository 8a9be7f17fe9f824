package tables

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/sql/source"
)

// copier makes the rows of a table into those of its successor.
type copier struct {
	*alteration
	// changed are the successor's columns that are stored otherwise than they were, with what they were.
	changed [][2]*column
}

func (a *alteration) copy(ctx context.Context) error {
	c := &copier{alteration: a}
	for _, to := range a.next.Columns {
		if from := a.stored.ColumnByID(to.ID); from != nil && (to.InPrimaryKey() || from.InPrimaryKey() || to.Declared != from.Declared) {
			c.changed = append(c.changed, [2]*column{newColumn(from), newColumn(to)})
		}
	}
	err := a.model.engine.Copy(ctx, a.stored, a.next, c.convert)
	if cause, ok := errors.AsType[*rows.DuplicateError](err); ok {
		return duplicateError(cause)
	}
	return translate(err, source.ErrBadValue)
}

// convert keeps each cell's timestamp and expiry.
func (c *copier) convert(into *schema.Table, row *rows.Row) (m rows.Mutation, err error) {
	cells := row.AppendCells(nil, false)
	// A column that leaves the key takes the times of the marker, or else of the first value.
	var marker rows.Cell
	if len(cells) > 0 {
		marker = rows.Cell{Slot: record.MarkerSlot, Value: []byte{}, Timestamp: cells[0].Timestamp, Expires: cells[0].Expires, State: cells[0].State}
	}
	if row.First {
		cells = row.AppendCells(cells, true)
	}
	k := make(key, len(keyColumns(into)))
	for _, pair := range c.changed {
		from, to := pair[0], pair[1]
		value := bytes.Clone(row.Value(from.Column))
		if to.Declared != from.Declared {
			if value, err = to.convert(from, value); err != nil {
				return m, err
			}
		}
		cell, isOld := marker, func(cell rows.Cell) bool { return cell.Slot == record.SlotOf(to.ID) }
		at := slices.IndexFunc(cells, isOld)
		if at >= 0 {
			cell = cells[at]
		}
		cell.Slot, cell.Path, cell.Value = record.SlotOf(to.ID), nil, value
		if cells = slices.DeleteFunc(cells, isOld); to.InPrimaryKey() {
			k[to.Ordinal] = value
		} else if value != nil && (at >= 0 || from.InPrimaryKey()) {
			cells = append(cells, cell)
		}
	}
	if into.HiddenKey && !c.stored.HiddenKey {
		k = c.model.newKey(into)
	}
	if len(cells) == 0 && !row.StaticOnly {
		cells = append(cells, marker)
	}
	m, err = k.mutation(into)
	m.Cells, m.Expect = cells, rows.Absent
	return m, err
}
