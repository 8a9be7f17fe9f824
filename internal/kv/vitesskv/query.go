package vitesskv

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// row is a row of the table. Its key is folded.
type row struct {
	key     kv.Key
	version kv.Version
	size    int
	record  []byte // nil if it was too large for its result
}

// session is the pool, or one connection of it.
type session interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// queryOnce sends one or more statements, and returns the rows of all their results.
func (s *Store) queryOnce(ctx context.Context, on session, q statement) (found []row, err error) {
	s.trips.Add(1)
	rows, err := on.QueryContext(ctx, string(q))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for more := true; more; more = rows.NextResultSet() {
		for rows.Next() {
			var r row
			var space, version, size int64
			var token sql.RawBytes
			if err := rows.Scan(&space, &token, &r.key.Bytes, &version, &size, &r.record); err != nil {
				return nil, err
			}
			if len(token) != 8 {
				return nil, errDamaged
			}
			r.key.Space, r.key.Token = kv.Space(space), kv.Token(binary.BigEndian.Uint64(token))
			r.version, r.size = kv.Version(version), int(size)
			s.clock.observe(kv.Time(version))
			found = append(found, r)
		}
	}
	return found, rows.Err()
}

func (s *Store) execOnce(ctx context.Context, on session, q statement) (sql.Result, error) {
	s.trips.Add(1)
	return on.ExecContext(ctx, string(q))
}

// queryPatiently rides out a failover, and then gives [kv.ErrRetryable].
func (s *Store) queryPatiently(ctx context.Context, q statement) ([]row, error) {
	deadline := time.Now().Add(s.options.Patience)
	for attempt := 0; ; attempt++ {
		rows, err := s.queryOnce(ctx, s.db, q)
		switch {
		case err == nil:
			return rows, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case isPermanent(err):
			return nil, brief(err)
		case time.Now().After(deadline):
			return nil, retryable(err)
		}
		if err := backOff(ctx, attempt); err != nil {
			return nil, err
		}
	}
}

// backOff waits up to a millisecond at first, as after a deadlock, and up to a quarter second later.
func backOff(ctx context.Context, attempt int) error {
	return upkeep.Sleep(ctx, rand.N(time.Millisecond<<min(attempt, 8)))
}

func retryable(cause error) error { return fmt.Errorf("%w: %w", kv.ErrRetryable, brief(cause)) }

// brief drops the statement that Vitess appends to an error, which holds users' data.
func brief(err error) error {
	var refusal *mysql.MySQLError
	if !errors.As(err, &refusal) {
		return err
	}
	message, _, _ := strings.Cut(refusal.Message, ": Sql: ")
	return fmt.Errorf("vtgate error %d: %.300s", refusal.Number, message)
}

// MySQL's error numbers, which Vitess passes on or borrows.
const (
	codeDuplicate   = 1062
	codeLockTimeout = 1205
	codeDeadlock    = 1213
	codeReadOnly    = 1290
	codeOverflow    = 1690 // from the expression of [timely]
)

// permanentCodes are for a refused login or privilege, a missing table or column, and a statement
// that is malformed or too large.
var permanentCodes = []uint16{1044, 1045, 1048, 1049, 1054, 1064, 1142, 1146, 1153, 1235, 1406}

// refusals are how Vitess says that it sent a statement to no MySQL. Its numbers do not tell.
var refusals = []string{"connection limit exceeded", "no healthy tablet available", "primary is not serving", "operation not allowed in state"}

func codeOf(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal.Number
	}
	return 0
}

func isPermanent(err error) bool {
	return errors.Is(err, errDamaged) || slices.Contains(permanentCodes, codeOf(err))
}

// hadNoEffect reports whether a write that commits by itself is known to have failed for now.
func hadNoEffect(err error) bool {
	_, undialled := errors.AsType[dialError](err)
	code := codeOf(err)
	return undialled || errors.Is(err, driver.ErrBadConn) || slices.Contains([]uint16{codeLockTimeout, codeDeadlock, codeReadOnly, codeOverflow}, code) ||
		code != 0 && slices.ContainsFunc(refusals, func(phrase string) bool { return strings.Contains(brief(err).Error(), phrase) })
}

// release returns a connection to the pool with no transaction open. vtgate leaves one open after
// an error, and the next BEGIN would commit its half-done writes.
func (s *Store) release(conn *sql.Conn, inTransaction bool) {
	if inTransaction {
		if _, err := s.execOnce(context.Background(), conn, statement("ROLLBACK")); err != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // this is how the pool is told to close it
		}
	}
	_ = conn.Close() // fails only if the pool has closed it already
}
