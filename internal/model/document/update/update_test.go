package update

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// run updates doc if it passes filter, or upserts if there is no doc.
func run(spec bson.Doc, arrayFilters []bson.Doc, filter, doc bson.Doc) (bson.Doc, error) {
	env := &eval.Env{Now: 7, NextTimestamp: func() uint64 { return 8 }}
	u, err := Compile(spec, arrayFilters, env)
	if err != nil {
		return nil, err
	}
	f, err := match.Compile(filter, env)
	if err != nil {
		return nil, err
	}
	if doc == nil {
		return u.Upsert(f)
	}
	position, ok, err := f.Position(doc)
	if !ok {
		return doc, err
	}
	return u.Apply([]byte("earlier"), doc, position)
}

func TestRecordedUpdates(t *testing.T) {
	bsontest.Cases(t, "testdata/updates.jsonl", func(c bson.Doc) (bson.Value, error) {
		doc := c.Get("doc").Doc()
		if doc != nil {
			doc = bsontest.WithID(1, doc)
		}
		doc, err := run(c.Get("update").Doc(), bsontest.Docs(c.Get("arrayFilters")), c.Get("filter").Doc(), doc)
		if name, id := doc.First(); name == "_id" && (id.Type == bson.TypeObjectID || bson.Identical(id, bson.Int32(1))) {
			doc = bsontest.Without(doc, "_id")
		}
		return bson.Document(doc), err
	})
}

func TestClock(t *testing.T) {
	want := bson.D("_id", 1, "a", bson.Date(7), "b", bson.Timestamp(8))
	for _, spec := range []bson.Doc{
		bson.MustJSON(`{"$currentDate": {"a": true, "b": {"$type": "timestamp"}}}`),
		bson.D("a", bson.Date(7), "b", bson.Timestamp(0)),
	} {
		if got, err := run(spec, nil, nil, bson.D("_id", 1)); !bytes.Equal(got, want) {
			t.Errorf("%v gives %v, %v", spec, got, err)
		}
	}
}

func TestLimits(t *testing.T) {
	text := func(size int) string { return strings.Repeat("x", size) }
	nearlyFull := bson.D("_id", 1, "a", text(bson.MaxDocBytes-100))
	manyElements := bson.D("_id", 1, "a", make([]any, 100_000))
	for name, c := range map[string]struct {
		doc, set bson.Doc
		want     errcode.Code
	}{
		"just too large":       {nearlyFull, bson.D("b", text(200)), 17419},
		"far too large":        {nearlyFull, bson.D("b", text(200_000)), errcode.BSONObjectTooLarge},
		"upsert too large":     {nil, bson.D("b", text(bson.MaxDocBytes)), 17420},
		"every element large":  {manyElements, bson.D("a.$[]", text(1<<20)), errcode.BSONObjectTooLarge},
		"padding far too long": {manyElements, bson.D("a.4000000000", 1), errcode.CannotBackfillArray},
		"padding twice":        {manyElements, bson.D("a.1500000", 1, "a.3000000", 1), errcode.BSONObjectTooLarge},
		"deepest path":         {bson.D("_id", 1), bson.D(strings.Repeat("a.", 179)+"a", 1), 0},
		"path too deep":        {bson.D("_id", 1), bson.D(strings.Repeat("a.", 180)+"a", 1), errcode.Overflow},
		"value too deep":       {bson.D("_id", 1), bson.D(strings.Repeat("a.", 179)+"a", bson.D("a", 1)), errcode.Overflow},
	} {
		if _, err := run(bson.D("$set", c.set), nil, nil, c.doc); errcode.Of(err) != c.want {
			t.Errorf("%s: got %d, %v", name, errcode.Of(err), err)
		}
	}
}

func TestFromFuncKeepsID(t *testing.T) {
	returning := func(content bson.Doc) *Update {
		return FromFunc(func(bson.Doc) (bson.Doc, error) { return content, nil }, &eval.Env{})
	}
	if got, err := returning(bson.D("a", 2)).Apply(nil, bson.D("_id", 1), -1); !bytes.Equal(got, bson.D("_id", 1, "a", 2)) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := returning(bson.D("_id", 2)).Apply(nil, bson.D("_id", 1), -1); errcode.Of(err) != errcode.ImmutableField {
		t.Errorf("got %v", err)
	}
}

func TestDescribe(t *testing.T) {
	before := bson.MustJSON(`{"_id": 1, "a": {"b": 1, "c": 2}, "d": [1, 2], "e": [1, 2], "f": 1}`)
	after := bson.MustJSON(`{"_id": 1, "a": {"b": 5}, "d": [1, 2, 3], "e": [2], "g": {"h": 1}}`)
	want := bson.MustJSON(`{"updatedFields": {"a.b": 5, "d.2": 3, "e": [2], "g": {"h": 1}}, "removedFields": ["a.c", "f"], "truncatedArrays": []}`)
	if got := Describe(before, after); !bytes.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// A consumer that applies each description to its own copy must end up with the same document.
func TestDescriptionsReplay(t *testing.T) {
	r := bsontest.New(1)
	for range 5000 {
		before := bsontest.WithID(1, r.Doc(3))
		spec, arrayFilters := r.Update()
		after, err := run(spec, arrayFilters, nil, before)
		if name, _ := spec.First(); err != nil || !strings.HasPrefix(name, "$") {
			continue
		}
		description := Describe(before, after)
		unset := bson.NewBuilder(nil)
		for _, path := range description.Get("removedFields").Doc().All() {
			unset.Add(path.Text(), bson.Int32(1))
		}
		replayed, err := run(bson.D("$set", description.Get("updatedFields"), "$unset", unset.Doc()), nil, nil, before)
		if again := Describe(replayed, after); err != nil || !bytes.Equal(again, Describe(after, after)) {
			t.Fatalf("%v became %v, but %v makes it %v, %v", before, after, description, replayed, err)
		}
	}
}

func FuzzCompile(f *testing.F) {
	bsontest.Fuzz(f, "testdata/updates.jsonl", "update", func(t *testing.T, spec, doc bson.Doc) {
		next, err := run(spec, nil, nil, doc)
		if err != nil {
			return
		}
		if _, err := bson.Validate(next); err != nil || bson.Compare(next.Get("_id"), doc.Get("_id"), nil) != 0 {
			t.Errorf("%v turns %v into % x: %v", spec, doc, []byte(next), err)
		}
	})
}

func BenchmarkSetOneField(b *testing.B) {
	fields := bson.NewBuilder(nil)
	for i := range 10 {
		fields.Add(fmt.Sprint("field", i), bson.String(strings.Repeat("x", 100)))
	}
	doc, env := bsontest.WithID(1, fields.Doc()), &eval.Env{}
	spec, buf := bson.D("$set", bson.D("field5", strings.Repeat("y", 100))), make([]byte, 0, 2048)
	b.ReportAllocs()
	for b.Loop() {
		u, err := Compile(spec, nil, env)
		if err == nil {
			_, err = u.Apply(buf, doc, -1)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
