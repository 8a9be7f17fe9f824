package document

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/pipeline"
	"github.com/steledb/stele/internal/spill"
)

const pipelineCases = "testdata/pipelines.jsonl"

var foreignNS = Namespace{"db", "f"}

func (f *fixture) aggregate(ns Namespace, a Aggregation) (docs []bson.Doc, err error) {
	return readAll(f.op().Aggregate(ns, &a))
}

// readAll takes one document from each run, as a client with the smallest batches would.
func readAll(cursor Cursor, err error) (docs []bson.Doc, _ error) {
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	for done := false; !done && err == nil; {
		done, err = cursor.Run(func(doc bson.Doc) bool {
			docs = append(docs, doc.Clone())
			return false
		})
	}
	return docs, err
}

func stagesOf(json string) []bson.Doc {
	return bsontest.Docs(bson.MustJSON(`{"stages": [` + json + `]}`).Get("stages"))
}

func (f *fixture) result(ns Namespace, stages string) bson.Value {
	f.t.Helper()
	docs, err := f.aggregate(ns, Aggregation{Stages: stagesOf(stages)})
	must(f.t, err)
	return bson.Of(docs)
}

func (f *fixture) wantResult(ns Namespace, stages, want string) {
	f.t.Helper()
	if got := f.result(ns, stages); !bson.Identical(got, bson.Of(stagesOf(want))) {
		f.t.Errorf("%s\ngot  %v\nwant [%s]", stages, got, want)
	}
}

func (f *fixture) load(ns Namespace, docs []bson.Doc) {
	_, err := f.op().Drop(ns)
	must(f.t, errors.Join(err, f.op().insertAll(ns, docs...)))
}

func TestRecordedPipelines(t *testing.T) {
	f := newFixture(t)
	loaded := map[Namespace]bson.Value{}
	bsontest.Cases(t, pipelineCases, func(c bson.Doc) (bson.Value, error) {
		for ns, docs := range map[Namespace]bson.Value{testNS: c.Get("c"), foreignNS: c.Get("f")} {
			if last, ok := loaded[ns]; !ok || !bson.Identical(last, docs) {
				f.load(ns, bsontest.Docs(docs))
				loaded[ns] = docs.Clone()
			}
		}
		if text := c.Get("pipeline").String(); strings.Contains(text, "$out") || strings.Contains(text, "$merge") {
			clear(loaded)
		}
		stages, err := pipeline.ParseStages(c.Get("pipeline"))
		if err != nil {
			return bson.Missing, err
		}
		docs, err := f.aggregate(testNS, Aggregation{Stages: stages})
		if c.Get("writes").Truthy() {
			return f.result(foreignNS, ""), err
		}
		return bson.Of(docs), err
	})
	if used := f.spill.Used(); used != 0 {
		t.Errorf("%d bytes of the pool were not given back", used)
	}
}

func FuzzPipeline(f *testing.F) {
	for _, line := range bsontest.Lines(f, pipelineCases) {
		if line.Case != nil {
			f.Add([]byte(line.Case.Get("pipeline").Doc()))
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		array, err := bson.Validate(input)
		if err != nil {
			return
		}
		stages, err := pipeline.ParseStages(bson.Array(array))
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r := bsontest.New(uint64(len(input)))
		env, pool := &eval.Env{Context: ctx}, spill.NewPool("", 1<<30)
		store := listStore{bsontest.WithID(1, r.Doc(3)), bsontest.WithID(2, r.Doc(3)), bsontest.WithID(3, r.Doc(3))}
		p, err := pipeline.Compile(pipeline.Namespace(testNS), stages, pipeline.Options{Env: env, Store: store, Pool: pool})
		var out pipeline.Stream
		if err == nil {
			out, err = p.Open()
		}
		if err == nil {
			err = pipeline.Drain(out, func(doc bson.Doc) error { _, err := bson.Validate(doc); return err })
			out.Close()
		}
		if err != nil && (errcode.Of(err) == 0 || errcode.Of(err) == errcode.InvalidBSON) || pool.Used() != 0 {
			t.Errorf("%v: error %v, with %d bytes still held", array, err, pool.Used())
		}
	})
}

// listStore answers every query with the same documents, and refuses all else.
type listStore []bson.Doc

var errListStore = errcode.Unsupported("all but a query")

func (s listStore) Find(pipeline.Namespace, pipeline.Query) (pipeline.Stream, error) {
	list := ListCursor(s)
	return &cursorStream{cursor: &list, env: &eval.Env{}}, nil
}

func (listStore) Resolve(ns pipeline.Namespace) (pipeline.Namespace, []bson.Doc, error) {
	return ns, nil, nil
}
func (listStore) Joined(pipeline.Namespace, pipeline.JoinEffort)       {}
func (listStore) Indexes(pipeline.Namespace) ([]pipeline.Index, error) { return nil, nil }
func (listStore) Insert(pipeline.Namespace, bson.Doc) error            { return errListStore }
func (listStore) Replace(pipeline.Namespace, pipeline.Stream) error    { return errListStore }

func (listStore) Source(pipeline.Namespace, string, bson.Value) (pipeline.Stream, error) {
	return nil, errListStore
}

func (listStore) Update(pipeline.Namespace, bson.Doc, func(bson.Doc) (bson.Doc, error)) (bool, error) {
	return false, errListStore
}

func TestSpillingChangesNoResult(t *testing.T) {
	f := newFixture(t)
	padding := strings.Repeat("x", 400)
	f.fill(12_000, func(i int) bson.Doc { return bson.D("_id", i, "k", i*7919%5000, "pad", padding+strconv.Itoa(i)) })
	for _, stages := range []string{
		`{"$set": {"j": "$k"}}, {"$sort": {"j": -1}}`,
		`{"$group": {"_id": "$k", "all": {"$push": "$pad"}, "first": {"$first": "$_id"}}}, {"$sort": {"_id": 1}}`,
		`{"$group": {"_id": ["$k", {"$substr": ["$pad", 0, 401]}], "n": {"$sum": "$_id"}}}, {"$sort": {"n": 1, "_id.0": 1}}`,
		`{"$bucketAuto": {"groupBy": "$k", "buckets": 7, "output": {"last": {"$last": "$pad"}}}}`,
		`{"$setWindowFields": {"sortBy": {"k": 1}, "output": {"n": {"$sum": "$k", "window": {"documents": [-3, 3]}}}}}`,
	} {
		f.spill = spill.NewPool(t.TempDir(), 1<<30)
		want := f.result(testNS, stages)
		dir := filepath.Join(t.TempDir(), "made on the first spill")
		f.spill = spill.NewPool(dir, 0)
		if got := f.result(testNS, stages); !bson.Identical(got, want) {
			t.Errorf("%s: the result changed", stages)
		}
		if _, err := os.Stat(dir); err != nil || f.spill.Used() != 0 {
			t.Errorf("%s: %d bytes still held, or no spill: %v", stages, f.spill.Used(), err)
		}
	}
}

// With an index, a $lookup starts with queries and moves to a table; without one it starts there.
func TestLookupAgreesWithAndWithoutAnIndex(t *testing.T) {
	f, r := newFixture(t), bsontest.New(1)
	f.fill(scaled(400, 150), func(i int) bson.Doc {
		doc := r.Doc(2)
		for strings.Contains(doc.JSON(), "$undefined") { // no query can look for it
			doc = r.Doc(2)
		}
		return bsontest.WithID(i, doc)
	})
	for _, path := range []string{"a", "a.b", "b.0"} {
		stages := `{"$lookup": {"from": "c", "localField": "b", "foreignField": "` + path + `", "as": "r"}},
			{"$project": {"n": {"$size": "$r"}, "sum": {"$sum": "$r._id"}}}`
		want := f.result(testNS, stages).Doc().Values()
		must(t, f.createIndex(f.op(), `{"key": {"`+path+`": 1}, "name": "`+path+`"}`))
		for i, got := range f.result(testNS, stages).Doc().Values() {
			if !bson.Identical(got, want[i]) {
				t.Errorf("%s: %v with an index, and %v without", path, got, want[i])
			}
		}
	}
}

func TestViews(t *testing.T) {
	f := newFixture(t)
	f.fill(6, func(i int) bson.Doc { return bson.D("_id", i, "k", i%2) })
	define := func(name, on, stages string) error {
		return f.op().Create(Namespace{"db", name}, bson.D("viewOn", on, "pipeline", stagesOf(stages)))
	}
	must(t, define("late", "c", `{"$match": {"_id": {"$gt": 0}}}`))
	must(t, define("counts", "late", `{"$group": {"_id": "$k", "n": {"$sum": 1}}}`))

	docs, err := readAll(f.op().Find(Namespace{"db", "counts"}, &Query{Sort: bson.D("n", -1), Limit: 1, Projection: bson.D("_id", 0)}))
	if err != nil || !bson.Identical(bson.Of(docs), bson.Of(stagesOf(`{"n": 3}`))) {
		t.Errorf("find: %v, %v", docs, err)
	}
	if n, err := f.op().Count(Namespace{"db", "late"}, &Query{Filter: bson.D("k", 0)}); n != 2 || err != nil {
		t.Errorf("count: %d, %v", n, err)
	}
	f.wantResult(testNS, `{"$limit": 1}, {"$lookup": {"from": "counts", "localField": "k", "foreignField": "_id", "as": "k"}}`,
		`{"_id": 0, "k": [{"_id": 0, "n": 2}]}`)

	// The limit applies to each document's matches, not to the view's sort.
	must(t, define("ranked", "c", `{"$set": {"j": "$_id"}}, {"$sort": {"j": -1}}`))
	f.wantResult(testNS, `{"$limit": 1}, {"$lookup": {"from": "ranked", "localField": "k", "foreignField": "j", "pipeline": [{"$limit": 1}], "as": "k"}}`,
		`{"_id": 0, "k": [{"_id": 0, "k": 0, "j": 0}]}`)

	must(t, define("there", "back", ``))
	for code, err := range map[errcode.Code]error{
		errcode.GraphContainsCycle:       define("back", "c", `{"$unionWith": "there"}`),
		errcode.OptionNotSupportedOnView: define("writer", "c", `{"$out": "f"}`),
	} {
		if errcode.Of(err) != code {
			t.Errorf("got %v, want code %d", err, code)
		}
	}
}

func TestFailedOutLeavesItsTarget(t *testing.T) {
	f := newFixture(t)
	f.fill(2, func(i int) bson.Doc { return bson.D("_id", i, "k", i) })
	must(t, f.createIndex(f.op(), `{"key": {"k": 1}, "name": "k", "unique": true}`))
	if _, err := f.aggregate(testNS, Aggregation{Stages: stagesOf(`{"$set": {"k": 7}}, {"$out": "c"}`)}); errcode.Of(err) != errcode.DuplicateKey {
		t.Errorf("got %v, want a duplicate key", err)
	}
	f.wantResult(testNS, ``, `{"_id": 0, "k": 0}, {"_id": 1, "k": 1}`)
	if left := f.Collections("db"); len(left) != 1 {
		t.Errorf("collections: %v", left)
	}
}

func TestRandomFilterStaysAfterUnwind(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1)))
	docs := f.result(testNS, `{"$set": {"a": {"$range": [0, 200]}}}, {"$unwind": "$a"}, {"$match": {"$sampleRate": 0.5}}`)
	if n := docs.Doc().Len(); n == 0 || n == 200 {
		t.Errorf("%d of 200 passed", n)
	}
}
