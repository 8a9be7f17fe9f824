package document

import (
	"errors"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/shard"
)

// ShardOptions is what shardCollection asks for.
type ShardOptions struct {
	Key, Collation bson.Doc
	Unique         bool
	// Buckets is the least number wanted, or 0.
	Buckets int
}

// Shard spreads a collection over buckets, making it if need be. One that exists is copied, and its
// writers wait meanwhile.
func (op *Op) Shard(ns Namespace, o ShardOptions) error {
	key, err := shard.New(o.Key, o.Buckets)
	if err != nil {
		return err
	}
	order, err := collation.Parse(o.Collation)
	switch {
	case err != nil:
		return err
	case order != nil:
		return errcode.New(errcode.BadValue, "The collation for shardCollection must be {locale: 'simple'}")
	case o.Unique && key.SaysHashed():
		return errcode.New(errcode.InvalidOptions, "Hashed shard keys cannot be declared unique")
	case ns.DB == "admin" || ns.DB == "config" || ns.DB == "local" || ns.IsSystem():
		return errcode.New(errcode.IllegalOperation, "can't shard %s, which the server keeps for itself", ns)
	}
	if err := ns.checkNew(); err != nil {
		return err
	}
	s := &sharding{Key: key, unique: o.Unique}
	return op.whileLocked(op.lock, buildLock(ns), func() error {
		for {
			old, err := op.lookup(ns)
			if err != nil {
				return err
			}
			if old != nil {
				return op.shardExisting(old, s, !o.Collation.IsEmpty())
			}
			if created, err := op.createSharded(ns, s); created || err != nil {
				return err
			}
		}
	})
}

func (op *Op) createSharded(ns Namespace, s *sharding) (created bool, err error) {
	c, err := op.newSharded(ns, bson.Empty, nil, s)
	if err != nil {
		return false, err
	}
	return op.publish(c, op.shardEvent(c))
}

func (op *Op) shardEvent(c *collection) feed.Event {
	return op.event("shardCollection", c, bson.D("shardKey", c.sharding.Pattern, "unique", c.sharding.unique))
}

// newSharded defines an empty collection with the given indexes, and one on its shard key.
func (op *Op) newSharded(ns Namespace, options bson.Doc, indexes []indexDef, s *sharding) (*collection, error) {
	c, err := op.engine.newCollection(op.Env.Context, ns, options)
	if err != nil {
		return nil, err
	}
	c.sharding = s
	for _, old := range indexes {
		ix, err := op.engine.newIndex(op.Env.Context, old.Spec, readable)
		if err = errors.Join(err, s.checkIndex(old.Index, errcode.InvalidOptions)); err != nil {
			return nil, err
		}
		c.indexes = append(c.indexes, ix)
	}
	if !c.hasShardKeyIndex() {
		added, err := op.missingIndexes(c, []bson.Doc{s.indexSpec()}, false)
		if err != nil {
			return nil, err
		}
		for _, ix := range added {
			ix.state = readable
			c.indexes = append(c.indexes, ix)
		}
	}
	return c, c.derive()
}

func (c *collection) hasShardKeyIndex() bool {
	s := c.sharding
	return isIDKey(s.Pattern) || slices.ContainsFunc(c.indexes, func(ix indexDef) bool {
		whole := !ix.Sparse && ix.Partial == nil && ix.Collation == nil
		return whole && s.Prefixes(ix.Key) && (ix.Kind == index.Hashed) == s.SaysHashed() && (!s.unique || ix.Unique && ix.Key.Len() == len(s.Paths))
	})
}

func (s *sharding) indexSpec() bson.Doc {
	var name []string
	for path, v := range s.Pattern.All() {
		if v.IsNumber() {
			name = append(name, path, "1")
		} else {
			name = append(name, path, v.Text())
		}
	}
	spec := bson.D("key", s.Pattern, "name", strings.Join(name, "_"), "collation", simpleCollation)
	if s.unique {
		return withField(spec, "unique", bson.Bool(true))
	}
	return spec
}

func (op *Op) shardExisting(old *collection, s *sharding, saysSimple bool) error {
	switch was := old.sharding; {
	case old.isView():
		return errIsView(old.ns)
	case was != nil && was.unique == s.unique && bson.Compare(bson.Document(was.Pattern), bson.Document(s.Pattern), nil) == 0:
		return nil
	case was != nil:
		return errcode.New(errcode.AlreadyInitialized, "collection %s is already sharded, with the key %s", old.ns, was.Pattern)
	case old.isCapped():
		return errcode.New(errcode.InvalidOptions, "can't shard a capped collection")
	case old.collation != nil && !saysSimple:
		return errcode.New(errcode.BadValue, "%s has a default collation, so shardCollection must be given {locale: 'simple'}", old.ns)
	case old.isBuilding():
		return errcode.New(errcode.BackgroundOperationInProgressForNamespace, "cannot shard %s while an index is being built on it", old.ns)
	}
	return op.withTemporary(old.ns.DB, func(temporary Namespace) error {
		next, err := op.newSharded(temporary, old.options, old.indexes, s)
		if err != nil {
			return err
		}
		err = op.changeCatalog(func(edit *catalogEdit) (feed.Events, error) {
			edit.Put(temporary.name(), next)
			return nil, nil
		})
		if err != nil {
			return err
		}
		return op.whilePaused([]*collection{old}, func(pause string) error {
			if err := op.copyDocuments(old, next); err != nil {
				return err
			}
			return op.noteRemovals(func(edit *catalogEdit) (feed.Events, error) { return op.swapIn(edit, old, next, pause) })
		})
	})
}

func (op *Op) copyDocuments(from, to *collection) error {
	if err := op.engine.catalog.AwaitLateCommits(op.Env.Context); err != nil {
		return err
	}
	cursor, err := op.Find(from.ns, &Query{})
	if err != nil {
		return err
	}
	defer cursor.Close()
	writer := op.engine.NewOp(op.Env.Context)
	writer.BypassValidation, writer.KeepEmptyTimestamps, writer.unannounced, writer.ExpectUUID = true, true, true, to.uuid
	return writer.insertStream(to.ns, &cursorStream{cursor: cursor, env: &op.Env})
}

// swapIn puts a sharded copy in the place of a collection, unless either has been changed.
func (op *Op) swapIn(edit *catalogEdit, old, copied *collection, pause string) (feed.Events, error) {
	now, _ := edit.Get(old.ns.name())
	filled, _ := edit.Get(copied.ns.name())
	if !old.is(now) || !copied.is(filled) || !now.sameDefinition(old) || !slices.Contains(now.pausedBy, pause) {
		return nil, errcode.New(errcode.ConflictingOperationInProgress, "%s was dropped or altered while it was being sharded", old.ns)
	}
	next := filled.edited()
	next.ns, next.uuid, next.token, next.born = old.ns, old.uuid, old.token, op.engine.store.Now()+1
	next.sharding = &sharding{Key: filled.sharding.Key, unique: filled.sharding.unique, copied: op.engine.now().UnixMilli()}
	edit.Delete(copied.ns.name())
	edit.Put(next.ns.name(), next)
	return feed.Events{op.shardEvent(next)}, next.derive()
}
