//go:build gms_pure_go

package amend

import (
	"context"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
)

// anyText is a type of text whose strings need not be UTF-8. The library's own would refuse such a string, cut it
// short, or take two for equal.
type anyText struct{ collatedText }

type collatedText interface {
	sql.StringType
	sql.TypeWithCollation
}

// AnyText returns a type that is a text type in all but that its strings may be any bytes, and compare as those.
func AnyText(text sql.StringType) sql.Type { return anyText{text.(collatedText)} }

// IsAnyText reports whether [AnyText] made a type.
func IsAnyText(t sql.Type) bool {
	_, is := t.(anyText)
	return is
}

var longAnyText = AnyText(types.CreateLongText(sql.Collation_utf8mb4_0900_bin))

func (t anyText) Convert(ctx context.Context, v any) (any, sql.ConvertInRange, error) {
	if _, is := v.(string); is || v == nil {
		return v, sql.InRange, nil
	}
	text, err := types.ConvertToString(ctx, v, types.LongBlob, nil)
	return text, sql.InRange, err
}

func (t anyText) Compare(ctx context.Context, a, b any) (order int, err error) {
	if hasNulls, order := types.CompareNulls(a, b); hasNulls {
		return order, nil
	}
	if a, _, err = t.Convert(ctx, a); err != nil {
		return 0, err
	}
	if b, _, err = t.Convert(ctx, b); err != nil {
		return 0, err
	}
	return strings.Compare(a.(string), b.(string)), nil
}

func (t anyText) SQL(ctx *sql.Context, dest []byte, v any) (sqltypes.Value, error) {
	v, _, err := t.Convert(ctx, v)
	if err != nil || v == nil {
		return sqltypes.NULL, err
	}
	return sqltypes.MakeTrusted(t.Type(), append(dest, v.(string)...)[len(dest):]), nil
}

func (anyText) Equals(other sql.Type) bool { return IsAnyText(other) }

func (anyText) Promote() sql.Type { return longAnyText }

// The library takes a type that is not its own for text only if it has the methods of a system variable's.
var _ sql.SystemVariableType = anyText{}

func (t anyText) UnderlyingType() sql.Type { return t.collatedText }

func (anyText) EncodeValue(v any) (string, error) {
	return types.ConvertToString(context.Background(), v, types.LongBlob, nil)
}

func (anyText) DecodeValue(text string) (any, error) { return text, nil }
