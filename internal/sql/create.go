//go:build gms_pure_go

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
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
