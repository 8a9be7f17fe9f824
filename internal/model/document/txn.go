package document

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
)

// TransactionLifetime is how long a transaction may stay open.
const TransactionLifetime = time.Minute

var (
	errWriteConflict = errcode.New(errcode.WriteConflict,
		"Write conflict: this operation conflicted with another. Please retry your operation or multi-document transaction.")
	errTransactionExpired  = errcode.New(errcode.TransactionExceededLifetimeLimitSeconds, "a transaction may stay open for at most %v", TransactionLifetime)
	errTransactionTooLarge = errcode.New(errcode.TransactionTooLarge, "a transaction may write at most %d bytes", kv.MaxBatchBytes)
)

// txn is a multi-document transaction. It reads a snapshot and buffers its writes, and the
// store validates them at commit.
//
// Applications also lean on when MongoDB reports a conflict: a write to a document works as a
// lock on it. So a txn holds the in-process lock of each key that it writes. Another
// transaction fails on it at once, and a plain write waits for the outcome.
type txn struct {
	engine  *Engine
	session *Session
	buffer  *kv.Txn
	start   kv.Time
	started time.Time

	locks  map[lockKey]struct{}
	leases map[Namespace]*catalog.Entry[*collection]
	// created has the collections that only this transaction sees until it commits.
	created map[Namespace]*collection
	// note is encoded as the writes come, which spares keeping every form of a document.
	note feed.Encoded
	// home is where the record of the commit goes: with the first write, or its database.
	home kv.Token
	// ended is for its cursors to see.
	ended atomic.Bool
}

type lockKey struct {
	space kv.Space
	token kv.Token
	bytes string
}

// Transaction makes op a statement of the transaction with this number, which start begins.
func (s *Session) Transaction(op *Op, number int64, start bool) error {
	switch {
	case number < s.number:
		return errTooOld(number, s.number)
	case start && number == s.number:
		return errcode.New(errcode.ConflictingOperationInProgress,
			"Cannot start a transaction with txnNumber %d, which this session has already used", number)
	case start:
		if err := s.begin(op.Env.Context, number); err != nil {
			return err
		}
	case number == s.number && s.state == stateCommitted:
		return errCommitted(number)
	case number > s.number || s.state != stateOpen:
		return errNoTransaction(number)
	}
	op.txn, op.reader, op.readAt = s.txn, s.txn.buffer, s.txn.start
	// Expiry cannot abort a transaction while a statement has the session.
	left := TransactionLifetime - s.engine.now().Sub(s.txn.started)
	op.Env.Context, s.endStatement = context.WithTimeoutCause(op.Env.Context, left, errTransactionExpired)
	return nil
}

func errNoTransaction(number int64) error {
	return errcode.New(errcode.NoSuchTransaction, "Transaction with { txnNumber: %d } has been aborted, or was never started.", number)
}

func errCommitted(number int64) error {
	return errcode.New(errcode.TransactionCommitted, "Transaction with { txnNumber: %d } has been committed.", number)
}

func (s *Session) begin(ctx context.Context, number int64) error {
	s.Abort()
	e := s.engine
	start := e.store.Now()
	buffer, err := kv.Begin(ctx, e.store)
	if err != nil {
		return err
	}
	s.number, s.state = number, stateOpen
	s.txn = &txn{
		engine: e, session: s, buffer: buffer, start: start, started: e.now(),
		locks: map[lockKey]struct{}{}, leases: map[Namespace]*catalog.Entry[*collection]{}, created: map[Namespace]*collection{},
	}
	e.sessions.mu.Lock()
	e.sessions.open[s] = struct{}{}
	e.sessions.mu.Unlock()
	return nil
}

// Abort ends the session's open transaction, if it has one, and drops its writes.
func (s *Session) Abort() { s.finish(stateAborted) }

func (s *Session) finish(state sessionState) {
	t := s.txn
	if t == nil {
		return
	}
	s.txn, s.state = nil, state
	t.ended.Store(true)
	t.buffer.Close()
	t.note = nil // a cursor may outlast the transaction
	for key := range t.locks {
		s.engine.records.Unlock(kv.Key{Space: key.space, Token: key.token, Bytes: []byte(key.bytes)})
	}
	for _, lease := range t.leases {
		lease.Release()
	}
	s.engine.sessions.mu.Lock()
	delete(s.engine.sessions.open, s)
	s.engine.sessions.mu.Unlock()
}

// Rollback is the client's request to abort the transaction with this number.
func (s *Session) Rollback(op *Op, number int64) error {
	if err := s.Transaction(op, number, false); err != nil {
		return err
	}
	s.Abort()
	return nil
}

// Commit commits the transaction with this number. Asked again, even after a restart or on another
// node, it succeeds again. Home is what [Session.Home] last returned for it, or missing.
func (s *Session) Commit(op *Op, number int64, home bson.Value) error {
	if number > s.number {
		switch committed, err := s.wasCommitted(op, number, home); {
		case err != nil:
			return err
		case committed:
			s.Abort()
			s.number, s.state = number, stateCommitted
		}
	}
	if number == s.number && s.state == stateCommitted {
		return nil
	}
	if err := s.Transaction(op, number, false); err != nil {
		return err
	}
	err := s.txn.commit(op)
	switch {
	case err == nil:
		s.finish(stateCommitted)
	case errors.Is(err, kv.ErrUnknownOutcome):
		// Only the store knows now. Forgetting the number makes the next attempt ask it.
		s.finish(stateUnused)
		s.number = number - 1
	default:
		s.Abort()
	}
	return err
}

func (t *txn) commit(op *Op) error {
	ctx, e := op.Env.Context, t.engine
	if err := t.checkNames(); err != nil {
		return err
	}
	if err := t.publishCreated(op); err != nil {
		return err
	}
	e.names.RLock()
	defer e.names.RUnlock()
	if err := t.checkNames(); err != nil {
		return err
	}
	var note kv.Noter // without one, the commit only checks reads that no one snapshot held
	if len(t.note) > 0 {
		if err := t.stageOutcome(op); err != nil {
			return err
		}
		note = t.note
	}
	at, err := t.buffer.Commit(ctx, note)
	if errors.Is(err, kv.ErrConflict) {
		return errWriteConflict
	}
	if errors.Is(err, kv.ErrUnknownOutcome) {
		for _, lease := range t.leases {
			lease.OutlastCommit()
		}
	}
	if note != nil {
		op.wroteAt = at
		e.noteCommitted(t.leases)
	}
	return err
}

// checkNames fails unless each collection that the transaction has written to can take its commit.
func (t *txn) checkNames() error {
	for _, lease := range t.leases {
		if now := t.engine.currentIn(lease.Value); now == nil || now.isPaused() {
			return errWriteConflict
		}
	}
	return nil
}

// publishCreated puts the transaction's new collections in the catalog, just before its
// documents. A crash in between leaves them empty.
func (t *txn) publishCreated(op *Op) error {
	for ns, c := range t.created {
		created, err := op.publish(c)
		if err != nil {
			return err
		}
		lease := t.engine.catalog.Lease(ns.name())
		if lease != nil {
			t.leases[ns] = lease
		}
		if !created || lease == nil || lease.Value != c {
			return errWriteConflict
		}
	}
	return nil
}

// lease returns a collection to write to, and holds its definition until the transaction ends.
func (t *txn) lease(op *Op, ns Namespace, create bool) (*collection, error) {
	if c := t.created[ns]; c != nil {
		return c, nil
	}
	if lease := t.leases[ns]; lease != nil {
		return lease.Value, nil
	}
	if lease := t.engine.catalog.Lease(ns.name()); lease != nil {
		t.leases[ns.clone()] = lease
		return lease.Value, lease.AwaitKnown(op.Env.Context)
	}
	if err := op.checkUsable(ns, nil); err != nil || !create {
		return nil, err
	}
	if _, err := op.createIfAbsent(ns, bson.Empty); err != nil {
		return nil, err
	}
	return t.lease(op, ns, false)
}

func (t *txn) editCreated(ns Namespace, change func(*collection) error) error {
	c := t.created[ns].edited()
	if err := change(c); err != nil {
		return err
	}
	t.created[c.ns] = c
	return c.derive()
}

// stage buffers one statement's commit. It returns [kv.ErrConflict] only for a key that is
// taken in the transaction's own view.
func (t *txn) stage(w *writer) error {
	if len(t.note) > kv.MaxBatchBytes {
		return errTransactionTooLarge
	}
	ctx := w.op.Env.Context
	if err := t.lock(ctx, w.batch.Conditions); err != nil {
		return err
	}
	if err := t.buffer.Stage(ctx, &w.batch); errors.Is(err, kv.ErrTooLarge) {
		return errTransactionTooLarge
	} else if err != nil {
		return err
	}
	if len(t.note) == 0 {
		t.home = w.c.ns.token()
		if t.engine.isShared() {
			t.home = w.batch.Writes[0].Key.Token
		}
	}
	w.writes.Session, w.writes.TxnNumber = t.session.id[:], t.session.number
	t.note = w.writes.AppendNote(t.note)
	return nil
}

// lock takes the keys of conditions for the transaction, all or none, if nobody else has written
// one since the snapshot.
func (t *txn) lock(ctx context.Context, conditions []kv.Condition) (err error) {
	var taken []kv.Key
	defer func() {
		for i := 0; err != nil && i < len(taken); i++ {
			delete(t.locks, lockKeyOf(taken[i]))
			t.engine.records.Unlock(taken[i])
		}
	}()
	for _, condition := range conditions {
		held := lockKeyOf(condition.Key)
		if _, ok := t.locks[held]; ok {
			continue
		}
		if !t.engine.records.TryLock(condition.Key) {
			return errWriteConflict
		}
		t.locks[held], taken = struct{}{}, append(taken, condition.Key)
	}
	// One that it has staged is an index entry of a document that it holds.
	return t.checkUnchanged(ctx, slices.DeleteFunc(slices.Clone(taken), t.buffer.Staged))
}

func lockKeyOf(key kv.Key) lockKey { return lockKey{key.Space, key.Token, string(key.Bytes)} }

func (t *txn) checkUnchanged(ctx context.Context, keys []kv.Key) error {
	if len(keys) == 0 {
		return nil
	}
	seen, err := t.buffer.Versions(ctx, keys)
	if err != nil {
		return err
	}
	now, err := t.engine.store.MultiGet(ctx, keys, nil)
	if err == nil && !slices.EqualFunc(now, seen, func(item kv.Item, version kv.Version) bool { return item.Version == version }) {
		return errWriteConflict
	}
	return err
}
