package document

import (
	"math"
	"strings"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
)

type catalogEdit = catalog.Edit[*collection]

// changeCatalog makes one atomic change, and tells the feed of the events that it returns.
func (op *Op) changeCatalog(change func(*catalogEdit) (feed.Events, error)) error {
	at, err := op.engine.catalog.Change(op.Env.Context, func(edit *catalogEdit) error {
		events, err := change(edit)
		if len(events) > 0 {
			edit.Batch.Note = events
		}
		return err
	})
	op.wroteAt = max(op.wroteAt, at)
	return err
}

// removeNames is changeCatalog for a drop or a rename, which no commit to the named collections may overlap.
func (op *Op) removeNames(names []Namespace, change func(*catalogEdit) (feed.Events, error)) error {
	e := op.engine
	if !e.isShared() {
		e.names.Lock()
		defer e.names.Unlock()
		return op.noteRemovals(change)
	}
	var collections []*collection
	for _, ns := range names {
		if c := e.current(ns); c != nil && !c.isView() {
			collections = append(collections, c)
		}
	}
	defer e.awaitCommits() // for a collection that was made just now
	if len(collections) == 0 {
		return op.noteRemovals(change)
	}
	return op.whilePaused(collections, func(string) error { return op.noteRemovals(change) })
}

// noteRemovals is changeCatalog, and keeps older snapshots from reading the sources of its events.
func (op *Op) noteRemovals(change func(*catalogEdit) (feed.Events, error)) error {
	var events feed.Events
	note := func(at kv.Time) {
		for _, event := range events {
			op.engine.removals.note(Namespace{event.Source.DB, event.Source.Collection}, at, op.engine.now())
		}
	}
	defer op.engine.resumed.fire()
	defer func() { note(op.engine.store.Now()) }()
	return op.changeCatalog(func(edit *catalogEdit) (_ feed.Events, err error) {
		if events, err = change(edit); err != nil {
			events = nil
		}
		note(math.MaxUint64) // the time is yet to be known
		return events, err
	})
}

func (op *Op) event(kind string, c *collection, description bson.Doc) feed.Event {
	return feed.Event{Kind: kind, Source: &c.source, WallTime: op.Env.Now, Description: description}
}

// currentIn returns the present version of c, or nil if it was dropped or renamed.
func (e *Engine) currentIn(c *collection) *collection {
	if now := e.current(c.ns); c.is(now) {
		return now
	}
	return nil
}

// edit publishes a changed copy of the present version of c.
func (op *Op) edit(c *collection, events feed.Events, change func(*collection) error) error {
	return op.changeCatalog(func(edit *catalogEdit) (feed.Events, error) {
		now, _ := edit.Get(c.ns.name())
		if !c.is(now) {
			return nil, errNotFound(c.ns)
		}
		next := now.edited()
		if err := change(next); err != nil {
			return nil, err
		}
		edit.Put(c.ns.name(), next)
		return events, next.derive()
	})
}

// Create makes a collection or a view. Making one again with the same options succeeds.
func (op *Op) Create(ns Namespace, options bson.Doc) error {
	options, err := op.checkOptions(ns, options)
	if err != nil {
		return err
	}
	for {
		if created, err := op.createIfAbsent(ns, options); created || err != nil {
			return err
		}
		c, err := op.lookup(ns)
		switch {
		case err != nil:
			return err
		case c == nil: // dropped meanwhile
		case op.txn == nil && bson.Compare(bson.Document(c.options), bson.Document(options), nil) == 0:
			return nil
		default:
			return errcode.New(errcode.NamespaceExists, "namespace %s already exists, with options: %s", ns, c.options)
		}
	}
}

func (op *Op) createIfAbsent(ns Namespace, options bson.Doc) (created bool, err error) {
	if err := ns.checkNew(); err != nil {
		return false, err
	}
	if op.engine.current(ns) != nil || op.txn != nil && op.txn.created[ns] != nil {
		return false, nil
	}
	c, err := op.engine.newCollection(op.Env.Context, ns, options)
	if err != nil {
		return false, err
	}
	if op.txn != nil {
		c.born = op.txn.start
		op.txn.created[c.ns] = c
		return true, nil
	}
	return op.publish(c)
}

// publish adds a new collection to the catalog, unless its name is taken.
func (op *Op) publish(c *collection, more ...feed.Event) (created bool, err error) {
	err = op.changeCatalog(func(edit *catalogEdit) (feed.Events, error) {
		if _, taken := edit.Get(c.ns.name()); taken {
			created = false
			return nil, nil
		}
		if err := op.engine.checkDatabaseCase(c.ns.DB); err != nil {
			return nil, err
		}
		created = true
		edit.Put(c.ns.name(), c)
		description := c.options
		if !c.isView() {
			description = withField(description, "idIndex", bson.Document(c.idIndexSpec()))
		}
		return append(feed.Events{op.event("create", c, description)}, more...), nil
	})
	return created && err == nil, err
}

func (e *Engine) checkDatabaseCase(db string) error {
	for _, other := range e.catalog.Databases() {
		if other != db && strings.EqualFold(other, db) {
			return errcode.New(errcode.DatabaseDifferCase, "db already exists with different case already have: [%s] trying to create [%s]", other, db)
		}
	}
	return nil
}

// Drop deletes a collection or a view, and returns its index count, or -1 if there is none
// by that name. Its space comes back in the background.
func (op *Op) Drop(ns Namespace) (indexes int, err error) {
	if _, err := op.lookup(ns); err != nil {
		return 0, err
	}
	err = op.removeNames([]Namespace{ns}, func(edit *catalogEdit) (feed.Events, error) {
		c, ok := edit.Get(ns.name())
		if indexes = -1; !ok {
			return nil, nil
		}
		if indexes = 0; !c.isView() {
			indexes = len(c.indexSpecs())
		}
		edit.Delete(ns.name())
		return feed.Events{op.event("drop", c, nil)}, nil
	})
	return indexes, err
}

// DropDatabase deletes all of a database's collections and views at once.
func (op *Op) DropDatabase(db string) error {
	var names []Namespace
	for _, entry := range op.engine.catalog.List(db) {
		names = append(names, entry.Value.ns)
	}
	return op.removeNames(names, func(edit *catalogEdit) (events feed.Events, _ error) {
		edit.Delete(Namespace{keptDatabases, db}.name())
		for _, name := range edit.List(db) {
			if c, _ := edit.Get(name); !c.isView() {
				events = append(events, op.event("drop", c, nil))
			}
			edit.Delete(name)
		}
		if len(events) > 0 {
			events = append(events, feed.Event{Kind: "dropDatabase", Source: &feed.Source{DB: db}, WallTime: op.Env.Now})
		}
		return events, nil
	})
}

// Rename gives a collection another name, in any database, without copying it.
// With dropTarget it replaces a collection of that name.
func (op *Op) Rename(from, to Namespace, dropTarget bool) error {
	if from == to {
		return errcode.New(errcode.IllegalOperation, "Can't rename a collection to itself")
	}
	if to.IsSystem() || from.IsSystem() {
		return errcode.New(errcode.IllegalOperation, "renaming to or from a system collection is not allowed")
	}
	if err := to.checkNew(); err != nil {
		return err
	}
	if _, err := op.lookupCollection(from); err != nil {
		return err
	}
	return op.removeNames([]Namespace{from, to}, func(edit *catalogEdit) (feed.Events, error) {
		c, ok := edit.Get(from.name())
		if !ok {
			return nil, errNotFound(from)
		}
		if c.isBuilding() {
			return nil, errcode.New(errcode.BackgroundOperationInProgressForNamespace, "cannot rename %s while an index is being built on it", from)
		}
		var replaced bson.Value
		if target, taken := edit.Get(to.name()); taken {
			if !dropTarget || target.isView() {
				return nil, errcode.New(errcode.NamespaceExists, "target namespace exists: %s", to)
			}
			replaced = target.uuid
		}
		next := c.edited()
		next.ns, next.born, next.pausedBy = to.clone(), op.engine.store.Now()+1, nil
		if from.DB != to.DB {
			next.uuid = NewUUID()
		}
		edit.Delete(from.name())
		edit.Put(next.ns.name(), next)
		event := op.event("rename", c, bson.D("to", bson.D("db", to.DB, "coll", to.Collection), "dropTarget", replaced))
		if err := op.engine.checkDatabaseCase(to.DB); err != nil {
			return nil, err
		}
		return feed.Events{event}, next.derive()
	})
}

// Databases returns the names of the databases that hold anything, in order.
func (e *Engine) Databases() []string {
	names := e.catalog.Databases()
	if len(names) > 0 && names[0] == keptDatabases {
		return names[1:]
	}
	return names
}

// Collections describes a database's collections and views as listCollections does.
func (e *Engine) Collections(db string) []bson.Doc {
	var infos []bson.Doc
	for _, entry := range e.catalog.List(db) {
		infos = append(infos, entry.Value.describe())
	}
	return infos
}

// Describe is one entry of [Engine.Collections], or nil if there is none by that name.
func (e *Engine) Describe(ns Namespace) bson.Doc {
	if c := e.current(ns); c != nil {
		return c.describe()
	}
	return nil
}

func (c *collection) describe() bson.Doc {
	if c.isView() {
		return bson.D("name", c.ns.Collection, "type", "view", "options", c.options, "info", bson.D("readOnly", true))
	}
	idIndex := c.idIndexSpec()
	if !c.options.Get("clusteredIndex").IsMissing() {
		idIndex = nil
	}
	return bson.D("name", c.ns.Collection, "type", "collection", "options", c.options,
		"info", bson.D("readOnly", false, "uuid", c.uuid), "idIndex", idIndex)
}
