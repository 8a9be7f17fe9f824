package cells

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve/sievetest"
)

const start = 1_800_000_000_000

var must, is = sievetest.Must, sievetest.Is

type bed struct {
	sievetest.Table
	t      *testing.T
	store  kv.Store
	engine *cell.Engine
	passed atomic.Int64
}

func newBed(t *testing.T, store kv.Store) *bed {
	b := &bed{t: t, store: store}
	var err error
	b.engine, err = cell.Open(t.Context(), store, cell.Options{Now: func() time.Time { return time.UnixMilli(start + b.passed.Load()) }})
	must(t, err)
	t.Cleanup(b.engine.Close)
	schema := cell.Schema{Families: []cell.Family{{Name: "a", Versions: 3}, {Name: "ab", Versions: 1}}}
	if err := b.engine.CreateTable(t.Context(), "t", schema); !errors.Is(err, cell.ErrTableExists) {
		must(t, err)
	}
	b.reopen()
	return b
}

func (b *bed) reopen() { b.Table = sievetest.Open(b.t, b.store, New(b.engine), "hbase_default", "t") }

func (b *bed) write(kind cell.Kind, row, column, value string, timestamp int64) {
	change := cell.Change{Kind: kind, Column: cell.ParseColumn([]byte(column)), Value: []byte(value), Timestamp: timestamp}
	must(b.t, b.engine.Write(b.t.Context(), "t", []cell.Mutation{{Row: []byte(row), Changes: []cell.Change{change}}}))
}

func (b *bed) expectVersions(row string, want ...string) {
	b.t.Helper()
	var got []string
	result := new(cell.Result)
	must(b.t, b.engine.Get(b.t.Context(), "t", [][]byte{[]byte(row)}, &cell.Query{Versions: 9}, result))
	for _, c := range result.All() {
		got = append(got, fmt.Sprintf("%s@%d", c.Value, c.Timestamp-start))
	}
	if !slices.Equal(got, want) {
		b.t.Errorf("%s has %q, want %q", row, got, want)
	}
}

func TestRequests(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	var want []source.Row
	for i := range 30 {
		row, columns := fmt.Sprint([]string{"r", "r\x00", "\xff\xfe", "a long common prefix "}[i%4], i), 1+i%5
		if i == 7 {
			columns = 300 // too wide for a reverse scan to turn round
		}
		for j := range columns {
			family, qualifier := []string{"a", "ab"}[j%2], strings.TrimSuffix(fmt.Sprint("q\xff", j), "q\xff0")
			b.write(cell.Put, row, family+":"+qualifier, "old", 1)
			b.write(cell.Put, row, family+":"+qualifier, fmt.Sprint(j%3), int64(2+j%4))
			if (i+j)%6 == 0 {
				b.write(cell.Delete, row, family+":"+qualifier, "", cell.Latest)
			} else {
				want = append(want, source.Row{row, family, qualifier, fmt.Sprint(j % 3), int64(2 + j%4)})
			}
		}
	}
	b.CheckRequests(want, 1000)
	scan, err := b.Plan(t.Context(), &source.Request{Parts: 2})
	if must(t, err); len(scan.Parts) < 2 {
		t.Errorf("a full scan has %d parts", len(scan.Parts))
	}
	if rows := b.Rows(b.store, source.Filter{Op: source.Less, Values: source.Row{strings.Repeat("\xff", 40000)}}); len(rows) != len(want) {
		t.Errorf("a bound longer than any row gives %d rows of %d", len(rows), len(want))
	}
}

type counting struct {
	kv.Reader
	pairs int
}

func (c *counting) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for pair, err := range c.Reader.Scan(ctx, span) {
			if c.pairs++; !yield(pair, err) {
				return
			}
		}
	}
}

func TestLookupsReadLittleOfAWideRow(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	var rows []source.Row
	for i := range 2000 {
		rows = append(rows, source.Row{"r", "a", fmt.Sprintf("%04d", i), "v", nil})
	}
	must(t, b.Add(rows...))
	for _, f := range []source.Filter{is(qualifierColumn, "1234"), is(qualifierColumn, "0007", "1999"), {Column: qualifierColumn, Op: source.Like, Values: source.Row{"123%"}}} {
		from := &counting{Reader: b.store}
		if found := b.Rows(from, is(rowColumn, "r"), f); len(found) == 0 || from.pairs > 200 {
			t.Errorf("%v read %d keys for %d rows", f, from.pairs, len(found))
		}
	}
}

func TestWritesKeepVersionsAndMarkers(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	must(t, b.Add(source.Row{"r", "a", "", "1", nil}))
	b.passed.Add(5)
	must(t, b.Set(valueColumn, "2"))
	b.expectVersions("r", "2@5", "1@0")
	var duplicate *source.DuplicateError
	if err := b.Add(source.Row{"r", "a", "", "3", nil}); !errors.As(err, &duplicate) || duplicate.Existing[valueColumn] != "2" {
		t.Errorf("a second insert gave %v", err)
	}
	must(t, b.Do(func(tx *kv.Joint) error {
		must(t, b.Change(tx, nil))
		return b.Insert(t.Context(), tx, []source.Row{{"r", "a", "", "3", nil}})
	}))
	b.expectVersions("r", "3@6")
	must(t, b.Remove())
	b.write(cell.Put, "r", "a:", "4", cell.Latest) // in the millisecond of the delete
	b.expectVersions("r", "4@7")
	must(t, b.Set(rowColumn, "s"))
	b.Expect(4, "[[s a  4]]")
	for _, err := range []error{
		b.Add(source.Row{"r", "a", "", "masked", int64(start)}), b.Set(timestampColumn, int64(3)),
		b.Add(source.Row{"r", "none", "", "v", nil}), b.Add(source.Row{"", "a", "", "v", nil}),
	} {
		if !errors.Is(err, source.ErrBadValue) {
			t.Errorf("a write that could not be read gave %v", err)
		}
	}
}

func TestConflicts(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	for row, c := range map[string]struct {
		kind      cell.Kind
		column    string
		conflicts bool
	}{"put": {cell.Put, "a:q", true}, "delete": {cell.Delete, "a", true}, "other": {cell.Put, "a:other", false}} {
		tx := b.Begin()
		must(t, b.Insert(t.Context(), tx, []source.Row{{row, "a", "q", "v", nil}}))
		b.write(c.kind, row, c.column, "", cell.Latest)
		if err := b.Commit(tx); errors.Is(err, kv.ErrConflict) != c.conflicts {
			t.Errorf("after the %s, the commit gave %v", row, err)
		}
	}
}

func TestDefinitions(t *testing.T) {
	b, ctx := newBed(t, storetest.Open(t)), t.Context()
	definer := New(b.engine).(source.Definer)
	must(t, b.Add(source.Row{"old", "a", "q", "v", int64(start - 61_000)}, source.Row{"new", "ab", "q", "v", nil}))
	must(t, definer.Alter(ctx, "hbase_default", "t", source.SetRetention{Retention: source.Retention{Keep: time.Minute}}))
	b.reopen()
	if b.Expect(1, "[[new]]"); b.Definition().Retention.Keep != time.Minute {
		t.Errorf("the retention is %v", b.Definition().Retention)
	}
	tx := b.Begin()
	must(t, b.Insert(ctx, tx, []source.Row{{"late", "a", "q", "v", nil}}))
	must(t, definer.Truncate(ctx, "hbase_default", "t"))
	if err := b.Commit(tx); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("a commit after TRUNCATE gave %v", err)
	}
	b.Expect(1, "[]")
	if err := definer.Alter(ctx, "hbase_default", "t", source.DropColumn{Name: "value"}); !errors.Is(err, source.ErrUnsupported) {
		t.Errorf("dropping a column gave %v", err)
	}
	must(t, definer.CreateDatabase(ctx, "hbase_n"))
	must(t, b.engine.CreateTable(ctx, "n:u", cell.Schema{Families: []cell.Family{{Name: "f", Versions: 1}}}))
	databases, _ := New(b.engine).Databases(ctx)
	if tables, _ := New(b.engine).Tables(ctx, "hbase_n"); fmt.Sprint(databases, tables) != "[hbase_default hbase_n] [u]" {
		t.Errorf("there are %v, and the tables %v", databases, tables)
	}
	must(t, definer.DropDatabase(ctx, "hbase_n"))
	if _, err := New(b.engine).Tables(ctx, "hbase_n"); !errors.Is(err, source.ErrNoDatabase) {
		t.Errorf("a dropped database gave %v", err)
	}
}

func TestNoUpdateIsLost(t *testing.T) {
	const times = 100
	sievetest.Race(t, times, func(t *testing.T, store kv.Store) ([]func() error, func(int)) {
		b := newBed(t, store)
		b.write(cell.Put, "r", "a:n", string(cell.Counter(0)), cell.Latest)
		add := func(row source.Row) {
			row[valueColumn] = string(cell.Counter(int64(binary.BigEndian.Uint64([]byte(row[valueColumn].(string))) + 1)))
		}
		return []func() error{
			func() error { return b.Do(func(tx *kv.Joint) error { return b.Change(tx, add) }) },
			func() error {
				_, err := b.engine.Increment(t.Context(), "t", []byte("r"), []cell.Operand{{Column: cell.ParseColumn([]byte("a:n")), Value: cell.Counter(1)}})
				return err
			},
		}, func(nodes int) { b.Expect(4, fmt.Sprintf("[[r a n %s]]", cell.Counter(int64(2*nodes*times)))) }
	})
}
