//go:build gms_pure_go

package sql

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/sql/source"
)

// The types of value in a row that has been spilled. Those rows last only as long as their statement.
const (
	tagNull byte = iota
	tagBool
	tagInt
	tagInt8
	tagInt16
	tagInt32
	tagInt64
	tagUint8
	tagUint16
	tagUint32
	tagUint64
	tagFloat32
	tagFloat64
	tagTimespan
	tagDuration
	tagKept
	tagString
	tagBytes
	tagDecimal
	tagTime
	tagJSON
	tagStoredJSON
	tagOrigin
)

// codec turns rows into bytes and back. A value that it has no form for stays in memory, and is charged for.
type codec struct {
	statement *statement
	kept      []any
	keptBytes int
}

func (c *codec) close() { c.statement.refund(c.keptBytes) }

func appendTagged[T string | []byte](dst []byte, tag byte, b T) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(b))), b...)
}

func (c *codec) appendRow(ctx *gms.Context, dst []byte, row gms.Row) (_ []byte, err error) {
	for _, value := range row {
		if dst, err = c.appendValue(ctx, dst, value); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (c *codec) appendValue(ctx *gms.Context, dst []byte, value any) ([]byte, error) {
	n, _ := wholeNumber(value)
	tag, bits := tagNull, uint64(n)
	switch v := value.(type) {
	case nil:
	case bool:
		tag = tagBool
	case int:
		tag = tagInt
	case int8:
		tag = tagInt8
	case int16:
		tag = tagInt16
	case int32:
		tag = tagInt32
	case int64:
		tag = tagInt64
	case uint8:
		tag = tagUint8
	case uint16:
		tag = tagUint16
	case uint32:
		tag = tagUint32
	case uint64:
		tag = tagUint64
	case float32:
		tag, bits = tagFloat32, uint64(math.Float32bits(v))
	case float64:
		tag, bits = tagFloat64, math.Float64bits(v)
	case types.Timespan:
		tag, bits = tagTimespan, uint64(v)
	case string:
		return appendTagged(dst, tagString, v), nil
	case []byte:
		return appendTagged(dst, tagBytes, v), nil
	case *apd.Decimal:
		return appendTagged(dst, tagDecimal, v.String()), nil
	case time.Time:
		b, err := v.MarshalBinary()
		return appendTagged(dst, tagTime, b), err
	case jsonText:
		return appendTagged(dst, tagJSON, string(v)), nil
	case source.JSONText:
		return appendTagged(dst, tagStoredJSON, string(v)), nil
	case time.Duration:
		tag, bits = tagDuration, uint64(v)
	case *origin:
		inner, err := c.appendRow(ctx, nil, v.row)
		return appendTagged(dst, tagOrigin, inner), err
	case gms.JSONWrapper:
		text, err := types.JsonToMySqlString(ctx, v)
		return appendTagged(dst, tagJSON, text), err
	default:
		size := sizeOf(value)
		tag, bits, c.kept, c.keptBytes = tagKept, uint64(len(c.kept)), append(c.kept, value), c.keptBytes+size
		if err := c.statement.charge(size, "a sort of values that cannot spill"); err != nil {
			return nil, err
		}
	}
	return binary.AppendUvarint(append(dst, tag), bits), nil
}

func (c *codec) readRow(b []byte, width int) (row gms.Row, err error) {
	row = make(gms.Row, 0, width)
	for len(b) > 0 && err == nil {
		tag := b[0]
		n, size := binary.Uvarint(b[1:])
		var value any
		if b = b[1+size:]; tag < tagString {
			value = c.fixedValue(tag, n)
		} else {
			value, err = c.countedValue(tag, b[:n])
			b = b[n:]
		}
		row = append(row, value)
	}
	return row, err
}

func (c *codec) fixedValue(tag byte, n uint64) any {
	switch tag {
	case tagBool:
		return n == 1
	case tagInt:
		return int(n)
	case tagInt8:
		return int8(n)
	case tagInt16:
		return int16(n)
	case tagInt32:
		return int32(n)
	case tagInt64:
		return int64(n)
	case tagUint8:
		return uint8(n)
	case tagUint16:
		return uint16(n)
	case tagUint32:
		return uint32(n)
	case tagUint64:
		return n
	case tagFloat32:
		return math.Float32frombits(uint32(n))
	case tagFloat64:
		return math.Float64frombits(n)
	case tagTimespan:
		return types.Timespan(n)
	case tagDuration:
		return time.Duration(n)
	case tagKept:
		return c.kept[n]
	}
	return nil
}

func (c *codec) countedValue(tag byte, b []byte) (any, error) {
	switch tag {
	case tagBytes:
		return bytes.Clone(b), nil
	case tagDecimal:
		d, _, err := apd.NewFromString(string(b))
		return d, err
	case tagTime:
		var t time.Time
		err := t.UnmarshalBinary(b)
		return t, err
	case tagJSON:
		return jsonText(b), nil
	case tagStoredJSON:
		return source.JSONText(b), nil
	case tagOrigin:
		row, err := c.readRow(b, 0)
		return &origin{row: row}, err
	}
	return string(b), nil
}
