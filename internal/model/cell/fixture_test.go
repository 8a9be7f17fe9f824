package cell

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// cost counts what is read of tables' data.
type cost struct {
	scans, pairs atomic.Int64
	// failure, if set, is what those reads end in.
	failure error
}

type countingStore struct {
	kv.Store
	cost *cost
	// during, if set, runs for each pair that a snapshot yields.
	during *func()
}

func (s countingStore) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	view, err := s.Store.Snapshot(ctx)
	return countedSnapshot{view, s}, err
}

func (s countingStore) ShardStarts() []kv.Token { return kv.ShardStarts(s.Store) }

type countedSnapshot struct {
	kv.Snapshot
	store countingStore
}

func (v countedSnapshot) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		v.store.cost.scans.Add(1)
		for pair, err := range v.Snapshot.Scan(ctx, span) {
			if v.store.cost.pairs.Add(1); *v.store.during != nil {
				(*v.store.during)()
			}
			if err = cmp.Or(err, v.store.cost.failure); !yield(pair, err) || err != nil {
				return
			}
		}
	}
}

// fixture has a table "t", whose family a keeps three versions and b one, and whose ttl lasts a minute.
type fixture struct {
	*Engine
	t      *testing.T
	ctx    context.Context
	clock  atomic.Int64
	cost   cost
	during func()
}

const startMillis = 1_700_000_000_000

var testSchema = Schema{Families: []Family{{Name: "b", Versions: 1}, {Name: "a", Versions: 3}, {Name: "ttl", Versions: 1, TTL: 60}}}

func newFixture(t *testing.T) *fixture {
	f := new(fixture)
	f.open(t, storetest.Wrapped(t, func(store kv.Store) kv.Store { return countingStore{store, &f.cost, &f.during} }))
	must(t, f.CreateTable(f.ctx, "t", testSchema))
	return f
}

func (f *fixture) open(t *testing.T, store kv.Store) {
	f.t, f.ctx = t, t.Context()
	f.clock.Store(startMillis)
	var err error
	f.Engine, err = Open(f.ctx, store, Options{Now: func() time.Time { return time.UnixMilli(f.clock.Load()) }})
	must(t, err)
	t.Cleanup(f.Close)
}

func (f *fixture) advance(d time.Duration) { f.clock.Add(d.Milliseconds()) }

func column(name string) Column { return ParseColumn([]byte(name)) }

func put(name, value string, timestamp int64) Change {
	return Change{Put, column(name), []byte(value), timestamp}
}

func erase(name string, timestamp int64) Change {
	return Change{Kind: Delete, Column: column(name), Timestamp: timestamp}
}

func (f *fixture) write(row string, changes ...Change) {
	f.t.Helper()
	must(f.t, f.Write(f.ctx, "t", []Mutation{{Row: []byte(row), Changes: changes}}))
}

// fill gives a row so many columns, a:00000 and on.
func (f *fixture) fill(row string, columns int) {
	changes := make([]Change, columns)
	for i := range changes {
		changes[i] = put(fmt.Sprintf("a:%05d", i), "v", 1)
	}
	f.write(row, changes...)
}

func show(result *Result) (lines []string) {
	for row, c := range result.All() {
		lines = append(lines, fmt.Sprintf("%s/%s@%d=%s", row, c.Name, c.Timestamp%startMillis, c.Value))
	}
	return lines
}

func (f *fixture) get(row string, columns ...string) string {
	f.t.Helper()
	q, result := Query{Versions: 100}, new(Result)
	for _, name := range columns {
		q.Columns = append(q.Columns, column(name))
	}
	must(f.t, f.Get(f.ctx, "t", [][]byte{[]byte(row)}, &q, result))
	return strings.Join(show(result), " ")
}

func (f *fixture) scan(scan Scan, text string, limits Limits) (lines []string) {
	f.t.Helper()
	var err error
	if text != "" {
		scan.Filter, err = filter.Parse([]byte(text))
		must(f.t, err)
	}
	scanner, err := f.NewScanner(f.ctx, "t", &scan)
	must(f.t, err)
	for result := new(Result); ; lines = append(lines, show(result)...) {
		if must(f.t, scanner.Next(f.ctx, limits, result)); result.Len() == 0 {
			return lines
		} else if limits.Rows > 0 && result.Len() > limits.Rows || limits.Cells > 0 && len(result.cells) > limits.Cells {
			f.t.Fatalf("%+v gave %d rows of %d cells", limits, result.Len(), len(result.cells))
		}
	}
}

func (f *fixture) table() *Table {
	t, err := f.Table(f.ctx, "t")
	must(f.t, err)
	return t
}

func (f *fixture) storedKeys() (count int) {
	for _, err := range f.store.Scan(f.ctx, kv.Whole(f.table().cells)) {
		must(f.t, err)
		count++
	}
	return count
}

func (f *fixture) costOf(read func()) (scans, pairs int) {
	f.cost.scans.Store(0)
	f.cost.pairs.Store(0)
	read()
	return int(f.cost.scans.Load()), int(f.cost.pairs.Load())
}
