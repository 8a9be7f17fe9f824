package document

import (
	"bytes"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/shard"
)

// sharding is how a collection spreads over buckets. It is nil for one that does not.
type sharding struct {
	*shard.Key
	unique bool
	// copied is the date at which a collection that existed was sharded, or 0.
	copied int64
}

func (s *sharding) encode() bson.Doc {
	if s == nil {
		return nil
	}
	return bson.D("key", s.Pattern, "unique", s.unique, "buckets", len(s.Buckets), "copied", bson.Date(s.copied))
}

func decodeSharding(d bson.Doc) (*sharding, error) {
	if d == nil {
		return nil, nil
	}
	key, err := shard.New(docOf(d.Get("key")), int(d.Get("buckets").AsInt()))
	return &sharding{Key: key, unique: d.Get("unique").Truthy(), copied: d.Get("copied").Int()}, err
}

// Sharded describes a sharded collection.
type Sharded struct {
	Namespace Namespace
	UUID      bson.Value
	Key       bson.Doc
	Unique    bool
	// Since is the cluster time at which it was sharded or last renamed.
	Since uint64
}

// ShardKey returns a collection's shard key, or nil if it has none.
func (e *Engine) ShardKey(ns Namespace) bson.Doc {
	if c := e.current(ns); c != nil && c.sharding != nil {
		return c.sharding.Pattern
	}
	return nil
}

// ShardedCollections lists the sharded collections of every database.
func (e *Engine) ShardedCollections() (all []Sharded) {
	for c := range e.allCollections() {
		if s := c.sharding; s != nil && !temporaryName.MatchString(c.ns.Collection) {
			all = append(all, Sharded{c.ns, c.uuid, s.Pattern, s.unique, uint64(c.born)})
		}
	}
	return all
}

// checkIndex refuses a unique index whose equal keys could lie in different buckets.
func (s *sharding) checkIndex(ix *index.Index, code errcode.Code) error {
	switch {
	case s == nil || !ix.Unique:
		return nil
	case !s.Prefixes(ix.Key):
		return errcode.New(code, "cannot have a unique index over %s with shard key pattern %s, which must be its prefix", ix.Key, s.Pattern)
	case ix.Collation != nil:
		return errcode.New(code, "the unique index %s of a sharded collection must have the simple collation", ix.Name)
	}
	return nil
}

// A retryable write's records lie at its home, which depends only on the command. It is the bucket
// of the write where that can be told, so that the commit stays on one shard.

func (c *collection) homeOfInsert(first bson.Doc) kv.Token {
	if c.sharding != nil {
		if bucket, err := c.sharding.Bucket(first); err == nil {
			return c.sharding.Token(bucket)
		}
	}
	return c.token
}

func (m *modifier) home() kv.Token {
	c := m.w.c
	if c.sharding == nil || m.op.retry == nil {
		return c.token
	}
	if !m.id.IsMissing() {
		return c.sharding.Token(c.sharding.BucketOfID(m.id))
	}
	if buckets := c.sharding.Target(m.query.Filter, m.op.Env.Collator != nil); len(buckets) == 1 {
		return c.sharding.Token(buckets[0])
	}
	return c.token
}

// openRetry is [retry.open], mindful of an attempt from before the collection was sharded.
func (w *writer) openRetry(home kv.Token, eager bool) error {
	if s := w.c.sharding; s != nil && w.op.Env.Now-s.copied < SessionTimeout.Milliseconds() {
		if err := w.op.retry.open(w.op, w.c.token, true); err != nil {
			return err
		}
	}
	return w.op.retry.open(w.op, home, eager)
}

// stage is [writer.stage] for an update, which may move its document to another bucket.
func (m *modifier) stage(kind feed.Kind, record []byte, before kv.Item, after bson.Doc) error {
	w := m.w
	if w.c.sharding == nil || after == nil {
		return w.stage(kind, record, before, after)
	}
	if err := m.checkShardKey(before.Value, after); err != nil {
		return err
	}
	moved, err := w.recordOf(after)
	if err != nil {
		return err
	}
	if bytes.Equal(moved, record) {
		return w.stage(kind, record, before, after)
	}
	if err := w.stage(feed.Delete, record, before, nil); err != nil {
		return err
	}
	return w.stage(feed.Insert, moved, kv.Item{}, after)
}

// checkShardKey applies MongoDB's rules for changing a document's shard key.
func (m *modifier) checkShardKey(before, after bson.Doc) error {
	old, err := m.w.c.sharding.AppendValue(nil, before)
	if err != nil {
		return err
	}
	switch changed, err := m.w.c.sharding.AppendValue(nil, after); {
	case err != nil:
		return errcode.New(errcode.NotSingleValueField, "%v", err)
	case bytes.Equal(old, changed):
		return nil
	case m.Multi:
		return errcode.New(errcode.InvalidOptions, "Multi-update operations are not allowed when updating the shard key field.")
	case m.op.txn == nil && m.op.retry == nil:
		return errcode.New(errcode.IllegalOperation, "Must run update to shard key field in a multi-statement transaction or with retryWrites: true.")
	}
	return nil
}
