package table

import (
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/query"
)

// Explain describes how a SELECT would read, for a caller that may run it.
func (e *Engine) Explain(caller auth.Caller, keyspace, text string) ([]query.Step, error) {
	plan, err := e.newPlan(keyspace, text)
	if err != nil {
		return nil, err
	}
	if err := plan.permit(caller); err != nil {
		return nil, err
	}
	statement := plan.statement
	if system, ok := statement.(systemSelect); ok {
		statement = system.Statement
	}
	explained, ok := statement.(*query.Select)
	if !ok {
		return nil, cqlerr.Invalid("Only a SELECT has a plan")
	}
	return explained.Explain(e.now())
}
