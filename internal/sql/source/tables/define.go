package tables

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/sql/source"
)

// define makes a change while no other is made, so that the engine's schema is the one that it changes.
func (m *model) define(ctx context.Context, database string, change func(*ddl.Definer) error) error {
	return translate(m.engine.Define(ctx, database, change), source.ErrUnsupported)
}

func (m *model) CreateDatabase(ctx context.Context, database string) error {
	return m.define(ctx, database, func(d *ddl.Definer) error {
		if m.engine.Schema().Keyspaces[database] != nil {
			return fmt.Errorf("database %s %w", database, source.ErrExists)
		}
		return d.CreateKeyspace()
	})
}

func (m *model) DropDatabase(ctx context.Context, database string) error {
	return m.define(ctx, database, func(d *ddl.Definer) error {
		if _, err := findKeyspace(m.engine.Schema(), database); err != nil {
			return err
		}
		return d.DropKeyspace()
	})
}

// defineTable changes a table or a view that exists.
func (m *model) defineTable(ctx context.Context, database, name string, change func(*ddl.Definer, *schema.Table) error) error {
	return m.define(ctx, database, func(d *ddl.Definer) error {
		stored, err := findTable(m.engine.Schema(), database, name)
		if err != nil {
			return err
		}
		return change(d, stored)
	})
}

func (m *model) DropTable(ctx context.Context, database, name string) error {
	return m.defineTable(ctx, database, name, func(d *ddl.Definer, stored *schema.Table) error {
		m.hiddenKeys.Delete(stored.ID)
		return d.Drop(stored)
	})
}

func (m *model) Truncate(ctx context.Context, database, name string) error {
	return m.defineTable(ctx, database, name, func(d *ddl.Definer, stored *schema.Table) error {
		m.hiddenKeys.Delete(stored.ID)
		return d.Truncate(name)
	})
}

// checkFree wants a database that exists, and has no table of the name.
func (m *model) checkFree(database, name string) error {
	keyspace, err := findKeyspace(m.engine.Schema(), database)
	if err == nil && keyspace.Tables[name] != nil {
		err = fmt.Errorf("table %s.%s %w", database, name, source.ErrExists)
	}
	return err
}

func (m *model) CreateTable(ctx context.Context, database, name string, definition *source.Definition) error {
	return m.define(ctx, database, func(d *ddl.Definer) error {
		if err := m.checkFree(database, name); err != nil {
			return err
		}
		stored := &schema.Table{Keyspace: database, Name: name, Options: schema.DefaultOptions(), Declared: definition.Declared, Numbered: true}
		var columns []*schema.Column
		names := nameSet{}
		for _, c := range definition.Columns {
			if c.Hidden {
				continue
			}
			if names.add(c.Name) != c.Name {
				return fmt.Errorf("column %s %w", c.Name, source.ErrExists)
			}
			columns = append(columns, storedColumn(c))
			columns[len(columns)-1].ID = schema.ColumnID(len(columns) - 1)
		}
		stored.SetColumns(columns)
		if err := m.defineKeys(stored, definition.Indexes); err != nil {
			return err
		}
		if err := m.newRelation(stored).setRetention(d, stored, definition.Retention); err != nil {
			return err
		}
		return d.Create(stored)
	})
}

func isPrimary(name string) bool { return strings.EqualFold(name, source.PrimaryIndex) }

// defineKeys gives a new table its primary key and its indexes, which with no rows need no building.
func (m *model) defineKeys(stored *schema.Table, indexes []source.Index) error {
	var key []part
	stored.HiddenKey = true // so that it has a relation, to find columns by
	for _, x := range indexes {
		parts, err := m.newRelation(stored).partsOf(x)
		if err != nil {
			return err
		}
		if isPrimary(x.Name) {
			key = parts
		} else if err := addIndex(stored, x, parts, schema.Readable); err != nil {
			return err
		}
	}
	setKey(stored, key)
	return nil
}

func (r *relation) findColumn(name string) (*column, error) {
	if c := r.columnNamed(name); c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("%w: table %s has no column %s", source.ErrBadValue, r.stored.Name, name)
}

func (r *relation) partsOf(x source.Index) (parts []part, err error) {
	for i, name := range x.Columns {
		c, err := r.findColumn(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(parts, func(p part) bool { return p.column == c }) {
			return nil, fmt.Errorf("%w: index %s has column %s twice", source.ErrBadValue, x.Name, name)
		}
		parts = append(parts, part{c, i < len(x.Descending) && x.Descending[i]})
	}
	return parts, nil
}

// setKey makes the first part the partition key and the others cluster. With none, the table gets a hidden key.
func setKey(stored *schema.Table, parts []part) {
	var key, others []*schema.Column
	names := nameSet{}
	for i, p := range parts {
		own := *p.Column
		if own.Kind, own.Descending = schema.Clustering, p.descending; i == 0 {
			own.Kind, own.Descending = schema.PartitionKey, false
		}
		key = append(key, &own)
	}
	for _, c := range stored.Columns {
		if (!stored.HiddenKey || !c.InPrimaryKey()) && !slices.ContainsFunc(parts, func(p part) bool { return p.ID == c.ID }) {
			own := *c
			own.Kind, own.Descending = schema.Regular, false
			others = append(others, &own)
			names.add(c.Name)
		}
	}
	if stored.HiddenKey = len(parts) == 0; stored.HiddenKey {
		key = hiddenKeyColumns(names, stored.NextColumnID)
	}
	stored.SetColumns(append(key, others...))
}

var storedKinds = map[source.IndexKind]schema.IndexKind{
	source.Ordered: schema.Ordered, source.Hashed: schema.Ordered, source.FullText: schema.FullText, source.NGram: schema.NGram,
}

func indexNamed(stored *schema.Table, name string) int {
	return slices.IndexFunc(stored.Indexes, func(x *schema.Index) bool { return strings.EqualFold(x.Name, name) })
}

// addIndex names an index that has no name after its first column, as MySQL does.
func addIndex(stored *schema.Table, x source.Index, parts []part, state schema.State) error {
	own := &schema.Index{Name: x.Name, Kind: storedKinds[x.Kind], State: state}
	if own.Unique = x.Unique && !own.Searches(); x.Name == "" && len(parts) > 0 {
		names := nameSet{strings.ToLower(source.PrimaryIndex): true}
		for _, other := range stored.Indexes {
			names.add(other.Name)
		}
		own.Name = names.add(parts[0].shown.Name)
	}
	if indexNamed(stored, own.Name) >= 0 {
		return fmt.Errorf("index %s %w", own.Name, source.ErrExists)
	}
	for _, p := range parts {
		own.Parts = append(own.Parts, schema.IndexPart{Column: p.ID, Descending: p.descending})
	}
	if err := ddl.CheckIndex(stored, own); err != nil {
		return err
	}
	own.Column, stored.Indexes = parts[0].ID, append(stored.Indexes, own)
	return nil
}

func (r *relation) setRetention(d *ddl.Definer, next *schema.Table, retention source.Retention) error {
	if retention.Keep < 0 {
		return fmt.Errorf("%w: a retention cannot be negative", source.ErrBadValue)
	}
	var by *schema.Column
	if retention.Keep > 0 && retention.Column != "" {
		c, err := r.findColumn(retention.Column)
		if err != nil {
			return err
		}
		by = c.Column
	}
	return translate(d.SetRetention(next, (retention.Keep.Nanoseconds()+999)/1000, by), source.ErrBadValue)
}
