//go:build gms_pure_go

package sql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/auth"
)

// Access is what a statement does to a table, or to a database if it names no table.
type Access uint8

// The kinds of access.
const (
	// See is learning that a thing exists, and its definition. What may not be seen is left out of lists.
	See Access = iota
	Read
	Write
	// Admin is changing a definition. With no database, it is seeing or ending another user's statement.
	Admin
)

// Client is who a session is for.
type Client struct {
	// ID comes from [Engine.NewID].
	ID            uint32
	User, Address string
	// FoundRows counts the rows that an update matched, and not only those that it changed.
	FoundRows bool
	// Disconnect ends the connection. Any goroutine may call it.
	Disconnect func()
	// Caller is whose grants every access needs.
	Caller auth.Caller
}

// Outcome is what a statement reports besides rows.
type Outcome struct {
	Affected, InsertID uint64
	Warnings           uint16
	Info               string
}

// Status is the state that clients are told with each reply.
type Status struct{ InTransaction, Autocommit bool }

// Session is one connection's state. It runs one statement at a time.
type Session struct {
	engine *Engine
	client Client
	state  *state
	named  map[string]*Prepared

	// busy is held while a statement runs, and keeps the idle timer off the transaction.
	busy sync.Mutex
	tx   *transaction
	// usual has the variables that SET TRANSACTION has changed for one transaction, as they were before.
	usual map[string]any
	// defining says that a schema change is running a statement, which is no part of any transaction.
	defining bool

	mu      sync.Mutex // guards what other sessions see
	process gms.Process
	cancel  context.CancelCauseFunc
}

// Connect starts a session. The caller must Close it.
func (e *Engine) Connect(client Client) *Session {
	logger := setUpLibrary()
	host, _, _ := net.SplitHostPort(client.Address)
	who := gms.Client{User: client.User, Address: host}
	if client.FoundRows {
		who.Capabilities = mysql.CapabilityClientFoundRows
	}
	s := &Session{
		engine: e, client: client, named: map[string]*Prepared{},
		state:   &state{BaseSession: gms.NewBaseSessionWithClientServer("", who, client.ID)},
		process: gms.Process{Connection: client.ID, User: client.User, Host: client.Address},
	}
	s.state.SetLogger(logger)
	s.show("", nil)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sessions[client.ID] = s
	return s
}

// Close rolls back what is not committed.
func (s *Session) Close() {
	s.busy.Lock()
	defer s.busy.Unlock()
	s.rollback()
	_, _ = s.engine.namedLocks.ReleaseAll(s.newContext(context.Background(), "")) // it fails only for another's lock
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	delete(s.engine.sessions, s.client.ID)
}

// Database returns the current database.
func (s *Session) Database() string { return s.state.GetCurrentDatabase() }

// Status returns the session's state between statements.
func (s *Session) Status() Status {
	return Status{InTransaction: s.tx != nil, Autocommit: s.autocommit()}
}

// Use changes the current database.
func (s *Session) Use(ctx context.Context, database string) error {
	p := &parsed{tree: &ast.Use{DBName: ast.NewTableIdent(database)}}
	_, err := s.request(ctx, "", func(ctx *gms.Context) (Outcome, error) { return s.dispatch(ctx, p, nil, nil) })
	return err
}

// Run runs the first statement of text. If several is set, it returns those that follow.
func (s *Session) Run(ctx context.Context, text string, several bool, out Results) (outcome Outcome, rest string, err error) {
	outcome, err = s.request(ctx, text, func(ctx *gms.Context) (Outcome, error) {
		var p *parsed
		if p, rest, err = parse(ctx, text); err != nil {
			return Outcome{}, err
		}
		if rest != "" && !several {
			return Outcome{}, failf(codeSyntax, "This connection takes one statement at a time, near '%.40s'", rest)
		}
		return s.dispatch(ctx, p, nil, out)
	})
	return outcome, rest, err
}

// request does what every call from a client needs: it can be killed, has a time limit, and fails alone.
func (s *Session) request(parent context.Context, text string, do func(*gms.Context) (Outcome, error)) (outcome Outcome, err error) {
	s.busy.Lock()
	defer s.busy.Unlock()
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	if limit := s.timeLimit(text); limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(errTimeout) }).Stop()
	}
	s.state.trace = Trace{hasText: text != "", tables: s.state.trace.tables[:0]}
	s.show(text, cancel)
	defer s.show("", nil)
	defer s.restartIdleTimer()
	err = s.engine.contain(func() (err error) {
		outcome, err = do(s.newContext(ctx, text))
		return err
	})
	if err == nil {
		outcome.Warnings = s.state.WarningCount()
		return outcome, nil
	}
	return Outcome{}, hidePassword(explainFailure(ctx, err), text)
}

var timeHint = regexp.MustCompile(`^(?i)\s*SELECT\s*/\*\+[^*]*\bMAX_EXECUTION_TIME\s*\(\s*(\d{1,10})\s*\)`)

// timeLimit returns 0 if a statement has none.
func (s *Session) timeLimit(text string) time.Duration {
	milliseconds := s.state.number("max_execution_time")
	if hint := timeHint.FindStringSubmatch(text); hint != nil {
		milliseconds, _ = strconv.ParseInt(hint[1], 10, 64)
	}
	return time.Duration(min(milliseconds, math.MaxUint32)) * time.Millisecond
}

// explainFailure numbers an error, and gives the reason for one that is only a cancellation.
func explainFailure(ctx context.Context, err error) *Error {
	failure := numbered(err)
	if cause, ok := errors.AsType[*Error](context.Cause(ctx)); ok && errors.Is(gms.UnwrapError(err), context.Canceled) &&
		failure.Code == codeInterrupted {
		return cause
	}
	return failure
}

// contain turns a panic into an error.
func (e *Engine) contain(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			e.options.Logger.Error("a statement failed with an internal error", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return do()
}

func (s *Session) newContext(ctx context.Context, text string) *gms.Context {
	return gms.NewContext(ctx, gms.WithSession(s.state), gms.WithQuery(text), gms.WithProcessList(processes{viewer: s}))
}

// dispatch runs a statement. What it does not list is refused.
func (s *Session) dispatch(ctx *gms.Context, p *parsed, arguments []gms.Expression, out Results) (Outcome, error) {
	s.traceStatement(p)
	if len(arguments) != p.markers {
		return Outcome{}, failf(codeArguments, "The statement has %d parameters, and was given %d", p.markers, len(arguments))
	}
	if show, ok := p.tree.(*ast.Show); ok && strings.EqualFold(show.Type, "warnings") {
		ctx.ClearWarningCount()
	} else {
		ctx.ClearWarnings()
	}
	if run := s.userStatement(ctx, p.tree, out); run != nil {
		return Outcome{}, numberedRefusal(run())
	}
	if _, sets := p.tree.(*ast.Set); !sets {
		defer s.restoreCharacteristics(ctx)
	}
	switch tree := p.tree.(type) {
	case nil: // a comment
		return Outcome{}, nil
	case *ast.LockTables:
		return Outcome{}, s.lockTables(ctx, tree)
	case *ast.UnlockTables:
		return Outcome{}, s.unlockTables(ctx)
	case *ast.Select, *ast.SetOp, *ast.ParenSelect, *ast.Explain, *ast.Show, *ast.Use:
		return s.run(ctx, p, arguments, out)
	case *ast.Insert, *ast.Update, *ast.Delete:
		return s.run(ctx, p, arguments, out)
	case *ast.Set:
		was := s.autocommit()
		s.saveCharacteristics(tree)
		outcome, err := s.run(ctx, p, arguments, out)
		if !was && s.autocommit() {
			err = errors.Join(err, s.commit(ctx))
		}
		return outcome, err
	case *ast.DBDDL, *ast.DDL, *ast.AlterTable:
		return s.define(ctx, p)
	case *ast.Begin:
		err := s.begin(ctx, tree.TransactionCharacteristic)
		if err == nil && consistentSnapshot.MatchString(p.text) {
			err = s.snapshotNow(ctx)
		}
		return Outcome{}, err
	case *ast.Commit:
		return Outcome{}, s.commit(ctx)
	case *ast.Rollback:
		s.rollback()
		return Outcome{}, nil
	case *ast.Savepoint:
		return Outcome{}, s.setSavepoint(ctx, tree.Identifier)
	case *ast.RollbackSavepoint:
		return Outcome{}, s.leaveSavepoint(tree.Identifier, true)
	case *ast.ReleaseSavepoint:
		return Outcome{}, s.leaveSavepoint(tree.Identifier, false)
	case *ast.Kill:
		return Outcome{}, s.kill(tree)
	case *ast.Prepare:
		return Outcome{}, s.prepareNamed(ctx, tree)
	case *ast.Execute:
		return s.executeNamed(ctx, tree, out)
	case *ast.Deallocate:
		_, err := s.preparedNamed(tree.Name)
		delete(s.named, strings.ToLower(tree.Name))
		return Outcome{}, err
	}
	return Outcome{}, p.refusal()
}
