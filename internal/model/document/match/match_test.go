package match

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

func mustCompile(t testing.TB, filter string, env *eval.Env) *Filter {
	t.Helper()
	f, err := Compile(bson.MustJSON(filter), env)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestRecordedFilters(t *testing.T) {
	bsontest.Cases(t, "testdata/filters.jsonl", func(c bson.Doc) (bson.Value, error) {
		f, err := Compile(c.Get("filter").Doc(), &eval.Env{})
		if err != nil {
			return bson.Missing, err
		}
		var passed []any
		for i, doc := range bsontest.Docs(c.Get("docs")) {
			if ok, err := f.Matches(bsontest.WithID(i, doc)); err != nil {
				return bson.Missing, err
			} else if ok {
				passed = append(passed, i)
			}
		}
		return bson.Of(passed), nil
	})
}

func TestRecordedValidators(t *testing.T) {
	bsontest.Cases(t, "testdata/validators.jsonl", func(c bson.Doc) (bson.Value, error) {
		f, err := CompileWith(c.Get("validator").Doc(), &eval.Env{}, AllowExpr|AllowSchema)
		if err != nil {
			return bson.Missing, err
		}
		doc := bsontest.WithID(1, c.Get("doc").Doc())
		if ok, err := f.Matches(doc); ok || err != nil {
			return bson.Bool(true), err
		}
		return bson.Document(f.Explain(doc)), nil
	})
}

func shape(n *Node) string {
	text := n.Path + n.Op.String()
	if len(n.Values) > 0 {
		text += bson.Of(n.Values).String()
	}
	var children []string
	for _, child := range n.Children {
		children = append(children, shape(child))
	}
	if children != nil {
		text += "(" + strings.Join(children, " ") + ")"
	}
	return text
}

func TestTree(t *testing.T) {
	for filter, want := range map[string]string{
		`{}`:                                  "$alwaysTrue",
		`{"$and": [{}, {"$or": [{"a": 1}]}]}`: "a$eq",
		`{"a": {"$gt": 1, "$lt": 2}, "$and": [{"b": 1}, {"c": 1}]}`:   "$and(a$gt a$lt b$eq c$eq)",
		`{"$or": [{"$or": [{"a": 1}, {"b": 1}]}, {"c": {"$ne": 1}}]}`: "$or(a$eq b$eq $not(c$eq))",
		`{"a": {"$nin": [3, "x", 1, 1.0]}, "b": {"$exists": false}}`:  `$and($not(a$in[ 1, 3, "x" ]) $not(b$exists))`,
		`{"a": {"$all": [1, 2]}, "b": {"$type": ["maxKey", -1, 2]}}`:  "$and(a$eq a$eq b$type[ -1, 2, 127 ])",
		`{"a": {"$elemMatch": {"b": {"$elemMatch": {"$gt": 1}}}}}`:    "a$elemMatch(b$elemMatch($gt))",
	} {
		if got := shape(mustCompile(t, filter, &eval.Env{}).Root); got != want {
			t.Errorf("%s is %s, want %s", filter, got, want)
		}
	}
}

func TestFields(t *testing.T) {
	paths, whole := mustCompile(t, `{"a.b": 1, "$nor": [{"c": {"$elemMatch": {"d": 1}}}], "$expr": "$e"}`, &eval.Env{}).Fields()
	if whole || !slices.Equal(paths, []string{"a.b", "c", "e"}) {
		t.Errorf("got %v, %v", paths, whole)
	}
	if _, whole := mustCompile(t, `{"a": 1, "$jsonSchema": {}}`, &eval.Env{}).Fields(); !whole {
		t.Error("a schema does not read the whole document")
	}
}

func TestCollation(t *testing.T) {
	caseless, err := collation.Parse(bson.D("locale", "en", "strength", 2))
	if err != nil {
		t.Fatal(err)
	}
	env := &eval.Env{Collator: caseless.Collator()}
	for filter, want := range map[string]bool{
		`{"a": "X"}`: true, `{"a": {"$in": ["b", "X", "Z"]}}`: true, `{"a": {"$lt": "Y"}}`: true,
		`{"o": {"b": ["X"]}}`: true, `{"a": {"$regex": "X"}}`: false,
	} {
		if got, err := mustCompile(t, filter, env).Matches(bson.MustJSON(`{"a": "x", "o": {"b": ["x"]}}`)); got != want || err != nil {
			t.Errorf("%s gives %v, %v", filter, got, err)
		}
	}
}

// A path of numbers can reach one value in exponentially many ways.
func TestRunawayPathEndsWithItsOperation(t *testing.T) {
	nested := bson.Empty
	for range 60 {
		nested = bson.D("0", []bson.Doc{nested})
	}
	ctx, cancel := context.WithCancel(t.Context())
	f := mustCompile(t, `{"`+strings.Repeat("0.", 150)+`a": 1}`, &eval.Env{Context: ctx})
	cancel()
	if _, err := f.Matches(nested); errcode.Of(err) != errcode.Interrupted {
		t.Errorf("got %v", err)
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	f := mustCompile(t, `{"a.b": {"$gt": 1, "$in": [2, 3]}, "$or": [{"c": null}, {"a": {"$elemMatch": {"b": 2}}}]}`, &eval.Env{})
	doc := bson.MustJSON(`{"a": [{"b": 1}, {"b": [2]}], "c": 1}`)
	if allocations := testing.AllocsPerRun(100, func() {
		if ok, err := f.Matches(doc); !ok || err != nil {
			t.Fatal(ok, err)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzCompile(f *testing.F) {
	bsontest.Fuzz(f, "testdata/filters.jsonl", "filter", func(t *testing.T, filter, doc bson.Doc) {
		f, err := CompileWith(filter, &eval.Env{}, AllowSchema)
		if err != nil {
			return
		}
		ok, _ := f.Matches(doc)
		if _, positioned, _ := f.Position(doc); positioned != ok {
			t.Errorf("Matches and Position disagree on %v and %v", filter, doc)
		}
		if _, err := bson.Validate(f.Explain(doc)); err != nil {
			t.Error(err)
		}
	})
}

func TestDirectoryChangesNoResult(t *testing.T) {
	made := 0
	for seed := range uint64(300) {
		r, env := bsontest.New(seed), &eval.Env{}
		path, ranges := r.Path(), r.OneIn(2)
		var clauses []bson.Doc
		var alone []*Filter
		for len(clauses) < 2*minDirectoryClauses {
			clause := bson.D(path, bsontest.Pick(r, bson.D("$eq", r.Value(1)), bson.D("$in", []bson.Value{r.Scalar(), r.Scalar()})))
			if ranges && r.OneIn(3) {
				clause = bson.D(path, bsontest.Pick(r, bson.D("$gte", r.Number(), "$lt", r.Number()), bson.D("$gt", r.Scalar(), "$lte", r.Scalar())))
			} else if r.OneIn(20) {
				clause = bson.D("$and", []bson.Doc{r.Filter(1), r.Filter(1)})
			}
			if f, err := Compile(clause, env); err == nil {
				clauses, alone = append(clauses, clause), append(alone, f)
			}
		}
		op := bsontest.Pick(r, Or, Nor)
		whole := mustCompile(t, bson.D(op.String(), clauses).JSON(), env)
		for range 100 {
			doc := r.Doc(3)
			want := slices.ContainsFunc(alone, func(f *Filter) bool { ok, _ := f.Matches(doc); return ok }) == (op == Or)
			if got, err := whole.Matches(doc); got != want || err != nil {
				t.Fatalf("seed %d: %v gives %v, %v for %v", seed, whole.Source, got, err, doc)
			}
		}
		if whole.Root.directory != nil {
			made++
		}
	}
	if made < 100 {
		t.Errorf("only %d filters had a directory", made)
	}
}

type countingCollator struct{ calls int }

func (c *countingCollator) Compare(a, b string) int { c.calls++; return strings.Compare(a, b) }

func (c *countingCollator) AppendKey(dst []byte, s string) []byte { return append(dst, s...) }

func TestLongOrTriesFewClauses(t *testing.T) {
	const n = 1000
	var clauses []bson.Doc
	for i := range n {
		clauses = append(clauses, bson.D("tenant", "t", "sku", i))
	}
	counter := &countingCollator{}
	f := mustCompile(t, bson.D("$or", clauses).JSON(), &eval.Env{Collator: counter})
	for _, doc := range clauses {
		if ok, err := f.Matches(doc); !ok || err != nil {
			t.Fatalf("%v gives %v, %v", doc, ok, err)
		}
	}
	if counter.calls > 2*n {
		t.Errorf("%d comparisons for %d documents", counter.calls, n)
	}
}
