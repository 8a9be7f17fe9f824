package document

import (
	"context"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/pipeline"
	"github.com/steledb/stele/internal/model/document/plan"
)

// Op is one command's work, and then its cursor's. It is not safe for concurrent use.
type Op struct {
	Env eval.Env
	// BypassValidation makes writes skip the collection's validator.
	BypassValidation bool
	// KeepEmptyTimestamps stores a top-level Timestamp(0, 0) as it is, not as the time now.
	KeepEmptyTimestamps bool
	// ExpectUUID, if set, fails the operation unless its collection has this UUID.
	ExpectUUID bson.Value
	// Caller is who [Op.Permit] asks.
	Caller auth.Caller

	engine *Engine
	reader kv.Reader
	// readAt is the time of the snapshot that reader holds, or 0 if it reads the present.
	readAt kv.Time
	// wroteAt is the time of its last commit, or 0.
	wroteAt kv.Time
	txn     *txn
	joint   *joint
	retry   *retry
	point   pointCursor
	// joins are the $lookup stages of its pipeline, which reads the collection joining.
	joins   []pipeline.Join
	joining Namespace
	// permitted is what Caller has been found to have.
	permitted []auth.Grant
	// background is set for upkeep, which ends only when its node stops leading.
	background bool
	// unannounced keeps its writes out of the change feed.
	unannounced bool
	// declared says that the values it writes have come through the columns that SQL defined.
	declared bool
}

// NewOp starts an operation, which ends early when ctx does.
func (e *Engine) NewOp(ctx context.Context) *Op {
	return &Op{
		engine: e,
		reader: e.store,
		Env: eval.Env{
			Context: ctx, Now: e.now().UnixMilli(), ClusterTime: e.ClusterTime(), NextTimestamp: e.nextTimestamp,
		},
	}
}

// InTransaction reports whether op is a statement of a multi-document transaction.
func (op *Op) InTransaction() bool { return op.txn != nil }

// TransactionEnded reports whether op's transaction, if it has one, is over. Any goroutine may ask.
func (op *Op) TransactionEnded() bool { return op.txn != nil && op.txn.ended.Load() }

// WroteAt returns the cluster time of op's last write, or 0 if it has made none.
func (op *Op) WroteAt() uint64 { return uint64(op.wroteAt) }

// current returns the definition of a collection or view, or nil if there is none.
func (e *Engine) current(ns Namespace) *collection {
	if entry := e.catalog.Get(ns.name()); entry != nil {
		return entry.Value
	}
	return nil
}

// lookup is current as op sees it: with the collections that its transaction has made.
func (op *Op) lookup(ns Namespace) (*collection, error) {
	if op.txn != nil {
		if c := op.txn.created[ns]; c != nil {
			return c, nil
		}
	}
	if err := op.AwaitCatalog(); err != nil {
		return nil, err
	}
	c := op.engine.current(ns)
	if err := op.checkUsable(ns, c); c != nil || err != nil {
		return c, err
	}
	return op.engine.virtual(ns)
}

// lookupCollection is lookup for a command that needs a real collection.
func (op *Op) lookupCollection(ns Namespace) (*collection, error) {
	switch c, err := op.lookup(ns); {
	case err != nil:
		return nil, err
	case c == nil:
		return nil, errNotFound(ns)
	case c.isView():
		return nil, errIsView(ns)
	default:
		return c, nil
	}
}

func (op *Op) checkUsable(ns Namespace, c *collection) error {
	if !op.ExpectUUID.IsMissing() && (c == nil || !bson.Identical(c.uuid, op.ExpectUUID)) {
		return op.errUUIDMismatch(ns)
	}
	if op.readAt != 0 && op.engine.removals.after(ns, op.readAt) {
		return errcode.New(errcode.SnapshotUnavailable,
			"Unable to read from a snapshot: collection %s was made, dropped or renamed after it; please retry the operation", ns)
	}
	if c != nil && op.readAt != 0 && c.born > op.readAt {
		return errcode.New(errcode.SnapshotUnavailable,
			"Unable to read from a snapshot: collection %s was made after it; please retry the operation", ns)
	}
	return nil
}

func (op *Op) errUUIDMismatch(ns Namespace) error {
	actual := bson.Null
	for _, entry := range op.engine.catalog.List(ns.DB) {
		if bson.Identical(entry.Value.uuid, op.ExpectUUID) {
			actual = bson.String(entry.Name.Object)
		}
	}
	return &errcode.Error{
		Code: errcode.CollectionUUIDMismatch, Message: "Collection UUID does not match that specified",
		Extra: bson.D("db", ns.DB, "collectionUUID", op.ExpectUUID, "expectedCollection", ns.Collection, "actualCollection", actual),
	}
}

// plannable describes c, which may be nil, to the planner.
func (op *Op) plannable(c *collection) *plan.Collection {
	if c == nil {
		return nil
	}
	for _, ix := range c.indexes {
		if op.readAt != 0 && ix.readySince > op.readAt {
			return c.readableAt(op.readAt)
		}
	}
	return c.readable
}

// useCollation sets the order of strings for a statement: the one it names, or else c's.
func (op *Op) useCollation(c *collection, spec bson.Doc) (order *collation.Collation, err error) {
	if !spec.IsEmpty() {
		order, err = collation.Parse(spec)
	} else if c != nil {
		order = c.collation
	}
	op.Env.Collator = order.Collator()
	return order, err
}
