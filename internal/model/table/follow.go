package table

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/types"
)

// follow takes in other nodes' changes to the catalog.
func (e *Engine) follow(names []catalog.Name) {
	keyspaces := make([]string, len(names))
	for i, name := range names {
		keyspaces[i] = name.Database
	}
	slices.Sort(keyspaces)
	keyspaces = slices.Compact(keyspaces)
	before := e.Schema()
	if err := e.load(keyspaces); err != nil {
		e.log.Error("loading another node's schema change failed", "error", err)
	}
	for _, name := range keyspaces {
		e.announce(changesBetween(name, before.Keyspaces[name], e.Schema().Keyspaces[name]))
	}
}

// load shows keyspaces as the catalog has them, and takes part in their unfinished builds.
func (e *Engine) load(names []string) error {
	var keyspaces []*schema.Keyspace
	for _, name := range names {
		entries := e.catalog.List(name)
		if len(entries) == 0 {
			e.show(name, nil)
			continue
		}
		if entries[0].Value.Keyspace == nil {
			return fmt.Errorf("keyspace %s has tables and no definition", name)
		}
		keyspace := entries[0].Value.Keyspace.Clone()
		for _, entry := range entries[1:] {
			if keyspace.Put(entry.Value.Table); unfinished(entry.Value.Table) {
				e.startBuild(entry.Name)
			}
			if entry.Value.Table.Successor != nil {
				e.watchCopy(entry.Value.Table)
			}
		}
		e.noteReadyIndexes(keyspace)
		keyspaces = append(keyspaces, keyspace)
	}
	e.snapshot.Store(e.Schema().With(keyspaces...))
	return nil
}

// changesBetween returns what clients must hear of when one definition of a keyspace replaces another.
// Either may be nil.
func changesBetween(name string, old, next *schema.Keyspace) (changes []stmt.Change) {
	report := func(action stmt.Action, target stmt.Target, object string) {
		changes = append(changes, stmt.Change{Action: action, Target: target, Keyspace: name, Name: object})
	}
	switch {
	case old == nil && next == nil:
		return nil
	case old == nil:
		report(stmt.Created, stmt.KeyspaceTarget, "")
		old = new(schema.Keyspace)
	case next == nil:
		report(stmt.Dropped, stmt.KeyspaceTarget, "")
		return changes
	case old.DurableWrites != next.DurableWrites || !maps.Equal(old.Replication, next.Replication):
		report(stmt.Updated, stmt.KeyspaceTarget, "")
	}
	compare(old.Types, next.Types, func(a, b *types.Type) bool { return a.ClassName() == b.ClassName() },
		func(action stmt.Action, object string) { report(action, stmt.TypeTarget, object) })
	compare(old.Tables, next.Tables, func(a, b *schema.Table) bool { return a == b || bytes.Equal(appearance(a), appearance(b)) },
		func(action stmt.Action, object string) { report(action, stmt.TableTarget, object) })
	return changes
}

func compare[T any](old, next map[string]*T, same func(a, b *T) bool, report func(stmt.Action, string)) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if next[name] == nil {
			report(stmt.Dropped, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(next)) {
		if old[name] == nil {
			report(stmt.Created, name)
		} else if !same(old[name], next[name]) {
			report(stmt.Updated, name)
		}
	}
}

// appearance encodes what clients see of a table or view. TRUNCATE and the steps of a build leave it as it is.
func appearance(table *schema.Table) []byte {
	table = table.Clone()
	table.Empty()
	table.Views = nil
	for _, index := range table.Indexes {
		index.State = schema.Readable
	}
	if table.View != nil {
		table.View.State = schema.Readable
	}
	return schema.Definition{Table: table}.Encode()
}
