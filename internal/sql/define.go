//go:build gms_pure_go

package sql

import (
	"errors"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

// define changes the schema. As in MySQL it first commits the open transaction, whose leases it would otherwise wait for.
func (s *Session) define(ctx *gms.Context, p *parsed) (Outcome, error) {
	if ddl, ok := p.tree.(*ast.DDL); ok {
		if ddl.Temporary {
			return Outcome{}, unsupported("temporary tables")
		}
		for name, is := range map[string]bool{
			"views": ddl.ViewSpec != nil || len(ddl.FromViews) > 0, "triggers": ddl.TriggerSpec != nil,
			"stored procedures": ddl.ProcedureSpec != nil, "events": ddl.EventSpec != nil,
		} {
			if is {
				return Outcome{}, unsupported("%s", name)
			}
		}
	}
	if s.readOnly() {
		return Outcome{}, errReadOnly
	}
	if err := s.commit(ctx); err != nil {
		return Outcome{}, err
	}
	st := s.newStatement(p, nil)
	defer st.close()
	switch tree := p.tree.(type) {
	case *ast.DBDDL:
		return Outcome{}, st.defineDatabase(ctx, tree)
	case *ast.AlterTable:
		return Outcome{}, st.alterTable(ctx, tree)
	case *ast.DDL:
		switch strings.ToLower(tree.Action) {
		case ast.CreateStr:
			return st.createTable(ctx, tree)
		case ast.DropStr:
			return Outcome{}, st.dropTables(ctx, tree)
		case ast.RenameStr:
			return Outcome{}, st.renameTables(ctx, tree)
		case ast.TruncateStr:
			return Outcome{}, st.truncate(ctx, tree.Table)
		}
	}
	return Outcome{}, p.refusal()
}

// definer returns what changes a database, or one of its tables, if the session may.
func (st *statement) definer(db *database, table string) (source.Definer, error) {
	if err := st.session.allow(db.name, table, Admin); err != nil {
		return nil, err
	}
	definer, ok := db.source.(source.Definer)
	if !ok {
		return nil, unsupported("changing the schema of %s", db.name)
	}
	return definer, nil
}

func note(ctx *gms.Context, code uint16, format string, args ...any) {
	ctx.Session.Warn(&gms.Warning{Level: "Note", Code: int(code), Message: failf(code, format, args...).Message})
}

// excuse turns a failure into a note if the statement said IF EXISTS or IF NOT EXISTS.
func excuse(ctx *gms.Context, excused bool, failure *Error) error {
	if !excused {
		return failure
	}
	note(ctx, failure.Code, "%s", failure.Message)
	return nil
}

func (st *statement) defineDatabase(ctx *gms.Context, tree *ast.DBDDL) error {
	name, action := tree.DBName, strings.ToLower(tree.Action)
	if action != ast.CreateStr && action != ast.DropStr {
		return st.parsed.refusal()
	}
	if err := st.session.allow(name, "", Admin); err != nil {
		return err
	}
	owner := st.engine.owner(name)
	if owner == nil || strings.EqualFold(name, gms.InformationSchemaDatabaseName) {
		return unsupported("creating or dropping a database named %s", name)
	}
	db, err := st.engine.findDatabase(ctx, name)
	switch {
	case err != nil:
		return err
	case db == nil && action == ast.DropStr:
		return excuse(ctx, tree.IfExists, failf(codeNoDatabaseDrop, "Can't drop database '%s'; database doesn't exist", name))
	case db == nil:
		db = &database{name, owner}
	}
	definer, err := st.definer(db, "")
	if err != nil {
		return err
	}
	if action == ast.DropStr {
		if err = definer.DropDatabase(ctx, db.name); err == nil && strings.EqualFold(ctx.GetCurrentDatabase(), name) {
			ctx.SetCurrentDatabase("")
		}
		return err
	}
	for _, option := range tree.CharsetCollate {
		warnOfTextOption(ctx, option.Type, option.Value)
	}
	if err = definer.CreateDatabase(ctx, db.name); errors.Is(err, source.ErrExists) {
		return excuse(ctx, tree.IfNotExists, failf(codeDatabaseExists, "Can't create database '%s'; database exists", name))
	}
	return err
}

// warnOfTextOption says that a default character set or collation is not kept, unless it is the one that Stele has.
func warnOfTextOption(ctx *gms.Context, option, value string) {
	if value = strings.ToLower(value); !strings.HasPrefix(value, "utf8") || strings.HasSuffix(value, "_ci") || strings.HasSuffix(value, "_cs") {
		ctx.Warn(codeUnsupported, "%s %s is not kept: text is utf8mb4, and compares by its bytes unless a column has a COLLATE",
			strings.ToUpper(option), value)
	}
}

func (st *statement) dropTables(ctx *gms.Context, tree *ast.DDL) error {
	var tables []*table
	for _, name := range tree.FromTables {
		t, err := st.tableNamed(ctx, name)
		if err == nil {
			tables = append(tables, t)
			_, err = st.definer(t.db, t.name)
		} else if code := numbered(err).Code; code == codeNoTable || code == codeUnknownDatabase {
			err = excuse(ctx, tree.IfExists, failf(codeUnknownTable, "Unknown table '%s'", name.String()))
		}
		if err != nil {
			return err
		}
	}
	for _, t := range tables {
		err := t.db.source.(source.Definer).DropTable(ctx, t.db.name, t.name)
		if err != nil && (!tree.IfExists || !errors.Is(err, source.ErrNoTable)) {
			return err
		}
	}
	return nil
}

func (st *statement) truncate(ctx *gms.Context, name ast.TableName) error {
	t, err := st.tableNamed(ctx, name)
	if err != nil {
		return err
	}
	definer, err := st.definer(t.db, t.name)
	if err != nil {
		return err
	}
	return definer.Truncate(ctx, t.db.name, t.name)
}

func (st *statement) renameTables(ctx *gms.Context, tree *ast.DDL) error {
	for i, from := range tree.FromTables {
		t, err := st.tableNamed(ctx, from)
		if err != nil {
			return err
		}
		db, err := st.databaseNamed(ctx, tree.ToTables[i].DbQualifier.String())
		if err != nil {
			return err
		}
		to := source.Rename{Database: db.name, Name: tree.ToTables[i].Name.String()}
		if _, err := st.definer(db, to.Name); err != nil {
			return err
		}
		if db.source != t.db.source {
			return unsupported("renaming a table into another model: use CREATE TABLE … AS SELECT")
		}
		if err := t.alter(ctx, to); err != nil {
			return err
		}
	}
	return nil
}

// alter makes one change, after which the statement sees the table afresh.
func (t *table) alter(ctx *gms.Context, change source.Alteration) error {
	definer, err := t.statement.definer(t.db, t.name)
	if err != nil {
		return err
	}
	clear(t.statement.tables)
	return definer.Alter(ctx, t.db.name, t.name, change)
}
