package document

import (
	"cmp"
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/index"
)

// errGone means that a commit was not made, since its collection has lost its name.
var errGone = errcode.New(errcode.QueryPlanKilled, "the collection was dropped or renamed during the write")

// commit applies what was staged. It returns [kv.ErrConflict] if a document changed since it
// was read, DuplicateKey if a claim is taken, and [errGone].
func (w *writer) commit() error {
	err := w.commitUnsampled()
	if err == nil {
		w.sample()
	}
	return err
}

// commitUnsampled is for the holder of a document's lock, who calls [writer.sample] once that is released.
func (w *writer) commitUnsampled() error {
	if w.capped != nil {
		w.capped.stage(w)
	}
	err := w.recordFields()
	switch w.writes.WallTime = w.op.Env.Now; {
	case err != nil:
		return err
	case w.op.txn != nil:
		err = w.op.txn.stage(w)
	case w.op.joint != nil:
		err = w.op.joint.stage(w)
	default:
		err = w.apply()
	}
	if w.capped != nil {
		w.op.engine.cappedTip.fire()
	}
	if errors.Is(err, kv.ErrConflict) {
		return w.explainConflict()
	}
	return err
}

var errPaused = errors.New("the collection's writers are paused")

func (w *writer) apply() error {
	for {
		if err := w.applyUnlessPaused(); err != errPaused {
			return err
		}
		if err := w.op.awaitResumed(w.c); err != nil {
			return err
		}
	}
}

func (w *writer) applyUnlessPaused() error {
	op, e := w.op, w.op.engine
	e.names.RLock()
	defer e.names.RUnlock()
	if now := e.currentIn(w.c); now == nil {
		return errGone
	} else if now.isPaused() {
		return errPaused
	}
	if !op.unannounced {
		w.batch.Note = &w.writes
	}
	at, err := e.store.Commit(op.Env.Context, &w.batch)
	if err == nil {
		op.wroteAt = at
		op.retry.committed()
	} else if errors.Is(err, kv.ErrUnknownOutcome) {
		w.lease.OutlastCommit()
	}
	return err
}

func (w *writer) explainConflict() error {
	if r := w.op.retry; r != nil {
		known := len(r.done)
		if err := r.recheck(w, r.staged); err != nil || len(r.done) > known {
			return cmp.Or(err, kv.ErrConflict)
		}
	}
	for _, c := range w.claims {
		item, err := w.op.reader.Get(w.op.Env.Context, c.key)
		if err != nil {
			return err
		}
		if item.Exists() && w.capped != nil && c.index == nil {
			break // another node took that place in the sequence
		}
		if w.taker = item.Version; item.Exists() {
			return w.explainTaken(c, item)
		}
	}
	return w.op.errConflict()
}

// errConflict returns the error for a failed precondition, which only a write outside a transaction can try again.
func (op *Op) errConflict() error {
	if op.txn != nil || op.joint != nil {
		return errWriteConflict
	}
	return kv.ErrConflict
}

// errDuplicate reports that doc's entry in ix, or its _id if ix is nil, is another document's.
func (c *collection) errDuplicate(ix *index.Index, doc bson.Doc, entry index.Entry) error {
	name, pattern, value, order := idIndexName, bson.D("_id", 1), bson.D("_id", doc.Get("_id")), c.collation
	if ix != nil {
		name, pattern, value, order = ix.Name, ix.Key, ix.KeyValue(doc, entry), ix.Collation
	}
	return &errcode.Error{
		Code:    errcode.DuplicateKey,
		Message: "E11000 duplicate key error collection: " + c.ns.String() + " index: " + name + " dup key: " + value.String(),
		Extra:   bson.D("keyPattern", pattern, "keyValue", value, "collation", order.Spec()),
	}
}
