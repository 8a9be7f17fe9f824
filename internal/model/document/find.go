package document

import (
	"context"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/plan"
)

// Cursor is a result that is read a batch at a time.
type Cursor interface {
	// Run passes documents to yield, which must copy what it keeps, until yield returns
	// false or there is none at hand. A later Run goes on after the last one passed.
	// Done means that there will be no more.
	Run(yield func(bson.Doc) bool) (done bool, err error)
	Close()
}

// TailingCursor is a cursor whose result may grow.
type TailingCursor interface {
	Cursor
	// Await returns once Run may have more, or when ctx ends.
	Await(ctx context.Context)
}

// Find runs a query.
func (op *Op) Find(ns Namespace, q *Query) (Cursor, error) {
	c, err := op.lookup(ns)
	if err != nil {
		return nil, err
	}
	if c != nil && c.isView() {
		return op.findOnView(ns, q)
	}
	if id, ok := q.pointID(c); ok && q.Projection.IsEmpty() {
		return &op.point, op.findPoint(&op.point, c, id)
	}
	if q.Tailable && c != nil && !c.isCapped() {
		return nil, errcode.New(errcode.BadValue, "tailable cursor requested on non capped collection %s", ns)
	}
	compiled, err := op.compile(c, q)
	if err != nil {
		return nil, err
	}
	p, err := op.plan(c, compiled)
	if err != nil {
		return nil, err
	}
	cursor := &planCursor{op: op, collection: c, plan: p}
	if q.Tailable && c != nil {
		return &cappedCursor{planCursor: cursor}, nil
	}
	return cursor, nil
}

// pointCursor is the result of a query by _id.
type pointCursor struct {
	record [40]byte
	doc    bson.Doc
}

func (op *Op) findPoint(point *pointCursor, c *collection, id bson.Value) error {
	c.idUsage.ops.Add(1)
	op.noteJoins(c, op.engine.sampleKeyRead(c, id))
	item, err := op.readerOf(c).Get(op.Env.Context, c.key(c.appendRecordOfID(point.record[:0], id)))
	if point.doc = item.Value; err == nil && !item.Exists() && op.readAt == 0 {
		if now := op.engine.current(c.ns); now != nil && !c.is(now) && now.sharding != nil {
			return errcode.New(errcode.QueryPlanKilled, "collection %s was sharded during the read", c.ns)
		}
	}
	return err
}

func (c *pointCursor) Run(yield func(bson.Doc) bool) (bool, error) {
	if c.doc != nil {
		yield(c.doc)
	}
	return true, nil
}

func (*pointCursor) Close() {}

type planCursor struct {
	op         *Op
	collection *collection
	plan       *plan.Plan
	sampled    bool
	// firstID is the key of the first result, if it is short.
	firstID []byte
	room    [48]byte
}

func (c *planCursor) Run(yield func(bson.Doc) bool) (bool, error) {
	done, err := c.plan.Run(func(row *plan.Row) bool {
		if c.firstID == nil {
			c.noteFirst(row.Doc)
		}
		return yield(row.Doc)
	})
	if err != nil {
		return false, err
	}
	if done || isWasteful(c.plan.Effort(), WastefulRatio) { // its client may never ask for the rest
		c.sample()
	}
	return done, c.op.checkNotDropped(c.collection, c.plan)
}

func (c *planCursor) Close() {
	c.sample()
	c.plan.Close()
}

// ListCursor is a cursor over documents in memory.
type ListCursor []bson.Doc

// Run implements [Cursor].
func (c *ListCursor) Run(yield func(bson.Doc) bool) (bool, error) {
	for more := true; more && len(*c) > 0; *c = (*c)[1:] {
		more = yield((*c)[0])
	}
	return len(*c) == 0, nil
}

// Close implements [Cursor].
func (*ListCursor) Close() {}

// findFields is Find for a caller that reads only some fields, which an index may then cover.
func (op *Op) findFields(ns Namespace, q *Query, fields ...string) (Cursor, error) {
	c, err := op.lookup(ns)
	if err != nil {
		return nil, err
	}
	if c != nil && c.isView() {
		return op.Find(ns, q)
	}
	compiled, err := op.compile(c, q)
	if err != nil {
		return nil, err
	}
	compiled.Partial, compiled.Fields = true, fields
	p, err := op.plan(c, compiled)
	return &planCursor{op: op, collection: c, plan: p}, err
}

// Count returns how many documents a query picks.
func (op *Op) Count(ns Namespace, q *Query) (n int64, err error) {
	cursor, err := op.findFields(ns, q)
	if err != nil {
		return 0, err
	}
	defer cursor.Close()
	_, err = cursor.Run(func(bson.Doc) bool { n++; return true })
	return n, err
}

// Distinct returns the different values at a path, in order. An array counts as its elements.
func (op *Op) Distinct(ns Namespace, path string, q *Query) ([]bson.Value, error) {
	cursor, err := op.findFields(ns, q, distinctFields(path)...)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()

	var values []bson.Value
	var key []byte
	seen, size := map[string]struct{}{}, 0
	add := func(v bson.Value) {
		key = bson.AppendKey(key[:0], v, op.Env.Collator)
		if _, ok := seen[string(key)]; !ok {
			seen[string(key)] = struct{}{}
			values = append(values, v.Clone())
			size += v.Size() + len("\x0099999\x00")
		}
	}
	_, err = cursor.Run(func(doc bson.Doc) bool {
		visitPath(bson.Document(doc), path, add)
		return size <= bson.MaxDocBytes
	})
	if size > bson.MaxDocBytes {
		return nil, errcode.New(17217, "distinct too big, 16mb cap")
	}
	slices.SortFunc(values, func(a, b bson.Value) int { return bson.Compare(a, b, op.Env.Collator) })
	return values, err
}

// distinctFields cuts a path before its first number, which may be a position in an array.
func distinctFields(path string) []string {
	parts := strings.Split(path, ".")
	if i := slices.IndexFunc(parts[1:], isPosition); i >= 0 {
		parts = parts[:i+1]
	}
	return []string{strings.Join(parts, ".")}
}

func isPosition(name string) bool { return name != "" && strings.Trim(name, "0123456789") == "" }

// visitPath visits the values at a path below v, and the elements of those that are arrays.
func visitPath(v bson.Value, path string, visit func(bson.Value)) {
	name, rest, more := strings.Cut(path, ".")
	if v.Type == bson.TypeArray && !isPosition(name) {
		for _, element := range v.Doc().All() {
			if element.Type == bson.TypeDoc {
				visitPath(element, path, visit)
			}
		}
		return
	}
	switch field := docOf(v).Get(name); {
	case field.IsMissing():
	case more:
		visitPath(field, rest, visit)
	case field.Type == bson.TypeArray:
		for _, element := range field.Doc().All() {
			visit(element)
		}
	default:
		visit(field)
	}
}
