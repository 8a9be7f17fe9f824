package records

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// cell is a field, with what its quotes and marks say of it.
type cell struct {
	text []byte
	// null is no value. Literal is text, whatever it looks like.
	null, literal bool
}

// cellReader reads the records below the header that are not blank.
type cellReader struct {
	splitter
	in    *Input
	cells []cell
}

func (in *Input) cells(sample bool) (*cellReader, error) {
	text, err := in.text(sample)
	l := in.table
	return &cellReader{splitter: splitter{window: text, delimiter: l.delimiter, padded: l.padded, crlf: l.crlf}, in: in}, err
}

func (r *cellReader) nextCells() ([]cell, int64, error) {
	for l := r.in.table; ; {
		if r.line < l.headerLine {
			if _, err := r.nextLine(); err != nil {
				return nil, r.line, err
			}
			continue
		}
		fields, line, err := r.next()
		if err != nil {
			return nil, line, err
		}
		if line == l.headerLine || !slices.ContainsFunc(fields, r.filled) {
			continue
		}
		width := len(fields)
		for width > len(l.names) && !r.filled(fields[width-1]) {
			width--
		}
		if width > len(l.names) || slices.ContainsFunc(l.names[width:], func(name string) bool { return name != "" }) {
			return nil, line, BadRecord{fmt.Errorf("the record has %d fields, and the header %d", len(fields), len(l.names))}
		}
		r.cells = r.cells[:0]
		for _, f := range fields[:width] {
			r.cells = append(r.cells, r.cell(f))
		}
		return r.cells, line, nil
	}
}

func (r *cellReader) filled(f field) bool {
	return f.quoted && r.in.table.quotesMark || len(bytes.TrimSpace(f.text)) > 0
}

func (r *cellReader) cell(f field) cell {
	c := cell{text: f.text, literal: f.quoted && r.in.table.quotesMark && bytes.IndexByte(f.text, r.delimiter) < 0}
	if c.null = !c.literal && (len(f.text) == 0 || string(f.text) == rows.NullField); c.null {
		return c
	}
	for _, null := range r.in.Nulls {
		c.null = c.null || string(bytes.TrimSpace(f.text)) == null
	}
	if text, guarded := rows.Unguard(f.text); guarded && !r.in.Verbatim {
		c.text, c.literal = text, true
	}
	return c
}

// delimitedReader makes documents of cells.
type delimitedReader struct {
	*cellReader
	// A column with no name has no values.
	columns    []rows.Column
	converters []Converter
	buffer     []byte
}

func (in *Input) startDelimited(target Target) (_ []rows.Column, _ Reader, err error) {
	if in.table, err = in.findLayout(); err != nil {
		return nil, nil, err
	}
	r := &delimitedReader{}
	if r.columns, r.converters, err = in.surveyDelimited(target); err != nil {
		return nil, nil, err
	}
	r.cellReader, err = in.cells(false)
	return slices.DeleteFunc(slices.Clone(r.columns), func(c rows.Column) bool { return c.Name == "" }), r, err
}

func (r *delimitedReader) Next() (bson.Doc, int64, error) {
	cells, line, err := r.nextCells()
	if err != nil {
		return nil, line, err
	}
	b := bson.NewBuilder(r.buffer[:0])
	for i, c := range cells {
		v, err := r.value(i, c)
		if err != nil {
			return nil, line, BadRecord{err}
		}
		b.Add(r.columns[i].Name, v)
	}
	r.buffer = b.Doc()
	return r.buffer, line, nil
}

func (r *delimitedReader) value(i int, c cell) (bson.Value, error) {
	column, converter := r.columns[i], &r.converters[i]
	blank := c.null || len(bytes.TrimSpace(c.text)) == 0
	switch {
	case column.Name == "" && blank:
		return bson.Missing, nil
	case column.Name == "":
		return bson.Missing, fmt.Errorf("field %d has a value, and no name in the header", i+1)
	case c.null || blank && column.Kind != rows.Text && column.Kind != rows.Bytes:
		return bson.Null, nil
	}
	v, err := converter.FromText(c.text, column)
	if err == nil && c.literal && converter.inferred && column.Kind != rows.Text && column.Kind != rows.Bytes && column.Kind != rows.JSON {
		err = misfit(column, "the quoted text "+quote(c.text), errOtherKind)
	}
	if err != nil && converter.inferred && !errors.Is(err, errUnclearDate) && !errors.Is(err, errUnclearNumber) {
		err = fmt.Errorf("%w; a pipe's types come from its first %d MiB, so give one with --type, or import a file", err, SampleBytes>>20)
	}
	return v, err
}
