//go:build gms_pure_go

package sql

import (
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
