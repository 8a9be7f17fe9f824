//go:build gms_pure_go

package amend

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// The functions that [Dialect] calls. The engine finds them through [Function].
const assignName, variableName = "stele_assign", "stele_variable"

var (
	token = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`" + `|(?:\s|/\*.*?\*/|(?:--\s|#)[^\n]*)+|@*[\pL\pN_$]+|:=|.)`)
	// unreserved are names in MySQL that the parser takes only for keywords.
	unreserved = strings.Fields(`copy cube encrypted exclusive inplace next off plan returning shared std stddev substring system_time
		transactional variance vector yes`)
	// followers cannot be within an expression, unless they are a CASE's or in parentheses.
	followers = strings.Fields(`, ) as asc cross desc else end except from group having inner intersect into join limit on order then union when where window`)
)

// Dialect rewrites what MySQL takes and the parser does not: some words as names, FOR SHARE, a query in parentheses,
// and @variable := value within an expression. It returns the first statement of a text, and how many bytes that had.
func Dialect(text string) (statement string, length int) {
	var words, gaps []string // each word has the space and the comments that follow it
	for length < len(text) {
		word := token.FindString(text[length:])
		if length += len(word); word == ";" {
			break
		} else if blank := strings.TrimSpace(word) != word || word[0] == '#' || len(word) > 1 && (word[0] == '/' || word[0] == '-'); !blank {
			words, gaps = append(words, word), append(gaps, "")
		} else if len(words) > 0 {
			gaps[len(gaps)-1] += word
		}
	}
	at := func(i int) string {
		if i < 0 || i >= len(words) {
			return ""
		}
		return strings.ToLower(words[i])
	}
	// In SET, a name at the top level is the statement's own to assign.
	assigns := func(i int) bool {
		return at(i+1) == ":=" && len(words[i]) > 1 && words[i][0] == '@' && words[i][1] != '@' && at(0) != "set"
	}
	assigned := map[string]bool{}
	for i := range words {
		if assigns(i) {
			assigned[at(i)] = true
		}
	}
	var out strings.Builder
	if end := closing(words); end == len(words)-1 && end > 0 {
		words[0], words[end] = "", ""
	} else if end > 0 && (at(end+1) == "order" || at(end+1) == "limit") {
		out.WriteString("SELECT * FROM ")
		gaps[end] = " AS query " + gaps[end]
	}
	var open []int // the depths of the assignments that have not ended
	for i, depth := 0, 0; i < len(words); i++ {
		word := at(i)
		for len(open) > 0 && open[len(open)-1] == depth && slices.Contains(followers, word) {
			open = open[:len(open)-1]
			out.WriteString(") ")
		}
		switch {
		case assigns(i):
			out.WriteString(assignName + "('" + word[1:] + "', ")
			open, i = append(open, depth), i+1
		case assigned[word] && at(i-1) != "into":
			out.WriteString(variableName + "('" + word[1:] + "')")
		case word == "for" && at(i+1) == "share":
			out.WriteString("LOCK IN SHARE MODE")
			i++
		case at(i+1) != "(" && slices.Contains(unreserved, word):
			out.WriteString("`" + words[i] + "`")
		default:
			out.WriteString(words[i])
		}
		if out.WriteString(gaps[i]); word == "(" || word == "case" {
			depth++
		} else if word == ")" || word == "end" && at(i-1) != "." {
			depth--
		}
	}
	return out.String() + strings.Repeat("\n)", len(open)), length
}

// closing returns the place of the parenthesis that closes the first word, or 0.
func closing(words []string) int {
	depth := 0
	for i, word := range words {
		switch word {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth <= 0 {
			return i
		}
	}
	return 0
}

func variableFunction(name string) sql.Function {
	arguments := map[string]int{assignName: 2, variableName: 1}[name]
	return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, given ...sql.Expression) (sql.Expression, error) {
		if len(given) != arguments {
			return nil, sql.ErrInvalidArgumentNumber.New(name, arguments, len(given))
		}
		literal, is := given[0].(*expression.Literal)
		if !is {
			return nil, sql.ErrInvalidArgument.New(name)
		}
		v := &variable{name: strings.Trim(literal.String(), "'"), value: given[1:]}
		if len(v.value) > 0 {
			v.typ = v.value[0].Type(ctx)
			return v, nil
		}
		typ, _, err := ctx.GetUserVariable(ctx, v.name)
		if v.typ = types.LongText; typ != nil && typ != types.Null {
			v.typ = typ.Promote()
		}
		return v, err
	}}
}

// variable reads a user's variable that the statement changes, or with a value assigns it. As in MySQL, a read has the
// type that the variable had when the statement began, or is a string.
type variable struct {
	name  string
	value []sql.Expression
	typ   sql.Type
}

func (v *variable) Resolved() bool             { return true }
func (v *variable) Children() []sql.Expression { return v.value }
func (v *variable) Type(*sql.Context) sql.Type { return v.typ }
func (*variable) IsNullable(*sql.Context) bool { return true }
func (*variable) IsNonDeterministic() bool     { return true }

func (v *variable) String() string {
	if len(v.value) == 0 {
		return "@" + v.name
	}
	return "@" + v.name + " := " + v.value[0].String()
}

func (v *variable) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &variable{v.name, children, v.typ}, nil
}

func (v *variable) Eval(ctx *sql.Context, row sql.Row) (value any, err error) {
	if len(v.value) == 0 {
		if _, value, err = ctx.GetUserVariable(ctx, v.name); err == nil {
			value, _, err = types.ConvertOrTruncate(ctx, value, v.typ)
		}
		return value, err
	}
	if value, err = v.value[0].Eval(ctx, row); err != nil {
		return nil, err
	}
	return value, ctx.SetUserVariable(ctx, v.name, value, v.typ)
}
