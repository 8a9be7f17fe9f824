package describe

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// element is one row of an answer. Its text is made only if its page is asked for.
type element struct {
	keyspace, kind, name string
	text                 func() string
}

// listing collects elements, each after those that it depends on.
type listing struct {
	internals bool
	elements  []element
}

func (l *listing) add(keyspace, kind, name string, text func() string) {
	l.elements = append(l.elements, element{keyspace, kind, name, text})
}

// list adds a keyspace's objects of one kind. It has no functions or aggregates.
func (l *listing) list(k *schema.Keyspace, object syntax.Object) {
	switch object {
	case syntax.KeyspaceObject:
		l.keyspace(k)
	case syntax.TypeObject:
		for _, t := range schema.Sorted(k.Types) {
			l.userType(t)
		}
	case syntax.TableObject:
		for _, table := range schema.Sorted(k.Tables) {
			if table.View == nil {
				l.table(k, table)
			}
		}
	}
}

// named adds the object of that kind and name, if there is one.
func (l *listing) named(k *schema.Keyspace, object syntax.Object, name string) {
	is := func(kind syntax.Object) bool { return object == kind || object == syntax.AnyObject }
	table := k.Tables[name]
	indexed, index := k.FindIndex(name)
	switch {
	case is(syntax.TableObject) && table != nil && table.View == nil:
		l.wholeTable(k, table)
	case is(syntax.ViewObject) && table != nil && table.View != nil:
		l.view(table)
	case is(syntax.IndexObject) && index != nil:
		l.index(indexed, index)
	case object == syntax.TypeObject && k.Types[name] != nil:
		l.userType(k.Types[name])
	}
}

func (l *listing) wholeKeyspace(k *schema.Keyspace) {
	l.keyspace(k)
	added := map[string]bool{}
	var addTypes func(t *types.Type)
	addTypes = func(t *types.Type) {
		if t.Kind == types.KindUser && added[t.Name] {
			return
		}
		for _, elem := range t.Elems {
			addTypes(elem)
		}
		if t.Kind == types.KindUser {
			added[t.Name] = true
			l.userType(k.Types[t.Name])
		}
	}
	for _, t := range schema.Sorted(k.Types) {
		addTypes(t)
	}
	for _, table := range schema.Sorted(k.Tables) {
		if table.View == nil {
			l.wholeTable(k, table)
		}
	}
}

func (l *listing) wholeTable(k *schema.Keyspace, table *schema.Table) {
	l.table(k, table)
	for _, index := range table.CQLIndexes() {
		l.index(table, index)
	}
	byName := func(a, b *schema.Table) int { return strings.Compare(a.Name, b.Name) }
	for _, view := range slices.SortedFunc(slices.Values(table.Views), byName) {
		l.view(view)
	}
}

func (l *listing) keyspace(k *schema.Keyspace) {
	l.add(k.Name, "keyspace", k.Name, func() string { return keyspaceText(k) })
}

func (l *listing) userType(t *types.Type) {
	l.add(t.Keyspace, "type", t.Name, func() string { return typeText(t) })
}

func (l *listing) table(k *schema.Keyspace, table *schema.Table) {
	l.add(k.Name, "table", table.Name, func() string {
		if k.Virtual {
			return virtualTableText(table)
		}
		return tableText(table, l.internals)
	})
}

func (l *listing) index(table *schema.Table, index *schema.Index) {
	l.add(table.Keyspace, "index", index.Name, func() string { return indexText(table, index) })
}

func (l *listing) view(view *schema.Table) {
	l.add(view.Keyspace, "materialized_view", view.Name, func() string { return viewText(view, l.internals) })
}
