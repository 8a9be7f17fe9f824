package syntax

import (
	"slices"
	"strings"
)

// Piece is one statement of a script.
type Piece struct {
	// Line is where it starts, counted from 1.
	Line int
	Text string
}

// shellCommands are cqlsh's own, which end with their line.
var shellCommands = strings.Fields("capture clear consistency copy exit expand help login paging quit serial show source tracing")

// openers start a statement, and are reserved.
var openers = strings.Fields("select insert update delete use")

// Split cuts a script into statements, in time linear in its length. It leaves out comments between them, and
// cqlsh's commands. A query needs no semicolon before the next, and the Python driver's %s and %(name)s become ?.
// What it cannot make sense of is left for [Parse] to refuse.
func Split(src string) (pieces []Piece) {
	line, counted := 1, 0
	for t := lex(src, 0); t.kind != tokenEnd; {
		switch {
		case t.is(";"):
			t = lex(src, t.end)
		case slices.ContainsFunc(shellCommands, t.is):
			t = lex(src, t.end+span(src, t.end, func(c byte) bool { return c != '\n' && c != ';' }))
		default:
			line, counted = line+strings.Count(src[counted:t.start], "\n"), t.start
			piece := Piece{Line: line}
			piece.Text, t = cutStatement(src, t)
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// cutStatement returns the text of the statement that starts with a token, and the token after it.
func cutStatement(src string, t token) (_ string, next token) {
	var text strings.Builder
	first, copied, end := t, t.start, t.start
	inBatch, isQuery := t.is("begin"), slices.ContainsFunc(openers, t.is)
	for ; t.kind != tokenEnd; t = lex(src, end) {
		if !inBatch && (t.is(";") || isQuery && t != first && (t.is("begin") || t.is("create") || slices.ContainsFunc(openers, t.is))) {
			break
		}
		switch end = t.end; {
		case t.is("apply"):
			inBatch, isQuery = false, true
		case t.kind == tokenBad && strings.HasSuffix(t.text, "not closed"):
			end = len(src)
		case t.is("%") && placeholder(src[t.end:]) > 0:
			end += placeholder(src[t.end:])
			text.WriteString(src[copied:t.start] + "?")
			copied = end
		}
	}
	return text.String() + src[copied:end], t
}

// placeholder measures the s or (name)s that follows a percent sign, and is 0 if there is none.
func placeholder(s string) (n int) {
	if strings.HasPrefix(s, "(") {
		if n = 1 + span(s, 1, isWord); !strings.HasPrefix(s[n:], ")") {
			return 0
		}
		n++
	}
	if span(s, n, isWord) != 1 || s[n] != 's' {
		return 0
	}
	return n + 1
}
