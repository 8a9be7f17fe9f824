package document

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/fields"
)

// Blueprint is a collection as SQL defines it.
type Blueprint struct {
	Options bson.Doc
	Indexes []bson.Doc
	Fields  []fields.Field
	// Declared is kept unread, for [Handle.Declared].
	Declared string
}

// Define makes a collection with its indexes, in one change. It fails if the name is taken.
func (e *Engine) Define(ctx context.Context, ns Namespace, b Blueprint) error {
	op := e.NewOp(ctx)
	if err := ns.checkNew(); err != nil {
		return err
	}
	options, err := op.checkOptions(ns, b.Options)
	if err != nil {
		return err
	}
	c, err := e.newCollection(ctx, ns, options)
	if err != nil {
		return err
	}
	added, err := op.missingIndexes(c, b.Indexes, false)
	if err != nil {
		return err
	}
	for _, ix := range added {
		ix.state = readable
		c.indexes = append(c.indexes, ix)
	}
	c.fields, c.declared = fields.New(b.Fields, true), b.Declared
	if err := c.derive(); err != nil {
		return err
	}
	created, err := op.publish(c)
	if err == nil && !created {
		err = errcode.New(errcode.NamespaceExists, "namespace %s already exists", ns)
	}
	return err
}

// keptDatabases is a database that no client can name. It has an empty view for each that [Engine.KeepDatabase] was given.
const keptDatabases = ""

// KeepDatabase has [Engine.KeptDatabases] list a database until it is dropped, as SQL needs of an empty one.
func (e *Engine) KeepDatabase(ctx context.Context, db string) error {
	if err := (Namespace{db, "any"}).checkNew(); err != nil {
		return err
	}
	note, err := e.newCollection(ctx, Namespace{keptDatabases, db}, bson.D("viewOn", "", "pipeline", bson.ArrayOf()))
	if err != nil {
		return err
	}
	return e.NewOp(ctx).changeCatalog(func(edit *catalogEdit) (feed.Events, error) {
		edit.Put(note.ns.name(), note)
		return nil, e.checkDatabaseCase(db)
	})
}

// KeptDatabases returns their names, in order.
func (e *Engine) KeptDatabases() []string { return e.Names(keptDatabases) }

// Declared returns what [Blueprint.Declared] or [Handle.SetDeclared] last gave.
func (h Handle) Declared() string { return h.c.declared }

// SetDeclared replaces what [Handle.Declared] returns.
func (h Handle) SetDeclared(ctx context.Context, declared string) error {
	return h.engine.NewOp(ctx).edit(h.c, nil, func(c *collection) error {
		c.declared = declared
		return nil
	})
}

// AddField adds a field that no document has had to the record. Then it sets that to fill, unless fill is
// missing, in one document after another.
func (h Handle) AddField(ctx context.Context, f fields.Field, fill bson.Value) error {
	op := h.engine.NewOp(ctx)
	err := op.edit(h.c, nil, func(c *collection) error {
		switch list := c.fields.List(); {
		case c.fields.Place(f.Name, 0) >= 0:
			return errcode.New(errcode.NamespaceExists, "%s has the field %s already", c.ns, f.Name)
		case len(list) >= fields.MaxFields:
			return errcode.New(errcode.BadValue, "at most %d of a collection's fields can be columns", fields.MaxFields)
		default:
			c.fields = fields.New(append(slices.Clip(list), f), c.fields.Complete())
			return nil
		}
	})
	if err != nil || fill.IsMissing() {
		return err
	}
	op.declared, op.ExpectUUID = true, h.c.uuid
	_, err = op.Modify(h.c.ns, &Modification{
		Query: Query{Filter: bson.D(f.Name, bson.D("$exists", false))}, Update: bson.Of(bson.D("$set", bson.D(f.Name, fill))), Multi: true,
	})
	return err
}

// RemoveField takes a field out of one document after another, and then out of the record. If to is
// not empty, the values move to a new field of that name.
func (h Handle) RemoveField(ctx context.Context, name, to string) error {
	op, change := h.engine.NewOp(ctx), bson.D("$unset", bson.D(name, 1))
	place := h.c.fields.Place(name, 0)
	if place < 0 {
		return ErrOutdated
	}
	if to != "" {
		moved := h.c.fields.List()[place]
		moved.Name, change = to, bson.D("$rename", bson.D(name, to))
		if err := h.AddField(ctx, moved, bson.Missing); err != nil {
			return err
		}
	}
	op.declared, op.ExpectUUID = true, h.c.uuid
	_, err := op.Modify(h.c.ns, &Modification{Query: Query{Filter: bson.D(name, bson.D("$exists", true))}, Update: bson.Of(change), Multi: true})
	if err != nil {
		return err
	}
	return op.surveyAgain(h.c, func(list []fields.Field) []fields.Field {
		named := func(name string) func(fields.Field) bool { return func(f fields.Field) bool { return f.Name == name } }
		if old, moved := slices.IndexFunc(list, named(name)), slices.IndexFunc(list, named(to)); to != "" && old >= 0 && moved >= 0 {
			list[old], list[moved] = list[moved], list[old]
		}
		return slices.DeleteFunc(list, named(name))
	})
}

// NarrowField makes the record say of a field only what the documents have now.
func (h Handle) NarrowField(ctx context.Context, name string) error {
	return h.engine.NewOp(ctx).surveyAgain(h.c, func(list []fields.Field) []fields.Field {
		if at := slices.IndexFunc(list, func(f fields.Field) bool { return f.Name == name }); at >= 0 {
			list[at] = fields.Field{Name: name}
		}
		return list
	})
}

// Truncate puts an empty collection with the same options, indexes, shard key and record of fields
// in the place of h's. A change stream sees a drop.
func (h Handle) Truncate(ctx context.Context) error {
	op, ns := h.engine.NewOp(ctx), h.c.ns
	if h.c.isView() {
		return errIsView(ns)
	}
	return op.removeNames([]Namespace{ns}, func(edit *catalogEdit) (feed.Events, error) {
		old, _ := edit.Get(ns.name())
		if !h.c.is(old) {
			return nil, errNotFound(ns)
		}
		if old.isBuilding() {
			return nil, errcode.New(errcode.BackgroundOperationInProgressForNamespace, "cannot empty %s while an index is being built on it", ns)
		}
		next, err := op.engine.newCollection(ctx, ns, old.options)
		if err != nil {
			return nil, err
		}
		next.sharding, next.declared, next.indexes = old.sharding, old.declared, nil
		for _, was := range old.indexes {
			ix, err := op.engine.newIndex(ctx, was.Spec, readable)
			if next.indexes = append(next.indexes, ix); err != nil {
				return nil, err
			}
		}
		next.fields = fields.New(old.fields.List(), true)
		edit.Put(ns.name(), next)
		return feed.Events{op.event("drop", old, nil), op.event("create", next, next.options)}, next.derive()
	})
}
