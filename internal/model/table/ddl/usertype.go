package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

func (e *edit) userType(name string) *types.Type {
	if e.keyspace == nil {
		return nil
	}
	return e.keyspace.Types[name]
}

func (e *edit) resolve(written *syntax.Type) (*types.Type, error) {
	if writtenParts(written) > maxTypeParts {
		return nil, errLargeType
	}
	t, err := term.ResolveType(&term.Scope{Keyspace: e.Name, UserType: e.userType}, written)
	if err != nil {
		return nil, err
	}
	return t, checkSize(t)
}

// rewrite returns t with each part replaced by what change makes of it, innermost first. It
// returns t itself if nothing is replaced.
func rewrite(t *types.Type, change func(*types.Type) *types.Type) *types.Type {
	own := t
	for i, elem := range t.Elems {
		if next := rewrite(elem, change); next != elem {
			if own == t {
				own = new(*t)
				own.Elems = slices.Clone(t.Elems)
			}
			own.Elems[i] = next
		}
	}
	return change(own)
}

func uses(t *types.Type, name string) bool {
	return t.Contains(func(part *types.Type) bool { return part.Kind == types.KindUser && part.Name == name })
}

func (e *edit) createType(s *syntax.CreateType) error {
	name := s.Type.Name
	switch {
	case e.keyspace == nil:
		return e.missingKeyspace()
	case e.userType(name) != nil:
		return unless(s.IfNotExists, cqlerr.Invalid("A user type with name '%s' already exists", name))
	case len(s.Fields) == 0 || len(s.Fields) >= maxTypeParts:
		return cqlerr.Invalid("A user type must have from 1 to %d fields", maxTypeParts-1)
	}
	names := namesOf(s.Fields, func(f syntax.ColumnDef) string { return f.Name })
	if field, repeated := firstRepeat(names); repeated {
		return cqlerr.Invalid("Duplicate field name '%s' in type '%s'", field, name)
	}
	fields := make([]*types.Type, len(names))
	for i, declared := range s.Fields {
		var err error
		if fields[i], err = e.fieldType(declared); err != nil {
			return err
		}
	}
	t := types.UserOf(e.Name, name, names, fields)
	e.keyspace.Types[name] = t
	e.report(stmt.Created, stmt.TypeTarget, name)
	return cmp.Or(checkName("type", name), checkSize(t))
}

func (e *edit) fieldType(declared syntax.ColumnDef) (*types.Type, error) {
	t, err := e.resolve(declared.Type)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == types.KindCounter:
		return nil, cqlerr.Invalid("A user type cannot contain counters")
	case t.Kind == types.KindUser && t.MultiCell():
		return nil, cqlerr.Invalid("A user type cannot contain non-frozen UDTs")
	}
	return t, checkName("field", declared.Name)
}

func (e *edit) alterType(s *syntax.AlterType) error {
	old := e.userType(s.Type.Name)
	if old == nil {
		return unless(s.IfExists, cqlerr.Invalid("Type %s.%s doesn't exist", e.Name, s.Type.Name))
	}
	next := types.UserOf(e.Name, old.Name, slices.Clone(old.Fields), slices.Clone(old.Elems))
	var err error
	switch s.Op {
	case syntax.AddColumns:
		err = e.addField(next, s)
	case syntax.RenameColumns:
		err = renameFields(next, s)
	default:
		err = cqlerr.Invalid("Altering field types is no longer supported")
	}
	if err != nil || slices.Equal(next.Fields, old.Fields) {
		return err
	}
	if err := e.replaceType(next); err != nil {
		return err
	}
	e.report(stmt.Updated, stmt.TypeTarget, next.Name)
	return nil
}

func (e *edit) addField(t *types.Type, s *syntax.AlterType) error {
	name := s.Field.Name
	field, err := e.fieldType(s.Field)
	switch {
	case err != nil:
		return err
	case t.FieldIndex(name) >= 0:
		return unless(s.Lenient, cqlerr.Invalid("Cannot add field %s to type %s.%s: a field with name %[1]s already exists", name, e.Name, t.Name))
	case uses(field, t.Name):
		return cqlerr.Invalid("Cannot add new field %s of type %s to user type %s.%s as it would create a circular reference", name, field, e.Name, t.Name)
	}
	// A longer value would be another partition key, with another token.
	if tables := e.tablesUsing(t.Name, func(table *schema.Table) []*schema.Column { return table.PartitionKey }); tables != "" {
		return cqlerr.Invalid("Cannot add new field %s of type %s to user type %s.%s as the type is being used in partition key by the following tables: %s",
			name, field, e.Name, t.Name, tables)
	}
	t.Fields, t.Elems = append(t.Fields, name), append(t.Elems, field)
	return nil
}

func renameFields(t *types.Type, s *syntax.AlterType) error {
	places := make(map[string]int, len(t.Fields))
	for i, name := range t.Fields {
		places[name] = i
	}
	for _, rename := range s.Renames {
		if i, found := places[rename.From]; found {
			t.Fields[i] = rename.To
		} else if !s.Lenient {
			return cqlerr.Invalid("Unknown field %s in user type %s.%s", rename.From, t.Keyspace, t.Name)
		}
		if err := checkName("field", rename.To); err != nil {
			return err
		}
	}
	if name, repeated := firstRepeat(t.Fields); repeated {
		return cqlerr.Invalid("Duplicate field name %s in type %s.%s", name, t.Keyspace, t.Name)
	}
	return nil
}

// replaceType puts a new version of a user type into the types and tables that use it.
func (e *edit) replaceType(next *types.Type) (err error) {
	frozen := next.Freeze()
	update := func(t *types.Type) *types.Type {
		t = rewrite(t, func(part *types.Type) *types.Type {
			switch {
			case part.Kind != types.KindUser || part.Name != next.Name:
				return part
			case part.Frozen:
				return frozen
			}
			return next
		})
		err = cmp.Or(err, checkSize(t))
		return t
	}
	for _, t := range schema.Sorted(e.keyspace.Types) {
		if e.keyspace.Types[t.Name] = update(t); t.Name != next.Name && uses(t, next.Name) {
			e.report(stmt.Updated, stmt.TypeTarget, t.Name)
		}
	}
	for _, table := range schema.Sorted(e.keyspace.Tables) {
		if table.View != nil || !anyUses(table.Columns, next.Name) {
			continue
		}
		table = table.Clone()
		for _, t := range append([]*schema.Table{table}, table.Views...) {
			columns := make([]*schema.Column, len(t.Columns))
			for i, column := range t.Columns {
				columns[i] = new(*column)
				columns[i].Type = update(column.Type)
				if column.InPrimaryKey() && columns[i].Type.HasDuration() {
					return cqlerr.Invalid("duration type is not supported for PRIMARY KEY column '%s' of table %s", column.Name, t.Name)
				}
			}
			t.SetColumns(columns)
		}
		err = cmp.Or(err, checkColumnSizes(table), CompileViews(table))
		e.putWithViews(table)
	}
	return err
}

func anyUses(columns []*schema.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c *schema.Column) bool { return uses(c.Type, name) })
}

// tablesUsing lists the tables that have a user type in some of their columns.
func (e *edit) tablesUsing(name string, columns func(*schema.Table) []*schema.Column) string {
	var names []string
	for _, table := range schema.Sorted(e.keyspace.Tables) {
		if anyUses(columns(table), name) {
			names = append(names, e.Name+"."+table.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (e *edit) dropType(name string, ifExists bool) error {
	if e.userType(name) == nil {
		return unless(ifExists, e.missing("Type", name))
	}
	delete(e.keyspace.Types, name)
	for _, t := range schema.Sorted(e.keyspace.Types) {
		if uses(t, name) {
			return cqlerr.Invalid("Cannot drop user type '%s.%s' as it is still used by user types %s", e.Name, name, t.Name)
		}
	}
	if tables := e.tablesUsing(name, func(table *schema.Table) []*schema.Column { return table.Columns }); tables != "" {
		return cqlerr.Invalid("Cannot drop user type '%s.%s' as it is still used by tables %s", e.Name, name, tables)
	}
	e.report(stmt.Dropped, stmt.TypeTarget, name)
	return nil
}
