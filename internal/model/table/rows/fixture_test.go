package rows

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	testEpoch = 1_800_000_000
	testGrace = 100_000
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func num(n int) []byte { return types.IntValue(int32(n)) }

func nums(ns ...int) (values [][]byte) {
	for _, n := range ns {
		values = append(values, num(n))
	}
	return values
}

// newTable makes a table of columns that are written as kind:name. The kinds are p, c, d for
// descending, s and r. Their types are int unless others says so.
func newTable(columns string, others map[string]*types.Type) *schema.Table {
	table := &schema.Table{Keyspace: "k", Name: "t", Rows: 100, Tombstones: 101, Options: schema.Options{GCGrace: testGrace}}
	kinds := map[string]schema.ColumnKind{"p": schema.PartitionKey, "c": schema.Clustering, "d": schema.Clustering, "s": schema.Static, "r": schema.Regular}
	var list []*schema.Column
	for id, field := range strings.Fields(columns) {
		kind, name, _ := strings.Cut(field, ":")
		column := &schema.Column{Name: name, ID: schema.ColumnID(id), Type: types.Int, Kind: kinds[kind], Descending: kind == "d"}
		if t := others[name]; t != nil {
			column.Type = t
		}
		list = append(list, column)
	}
	table.SetColumns(list)
	return table
}

func nextSpace(table *schema.Table) kv.Space { return slices.Max(table.Spaces()) + 1 }

func withIndex(table *schema.Table, column string, target schema.IndexTarget, state schema.State) *schema.Table {
	next := *table
	index := &schema.Index{Column: table.Column(column).ID, Target: target, Space: nextSpace(table), State: state}
	next.Indexes = append(slices.Clip(table.Indexes), index)
	return &next
}

// withView adds a view of columns that are written as for newTable.
func withView(table *schema.Table, columns string, state schema.State) *schema.Table {
	view := newTable(columns, nil)
	for _, column := range view.Columns {
		column.ID, column.Type = table.Column(column.Name).ID, table.Column(column.Name).Type
	}
	view.SetColumns(view.Columns)
	view.Name, view.Rows, view.View = "v", nextSpace(table), &schema.View{Base: table.Name, State: state}
	next := *table
	next.Views = append(slices.Clip(table.Views), view)
	return &next
}

// watched counts what is asked of a store, and lets a test step in before a commit.
type watched struct {
	kv.Store
	reads, commits atomic.Int64
	beforeCommit   atomic.Pointer[func(*kv.Batch) error]
}

func (w *watched) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	w.reads.Add(1)
	return w.Store.Get(ctx, key)
}

func (w *watched) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	w.reads.Add(int64(len(keys)))
	return w.Store.MultiGet(ctx, keys, dst)
}

func (w *watched) Scan(ctx context.Context, keys kv.Span) iter.Seq2[kv.Pair, error] {
	return w.counted(w.Store.Scan(ctx, keys))
}

func (w *watched) counted(pairs iter.Seq2[kv.Pair, error]) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		pairs(func(pair kv.Pair, err error) bool {
			w.reads.Add(1)
			return yield(pair, err)
		})
	}
}

func (w *watched) Glance(ctx context.Context) (kv.Snapshot, error) {
	snapshot, err := kv.Glance(ctx, w.Store)
	return watchedSnapshot{snapshot, w}, err
}

func (w *watched) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	w.commits.Add(1)
	if hook := w.beforeCommit.Load(); hook != nil {
		if err := (*hook)(batch); err != nil {
			return 0, err
		}
	}
	return w.Store.Commit(ctx, batch)
}

// atCommit calls do once, before the nth commit from now. An error from it fails that commit.
func (w *watched) atCommit(n int, do func(*kv.Batch) error) {
	hook := func(batch *kv.Batch) error {
		if n--; n > 0 {
			return nil
		}
		w.beforeCommit.Store(nil)
		return do(batch)
	}
	w.beforeCommit.Store(&hook)
}

type watchedSnapshot struct {
	kv.Snapshot
	w *watched
}

func (s watchedSnapshot) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	s.w.reads.Add(int64(len(keys)))
	return s.Snapshot.MultiGet(ctx, keys, dst)
}

func (s watchedSnapshot) Scan(ctx context.Context, keys kv.Span) iter.Seq2[kv.Pair, error] {
	return s.w.counted(s.Snapshot.Scan(ctx, keys))
}

// fixture is a store of one table, with a clock that only the test moves, and no background work.
type fixture struct {
	*Store
	t      testing.TB
	ctx    context.Context
	kv     *watched
	second atomic.Int64

	// A lease holds leases shared, so a change to table waits for them.
	leases sync.RWMutex
	table  *schema.Table
}

func newFixture(t testing.TB, table *schema.Table) *fixture {
	return fixtureOn(t, table, storetest.Shared(t)())
}

// scaled returns how much work a test does. A commit on Vitess takes milliseconds.
func scaled(embedded, onVitess int) int {
	if vitesstest.Wanted() {
		return onVitess
	}
	return embedded
}

// openFixture is for tests of what only the embedded store does.
func openFixture(t testing.TB, table *schema.Table, options pebblekv.Options) *fixture {
	store := must(pebblekv.Open(options))
	t.Cleanup(func() { check(store.Close()) })
	return fixtureOn(t, table, store)
}

func fixtureOn(t testing.TB, table *schema.Table, store kv.Store) *fixture {
	f := &fixture{t: t, ctx: context.Background(), kv: &watched{Store: store}, table: table}
	f.second.Store(testEpoch)
	f.Store = f.newNode()
	t.Cleanup(f.verify)
	return f
}

// newNode returns another store on the same data, which shares no locks with the first.
func (f *fixture) newNode() *Store {
	return New(Config{KV: f.kv, Definitions: f, Now: func() time.Time { return time.Unix(f.second.Load(), 0) }})
}

func (f *fixture) verify() {
	f.t.Helper()
	if err := f.Check(f.ctx, f.table); err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) Lease(_, _ string) (*schema.Table, func()) {
	f.leases.RLock()
	return f.table, f.leases.RUnlock
}

func (f *fixture) redefine(change func(*schema.Table) *schema.Table) {
	f.leases.Lock()
	defer f.leases.Unlock()
	f.table = change(f.table)
}

func (*fixture) Find(kv.Space) (keyspace, name string, found bool) { return "", "", false }

func (*fixture) Revised(context.Context, *schema.Table) error { panic("no table here is revised") }

func (*fixture) Abandon(context.Context, string, string, kv.Space, *DuplicateError) error {
	panic("no index here is unique")
}

func (f *fixture) SetState(_ context.Context, _, _ string, space kv.Space, state schema.State) error {
	f.redefine(func(table *schema.Table) *schema.Table {
		next := *table
		next.Indexes, next.Views = slices.Clone(table.Indexes), slices.Clone(table.Views)
		for i, index := range next.Indexes {
			if changed := *index; index.Space == space {
				changed.State, next.Indexes[i] = state, &changed
			}
		}
		for i, view := range next.Views {
			if changed, details := *view, *view.View; view.Rows == space {
				details.State, changed.View, next.Views[i] = state, &details, &changed
			}
		}
		return &next
	})
	return nil
}

func (f *fixture) AwaitOlder(context.Context, string, string) error { return nil }

func (f *fixture) tryOn(node *Store, mutations ...Mutation) error {
	table, release := f.Lease("", "")
	defer release()
	for i := range mutations {
		mutations[i].Table = table
	}
	_, err := node.Write(f.ctx, &Write{Mutations: mutations, Now: f.second.Load()})
	return err
}

func (f *fixture) write(mutations ...Mutation) { check(f.tryOn(f.Store, mutations...)) }

// insert sets column v of a row in a table whose key is p and c.
func (f *fixture) insert(p, c, v int, timestamp int64) Mutation {
	table, release := f.Lease("", "")
	defer release()
	ops := []Op{{Column: table.Column("v"), Value: num(v)}}
	return Mutation{Partition: num(p), Clustering: nums(c), Timestamp: timestamp, Marker: true, Ops: ops}
}

// fill inserts rows 0 to n-1 of a partition, each with v equal to c, at timestamp 10.
func (f *fixture) fill(p, n int) {
	var batch []Mutation
	for c := range n {
		if batch = append(batch, f.insert(p, c, c, 10)); len(batch) == 1000 || c == n-1 {
			f.write(batch...)
			batch = batch[:0]
		}
	}
}

var allTokens = &TokenRange{math.MinInt64, math.MaxInt64}

func whole(table *schema.Table) Query { return Query{Table: table, Tokens: allTokens, Slices: AllRows} }

func (f *fixture) partition(p int) Query {
	return Query{Table: f.table, Partitions: nums(p), Slices: AllRows}
}

// column returns a numeric column of up to limit rows.
func (f *fixture) column(q Query, name string, limit int) (values []int) {
	q.Now = f.second.Load()
	check(f.Read(f.ctx, &q, func(row *Row) (Step, error) {
		if values = append(values, int(types.Int64(row.Value(q.Table.Column(name))))); len(values) == limit {
			return Stop, nil
		}
		return NextRow, nil
	}))
	return values
}

func (f *fixture) count(q Query) int { return len(f.column(q, "p", 0)) }

func (f *fixture) keysIn(space kv.Space) (n int) {
	for _, err := range f.kv.Store.Scan(f.ctx, kv.Whole(space)) {
		check(err)
		n++
	}
	return n
}

// readsOf returns how many keys do reads.
func (f *fixture) readsOf(do func()) int {
	before := f.kv.reads.Load()
	do()
	return int(f.kv.reads.Load() - before)
}

func (f *fixture) expect(what string, got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f *fixture) firstPage(space kv.Space) []kv.Pair {
	page, _, err := kv.Page(f.ctx, f.kv, kv.Whole(space), pageRows)
	check(err)
	return page
}
