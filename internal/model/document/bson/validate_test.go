package bson_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
)

// checkReadable reads every part of a valid document, and builds it again from those parts.
func checkReadable(t *testing.T, doc bson.Doc) {
	b := bson.NewBuilder(nil)
	for name, v := range doc.All() {
		b.Add(name, v)
		if key := bson.AppendKey(nil, v, nil); bson.KeyLen(key, 0) != len(key) || bson.Compare(v, v.Clone(), nil) != 0 {
			t.Fatalf("%v has a key of the wrong length or differs from its clone", v)
		}
		if v.IsContainer() {
			checkReadable(t, v.Doc())
		}
	}
	if rebuilt := b.Doc(); !bytes.Equal(rebuilt, doc) || doc.String() == "" {
		t.Fatalf("% x was rebuilt as % x", []byte(doc), []byte(rebuilt))
	}
}

func FuzzValidate(f *testing.F) {
	r := bsontest.New(1)
	for range 50 {
		f.Add([]byte(r.Doc(3)))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if doc, err := bson.Validate(b); err == nil {
			checkReadable(t, doc)
		}
	})
}

func TestValidateDamagedDocuments(t *testing.T) {
	r := bsontest.New(2)
	for range 5000 {
		doc := r.Doc(3)
		if _, err := bson.Validate(doc); err != nil {
			t.Fatalf("%v: %v", doc, err)
		}
		if _, err := bson.Validate(doc[:r.IntN(len(doc))]); !errors.Is(err, bson.ErrInvalid) {
			t.Fatalf("a part of %v gave %v", doc, err)
		}
		doc[r.IntN(len(doc))] = bsontest.Pick(r, 0, 0xFF, byte(r.IntN(20)))
		if damaged, err := bson.Validate(doc); err == nil {
			checkReadable(t, damaged)
		}
	}
}

func TestValidateDepth(t *testing.T) {
	doc := bson.Empty
	for range bson.MaxDepth {
		doc = bson.D("a", doc)
	}
	if _, err := bson.Validate(doc); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := bson.Validate(bson.D("a", doc)); !errors.Is(err, bson.ErrTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
}
