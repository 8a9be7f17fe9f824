// Package tables shows CQL's tables and materialized views to SQL, and makes SQL's tables in CQL's model.
//   - A row is known by the bytes of its key. Where SQL's values could not give those back, a hidden column has them.
//   - A filter is met exactly by testing each row's stored bytes. Keys and indexes only narrow what is tested.
//   - A partition that has static cells and no row is one row, whose other columns are NULL.
//   - docs/sql-models/tables.md has the types, and all else that a user sees.
package tables

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/sql/source"
)

// model is the [source.Source] and [source.Definer] of CQL's keyspaces.
type model struct {
	engine *table.Engine
	known  atomic.Pointer[knownTables]
	// hiddenKeys has a *hiddenKeys for each table that has needed one, by its ID.
	hiddenKeys sync.Map
}

// knownTables are those that were asked for under one version of the schema.
type knownTables struct {
	schema *schema.Snapshot
	tables sync.Map // of *relation, by *schema.Table
}

// New returns the source of an engine's tables. It owns every name, so it comes last among the sources.
func New(engine *table.Engine) source.Source { return &model{engine: engine} }

func (*model) Owns(string) bool { return true }

// Databases leaves out the system keyspaces, which describe the server to CQL's drivers.
func (m *model) Databases(context.Context) (names []string, _ error) {
	for _, keyspace := range schema.Sorted(m.engine.Schema().Keyspaces) {
		if !keyspace.System {
			names = append(names, keyspace.Name)
		}
	}
	return names, nil
}

func findKeyspace(snapshot *schema.Snapshot, name string) (*schema.Keyspace, error) {
	if keyspace := snapshot.Keyspaces[name]; keyspace != nil && !keyspace.System {
		return keyspace, nil
	}
	return nil, fmt.Errorf("%w: %s", source.ErrNoDatabase, name)
}

func findTable(snapshot *schema.Snapshot, database, name string) (*schema.Table, error) {
	keyspace, err := findKeyspace(snapshot, database)
	if err != nil {
		return nil, err
	}
	if keyspace.Tables[name] == nil {
		return nil, fmt.Errorf("%w: %s.%s", source.ErrNoTable, database, name)
	}
	return keyspace.Tables[name], nil
}

func (m *model) Tables(_ context.Context, database string) ([]string, error) {
	keyspace, err := findKeyspace(m.engine.Schema(), database)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(keyspace.Tables)), nil
}

func (m *model) Table(_ context.Context, database, name string) (source.Table, error) {
	snapshot := m.engine.Schema()
	stored, err := findTable(snapshot, database, name)
	if err != nil {
		return nil, err
	}
	known := m.known.Load()
	if known == nil || known.schema != snapshot {
		known = &knownTables{schema: snapshot}
		m.known.Store(known)
	}
	r, found := known.tables.Load(stored)
	if !found {
		r, _ = known.tables.LoadOrStore(stored, m.newRelation(stored))
	}
	if stored.View != nil {
		return r.(*relation), nil
	}
	return writer{r.(*relation)}, nil
}

// refusal is an error of the model's, which counts as one of the contract's.
type refusal struct{ kind, cause error }

func (r refusal) Error() string { return r.cause.Error() }

func (r refusal) Unwrap() []error { return []error{r.kind, r.cause} }

// translate gives the model's refusals a kind, and leaves other errors alone.
func translate(err, kind error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, table.ErrStale):
		return refusal{source.ErrStale, err}
	case cqlerr.CodeOf(err) == cqlerr.CodeOverloaded:
		return refusal{source.ErrUnsupported, err}
	case cqlerr.CodeOf(err) != cqlerr.CodeServer:
		return refusal{kind, err}
	}
	return err
}
