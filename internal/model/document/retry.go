package document

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// retry makes a command's statements apply once, however often it is sent.
//
// Each commit of the command also writes a record of what it did, under the token that it
// writes to. The first is the session's head record there; later ones follow it, keyed by
// statement. So a new command costs one read, of the head, and only a repeat reads the rest.
//
// On a shared store an earlier attempt may still be committing, on any node, and reads are dear.
// There is no head: each record has a key of its own, which its commit requires to be absent.
// A command reads the records only after a conflict, or when a statement writes nothing.
//
// A nil retry records nothing.
type retry struct {
	session SessionID
	number  int64
	shared  bool
	// staged is the first statement of the last commit that was put together.
	staged int

	opened bool
	retryHead
	// left has the other tokens that a bulkWrite has been to.
	left map[kv.Token]retryHead
	// done has the statements that an earlier attempt applied. None is numbered doneBelow or higher.
	done      map[int]WriteResult
	doneBelow int
}

// retryHead is what a command knows of the session's head record under one token.
type retryHead struct {
	token kv.Token
	// head is the version of the head record, which the command's first commit replaces.
	head kv.Version
	// begun is true once the head record is this command's or, with no head, once its records are read.
	begun bool
}

func sessionKey(token kv.Token, id *SessionID) kv.Key {
	return kv.Key{Space: catalog.SessionSpace, Token: token, Bytes: id[:]}
}

// numberKey starts the keys of a command's records on a shared store, and is that of a transaction's.
func numberKey(token kv.Token, id *SessionID, number int64) kv.Key {
	key := sessionKey(token, id)
	key.Bytes = binary.BigEndian.AppendUint64(slices.Clip(key.Bytes), uint64(number))
	return key
}

func withStatement(key kv.Key, statement int) kv.Key {
	key.Bytes = binary.BigEndian.AppendUint32(slices.Clip(key.Bytes), uint32(statement))
	return key
}

// open goes to the records under a token, and finds out what earlier attempts did there. On a
// shared store it does that only if eager: a caller whose commits may be cut otherwise than before.
func (r *retry) open(op *Op, token kv.Token, eager bool) error {
	if r == nil {
		return nil
	}
	if err := r.moveTo(op, token); err != nil || !r.shared || !eager || r.begun {
		return err
	}
	return r.readAll(op, numberKey(token, &r.session, r.number))
}

func (r *retry) moveTo(op *Op, token kv.Token) error {
	if r.opened && r.token == token {
		return nil
	}
	if r.opened {
		if r.left == nil {
			r.left = map[kv.Token]retryHead{}
		}
		r.left[r.token] = r.retryHead
	}
	if r.retryHead, r.opened = r.left[token]; r.opened {
		return nil
	}
	if r.token, r.opened = token, r.shared; r.opened {
		return nil
	}
	err := r.reload(op)
	r.opened = err == nil
	return err
}

// recheck finds out whether another attempt has applied a statement meanwhile.
func (r *retry) recheck(w *writer, statement int) error {
	op := w.op
	if !r.shared {
		return r.reload(op)
	}
	key := numberKey(r.token, &r.session, r.number)
	if w.c.sharding != nil {
		// A plain read could see a commit's documents before its record, on another shard. A condition waits for it.
		var absent kv.Batch
		absent.Require(withStatement(key, statement), kv.Absent)
		if _, err := op.engine.store.Commit(op.Env.Context, &absent); !errors.Is(err, kv.ErrConflict) {
			return err
		}
	} else if record, err := op.engine.store.Get(op.Env.Context, withStatement(key, statement)); err != nil || !record.Exists() {
		return err
	}
	return r.readAll(op, key)
}

func (r *retry) reload(op *Op) error {
	ctx, key := op.Env.Context, sessionKey(r.token, &r.session)
	head, err := op.engine.store.Get(ctx, key)
	if err != nil || r.begun && head.Version == r.head {
		return err
	}
	r.head, r.begun = head.Version, false
	if !head.Exists() {
		return nil
	}
	switch record := bson.Doc(head.Value); {
	case record.Get("txn").Int() < r.number:
		return nil
	case record.Get("txn").Int() > r.number:
		return errTooOld(r.number, record.Get("txn").Int())
	case record.Get("committed").Truthy():
		return errNumberInUse(r.number)
	}
	return r.readAll(op, key)
}

// readAll remembers the records whose keys start with key.
func (r *retry) readAll(op *Op, key kv.Key) error {
	if r.done == nil {
		r.done = map[int]WriteResult{}
	}
	for pair, err := range op.engine.store.Scan(op.Env.Context, kv.Range(key.Space, key.Token, key.Bytes, keyenc.PrefixEnd(key.Bytes))) {
		if err != nil {
			return err
		}
		r.remember(pair.Value)
	}
	r.begun = true
	return nil
}

func (r *retry) remember(record bson.Doc) {
	if record.Get("txn").Int() != r.number {
		return
	}
	result := WriteResult{
		Matched: record.Get("n").Int(), Modified: record.Get("n").Int(),
		Upserted: record.Get("upserted").Clone(), Doc: docOf(record.Get("doc")).Clone(),
	}
	first, count := int(record.Get("first").Int()), int(record.Get("count").Int())
	for i := range count {
		r.done[first+i] = result
	}
	r.doneBelow = max(r.doneBelow, first+count)
}

// appliedFrom reports whether an earlier attempt applied a statement, or any after it.
func (r *retry) appliedFrom(statement int) bool { return r != nil && statement < r.doneBelow }

// outcome returns the result of a statement that an earlier attempt applied.
func (r *retry) outcome(statement int) (WriteResult, bool) {
	if !r.appliedFrom(statement) {
		return WriteResult{}, false
	}
	result, ok := r.done[statement]
	return result, ok
}

// stage adds to w's next commit the record that count statements from first have this result.
func (r *retry) stage(w *writer, first, count int, result *WriteResult) {
	if r == nil {
		return
	}
	b := bson.NewBuilder(w.arena)
	b.Add("txn", bson.Int64(r.number))
	b.Add("at", bson.Date(w.op.Env.Now))
	b.Add("first", bson.Int(first))
	b.Add("count", bson.Int(count))
	b.Add("n", bson.Int(result.Matched))
	b.Add("upserted", result.Upserted)
	if result.Doc != nil {
		b.Add("doc", bson.Document(result.Doc))
	}
	record := slices.Clip(b.Doc())
	w.arena = b.Buf

	key := sessionKey(r.token, &r.session)
	switch r.staged = first; {
	case r.shared:
		key = withStatement(numberKey(r.token, &r.session, r.number), first)
		w.batch.Require(key, kv.Absent)
	case r.begun:
		key = withStatement(key, first)
	default:
		w.batch.Require(key, r.head)
	}
	w.batch.Set(key, record)
}

func (r *retry) committed() {
	if r != nil && !r.shared {
		r.begun = true
	}
}

func errTooOld(number, newest int64) error {
	return errcode.New(errcode.TransactionTooOld,
		"Cannot start transaction or retryable write %d on this session because a newer one, %d, has already started", number, newest)
}

func errNumberInUse(number int64) error {
	return errcode.New(errcode.IncompleteTransactionHistory,
		"Cannot retry a write with txnNumber %d, which a transaction has used", number)
}

// expiryBatchRecords is how many retry records one commit deletes.
const expiryBatchRecords = 512

// expireRetryRecords deletes the records that no driver can still ask about. A batch in which one
// has changed is left for the next time.
func (e *Engine) expireRetryRecords(ctx context.Context) error {
	cutoff := e.now().Add(-SessionTimeout).UnixMilli()
	var batch kv.Batch
	flush := func() error {
		defer batch.Reset()
		if batch.Empty() {
			return nil
		}
		if _, err := e.store.Commit(ctx, &batch); !errors.Is(err, kv.ErrConflict) {
			return err
		}
		return nil
	}
	for pair, err := range e.store.Scan(ctx, kv.Whole(catalog.SessionSpace)) {
		if err == nil && !batch.Empty() && (len(batch.Writes) == expiryBatchRecords || batch.Writes[0].Key.Token != pair.Key.Token) {
			err = flush()
		}
		if err != nil {
			return err
		}
		if bson.Doc(pair.Value).Get("at").Int() > cutoff {
			continue
		}
		key := pair.Key.Clone()
		if batch.Delete(key); !e.isShared() { // a shared store's records never change
			batch.Require(key, pair.Version)
		}
	}
	return flush()
}
