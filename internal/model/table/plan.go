package table

import (
	"context"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
)

// plan is a statement as compiled against one version of its tables.
type plan struct {
	statement stmt.Statement
	// tables are the stored tables to lease. A view is leased through its base.
	tables []*schema.Table
	// usesKeyspace means that the statement depends on the client's current keyspace.
	usesKeyspace bool
	writes       bool
}

func (e *Engine) newPlan(keyspace, text string) (*plan, error) {
	return nil, cqlerr.Invalid("CQL statements are not supported yet")
}

func (e *Engine) runBatch(context.Context, stmt.BatchKind, []stmt.Statement, [][]term.Bound, *stmt.Options, *stmt.Result) error {
	return cqlerr.Invalid("Batches are not supported yet")
}
