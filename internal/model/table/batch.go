package table

import (
	"context"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/modify"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
)

// BatchEntry is one statement of a batch: Prepared, or else Text.
type BatchEntry struct {
	Prepared *Prepared
	Text     string
	Values   []term.Bound
}

// Batch runs the native protocol's BATCH, as [Engine.Execute] does one statement. The values of
// options are not used.
func (e *Engine) Batch(ctx context.Context, keyspace string, kind stmt.BatchKind, entries []BatchEntry, options *stmt.Options, result *stmt.Result) error {
	result.Reset()
	statements, values := make([]stmt.Statement, len(entries)), make([][]term.Bound, len(entries))
	var held []*lease
	for next := 0; next < len(entries); {
		entry := &entries[next]
		p, err := e.batched(keyspace, entry)
		if err == nil {
			err = p.Permit(options.Caller)
		}
		if err != nil {
			release(held)
			return err
		}
		plan, current := p.plan.Load(), false
		if held, current = e.lease(held, plan); current {
			statements[next], values[next] = plan.statement, entry.Values
			next++
			continue
		}
		if !e.refresh(p) && entry.Prepared != nil {
			return cqlerr.Unprepared(p.ID[:])
		}
		next = 0 // the leases are gone
	}
	defer e.releaseAfterUse(held, e.rows.Doubts())
	if err := awaitKnown(ctx, held); err != nil {
		return err
	}
	e.stamp(options, true)
	return modify.RunBatch(ctx, kind, statements, values, options, result)
}

func (e *Engine) batched(keyspace string, entry *BatchEntry) (p *Prepared, err error) {
	if p = entry.Prepared; p == nil {
		if p, err = e.compileText(keyspace, entry.Text, len(entry.Values) > 0); err != nil {
			return nil, err
		}
	}
	return p, bind(p, &stmt.Options{Values: entry.Values})
}
