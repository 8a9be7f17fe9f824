package tables

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// rowsPerStage keeps the model's working memory small enough to be used again.
const rowsPerStage = 256

// writer is a table that is not a view.
type writer struct{ *relation }

func (w writer) Next(ctx context.Context, floor uint64) (uint64, error) {
	n, err := w.model.engine.Next(ctx, w.stored, floor)
	return n, translate(err, source.ErrBadValue)
}

// Pass moves the sequence past a number that a row was given, and uses up no other.
func (w writer) Pass(ctx context.Context, number uint64) error {
	return translate(w.model.engine.Pass(ctx, w.stored, number), source.ErrBadValue)
}

func (w writer) Insert(ctx context.Context, tx *kv.Joint, all []source.Row) error {
	mutations := make([]rows.Mutation, 0, min(len(all), rowsPerStage))
	ops := make([]rows.Op, 0, cap(mutations)*len(w.columns))
	for some := range slices.Chunk(all, rowsPerStage) {
		mutations, ops = mutations[:0], ops[:0]
		for _, row := range some {
			m, err := w.insertion(row, ops[len(ops):])
			if err != nil {
				return err
			}
			mutations, ops = append(mutations, m), ops[:len(ops)+len(m.Ops)]
		}
		err := w.model.engine.Stage(ctx, tx, w.stored, mutations)
		if _, duplicate := errors.AsType[*rows.DuplicateError](err); duplicate && len(some) > 1 {
			// The other row may be among these, and must be staged to be reported.
			for i := range mutations {
				if err = w.model.engine.Stage(ctx, tx, w.stored, mutations[i:i+1]); err != nil {
					break
				}
			}
		}
		if err != nil {
			return w.explain(ctx, tx, err)
		}
	}
	return nil
}

// insertion writes nothing for a NULL, so the partition keeps any static value that it has.
func (w writer) insertion(row source.Row, ops []rows.Op) (m rows.Mutation, err error) {
	k := make(key, len(w.key))
	for _, c := range w.columns {
		stored, err := c.encode(row[c.place])
		switch {
		case err != nil:
			return m, err
		case c.InPrimaryKey():
			k[c.Ordinal] = stored
		case stored != nil:
			ops = append(ops, rows.Op{Column: c.Column, Value: stored})
		}
	}
	if w.stored.HiddenKey && row[len(w.columns)] != nil {
		if k, err = decodeKey(w.stored, row[len(w.columns)]); err != nil {
			return m, err
		}
	} else if w.stored.HiddenKey {
		k = w.model.newKey(w.stored)
	}
	if w.hidden {
		row[len(w.columns)] = k.encode()
	}
	if m, err = k.mutation(w.stored); err != nil {
		return m, err
	}
	// A row of a compact table lasts as long as its values, if it has any.
	m.Ops, m.Expect, m.Marker = ops, rows.Absent, m.Clustering != nil && (!w.stored.Compact || len(ops) == 0)
	return m, w.checkStaticOnly(&m)
}

// checkStaticOnly lets a row lack its clustering values only if it has static values and no others.
func (w writer) checkStaticOnly(m *rows.Mutation) error {
	if m.Clustering == nil && (len(m.Ops)+len(m.Cells) == 0 ||
		slices.ContainsFunc(m.Ops, func(op rows.Op) bool { return op.Column.Kind != schema.Static })) {
		return w.key[len(w.stored.PartitionKey)].refuse("it is in the primary key, and can be NULL only in a row of static values alone")
	}
	return nil
}

// oldKey returns the key of a row that a scan gave. There a NULL stands for an empty value.
func (w writer) oldKey(old source.Row) (k key, err error) {
	if w.hidden {
		return decodeKey(w.stored, old[len(w.columns)])
	}
	k = make(key, len(w.key))
	for i, c := range w.key {
		if k[i], err = c.encode(old[c.place]); err != nil {
			return nil, err
		} else if k[i] == nil {
			k[i] = types.Empty
		}
	}
	return k, nil
}

func sameValue(a, b source.Value) bool {
	switch x := a.(type) {
	case []byte:
		y, ok := b.([]byte)
		return ok && bytes.Equal(x, y)
	case float64:
		y, ok := b.(float64)
		return ok && math.Float64bits(x) == math.Float64bits(y)
	case time.Time:
		y, ok := b.(time.Time)
		return ok && x.Equal(y)
	case *apd.Decimal:
		y, ok := b.(*apd.Decimal)
		return ok && x.CmpTotal(y) == 0
	}
	return a == b
}

func (w writer) Update(ctx context.Context, tx *kv.Joint, old, updated source.Row) error {
	from, err := w.oldKey(old)
	if err != nil {
		return err
	}
	var ops []rows.Op
	to, anyValue, anyRegular := slices.Clone(from), false, false
	for _, c := range w.columns {
		anyValue = anyValue || c.Kind == schema.Regular && updated[c.place] != nil
		if sameValue(old[c.place], updated[c.place]) {
			continue
		}
		stored, err := c.encode(updated[c.place])
		switch {
		case err != nil:
			return err
		case c.InPrimaryKey():
			to[c.Ordinal] = stored
		default:
			ops, anyRegular = append(ops, rows.Op{Column: c.Column, Value: stored}), anyRegular || c.Kind == schema.Regular
		}
	}
	m, err := to.mutation(w.stored)
	if m.Ops = ops; err != nil {
		return err
	}
	if !slices.EqualFunc(from, to, func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }) {
		return w.move(ctx, tx, from, m)
	}
	if len(ops) == 0 {
		return nil
	}
	// The marker keeps a row that is left with no value, and the time of its last write if that was of a NULL.
	// An empty collection is a NULL too.
	clears := slices.ContainsFunc(ops, func(op rows.Op) bool { return op.Column.Type.MultiCell() })
	byWrite := w.stored.Retention != nil && w.stored.Retention.Column == nil
	m.Expect, m.Marker = rows.Present, anyRegular && (!anyValue || clears && w.stored.Options.DefaultTTL == 0 || byWrite)
	if err := w.checkStaticOnly(&m); err != nil {
		return err
	}
	return w.stage(ctx, tx, m)
}

// move gives a row another key. The cells that are not set keep their bytes and their expiry.
func (w writer) move(ctx context.Context, tx *kv.Joint, from key, m rows.Mutation) error {
	removal, err := from.mutation(w.stored)
	if err != nil {
		return err
	}
	found, position := false, rows.PositionOf(w.stored, removal.Partition, removal.Clustering)
	err = w.model.engine.Read(ctx, tx, rows.QueryAt(w.stored, position), func(row *rows.Row) (rows.Step, error) {
		if found, m.Cells = true, row.AppendCells(nil, false); !bytes.Equal(m.Partition, removal.Partition) {
			m.Cells = row.AppendCells(m.Cells, true)
		}
		m.Marker = !row.Inserted() && !w.stored.Compact && m.Clustering != nil
		return rows.Stop, nil
	})
	if err != nil {
		return translate(err, source.ErrBadValue)
	}
	if !found {
		return w.remove(ctx, tx, removal) // which tells a row that has expired from one that is too new
	}
	if m.Clustering == nil && removal.Clustering != nil {
		return w.checkStaticOnly(&rows.Mutation{})
	}
	m.Cells = slices.DeleteFunc(m.Cells, func(cell rows.Cell) bool {
		return slices.ContainsFunc(m.Ops, func(op rows.Op) bool { return record.SlotOf(op.Column.ID) == cell.Slot })
	})
	m.Expect, removal.Kind, removal.Expect = rows.Absent, rows.DeleteRow, rows.Present
	switch {
	case removal.Clustering == nil:
		if err = w.checkStaticOnly(&m); err == nil || m.Clustering != nil {
			err = w.stage(ctx, tx, m)
		}
	case bytes.Equal(position, rows.PositionOf(w.stored, m.Partition, m.Clustering)): // as for 1.0 and 1.00
		if err = w.stage(ctx, tx, removal); err == nil {
			err = w.stage(ctx, tx, m)
		}
	default:
		err = w.stage(ctx, tx, removal, m)
	}
	if err != nil {
		return err
	}
	return w.clearLoneStatics(ctx, tx, removal)
}

func (w writer) Delete(ctx context.Context, tx *kv.Joint, old source.Row) error {
	k, err := w.oldKey(old)
	if err != nil {
		return err
	}
	m, err := k.mutation(w.stored)
	if err != nil {
		return err
	}
	return w.remove(ctx, tx, m)
}

func (w writer) remove(ctx context.Context, tx *kv.Joint, m rows.Mutation) error {
	if m.Kind, m.Expect = rows.DeleteRow, rows.Present; m.Clustering != nil {
		if err := w.stage(ctx, tx, m); err != nil {
			return err
		}
	}
	return w.clearLoneStatics(ctx, tx, m)
}

// clearLoneStatics takes a partition's static cells along with its last row, where CQL would show them as another.
// It looks past the removed row first, since rows are mostly deleted in order, and those before it are slow to pass.
func (w writer) clearLoneStatics(ctx context.Context, tx *kv.Joint, removed rows.Mutation) error {
	if len(w.stored.Static) == 0 {
		return nil
	}
	for _, slice := range []rows.Slice{{Start: rows.Bound{Values: removed.Clustering}}, {}} {
		alone := false
		q := &rows.Query{Table: w.stored, Partitions: [][]byte{removed.Partition}, Slices: []rows.Slice{slice}}
		err := w.model.engine.Read(ctx, tx, q, func(row *rows.Row) (rows.Step, error) {
			alone = row.StaticOnly
			return rows.Stop, nil
		})
		if err != nil || !alone {
			return translate(err, source.ErrBadValue)
		}
	}
	m := rows.Mutation{Table: w.stored, Partition: removed.Partition}
	for _, c := range w.stored.Static {
		m.Ops = append(m.Ops, rows.Op{Column: c, Kind: rows.Delete})
	}
	return w.stage(ctx, tx, m)
}

func (w writer) stage(ctx context.Context, tx *kv.Joint, mutations ...rows.Mutation) error {
	return w.explain(ctx, tx, w.model.engine.Stage(ctx, tx, w.stored, mutations))
}

// explain turns an error of the model's into the contract's.
func (w writer) explain(ctx context.Context, tx *kv.Joint, err error) error {
	cause, ok := errors.AsType[*rows.DuplicateError](err)
	if !ok {
		return translate(err, source.ErrBadValue)
	}
	places := make([]int, len(w.definition.Columns))
	for i := range places {
		places[i] = i
	}
	duplicate := duplicateError(cause)
	err = w.read(ctx, w.model.engine.Newest(tx), rows.QueryAt(w.stored, cause.Position), nil, places, func(row source.Row) bool {
		duplicate.Existing = slices.Clone(row)
		return false
	})
	switch {
	case err != nil:
		return err
	case duplicate.Existing == nil:
		return kv.ErrConflict // it has gone again
	}
	return duplicate
}

func duplicateError(cause *rows.DuplicateError) *source.DuplicateError {
	values := make([]string, len(cause.Values))
	for i, c := range cause.Columns() {
		own := newColumn(c)
		value, _ := own.decode(cause.Values[i]) // one that cannot be shown is left out
		values[i] = own.text(value)
	}
	duplicate := &source.DuplicateError{Index: source.PrimaryIndex, Key: strings.Join(values, "-")}
	if cause.Index != nil {
		duplicate.Index = cause.Index.Name
	}
	return duplicate
}
