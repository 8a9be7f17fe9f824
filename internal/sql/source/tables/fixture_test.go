package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/sql/source"
)

var epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// fixture is a source with a database db. When the test ends, it checks the data.
type fixture struct {
	*model
	t       testing.TB
	ctx     context.Context
	store   kv.Store
	elapsed *atomic.Int64
	// The engine is alone on a disk in memory, or else connects to a shared store.
	disk    *vfs.MemFS
	connect func() kv.Store
	close   func()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t testing.TB) *fixture {
	if vitesstest.Wanted() {
		return newNodes(t, 1)[0]
	}
	f := &fixture{t: t, ctx: context.Background(), elapsed: new(atomic.Int64), disk: vfs.NewCrashableMem()}
	f.open()
	must(t, f.CreateDatabase(f.ctx, "db"))
	return f
}

func newNodes(t testing.TB, count int) (nodes []*fixture) {
	connect, elapsed := storetest.Shared(t), new(atomic.Int64)
	for range count {
		f := &fixture{t: t, ctx: context.Background(), elapsed: elapsed, connect: connect}
		f.open()
		nodes = append(nodes, f)
	}
	must(t, nodes[0].CreateDatabase(nodes[0].ctx, "db"))
	return nodes
}

func (f *fixture) now() time.Time { return epoch.Add(time.Duration(f.elapsed.Load())) }

func (f *fixture) pass(d time.Duration) { f.elapsed.Add(int64(d)) }

func (f *fixture) open() {
	var leave func()
	if f.connect != nil {
		member := clustertest.Join(f.t, f.connect())
		f.store, leave = member.Node, member.Leave
	} else {
		store, err := pebblekv.Open(pebblekv.Options{FS: f.disk, CacheBytes: 64 << 20})
		must(f.t, err)
		f.store, leave = store, func() { must(f.t, store.Close()) }
	}
	engine, err := table.Open(f.ctx, f.store, table.Options{Now: f.now})
	must(f.t, err)
	closed := false
	f.model, f.close = New(engine).(*model), func() {
		engine.Close()
		leave()
		closed = true
	}
	f.t.Cleanup(func() {
		if !closed {
			defer f.close()
			must(f.t, engine.AwaitBuilds(f.ctx))
			must(f.t, engine.Check(f.ctx))
		}
	})
}

// restart keeps only what has been synced, if it is a crash.
func (f *fixture) restart(crash bool) {
	if crash && f.disk != nil {
		f.disk = f.disk.CrashClone(vfs.CrashCloneCfg{})
	}
	f.close()
	f.pass(time.Second)
	f.open()
}

func (f *fixture) tryCQL(text string) (lines []string, err error) {
	var result stmt.Result
	err = f.engine.Query(f.ctx, "db", text, &stmt.Options{Consistency: stmt.One}, &result)
	for row := range result.All() {
		values := make([]string, len(row))
		for i, column := range result.Columns {
			values[i] = column.Type.Literal(row[i])
		}
		lines = append(lines, strings.Join(values, " "))
	}
	return lines, err
}

// cql runs statements, and returns the rows of the last, sorted.
func (f *fixture) cql(statements ...string) string {
	f.t.Helper()
	var lines []string
	for _, text := range statements {
		var err error
		if lines, err = f.tryCQL(text); err != nil {
			f.t.Fatalf("%s: %v", text, err)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// create takes columns that are whole numbers, unless their names say otherwise.
func (f *fixture) create(name, columns string, indexes ...source.Index) {
	f.t.Helper()
	definition := &source.Definition{Indexes: indexes}
	for name := range strings.FieldsSeq(columns) {
		c := source.Column{Name: name, Kind: source.Int, Declared: "declared " + name}
		switch name {
		case "name", "title", "body":
			c.Kind = source.Text
		case "at":
			c.Kind = source.DateTime
		}
		definition.Columns = append(definition.Columns, c)
	}
	must(f.t, f.CreateTable(f.ctx, "db", name, definition))
}

func primary(columns ...string) source.Index {
	return source.Index{Name: source.PrimaryIndex, Columns: columns}
}

func unique(columns ...string) source.Index {
	return source.Index{Name: "u", Columns: columns, Unique: true}
}

func (f *fixture) table(name string) writer {
	f.t.Helper()
	found, err := f.Table(f.ctx, "db", name)
	must(f.t, err)
	if view, ok := found.(*relation); ok {
		return writer{view}
	}
	return found.(writer)
}

func (f *fixture) alter(name string, change source.Alteration) {
	f.t.Helper()
	must(f.t, f.Alter(f.ctx, "db", name, change))
}

func (f *fixture) begin() *kv.Joint {
	tx, err := kv.BeginJoint(f.ctx, f.store)
	must(f.t, err)
	f.t.Cleanup(tx.Close)
	return tx
}

func (f *fixture) transact(do func(*kv.Joint) error) error {
	tx, err := kv.BeginJoint(f.ctx, f.store)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err = do(tx); err == nil {
		_, err = tx.Commit(f.ctx)
	}
	return err
}

// row takes ints for whole numbers, and leaves the last columns NULL.
func (w writer) row(values ...source.Value) source.Row {
	row := make(source.Row, len(w.definition.Columns))
	for i, value := range values {
		if n, ok := value.(int); ok {
			value = int64(n)
		}
		row[i] = value
	}
	return row
}

func (f *fixture) tryInsert(name string, values ...source.Value) error {
	w := f.table(name)
	return f.transact(func(tx *kv.Joint) error { return w.Insert(f.ctx, tx, []source.Row{w.row(values...)}) })
}

func (f *fixture) insert(name string, values ...source.Value) {
	f.t.Helper()
	err := f.tryInsert(name, values...)
	if errors.Is(err, kv.ErrConflict) { // with a sweep of the hidden row that it replaces
		err = f.tryInsert(name, values...)
	}
	must(f.t, err)
}

func (f *fixture) load(name string, count int, values func(i int) source.Row) {
	f.t.Helper()
	w := f.table(name)
	all := make([]source.Row, count)
	for i := range all {
		all[i] = w.row(values(i)...)
	}
	must(f.t, f.transact(func(tx *kv.Joint) error { return w.Insert(f.ctx, tx, all) }))
}

// fetch returns all columns of what a plan reads.
func (f *fixture) fetch(w writer, from kv.Reader, request source.Request) (found []source.Row, scan *source.Scan, err error) {
	for i := range w.definition.Columns {
		request.Columns = append(request.Columns, i)
	}
	if scan, err = w.Plan(f.ctx, &request); err != nil {
		return nil, nil, err
	}
	for _, part := range scan.Parts {
		err = errors.Join(err, part(f.ctx, from, func(row source.Row) bool {
			found = append(found, slices.Clone(row))
			return true
		}))
	}
	return found, scan, err
}

func equals(place int, value source.Value) source.Filter {
	if n, ok := value.(int); ok {
		value = int64(n)
	}
	return source.Filter{Column: place, Values: []source.Value{value}}
}

func (f *fixture) find(name string, filters ...source.Filter) []source.Row {
	f.t.Helper()
	found, _, err := f.fetch(f.table(name), f.store, source.Request{Filters: filters})
	must(f.t, err)
	return found
}

func (w writer) show(row source.Row) string {
	values := make([]string, len(w.columns))
	for i, c := range w.columns {
		values[i] = c.text(row[i])
	}
	return strings.Join(values, " ")
}

// rows returns the rows that pass the filters, sorted.
func (f *fixture) rows(name string, filters ...source.Filter) string {
	f.t.Helper()
	var lines []string
	for _, row := range f.find(name, filters...) {
		lines = append(lines, f.table(name).show(row))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

// change sets a column in each row that passes the filters, or deletes those if the place is negative.
func (f *fixture) change(tx *kv.Joint, name string, place int, value func(source.Row) source.Value, filters ...source.Filter) error {
	w := f.table(name)
	found, _, err := f.fetch(w, tx, source.Request{Filters: filters})
	for i := 0; i < len(found) && err == nil; i++ {
		if updated := slices.Clone(found[i]); place < 0 {
			err = w.Delete(f.ctx, tx, found[i])
		} else {
			updated[place] = w.row(value(found[i]))[0]
			err = w.Update(f.ctx, tx, found[i], updated)
		}
	}
	return err
}

func to(value source.Value) func(source.Row) source.Value {
	return func(source.Row) source.Value { return value }
}

func (f *fixture) trySet(name string, place int, value source.Value, filters ...source.Filter) error {
	return f.transact(func(tx *kv.Joint) error { return f.change(tx, name, place, to(value), filters...) })
}

func (f *fixture) set(name string, place int, value source.Value, filters ...source.Filter) {
	f.t.Helper()
	must(f.t, f.trySet(name, place, value, filters...))
}

func (f *fixture) delete(name string, filters ...source.Filter) {
	f.t.Helper()
	f.set(name, -1, nil, filters...)
}

func (f *fixture) want(got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func (f *fixture) wantError(err, kind error) {
	f.t.Helper()
	if !errors.Is(err, kind) {
		f.t.Fatalf("got %v, want %v", err, kind)
	}
}

// wantDuplicate returns the other row.
func (f *fixture) wantDuplicate(err error, index, key string) source.Row {
	f.t.Helper()
	duplicate, ok := errors.AsType[*source.DuplicateError](err)
	if !ok || duplicate.Index != index || duplicate.Key != key {
		f.t.Fatalf("got %v, want a duplicate of %s in %s", err, key, index)
	}
	return duplicate.Existing
}

// keysIn counts the stored keys of a space.
func (f *fixture) keysIn(space kv.Space) (count int) {
	for _, err := range f.store.Scan(f.ctx, kv.Whole(space)) {
		must(f.t, err)
		count++
	}
	return count
}
