//go:build gms_pure_go

package sql

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/amend"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	// retryPeriod is how long a statement that is its own transaction is tried again after conflicts.
	retryPeriod = 20 * time.Second
	// maxStaleRetries is how often a statement starts again because a table's definition changed under it.
	maxStaleRetries = 16
)

// statement is one attempt to run a statement.
type statement struct {
	session   *Session
	engine    *Engine
	parsed    *parsed
	arguments []gms.Expression
	pushdown  bool
	givesWay  bool
	// writes says that it changes rows, and rewrites that it changes rows that it has scanned.
	writes, rewrites bool

	tables   map[[2]string]*table
	snapshot kv.Snapshot
	// joint is where it writes: the session's, or with own set one that it commits.
	joint *kv.Joint
	own   bool
	undo  func()

	writing
	building
}

func statementOf(ctx *gms.Context) *statement { return ctx.Session.(*state).statement }

func (s *Session) newStatement(p *parsed, arguments []gms.Expression) *statement {
	st := &statement{
		session: s, engine: s.engine, parsed: p, arguments: arguments,
		pushdown: s.state.number(varPushdown) != 0, givesWay: s.state.number(varGiveWay) != 0,
		tables: map[[2]string]*table{},
	}
	st.memoryLimit = s.state.number(varQueryMemory)
	switch p.tree.(type) {
	case *ast.Insert:
		st.writes = true
	case *ast.Update, *ast.Delete:
		st.writes, st.rewrites = true, true
	}
	s.state.statement = st
	return st
}

// run tries a statement until it ends in a way that another try would not change.
func (s *Session) run(ctx *gms.Context, p *parsed, arguments []gms.Expression, out Results) (Outcome, error) {
	s.renewSnapshot()
	var turn *kv.Key
	endTurn := func() {
		if turn != nil {
			s.engine.turns.Unlock(*turn)
		}
		turn = nil
	}
	defer endTurn()
	for began, stale, pause := time.Now(), 0, time.Millisecond; ; ctx.ClearWarnings() {
		st := s.newStatement(p, arguments)
		outcome, err := st.attempt(ctx, out)
		conflict := errors.Is(err, kv.ErrConflict) || errors.Is(err, kv.ErrRetryable)
		switch {
		case err == nil || st.batches > 0 || errors.Is(err, kv.ErrUnknownOutcome):
		case errors.Is(err, source.ErrStale) && stale < maxStaleRetries && (out == nil || out.Retract()):
			stale++
			continue
		case conflict && st.own && turn == nil && len(st.editors) > 0:
			key := kv.Key{Bytes: []byte(st.editors[0].table.String())}
			if err = s.engine.turns.Lock(ctx, key); err == nil {
				turn = &key
				continue
			}
		case conflict && st.own && time.Since(began) < retryPeriod && ctx.Err() == nil:
			time.Sleep(rand.N(pause))
			pause = min(2*pause, 20*time.Millisecond)
			continue
		case conflict:
			s.rollback()
		}
		endTurn()
		return st.conclude(ctx, outcome, err)
	}
}

// attempt leaves nothing staged if it fails.
func (st *statement) attempt(ctx *gms.Context, out Results) (outcome Outcome, err error) {
	defer st.close()
	err = gms.UnwrapError(st.engine.contain(func() error {
		if st.writes {
			if err := st.beginWrites(ctx); err != nil {
				return err
			}
		}
		if outcome, err = st.execute(ctx, out); err != nil {
			return err
		}
		st.closeScans()
		return st.finishWrites(ctx)
	}))
	switch {
	case st.undo == nil:
	case err != nil:
		st.undo()
	default:
		st.session.tx.matters = true
	}
	return outcome, err
}

// conclude waits for the sync of a statement that was its own transaction. Even its error may tell of another's write.
func (st *statement) conclude(ctx *gms.Context, outcome Outcome, err error) (Outcome, error) {
	if st.own {
		if syncErr := st.engine.syncCommit(ctx); syncErr != nil && (err == nil || st.batches > 0) {
			err = syncErr
		}
	}
	switch {
	case st.batches == 0:
	case err == nil:
		ctx.Warn(codeUnknown, "The rows were too many for one commit, and were committed in %d batches", st.batches+1)
	default:
		failure := explainFailure(ctx, err)
		if failure.Code == codeConflict { // a client would run it again
			failure = failf(codeUnknown, "%s", failure.Message)
		}
		err = partialCopy{failf(failure.Code, "%s. The copy was too large for one commit, and %d of its rows remain committed",
			failure.Message, st.committedRows)}
	}
	return outcome, err
}

// partialCopy is the failure of a copy that has left rows behind.
type partialCopy struct{ failure *Error }

func (p partialCopy) Error() string { return p.failure.Message }
func (p partialCopy) Unwrap() error { return p.failure }

func (st *statement) close() {
	st.closeScans()
	st.refund(int(st.held.Load()))
	if st.snapshot != nil {
		st.snapshot.Close()
	}
	if st.own {
		st.joint.Close()
	}
	st.session.state.statement = nil
}

// reader returns what the statement's scans read, and whether goroutines may share it.
func (st *statement) reader(ctx *gms.Context) (from kv.Reader, shared bool, err error) {
	switch {
	case st.rewrites:
		return st.joint, false, nil
	case st.session.inTransaction():
		joint, err := st.session.joint(ctx)
		if err != nil {
			return nil, false, err
		}
		if joint.GuardReads(st.parsed.locking); st.parsed.locking {
			st.session.tx.matters = true
		}
		if snapshot := joint.Unwritten(); snapshot != nil {
			return snapshot, true, nil
		}
		return joint, false, nil
	case !st.engine.snapshots:
		return st.engine.store, true, nil
	case st.snapshot == nil:
		dated := kv.Dated{At: st.engine.store.Now()}
		if dated.Snapshot, err = st.engine.store.Snapshot(context.WithoutCancel(ctx.Context)); err != nil {
			return nil, false, err
		}
		st.snapshot = dated
	}
	return st.snapshot, true, nil
}

func (st *statement) bind(ctx *gms.Context, tree ast.Statement) (gms.Node, *gms.QueryFlags, error) {
	binder := planbuilder.New(ctx, st.engine.analyzer().Catalog, nil)
	if len(st.arguments) > 0 {
		bindings := make(map[string]gms.Expression, len(st.arguments))
		for i, argument := range st.arguments {
			bindings["v"+strconv.Itoa(i+1)] = argument
		}
		binder.SetBindingsWithExpr(bindings)
	}
	return binder.BindOnly(tree, st.parsed.text, nil)
}

func (st *statement) analyze(ctx *gms.Context, tree ast.Statement) (gms.Node, error) {
	node, flags, err := st.bind(ctx, tree)
	if err == nil {
		node, err = amend.Bound(ctx, node)
	}
	if err == nil {
		node, err = st.engine.analyzer().Analyze(ctx, node, nil, flags)
	}
	if err != nil {
		return nil, err
	}
	return amend.Analyzed(ctx, node)
}

func (st *statement) execute(ctx *gms.Context, out Results) (Outcome, error) {
	tree := st.parsed.tree
	if st.parsed.bulk != nil {
		if outcome, done, err := st.insertBulk(ctx); done || err != nil {
			return outcome, err
		}
		full, _, err := parseFully(ctx, st.parsed.text)
		if err != nil {
			return Outcome{}, err
		}
		tree = full.tree
	}
	if explain, ok := tree.(*ast.Explain); ok && !explain.Plan && !explain.Analyze && explain.ExplainFormat == "" {
		return Outcome{}, st.explain(ctx, explain.Statement, out)
	}
	node, err := st.analyze(ctx, tree)
	if err == nil {
		node, err = st.ready(ctx, node)
	}
	if err != nil {
		return Outcome{}, err
	}
	rows, err := st.build(ctx, node, nil)
	if err != nil {
		return Outcome{}, err
	}
	rows, schema := rowexec.AddAccumulatorIter(ctx, rows)
	if schema == nil {
		schema = node.Schema(ctx)
	}
	rows = rowexec.AddExpressionCloser(ctx, node, plan.AddTrackedRowIter(ctx, node, rows))
	if len(schema) > 0 && !types.IsOkResultSchema(schema) {
		return Outcome{}, sendRows(ctx, schema, rows, out)
	}
	var outcome Outcome
	err = each(ctx, rows, func(row gms.Row) error {
		if types.IsOkResult(row) {
			ok := row[0].(types.OkResult)
			if outcome.Affected, outcome.InsertID = ok.RowsAffected, ok.InsertID; ok.Info != nil {
				outcome.Info = ok.Info.String()
			}
		}
		return nil
	})
	if st.counted {
		outcome.Affected = st.changed
		ctx.GetLastQueryInfo().RowCount.Store(int64(st.changed))
	}
	return outcome, err
}

// each visits the rows of an iterator, and closes it.
func each(ctx *gms.Context, rows gms.RowIter, visit func(gms.Row) error) error {
	for st := statementOf(ctx); ; {
		row, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return cmp.Or(rows.Close(ctx), ctx.Err())
		}
		if err == nil {
			err = cmp.Or(ctx.Err(), st.checkRow(row))
		}
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			_ = rows.Close(ctx)
			return err
		}
	}
}
