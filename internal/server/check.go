package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/kv/vitesskv"
)

// Findings is the outcome of [Check].
type Findings struct {
	// Objects counts the collections, tables and databases that were checked.
	Objects  int
	Problems []Problem
}

// Problem is something wrong with an object, or with the store if that is empty.
type Problem struct {
	// Object is a name as SQL has it.
	Object string
	Err    error

	model int
	name  catalog.Name
}

func (p Problem) String() string {
	if p.Object == "" {
		return p.Err.Error()
	}
	return p.Object + ": " + p.Err.Error()
}

// audited is a model that can verify its data.
type audited interface {
	Objects() []catalog.Name
	CheckObject(context.Context, catalog.Name) error
}

// repairer is one that has indexes or the like, and can derive them again.
type repairer interface {
	RepairObject(context.Context, catalog.Name) error
}

type auditedModel struct {
	audited
	// prefix starts the names of its databases.
	prefix string
}

func (s *Server) models() []auditedModel {
	return []auditedModel{
		{s.documents, "mongo_"}, {s.tables, ""}, {s.structures, "redis_"}, {s.items, ""}, {s.cells, "hbase_"}, {s.objects, "riak_"},
	}
}

// Check verifies the data folder of a stopped server, or a cluster that nothing writes to, and changes
// nothing. Visit, if set, is told of each object before it is read.
func Check(ctx context.Context, config Config, visit func(object string)) (found Findings, err error) {
	config = config.withDefaults()
	config.Logger = slog.New(slog.DiscardHandler) // the models' upkeep would log that it cannot write
	store, err := openToRead(ctx, config)
	if errors.Is(err, kv.ErrDamaged) {
		return Findings{Problems: []Problem{{Err: err}}}, nil
	} else if err != nil {
		return found, err
	}
	s := newServer(config)
	s.store, s.closers = kv.Frozen(store), []func() error{store.Close}
	defer func() { err = errors.Join(err, ctx.Err(), s.Close()) }()
	whole := s.store
	if embedded, ok := store.(*pebblekv.Store); ok {
		whole = embedded
		for _, err := range embedded.Verify(ctx) {
			found.Problems = append(found.Problems, Problem{Err: err})
		}
	}
	if users, err := auth.Open(ctx, s.store, auth.Options{}); err != nil {
		found.Problems = append(found.Problems, Problem{Err: fmt.Errorf("the users: %w", err)})
	} else {
		users.Close()
	}
	if err := s.openModels(ctx, os.TempDir()); err != nil {
		found.Problems = append(found.Problems, Problem{Err: err})
		return found, nil
	}
	for i, model := range s.models() {
		for _, name := range model.Objects() {
			object := model.prefix + name.Database
			if name.Object != "" {
				object += "." + name.Object
			}
			if found.Objects++; visit != nil {
				visit(object)
			}
			if err := guarded(func() error { return model.CheckObject(ctx, name) }); err != nil {
				found.Problems = append(found.Problems, Problem{object, err, i, name})
			}
		}
	}
	orphans, err := catalog.Orphans(ctx, whole)
	if err == nil && len(orphans) > 0 {
		err = fmt.Errorf("spaces %v hold keys and belong to nothing", orphans)
	}
	if err != nil {
		found.Problems = append(found.Problems, Problem{Err: err})
	}
	return found, nil
}

// guarded is for work on records that may be damaged, which their decoders trust.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a record cannot be read: %v", cause)
		}
	}()
	return work()
}

// openToRead does not join a cluster, which would write to it.
func openToRead(ctx context.Context, c Config) (kv.Store, error) {
	if c.Store == "" {
		return pebblekv.Open(pebblekv.Options{Dir: c.Dir, FS: c.FS, CacheBytes: c.CacheBytes, ReadOnly: true})
	}
	address, err := vitesskv.ParseAddress(c.Store)
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	return vitesskv.Open(ctx, vitesskv.Options{Address: address, Logger: c.Logger, Now: c.Now})
}

// Repair derives again what it can of the objects in which [Check] found problems, and returns why it could
// not for the others. It deletes no data of a client's, and so leaves alone keys that belong to nothing.
func Repair(ctx context.Context, config Config, problems []Problem) (failures []Problem, err error) {
	for _, p := range problems {
		if errors.Is(p.Err, kv.ErrDamaged) {
			return nil, errors.New("a damaged file cannot be repaired, so nothing was changed: restore a backup")
		}
	}
	config.repairing = true
	s := newServer(config.withDefaults())
	defer func() { err = cmp.Or(err, s.Close()) }()
	if err := s.unlessFailed(func() error { return s.openData(ctx, 0) }); err != nil {
		return nil, err
	}
	for _, p := range problems {
		if model, ok := s.models()[p.model].audited.(repairer); ok && p.Object != "" {
			p.Err = s.unlessFailed(func() error { return guarded(func() error { return model.RepairObject(ctx, p.name) }) })
			if p.Err != nil {
				failures = append(failures, p)
			}
		}
	}
	return failures, ctx.Err()
}
