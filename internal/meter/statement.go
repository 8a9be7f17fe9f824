package meter

import (
	"bytes"
	"slices"
	"strings"
)

const (
	// Value stands for a value in a shape.
	Value = "?"
	// More stands for what is left out of one.
	More = "…"
	// Unparsed is the shape of text that is no statement, in which nothing can be told from a value.
	Unparsed = "(a statement that could not be parsed)"
	// maxTokens bounds the work on a statement whose shape does not grow, such as a long list of rows.
	maxTokens = 20_000
)

// Statement builds the shape of a statement of SQL or CQL from its tokens. A run of values, or of groups that
// have the same shape, is written once.
type Statement struct {
	text   []byte
	last   string
	tokens int
	// open has where each unclosed parenthesis is.
	open []int
}

// beforeGroups are the words whose parenthesis is no function's.
var beforeGroups = []string{
	"all", "and", "any", "as", "by", "exists", "from", "in", "join", "key", "not", "on", "or", "over", "select", "union", "using",
	"values", "where",
}

// Add appends a word, a symbol or [Value]. It reports whether there is room for more.
func (s *Statement) Add(token string) bool {
	if token != Value || !s.repeats(len(s.text), Value) {
		if s.isSpaced(token) {
			s.text = append(s.text, ' ')
		}
		s.text = append(s.text, token...)
	}
	switch last := len(s.open) - 1; {
	case token == "(":
		s.open = append(s.open, len(s.text)-1)
	case token == ")" && last >= 0:
		at := s.open[last]
		if s.open = s.open[:last]; at > 0 && s.text[at-1] == ' ' { // or it is a function's
			s.repeats(at-1, string(s.text[at-1:]))
		}
	}
	s.last, s.tokens = token, s.tokens+1
	if len(s.text) > MaxShapeBytes || s.tokens >= maxTokens {
		s.text = append(bytes.TrimSuffix(s.text, []byte(" "+More)), " "+More...)
		return false
	}
	return true
}

// repeats ends a list at an offset, if the element that comes there is the same as the one before.
func (s *Statement) repeats(at int, element string) bool {
	before := s.text[:at]
	switch {
	case bytes.HasSuffix(before, []byte(element+", "+More+",")):
		s.text = before[:len(before)-1]
	case bytes.HasSuffix(before, []byte(element+",")):
		s.text = append(before, " "+More...)
	default:
		return false
	}
	return true
}

func (s *Statement) isSpaced(token string) bool {
	switch {
	case s.last == "" || len(s.last) == 1 && strings.Contains("([{.", s.last) || len(token) == 1 && strings.Contains(")]},.;:", token):
		return false
	case token == "(":
		end := s.last[len(s.last)-1] | 0x20
		return end < 'a' || end > 'z' || slices.Contains(beforeGroups, strings.ToLower(s.last))
	}
	return true
}

func (s *Statement) String() string { return string(s.text) }
