package index

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func lines(t testing.TB, path string) []string {
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(file)))
}

func mustOpen(t testing.TB, spec bson.Doc) *Index {
	b := bson.NewBuilder(nil)
	if b.AddAll(spec); spec.Get("name").IsMissing() {
		b.Add("name", bson.String("n"))
	}
	normal, err := Normalize(b.Doc(), nil, false)
	if err != nil {
		t.Fatal(err)
	}
	ix, err := New(normal, 9, nil)
	if err != nil {
		t.Fatal(err)
	}
	return ix
}

// Each line has a specification, and what mongod listed for it or the code that it refused it with.
func TestNormalizesAsMongoDB(t *testing.T) {
	for _, line := range lines(t, "testdata/specs.jsonl") {
		test := bson.MustJSON(line)
		got, err := Normalize(test.Get("spec").Doc(), nil, false)
		if int64(errcode.Of(err)) != test.Get("code").Int() || !bytes.Equal(got, object(test, "listed")) {
			t.Errorf("got %v, %d %v for %s", got, errcode.Of(err), err, line)
		}
		if again, _ := Normalize(got, nil, false); err == nil && !bytes.Equal(again, got) {
			t.Errorf("a listed index comes back as %v for %s", again, line)
		}
	}
}

// Each line has an index, a document, and its keys and array paths or the code of its refusal.
func TestEntries(t *testing.T) {
	record := []byte("record")
	var out Entries
	for _, line := range lines(t, "testdata/entries.jsonl") {
		test := bson.MustJSON(line)
		ix, doc := mustOpen(t, test.Get("index").Doc()), test.Get("doc").Doc()
		if err := ix.Entries(doc, record, &out); err != nil || !test.Get("code").IsMissing() {
			if int64(errcode.Of(err)) != test.Get("code").Int() {
				t.Errorf("got %v for %s", err, line)
			}
			continue
		}
		var keys []bson.Value
		for _, e := range out.List {
			keys = append(keys, bson.ArrayOf(ix.KeyValue(doc, e).Values()...))
			if got, _, several := ix.Split(e.Key, e.Value); !bytes.Equal(got, record) || several != (len(out.List) > 1) {
				t.Errorf("got the record %q, several %t for %s", got, several, line)
			}
		}
		if got := bson.ArrayOf(keys...); !bson.Identical(got, test.Get("keys")) || strings.Join(out.NewMultikey, " ") != test.Get("arrays").Text() {
			t.Errorf("got %v, %q for %s", got, out.NewMultikey, line)
		}
	}
}

func TestBoundsTheEntriesOfADocument(t *testing.T) {
	many := make([]bson.Value, 100)
	for i := range many {
		many[i] = bson.Int(i)
	}
	doc := bson.D("a", strings.Repeat("x", 1<<20), "b", bson.ArrayOf(many...))
	err := mustOpen(t, bson.MustJSON(`{"key": {"a": 1, "b": 1}}`)).Entries(doc, nil, new(Entries))
	if errcode.Of(err) != errcode.CannotBuildIndexKeys {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestConflict(t *testing.T) {
	existing := mustOpen(t, bson.MustJSON(`{"key": {"a": 1}, "partialFilterExpression": {"b": 1, "c": {"$gt": 2}}}`))
	const sameFilter = `"partialFilterExpression": {"c": {"$gt": 2.0}, "b": {"$eq": 1}}`
	for spec, want := range map[string]string{
		`{"key": {"a": 1.0}, ` + sameFilter + `}`:                        "true 0",
		`{"key": {"a": 1}, "name": "m", ` + sameFilter + `}`:             "false 85",
		`{"key": {"a": 1}, "expireAfterSeconds": 1, ` + sameFilter + `}`: "false 85",
		`{"key": {"a": 1}}`: "false 86",
		`{"key": {"a": 1}, "hidden": true, ` + sameFilter + `}`: "false 85",
		`{"key": {"b": 1}}`:              "false 86",
		`{"key": {"a": 1}, "name": "m"}`: "false 0",
	} {
		same, err := Conflict(existing, mustOpen(t, bson.MustJSON(spec)))
		if got := fmt.Sprint(same, errcode.Of(err)); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

// The page's examples are lines that start with index, doc, key and value, in that order.
func TestFormatPage(t *testing.T) {
	var ix *Index
	var out Entries
	checked := 0
	for _, line := range lines(t, "../../../../docs/format/indexes.md") {
		switch label, rest, _ := strings.Cut(line, ":  "); label {
		case "index":
			ix = mustOpen(t, bson.MustJSON(rest))
		case "doc":
			doc := bson.MustJSON(rest)
			if err := ix.Entries(doc, bson.AppendKey(nil, doc.Get("_id"), nil), &out); err != nil {
				t.Fatal(err)
			}
		case "key", "value":
			got := map[string][]byte{"key": out.List[0].Key, "value": out.List[0].Value}[label]
			if checked++; fmt.Sprintf("%x", got) != strings.Join(strings.Fields(rest), "") {
				t.Errorf("the page has %s, but the %s is %x", strings.TrimSpace(rest), label, got)
			}
		}
	}
	if checked == 0 {
		t.Error("the page has no example")
	}
}

func FuzzSpec(f *testing.F) {
	doc := bson.MustJSON(`{"_id": 1, "a": [{"b": "some words"}, [2]], "b": {"c": 1.5}}`)
	for _, line := range lines(f, "testdata/specs.jsonl") {
		f.Add([]byte(bson.MustJSON(line).Get("spec").Doc()))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		spec, err := bson.Validate(input)
		if err == nil {
			spec, err = Normalize(spec, nil, false)
		}
		if err != nil {
			return
		}
		ix, err := New(spec, 9, nil)
		if err != nil {
			t.Fatalf("%v was accepted, but: %v", spec, err)
		}
		if err := ix.Entries(doc, []byte{1}, new(Entries)); err != nil && errcode.Of(err) == 0 {
			t.Errorf("%v: %v has no code", spec, err)
		}
	})
}
