package document

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/index"
)

// maxIndexes is the most that a collection can have, counting the one on _id.
const maxIndexes = 64

// IndexesCreated is what [Op.CreateIndexes] did.
type IndexesCreated struct {
	Before, After     int
	CreatedCollection bool
}

// CreateIndexes builds those of the indexes that do not exist yet: all of them or none.
// Writes to the collection go on meanwhile.
func (op *Op) CreateIndexes(ns Namespace, specs []bson.Doc, ignoreUnknownOptions bool) (result IndexesCreated, err error) {
	create := func() (err error) {
		result, err = op.createIndexes(ns, specs, ignoreUnknownOptions)
		return err
	}
	if op.txn != nil { // a transaction builds nothing, and a build may be waiting for its lease
		err = create()
	} else {
		err = op.whileLocked(op.lock, buildLock(ns), create)
	}
	return result, err
}

// buildLock names the lock that lets one build at a time work on a collection.
func buildLock(ns Namespace) string { return "build " + ns.String() }

func (op *Op) createIndexes(ns Namespace, specs []bson.Doc, ignoreUnknownOptions bool) (result IndexesCreated, err error) {
	c, err := op.lookup(ns)
	if err != nil {
		return result, err
	}
	if c == nil {
		// Bad specs must not leave a collection behind.
		if _, err := op.missingIndexes(&collection{}, specs, ignoreUnknownOptions); err != nil {
			return result, err
		}
		if result.CreatedCollection, err = op.createIfAbsent(ns, bson.Empty); err != nil {
			return result, err
		}
	}
	if c, err = op.lookupCollection(ns); err != nil {
		return result, err
	}
	if c.isBuilding() && op.txn == nil { // a build that a crash cut short goes first
		if err := op.build(c); err != nil && (op.Env.Check() != nil || op.leavesBuild(err)) {
			return result, err
		}
		if c, err = op.lookupCollection(ns); err != nil {
			return result, err
		}
	}
	added, err := op.missingIndexes(c, specs, ignoreUnknownOptions)
	result.Before = len(c.indexSpecs())
	result.After = result.Before + len(added)
	if err != nil || len(added) == 0 {
		return result, err
	}
	if op.txn != nil {
		return result, op.indexInTransaction(c, added)
	}
	err = op.edit(c, nil, func(c *collection) error {
		c.indexes = append(c.indexes, added...)
		return nil
	})
	if err != nil {
		return result, err
	}
	return result, op.build(c)
}

// missingIndexes checks specs, and defines those that c does not have.
func (op *Op) missingIndexes(c *collection, specs []bson.Doc, ignoreUnknown bool) (added []indexDef, err error) {
	for _, given := range specs {
		spec, err := index.Normalize(given, c.collation, ignoreUnknown)
		if err != nil {
			return nil, err
		}
		if isIDKey(spec.Get("key").Doc()) {
			if err := checkIDIndexAgain(given, c.collation); err != nil {
				return nil, err
			}
			continue
		}
		ix, err := op.engine.newIndex(op.Env.Context, spec, deleteOnly)
		if err != nil {
			return nil, err
		}
		if ix.Name == idIndexName {
			return nil, errcode.New(errcode.BadValue, "The index name '_id_' is reserved for the _id index, which must have key pattern {_id: 1}")
		}
		if ix.TTL && c.isCapped() {
			return nil, errcode.Unsupported("a TTL index on a capped collection")
		}
		if err := c.sharding.checkIndex(ix.Index, errcode.CannotCreateIndex); err != nil {
			return nil, err
		}
		exists := false
		for _, other := range slices.Concat(c.indexes, added) {
			same, err := index.Conflict(other.Index, ix.Index)
			if err != nil {
				return nil, err
			}
			exists = exists || same
		}
		if !exists {
			added = append(added, ix)
		}
		if len(c.indexSpecs())+len(added) > maxIndexes {
			return nil, errcode.New(errcode.CannotCreateIndex, "add index fails, too many indexes for %s: the limit is %d", c.ns, maxIndexes)
		}
	}
	return added, nil
}

// checkIDIndexAgain forgives the options that old clients send with every index.
func checkIDIndexAgain(spec bson.Doc, order *collation.Collation) error {
	return checkIDIndex(withField(spec, "background", bson.Missing), order)
}

// indexInTransaction adds indexes to an empty collection that the transaction itself made.
func (op *Op) indexInTransaction(c *collection, added []indexDef) error {
	n, err := op.Count(c.ns, &Query{Limit: 1})
	if err != nil {
		return err
	}
	if op.txn.created[c.ns] == nil || n > 0 {
		return errcode.New(errcode.OperationNotSupportedInTransaction,
			"Cannot create new indexes on existing collection %s in a multi-document transaction.", c.ns)
	}
	return op.txn.editCreated(c.ns, func(c *collection) error {
		for _, ix := range added {
			ix.state = readable
			c.indexes = append(c.indexes, ix)
		}
		return nil
	})
}

// Indexes returns a collection's finished indexes, as listIndexes shows them.
func (op *Op) Indexes(ns Namespace) ([]bson.Doc, error) {
	c, err := op.lookupCollection(ns)
	if err != nil {
		return nil, err
	}
	return c.indexSpecs(), nil
}

// DropIndexes drops an index by name or key pattern, those in an array of names, or with "*"
// all but the one on _id. It stops the build of one that is unfinished, and returns how many
// there were before.
func (op *Op) DropIndexes(ns Namespace, which bson.Value) (before int, err error) {
	c, err := op.lookupCollection(ns)
	if err != nil {
		return 0, err
	}
	targets := []bson.Value{which}
	if which.Type == bson.TypeArray {
		targets = which.Doc().Values()
	} else if which.Type == bson.TypeString && which.Text() == "*" {
		targets = nil
		for _, ix := range c.indexes {
			if ix.Name != idIndexName {
				targets = append(targets, bson.String(ix.Name))
			}
		}
	}
	var events feed.Events
	var dropped []indexDef
	for _, target := range targets {
		if target.Type == bson.TypeString && target.Text() == idIndexName || isIDKey(docOf(target)) {
			return 0, errcode.New(errcode.InvalidOptions, "cannot drop _id index")
		}
		ix, err := c.findIndex(target)
		if err != nil {
			return 0, err
		}
		dropped = append(dropped, *ix)
		events = append(events, op.event("dropIndexes", c, bson.D("indexes", []bson.Doc{ix.Spec})))
	}
	return len(c.indexSpecs()), op.removeIndexes(c, dropped, events)
}

func (op *Op) removeIndexes(c *collection, indexes []indexDef, events feed.Events) error {
	return op.edit(c, events, func(c *collection) error {
		c.indexes = slices.DeleteFunc(c.indexes, func(ix indexDef) bool {
			return slices.ContainsFunc(indexes, func(gone indexDef) bool { return gone.Space == ix.Space })
		})
		return nil
	})
}

// findIndex finds an index by its name or its key pattern.
func (c *collection) findIndex(which bson.Value) (*indexDef, error) {
	if which.Type == bson.TypeString {
		if ix := c.indexNamed(which.Text()); ix != nil {
			return ix, nil
		}
		return nil, errcode.New(errcode.IndexNotFound, "index not found with name [%.200s]", which.Text())
	}
	var found *indexDef
	for i := range c.indexes {
		if bson.Compare(bson.Document(c.indexes[i].Key), which, nil) != 0 {
			continue
		}
		if found != nil {
			return nil, errcode.New(errcode.AmbiguousIndexKeyPattern, "several indexes have the key %s: identify one by name", which)
		}
		found = &c.indexes[i]
	}
	if found == nil {
		return nil, errcode.New(errcode.IndexNotFound, "can't find index with key: %s", which)
	}
	return found, nil
}
