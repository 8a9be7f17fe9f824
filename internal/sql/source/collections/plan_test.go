package collections

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

func compareValues(a, b source.Value) int {
	if a == nil || b == nil {
		return cmp.Compare(fmt.Sprint(a != nil), fmt.Sprint(b != nil))
	}
	switch a := a.(type) {
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case *apd.Decimal:
		return a.Cmp(b.(*apd.Decimal))
	case bool, source.JSONText:
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	}
	return sieve.Compare(a, b)
}

var likePart = regexp.MustCompile(`(?s)\\.|.`)

func likeRegexp(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + likePart.ReplaceAllStringFunc(pattern, func(c string) string {
		if len(c) > 1 {
			return regexp.QuoteMeta(strings.TrimPrefix(c, `\`))
		}
		return cmp.Or(map[string]string{"%": ".*", "_": "."}[c], regexp.QuoteMeta(c))
	}) + "$")
}

func fails(f source.Filter) func(source.Row) bool {
	if f.Op == source.Like {
		pattern := likeRegexp(f.Values[0].(string))
		return func(row source.Row) bool { return row[f.Column] == nil || !pattern.MatchString(row[f.Column].(string)) }
	}
	return func(row source.Row) bool {
		v := row[f.Column]
		if v == nil || f.Values == nil {
			return (v == nil) != (f.Op == source.IsNull)
		}
		order := compareValues(v, f.Values[0])
		return ![...]bool{
			source.In:   slices.ContainsFunc(f.Values, func(w source.Value) bool { return compareValues(v, w) == 0 }),
			source.Less: order < 0, source.LessOrEqual: order <= 0, source.Greater: order > 0, source.GreaterOrEqual: order >= 0,
		}[f.Op]
	}
}

func randomText(r *rand.Rand, letters string, most int) string {
	alphabet, s := []rune(letters), ""
	for range r.IntN(most + 1) {
		s += string(alphabet[r.IntN(len(alphabet))])
	}
	return s
}

func randomDoc(r *rand.Rand, id bson.Value) bson.Doc {
	n, b := r.IntN(9), bson.NewBuilder(nil)
	b.Add("_id", id)
	for _, field := range []struct {
		name   string
		values []any
	}{
		{"i", []any{n, int64(n) << 58}},
		{"s", []any{randomText(r, "aA北", 3)}},
		{"f", []any{n, float64(n) / 2}},
		{"at", []any{bson.Date(int64(n - 4))}},
		{"mixed", []any{n, fmt.Sprint(n), float64(n) / 10, true, bson.Date(int64(n)), bson.OID(bson.ObjectID{byte(n)})}},
		{"ref", []any{bson.OID(bson.ObjectID{byte(n * 30)})}},
		{"dec", []any{n, bson.MustJSON(fmt.Sprintf(`{"v": {"$numberDecimal": "%d.50"}}`, n)).Get("v")}},
		{"ok", []any{n > 3}},
		{"bin", []any{bson.Binary(0, bytes.Repeat([]byte{byte(9 - n)}, n%3))}},
		{"tags", []any{[]any{n, n + 1}, n}},
		{"body", []any{randomText(r, "abB北%", 12)}},
	} {
		if odds := r.IntN(8); odds == 0 {
			b.Add(field.name, bson.Null)
		} else if odds > 1 {
			b.Add(field.name, bson.Of(field.values[r.IntN(len(field.values))]))
		}
	}
	return b.Doc()
}

func randomFilter(r *rand.Rand, column int, rows []source.Row) source.Filter {
	f := source.Filter{Column: column, Op: source.Op(r.IntN(2) * r.IntN(int(source.Like)+1))}
	for len(f.Values) == 0 || f.Op == source.In && r.IntN(3) == 0 {
		switch v := rows[r.IntN(len(rows))][column].(type) {
		case nil:
		case time.Time:
			f.Values = append(f.Values, v.Add(time.Duration(r.IntN(3)-1)*time.Microsecond))
		case string:
			f.Values = append(f.Values, v+randomText(r, "0A", r.IntN(5)/4))
		default:
			f.Values = append(f.Values, v)
		}
	}
	slices.SortFunc(f.Values, compareValues)
	f.Values = slices.CompactFunc(f.Values, same)
	switch text, isText := f.Values[0].(string); {
	case f.Op == source.IsNull || f.Op == source.NotNull:
		f.Values = nil
	case isText && (f.Op == source.Like || utf8.RuneCountInString(text) > 4 && r.IntN(2) == 0):
		runes := []rune(text)
		runes = runes[r.IntN(len(runes)+1)/2:]
		f.Op, f.Values = source.Like, []source.Value{randomText(r, "%%%_", 1) + string(runes[:r.IntN(len(runes)+1)]) + randomText(r, `%%%_\`, 2)}
	case f.Op == source.Like:
		f.Op = source.In
	}
	return f
}

func TestEveryRequestGivesWhatAFullScanDoes(t *testing.T) {
	const collated = `"collation": {"locale": "en", "strength": 1}`
	indexes := []string{
		`{"i": 1, "s": -1}`, `{"s": 1}, ` + collated, `{"f": -1}, "sparse": true`, `{"at": 1, "tags": 1}`, `{"mixed": 1}`, `{"ref": "hashed", "i": 1}`,
		`{"dec": 1}, "partialFilterExpression": {"ok": true}`, `{"bin": 1, "ref": 1}`, `{"ok": 1, "at": -1}, "sparse": true`,
		`{"body": "ngram"}, "collation": {"locale": "simple"}`,
	}
	for seed, layout := range []string{`{}`, `{` + collated + `}`, `{"capped": true, "size": 1000000}`, `{"_id": 1}`, `{"ref": 1}`} {
		f, r, options := newFixture(t), rand.New(rand.NewPCG(uint64(seed), 1)), bson.MustJSON(layout)
		if _, first := options.First(); first.IsNumber() {
			must(t, f.op().Shard(f.ns, document.ShardOptions{Key: options}))
		} else {
			must(t, f.op().Create(f.ns, options))
		}
		for i := range 150 {
			ids := []any{i, fmt.Sprint([]string{"a", "B"}[i%2], i), bson.OID(bson.ObjectID{byte(i)}), []any{i, fmt.Sprint(i - 1)}[i%2], i}
			if f.insertDocs(randomDoc(r, bson.Of(ids[seed]))); i != 100 {
				continue
			}
			for n, spec := range indexes {
				_, err := f.op().CreateIndexes(f.ns, []bson.Doc{bson.MustJSON(fmt.Sprintf(`{"name": "ix%d", "key": %s}`, n, spec))}, false)
				must(t, err)
			}
		}
		used := f.checkRequests(r, 700)
		if len(used) < len(indexes)+1 {
			t.Errorf("%s: only %v were used", layout, used)
		}
	}
}

func (f *fixture) checkRequests(r *rand.Rand, count int) (used map[string]int) {
	table, all, used := f.open(), f.rows(f.store), map[string]int{}
	width := f.place(docName)
	for range count {
		request := &source.Request{Parts: r.IntN(3), Limit: int64(r.IntN(2)), Columns: []int{0}}
		for range r.IntN(4) {
			request.Filters = append(request.Filters, randomFilter(r, r.IntN(width), all))
		}
		for column := r.IntN(width); r.IntN(3) > 0 && len(request.Order) < 2; column = (column + 1) % width {
			if len(request.Filters) > 0 && len(request.Order) == 0 && r.IntN(2) == 0 {
				column = request.Filters[0].Column
			}
			request.Order = append(request.Order, source.Order{Column: column, Descending: r.IntN(2) == 0})
			request.Columns = append(request.Columns, column)
		}
		scan, got, err := f.run(table, f.store, request)
		must(f.t, err)
		used[scan.Index]++
		var want []source.Row
		passing := slices.Clone(all)
		for i, filter := range request.Filters {
			if scan.Exact[i] {
				passing = slices.DeleteFunc(passing, fails(filter))
			}
		}
		for _, row := range passing {
			want = append(want, nil)
			for _, column := range request.Columns {
				want[len(want)-1] = append(want[len(want)-1], row[column])
			}
		}
		if scan.Ordered && !slices.IsSortedFunc(got, func(a, b source.Row) (order int) {
			for i := 0; order == 0 && i < len(request.Order); i++ {
				if order = compareValues(a[i+1], b[i+1]); request.Order[i].Descending {
					order = -order
				}
			}
			return order
		}) {
			f.t.Fatalf("%+v by %s is not in order", request, scan.Index)
		}
		compareRows := func(a, b source.Row) int { return slices.CompareFunc(a, b, compareValues) }
		slices.SortFunc(got, compareRows)
		if slices.SortFunc(want, compareRows); slices.CompareFunc(got, want, compareRows) != 0 {
			f.t.Fatalf("%+v by %s gives %d rows, want %d; the columns are %v", request, scan.Index, len(got), len(want), f.names())
		}
	}
	return used
}

func TestAWideRangeIsScanned(t *testing.T) {
	if vitesstest.Wanted() {
		t.Skip("Vitess estimates sizes too roughly")
	}
	f := newFixture(t)
	for i := range 1000 {
		f.insertDocs(bson.D("_id", i, "s", fmt.Sprintf("%03d%600s", i, "")))
	}
	must(t, f.Alter(t.Context(), database, "c", source.AddIndex{Index: source.Index{Name: "s", Columns: []string{"s"}, Descending: []bool{true}}}))
	for from, want := range map[string]string{"100": "", "900": "s"} {
		request := &source.Request{Parts: 2, Filters: []source.Filter{{Column: 1, Op: source.Greater, Values: []source.Value{from}}}}
		if scan, _, err := f.run(f.open(), f.store, request); err != nil || scan.Index != want {
			t.Errorf("the rows from %s are read by %q (%v)", from, scan.Index, err)
		}
	}
}

func TestMatchFindsEachDocumentOnce(t *testing.T) {
	for options, index := range map[string]string{`"packed": true`: "t", `"packed": false`: "t", `"default_language": "none"`: ""} {
		f := newFixture(t)
		f.insert(`{"_id": 1, "t": "Cats and dogs"}`, `{"_id": 2, "t": "北京 cat"}`, `{"_id": 3, "t": "birds"}`)
		_, err := f.op().CreateIndexes(f.ns, []bson.Doc{bson.MustJSON(`{"name": "t", "key": {"t": "text"}, ` + options + `}`)}, false)
		must(t, err)
		must(t, f.add("_id", int64(4), "t", "a dog"))
		request := &source.Request{Columns: []int{0}, Match: &source.Match{Index: "t", Terms: []string{"cat", "dog", "北京"}}}
		if scan, rows, err := f.run(f.open(), f.store, request); err != nil || scan.Index != index ||
			index != "" && fmt.Sprint(rows) != "[[1] [2] [4]]" || index == "" && len(rows) != 4 {
			t.Errorf("%s: %v, %v", options, rows, err)
		}
	}
}

func TestAScanOfFewValuesAllocatesNothingForEachRow(t *testing.T) {
	f := newFixture(t)
	doc := bson.D("_id", 1, "body", strings.Repeat("x", 900), "kind", "click", "n", 7)
	f.insertDocs(doc)
	p := f.open().(writable).table
	filters := []source.Filter{{Column: 1, Op: source.Like, Values: []source.Value{"%xx%"}}, {Column: 3, Op: source.Less, Values: []source.Value{int64(8)}}}
	pass := p.newReader(&source.Request{Columns: []int{2, 3}, Filters: filters}).newPass()
	if n := testing.AllocsPerRun(10*knownStrings, func() { pass.rowOf(nil, doc) }); n != 0 || pass.rows == 0 {
		t.Errorf("each of %d rows takes %v allocations", pass.rows, n)
	}
}

func FuzzLike(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		f.Add(randomText(r, `ab北%%%__\`, 6), randomText(r, `ab北%`, 5))
	}
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(s) || len(pattern) > 100 {
			return
		}
		if got := compileLike(pattern)(s); got != likeRegexp(pattern).MatchString(s) {
			t.Errorf("%q LIKE %q is %v", s, pattern, got)
		}
	})
}
