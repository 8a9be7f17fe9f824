package schema

import (
	"iter"
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// TypeSet is the types that a schema's bsonType or a filter's $type names.
type TypeSet uint64

// bit places the types that BSON numbers below 32 by their numbers, and the two others above them.
func bit(t bson.Type) TypeSet {
	if t >= bson.TypeMaxKey {
		return 1 << (32 + t>>7)
	}
	return 1 << t
}

// Has reports whether t is in the set.
func (s TypeSet) Has(t bson.Type) bool { return s&bit(t) != 0 }

// All yields the types in the order of their numbers, MinKey's being -1.
func (s TypeSet) All() iter.Seq[bson.Type] {
	return func(yield func(bson.Type) bool) {
		for n := -1; n <= math.MaxInt8; n++ {
			if t := bson.Type(n); t.Rank() != 0 && s.Has(t) && !yield(t) {
				return
			}
		}
	}
}

// Add adds a type by its alias or its number. The alias "number" stands for four types.
func (s *TypeSet) Add(name bson.Value) error {
	switch {
	case name.Type == bson.TypeString && name.Text() == "number":
		*s |= bit(bson.TypeInt32) | bit(bson.TypeInt64) | bit(bson.TypeDouble) | bit(bson.TypeDecimal)
	case name.Type == bson.TypeString:
		t, ok := bson.TypeByName(name.Text())
		if !ok {
			return errcode.New(errcode.BadValue, "Unknown type name alias: %s", name.Text())
		}
		*s |= bit(t)
	case name.IsNumber():
		n, ok := name.ExactInt()
		if !ok || n == 0 || n < -1 || n > math.MaxInt8 || bson.Type(n).Rank() == 0 {
			return errcode.New(errcode.BadValue, "Invalid numerical type code: %v", name)
		}
		*s |= bit(bson.Type(n))
	default:
		return errcode.New(errcode.TypeMismatch, "a type is named by a number or a string, not by %v", name)
	}
	return nil
}
