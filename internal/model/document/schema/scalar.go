package schema

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/model/document/regex"
)

func (r *run) matches(re *regex.Regex, s string) bool {
	found, err := re.Match(r.env, s)
	r.err = cmp.Or(r.err, err)
	return found
}

func (s *Schema) pattern(name string, operand bson.Value) (check, error) {
	re, err := regex.Compile(operand.Text(), "")
	return simple(bson.D(name, operand), "regular expression did not match", func(r *run, v bson.Value) bool {
		return r.matches(re, v.Text())
	}), err
}

// countLimit compiles the operand of a keyword that starts with "min" or "max".
func countLimit(name string, operand bson.Value) (within func(count int) bool, err error) {
	limit, ok := operand.ExactInt()
	if !ok || limit < 0 {
		return nil, failedToParse(name, "needs a whole number that is not negative")
	}
	if strings.HasPrefix(name, "min") {
		return func(count int) bool { return int64(count) >= limit }, nil
	}
	return func(count int) bool { return int64(count) <= limit }, nil
}

func (s *Schema) length(name string, operand bson.Value) (check, error) {
	within, err := countLimit(name, operand)
	return simple(bson.D(name, operand), "specified string length was not satisfied", func(_ *run, v bson.Value) bool {
		return within(utf8.RuneCountInString(v.Text()))
	}), err
}

func (s *Schema) multipleOf(name string, operand bson.Value) (check, error) {
	if !operand.IsNaN() && bson.Compare(operand, bson.Int32(0), nil) <= 0 {
		return nil, failedToParse(name, "needs a positive number")
	}
	divisor := number.AsDecimal(operand) // in decimal, 0.3 is a multiple of 0.1
	return simple(bson.D(name, operand), "considered value is not a multiple of the specified value", func(_ *run, v bson.Value) bool {
		return !number.Remainder(number.AsDecimal(v), divisor).Truthy()
	}), nil
}

// exclusiveKeywords pairs each bound with the keyword that makes it strict.
var exclusiveKeywords = map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}

func (s *Schema) bound(name string, limit bson.Value) (check, error) {
	exclusive := s.spec.Get(exclusiveKeywords[name])
	inside := 1
	if name == "maximum" {
		inside = -1
	}
	return simple(bson.D(name, limit, exclusiveKeywords[name], exclusive), "comparison failed", func(_ *run, v bson.Value) bool {
		order := bson.Compare(v, limit, nil)
		return v.IsNaN() == limit.IsNaN() && (order == inside || order == 0 && !exclusive.Truthy())
	}), nil
}

func (s *Schema) exclusive(name string, _ bson.Value) (check, error) {
	if bound := strings.ToLower(strings.TrimPrefix(name, "exclusive")); s.spec.Get(bound).IsMissing() {
		return nil, failedToParse(name, "needs '"+bound+"' beside it")
	}
	return nil, nil
}

// jsonTypes gives the alias in BSON of each type in JSON.
var jsonTypes = map[string]string{
	"object": "object", "array": "array", "string": "string", "number": "number", "boolean": "bool", "null": "null",
}

func (s *Schema) ofType(name string, operand bson.Value) (check, error) {
	if name == "type" && !s.spec.Get("bsonType").IsMissing() {
		return nil, failedToParse(name, "cannot stand beside 'bsonType'")
	}
	list := operand
	if list.Type != bson.TypeArray {
		list = bson.ArrayOf(operand)
	}
	aliases, err := distinctStrings(name, list)
	if err != nil {
		return nil, err
	}
	var types TypeSet
	for _, alias := range aliases {
		switch {
		case alias == "integer":
			return nil, failedToParse(name, "does not support 'integer'")
		case name == "type" && jsonTypes[alias] == "":
			return nil, errcode.New(errcode.BadValue, "Unknown type name alias: %s", alias)
		case name == "type":
			alias = jsonTypes[alias]
		}
		if err := types.Add(bson.String(alias)); err != nil {
			return nil, err
		}
	}
	return func(r *run, v bson.Value) bson.Doc {
		if types.Has(v.Type) {
			return nil
		}
		return r.because("specifiedAs", bson.D(name, operand), "reason", "type did not match",
			"consideredValue", v, "consideredType", v.Type.String())
	}, nil
}

// distinctStrings reads an array of one or more strings, none given twice.
func distinctStrings(name string, array bson.Value) ([]string, error) {
	var all []string
	for _, v := range array.Doc().All() {
		if v.Type != bson.TypeString {
			return nil, typeMismatch(name, "strings")
		}
		all = append(all, v.Text())
	}
	if len(all) == 0 || len(slices.Compact(slices.Sorted(slices.Values(all)))) < len(all) {
		return nil, failedToParse(name, "needs at least one string, and none twice")
	}
	return all, nil
}
