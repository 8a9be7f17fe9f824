package load

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/extjson"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

// maxRowBytes keeps a statement within what the server and the driver take.
const maxRowBytes = 48 << 20

func createTable(name client.Name, columns []rows.Column, key []string) (string, error) {
	if len(columns) == 0 {
		return "", errors.New("the input has no record to take the new table's columns from")
	}
	var keyNames []string
	for _, part := range key {
		at := rows.Find(columns, part)
		if at < 0 {
			return "", fmt.Errorf("--key: the input has no column %q", part)
		}
		keyNames = append(keyNames, client.Quote(rows.ColumnName(columns[at].Name)))
	}
	var parts []string
	for _, c := range columns {
		parts = append(parts, client.Quote(rows.ColumnName(c.Name))+" "+sqlType(c))
	}
	if len(key) > 0 {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(keyNames, ", ")+")")
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", name.SQL(), strings.Join(parts, ", ")), nil
}

// sqlType leaves room for what a later import may bring.
func sqlType(c rows.Column) string {
	switch c.Kind {
	case rows.Bool:
		return "BOOLEAN"
	case rows.Int:
		return "BIGINT"
	case rows.Float:
		return "DOUBLE"
	case rows.Decimal:
		if c.Whole+c.Scale == 0 {
			return "DECIMAL(65,30)"
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", max(38, c.Whole+c.Scale), c.Scale)
	case rows.Date:
		return "DATE"
	case rows.DateTime:
		return "DATETIME(6)"
	case rows.JSON:
		return "JSON"
	case rows.ObjectID:
		return "CHAR(24)"
	case rows.Bytes:
		return "LONGBLOB"
	}
	return "LONGTEXT"
}

// appendLiteral refuses a value that the server would round to fit its column.
func (t *table) appendLiteral(dst []byte, v bson.Value, c rows.Column) ([]byte, error) {
	v, err := t.converter.Convert(v, c)
	if err != nil || v.Type == bson.TypeNull {
		return append(dst, "NULL"...), err
	}
	if v.Type == extjson.Verbatim {
		return appendQuoted(dst, []byte(v.Text())), nil
	}
	if c.Kind == rows.JSON {
		text, err := v.AppendJSON(nil, false)
		return appendQuoted(dst, text), err
	}
	switch v.Type {
	case bson.TypeBinary:
		_, data := v.Binary()
		return append(hex.AppendEncode(append(dst, "x'"...), data), '\''), nil
	case bson.TypeDouble:
		if f := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			return dst, fmt.Errorf("column %q: SQL has no number %v; in CSV --null makes it NULL, and --type can make a new column text", c.Name, f)
		}
	}
	text, err := records.AppendText(nil, v)
	if err != nil {
		return dst, err
	}
	scale := 0
	switch c.Kind {
	case rows.Text:
		return appendQuoted(dst, text), nil
	case rows.Date, rows.DateTime:
		m, ok := rows.ParseTime(text, rows.DayFirst)
		if !ok {
			return dst, fmt.Errorf("column %q cannot hold %s", c.Name, text)
		}
		layout := map[rows.Kind]string{rows.Date: "'2006-01-02'", rows.DateTime: "'2006-01-02 15:04:05.999999'"}[c.Kind]
		dst, scale = m.Time.AppendFormat(dst, layout), m.Scale
	case rows.Decimal:
		_, fraction, _ := bytes.Cut(text, []byte("."))
		dst, scale = append(dst, text...), len(bytes.TrimRight(fraction, "0"))
	default:
		dst = append(dst, text...)
	}
	if scale > c.Scale {
		err = fmt.Errorf("column %q keeps %d digits after the point, so it would round %s", c.Name, c.Scale, text)
	}
	return dst, err
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for _, c := range text {
		switch c {
		case '\'', '\\':
			dst = append(dst, c, c)
		case 0:
			dst = append(dst, `\0`...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '\'')
}
