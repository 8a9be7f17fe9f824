package rows

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// NullField stands for NULL, as an empty field does. It keeps a row that has nothing else from being a blank line.
const NullField = `\N`

// quotable has every usual delimiter, since a spreadsheet may split at another than the file's.
const quotable = "\",;|\t\r\n\ufeff"

type delimitedWriter struct {
	out       *bufio.Writer
	columns   []Column
	delimiter byte
	verbatim  bool
	line      []byte
}

// NewDelimited returns a writer of CSV that has written the header. NULL is an empty field. Text is quoted if it is
// empty or looks like another kind, and has an apostrophe put before it if a spreadsheet would run it, unless verbatim.
func NewDelimited(w io.Writer, columns []Column, delimiter byte, verbatim bool) Writer {
	d := &delimitedWriter{out: bufio.NewWriterSize(w, bufferBytes), columns: columns, delimiter: delimiter, verbatim: verbatim}
	for i, c := range columns {
		if i > 0 {
			d.line = append(d.line, delimiter)
		}
		d.line = d.appendText(d.line, []byte(c.Name))
	}
	if len(columns) > 0 {
		_, _ = d.out.Write(append(d.line, '\n')) // the buffer keeps a failure for the next call
	}
	return d
}

func (d *delimitedWriter) Write(row [][]byte) error {
	line := d.line[:0]
	if !slices.ContainsFunc(row, func(value []byte) bool { return value != nil }) {
		line = append(line, NullField...)
	}
	for i, value := range row {
		if i > 0 {
			line = append(line, d.delimiter)
		}
		switch kind := d.columns[i].Kind; {
		case value == nil:
		case !utf8.Valid(value):
			line = d.appendField(line, appendBinary(nil, value), false)
		case kind == Text || kind == Bytes:
			line = d.appendText(line, value)
		case kind == ObjectID:
			line = append(append(append(line, objectIDPrefix...), value...), ')')
		case kind == Float && !bytes.ContainsAny(value, ".eEnN"):
			line = append(append(line, value...), ".0"...)
		default:
			line = d.appendField(line, value, false)
		}
	}
	d.line = append(line, '\n')
	_, err := d.out.Write(d.line)
	return err
}

func (d *delimitedWriter) Close() error { return d.out.Flush() }

func (d *delimitedWriter) appendText(dst, text []byte) []byte {
	if !d.verbatim && needsGuard(text) {
		return d.appendField(dst, append([]byte{'\''}, text...), false)
	}
	return d.appendField(dst, text, Ambiguous(text))
}

func (d *delimitedWriter) appendField(dst, field []byte, quote bool) []byte {
	if !quote && !bytes.ContainsAny(field, quotable) && bytes.IndexByte(field, d.delimiter) < 0 {
		return append(dst, field...)
	}
	dst = append(dst, '"')
	for _, c := range field {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// needsGuard holds for a formula, and for text such as 1,234, which would have quotes even as a number.
// It also holds for those behind apostrophes, so that adding one can always be undone.
func needsGuard(text []byte) bool {
	text = bytes.TrimLeft(text, "' \n")
	if len(text) > 0 && strings.IndexByte("=+-@\t\r", text[0]) >= 0 {
		return true
	}
	return bytes.IndexByte(text, ',') >= 0 && Ambiguous(bytes.TrimSpace(text))
}

// NeedsQuotes reports whether text is written in quotes.
func NeedsQuotes(text []byte) bool { return bytes.ContainsAny(text, quotable) || Ambiguous(text) }

// Unguard removes the apostrophe that keeps text from being a formula, and reports whether there was one.
func Unguard(field []byte) ([]byte, bool) {
	if len(field) > 1 && field[0] == '\'' && needsGuard(field) {
		return field[1:], true
	}
	return field, false
}

// Ambiguous reports whether text, written bare, might be read as NULL or as another kind.
func Ambiguous(text []byte) bool {
	bare := bytes.TrimSpace(text)
	if len(bare) == 0 || len(bare) < len(text) || string(bare) == NullField || bytes.HasPrefix(bare, []byte(objectIDPrefix)) {
		return true
	}
	if _, ok := ParseBool(bare); ok {
		return true
	}
	if _, ok := ParseNumber(nil, bare, '.'); ok {
		return true
	}
	if _, ok := ParseNumber(nil, bare, ','); ok {
		return true
	}
	_, dayFirst := ParseTime(bare, DayFirst)
	_, monthFirst := ParseTime(bare, MonthFirst)
	return dayFirst || monthFirst
}
