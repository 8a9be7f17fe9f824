package modify

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

// batch is a BATCH, from text or from the protocol.
type batch struct {
	metadata    stmt.Metadata
	kind        stmt.BatchKind
	using       using
	statements  []*Statement
	conditional bool
}

func (c *compiler) batch(tree *syntax.Batch) (stmt.Statement, error) {
	b := &batch{kind: stmt.BatchKind(tree.Kind)}
	for _, child := range tree.Statements {
		s, err := c.statement(child)
		if err != nil {
			return nil, err
		}
		b.statements = append(b.statements, s)
	}
	if c.scope == nil {
		c.scope = new(term.Scope)
	}
	c.scope.Keyspace, c.scope.Table = "[batch]", "[batch]"
	var err error
	if b.using, err = compileUsing(c.scope, tree.Using); err != nil {
		return nil, err
	}
	b.metadata.Markers = stmt.Markers(c.scope)
	if len(b.statements) > 0 && b.oneTable() && term.MarkerIndex(b.using.timestamp) < 0 {
		last := slices.Repeat([]int{-1}, len(b.statements[0].table.PartitionKey))
		for _, s := range b.statements {
			for i, marker := range s.keyMarkers {
				last[i] = max(last[i], marker)
			}
		}
		b.metadata.SetPartitionKeyMarkers(last)
	}
	return b, b.check()
}

// RunBatch runs the native protocol's BATCH. Each statement has its own values.
func RunBatch(ctx context.Context, kind stmt.BatchKind, statements []stmt.Statement, values [][]term.Bound, options *stmt.Options, result *stmt.Result) error {
	b := batch{kind: kind, statements: make([]*Statement, len(statements))}
	for i, s := range statements {
		var ok bool
		if b.statements[i], ok = s.(*Statement); !ok {
			return cqlerr.Invalid("Invalid statement in batch: only UPDATE, INSERT and DELETE statements are allowed.")
		}
	}
	if err := b.check(); err != nil {
		return err
	}
	return b.run(ctx, values, options, result)
}

func (b *batch) oneTable() bool {
	return !slices.ContainsFunc(b.statements, func(s *Statement) bool { return s.table != b.statements[0].table })
}

// check refuses statements that cannot share a batch, and notes whether any has conditions.
func (b *batch) check() error {
	var counters, others, timestamps bool
	for _, s := range b.statements {
		counters, others = counters || s.counts(), others || !s.counts()
		timestamps = timestamps || s.using.timestamp != nil
		b.conditional = b.conditional || s.conditional()
	}
	switch stamped := b.using.timestamp != nil; {
	case b.using.ttl != nil:
		return cqlerr.Invalid("Global TTL on the BATCH statement is not supported.")
	case stamped && b.conditional:
		return cqlerr.Invalid("Cannot provide custom timestamp for conditional BATCH")
	case stamped && b.kind == stmt.Counter:
		return cqlerr.Invalid("Cannot provide custom timestamp for counter BATCH")
	case stamped && timestamps:
		return cqlerr.Invalid("Timestamp must be set either on BATCH or individual statements")
	case stamped && counters:
		return cqlerr.Invalid("Cannot provide custom timestamp for a BATCH containing counters")
	case b.kind == stmt.Counter && others:
		return cqlerr.Invalid("Cannot include non-counter statement in a counter batch")
	case counters && others:
		return cqlerr.Invalid("Counter and non-counter mutations cannot exist in the same batch")
	case b.kind == stmt.Logged && counters:
		return cqlerr.Invalid("Cannot include a counter statement in a logged batch")
	case b.conditional && !b.oneTable():
		return cqlerr.Invalid("Batch with conditions cannot span multiple tables")
	}
	return nil
}

func (b *batch) Metadata() *stmt.Metadata { return &b.metadata }

func (b *batch) Execute(ctx context.Context, options *stmt.Options, result *stmt.Result) error {
	return b.run(ctx, nil, options, result)
}

// run gives each statement its own values, or if there are none, those of the options.
func (b *batch) run(ctx context.Context, values [][]term.Bound, options *stmt.Options, result *stmt.Result) (err error) {
	if len(b.statements) == 0 {
		return nil
	}
	x := newExecution(options)
	defer x.release()
	x.env.Values = options.Values
	if x.timestamp, err = b.using.bindTimestamp(&x.env, x.timestamp); err != nil {
		return err
	}
	if b.conditional {
		x.transaction = &transaction{table: b.statements[0].table, isBatch: true}
	}
	for i, s := range b.statements {
		own := options.Values
		if values != nil {
			own = values[i]
		}
		if err := x.add(s, own); err != nil {
			return err
		}
	}
	if result.Warnings, err = checkSpread(b.kind, x.write.Mutations); err != nil {
		return err
	}
	return x.commit(ctx, b.statements[0].store, result)
}
