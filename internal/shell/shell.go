// Package shell is the SQL client behind stele sql.
//   - All statements go down one connection, so USE, variables and transactions last.
//   - Results stream: memory does not depend on their size.
//   - No control character of the data or of an error reaches a terminal.
package shell

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/steledb/stele/internal/transfer/client"
)

// Options says what to run, and where the results go.
type Options struct {
	Server   *client.Server
	Database string
	// Format is one of [Formats].
	Format string
	// Statements, if there are none, come from In. That makes the shell interactive, if it is a terminal.
	Statements  []string
	In          io.Reader
	Out, Errors io.Writer
	// History is the file that keeps an interactive shell's statements, if it is set.
	History string
}

type shell struct {
	Options
	db   *sql.DB
	conn *sql.Conn
	// id is the server's number for the connection.
	id uint64
}

func terminalOf(stream any) (file *os.File, ok bool) {
	file, ok = stream.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// Run runs statements until they end. Unless it is interactive, it stops at the first that fails.
func Run(ctx context.Context, options Options) (err error) {
	s, config := &shell{Options: options}, options.Server.SQLConfig()
	config.DBName, config.MaxAllowedPacket = options.Database, 2*maxStatementBytes
	if s.db, err = options.Server.OpenSQL(ctx, config); err != nil {
		return err
	}
	defer func() { _ = s.db.Close() }() // the server rolls back whatever is open
	if err := s.connect(ctx); err != nil {
		return err
	}
	defer func() { _ = s.conn.Close() }()
	if _, ok := terminalOf(s.Out); ok {
		s.Out = &guard{out: s.Out}
	}
	for _, text := range s.Statements {
		if err := s.runScript(ctx, strings.NewReader(text)); err != nil {
			return err
		}
	}
	if len(s.Statements) > 0 {
		return nil
	} else if keyboard, ok := terminalOf(s.In); ok {
		return s.converse(ctx, keyboard)
	}
	return s.runScript(ctx, s.In)
}

func (s *shell) connect(ctx context.Context) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	s.conn = conn
	return conn.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&s.id)
}

func (s *shell) runScript(ctx context.Context, script io.Reader) error {
	for statement, err := range statements(script) {
		if err != nil {
			return err
		}
		if _, err := s.run(ctx, statement); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil && statement.line > 1 {
			return fmt.Errorf("line %d: %s", statement.line, printable(err.Error()))
		} else if err != nil {
			return errors.New(printable(err.Error()))
		}
	}
	return nil
}

// run returns a summary of what a statement did.
func (s *shell) run(ctx context.Context, st statement) (summary string, err error) {
	// The driver gives either rows or a count of them, so the choice comes first.
	if slices.Contains([]string{"INSERT", "REPLACE", "UPDATE", "DELETE"}, st.verb()) && !st.returning {
		result, err := s.conn.ExecContext(ctx, st.text)
		if err != nil {
			return "", err
		}
		count, _ := result.RowsAffected() // the driver always has it
		summary = counted(count) + " affected"
	} else if summary, err = s.query(ctx, st); err != nil {
		return "", err
	}
	if st.verb() == "SHOW" {
		return summary, nil
	}
	return summary, s.warn(ctx)
}

func counted(rows int64) string {
	if rows == 1 {
		return "1 row"
	}
	return fmt.Sprint(rows, " rows")
}

// warn prints the last statement's warnings.
func (s *shell) warn(ctx context.Context) error {
	warnings, err := s.conn.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return err
	}
	defer func() { _ = warnings.Close() }()
	for warnings.Next() {
		var level, code, message string
		if err := warnings.Scan(&level, &code, &message); err != nil {
			return err
		}
		s.say("%s %s: %s", level, code, message)
	}
	return warnings.Err()
}

// say writes a line that is no part of a result.
func (s *shell) say(format string, args ...any) {
	_, _ = fmt.Fprintln(s.Errors, printable(fmt.Sprintf(format, args...))) // there is nowhere to report a failure
}
