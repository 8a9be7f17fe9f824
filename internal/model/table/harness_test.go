package table

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

// testEpoch is where a fixture's clock stands until the test moves it.
var testEpoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// fixture is an engine on a disk in memory, with an empty keyspace ks in use. When the test ends,
// it checks the data.
type fixture struct {
	*Engine
	t        testing.TB
	ctx      context.Context
	disk     *vfs.MemFS
	elapsed  atomic.Int64
	keyspace string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, ctx: context.Background(), disk: vfs.NewCrashableMem(), keyspace: "ks"}
	f.open()
	t.Cleanup(func() {
		defer f.close()
		must(t, f.AwaitBuilds(f.ctx))
		must(t, f.Check(f.ctx))
	})
	f.run("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	return f
}

func (f *fixture) open() {
	store, err := pebblekv.Open(pebblekv.Options{FS: f.disk, CacheBytes: 16 << 20})
	must(f.t, err)
	before := f.Engine
	f.Engine, err = Open(f.ctx, store, Options{Now: func() time.Time { return testEpoch.Add(time.Duration(f.elapsed.Load())) }})
	must(f.t, err)
	if before != nil {
		// A real restart takes time, so that later writes win. This clock stands still.
		f.lastTimestamp.Store(before.lastTimestamp.Load())
	}
}

func (f *fixture) close() {
	f.Close()
	must(f.t, f.store.Close())
}

// crash starts again from what has been synced.
func (f *fixture) crash() {
	kept := f.disk.CrashClone(vfs.CrashCloneCfg{})
	f.close()
	f.disk = kept
	f.open()
}

// query returns a statement's rows as a transcript shows them, reading all of its pages.
func (f *fixture) query(text string, pageSize int) (lines []string, err error) {
	var result stmt.Result
	for state := []byte(nil); ; state = result.PagingState {
		options := &stmt.Options{PageSize: pageSize, PagingState: state, Consistency: stmt.One}
		if err := f.Query(f.ctx, f.keyspace, text, options, &result); err != nil {
			return nil, err
		}
		if result.Kind == stmt.SetKeyspace {
			f.keyspace = result.Keyspace
		}
		if lines = append(lines, showRows(&result)...); result.PagingState == nil {
			return lines, nil
		}
	}
}

// run returns the rows of a statement that must succeed.
func (f *fixture) run(text string) []string {
	f.t.Helper()
	lines, err := f.query(text, 0)
	if err != nil {
		f.t.Fatalf("%s: %v", text, err)
	}
	return lines
}

func showRows(result *stmt.Result) (lines []string) {
	for row := range result.All() {
		values := make([]string, len(row))
		for i, column := range result.Columns {
			values[i] = string(column.Type.AppendJSON(nil, row[i]))
			if column.Name == "create_statement" || column.Name == "[json]" {
				values = append(values[:0], string(row[i]))
			}
		}
		lines = append(lines, strings.Join(values, " | "))
	}
	return lines
}

var errorClasses = map[cqlerr.Code]string{
	cqlerr.CodeServer: "Server", cqlerr.CodeProtocol: "Protocol", cqlerr.CodeOverloaded: "Overloaded",
	cqlerr.CodeFunctionFailure: "FunctionFailure", cqlerr.CodeSyntax: "Syntax", cqlerr.CodeUnauthorized: "Unauthorized",
	cqlerr.CodeInvalid: "Invalid", cqlerr.CodeConfig: "Config", cqlerr.CodeAlreadyExists: "AlreadyExists",
	cqlerr.CodeUnprepared: "Unprepared",
}
