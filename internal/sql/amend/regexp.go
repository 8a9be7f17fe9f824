//go:build gms_pure_go

package amend

import (
	"regexp"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
)

const (
	// maxMatches bounds the memory of a search, and maxReplaced of its result. The engine refuses a result that large.
	maxMatches  = 1 << 20
	maxReplaced = 64 << 20
)

// regexpFunction is REGEXP_INSTR, REGEXP_SUBSTR or REGEXP_REPLACE. The library's count bytes, and know nothing of $1.
func regexpFunction(name string) sql.Function {
	return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, arguments ...sql.Expression) (sql.Expression, error) {
		text, number, s := sql.Type(types.LongText), sql.Type(types.Int64), &searcher{}
		f := textFunction{name, text, []sql.Type{text, text, number, number, text}, 2, s.substring, nil}
		switch name {
		case "regexp_instr":
			f.result, f.parameters, f.compute = number, []sql.Type{text, text, number, number, number, text}, s.index
		case "regexp_replace":
			f.required, f.parameters, f.compute = 3, []sql.Type{text, text, text, number, number, text}, s.replace
		}
		if len(arguments) >= 2 {
			a, x := sql.GetCoercibility(ctx, arguments[0])
			b, y := sql.GetCoercibility(ctx, arguments[1])
			collation, _ := sql.ResolveCoercibility(a, x, b, y)
			s.anyCase = strings.HasSuffix(collation.Name(), "_ci")
		}
		return f.WithChildren(ctx, arguments...)
	}}
}

type searcher struct {
	anyCase bool
	last    atomic.Pointer[regexp.Regexp]
}

func optional[T any](values []any, i int, otherwise T) T {
	if i < len(values) {
		return values[i].(T)
	}
	return otherwise
}

func (s *searcher) compile(pattern, options string) (re *regexp.Regexp, err error) {
	anyCase, flags := s.anyCase, ""
	for _, option := range options {
		switch option {
		case 'c', 'i':
			anyCase = option == 'i'
		case 'm':
			flags += "(?m)"
		case 'n':
			flags += "(?s)"
		case 'u':
		default:
			return nil, sql.ErrInvalidArgument.New("a regular expression")
		}
	}
	if anyCase {
		flags += "(?i)"
	}
	if re = s.last.Load(); re == nil || re.String() != flags+pattern {
		if re, err = regexp.Compile(flags + pattern); err != nil || pattern == "" {
			return nil, mysql.NewSQLError(3685, "HY000", "Illegal argument to a regular expression: %.200q", pattern)
		}
		s.last.Store(re)
	}
	return re, nil
}

// find returns the match of a number, or with 0 all of them. Their offsets count from start, the byte at the position.
func (s *searcher) find(values []any, position, occurrence int64, options string) (start int, matches [][]int, err error) {
	re, err := s.compile(values[1].(string), options)
	if err != nil {
		return 0, nil, err
	}
	text := values[0].(string)
	if position < 1 || position > int64(utf8.RuneCountInString(text))+1 {
		return 0, nil, mysql.NewSQLError(3686, "HY000", "Index out of bounds in regular expression search.")
	}
	start, wanted := len(text)-len(skip(text, position-1)), maxMatches/(1+re.NumSubexp())
	if occurrence > 0 && occurrence < int64(wanted) {
		matches = re.FindAllStringSubmatchIndex(text[start:], int(occurrence))
		return start, matches[min(len(matches), int(occurrence)-1):], nil
	}
	if matches = re.FindAllStringSubmatchIndex(text[start:], wanted); len(matches) == wanted {
		return 0, nil, mysql.NewSQLError(3699, "HY000", "The regular expression has too many matches.")
	} else if occurrence > 0 {
		matches = nil
	}
	return start, matches, nil
}

func (s *searcher) substring(values []any) any {
	start, matches, err := s.find(values, optional[int64](values, 2, 1), max(optional[int64](values, 3, 1), 1), optional(values, 4, ""))
	if len(matches) == 0 {
		return err
	}
	return values[0].(string)[start:][matches[0][0]:matches[0][1]]
}

func (s *searcher) index(values []any) any {
	start, matches, err := s.find(values, optional[int64](values, 2, 1), max(optional[int64](values, 3, 1), 1), optional(values, 5, ""))
	switch end := optional[int64](values, 4, 0); {
	case err != nil:
		return err
	case end != 0 && end != 1:
		return sql.ErrInvalidArgument.New("regexp_instr")
	case len(matches) == 0:
		return int64(0)
	default:
		return int64(utf8.RuneCountInString(values[0].(string)[:start+matches[0][end]])) + 1
	}
}

func (s *searcher) replace(values []any) any {
	occurrence := optional[int64](values, 4, 0)
	if occurrence < 0 {
		occurrence = 1
	}
	start, matches, err := s.find(values, optional[int64](values, 3, 1), occurrence, optional(values, 5, ""))
	if err != nil {
		return err
	}
	var out strings.Builder
	out.WriteString(values[0].(string)[:start])
	text, with, done := values[0].(string)[start:], values[2].(string), 0
	for _, match := range matches {
		out.WriteString(text[done:match[0]])
		for i := 0; i < len(with) && out.Len() <= maxReplaced; i++ {
			switch last := i == len(with)-1; {
			case with[i] == '\\' && !last:
				i++
				out.WriteByte(with[i])
			case with[i] == '$':
				group, digits := 0, 0
				for ; i+1 < len(with) && with[i+1]-'0' < 10 && group*10+int(with[i+1]-'0') < len(match)/2; i++ {
					group, digits = group*10+int(with[i+1]-'0'), digits+1
				}
				if digits == 0 {
					return mysql.NewSQLError(3887, "HY000", "A $ in the replacement must be followed by the number of a group.")
				} else if match[2*group] >= 0 {
					out.WriteString(text[match[2*group]:match[2*group+1]])
				}
			case with[i] != '\\':
				out.WriteByte(with[i])
			}
		}
		done = match[1]
	}
	return out.String() + text[done:]
}

// skip returns what follows some characters of a text.
func skip(text string, characters int64) string {
	for i := range text {
		if characters--; characters < 0 {
			return text[i:]
		}
	}
	return ""
}

// insertText is INSERT(text, position, length, new).
func insertText(values []any) any {
	text, position, length := values[0].(string), values[1].(int64), values[2].(int64)
	if position < 1 || skip(text, position-1) == "" {
		return text
	}
	rest := skip(text, position-1)
	if length < 0 {
		length = int64(len(rest))
	}
	return text[:len(text)-len(rest)] + values[3].(string) + skip(rest, length)
}
