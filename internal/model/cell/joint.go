package cell

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

var (
	errAltered = fmt.Errorf("%w: an HBase table was altered", kv.ErrConflict)
	errWritten = fmt.Errorf("%w: an HBase column was written to", kv.ErrConflict)
)

// member is this model's share of a [kv.Joint]. A put makes a new key, which no precondition could name. So the
// commit takes the locks of its rows, and their guards among several nodes, and reads its columns again.
type member struct {
	engine *Engine
	joint  *kv.Joint
	// seen has each column as the snapshot has it. It outlasts an undo, as a precondition does.
	seen   map[columnID]sighting
	tables map[*Table]*lease // nil until Prepare
	writes []stagedWrite
	locks  *writer
}

type columnID struct {
	table                  *Table
	row, family, qualifier string
}

// sighting tells the states of a column apart.
type sighting struct {
	found     bool
	timestamp int64
	value     [sha256.Size]byte
	// topMarker and lastMarker are those of the reader.
	topMarker, lastMarker int64
}

type stagedWrite struct {
	columnID
	timestamp int64
	deleted   bool
	size      int
}

// look calls see, if it is set, with a column's newest version, or nil. Its bytes last for the call.
func (e *Engine) look(ctx context.Context, from kv.Reader, id columnID, see func(*Cell) error) (sighting, error) {
	result, r := NewResult(), newReader()
	defer result.Release()
	defer r.release()
	row := []byte(id.row)
	if err := r.plan(e, id.table, &Query{Columns: []Column{id.column()}}); err != nil {
		return sighting{}, err
	}
	r.begin(result, Limits{}, e.now().UnixMilli())
	r.mayPause, r.topMarker = false, -1
	r.aimAtRow(row)
	r.target = append(r.target, r.families[0].encoded...)
	if r.readRow(ctx, from, id.table, row); r.err != nil {
		return sighting{}, r.err
	}
	s := sighting{topMarker: r.topMarker, lastMarker: r.lastMarker}
	var newest *Cell
	if result.Len() > 0 {
		newest = new(result.Row(0).Cell(0))
		s.found, s.timestamp, s.value = true, newest.Timestamp, sha256.Sum256(newest.Value)
	}
	if see != nil {
		return s, see(newest)
	}
	return s, nil
}

func (id columnID) column() Column { return Column{[]byte(id.family), []byte(id.qualifier)} }

// Stage leaves in a Joint a put or a delete of one column, unless check refuses the column's newest version, which is
// nil if it has none. A timestamp of Latest follows all that the column has. A put that would be hidden is refused.
func (e *Engine) Stage(ctx context.Context, joint *kv.Joint, table string, row []byte, c Change, check func(*Cell) error) error {
	held, err := e.lease(ctx, table)
	if err != nil {
		return err
	}
	defer held.Release()
	t := held.Value
	id := columnID{t, string(row), string(c.Family), string(c.Qualifier)}
	c.Column = id.column() // never a whole family
	if _, err := t.check(&Mutation{Row: row, Changes: []Change{c}}); err != nil {
		return err
	}
	m := joint.Member("cell", func() kv.Member {
		return &member{engine: e, joint: joint, seen: map[columnID]sighting{}, tables: map[*Table]*lease{}}
	}).(*member)
	s, err := e.look(ctx, joint, id, check)
	if err != nil {
		return err
	}
	now := e.now().UnixMilli()
	if c.Timestamp == Latest {
		if c.Timestamp = max(now, s.timestamp); c.Kind == Put {
			c.Timestamp = max(c.Timestamp, s.lastMarker+1)
		}
	}
	at, _ := t.family(c.Family)
	if floor := max(s.timestamp, s.topMarker+1, oldest(t.Families[at].TTL, now)); c.Kind == Put && c.Timestamp < floor {
		return failure(ErrInvalid, "a newer version, a delete or the TTL would hide a cell at %d: its timestamp must be at least %d",
			c.Timestamp, floor)
	}
	w := newWriter()
	defer w.release(&e.locks)
	w.setTime(now)
	w.stage(t, &Mutation{Row: row, Changes: []Change{c}})
	if err := joint.Stage(ctx, &w.batch); err != nil {
		return err
	}
	if _, known := m.seen[id]; !known {
		m.seen[id], m.tables[t] = s, nil
	}
	m.writes = append(m.writes, stagedWrite{id, c.Timestamp, c.Kind != Put, w.batch.Size()})
	return nil
}

func (m *member) Mark() (undo func()) {
	before := len(m.writes)
	return func() { m.writes = m.writes[:before] }
}

func (m *member) Prepare(ctx context.Context) error {
	e := m.engine
	for t := range m.tables {
		held, err := e.lease(ctx, t.Name)
		if err != nil {
			return err
		}
		if m.tables[t] = held; held.Value != t {
			return errAltered
		}
	}
	rows := make([]kv.Key, 0, len(m.seen))
	for id := range m.seen {
		rows = append(rows, id.table.rowKey([]byte(id.row)))
	}
	slices.SortFunc(rows, kv.Key.Compare)
	rows = slices.CompactFunc(rows, func(a, b kv.Key) bool { return a.Compare(b) == 0 })
	m.locks = newWriter()
	for _, row := range rows {
		if err := m.locks.lock(ctx, &e.locks, row); err != nil {
			return err
		}
	}
	if e.node != nil && len(rows) > 0 {
		if err := m.guard(ctx, rows); err != nil {
			return err
		}
	}
	for id, before := range m.seen {
		s, err := e.look(ctx, e.store, id, nil)
		if err != nil {
			return err
		}
		// A sweep may have taken markers away.
		if s.found != before.found || s.timestamp != before.timestamp || s.value != before.value || s.topMarker > before.topMarker {
			return errWritten
		}
	}
	return nil
}

// guard makes the commit fail if another node writes to any of some rows from now on, and fails that node's updates.
func (m *member) guard(ctx context.Context, rows []kv.Key) error {
	var batch kv.Batch
	for _, row := range rows {
		batch.Set(row, nil)
	}
	at, err := m.engine.store.Commit(ctx, &batch)
	if errors.Is(err, kv.ErrUnknownOutcome) {
		m.outlast()
		return kv.ErrRetryable // nothing of the transaction's has been written
	} else if err != nil {
		return err
	}
	batch.Reset()
	for _, row := range rows {
		m.joint.Require(row, kv.Version(at))
		batch.Delete(row)
	}
	return m.joint.Stage(ctx, &batch)
}

func (m *member) outlast() {
	for _, held := range m.tables {
		if held != nil {
			held.OutlastCommit()
		}
	}
}

func (m *member) Finish(_ kv.Time, err error) {
	e, unknown := m.engine, errors.Is(err, kv.ErrUnknownOutcome)
	if unknown {
		m.outlast()
	}
	if err == nil || unknown {
		horizon := e.now().UnixMilli() + maxSkewMillis + 1
		for _, w := range m.writes {
			// The row's next write must follow this one, unless that would take its timestamp far from the clock.
			if w.timestamp <= horizon {
				e.stamps.note([]byte(w.row), w.timestamp, w.deleted)
			}
			t := e.usage.Target(w.table.UsageID())
			if weight := t.SampleWrite(w.size); weight > 0 {
				t.Write(weight, []byte(w.row), w.size)
			}
			if w.table.activity.written.Add(int64(w.size)); w.deleted {
				w.table.activity.erased.Store(true)
			}
		}
	}
	if m.locks != nil {
		m.locks.release(&e.locks)
	}
	for _, held := range m.tables {
		if held != nil {
			held.Release()
		}
	}
}
