//go:build gms_pure_go

package sql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/structure"
	cql "github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/spill"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/collections"
	"github.com/steledb/stele/internal/sql/source/structures"
	"github.com/steledb/stele/internal/sql/source/tables"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newEngine returns an engine over three real models. When the test ends, it checks the tables and the pool.
func newEngine(t testing.TB, store kv.Store, options Options) *Engine {
	ctx := context.Background()
	documents, err := document.Open(ctx, store, document.Options{TempDir: t.TempDir()})
	must(t, err)
	t.Cleanup(documents.Close)
	keys, err := structure.Open(ctx, store, structure.Options{})
	must(t, err)
	t.Cleanup(keys.Close)
	rows, err := cql.Open(ctx, store, cql.Options{})
	must(t, err)
	t.Cleanup(rows.Close)
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	if options.Pool == nil {
		options.Pool = spill.NewPool(t.TempDir(), 64<<20)
	}
	t.Cleanup(func() {
		must(t, rows.AwaitBuilds(ctx))
		must(t, rows.Check(ctx))
		if used := options.Pool.Used(); used != 0 {
			t.Errorf("%d bytes of the pool were not given back", used)
		}
	})
	e := New(store, []source.Source{collections.New(documents), structures.New(keys), tables.New(rows)}, options)
	t.Cleanup(func() {
		if held := e.held.Load(); held != 0 {
			t.Errorf("statements still hold %d bytes", held)
		}
	})
	return e
}

// user is a session whose current database is db.
type user struct {
	*Session
	t testing.TB
}

func newUser(t testing.TB) user { return connect(t, newEngine(t, storetest.Open(t), Options{})) }

func connect(t testing.TB, e *Engine) user {
	u := user{e.Connect(Client{ID: e.NewID(), User: "root", Disconnect: func() {}}), t}
	t.Cleanup(u.Close)
	u.do("CREATE DATABASE IF NOT EXISTS db", "USE db")
	return u
}

// lines collects a result, with a line for each row.
type lines struct {
	columns []Column
	rows    []string
}

func (l *lines) Columns(columns []Column) { l.columns = columns }

func (l *lines) Retract() bool {
	*l = lines{}
	return true
}

func (l *lines) Row(values [][]byte) error {
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i] = string(value); value == nil {
			texts[i] = "NULL"
		}
	}
	l.rows = append(l.rows, strings.Join(texts, " | "))
	return nil
}

func (u user) try(text string) (*lines, Outcome, error) {
	result := &lines{}
	outcome, _, err := u.Run(context.Background(), text, false, result)
	return result, outcome, err
}

// do returns the rows of the last statement.
func (u user) do(statements ...string) (rows []string) {
	u.t.Helper()
	for _, text := range statements {
		result, _, err := u.try(text)
		if err != nil {
			u.t.Fatalf("%.300s: %v", text, err)
		}
		rows = result.rows
	}
	return rows
}

func (u user) want(text string, rows ...string) {
	u.t.Helper()
	if got := u.do(text); strings.Join(got, "\n") != strings.Join(rows, "\n") {
		u.t.Fatalf("%s gave %q, want %q", text, got, rows)
	}
}

func codeOf(err error) uint16 {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return 0
}

func (u user) fails(text string, code uint16) {
	u.t.Helper()
	if _, _, err := u.try(text); codeOf(err) != code {
		u.t.Fatalf("%.300s gave error %d (%v), want %d", text, codeOf(err), err, code)
	}
}

// fill inserts rows, each of which is a list of literals.
func (u user) fill(table string, count int, row func(i int) string) {
	u.t.Helper()
	rows := make([]string, count)
	for i := range rows {
		rows[i] = "(" + row(i) + ")"
	}
	u.do(fmt.Sprintf("INSERT INTO %s VALUES %s", table, strings.Join(rows, ",")))
}
