package collections

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
)

const unusedIndex = "unused-index"

func (f *fixture) readByID(times int) {
	for i := range times {
		f.find(bson.D("_id", i))
	}
}

func TestUnreadIndex(t *testing.T) {
	f := orders(t)
	f.readByID(300)
	f.createIndex(json(`{"key": {"total": 1}, "name": %q}`, "\"total\"\n"))
	f.createIndex(json(`{"key": {"placed": 1}, "name": "read"}`))
	f.createIndex(json(`{"key": {"customer": 1}, "name": "unique", "unique": true}`))
	f.createIndex(json(`{"key": {"expires": 1}, "name": "ttl", "expireAfterSeconds": 60}`))
	f.fill(2000, func(i int) bson.Doc { return bson.D("customer", orderCount+i) })
	f.Advance(time.Minute)
	f.Quiet(f.target) // neither earlier reads nor a load count against them

	f.find(bson.D("placed", 7))
	f.readByID(200)
	f.Cures(unusedIndex, f.target, f.run)
	if specs, err := f.op().Indexes(f.ns); err != nil || len(specs) != 4 {
		t.Errorf("left %v: %v", specs, err)
	}
}

func TestNewIndexOfOldCollectionIsGivenTime(t *testing.T) {
	f := orders(t)
	f.Advance(24 * time.Hour)
	f.createIndex(json(`{"key": {"total": 1}, "name": "total"}`))
	f.readByID(200)
	f.Quiet(f.target)
	f.Advance(maxPatience)
	f.Cures(unusedIndex, f.target, func(string) { f.find(bson.D("total", 7)) })
}

func TestAdvisedIndexIsNotCalledUnused(t *testing.T) {
	f := orders(t)
	f.repeat(advisor.FrequentRuns, query(`{"customer": 8}`, `{}`, 0))
	f.Cures(missingIndex, f.target, f.run)
	f.readByID(300)
	f.Advance(time.Minute)
	f.Quiet(f.target)
	f.Advance(advisor.RecentRuns)
	f.Fires(unusedIndex, f.target)
}

func TestCoveredIndex(t *testing.T) {
	for _, c := range []struct{ first, second, dropped string }{
		{`{"a": 1}`, `{"a": 1, "b": 1}`, "first"},
		{`{"a": -1, "b": 1, "c": 1}`, `{"a": 1, "b": -1}`, "second"},
		{`{"a": 1}`, `{"a": -1}`, "second"},
		{`{"a": 1}`, `{"a": -1}, "unique": true`, "first"},
		{`{"a": 1}, "unique": true`, `{"a": 1, "b": 1}`, ""},
		{`{"a": 1}, "expireAfterSeconds": 9`, `{"a": 1, "b": 1}`, ""},
		{`{"b": 1}`, `{"a": 1, "b": 1}`, ""},
		{`{"a": 1, "b": 1}`, `{"a": 1, "b": -1, "c": 1}`, ""},
		{`{"a": 1}`, `{"a": 1, "b": 1}, "sparse": true`, ""},
		{`{"a": 1}`, `{"a": 1, "b": 1}, "hidden": true`, ""},
		{`{"a": 1}`, `{"a": 1, "b": 1}, "partialFilterExpression": {"b": 1}`, ""},
		{`{"a": 1}`, `{"a": 1, "b": 1}, "collation": {"locale": "fr"}`, ""},
		{`{"a": 1}`, `{"a": "hashed", "b": 1}`, ""},
		{`{"a": 1}`, `{"a": 1, "list": 1}`, ""},
	} {
		t.Run(c.first+c.second, func(t *testing.T) {
			f := newFixture(t)
			f.fill(1, func(int) bson.Doc { return json(`{"a": 1, "list": [1, 2]}`) })
			f.createIndex(json(`{"name": "first", "key": %s}`, c.first))
			f.createIndex(json(`{"name": "second", "key": %s}`, c.second))
			if c.dropped != "" {
				f.wantFix(f.Cures(unusedIndex, f.target, f.run).Fix, `dropIndex("`+c.dropped+`")`)
			}
			f.Quiet(f.target)
		})
	}
}

func TestNoTwoFindingsDropEveryIndexOfAQuery(t *testing.T) {
	f := orders(t)
	f.createIndex(json(`{"key": {"total": 1}, "name": "short"}`))
	f.createIndex(json(`{"key": {"total": 1, "placed": 1}, "name": "long"}`))
	q := &document.Query{Filter: bson.D("total", 7), Hint: bson.String("short")}
	f.repeat(200, q)
	f.Advance(time.Minute)
	if findings := f.Findings(); len(findings) != 1 || !strings.Contains(findings[0].Fix, "short") {
		t.Errorf("%+v", findings)
	}
}

func TestIndexesExceedCache(t *testing.T) {
	const rule = "indexes-exceed-cache"
	f := newFixture(t)
	f.fill(3000, func(i int) bson.Doc { return bson.D("_id", i, "text", strings.Repeat("x", 500)+bson.Int(i).String()) })
	f.Watch(Model(f.engine, 1<<20))
	f.Quiet(f.target)
	f.createIndex(json(`{"key": {"text": 1}, "name": "text"}`))
	found := f.Cures(rule, f.target, func(string) { f.Watch(Model(f.engine, 4<<20)) })
	if !strings.Contains(found.Fix, "--cache 4MiB") || !strings.Contains(found.Evidence, "1.6 MB") {
		t.Errorf("%+v", found)
	}
	f.Watch(Model(f.engine, 1<<20))
	f.Cures(rule, f.target, func(fix string) { f.run(strings.ReplaceAll(fix, "//   ", "")) })
}

const growingDocument = "growing-document"

func (f *fixture) push(id bson.Value, path string, times int, more ...any) {
	element := bson.D("text", strings.Repeat("x", 20_000))
	for range times {
		f.update(bson.D("_id", id), bson.D("$push", bson.D(path, bson.D(append([]any{"$each", []bson.Doc{element}}, more...)...))))
	}
}

func TestGrowingArray(t *testing.T) {
	for _, id := range []bson.Value{
		bson.String(hostile), bson.NewOID(), bson.Int64(1<<60 + 1), document.NewUUID(), bson.Document(bson.D("b", bson.Date(5), "1", 2.5)),
	} {
		f := newFixture(t)
		f.fill(1, func(int) bson.Doc { return bson.D("_id", id, "title", "kept") })
		f.push(id, "thread.comments", 20)
		f.Quiet(f.target)
		f.push(id, "thread.comments", 10)
		found := f.Cures(growingDocument, f.target, f.run)
		if moved := f.on("c_thread_comments").find(bson.D("parent", id)); len(moved) != 30 || !strings.Contains(found.Evidence, "30 elements") {
			t.Errorf("%d elements were moved by %+v", len(moved), found)
		}
	}
}

func TestSteadyDocumentsAreQuiet(t *testing.T) {
	f := newFixture(t)
	f.fill(1, func(int) bson.Doc {
		return bson.D("_id", 1, "list", slices.Repeat([]bson.Doc{bson.D("text", strings.Repeat("x", 20_000))}, 40))
	})
	f.push(bson.Int(1), "list", 30, "$slice", -40)
	f.fill(1, func(int) bson.Doc { return bson.D("_id", 2, "picture", bson.Binary(0, make([]byte, 5<<20))) })
	f.Quiet(f.target)
}

func TestHugeDocumentsAreFoundAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.fill(1, func(int) bson.Doc { return bson.D("_id", 1, "film", bson.Binary(0, make([]byte, 13<<20))) })
	f.Watch(Model(f.engine, 0))
	found := f.Cures(growingDocument, f.target, func(string) { f.update(bson.D("_id", 1), json(`{"$unset": {"film": 1}}`)) })
	if found.Severity != advisor.Critical || !strings.Contains(found.Fix, "GridFS") {
		t.Errorf("%+v", found)
	}
}

func TestLookupOnNearlyEveryRead(t *testing.T) {
	const rule = "embed-or-reference"
	f := orders(t)
	f.on("people").fill(100, func(i int) bson.Doc { return bson.D("_id", i, "name", "n") })
	join := func(times int) {
		for i := range times {
			f.aggregate(stages(`[{"$match": {"_id": ` + bson.Int(i).String() + `}},
				{"$lookup": {"from": "people", "localField": "customer", "foreignField": "_id", "as": "who"}}]`))
		}
	}
	join(60)
	f.Cures(rule, f.target, func(fix string) {
		f.run(fix)
		f.readByID(joinLapse)
	})
	if doc := f.find(bson.D("_id", 7))[0]; doc.Lookup("who.0.name").Text() != "n" || doc.Get("note").IsMissing() {
		t.Errorf("the fix left %v", doc)
	}
	f.readByID(500)
	join(60)
	f.Quiet(f.target)
	f.Quiet("mongo_shop.people")
}

func TestHotDocument(t *testing.T) {
	const rule = "hot-key"
	increment := json(`{"$inc": {"n": 1}}`)
	for name, use := range map[string]func(f *fixture, id int){
		"written":            func(f *fixture, id int) { f.update(bson.D("_id", id), increment) },
		"read":               func(f *fixture, id int) { f.find(bson.D("_id", id)) },
		"read by some index": func(f *fixture, id int) { f.find(bson.D("customer", id)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := orders(t)
			f.createIndex(json(`{"key": {"customer": 1}, "name": "c", "unique": true}`))
			spread := func(string) {
				for i := range 10_000 {
					use(f, i%orderCount)
				}
			}
			for range 4000 {
				use(f, 42)
			}
			if keys, err := f.Advisor.HotKeys(t.Context(), auth.Caller{}, f.target); err != nil || keys[0].Key != "42" {
				t.Errorf("the hottest are %+v: %v", keys, err)
			}
			f.Cures(rule, f.target, spread)
		})
	}
}

func TestSkewedShardKey(t *testing.T) {
	const rule = "skewed-partitions"
	for name, c := range map[string]struct {
		tenant func(int) int
		skewed bool
	}{
		"one large": {func(i int) int { return i * (i % 4 / 3) }, true},
		"few":       {func(i int) int { return i % 4 }, true},
		"even":      {func(i int) int { return i % 50 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			must(t, f.op().Shard(f.ns, document.ShardOptions{Key: json(`{"tenant": "hashed"}`)}))
			f.fill(1000, func(i int) bson.Doc { return bson.D("_id", i, "tenant", c.tenant(i), "text", strings.Repeat("x", 200)) })
			if !c.skewed {
				f.readByID(200)
				f.Quiet(f.target, rule, "hot-key", unusedIndex)
				return
			}
			found := f.Cures(rule, f.target, func(fix string) { f.run(fix); f.drop("") })
			wide := f.on("c_wide")
			if wide.Quiet(wide.target); len(wide.find(nil)) != 1000 || !strings.Contains(found.Evidence, `{"tenant": `) {
				t.Errorf("%d documents were copied by %+v", len(wide.find(nil)), found)
			}
		})
	}
}

func TestSizesOfDocuments(t *testing.T) {
	f := newFixture(t)
	f.fill(5000, func(i int) bson.Doc { return bson.D("_id", i, "text", strings.Repeat("x", i/4999*1000)) })
	f.Quiet(f.target)
	reports, err := f.Advisor.Sizes(t.Context(), auth.Caller{}, f.target)
	if must(t, err); reports[0].Keys != 5000 || reports[0].Largest[0].Key != "4999" {
		t.Errorf("%+v", reports)
	}
}

func TestUnsampledRequestsAllocateNothingMore(t *testing.T) {
	sampled := orders(t)
	plain := *sampled
	var err error
	plain.engine, err = document.Open(t.Context(), storetest.Open(t), document.Options{TempDir: t.TempDir()})
	must(t, err)
	defer plain.engine.Close()
	plain.fill(orderCount, func(i int) bson.Doc { return sampled.find(bson.D("_id", i))[0] })
	byID, byRange, change := bson.D("_id", 7), json(`{"_id": {"$lt": 3}}`), json(`{"$inc": {"total": 1}}`)
	allocations := func(f *fixture) float64 {
		return testing.AllocsPerRun(5000, func() {
			f.find(byID)
			f.find(byRange)
			f.update(byID, change)
		})
	}
	// The average is rounded down, and includes the few requests that are sampled.
	if with, without := allocations(sampled), allocations(&plain); with > without+1 {
		t.Errorf("%v allocations with sampling, and %v without", with, without)
	}
}

func FuzzKeyText(f *testing.F) {
	for _, v := range []bson.Value{bson.String(hostile), bson.NewOID(), bson.Document(bson.D("a", 1.5)), bson.Binary(4, make([]byte, 16))} {
		key := document.AppendUsageKey(nil, v)
		f.Add(key)
		f.Add(key[:len(key)-2])
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		if text := keyText(key); strings.ContainsAny(text, "\r\n\u2028\u2029") {
			t.Errorf("%q", text)
		}
	})
}
