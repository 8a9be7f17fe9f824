//go:build gms_pure_go

package sql

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/steledb/stele/internal/sql/amend"
	"github.com/steledb/stele/internal/sql/source"
)

// typeOfKind returns the type of a column that SQL did not define.
func typeOfKind(c source.Column) gms.Type {
	switch c.Kind {
	case source.Bytes:
		return types.LongBlob
	case source.Bool:
		return types.Boolean
	case source.Int:
		return byBits(c.Bits, types.Int8, types.Int16, types.Int32, types.Int64)
	case source.Uint:
		return byBits(c.Bits, types.Uint8, types.Uint16, types.Uint32, types.Uint64)
	case source.Float:
		return byBits(c.Bits, types.Float32, types.Float32, types.Float32, types.Float64)
	case source.Decimal:
		return types.InternalDecimalType
	case source.Date:
		return types.Date
	case source.DateTime:
		return types.MustCreateDatetimeType(sqltypes.Datetime, min(c.Digits, types.MaxDatetimePrecision))
	case source.Time:
		return types.Time
	case source.JSON:
		return types.JSON
	}
	if c.AnyBytes {
		return amend.AnyText(types.LongText)
	}
	return types.LongText
}

func byBits(bits int, of8, of16, of32, of64 gms.Type) gms.Type {
	switch {
	case bits == 0 || bits > 32:
		return of64
	case bits > 16:
		return of32
	case bits > 8:
		return of16
	}
	return of8
}

// kindOfType says how a source is to keep the values of a type.
func kindOfType(typ gms.Type) (source.Column, error) {
	whole := func(bits int) (source.Column, error) {
		if types.IsUnsigned(typ) || types.IsBit(typ) {
			return source.Column{Kind: source.Uint, Bits: bits}, nil
		}
		return source.Column{Kind: source.Int, Bits: bits}, nil
	}
	switch typ.Type() {
	case sqltypes.Int8, sqltypes.Uint8:
		return whole(8)
	case sqltypes.Int16, sqltypes.Uint16, sqltypes.Year:
		return whole(16)
	case sqltypes.Int24, sqltypes.Uint24, sqltypes.Int32, sqltypes.Uint32:
		return whole(32)
	case sqltypes.Int64, sqltypes.Uint64, sqltypes.Bit:
		return whole(0)
	case sqltypes.Float32:
		return source.Column{Kind: source.Float, Bits: 32}, nil
	case sqltypes.Float64:
		return source.Column{Kind: source.Float}, nil
	case sqltypes.Decimal:
		return source.Column{Kind: source.Decimal}, nil
	case sqltypes.Date:
		return source.Column{Kind: source.Date}, nil
	case sqltypes.Datetime, sqltypes.Timestamp:
		return source.Column{Kind: source.DateTime, Digits: typ.(gms.DatetimeType).Precision()}, nil
	case sqltypes.Time:
		return source.Column{Kind: source.Time, Digits: types.MaxDatetimePrecision}, nil
	case sqltypes.TypeJSON:
		return source.Column{Kind: source.JSON}, nil
	case sqltypes.Binary, sqltypes.VarBinary, sqltypes.Blob:
		return source.Column{Kind: source.Bytes}, nil
	case sqltypes.Char, sqltypes.VarChar, sqltypes.Text, sqltypes.Enum, sqltypes.Set:
		return source.Column{Kind: source.Text}, nil
	}
	return source.Column{}, unsupported("columns of the type %s", typ)
}

func withDefaultCollation(typ gms.Type) (gms.Type, error) {
	if collated, ok := typ.(gms.TypeWithCollation); ok && collated.Collation() == gms.Collation_Unspecified {
		return collated.WithNewCollation(gms.Collation_Default)
	}
	return typ, nil
}

// bytewise reports whether a collation compares text as its UTF-8 bytes, as the sources do.
func bytewise(collation gms.CollationID) bool {
	return collation == gms.Collation_utf8mb4_0900_bin || collation == gms.Collation_utf8mb4_bin ||
		collation == gms.Collation_binary || collation == gms.Collation_Unspecified
}

// comparesAsStored reports whether SQL orders a column's values as its source does.
func (c *column) comparesAsStored() bool {
	if text, ok := c.typ.(gms.StringType); ok {
		return bytewise(text.Collation())
	}
	switch c.typ.Type() {
	case sqltypes.Enum, sqltypes.Set, sqltypes.Year, sqltypes.Bit:
		return false
	}
	// SQL does not see a time's nanoseconds.
	return c.Kind != source.JSON && c.Digits <= types.MaxDatetimePrecision
}

func narrow[From, To int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](v source.Value) any {
	return To(v.(From))
}

func valueReader(kind source.Kind, typ gms.Type) func(source.Value) any {
	switch kind {
	case source.Bool:
		return func(v source.Value) any {
			if v.(bool) {
				return int8(1)
			}
			return int8(0)
		}
	case source.Time:
		return func(v source.Value) any { return types.Timespan(v.(time.Duration).Microseconds()) }
	case source.JSON:
		return func(v source.Value) any { return jsonText(v.(source.JSONText)) }
	}
	switch typ.Type() {
	case sqltypes.Int8:
		return narrow[int64, int8]
	case sqltypes.Int16, sqltypes.Year:
		return narrow[int64, int16]
	case sqltypes.Int24, sqltypes.Int32:
		return narrow[int64, int32]
	case sqltypes.Uint8:
		return narrow[uint64, uint8]
	case sqltypes.Uint16:
		return narrow[uint64, uint16]
	case sqltypes.Uint24, sqltypes.Uint32:
		return narrow[uint64, uint32]
	case sqltypes.Float32:
		return narrow[float64, float32]
	case sqltypes.Enum, sqltypes.Set:
		return func(v source.Value) any {
			if member, _, err := typ.Convert(context.Background(), v); err == nil {
				return member
			}
			return typ.Zero() // another protocol wrote what the type lacks
		}
	}
	return nil
}

// wholeNumber returns the value of any type of integer, if an int64 holds it.
func wholeNumber(value any) (int64, bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case int32:
		return int64(v), true
	case int16:
		return int64(v), true
	case int8:
		return int64(v), true
	case int:
		return int64(v), true
	case uint64:
		return int64(v), v <= math.MaxInt64
	case uint32:
		return int64(v), true
	case uint16:
		return int64(v), true
	case uint8:
		return int64(v), true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// store turns a value that has the column's type into the source's.
func (c *column) store(ctx *gms.Context, value any) (source.Value, error) {
	if value == nil {
		return nil, nil
	}
	n, whole := wholeNumber(value)
	switch c.Kind {
	case source.Int:
		if whole {
			return n, nil
		}
	case source.Uint:
		if _, wide := value.(uint64); wide || whole {
			return uint64(n), nil
		}
	case source.Bool:
		if whole && (n == 0 || n == 1) {
			return n == 1, nil
		}
		return nil, failf(codeOutOfRange, "Out of range value for column '%s', which is true or false", c.Name)
	case source.JSON:
		// A column that SQL defined is kept in MySQL's normal form. In others the order of members may matter.
		if text, ok := value.(jsonText); ok && c.declared.Type == "" {
			return source.JSONText(text), nil
		}
		if document, ok := value.(gms.JSONWrapper); ok {
			text, err := types.JsonToMySqlString(ctx, document)
			return source.JSONText(text), err
		}
	case source.Text:
		if whole { // the member of an ENUM or a SET
			text, err := appendText(ctx, nil, c.typ, value)
			return string(text), err
		}
		if text, ok := value.(string); ok && c.typ.Type() == sqltypes.Char {
			return strings.TrimRight(text, " "), nil
		}
	}
	switch v := value.(type) {
	case float32:
		return float64(v), nil
	case types.Timespan:
		return v.AsTimeDuration(), nil
	case time.Time:
		return v.UTC(), nil
	case string, []byte, float64, *apd.Decimal:
		return value, nil
	}
	return nil, fmt.Errorf("%w: a %T for column %s", source.ErrBadValue, value, c.Name)
}

// compareStored orders two of a source's values of one kind.
func compareStored(a, b source.Value) int {
	switch x := a.(type) {
	case string:
		return cmp.Compare(x, b.(string))
	case []byte:
		return bytes.Compare(x, b.([]byte))
	case uint64:
		return cmp.Compare(x, b.(uint64))
	case float64:
		return cmp.Compare(x, b.(float64))
	case *apd.Decimal:
		return x.Cmp(b.(*apd.Decimal))
	case time.Time:
		return x.Compare(b.(time.Time))
	case time.Duration:
		return cmp.Compare(x, b.(time.Duration))
	}
	x, _ := wholeNumber(a)
	y, _ := wholeNumber(b)
	return cmp.Compare(x, y)
}

// slotBytes is what any value costs, besides what it points to.
const slotBytes = 32

// sizeOfJSON counts a part as often as the document has it. One that is too deep to be read back is too large for any use.
func sizeOfJSON(value any, depth int) (size int) {
	const deepest, memberBytes = 10_000, 8
	if depth > deepest {
		return math.MaxInt32
	}
	switch v := value.(type) {
	case string:
		size = len(v)
	case []any:
		for _, element := range v {
			size += sizeOfJSON(element, depth+1)
		}
	case map[string]any:
		for name, member := range v {
			size += len(name) + sizeOfJSON(member, depth+1)
		}
	case types.JSONDocument:
		return sizeOfJSON(v.Val, depth)
	}
	return size + memberBytes
}

// sizeOf estimates the memory of some values.
func sizeOf(values ...any) (size int) {
	const unknownBytes = 256
	for _, value := range values {
		switch v := value.(type) {
		case string:
			size += len(v)
		case source.JSONText:
			size += len(v)
		case []byte:
			size += len(v)
		case jsonText:
			size += len(v)
		case *origin:
			size += sizeOf(v.row...)
		case types.JSONDocument:
			size += sizeOfJSON(v.Val, 0)
		case gms.JSONWrapper:
			size += unknownBytes
		}
	}
	return size + slotBytes*len(values)
}
