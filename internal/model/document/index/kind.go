package index

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Kind is the type of an index or of one of its fields, as a key pattern spells it.
type Kind string

// The kinds of index.
const (
	Ordered  Kind = ""
	Hashed   Kind = "hashed"
	Wildcard Kind = "wildcard"
	Text     Kind = "text"
)

// kind is what sets one kind of index apart.
type kind struct {
	// normalize checks the options that concern this kind, and fills in their defaults.
	normalize func(*draft) error
	open      func(*Index) (deriver, error)
	collates  bool // it accepts a collation
	covers    bool // its entries can rebuild the Ordered fields
	single    bool // a collection may have only one
}

// kinds has a row for each kind of index, whose code is in a file of its own.
var kinds = map[Kind]kind{
	Ordered:  {collates: true, covers: true},
	Hashed:   {normalize: normalizeHashed, open: openHashed, collates: true, covers: true},
	Wildcard: {normalize: normalizeWildcard, open: openWildcard, collates: true},
	Text:     {normalize: normalizeText, open: openText, single: true},
	NGram:    {},
	Plane:    {normalize: normalizePlane, open: openPlane, covers: true},
	Sphere:   {normalize: normalizeSphere, open: openSphere, collates: true, covers: true},
}

// deriver makes the keys of the fields that are not Ordered.
type deriver interface {
	// derive calls out.offer for each key that such a field has in doc. A document for which
	// some such field is offered nothing is left out of the index.
	derive(doc bson.Doc, out *Entries) error
}

// maxFields is the most fields that MongoDB allows in a key pattern.
const maxFields = 32

func cannotCreate(format string, args ...any) error {
	return errcode.New(errcode.CannotCreateIndex, format, args...)
}

// parseKey checks a key pattern, and returns its fields and the kind of index that it makes.
func parseKey(key bson.Doc) ([]Field, Kind, error) {
	if n := key.Len(); n == 0 {
		return nil, "", cannotCreate("Index keys cannot be empty.")
	} else if n > maxFields {
		return nil, "", errcode.New(13103, "too many compound keys: an index takes at most %d", maxFields)
	}
	var fields []Field
	whole := Ordered
	for path, v := range key.All() {
		field, err := parseField(path, v)
		if err != nil {
			return nil, "", err
		}
		if field.Kind != Ordered {
			if whole != Ordered && whole != field.Kind {
				return nil, "", cannotCreate("an index cannot be both %s and %s", whole, field.Kind)
			}
			whole = field.Kind
		}
		fields = append(fields, field)
	}
	return fields, whole, nil
}

func parseField(path string, v bson.Value) (Field, error) {
	field := Field{Path: path}
	switch {
	case v.Type == bson.TypeString:
		field.Kind = Kind(v.Text())
		if field.Kind == "columnstore" && isWildcardPath(path) {
			return field, errcode.Unsupported("the columnstore index")
		}
		if field.Kind == Wildcard && !isWildcardPath(path) {
			return field, errcode.New(7246202, "a wildcard index is written {'$**': 1}, not with the word 'wildcard'")
		}
		if _, known := kinds[field.Kind]; !known || field.Kind == Ordered || field.Kind == Wildcard {
			return field, cannotCreate("Unknown index plugin '%s'", field.Kind)
		}
	case !v.IsNumber() || v.IsNaN() || v.AsDouble() == 0:
		return field, cannotCreate("a key pattern takes positive numbers, negative numbers and strings, not %s", v)
	default:
		field.Descending = v.AsDouble() < 0
		if isWildcardPath(path) {
			field.Kind = Wildcard
		}
	}
	return field, checkPath(field)
}

func checkPath(f Field) error {
	if f.Path == termField && f.Kind != Text {
		return cannotCreate("the field name '_fts' is kept for text indexes")
	}
	names := strings.SplitN(f.Path, ".", bson.MaxDepth+1)
	if len(names) > bson.MaxDepth {
		return errcode.New(errcode.Overflow, "an indexed path may have at most %d names", bson.MaxDepth)
	}
	for i, name := range names {
		switch {
		case name == "":
			return cannotCreate("Index keys cannot contain an empty field.")
		case name[0] != '$':
		case i > 0 && (name == "$id" || name == "$ref" || name == "$db"):
		case name == anyPath && i == len(names)-1 && (f.Kind == Wildcard || f.Kind == Text):
		default:
			return cannotCreate("Index key contains an illegal field name: %q starts with '$'", name)
		}
	}
	return nil
}
