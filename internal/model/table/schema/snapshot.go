package schema

import (
	"crypto/md5"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// Definition is what one record of the catalog holds: a table with its indexes and views, or else
// a keyspace with its user types and no tables.
type Definition struct {
	Keyspace *Keyspace
	Table    *Table
}

// Name returns the table's name, or nothing for a keyspace.
func (d Definition) Name() string {
	if d.Table == nil {
		return ""
	}
	return d.Table.Name
}

// Snapshot is all keyspaces at one moment. The zero value has none.
type Snapshot struct {
	Keyspaces map[string]*Keyspace
	digest    [md5.Size]byte
}

// With returns a snapshot in which the keyspaces are added or replaced.
func (s *Snapshot) With(keyspaces ...*Keyspace) *Snapshot {
	next := s.clone()
	for _, keyspace := range keyspaces {
		next.set(keyspace.Name, keyspace)
	}
	return next
}

// Without returns a snapshot that has no keyspace of that name.
func (s *Snapshot) Without(name string) *Snapshot {
	next := s.clone()
	next.set(name, nil)
	return next
}

func (s *Snapshot) clone() *Snapshot {
	next := &Snapshot{Keyspaces: make(map[string]*Keyspace, len(s.Keyspaces)), digest: s.digest}
	maps.Copy(next.Keyspaces, s.Keyspaces)
	return next
}

func (s *Snapshot) set(name string, keyspace *Keyspace) {
	before, after := Changes(s.Keyspaces[name], keyspace)
	for _, definition := range slices.Concat(before, after) {
		// Under XOR the order of the definitions does not matter, and adding one twice removes it.
		for i, b := range md5.Sum(append([]byte(name), definition.Encode()...)) {
			s.digest[i] ^= b
		}
	}
	if delete(s.Keyspaces, name); keyspace != nil {
		s.Keyspaces[name] = keyspace
	}
}

// Version returns a UUID that depends only on the stored definitions.
func (s *Snapshot) Version() [16]byte { return NameUUID(s.digest[:]) }

// NameUUID returns the version 3 UUID of some bytes.
func NameUUID(name []byte) [16]byte {
	id := md5.Sum(name)
	id[6], id[8] = id[6]&0x0F|0x30, id[8]&0x3F|0x80
	return id
}

// Changes returns the definitions of old that next does not have, and those of next that old does
// not. Either may be nil. The keyspace's own definition is always among them.
func Changes(old, next *Keyspace) (before, after []Definition) {
	return old.definitionsNotIn(next), next.definitionsNotIn(old)
}

func (k *Keyspace) definitionsNotIn(other *Keyspace) []Definition {
	if k == nil {
		return nil
	}
	own := *k
	own.Tables = nil
	definitions := []Definition{{Keyspace: &own}}
	for name, table := range k.Tables {
		if table.View == nil && (other == nil || other.Tables[name] != table) {
			definitions = append(definitions, Definition{Table: table})
		}
	}
	return definitions
}

// Clone returns a copy of k whose maps of tables and types may be changed.
func (k *Keyspace) Clone() *Keyspace {
	own := *k
	own.Tables, own.Types = make(map[string]*Table, len(k.Tables)), make(map[string]*types.Type, len(k.Types))
	maps.Copy(own.Tables, k.Tables)
	maps.Copy(own.Types, k.Types)
	return &own
}

// Put adds or replaces a table that is not a view, along with its views.
func (k *Keyspace) Put(table *Table) {
	k.Remove(table.Name)
	k.Tables[table.Name] = table
	for _, view := range table.Views {
		k.Tables[view.Name] = view
	}
}

// Remove takes away a table that is not a view, along with its views.
func (k *Keyspace) Remove(name string) {
	if old := k.Tables[name]; old != nil {
		delete(k.Tables, name)
		for _, view := range old.Views {
			delete(k.Tables, view.Name)
		}
	}
}

// FindIndex returns the index that CQL knows by that name, and its table, or nils.
func (k *Keyspace) FindIndex(name string) (*Table, *Index) {
	for _, table := range k.Tables {
		for _, index := range table.Indexes {
			if index.Name == name && index.Kind == CQLIndex {
				return table, index
			}
		}
	}
	return nil, nil
}

// Sorted returns the values of a map in the order of their names.
func Sorted[T any](byName map[string]T) []T {
	values := make([]T, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

// Clone returns a copy of t that may be changed, as may its indexes and views. The columns are
// shared until [Table.SetColumns], and the maps of options always.
func (t *Table) Clone() *Table {
	own := *t
	own.Dropped, own.Indexes, own.Views = slices.Clone(t.Dropped), nil, nil
	for _, index := range t.Indexes {
		own.Indexes = append(own.Indexes, new(*index))
	}
	for _, view := range t.Views {
		view = view.Clone()
		view.View.Of, own.Views = &own, append(own.Views, view)
	}
	if t.View != nil {
		own.View = new(*t.View)
	}
	return &own
}

// Table returns a table or a view, or the error for a client that named it.
func (s *Snapshot) Table(keyspace, name string) (*Table, error) {
	switch k := s.Keyspaces[keyspace]; {
	case k == nil:
		return nil, cqlerr.Invalid("keyspace %s does not exist", keyspace)
	case k.Tables[name] == nil:
		return nil, cqlerr.Invalid("table %s does not exist", name)
	default:
		return k.Tables[name], nil
	}
}

// HasCounters reports whether t is a table of counters, which it stays when they are all dropped.
func (t *Table) HasCounters() bool {
	return slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.Type == types.Counter }) ||
		slices.ContainsFunc(t.Dropped, func(c DroppedColumn) bool { return c.Type == types.Counter })
}

// IndexTargetText returns what stands in the parentheses of an index's CREATE INDEX.
func (t *Table) IndexTargetText(index *Index) string {
	column := t.ColumnByID(index.Column)
	name := syntax.Quote(column.Name)
	if index.Target == Whole && !column.Type.IsCollection() {
		return name
	}
	return [...]string{Whole: "full", Keys: "keys", Values: "values", Entries: "entries"}[index.Target] + "(" + name + ")"
}
