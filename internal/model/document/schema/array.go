package schema

import "github.com/steledb/stele/internal/model/document/bson"

func (s *Schema) itemCount(name string, operand bson.Value) (check, error) {
	within, err := countLimit(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		if within(v.Doc().Len()) {
			return nil
		}
		return r.because("specifiedAs", bson.D(name, operand), "reason", "array did not match specified length",
			"consideredValue", v, "numberOfItems", v.Doc().Len())
	}, err
}

func (s *Schema) uniqueItems(name string, operand bson.Value) (check, error) {
	if !operand.Bool() {
		return nil, nil
	}
	return func(r *run, v bson.Value) bson.Doc {
		seen := map[string]bool{}
		for _, item := range v.Doc().All() {
			key := string(appendUnorderedKey(nil, item))
			if seen[key] {
				return r.because("specifiedAs", bson.D(name, operand), "reason", "found a duplicate item",
					"consideredValue", v, "duplicatedValue", item)
			}
			seen[key] = true
		}
		return nil
	}, nil
}

// items takes one schema for every item, or an array with a schema for each of the first.
func (s *Schema) items(name string, operand bson.Value) (check, error) {
	if operand.Type != bson.TypeArray {
		each, err := s.nested(name, operand)
		return itemsFrom(0, each, "At least one item did not match the sub-schema"), err
	}
	schemas, err := s.nestedAll(name, operand)
	return func(r *run, v bson.Value) bson.Doc {
		var failed []bson.Doc
		items := v.Doc().Fields()
		for i, schema := range schemas {
			_, item := items.Next()
			if item.IsMissing() {
				break
			}
			if failures := r.failures(schema, item); failures != nil {
				failed = append(failed, r.entry(schema, "itemIndex", int64(i), failures))
			}
		}
		return r.listed("details", failed)
	}, err
}

func itemsFrom(start int, each *Schema, reason string) check {
	return func(r *run, v bson.Value) bson.Doc {
		i := -1
		for _, item := range v.Doc().All() {
			if i++; i < start {
				continue
			}
			if failures := r.failures(each, item); failures != nil {
				return r.because("reason", reason, "itemIndex", i, "details", failures)
			}
		}
		return nil
	}
}

// additionalItems is about the items after those that an array of schemas covers.
func (s *Schema) additionalItems(name string, operand bson.Value) (check, error) {
	var each *Schema
	if operand.Type != bson.TypeBool {
		var err error
		if each, err = s.nested(name, operand); err != nil {
			return nil, err
		}
	}
	items := s.spec.Get("items")
	if items.Type != bson.TypeArray || each == nil && operand.Bool() {
		return nil, nil
	}
	covered := items.Doc().Len()
	if each != nil {
		return itemsFrom(covered, each, "At least one additional item did not match the sub-schema"), nil
	}
	return func(r *run, v bson.Value) bson.Doc {
		if v.Doc().Len() <= covered {
			return nil
		}
		return r.because("specifiedAs", bson.D(name, operand), "reason", "found additional items",
			"additionalItems", v.Doc().Values()[covered:])
	}, nil
}
