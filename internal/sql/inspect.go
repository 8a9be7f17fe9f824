//go:build gms_pure_go

package sql

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

const (
	// maxDepth bounds the recursion of everything that walks a statement. Each operator of a + b + c is a level.
	maxDepth  = 2000
	maxTables = 61
)

// Clauses that the parser reads and forgets.
var (
	chainOrRelease     = regexp.MustCompile(`(?i)\b(?:AND\s+CHAIN|(?:COMMIT|ROLLBACK|WORK|CHAIN)\s+RELEASE)\b`)
	consistentSnapshot = regexp.MustCompile(`(?i)\bCONSISTENT\s+SNAPSHOT\b`)
)

// inspect visits every node of the tree, which the parser's own Walk does not. It counts markers, refuses clauses,
// and turns MATCH into a call of Stele's own function.
func (p *parsed) inspect(v reflect.Value, depth int) error {
	switch v.Kind() {
	case reflect.Interface:
		if match, ok := v.Interface().(*ast.MatchExpr); ok {
			call, err := matchCall(match)
			if err != nil {
				return err
			}
			v.Set(reflect.ValueOf(call))
		}
		return p.inspect(v.Elem(), depth)
	case reflect.Pointer:
		if v.IsNil() {
			return nil
		}
		if depth > maxDepth {
			return failf(codeTooDeep, "A statement may be %d levels deep, with each operator of a + b + c as a level", maxDepth)
		}
		if value, ok := v.Interface().(*ast.SQLVal); ok {
			if value.Type == ast.ValArg {
				p.markers = max(p.markers, markerNumber(value))
			}
			return nil
		}
		if err := p.checkClause(v.Interface()); err != nil {
			return err
		}
		return p.inspect(v.Elem(), depth+1)
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			if err := p.inspect(v.Index(i), depth); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && v.Type() != reflect.TypeFor[ast.AuthInformation](); i++ {
			if field := v.Field(i); field.CanInterface() {
				if err := p.inspect(field, depth); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// markerNumber counts from 1.
func markerNumber(marker *ast.SQLVal) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(string(marker.Val), ":v"))
	return n
}

func (p *parsed) checkClause(node any) error {
	returning := 0
	switch n := node.(type) {
	case *ast.With:
		p.repeats = true
		for _, table := range n.Ctes {
			query, _ := table.Expr.(*ast.Subquery)
			if union, ok := query.Select.(*ast.SetOp); ok && n.Recursive && union.Limit != nil && union.Limit.Offset != nil {
				return unsupported("OFFSET in a recursive query") // the binder would drop it
			}
		}
	case *ast.RangeCond:
		p.repeats = true
	case *ast.ComparisonExpr:
		_, column := n.Left.(*ast.ColName)
		p.repeats = p.repeats || !column
	case *ast.AliasedTableExpr:
		p.tables++
	case *ast.ColumnDefinition:
		if strings.EqualFold(n.Type.Type, "time") {
			n.Type.Length = nil // every TIME has six digits, and the library refuses to be told of fewer
		}
	case *ast.Into:
		if len(n.Variables) == 0 {
			return unsupported("INTO OUTFILE and INTO DUMPFILE: use `stele export`")
		}
	case *ast.Select:
		if len(n.From) > maxTables {
			return failf(codeTooManyTables, "Too many tables; a join can use %d", maxTables)
		}
	case *ast.Commit, *ast.Rollback:
		if chainOrRelease.MatchString(p.text) {
			return unsupported("AND CHAIN and RELEASE")
		}
	case *ast.Lock:
		if strings.Contains(n.Type, "skip locked") {
			return unsupported("SKIP LOCKED")
		}
		p.locking = p.locking || n.Type != ""
	case *ast.ForeignKeyDefinition:
		return unsupported("foreign keys")
	case *ast.PartitionOption, *ast.PartitionSpec:
		return unsupported("partitions")
	case *ast.Insert:
		returning = len(n.Returning)
	case *ast.Update:
		returning = len(n.Returning)
	case *ast.Delete:
		returning = len(n.Returning)
	}
	if returning > 0 {
		return unsupported("RETURNING")
	}
	return nil
}
