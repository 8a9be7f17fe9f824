package document

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/model/document/project"
	"github.com/steledb/stele/internal/model/document/update"
)

// Modification is an update or a delete of the documents that a query picks.
type Modification struct {
	// Query's Projection shapes the returned document.
	Query
	// Update is operators, a replacement, or a pipeline. If it is missing, documents are deleted.
	Update       bson.Value
	ArrayFilters []bson.Doc
	Upsert       bool
	// Multi changes every document picked, each atomically, and not only the first.
	Multi  bool
	Return Image
	// Statement is its number within its command, by which a retry knows it.
	Statement int

	// change, if set, stands for the stages of an Update that is a pipeline.
	change func(bson.Doc) (bson.Doc, error)
	// expiring, if set, is the definition by whose TTL index the documents are deleted. None is
	// deleted under any other, nor waited for: expiry comes round again.
	expiring *collection
}

// Image says which form of a changed document to return.
type Image int

// The images.
const (
	NoImage Image = iota
	ImageBefore
	ImageAfter
)

// WriteResult is what a [Modification] did.
type WriteResult struct {
	Matched, Modified int64
	// Upserted is the _id of the document that an upsert inserted.
	Upserted bson.Value
	// Doc is the image asked for, or nil if there is none.
	Doc bson.Doc
}

// modifier runs one Modification.
type modifier struct {
	*Modification
	op     *Op
	w      *writer // nil if the collection does not exist
	id     bson.Value
	query  plan.Query // unset when id is
	update *update.Update
	shape  *project.Projection
	result WriteResult
	// found, if it exists, is the document that a plan has just read, which spares a round trip.
	found kv.Item
}

// errStale means that a document no longer is what the query found.
var errStale = errors.New("the document changed since it was found")

// Modify updates or deletes documents. With an error, the result counts those changed before it.
func (op *Op) Modify(ns Namespace, mod *Modification) (WriteResult, error) {
	if op.retry != nil && mod.Multi {
		return WriteResult{}, errcode.New(errcode.InvalidOptions, "Cannot use (or request) retryable writes with multi=true or limit=0")
	}
	for {
		if result, err := op.modify(ns, mod); err != errGone || result.Matched > 0 {
			return result, err
		}
	}
}

func (op *Op) modify(ns Namespace, mod *Modification) (WriteResult, error) {
	m := modifier{Modification: mod, op: op}
	defer m.close()
	if err := m.open(ns); err != nil {
		return m.result, err
	}
	if m.w == nil {
		err := op.retry.open(op, ns.token(), true)
		result, _ := op.retry.outcome(m.Statement)
		return result, err
	}
	if err := m.w.openRetry(m.home(), false); err != nil || m.expiring != nil && m.expiring != m.w.c {
		return m.result, err
	}
	for taker := kv.Absent; ; {
		if result, done := op.retry.outcome(m.Statement); done {
			return result, nil
		}
		err := m.modifyMatches()
		if err == nil && m.result.Matched == 0 && m.Upsert {
			// An upsert that loses a race for a key looks again. It is a duplicate only if what
			// holds the key has been there, unchanged, all through a look.
			if err = m.upsert(); errcode.Of(err) == errcode.DuplicateKey && m.w.taker != taker && op.txn == nil {
				taker, err = m.w.taker, errStale
			}
		}
		if err != errStale && !errors.Is(err, kv.ErrConflict) {
			return m.confirm(err)
		}
		if err := op.Env.Check(); err != nil {
			return m.result, err
		}
	}
}

// confirm returns the statement's outcome. If it wrote nothing, that may be because an attempt on
// another node has.
func (m *modifier) confirm(err error) (WriteResult, error) {
	r := m.op.retry
	if r == nil || !r.shared || m.result.Modified > 0 || !m.result.Upserted.IsMissing() || err != nil && errcode.Of(err) == 0 {
		return m.result, err
	}
	if err := r.recheck(m.w, m.Statement); err != nil {
		return WriteResult{}, err
	}
	if result, done := r.outcome(m.Statement); done {
		return result, nil
	}
	return m.result, err
}

// open leases the collection and compiles the statement. An upsert makes the collection only
// once the statement is known to be sound.
func (m *modifier) open(ns Namespace) (err error) {
	if m.w, err = m.op.newWriter(ns, false); err != nil {
		return err
	}
	if m.w == nil {
		if err := m.compile(nil); err != nil || !m.Upsert {
			return err
		}
		if m.w, err = m.op.newWriter(ns, true); err != nil {
			return err
		}
	}
	return m.compile(m.w.c)
}

func (m *modifier) close() {
	if m.w != nil {
		m.w.close()
	}
}

func (m *modifier) compile(c *collection) (err error) {
	if id, ok := m.pointID(c); ok && m.Projection.IsEmpty() {
		m.id, m.op.Env.Collator = id, c.collator
		c.idUsage.ops.Add(1)
	} else {
		query, err := m.op.compile(c, &m.Query)
		if err == nil && m.Return == ImageAfter && query.Projection != nil && query.Projection.NeedsPosition() {
			err = errcode.New(errcode.BadValue, "cannot use a positional projection and return the new document")
		}
		if err != nil { // MongoDB reports a fault in the update before one in the query
			_, updateErr := m.op.compileUpdate(m.Modification)
			return cmp.Or(updateErr, err)
		}
		m.useQuery(query)
	}
	m.update, err = m.op.compileUpdate(m.Modification)
	return err
}

func (m *modifier) useQuery(q plan.Query) {
	m.shape, q.Projection, q.ForWrite = q.Projection, nil, true
	if !m.Multi {
		q.Limit = 1
	}
	m.query = q
}

// compileUpdate returns nil for a delete.
func (op *Op) compileUpdate(mod *Modification) (*update.Update, error) {
	switch mod.Update.Type {
	case bson.TypeMissing:
		return nil, nil
	case bson.TypeArray:
		if len(mod.ArrayFilters) > 0 {
			return nil, errcode.New(errcode.FailedToParse, "arrayFilters may not be specified for pipeline-style updates")
		}
		return op.compileUpdatePipeline(mod)
	}
	u, err := update.Compile(mod.Update.Doc(), mod.ArrayFilters, &op.Env)
	if err == nil && mod.Multi && u.IsReplacement() {
		err = errcode.New(errcode.FailedToParse, "multi update is not supported for replacement-style update")
	}
	return u, err
}

func (m *modifier) modifyMatches() error {
	if !m.id.IsMissing() {
		err := m.modifyOne(m.w.c.appendRecordOfID(m.op.point.record[:0], m.id), kv.Absent)
		if err == errStale {
			return nil
		}
		return err
	}
	// A transaction's lease may be from before its own writes made an index multikey.
	p, err := m.op.plan(cmp.Or(m.op.engine.currentIn(m.w.c), m.w.c), m.query)
	if err != nil {
		return err
	}
	defer p.Close()
	if m.expiring == nil {
		defer m.op.samplePlan(m.w.c, p)
	}
	if m.Multi {
		return m.modifyMany(p)
	}
	var first plan.Row
	remote := m.query.Remote // naming m in the function would move it to the heap
	_, err = p.Run(func(row *plan.Row) bool {
		first = plan.Row{Record: bytes.Clone(row.Record), Version: row.Version}
		if remote {
			first.Doc = row.Doc.Clone()
		}
		return false
	})
	if err != nil || first.Record == nil {
		return err
	}
	if remote {
		m.found = kv.Item{Value: first.Doc, Version: first.Version}
	}
	return m.modifyOne(first.Record, first.Version)
}

// modifyOne changes the document at record, which the query found at a version.
func (m *modifier) modifyOne(record []byte, found kv.Version) error {
	before := m.result.Modified
	err := m.modifyUnderLock(record, found)
	if m.result.Modified > before {
		m.w.sample()
	}
	return err
}

func (m *modifier) modifyUnderLock(record []byte, found kv.Version) error {
	key := m.w.c.key(record)
	if m.op.txn == nil { // a transaction never waits: it takes its locks as it stages
		if err := m.lock(key); err != nil {
			return err
		}
		defer m.op.engine.records.Unlock(key)
	}
	for {
		if err := m.op.Env.Step(); err != nil {
			return err
		}
		item, err := m.read(key)
		if err != nil {
			return err
		}
		if !item.Exists() || m.query.Sort != nil && item.Version != found {
			return errStale
		}
		position := -1
		if m.query.Filter != nil && (item.Version != found || m.update != nil && m.update.NeedsPosition()) {
			var matches bool
			if position, matches, err = m.query.Filter.Position(item.Value); err != nil {
				return err
			} else if !matches {
				return errStale
			}
		}
		if err := m.change(record, item, position); !errors.Is(err, kv.ErrConflict) || m.op.retry != nil {
			return err
		}
	}
}

func (m *modifier) read(key kv.Key) (item kv.Item, err error) {
	if item, m.found = m.found, item; item.Exists() {
		return item, nil
	}
	return m.op.readerOf(m.w.c).Get(m.op.Env.Context, key)
}

func (m *modifier) lock(key kv.Key) error {
	if m.found.Exists() && m.op.engine.records.TryLock(key) {
		return nil
	}
	if m.found = (kv.Item{}); m.expiring == nil { // whoever has the lock is likely to change it
		return m.op.engine.records.Lock(m.op.Env.Context, key)
	}
	if !m.op.engine.records.TryLock(key) {
		return errStale
	}
	return nil
}

func (m *modifier) change(record []byte, before kv.Item, position int) (err error) {
	if err := m.w.begin(); err != nil {
		return err
	}
	kind, result := feed.Delete, WriteResult{Matched: 1, Modified: 1}
	var after bson.Doc
	if m.update != nil {
		if after, err = m.update.Apply(m.w.scratch(len(before.Value)), before.Value, position); err != nil {
			return err
		}
		if kind = feed.Update; m.update.IsReplacement() {
			kind = feed.Replace
		}
	}
	if result.Doc, err = m.image(before.Value, after); err != nil {
		return err
	}
	if bytes.Equal(before.Value, after) {
		result.Modified = 0
	} else {
		if err := m.stage(kind, record, before, after); err != nil {
			return err
		}
		m.op.retry.stage(m.w, m.Statement, 1, &result)
		if err := m.w.commitUnsampled(); err != nil {
			return err
		}
	}
	m.result.Matched++
	m.result.Modified += result.Modified
	m.result.Doc = result.Doc
	return nil
}

func (m *modifier) upsert() error {
	if err := m.w.begin(); err != nil {
		return err
	}
	filter, err := m.query.Filter, error(nil)
	if filter == nil {
		if filter, err = match.Compile(m.Filter, &m.op.Env); err != nil {
			return err
		}
	}
	doc, err := m.update.Upsert(filter)
	if err != nil {
		return err
	}
	if err := checkID(doc.Get("_id")); err != nil {
		return err
	}
	result := WriteResult{Upserted: doc.Get("_id")}
	if result.Doc, err = m.image(nil, doc); err != nil {
		return err
	}
	if err := m.w.stageInsert(doc); err != nil {
		return err
	}
	m.op.retry.stage(m.w, m.Statement, 1, &result)
	if err := m.w.commit(); err != nil {
		return err
	}
	m.result = result
	return nil
}

// image returns the document to reply with. It is shaped before the commit, so that a
// projection that fails leaves the document as it was.
func (m *modifier) image(before, after bson.Doc) (bson.Doc, error) {
	doc := before
	if m.Return == ImageAfter {
		doc = after
	}
	switch {
	case m.Return == NoImage || doc == nil:
		return nil, nil
	case m.shape != nil:
		return m.shape.Apply(nil, doc)
	}
	return doc.Clone(), nil
}
