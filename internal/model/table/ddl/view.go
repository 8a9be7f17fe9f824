package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
)

func (e *edit) createView(s *syntax.CreateView) error {
	name, base := s.View.Name, e.table(s.Base.Name)
	switch existing := e.table(name); {
	case s.CompactStorage:
		return cqlerr.Syntax("COMPACT STORAGE is not allowed in a materialized view")
	case cmp.Or(s.Base.Keyspace, e.Name) != e.Name:
		return cqlerr.Invalid("Cannot create a materialized view on a table in a different keyspace")
	case e.keyspace == nil:
		return e.missingKeyspace()
	case base == nil:
		return cqlerr.Invalid("Base table '%s' doesn't exist", s.Base.Name)
	case existing != nil && existing.View == nil:
		return cqlerr.Invalid("Cannot create materialized view '%s' - a table with the same name already exists", name)
	case existing != nil:
		return unless(s.IfNotExists, cqlerr.AlreadyExists(e.Name, name))
	case base.HasCounters():
		return cqlerr.Invalid("Materialized views are not supported on counter tables")
	case base.View != nil:
		return cqlerr.Invalid("Materialized views cannot be created against other materialized views")
	case len(base.Views) >= maxViews:
		return cqlerr.Invalid("A table cannot have more than %d materialized views", maxViews)
	}
	view, err := e.newView(base, s)
	if err != nil {
		return err
	}
	base = base.Clone()
	view.View.Of, base.Views = base, append(base.Views, view)
	e.keyspace.Put(base)
	e.report(stmt.Created, stmt.TableTarget, name)
	return cmp.Or(checkTable(base), CompileViews(base), checkViewOptions(view))
}

func (e *edit) newView(base *schema.Table, s *syntax.CreateView) (*schema.Table, error) {
	view, err := e.newTable(s.View.Name, s.TableOptions)
	if err != nil {
		return nil, err
	}
	view.View = &schema.View{Base: base.Name, AllColumns: s.Selectors == nil, Where: syntax.FormatWhere(s.Where), State: schema.DeleteOnly}
	columns, err := selectedColumns(base, s)
	if err != nil {
		return nil, err
	}
	if columns, err = assignKey(columns, s.Key, "materialized view '"+view.Name+"'"); err != nil {
		return nil, err
	}
	view.SetColumns(columns)
	if order := namesOf(s.Order, func(o syntax.Ordering) string { return o.Column }); len(order) > 0 && !slices.Equal(order, s.Key.Clustering) {
		return nil, cqlerr.Invalid("Clustering key columns must exactly match columns in CLUSTERING ORDER BY directive")
	}
	return view, cmp.Or(setOrder(view, s.Order), checkViewKey(base, view), checkViewWhere(base, view, s.Where))
}

// selectedColumns returns copies of the base's columns, as regular ones.
func selectedColumns(base *schema.Table, s *syntax.CreateView) ([]*schema.Column, error) {
	selected := map[*schema.Column]bool{}
	for _, selector := range s.Selectors {
		named, isColumn := selector.Expr.(*syntax.Column)
		switch {
		case selector.Alias != "":
			return nil, cqlerr.Invalid("Cannot use aliases when defining a materialized view (got %s)", selector.Alias)
		case !isColumn:
			return nil, cqlerr.Invalid("Can only select columns by name when defining a materialized view (got %s)", selector.Expr)
		}
		column, err := findColumn(base, named.Name)
		if err != nil {
			return nil, err
		}
		selected[column] = true
	}
	var columns []*schema.Column
	for _, column := range base.Columns {
		if s.Selectors != nil && !selected[column] {
			continue
		}
		if column.Kind == schema.Static {
			return nil, cqlerr.Invalid("Cannot include static column '%s' in materialized view '%s'", column.Name, s.View.Name)
		}
		own := *column
		own.Kind = schema.Regular
		columns = append(columns, &own)
	}
	return columns, nil
}

// checkViewKey holds the rules by which a row of the base has at most one row in the view, all its own.
func checkViewKey(base, view *schema.Table) error {
	var missing, extra []string
	for _, column := range base.Columns {
		own := view.ColumnByID(column.ID)
		switch inKey := own != nil && own.InPrimaryKey(); {
		case column.InPrimaryKey() && !inKey:
			missing = append(missing, column.Name)
		case !column.InPrimaryKey() && inKey:
			extra = append(extra, column.Name)
		}
	}
	switch {
	case len(missing) > 0:
		return cqlerr.Invalid("Cannot create materialized view '%s' without primary key columns %s from base table '%s'", view.Name, strings.Join(missing, ", "), base.Name)
	case len(extra) > 1:
		return cqlerr.Invalid("Cannot include more than one non-primary key column in materialized view primary key (got %s)", strings.Join(extra, ", "))
	}
	return nil
}

func checkViewWhere(base, view *schema.Table, where []syntax.Relation) error {
	restricted := map[string]bool{}
	for _, relation := range where {
		switch relation.Kind {
		case syntax.OnToken:
			return cqlerr.Invalid("Cannot use token relation when defining a materialized view")
		case syntax.OnIndex:
			return cqlerr.Invalid("WHERE clause for materialized view '%s' cannot contain custom index expressions", view.Name)
		}
		if err := checkFixed(relation.Key, relation.Value, &syntax.List{Elems: relation.Values}); err != nil {
			return err
		}
		for _, name := range relation.Columns {
			column, err := findColumn(base, name)
			if err != nil {
				return err
			}
			if !column.InPrimaryKey() && relation.Op != syntax.IsNotNull {
				return cqlerr.Invalid("Non-primary key columns can only be restricted with 'IS NOT NULL' (got: %s restricted illegally)", name)
			}
			restricted[name] = true
		}
	}
	var open []string
	for _, column := range slices.Concat(view.PartitionKey, view.Clustering) {
		if !restricted[column.Name] {
			open = append(open, column.Name)
		}
	}
	if len(open) > 0 {
		return cqlerr.Invalid("Primary key columns %s must be restricted with 'IS NOT NULL' or otherwise", strings.Join(open, ", "))
	}
	return nil
}

func checkViewOptions(view *schema.Table) error {
	if view.Options.DefaultTTL > 0 {
		return cqlerr.Invalid("Cannot set default_time_to_live for a materialized view: its rows expire with those of its base table")
	}
	return nil
}

// editView returns a copy of a view's base, and the view's place in it. The base is nil if there is no such view.
func (e *edit) editView(name string) (base *schema.Table, place int) {
	view := e.table(name)
	if view == nil || view.View == nil {
		return nil, 0
	}
	base = e.table(view.View.Base)
	return base.Clone(), slices.Index(base.Views, view)
}

func (e *edit) alterView(s *syntax.AlterView) error {
	base, place := e.editView(s.View.Name)
	if base == nil {
		return unless(s.IfExists, e.missing("Materialized view", s.View.Name))
	}
	view := base.Views[place]
	if err := alterProperties(view, s.Properties); err != nil {
		return err
	}
	if view.Options.GCGrace == 0 {
		return cqlerr.Invalid("Cannot alter gc_grace_seconds of a materialized view to 0")
	}
	e.keyspace.Put(base)
	e.report(stmt.Updated, stmt.TableTarget, view.Name)
	return checkViewOptions(view)
}

func (e *edit) dropView(name string, ifExists bool) error {
	base, place := e.editView(name)
	if base == nil {
		return unless(ifExists, e.missing("Materialized view", name))
	}
	base.Views = slices.Delete(base.Views, place, place+1)
	e.keyspace.Put(base)
	e.report(stmt.Dropped, stmt.TableTarget, name)
	return nil
}
