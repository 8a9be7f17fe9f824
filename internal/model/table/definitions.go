package table

import (
	"context"
	"crypto/rand"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
)

// codec stores definitions in the catalog. A keyspace's own has no object name.
type codec struct{}

func (codec) Encode(d schema.Definition) []byte { return d.Encode() }

func (codec) Decode(name catalog.Name, encoded []byte) (schema.Definition, error) {
	d, err := schema.Decode(name.Database, encoded)
	if err == nil && d.Table != nil {
		err = ddl.CompileViews(d.Table)
	}
	return d, err
}

func (codec) Spaces(d schema.Definition) []kv.Space {
	if d.Table == nil {
		return nil
	}
	return d.Table.Spaces()
}

func nameOf(table *schema.Table) catalog.Name {
	return catalog.Name{Database: table.Keyspace, Object: table.Name}
}

// publish commits what decide makes of the schema, if anything. No node changes the schema in
// between. The commit is not synced.
func (e *Engine) publish(ctx context.Context, decide func(*schema.Snapshot) (*ddl.Outcome, error)) (outcome *ddl.Outcome, err error) {
	_, err = e.catalog.Change(ctx, func(edit *catalog.Edit[schema.Definition]) (err error) {
		snapshot := e.Schema()
		if outcome, err = decide(snapshot); outcome == nil || err != nil {
			return err
		}
		edit.Published = func() {
			for o := outcome; o != nil; o = o.Also {
				e.show(o.Name, o.Keyspace)
				e.announce(o.Changes)
			}
		}
		for o := outcome; o != nil && err == nil; o = o.Also {
			err = e.stage(ctx, edit, o.Name, snapshot.Keyspaces[o.Name], o.Keyspace)
		}
		return err
	})
	return outcome, err
}

// stage adds the edits that turn one definition of a keyspace into another. Either may be nil.
func (e *Engine) stage(ctx context.Context, edit *catalog.Edit[schema.Definition], name string, old, next *schema.Keyspace) error {
	before, after := schema.Changes(old, next)
	for _, d := range before {
		edit.Delete(catalog.Name{Database: name, Object: d.Name()})
	}
	for _, d := range after {
		if d.Table != nil {
			if err := e.complete(ctx, d.Table); err != nil {
				return err
			}
			if was := old.Tables[d.Table.Name]; freesSpace(was, d.Table) {
				e.rows.ScheduleSweep(edit.Batch, d.Table)
			}
		}
		edit.Put(catalog.Name{Database: name, Object: d.Name()}, d)
	}
	return nil
}

// show puts a keyspace into the snapshot, or takes it out if next is nil.
func (e *Engine) show(name string, next *schema.Keyspace) {
	if next == nil {
		e.snapshot.Store(e.Schema().Without(name))
	} else {
		e.noteReadyIndexes(next)
		e.snapshot.Store(e.Schema().With(next))
	}
}

// freesSpace reports whether a table needs a sweep that no write has asked for. Old may be nil.
func freesSpace(old, next *schema.Table) bool {
	retains := next.Retention != nil && next.Retention.Keep > 0
	if old == nil {
		return retains
	}
	return retains && (old.Retention != next.Retention || old.Rows != next.Rows) || next.Options.GCGrace < old.Options.GCGrace ||
		old.Successor != nil && old.Successor.Rows == next.Rows || // the notes of its copy found no table
		slices.ContainsFunc(old.Columns, func(c *schema.Column) bool { return next.ColumnByID(c.ID) == nil })
}

// complete gives a table that is not yet published the spaces and IDs that it lacks.
func (e *Engine) complete(ctx context.Context, table *schema.Table) (err error) {
	spaces := []*kv.Space{&table.Tombstones}
	for _, index := range table.Indexes {
		if spaces = append(spaces, &index.Space); index.Unique {
			spaces = append(spaces, &index.Claims)
		}
	}
	if table.Numbered {
		spaces = append(spaces, &table.Sequence)
	}
	if table.Successor != nil {
		if err := e.complete(ctx, table.Successor); err != nil {
			return err
		}
	}
	for _, t := range append([]*schema.Table{table}, table.Views...) {
		spaces = append(spaces, &t.Rows)
		if t.ID == [16]byte{} {
			t.ID = schema.NameUUID([]byte(rand.Text()))
		}
	}
	for _, space := range spaces {
		if *space == 0 {
			if *space, err = e.catalog.NewSpace(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// definitions is the engine as the background work of rows sees it.
type definitions struct{ *Engine }

func (d definitions) Lease(keyspace, name string) (*schema.Table, func()) {
	entry := d.catalog.Lease(catalog.Name{Database: keyspace, Object: name})
	if entry == nil {
		return nil, func() {}
	}
	doubts := d.rows.Doubts()
	return entry.Value.Table, func() { d.releaseAfterUse([]*lease{entry}, doubts) }
}

func (d definitions) AwaitOlder(ctx context.Context, keyspace, name string) error {
	own := catalog.Name{Database: keyspace, Object: name}
	if entry := d.catalog.Get(own); entry != nil && entry.Value.Table.Former != nil {
		former := entry.Value.Table.Former
		if err := d.catalog.AwaitOlder(ctx, catalog.Name{Database: former[0], Object: former[1]}); err != nil {
			return err
		}
	}
	return d.catalog.AwaitOlder(ctx, own)
}

// storedTables yields the tables that are not views, as the catalog has them.
func (e *Engine) storedTables() iter.Seq[*schema.Table] {
	return func(yield func(*schema.Table) bool) {
		for _, keyspace := range e.catalog.Databases() {
			for _, entry := range e.catalog.List(keyspace) {
				if entry.Value.Table != nil && !yield(entry.Value.Table) {
					return
				}
			}
		}
	}
}

func (d definitions) Find(space kv.Space) (keyspace, name string, found bool) {
	// A rename between the lists of two keyspaces would hide the table from both.
	d.catalog.BetweenChanges(func() {
		for table := range d.storedTables() {
			if table.Rows == space {
				keyspace, name, found = table.Keyspace, table.Name, true
			}
		}
	})
	return keyspace, name, found
}

// amend publishes a change that clients are not told of, if the table still has a space.
func (e *Engine) amend(ctx context.Context, keyspaceName, name string, space kv.Space, change func(*schema.Table)) error {
	_, err := e.publish(ctx, func(snapshot *schema.Snapshot) (*ddl.Outcome, error) {
		keyspace := snapshot.Keyspaces[keyspaceName]
		if keyspace == nil || keyspace.Tables[name] == nil || !slices.Contains(keyspace.Tables[name].Spaces(), space) {
			return nil, nil
		}
		table := keyspace.Tables[name].Clone()
		change(table)
		keyspace = keyspace.Clone()
		keyspace.Put(table)
		return &ddl.Outcome{Name: keyspaceName, Keyspace: keyspace}, nil
	})
	return err
}

func (d definitions) SetState(ctx context.Context, keyspace, name string, space kv.Space, state schema.State) error {
	return d.amend(ctx, keyspace, name, space, func(table *schema.Table) {
		for _, index := range table.Indexes {
			if index.Space == space {
				index.State = max(index.State, state)
			}
		}
		for _, view := range table.Views {
			if view.Rows == space {
				view.View.State = max(view.View.State, state)
			}
		}
	})
}

func (d definitions) Revised(ctx context.Context, revised *schema.Table) error {
	return d.amend(ctx, revised.Keyspace, revised.Name, revised.Rows, func(table *schema.Table) { ddl.EndRevision(table, revised) })
}

func (d definitions) Abandon(ctx context.Context, keyspace, name string, space kv.Space, cause *rows.DuplicateError) error {
	d.builds.mu.Lock()
	d.builds.refusals[space] = cause
	d.builds.mu.Unlock()
	d.log.Warn("dropping a unique index, since rows share a value", "keyspace", keyspace, "table", name, "index", cause.Index.Name)
	return d.amend(ctx, keyspace, name, space, func(table *schema.Table) {
		table.Indexes = slices.DeleteFunc(table.Indexes, func(index *schema.Index) bool { return index.Space == space })
	})
}
