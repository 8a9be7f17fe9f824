package vitesskv

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// maxWriteBytes bounds the rows of one statement, and the statements of one round trip. In
// hexadecimal they are twice that, and either may be passed by one more.
const maxWriteBytes = 2 << 20

// attempt tries once to commit a group. It returns the commits whose conditions do not hold, and
// then nothing is written. So it is after any error but [kv.ErrUnknownOutcome].
func (s *Store) attempt(group []*commit) (losers map[*commit]bool, err error) {
	s.noteIfNeeded(group...)
	steps := group[0].steps
	if len(group) > 1 {
		steps = nil
		for _, c := range group {
			steps = append(steps, c.steps...)
		}
		slices.SortFunc(steps, lockOrder)
	}
	if !slices.ContainsFunc(group, (*commit).isNoted) {
		if q, mustMatch := s.loneStatement(steps, timely(group)); q != nil {
			if slices.ContainsFunc(group, (*commit).isLate) {
				return nil, errLate
			}
			matched, err := s.writeAlone(q, steps)
			if err == nil && mustMatch && !matched {
				losers = map[*commit]bool{group[0]: true}
			}
			return losers, err
		}
	}
	return s.transact(group, steps)
}

var (
	errLate      = errors.New("a commit missed its deadline")
	errNeedsNote = errors.New("the change feed started during a commit")
)

// timely returns an expression that is true, or fails its statement if that reaches MySQL well
// after the group's deadlines, or too late to go without notes: the process may be paused between
// its own check and sending, and vtgate holds statements during a failover.
// A transaction needs none, since a tablet ends it 30 s after its BEGIN.
func timely(group []*commit) statement {
	const skew = 5 * time.Second
	var limits []time.Time
	for _, c := range group {
		if !c.deadline.IsZero() {
			limits = append(limits, c.deadline.Add(skew))
		}
		if c.unnoted != nil {
			limits = append(limits, c.quietUntil)
		}
	}
	if len(limits) == 0 {
		return nil
	}
	return statement("~0+(" + shardMicroseconds + ">").number(uint64(slices.MinFunc(limits, time.Time.Compare).UnixMicro())).text(")")
}

func unknownOutcome(cause error) error {
	return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, brief(cause))
}

// loneStatement returns the statement that does all the steps by itself, if there is one.
func (s *Store) loneStatement(steps []step, guard statement) (q statement, mustMatch bool) {
	first := &steps[0]
	if len(steps) == 1 && first.action != check && first.guarded && first.want != kv.Absent {
		q = q.text("DELETE FROM ").text(s.table)
		if first.action == set {
			q = q[:0].text("UPDATE ").text(s.table).text(" SET ver=").number(uint64(first.owner.version))
			q = q.text(",v=").bytes(first.tag, first.payload)
		}
		return q.whereKeys([]kv.Key{first.key}).text(" AND ver=").number(uint64(first.want)).and(guard), true
	}
	if !s.shardOf(first.key.Token).holds(steps[len(steps)-1].key.Token) {
		return nil, false
	}
	for _, form := range writeForms {
		if !slices.ContainsFunc(steps, func(st step) bool { return !form.takes(&st) || needsLock(&st) }) {
			if parts := slices.Collect(pick(steps, form.takes)); len(parts) == 1 {
				return form.write(s, q, parts[0], guard), false
			}
		}
	}
	return nil, false
}

func (s *Store) writeAlone(q statement, steps []step) (matched bool, err error) {
	result, err := s.execOnce(context.Background(), s.db, q)
	if err != nil {
		if codeOf(err) != codeDuplicate && !isPermanent(err) && (!hadNoEffect(err) || codeOf(err) != 0 && s.mayHaveSplit(steps)) {
			err = unknownOutcome(err)
		}
		return false, err
	}
	count, _ := result.RowsAffected() // the driver has it at hand, and never fails
	return count > 0, nil
}

// mayHaveSplit reports whether a reshard may have put steps on several shards. vtgate then commits
// their statement in two phases, and a refusal can come from the second.
func (s *Store) mayHaveSplit(steps []step) bool {
	first, last := steps[0].key.Token, steps[len(steps)-1].key.Token
	return first != last && (s.loadShards(s.ctx) != nil || !s.shardOf(first).holds(last))
}

// needsLock reports whether a condition is checked by reading its row. An insert checks its own,
// which spares it a lock on the gap.
func needsLock(st *step) bool { return st.guarded && !st.inserts() }

// form is a kind of statement, and the steps that it serves.
type form struct {
	takes func(*step) bool
	write func(s *Store, q statement, steps []*step, guard statement) statement
}

var lockForms = []form{
	{func(st *step) bool { return needsLock(st) && st.action == check }, locking(" FOR SHARE")},
	{func(st *step) bool { return needsLock(st) && st.action != check }, locking(" FOR UPDATE")},
}

var writeForms = []form{
	{(*step).inserts, inserting("")},
	{func(st *step) bool { return st.action == set && !st.inserts() }, inserting(" ON DUPLICATE KEY UPDATE ver=VALUES(ver),v=VALUES(v)")},
	{func(st *step) bool { return st.action == remove }, func(s *Store, q statement, steps []*step, guard statement) statement {
		return q.text("DELETE FROM ").text(s.table).whereKeys(keysOf(steps)).and(guard)
	}},
}

func locking(mode string) func(*Store, statement, []*step, statement) statement {
	return func(s *Store, q statement, steps []*step, _ statement) statement {
		// On a small table MySQL would rather read, and so lock, every row.
		return q.text("SELECT space,p,k,ver,0,NULL FROM ").text(s.table).text(" FORCE INDEX (PRIMARY)").whereKeys(keysOf(steps)).text(mode)
	}
}

func inserting(ending string) func(*Store, statement, []*step, statement) statement {
	return func(s *Store, q statement, steps []*step, guard statement) statement {
		q = q.text("INSERT INTO ").text(s.table).text(" (space,p,k,ver,v) VALUES ")
		for i, st := range steps {
			if q = q.comma(i).text("(").columns(st.key).text(","); i == 0 && guard != nil {
				q = q.text("IF(").text(string(guard)).text(",").number(uint64(st.owner.version)).text(",0)")
			} else {
				q = q.number(uint64(st.owner.version))
			}
			q = q.text(",").bytes(st.tag, st.payload).text(")")
		}
		return q.text(ending)
	}
}

func keysOf(steps []*step) []kv.Key {
	keys := make([]kv.Key, len(steps))
	for i, st := range steps {
		keys[i] = st.key
	}
	return keys
}

// pick yields the steps that a form takes, as many at a time as one statement may hold.
func pick(steps []step, takes func(*step) bool) iter.Seq[[]*step] {
	return func(yield func([]*step) bool) {
		var part []*step
		bytes := 0
		for i := range steps {
			if !takes(&steps[i]) {
				continue
			}
			if part, bytes = append(part, &steps[i]), bytes+steps[i].size(); len(part) == maxKeys || bytes >= maxWriteBytes {
				if !yield(part) {
					return
				}
				part, bytes = nil, 0
			}
		}
		if len(part) > 0 {
			yield(part)
		}
	}
}

// transaction sends statements in as few round trips as their size allows.
type transaction struct {
	store   *Store
	conn    session
	pending statement
	locked  []row
	err     error
}

// add queues the statements for some steps, shard by shard.
func (t *transaction) add(steps []step) {
	for len(steps) > 0 && t.err == nil {
		shard := t.store.shardOf(steps[0].key.Token)
		count := slices.IndexFunc(steps, func(st step) bool { return !shard.holds(st.key.Token) })
		if count < 0 {
			count = len(steps)
		}
		for _, form := range slices.Concat(lockForms, writeForms) {
			for part := range pick(steps[:count], form.takes) {
				t.queue(func(q statement) statement { return form.write(t.store, q, part, nil) })
			}
		}
		steps = steps[count:]
	}
}

func (t *transaction) queue(write func(statement) statement) {
	if len(t.pending) > 0 {
		t.pending = t.pending.text(";")
	}
	if t.pending = write(t.pending); len(t.pending) >= 2*maxWriteBytes {
		t.flush()
	}
}

func (t *transaction) flush() {
	if len(t.pending) > 0 && t.err == nil {
		var rows []row
		rows, t.err = t.store.queryOnce(context.Background(), t.conn, t.pending)
		t.locked = append(t.locked, rows...)
	}
	t.pending = t.pending[:0]
}

// transact writes before it has seen what it locked, and rolls back if that was not as required.
// COMMIT goes alone, so that every other error is known to have left nothing behind.
func (s *Store) transact(group []*commit, steps []step) (losers map[*commit]bool, err error) {
	conn, err := s.db.Conn(s.ctx)
	if err != nil {
		return nil, err
	}
	open := true
	defer func() { s.release(conn, open) }()
	t := transaction{store: s, conn: conn, pending: statement("BEGIN")}
	t.add(steps)
	noted := slices.IndexFunc(group, (*commit).isNoted)
	if noted >= 0 {
		t.queue(func(q statement) statement { return append(q, s.selectInbox(group[noted].token())...) })
	}
	if t.flush(); t.err != nil {
		return nil, t.err
	}
	var inbox kv.Space
	if noted >= 0 {
		inbox = t.locked[len(t.locked)-1].key.Space
	}
	if losers = failedConditions(steps, t.locked); len(losers) > 0 {
		return losers, nil
	}
	notes := s.noteSteps(group, inbox)
	if len(notes) == 0 && !slices.ContainsFunc(steps, func(st step) bool { return st.action != check }) {
		return nil, nil
	}
	t.add(notes)
	if t.flush(); t.err != nil {
		return nil, t.err
	}
	if s.noteIfNeeded(group...) {
		return nil, errNeedsNote
	}
	if slices.ContainsFunc(group, (*commit).isLate) {
		return nil, errLate
	}
	if len(notes) > 0 {
		defer s.feed.wakeSequencer()
	}
	if _, err := s.execOnce(context.Background(), conn, statement("COMMIT")); err != nil {
		return nil, unknownOutcome(err)
	}
	open = false
	return nil, nil
}

func failedConditions(steps []step, locked []row) (losers map[*commit]bool) {
	sortRows(locked)
	for i := range steps {
		if st := &steps[i]; needsLock(st) && findRow(locked, st.key).version != st.want {
			if losers == nil {
				losers = map[*commit]bool{}
			}
			losers[st.owner] = true
		}
	}
	return losers
}
