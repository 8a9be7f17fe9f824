package schema

import (
	"bytes"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// nestedAll compiles the values of an array or an object as schemas.
func (s *Schema) nestedAll(name string, operand bson.Value) ([]*Schema, error) {
	var all []*Schema
	for _, spec := range operand.Doc().All() {
		nested, err := s.nested(name, spec)
		if err != nil {
			return nil, err
		}
		all = append(all, nested)
	}
	return all, nil
}

// combination compiles allOf, anyOf and oneOf.
func (s *Schema) combination(name string, operand bson.Value) (check, error) {
	schemas, err := s.nestedAll(name, operand)
	if err == nil && len(schemas) == 0 {
		err = errcode.New(errcode.BadValue, "$jsonSchema keyword '%s' needs at least one schema", name)
	}
	return func(r *run, v bson.Value) bson.Doc {
		var failed []bson.Doc
		var passed []any
		for i, schema := range schemas {
			switch failures := r.failures(schema, v); {
			case failures != nil:
				failed = append(failed, r.entry(schema, "index", i, failures))
			case name == "anyOf":
				return nil
			case name == "oneOf":
				passed = append(passed, i)
			}
		}
		switch len(passed) {
		case 0:
			return r.listed("schemasNotSatisfied", failed)
		case 1:
			return nil
		}
		return r.because("reason", "more than one subschema matched", "matchingSchemaIndexes", passed)
	}, err
}

// entry describes the failures of one of several schemas, which label and which name.
func (r *run) entry(s *Schema, label string, which any, failures []bson.Doc) bson.Doc {
	if !r.explains {
		return bson.Empty
	}
	return s.annotated(bson.D(label, which), "details", failures)
}

func (s *Schema) not(name string, operand bson.Value) (check, error) {
	negated, err := s.nested(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		if r.failures(negated, v) != nil {
			return nil
		}
		return r.because("reason", "child expression matched")
	}, err
}

func (s *Schema) enum(name string, operand bson.Value) (check, error) {
	allowed := map[string]bool{}
	for _, v := range operand.Doc().All() {
		allowed[string(appendUnorderedKey(nil, v))] = true
	}
	if len(allowed) == 0 || len(allowed) < operand.Doc().Len() {
		return nil, failedToParse(name, "needs at least one value, and none twice")
	}
	var key []byte
	return simple(bson.D(name, operand), "value was not found in enum", func(_ *run, v bson.Value) bool {
		key = appendUnorderedKey(key[:0], v)
		return allowed[string(key)]
	}), nil
}

// appendUnorderedKey appends bytes that are the same for values that are equal but for the
// order of their objects' fields.
func appendUnorderedKey(dst []byte, v bson.Value) []byte {
	if !v.IsContainer() {
		return bson.AppendKey(dst, v, nil)
	}
	var fields [][]byte
	for name, field := range v.Doc().All() {
		fields = append(fields, appendUnorderedKey(bson.AppendKey(nil, bson.String(name), nil), field))
	}
	if v.Type == bson.TypeDoc {
		slices.SortFunc(fields, bytes.Compare)
	}
	dst = append(dst, bson.KeyPrefix(v.Type))
	for _, field := range fields {
		dst = append(dst, field...)
	}
	return append(dst, 0)
}
