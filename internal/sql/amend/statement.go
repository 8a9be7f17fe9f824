//go:build gms_pure_go

package amend

import (
	"fmt"
	"reflect"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Statement changes a query, or a statement that changes rows, in place.
func Statement(statement ast.Statement) {
	switch s := statement.(type) {
	case *ast.Insert:
		if _, selects := s.Rows.(ast.SelectStatement); !selects && len(s.OnDup) == 0 {
			return // each value is converted to its column's type, and there may be a great many
		}
	case *ast.DDL:
		if s.OptSelect != nil {
			Statement(s.OptSelect.Select)
		}
		return
	case ast.SelectStatement, *ast.Update, *ast.Delete, *ast.Explain:
	default:
		return
	}
	(&rewriter{spellings: map[string]map[string]int{}}).walk(reflect.ValueOf(statement))
}

type rewriter struct {
	// spellings numbers the strings that differ only in letter case.
	spellings map[string]map[string]int
	// calls counts the calls of functions that the walk is within.
	calls int
	// aggregates counts those that are of aggregates.
	aggregates int
}

var exprType = reflect.TypeFor[ast.Expr]()

// walk uses reflection because the parser's own walk cannot replace a node, and leaves some clauses out.
func (r *rewriter) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if r.walk(v.Elem()); v.Type() == exprType && !v.IsNil() && v.CanSet() {
			v.Set(reflect.ValueOf(r.expression(v.Interface().(ast.Expr))))
		}
	case reflect.Pointer:
		if v.IsNil() {
			return
		}
		switch node := v.Interface().(type) {
		case *ast.SQLVal, *ast.ColName:
			return
		case *ast.FuncExpr:
			r.calls++
			defer func() { r.calls-- }()
			if node.IsAggregate() && node.Over == nil {
				r.aggregates++
				defer func() { r.aggregates-- }()
			}
		case *ast.GroupConcatExpr:
			if len(node.Exprs) > 1 { // the library would take only the first
				node.Exprs = ast.SelectExprs{&ast.AliasedExpr{Expr: &ast.FuncExpr{Name: ast.NewColIdent("concat"), Exprs: node.Exprs}}}
			}
		case *ast.Select:
			groupBeforeWindows(node)
			defer keepAggregatesApart(node)
		}
		r.walk(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				r.walk(field)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			r.walk(v.Index(i))
		}
	}
}

func (r *rewriter) expression(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return dateArithmetic(e)
	case *ast.UnaryExpr:
		if _, literal := e.Expr.(*ast.SQLVal); !literal && e.Operator == ast.UMinusStr {
			e.Expr = ast.InjectedExpr{Expression: negated{ast.String(e.Expr)}, Children: ast.Exprs{e.Expr}}
		}
	case *ast.ComparisonExpr:
		// The binder would round a decimal to the scale of the column that it is compared with.
		for _, side := range []*ast.Expr{&e.Left, &e.Right} {
			if number, is := (*side).(*ast.SQLVal); is && number.Type == ast.FloatVal {
				*side = marked(number, 0)
			}
		}
		// Within an aggregate, the binder and the analyzer would know this by different texts.
		if _, is := e.Right.(*ast.Subquery); is && r.calls > 0 {
			return marked(e, 0)
		}
	case *ast.SQLVal:
		// The binder would take SUM(s = 'a') and SUM(s = 'A') for one aggregate.
		if e.Type == ast.ValArg && r.aggregates > 0 {
			return marked(e, 0)
		}
		if e.Type != ast.StrVal || r.calls == 0 {
			break
		}
		text, folded := string(e.Val), strings.ToLower(string(e.Val))
		if r.spellings[folded] == nil {
			r.spellings[folded] = map[string]int{}
		}
		known := r.spellings[folded]
		if _, seen := known[text]; !seen {
			known[text] = len(known)
		}
		if known[text] > 0 {
			return marked(e, known[text])
		}
	}
	return e
}

// dateArithmetic turns an operator into the function of the same meaning. The operator's type is always DATETIME(0).
func dateArithmetic(e *ast.BinaryExpr) ast.Expr {
	date, interval := e.Left, e.Right
	if _, first := date.(*ast.IntervalExpr); first && e.Operator == ast.PlusStr {
		date, interval = interval, date
	}
	name := map[string]string{ast.PlusStr: "date_add", ast.MinusStr: "date_sub"}[e.Operator]
	if _, is := interval.(*ast.IntervalExpr); !is || name == "" {
		return e
	}
	return &ast.FuncExpr{Name: ast.NewColIdent(name), Exprs: ast.SelectExprs{&ast.AliasedExpr{Expr: date}, &ast.AliasedExpr{Expr: interval}}}
}

// keepAggregatesApart keeps the binder from taking MAX(t.a) for an alias, and then refusing it in a later column.
func keepAggregatesApart(s *ast.Select) {
	for _, item := range s.SelectExprs[:max(len(s.SelectExprs)-1, 0)] {
		if column, is := item.(*ast.AliasedExpr); is && column.As.IsEmpty() {
			if call, is := column.Expr.(*ast.FuncExpr); is && call.IsAggregate() && call.Over == nil && strings.Contains(column.InputExpression, ".") {
				column.Expr = marked(call, 0)
			}
		}
	}
}

func marked(e ast.Expr, number int) ast.Expr {
	return ast.InjectedExpr{Expression: &mark{text: fmt.Sprintf("%s/*%d*/", ast.String(e), number)}, Children: ast.Exprs{e}}
}
