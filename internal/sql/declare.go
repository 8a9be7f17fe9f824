//go:build gms_pure_go

package sql

import (
	"fmt"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

// declareColumn makes a source's column. Spec has it as it was written, unless it comes from a SELECT.
func declareColumn(ctx *gms.Context, c *gms.Column, spec *ast.TableSpec) (source.Column, error) {
	if c.Generated != nil {
		return source.Column{}, unsupported("generated columns")
	}
	typ := resultType(c.Type)
	if typ == types.Null {
		typ = types.LongText
	}
	typ, err := withDefaultCollation(typ)
	if err != nil {
		return source.Column{}, err
	}
	column, err := kindOfType(typ)
	if err != nil {
		return column, err
	}
	declared := declaredColumn{Type: typ.String(), AutoIncrement: c.AutoIncrement, Comment: c.Comment}
	written := slices.IndexFunc(spec.Columns, func(d *ast.ColumnDefinition) bool { return d.Name.EqualString(c.Name) })
	column.Name, column.NotNull = c.Name, c.PrimaryKey || !c.Nullable && written >= 0
	if written >= 0 {
		if t := spec.Columns[written].Type; bool(t.Zerofill) || types.IsFloat(typ) && t.Scale != nil || bool(t.Unsigned) && !types.IsInteger(typ) {
			ctx.Warn(codeUnsupported, "ZEROFILL, the digits of a float and UNSIGNED of a fraction are not kept for column '%s'", c.Name)
		}
		if strings.HasPrefix(strings.ToLower(spec.Columns[written].Type.Type), "bool") {
			column.Kind, column.Bits = source.Bool, 0
		}
		if declared.Default, err = defaultText(ctx, c.Default); err == nil {
			declared.OnUpdate, err = defaultText(ctx, c.OnUpdate)
		}
	} else if decimal, ok := typ.(gms.DecimalType); ok && decimal.Scale() == types.DecimalTypeMaxScale {
		declared.Type = "" // each value has a scale of its own
	}
	column.Declared = encodeDeclared(declared)
	return column, err
}

// asText writes an expression so that it can be read back under any table's name.
func asText(ctx *gms.Context, e gms.Expression) (string, error) {
	e, _, err := transform.Expr(ctx, e, func(ctx *gms.Context, e gms.Expression) (gms.Expression, transform.TreeIdentity, error) {
		switch e := e.(type) {
		case *expression.GetField:
			return expression.NewUnresolvedColumn(quote(e.Name())), transform.NewTree, nil
		case *expression.Literal:
			switch v := e.Value().(type) {
			case string:
				return expression.NewUnresolvedColumn(ast.String(ast.NewStrVal([]byte(v)))), transform.NewTree, nil
			case []byte:
				return expression.NewUnresolvedColumn(fmt.Sprintf("x'%x'", v)), transform.NewTree, nil
			}
		}
		return e, transform.SameTree, nil
	})
	if err != nil {
		return "", err
	}
	if _, err := ast.Parse("SELECT " + e.String()); err != nil {
		return "", unsupported("keeping the expression %s", e)
	}
	return e.String(), nil
}

func defaultText(ctx *gms.Context, value *gms.ColumnDefaultValue) (string, error) {
	if value == nil {
		return "", nil
	}
	if text := value.String(); strings.HasPrefix(text, "CURRENT_TIMESTAMP") {
		return text, nil
	}
	text, err := asText(ctx, value.Expr)
	if !value.Literal {
		text = "(" + text + ")"
	}
	return text, err
}

// declareIndex makes an index that is to be added to a definition. Fields has its columns as they were written, if they were.
func declareIndex(ctx *gms.Context, to *source.Definition, from *gms.IndexDef, fields []*ast.IndexField) (source.Index, error) {
	index := source.Index{Name: from.Name, Unique: from.IsUnique() || from.IsPrimary()}
	switch {
	case from.IsSpatial() || from.IsVector() || from.Predicate != nil:
		return index, unsupported("spatial, vector and partial indexes")
	case from.IsPrimary():
		index.Name = source.PrimaryIndex
	case from.IsFullText():
		index.Kind = source.FullText
	case from.Comment == ngramComment && !index.Unique:
		index.Kind = source.NGram
	case from.Comment != "":
		ctx.Warn(codeUnsupported, "The comment of an index is not kept")
	}
	for i, part := range from.Columns {
		if part.Expression != nil {
			return index, unsupported("indexes on expressions")
		}
		place := slices.IndexFunc(to.Columns, func(c source.Column) bool { return !c.Hidden && strings.EqualFold(c.Name, part.Name) })
		if place < 0 {
			return index, failf(codeNoKeyColumn, "Key column '%s' doesn't exist in table", part.Name)
		}
		c, err := newColumn(ctx, to.Columns[place])
		if err == nil && index.Unique {
			err = c.checkUnique(part.Length)
		}
		if err != nil {
			return index, err
		}
		if index.Columns = append(index.Columns, c.Name); i < len(fields) && strings.EqualFold(fields[i].Order, ast.DescScr) {
			if index.Descending == nil {
				index.Descending = make([]bool, len(from.Columns))
			}
			index.Descending[i] = true
		}
	}
	taken := func(other source.Index) bool { return strings.EqualFold(other.Name, index.Name) }
	if index.Name == "" {
		index.Name = index.Columns[0]
		for n := 2; slices.ContainsFunc(to.Indexes, taken) || strings.EqualFold(index.Name, source.PrimaryIndex); n++ {
			index.Name = fmt.Sprintf("%s_%d", index.Columns[0], n)
		}
	}
	if slices.ContainsFunc(to.Indexes, taken) {
		return index, failf(codeDuplicateIndex, "Duplicate key name '%s'", index.Name)
	}
	return index, nil
}

// checkUnique refuses a unique key whose equal values would have different bytes.
func (c *column) checkUnique(prefixLength int64) error {
	if text, ok := c.typ.(gms.StringType); ok && !bytewise(text.Collation()) {
		return unsupported("a unique key on %s, whose collation is %s: keys compare by their bytes", c.Name, text.Collation().Name())
	}
	if prefixLength > 0 {
		return unsupported("a unique key on a prefix of %s", c.Name)
	}
	return nil
}

func (d *declaredTable) findCheck(name string) int {
	return slices.IndexFunc(d.Checks, func(c declaredCheck) bool { return strings.EqualFold(c.Name, name) })
}

func (d *declaredTable) addCheck(ctx *gms.Context, table string, check *gms.CheckConstraint) error {
	name := check.Name
	for n := 1; name == "" || check.Name == "" && d.findCheck(name) >= 0; n++ {
		name = fmt.Sprintf("%s_chk_%d", table, n)
	}
	if d.findCheck(name) >= 0 {
		return failf(codeCheckExists, "Duplicate check constraint name '%s'.", name)
	}
	text, err := asText(ctx, check.Expr)
	d.Checks = append(slices.Clip(d.Checks), declaredCheck{Name: name, Expression: text, Enforced: check.Enforced})
	return err
}
