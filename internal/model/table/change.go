package table

import (
	"context"

	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// changeSchema runs a schema statement or a TRUNCATE. Even one that does nothing, or fails, has
// seen only durable definitions, since each change is synced before the next may start.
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

func (e *Engine) apply(ctx context.Context, keyspace string, statement syntax.Statement) (*ddl.Outcome, error) {
	e.changing.Lock()
	defer e.changing.Unlock()
	outcome, err := ddl.Apply(ddl.Env{Schema: e.Schema(), Keyspace: keyspace, Now: e.now()}, statement)
	if outcome == nil || err != nil {
		return nil, err
	}
	if err := e.publish(ctx, outcome.Name, outcome.Keyspace); err != nil {
		return nil, err
	}
	if err := e.store.Sync(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	for notify := range e.subscribers.Range {
		for _, change := range outcome.Changes {
			(*notify.(*func(stmt.Change)))(change)
		}
	}
	return outcome, nil
}
