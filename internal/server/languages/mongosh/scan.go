// Package mongosh turns what people type in MongoDB's shell into commands, and writes values as that shell does.
//   - It runs no JavaScript. A statement is one chain of calls, whose arguments are literals, the constructors
//     of BSON's types, and arithmetic on numbers. Anything else is refused by name.
//   - What [Append] writes reads back as the same value, but for the types that MongoDB has deprecated.
package mongosh

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// scanner reads a script. After its first error it stands at the end, so every loop over it ends.
type scanner struct {
	src string
	// at is the next byte, and end is just past the last one that was no space or comment.
	at, end int
	err     error
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %s", 1+strings.Count(s.src[:s.at], "\n"), fmt.Sprintf(format, args...))
	}
	s.at = len(s.src)
}

func (s *scanner) expected(what string) {
	if s.peek(); s.at == len(s.src) {
		s.fail("the text ends where it needs %s", what)
	} else {
		line, _, _ := strings.Cut(s.src[s.at:], "\n")
		s.fail("expected %s before %.20q", what, strings.TrimSpace(line))
	}
}

func (s *scanner) advance(n int) {
	if s.err == nil {
		s.at += n
		s.end = s.at
	}
}

// peek skips spaces and comments, and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for {
		rest := strings.TrimLeftFunc(s.src[s.at:], unicode.IsSpace)
		s.at = len(s.src) - len(rest)
		switch {
		case rest == "":
			return 0
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			s.at += len(comment)
		case strings.HasPrefix(rest, "/*"):
			if length := strings.Index(rest[2:], "*/"); length >= 0 {
				s.at += length + 4
			} else {
				s.fail("a comment has no end")
			}
		default:
			return rest[0]
		}
	}
}

func (s *scanner) take(c byte) bool {
	found := s.peek() == c
	if found {
		s.advance(1)
	}
	return found
}

func (s *scanner) need(c byte) {
	if !s.take(c) {
		s.expected(string(c))
	}
}

func isNamePart(r rune) bool {
	return r == '$' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// span takes the characters that pass a test.
func (s *scanner) span(passes func(rune) bool) string {
	s.peek()
	rest := s.src[s.at:]
	text := rest[:len(rest)-len(strings.TrimLeftFunc(rest, passes))]
	if text != "" {
		s.advance(len(text))
	}
	return text
}

func (s *scanner) name() string {
	name := s.span(isNamePart)
	if name == "" {
		s.expected("a name")
	}
	return name
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

// quoted reads the string whose quote is next.
func (s *scanner) quoted() string {
	var text []byte
	quote := s.peek()
	for s.advance(1); s.err == nil; {
		switch rest := s.src[s.at:]; {
		case rest == "" || rest == `\` || rest[0] == '\n' && quote != '`':
			s.fail("a string has no closing quote")
		case rest[0] == quote:
			s.advance(1)
			return string(text)
		case quote == '`' && strings.HasPrefix(rest, "${"):
			s.fail("the console runs no JavaScript, and so no ${…}")
		case rest[0] == '\\':
			text = s.escape(text)
		default:
			text = append(text, rest[0])
			s.advance(1)
		}
	}
	return ""
}

const escapeLetters, escapedBytes = "bfnrtv0", "\b\f\n\r\t\v\x00"

func (s *scanner) escape(text []byte) []byte {
	c := s.src[s.at+1]
	s.advance(2)
	switch i := strings.IndexByte(escapeLetters, c); {
	case i >= 0:
		return append(text, escapedBytes[i])
	case c == '\n':
		return text
	case c == 'x':
		return utf8.AppendRune(text, s.hex(2))
	case c != 'u':
		return append(text, c)
	}
	var r rune
	if rest := s.src[s.at:]; strings.HasPrefix(rest, "{") {
		s.advance(1)
		r = s.hex(strings.IndexByte(rest, '}') - 1)
		s.advance(1)
	} else if r = s.hex(4); utf16.IsSurrogate(r) && strings.HasPrefix(s.src[s.at:], `\u`) {
		s.advance(2)
		r = utf16.DecodeRune(r, s.hex(4))
	}
	return utf8.AppendRune(text, r)
}

func (s *scanner) hex(digits int) rune {
	rest := s.src[s.at:]
	n, err := strconv.ParseUint(rest[:min(max(digits, 0), len(rest))], 16, 21)
	if err != nil || digits > len(rest) {
		s.fail("an escape in a string lacks its hexadecimal digits")
	}
	s.advance(digits)
	return rune(n)
}

// pattern reads the regular expression whose slash is next.
func (s *scanner) pattern() (pattern, flags string) {
	rest, inClass := s.src[s.at:], false
	for i := 1; i < len(rest) && rest[i] != '\n'; i++ {
		switch c := rest[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			after := strings.TrimLeft(rest[i+1:], "abcdefghijklmnopqrstuvwxyz")
			s.advance(len(rest) - len(after))
			return rest[1:i], rest[i+1 : len(rest)-len(after)]
		}
	}
	s.fail("a regular expression has no closing slash")
	return "", ""
}
