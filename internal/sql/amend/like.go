//go:build gms_pure_go

package amend

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// bytesLike is LIKE for strings that may not be UTF-8, in which a byte that is no character counts as one.
type bytesLike struct {
	expression.BinaryExpressionStub
}

func (*bytesLike) Type(*sql.Context) sql.Type { return types.Boolean }

func (l *bytesLike) String() string { return fmt.Sprintf("%s LIKE %s", l.LeftChild, l.RightChild) }

func (*bytesLike) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &bytesLike{expression.BinaryExpressionStub{LeftChild: children[0], RightChild: children[1]}}, nil
}

func (l *bytesLike) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	var texts [2]string
	for i, child := range [...]sql.Expression{l.LeftChild, l.RightChild} {
		v, err := child.Eval(ctx, row)
		if err == nil {
			v, _, err = longAnyText.Convert(ctx, v)
		}
		if err != nil || v == nil {
			return nil, err
		}
		texts[i] = v.(string)
	}
	return matches(texts[0], texts[1]), nil
}

// matches goes back only to the last %, which is enough: an earlier one could take nothing that this one cannot.
func matches(text, pattern string) bool {
	var retryText, retryPattern string
	for mayRetry := false; text != "" || pattern != ""; {
		if rest, is := strings.CutPrefix(pattern, "%"); is {
			if rest == "" {
				return true
			}
			pattern, retryText, retryPattern, mayRetry = rest, text, rest, true
			continue
		}
		if pattern != "" && text != "" {
			if pattern[0] == '_' {
				_, width := utf8.DecodeRuneInString(text)
				text, pattern = text[width:], pattern[1:]
				continue
			}
			if pattern[0] == '\\' && len(pattern) > 1 {
				pattern = pattern[1:]
			}
			if pattern[0] == text[0] {
				text, pattern = text[1:], pattern[1:]
				continue
			}
		}
		if !mayRetry || retryText == "" {
			return false
		}
		_, width := utf8.DecodeRuneInString(retryText)
		retryText = retryText[width:]
		text, pattern = retryText, retryPattern
	}
	return true
}

// defaultEscape is the escape of a LIKE that named none.
var defaultEscape = expression.NewLiteral(`\`, types.LongText)

// unescapeLike names the default escape where a pattern has it, or the analyzer would take it for a part of a prefix.
func unescapeLike(_ *sql.Context, e *expression.Like) sql.Expression {
	if literal, is := e.RightChild.(*expression.Literal); is && e.Escape == nil {
		if pattern, _ := literal.Value().(string); strings.Contains(pattern, `\`) {
			return expression.NewLike(e.LeftChild, e.RightChild, defaultEscape)
		}
	}
	return nil
}

// Like returns the sides of a LIKE whose escape is the backslash, however it has been amended.
func Like(e sql.Expression) (text, pattern sql.Expression, is bool) {
	switch e := e.(type) {
	case *bytesLike:
		return e.LeftChild, e.RightChild, true
	case *expression.Like:
		return e.LeftChild, e.RightChild, e.Escape == nil || e.Escape == defaultEscape
	}
	return nil, nil, false
}
