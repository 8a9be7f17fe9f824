package collections

import (
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/sql/source"
	sqlsource "github.com/steledb/stele/internal/sql/source/collections"
)

const (
	missingIndex = "missing-index"
	orderCount   = 1000
)

func orders(t *testing.T) *fixture {
	f := newFixture(t)
	f.fill(orderCount, func(i int) bson.Doc {
		rare := bson.Missing
		if i == 500 {
			rare = bson.Bool(true)
		}
		return bson.D("_id", i, "customer", i, "status", []string{"open", "done"}[i%2], "placed", i*7%orderCount, "total", i*13%orderCount,
			"note", "n"+bson.Int(i).String()+"x", "tags", []any{i, -i}, "sizes", []any{i, 1}, "lines", []bson.Doc{bson.D("sku", i)},
			"at", []any{float64(i) / 100, 0}, "7", i, "rare", rare)
	})
	return f
}

func (f *fixture) repeat(times int, q *document.Query) {
	for range times {
		f.drain(f.op().Find(f.ns, q))
	}
}

func (f *fixture) examined(q *document.Query) int64 {
	e, err := f.op().Explain(f.ns, q, "executionStats")
	must(f.t, err)
	return e.Fields().Lookup("executionStats.totalDocsExamined").AsInt()
}

func (f *fixture) wantFix(got string, calls ...string) {
	f.t.Helper()
	prefix := `db.getSiblingDB("shop").getCollection("` + f.ns.Collection + `").`
	if want := prefix + strings.Join(calls, "\n"+prefix); got != want {
		f.t.Errorf("the fix is\n%s\nwant\n%s", got, want)
	}
}

func query(filter, sort string, limit int64) *document.Query {
	return &document.Query{Filter: bson.MustJSON(filter), Sort: bson.MustJSON(sort), Limit: limit}
}

func TestMissingIndexMakesQueryTenTimesCheaper(t *testing.T) {
	for _, c := range []struct {
		filter, sort string
		limit        int64
		keys         string
	}{
		{`{"customer": 7}`, `{}`, 0, `{"customer": 1}`},
		{`{"customer": -1}`, `{}`, 0, `{"customer": 1}`},
		{`{"total": {"$gt": 5}, "status": "open"}`, `{"placed": -1}`, 1, `{"status": 1, "placed": -1, "total": 1}`},
		{`{"total": {"$gte": 0}, "customer": 7}`, `{"placed": -1}`, 0, `{"customer": 1, "placed": -1, "total": 1}`},
		{`{"customer": {"$in": [1, 2]}, "status": "open"}`, `{}`, 0, `{"status": 1, "customer": 1}`},
		{`{"status": "open"}`, `{"status": 1, "total": -1, "placed": 1}`, 5, `{"status": 1, "total": -1, "placed": 1}`},
		{`{"status": "open"}`, `{"_id": 1, "total": -1}`, 5, `{"status": 1, "_id": 1, "total": -1}`},
		{`{}`, `{"placed": -1}`, 10, `{"placed": -1}`},
		{`{"total": {"$lt": 2}}`, `{"placed": 1}`, 0, `{"total": 1}`},
		{`{"placed": {"$gt": 5}, "total": {"$lt": 2}}`, `{}`, 0, `{"total": 1, "placed": 1}`},
		{`{"note": {"$regex": "^n12x"}}`, `{}`, 0, `{"note": 1}`},
		{`{"customer": 7, "note": {"$regex": "x"}}`, `{}`, 0, `{"customer": 1}`},
		{`{"rare": {"$ne": null}}`, `{}`, 0, `{"rare": 1}`},
		{`{"rare": {"$exists": true}}`, `{}`, 0, `{"rare": 1}, {"sparse": true}`},
		{`{"lines": {"$elemMatch": {"sku": 7}}}`, `{}`, 0, `{"lines.sku": 1}`},
		{`{"$expr": {"$eq": ["$customer", 7]}}`, `{}`, 0, `{"customer": 1}`},
		{`{"tags": 7, "sizes": 1}`, `{}`, 0, `{"tags": 1}`},
		{`{"sizes": 1, "tags": 7}`, `{}`, 0, `{"tags": 1}`},
		{`{"customer": 7}`, `{"tags": 1}`, 0, `{"customer": 1}`},
		{`{"$or": [{"customer": 7}, {"total": 3}, {"_id": 4}]}`, `{}`, 0, `{"customer": 1};{"total": 1}`},
		{`{"at": {"$geoWithin": {"$centerSphere": [[1, 0], 0.0001]}}}`, `{}`, 0, `{"at": "2dsphere"}`},
		{`{"7": 7}`, `{}`, 0, `{"7": 1}`},
	} {
		t.Run(c.filter+c.sort, func(t *testing.T) {
			f, q := orders(t), query(c.filter, c.sort, c.limit)
			f.repeat(advisor.FrequentRuns, q)
			before := f.examined(q)
			var calls []string
			for key := range strings.SplitSeq(c.keys, ";") {
				calls = append(calls, "createIndex("+key+")")
			}
			f.wantFix(f.Cures(missingIndex, f.target, f.run).Fix, calls...)
			if after := f.examined(q); after*10 > before {
				t.Errorf("it examined %d documents, and %d with the index", before, after)
			}
			f.repeat(2*advisor.FrequentRuns, q)
			f.Quiet(f.target)
		})
	}
}

func TestNoIndexIsAdvisedWhereNoneHelps(t *testing.T) {
	f := orders(t)
	hinted, paged := query(`{"customer": 7}`, `{}`, 0), query(`{}`, `{"total": 1}`, 1)
	hinted.Hint, paged.Skip = bson.Document(bson.D("$natural", 1)), 500
	for _, q := range []*document.Query{
		query(`{"note": {"$regex": "12x"}}`, `{}`, 0),
		query(`{"note": {"$regex": "^N12x", "$options": "i"}}`, `{}`, 0),
		query(`{"status": "open", "note": {"$regex": "12x"}}`, `{}`, 0),
		query(`{"customer": {"$mod": [1000, 7]}}`, `{}`, 0),
		query(`{"$expr": {"$eq": ["$customer", "$total"]}}`, `{}`, 1000),
		query(`{"tags": {"$size": 3}}`, `{}`, 0),
		query(`{"$or": [{"customer": 7}, {"note": {"$regex": "12x"}}]}`, `{}`, 0),
		query(`{"_id": {"$gt": 0}, "note": {"$regex": "12x"}}`, `{}`, 0),
		query(`{}`, `{"tags": 1}`, 1),
		query(`{"status": "open"}`, `{}`, 0),
		query(`{"status": "open"}`, `{}`, 1),
		hinted, paged,
	} {
		f.repeat(advisor.FrequentRuns, q)
	}
	f.repeat(advisor.FrequentRuns-1, query(`{"total": 7}`, `{}`, 0))
	f.Quiet(f.target)

	small := f.on("small")
	small.fill(200, func(i int) bson.Doc { return bson.D("n", i) })
	small.repeat(200, query(`{"n": 7}`, `{}`, 0))
	small.Quiet(small.target)
}

func TestEveryKindOfQueryIsWatched(t *testing.T) {
	filter := json(`{"customer": 900}`)
	modify := func(mod document.Modification) func(*fixture) error {
		return func(f *fixture) error {
			mod.Filter = filter
			_, err := f.op().Modify(f.ns, &mod)
			return err
		}
	}
	increment := bson.Document(json(`{"$inc": {"total": 1}}`))
	aggregate := func(on, list string) func(*fixture) error {
		return func(f *fixture) error { f.on(on).aggregate(stages(list)); return nil }
	}
	for name, run := range map[string]func(*fixture) error{
		"count": func(f *fixture) error { _, err := f.op().Count(f.ns, &document.Query{Filter: filter}); return err },
		"distinct": func(f *fixture) error {
			_, err := f.op().Distinct(f.ns, "status", &document.Query{Filter: filter})
			return err
		},
		"update":        modify(document.Modification{Update: increment, Multi: true}),
		"delete":        modify(document.Modification{Multi: true}),
		"findAndModify": modify(document.Modification{Update: increment, Return: document.ImageAfter}),
		"match":         aggregate("c", `[{"$match": {"customer": 7}}, {"$group": {"_id": "$status"}}]`),
		"sort":          aggregate("c", `[{"$sort": {"customer": 1}}, {"$limit": 3}]`),
		"lookup":        aggregate("people", `[{"$lookup": {"from": "c", "localField": "_id", "foreignField": "customer", "as": "o"}}]`),
		"lookup with a pipeline": aggregate("people", `[{"$lookup": {"from": "c", "let": {"id": "$_id"}, "as": "o",
			"pipeline": [{"$match": {"$expr": {"$eq": ["$customer", "$$id"]}}}]}}]`),
		"sql": func(f *fixture) error { return f.sql("customer", nil) },
		"sql in order": func(f *fixture) error {
			return f.sql("", &source.Request{Limit: 3})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := orders(t)
			f.on("people").fill(5, func(i int) bson.Doc { return bson.D("_id", i) })
			repeat := func() {
				for range advisor.FrequentRuns {
					must(t, run(f))
				}
			}
			repeat()
			f.wantFix(f.Cures(missingIndex, f.target, f.run).Fix, `createIndex({"customer": 1})`)
			repeat()
			repeat()
			f.Quiet(f.target, missingIndex, "unused-index")
		})
	}
}

// sql reads the rows in which a column is 7, or else those of a request in the order of customer.
func (f *fixture) sql(column string, request *source.Request) error {
	table, err := sqlsource.New(f.engine).Table(f.t.Context(), "mongo_shop", f.ns.Collection)
	must(f.t, err)
	place := slices.IndexFunc(table.Definition().Columns, func(c source.Column) bool { return c.Name == "customer" })
	if column == "" {
		request.Order = []source.Order{{Column: place}}
	} else {
		request = &source.Request{Filters: []source.Filter{{Column: place, Op: source.In, Values: []source.Value{int64(7)}}}}
	}
	request.Columns, request.Parts = []int{0}, 2
	scan, err := table.Plan(f.t.Context(), request)
	for i := 0; err == nil && i < len(scan.Parts); i++ {
		err = scan.Parts[i](f.t.Context(), f.store, func(source.Row) bool { return !scan.Ordered })
	}
	return err
}

func TestHundredRunsFireAmidOtherTraffic(t *testing.T) {
	f := orders(t)
	for i := range 100 {
		for j := range 200 {
			f.find(bson.D("_id", j*5))
		}
		f.find(bson.D("customer", i))
		f.find(bson.D("field"+bson.Int(i).String(), 1))
	}
	const want = "The query {customer: ?} ran 100 times, and on average examined 1,000 documents or keys to return 1."
	if got := f.Fires(missingIndex, f.target).Evidence; got != want {
		t.Error(got)
	}
}

func TestMissingIndexBesideOtherIndexes(t *testing.T) {
	q := query(`{"status": "open", "customer": 8}`, `{}`, 0)
	for name, c := range map[string]struct{ spec, want string }{
		"unrelated": {`{"key": {"total": 1}, "name": "t"}`, `createIndex({"status": 1, "customer": 1})`},
		"too broad": {`{"key": {"status": 1}, "name": "s"}`, `createIndex({"status": 1, "customer": 1})`},
		"hidden":    {`{"key": {"customer": -1, "status": 1}, "name": "h", "hidden": true}`, `unhideIndex("h")`},
		"partial": {
			`{"key": {"status": 1, "customer": 1}, "name": "status_1_customer_1", "partialFilterExpression": {"rare": true}}`,
			`createIndex({"status": 1, "customer": 1}, {"name": "status_1_customer_1_2"})`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := orders(t)
			f.createIndex(bson.MustJSON(c.spec))
			f.repeat(advisor.FrequentRuns, q)
			f.wantFix(f.Cures(missingIndex, f.target, f.run).Fix, c.want)
		})
	}
}

func TestMissingIndexGoes(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"with an index of the user's choice": func(f *fixture) { f.createIndex(json(`{"key": {"customer": "hashed"}, "name": "own"}`)) },
		"with the collection":                func(f *fixture) { f.drop("") },
		"with the query":                     func(f *fixture) { f.Advance(advisor.RecentRuns) },
		"with the documents": func(f *fixture) {
			_, err := f.op().Modify(f.ns, &document.Modification{Multi: true})
			must(f.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := orders(t)
			f.repeat(advisor.FrequentRuns, query(`{"status": "open", "customer": 8}`, `{}`, 0))
			f.Cures(missingIndex, f.target, func(string) { end(f) })
		})
	}
}

func TestOneIndexIsAdvisedForQueriesThatCanShareIt(t *testing.T) {
	f := orders(t)
	f.repeat(advisor.FrequentRuns, query(`{"customer": 8}`, `{}`, 0))
	f.repeat(advisor.FrequentRuns, query(`{"customer": 8}`, `{"placed": -1}`, 0))
	f.wantFix(f.Cures(missingIndex, f.target, f.run).Fix, `createIndex({"customer": 1, "placed": -1})`)
}

func TestMissingIndexTakesTheQuerysCollation(t *testing.T) {
	f, q := orders(t), query(`{"note": "N7X"}`, `{}`, 0)
	q.Collation = json(`{"locale": "en", "strength": 2}`)
	f.repeat(advisor.FrequentRuns, q)
	if f.Cures(missingIndex, f.target, f.run); f.examined(q) != 1 {
		t.Errorf("it examines %d documents", f.examined(q))
	}
}

func TestMissingIndexInEveryKindOfCollection(t *testing.T) {
	for name, create := range map[string]func(*fixture) error{
		"sharded":  func(f *fixture) error { return f.op().Shard(f.ns, document.ShardOptions{Key: json(`{"k": "hashed"}`)}) },
		"capped":   func(f *fixture) error { return f.op().Create(f.ns, json(`{"capped": true, "size": 1000000}`)) },
		"collated": func(f *fixture) error { return f.op().Create(f.ns, json(`{"collation": {"locale": "fr"}}`)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			must(t, create(f))
			f.fill(600, func(i int) bson.Doc { return bson.D("_id", i, "k", i, "name", bson.Int(i).String()) })
			must(t, f.op().Create(f.on("view").ns, json(`{"viewOn": "c", "pipeline": []}`)))
			q := query(`{"name": "7", "k": {"$mod": [2, 1]}}`, `{}`, 0)
			if name == "collated" {
				f.repeat(advisor.FrequentRuns, q)
			} else {
				f.on("view").repeat(advisor.FrequentRuns, q)
			}
			if f.wantFix(f.Cures(missingIndex, f.target, f.run).Fix, `createIndex({"name": 1})`); f.examined(q) != 1 {
				t.Errorf("it examines %d documents", f.examined(q))
			}
		})
	}
}

func TestFieldsNamedByNumbersKeepTheirOrder(t *testing.T) {
	f := orders(t)
	f.repeat(advisor.FrequentRuns, query(`{"status": "open"}`, `{"7": -1}`, 1))
	f.Cures(missingIndex, f.target, f.run)
	if specs, err := f.op().Indexes(f.ns); err != nil || object(specs[1].Get("key").Doc()) != `new Map([["status", 1], ["7", -1]])` {
		t.Errorf("%v: %v", specs, err)
	}
}

const hostile = "a\"); db.dropDatabase(); //\n\u2028\\`<b>\x1b"

func TestNamesStayTextAndValuesStayOut(t *testing.T) {
	f := newFixture(t).on(strings.ReplaceAll(hostile, ".", ""))
	field := strings.ReplaceAll(hostile, ".", "")
	f.fill(orderCount, func(i int) bson.Doc { return bson.D(field, "secret"+bson.Int(i).String()) })
	q := &document.Query{Filter: bson.D(field, bson.D("$in", []string{"secret1", "secret2"}))}
	f.repeat(advisor.FrequentRuns, q)
	found := f.Cures(missingIndex, f.target, f.run)
	if text := found.Evidence + found.Fix; strings.Contains(text, "secret") || strings.ContainsAny(text, "\n\u2028\x1b") {
		t.Errorf("%q", text)
	}
}
