package bsontest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Line is one line of a file of cases. A case is a document in Extended JSON, with its answer
// in the field "want", or the code of its error in "code". A line {"given": {...}} lends its
// fields to the cases after it. A line that starts with # is a comment.
type Line struct {
	Text string
	// Case is nil unless the line is one. It includes the given fields.
	Case bson.Doc
}

// Lines reads a file of cases.
func Lines(t testing.TB, file string) (lines []Line) {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil || len(content) == 0 {
		t.Fatalf("no cases in %s: %v", file, err)
	}
	var given bson.Doc
	for text := range strings.Lines(string(content)) {
		line := Line{Text: strings.TrimSpace(text)}
		if line.Text != "" && line.Text[0] != '#' {
			doc, err := bson.FromJSON(line.Text)
			if err != nil {
				t.Fatalf("%s:%d: %v", file, len(lines)+1, err)
			}
			if name, v := doc.First(); name == "given" {
				given = v.Doc()
			} else {
				b := bson.NewBuilder(nil)
				b.AddAll(doc)
				b.AddAll(given)
				line.Case = b.Doc()
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// Cases checks that run gives exactly the answer of each case in a file.
func Cases(t *testing.T, file string, run func(c bson.Doc) (bson.Value, error)) {
	t.Helper()
	for i, line := range Lines(t, file) {
		if line.Case == nil {
			continue
		}
		got, err := run(line.Case)
		want, code := line.Case.Get("want"), errcode.Code(line.Case.Get("code").Int())
		switch {
		case err != nil && (code == 0 || errcode.Of(err) != code):
			t.Errorf("%s:%d: %s\nfailed with %d: %v", file, i+1, line.Text, errcode.Of(err), err)
		case err == nil && (code != 0 || !bson.Identical(got, want)):
			t.Errorf("%s:%d: %s\ngave %v", file, i+1, line.Text, got)
		}
	}
}

// Docs returns the elements of an array of objects.
func Docs(array bson.Value) (docs []bson.Doc) {
	for _, v := range array.Doc().All() {
		docs = append(docs, v.Doc())
	}
	return docs
}

// Without returns doc without the named fields.
func Without(doc bson.Doc, names ...string) bson.Doc {
	b := bson.NewBuilder(nil)
	for name, v := range doc.All() {
		if !slices.Contains(names, name) {
			b.Add(name, v)
		}
	}
	return b.Doc()
}

// WithID returns doc with an _id before its fields.
func WithID(id int, doc bson.Doc) bson.Doc {
	b := bson.NewBuilder(nil)
	b.Add("_id", bson.Int(id))
	b.AddAll(doc)
	return b.Doc()
}

// Fuzz seeds a fuzz test with one field of each case in a file, and runs test on every valid
// document that the fuzzer makes of them, beside a random one.
func Fuzz(f *testing.F, file, field string, test func(t *testing.T, input, doc bson.Doc)) {
	for i, line := range Lines(f, file) {
		if v := line.Case.Get(field); v.Type == bson.TypeDoc {
			f.Add([]byte(v.Doc()), uint64(i))
		}
	}
	f.Fuzz(func(t *testing.T, b []byte, seed uint64) {
		if input, err := bson.Validate(b); err == nil {
			test(t, input, WithID(1, New(seed).Doc(3)))
		}
	})
}
