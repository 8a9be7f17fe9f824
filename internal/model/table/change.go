package table

import (
	"cmp"
	"context"

	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// changeSchema runs a schema statement or a TRUNCATE.
func (e *Engine) changeSchema(ctx context.Context, keyspace string, statement syntax.Statement, result *stmt.Result) error {
	outcome, err := e.apply(ctx, keyspace, statement)
	if outcome == nil || err != nil {
		return err
	}
	if n := len(outcome.Changes); n > 0 {
		result.Kind, result.Change = stmt.SchemaChange, outcome.Changes[n-1]
	}
	switch statement.(type) {
	case *syntax.CreateIndex, *syntax.CreateView:
		table := outcome.Keyspace.Tables[result.Change.Name]
		if table.View != nil {
			table = outcome.Keyspace.Tables[table.View.Base]
		}
		awaitBriefly(ctx, e.startBuild(nameOf(table)))
		result.MustSync = true
	}
	return nil
}

// apply syncs even if the statement does nothing or fails, since that may be due to a change just made.
func (e *Engine) apply(ctx context.Context, keyspace string, statement syntax.Statement) (*ddl.Outcome, error) {
	outcome, err := e.publish(ctx, func(snapshot *schema.Snapshot) (*ddl.Outcome, error) {
		return ddl.Apply(ddl.Env{Schema: snapshot, Keyspace: keyspace, Now: e.now()}, statement)
	})
	return outcome, cmp.Or(e.store.Sync(context.WithoutCancel(ctx)), err)
}

// Define makes a change of SQL's to a keyspace, which may not exist, and syncs. Builds go on in the background.
func (e *Engine) Define(ctx context.Context, keyspace string, change func(*ddl.Definer) error) error {
	outcome, err := e.publish(ctx, func(snapshot *schema.Snapshot) (*ddl.Outcome, error) {
		now := e.now()
		return ddl.Define(ddl.Env{Schema: snapshot, Keyspace: keyspace, Now: now}, e.timestamp(now), change)
	})
	for ; outcome != nil && outcome.Keyspace != nil && err == nil; outcome = outcome.Also {
		for _, table := range outcome.Keyspace.Tables {
			if table.View == nil && unfinished(table) {
				e.startBuild(nameOf(table))
			}
		}
	}
	return cmp.Or(e.store.Sync(context.WithoutCancel(ctx)), err)
}
