package ddl

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// Definer makes SQL's changes to one keyspace. The tables that it is given are the caller's own copies.
// Its caller has checked that the names which must exist do, and that the others do not.
type Definer struct {
	e *edit
	// timestamp is after every write so far.
	timestamp int64
}

// Define returns what a change to the keyspace of env does, or nil if it does nothing.
func Define(env Env, timestamp int64, change func(*Definer) error) (*Outcome, error) {
	e := &edit{Env: env, Outcome: Outcome{Name: env.Keyspace}}
	return e.run(false, func() error { return change(&Definer{e, timestamp}) })
}

// Table returns a table or view as the change has left it so far, or nil.
func (d *Definer) Table(name string) *schema.Table { return d.e.table(name) }

// checkSQLName takes any name that CQL can quote.
func checkSQLName(kind, name string) error {
	if name == "" || len(name) > maxTableNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return cqlerr.Invalid("The name of a %s must have from 1 to %d bytes of UTF-8, and no control character", kind, maxTableNameBytes)
	}
	return nil
}

// CreateKeyspace adds the keyspace.
func (d *Definer) CreateKeyspace() error {
	e := d.e
	switch {
	case strings.Contains(e.Name, "."):
		return cqlerr.Invalid("The name of a database cannot have a dot")
	case slices.Contains(systemKeyspaces, strings.ToLower(e.Name)):
		return cqlerr.Invalid("The name %s is kept for CQL's own use", e.Name)
	}
	replication := map[string]string{"class": simpleStrategy, factorOption: "1"}
	e.keyspace = (&schema.Keyspace{Name: e.Name, DurableWrites: true, Replication: replication}).Clone()
	e.report(stmt.Created, stmt.KeyspaceTarget, "")
	return checkSQLName("database", e.Name)
}

// DropKeyspace removes the keyspace and all that it has.
func (d *Definer) DropKeyspace() error { return d.e.dropKeyspace("", false) }

// Create adds a table.
func (d *Definer) Create(table *schema.Table) error {
	d.e.put(stmt.Created, table)
	return cmp.Or(checkSQLName("table", table.Name), checkDefined(table))
}

// Replace changes a table.
func (d *Definer) Replace(table *schema.Table) error {
	d.e.putWithViews(table)
	return checkDefined(table)
}

func checkDefined(table *schema.Table) error {
	for _, column := range table.Columns {
		if err := checkName("column", column.Name); err != nil {
			return err
		}
	}
	if len(table.Indexes) > maxIndexes {
		return cqlerr.Invalid("A table cannot have more than %d indexes", maxIndexes)
	}
	return checkTable(table)
}

// Drop removes a table or a view.
func (d *Definer) Drop(table *schema.Table) error {
	if table.View != nil {
		return d.e.dropView(table.Name, false)
	}
	return d.e.dropTable(table.Name, false)
}

// Truncate empties a table.
func (d *Definer) Truncate(name string) error { return d.e.truncate(name) }

// Rename gives a table another name, in this keyspace or another.
func (d *Definer) Rename(table *schema.Table, keyspace, name string) error {
	e, to := d.e, d.e
	if keyspace != e.Name {
		usesType := slices.ContainsFunc(table.Columns, func(c *schema.Column) bool {
			return c.Type.Contains(func(t *types.Type) bool { return t.Kind == types.KindUser })
		})
		if usesType || len(table.Views) > 0 {
			return cqlerr.Invalid("A table with materialized views or user types cannot move to another keyspace")
		}
		other := e.Schema.Keyspaces[keyspace]
		if other.System {
			return NotModifiable(keyspace)
		}
		to = &edit{Env: e.Env, Outcome: Outcome{Name: keyspace}, keyspace: other.Clone()}
		to.Outcome.Keyspace, e.Also = to.keyspace, &to.Outcome
	}
	for _, index := range table.CQLIndexes() {
		if to != e && to.hasIndex(index.Name) {
			return cqlerr.Invalid("Keyspace %s has an index %s already", keyspace, index.Name)
		}
	}
	e.keyspace.Remove(table.Name)
	e.report(stmt.Dropped, stmt.TableTarget, table.Name)
	table.Former, table.Keyspace, table.Name = &[2]string{table.Keyspace, table.Name}, keyspace, name
	to.put(stmt.Created, table)
	for _, view := range table.Views {
		view.View.Base = name
		to.report(stmt.Updated, stmt.TableTarget, view.Name)
	}
	return checkSQLName("table", name)
}

// AddColumn adds a regular column, and gives it its ID.
func AddColumn(table *schema.Table, column *schema.Column) error {
	switch {
	case table.Compact:
		return cqlerr.Invalid("Cannot add new column to a COMPACT STORAGE table")
	case table.HasCounters():
		return cqlerr.Invalid("A table of counters takes only counters, which are added in CQL")
	}
	column.ID, column.Kind = table.NextColumnID, schema.Regular
	for _, t := range append([]*schema.Table{table}, table.Views...) {
		if t.View == nil || t.View.AllColumns {
			t.SetColumns(append(slices.Clone(t.Columns), column))
		}
	}
	return nil
}

// DropColumn drops a column that is not in the primary key. As in MySQL, indexes lose it too: one
// that has others is built again.
func (d *Definer) DropColumn(table *schema.Table, column *schema.Column) error {
	leaveIndexes(table, column.ID)
	_, err := d.e.dropColumns(table, &syntax.AlterTable{Columns: []syntax.ColumnDef{{Name: column.Name}}})
	return err
}

func leaveIndexes(table *schema.Table, id schema.ColumnID) {
	table.Indexes = slices.DeleteFunc(table.Indexes, func(index *schema.Index) bool { return index.Has(id) && len(index.Parts) <= 1 })
	for _, index := range table.Indexes {
		if index.Has(id) {
			index.Parts = slices.DeleteFunc(slices.Clone(index.Parts), func(part schema.IndexPart) bool { return part.Column == id })
			index.Column, index.Space, index.Claims, index.State = index.Parts[0].Column, 0, 0, schema.DeleteOnly
		}
	}
}

// ChangeColumn gives the column with an ID a new name, type and declaration, in a table and its views.
func ChangeColumn(table *schema.Table, to *schema.Column) error {
	for _, t := range append([]*schema.Table{table}, table.Views...) {
		old := t.ColumnByID(to.ID)
		if old == nil {
			continue
		}
		if err := renameIn(t, syntax.Rename{From: old.Name, To: to.Name}); err != nil {
			return err
		}
		own := t.ColumnByID(to.ID) // a copy by now
		own.Type, own.Declared = to.Type, to.Declared
		t.SetColumns(t.Columns)
	}
	return CompileViews(table)
}

// CheckIndex checks an index that SQL makes.
func CheckIndex(table *schema.Table, index *schema.Index) error {
	if len(index.Parts) == 0 || len(index.Parts) > schema.MaxIndexParts {
		return cqlerr.Invalid("An index must have from 1 to %d columns", schema.MaxIndexParts)
	}
	for _, part := range index.Parts {
		switch column := table.ColumnByID(part.Column); {
		case column.Kind == schema.Static:
			return cqlerr.Invalid("The static column %s can be indexed only in CQL", column.Name)
		case column.Type.MultiCell():
			return cqlerr.Invalid("Column %s is not frozen, so it can be indexed only in CQL", column.Name)
		case index.Searches() && !column.Type.IsString():
			return cqlerr.Invalid("A full-text or n-gram index takes only text, and column %s is not", column.Name)
		}
	}
	return checkSQLName("index", index.Name)
}

// SetRetention keeps rows for so many microseconds, or for ever with none. Unless the new rule hides all
// that the old one does, that lapses: what it has hidden stays so, and a revision deletes it.
func (d *Definer) SetRetention(table *schema.Table, keep int64, by *schema.Column) error {
	next := &schema.Retention{Keep: keep}
	if by != nil && keep > 0 {
		if !by.HoldsTime() || by.Kind == schema.Static {
			return cqlerr.Invalid("Retention goes by a date, a time stamp or a timeuuid that is not static, and column %s is none", by.Name)
		}
		next.Column = &by.ID
	}
	if old := table.Retention; old != nil {
		sameTime := old.Column == next.Column || old.Column != nil && next.Column != nil && *old.Column == *next.Column
		if next.Lapsed = old.Lapsed; old.Keep > 0 && (!sameTime || keep == 0 || keep > old.Keep) {
			cutoff := d.e.Now.Unix()*1e6 - old.Keep
			next.Lapsed = append(slices.Clip(old.Lapsed), schema.LapsedRule{Column: old.Column, Cutoff: cutoff, At: d.timestamp})
		}
	}
	if table.Retention = next; keep == 0 && len(next.Lapsed) == 0 {
		table.Retention = nil
	}
	return nil
}

// EndRevision takes from a table the fills and the lapsed rules that an earlier definition of it had.
func EndRevision(table, revised *schema.Table) {
	for _, t := range append([]*schema.Table{table}, table.Views...) {
		t.SetColumns(t.Columns) // which copies them
		for _, filled := range revised.Filling {
			if column := t.ColumnByID(filled.ID); column != nil {
				column.Fill = nil
			}
		}
		t.SetColumns(t.Columns)
	}
	if table.Retention == nil || revised.Retention == nil {
		return
	}
	next := *table.Retention
	next.Lapsed = slices.DeleteFunc(slices.Clone(next.Lapsed), func(rule schema.LapsedRule) bool {
		return slices.ContainsFunc(revised.Retention.Lapsed, func(ended schema.LapsedRule) bool { return ended.At == rule.At })
	})
	if table.Retention = &next; next.Keep == 0 && len(next.Lapsed) == 0 {
		table.Retention = nil
	}
}
