// Package structures shows each Redis database to SQL as a table for each type, and one of all its keys.
//   - A table's first column is the key, and it has a row for each member of each key of its type.
//   - A change is announced as the Redis command that would have made it.
package structures

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const prefix = "redis_"

var shapes = map[string]*shape{
	"keys": &keys, "strings": &stringValues, "hashes": &hashes, "lists": &lists, "sets": &sets, "zsets": &sortedSets, "streams": &streams,
}

type structures struct {
	sieve.Fixed
	engine *structure.Engine
}

var _ source.Definer = structures{}

// New returns the source of an engine's databases.
func New(engine *structure.Engine) source.Source {
	return structures{"Redis's databases have fixed tables and columns, and each key has its own expires_at", engine}
}

func numberOf(database string) (db int, ok bool) {
	digits, ok := strings.CutPrefix(database, prefix)
	db, _ = strconv.Atoi(digits)
	return db, ok && 0 <= db && db < structure.Databases && strconv.Itoa(db) == digits
}

func (structures) Owns(database string) bool {
	_, ok := numberOf(database)
	return ok
}

// Databases leaves out those that are not in use, apart from the first. They all exist.
func (s structures) Databases(context.Context) (databases []string, _ error) {
	for db := range structure.Databases {
		if db == 0 || s.engine.Used(db) {
			databases = append(databases, prefix+strconv.Itoa(db))
		}
	}
	return databases, nil
}

func (s structures) Tables(_ context.Context, database string) ([]string, error) {
	if !s.Owns(database) {
		return nil, fmt.Errorf("%w: %s", source.ErrNoDatabase, database)
	}
	return slices.Sorted(maps.Keys(shapes)), nil
}

func (s structures) table(database, name string) (*table, error) {
	db, ok := numberOf(database)
	if !ok || shapes[name] == nil {
		return nil, fmt.Errorf("%w: %s.%s", source.ErrNoTable, database, name)
	}
	return &table{shapes[name], s.engine, db}, nil
}

func (s structures) Table(_ context.Context, database, name string) (source.Table, error) {
	t, err := s.table(database, name)
	if err != nil {
		return nil, err
	} else if t.kind == structure.ListKind {
		return listTable{t}, nil
	}
	return t, nil
}

// Truncate is FLUSHDB for the table of keys. For another it deletes the keys of that type, a page at a time.
func (s structures) Truncate(ctx context.Context, database, name string) error {
	t, err := s.table(database, name)
	if err != nil {
		return err
	}
	tx := s.engine.NewTx()
	if tx.DB = t.db; t.kind == structure.NoKind {
		err = tx.Run(structure.Scope{Alone: true}, func() { tx.Flush(t.db) })
	} else {
		err = deleteAll(ctx, tx, t.kind)
	}
	if err != nil {
		return err
	}
	return s.engine.Sync(ctx)
}

func deleteAll(ctx context.Context, tx *structure.Tx, kind structure.Kind) error {
	const pageKeys = 256
	for cursor := uint64(0); ctx.Err() == nil; {
		var names [][]byte
		var next uint64
		err := tx.Run(structure.Scope{}, func() {
			names = nil
			next = tx.Scan(cursor, pageKeys, func(name []byte, found structure.Kind) {
				if found == kind {
					names = append(names, bytes.Clone(name))
				}
			})
		})
		if err != nil {
			return err
		}
		err = tx.Run(structure.Scope{Keys: names}, func() {
			for _, name := range names {
				if key := tx.Key(name); key.Kind() == kind {
					deleteKey(tx, key)
				}
			}
		})
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
	return ctx.Err()
}
