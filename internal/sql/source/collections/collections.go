// Package collections shows MongoDB's collections and views as SQL tables.
//   - The columns come from the model's record of fields, which covers every document. A column's kind
//     holds all that its field has held. A scan that meets anything else fails with [source.ErrStale].
//   - Every filter that a scan calls exact is tested on each document as SQL sees it. Indexes only narrow.
//   - A write changes only the values that SQL changed. The rest keep their BSON types and their places.
//
// docs/sql-models/collections.md has the rules as users meet them.
package collections

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/sql/source"
)

// prefix starts the SQL name of each of MongoDB's databases.
const prefix = "mongo_"

// maxKeptTables bounds the definitions that are kept, since nothing tells of a drop.
const maxKeptTables = 1024

type collections struct {
	engine *document.Engine

	mu     sync.RWMutex
	tables map[document.Namespace]*table
}

// New returns the source of the databases whose names start with "mongo_".
func New(engine *document.Engine) source.Source {
	return &collections{engine: engine, tables: map[document.Namespace]*table{}}
}

func namespace(database, name string) document.Namespace {
	return document.Namespace{DB: strings.TrimPrefix(database, prefix), Collection: name}
}

func (s *collections) Owns(database string) bool { return strings.HasPrefix(database, prefix) }

func (s *collections) Databases(ctx context.Context) ([]string, error) {
	if err := s.engine.NewOp(ctx).AwaitCatalog(); err != nil {
		return nil, err
	}
	names := slices.Concat(s.engine.Databases(), s.engine.KeptDatabases())
	for i, name := range names {
		names[i] = prefix + name
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *collections) Tables(ctx context.Context, database string) ([]string, error) {
	if err := s.engine.NewOp(ctx).AwaitCatalog(); err != nil {
		return nil, err
	}
	db := namespace(database, "").DB
	names := s.engine.Names(db)
	if db == "" || len(names) == 0 && !slices.Contains(s.engine.KeptDatabases(), db) {
		return nil, fmt.Errorf("%w: %s", source.ErrNoDatabase, database)
	}
	return names, nil
}

func (s *collections) Table(ctx context.Context, database, name string) (source.Table, error) {
	t, err := s.table(ctx, namespace(database, name))
	if err != nil {
		return nil, err
	}
	if t.view != nil {
		return t, nil
	}
	return writable{t}, nil
}

func (s *collections) table(ctx context.Context, ns document.Namespace) (t *table, err error) {
	handle, err := s.engine.Handle(ctx, ns)
	if err != nil {
		return nil, translate(err)
	}
	s.mu.RLock()
	t = s.tables[ns]
	s.mu.RUnlock()
	switch {
	case t != nil && t.handle == handle && (t.view == nil || t.view.isFresh(s.engine)):
		return t, nil
	case handle.IsView():
		if t, err = surveyView(ctx, s.engine, handle); err != nil {
			return nil, err
		}
	default:
		t = newTable(handle, handle.Fields())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tables) >= maxKeptTables {
		clear(s.tables)
	}
	s.tables[handle.Namespace()] = t
	return t, nil
}

// translate gives one of the model's errors its meaning in the contract.
func translate(err error) error {
	if errors.Is(err, document.ErrOutdated) {
		return source.ErrStale
	}
	var meaning error
	switch errcode.Of(err) {
	case 0:
		return err
	case errcode.NamespaceNotFound:
		meaning = source.ErrNoTable
	case errcode.IndexNotFound:
		meaning = source.ErrNoIndex
	case errcode.NamespaceExists, errcode.IndexOptionsConflict, errcode.IndexKeySpecsConflict, errcode.DatabaseDifferCase:
		meaning = source.ErrExists
	case errcode.NotImplemented, errcode.CommandNotSupportedOnView, errcode.CannotCreateIndex:
		meaning = source.ErrUnsupported
	case errcode.WriteConflict:
		meaning = kv.ErrConflict
	case errcode.DuplicateKey:
		failure, _ := errors.AsType[*errcode.Error](err)
		_, index, _ := strings.Cut(failure.Message, " index: ")
		index, _, _ = strings.Cut(index, " dup key: ")
		return &source.DuplicateError{Index: index, Key: showKey(failure.Extra.Get("keyValue").Doc())}
	case errcode.DocumentValidationFailure:
		failure, _ := errors.AsType[*errcode.Error](err)
		return fmt.Errorf("%w: the collection's validator refuses the row: %s", source.ErrBadValue, failure.Extra.Lookup("errInfo.details"))
	case errcode.Interrupted, errcode.InterruptedAtShutdown, errcode.MaxTimeMSExpired, errcode.HostUnreachable:
		return err
	default:
		meaning = source.ErrBadValue
	}
	return fmt.Errorf("%w: %w", meaning, err)
}
