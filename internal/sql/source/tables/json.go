package tables

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// The JSON here is that of CQL's SELECT JSON, except where that loses something: floats that are not finite,
// the digits of decimals, mapped addresses, times past the year 9999, and the letter case of fields' names.

func appendJSON(dst []byte, t *types.Type, value []byte) []byte {
	switch {
	case value == nil || t.IsNative():
		return appendScalar(dst, t, value)
	case t.Kind != types.KindMap && t.Kind != types.KindUser:
		dst = append(dst, '[')
		for i, parts := 0, t.Parts(value); parts.More() || t.Kind == types.KindTuple && i < len(t.Elems); i++ {
			part, _ := parts.Next()
			dst = appendJSON(appendComma(dst, i), t.PartType(i), part)
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for i, parts := 0, t.Parts(value); parts.More() || i < len(t.Fields); i++ {
		part, _ := parts.Next()
		if dst = appendComma(dst, i); t.Kind == types.KindUser {
			dst = appendJSON(append(types.AppendJSONString(dst, []byte(t.Fields[i])), ": "...), t.Elems[i], part)
			continue
		}
		start := len(dst)
		if dst = appendJSON(dst, t.Elems[0], part); dst[start] != '"' {
			dst = types.AppendJSONString(dst[:start], bytes.Clone(dst[start:]))
		}
		part, _ = parts.Next()
		dst = appendJSON(append(dst, ": "...), t.Elems[1], part)
	}
	return append(dst, '}')
}

func appendComma(dst []byte, i int) []byte {
	if i == 0 {
		return dst
	}
	return append(dst, ", "...)
}

// The milliseconds at which the years 1600 and 10000 start. Before the first, CQL's calendar is the Julian one.
const firstWrittenMilli, pastWrittenMilli = -11676096000000, 253402300800000

func appendScalar(dst []byte, t *types.Type, value []byte) []byte {
	if len(value) > 0 {
		switch t {
		case types.Float, types.Double:
			if f := types.Float64(value); !math.IsNaN(f) && !math.IsInf(f, 0) {
				break
			}
			fallthrough
		case types.Inet, types.Duration:
			return append(appendText(append(dst, '"'), t, value), '"')
		case types.Timestamp:
			if millis := types.Int64(value); millis < firstWrittenMilli || millis >= pastWrittenMilli {
				return strconv.AppendInt(dst, millis, 10)
			}
		}
	}
	return t.AppendJSON(dst, value)
}

func parseJSON(t *types.Type, text source.JSONText) ([]byte, error) {
	value, err := types.DecodeJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	return fromJSON(t, value)
}

func fromJSON(t *types.Type, value any) ([]byte, error) {
	switch v := value.(type) {
	case json.Number:
		if t == types.Decimal || t == types.Float || t == types.Double {
			return t.Parse(string(v))
		}
	case string:
		if t == types.Inet || t == types.Varint {
			return parseText(t, v)
		}
	case []any:
		if t.Kind == types.KindList || t.Kind == types.KindSet ||
			t.Kind == types.KindTuple && len(v) == len(t.Elems) || t.Kind == types.KindVector && len(v) == t.Size {
			return fromParts(t, v)
		}
	case map[string]any:
		if t.Kind == types.KindMap {
			return fromEntries(t, v)
		}
		if t.Kind == types.KindUser {
			return fromFields(t, v)
		}
	}
	return t.FromJSON(value)
}

func fromParts(t *types.Type, values []any) (_ []byte, err error) {
	parts := make([][]byte, len(values))
	for i, value := range values {
		if parts[i], err = fromJSON(t.PartType(i), value); err != nil {
			return nil, err
		}
	}
	return t.Build(parts)
}

func fromEntries(t *types.Type, object map[string]any) (_ []byte, err error) {
	var values []any
	for _, name := range slices.Sorted(maps.Keys(object)) {
		var key any = name
		if !t.Elems[0].IsNative() {
			if key, err = types.DecodeJSON([]byte(name)); err != nil {
				return nil, err
			}
		}
		values = append(values, key, object[name])
	}
	return fromParts(t, values)
}

func fromFields(t *types.Type, object map[string]any) ([]byte, error) {
	values := make([]any, len(t.Fields))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		i := t.FieldIndex(name)
		if i < 0 {
			i = slices.IndexFunc(t.Fields, func(field string) bool { return strings.EqualFold(field, name) })
		}
		if i < 0 {
			return nil, fmt.Errorf("type %s has no field %.100q", t.Name, name)
		}
		values[i] = object[name]
	}
	return fromParts(t, values)
}
