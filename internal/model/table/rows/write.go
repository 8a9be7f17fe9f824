package rows

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// A target is a key that a commit works on: a row, a static row, or with a suffix of pendingKind,
// a partition as a whole.
type target struct {
	table     *schema.Table
	key       kv.Key
	prefixLen int
	// mutation is nil for a row that is only to lose what is deleted or expired.
	mutation *Mutation
	order    int
}

func (t *target) prefix() []byte { return t.key.Bytes[:t.prefixLen] }

func (t *target) suffix() []byte { return t.key.Bytes[t.prefixLen:] }

// writer is the working memory of one commit.
type writer struct {
	store *Store
	ctx   context.Context
	write *Write
	// from has the rows, and newest the claims. Both are the store, unless there is a share to stage in.
	from, newest kv.Reader
	share        *Share
	clock        time.Time // of this attempt
	// serial is the timestamp of a conditional write.
	serial int64

	targets []target
	plans   arena // lasts for all attempts

	partitions []partitionState
	rows       []rowState
	keys       []kv.Key
	items      []kv.Item
	batch      kv.Batch
	notes      []note  // in the batch
	marks      []marks // likewise
	arena      arena

	builder       changeBuilder
	deriver       deriver
	claimer       claimer
	analyzer      analyzer
	values        rowValues
	old, merged   record.Row
	visible       []Cell
	before, after []derived
}

var writers = sync.Pool{New: func() any {
	w := new(writer)
	w.builder.arena, w.deriver.arena, w.claimer.arena = &w.arena, &w.arena, &w.arena
	return w
}}

func (s *Store) newWriter(ctx context.Context, write *Write) *writer {
	w := writers.Get().(*writer)
	w.store, w.ctx, w.write, w.from, w.newest = s, ctx, write, s.kv, s.kv
	return w
}

func (w *writer) release() {
	if max(cap(w.targets), cap(w.batch.Writes), cap(w.merged.Cells), cap(w.old.Cells), cap(w.builder.changes), cap(w.analyzer.terms)) > maxKeptItems {
		return
	}
	clear(w.targets)
	w.store, w.ctx, w.write, w.targets = nil, nil, nil, w.targets[:0]
	w.from, w.newest, w.share = nil, nil, nil
	w.claimer.reset()
	w.batch.Reset()
	w.plans.reset()
	writers.Put(w)
}

// Write commits w, and reports whether its condition held. The commit is not synced.
func (s *Store) Write(ctx context.Context, write *Write) (applied bool, err error) {
	w := s.newWriter(ctx, write)
	defer w.release()
	for i := range write.Mutations {
		if err := w.plan(&write.Mutations[i]); err != nil {
			return false, err
		}
	}
	if applied, err = w.commit(); errors.Is(err, kv.ErrTooLarge) {
		return false, cqlerr.Invalid("The write is too large: with its indexes and views, a commit may have %d MiB", kv.MaxBatchBytes>>20)
	}
	if duplicate, ok := errors.AsType[*DuplicateError](err); ok {
		return false, cqlerr.Invalid("%s", duplicate)
	}
	if applied {
		for i := range w.partitions {
			if p := &w.partitions[i]; p.deletesRanges() {
				s.purgeAfterWrite(ctx, p.table, p.token, p.prefix)
			}
		}
		for i := range write.Mutations {
			s.sample(&write.Mutations[i]).record()
		}
	}
	return applied, err
}

// plan adds a mutation's targets.
func (w *writer) plan(m *Mutation) error {
	table, token := m.Table, tokenOf(m.Partition)
	if table.Successor != nil {
		return cqlerr.New(cqlerr.CodeOverloaded, "Table %s.%s takes no writes while ALTER TABLE copies it", table.Keyspace, table.Name)
	}
	if table.Constrained && m.Kind == Update {
		if err := checkForms(m); err != nil {
			return err
		}
	}
	prefix := w.plans.keep(appendPrefix(w.plans.tail(), m.Partition))
	add := func(key []byte) {
		w.targets = append(w.targets, target{table, kv.Key{Space: table.Rows, Token: token, Bytes: key}, len(prefix), m, len(w.targets)})
	}
	if len(table.Clustering) > 0 && (m.Kind == DeleteRange || m.Kind == DeletePartition) {
		add(w.plans.join(prefix, pendingKind))
		if len(table.Views) == 0 {
			return nil
		}
		// Views should lose the rows in this very commit, as far as one can hold them.
		r := w.rangeOf(m)
		_, err := w.addStored(table, kv.Range(table.Rows, token, w.plans.join(prefix, r.Start...), w.plans.join(prefix, r.End...)), nil)
		return err
	}
	static, regular := false, m.Marker || m.Kind != Update
	for i := range m.Ops {
		if m.Ops[i].Column.Kind == schema.Static {
			static = true
		} else {
			regular = true
		}
	}
	for i := range m.Cells {
		if staticColumn(columnOf(table, &m.Cells[i])) {
			static = true
		} else {
			regular = true
		}
	}
	if static {
		add(w.plans.join(prefix, staticKind))
	}
	if regular {
		add(w.plans.keep(appendSuffix(append(w.plans.tail(), prefix...), table, m.Clustering[:len(table.Clustering)])))
	}
	return nil
}

// columnOf returns nil for a marker.
func columnOf(table *schema.Table, cell *Cell) *schema.Column {
	if id, ok := cell.Slot.Column(); ok {
		return table.ColumnByID(id)
	}
	return nil
}

func staticColumn(column *schema.Column) bool { return column != nil && column.Kind == schema.Static }

// rangeOf returns what a range or partition delete covers, without its times.
func (w *writer) rangeOf(m *Mutation) record.Range {
	if m.Kind == DeletePartition {
		return record.Range{Start: staticSuffix, End: rowsEnd}
	}
	start := w.plans.keep(appendBound(w.plans.tail(), m.Table, &m.Slice.Start, false))
	return record.Range{Start: start, End: w.plans.keep(appendBound(w.plans.tail(), m.Table, &m.Slice.End, true))}
}

// The most rows, and bytes of them, that one commit takes on without being asked for them by name.
const (
	pageRows  = 512
	pageBytes = 4 << 20
)

// rowTest says whether a stored row is to be rewritten.
type rowTest func(w *writer, key kv.Key, row *record.Row) bool

// addStored adds as targets the stored rows of a span for which wanted, if any, is true. After a page
// of them, or some pages of others, it returns the last key that it saw. At the end it returns none.
func (w *writer) addStored(table *schema.Table, keys kv.Span, wanted rowTest) (last *kv.Key, err error) {
	const seenPerPage = 16 * pageRows
	seen, size := 0, 0
	for pair, err := range w.store.kv.Scan(w.ctx, keys) {
		if err != nil {
			return nil, err
		}
		n := prefixLen(pair.Key.Bytes)
		add := pair.Key.Bytes[n] != pendingKind
		if add && wanted != nil {
			if err := w.old.Decode(pair.Value); err != nil {
				return nil, err
			}
			add = wanted(w, pair.Key, &w.old)
		}
		if add {
			key := kv.Key{Space: table.Rows, Token: pair.Key.Token, Bytes: w.plans.clone(pair.Key.Bytes)}
			w.targets = append(w.targets, target{table: table, key: key, prefixLen: n, order: len(w.targets)})
			size += len(key.Bytes) + len(pair.Value)
		}
		if seen++; len(w.targets) >= pageRows || size >= pageBytes || seen == seenPerPage {
			key := pair.Key.Clone()
			return &key, nil
		}
	}
	return nil, nil
}

// commit locks the targets in order, and tries until no precondition fails. Any other failure is
// returned: after an unknown outcome, a second try could add to a counter or a list twice.
func (w *writer) commit() (applied bool, err error) {
	w.sortTargets()
	locked := 0
	defer func() { w.unlock(w.targets[:locked]) }()
	for ; locked < len(w.targets); locked++ {
		if startsRun(w.targets, locked) {
			if err := w.store.locks.Lock(w.ctx, w.targets[locked].key); err != nil {
				return false, err
			}
		}
	}
	for {
		if applied, err = w.attempt(); !errors.Is(err, kv.ErrConflict) {
			return applied && err == nil, err
		}
		if err := w.ctx.Err(); err != nil {
			return false, err
		}
	}
}

func (w *writer) sortTargets() {
	if len(w.targets) > 1 {
		slices.SortFunc(w.targets, func(a, b target) int { return cmp.Or(a.key.Compare(b.key), a.order-b.order) })
	}
	w.group()
}

func startsRun(targets []target, i int) bool {
	return i == 0 || !sameKey(targets[i-1].key, targets[i].key)
}

func (w *writer) unlock(targets []target) {
	for i := range targets {
		if startsRun(targets, i) {
			w.store.locks.Unlock(targets[i].key)
		}
	}
}

// group divides the sorted targets into partitions and rows.
func (w *writer) group() {
	w.partitions, w.rows = w.partitions[:0], w.rows[:0]
	var p *partitionState
	for start, end := 0, 0; start < len(w.targets); start = end {
		for end++; end < len(w.targets) && !startsRun(w.targets, end); {
			end++
		}
		t := &w.targets[start]
		if p == nil || p.table.Rows != t.key.Space || !bytes.Equal(p.prefix, t.prefix()) {
			p = grow(&w.partitions)
			*p = partitionState{table: t.table, token: t.key.Token, prefix: t.prefix()}
		}
		if t.suffix()[0] == pendingKind {
			p.deletes = w.targets[start:end]
		} else {
			*grow(&w.rows) = rowState{partition: len(w.partitions) - 1, targets: w.targets[start:end]}
		}
	}
}

func (w *writer) attempt() (applied bool, err error) {
	w.batch.Reset()
	w.batch.Frees = !slices.ContainsFunc(w.write.Mutations, Mutation.adds)
	w.arena.reset()
	w.claimer.reset()
	w.notes, w.marks, w.clock = w.notes[:0], w.marks[:0], w.store.now()
	if w.write.If != nil {
		if applied, err = w.decide(); err != nil {
			return false, err
		} else if !applied {
			return false, w.send() // which shows that all it read was so at one moment
		}
	}
	if err := w.load(); err != nil {
		return false, err
	}
	if w.write.If != nil {
		if err := w.followLoaded(); err != nil {
			return false, err
		}
	}
	for i := range w.partitions {
		if err := w.stageDeletes(&w.partitions[i]); err != nil {
			return false, err
		}
	}
	for i := range w.rows {
		if err := w.stageRow(&w.rows[i]); err != nil && err != errSkip {
			return false, err
		}
	}
	for i := range w.partitions {
		w.stageHeader(&w.partitions[i])
	}
	if err := w.claimer.stage(w.ctx, w.newest, &w.batch, w.clock.Unix()); err != nil {
		return false, err
	}
	return true, w.send()
}

func (w *writer) send() error {
	if w.batch.Empty() {
		return nil
	}
	if w.share != nil {
		return w.share.take(w)
	}
	_, err := w.store.kv.Commit(w.ctx, &w.batch)
	w.store.committed(w.notes, w.marks, w.clock.Unix(), err)
	return err
}

// committed takes the outcome of a commit that had these notes and marks.
func (s *Store) committed(notes []note, marks []marks, now int64, err error) {
	if err == nil {
		s.notes.remember(notes, now)
		s.packing.note(marks)
	} else if errors.Is(err, kv.ErrUnknownOutcome) {
		s.doubts.Add(1)
	}
}

func (w *writer) timestampOf(m *Mutation) int64 {
	switch {
	case w.write.If == nil:
		return m.Timestamp
	case m.Kind == DeleteRange || m.Kind == DeletePartition:
		return w.serial - 1 // as in Cassandra, so that one transaction can replace all the rows
	}
	return w.serial
}
