package document

import (
	"cmp"
	"errors"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
)

// The most that one commit of a bulk insert holds.
const (
	insertGroupDocs  = 256
	insertGroupBytes = 1 << 20
)

// Insert stores documents, which are statements number first and up of their command.
// It calls failed for each that is refused, and stops if that returns false.
// It returns how many are stored.
func (op *Op) Insert(ns Namespace, docs []bson.Doc, first int, failed func(statement int, err error) bool) (stored int) {
	for len(docs) > 0 {
		n, rest := op.insertUntilGone(ns, docs, first, failed)
		stored, first, docs = stored+n, first+len(docs)-len(rest), rest
	}
	return stored
}

// insertUntilGone is Insert for one collection. If that is dropped or renamed meanwhile, it
// returns the documents that are left for the next of that name.
func (op *Op) insertUntilGone(ns Namespace, docs []bson.Doc, first int, failed func(int, error) bool) (stored int, rest []bson.Doc) {
	w, err := op.newWriter(ns, true)
	if err == nil {
		defer w.close()
		err = w.openRetry(w.c.homeOfInsert(docs[0]), len(docs) > 1)
	}
	if err != nil {
		for i := 0; i < len(docs) && failed(first+i, err); i++ {
		}
		return 0, nil
	}

	// Documents go in groups. A group that fails goes again one by one, to find the culprits.
	singlyUntil := 0
	for i := 0; i < len(docs); {
		if _, done := op.retry.outcome(first + i); done {
			stored, i = stored+1, i+1
			continue
		}
		n := 1
		if i >= singlyUntil && w.capped == nil && !op.retry.appliedFrom(first+i) {
			n = groupSize(docs[i:])
		}
		switch err := w.insert(docs[i:i+n], first+i); {
		case err == nil:
			stored, i = stored+n, i+n
		case errors.Is(err, kv.ErrUnknownOutcome):
			failed(first+i, err)
			return stored, nil
		case err == errGone:
			return stored, docs[i:]
		case n > 1 && !errors.Is(err, kv.ErrRetryable):
			singlyUntil = i + n
		case errors.Is(err, kv.ErrConflict):
		case failed(first+i, err):
			i++
		default:
			return stored, nil
		}
	}
	return stored, nil
}

func groupSize(docs []bson.Doc) int {
	n, size := 0, 0
	for ; n < min(len(docs), insertGroupDocs) && size < insertGroupBytes; n++ {
		size += len(docs[n])
	}
	return n
}

func (w *writer) insert(docs []bson.Doc, statement int) error {
	if err := cmp.Or(w.op.Env.Check(), w.begin()); err != nil {
		return err
	}
	for _, doc := range docs {
		doc, err := w.op.storable(doc)
		if err != nil {
			return err
		}
		if err := w.stageInsert(doc); err != nil {
			return err
		}
	}
	if w.repeated && len(docs) > 1 {
		return kv.ErrConflict
	}
	w.op.retry.stage(w, statement, len(docs), &WriteResult{})
	return w.commit()
}

func (w *writer) stageInsert(doc bson.Doc) error {
	if r := w.c.retention; r != nil && r.whenWritten && doc.Get("_id").Type != bson.TypeObjectID {
		return errNoWriteTime(w.c.ns)
	}
	record, err := w.recordOf(doc)
	if err != nil {
		return err
	}
	if err := w.stage(feed.Insert, record, kv.Item{}, doc); err != nil || w.capped == nil {
		return err
	}
	return w.capped.evict(w)
}

// storable checks a new document, and returns it as it is stored: with an _id, which comes
// first, and with the time in place of empty timestamps. Most are returned as they are.
func (op *Op) storable(doc bson.Doc) (bson.Doc, error) {
	if len(doc) > bson.MaxDocBytes {
		return nil, errTooLarge(doc)
	}
	var id bson.Value
	rewrite, first := false, true
	for name, v := range doc.All() {
		switch {
		case name == "_id" && !id.IsMissing():
			return nil, errcode.New(errcode.BadValue, "can't have multiple _id fields in one document")
		case name == "_id":
			id, rewrite = v, rewrite || !first
		case v.Type == bson.TypeTimestamp && v.Timestamp() == 0:
			rewrite = rewrite || !op.KeepEmptyTimestamps
		}
		// A level takes at least 7 bytes, so a small value cannot be too deep.
		if v.IsContainer() && len(v.Doc()) > 6*bson.MaxStoredDepth && v.Doc().Depth() >= bson.MaxStoredDepth {
			return nil, errcode.New(errcode.Overflow,
				"cannot insert document because it exceeds %d levels of nesting", bson.MaxStoredDepth)
		}
		first = false
	}
	if id.IsMissing() {
		id, rewrite = bson.NewOID(), true
	}
	if err := checkID(id); err != nil || !rewrite {
		return doc, err
	}

	b := bson.NewBuilder(make([]byte, 0, len(doc)+len("\x07_id\x00")+len(bson.ObjectID{})))
	b.Add("_id", id)
	for name, v := range doc.All() {
		if v.Type == bson.TypeTimestamp && v.Timestamp() == 0 && !op.KeepEmptyTimestamps {
			v = bson.Timestamp(op.Env.NextTimestamp())
		}
		if name != "_id" {
			b.Add(name, v)
		}
	}
	if doc = b.Doc(); len(doc) > bson.MaxDocBytes {
		return nil, errTooLarge(doc)
	}
	return doc, nil
}

func errTooLarge(doc bson.Doc) error {
	return errcode.New(errcode.BSONObjectTooLarge,
		"object to insert too large. size in bytes: %d, max size: %d", len(doc), bson.MaxDocBytes)
}

func checkID(id bson.Value) error {
	switch id.Type {
	case bson.TypeArray, bson.TypeRegex, bson.TypeUndefined:
		return errcode.New(errcode.InvalidIdField, "The '_id' value cannot be of type %s", id.Type)
	case bson.TypeDoc:
		return checkIDNames(id.Doc())
	}
	return nil
}

func checkIDNames(d bson.Doc) error {
	for name, v := range d.All() {
		if strings.HasPrefix(name, "$") && name != "$ref" && name != "$id" && name != "$db" {
			return errcode.New(errcode.DollarPrefixedFieldName,
				"_id fields may not contain '$'-prefixed fields: %.100s is not valid for storage.", name)
		}
		if err := checkIDNames(docOf(v)); err != nil {
			return err
		}
	}
	return nil
}
