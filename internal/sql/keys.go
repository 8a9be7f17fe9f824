//go:build gms_pure_go

package sql

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/keyenc"
)

// keyWriter appends bytes that sort as SQL sorts a value, and are the same just when SQL calls two values equal.
type keyWriter func(ctx *gms.Context, dst []byte, value any) ([]byte, error)

// The first byte of a key, in order. Those of JSON's types follow MySQL's order.
const (
	keyNull byte = iota
	keyJSONNull
	keyNegative
	keyZero
	keyPositive
	keyNotFinite
	keyString
	keyObject
	keyArray
	keyFalse
	keyTrue
	keyTime
)

func appendKey(ctx *gms.Context, dst []byte, write keyWriter, value any) ([]byte, error) {
	if value == nil {
		return append(dst, keyNull), nil
	}
	return write(ctx, dst, value)
}

func keyWriterFor(typ gms.Type) keyWriter {
	typ = resultType(typ)
	switch t := typ.(type) {
	case gms.StringType:
		return textKeyWriter(t)
	case gms.DatetimeType:
		return func(ctx *gms.Context, dst []byte, value any) (_ []byte, err error) {
			if _, ok := value.(time.Time); !ok {
				if value, _, err = typ.Convert(ctx, value); err != nil {
					return nil, err
				}
			}
			return appendAnyKey(ctx, dst, value)
		}
	}
	numeric := types.IsNumber(typ) || types.IsEnum(typ) || types.IsSet(typ) || types.IsTimespan(typ)
	float, json := types.IsFloat(typ), types.IsJSON(typ)
	return func(ctx *gms.Context, dst []byte, value any) (_ []byte, err error) {
		// An expression's values need not be of its type.
		_, isText := value.(string)
		_, isFloat := value.(float64)
		if isText && (numeric || json) || float && !isFloat {
			if value, _, err = typ.Convert(ctx, value); err != nil && !gms.ErrTruncatedIncorrect.Is(err) {
				return nil, err
			}
		}
		if float {
			if narrow, ok := value.(float32); ok {
				value = float64(narrow)
			}
			return keyenc.AppendFloat64(append(dst, keyZero), value.(float64)+0), nil
		}
		return appendAnyKey(ctx, dst, value)
	}
}

func textKeyWriter(typ gms.StringType) keyWriter {
	var weigh gms.CollationSorter
	if !bytewise(typ.Collation()) {
		weigh = typ.Collation().Sorter()
	}
	return func(ctx *gms.Context, dst []byte, value any) (_ []byte, err error) {
		text, ok := value.(string)
		if !ok {
			raw, ok := value.([]byte)
			if !ok {
				if raw, err = appendText(ctx, nil, types.LongText, value); err != nil {
					return nil, err
				}
			}
			text = string(raw)
		}
		if dst = append(dst, keyString); weigh == nil {
			return keyenc.AppendString(dst, text), nil
		}
		for _, r := range text {
			dst = binary.BigEndian.AppendUint32(append(dst, 1), uint32(weigh(r))^1<<31)
		}
		return append(dst, 0), nil
	}
}

func appendAnyKey(ctx *gms.Context, dst []byte, value any) (_ []byte, err error) {
	var digits [32]byte
	switch v := value.(type) {
	case nil:
		return append(dst, keyJSONNull), nil
	case string:
		return keyenc.AppendString(append(dst, keyString), v), nil
	case time.Time:
		return keyenc.AppendInt64(append(dst, keyTime), v.UnixMicro()), nil
	case types.Timespan:
		value = int64(v)
	case uint64:
		return appendNumberKey(dst, false, strconv.AppendUint(digits[:0], v, 10), 0), nil
	case float32:
		return appendAnyKey(ctx, dst, float64(v))
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return keyenc.AppendFloat64(append(dst, keyNotFinite), v), nil
		}
		return appendAnyKey(ctx, dst, types.DecimalFromFloat64(v))
	case *apd.Decimal:
		if v.Form != apd.Finite {
			return keyenc.AppendString(append(dst, keyNotFinite), v.String()), nil
		}
		return appendNumberKey(dst, v.Negative, v.Coeff.Append(digits[:0], 10), int(v.Exponent)), nil
	case gms.JSONWrapper:
		if value, err = v.ToInterface(ctx); err != nil {
			return nil, err
		}
		return appendJSONKey(ctx, dst, value)
	}
	if n, ok := wholeNumber(value); ok {
		return appendNumberKey(dst, n < 0, bytes.TrimPrefix(strconv.AppendInt(digits[:0], n, 10), []byte("-")), 0), nil
	}
	return keyenc.AppendString(append(dst, keyString), fmt.Sprint(value)), nil
}

// appendNumberKey appends digits times ten to a power, so that numbers of all types sort together.
func appendNumberKey(dst []byte, negative bool, digits []byte, exponent int) []byte {
	magnitude := len(digits) + exponent
	if digits = bytes.TrimRight(digits, "0"); len(digits) == 0 {
		return append(dst, keyZero)
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, keyPositive), uint32(magnitude)^1<<31)
	if dst = append(append(dst, digits...), 0); negative {
		dst[start] = keyNegative
		keyenc.Invert(dst[start+1:])
	}
	return dst
}

func appendJSONKey(ctx *gms.Context, dst []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case bool:
		if v {
			return append(dst, keyTrue), nil
		}
		return append(dst, keyFalse), nil
	case []any:
		dst = append(dst, keyArray)
		for _, element := range v {
			if dst, err = appendJSONKey(ctx, dst, element); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		dst = append(dst, keyObject)
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if dst, err = appendJSONKey(ctx, keyenc.AppendString(append(dst, keyString), name), v[name]); err != nil {
				return nil, err
			}
		}
	default:
		return appendAnyKey(ctx, dst, value)
	}
	return append(dst, keyNull), nil
}

// keyMaker makes the key of a row from some expressions.
type keyMaker struct {
	writers    []keyWriter
	descending []bool
}

func newKeyMaker(ctx *gms.Context, expressions []gms.Expression) keyMaker {
	k := keyMaker{descending: make([]bool, len(expressions))}
	for _, e := range expressions {
		k.writers = append(k.writers, keyWriterFor(e.Type(ctx)))
	}
	return k
}

// appendTo takes the expressions that the maker was made for, or copies of them.
func (k keyMaker) appendTo(ctx *gms.Context, dst []byte, expressions []gms.Expression, row gms.Row) ([]byte, error) {
	for i, write := range k.writers {
		start := len(dst)
		value, err := expressions[i].Eval(ctx, row)
		if err == nil {
			dst, err = appendKey(ctx, dst, write, value)
		}
		if err != nil {
			return nil, err
		}
		if k.descending[i] {
			keyenc.Invert(dst[start:])
		}
	}
	return dst, nil
}
