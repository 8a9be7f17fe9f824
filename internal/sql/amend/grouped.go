//go:build gms_pure_go

package amend

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// replace shows visit the expressions under v, outermost first, apart from those of subqueries. It puts what
// visit returns in an expression's place, and looks within it only if that is nil.
func replace(v reflect.Value, visit func(ast.Expr) ast.Expr) {
	switch v.Kind() {
	case reflect.Interface:
		if e, is := v.Interface().(ast.Expr); is && v.Type() == exprType {
			if changed := visit(e); changed != nil {
				v.Set(reflect.ValueOf(changed))
				return
			}
		}
		replace(v.Elem(), visit)
	case reflect.Pointer:
		if _, is := v.Interface().(*ast.Subquery); !is {
			replace(v.Elem(), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				replace(field, visit)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			replace(v.Index(i), visit)
		}
	}
}

func contains(node any, test func(ast.Expr) bool) (found bool) {
	replace(reflect.ValueOf(node), func(e ast.Expr) ast.Expr {
		found = found || test(e)
		return nil
	})
	return found
}

func isWindowed(e ast.Expr) bool {
	call, is := e.(*ast.FuncExpr)
	return is && call.Over != nil
}

func isAggregate(e ast.Expr) bool {
	_, concatenates := e.(*ast.GroupConcatExpr)
	call, is := e.(*ast.FuncExpr)
	return concatenates || is && call.Over == nil && (call.IsAggregate() || call.Name.EqualString("any_value"))
}

// groupBeforeWindows moves a query's grouping into a derived table if it has windows too. The binder takes only one or the other.
func groupBeforeWindows(s *ast.Select) {
	late := []any{s.SelectExprs, s.OrderBy, s.Window}
	if !contains(late, isWindowed) || len(s.GroupBy) == 0 && !contains(late, isAggregate) {
		return
	}
	var columns []*ast.AliasedExpr
	for _, item := range s.SelectExprs {
		column, is := item.(*ast.AliasedExpr)
		if !is {
			return
		}
		columns = append(columns, column)
	}
	table := ast.NewTableIdent("grouped")
	inner := &ast.Select{From: s.From, Where: s.Where, GroupBy: s.GroupBy, Having: s.Having}
	names := map[string]ast.ColIdent{} // by the text of what they stand for
	take := func(e ast.Expr, name ast.ColIdent) ast.Expr {
		if known, found := names[ast.String(e)]; found && name.IsEmpty() {
			name = known
		} else {
			if name.IsEmpty() {
				name = ast.NewColIdent("grouped " + strconv.Itoa(len(inner.SelectExprs)))
			}
			names[ast.String(e)], inner.SelectExprs = name, append(inner.SelectExprs, &ast.AliasedExpr{Expr: e, As: name})
		}
		return &ast.ColName{Qualifier: ast.TableName{Name: table}, Name: name}
	}
	var groups []string
	for i, group := range inner.GroupBy {
		if number, is := group.(*ast.SQLVal); is && number.Type == ast.IntVal {
			if place, _ := strconv.Atoi(string(number.Val)); 0 < place && place <= len(columns) {
				inner.GroupBy[i] = columns[place-1].Expr
			}
		}
		groups = append(groups, ast.String(inner.GroupBy[i]))
	}
	var aliases []string
	var windowed []*ast.AliasedExpr
	for _, column := range columns {
		alias, shown := column.As, column.InputExpression
		if name, is := column.Expr.(*ast.ColName); is {
			shown = name.Name.String()
		}
		column.As, aliases = ast.NewColIdent(cmp.Or(alias.String(), shown, ast.String(column.Expr))), append(aliases, alias.Lowered())
		if contains(column, isWindowed) {
			windowed = append(windowed, column)
		} else {
			column.Expr = take(column.Expr, alias) // GROUP BY and HAVING may use the alias
		}
	}
	replace(reflect.ValueOf([]any{windowed, s.OrderBy, s.Window}), func(e ast.Expr) ast.Expr {
		name, isName := e.(*ast.ColName)
		switch _, constant := e.(*ast.SQLVal); {
		case constant:
			return nil
		case isName && name.Qualifier.IsEmpty() && slices.Contains(aliases, name.Name.Lowered()):
			return e // a column of the derived table, or in ORDER BY of the result
		case isName || isAggregate(e) || !names[ast.String(e)].IsEmpty() || slices.Contains(groups, ast.String(e)):
			return take(e, ast.ColIdent{})
		}
		return nil
	})
	s.From = ast.TableExprs{&ast.AliasedTableExpr{Expr: &ast.Subquery{Select: inner}, As: table}}
	s.Where, s.GroupBy, s.Having = nil, nil, nil
}
