package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/regex"
)

// property finds the first value at a name that MongoDB reads as a dotted path.
func (r *run) property(object bson.Value, path string) bson.Value {
	if r.err = cmp.Or(r.err, r.env.Step()); r.err != nil || object.Type != bson.TypeDoc {
		return bson.Missing
	}
	name, rest, more := strings.Cut(path, ".")
	v := object.Doc().Get(name)
	switch {
	case !more:
		return v
	case v.Type != bson.TypeArray:
		return r.property(v, rest)
	}
	for _, element := range v.Doc().All() {
		if found := r.property(element, rest); !found.IsMissing() {
			return found
		}
	}
	return v.Doc().Lookup(rest)
}

func (r *run) missing(object bson.Value, paths []string) (missing []string) {
	for _, path := range paths {
		if r.property(object, path).IsMissing() {
			missing = append(missing, path)
		}
	}
	return missing
}

func names(object bson.Value) (all []string) {
	for name := range object.Doc().All() {
		all = append(all, name)
	}
	return all
}

func (s *Schema) properties(name string, operand bson.Value) (check, error) {
	paths := names(operand)
	schemas, err := s.nestedAll(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		var failed []bson.Doc
		for i, path := range paths {
			if property := r.property(v, path); !property.IsMissing() {
				if failures := r.failures(schemas[i], property); failures != nil {
					failed = append(failed, r.entry(schemas[i], "propertyName", path, failures))
				}
			}
		}
		return r.listed("propertiesNotSatisfied", failed)
	}, err
}

// propertyPatterns compiles the names in patternProperties.
func (s *Schema) propertyPatterns() (patterns []*regex.Regex, err error) {
	for pattern := range s.spec.Get("patternProperties").Doc().All() {
		re, err := regex.Compile(pattern, "")
		if err != nil {
			return nil, errcode.New(errcode.BadValue, "$jsonSchema keyword 'patternProperties': %v", err)
		}
		patterns = append(patterns, re)
	}
	return patterns, nil
}

func (s *Schema) patternProperties(name string, operand bson.Value) (check, error) {
	sources := names(operand)
	patterns, patternErr := s.propertyPatterns()
	schemas, err := s.nestedAll(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		var failed []bson.Doc
		for i, pattern := range patterns {
			for name, property := range v.Doc().All() {
				if r.err != nil || !r.matches(pattern, name) {
					continue
				}
				if failures := r.failures(schemas[i], property); failures != nil {
					failed = append(failed, schemas[i].annotated(bson.D("propertyName", name), "regexMatched", sources[i], "details", failures))
					break
				}
			}
		}
		return r.listed("details", failed)
	}, cmp.Or(err, patternErr)
}

// additionalProperties is about the fields that neither properties nor patternProperties covers.
func (s *Schema) additionalProperties(name string, operand bson.Value) (check, error) {
	if operand.Type == bson.TypeBool && operand.Bool() {
		return nil, nil
	}
	declared := slices.Sorted(slices.Values(names(s.spec.Get("properties"))))
	patterns, err := s.propertyPatterns()
	isAdditional := func(r *run, name string) bool {
		_, found := slices.BinarySearch(declared, name)
		return !found && !slices.ContainsFunc(patterns, func(re *regex.Regex) bool { return r.matches(re, name) })
	}
	if operand.Type == bson.TypeBool {
		return func(r *run, v bson.Value) bson.Doc {
			var additional []string
			for name := range v.Doc().All() {
				if isAdditional(r, name) {
					additional = append(additional, name)
				}
			}
			if additional == nil {
				return nil
			}
			return r.because("specifiedAs", bson.D(name, operand), "additionalProperties", additional)
		}, err
	}
	each, nestedErr := s.nested(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		for name, property := range v.Doc().All() {
			if !isAdditional(r, name) {
				continue
			}
			if failures := r.failures(each, property); failures != nil {
				return r.because("reason", "at least one additional property did not match the subschema",
					"failingProperty", name, "details", failures)
			}
		}
		return nil
	}, cmp.Or(err, nestedErr)
}

func (s *Schema) required(name string, operand bson.Value) (check, error) {
	paths, err := distinctStrings(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		missing := r.missing(v, paths)
		if missing == nil {
			return nil
		}
		slices.Sort(missing)
		return r.because("specifiedAs", bson.D(name, operand), "missingProperties", missing)
	}, err
}

func (s *Schema) propertyCount(name string, operand bson.Value) (check, error) {
	within, err := countLimit(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		if within(v.Doc().Len()) {
			return nil
		}
		return r.because("specifiedAs", bson.D(name, operand), "reason", "specified number of properties was not satisfied",
			"numberOfProperties", v.Doc().Len())
	}, err
}

// dependency is what the presence of one field demands: other fields, or a schema.
type dependency struct {
	path   string
	fields []string
	schema *Schema
}

func (s *Schema) dependencies(name string, operand bson.Value) (check, error) {
	var all []dependency
	for path, demand := range operand.Doc().All() {
		d := dependency{path: path}
		var err error
		if demand.Type == bson.TypeArray {
			d.fields, err = distinctStrings(name, demand)
		} else {
			d.schema, err = s.nested(name, demand)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	return func(r *run, v bson.Value) bson.Doc {
		var failed []bson.Doc
		for _, d := range all {
			if failure := d.check(r, v); failure != nil {
				failed = append(failed, failure)
			}
		}
		return r.listed("failingDependencies", failed)
	}, nil
}

func (d dependency) check(r *run, v bson.Value) bson.Doc {
	if r.property(v, d.path).IsMissing() {
		return nil
	}
	if d.schema != nil {
		if failures := r.failures(d.schema, v); failures != nil {
			return r.entry(d.schema, "conditionalProperty", d.path, failures)
		}
	} else if missing := r.missing(v, d.fields); missing != nil {
		return r.because("conditionalProperty", d.path, "missingProperties", missing)
	}
	return nil
}
