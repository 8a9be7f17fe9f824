//go:build gms_pure_go

package sql

import (
	"fmt"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

// alterTable makes the changes of an ALTER TABLE one after another, each against the table that the last one left.
func (st *statement) alterTable(ctx *gms.Context, tree *ast.AlterTable) error {
	if retention := st.parsed.retention; retention != nil {
		return st.setRetention(ctx, tree.Table, *retention)
	}
	for done, clause := range tree.Statements {
		if err := st.alterClause(ctx, tree.Table, clause); err != nil && done > 0 {
			failure := numbered(err)
			return failf(failure.Code, "%s (in clause %d; those before it are in force)", failure.Message, done+1)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (st *statement) setRetention(ctx *gms.Context, name ast.TableName, retention source.Retention) error {
	t, err := st.tableNamed(ctx, name)
	if err != nil {
		return err
	}
	if retention.Column != "" {
		c, err := t.columnNamed(retention.Column)
		if err != nil {
			return err
		}
		retention.Column = c.Name
	}
	return t.alter(ctx, source.SetRetention{Retention: retention})
}

func (t *table) columnNamed(name string) (column, error) {
	if place := t.place(name); place >= 0 {
		return t.columns[place], nil
	}
	return column{}, failf(codeUnknownColumn, "Unknown column '%s' in '%s'", name, t.name)
}

func (st *statement) alterClause(ctx *gms.Context, name ast.TableName, clause *ast.DDL) error {
	t, err := st.tableNamed(ctx, name)
	if err != nil {
		return err
	}
	if _, err := st.definer(t.db, t.name); err != nil {
		return err
	}
	if len(clause.ToTables) > 0 {
		return st.renameTables(ctx, &ast.DDL{FromTables: ast.TableNames{name}, ToTables: clause.ToTables})
	}
	if clause.TableSpec != nil {
		dropTextOptions(ctx, clause.TableSpec)
	}
	node, flags, err := st.bind(ctx, &ast.AlterTable{Table: name, Statements: []*ast.DDL{clause}})
	if err != nil {
		return err
	}
	steps := []gms.Node{node}
	if block, ok := node.(*plan.Block); ok { // a column, and its keys and checks
		steps = block.Children()
	}
	if len(steps) == 0 {
		ctx.Warn(codeUnsupported, "A table option is not kept")
		return nil
	}
	switch steps[0].(type) {
	case *plan.AddColumn, *plan.ModifyColumn, *plan.AlterDefaultSet, *plan.CreateCheck:
		if _, err := st.engine.analyzer().Analyze(ctx, node, nil, flags); err != nil { // for its checks alone
			return err
		}
	}
	for _, step := range steps {
		if t, err = st.tableNamed(ctx, name); err != nil {
			return err
		}
		if err := t.alterStep(ctx, step, clause); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) alterStep(ctx *gms.Context, step gms.Node, clause *ast.DDL) error {
	declared := t.declared
	switch n := step.(type) {
	case *plan.AlterIndex:
		return t.alterIndex(ctx, n, clause)
	case *plan.AlterPK:
		if n.Action == plan.PrimaryKeyAction_Drop {
			return t.dropIndex(ctx, source.PrimaryIndex, false)
		}
		key, err := declareIndex(ctx, t.definition, &gms.IndexDef{Columns: n.Columns, Constraint: gms.IndexConstraint_Primary}, indexFields(clause))
		if err != nil {
			return err
		}
		return t.alter(ctx, source.AddIndex{Index: key})
	case *plan.AddColumn:
		return t.addColumn(ctx, n, clause.TableSpec)
	case *plan.ModifyColumn:
		return t.modifyColumn(ctx, n, clause.TableSpec)
	case *plan.DropColumn:
		c, err := t.unusedColumn(n.Column)
		if err != nil {
			return err
		}
		return t.alter(ctx, source.DropColumn{Name: c.Name})
	case *plan.RenameColumn:
		return t.changeColumn(ctx, n.ColumnName, func(c *column) error {
			c.Name = n.NewColumnName
			return nil
		})
	case *plan.AlterDefaultSet:
		return t.setDefault(ctx, n.ColumnName, n.Default)
	case *plan.AlterDefaultDrop:
		return t.setDefault(ctx, n.ColumnName, nil)
	case *plan.DropCheck:
		return t.dropConstraint(ctx, n.Name, n.IfExists)
	case *plan.DropConstraint:
		return t.dropConstraint(ctx, n.Name, n.IfExists)
	case *plan.CreateCheck:
		if err := declared.addCheck(ctx, t.name, n.Check); err != nil {
			return err
		}
		if added := declared.Checks[len(declared.Checks)-1]; added.Enforced {
			violated := failf(codeCheck, "Check constraint '%s' is violated.", added.Name)
			if err := t.refuseRows(ctx, "NOT ("+added.Expression+")", violated); err != nil {
				return err
			}
		}
	case *plan.AlterAutoIncrement:
		declared.AutoIncrement = n.AutoVal
	case *plan.AlterTableComment:
		declared.Comment = n.Comment
	default:
		return unsupported("ALTER TABLE … %s", strings.TrimPrefix(ast.String(clause), "alter table "))
	}
	return t.alter(ctx, source.SetDeclared{Declared: encodeDeclared(declared)})
}

// scanRows visits the rows of a query over the table.
func (t *table) scanRows(ctx *gms.Context, columns, condition string, visit func(gms.Row) error) error {
	p, _, err := parseFully(ctx, fmt.Sprintf("SELECT %s FROM %s.%s WHERE %s", columns, quote(t.db.name), quote(t.name), condition))
	if err != nil {
		return err
	}
	session := t.statement.session
	st := session.newStatement(p, nil)
	session.defining = true
	defer func() {
		st.close()
		session.defining, session.state.statement = false, t.statement
	}()
	node, err := st.analyze(ctx, p.tree)
	if err != nil {
		return err
	}
	rows, err := st.build(ctx, node, nil)
	if err != nil {
		return err
	}
	return each(ctx, rows, visit)
}

// refuseRows fails if any row meets a condition.
func (t *table) refuseRows(ctx *gms.Context, condition string, failure error) error {
	return t.scanRows(ctx, "1", condition, func(gms.Row) error { return failure })
}

// indexFields returns the columns of a new key as they were written, since the plan leaves out their directions.
func indexFields(clause *ast.DDL) []*ast.IndexField {
	if clause.IndexSpec == nil {
		return nil
	}
	return clause.IndexSpec.Fields
}

func (t *table) alterIndex(ctx *gms.Context, n *plan.AlterIndex, clause *ast.DDL) error {
	switch n.Action {
	case plan.IndexAction_Create:
		index, err := declareIndex(ctx, t.definition,
			&gms.IndexDef{Name: n.IndexName, Columns: n.Columns, Constraint: n.Constraint, Comment: n.Comment, Predicate: n.Predicate}, indexFields(clause))
		if err != nil {
			return excuse(ctx, n.IfNotExists && numbered(err).Code == codeDuplicateIndex, numbered(err))
		}
		return t.alter(ctx, source.AddIndex{Index: index})
	case plan.IndexAction_Drop:
		return t.dropIndex(ctx, n.IndexName, n.IfExists)
	case plan.IndexAction_DisableEnableKeys:
		note(ctx, codeUnsupported, "Keys are always enabled")
		return nil
	}
	return unsupported("RENAME INDEX")
}

func (t *table) dropIndex(ctx *gms.Context, name string, ifExists bool) error {
	for _, index := range t.definition.Indexes {
		if strings.EqualFold(index.Name, name) {
			return t.alter(ctx, source.DropIndex{Name: index.Name})
		}
	}
	return excuse(ctx, ifExists, failf(codeCannotDrop, "Can't DROP '%s'; check that column/key exists", name))
}

func (t *table) dropConstraint(ctx *gms.Context, name string, ifExists bool) error {
	declared := t.declared
	i := declared.findCheck(name)
	if i < 0 {
		return t.dropIndex(ctx, name, ifExists)
	}
	declared.Checks = slices.Delete(slices.Clone(declared.Checks), i, i+1)
	return t.alter(ctx, source.SetDeclared{Declared: encodeDeclared(declared)})
}
