//go:build gms_pure_go

package sql

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
)

// Results takes the rows of a statement that has any.
type Results interface {
	// Columns is called before the first row.
	Columns(columns []Column)
	// Row takes values as text, with nil for NULL. They last until it returns.
	Row(values [][]byte) error
	// Retract takes back all that it was given, unless the client has some of it.
	Retract() bool
}

// Column describes a column of a result, in the terms of MySQL's protocol.
type Column struct {
	Database, Table, Name string
	Type, Decimals        byte
	Flags                 uint16
	Length                uint32
	// Text says that the values are characters, and not bytes, numbers or times.
	Text bool
}

const (
	flagNotNull       = 1 << 0
	flagPrimaryKey    = 1 << 1
	flagBlob          = 1 << 4
	flagAutoIncrement = 1 << 9
	// anyDecimals is the number of decimals of a float.
	anyDecimals = 31
)

func describeColumns(ctx *gms.Context, schema gms.Schema) []Column {
	columns := make([]Column, len(schema))
	for i, c := range schema {
		typ := resultType(c.Type)
		code, flags := sqltypes.TypeToMySQL(typ.Type())
		column := Column{
			Database: c.DatabaseSource, Table: c.Source, Name: c.Name, Type: byte(code), Flags: uint16(flags),
			Length: typ.MaxTextResponseByteLength(ctx), Text: types.IsTextOnly(typ) || types.IsEnum(typ) || types.IsSet(typ) || types.IsJSON(typ),
		}
		// The engine calls some expressions not nullable that are, so only a table's columns are trusted.
		if !c.Nullable && c.Source != "" {
			column.Flags |= flagNotNull
		}
		if c.PrimaryKey {
			column.Flags |= flagPrimaryKey
		}
		if c.AutoIncrement {
			column.Flags |= flagAutoIncrement
		}
		switch t := typ.(type) {
		case gms.DecimalType:
			column.Decimals = t.Scale()
		case gms.DatetimeType:
			column.Decimals = byte(t.Precision())
		}
		switch {
		case types.IsFloat(typ):
			column.Decimals = anyDecimals
		case types.IsTimespan(typ):
			column.Decimals = types.MaxDatetimePrecision
		case types.IsTextBlob(typ):
			column.Flags |= flagBlob
		}
		columns[i] = column
	}
	return columns
}

func resultType(typ gms.Type) gms.Type {
	switch t := typ.(type) {
	case gms.SystemVariableType:
		return t.UnderlyingType()
	case nil, gms.DeferredType:
		return types.LongText
	}
	return typ
}

func sendRows(ctx *gms.Context, schema gms.Schema, rows gms.RowIter, out Results) error {
	out, finish := labelled(schema, out)
	out.Columns(describeColumns(ctx, schema))
	values, text := make([][]byte, len(schema)), make([]byte, 0, 256)
	err := each(ctx, rows, func(row gms.Row) (err error) {
		text = text[:0]
		for i, column := range schema {
			if values[i] = nil; row[i] == nil {
				continue
			}
			start := len(text)
			if text, err = appendText(ctx, text, column.Type, row[i]); err != nil {
				return err
			}
			values[i] = text[start:]
		}
		return out.Row(values)
	})
	if err != nil {
		return err
	}
	return finish()
}

// appendText appends a value as MySQL writes it.
func appendText(ctx *gms.Context, dst []byte, typ gms.Type, value any) ([]byte, error) {
	switch v := value.(type) {
	case string:
		if _, ok := typ.(types.StringType); ok {
			return append(dst, v...), nil
		}
	case int64:
		if typ == types.Int64 {
			return strconv.AppendInt(dst, v, 10), nil
		}
	case float64:
		if typ == types.Float64 {
			return appendFloat(dst, v, 64), nil
		}
	case time.Time:
		if t, ok := typ.(gms.DatetimeType); ok && v.Year() > 0 && v.Year() < 1000 { // go-mysql-server does not pad the year
			layout := time.DateTime + ".000000"[:t.Precision()+min(t.Precision(), 1)]
			if types.IsDateType(typ) {
				layout = time.DateOnly
			}
			return v.AppendFormat(dst, layout), nil
		}
	case types.Timespan:
		return append(dst, strings.TrimSuffix(v.String(), ".000000")...), nil // the type does not say how many digits it has
	case float32:
		if typ == types.Float32 {
			return appendFloat(dst, float64(v), 32), nil
		}
	}
	text, err := typ.SQL(ctx, nil, value)
	return append(dst, text.Raw()...), err
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size == 0 || size >= 1e-15 && size < 1e15 {
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return append(dst, bytes.Replace(strconv.AppendFloat(nil, f, 'e', -1, bits), []byte("e+"), []byte("e"), 1)...)
}
