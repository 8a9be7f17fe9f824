//go:build gms_pure_go

package sql

import (
	"slices"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// lockTables serves the two uses that mysqldump has for it. No table is ever locked, so any other use is refused.
func (s *Session) lockTables(ctx *gms.Context, tree *ast.LockTables) error {
	// A dump wants its tables to hold still, and a snapshot does that.
	if !slices.ContainsFunc(tree.Tables, func(t *ast.TableAndLockType) bool { return t.Lock != ast.LockReadLocal }) {
		if err := s.begin(ctx, ast.TxReadOnly); err != nil {
			return err
		}
		s.tx.untilUnlock = true
		return s.snapshotNow(ctx)
	}
	// The file that it writes turns these off, and locks each table only to load it faster.
	if s.state.number("unique_checks") != 0 || s.state.number("foreign_key_checks") != 0 {
		return unsupported("LOCK TABLES")
	}
	ctx.Warn(codeUnsupported, "LOCK TABLES takes no lock: other sessions can read and write the tables")
	return s.commit(ctx)
}

func (s *Session) unlockTables(ctx *gms.Context) error {
	if s.tx != nil && s.tx.untilUnlock {
		return s.commit(ctx)
	}
	return nil
}
