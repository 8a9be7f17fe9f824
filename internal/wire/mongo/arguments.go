package mongo

import (
	"math"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// rule says what a field of a command may hold: a bit for each BSON type, and the flags below.
type rule uint32

const (
	isString    rule = 1 << bson.TypeString
	isDoc       rule = 1 << bson.TypeDoc
	isArray     rule = 1 << bson.TypeArray
	isBinary    rule = 1 << bson.TypeBinary
	isBool      rule = 1 << bson.TypeBool
	isLong      rule = 1 << bson.TypeInt64
	isTimestamp rule = 1 << bson.TypeTimestamp
	isNumber    rule = 1<<bson.TypeDouble | 1<<bson.TypeInt32 | isLong | 1<<bson.TypeDecimal
	// isFlag is a bool, or a number that stands for one.
	isFlag = isBool | isNumber
	// isCount is a number that is not negative.
	isCount    = isNumber | notNegative
	isAnything = otherTypes<<1 - 1

	otherTypes rule = 1 << 20 // minKey and maxKey
)

const (
	required rule = otherTypes << (iota + 1)
	// notNull makes null a wrong type. Otherwise it is the same as leaving the field out.
	notNull
	notNegative
	// unrounded keeps a decimal as it came.
	unrounded
	// refused marks an option that Stele does not have.
	refused
)

func (r rule) allows(t bson.Type) bool { return r&min(1<<min(t, 31), otherTypes) != 0 }

func (r rule) String() string {
	var names []string
	for t := bson.TypeDouble; t <= bson.TypeDecimal; t++ {
		if r.allows(t) {
			names = append(names, t.String())
		}
	}
	return strings.Join(names, ", ")
}

// schema gives the fields of a command, or of a document within one.
type schema struct {
	rules    map[string]rule
	required []string
	// open ignores fields that it does not know.
	open bool
}

func newSchema(rules map[string]rule) *schema {
	s := &schema{rules: rules}
	for name, r := range rules {
		if r&required != 0 {
			s.required = append(s.required, name)
		}
	}
	return s
}

// arguments is the fields that a document has, once they are known to obey a schema.
// Few are ever present, so finding one is a short scan.
type arguments []argument

type argument struct {
	name  string
	value bson.Value
}

// parse appends d's fields to a. Path names d in messages.
func (s *schema) parse(a arguments, path string, d bson.Doc) (arguments, error) {
	for name, v := range d.All() {
		var err error
		if a, err = s.add(a, path, name, v); err != nil {
			return a, err
		}
	}
	return a, s.checkRequired(a, path)
}

func (s *schema) add(a arguments, path, name string, v bson.Value) (arguments, error) {
	r, known := s.rules[name]
	if v.Type == bson.TypeDecimal && r&(isBool|unrounded) == 0 && r.allows(v.Type) {
		v = bson.Int64(bson.Double(math.RoundToEven(v.AsDouble())).AsInt()) // as MongoDB reads a whole number
	}
	switch {
	case !known && s.open:
		return a, nil
	case !known:
		return a, errcode.New(errcode.IDLUnknownField, "BSON field '%s.%.100s' is an unknown field.", path, name)
	case a.has(name):
		return a, errcode.New(errcode.IDLDuplicateField, "BSON field '%s.%s' is a duplicate field", path, name)
	case v.IsNullish() && r&notNull == 0:
		return a, nil
	case !r.allows(v.Type):
		return a, errWrongType(path+"."+name, v, r)
	case r&notNegative != 0 && v.AsInt() < 0:
		return a, errcode.New(errcode.BadValue, "BSON field '%s' value must be >= 0, actual value '%s'", name, v)
	case r&refused != 0 && v.Truthy():
		return a, errcode.Unsupported("the option '" + name + "' of " + path)
	}
	return append(a, argument{name, v}), nil
}

func (s *schema) checkRequired(a arguments, path string) error {
	for _, name := range s.required {
		if !a.has(name) {
			return errMissing(path, name)
		}
	}
	return nil
}

func errMissing(path, name string) error {
	return errcode.New(errcode.IDLFailedToParse, "BSON field '%s.%s' is missing but a required field", path, name)
}

func errWrongType(path string, v bson.Value, want rule) error {
	return errcode.New(errcode.TypeMismatch, "BSON field '%s' is the wrong type '%s', expected types '[%s]'", path, v.Type, want)
}

func (a arguments) get(name string) bson.Value {
	for i := range a {
		if a[i].name == name {
			return a[i].value
		}
	}
	return bson.Missing
}

func (a arguments) has(name string) bool { return !a.get(name).IsMissing() }

// doc returns an object or an array, or nil if it is absent.
func (a arguments) doc(name string) bson.Doc { return a.get(name).Doc() }

func (a arguments) text(name string) string { return a.get(name).Text() }

func (a arguments) int(name string) int64 { return a.intOr(name, 0) }

func (a arguments) intOr(name string, absent int64) int64 {
	if v := a.get(name); !v.IsMissing() {
		return v.AsInt()
	}
	return absent
}

func (a arguments) flag(name string) bool { return a.get(name).Truthy() }

func (a arguments) flagOr(name string, absent bool) bool {
	return a.flag(name) || absent && !a.has(name)
}

// docs returns the elements of an array, which must be objects.
func (a arguments) docs(name string) ([]bson.Doc, error) {
	var docs []bson.Doc
	for i, v := range a.doc(name).All() {
		if v.Type != bson.TypeDoc {
			return nil, errWrongType(name+"."+i, v, isDoc)
		}
		docs = append(docs, v.Doc())
	}
	return docs, nil
}

// only returns those of the arguments that have the given names, as a document.
func (a arguments) only(names ...string) bson.Doc {
	b := bson.NewBuilder(nil)
	for _, name := range names {
		b.Add(name, a.get(name))
	}
	return b.Doc()
}

func (a arguments) all() bson.Doc {
	b := bson.NewBuilder(nil)
	for _, arg := range a {
		b.Add(arg.name, arg.value)
	}
	return b.Doc()
}

// hint returns the name or key pattern of the index to use, or a missing value.
func (a arguments) hint() (bson.Value, error) {
	switch v := a.get("hint"); {
	case v.IsMissing() || v.Type == bson.TypeDoc && v.Doc().IsEmpty():
		return bson.Missing, nil
	case v.Type == bson.TypeDoc || v.Type == bson.TypeString:
		return v, nil
	}
	return bson.Missing, errcode.New(errcode.FailedToParse, "Hint must be a string or an object")
}

func uuidOf(path string, v bson.Value) (id [16]byte, err error) {
	if v.Type != bson.TypeBinary {
		return id, errWrongType(path, v, isBinary)
	}
	subtype, data := v.Binary()
	if subtype != bson.SubtypeUUID {
		return id, errcode.New(errcode.TypeMismatch, "BSON field '%s' is the wrong binData type, expected type 'UUID'", path)
	}
	if len(data) != len(id) {
		return id, errcode.New(errcode.InvalidUUID, "BSON field '%s' must be a UUID of 16 bytes", path)
	}
	return [16]byte(data), nil
}
