package document

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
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
