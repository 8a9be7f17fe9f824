package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/index"
)

// joint is this model's member of a [kv.Joint]. It holds no lock until it prepares, so its
// preconditions alone keep it and other writers from losing each other's changes.
type joint struct {
	engine *Engine
	tx     *kv.Joint
	leases map[Namespace]*catalog.Entry[*collection]
	note   feed.Encoded
	// changed has the documents that existed. A MongoDB transaction that has written one goes first.
	changed []kv.Key

	locked     []kv.Key
	holdsNames bool
}

var errJointConflict = fmt.Errorf("a collection or a document was changed by another: %w", kv.ErrConflict)

// DuplicateError is how a [Handle]'s write reports that a unique key is another document's.
type DuplicateError struct {
	// Index is its name, and Key has the values by the names of their fields.
	Index string
	Key   bson.Doc
	// Holder is the other document, and Record its key.
	Holder bson.Doc
	Record []byte
}

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("duplicate key %s in the index %s", e.Key, e.Index)
}

// joinOp starts an operation that writes in tx. Declared says that its values come through SQL's columns.
func (h Handle) joinOp(ctx context.Context, tx *kv.Joint, declared bool) (*Op, error) {
	e := h.engine
	j := tx.Member(modelName, func() kv.Member {
		return &joint{engine: e, tx: tx, leases: map[Namespace]*catalog.Entry[*collection]{}}
	}).(*joint)
	lease := j.leases[h.c.ns]
	if lease == nil {
		if err := e.node.AwaitLease(ctx); err != nil {
			return nil, err
		}
		if lease = e.catalog.Lease(h.c.ns.name()); lease == nil {
			return nil, ErrOutdated
		}
		j.leases[h.c.ns] = lease
	}
	if !h.c.is(lease.Value) || h.isAfter(tx, nil) {
		return nil, ErrOutdated
	}
	op := e.NewOp(ctx)
	op.joint, op.reader, op.declared, op.KeepEmptyTimestamps = j, tx, declared, true
	return op, lease.AwaitKnown(ctx)
}

// Insert stages new documents in tx. Declared says that their values came through SQL's columns.
func (h Handle) Insert(ctx context.Context, tx *kv.Joint, docs []bson.Doc, declared bool) error {
	op, err := h.joinOp(ctx, tx, declared)
	if err != nil {
		return err
	}
	return op.insertAll(h.c.ns, docs...)
}

// Change stages in tx what change makes of the document at a record, which is nil to delete it. Whole
// says that it replaces the document, and does not set SQL's columns. The _id may change.
func (h Handle) Change(ctx context.Context, tx *kv.Joint, record []byte, whole bool, change func(bson.Doc) (bson.Doc, error)) error {
	op, err := h.joinOp(ctx, tx, !whole)
	if err != nil {
		return err
	}
	w, err := op.newWriter(h.c.ns, false)
	if err != nil {
		return err
	}
	defer w.close()
	key := w.c.key(bytes.Clone(record))
	before, err := tx.Get(ctx, key)
	if err != nil || !before.Exists() {
		return err // the same statement has deleted it
	}
	after, err := change(before.Value)
	if err == nil && after != nil {
		after, err = op.storable(after)
	}
	if err != nil || bytes.Equal(before.Value, after) {
		return err
	}
	if !tx.Staged(key) {
		op.joint.changed = append(op.joint.changed, key)
	}
	kind := feed.Update
	if whole {
		kind = feed.Replace
	}
	for {
		if err := w.replace(kind, key.Bytes, before, after); err != errPurged {
			return err
		}
		if before, err = tx.Get(ctx, key); err != nil {
			return err
		}
	}
}

// replace deletes a document and inserts another, where the change is one that no update can make.
func (w *writer) replace(kind feed.Kind, record []byte, before kv.Item, after bson.Doc) error {
	moves := after == nil || !before.Exists() || !bson.Identical(bson.Doc(before.Value).Get("_id"), after.Get("_id"))
	if !moves && w.c.sharding != nil {
		moved, err := w.c.appendRecord(nil, after)
		if moves = !bytes.Equal(moved, record); err != nil {
			return err
		}
	}
	if !moves {
		return w.commitOne(func() error { return w.stage(kind, record, before, after) })
	}
	if before.Exists() {
		if err := w.commitOne(func() error { return w.stage(feed.Delete, record, before, nil) }); err != nil || after == nil {
			return err
		}
	}
	return w.commitOne(func() error { return w.stageInsert(after) })
}

func (w *writer) commitOne(stage func() error) error {
	if err := w.begin(); err != nil {
		return err
	}
	if err := stage(); err != nil {
		return err
	}
	return w.commit()
}

func (j *joint) stage(w *writer) error {
	if len(j.note) > kv.MaxBatchBytes {
		return kv.ErrTooLarge
	}
	err := j.tx.Stage(w.op.Env.Context, &w.batch)
	if err == nil {
		j.note = w.writes.AppendNote(j.note)
	}
	return err
}

// errDuplicate is [collection.errDuplicate] for a claim that holder has.
func (j *joint) errDuplicate(taken claim, record []byte, holder bson.Doc) error {
	failure := &DuplicateError{Index: idIndexName, Key: bson.D("_id", taken.doc.Get("_id")), Holder: holder, Record: bytes.Clone(record)}
	if taken.index != nil {
		failure.Index, failure.Key = taken.index.Name, taken.index.KeyValue(taken.doc, index.Entry{Key: taken.key.Bytes})
	}
	return failure
}

// Mark implements [kv.Member].
func (j *joint) Mark() (undo func()) {
	note, changed := len(j.note), len(j.changed)
	return func() { j.note, j.changed = j.note[:note], j.changed[:changed] }
}

// AppendNote implements [kv.Noter].
func (j *joint) AppendNote(dst []byte) []byte { return j.note.AppendNote(dst) }

// Prepare implements [kv.Member].
func (j *joint) Prepare(ctx context.Context) error {
	e := j.engine
	slices.SortFunc(j.changed, kv.Key.Compare)
	for _, key := range slices.CompactFunc(j.changed, func(a, b kv.Key) bool { return a.Compare(b) == 0 }) {
		if err := e.records.Lock(ctx, key); err != nil {
			return err
		}
		j.locked = append(j.locked, key)
	}
	e.names.RLock()
	j.holdsNames = true
	for _, lease := range j.leases {
		if now := e.currentIn(lease.Value); now == nil || now.isPaused() {
			return errJointConflict
		}
	}
	return nil
}

// Finish implements [kv.Member].
func (j *joint) Finish(_ kv.Time, err error) {
	if j.holdsNames {
		j.engine.names.RUnlock()
	}
	for _, key := range j.locked {
		j.engine.records.Unlock(key)
	}
	if err == nil {
		j.engine.noteCommitted(j.leases)
	}
	for _, lease := range j.leases {
		if errors.Is(err, kv.ErrUnknownOutcome) {
			lease.OutlastCommit()
		} else if err == nil && lease.Value.isCapped() {
			j.engine.cappedTip.fire()
		}
		lease.Release()
	}
}
