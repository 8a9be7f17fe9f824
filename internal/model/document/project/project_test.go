package project

import (
	"bytes"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// compile prepares whichever of "find", "project" and "addFields" a case has.
func compile(c bson.Doc) (*Projection, *match.Filter, error) {
	env := &eval.Env{}
	filter, err := match.Compile(c.Get("filter").Doc(), env)
	var p *Projection
	switch {
	case err != nil:
	case !c.Get("project").IsMissing():
		p, err = Compile(c.Get("project").Doc(), env)
	case !c.Get("addFields").IsMissing():
		p, err = CompileAddFields(c.Get("addFields").Doc(), env)
	default:
		p, err = CompileFind(c.Get("find").Doc(), filter, env)
	}
	return p, filter, err
}

func TestRecordedProjections(t *testing.T) {
	bsontest.Cases(t, "testdata/projections.jsonl", func(c bson.Doc) (bson.Value, error) {
		p, filter, err := compile(c)
		if err != nil {
			return bson.Missing, err
		}
		doc := bsontest.WithID(1, c.Get("doc").Doc())
		if ok, err := filter.Matches(doc); !ok {
			return bson.Null, err
		}
		doc, err = p.Apply([]byte("earlier"), doc)
		return bson.Document(doc), err
	})
}

// A covered query gives a projection only the fields that it says it reads.
func TestFieldsAreEnough(t *testing.T) {
	r := bsontest.New(1)
	for range 5000 {
		c := bson.D("find", r.Projection(), "filter", r.Filter(0))
		p, _, err := compile(c)
		if err != nil {
			continue
		}
		paths, wholeDoc := p.Fields()
		if wholeDoc {
			continue
		}
		read := map[string]bool{}
		for _, path := range paths {
			name, _, _ := strings.Cut(path, ".")
			read[name] = true
		}
		doc, part := bsontest.WithID(1, r.Doc(2)), bson.NewBuilder(nil)
		for name, v := range doc.All() {
			if read[name] {
				part.Add(name, v)
			}
		}
		want, _ := p.Apply(nil, doc)
		if got, _ := p.Apply(nil, part.Doc()); !bytes.Equal(got, want) {
			t.Fatalf("%v reads more of %v than %v", c, doc, paths)
		}
	}
}

func TestResultIsBounded(t *testing.T) {
	p, _, err := compile(bson.MustJSON(`{"addFields": {"a.copy": "$text"}}`))
	if err != nil {
		t.Fatal(err)
	}
	_, err = p.Apply(nil, bson.D("a", make([]any, 100_000), "text", strings.Repeat("x", 8<<20)))
	if errcode.Of(err) != errcode.BSONObjectTooLarge {
		t.Errorf("got %v", err)
	}
}

func FuzzCompile(f *testing.F) {
	bsontest.Fuzz(f, "testdata/projections.jsonl", "find", func(t *testing.T, spec, doc bson.Doc) {
		for _, kind := range []string{"find", "project", "addFields"} {
			p, _, err := compile(bson.D(kind, spec))
			if err != nil {
				continue
			}
			if result, err := p.Apply(nil, doc); err == nil {
				if _, err := bson.Validate(result); err != nil {
					t.Errorf("%s %v of %v: %v", kind, spec, doc, err)
				}
			}
		}
	})
}
