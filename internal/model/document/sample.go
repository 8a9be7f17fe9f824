package document

import (
	"encoding/binary"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/usage"
)

// A collection's requests are recorded under its space, with each document's [AppendUsageKey]. The writes of a
// sharded one are recorded again, by the value of the shard key.

// WatchedDocBytes is the size from which a document's updates are added up as a [Growth].
const WatchedDocBytes = 256_000

// Growth is the detail of a shape whose runs are an hour's updates of a document. What they returned is the bytes
// that it gained.
type Growth struct{ Key string }

// AppendUsageKey appends the form in which an _id, or the value of a shard key, is recorded.
func AppendUsageKey(dst []byte, v bson.Value) []byte { return v.AppendTo(append(dst, byte(v.Type))) }

// ParseUsageKey returns a missing value for a key that has been cut short.
func ParseUsageKey(key []byte) bson.Value {
	if len(key) == 0 {
		return bson.Missing
	}
	framed := binary.LittleEndian.AppendUint32(nil, uint32(len(key)+6))
	doc, err := bson.Validate(append(append(append(framed, key[0], 0), key[1:]...), 0))
	if err != nil {
		return bson.Missing
	}
	_, v := doc.First()
	return v
}

func (c *collection) usageID() usage.ID      { return usage.ID(c.space) }
func (c *collection) shardUsageID() usage.ID { return usage.ID(c.space) | 1<<62 }

// hasOwnShardKey reports whether several documents may have one value of a shard key.
func (c *collection) hasOwnShardKey() bool {
	return c.sharding != nil && c.sharding.Pattern.Get("_id").IsMissing()
}

// shardValue returns the fields of a document's shard key.
func (c *collection) shardValue(doc bson.Doc) bson.Value {
	b := bson.NewBuilder(nil)
	for _, path := range c.sharding.Paths {
		if v := doc.Lookup(path); v.IsMissing() {
			b.Add(path, bson.Null)
		} else {
			b.Add(path, v)
		}
	}
	return bson.Document(b.Doc())
}

func (e *Engine) noteIndexRead(c *collection, ix *indexDef) {
	ix.usage.ops.Add(1)
	e.usage.Target(c.usageID()).IndexRead(uint64(ix.Space))
}

// noteIndexReady also has the collection walked again, for the size of the index.
func (e *Engine) noteIndexReady(c *collection, ix *indexDef) {
	t := e.usage.Target(c.usageID())
	t.IndexReady(uint64(ix.Space))
	t.Overhaul()
}

func (e *Engine) sampleKeyRead(c *collection, id bson.Value) usage.Weight {
	t := e.usage.Target(c.usageID())
	w := t.SampleRead(1)
	if w > 0 {
		t.Read(w, AppendUsageKey(nil, id))
	}
	return w
}

// samplePlan counts a query that has run.
func (op *Op) samplePlan(c *collection, p *plan.Plan) usage.Weight {
	t, effort := op.engine.usage.Target(c.usageID()), p.Effort()
	w := t.SampleRead(int(effort.Examined))
	if w > 0 && isWasteful(effort, WastefulRatio) {
		c.noteWaste(t, w, p.Query(), Waste{Effort: effort, Scanned: len(p.IndexNames()) == 0}, true)
	}
	return w
}

func (c *planCursor) noteFirst(doc bson.Doc) {
	c.firstID = c.room[:0]
	if name, id := doc.First(); name == "_id" && id.Size() < len(c.room) {
		c.firstID = AppendUsageKey(c.firstID, id)
	}
}

// sample counts the query once. One that has a single result is a read of that document.
func (c *planCursor) sample() {
	if c.sampled || c.collection == nil {
		return
	}
	c.sampled = true
	w := c.op.samplePlan(c.collection, c.plan)
	if c.op.noteJoins(c.collection, w); w > 0 && len(c.firstID) > 0 && c.plan.Effort().Used == 1 {
		c.op.engine.usage.Target(c.collection.usageID()).Read(w, c.firstID)
	}
}

// sample counts the writes that were just committed, or staged in a transaction.
func (w *writer) sample() {
	recorder := w.op.engine.usage
	t := recorder.Target(w.c.usageID())
	if t == nil {
		return
	}
	for _, write := range w.writes.List() {
		doc := subjectOf(write)
		weight := t.SampleWrite(len(doc))
		if weight == 0 {
			continue
		}
		key := AppendUsageKey(nil, doc.Get("_id"))
		if t.Write(weight, key, len(doc)); write.Before != nil && len(write.After) >= WatchedDocBytes {
			noteGrowth(t, weight, key, write, recorder.Now())
		}
	}
	if w.c.hasOwnShardKey() {
		w.sampleShardKeys(recorder.Target(w.c.shardUsageID()))
	}
}

func subjectOf(write feed.Write) bson.Doc {
	if write.After == nil {
		return write.Before
	}
	return write.After
}

func noteGrowth(t *usage.Target, w usage.Weight, key []byte, write feed.Write, now time.Time) {
	shape := append(binary.BigEndian.AppendUint64([]byte("growth"), uint64(now.Truncate(time.Hour).Unix())), key...)
	t.Query(w, shape, 0, len(write.After)-len(write.Before), func() any { return Growth{string(key)} })
}

func (w *writer) sampleShardKeys(t *usage.Target) {
	for _, write := range w.writes.List() {
		doc := subjectOf(write)
		if weight := t.SampleWrite(len(doc)); weight > 0 {
			t.Write(weight, AppendUsageKey(nil, w.c.shardValue(doc)), len(doc))
		}
	}
}

// noteCommitted has a transaction's collections measured again. Its writes were counted before they could be read.
func (e *Engine) noteCommitted(leases map[Namespace]*catalog.Entry[*collection]) {
	for _, lease := range leases {
		e.usage.Find(lease.Value.usageID()).Touch()
		e.usage.Find(lease.Value.shardUsageID()).Touch()
	}
}
