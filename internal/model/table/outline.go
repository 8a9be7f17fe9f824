package table

import (
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table/syntax"
)

// Outline returns a statement without its values and comments, and the tables that it needs grants on.
// The keyspace is the client's current one.
func (e *Engine) Outline(keyspace string, statement BatchEntry) (shape string, tables []auth.Name) {
	text, needs := statement.Text, []need(nil)
	if p := statement.Prepared; p != nil {
		text, needs = p.text, p.plan.Load().needs
	} else if parsed, err := syntax.Parse(text); err != nil {
		return meter.Unparsed, nil
	} else {
		needs = (&planner{Engine: e, plan: new(plan), schema: e.Schema(), keyspace: keyspace}).needsOf(parsed.Statement)
	}
	for _, n := range needs {
		tables = append(tables, n.On)
	}
	var written meter.Statement
	for token := range syntax.Tokens(text, meter.Value) {
		if !written.Add(token) {
			break
		}
	}
	return written.String(), tables
}
