package cell

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// current is the newest versions of the columns that an update has read.
type current struct {
	row Row
	// floor is the least timestamp of a change that is to follow what was read.
	floor int64
}

func (c *current) get(column Column) (cell Cell, found bool) {
	at, found := slices.BinarySearchFunc(c.row.cells, column, func(ref cellRef, column Column) int {
		cell := ref.in(c.row.data)
		return compareColumns(Column{cell.Family(), cell.Qualifier()}, column)
	})
	if found {
		cell = c.row.Cell(at)
	}
	return cell, found
}

func compareColumns(a, b Column) int {
	return cmp.Or(bytes.Compare(a.Family, b.Family), bytes.Compare(a.Qualifier, b.Qualifier))
}

// update reads some columns of a row, and commits the changes that decide makes of them, if the row
// has not changed in between. It gives the changes their timestamps. Decide may run again.
func (e *Engine) update(ctx context.Context, table string, row []byte, columns []Column, decide func(*current) ([]Change, error)) error {
	held, err := e.lease(ctx, table)
	if err != nil {
		return err
	}
	defer held.Release()
	t, w := held.Value, newWriter()
	defer w.release(&e.locks)
	if _, err := t.check(&Mutation{Row: row}); err != nil {
		return err
	}
	for _, column := range columns {
		if err := t.checkChange(&Change{Column: column}); err != nil {
			return err
		}
	}
	if err := w.lock(ctx, &e.locks, t.rowKey(row)); err != nil {
		return err
	}
	for {
		err := e.tryUpdate(ctx, held, w, row, columns, decide)
		if !errors.Is(err, kv.ErrConflict) {
			return err
		} else if err := ctx.Err(); err != nil {
			return err
		}
		w.reset()
	}
}

func (e *Engine) tryUpdate(ctx context.Context, held *lease, w *writer, row []byte, columns []Column, decide func(*current) ([]Change, error)) error {
	t := held.Value
	if e.node != nil {
		guard := t.rowKey(row)
		version, err := e.claim(ctx, held, guard)
		if err != nil {
			return err
		}
		w.batch.Require(guard, version)
		w.batch.Set(guard, nil)
	}
	result, r := NewResult(), newReader()
	defer result.Release()
	defer r.release()
	if err := e.get(ctx, t, r, [][]byte{row}, &Query{Columns: columns}, result); err != nil {
		return err
	}
	var read current
	if result.Len() > 0 {
		read.row = result.Row(0)
	}
	changes, err := decide(&read)
	if err != nil || len(changes) == 0 {
		return err
	}
	m := []Mutation{{Row: row, Changes: changes}}
	if _, err := t.check(&m[0]); err != nil {
		return err
	}
	w.setTime(e.stamp(m))
	for i := range changes {
		c := &changes[i]
		if c.Timestamp == Latest {
			// HBase puts a counter's version after the last. At this speed that would outrun the clock.
			old, _ := read.get(c.Column)
			if c.Timestamp = max(w.at, read.floor, old.Timestamp); c.Kind == Put {
				c.Timestamp = max(c.Timestamp, r.lastMarker+1)
			}
		} else if c.Kind != DeleteVersion {
			continue
		}
		// The row's next write must follow this one, unless that would take its timestamp far from the clock.
		if c.Timestamp <= r.now+maxSkewMillis+1 {
			e.stamps.note(row, c.Timestamp, c.Kind != Put)
		}
	}
	w.stage(t, &m[0])
	if err = e.send(ctx, held, w); err == nil {
		e.sampleOrder(t, m)
		e.sampleWrites(t, m)
	}
	return err
}

// claim returns the version of a row's guard, which it makes if there is none. Blind writers delete
// the guard, and so leave nothing behind. An absent guard would not show that one had come by.
func (e *Engine) claim(ctx context.Context, held *lease, guard kv.Key) (kv.Version, error) {
	for {
		item, err := e.store.Get(ctx, guard)
		if err != nil || item.Exists() {
			return item.Version, err
		}
		var batch kv.Batch
		batch.Set(guard, nil)
		// The update has written nothing yet, whatever becomes of this.
		if err := e.commit(ctx, held, &batch); errors.Is(err, kv.ErrUnknownOutcome) {
			return 0, kv.ErrRetryable
		} else if err != nil {
			return 0, err
		}
	}
}

// Operand is what is added to a column.
type Operand struct {
	Column
	// Value is bytes to append, or a counter's step as [Counter] encodes it.
	Value []byte
}

// Counter returns the stored form of a number.
func Counter(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// Increment adds to counters atomically, and returns the puts that it made, in the order of columns.
// A column that is missing counts as 0.
func (e *Engine) Increment(ctx context.Context, table string, row []byte, steps []Operand) ([]Change, error) {
	return e.combine(ctx, table, row, steps, func(old, step []byte, found bool) ([]byte, error) {
		if !found {
			old = make([]byte, 8)
		}
		for _, value := range [][]byte{old, step} {
			if len(value) != 8 {
				return nil, failure(ErrNotCounter, "it's %d bytes wide", len(value))
			}
		}
		return Counter(int64(binary.BigEndian.Uint64(old) + binary.BigEndian.Uint64(step))), nil
	})
}

// Append adds to the ends of values atomically, and returns the puts that it made, in the order of columns.
func (e *Engine) Append(ctx context.Context, table string, row []byte, suffixes []Operand) ([]Change, error) {
	return e.combine(ctx, table, row, suffixes, func(old, suffix []byte, _ bool) ([]byte, error) {
		return slices.Concat(old, suffix), nil
	})
}

// combine takes the last operand of a column that is named twice.
func (e *Engine) combine(ctx context.Context, table string, row []byte, operands []Operand,
	join func(old, operand []byte, found bool) ([]byte, error),
) (puts []Change, err error) {
	if len(operands) == 0 {
		return nil, failure(ErrInvalid, "no columns are given")
	}
	operands = slices.Clone(operands)
	slices.Reverse(operands)
	slices.SortStableFunc(operands, func(a, b Operand) int { return compareColumns(a.Column, b.Column) })
	operands = slices.CompactFunc(operands, func(a, b Operand) bool { return compareColumns(a.Column, b.Column) == 0 })
	columns := make([]Column, len(operands))
	for i := range operands {
		columns[i] = operands[i].Column
	}
	err = e.update(ctx, table, row, columns, func(read *current) ([]Change, error) {
		puts = puts[:0]
		for _, operand := range operands {
			old, found := read.get(operand.Column)
			value, err := join(old.Value, operand.Value, found)
			if err != nil {
				return nil, err
			}
			puts = append(puts, Change{Put, operand.Column, value, Latest})
		}
		return puts, nil
	})
	return puts, err
}

// CheckAndWrite applies a mutation if a column of its row has a value, and reports whether it had.
// An empty value also matches a column that is missing.
func (e *Engine) CheckAndWrite(ctx context.Context, table string, column Column, value []byte, m Mutation) (matched bool, err error) {
	columns := []Column{column}
	for _, c := range m.Changes {
		if c.Qualifier != nil {
			columns = append(columns, c.Column)
		}
	}
	err = e.update(ctx, table, m.Row, columns, func(read *current) (changes []Change, _ error) {
		checked, _ := read.get(column)
		if matched = bytes.Equal(checked.Value, value); !matched {
			return nil, nil
		}
		read.floor = max(read.floor, checked.Timestamp)
		for _, c := range m.Changes {
			if c.Kind == DeleteVersion && c.Timestamp == Latest {
				newest, found := read.get(c.Column)
				if c.Timestamp = newest.Timestamp; !found {
					continue
				}
			}
			changes = append(changes, c)
		}
		return changes, nil
	})
	return matched, err
}
