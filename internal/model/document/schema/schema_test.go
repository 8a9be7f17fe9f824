package schema

import (
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/eval"
)

func TestRecordedSchemas(t *testing.T) {
	bsontest.Cases(t, "testdata/schemas.jsonl", func(c bson.Doc) (bson.Value, error) {
		s, err := Compile(c.Get("schema"), &eval.Env{})
		if err != nil {
			return bson.Missing, err
		}
		doc := bsontest.WithID(1, c.Get("doc").Doc())
		if valid, err := s.Test(bson.Document(doc)); valid || err != nil {
			return bson.Bool(true), err
		}
		return bson.Document(s.Explain(doc)), nil
	})
}

func FuzzCompile(f *testing.F) {
	bsontest.Fuzz(f, "testdata/schemas.jsonl", "schema", func(t *testing.T, spec, doc bson.Doc) {
		s, err := Compile(bson.Document(spec), &eval.Env{})
		if err != nil {
			return
		}
		valid, err := s.Test(bson.Document(doc))
		if broken := s.Explain(doc).Get("schemaRulesNotSatisfied"); err == nil && valid != bson.Identical(broken, bson.ArrayOf()) {
			t.Errorf("%v on %v gives %v, but explains %v", spec, doc, valid, broken)
		}
	})
}
