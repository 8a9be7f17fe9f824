//go:build gms_pure_go

package sql

import (
	"context"
	"slices"
	"strings"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/kv"
)

const maxSavepoints = 4096

// transaction spans statements. It holds nothing of the store's until one of them reads or writes.
type transaction struct {
	joint    *kv.Joint
	readOnly bool
	// untilUnlock says that LOCK TABLES began it.
	untilUnlock bool
	// matters says that it has written, or read FOR UPDATE, so that losing it would lose something.
	matters    bool
	savepoints []savepoint
	idle       *time.Timer
	deadline   time.Time
	// lapsed says that its snapshot was let go for being idle. Lost is set as well if that mattered.
	lapsed bool
	lost   error
}

type savepoint struct {
	name string
	undo func()
}

func (s *Session) autocommit() bool { return s.state.number(gms.AutoCommitSessionVar) != 0 }

// inTransaction reports whether a statement leaves its commit to a later one.
func (s *Session) inTransaction() bool { return s.tx != nil || !s.autocommit() && !s.defining }

func (s *Session) readOnly() bool {
	if s.tx != nil {
		return s.tx.readOnly
	}
	return s.state.number("transaction_read_only") != 0
}

func (s *Session) begin(ctx context.Context, mode string) error {
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.tx = &transaction{readOnly: mode == ast.TxReadOnly || mode != ast.TxReadWrite && s.readOnly()}
	return nil
}

// saveCharacteristics prepares for a SET TRANSACTION, which go-mysql-server would apply to the whole session.
func (s *Session) saveCharacteristics(set *ast.Set) {
	switch first := set.Exprs[0]; {
	case !first.Name.EqualString(ast.TransactionStr):
	case first.Scope != ast.SetScope_None:
		s.usual = nil
	case s.usual == nil:
		s.usual = map[string]any{
			"transaction_isolation": s.state.text("transaction_isolation"), "transaction_read_only": s.state.number("transaction_read_only"),
		}
	}
}

func (s *Session) restoreCharacteristics(ctx *gms.Context) {
	if s.tx == nil {
		for name, value := range s.usual {
			_ = s.state.SetSessionVariable(ctx, name, value) // it had this value before
		}
		s.usual = nil
	}
}

// joint returns the open transaction's share of the store, and starts either if need be.
func (s *Session) joint(ctx *gms.Context) (_ *kv.Joint, err error) {
	if s.tx == nil {
		s.tx = &transaction{readOnly: s.readOnly()}
	}
	tx := s.tx
	if tx.lost != nil || tx.joint != nil {
		return tx.joint, tx.lost
	}
	if tx.lapsed {
		ctx.Warn(codeUnknown, "The transaction was idle for longer than %s, and now reads newer data", varIdleTimeout)
	}
	// The snapshot outlives this statement.
	if tx.joint, err = kv.BeginJoint(context.WithoutCancel(ctx.Context), s.engine.store); err != nil {
		return nil, err
	}
	for i := range tx.savepoints {
		tx.savepoints[i].undo = tx.joint.Mark()
	}
	tx.lapsed = false
	return tx.joint, nil
}

// snapshotNow fixes what the transaction will read, as far as the store can.
func (s *Session) snapshotNow(ctx *gms.Context) error {
	joint, err := s.joint(ctx)
	if err == nil && !joint.Global() {
		ctx.Warn(codeUnsupported, "On Vitess each shard's snapshot starts at its first read, and not now")
	}
	return err
}

// renewSnapshot lets a transaction that asked for no repeatable reads, and has nothing to lose, see new commits.
func (s *Session) renewSnapshot() {
	if tx := s.tx; tx != nil && !tx.matters && !tx.untilUnlock &&
		strings.HasPrefix(strings.ToUpper(s.state.text("transaction_isolation")), "READ") {
		tx.release()
	}
}

func (tx *transaction) release() {
	if tx.idle != nil {
		tx.idle.Stop()
	}
	if tx.joint != nil {
		tx.joint.Close()
	}
	tx.joint, tx.idle = nil, nil
}

func (s *Session) rollback() {
	if s.tx != nil {
		s.tx.release()
	}
	s.tx = nil
}

// commit ends the transaction, if there is one, whatever comes of it.
func (s *Session) commit(ctx context.Context) error {
	defer s.rollback()
	switch tx := s.tx; {
	case tx == nil || !tx.matters:
		return nil
	case tx.lost != nil:
		return tx.lost
	}
	if _, err := s.tx.joint.Commit(ctx); err != nil {
		return err
	}
	return s.engine.syncCommit(ctx)
}

// syncCommit waits for a commit that has been applied. It is too late to cancel that.
func (e *Engine) syncCommit(ctx context.Context) error {
	if err := e.sync(context.WithoutCancel(ctx)); err != nil {
		return failf(codeCommit, "The commit was applied, but may not be durable: %v", err)
	}
	return nil
}

// restartIdleTimer bounds how long a silent client holds a snapshot, and the leases that schema changes wait for.
func (s *Session) restartIdleTimer() {
	tx := s.tx
	if tx == nil || tx.joint == nil {
		return
	}
	limit := time.Duration(s.state.number(varIdleTimeout)) * time.Millisecond
	if tx.deadline = time.Now().Add(limit); tx.idle != nil {
		tx.idle.Reset(limit)
		return
	}
	tx.idle = time.AfterFunc(limit, func() {
		s.busy.Lock()
		defer s.busy.Unlock()
		if tx.joint == nil || time.Now().Before(tx.deadline) {
			return
		}
		tx.release()
		if tx.lapsed = true; tx.matters {
			tx.lost = failf(codeConflict,
				"The transaction was idle for longer than %s, and its changes were dropped; ROLLBACK and restart it", varIdleTimeout)
		}
	})
}

func (s *Session) findSavepoint(name string) int {
	if s.tx == nil {
		return -1
	}
	return slices.IndexFunc(s.tx.savepoints, func(p savepoint) bool { return strings.EqualFold(p.name, name) })
}

func (s *Session) setSavepoint(ctx *gms.Context, name string) error {
	if !s.inTransaction() {
		return nil
	}
	joint, err := s.joint(ctx)
	if err != nil {
		return err
	}
	if i := s.findSavepoint(name); i >= 0 {
		s.tx.savepoints = slices.Delete(s.tx.savepoints, i, i+1)
	}
	if len(s.tx.savepoints) == maxSavepoints {
		return failf(codeUnknown, "A transaction may have %d savepoints", maxSavepoints)
	}
	s.tx.savepoints = append(s.tx.savepoints, savepoint{name, joint.Mark()})
	return nil
}

// leaveSavepoint rolls back to a savepoint, or releases it. Either way the later ones go.
func (s *Session) leaveSavepoint(name string, undo bool) error {
	i := s.findSavepoint(name)
	if i < 0 {
		return failf(codeNoSuchThing, "SAVEPOINT %s does not exist", name)
	}
	if undo {
		if s.tx.joint != nil {
			s.tx.savepoints[i].undo()
		}
		i++
	}
	s.tx.savepoints = s.tx.savepoints[:i]
	return s.tx.lost
}
