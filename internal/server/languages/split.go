// Package languages joins the console's editor to the code behind each protocol's port, so that a script meets
// the same checks and gives the same answers as a client's would.
package languages

import (
	"slices"
	"strings"
)

// dialect says how the statements of a language like SQL are told apart.
type dialect struct {
	// quotes each close what they open, and within those of escaping a backslash takes the next byte.
	quotes   []string
	escaping string
	// isComment reports whether text starts with one that lasts its line.
	isComment func(text string) bool
	// batches says that from BEGIN to APPLY BATCH is one statement.
	batches bool
}

func isWordByte(c byte) bool { return c == '_' || c-'0' < 10 || (c|0x20)-'a' < 26 }

func wordLength(text string) (n int) {
	for n < len(text) && isWordByte(text[n]) {
		n++
	}
	return n
}

// verb returns the first word of a statement, in upper case.
func verb(statement string) string { return strings.ToUpper(statement[:wordLength(statement)]) }

// split cuts a script at its semicolons. A statement has no comment at either end. What is left open runs to
// the end of the script, for the language's own parser to refuse.
func (d dialect) split(script string) (statements []string) {
	start, end := -1, 0
	var first, before, last string
	for at := 0; at < len(script); {
		length, counts := d.token(script[at:])
		token := script[at : at+length]
		inBatch := d.batches && start >= 0 && token == ";" && strings.EqualFold(first, "BEGIN") &&
			(!strings.EqualFold(before, "APPLY") || !strings.EqualFold(last, "BATCH"))
		if token == ";" && !inBatch {
			if start >= 0 {
				statements = append(statements, script[start:end])
			}
			start = -1
		} else if counts {
			if start < 0 {
				start, first = at, token
			}
			end, before, last = at+length, last, token
		}
		at += length
	}
	if start >= 0 {
		statements = append(statements, script[start:end])
	}
	return statements
}

// token measures what starts a text, and reports whether it is more than a space or a comment.
func (d dialect) token(text string) (length int, counts bool) {
	if n := wordLength(text); n > 0 {
		return n, true
	} else if d.isComment(text) {
		line, _, _ := strings.Cut(text, "\n")
		return len(line), false
	} else if strings.HasPrefix(text, "/*") {
		if inner, _, closed := strings.Cut(text[2:], "*/"); closed {
			return len(inner) + 4, strings.HasPrefix(inner, "!") // which MySQL runs
		}
		return len(text), true
	}
	i := slices.IndexFunc(d.quotes, func(quote string) bool { return strings.HasPrefix(text, quote) })
	if i < 0 {
		return 1, text[0] > ' '
	}
	quote := d.quotes[i]
	for at := len(quote); at < len(text); at++ {
		if strings.HasPrefix(text[at:], quote) {
			return at + len(quote), true
		} else if text[at] == '\\' && strings.Contains(d.escaping, quote) {
			at++
		}
	}
	return len(text), true
}
