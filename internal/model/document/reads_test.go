package document

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
)

// countingReader counts the keys that scans give.
type countingReader struct {
	kv.Reader
	keys int
}

func (r *countingReader) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for pair, err := range r.Reader.Scan(ctx, span) {
			if r.keys++; !yield(pair, err) {
				return
			}
		}
	}
}

func TestLookupReadsWhatItsPipelineNeeds(t *testing.T) {
	const n = 1000
	f := newFixture(t)
	f.fill(n, func(i int) bson.Doc { return bson.D("_id", i, "g", i%2, "k", i) })
	must(t, f.createIndex(f.op(), `{"key": {"g": 1, "k": 1}, "name": "gk"}`))
	for lookup, want := range map[string]int64{
		`"localField": "g", "foreignField": "g", "pipeline": [{"$sort": {"k": -1}}, {"$limit": 1}]`:                                              n / 2 * (2*n - 3),
		`"localField": "g", "foreignField": "g", "pipeline": [{"$match": {"k": 7}}]`:                                                             n / 2 * 7,
		`"let": {"g": "$g", "k": "$k"}, "pipeline": [{"$match": {"$expr": {"$and": [{"$eq": ["$g", "$$g"]}, {"$eq": ["$$k", "$k"]}]}}}]`:         n / 2 * (n - 1),
		`"let": {"g": "$g"}, "pipeline": [{"$group": {"_id": "$g", "k": {"$sum": 1}}}, {"$match": {"$expr": {"$eq": ["$_id", "$$g"]}}}]`:         n / 2 * n,
		`"let": {"s": {"$toString": "$k"}}, "pipeline": [{"$set": {"s": {"$toString": "$_id"}}}, {"$match": {"$expr": {"$eq": ["$s", "$$s"]}}}]`: n / 2 * (n - 1),
		`"let": {"ks": ["$k", -1]}, "pipeline": [{"$match": {"$expr": {"$in": ["$_id", "$$ks"]}}}]`:                                              n / 2 * (n - 1),
		`"let": {"ks": {"$range": [0, "$g"]}}, "pipeline": [{"$match": {"$expr": {"$in": ["$k", "$$ks"]}}}, {"$set": {"k": 1}}]`:                 n / 2,
	} {
		op := f.op()
		reader := &countingReader{Reader: op.reader}
		op.reader = reader
		docs, err := readAll(op.Aggregate(testNS, &Aggregation{Stages: stagesOf(`{"$lookup": {"from": "c", "as": "r", ` + lookup + `}},
			{"$unwind": "$r"}, {"$group": {"_id": 0, "sum": {"$sum": "$r.k"}}}`)}))
		if must(t, err); docs[0].Get("sum").AsInt() != want || reader.keys > 5*n {
			t.Errorf("%s: %v after %d keys, want %d", lookup, docs, reader.keys, want)
		}
	}
}

func TestLookupKeepsAStageThatReadsItsVariables(t *testing.T) {
	f := newFixture(t)
	f.fill(2, func(i int) bson.Doc { return bson.D("_id", i) })
	f.wantResult(testNS, `{"$lookup": {"from": "c", "as": "r", "let": {"i": "$_id"},
		"pipeline": [{"$replaceWith": "$$ROOT"}, {"$set": {"j": "$$i"}}, {"$match": {"$expr": {"$eq": ["$j", "$$i"]}}}]}}, {"$set": {"r": "$r.j"}}`,
		`{"_id": 0, "r": [0, 0]}, {"_id": 1, "r": [1, 1]}`)
}

func TestLookupForAnUnwindMayMatchAnyAmount(t *testing.T) {
	f := newFixture(t)
	f.fill(120, func(i int) bson.Doc { return bson.D("_id", i, "k", 0) })
	pad := `{"$set": {"pad": "` + strings.Repeat("x", 1<<20) + `"}}`
	for _, join := range []string{``, `"localField": "k", "foreignField": "k",`} {
		f.wantResult(testNS, `{"$limit": 2}, {"$lookup": {"from": "c", "as": "r", `+join+` "pipeline": [`+pad+`]}},
			{"$unwind": {"path": "$r", "preserveNullAndEmptyArrays": true}}, {"$group": {"_id": "$_id", "n": {"$sum": 1}, "sum": {"$sum": "$r._id"}}}`,
			`{"_id": 0, "n": 120, "sum": 7140}, {"_id": 1, "n": 120, "sum": 7140}`)
	}
}

func TestUnwindKeepsWhatLaterStagesRead(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1, "a", []any{1, 2}, "b", 3, "c", 4, "pad", strings.Repeat("x", 1000))))
	f.wantResult(testNS, `{"$set": {"n": {"$strLenCP": "$pad"}}}, {"$unwind": "$a"}, {"$match": {"$expr": {"$lt": ["$a", "$b"]}}}, {"$project": {"a": 1, "c": 1}}`,
		`{"_id": 1, "a": 1, "c": 4}, {"_id": 1, "a": 2, "c": 4}`)
}

func TestExplainCountsEachStage(t *testing.T) {
	f := newFixture(t)
	f.fill(6, func(i int) bson.Doc { return bson.D("_id", i, "k", i%2) })
	must(t, f.createIndex(f.op(), `{"key": {"k": 1}, "name": "k"}`))
	stages := stagesOf(`{"$limit": 2}, {"$lookup": {"from": "c", "localField": "k", "foreignField": "k", "as": "r"}}, {"$unwind": "$r"}, {"$out": "f"}`)
	e, err := f.op().ExplainAggregate(testNS, &Aggregation{Stages: stages}, "executionStats")
	must(t, err)
	for path, want := range map[string]any{
		"1.nReturned": int64(2), "1.totalDocsExamined": int64(6), "1.collectionScans": int64(0), "1.indexesUsed.0": "k", "2.nReturned": int64(6),
	} {
		if got := e.Fields().Lookup("stages." + path); !bson.Identical(got, bson.Of(want)) {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
	f.wantResult(foreignNS, ``, ``)
}

func TestQueryShapeHashLeavesOutValues(t *testing.T) {
	f := newFixture(t)
	shape := func(filter bson.Doc) string {
		e, err := f.op().Explain(testNS, &Query{Filter: filter}, "queryPlanner")
		must(t, err)
		return e.Fields().Get("queryShapeHash").Text()
	}
	if a := shape(bson.D("a", 1)); len(a) != 64 || a != shape(bson.D("a", 2)) || a == shape(bson.D("b", 1)) {
		t.Errorf("got %q", a)
	}
}

func TestFiltersReachTheQuery(t *testing.T) {
	f := newFixture(t)
	f.fill(100, func(i int) bson.Doc { return bson.D("_id", i, "k", i%2, "secret", 1) })
	const join = `{"$lookup": {"from": "c", "localField": "k", "foreignField": "_id", "as": "r"}}, {"$unwind": "$r"},`
	for _, test := range []struct {
		stages         string
		queried, final int
	}{
		{join + `{"$match": {"r.k": 1, "_id": {"$lt": 10}}}`, 10, 5},
		{join + `{"$match": {"$and": [{"r.k": 1}, {"_id": {"$lt": 10}}], "$comment": "c"}}`, 10, 5},
		{join + `{"$match": {"r.k": 1}}, {"$match": {"_id": {"$lt": 10}}}`, 10, 5},
		{join + `{"$match": {"r.k": 1, "$expr": {"$divide": [1, "$k"]}}}`, 100, 50},
		{`{"$project": {"secret": 0}}, {"$match": {"k": 1}}`, 50, 50},
		{`{"$project": {"secret": 0}}, {"$match": {"secret": 1}}`, 100, 0},
		{`{"$project": {"k": 1}}, {"$match": {"_id": 1, "secret": null}}`, 1, 1},
		{`{"$project": {"k": 1, "_id": 0}}, {"$match": {"_id": 1}}`, 100, 0},
	} {
		e, err := f.op().ExplainAggregate(testNS, &Aggregation{Stages: stagesOf(test.stages)}, "executionStats")
		must(t, err)
		if final := f.result(testNS, test.stages).Doc().Len(); int(e.Returned()) != test.queried || final != test.final {
			t.Errorf("%s: the query gave %d documents and the pipeline %d", test.stages, e.Returned(), final)
		}
	}
}

func TestExpiryReadsAHiddenIndex(t *testing.T) {
	f := newFixture(t)
	f.fill(100, func(i int) bson.Doc { return bson.D("_id", i, "at", bson.Date(int64(i)<<50)) })
	must(t, f.createIndex(f.op(), `{"key": {"at": 1}, "name": "at", "expireAfterSeconds": 0, "hidden": true}`))
	op, c := f.op(), f.current(testNS)
	reader := &countingReader{Reader: op.reader}
	op.reader = reader
	_, err := op.expire(c, *c.indexNamed("at"))
	if must(t, err); reader.keys > 5 {
		t.Errorf("expiry read %d keys", reader.keys)
	}
	f.wantCount(99, `{}`)
}
