package document

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/model/document/shard"
)

// collection is one version of the definition of a collection or a view. It never changes:
// edit a copy from [collection.edited], and [collection.derive] it before it is published.
// docs/format/documents.md gives its stored form.
type collection struct {
	ns   Namespace
	uuid bson.Value
	// space holds the documents. It is 0 for a view.
	space kv.Space
	token kv.Token
	// cappedSpace holds a capped collection's [cappedState]. It is 0 for any other.
	cappedSpace kv.Space
	// options is as listCollections shows it.
	options bson.Doc
	// indexes leaves out the index on _id, unless the collection is capped: documents
	// otherwise lie in _id order and need none.
	indexes []indexDef
	// born is before every write to space, so that an older snapshot can tell it is too old.
	born kv.Time
	// sharding, if set, spreads the documents and their entries over tokens of its own.
	sharding *sharding
	// pausedBy names the operations for which its writers wait: see [Op.whilePaused].
	pausedBy []string
	// fields records the top-level names of the documents. It is nil for a view.
	fields *fields.Record
	// declared is SQL's own account of a collection that it defined.
	declared string

	idUsage *activity

	// Derived from the above.
	collation *collation.Collation
	collator  bson.Collator
	validator bson.Doc
	retention *retention
	readable  *plan.Collection
	source    feed.Source
}

// indexState is a step in an index's life. Writers of adjacent steps can work side by side.
type indexState int32

const (
	// deleteOnly indexes lose the entries of changed documents and gain none.
	deleteOnly indexState = iota + 1
	// writeOnly indexes are kept by every write, and are being backfilled.
	writeOnly
	// readable indexes are complete.
	readable
)

type indexDef struct {
	*index.Index
	state indexState
	// backfilled is the last record that a build is known to have done.
	backfilled []byte
	// readySince is when it became readable. An older snapshot does not hold all of it.
	readySince kv.Time
	usage      *activity
}

// activity is what this process knows of an index, or in the case of _id's of a collection, across its versions.
type activity struct {
	// ops counts the queries that it has served since a time.
	since time.Time
	ops   atomic.Int64
	// marks counts those set in a packed index, which is packed next when they reach marksDue.
	marks, marksDue atomic.Int64
	// sweepDue is the date of the next sweep for retention.
	sweepDue atomic.Int64
	// sweeping is a pass over all the documents that is yet to be finished.
	sweeping atomic.Pointer[sweepPass]
	cuts     atomic.Pointer[cuts]
	reads    readMix
}

func (ix *indexDef) addMultikey(paths []string) (err error) {
	all := slices.Clone(ix.Multikey)
	for _, path := range paths {
		all = append(all, strings.Clone(path))
	}
	slices.Sort(all)
	ix.Index, err = index.New(ix.Spec, ix.Space, slices.Compact(all))
	return err
}

func newUsage() *activity { return &activity{since: time.Now()} }

const idIndexName = "_id_"

// newCollection makes a definition from checked options, with spaces of its own.
func (e *Engine) newCollection(ctx context.Context, ns Namespace, options bson.Doc) (*collection, error) {
	c := &collection{ns: ns.clone(), token: ns.token(), options: options.Clone(), born: e.store.Now(), idUsage: newUsage()}
	if c.isView() {
		return c, c.derive()
	}
	c.uuid, c.fields = NewUUID(), fields.New(nil, true)
	var err error
	if c.space, err = e.catalog.NewSpace(ctx); err != nil {
		return nil, err
	}
	if err = c.derive(); err != nil || !options.Get("capped").Truthy() {
		return c, err
	}
	if c.cappedSpace, err = e.catalog.NewSpace(ctx); err != nil {
		return nil, err
	}
	id, err := e.newIndex(ctx, withField(c.idIndexSpec(), "unique", bson.Bool(true)), readable)
	if err != nil {
		return nil, err
	}
	c.indexes = []indexDef{id}
	return c, c.derive()
}

func (e *Engine) newIndex(ctx context.Context, spec bson.Doc, state indexState) (indexDef, error) {
	space, err := e.catalog.NewSpace(ctx)
	if err != nil {
		return indexDef{}, err
	}
	ix, err := index.New(spec.Clone(), space, nil)
	return indexDef{Index: ix, state: state, usage: newUsage()}, err
}

// NewUUID returns a random UUID.
func NewUUID() bson.Value {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0F|0x40, id[8]&0x3F|0x80
	return bson.Binary(bson.SubtypeUUID, id[:])
}

func (c *collection) derive() (err error) {
	if c.collation, err = collation.Parse(docOf(c.options.Get("collation"))); err != nil {
		return err
	}
	c.collator = c.collation.Collator()
	c.validator = docOf(c.options.Get("validator"))
	c.retention = parseRetention(docOf(c.options.Get("retention")))
	c.source = feed.Source{
		DB: c.ns.DB, Collection: c.ns.Collection, UUID: c.uuid,
		Images: c.options.Lookup("changeStreamPreAndPostImages.enabled").Truthy(),
	}
	if c.sharding != nil {
		c.source.ShardKey = c.sharding.Paths
	}
	c.readable = c.readableAt(^kv.Time(0))
	return nil
}

// readableAt describes c to the planner, with the indexes that were complete at a time.
func (c *collection) readableAt(at kv.Time) *plan.Collection {
	p := &plan.Collection{
		Namespace: c.ns.String(), Space: c.space, Token: c.token, Collation: c.collation, Capped: c.isCapped(),
		Hides: c.retention != nil,
	}
	if c.sharding != nil {
		p.Sharding = c.sharding.Key
	}
	for _, ix := range c.indexes {
		if ix.state == readable && ix.readySince <= at {
			p.Indexes = append(p.Indexes, ix.Index)
		}
	}
	return p
}

func (c *collection) edited() *collection {
	next := *c
	next.indexes = slices.Clone(c.indexes)
	return &next
}

// is reports whether other, which may be nil, is a version of c with no rename between the two.
func (c *collection) is(other *collection) bool {
	return other != nil && other.space == c.space && other.born == c.born
}

func (c *collection) isView() bool   { return !c.options.Get("viewOn").IsMissing() }
func (c *collection) isCapped() bool { return c.cappedSpace != 0 }

func (c *collection) key(record []byte) kv.Key {
	return kv.Key{Space: c.space, Token: c.tokenOf(record), Bytes: record}
}

// tokenOf returns the token of a document and of its index entries.
func (c *collection) tokenOf(record []byte) kv.Token {
	if c.sharding != nil {
		return c.sharding.Token(shard.OfRecord(record))
	}
	return c.token
}

// findsByID reports whether an _id alone gives a document's record.
func (c *collection) findsByID() bool {
	return !c.isCapped() && (c.sharding == nil || c.sharding.IsID() && c.collator == nil)
}

// appendRecordOfID is for a collection that [collection.findsByID].
func (c *collection) appendRecordOfID(dst []byte, id bson.Value) []byte {
	if dst = bson.AppendKey(dst, id, c.collator); c.sharding != nil {
		return c.sharding.BucketOfID(id).Append(dst)
	}
	return dst
}

// appendRecord is for a collection that is not capped.
func (c *collection) appendRecord(dst []byte, doc bson.Doc) ([]byte, error) {
	if dst = bson.AppendKey(dst, doc.Get("_id"), c.collator); c.sharding == nil {
		return dst, nil
	}
	bucket, err := c.sharding.Bucket(doc)
	return bucket.Append(dst), err
}

func (c *collection) span(space kv.Space) kv.Span {
	if c.sharding != nil {
		return kv.Whole(space)
	}
	return kv.Range(space, c.token, nil, nil)
}

func (c *collection) idIndexSpec() bson.Doc {
	return bson.D("v", 2, "key", bson.D("_id", 1), "name", idIndexName, "collation", c.collation.Spec())
}

// indexSpecs returns the indexes as listIndexes shows them.
func (c *collection) indexSpecs() []bson.Doc {
	specs := []bson.Doc{c.idIndexSpec()}
	if clustered := docOf(c.options.Get("clusteredIndex")); clustered != nil {
		specs[0] = withField(withField(clustered, "collation", bson.Of(c.collation.Spec())), "clustered", bson.Bool(true))
	}
	for _, ix := range c.indexes {
		if ix.state == readable && ix.Name != idIndexName {
			specs = append(specs, ix.Spec)
		}
	}
	return specs
}

// indexIn finds an index by its space, which unlike its name is never used again.
func (c *collection) indexIn(space kv.Space) *indexDef {
	for i := range c.indexes {
		if c.indexes[i].Space == space {
			return &c.indexes[i]
		}
	}
	return nil
}

// docOf returns an object or an array, and nil for anything else.
func docOf(v bson.Value) bson.Doc {
	if !v.IsContainer() {
		return nil
	}
	return v.Doc()
}

// withField returns d with a field replaced, appended or, if v is missing, removed.
func withField(d bson.Doc, name string, v bson.Value) bson.Doc {
	b := bson.NewBuilder(nil)
	for field, value := range d.All() {
		if field == name {
			value, v = v, bson.Missing
		}
		b.Add(field, value)
	}
	b.Add(name, v)
	return b.Doc()
}
