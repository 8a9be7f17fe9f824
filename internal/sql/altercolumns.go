//go:build gms_pure_go

package sql

import (
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

func warnOfOrder(ctx *gms.Context, order *gms.ColumnOrder) {
	if order != nil {
		ctx.Warn(codeUnsupported, "FIRST and AFTER are not kept: a new column comes last, and an old one stays where it is")
	}
}

func (t *table) addColumn(ctx *gms.Context, n *plan.AddColumn, spec *ast.TableSpec) error {
	if n.Column().AutoIncrement || n.Column().PrimaryKey {
		return unsupported("adding a primary key or an AUTO_INCREMENT column")
	}
	added, err := declareColumn(ctx, n.Column(), spec)
	if err != nil {
		return err
	}
	c, err := newColumn(ctx, added)
	if err != nil {
		return err
	}
	var fill any
	if value := n.Column().Default; value != nil {
		if !pure(ctx, value.Expr) || transform.InspectExpr(ctx, value.Expr, func(_ *gms.Context, e gms.Expression) bool {
			_, named := e.(gms.Tableable)
			return named
		}) {
			return unsupported("adding a column whose default differs from row to row")
		}
		if fill, err = value.Eval(ctx, nil); err != nil {
			return err
		}
	} else if added.NotNull {
		if fill = c.typ.Zero(); types.IsEnum(c.typ) {
			fill = uint16(1)
		}
	}
	if fill, err = c.store(ctx, fill); err != nil {
		return err
	}
	warnOfOrder(ctx, n.Order(ctx))
	return t.alter(ctx, source.AddColumn{Column: added, Fill: fill})
}

// unusedColumn finds a column that is to lose its name, which no check or default may use.
func (t *table) unusedColumn(name string) (column, error) {
	c, err := t.columnNamed(name)
	if err != nil {
		return c, err
	}
	uses := func(expression string) bool {
		return strings.Contains(strings.ToLower(expression), strings.ToLower(quote(c.Name)))
	}
	if slices.ContainsFunc(t.declared.Checks, func(check declaredCheck) bool { return uses(check.Expression) }) ||
		slices.ContainsFunc(t.columns, func(other column) bool { return uses(other.declared.Default) }) {
		return c, failf(codeCheckUsesColumn, "A check constraint or a default uses column '%s', hence it cannot be dropped or renamed.", c.Name)
	}
	return c, nil
}

func (t *table) changeColumn(ctx *gms.Context, name string, change func(*column) error) error {
	c, err := t.columnNamed(name)
	if err != nil {
		return err
	}
	name = c.Name
	if err := change(&c); err != nil {
		return err
	}
	if !strings.EqualFold(c.Name, name) {
		if t.place(c.Name) >= 0 {
			return failf(codeDuplicateColumn, "Duplicate column name '%s'", c.Name)
		}
		if _, err := t.unusedColumn(name); err != nil {
			return err
		}
	}
	return t.alter(ctx, source.ChangeColumn{Name: name, To: c.Column})
}

func (t *table) setDefault(ctx *gms.Context, name string, value *gms.ColumnDefaultValue) error {
	return t.changeColumn(ctx, name, func(c *column) (err error) {
		c.declared.Default, err = defaultText(ctx, value)
		c.Declared = encodeDeclared(c.declared)
		return err
	})
}

func (t *table) modifyColumn(ctx *gms.Context, n *plan.ModifyColumn, spec *ast.TableSpec) error {
	warnOfOrder(ctx, n.Order(ctx))
	return t.changeColumn(ctx, n.Column(), func(c *column) error {
		declared, err := declareColumn(ctx, n.NewColumn(), spec)
		if err != nil {
			return err
		}
		declared.NotNull = declared.NotNull || slices.Contains(t.key, t.place(c.Name))
		to, err := newColumn(ctx, declared)
		if err != nil {
			return err
		}
		for _, index := range t.definition.Indexes {
			if err := to.checkUnique(0); err != nil && index.Unique && slices.Contains(index.Columns, c.Name) {
				return err
			}
		}
		if n.NewColumn().PrimaryKey && !slices.Contains(t.key, t.place(c.Name)) {
			return unsupported("PRIMARY KEY in MODIFY or CHANGE: use ADD PRIMARY KEY")
		}
		if to.declared.AutoIncrement && !c.declared.AutoIncrement {
			return unsupported("making a column AUTO_INCREMENT")
		}
		if to.NotNull && !c.NotNull {
			if err := t.refuseRows(ctx, quote(c.Name)+" IS NULL", failf(codeNull, "Column '%s' cannot be null", c.Name)); err != nil {
				return err
			}
		}
		if !to.typ.Equals(c.typ) {
			if err := t.checkFit(ctx, c, &to); err != nil {
				return err
			}
		}
		*c = to
		return nil
	})
}

// checkFit fails if a column has a value that another type cannot hold. A change of kind is the source's to make.
func (t *table) checkFit(ctx *gms.Context, from, to *column) error {
	return t.scanRows(ctx, quote(from.Name), quote(from.Name)+" IS NOT NULL", func(row gms.Row) error {
		stored, err := from.store(ctx, row[0])
		if err != nil {
			return err
		}
		value := row[0]
		if from.Kind == source.Text {
			value = stored
		}
		if value, inRange, err := to.typ.Convert(ctx, value); err == nil && inRange == gms.InRange {
			if after, err := to.store(ctx, value); err == nil && (to.Kind != from.Kind || compareStored(stored, after) == 0) {
				return nil
			}
		}
		return failf(codeTruncated, "Column '%s' has the value %.100v, which %s cannot hold", from.Name, stored, to.typ)
	})
}
