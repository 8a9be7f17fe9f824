// Package cells shows HBase's tables to SQL, with a row for the newest version of each column.
//   - The namespace n is the database hbase_n.
//   - An update puts a new version, and a delete masks all of a column's versions.
package cells

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const prefix = "hbase_"

type cells struct {
	sieve.Fixed
	engine *cell.Engine
}

var _ source.Definer = cells{}

// New returns the source of an engine's tables.
func New(engine *cell.Engine) source.Source {
	return cells{"an HBase table has fixed columns, and an HBase client defines it with its families", engine}
}

var translations = []struct{ from, to error }{
	{cell.ErrNoNamespace, source.ErrNoDatabase},
	{cell.ErrNoTable, source.ErrNoTable},
	{cell.ErrNamespaceExists, source.ErrExists},
	{cell.ErrInvalid, source.ErrBadValue},
	{cell.ErrTooLarge, source.ErrBadValue},
	{cell.ErrNoFamily, source.ErrBadValue},
	{cell.ErrDisabled, source.ErrUnsupported},
	{cell.ErrReadOnly, source.ErrUnsupported},
}

func translate(err error) error {
	for _, t := range translations {
		if errors.Is(err, t.from) {
			return fmt.Errorf("%w: %w", t.to, err)
		}
	}
	return err
}

func namespaceOf(database string) string { return strings.TrimPrefix(database, prefix) }

func nameOf(database, table string) string { return namespaceOf(database) + ":" + table }

func (cells) Owns(database string) bool { return strings.HasPrefix(database, prefix) }

func (c cells) Databases(ctx context.Context) (databases []string, err error) {
	namespaces, err := c.engine.Namespaces(ctx)
	for _, namespace := range namespaces {
		if namespace == cell.SystemNamespace {
			if tables, _ := c.Tables(ctx, prefix+namespace); len(tables) == 0 {
				continue
			}
		}
		databases = append(databases, prefix+namespace)
	}
	return databases, err
}

func (c cells) Tables(ctx context.Context, database string) (names []string, err error) {
	_, tables, err := c.engine.Namespace(ctx, namespaceOf(database))
	for _, t := range tables {
		names = append(names, t.Name[strings.IndexByte(t.Name, ':')+1:])
	}
	return names, translate(err)
}

func (c cells) Table(ctx context.Context, database, name string) (source.Table, error) {
	if strings.Contains(database, ":") {
		return nil, fmt.Errorf("%w: %s", source.ErrNoDatabase, database)
	}
	t, err := c.engine.Table(ctx, nameOf(database, name))
	if err != nil {
		return nil, translate(err)
	}
	definition, ttl := unlimited, t.Families[0].TTL
	if ttl != 0 && !slices.ContainsFunc(t.Families, func(f cell.Family) bool { return f.TTL != ttl }) {
		definition = new(*unlimited)
		definition.Retention.Keep = time.Duration(ttl) * time.Second
	}
	return &table{c.engine, t, definition}, nil
}

func (c cells) CreateDatabase(ctx context.Context, database string) error {
	return translate(c.engine.PutNamespace(ctx, namespaceOf(database), nil, true))
}

func (c cells) DropDatabase(ctx context.Context, database string) error {
	if namespace := namespaceOf(database); namespace == cell.DefaultNamespace || namespace == cell.SystemNamespace {
		return fmt.Errorf("DROP DATABASE is %w: HBase always has the namespace %s", source.ErrUnsupported, namespace)
	}
	names, err := c.Tables(ctx, database)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := c.DropTable(ctx, database, name); err != nil {
			return err
		}
	}
	return translate(c.engine.DeleteNamespace(ctx, namespaceOf(database)))
}

func (c cells) DropTable(ctx context.Context, database, name string) error {
	return translate(c.engine.DeleteTable(ctx, nameOf(database, name), true))
}

func (c cells) Truncate(ctx context.Context, database, name string) error {
	return translate(c.engine.Truncate(ctx, nameOf(database, name)))
}

// Alter takes a retention for the TTL of every family.
func (c cells) Alter(ctx context.Context, database, name string, change source.Alteration) error {
	set, ok := change.(source.SetRetention)
	if !ok {
		return c.Fixed.Alter(ctx, database, name, change)
	}
	if column := set.Retention.Column; column != "" && !strings.EqualFold(column, "timestamp") {
		return fmt.Errorf("retention by %s is %w: a cell's age is that of its timestamp", column, source.ErrUnsupported)
	}
	return translate(c.engine.AlterTable(ctx, nameOf(database, name), func(schema cell.Schema) cell.Schema {
		schema.Families = slices.Clone(schema.Families)
		for i := range schema.Families {
			schema.Families[i].TTL = int64((set.Retention.Keep + time.Second - 1) / time.Second)
		}
		return schema
	}))
}
