package document

import (
	"context"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/usage"
)

// These are for the advisor. None of their reads counts as a request.

// Handles returns the present version of each collection, without views and temporary ones. Their records of fields may
// be incomplete.
func (e *Engine) Handles() (all []Handle) {
	for c := range e.allCollections() {
		if !c.isView() && !temporaryName.MatchString(c.ns.Collection) {
			all = append(all, Handle{e, c})
		}
	}
	return all
}

// UsageID is what the collection's requests are recorded under.
func (h Handle) UsageID() usage.ID { return h.c.usageID() }

// ShardUsageID is what its writes are recorded under by [Handle.ShardValue], unless each document has its own.
func (h Handle) ShardUsageID() (_ usage.ID, recorded bool) {
	return h.c.shardUsageID(), h.c.hasOwnShardKey()
}

// ShardValue returns the fields of the shard key that a document of a sharded collection has.
func (h Handle) ShardValue(doc bson.Doc) bson.Value { return h.c.shardValue(doc) }

// ShardKey returns nil unless the collection is sharded.
func (h Handle) ShardKey() bson.Doc {
	if h.c.sharding == nil {
		return nil
	}
	return h.c.sharding.Pattern
}

// HoldsShardKey reports whether an index starts with the fields of the shard key.
func (h Handle) HoldsShardKey(ix *index.Index) bool {
	return h.c.sharding != nil && h.c.sharding.Prefixes(ix.Key)
}

// Collation returns the collection's, which may be nil.
func (h Handle) Collation() *collation.Collation { return h.c.collation }

// Born returns when the collection was made or last renamed, to the second.
func (h Handle) Born() time.Time { return time.Unix(int64(h.c.born>>32), 0) }

// Peek returns the document that has an _id, or nil, in a collection that [Handle.FindsByID].
func (h Handle) Peek(ctx context.Context, id bson.Value) (bson.Doc, error) {
	item, err := h.engine.store.Get(ctx, h.c.key(h.c.appendRecordOfID(nil, id)))
	return item.Value, err
}

// Page visits the documents of a span from [Handle.Split] until visit returns false, and takes them off the span.
// Their token is the same within each bucket.
func (h Handle) Page(ctx context.Context, rest *kv.Span, visit func(kv.Token, bson.Doc) bool) (more bool, err error) {
	err = h.Scan(ctx, h.engine.store, *rest, func(record []byte, doc bson.Doc) bool {
		key := h.c.key(record)
		if more = !visit(key.Token, doc); more {
			*rest = rest.After(key)
		}
		return !more
	})
	return more, err
}

// StoredBytes estimates what an index takes in storage.
func (h Handle) StoredBytes(ctx context.Context, ix *index.Index) (int64, error) {
	return h.engine.store.Size(ctx, h.c.span(ix.Space))
}
