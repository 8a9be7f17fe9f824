package tables

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

func compareValues(a, b source.Value) int {
	if a == nil || b == nil {
		return compareValues(a != nil, b != nil)
	}
	switch x := a.(type) {
	case bool:
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	case string:
		return strings.Compare(x, b.(string))
	case []byte:
		return bytes.Compare(x, b.([]byte))
	case int64:
		return cmp.Compare(x, b.(int64))
	case uint64:
		return cmp.Compare(x, b.(uint64))
	case float64:
		return cmp.Compare(x, b.(float64))
	case time.Duration:
		return cmp.Compare(x, b.(time.Duration))
	case time.Time:
		return x.Compare(b.(time.Time))
	}
	return a.(*apd.Decimal).Cmp(b.(*apd.Decimal))
}

func passes(f source.Filter, row source.Row) bool {
	value := row[f.Column]
	switch {
	case value == nil || f.Op == source.IsNull || f.Op == source.NotNull:
		return (value == nil) == (f.Op == source.IsNull)
	case f.Op == source.In:
		return slices.ContainsFunc(f.Values, func(v source.Value) bool { return compareValues(value, v) == 0 })
	case f.Op == source.Like:
		pattern := strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".").Replace(f.Values[0].(string))
		return regexp.MustCompile("(?s)^" + pattern + "$").MatchString(value.(string))
	}
	order := compareValues(value, f.Values[0])
	return map[source.Op]bool{source.Less: order < 0, source.LessOrEqual: order <= 0, source.Greater: order > 0, source.GreaterOrEqual: order >= 0}[f.Op]
}

// domain is a type, with values that it holds and others that only a filter can have.
type domain struct {
	cql          string
	column       source.Column
	held, others []source.Value
}

var seeds = flag.Int("seeds", 40, "how many random tables the plans are tested on")

var long = strings.Repeat("x", 1100)

var domains = []domain{
	{"tinyint", source.Column{Kind: source.Int, Bits: 8}, []source.Value{int64(-128), int64(-1), int64(0), int64(3), int64(127)}, []source.Value{int64(-300), int64(128), int64(2)}},
	{"bigint", source.Column{Kind: source.Int}, []source.Value{int64(math.MinInt64), int64(-2), int64(1), int64(2), int64(math.MaxInt64)}, []source.Value{int64(0), int64(500)}},
	{"", source.Column{Kind: source.Uint}, []source.Value{uint64(0), uint64(127), uint64(128), uint64(300), uint64(math.MaxUint64)}, []source.Value{uint64(1), uint64(math.MaxInt64)}},
	{"", source.Column{Kind: source.Uint, Bits: 8}, []source.Value{uint64(0), uint64(7), uint64(255)}, []source.Value{uint64(256), uint64(math.MaxUint64)}},
	{"text", source.Column{Kind: source.Text}, []source.Value{"", "a", "a\x00", "abc%d", "xabcd", "中文字", long + "a", long + "b", long + "abc"}, []source.Value{"ab", long, long + "aa"}},
	{"blob", source.Column{Kind: source.Bytes}, []source.Value{[]byte{}, []byte{0}, []byte{255}, []byte{255, 255}}, []source.Value{[]byte{1}}},
	{"boolean", source.Column{Kind: source.Bool}, []source.Value{false, true}, nil},
	{"float", source.Column{Kind: source.Float, Bits: 32}, []source.Value{-1.5, math.Copysign(0, -1), 0.0, float64(float32(0.1)), 2.0}, []source.Value{0.1, 1e300, -1e300, 1e-300, -1e-300}},
	{"varint", source.Column{}, []source.Value{decimal("-1"), decimal("0"), decimal("2"), decimal("1E+30")}, []source.Value{decimal("-0.5"), decimal("1.5"), decimal("2.00")}},
	{"decimal", source.Column{Kind: source.Decimal}, []source.Value{decimal("-1.5"), decimal("0.0"), decimal("1.0"), decimal("1.00"), decimal("20")}, []source.Value{decimal("1"), decimal("2E+1")}},
	{"date", source.Column{Kind: source.Date}, []source.Value{time.Unix(-86400, 0).UTC(), time.Unix(0, 0).UTC(), time.Unix(86400, 0).UTC(), epoch}, []source.Value{epoch.AddDate(0, 0, 3)}},
	{"timestamp", source.Column{Kind: source.DateTime, Digits: 3}, []source.Value{time.UnixMilli(-1).UTC(), epoch, epoch.Add(time.Millisecond)}, []source.Value{time.UnixMicro(-1).UTC(), epoch.Add(time.Microsecond)}},
	{"time", source.Column{Kind: source.Time}, []source.Value{time.Duration(0), time.Second, 23 * time.Hour}, []source.Value{-time.Hour, 30 * time.Hour}},
	{"uuid", source.Column{}, []source.Value{"f0554d6e-29bb-11e5-b345-feff819cdc9f", "123e4567-e89b-42d3-a456-426614174000", "00554d6e-29bc-11e5-b345-feff819cdc9f"},
		[]source.Value{"", "x", "123E4567-e89b-42d3-a456-426614174000"}},
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// randomTable makes a table of five columns in CQL or in SQL, and returns their domains.
func (f *fixture) randomTable(r *rand.Rand, name string) (used []domain) {
	inCQL, keyColumns := r.IntN(2) == 0, 1+r.IntN(3)
	for len(used) < 5 {
		if d := pick(r, append(domains, domains[4], domains[4])); inCQL && d.cql != "" || !inCQL && d.cql != "varint" && d.cql != "uuid" {
			used = append(used, d)
		}
	}
	names := []string{"c0", "c1", "c2", "c3", "c4"}
	if !inCQL {
		var definition source.Definition
		for i, d := range used {
			d.column.Name = names[i]
			definition.Columns = append(definition.Columns, d.column)
		}
		if r.IntN(4) > 0 {
			definition.Indexes = []source.Index{{Name: source.PrimaryIndex, Columns: names[:keyColumns], Descending: []bool{false, r.IntN(2) == 0, r.IntN(2) == 0}}}
		}
		must(f.t, f.CreateTable(f.ctx, "db", name, &definition))
		return used
	}
	split, static, order := 1+r.IntN(min(2, keyColumns)), "", ""
	if split < keyColumns {
		static, order = pick(r, []string{"", "STATIC"}), fmt.Sprintf("WITH CLUSTERING ORDER BY (c%d %s)", split, pick(r, []string{"ASC", "DESC"}))
	}
	key := strings.Join(append([]string{"(" + strings.Join(names[:split], ", ") + ")"}, names[split:keyColumns]...), ", ")
	f.cql(fmt.Sprintf("CREATE TABLE %s (c0 %s, c1 %s, c2 %s, c3 %s, c4 %s %s, PRIMARY KEY (%s)) %s",
		name, used[0].cql, used[1].cql, used[2].cql, used[3].cql, used[4].cql, static, key, order),
		fmt.Sprintf("CREATE INDEX ON %s (c%d)", name, 1+r.IntN(4)))
	return used
}

func (f *fixture) randomIndexes(r *rand.Rand, name string, used []domain) {
	for i := range 3 {
		x := source.Index{Name: fmt.Sprint("i", i), Unique: r.IntN(5) == 0}
		for _, c := range r.Perm(4)[:1+r.IntN(3)] {
			x.Columns, x.Descending = append(x.Columns, fmt.Sprint("c", c)), append(x.Descending, r.IntN(3) == 0)
		}
		if c := r.IntN(4); used[c].cql == "text" {
			x = source.Index{Name: x.Name, Kind: source.NGram, Columns: []string{fmt.Sprint("c", c)}}
		}
		if err := f.Alter(f.ctx, "db", name, source.AddIndex{Index: x}); !x.Unique || !isDuplicate(err) {
			must(f.t, err)
		}
	}
}

func isDuplicate(err error) bool {
	_, ok := errors.AsType[*source.DuplicateError](err)
	return ok
}

func (f *fixture) randomWrites(r *rand.Rand, name string, used []domain) {
	w := f.table(name)
	must(f.t, f.transact(func(tx *kv.Joint) error {
		for range 50 {
			row, place, undo := w.row(), r.IntN(6)-1, tx.Mark()
			for i, d := range used {
				if r.IntN(8) > 0 {
					row[i] = pick(r, d.held)
				}
			}
			var err error
			if r.IntN(6) > 0 {
				err = w.Insert(f.ctx, tx, []source.Row{row})
			} else {
				err = f.change(tx, name, place, to(row[max(place, 0)]), equals(1, pick(r, used[1].held)), equals(2, pick(r, used[2].held)))
			}
			if isDuplicate(err) || errors.Is(err, source.ErrBadValue) {
				undo()
			} else if err != nil {
				return err
			}
		}
		return nil
	}))
}

func randomRequest(r *rand.Rand, w writer, used []domain) source.Request {
	request := source.Request{Parts: r.IntN(4), Limit: int64(r.IntN(2))}
	// Most requests follow a key or an index, as few would by chance.
	places := r.Perm(5)
	if indexes := w.definition.Indexes; len(indexes) > 0 && r.IntN(4) > 0 {
		for i, name := range pick(r, indexes).Columns {
			places[i] = w.columnNamed(name).place
		}
	}
	equal := r.IntN(4)
	for i, place := range places[:min(equal+r.IntN(3), 5)] {
		values := slices.Concat(used[place].held, used[place].held, used[place].others)
		for range 1 + r.IntN(2)*min(1, max(0, i-equal+1)) {
			filter := source.Filter{Column: place, Op: source.Op(r.IntN(8)), Values: []source.Value{pick(r, values)}}
			if i < equal || filter.Op == source.In || filter.Op == source.Like && w.columns[place].shown.Kind != source.Text {
				for filter.Op = source.In; r.IntN(3) == 0; {
					filter.Values = append(filter.Values, pick(r, values))
				}
				slices.SortFunc(filter.Values, compareValues)
				filter.Values = slices.CompactFunc(filter.Values, func(a, b source.Value) bool { return compareValues(a, b) == 0 })
			} else if filter.Op == source.Like {
				filter.Values[0] = pick(r, []string{"a%", "%abc%", "_abc%", `abc\%d`, "%文%", "%", "", long + "%", "%xxa"})
			}
			request.Filters = append(request.Filters, filter)
		}
	}
	first := r.IntN(equal + 1)
	for _, place := range places[first : first+r.IntN(3)] {
		request.Order = append(request.Order, source.Order{Column: place, Descending: r.IntN(2) == 0})
	}
	return request
}

func TestPlansAgreeWithFilteringAFullScan(t *testing.T) {
	f := newFixture(t)
	ways := map[string]int{}
	for seed := range uint64(*seeds) {
		r, name := rand.New(rand.NewPCG(seed, 1)), fmt.Sprint("t", seed)
		used := f.randomTable(r, name)
		f.randomWrites(r, name, used)
		f.randomIndexes(r, name, used)
		f.randomWrites(r, name, used)
		w, all := f.table(name), f.find(name)
		for range 150 {
			request := randomRequest(r, w, used)
			got, scan, err := f.fetch(w, f.store, request)
			must(t, err)
			want := slices.Clone(all)
			for i, filter := range request.Filters {
				fails := func(row source.Row) bool { return !passes(filter, row) }
				if want = slices.DeleteFunc(want, fails); !scan.Exact[i] {
					got = slices.DeleteFunc(got, fails)
				}
			}
			sorted := slices.IsSortedFunc(got, func(a, b source.Row) int {
				for _, o := range request.Order {
					if order := compareValues(a[o.Column], b[o.Column]); order != 0 && o.Descending {
						return -order
					} else if order != 0 {
						return order
					}
				}
				return 0
			})
			if g, x := showAll(w, got), showAll(w, want); g != x || scan.Ordered && !sorted {
				report := fmt.Sprintf("seed %d: %+v\nof %+v\nby %q, ordered %v, sorted %v\ngot  %s\nwant %s", seed, request, w.definition, scan.Index, scan.Ordered, sorted, g, x)
				t.Fatal(strings.ReplaceAll(report, long, "<long>"))
			}
			if len(got) > 1 {
				ways[fmt.Sprintf("%.1s %v", scan.Index, scan.Ordered && len(request.Order) > 0)]++
			}
		}
	}
	for _, way := range []string{" false", "P false", "P true", "i false", "i true", "t false"} {
		if ways[way] < 20 {
			t.Errorf("few plans were of the kind %q: %v", way, ways)
		}
	}
}

func showAll(w writer, found []source.Row) string {
	lines := make([]string, len(found))
	for i, row := range found {
		lines[i] = w.show(row)
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func TestPlansChooseKeysAndIndexes(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a b c d name", primary("a", "b"), unique("c"), source.Index{Name: "dc", Columns: []string{"d", "c"}},
		source.Index{Name: "grams", Kind: source.NGram, Columns: []string{"name"}})
	test := func(place int, op source.Op, value source.Value) source.Filter {
		return source.Filter{Column: place, Op: op, Values: []source.Value{value}}
	}
	for _, c := range []struct {
		request source.Request
		want    string
	}{
		{source.Request{Parts: 2}, " false 8"},
		{source.Request{Filters: []source.Filter{equals(0, 1)}, Order: []source.Order{{Column: 1, Descending: true}}}, "PRIMARY true 1"},
		{source.Request{Filters: []source.Filter{test(0, source.Greater, int64(5)), test(0, source.Less, int64(99))}, Order: []source.Order{{}}}, "PRIMARY true 1"},
		{source.Request{Filters: []source.Filter{equals(3, 1), equals(2, 1)}}, "u true 1"},
		{source.Request{Filters: []source.Filter{equals(3, 1)}, Order: []source.Order{{Column: 2}}, Parts: 4}, "dc true 1"},
		{source.Request{Order: []source.Order{{Column: 3, Descending: true}}, Limit: 5}, "dc true 1"},
		{source.Request{Order: []source.Order{{Column: 3}}}, " false 1"},
		{source.Request{Filters: []source.Filter{test(4, source.Like, "%part%")}, Parts: 8}, "grams false 16"},
		{source.Request{Filters: []source.Filter{test(4, source.Like, "%pa%")}}, " false 1"},
		{source.Request{Filters: []source.Filter{equals(0, 1), equals(0, 2)}}, " true 0"},
	} {
		scan, err := f.table("t").Plan(f.ctx, &c.request)
		must(t, err)
		f.want(fmt.Sprintf("%s %v %d", scan.Index, scan.Ordered, len(scan.Parts)), c.want)
	}
}

func TestAWideRangeOfALargeTableIsScanned(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a", primary("a"), source.Index{Name: "a", Columns: []string{"a"}})
	f.load("t", 12_000, func(i int) source.Row { return source.Row{i} })
	if n, err := f.table("t").Estimate(f.ctx); err != nil || n < 11_000 || n > 13_000 {
		t.Errorf("12,000 rows are taken for %d: %v", n, err)
	}
	for below, index := range map[int64]string{2000: "a", 4000: ""} {
		scan, err := f.table("t").Plan(f.ctx, &source.Request{Filters: []source.Filter{{Op: source.Less, Values: []source.Value{below}}}, Parts: 2})
		must(t, err)
		f.want(scan.Index, index)
	}
}
