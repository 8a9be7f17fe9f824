package table

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/ddl"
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
			e.show(outcome.Name, outcome.Keyspace)
			e.announce(outcome.Changes)
		}
		return e.stage(ctx, edit, outcome.Name, snapshot.Keyspaces[outcome.Name], outcome.Keyspace)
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
			if was := old.Tables[d.Table.Name]; was != nil && freesSpace(was, d.Table) {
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
		e.snapshot.Store(e.Schema().With(next))
	}
}

func freesSpace(old, next *schema.Table) bool {
	return next.Options.GCGrace < old.Options.GCGrace ||
		slices.ContainsFunc(old.Columns, func(c *schema.Column) bool { return next.ColumnByID(c.ID) == nil })
}

// complete gives a table that is not yet published the spaces and IDs that it lacks.
func (e *Engine) complete(ctx context.Context, table *schema.Table) (err error) {
	spaces := []*kv.Space{&table.Tombstones}
	for _, index := range table.Indexes {
		spaces = append(spaces, &index.Space)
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
	return d.catalog.AwaitOlder(ctx, catalog.Name{Database: keyspace, Object: name})
}

func (d definitions) SetState(ctx context.Context, keyspaceName, name string, space kv.Space, state schema.State) error {
	_, err := d.publish(ctx, func(snapshot *schema.Snapshot) (*ddl.Outcome, error) {
		keyspace := snapshot.Keyspaces[keyspaceName]
		if keyspace == nil || keyspace.Tables[name] == nil || !slices.Contains(keyspace.Tables[name].Spaces(), space) {
			return nil, nil
		}
		table := keyspace.Tables[name].Clone()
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
		keyspace = keyspace.Clone()
		keyspace.Put(table)
		return &ddl.Outcome{Name: keyspaceName, Keyspace: keyspace}, nil
	})
	return err
}
