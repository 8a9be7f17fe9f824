// Package sievetest drives a source as the SQL engine does, and checks its scans against a plain filter and sort.
package sievetest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

// Must ends a test at an error.
func Must(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// Table is a table under test.
type Table struct {
	source.Table
	source.Writer
	t     testing.TB
	store kv.Store
}

// Open returns one of a source's tables.
func Open(t testing.TB, store kv.Store, s source.Source, database, name string) Table {
	t.Helper()
	table, err := s.Table(t.Context(), database, name)
	Must(t, err)
	return Table{table, table.(source.Writer), t, store}
}

// Is is the filter for some values of a column.
func Is(column int, values ...source.Value) source.Filter {
	return source.Filter{Column: column, Values: values}
}

func (b Table) run(from kv.Reader, request *source.Request) (scan *source.Scan, rows []source.Row) {
	b.t.Helper()
	scan, err := b.Plan(b.t.Context(), request)
	Must(b.t, err)
	for _, part := range scan.Parts {
		Must(b.t, part(b.t.Context(), from, func(row source.Row) bool {
			rows = append(rows, slices.Clone(row))
			return true
		}))
	}
	return scan, rows
}

func (b Table) everyColumn() (columns []int) {
	for i := range b.Definition().Columns {
		columns = append(columns, i)
	}
	return columns
}

// Rows returns the sorted rows that pass some filters.
func (b Table) Rows(from kv.Reader, filters ...source.Filter) []source.Row {
	b.t.Helper()
	_, rows := b.run(from, &source.Request{Columns: b.everyColumn(), Filters: filters})
	slices.SortFunc(rows, compareRows)
	return rows
}

// Expect checks the first columns of the committed rows, as [fmt.Sprint] shows them.
func (b Table) Expect(columns int, want string) {
	b.t.Helper()
	rows := b.Rows(b.store)
	for i := range rows {
		rows[i] = rows[i][:columns]
	}
	if got := fmt.Sprint(rows); got != want {
		b.t.Errorf("the rows are\n%q, want\n%q", got, want)
	}
}

// Begin starts a transaction.
func (b Table) Begin() *kv.Joint {
	tx, err := kv.BeginJoint(b.t.Context(), b.store)
	Must(b.t, err)
	b.t.Cleanup(tx.Close)
	return tx
}

// Commit ends a statement and its transaction.
func (b Table) Commit(tx *kv.Joint) error {
	if finisher, ok := b.Table.(source.Finisher); ok {
		if err := finisher.FinishStatement(b.t.Context(), tx); err != nil {
			return err
		}
	}
	_, err := tx.Commit(b.t.Context())
	return err
}

// Do commits one statement, again and again while it conflicts.
func (b Table) Do(statement func(*kv.Joint) error) error {
	for {
		tx := b.Begin()
		err := statement(tx)
		if err == nil {
			err = b.Commit(tx)
		}
		if tx.Close(); !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
}

// Add commits an insert.
func (b Table) Add(rows ...source.Row) error {
	return b.Do(func(tx *kv.Joint) error { return b.Insert(b.t.Context(), tx, rows) })
}

// Change stages what edit makes of the rows that pass some filters. With no edit it deletes them.
func (b Table) Change(tx *kv.Joint, edit func(source.Row), filters ...source.Filter) (err error) {
	for _, row := range b.Rows(tx, filters...) {
		if updated := slices.Clone(row); edit == nil {
			err = b.Delete(b.t.Context(), tx, row)
		} else {
			edit(updated)
			err = b.Update(b.t.Context(), tx, row, updated)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Set commits a change to one column.
func (b Table) Set(column int, value source.Value, filters ...source.Filter) error {
	return b.Do(func(tx *kv.Joint) error {
		return b.Change(tx, func(row source.Row) { row[column] = value }, filters...)
	})
}

// Remove commits a delete.
func (b Table) Remove(filters ...source.Filter) error {
	return b.Do(func(tx *kv.Joint) error { return b.Change(tx, nil, filters...) })
}

// Race runs the writers that open returns all at once, each of them that many times. It does so on one node, and then
// on two. The first node's check follows, with the number of nodes.
func Race(t *testing.T, times int, open func(t *testing.T, store kv.Store) (writers []func() error, check func(nodes int))) {
	for nodes := 1; nodes <= 2; nodes++ {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			var stores []kv.Store
			if nodes == 1 {
				stores = append(stores, storetest.Open(t))
			} else {
				connect := storetest.Shared(t)
				stores = append(stores, clustertest.Join(t, connect()).Node, clustertest.Join(t, connect()).Node)
			}
			writers, check := open(t, stores[0])
			for _, store := range stores[1:] {
				more, _ := open(t, store)
				writers = append(writers, more...)
			}
			var group sync.WaitGroup
			for _, write := range writers {
				group.Go(func() {
					for range times {
						if err := write(); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			group.Wait()
			check(nodes)
		})
	}
}

func compare(a, b source.Value) int {
	if a == nil || b == nil {
		return cmp.Compare(fmt.Sprint(a != nil), fmt.Sprint(b != nil))
	}
	return sieve.Compare(a, b)
}

func compareRows(a, b source.Row) int { return slices.CompareFunc(a, b, compare) }

// asRunes makes each byte a character, so that a regular expression can match any bytes.
func asRunes(text string) string {
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

var wildcard = regexp.MustCompile(`(?s)\\.|.`)

func test(f source.Filter) func(source.Value) bool {
	if f.Op == source.Like {
		pattern := regexp.MustCompile("(?s)^" + wildcard.ReplaceAllStringFunc(asRunes(f.Values[0].(string)), func(c string) string {
			return cmp.Or(map[string]string{"%": ".*", "_": "."}[c], regexp.QuoteMeta(strings.TrimPrefix(c, `\`)))
		}) + "$")
		return func(v source.Value) bool { return v != nil && pattern.MatchString(asRunes(v.(string))) }
	}
	return func(v source.Value) bool {
		if v == nil || f.Op == source.IsNull || f.Op == source.NotNull {
			return v == nil && f.Op == source.IsNull || v != nil && f.Op == source.NotNull
		}
		order := compare(v, f.Values[0])
		return [...]bool{
			source.In:   slices.ContainsFunc(f.Values, func(w source.Value) bool { return compare(v, w) == 0 }),
			source.Less: order < 0, source.LessOrEqual: order <= 0, source.Greater: order > 0, source.GreaterOrEqual: order >= 0,
		}[f.Op]
	}
}

func randomFilter(r *rand.Rand, column int, kind source.Kind, rows []source.Row, favourite source.Row) source.Filter {
	value := func() source.Value {
		v := favourite[column]
		for tries := 0; tries < 50 && (v == nil || r.IntN(3) == 0); tries++ {
			v = rows[r.IntN(len(rows))][column]
		}
		if r.IntN(5) > 0 {
			return v
		}
		switch v := v.(type) {
		case string:
			return v[:r.IntN(len(v)+1)] + []string{"", "\x00", "\xff"}[r.IntN(3)]
		case int64:
			return v + r.Int64N(7) - 3
		case uint64:
			return v + r.Uint64N(3) - 1
		case float64:
			return v + 0.25
		}
		return v
	}
	f := source.Filter{Column: column, Values: []source.Value{value()}}
	if r.IntN(2) == 0 {
		f.Op = source.Op(r.IntN(int(source.Like) + 1))
	}
	switch {
	case f.Values[0] == nil:
		f.Op, f.Values = source.IsNull, nil
	case f.Op == source.IsNull || f.Op == source.NotNull:
		f.Values = nil
	case f.Op == source.Like && kind == source.Text:
		text := f.Values[0].(string)
		escaped := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(text[:r.IntN(len(text)+1)])
		f.Values[0] = escaped + []string{"%", "%", "", "_%", "%1"}[r.IntN(5)]
	case f.Op == source.Like || f.Op == source.In:
		for f.Op = source.In; r.IntN(3) == 0; {
			f.Values = append(f.Values, cmp.Or(value(), f.Values[0]))
		}
		slices.SortFunc(f.Values, compare)
		f.Values = slices.Compact(f.Values)
	}
	return f
}

// CheckRequests checks that a full scan gives some rows, and that seeded random requests give those that they ask for.
func (b Table) CheckRequests(want []source.Row, count int) {
	b.t.Helper()
	snapshot, err := b.store.Snapshot(b.t.Context())
	Must(b.t, err)
	defer func() { snapshot.Close() }()
	all, columns := b.Rows(snapshot), b.Definition().Columns
	if slices.SortFunc(want, compareRows); slices.CompareFunc(all, want, compareRows) != 0 {
		b.t.Fatalf("a full scan gives %d rows, which are not the %d that were written", len(all), len(want))
	}
	found := 0
	for seed := range uint64(count) {
		snapshot.Close() // on Vitess, one would not last for them all
		snapshot, err = b.store.Snapshot(b.t.Context())
		Must(b.t, err)
		r := rand.New(rand.NewPCG(seed, 1))
		request := &source.Request{Columns: b.everyColumn(), Parts: r.IntN(4), Limit: int64(r.IntN(4) / 3 * r.IntN(5))}
		favourite, descending := all[r.IntN(len(all))], r.IntN(2) == 0
		for column := range columns {
			for odds := 2 + column; r.IntN(odds) == 0; odds++ {
				request.Filters = append(request.Filters, randomFilter(r, column, columns[column].Kind, all, favourite))
			}
		}
		for column := r.IntN(len(columns)); r.IntN(3) > 0 && len(request.Order) < 3; column = (column + 1 + r.IntN(4)/3) % len(columns) {
			request.Order = append(request.Order, source.Order{Column: column, Descending: descending != (r.IntN(8) == 0)})
		}
		if b.check(snapshot, request, all) {
			found++
		}
	}
	if found < count/3 {
		b.t.Errorf("only %d of %d requests found any rows", found, count)
	}
}

func (b Table) check(from kv.Reader, request *source.Request, all []source.Row) (found bool) {
	b.t.Helper()
	scan, got := b.run(from, request)
	inOrder := slices.IsSortedFunc(got, func(x, y source.Row) int {
		for _, o := range request.Order {
			if order := compare(x[o.Column], y[o.Column]); order != 0 && o.Descending {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
	if scan.Ordered && !inOrder {
		b.t.Fatalf("%+v is not in order", request)
	}
	// Fewer columns must not change which rows there are.
	narrow := *request
	narrow.Columns = []int{len(got) % len(request.Columns)}
	if _, rows := b.run(from, &narrow); !slices.EqualFunc(rows, got, func(x, y source.Row) bool { return compare(x[0], y[narrow.Columns[0]]) == 0 }) {
		b.t.Fatalf("%+v gives other rows than it does with every column", narrow)
	}
	want := slices.Clone(all)
	for i, f := range request.Filters {
		passes := test(f)
		fails := func(row source.Row) bool { return !passes(row[f.Column]) }
		if want = slices.DeleteFunc(want, fails); !scan.Exact[i] {
			got = slices.DeleteFunc(got, fails)
		}
	}
	if slices.SortFunc(got, compareRows); slices.CompareFunc(got, want, compareRows) != 0 {
		b.t.Fatalf("%#v gives %d rows, want %d", request, len(got), len(want))
	}
	return len(got) > 0
}
