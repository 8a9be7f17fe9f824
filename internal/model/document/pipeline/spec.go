package pipeline

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
)

// object returns the argument of a stage that takes an object, and fails with code otherwise.
func (s *stage) object(code errcode.Code) (bson.Doc, error) {
	if s.spec.Type != bson.TypeDoc {
		return nil, errcode.New(code, "the %s specification must be an object, but found %s", s.name, s.spec.Type)
	}
	return s.spec.Doc(), nil
}

// option is a field that a specification may have.
type option struct {
	name string
	// kind is the type that it must have, or TypeMissing for any. Null stands for a typed option left out.
	kind     bson.Type
	required bool
	value    *bson.Value
}

// readOptions fills in options from spec, with the codes that MongoDB's generated parsers give.
func readOptions(owner string, spec bson.Doc, options ...option) error {
	for name, v := range spec.All() {
		i := slices.IndexFunc(options, func(o option) bool { return o.name == name })
		if i < 0 {
			return errcode.New(errcode.IDLUnknownField, "BSON field '%s.%s' is an unknown field.", owner, name)
		}
		switch o := options[i]; {
		case !o.value.IsMissing():
			return errcode.New(errcode.IDLDuplicateField, "BSON field '%s.%s' is a duplicate field", owner, name)
		case o.kind == bson.TypeMissing || o.kind == v.Type:
			*o.value = v
		case !v.IsNullish():
			return errcode.New(errcode.TypeMismatch, "BSON field '%s.%s' is the wrong type '%s', expected type '%s'", owner, name, v.Type, o.kind)
		}
	}
	for _, o := range options {
		if o.required && o.value.IsMissing() {
			return errcode.New(errcode.IDLFailedToParse, "BSON field '%s.%s' is missing but a required field", owner, o.name)
		}
	}
	return nil
}

// options is readOptions for the argument of a stage, which fails with code if it is no object.
func (s *stage) options(code errcode.Code, options ...option) error {
	spec, err := s.object(code)
	if err != nil {
		return err
	}
	return readOptions(s.name, spec, options...)
}

// only fails with code if spec has a field that is not among names.
func (s *stage) only(code errcode.Code, names ...string) error {
	for name := range s.spec.Doc().All() {
		if !slices.Contains(names, name) {
			return errcode.New(code, "unrecognized option to %s: %s", s.name, name)
		}
	}
	return nil
}

// expect fails with code if the stage's option called name is there and fails test.
func (s *stage) expect(name string, code errcode.Code, wanted string, test func(bson.Value) bool) error {
	if v := s.spec.Doc().Get(name); !v.IsMissing() && !test(v) {
		return errcode.New(code, "the '%s' option of %s must be %s, but found %v", name, s.name, wanted, v)
	}
	return nil
}

func isString(v bson.Value) bool { return v.Type == bson.TypeString }
func isObject(v bson.Value) bool { return v.Type == bson.TypeDoc }
func isArray(v bson.Value) bool  { return v.Type == bson.TypeArray }
func isBool(v bson.Value) bool   { return v.Type == bson.TypeBool }

func isInteger(v bson.Value) bool {
	_, ok := v.ExactInt()
	return ok
}

func isNotNegative(v bson.Value) bool { return bson.Compare(v, bson.Int32(0), nil) >= 0 }

// isOperator reports whether v is an object such as {$add: ...}.
func isOperator(v bson.Value) bool {
	if !isObject(v) {
		return false
	}
	name, _ := v.Doc().First()
	return strings.HasPrefix(name, "$")
}

func isPathOrOperator(v bson.Value) bool {
	return isOperator(v) || isString(v) && strings.HasPrefix(v.Text(), "$")
}

// paths returns the field paths in an array, which may be missing.
func paths(owner string, array bson.Value) ([]string, error) {
	var list []string
	for _, v := range array.Doc().All() {
		if !isString(v) {
			return nil, errcode.New(errcode.TypeMismatch, "the elements of %s must be strings, but found %s", owner, v.Type)
		}
		if err := expr.CheckPath(v.Text()); err != nil {
			return nil, err
		}
		list = append(list, v.Text())
	}
	return list, nil
}

// checkPaths checks those of values that are not missing as field paths.
func checkPaths(values ...bson.Value) error {
	for _, v := range values {
		if !v.IsMissing() {
			if err := expr.CheckPath(v.Text()); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkFieldName refuses what cannot name one field of a result.
func checkFieldName(name string) error {
	if strings.Contains(name, ".") {
		return errcode.New(16412, "FieldPath field names may not contain '.': %q", name)
	}
	if name == "" {
		return errcode.New(15998, "FieldPath field names may not be empty strings.")
	}
	return expr.CheckPath(name)
}
