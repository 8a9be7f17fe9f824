package cell

import (
	"context"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/catalog"
)

type edit = catalog.Edit[*Table]

// change makes a change of schema durable, and what a refusal rests on too.
func (e *Engine) change(ctx context.Context, change func(*edit) error) error {
	_, err := e.catalog.Change(ctx, change)
	if syncErr := e.store.Sync(ctx); syncErr != nil {
		return syncErr
	}
	return err
}

func isBuiltIn(namespace string) bool {
	return namespace == DefaultNamespace || namespace == SystemNamespace
}

func hasNamespace(ed *edit, namespace string) bool {
	_, found := ed.Get(catalog.Name{Database: namespace})
	return found || isBuiltIn(namespace)
}

func noNamespace(namespace string) error { return failure(ErrNoNamespace, "%.300s", namespace) }

// Namespaces returns the sorted names of the namespaces.
func (e *Engine) Namespaces(ctx context.Context) ([]string, error) {
	err := e.node.AwaitLease(ctx)
	names := append([]string{DefaultNamespace, SystemNamespace}, e.catalog.Databases()...)
	slices.Sort(names)
	return slices.Compact(names), err
}

// Namespace returns a namespace's properties, which must not be changed, and its tables in order.
func (e *Engine) Namespace(ctx context.Context, namespace string) (properties map[string]string, tables []*Table, err error) {
	if err := e.node.AwaitLease(ctx); err != nil {
		return nil, nil, err
	}
	entries := e.catalog.List(namespace)
	if len(entries) == 0 && !isBuiltIn(namespace) {
		return nil, nil, noNamespace(namespace)
	}
	for _, entry := range entries {
		if entry.Name.Object == "" {
			properties = entry.Value.Settings
		} else {
			tables = append(tables, entry.Value)
		}
	}
	return properties, tables, nil
}

// PutNamespace creates a namespace, or replaces the properties of one that exists. It keeps the map.
func (e *Engine) PutNamespace(ctx context.Context, namespace string, properties map[string]string, create bool) error {
	if err := checkName("namespace", namespace, namespacePattern); err != nil {
		return err
	}
	return e.change(ctx, func(ed *edit) error {
		if exists := hasNamespace(ed, namespace); exists && create {
			return failure(ErrNamespaceExists, "%s", namespace)
		} else if !exists && !create {
			return noNamespace(namespace)
		}
		definition := &Table{Schema: Schema{Settings: properties}}
		ed.Put(catalog.Name{Database: namespace}, definition)
		return definition.checkSize()
	})
}

// DeleteNamespace removes a namespace that has no tables.
func (e *Engine) DeleteNamespace(ctx context.Context, namespace string) error {
	return e.change(ctx, func(ed *edit) error {
		switch entries := len(ed.List(namespace)); {
		case isBuiltIn(namespace):
			return failure(ErrInvalid, "reserved namespace %s cannot be removed", namespace)
		case entries == 0:
			return noNamespace(namespace)
		case entries > 1:
			return failure(ErrNamespaceNotEmpty, "namespace %s has %d tables", namespace, entries-1)
		}
		ed.Delete(catalog.Name{Database: namespace})
		return nil
	})
}

// Tables returns every table, in the order of their names.
func (e *Engine) Tables(ctx context.Context) (tables []*Table, err error) {
	err = e.node.AwaitLease(ctx)
	for _, namespace := range e.catalog.Databases() {
		for _, entry := range e.catalog.List(namespace) {
			if entry.Name.Object != "" {
				tables = append(tables, entry.Value)
			}
		}
	}
	slices.SortFunc(tables, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	return tables, err
}

// Table returns a table's present definition.
func (e *Engine) Table(ctx context.Context, table string) (*Table, error) {
	if err := e.node.AwaitLease(ctx); err != nil {
		return nil, err
	}
	if entry := e.catalog.Get(splitName(table)); entry != nil && entry.Name.Object != "" {
		return entry.Value, nil
	}
	return nil, noTable(table)
}

// CreateTable makes an enabled table. It keeps the schema's maps.
func (e *Engine) CreateTable(ctx context.Context, table string, schema Schema) error {
	name := splitName(table)
	if err := checkName("table", name.Object, tablePattern); err != nil {
		return err
	}
	return e.change(ctx, func(ed *edit) error {
		if _, found := ed.Get(name); found {
			return failure(ErrTableExists, "%s", table)
		} else if !hasNamespace(ed, name.Database) {
			return noNamespace(name.Database)
		}
		t, err := Table{Name: joinName(name), Created: e.now().UnixMilli(), activity: new(activity)}.withSchema(schema)
		if err != nil {
			return err
		}
		err = e.place(ctx, t)
		ed.Put(name, t)
		return err
	})
}

// place gives a definition new, empty spaces.
func (e *Engine) place(ctx context.Context, t *Table) (err error) {
	if t.cells, err = e.catalog.NewSpace(ctx); err == nil {
		t.guards, err = e.catalog.NewSpace(ctx)
	}
	return err
}

// replace swaps a definition for what next makes of it, or deletes it if that is nil. Once it
// returns, nothing is written under the old one.
func (e *Engine) replace(ctx context.Context, table string, next func(Table) (*Table, error)) error {
	name := splitName(table)
	err := e.change(ctx, func(ed *edit) error {
		old, found := ed.Get(name)
		if !found || name.Object == "" {
			return noTable(table)
		}
		t, err := next(*old)
		if t == nil {
			ed.Delete(name)
		} else {
			ed.Put(name, t)
		}
		return err
	})
	if err != nil {
		return err
	}
	return e.catalog.AwaitOlder(ctx, name)
}

// AlterTable gives a table what alter makes of its schema, whose slices and maps it must not change.
// A family that is left out loses its cells.
func (e *Engine) AlterTable(ctx context.Context, table string, alter func(Schema) Schema) error {
	return e.replace(ctx, table, func(t Table) (*Table, error) {
		t.activity.erased.Store(true)
		return t.withSchema(alter(t.Schema))
	})
}

// SetEnabled enables a disabled table, or disables an enabled one.
func (e *Engine) SetEnabled(ctx context.Context, table string, enabled bool) error {
	return e.replace(ctx, table, func(t Table) (*Table, error) {
		if enabled && !t.Disabled {
			return nil, failure(ErrEnabled, "%s", table)
		} else if !enabled && t.Disabled {
			return nil, failure(ErrDisabled, "%s", table)
		}
		t.Disabled = !enabled
		return &t, nil
	})
}

// Truncate empties a table, at a cost that does not depend on its size.
func (e *Engine) Truncate(ctx context.Context, table string) error {
	return e.replace(ctx, table, func(t Table) (_ *Table, err error) {
		if t.ReadOnly {
			return nil, failure(ErrReadOnly, "%s", table)
		}
		return &t, e.place(ctx, &t)
	})
}

// DeleteTable drops a table, which must be disabled unless force is set. Its space comes back in
// the background.
func (e *Engine) DeleteTable(ctx context.Context, table string, force bool) error {
	return e.replace(ctx, table, func(t Table) (*Table, error) {
		if !t.Disabled && !force {
			return nil, failure(ErrEnabled, "%s", table)
		}
		return nil, nil
	})
}
