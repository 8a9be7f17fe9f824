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

	"github.com/steledb/stele/internal/sql/source"
)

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
