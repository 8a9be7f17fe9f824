//go:build gms_pure_go

package sql

import (
	"reflect"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// maxRepeated bounds the nodes that a plan has beyond its statement's. Planning cannot be stopped at every step, and
// without this a few lines that each use the one before twice would take years.
const maxRepeated = 100_000

// A list is split into a few classes by the types of its values, but under a collation into single comparisons. That is
// counted only for a left side of more than smallTerms, so that a long list is not refused after LOWER(name).
const classes, smallTerms = 4, 16

// expansion measures a statement as its plan will be: with a copy of a common table expression for each use, and of the
// left side of BETWEEN or IN for each comparison.
type expansion struct {
	// tables has the size of each common table expression.
	tables   map[string]int
	repeated int
}

func checkExpansion(tree ast.Statement) error {
	var e expansion
	if e.size(reflect.ValueOf(tree)); e.repeated > maxRepeated {
		return failf(codeTooDeep, "The statement is too complex: its common table expressions, BETWEEN and IN repeat more than %d terms",
			maxRepeated)
	}
	return nil
}

func (e *expansion) repeat(size int) int {
	size = min(size, maxRepeated+1)
	e.repeated += size
	return size
}

func (e *expansion) size(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.Interface:
		return e.size(v.Elem())
	case reflect.Pointer:
		if !v.IsNil() {
			return 1 + e.sizeOfNode(v)
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			size += e.size(v.Index(i))
		}
	case reflect.Struct:
		for _, first := range []bool{true, false} { // definitions come before their uses
			for i := range v.NumField() {
				if field := v.Field(i); field.CanInterface() && (field.Type() == reflect.TypeFor[*ast.With]()) == first {
					size += e.size(field)
				}
			}
		}
	}
	return size
}

func (e *expansion) sizeOfNode(v reflect.Value) int {
	of := func(node any) int { return e.size(reflect.ValueOf(node)) }
	switch n := v.Interface().(type) {
	case *ast.SQLVal, *ast.ColName:
		return 0
	case *ast.CommonTableExpr:
		if e.tables == nil {
			e.tables = map[string]int{}
		}
		name, size := strings.ToLower(n.As.String()), of(n.Expr)
		e.tables[name] = max(e.tables[name], size)
		return 0
	case *ast.AliasedTableExpr:
		if name, ok := n.Expr.(ast.TableName); ok && name.DbQualifier.IsEmpty() {
			return e.repeat(e.tables[strings.ToLower(name.Name.String())])
		}
	case *ast.RangeCond:
		left := of(n.Left)
		return left + e.repeat(left-1) + of(n.From) + of(n.To)
	case *ast.ComparisonExpr:
		if list, ok := n.Right.(ast.ValTuple); ok {
			left, copies := of(n.Left), min(len(list), classes)
			if left > smallTerms {
				copies = len(list)
			}
			return left + e.repeat((left-1)*(copies-1)) + of(list)
		}
	}
	return e.size(v.Elem())
}
