package table

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
)

// Query runs a statement given as text, as [Engine.Execute] does a prepared one. It may keep text.
func (e *Engine) Query(ctx context.Context, keyspace, text string, options *stmt.Options, result *stmt.Result) error {
	result.Reset()
	for ctx.Err() == nil {
		p, err := e.compileText(keyspace, text, len(options.Values) > 0)
		if err != nil {
			return err
		}
		if err := e.Execute(ctx, p, options, result); err == nil || cqlerr.CodeOf(err) != cqlerr.CodeUnprepared {
			return err
		}
	}
	return ctx.Err()
}

// Execute resets result and runs a statement into it. It completes options, and so changes them.
// Even after an error, the result says whether the reply must wait for [Engine.Sync].
func (e *Engine) Execute(ctx context.Context, p *Prepared, options *stmt.Options, result *stmt.Result) error {
	result.Reset()
	var room [2]*lease
	plan := p.plan.Load()
	held, current := e.lease(room[:0], plan)
	for !current {
		if !e.refresh(p) {
			return cqlerr.Unprepared(p.ID[:])
		}
		plan = p.plan.Load()
		held, current = e.lease(room[:0], plan)
	}
	defer e.releaseAfterUse(held, e.rows.Doubts())
	if err := plan.permit(options.Caller); err != nil {
		return err
	}
	if err := bind(p, options); err != nil {
		return err
	}
	if err := awaitKnown(ctx, held); err != nil {
		return err
	}
	e.stamp(options, plan.writes)
	return plan.statement.Execute(ctx, options, result)
}

// bind checks that options has a value for each marker, and puts named ones in order.
func bind(p *Prepared, options *stmt.Options) error {
	if options.Names != nil {
		byName := make(map[string]term.Bound, len(options.Names))
		for i, name := range slices.Backward(options.Names) {
			byName[name] = options.Values[i]
		}
		values := make([]term.Bound, 0, len(p.Markers))
		for _, marker := range p.Markers {
			if value, found := byName[marker.Name]; found {
				values = append(values, value)
			}
		}
		options.Values, options.Names = values, nil
	}
	if len(options.Values) != len(p.Markers) {
		return cqlerr.Invalid("Invalid amount of bind variables: there were %d markers(?) in CQL but %d bound variables", len(p.Markers), len(options.Values))
	}
	return nil
}

// stamp fills in the times that the client left to the server.
func (e *Engine) stamp(options *stmt.Options, writes bool) {
	options.Now = e.now()
	if !options.HasNowSeconds {
		options.NowSeconds = options.Now.Unix()
	}
	if writes && !options.HasTimestamp {
		options.Timestamp = e.timestamp(options.Now)
	}
}

type lease = catalog.Entry[schema.Definition]

// lease adds to held a lease on each table of a plan. If one of them has changed since the plan
// was made, it releases all of held and reports false.
func (e *Engine) lease(held []*lease, plan *plan) ([]*lease, bool) {
	for _, table := range plan.tables {
		if n := len(held); n > 0 && held[n-1].Value.Table == table {
			continue
		}
		entry := e.catalog.Lease(nameOf(table))
		if entry != nil {
			held = append(held, entry)
		}
		if entry == nil || entry.Value.Table != table {
			release(held)
			return nil, false
		}
	}
	return held, true
}

// awaitKnown keeps a statement from acting on a schema change that another node would not yet honour.
func awaitKnown(ctx context.Context, held []*lease) error {
	for _, entry := range held {
		if err := entry.AwaitKnown(ctx); err != nil {
			return err
		}
	}
	return nil
}

// releaseAfterUse has the leases outlast any commit whose outcome has become unknown since there
// were so many doubts.
func (e *Engine) releaseAfterUse(held []*lease, doubts uint64) {
	if e.rows.Doubts() != doubts {
		for _, entry := range held {
			entry.OutlastCommit()
		}
	}
	release(held)
}

func release(held []*lease) {
	for _, entry := range held {
		entry.Release()
	}
}
