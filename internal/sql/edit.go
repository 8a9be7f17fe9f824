//go:build gms_pure_go

package sql

import (
	"context"
	"errors"
	"slices"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	// A plain INSERT gives its source rows this many at a time, or this many bytes.
	insertRows  = 512
	insertBytes = 1 << 20
	// copyBatchAge keeps a copy's batch within the age that a store may allow a snapshot.
	copyBatchAge = 15 * time.Second
)

// writing is the part of a statement's state that its writes need.
type writing struct {
	editors []*editor
	// byRow says that the statement goes on after a duplicate key, so each row is written alone.
	byRow bool
	// joined says that it changes the tables of a join, and so may meet a row twice.
	joined bool
	// changed counts the rows that have been inserted, updated or deleted. Counted says that it is what the client is told.
	changed uint64
	counted bool
	// strict says that it fails if spoiled is set, which is when an expression has given NULL for want of an answer.
	strict  bool
	spoiled error
	// copies says that it may commit in batches.
	copies              bool
	batchBegan          time.Time
	batches             int
	rows, committedRows uint64
}

func (st *statement) beginWrites(ctx *gms.Context) (err error) {
	s := st.session
	if s.readOnly() {
		return errReadOnly
	}
	if !s.inTransaction() {
		return st.beginBatch(ctx)
	}
	if st.joint, err = s.joint(ctx); err == nil {
		st.joint.GuardReads(false)
		st.undo = st.joint.Mark()
	}
	return err
}

func (st *statement) beginBatch(ctx *gms.Context) error {
	joint, err := kv.BeginJoint(context.WithoutCancel(ctx.Context), st.engine.store)
	if err == nil {
		st.joint, st.own, st.batchBegan = joint, true, time.Now()
	}
	return err
}

// finishWrites stages what has been put off, and commits if the transaction is the statement's own.
func (st *statement) finishWrites(ctx *gms.Context) error {
	if err := st.session.state.spoiled(); err != nil {
		return err
	}
	for _, e := range st.editors {
		if err := e.flush(ctx); err != nil {
			return err
		}
		if finisher, ok := e.writer.(source.Finisher); ok {
			if err := finisher.FinishStatement(ctx, st.joint); err != nil {
				return err
			}
		}
	}
	if !st.own {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := st.joint.Commit(ctx)
	return err
}

// commitIfLarge ends a batch of a copy. Once the copy cannot be atomic, smaller batches take less memory.
func (st *statement) commitIfLarge(ctx *gms.Context) error {
	limit := st.engine.options.AtomicCopyBytes
	if st.batches > 0 {
		limit /= 8
	}
	if !st.copies || st.joint.Size() < limit && (st.engine.snapshots || time.Since(st.batchBegan) < copyBatchAge) {
		return nil
	}
	if err := st.finishWrites(ctx); err != nil {
		return err
	}
	st.batches, st.committedRows = st.batches+1, st.rows
	return st.beginBatch(ctx)
}

// editor writes a statement's changes to one table. The statement undoes them if it fails.
type editor struct {
	table  *table
	writer source.Writer
	// refusal is why the table cannot be written.
	refusal error

	pending      []source.Row
	pendingBytes int
	// existing is the row that the last insert collided with.
	existing source.Row
	// met and checks are for a join.
	met    map[string]bool
	checks []gms.Expression
}

func (t *table) edit() *editor {
	if t.editor == nil {
		e := &editor{table: t, refusal: t.statement.session.allow(t.db.name, t.name, Write)}
		if e.writer, _ = t.source.(source.Writer); e.writer == nil && e.refusal == nil {
			e.refusal = unsupported("changing the rows of %s", t)
		}
		t.editor, t.statement.editors = e, append(t.statement.editors, e)
	}
	return t.editor
}

func (t *table) Inserter(*gms.Context) gms.RowInserter { return t.edit() }
func (t *table) Replacer(*gms.Context) gms.RowReplacer { return t.edit() }
func (t *table) Updater(*gms.Context) gms.RowUpdater   { return t.edit() }
func (t *table) Deleter(*gms.Context) gms.RowDeleter   { return t.edit() }

func (e *editor) StatementBegin(*gms.Context)              {}
func (e *editor) DiscardChanges(*gms.Context, error) error { return nil }
func (e *editor) StatementComplete(*gms.Context) error     { return nil }
func (e *editor) Close(*gms.Context) error                 { return nil }

func (c *column) refuseIfDerived() error {
	if c.Derived {
		return failf(codeDerived, "The column '%s' is made from the rest of its row, and cannot be set", c.Name)
	}
	return nil
}

func (e *editor) Insert(ctx *gms.Context, values gms.Row) (err error) {
	row := make(source.Row, len(e.table.definition.Columns))
	for i := range e.table.columns {
		if c := &e.table.columns[i]; values[i] != nil {
			if err = c.refuseIfDerived(); err != nil {
				return err
			}
			if row[i], err = c.store(ctx, values[i]); err != nil {
				return err
			}
		}
	}
	return e.insert(ctx, row)
}

func (e *editor) insert(ctx *gms.Context, row source.Row) error {
	st := e.table.statement
	e.pending, e.pendingBytes = append(e.pending, row), e.pendingBytes+sizeOf(row...)
	if !st.byRow && len(e.pending) < insertRows && e.pendingBytes < insertBytes {
		return nil
	}
	if err := e.flush(ctx); err != nil {
		return e.duplicate(err)
	}
	return st.commitIfLarge(ctx)
}

func (e *editor) flush(ctx *gms.Context) error {
	st, rows := e.table.statement, e.pending
	if e.refusal != nil || len(rows) == 0 {
		return e.refusal
	}
	e.pending, e.pendingBytes = e.pending[:0], 0
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := e.writer.Insert(ctx, st.joint, rows); err != nil {
		return err
	}
	st.rows, st.changed = st.rows+uint64(len(rows)), st.changed+uint64(len(rows))
	return nil
}

// duplicate gives a duplicate key the form in which go-mysql-server ignores, replaces or updates it.
func (e *editor) duplicate(err error) error {
	found, ok := errors.AsType[*source.DuplicateError](err)
	if !ok || !e.table.statement.byRow || found.Existing == nil {
		return err
	}
	e.existing = found.Existing
	return gms.NewUniqueKeyErr(found.Key, found.Index == source.PrimaryIndex, e.table.values(found.Existing))
}

// original returns the source's form of a row that was scanned or collided with. The side of an outer join may have none.
func (e *editor) original(values gms.Row) source.Row {
	if !e.table.statement.rewrites {
		return e.existing
	}
	if o, ok := values[len(e.table.columns)].(*origin); ok {
		return o.row
	}
	return nil
}

func (e *editor) Update(ctx *gms.Context, before, after gms.Row) (err error) {
	st, old := e.table.statement, e.original(before)
	if e.refusal != nil || old == nil {
		return e.refusal
	}
	updated, changed := slices.Clone(old), false
	for i := range e.table.columns {
		c := &e.table.columns[i]
		if sameValue(ctx, c, before[i], after[i]) {
			continue
		}
		if err = c.refuseIfDerived(); err != nil {
			return err
		}
		if after[i] == nil && c.NotNull {
			return failf(codeNull, "Column '%s' cannot be null", c.Name)
		}
		if updated[i], err = c.store(ctx, after[i]); err != nil {
			return err
		}
		if n, ok := wholeNumber(after[i]); ok && n > 0 && c.declared.AutoIncrement {
			if _, err = e.table.GetNextAutoIncrementValue(ctx, n); err != nil {
				return err
			}
		}
		changed = true
	}
	if !changed {
		return nil
	}
	if st.joined {
		if e.metBefore(old) {
			return unsupported("changing one row of %s under two names", e.table)
		}
		if err := e.checkJoined(ctx, after); err != nil {
			return err
		}
	}
	if !st.byRow {
		st.changed++
		return e.writer.Update(ctx, st.joint, old, updated)
	}
	undo := st.joint.Mark()
	if err := e.writer.Update(ctx, st.joint, old, updated); err != nil {
		undo()
		return e.duplicate(err)
	}
	st.changed++
	return st.commitIfLarge(ctx)
}

func sameValue(ctx *gms.Context, c *column, a, b any) bool {
	if a == nil || b == nil || c.Kind == source.Text {
		return a == b
	}
	if text, ok := a.(jsonText); ok && text == b {
		return true
	}
	order, err := c.typ.Compare(ctx, a, b)
	return err == nil && order == 0
}

func (e *editor) Delete(ctx *gms.Context, values gms.Row) error {
	st, old := e.table.statement, e.original(values)
	if e.refusal != nil || old == nil {
		return e.refusal
	}
	if st.joined && e.metBefore(old) {
		return nil
	}
	st.changed++
	return e.writer.Delete(ctx, st.joint, old)
}

func (e *editor) metBefore(row source.Row) bool {
	if e.met == nil {
		e.met = map[string]bool{}
	}
	id := (&origin{row: row}).String()
	met := e.met[id]
	e.met[id] = true
	return met
}

// GetNextAutoIncrementValue takes a number, or with a value given moves the sequence past that.
func (t *table) GetNextAutoIncrementValue(ctx *gms.Context, given any) (_ uint64, err error) {
	sequencer, ok := t.source.(source.Sequencer)
	if !ok {
		return 0, unsupported("AUTO_INCREMENT in %s", t)
	}
	if err := t.edit().refusal; err != nil {
		return 0, err
	}
	floor := max(t.declared.AutoIncrement, 1)
	if given != nil {
		value, _, err := typeOfKind(source.Column{Kind: source.Uint}).Convert(ctx, given)
		if floor, _ = value.(uint64); err != nil || floor <= t.numbered {
			return floor, err
		}
		t.numbered = floor
		return floor, sequencer.Pass(ctx, floor)
	}
	t.numbered, err = sequencer.Next(ctx, floor)
	return t.numbered, err
}

// PeekNextAutoIncrementValue gives the floor that was declared, since a sequence cannot be read without moving it.
func (t *table) PeekNextAutoIncrementValue(*gms.Context) (uint64, error) {
	return max(t.declared.AutoIncrement, 1), nil
}

// AutoIncrementSetter is never called: Stele makes schema changes itself.
func (t *table) AutoIncrementSetter(*gms.Context) gms.AutoIncrementSetter { return nil }
