package document

import (
	"bytes"
	"context"
	"errors"
	"regexp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

// writer returns an operation for one write of $merge or $out. It reads the present, and leaves
// the pipeline's collation and metadata alone.
func (a *aggregator) writer() *Op {
	op := a.op.engine.NewOp(a.op.Env.Context)
	op.BypassValidation = a.op.BypassValidation
	return op
}

// insertAll stores documents until one is refused.
func (op *Op) insertAll(ns Namespace, docs ...bson.Doc) (failure error) {
	op.Insert(ns, docs, 0, func(_ int, err error) bool {
		failure = err
		return false
	})
	return failure
}

func (a *aggregator) Insert(ns pipeline.Namespace, doc bson.Doc) error {
	if err := a.permitWrite(ns); err != nil {
		return err
	}
	return a.writer().insertAll(Namespace(ns), doc.Clone())
}

func (a *aggregator) Update(ns pipeline.Namespace, filter bson.Doc, change func(bson.Doc) (bson.Doc, error)) (bool, error) {
	if err := a.permitWrite(ns); err != nil {
		return false, err
	}
	mod := Modification{Query: *a.query(pipeline.Query{Filter: filter}), Update: bson.Array(bson.Empty), change: change}
	if c := a.op.engine.current(Namespace(ns)); c == nil || a.collates(c.collation) {
		mod.Collation = nil // so that a filter on _id needs no plan
	}
	result, err := a.writer().Modify(Namespace(ns), &mod)
	return result.Matched > 0, err
}

// temporaryPrefix and an ObjectId name the collection that $out fills.
const temporaryPrefix = "tmp.agg_out."

var temporaryName = regexp.MustCompile("^" + regexp.QuoteMeta(temporaryPrefix) + "[0-9a-f]{24}$")

// withTemporary gives fill a name for a collection in a database, and drops that if fill fails.
// The name is also a lock, by which upkeep tells that the collection is in use.
func (op *Op) withTemporary(db string, fill func(Namespace) error) error {
	temporary := Namespace{db, temporaryPrefix + bson.NewOID().OID().Hex()}
	return op.whileLocked(op.lock, temporary.Collection, func() error {
		err := fill(temporary)
		if err != nil {
			_, dropErr := op.engine.NewOp(context.WithoutCancel(op.Env.Context)).Drop(temporary)
			err = errors.Join(err, dropErr)
		}
		return err
	})
}

// Replace fills a temporary collection, and renames it over the target.
func (a *aggregator) Replace(ns pipeline.Namespace, docs pipeline.Stream) error {
	if err := a.permitWrite(ns); err != nil {
		return err
	}
	op, target := a.writer(), Namespace(ns)
	if err := target.checkNew(); err != nil {
		return errcode.New(errcode.IllegalOperation, "error with the target namespace of $out: %v", err)
	}
	old := op.engine.current(target)
	switch {
	case old == nil:
	case old.isView():
		return errIsView(target)
	case old.sharding != nil:
		return errcode.New(errcode.IllegalOperation, "$out cannot replace the sharded collection %s: use $merge", target)
	case old.isCapped():
		return errcode.New(17152, "namespace '%s' is capped so it can't be used for $out", target)
	}
	return op.withTemporary(target.DB, func(temporary Namespace) error { return op.replace(target, old, temporary, docs) })
}

func (op *Op) replace(target Namespace, old *collection, temporary Namespace, docs pipeline.Stream) error {
	options := bson.Empty
	if old != nil {
		options = old.options
	}
	if _, err := op.createIfAbsent(temporary, options); err != nil {
		return err
	}
	made, err := op.lookupCollection(temporary)
	if err != nil {
		return err
	}
	op.ExpectUUID = made.uuid // or after a drop, an insert would make another and fill that in part
	if old != nil && len(old.indexSpecs()) > 1 {
		if _, err := op.CreateIndexes(temporary, old.indexSpecs()[1:], false); err != nil {
			return err
		}
	}
	if err := op.insertStream(temporary, docs); err != nil {
		return err
	}
	if now := op.engine.current(target); old != nil && now != nil && !now.sameDefinition(old) {
		return errcode.New(errcode.ConflictingOperationInProgress, "the options or indexes of %s changed while $out was running", target)
	}
	return op.Rename(temporary, target, true)
}

func (c *collection) sameDefinition(other *collection) bool {
	return (c.sharding == nil) == (other.sharding == nil) && bytes.Equal(c.options, other.options) && bson.Identical(bson.Of(c.indexSpecs()), bson.Of(other.indexSpecs()))
}

func (op *Op) insertStream(ns Namespace, docs pipeline.Stream) error {
	var group []bson.Doc
	size := 0
	err := pipeline.Drain(docs, func(doc bson.Doc) error {
		if group, size = append(group, doc.Clone()), size+len(doc); size < insertGroupBytes {
			return nil
		}
		full := group
		group, size = nil, 0
		return op.insertAll(ns, full...)
	})
	if err != nil {
		return err
	}
	return op.insertAll(ns, group...)
}
