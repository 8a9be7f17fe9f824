package document

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

// writer turns changes to one collection's documents into commits. Every write of a document
// goes through [writer.stage], which keeps the indexes, the validator and the change feed.
type writer struct {
	op    *Op
	c     *collection
	lease *catalog.Entry[*collection] // nil when a transaction holds it

	validator *match.Filter
	capped    *cappedState
	// fields is the latest record that it has seen, and news is what the next commit adds to that.
	fields *fields.Record
	news   fields.News

	// The commit being put together.
	batch  kv.Batch
	arena  []byte
	claims []claim
	writes feed.Writes
	// claimed has a hash of each claim's key, since the store checks no claim against another.
	claimed  map[uint64]struct{}
	repeated bool
	// taker is the version of the key that a claim last found taken.
	taker kv.Version

	before, after index.Entries
	updated       []byte
	terms         []uint64
}

// claim is a key that must be absent: a new _id, or a new entry of a unique index.
type claim struct {
	key   kv.Key
	index *index.Index // nil for _id
	doc   bson.Doc
}

// maxPooledArenaBytes keeps one large write from holding its memory for ever.
const maxPooledArenaBytes = 1 << 20

var (
	writers   = sync.Pool{New: func() any { return &writer{claimed: map[uint64]struct{}{}} }}
	claimSeed = maphash.MakeSeed()
)

// errGone means that a commit was not made, since its collection has lost its name.
var errGone = errcode.New(errcode.QueryPlanKilled, "the collection was dropped or renamed during the write")

// newWriter leases a collection. If there is none it makes one, or without create returns nil.
func (op *Op) newWriter(ns Namespace, create bool) (ready *writer, err error) {
	c, lease, err := op.lease(ns, create)
	if c == nil || err != nil {
		return nil, err
	}
	w := writers.Get().(*writer)
	w.op, w.c, w.lease, w.fields = op, c, lease, c.fields
	defer func() {
		if ready == nil {
			w.close()
		}
	}()
	if err := op.checkUsable(ns, c); err != nil {
		return nil, err
	}
	if err := w.prepare(); err != nil {
		return nil, err
	}
	return w, nil
}

func (op *Op) lease(ns Namespace, create bool) (*collection, *catalog.Entry[*collection], error) {
	if err := op.AwaitCatalog(); err != nil {
		return nil, nil, err
	}
	if op.joint != nil {
		return op.joint.leases[ns].Value, nil, nil
	}
	if op.txn != nil {
		c, err := op.txn.lease(op, ns, create)
		return c, nil, err
	}
	for {
		if entry := op.engine.catalog.Lease(ns.name()); entry != nil {
			return entry.Value, entry, nil
		}
		if err := op.checkUsable(ns, nil); err != nil || !create {
			return nil, nil, err
		}
		if _, err := op.createIfAbsent(ns, bson.Empty); err != nil {
			return nil, nil, err
		}
	}
}

func (w *writer) prepare() (err error) {
	if w.c.isView() {
		return errIsView(w.c.ns)
	}
	if w.lease != nil {
		if err := w.lease.AwaitKnown(w.op.Env.Context); err != nil {
			return err
		}
	}
	if w.c.isCapped() {
		if err := w.lockCapped(); err != nil {
			return err
		}
	}
	if !w.c.validator.IsEmpty() && !w.op.BypassValidation {
		w.validator, err = w.op.compileValidator(w.c.validator, w.c.collator)
	}
	return err
}

func (w *writer) close() {
	if w.capped != nil && w.op.joint == nil {
		w.op.engine.records.Unlock(w.c.cappedKey())
	}
	if w.lease != nil {
		w.lease.Release()
	}
	w.reset()
	w.op, w.c, w.lease, w.validator, w.capped, w.fields = nil, nil, nil, nil, nil, nil
	if cap(w.arena)+cap(w.updated)+8*cap(w.terms) <= maxPooledArenaBytes {
		writers.Put(w)
	}
}

func (w *writer) reset() {
	w.batch.Reset()
	w.writes.Reset()
	clear(w.claims)
	clear(w.claimed)
	w.news = fields.News{}
	w.arena, w.claims, w.repeated, w.taker = w.arena[:0], w.claims[:0], false, kv.Absent
}

// begin starts a commit.
func (w *writer) begin() error {
	w.reset()
	if w.capped != nil {
		return w.capped.load(w.op, w.c)
	}
	return nil
}

// keep copies b to memory that lasts until the next commit.
func (w *writer) keep(b []byte) []byte {
	w.arena = append(w.arena, b...)
	return w.arena[len(w.arena)-len(b) : len(w.arena) : len(w.arena)]
}

// scratch returns an empty buffer for the new form of a document of some size.
func (w *writer) scratch(size int) []byte {
	const slack = 256
	w.updated = slices.Grow(w.updated[:0], size+slack)
	return w.updated
}

// recordOf returns the key of a new document, in memory that lasts until the next commit.
func (w *writer) recordOf(doc bson.Doc) (record []byte, err error) {
	if w.capped != nil {
		return w.capped.nextRecord(), nil
	}
	start := len(w.arena)
	w.arena, err = w.c.appendRecord(w.arena, doc)
	return w.arena[start:len(w.arena):len(w.arena)], err
}

// stage adds one document's change to the next commit. An insert has no before, and a delete
// has no after. The bytes must last until that commit.
func (w *writer) stage(kind feed.Kind, record []byte, before kv.Item, after bson.Doc) error {
	if w.validator != nil && after != nil {
		if err := w.validate(before.Value, after); err != nil {
			return err
		}
	}
	key := w.c.key(record)
	w.batch.Frees = after == nil && (w.batch.Frees || len(w.batch.Writes) == 0)
	if before.Exists() {
		w.batch.Require(key, before.Version)
	} else {
		w.claim(claim{key: key, doc: after})
	}
	if after == nil {
		w.batch.Delete(key)
	} else {
		w.batch.Set(key, after)
		w.observe(after)
	}
	for i := range w.c.indexes {
		if err := w.stageEntries(&w.c.indexes[i], record, before.Value, after); err != nil {
			return err
		}
	}
	if w.capped != nil {
		w.capped.count(before.Value, after)
	}
	w.writes.Add(feed.Write{Kind: kind, Source: &w.c.source, Before: before.Value, After: after})
	return nil
}

func (w *writer) claim(c claim) {
	w.batch.Require(c.key, kv.Absent)
	w.claims = append(w.claims, c)
	hash := maphash.Bytes(claimSeed, c.key.Bytes) + uint64(c.key.Space)
	if _, ok := w.claimed[hash]; ok {
		w.repeated = true
	}
	w.claimed[hash] = struct{}{}
}

// stageEntries writes the difference between a document's entries before and after.
func (w *writer) stageEntries(ix *indexDef, record []byte, before, after bson.Doc) error {
	if ix.Packed {
		return w.stageMark(ix, record, before, after)
	}
	var old, fresh []index.Entry
	if before != nil && ix.state == writeOnly && w.c.sharding == nil {
		w.batch.Delete(w.c.guardOf(ix))
	}
	if before != nil {
		err := ix.Entries(before, record, &w.before)
		if err == nil {
			old = w.before.List
		} else if ix.state == readable { // otherwise the build has yet to meet this document
			return err
		}
	}
	if after != nil && ix.state != deleteOnly {
		if err := ix.Entries(after, record, &w.after); err != nil {
			return err
		}
		if err := w.op.markMultikey(w.c, ix.Space, w.after.NewMultikey); err != nil {
			return err
		}
		fresh = w.after.List
	}
	for len(old) > 0 || len(fresh) > 0 {
		var err error
		switch {
		case len(fresh) == 0 || len(old) > 0 && bytes.Compare(old[0].Key, fresh[0].Key) < 0:
			err = w.dropEntry(ix, record, old[0])
			old = old[1:]
		case len(old) == 0 || !bytes.Equal(old[0].Key, fresh[0].Key):
			err = w.putEntry(ix, record, fresh[0], after, false)
			fresh = fresh[1:]
		default:
			if !bytes.Equal(old[0].Value, fresh[0].Value) {
				err = w.putEntry(ix, record, fresh[0], after, true)
			}
			old, fresh = old[1:], fresh[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) entryKey(ix *indexDef, record []byte, entry index.Entry) kv.Key {
	return kv.Key{Space: ix.Space, Token: w.c.tokenOf(record), Bytes: w.keep(entry.Key)}
}

func (w *writer) putEntry(ix *indexDef, record []byte, entry index.Entry, doc bson.Doc, hadKey bool) (err error) {
	key := w.entryKey(ix, record, entry)
	if hadKey {
		if hadKey, err = w.ownsEntry(ix, key, record); err != nil {
			return err
		}
	}
	if ix.Unique && !hadKey {
		w.claim(claim{key: key, index: ix.Index, doc: doc})
	}
	w.batch.Set(key, w.keep(entry.Value))
	return nil
}

func (w *writer) dropEntry(ix *indexDef, record []byte, entry index.Entry) error {
	key := w.entryKey(ix, record, entry)
	owns, err := w.ownsEntry(ix, key, record)
	if owns {
		w.batch.Delete(key)
	}
	return err
}

// ownsEntry reports whether one of a document's keys is that document's to change. While a
// unique index is being built, a duplicate that the build has not met yet may hold it.
func (w *writer) ownsEntry(ix *indexDef, key kv.Key, record []byte) (bool, error) {
	if !ix.Unique || ix.state == readable {
		return true, nil
	}
	item, err := w.op.reader.Get(w.op.Env.Context, key)
	if err != nil {
		return false, err
	}
	w.batch.Require(key, item.Version)
	return item.Exists() && bytes.Equal(ix.Record(key.Bytes, item.Value), record), nil
}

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

// markMultikey tells the planner that an index has met arrays, before any such entry is
// written. Old leases need not drain: only readers act on it.
func (op *Op) markMultikey(c *collection, space kv.Space, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	unmarked := func(ix *indexDef) bool {
		return ix != nil && slices.ContainsFunc(paths, func(p string) bool { return !slices.Contains(ix.Multikey, p) })
	}
	mark := func(c *collection) error {
		if ix := c.indexIn(space); unmarked(ix) {
			return ix.addMultikey(paths)
		}
		return nil
	}
	if op.txn != nil && op.txn.created[c.ns] != nil {
		return op.txn.editCreated(c.ns, mark)
	}
	now := op.engine.catalog.Get(c.ns.name())
	if now == nil || !c.is(now.Value) {
		return nil
	}
	if !unmarked(now.Value.indexIn(space)) {
		return now.AwaitKnown(op.Env.Context)
	}
	if err := op.edit(c, nil, mark); errcode.Of(err) != errcode.NamespaceNotFound {
		return err
	}
	return nil // its commit will find it gone
}
