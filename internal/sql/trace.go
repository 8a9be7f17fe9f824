//go:build gms_pure_go

package sql

import (
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
)

// Trace is what a meter needs to know of a request.
type Trace struct {
	// Waits says that it calls GET_LOCK, and so takes as long as its client chooses.
	Waits   bool
	hasText bool
	parsed  *parsed
	tables  []auth.Name
}

// TakeTrace returns the trace of the last request, once. It lasts until the next.
func (s *Session) TakeTrace() Trace {
	trace := s.state.trace
	s.state.trace = Trace{tables: trace.tables[:0]}
	return trace
}

func (s *Session) traceStatement(p *parsed) {
	if !s.defining && p.text != "" {
		s.state.trace.parsed = p
	}
}

func (s *Session) traceTable(database, table string) {
	t, name := &s.state.trace, auth.Name{Database: database, Table: table}
	if len(t.tables) <= meter.MaxTables && !slices.Contains(t.tables, name) {
		t.tables = append(t.tables, name)
	}
}

// operators are the tokens of several characters for which the tokenizer gives no text.
var operators = map[int]string{
	ast.AND: "&&", ast.OR: "||", ast.NE: "!=", ast.LE: "<=", ast.GE: ">=", ast.NULL_SAFE_EQUAL: "<=>",
	ast.SHIFT_LEFT: "<<", ast.SHIFT_RIGHT: ">>", ast.JSON_EXTRACT_OP: "->", ast.JSON_UNQUOTE_EXTRACT_OP: "->>",
}

// Describe implements [meter.Describe].
func (t *Trace) Describe() (shape string, tables []auth.Name) {
	if t.parsed == nil && t.hasText {
		return meter.Unparsed, nil
	} else if t.parsed == nil {
		return "(a command that is no statement)", nil
	}
	newTokenizer := ast.NewStringTokenizer
	if t.parsed.ansiQuotes {
		newTokenizer = ast.NewStringTokenizerForAnsiQuotes
	}
	var written meter.Statement
	for tokens, room := newTokenizer(t.parsed.text), true; room; {
		switch token, text := tokens.Scan(); token {
		case 0, ';':
			room = false
		case ast.LEX_ERROR:
			written.Add(meter.More)
			room = false
		case ast.COMMENT:
		case ast.STRING, ast.INTEGRAL, ast.FLOAT, ast.HEX, ast.HEXNUM, ast.BIT_LITERAL, ast.TRUE, ast.FALSE, ast.VALUE_ARG:
			room = written.Add(meter.Value)
		default:
			room = written.Add(spell(token, text))
		}
	}
	return written.String(), t.tables
}

// spell gives a value for what starts like a number: the tokenizer takes some, such as 0b101, for names.
func spell(token int, text []byte) string {
	switch {
	case len(text) > 0 && '0' <= text[0] && text[0] <= '9':
		return meter.Value
	case len(text) > 0:
		return string(text[:min(len(text), meter.MaxShapeBytes)])
	case token < 128:
		return string(rune(token))
	case operators[token] != "":
		return operators[token]
	}
	return meter.Value
}
