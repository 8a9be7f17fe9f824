package collections

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/sql/source"
)

var _ source.Definer = (*collections)(nil)

// done makes a change durable.
func (s *collections) done(ctx context.Context, err error) error {
	if err != nil {
		return translate(err)
	}
	return s.engine.Sync(ctx)
}

func (s *collections) CreateDatabase(ctx context.Context, database string) error {
	if _, err := s.Tables(ctx, database); err == nil {
		return fmt.Errorf("database %s %w", database, source.ErrExists)
	}
	return s.done(ctx, s.engine.KeepDatabase(ctx, namespace(database, "").DB))
}

func (s *collections) DropDatabase(ctx context.Context, database string) error {
	if _, err := s.Tables(ctx, database); err != nil {
		return err
	}
	return s.done(ctx, s.engine.NewOp(ctx).DropDatabase(namespace(database, "").DB))
}

func (s *collections) CreateTable(ctx context.Context, database, name string, definition *source.Definition) error {
	b := document.Blueprint{Declared: definition.Declared}
	for _, c := range definition.Columns {
		if c.Hidden || strings.EqualFold(c.Name, docName) {
			continue
		}
		if strings.EqualFold(c.Name, idName) {
			c.Name = idName
		}
		f, err := declare(c)
		if b.Fields = append(b.Fields, f); err != nil {
			return err
		}
	}
	if len(b.Fields) > fields.MaxFields {
		return fmt.Errorf("%w: a collection has at most %d columns", source.ErrBadValue, fields.MaxFields)
	}
	t := &table{}
	t.addColumns(fields.New(b.Fields, true))
	for _, ix := range definition.Indexes {
		if ix.Name == source.PrimaryIndex && len(ix.Columns) == 1 && strings.EqualFold(ix.Columns[0], idName) {
			continue
		}
		spec, err := t.indexSpec(ix)
		if b.Indexes = append(b.Indexes, spec); err != nil {
			return err
		}
	}
	retention, err := t.retentionOption(definition.Retention)
	if err != nil {
		return err
	}
	b.Options = bson.D("retention", retention)
	return s.done(ctx, s.engine.Define(ctx, namespace(database, name), b))
}

func (s *collections) DropTable(ctx context.Context, database, name string) error {
	ns := namespace(database, name)
	if err := ns.Check(); err != nil {
		return translate(err)
	}
	indexes, err := s.engine.NewOp(ctx).Drop(ns)
	if err == nil && indexes < 0 {
		return fmt.Errorf("%w: %s.%s", source.ErrNoTable, database, name)
	} else if err == nil && len(s.engine.Names(ns.DB)) == 0 { // in SQL a database outlasts its last table
		err = s.engine.KeepDatabase(ctx, ns.DB)
	}
	return s.done(ctx, err)
}

func (s *collections) Truncate(ctx context.Context, database, name string) error {
	handle, err := s.engine.Handle(ctx, namespace(database, name))
	if err == nil {
		err = handle.Truncate(ctx)
	}
	return s.done(ctx, err)
}

func (s *collections) Alter(ctx context.Context, database, name string, change source.Alteration) error {
	ns, op := namespace(database, name), s.engine.NewOp(ctx)
	t, err := s.table(ctx, ns)
	if err != nil {
		return err
	}
	if t.view != nil {
		return fmt.Errorf("ALTER TABLE is %w: %s.%s is a view", source.ErrUnsupported, database, name)
	}
	switch change := change.(type) {
	case source.AddIndex:
		var spec bson.Doc
		if spec, err = t.indexSpec(change.Index); err != nil {
			return err
		}
		var result document.IndexesCreated
		if result, err = op.CreateIndexes(ns, []bson.Doc{spec}, false); err == nil && result.After == result.Before {
			return fmt.Errorf("an index like %s %w", change.Index.Name, source.ErrExists)
		}
	case source.DropIndex:
		if change.Name == source.PrimaryIndex {
			change.Name = index.IDName
		}
		_, err = op.DropIndexes(ns, bson.ArrayOf(bson.String(change.Name)))
	case source.Rename:
		if !s.Owns(change.Database) {
			return fmt.Errorf("moving a collection out of the %s databases is %w: use CREATE TABLE … AS SELECT", prefix, source.ErrUnsupported)
		}
		err = op.Rename(ns, namespace(change.Database, change.Name), false)
	case source.SetRetention:
		var option bson.Value
		if option, err = t.retentionOption(change.Retention); err == nil {
			_, err = op.Alter(ns, bson.D("retention", option))
		}
	case source.SetDeclared:
		err = t.handle.SetDeclared(ctx, change.Declared)
	case source.AddColumn:
		err = t.addField(ctx, change)
	case source.DropColumn:
		err = t.removeField(ctx, change.Name, "")
	case source.ChangeColumn:
		err = s.changeColumn(ctx, t, change)
	}
	return s.done(ctx, err)
}

func (t *table) addField(ctx context.Context, change source.AddColumn) error {
	f, err := declare(change.Column)
	if err != nil {
		return err
	}
	var fill bson.Value
	if c := newColumn(f); change.Fill != nil && !isPlain(f.Name) {
		return c.refuse("cannot be filled, since MongoDB reads its name as a path")
	} else if change.Fill != nil {
		if fill, err = c.encode(change.Fill, bson.Missing); err != nil {
			return err
		}
	}
	return t.handle.AddField(ctx, f, fill)
}

// removeField refuses a field that an index or retention would go on naming.
func (t *table) removeField(ctx context.Context, name, to string) error {
	c, err := t.columnNamed(name)
	if err != nil {
		return err
	}
	for _, ix := range t.definition.Indexes {
		if slices.Contains(ix.Columns, c.Name) {
			return fmt.Errorf("dropping or renaming the column '%s' is %w while the index %s has it", c.Name, source.ErrUnsupported, ix.Name)
		}
	}
	if t.definition.Retention.Column == c.field || to != "" && !isPlain(to) {
		return fmt.Errorf("this change to the column '%s' is %w: retention goes by it, or its new name is a path", c.Name, source.ErrUnsupported)
	}
	return t.handle.RemoveField(ctx, c.field, to)
}

// changeColumn renames a column, or narrows it to the kind that its values now have. It converts none.
func (s *collections) changeColumn(ctx context.Context, t *table, change source.ChangeColumn) error {
	c, err := t.columnNamed(change.Name)
	switch {
	case err != nil:
		return err
	case change.To.Name != c.Name && change.To.Kind == c.Kind:
		return t.removeField(ctx, c.Name, change.To.Name)
	case change.To.Name == c.Name && c.Declared == "" && change.To.Kind != c.Kind:
		if err := t.handle.NarrowField(ctx, c.field); err != nil {
			return err
		}
		if t, err = s.table(ctx, t.handle.Namespace()); err != nil {
			return err
		}
		if place, ok := t.places[c.field]; ok && t.columns[place].Kind == change.To.Kind {
			return nil
		}
	}
	return fmt.Errorf("this change to the column '%s' is %w: a collection's types come from its values, so change those first, "+
		"or copy them with CREATE TABLE … AS SELECT", c.Name, source.ErrUnsupported)
}

// columnNamed returns a column that an index or retention can name.
func (t *table) columnNamed(name string) (*column, error) {
	at := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
	if at < 0 || !isPlain(t.columns[at].field) {
		return nil, fmt.Errorf("the column '%s' is %w here: it is not a top-level field with a plain name", name, source.ErrUnsupported)
	}
	return &t.columns[at], nil
}

// primaryKeyName is that of the unique index which stands for a PRIMARY KEY other than _id.
const primaryKeyName = "primary_key"

func (t *table) indexSpec(ix source.Index) (bson.Doc, error) {
	key, spec := bson.NewBuilder(nil), bson.NewBuilder(nil)
	var names []string
	nullable := false
	for i, name := range ix.Columns {
		c, err := t.columnNamed(name)
		if err != nil {
			return nil, err
		}
		direction := bson.Int32(1)
		switch {
		case ix.Kind == source.FullText:
			direction = bson.String(string(index.Text))
		case ix.Kind == source.NGram:
			direction = bson.String(string(index.NGram))
		case len(ix.Descending) > 0 && ix.Descending[i]:
			direction = bson.Int32(-1)
		}
		key.Add(c.field, direction)
		names, nullable = append(names, c.field), nullable || !c.required
	}
	if ix.Name == source.PrimaryIndex {
		ix.Name, ix.Unique, nullable = primaryKeyName, true, false
	}
	spec.AddAll(bson.D("key", key.Doc(), "name", ix.Name, "unique", ix.Unique, "collation", simpleCollation))
	if ix.Unique && nullable {
		spec.Add("partialFilterExpression", bson.Document(withoutNulls(names)))
	}
	if ix.Kind == source.FullText { // in SQL a column named "language" has no special meaning
		spec.AddAll(bson.D("packed", true, "language_override", "_language"))
	}
	return spec.Doc(), nil
}

var typesButNull = bson.D("$type", []string{
	"number", "string", "object", "array", "binData", "objectId", "bool", "date", "timestamp", "regex", "javascript", "minKey", "maxKey",
})

// withoutNulls is the filter of a unique index that, as in SQL, lets any number of rows have NULL.
func withoutNulls(names []string) bson.Doc {
	filter := bson.NewBuilder(nil)
	for _, name := range names {
		filter.Add(name, bson.Document(typesButNull))
	}
	return filter.Doc()
}

func (t *table) retentionOption(r source.Retention) (bson.Value, error) {
	if r.Keep == 0 {
		return bson.String("off"), nil
	}
	seconds := int64((r.Keep + time.Second - 1) / time.Second)
	if id := &t.columns[0]; r.Column == "" && id.Kind != source.Text {
		return bson.Missing, id.refuse("is not an ObjectId, which alone tells when a document was written: name a column of dates")
	} else if r.Column == "" {
		return bson.Document(bson.D("seconds", seconds)), nil
	}
	c, err := t.columnNamed(r.Column)
	if err != nil {
		return bson.Missing, err
	}
	if c.Kind != source.DateTime && c.Kind != source.Date && c.traits&(dates|fields.ObjectID) == 0 {
		return bson.Missing, c.refuse("holds no dates to keep rows by")
	}
	return bson.Document(bson.D("seconds", seconds, "field", c.field)), nil
}
