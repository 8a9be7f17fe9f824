package document

import (
	"context"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/plan"
)

// Handle is one version of a collection or a view, for a caller that chooses its own way to read and
// brings its own reader. Handles of one version are equal. It is safe for concurrent use.
type Handle struct {
	engine *Engine
	c      *collection
}

// Visit takes a document and its key in its collection, and says whether to go on. Both last until it returns.
type Visit func(record []byte, doc bson.Doc) bool

// ErrOutdated means that a handle's collection or index has been dropped, or is newer than the snapshot that is read.
var ErrOutdated = errors.New("the collection's definition has changed")

// Handle returns the present version of a collection, with a complete record of its fields, or of a view.
func (e *Engine) Handle(ctx context.Context, ns Namespace) (Handle, error) {
	for {
		if err := e.node.AwaitLease(ctx); err != nil {
			return Handle{}, err
		}
		c := e.current(ns)
		if c == nil || ns.DB == keptDatabases {
			return Handle{}, errNotFound(ns)
		}
		if c.isView() || c.fields.Complete() {
			return Handle{e, c}, nil
		}
		if err := e.NewOp(ctx).survey(c); err != nil {
			return Handle{}, err
		}
	}
}

// Names returns those of a database's collections and views, in order, without the temporary ones.
func (e *Engine) Names(db string) (names []string) {
	for _, entry := range e.catalog.List(db) {
		if name := entry.Name.Object; !temporaryName.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// Namespace returns the name that it had.
func (h Handle) Namespace() Namespace { return h.c.ns }

// IsCapped reports whether the documents lie in the order that they were inserted.
func (h Handle) IsCapped() bool { return h.c.isCapped() }

// IsView reports whether h can be read only by [Handle.Find], and never written.
func (h Handle) IsView() bool { return h.c.isView() }

// Options returns them as listCollections shows them.
func (h Handle) Options() bson.Doc { return h.c.options }

// Fields returns the record of a collection's fields. That of a view is the record of the collection under it, or nil.
func (h Handle) Fields() *fields.Record {
	c := h.c
	for depth := 0; c.isView() && depth < maxViewDepth; depth++ {
		if c = h.engine.current(Namespace{c.ns.DB, c.options.Get("viewOn").Text()}); c == nil {
			return nil
		}
	}
	return c.fields
}

// Indexes returns those that can be read, hidden ones included. That on _id is not among them.
func (h Handle) Indexes() []*index.Index {
	return slices.DeleteFunc(slices.Clone(h.c.readable.Indexes), func(ix *index.Index) bool { return ix.Name == idIndexName })
}

// FindsByID reports whether [Handle.Get] can be used. If not, several documents of a sharded collection may have one _id.
func (h Handle) FindsByID() bool { return h.c.findsByID() }

// LiesByID reports whether the documents lie in one run, in the order of their _id under the collection's collation.
func (h Handle) LiesByID() bool { return !h.c.isCapped() && h.c.sharding == nil }

// Estimate guesses how many documents a collection holds.
func (h Handle) Estimate(ctx context.Context) (int64, error) {
	return h.engine.NewOp(ctx).estimateCount(h.c)
}

// dated is a snapshot that knows a time no later than its own.
type dated interface{ Began() kv.Time }

// isAfter reports whether the collection, or an index unless that is nil, is too new for a snapshot to hold.
func (h Handle) isAfter(from kv.Reader, ix *index.Index) bool {
	snapshot, ok := from.(dated)
	if !ok {
		return false
	}
	at := snapshot.Began()
	return h.c.born > at || h.engine.removals.after(h.c.ns, at) || ix != nil && h.c.indexIn(ix.Space).readySince > at
}

// read runs a read of the collection, and of an index unless that is nil, that finds no expired document.
func (h Handle) read(ctx context.Context, from kv.Reader, ix *index.Index, run func(kv.Reader) error) error {
	c := h.c
	if h.isAfter(from, ix) {
		return ErrOutdated
	}
	if c.retention != nil {
		from = c.unexpired(from, h.engine.now().UnixMilli())
	}
	if err := run(from); err != nil {
		return err
	}
	if now := h.engine.currentIn(c); now == nil || ix != nil && now.indexIn(ix.Space) == nil {
		return ErrOutdated // its keys may have been reclaimed under the reader
	}
	return ctx.Err()
}

// Scan visits the documents in one of the spans of [Handle.Split].
func (h Handle) Scan(ctx context.Context, from kv.Reader, span kv.Span, visit Visit) error {
	return h.read(ctx, from, nil, func(from kv.Reader) error {
		for pair, err := range from.Scan(ctx, span) {
			if err != nil || !visit(pair.Key.Bytes, pair.Value) {
				return err
			}
		}
		return nil
	})
}

// Get visits the documents that have some _ids, in that order and each once.
func (h Handle) Get(ctx context.Context, from kv.Reader, ids []bson.Value, visit Visit) error {
	h.c.idUsage.ops.Add(1)
	for _, id := range ids {
		h.engine.sampleKeyRead(h.c, id)
	}
	records := make([][]byte, 0, len(ids))
	var seen map[string]bool
	if len(ids) > 1 {
		seen = make(map[string]bool, len(ids))
	}
	for _, id := range ids {
		record := h.c.appendRecordOfID(make([]byte, 0, 24), id)
		if seen[string(record)] {
			continue
		}
		if records = append(records, record); seen != nil {
			seen[string(record)] = true
		}
	}
	return h.read(ctx, from, nil, func(from kv.Reader) error {
		_, err := h.fetch(ctx, from, records, visit)
		return err
	})
}

// fetchDocs is how many documents are read in one request to a shared store.
const fetchDocs = 32

// fetch visits those of the records that exist, and reports whether to go on.
func (h Handle) fetch(ctx context.Context, from kv.Reader, records [][]byte, visit Visit) (more bool, err error) {
	size := 1
	if h.engine.isShared() {
		size = fetchDocs
	}
	var keys []kv.Key
	var items []kv.Item
	for group := range slices.Chunk(records, size) {
		keys = keys[:0]
		for _, record := range group {
			keys = append(keys, h.c.key(record))
		}
		if items, err = from.MultiGet(ctx, keys, items[:0]); err != nil {
			return false, err
		}
		for i, item := range items {
			if item.Exists() && !visit(group[i], item.Value) {
				return false, nil
			}
		}
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	return true, nil
}

// Find visits what a query picks. Only, unless it is nil, lists the fields that visit reads, so that an
// index may cover them. The documents of a view have no record.
func (h Handle) Find(ctx context.Context, from kv.Reader, q *Query, only []string, visit Visit) error {
	op := h.engine.NewOp(ctx)
	if op.reader = from; h.c.isView() {
		return op.visitView(h.c, q, visit)
	}
	var hinted *index.Index
	if q.Hint.Type == bson.TypeString {
		if ix := h.c.indexNamed(q.Hint.Text()); ix != nil {
			hinted = ix.Index
		}
	}
	return h.read(ctx, from, hinted, func(kv.Reader) error { // the plan hides what has expired
		compiled, err := op.compile(h.c, q)
		if err != nil {
			return err
		}
		compiled.Partial, compiled.Fields = only != nil, only
		p, err := op.plan(h.c, compiled)
		if err != nil {
			return err
		}
		defer p.Close()
		_, err = p.Run(func(row *plan.Row) bool { return visit(row.Record, row.Doc) })
		return err
	})
}

func (op *Op) visitView(c *collection, q *Query, visit Visit) error {
	if op.engine.current(c.ns) != c {
		return ErrOutdated
	}
	if snapshot, ok := op.reader.(dated); ok {
		op.readAt = snapshot.Began()
	}
	cursor, err := op.findOnView(c.ns, q)
	if err == nil {
		defer cursor.Close()
		_, err = cursor.Run(func(doc bson.Doc) bool { return visit(nil, doc) })
	}
	if code := errcode.Of(err); code == errcode.SnapshotUnavailable || code == errcode.QueryPlanKilled {
		return ErrOutdated
	}
	return err
}

// Holds reports whether a partial index has every document that a query picks.
func (h Handle) Holds(ctx context.Context, ix *index.Index, q *Query) (bool, error) {
	compiled, err := h.engine.NewOp(ctx).compile(h.c, q)
	return err == nil && plan.Holds(h.c.readable, ix, compiled), err
}
