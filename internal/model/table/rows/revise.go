package rows

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// revise rewrites every row that lacks a new column's first value, or that retention hides.
func (s *Store) revise(ctx context.Context, table *schema.Table) error {
	rest := kv.Whole(table.Rows)
	_, err := s.inSteps(appendName(nil, table), table.Rows, func(table *schema.Table) (bool, error) {
		last, err := s.rewrite(ctx, table, rest, func(w *writer, key kv.Key, row *record.Row) bool {
			return w.isOutdated(table, key, row, row.Cells) || !isStatic(key) &&
				slices.ContainsFunc(table.Filling, func(c *schema.Column) bool { return lacks(row.Cells, c) })
		})
		if last != nil {
			rest = rest.After(*last)
		}
		return last == nil, err
	})
	if err != nil {
		return err
	}
	// A crash keeps the order of commits only within a token, so the rows must be durable before the definition.
	return s.kv.Sync(ctx)
}

func lacks(cells []Cell, column *schema.Column) bool {
	return len(record.Find(cells, record.SlotOf(column.ID))) == 0
}

// fill gives a row the first value of each new column that it has no cell of. That takes the times of
// the cell that will last longest, so it makes the row neither newer nor longer-lived.
func fill(table *schema.Table, cells []Cell) []Cell {
	var longest *Cell
	for i := range cells {
		cell := &cells[i]
		if cell.HasValue() && (longest == nil || longest.State == record.Expiring && (cell.State == record.Lasting || cell.Expires > longest.Expires)) {
			longest = cell
		}
	}
	if longest == nil {
		return cells
	}
	filled := Cell{Timestamp: longest.Timestamp, Expires: longest.Expires, State: longest.State}
	for _, column := range table.Filling {
		filled.Slot, filled.Value = record.SlotOf(column.ID), column.Fill
		at, found := slices.BinarySearchFunc(cells, filled.Slot, func(cell Cell, slot record.Slot) int { return int(cell.Slot) - int(slot) })
		if !found {
			cells = slices.Insert(cells, at, filled)
		}
	}
	return cells
}
