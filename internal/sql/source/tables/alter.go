package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/sql/source"
)

// alteration is one change to a table at work.
type alteration struct {
	*relation
	definer *ddl.Definer
	// next is the definition that is being made.
	next *schema.Table
	// copies means that the stored rows do not fit it, and renames that it is in place already.
	copies, renames bool
}

func (m *model) Alter(ctx context.Context, database, name string, change source.Alteration) error {
	if err := m.awaitQuiet(ctx, database, name, change); err != nil {
		return err
	}
	a := new(alteration)
	err := m.defineTable(ctx, database, name, func(d *ddl.Definer, stored *schema.Table) error {
		switch {
		case stored.View != nil:
			return fmt.Errorf("%w: %s is a materialized view, and is altered in CQL", source.ErrUnsupported, name)
		case stored.Successor != nil:
			return fmt.Errorf("%w: another ALTER TABLE is copying %s", source.ErrUnsupported, name)
		}
		*a = alteration{relation: m.newRelation(stored), definer: d, next: stored.Clone()}
		a.next.Numbered = true
		if err := a.apply(change); err != nil || a.copies || a.renames {
			return err
		}
		return d.Replace(a.next)
	})
	if err != nil {
		return err
	}
	if a.copies {
		return a.copy(ctx)
	}
	switch change.(type) {
	case source.AddColumn, source.DropColumn, source.AddIndex:
		return a.awaitBuilt(ctx)
	}
	return nil
}

// awaitQuiet lets builds end before a change that they would get in the way of, and checks that a column can be NOT NULL.
func (m *model) awaitQuiet(ctx context.Context, database, name string, change source.Alteration) error {
	stored, err := findTable(m.engine.Schema(), database, name)
	if err != nil || stored.View != nil {
		return err
	}
	switch change := change.(type) {
	case source.SetRetention, source.SetDeclared:
		return nil
	case source.DropIndex:
		if !isPrimary(change.Name) {
			return nil
		}
	case source.ChangeColumn:
		r := m.newRelation(stored)
		if c := r.columnNamed(change.Name); c != nil && change.To.NotNull && !c.shown.NotNull {
			if err := r.checkNoNull(ctx, c); err != nil {
				return err
			}
		}
	}
	return m.engine.AwaitBuilt(ctx, stored)
}

func (r *relation) checkNoNull(ctx context.Context, c *column) error {
	var refusal error
	q := &rows.Query{Table: r.stored, Tokens: &allTokens, Slices: rows.AllRows}
	err := r.read(ctx, r.model.engine.Store(), q, restrictions{{column: c, null: true}}, nil, func(source.Row) bool {
		refusal = c.refuse("a row has NULL there, so it cannot be NOT NULL")
		return false
	})
	return errors.Join(err, refusal)
}

// awaitBuilt reports a unique index that was dropped again, since rows share a value.
func (a *alteration) awaitBuilt(ctx context.Context) error {
	engine := a.model.engine
	if err := engine.AwaitBuilt(ctx, a.next); err != nil {
		return err
	}
	now, err := findTable(engine.Schema(), a.next.Keyspace, a.next.Name)
	if err != nil {
		return err
	}
	for _, x := range a.next.Indexes {
		if x.State == schema.Readable || !x.Unique || indexNamed(now, x.Name) >= 0 {
			continue
		}
		if cause := engine.Refusal(x); cause != nil {
			return duplicateError(cause)
		}
		return fmt.Errorf("%w: the unique index %s was not made: rows share a value, or it was dropped meanwhile", source.ErrBadValue, x.Name)
	}
	return nil
}

func (a *alteration) apply(change source.Alteration) error {
	switch change := change.(type) {
	case source.AddColumn:
		return a.addColumn(change)
	case source.DropColumn:
		return a.dropColumn(change.Name)
	case source.ChangeColumn:
		return a.changeColumn(change)
	case source.AddIndex:
		return a.addIndex(change.Index)
	case source.DropIndex:
		return a.dropIndex(change.Name)
	case source.Rename:
		if err := a.model.checkFree(change.Database, change.Name); err != nil {
			return err
		}
		a.renames = true
		return a.definer.Rename(a.next, change.Database, change.Name)
	case source.SetRetention:
		return a.setRetention(a.definer, a.next, change.Retention)
	case source.SetDeclared:
		a.next.Declared = change.Declared
		return nil
	}
	return fmt.Errorf("%w: %T", source.ErrUnsupported, change)
}

// checkColumnFree wants a name that no column has but, perhaps, one that is given.
func (a *alteration) checkColumnFree(name string, own *column) error {
	shown, stored := a.columnNamed(name), a.stored.Column(name)
	if shown != nil && shown != own || stored != nil && (own == nil || stored != own.Column) {
		return fmt.Errorf("column %s %w", name, source.ErrExists)
	}
	return nil
}

func (a *alteration) addColumn(change source.AddColumn) (err error) {
	if err := a.checkColumnFree(change.Column.Name, nil); err != nil {
		return err
	}
	stored := storedColumn(change.Column)
	if stored.Fill, err = newColumn(stored).encode(change.Fill); err != nil {
		return err
	}
	if !stored.Admits(stored.Fill) {
		return newColumn(stored).refuse("its default is out of its range")
	}
	return ddl.AddColumn(a.next, stored)
}

func (a *alteration) dropColumn(name string) error {
	c, err := a.findColumn(name)
	if err != nil {
		return err
	}
	if len(a.columns) == 1 {
		return fmt.Errorf("%w: %s is the table's only column", source.ErrUnsupported, name)
	}
	if c.InPrimaryKey() {
		if err := a.rekey(slices.DeleteFunc(slices.Clone(a.key), func(p part) bool { return p.column == c })); err != nil {
			return err
		}
	}
	return a.definer.DropColumn(a.next, a.next.ColumnByID(c.ID))
}

// changeColumn keeps a column's CQL type, such as uuid, for as long as SQL would show the two alike.
func (a *alteration) changeColumn(change source.ChangeColumn) error {
	old, err := a.findColumn(change.Name)
	if err != nil {
		return err
	}
	if err := a.checkColumnFree(change.To.Name, old); err != nil {
		return err
	}
	to, was := storedColumn(change.To), old.shown
	to.ID, to.Kind = old.ID, old.Kind
	switch now := change.To; {
	case now.Kind == was.Kind && bitsOf(now) == bitsOf(was) && now.Digits == was.Digits:
		to.Type, to.Declared.Form = old.Type, old.Form()
	case to.Type == old.Type && now.Kind == was.Kind && bitsOf(now) >= bitsOf(was) && now.Digits >= was.Digits:
	case a.stored.HasCounters() && !old.InPrimaryKey():
		return fmt.Errorf("%w: the counter %s cannot take another type", source.ErrUnsupported, was.Name)
	case a.stored.Retention.Uses(old.ID) && !to.HoldsTime():
		return fmt.Errorf("%w: the table's retention goes by %s, which must stay a date or a time stamp", source.ErrUnsupported, was.Name)
	default:
		a.copies = true
	}
	if err := ddl.ChangeColumn(a.next, to); err != nil {
		return err
	}
	for _, x := range a.next.Indexes {
		switch {
		case !x.Has(old.ID) || !a.copies:
		case x.Kind != schema.CQLIndex:
			err = errors.Join(err, ddl.CheckIndex(a.next, x))
		case x.Target != schema.Whole:
			err = fmt.Errorf("%w: index %s is on the elements of %s", source.ErrUnsupported, x.Name, was.Name)
		}
	}
	return err
}

func (a *alteration) addIndex(x source.Index) error {
	parts, err := a.partsOf(x)
	switch {
	case err != nil:
		return err
	case !isPrimary(x.Name):
		return addIndex(a.next, x, parts, schema.DeleteOnly)
	case !a.stored.HiddenKey:
		return fmt.Errorf("a primary key %w", source.ErrExists)
	}
	return a.rekey(parts)
}

func (a *alteration) dropIndex(name string) error {
	if isPrimary(name) && !a.stored.HiddenKey {
		return a.rekey(nil)
	}
	at := indexNamed(a.next, name)
	if at < 0 {
		return fmt.Errorf("%w: %s", source.ErrNoIndex, name)
	}
	a.next.Indexes = slices.Delete(a.next.Indexes, at, at+1)
	return nil
}

func (a *alteration) rekey(parts []part) error {
	if t := a.stored; len(t.Views) > 0 || len(t.Static) > 0 || t.Compact || t.HasCounters() {
		return fmt.Errorf("%w: a table with materialized views, static columns, counters or COMPACT STORAGE keeps its primary key", source.ErrUnsupported)
	}
	for _, p := range parts {
		if p.Type.MultiCell() || p.Type.HasDuration() {
			return fmt.Errorf("%w: a %s cannot be in a primary key", source.ErrUnsupported, p.Type)
		}
	}
	setKey(a.next, parts)
	// An index that CQL made on a column of a hidden key goes with it.
	a.next.Indexes = slices.DeleteFunc(a.next.Indexes, func(x *schema.Index) bool { return a.next.ColumnByID(x.Column) == nil })
	a.copies = true
	return nil
}
