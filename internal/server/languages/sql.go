//go:build gms_pure_go

package languages

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/sql"
	"github.com/steledb/stele/internal/wire/admin/query"
)

// SQL is MySQL's dialect.
type SQL struct {
	Engine *sql.Engine
	Meter  *meter.Meter
}

var sqlDialect = dialect{quotes: []string{`'`, `"`, "`"}, escaping: `'"`, isComment: func(text string) bool {
	return text[0] == '#' || strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' ')
}}

// Split implements [query.Language].
func (SQL) Split(script string) ([]string, error) { return sqlDialect.split(script), nil }

// Patience is the SQL port's, since a statement holds its snapshot and holds up schema changes.
func (SQL) Patience() time.Duration { return time.Minute }

// Connect implements [query.Language].
func (l SQL) Connect(ctx context.Context, client query.Client, database string) (query.Session, error) {
	ctx, disconnect := context.WithCancel(ctx)
	s := &sqlSession{ctx, disconnect, client.Caller, l.Meter.Tally(), l.Engine.Connect(sql.Client{
		ID: l.Engine.NewID(), User: cmp.Or(client.Caller.Name(), "root"), Address: client.Address, Disconnect: disconnect, Caller: client.Caller,
	})}
	if database != "" {
		if err := s.session.Use(ctx, database); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

type sqlSession struct {
	ctx        context.Context
	disconnect func()
	caller     auth.Caller
	measured   *meter.Tally
	session    *sql.Session
}

func (s *sqlSession) State() (string, bool) {
	return s.session.Database(), s.session.Status().InTransaction
}

func (s *sqlSession) Close() {
	s.disconnect()
	s.session.Close()
}

func (s *sqlSession) Run(statement string, out *query.Output) error {
	rows := &sqlRows{out: out}
	outcome, _, err := s.session.Run(s.ctx, statement, false, rows)
	trace, took := s.session.TakeTrace(), out.Elapsed()
	if trace.Waits {
		took = 0
	}
	s.measured.Record(s.caller, took, err != nil && !out.Stopped(), trace.Describe)
	switch first := verb(statement); {
	case err != nil:
		return err
	case rows.columns != nil:
	case outcome.Affected > 0 && first != "CREATE" || first == "INSERT" || first == "UPDATE" || first == "DELETE":
		out.Say("%s affected.", query.Count(int64(outcome.Affected), "row"))
	default:
		out.Say("Done.")
	}
	if outcome.Warnings == 0 {
		return nil
	}
	_, _, err = s.session.Run(s.ctx, "SHOW WARNINGS", false, lastColumn(out.Warn))
	return err
}

func (s *sqlSession) Explain(statement string, out *query.Output) error {
	if first := verb(statement); first == "USE" || first == "EXPLAIN" {
		return s.Run(statement, out)
	}
	if err := s.Run("EXPLAIN "+statement, out); err != nil {
		return err
	}
	var tree []string
	_, _, _ = s.session.Run(s.ctx, "EXPLAIN FORMAT=TREE "+statement, false, lastColumn(func(line string) { tree = append(tree, line) })) // not all have one
	out.Detail(strings.Join(tree, "\n"))
	return nil
}

// lastColumn is [sql.Results] that wants only the end of each row.
type lastColumn func(string)

func (lastColumn) Columns([]sql.Column) {}
func (lastColumn) Retract() bool        { return false }

func (take lastColumn) Row(values [][]byte) error {
	take(string(values[len(values)-1]))
	return nil
}

// sqlTypes has MySQL's codes for types. Any other is text or bytes.
var sqlTypes = map[byte]struct {
	name string
	kind query.Kind
}{
	1: {"tinyint", query.Number}, 2: {"smallint", query.Number}, 9: {"mediumint", query.Number}, 3: {"int", query.Number},
	8: {"bigint", query.Number}, 4: {"float", query.Number}, 5: {"double", query.Number}, 246: {"decimal", query.Number},
	7: {"timestamp", query.Literal}, 10: {"date", query.Literal}, 11: {"time", query.Literal}, 12: {"datetime", query.Literal},
	13: {"year", query.Literal}, 16: {"bit", query.Bytes}, 245: {"json", query.Literal}, 6: {"null", query.Null},
}

// sqlRows implements [sql.Results].
type sqlRows struct {
	out     *query.Output
	columns []sql.Column
}

func (r *sqlRows) Columns(columns []sql.Column) {
	shown := make([]query.Column, len(columns))
	for i, c := range columns {
		if shown[i] = (query.Column{Name: c.Name, Type: sqlTypes[c.Type].name}); shown[i].Type == "" && c.Text {
			shown[i].Type = "text"
		} else if shown[i].Type == "" {
			shown[i].Type = "bytes"
		}
	}
	r.columns = columns
	r.out.Columns(shown...)
}

func (r *sqlRows) Row(values [][]byte) error {
	cells := make([]query.Cell, len(values))
	for i, value := range values {
		switch typ, known := sqlTypes[r.columns[i].Type]; {
		case value == nil:
			cells[i].Kind = query.Null
		case known:
			cells[i] = query.CellOf(typ.kind, value)
		default:
			cells[i] = textOrBytes(value)
		}
	}
	return r.out.Row(cells...)
}

func (r *sqlRows) Retract() bool { return r.out.Retract() }
