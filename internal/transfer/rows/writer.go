package rows

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"
)

// Format is a kind of file.
type Format string

// The formats.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSONArray Format = "json"
	JSONLines Format = "jsonl"
	Parquet   Format = "parquet"
)

const bufferBytes = 64 << 10

// Writer writes rows. Close ends the file and flushes it, and leaves what it writes to open.
type Writer interface {
	Write(row [][]byte) error
	Close() error
}

// NewWriter returns a writer of a format.
func NewWriter(w io.Writer, format Format, columns []Column) (Writer, error) {
	switch format {
	case CSV:
		return NewDelimited(w, columns, ',', false), nil
	case TSV:
		return NewDelimited(w, columns, '\t', false), nil
	case Parquet:
		return newParquet(w, columns)
	case JSONArray, JSONLines:
		return NewJSON(w, format, columns, false), nil
	}
	return nil, fmt.Errorf("rows cannot be written as %q", format)
}

// List writes JSON values, one on each line, with or without an array around them.
type List struct {
	out          *bufio.Writer
	array, begun bool
}

// NewList takes JSONArray or JSONLines.
func NewList(w io.Writer, format Format) *List {
	return &List{out: bufio.NewWriterSize(w, bufferBytes), array: format == JSONArray}
}

// Add writes a value. A failure is reported by this call or a later one.
func (l *List) Add(value []byte) (err error) {
	if l.array && l.begun {
		_, _ = l.out.WriteString(",\n")
	} else if l.array {
		_, _ = l.out.WriteString("[\n")
	}
	l.begun = true
	if _, err = l.out.Write(value); !l.array {
		err = l.out.WriteByte('\n')
	}
	return err
}

// Close ends the list and flushes it.
func (l *List) Close() error {
	if l.array && l.begun {
		_, _ = l.out.WriteString("\n]\n")
	} else if l.array {
		_, _ = l.out.WriteString("[]\n")
	}
	return l.out.Flush()
}

// NewJSON returns a writer of objects. With guardDecimals, a decimal that a double would round is not a bare number.
func NewJSON(w io.Writer, format Format, columns []Column, guardDecimals bool) Writer {
	return &jsonWriter{List: NewList(w, format), columns: columns, guardDecimals: guardDecimals}
}

type jsonWriter struct {
	*List
	guardDecimals bool
	columns       []Column
	line          []byte
	compact       bytes.Buffer
}

func (w *jsonWriter) Write(row [][]byte) error {
	line := append(w.line[:0], '{')
	for i, value := range row {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(AppendString(line, []byte(w.columns[i].Name)), ':')
		line = w.appendValue(line, w.columns[i].Kind, value)
	}
	w.line = append(line, '}')
	return w.Add(w.line)
}

func (w *jsonWriter) appendValue(dst []byte, kind Kind, value []byte) []byte {
	switch {
	case value == nil:
		return append(dst, "null"...)
	case !utf8.Valid(value):
		return appendBinary(dst, value)
	case kind == Decimal && w.guardDecimals && !fitsJSON(value):
		if len(bytes.TrimLeft(value, "-0.")) > decimal128Digits {
			break
		}
		return append(AppendString(append(dst, `{"$numberDecimal":`...), value), '}')
	case kind == Bool || kind == Int || kind == Float || kind == Decimal || kind == JSON:
		// NaN and the infinities are not JSON, and so become strings.
		if w.compact.Reset(); json.Compact(&w.compact, value) == nil {
			return append(dst, w.compact.Bytes()...)
		}
	}
	return AppendString(dst, value)
}

// fitsJSON reports whether a decimal survives a reader that takes fractions as doubles.
func fitsJSON(decimal []byte) bool {
	if bytes.IndexByte(decimal, '.') < 0 {
		return len(decimal) <= decimal128Digits
	}
	return len(bytes.Trim(decimal, "-0.")) <= doubleDigits
}

const binaryPrefix = `{"$binary":`

func appendBinary(dst, value []byte) []byte {
	dst = append(dst, binaryPrefix+`{"base64":"`...)
	return append(base64.StdEncoding.AppendEncode(dst, value), `","subType":"00"}}`...)
}

// AppendString appends text as a JSON string.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c >= ' ':
			dst = append(dst, c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		default:
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(dst, '"')
}
