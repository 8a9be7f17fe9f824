package table

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

// testEpoch is where a fixture's clock stands until the test moves it.
var testEpoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// fixture is an engine with an empty keyspace ks in use. When the test ends, it checks the data.
type fixture struct {
	*Engine
	t   testing.TB
	ctx context.Context
	// The engine is alone on a disk in memory, or else a member that has connected to a shared store.
	disk     *vfs.MemFS
	connect  func() kv.Store
	member   *clustertest.Node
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
	if vitesstest.Wanted() {
		return newNodes(t, storetest.Shared(t), 1)[0]
	}
	return newEmbedded(t)
}

// newEmbedded is [newFixture] for tests of what only the embedded store does.
func newEmbedded(t testing.TB) *fixture {
	f := &fixture{t: t, ctx: context.Background(), disk: vfs.NewCrashableMem(), keyspace: "ks"}
	f.open()
	f.run(createKeyspace)
	return f
}

const createKeyspace = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"

// newNodes returns engines that share a store. Each has a clock of its own.
func newNodes(t testing.TB, connect func() kv.Store, count int) (nodes []*fixture) {
	for range count {
		f := &fixture{t: t, ctx: context.Background(), connect: connect, keyspace: "ks"}
		f.open()
		nodes = append(nodes, f)
	}
	nodes[0].run(createKeyspace)
	return nodes
}

func (f *fixture) open() {
	var store kv.Store
	var err error
	if f.connect != nil {
		f.member = clustertest.Join(f.t, f.connect())
		store = f.member.Node
	} else {
		store, err = pebblekv.Open(pebblekv.Options{FS: f.disk, CacheBytes: 16 << 20})
		must(f.t, err)
	}
	engine, err := Open(f.ctx, store, Options{Now: func() time.Time { return testEpoch.Add(time.Duration(f.elapsed.Load())) }})
	must(f.t, err)
	if f.Engine != nil {
		// A real restart takes time, so that later writes win. This clock stands still.
		engine.lastTimestamp.Store(f.lastTimestamp.Load())
	}
	f.Engine = engine
	f.t.Cleanup(func() {
		if engine.builds.ctx.Err() == nil {
			defer f.close()
			must(f.t, f.AwaitBuilds(f.ctx))
			must(f.t, f.Check(f.ctx))
		}
	})
}

func (f *fixture) close() {
	if f.Close(); f.member != nil {
		f.member.Leave()
	} else {
		must(f.t, f.store.Close())
	}
}

// crash starts again from what has been synced, which on a shared store is everything.
func (f *fixture) crash() {
	if f.disk != nil {
		f.disk = f.disk.CrashClone(vfs.CrashCloneCfg{})
	}
	f.close()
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
