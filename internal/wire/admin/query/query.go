// Package query runs the scripts of the console's editor, and hands their results out a page at a time.
//   - A script has a session of its own, as its caller, in the code that serves its language's port.
//   - Its statements run in order until one fails. Only the last one's rows go beyond a page, so no statement
//     waits for a reader before it starts.
//   - A script runs [aheadBytes] ahead of its reader, and then waits for as long as its language can.
//   - No goroutine outlives [Runner.Close].
package query

import (
	"context"
	"encoding/hex"
	"time"
	"unicode/utf8"

	"github.com/steledb/stele/internal/auth"
)

// Language is a way to run scripts.
type Language interface {
	// Split finds the statements of a script. If it refuses one, none runs.
	Split(script string) ([]string, error)
	// Connect starts a session that lasts until ctx ends, and must then be closed. Database may be empty.
	Connect(ctx context.Context, client Client, database string) (Session, error)
	// Patience is how long a statement may wait for its rows to be read.
	Patience() time.Duration
}

// Client is who a session is for.
type Client struct {
	Caller  auth.Caller
	Address string
}

// Session runs one statement at a time. It returns any error that the [Output] gives it.
type Session interface {
	Run(statement string, out *Output) error
	// Explain describes how a statement would run, and changes no data.
	Explain(statement string, out *Output) error
	// State returns the current database, and whether a transaction is open.
	State() (database string, inTransaction bool)
	Close()
}

// Page is some of what a script gave.
type Page struct {
	// Results has one for each statement that ran. On a later page it has more of the last.
	Results []*Result `json:"results"`
	// Database is the current one when the script has ended.
	Database string `json:"database,omitempty"`
	// Next names the script if it has another page.
	Next string `json:"next,omitempty"`

	bytes int64
}

// Result is what a statement gave.
type Result struct {
	Statement string   `json:"statement,omitempty"`
	Columns   []Column `json:"columns,omitempty"`
	// Documents says that there are no columns, and each cell has a name.
	Documents bool     `json:"documents,omitempty"`
	Rows      [][]Cell `json:"rows"`
	// Cut says that there were more rows, which were left since another statement follows.
	Cut      bool     `json:"cut,omitempty"`
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Detail is the whole plan of which the rows are a summary.
	Detail string `json:"detail,omitempty"`
	Error  string `json:"error,omitempty"`
	// Seconds is how long the statement has run so far.
	Seconds float64 `json:"seconds"`
}

// Column describes a column.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
}

// Cell is a value. It is always text, since JSON's numbers would be rounded.
type Cell struct {
	Name string `json:"name,omitempty"`
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
	// Length is set if Text is only the start, to the bytes that the whole would have.
	Length int `json:"length,omitempty"`
}

// Kind says how to read a cell's text.
type Kind string

// The kinds.
const (
	Null   Kind = "null"
	Text   Kind = "text"
	Number Kind = "number"
	// Bytes is 0x and hexadecimal digits.
	Bytes Kind = "bytes"
	// Literal is any other value, as its language writes it.
	Literal Kind = "literal"
)

// MaxCellBytes is how much of a value is shown.
const MaxCellBytes = 256 << 10

// CellOf copies a value. One that is not UTF-8 becomes [Bytes].
func CellOf(kind Kind, value []byte) Cell {
	if kind != Bytes && utf8.Valid(value) {
		return Cell{Kind: kind, Text: string(value[:min(len(value), MaxCellBytes+utf8.UTFMax)])}.within(MaxCellBytes, len(value))
	}
	text := "0x" + hex.EncodeToString(value[:min(len(value), MaxCellBytes/2)])
	return Cell{Kind: Bytes, Text: text}.within(MaxCellBytes, len("0x")+2*len(value))
}

// Words is a cell of text.
func Words(text string) Cell { return CellOf(Text, []byte(text)) }

// within shortens a cell, whose whole text has a length, to an even limit.
func (c Cell) within(limit, length int) Cell {
	if len(c.Text) <= limit {
		return c
	}
	for !utf8.RuneStart(c.Text[limit]) {
		limit--
	}
	c.Text, c.Length = string([]byte(c.Text[:limit])), length
	return c
}
