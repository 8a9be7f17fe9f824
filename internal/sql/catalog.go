//go:build gms_pure_go

package sql

import (
	"errors"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

// provider shows the sources' databases to go-mysql-server. A name matches exactly or, failing that, in any letter case.
type provider struct{ engine *Engine }

// owner returns nil if no source would have the database.
func (e *Engine) owner(database string) source.Source {
	for _, s := range e.sources {
		if s.Owns(database) {
			return s
		}
	}
	return nil
}

func findName(names []string, name string) (string, bool) {
	if slices.Contains(names, name) {
		return name, true
	}
	if i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) }); i >= 0 {
		return names[i], true
	}
	return "", false
}

func unknownDatabase(name string) error {
	return failf(codeUnknownDatabase, "Unknown database '%s'", name)
}

// findDatabase returns the database of a name, or nil.
func (e *Engine) findDatabase(ctx *gms.Context, name string) (*database, error) {
	if owner := e.owner(name); owner != nil {
		if _, err := owner.Tables(ctx, name); !errors.Is(err, source.ErrNoDatabase) {
			return &database{name, owner}, err
		}
	}
	owner := e.owner(strings.ToLower(name))
	if owner == nil {
		return nil, nil
	}
	names, err := owner.Databases(ctx)
	if found, ok := findName(names, name); ok {
		return &database{found, owner}, nil
	}
	return nil, err
}

func (p provider) Database(ctx *gms.Context, name string) (gms.Database, error) {
	st := statementOf(ctx)
	switch st.parsed.tree.(type) {
	case ast.SelectStatement, *ast.Insert, *ast.Update, *ast.Delete:
		// These go on to name a table, and finding that is cheaper than listing the database.
		if owner := p.engine.owner(name); owner != nil {
			return &database{name, owner}, nil
		}
	}
	if err := st.session.allow(name, "", See); err != nil {
		return nil, err
	}
	db, err := p.engine.findDatabase(ctx, name)
	if err == nil && db == nil {
		err = gms.ErrDatabaseNotFound.New(name)
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

func (p provider) HasDatabase(ctx *gms.Context, name string) bool {
	_, err := p.Database(ctx, name)
	return err == nil
}

// AllDatabases cannot return an error, so it fails the statement.
func (p provider) AllDatabases(ctx *gms.Context) (all []gms.Database) {
	st := statementOf(ctx)
	session := st.session
	for _, s := range p.engine.sources {
		names, err := s.Databases(ctx)
		if err != nil {
			session.cancel(numbered(err))
		}
		for _, name := range names {
			if p.engine.owner(name) == s && st.wants("table_schema", name) && session.allow(name, "", See) == nil {
				all = append(all, &database{name, s})
			}
		}
	}
	slices.SortFunc(all, func(a, b gms.Database) int { return strings.Compare(a.Name(), b.Name()) })
	return all
}

type database struct {
	name   string
	source source.Source
}

func (d *database) Name() string { return d.name }

func (d *database) GetTableNames(ctx *gms.Context) ([]string, error) {
	names, err := d.source.Tables(ctx, d.name)
	if errors.Is(err, source.ErrNoDatabase) {
		return nil, nil
	}
	st := statementOf(ctx)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !st.wants("table_name", name) || st.session.allow(d.name, name, See) != nil
	}), err
}

func (d *database) GetTableInsensitive(ctx *gms.Context, name string) (gms.Table, bool, error) {
	t, err := d.table(ctx, name)
	if t == nil {
		return nil, false, err
	}
	return t, true, nil
}

// table returns nil if there is none. A statement sees one version of each table.
func (d *database) table(ctx *gms.Context, name string) (*table, error) {
	st, key := statementOf(ctx), [2]string{d.name, name}
	if t := st.tables[key]; t != nil {
		return t, nil
	}
	if err := st.session.allow(d.name, name, See); err != nil {
		return nil, err
	}
	st.session.traceTable(d.name, name)
	found, err := d.source.Table(ctx, d.name, name)
	switch {
	case errors.Is(err, source.ErrNoTable) || errors.Is(err, source.ErrNoDatabase):
		return d.tableInOtherCase(ctx, name)
	case err != nil:
		return nil, err
	}
	t, err := st.newTable(ctx, d, name, found)
	if err == nil {
		st.tables[key] = t
	}
	return t, err
}

func (d *database) tableInOtherCase(ctx *gms.Context, name string) (*table, error) {
	db, err := statementOf(ctx).engine.findDatabase(ctx, d.name)
	if err != nil {
		return nil, err
	}
	if db == nil {
		return nil, unknownDatabase(d.name)
	}
	names, err := db.GetTableNames(ctx)
	if found, ok := findName(names, name); ok && (found != name || db.name != d.name) {
		return db.table(ctx, found)
	}
	return nil, err
}

// databaseNamed finds a database, or with no name the current one.
func (st *statement) databaseNamed(ctx *gms.Context, name string) (*database, error) {
	if name == "" {
		if name = ctx.GetCurrentDatabase(); name == "" {
			return nil, failf(codeNoDatabaseUsed, "No database selected")
		}
	}
	if strings.EqualFold(name, gms.InformationSchemaDatabaseName) {
		return nil, unsupported("changing %s", gms.InformationSchemaDatabaseName)
	}
	db, err := provider{st.engine}.Database(ctx, name)
	if err != nil {
		return nil, err
	}
	return db.(*database), nil
}

func (st *statement) tableNamed(ctx *gms.Context, name ast.TableName) (*table, error) {
	db, err := st.databaseNamed(ctx, name.DbQualifier.String())
	if err != nil {
		return nil, err
	}
	t, err := db.table(ctx, name.Name.String())
	if t == nil && err == nil {
		err = failf(codeNoTable, "Table '%s.%s' doesn't exist", db.name, name.Name.String())
	}
	return t, err
}
