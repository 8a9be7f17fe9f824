package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/extjson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// jsonReader reads an object on each line, or else objects that are laid out in any way, in an array or not.
type jsonReader struct {
	*window
	framed, byLine, inArray bool
	// count is of the records so far. Numbered makes that each one's place.
	count    int64
	numbered *bool
	// verbatim is for a table, whose columns keep more digits than BSON does.
	verbatim bool
	buffer   []byte
}

func (in *Input) startJSON(infer bool) (columns []rows.Column, _ Reader, err error) {
	if infer {
		if columns, err = in.surveyJSON(); err != nil {
			return nil, nil, err
		}
	}
	text, err := in.text(false)
	return columns, &jsonReader{window: text, numbered: &in.numbered, verbatim: in.forTable}, err
}

func (in *Input) surveyJSON() ([]rows.Column, error) {
	text, err := in.text(true)
	if err != nil {
		return nil, err
	}
	fields := Fields{FoldCase: true}
	for reader := (jsonReader{window: text, numbered: new(bool)}); ; {
		record, _, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, errSampleEnd):
			return fields.Columns(), nil
		case err == nil:
			err = fields.Add(record)
		}
		if err != nil && !errors.As(err, new(BadRecord)) {
			return nil, err
		}
	}
}

func (r *jsonReader) Next() (bson.Doc, int64, error) {
	text, line, err := r.nextText()
	if r.count++; *r.numbered {
		line = r.count
	}
	if err != nil {
		return nil, line, err
	}
	parse := extjson.Parse
	if r.verbatim {
		parse = extjson.ParseRow
	}
	var v bson.Value
	if v, r.buffer, err = parse(r.buffer, text); err != nil {
		if r.count == 1 && bytes.IndexByte(text, 0) >= 0 {
			return nil, line, errZeroByte(line)
		}
		if syntax, ok := errors.AsType[*extjson.SyntaxError](err); ok && !r.byLine && !*r.numbered {
			err = fmt.Errorf("%w, on line %d", err, line+lineEnds(text[:min(syntax.Offset, len(text))]))
		}
		return nil, line, BadRecord{err}
	}
	if v.Type != bson.TypeDoc {
		return nil, line, BadRecord{fmt.Errorf("a record must be a JSON object, and this is of type %v", v.Type)}
	}
	return v.Doc(), line, nil
}

func (r *jsonReader) nextText() ([]byte, int64, error) {
	if !r.framed {
		if err := r.frame(); err != nil {
			return nil, r.line, err
		}
	}
	if !r.byLine {
		return r.nextValue()
	}
	for {
		line := r.line
		text, err := r.nextLine()
		if text = bytes.TrimSpace(text); err != nil || len(text) > 0 {
			return text, line, err
		}
	}
}

// frame prefers reading by line, where a bad record cannot take the next with it.
func (r *jsonReader) frame() error {
	if err := r.skipSpace(); err != nil {
		return err
	}
	if r.framed = true; r.text[0] == '[' {
		return nil
	}
	for r.lineLength() < 0 && r.more() == nil {
	}
	first := r.lineLength()
	if first < 0 {
		return nil
	}
	if end := valueLength(r.text[:first]); end >= 0 {
		r.byLine = r.text[0] != '{' || len(bytes.TrimSpace(r.text[end:first])) == 0
		return nil
	}
	// The first line is an object that goes on, or one that is broken.
	r.fill(first + 1)
	r.byLine = len(r.text) == first || r.text[first] == '{'
	return nil
}

func (r *jsonReader) skipSpace() error {
	for {
		spaces := len(r.text) - len(bytes.TrimLeft(r.text, " \t\r\n"))
		if spaces < len(r.text) {
			r.take(spaces)
			return nil
		}
		r.take(len(bytes.TrimSuffix(r.text, []byte("\r")))) // a line feed may follow
		if err := r.more(); err != nil {
			return err
		}
	}
}

func (r *jsonReader) nextValue() ([]byte, int64, error) {
	for {
		if err := r.skipSpace(); errors.Is(err, io.EOF) && r.inArray {
			return nil, r.line, errors.New("the input is cut short: its array has no closing bracket")
		} else if err != nil {
			return nil, r.line, err
		}
		if c := r.text[0]; c == '[' && !r.inArray || c == ']' && r.inArray {
			r.inArray = !r.inArray
		} else if c != ',' {
			break
		}
		r.take(1)
	}
	for line := r.line; ; {
		if n := valueLength(r.text); n >= 0 {
			if r.count == 0 {
				*r.numbered = r.lineGoesOn(n)
			}
			return r.take(n), line, nil
		}
		if err := r.more(); errors.Is(err, io.EOF) {
			return nil, line, fmt.Errorf("the record on line %d never ends: the input is cut short, or lacks a quote or a bracket", line)
		} else if errors.Is(err, errTooLong) {
			return nil, line, fmt.Errorf("line %d: %w", line, err)
		} else if err != nil {
			return nil, line, err
		}
	}
}

// lineGoesOn reports whether another value follows a place on its line, as in an array that was written compactly.
func (r *jsonReader) lineGoesOn(at int) bool {
	for {
		if rest := bytes.TrimLeft(r.text[at:], " \t,"); len(rest) > 0 {
			return rest[0] != '\r' && rest[0] != '\n' && rest[0] != ']'
		}
		if r.more() != nil {
			return false
		}
	}
}

// valueLength finds the end of a value by its brackets and quotes alone, or returns -1.
func valueLength(text []byte) int {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case inString:
			inString = c != '"' && c != '\n'
		case c == '"':
			inString = true
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == ']' || c == '}' || c == '\n'):
			return max(i, 1)
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
