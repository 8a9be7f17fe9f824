package document

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
)

// retention hides the documents whose time is too far back. They keep their keys and their entries
// until upkeep deletes them, or a writer that needs one of those keys does. Neither makes an event.
type retention struct {
	millis int64
	// field holds a date or an ObjectId. A document with neither is kept.
	field string
	// whenWritten means that no field was named, so that every _id must be an ObjectId.
	whenWritten bool
}

const maxRetentionSeconds = 100 * 366 * 24 * 3600

// checkRetention returns the option as listCollections shows it, which is missing for none.
func checkRetention(option bson.Value, capped bool) (bson.Value, error) {
	if option.IsMissing() || option.Type == bson.TypeString && option.Text() == "off" {
		return bson.Missing, nil
	}
	given, count := docOf(option), 1
	seconds, whole := given.Get("seconds").ExactInt()
	field := given.Get("field")
	if !field.IsMissing() {
		count++
	}
	switch {
	case given.Len() != count || !whole || seconds < 1 || seconds > maxRetentionSeconds:
		return option, errcode.New(errcode.InvalidOptions,
			`retention must be "off", or have seconds from 1 to %d and at most a field besides, not %s`, int64(maxRetentionSeconds), option)
	case !field.IsMissing() && (field.Type != bson.TypeString || field.Text() == "" || strings.ContainsAny(field.Text(), ".$\x00")):
		return option, errcode.New(errcode.InvalidOptions, "retention's field must be the name of a top-level field, not %s", field)
	case capped:
		return option, errcode.Unsupported("retention on a capped collection")
	}
	return bson.Document(bson.D("seconds", bson.Int(seconds), "field", field)), nil
}

func parseRetention(option bson.Doc) *retention {
	if option == nil {
		return nil
	}
	r := &retention{millis: option.Get("seconds").AsInt() * 1000, field: "_id", whenWritten: true}
	if field := option.Get("field"); !field.IsMissing() {
		r.field, r.whenWritten = field.Text(), false
	}
	return r
}

func errNoWriteTime(ns Namespace) error {
	return errcode.New(errcode.InvalidOptions,
		"only an ObjectId _id tells when a document was written: the retention of %s needs those, or a field that holds each document's date", ns)
}

func (c *collection) alterRetention(option bson.Value) (bson.Value, error) {
	option, err := checkRetention(option, c.isCapped())
	if r := parseRetention(docOf(option)); err == nil && r != nil && r.whenWritten && c.fields.Traits("_id")&^(fields.ObjectID|fields.Free) != 0 {
		err = errNoWriteTime(c.ns)
	}
	return option, err
}

// hasExpired counts an ObjectId from the end of its second, so that no document goes early.
func (r *retention) hasExpired(doc bson.Doc, now int64) bool {
	switch v := doc.Get(r.field); v.Type {
	case bson.TypeDate:
		return v.Int() < now-r.millis
	case bson.TypeObjectID:
		id := v.OID()
		return int64(binary.BigEndian.Uint32(id[:])) < (now-r.millis)/1000
	}
	return false
}

// expired returns the ranges of the field's values that have, each from its first value up to its second.
func (r *retention) expired(now int64) [2][2]bson.Value {
	var first, kept bson.ObjectID
	binary.BigEndian.PutUint32(kept[:], uint32(min(max(0, (now-r.millis)/1000), math.MaxUint32)))
	return [2][2]bson.Value{{bson.OID(first), bson.OID(kept)}, {bson.Date(math.MinInt64), bson.Date(now - r.millis)}}
}

// readerOf returns op's reader, which finds none of c's expired documents. C may be nil.
func (op *Op) readerOf(c *collection) kv.Reader {
	if c == nil || c.retention == nil {
		return op.reader
	}
	return c.unexpired(op.reader, op.Env.Now)
}

func (c *collection) unexpired(from kv.Reader, now int64) kv.Reader { return &unexpired{from, c, now} }

type unexpired struct {
	from kv.Reader
	c    *collection
	now  int64
}

func (u *unexpired) hides(key kv.Key, item kv.Item) bool {
	return key.Space == u.c.space && u.c.retention.hasExpired(item.Value, u.now)
}

func (u *unexpired) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	item, err := u.from.Get(ctx, key)
	if u.hides(key, item) {
		item = kv.Item{}
	}
	return item, err
}

func (u *unexpired) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	first := len(dst)
	dst, err := u.from.MultiGet(ctx, keys, dst)
	for i := first; i < len(dst); i++ {
		if u.hides(keys[i-first], dst[i]) {
			dst[i] = kv.Item{}
		}
	}
	return dst, err
}

func (u *unexpired) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for pair, err := range u.from.Scan(ctx, span) {
			if (err != nil || !u.hides(pair.Key, pair.Item)) && !yield(pair, err) {
				return
			}
		}
	}
}

// errPurged means that a commit was not made since an expired document had one of its keys, and may be tried again.
var errPurged = errors.Join(errors.New("an expired document had the key"), kv.ErrConflict)

// explainTaken says why a claim failed, given what its key holds.
func (w *writer) explainTaken(taken claim, item kv.Item) (err error) {
	op, record := w.op, taken.key.Bytes
	if taken.index != nil && (w.c.retention != nil || op.joint != nil) {
		record = taken.index.Record(record, item.Value)
		if item, err = op.reader.Get(op.Env.Context, w.c.key(record)); err != nil {
			return err
		}
	}
	switch {
	case !item.Exists():
		return op.errConflict()
	case w.c.retention != nil && w.c.retention.hasExpired(item.Value, op.Env.Now):
		err := op.purge(w.c, []kv.Pair{{Key: w.c.key(record), Item: item}})
		if err == nil {
			return errPurged
		} else if errors.Is(err, kv.ErrConflict) {
			return op.errConflict()
		}
		return err
	case op.joint != nil:
		return op.joint.errDuplicate(taken, record, item.Value)
	}
	return w.c.errDuplicate(taken.index, taken.doc, index.Entry{Key: taken.key.Bytes})
}

// purge deletes expired documents, if they are as they were read. The caller holds a lease of c.
func (op *Op) purge(c *collection, docs []kv.Pair) error {
	w := &writer{op: op, c: c, claimed: map[uint64]struct{}{}}
	for _, doc := range docs {
		if err := w.stage(feed.Delete, doc.Key.Bytes, doc.Item, nil); err != nil {
			return err
		}
	}
	switch w.writes.Reset(); {
	case op.joint != nil:
		return op.joint.stage(w)
	case op.txn != nil:
		return op.txn.stage(w)
	}
	_, err := op.engine.store.Commit(op.Env.Context, &w.batch)
	return err
}
