// Package order turns a sort specification into keys that compare as bytes.
//   - A missing field sorts as null, and an empty array below that.
//   - A document with arrays along its sort paths has several candidate keys, as it would
//     in an index, and sorts by the one that comes first.
package order

import (
	"math"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
)

// maxFields is the most fields that MongoDB sorts by.
const maxFields = 32

// The values of [Field.Meta].
const (
	TextScore   = "textScore"
	GeoDistance = "geoNearDistance"
	Random      = "randVal"
)

// Field is one part of a sort. If Meta is set, Path is only a label.
type Field struct {
	Path       string
	Descending bool
	Meta       string
}

// Sort is a compiled sort specification.
type Sort struct {
	Fields []Field

	env       *eval.Env
	cursors   []cursor // a stack, with one frame of len(Fields) for each array being walked
	candidate []byte
	best      []byte
}

// Compile checks a specification such as {a: 1, "b.c": -1}.
func Compile(spec bson.Doc, env *eval.Env) (*Sort, error) {
	s := &Sort{env: env}
	for path, v := range spec.All() {
		field, err := compileField(strings.Clone(path), v)
		if err != nil {
			return nil, err
		}
		for _, earlier := range s.Fields {
			if earlier.Path == path && earlier.Meta == "" && field.Meta == "" {
				return nil, errcode.New(7472500, "$sort names the field %q more than once", path)
			}
		}
		if s.Fields = append(s.Fields, field); len(s.Fields) > maxFields {
			return nil, errcode.New(13103, "too many compound keys: a sort takes at most %d", maxFields)
		}
	}
	return s, nil
}

func compileField(path string, v bson.Value) (Field, error) {
	if v.Type == bson.TypeDoc {
		meta, err := compileMeta(v.Doc())
		return Field{Path: path, Descending: true, Meta: meta}, err
	}
	if !v.IsNumber() {
		return Field{}, errcode.New(15974, "Illegal key in $sort specification: %s: %v", path, v)
	}
	direction := v.AsInt()
	if v.Type == bson.TypeDecimal {
		direction = int64(math.RoundToEven(v.AsDouble()))
	}
	if direction != 1 && direction != -1 {
		return Field{}, errcode.New(15975, "$sort key ordering must be 1 (for ascending) or -1 (for descending)")
	}
	return Field{Path: path, Descending: direction < 0}, expr.CheckPath(path)
}

func compileMeta(spec bson.Doc) (string, error) {
	name, v := spec.First()
	switch {
	case name != "$meta":
		return "", errcode.New(17312, "$meta is the only expression that $sort takes")
	case spec.Len() > 1:
		return "", errcode.New(errcode.FailedToParse, "a $meta sort takes no other field: %v", spec)
	case v.Type == bson.TypeString:
		switch meta := strings.Clone(v.Text()); meta {
		case TextScore, GeoDistance, Random:
			return meta, nil
		case "searchScore", "vectorSearchScore":
			return "", errcode.New(errcode.QueryFeatureNotAllowed, "sorting by %s is not supported by Stele", meta)
		}
	}
	return "", errcode.New(31138, "Illegal $meta sort: %v", spec)
}
