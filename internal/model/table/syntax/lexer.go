package syntax

import (
	"iter"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd      tokenKind = iota
	tokenWord               // text is in lower case
	tokenQuoted             // text is the name
	tokenConstant           // text is as in Constant
	tokenSymbol
	tokenBad // text says what is wrong
)

type token struct {
	text       string
	start, end int // in the source
	kind       tokenKind
	constant   ConstantKind
}

// is reports whether the token is this keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && t.text == text
}

func (t token) isConstant(kind ConstantKind) bool {
	return t.kind == tokenConstant && t.constant == kind
}

// isName reports whether the token may name a column, a table or a keyspace.
func (t token) isName() bool {
	return t.kind == tokenQuoted || t.kind == tokenWord && keywords[t.text] != reserved
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' }

// span returns the length of the run of bytes at s[from:] that are in a class.
func span(s string, from int, in func(byte) bool) int {
	i := from
	for i < len(s) && in(s[i]) {
		i++
	}
	return i - from
}

// lex returns the first token at or after an offset. It keeps no state, so
// looking ahead is only calling it again.
func lex(src string, at int) token {
	at, closed := skipSpace(src, at)
	t := token{kind: tokenBad, text: "a comment is not closed", end: 2}
	if closed {
		t = scan(src[at:])
	}
	t.start, t.end = at, at+t.end
	return t
}

// Tokens yields the words and symbols of a statement as they are written, and a stand-in for each constant.
// It ends at the first that is malformed.
func Tokens(src, standIn string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for t := lex(src, 0); t.kind != tokenEnd && t.kind != tokenBad; t = lex(src, t.end) {
			text := src[t.start:t.end]
			if t.kind == tokenConstant {
				text = standIn
			}
			if !yield(text) {
				return
			}
		}
	}
}

func skipSpace(src string, at int) (next int, closed bool) {
	for at < len(src) {
		switch s := src[at:]; {
		case s[0] == ' ' || s[0] == '\t' || s[0] == '\n' || s[0] == '\r':
			at++
		case strings.HasPrefix(s, "--") || strings.HasPrefix(s, "//"):
			at += span(s, 0, func(c byte) bool { return c != '\n' && c != '\r' })
		case strings.HasPrefix(s, "/*"):
			n := strings.Index(s[2:], "*/")
			if n < 0 {
				return at, false
			}
			at += n + 4
		default:
			return at, true
		}
	}
	return at, true
}

// scan reads the token that s starts with.
func scan(s string) token {
	switch {
	case s == "":
		return token{kind: tokenEnd}
	case s[0] == '\'':
		return quoted(s, token{kind: tokenConstant, constant: String})
	case s[0] == '"':
		return quoted(s, token{kind: tokenQuoted})
	case strings.HasPrefix(s, "$$"):
		text, _, closed := strings.Cut(s[2:], "$$")
		if !closed {
			return token{kind: tokenBad, text: "a string is not closed", end: 2}
		}
		return token{kind: tokenConstant, constant: String, text: text, end: len(text) + 4}
	}
	if t, ok := unquoted(s); ok {
		return t
	}
	if len(s) > 1 {
		switch s[:2] {
		case "<=", ">=", "!=", "+=", "-=", "..":
			return token{kind: tokenSymbol, text: s[:2], end: 2}
		}
	}
	if strings.IndexByte("()[]{},;.:?=<>+-*/%", s[0]) >= 0 {
		return token{kind: tokenSymbol, text: s[:1], end: 1}
	}
	r, n := utf8.DecodeRuneInString(s)
	return token{kind: tokenBad, text: "no viable alternative at character '" + string(r) + "'", end: n}
}

// quoted reads up to the closing quote. A doubled quote stands for one.
func quoted(s string, t token) token {
	quote := s[:1]
	for end := 1; ; end++ {
		n := strings.Index(s[end:], quote)
		if n < 0 {
			return token{kind: tokenBad, text: "a quote is not closed", end: 1}
		}
		end += n + 1
		if !strings.HasPrefix(s[end:], quote) {
			t.text, t.end = strings.ReplaceAll(s[1:end-1], quote+quote, quote), end
			return t
		}
	}
}

// unquoted reads a word or a constant. Where several could start here, the longest wins.
func unquoted(s string) (token, bool) {
	constant := func(kind ConstantKind, n int) (token, bool) {
		return token{kind: tokenConstant, constant: kind, text: s[:n], end: n}, true
	}
	const uuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	if hasShape(s, uuidShape) {
		return constant(UUID, len(uuidShape))
	}
	if len(s) > 1 && s[0] == '0' && s[1]|0x20 == 'x' {
		return constant(Hex, 2+span(s, 2, isHex))
	}
	sign := 0
	if s[0] == '-' {
		sign = 1
	}
	body := s[sign:]
	switch {
	case body == "":
		return token{}, false
	case isDigit(body[0]):
		kind, n := number(body)
		return constant(kind, sign+n)
	case !isLetter(body[0]):
		return token{}, false
	}
	n := span(body, 0, isWord)
	if d := isoDuration(body); d >= n {
		return constant(Duration, sign+d)
	}
	switch word := strings.ToLower(body[:n]); {
	case word == "nan":
		return token{kind: tokenConstant, constant: Float, text: s[:sign] + "NaN", end: sign + n}, true
	case word == "infinity":
		return token{kind: tokenConstant, constant: Float, text: s[:sign] + "Infinity", end: sign + n}, true
	case sign == 1:
		return token{}, false
	case word == "true" || word == "false":
		return constant(Boolean, n)
	default:
		return token{kind: tokenWord, text: word, end: n}, true
	}
}

// hasShape reports whether s starts with the shape, in which x is a hexadecimal digit and 9 a decimal one.
func hasShape(s, shape string) bool {
	if len(s) < len(shape) {
		return false
	}
	for i := range len(shape) {
		switch c := s[i]; shape[i] {
		case 'x':
			if !isHex(c) {
				return false
			}
		case '9':
			if !isDigit(c) {
				return false
			}
		default:
			if c != shape[i] {
				return false
			}
		}
	}
	return true
}

// number measures the integer, float or duration that starts with a digit.
func number(s string) (ConstantKind, int) {
	if n := unitDuration(s); n > 0 {
		return Duration, n
	}
	kind, n := Integer, span(s, 0, isDigit)
	// Two dots are a range. Of three, the first is this number's.
	if dots := span(s, n, func(c byte) bool { return c == '.' }); dots == 1 || dots == 3 {
		kind, n = Float, n+1+span(s, n+1, isDigit)
	}
	if n+1 < len(s) && s[n]|0x20 == 'e' {
		at := n + 1
		if s[at] == '+' || s[at] == '-' {
			at++
		}
		if digits := span(s, at, isDigit); digits > 0 {
			return Float, at + digits
		}
	}
	return kind, n
}

// durationUnits has the longer of two units that start alike first.
var durationUnits = []string{"mo", "ms", "us", "µs", "ns", "y", "w", "d", "h", "m", "s"}

// unitDuration measures a duration such as 1h30m, and is 0 if there is none.
func unitDuration(s string) int {
	end := 0
parts:
	for {
		at := end + span(s, end, isDigit)
		if at == end || at == len(s) || s[at] < 'A' {
			return end
		}
		for _, unit := range durationUnits {
			if len(s)-at >= len(unit) && strings.EqualFold(s[at:at+len(unit)], unit) {
				end = at + len(unit)
				continue parts
			}
		}
		return end
	}
}

// isoDuration measures a duration in one of ISO 8601's forms, and is 0 if there is none.
func isoDuration(s string) int {
	if s[0] != 'P' {
		return 0
	}
	const alternative = "P9999-99-99T99:99:99"
	if hasShape(s, alternative) {
		return len(alternative)
	}
	at, end := 1, 0
	parts := func(units string) {
		for i := range len(units) {
			if n := span(s, at, isDigit); n > 0 && at+n < len(s) && s[at+n] == units[i] {
				at += n + 1
				end = at
			}
		}
	}
	if parts("W"); end > 0 {
		return end
	}
	if parts("YMD"); strings.HasPrefix(s[at:], "T") {
		at++
		parts("HMS")
	}
	return end
}
