package languages

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/wire/admin/query"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// readCell reads a value, and keeps no more of it than a cell shows.
func readCell(in *bufio.Reader) (resp.Value, query.Cell, error) {
	e := excerpt{room: query.MaxCellBytes + 2*utf8.UTFMax}
	v, err := e.read(in)
	if err != nil {
		return v, query.Cell{}, err
	}
	cell := redisCell(v)
	if cell.Kind == query.Bytes {
		e.omitted *= 2
	}
	if e.omitted > 0 {
		cell.Length = cmp.Or(cell.Length, len(cell.Text)) + e.omitted
	}
	return v, cell, nil
}

// excerpt reads the start of a value. It counts bytes of text, and one for each item.
type excerpt struct{ room, omitted int }

func (e *excerpt) read(in *bufio.Reader) (v resp.Value, err error) {
	e.room--
	if next, _ := in.Peek(1); !bytes.ContainsAny(next, "$=*~%") { // Read reports a failure
		v, err = resp.Read(in)
		e.room -= len(v.Text)
		return v, err
	}
	var length int
	switch v.Kind, length, err = readHeader(in); {
	case err != nil || length < 0:
		return resp.Value{Kind: resp.Null}, err
	case v.Kind == resp.Bulk || v.Kind == resp.Verbatim:
		v.Text, err = e.text(in, length)
		return v, err
	}
	for ; length > 0 && err == nil; length-- {
		var item resp.Value
		wanted := e.room > 0
		if item, err = e.read(in); wanted {
			v.Items = append(v.Items, item)
		} else {
			e.omitted += 1 + len(item.Text)
		}
	}
	return v, err
}

func (e *excerpt) text(in *bufio.Reader, length int) ([]byte, error) {
	text := make([]byte, min(length, max(e.room, 0)))
	_, err := io.ReadFull(in, text)
	if err == nil {
		_, err = in.Discard(length - len(text) + len("\r\n"))
	}
	e.room -= len(text)
	for i := len(text) - 1; len(text) < length && i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) { // half a character would make all of it bytes
			text = text[:i]
			break
		}
	}
	e.omitted += length - len(text)
	return text, err
}

// readHeader returns the number of bytes or items that follow. A map's pair is two.
func readHeader(in *bufio.Reader) (kind resp.Kind, length int, err error) {
	header, err := in.ReadString('\n')
	if err != nil {
		return 0, 0, err
	}
	length, err = strconv.Atoi(strings.TrimSpace(header[1:]))
	if kind = resp.Kind(header[0]); kind == resp.Map {
		length *= 2
	}
	return kind, length, err
}

// textOrBytes is for a value that may be either.
func textOrBytes(value []byte) query.Cell {
	if bytes.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }) {
		return query.CellOf(query.Bytes, value)
	}
	return query.CellOf(query.Text, value)
}

func redisCell(v resp.Value) query.Cell {
	switch v.Kind {
	case resp.Null:
		return query.Cell{Kind: query.Null}
	case resp.Bulk, resp.Status:
		return textOrBytes(v.Text)
	case resp.Verbatim:
		return textOrBytes(bytes.ReplaceAll(v.Text[len("txt:"):], []byte("\r\n"), []byte("\n"))) // the server's own prose
	case resp.Integer, resp.Double, resp.BigNumber:
		return query.CellOf(query.Number, appendReply(nil, v))
	}
	return query.CellOf(query.Literal, appendReply(nil, v))
}

func appendReply(dst []byte, v resp.Value) []byte {
	brackets := "[]"
	switch v.Kind {
	case resp.Bulk, resp.Status, resp.Verbatim:
		if utf8.Valid(v.Text) {
			return strconv.AppendQuote(dst, string(v.Text))
		}
		return resp.AppendQuoted(dst, v.Text)
	case resp.Error:
		return resp.AppendQuoted(append(dst, "(error) "...), v.Text)
	case resp.Double, resp.BigNumber:
		return append(dst, v.Text...)
	case resp.Null, resp.Integer, resp.Boolean:
		return append(dst, v.String()...)
	case resp.Map:
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, item := range v.Items {
		if v.Kind == resp.Map && i%2 == 1 {
			dst = append(dst, ": "...)
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = appendReply(dst, item)
	}
	return append(dst, brackets[1])
}
