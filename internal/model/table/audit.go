package table

import (
	"context"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/schema"
)

// Objects names the tables, for [Engine.CheckObject] and [Engine.RepairObject].
func (e *Engine) Objects() (names []catalog.Name) {
	for _, keyspace := range e.catalog.Databases() {
		for _, entry := range e.catalog.List(keyspace) {
			if entry.Value.Table != nil {
				names = append(names, entry.Name)
			}
		}
	}
	return names
}

// CheckObject verifies a table's rows, and that its indexes and views agree with them.
func (e *Engine) CheckObject(ctx context.Context, name catalog.Name) error { return e.check(ctx, name) }

// RepairObject builds all of a table's indexes and views anew. A build that is interrupted goes on at
// the next start.
func (e *Engine) RepairObject(ctx context.Context, name catalog.Name) error {
	entry := e.catalog.Get(name)
	if entry == nil {
		return nil
	}
	bare := entry.Value.Table.Clone()
	bare.Indexes, bare.Views = nil, nil
	if err := e.rows.Check(ctx, bare); err != nil {
		return err // a build would meet the same rows
	}
	_, err := e.publish(ctx, func(snapshot *schema.Snapshot) (*ddl.Outcome, error) {
		table, err := snapshot.Table(name.Database, name.Object)
		if err != nil {
			return nil, err
		}
		table = table.Clone()
		for _, index := range table.Indexes {
			index.Space, index.Claims, index.State = 0, 0, schema.DeleteOnly
		}
		for _, view := range table.Views {
			view.Rows, view.View.State = 0, schema.DeleteOnly
		}
		keyspace := snapshot.Keyspaces[name.Database].Clone()
		keyspace.Put(table)
		return &ddl.Outcome{Name: name.Database, Keyspace: keyspace}, nil
	})
	if err != nil {
		return err
	}
	_, unlock, err := e.node.Lock(ctx, "build "+name.Database+"."+name.Object)
	if err != nil {
		return err
	}
	defer unlock()
	return e.rows.Build(ctx, name.Database, name.Object)
}
