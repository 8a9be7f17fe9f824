//go:build gms_pure_go

package sql

import (
	"context"
	"errors"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

func (st *statement) createTable(ctx *gms.Context, tree *ast.DDL) (Outcome, error) {
	db, err := st.databaseNamed(ctx, tree.Table.DbQualifier.String())
	if err != nil {
		return Outcome{}, err
	}
	name := tree.Table.Name.String()
	definer, err := st.definer(db, name)
	if err != nil {
		return Outcome{}, err
	}
	exists := failf(codeTableExists, "Table '%s' already exists", name)
	if t, err := db.table(ctx, name); err != nil {
		return Outcome{}, err
	} else if t != nil {
		return Outcome{}, excuse(ctx, tree.IfNotExists, exists)
	}
	var definition *source.Definition
	var copied ast.Columns
	if tree.OptLike != nil {
		definition, err = st.definitionLike(ctx, tree.OptLike.LikeTables[0])
	} else {
		definition, copied, err = st.newDefinition(ctx, tree)
	}
	if err != nil {
		return Outcome{}, err
	}
	if err = definer.CreateTable(ctx, db.name, name, definition); errors.Is(err, source.ErrExists) {
		return Outcome{}, excuse(ctx, tree.IfNotExists, exists)
	}
	if err != nil || tree.OptSelect == nil {
		return Outcome{}, err
	}
	outcome, err := st.copyInto(ctx, &ast.Insert{Action: ast.InsertStr, Table: tree.Table, Columns: copied, Rows: tree.OptSelect.Select})
	if _, partial := errors.AsType[partialCopy](err); err != nil && !partial && numbered(err).Code != codeCommit {
		if dropErr := definer.DropTable(context.WithoutCancel(ctx), db.name, name); dropErr != nil {
			err = failf(numbered(err).Code, "%v. The empty table remains: %v", err, dropErr)
		}
	}
	return outcome, err
}

// copyInto runs an INSERT as a transaction of its own, whatever autocommit says.
func (st *statement) copyInto(ctx *gms.Context, insert *ast.Insert) (Outcome, error) {
	st.session.defining = true
	defer func() { st.session.defining = false }()
	return st.session.run(ctx, &parsed{text: st.parsed.text, tree: insert}, nil, nil)
}

func (st *statement) definitionLike(ctx *gms.Context, name ast.TableName) (*source.Definition, error) {
	t, err := st.tableNamed(ctx, name)
	if err != nil {
		return nil, err
	}
	definition := &source.Definition{Retention: t.definition.Retention, Declared: t.definition.Declared}
	for _, c := range t.columns {
		c.Derived = false
		definition.Columns = append(definition.Columns, c.Column)
	}
	for _, index := range t.definition.Indexes {
		if t.placesOf(index) != nil {
			definition.Indexes = append(definition.Indexes, index)
		}
	}
	return definition, nil
}

// newDefinition also returns the columns that a CREATE TABLE … AS SELECT fills.
func (st *statement) newDefinition(ctx *gms.Context, tree *ast.DDL) (_ *source.Definition, copied ast.Columns, err error) {
	spec := tree.TableSpec
	if spec == nil {
		spec = &ast.TableSpec{}
	}
	dropTextOptions(ctx, spec)
	node, err := st.analyze(ctx, tree)
	if err != nil {
		return nil, nil, err
	}
	computed := map[string]bool{}
	if copier, ok := node.(*plan.TableCopier); ok {
		node = copier.Destination
		for _, c := range copier.Source.Schema(ctx) {
			copied = append(copied, ast.NewColIdent(c.Name))
			computed[c.Name] = !st.isStored(c) && !slices.ContainsFunc(spec.Columns, func(d *ast.ColumnDefinition) bool { return d.Name.EqualString(c.Name) })
		}
	}
	create := node.(*plan.CreateTable)
	definition, schema := &source.Definition{}, create.PkSchema()
	for _, c := range schema.Schema {
		if slices.ContainsFunc(definition.Columns, func(other source.Column) bool { return strings.EqualFold(c.Name, other.Name) }) {
			return nil, nil, failf(codeDuplicateColumn, "Duplicate column name '%s'", c.Name)
		}
		if computed[c.Name] {
			c.Type = widest(c.Type)
		}
		column, err := declareColumn(ctx, c, spec)
		if err != nil {
			return nil, nil, err
		}
		definition.Columns = append(definition.Columns, column)
	}
	indexes := create.Indexes()
	if len(schema.PkOrdinals) > 0 && !slices.ContainsFunc(indexes, (*gms.IndexDef).IsPrimary) {
		key := &gms.IndexDef{Constraint: gms.IndexConstraint_Primary}
		for _, place := range schema.PkOrdinals {
			key.Columns = append(key.Columns, gms.IndexColumn{Name: schema.Schema[place].Name})
		}
		indexes = slices.Concat(gms.IndexDefs{key}, indexes)
	}
	for _, from := range indexes {
		var fields []*ast.IndexField
		for _, written := range spec.Indexes {
			if written.Info.Primary == from.IsPrimary() && len(written.Fields) == len(from.Columns) && (from.IsPrimary() || written.Info.Name.EqualString(from.Name)) {
				fields = written.Fields
			}
		}
		index, err := declareIndex(ctx, definition, from, fields)
		if err != nil {
			return nil, nil, err
		}
		definition.Indexes = append(definition.Indexes, index)
	}
	var declared declaredTable
	declared.Comment, _ = create.TableOpts["comment"].(string)
	declared.AutoIncrement, _ = create.TableOpts["auto_increment"].(uint64)
	for _, check := range create.Checks() {
		if err := declared.addCheck(ctx, create.Name(), check); err != nil {
			return nil, nil, err
		}
	}
	if definition.Declared = encodeDeclared(declared); st.parsed.retention != nil {
		definition.Retention = *st.parsed.retention
	}
	return definition, copied, nil
}

// isStored reports whether a column of a query is one of a table's, as it stands.
func (st *statement) isStored(c *gms.Column) bool {
	for _, t := range st.tables {
		if place := t.place(c.Name); place >= 0 && c.Source != "" && t.columns[place].typ.Equals(c.Type) {
			return true
		}
	}
	return false
}

// widest returns a type for the values of an expression, whose own type may be too narrow for them.
func widest(typ gms.Type) gms.Type {
	switch typ = resultType(typ); {
	case types.IsDecimal(typ):
		return types.InternalDecimalType
	case types.IsInteger(typ) && typ != types.Uint64:
		return types.Int64
	case types.IsTextOnly(typ):
		return types.LongText
	}
	return typ
}

// allowLongKeys lifts MySQL's limit on the length of a key from a rule that checks definitions.
func allowLongKeys(check analyzer.RuleFunc) analyzer.RuleFunc {
	return func(
		ctx *gms.Context, a *analyzer.Analyzer, node gms.Node, scope *plan.Scope, selector analyzer.RuleSelector, flags *gms.QueryFlags,
	) (gms.Node, transform.TreeIdentity, error) {
		checked, same, err := check(ctx, a, node, scope, selector, flags)
		if gms.ErrInvalidBlobTextKey.Is(err) || gms.ErrKeyTooLong.Is(err) {
			return node, transform.SameTree, nil
		}
		return checked, same, err
	}
}

// dropTextOptions takes out the options that would give a column any collation but one that it names itself.
func dropTextOptions(ctx *gms.Context, spec *ast.TableSpec) {
	spec.TableOpts = slices.DeleteFunc(spec.TableOpts, func(option *ast.TableOption) bool {
		switch name := strings.ToLower(option.Name); {
		case name == "character set" || name == "charset" || name == "collate":
			warnOfTextOption(ctx, name, option.Value)
		case name == "comment" || name == "auto_increment":
			return false
		case name != "engine" || !strings.EqualFold(option.Value, "innodb"):
			ctx.Warn(codeUnsupported, "The table option %s is not kept", strings.ToUpper(name))
		}
		return true
	})
	for _, c := range spec.Columns {
		if c.Type.Charset != "" && c.Type.Collate == "" && !strings.EqualFold(c.Type.Charset, "binary") {
			warnOfTextOption(ctx, "character set", c.Type.Charset)
			c.Type.Charset = ""
		}
	}
}
