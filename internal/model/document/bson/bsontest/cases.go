package bsontest

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Cases runs a file that has a case on each line, as a document in Extended JSON. Run must
// give exactly the case's field "want", or an error whose code is its field "code".
// Lines that are empty or start with # are skipped.
func Cases(t *testing.T, file string, run func(c bson.Doc) (bson.Value, error)) {
	t.Helper()
	for number, c := range Lines(t, file) {
		got, err := run(c)
		want, code := c.Get("want"), errcode.Code(c.Get("code").Int())
		switch {
		case err != nil && (code == 0 || errcode.Of(err) != code):
			t.Errorf("%s:%d: %v\nfailed with %d: %v", file, number, c, errcode.Of(err), err)
		case err == nil && (code != 0 || !bson.Identical(got, want)):
			t.Errorf("%s:%d: %v\ngave %s", file, number, c, bson.D("got", got).JSON())
		}
	}
}

// Lines returns the documents in a file of cases, by line number.
func Lines(t testing.TB, file string) map[int]bson.Doc {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	docs := map[int]bson.Doc{}
	for i, line := range strings.Split(string(bytes.TrimSpace(text)), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		if docs[i+1], err = bson.FromJSON(line); err != nil {
			t.Fatalf("%s:%d: %v", file, i+1, err)
		}
	}
	if len(docs) == 0 {
		t.Fatalf("%s has no cases", file)
	}
	return docs
}

// Docs returns the elements of an array of objects.
func Docs(array bson.Value) (docs []bson.Doc) {
	for _, v := range array.Doc().All() {
		docs = append(docs, v.Doc())
	}
	return docs
}
