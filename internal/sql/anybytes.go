//go:build gms_pure_go

package sql

import (
	"bytes"
	"slices"
	"unicode/utf8"

	gms "github.com/dolthub/go-mysql-server/sql"

	"github.com/steledb/stele/internal/sql/amend"
)

// A result's columns are described once so many rows, or bytes, have been seen.
const maxHeldRows, maxHeldBytes = 1000, 1 << 20

const flagBinary = 1 << 7

// labeller holds a result's first rows back, to describe as binary a column of text in which they have
// what is not UTF-8. A driver would fail to decode that, or replace it.
type labeller struct {
	Results
	columns []Column
	held    [][][]byte
	size    int
}

// labelled returns out itself if no column can need that. Otherwise finish must follow the last row.
func labelled(schema gms.Schema, out Results) (_ Results, finish func() error) {
	if !slices.ContainsFunc(schema, func(c *gms.Column) bool { return amend.IsAnyText(c.Type) }) {
		return out, func() error { return nil }
	}
	l := &labeller{Results: out}
	return l, l.release
}

func (l *labeller) Columns(columns []Column) { l.columns = columns }

func (l *labeller) Row(values [][]byte) error {
	if l.columns == nil {
		return l.Results.Row(values)
	}
	row := make([][]byte, len(values))
	for i, value := range values {
		if c := &l.columns[i]; c.Text && !utf8.Valid(value) {
			c.Text, c.Flags = false, c.Flags|flagBinary
		}
		row[i], l.size = bytes.Clone(value), l.size+len(value)
	}
	if l.held = append(l.held, row); len(l.held) < maxHeldRows && l.size < maxHeldBytes {
		return nil
	}
	return l.release()
}

func (l *labeller) release() error {
	if l.columns == nil {
		return nil
	}
	l.Results.Columns(l.columns)
	held := l.held
	l.columns, l.held = nil, nil
	for _, row := range held {
		if err := l.Results.Row(row); err != nil {
			return err
		}
	}
	return nil
}
