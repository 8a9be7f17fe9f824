package update

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func tooDeep() error {
	return errcode.New(errcode.Overflow, "Document exceeds maximum nesting depth of %d", bson.MaxStoredDepth)
}

func tooLarge() error {
	return errcode.New(errcode.BSONObjectTooLarge, "Resulting document after update is larger than %d", bson.MaxDocBytes)
}

func changedID(path string) error {
	return errcode.New(errcode.ImmutableField, "Performing an update on the path '%s' would modify the immutable field '_id'", path)
}

// checkSize gives a document that is just too large one code, and one that is far too large
// another, as MongoDB does.
func checkSize(size int, code errcode.Code, what string) error {
	switch {
	case size > bson.MaxInternalDocBytes:
		return tooLarge()
	case size > bson.MaxDocBytes:
		return errcode.New(code, "%s is larger than %d", what, bson.MaxDocBytes)
	}
	return nil
}

// replacementID returns the _id of a document whose content is replaced. The new content may
// repeat the old _id, even as a number of another type.
func replacementID(old, given bson.Value, inserting bool) (bson.Value, error) {
	switch {
	case given.IsMissing():
		return old, nil
	case inserting && given.Type == bson.TypeArray:
		return given, errcode.New(errcode.NotSingleValueField, "the (immutable) field '_id' cannot be an array")
	}
	if err := checkID(given); err != nil {
		return given, err
	}
	if !old.IsMissing() && bson.Compare(old, given, nil) != 0 {
		return given, errcode.New(errcode.ImmutableField,
			"After applying the update, the (immutable) field '_id' was found to have been altered to _id: %v", given)
	}
	return given, nil
}

func checkID(id bson.Value) error {
	switch id.Type {
	case bson.TypeArray, bson.TypeRegex, bson.TypeUndefined:
		return errcode.New(errcode.InvalidIdField, "The '_id' value cannot be of type %v", id.Type)
	}
	return checkDollarFieldsWithin(id)
}

func checkDollarFieldsWithin(v bson.Value) error {
	if !v.IsContainer() {
		return nil
	}
	for _, field := range v.Doc().All() {
		if err := checkDollarFieldsWithin(field); err != nil {
			return err
		}
	}
	return checkDollarFields(v.Doc())
}

// checkDollarFields refuses a name in doc's top level that starts with $, unless it is part
// of a DBRef: a string $ref, then $id, then perhaps a string $db.
func checkDollarFields(doc bson.Doc) error {
	previous, valid := "", true
	for name, v := range doc.All() {
		switch {
		case previous == "$ref" || name == "$id":
			valid = valid && previous == "$ref" && name == "$id"
		case name == "$ref" || name == "$db":
			valid = valid && v.Type == bson.TypeString && (name == "$ref" || previous == "$id")
		case valid && strings.HasPrefix(name, "$"):
			return errcode.New(errcode.DollarPrefixedFieldName, "The dollar ($) prefixed field '%s' is not valid for storage", name)
		}
		previous = name
	}
	if !valid || previous == "$ref" {
		return errcode.New(errcode.InvalidDBRef, "a DBRef is a string $ref, then $id, then perhaps a string $db")
	}
	return nil
}
