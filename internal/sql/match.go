//go:build gms_pure_go

package sql

import (
	"fmt"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/search"
	"github.com/steledb/stele/internal/sql/source"
)

// MATCH … AGAINST is bound as a call of one of these, since go-mysql-server's own needs tables of its own.
const (
	naturalMatch = "stele_match"
	booleanMatch = "stele_match_boolean"
)

func matchCall(m *ast.MatchExpr) (*ast.FuncExpr, error) {
	name := naturalMatch
	switch m.Option {
	case "", ast.NaturalLanguageModeStr:
	case ast.BooleanModeStr:
		name = booleanMatch
	default:
		return nil, unsupported("WITH QUERY EXPANSION")
	}
	return &ast.FuncExpr{Name: ast.NewColIdent(name), Exprs: append(slices.Clone(m.Columns), &ast.AliasedExpr{Expr: m.Expr})}, nil
}

// match scores a row against a search.
type match struct {
	columns []gms.Expression
	against gms.Expression
	boolean bool

	// parsed is the last search, whose text was last.
	parsed *search.Search
	last   string
	prose  []string
}

func newMatch(boolean bool, arguments []gms.Expression) (gms.Expression, error) {
	last := len(arguments) - 1
	if last < 1 {
		return nil, failf(codeArguments, "Incorrect arguments to MATCH")
	}
	return &match{columns: arguments[:last], against: arguments[last], boolean: boolean}, nil
}

func (m *match) Resolved() bool               { return expression.ExpressionsResolved(m.Children()...) }
func (m *match) Type(*gms.Context) gms.Type   { return types.Float64 }
func (m *match) IsNullable(*gms.Context) bool { return false }
func (m *match) Children() []gms.Expression   { return append(slices.Clone(m.columns), m.against) }

func (m *match) WithChildren(_ *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	return newMatch(m.boolean, children)
}

func (m *match) String() string {
	names, mode := make([]string, len(m.columns)), ""
	for i, c := range m.columns {
		names[i] = c.String()
	}
	if m.boolean {
		mode = " IN BOOLEAN MODE"
	}
	return fmt.Sprintf("MATCH (%s) AGAINST (%s%s)", strings.Join(names, ", "), m.against, mode)
}

func evalText(ctx *gms.Context, e gms.Expression, row gms.Row) (string, error) {
	value, err := e.Eval(ctx, row)
	if text, ok := value.(string); ok || value == nil || err != nil {
		return text, err
	}
	text, err := appendText(ctx, nil, e.Type(ctx), value)
	return string(text), err
}

func (m *match) search(ctx *gms.Context, row gms.Row) (*search.Search, error) {
	text, err := evalText(ctx, m.against, row)
	if err != nil || m.parsed != nil && text == m.last {
		return m.parsed, err
	}
	parsed, err := search.Parse(text, m.boolean)
	if err != nil {
		return nil, failf(codeArguments, "Incorrect arguments to AGAINST: %v", err)
	}
	m.parsed, m.last = parsed, text
	return parsed, nil
}

func (m *match) Eval(ctx *gms.Context, row gms.Row) (any, error) {
	parsed, err := m.search(ctx, row)
	if err != nil {
		return nil, err
	}
	m.prose = m.prose[:0]
	for _, c := range m.columns {
		text, err := evalText(ctx, c, row)
		if err != nil {
			return nil, err
		}
		m.prose = append(m.prose, text)
	}
	return parsed.Score(m.prose), nil
}

// requiredMatch returns the MATCH that a row must answer to pass a condition, if there is one.
func (a *access) requiredMatch(ctx *gms.Context, condition gms.Expression) *match {
	if above, ok := condition.(*expression.GreaterThan); ok {
		bound, _ := a.constant(ctx, above.Right())
		if least, _, err := types.Float64.Convert(ctx, bound); err == nil && least != nil && least.(float64) >= 0 {
			condition = above.Left()
		}
	}
	m, _ := condition.(*match)
	return m
}

// findSearch asks for a FULLTEXT index that has all the columns of a condition's MATCH.
func (a *access) findSearch(ctx *gms.Context, condition gms.Expression) {
	m := a.requiredMatch(ctx, condition)
	if m == nil || a.search != nil {
		return
	}
	if _, ok := a.constant(ctx, m.against); !ok {
		return
	}
	parsed, err := m.search(ctx, a.prefix)
	if a.search = m; err != nil || !a.statement.pushdown {
		return
	}
	// The scan scores rows on its own goroutines while the statement's sorts them.
	a.search = &match{columns: m.columns, against: m.against, boolean: m.boolean}
	indexes, _ := a.table.GetIndexes(ctx)
	for _, each := range indexes {
		i := each.(*index)
		if i.IsFullText() && !slices.ContainsFunc(m.columns, func(c gms.Expression) bool { return !slices.Contains(i.places, a.columnOf(c)) }) {
			if terms, ok := parsed.Terms(); ok {
				a.request.Match, a.empty = &source.Match{Index: i.ID(), Terms: terms}, a.empty || len(terms) == 0
			}
			return
		}
	}
	if st := a.statement; !st.warnedOfScan {
		st.warnedOfScan = true
		ctx.Warn(codeNoFullText, "Can't find FULLTEXT index matching the column list, so every row of %s is read", a.table)
	}
}
