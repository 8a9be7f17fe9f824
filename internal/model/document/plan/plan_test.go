package plan

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// stock fills the collection with a thousand documents. Half have a high qty, half are the
// item "abc", and ten are both.
func (f *fixture) stock() {
	for i := range 1000 {
		item, qty := "abc", i%10
		if i >= 500 {
			item = "xyz"
		}
		if i >= 490 && i < 990 {
			qty += 20
		}
		f.insert(bson.D("_id", i, "item", item, "qty", qty, "a", i/100, "b", i%100, "tags", bson.ArrayOf(bson.Int(i), bson.Int(i+1)),
			"note", []string{"red fox", "red hen", "blue fox fox", "green"}[i%4]))
	}
}

func (f *fixture) run(find string) (*Plan, []Row) {
	p := must(f.plan(bson.MustJSON(find)))
	return p, must(drain(p, false))
}

// A line with indexes starts a stocked collection. Each line after it has a find, and its stages,
// rows, keys examined and documents examined, or the code of its error.
func TestPlans(t *testing.T) {
	f := newFixture(t)
	for line := range strings.Lines(string(must(os.ReadFile("testdata/plans.jsonl")))) {
		test := bson.MustJSON(line)
		if indexes := test.Get("indexes"); !indexes.IsMissing() {
			var specs []string
			for _, spec := range indexes.Doc().All() {
				specs = append(specs, spec.Doc().JSON())
			}
			f.create(specs...)
			f.stock()
			continue
		}
		f.collection.Cache.Clear()
		p, err := f.plan(test)
		got := fmt.Sprint("error ", errcode.Of(err))
		if err == nil {
			rows := must(drain(p, false))
			_, stats := p.Explain("allPlansExecution")
			got = fmt.Sprint(strings.Join(stages(p), " "), ": ", len(rows), stats.Get("totalKeysExamined").Int(), stats.Get("totalDocsExamined").Int())
		}
		if got != test.Get("want").Text() {
			t.Errorf("got %q for %s", got, line)
		}
	}
}

func TestReplansWhenACachedChoiceDoesBadly(t *testing.T) {
	f := newFixture(t)
	f.create(`{"key": {"a": 1}}`, `{"key": {"b": 1}}`)
	f.stock()
	for _, step := range []struct {
		filter, index string
		raced         bool
	}{
		{`{"a": {"$gte": 0}, "b": {"$gte": 100}}`, "i1", true},
		{`{"a": {"$gte": 1}, "b": {"$gte": 99}}`, "i1", false},
		{`{"a": {"$gte": 10}, "b": {"$gte": 0}}`, "i0", true},
		{`{"a": {"$gte": 11}, "b": {"$gte": 1}}`, "i0", false},
	} {
		p, _ := f.run(`{"filter": ` + step.filter + `}`)
		if !slices.Equal(p.IndexNames(), []string{step.index}) || (p.trials != nil) != step.raced {
			t.Errorf("%s read %v, after %d trials", step.filter, p.IndexNames(), len(p.trials))
		}
	}
}

func TestIntersectsIndexesTooLargeToTry(t *testing.T) {
	f := newFixture(t)
	f.create(`{"key": {"a": 1}}`, `{"key": {"b": 1}}`)
	for i := range 10000 {
		f.insert(bson.D("_id", i, "a", i < 5005, "b", i >= 4995))
	}
	for _, options := range []string{``, `, "limit": 20`, `, "sort": {"_id": 1}`, `, "sort": {"a": 1}`, `, "sort": {"b": 1}, "limit": 20`} {
		for range 3 {
			p, rows := f.run(`{"filter": {"a": true, "b": {"$gt": false}}` + options + `}`)
			if _, docs := p.Stats(); len(rows) != 10 || docs != 10 {
				t.Errorf("with %q, %v read %d documents for %d rows, want 10", options, stages(p), docs, len(rows))
			}
		}
	}
}

func TestAnEarlyRowDoesNotKeepABadCachedChoice(t *testing.T) {
	f := newFixture(t)
	f.create(`{"key": {"owner": 1}}`, `{"key": {"at": 1}}`)
	for i := range 2000 {
		f.insert(bson.D("_id", i, "at", i, "owner", min(i, 1)))
	}
	f.run(`{"filter": {"owner": 1}, "sort": {"at": 1}, "limit": 5}`)
	p, rows := f.run(`{"filter": {"owner": 0}, "sort": {"at": 1}, "limit": 5}`)
	if _, docs := p.Stats(); len(rows) != 1 || docs != 1 {
		t.Errorf("%v read %d documents for %d rows, want 1", p.IndexNames(), docs, len(rows))
	}
}

func TestAWriterIsToldIfRecordsMayRepeat(t *testing.T) {
	for _, filter := range []string{`{"a": {"$gte": 0}}`, `{"a": 0}`, `{"_id": {"$gte": 0}}`, `{}`} {
		f := newFixture(t)
		f.create(`{"key": {"a": 1}}`)
		for i := range 5 {
			f.insert(bson.D("_id", i, "a", 0))
		}
		p := must(f.plan(bson.D("filter", bson.MustJSON(filter), "write", true)))
		rows := 0
		for done := false; !done && rows < 20; {
			done = must(p.Run(func(row *Row) bool {
				rows++
				f.insert(bson.D("_id", row.Doc.Get("_id"), "a", row.Doc.Get("a").Int()+10))
				return false
			}))
		}
		if p.MayRepeat() != (rows > 5) {
			t.Errorf("%s gave %d rows of 5 records, and MayRepeat is %v", filter, rows, p.MayRepeat())
		}
	}
}

func TestTailing(t *testing.T) {
	f := newFixture(t)
	f.create()
	p := must(f.plan(bson.D("tailable", true)))
	var got []int64
	read := func(row *Row) bool {
		got = append(got, row.Doc.Get("_id").Int())
		return true
	}
	for i := range 3 {
		must(p.Run(read))
		f.insert(bson.D("_id", i))
		must(p.Run(read))
	}
	if !slices.Equal(got, []int64{0, 1, 2}) {
		t.Errorf("got %v", got)
	}
	var batch kv.Batch
	batch.Delete(kv.Key{Space: f.collection.Space, Bytes: bson.AppendKey(nil, bson.Int32(2), nil)})
	must(f.store.Commit(t.Context(), &batch))
	if _, err := p.Run(read); errcode.Of(err) != errcode.CappedPositionLost {
		t.Errorf("got %v after the position was overwritten", err)
	}
}

func BenchmarkFind(b *testing.B) {
	f := newFixture(b)
	f.create(`{"key": {"b": 1}}`, `{"key": {"note": "text"}}`)
	f.stock()
	for name, text := range map[string]string{
		"IDRange":   `{"filter": {"_id": {"$gte": 300}}, "limit": 50}`,
		"Secondary": `{"filter": {"b": 7}, "limit": 1}`,
		"Text":      `{"filter": {"$text": {"$search": "fox hen"}}, "sort": {"s": {"$meta": "textScore"}}, "limit": 10}`,
	} {
		find := bson.MustJSON(text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				p := must(f.plan(find))
				must(p.Run(func(*Row) bool { return true }))
				p.Close()
			}
		})
	}
}

func TestShapeLeavesOutValuesAndTheOrderOfClauses(t *testing.T) {
	f := newFixture(t)
	shape := func(find string) uint64 { return must(f.plan(bson.MustJSON(find))).planner.shape() }
	base := shape(`{"filter": {"a": 1, "b": {"$gt": 2}}}`)
	for find, same := range map[string]bool{
		`{"filter": {"b": {"$gt": "x"}, "a": null}}`:              true,
		`{"filter": {"b": 1, "a": {"$gt": 2}}}`:                   false,
		`{"filter": {"a": 1, "b": {"$gt": 2}}, "sort": {"a": 1}}`: false,
	} {
		if (shape(find) == base) != same {
			t.Errorf("%s: want the same shape to be %t", find, same)
		}
	}
}

func TestARangeOfIDsIsScannedNotIntersected(t *testing.T) {
	f := newFixture(t)
	f.create(`{"key": {"a": 1}}`)
	for i := range 6000 {
		f.insert(bson.D("_id", i, "a", i%3))
	}
	if p, rows := f.run(`{"filter": {"_id": {"$gte": 0}, "a": 0}}`); len(rows) != 2000 || len(p.IndexNames()) != 1 {
		t.Errorf("%v gave %d rows", stages(p), len(rows))
	}
}
