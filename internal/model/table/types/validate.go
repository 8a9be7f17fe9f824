package types

import (
	"math"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// MaxNumberBytes bounds a varint or decimal, since the time to print or multiply one grows faster than its size.
const MaxNumberBytes = 64 << 10

// wrongWidth holds the message for a value of the wrong length.
var wrongWidth = [...]string{
	KindBigint:    "Expected 8 or 0 byte long (%d)",
	KindBoolean:   "Expected 1 or 0 byte value (%d)",
	KindCounter:   "Expected 8 or 0 byte long (%d)",
	KindDate:      "Expected 4 byte long for date (%d)",
	KindDouble:    "Expected 8 or 0 byte value for a double (%d)",
	KindFloat:     "Expected 4 or 0 byte value for a float (%d)",
	KindInt:       "Expected 4 or 0 byte int (%d)",
	KindSmallint:  "Expected 2 bytes for a smallint (%d)",
	KindTime:      "Expected 8 byte long for time (%d)",
	KindTimestamp: "Expected 8 or 0 byte long for date (%d)",
	KindTimeUUID:  "UUID should be 16 or 0 bytes (%d)",
	KindTinyint:   "Expected 1 byte for a tinyint (%d)",
	KindUUID:      "UUID should be 16 or 0 bytes (%d)",
}

// AllowsEmpty reports whether the value of no bytes is valid.
func (t *Type) AllowsEmpty() bool {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindDate, KindTime, KindDuration, KindList, KindSet, KindMap, KindVector:
		return false
	}
	return true
}

// Validate returns an invalid-request error unless v is null or a value of t.
func (t *Type) Validate(v []byte) error {
	if v == nil || len(v) == 0 && t.AllowsEmpty() {
		return nil
	}
	if w := t.Width(); w != 0 && len(v) != w {
		return cqlerr.Invalid(wrongWidth[t.Kind], len(v))
	}
	switch t.Kind {
	case KindASCII:
		for _, b := range v {
			if b >= utf8.RuneSelf {
				return cqlerr.Invalid("Invalid byte for ascii: %d", int8(b))
			}
		}
	case KindText:
		if !utf8.Valid(v) {
			return cqlerr.Invalid("String didn't validate.")
		}
	case KindTimeUUID:
		if v[6]>>4 != 1 {
			return cqlerr.Invalid("Invalid version for TimeUUID type.")
		}
	case KindInet:
		if len(v) != 4 && len(v) != 16 {
			return cqlerr.Invalid("Expected 4 or 16 byte inetaddress; got %.64x", v)
		}
	case KindVarint, KindDecimal:
		if t.Kind == KindDecimal && len(v) < 4 {
			return cqlerr.Invalid("Expected 0 or at least 4 bytes (%d)", len(v))
		}
		if len(v) > MaxNumberBytes {
			return errNumberSize()
		}
	case KindDuration:
		return validateDuration(v)
	case KindList, KindSet, KindMap:
		return t.validateCollection(v)
	case KindTuple, KindUser:
		return t.validateFields(v)
	case KindVector:
		return t.validateVector(v)
	}
	return nil
}

func errNumberSize() error {
	return cqlerr.Invalid("A varint or decimal may take at most %d bytes", MaxNumberBytes)
}

func validateDuration(v []byte) error {
	months, days, nanos, ok := DurationParts(v)
	switch {
	case len(v) < 3:
		return cqlerr.Invalid("Expected at least 3 bytes for a duration (%d)", len(v))
	case !ok:
		return cqlerr.Invalid("Not enough bytes to read a duration")
	case months < math.MinInt32 || months > math.MaxInt32:
		return cqlerr.Invalid("The duration months must be a 32 bits integer but was: %d", months)
	case days < math.MinInt32 || days > math.MaxInt32:
		return cqlerr.Invalid("The duration days must be a 32 bits integer but was: %d", days)
	case min(months, days, nanos) < 0 && max(months, days, nanos) > 0:
		return cqlerr.Invalid("The duration months, days and nanoseconds must be all of the same sign (%d, %d, %d)",
			months, days, nanos)
	}
	return nil
}

func (t *Type) validateCollection(v []byte) error {
	if len(v) < 4 || Count(v) < 0 {
		return cqlerr.Invalid("Not enough bytes to read a %s", t.Kind)
	}
	p := t.Parts(v)
	for i := range Count(v) * len(t.Elems) {
		part, ok := p.Next()
		if !ok {
			return cqlerr.Invalid("Not enough bytes to read a %s", t.Kind)
		}
		if part == nil {
			return cqlerr.Invalid("Null value read when not allowed: null is not supported inside collections")
		}
		if err := t.PartType(i).Validate(part); err != nil {
			return err
		}
	}
	if p.More() {
		return cqlerr.Invalid("Unexpected extraneous bytes after %s value", t.Kind)
	}
	return nil
}

func (t *Type) validateFields(v []byte) error {
	for i, p := 0, t.Parts(v); p.More(); i++ {
		if i == len(t.Elems) {
			return cqlerr.Invalid("Invalid remaining data after end of %s value: expected %d values, but got more", t.Kind, i)
		}
		part, ok := p.Next()
		if !ok {
			return cqlerr.Invalid("Not enough bytes to read %dth component", i)
		}
		if err := t.Elems[i].Validate(part); err != nil {
			return err
		}
	}
	return nil
}

func (t *Type) validateVector(v []byte) error {
	if len(v) == 0 {
		return cqlerr.Invalid("Invalid empty vector value")
	}
	p := t.Parts(v)
	for range t.Size {
		part, ok := p.Next()
		if !ok {
			return cqlerr.Invalid("Not enough bytes to read a %s", t)
		}
		if err := t.Elems[0].Validate(part); err != nil {
			return err
		}
	}
	if p.More() {
		return cqlerr.Invalid("Unexpected %d extraneous bytes after %s value", len(p.rest), t)
	}
	return nil
}
