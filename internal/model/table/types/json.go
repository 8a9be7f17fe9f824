package types

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// maxJSONKeyDepth bounds maps within the keys of maps, since each level escapes the one inside it again.
const maxJSONKeyDepth = 4

// AppendJSONString appends s as a JSON string, with Cassandra's choice of escapes.
func AppendJSONString(dst, s []byte) []byte {
	dst = append(dst, '"')
	for _, b := range s {
		if b >= ' ' && b != '"' && b != '\\' {
			dst = append(dst, b)
		} else if i := strings.IndexByte("\"\\\b\f\n\r\t", b); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, b)
		}
	}
	return append(dst, '"')
}

// AppendJSON appends v as SELECT JSON gives it. Since a map's key is JSON within a string, call CheckJSON first
// on a type that a client chose.
func (t *Type) AppendJSON(dst, v []byte) []byte {
	switch {
	case v == nil:
		return append(dst, "null"...)
	case t.IsString():
		return AppendJSONString(dst, v)
	case len(v) == 0 && t.IsNative() && t.Kind != KindBlob:
		return append(dst, `""`...)
	}
	switch t.Kind {
	case KindFloat, KindDouble:
		if f := Float64(v); math.IsNaN(f) || math.IsInf(f, 0) {
			return append(dst, "null"...)
		}
	case KindTimestamp:
		return append(appendTimestamp(append(dst, '"'), Int64(v), ' '), '"')
	case KindBlob, KindUUID, KindTimeUUID, KindInet, KindDate, KindTime, KindDuration:
		return append(t.AppendText(append(dst, '"'), v), '"')
	case KindList, KindSet, KindTuple, KindVector:
		return t.appendParts(dst, v, "[]", nil, (*Type).AppendJSON)
	case KindMap:
		return t.appendParts(dst, v, "{}", (*Type).appendJSONKey, (*Type).AppendJSON)
	case KindUser:
		return t.appendFields(dst, v, AppendJSONString, (*Type).AppendJSON)
	}
	return t.AppendText(dst, v)
}

func (t *Type) appendJSONKey(dst, v []byte) []byte {
	start := len(dst)
	if dst = t.AppendJSON(dst, v); dst[start] == '"' {
		return dst
	}
	return AppendJSONString(dst[:start], bytes.Clone(dst[start:]))
}

// CheckJSON refuses a type whose values would grow out of all proportion as JSON.
func (t *Type) CheckJSON() error {
	if t.keyDepth() > maxJSONKeyDepth {
		return cqlerr.Invalid("Maps may be nested at most %d deep in the keys of maps", maxJSONKeyDepth)
	}
	return nil
}

func (t *Type) keyDepth() int {
	depth := 0
	for i, e := range t.Elems {
		d := e.keyDepth()
		if t.Kind == KindMap && i == 0 {
			d++
		}
		depth = max(depth, d)
	}
	return depth
}

// DecodeJSON decodes text for FromJSON. Like Cassandra, it ignores whatever follows the first value.
func DecodeJSON(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, cqlerr.Invalid("Error decoding JSON string: %v", err)
	}
	return value, nil
}

// JSONName returns the column or field that a JSON key names: it is in lower case, unless it holds double quotes.
func JSONName(key string) string {
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		return strings.ReplaceAll(key[1:len(key)-1], `""`, `"`)
	}
	return strings.ToLower(key)
}

// FromJSON converts what DecodeJSON returned, or a part of it, to a value of t.
func (t *Type) FromJSON(value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case string:
		return t.fromJSONString(value)
	case bool:
		if t.Kind == KindBoolean {
			return BoolValue(value), nil
		}
	case json.Number:
		if t.IsNumber() || t.Kind == KindTimestamp {
			return t.fromJSONNumber(string(value))
		}
	case []any:
		if t.Kind == KindList || t.Kind == KindSet || t.Kind == KindTuple || t.Kind == KindVector {
			return t.fromJSONParts(value)
		}
	case map[string]any:
		return t.fromJSONObject(value)
	}
	return nil, t.errJSONKind(value)
}

func (t *Type) errJSONKind(value any) error {
	text, _ := json.Marshal(value)
	return cqlerr.Invalid("Expected a value of type %s, but got %.200s", t, text)
}

func (t *Type) fromJSONString(s string) ([]byte, error) {
	switch {
	case t.Kind == KindBlob && !strings.HasPrefix(s, "0x"):
		return nil, cqlerr.Invalid("String representation of blob is missing 0x prefix: %.200s", s)
	case s == "" && t.Kind == KindVarint:
		return nil, cqlerr.Invalid("Value '' is not a valid representation of a %s value", t)
	case t.IsNative():
		return t.Parse(s)
	}
	// The key of a map can only be a string, so any value may come as JSON within one.
	value, err := DecodeJSON([]byte(s))
	if err != nil {
		return nil, err
	}
	if _, again := value.(string); again || value == nil {
		return nil, t.errJSONKind(value)
	}
	return t.FromJSON(value)
}

// fromJSONNumber follows Cassandra in reading a number with a fraction or exponent as a double, even for a decimal.
func (t *Type) fromJSONNumber(s string) ([]byte, error) {
	if isInteger(s) {
		return t.Parse(s)
	}
	f, _ := strconv.ParseFloat(s, 64)
	switch t.Kind {
	case KindFloat:
		return FloatValue(float32(f)), nil
	case KindDouble, KindDecimal:
		return t.Parse(string(appendFloat(nil, f, 64)))
	}
	return nil, t.errJSONKind(json.Number(s))
}

func (t *Type) fromJSONObject(object map[string]any) ([]byte, error) {
	var values []any
	keys := slices.Sorted(maps.Keys(object))
	switch t.Kind {
	case KindMap:
		for _, key := range keys {
			values = append(values, key, object[key])
		}
	case KindUser:
		values = make([]any, len(t.Fields))
		for _, key := range keys {
			i := t.FieldIndex(JSONName(key))
			if i < 0 {
				return nil, cqlerr.Invalid("Unknown field '%s' in value of user defined type %s", JSONName(key), t.Name)
			}
			values[i] = object[key]
		}
	default:
		return nil, t.errJSONKind(object)
	}
	return t.fromJSONParts(values)
}

func (t *Type) fromJSONParts(values []any) ([]byte, error) {
	switch {
	case t.Kind == KindTuple && len(values) > len(t.Elems):
		return nil, cqlerr.Invalid("Tuple contains extra items (expected %d)", len(t.Elems))
	case t.Kind == KindTuple && len(values) < len(t.Elems):
		return nil, cqlerr.Invalid("Tuple is missing items (expected %d)", len(t.Elems))
	case t.Kind == KindVector && len(values) != t.Size:
		return nil, cqlerr.Invalid("List had incorrect size: expected %d but given %d", t.Size, len(values))
	}
	parts := make([][]byte, len(values))
	for i, value := range values {
		if value == nil && t.Kind != KindTuple && t.Kind != KindUser {
			return nil, cqlerr.Invalid("Invalid null element in %s", t.Kind)
		}
		var err error
		if parts[i], err = t.PartType(i).FromJSON(value); err != nil {
			return nil, err
		}
	}
	return t.Build(parts)
}
