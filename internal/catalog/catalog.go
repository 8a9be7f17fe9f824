// Package catalog keeps the definitions of a data model's objects, such as collections and
// tables, and hands out the spaces that hold their keys.
//   - An [Entry] is one version of a definition, and never changes. Neither may its Value.
//   - A writer leases the entry that it works from. [Catalog.AwaitOlder] lets a schema change
//     wait out the writers of earlier versions.
//   - A space that a change takes out of the definitions is recorded as garbage by the same
//     commit, and emptied in the background once no leased entry has it.
//   - On a store that several nodes share, all of that holds across them, and a change returns only
//     once every live node has it.
//   - The stored records are described in docs/format/store.md.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// Name names an object of a model.
type Name struct{ Database, Object string }

// Codec stores a model's definitions.
type Codec[T any] interface {
	Encode(T) []byte
	// Decode may keep the bytes.
	Decode(Name, []byte) (T, error)
	// Spaces returns the spaces that a definition owns. No two definitions may share one.
	Spaces(T) []kv.Space
}

// Entry is one version of a definition.
type Entry[T any] struct {
	Name  Name
	Value T

	catalog *Catalog[T]
	record  []byte // as stored
	spaces  []kv.Space
	change  uint64 // on a shared store, a node that has seen this many changes has the entry
	// holds counts the leases, and one more for as long as this is the current version.
	holds    atomic.Int64
	released chan struct{} // closed when holds reaches zero
}

// Catalog is the definitions of one model. It is safe for concurrent use.
type Catalog[T any] struct {
	store kv.Store
	model string
	codec Codec[T]
	log   *slog.Logger

	node *cluster.Node // nil if the store is this process's alone

	changing sync.Mutex // held for the whole of a Change, and while other nodes' changes are loaded
	loaded   bool       // guarded by changing, as listener is
	listener Listener[T]
	spaces   spaceAllocator

	mu        sync.RWMutex
	databases map[string]map[string]*Entry[T]
	retired   map[*Entry[T]]struct{} // older versions that are still leased
	garbage   map[kv.Space]struct{}
	seen      uint64    // how many changes there have been, on a shared store
	lateUntil time.Time // a commit of unknown outcome may land until then

	// known is a number of changes that every live node has seen.
	known atomic.Uint64

	unfollow   func()
	wake       upkeep.Signal // tells the collector to look again
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open loads a model's definitions, and goes on reclaiming whatever it dropped before.
func Open[T any](ctx context.Context, store kv.Store, model string, codec Codec[T], log *slog.Logger) (*Catalog[T], error) {
	c := &Catalog[T]{
		store:     store,
		model:     model,
		codec:     codec,
		log:       cmp.Or(log, slog.New(slog.DiscardHandler)),
		databases: map[string]map[string]*Entry[T]{},
		retired:   map[*Entry[T]]struct{}{},
		garbage:   map[kv.Space]struct{}{},
		wake:      upkeep.NewSignal(),
	}
	var err error
	if c.node = cluster.Of(store); c.node == nil {
		err = c.load(ctx, store)
	} else {
		c.unfollow, err = c.node.Follow(ctx, model, follower[T]{c})
	}
	if err != nil {
		return nil, fmt.Errorf("load the %s catalog: %w", model, err)
	}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.background.Go(func() { c.node.Lead(ctx, "reclaim "+model, c.collect) })
	return c, nil
}

// Close stops the background work. It leaves the store open.
func (c *Catalog[T]) Close() {
	c.stop()
	c.background.Wait()
	if c.unfollow != nil {
		c.unfollow()
	}
}

func (c *Catalog[T]) newEntry(name Name, value T, record []byte, spaces []kv.Space) *Entry[T] {
	entry := &Entry[T]{Name: name, Value: value, catalog: c, record: record, spaces: spaces, released: make(chan struct{})}
	entry.holds.Store(1)
	return entry
}

func (c *Catalog[T]) install(entry *Entry[T]) {
	objects := c.databases[entry.Name.Database]
	if objects == nil {
		objects = map[string]*Entry[T]{}
		c.databases[entry.Name.Database] = objects
	}
	objects[entry.Name.Object] = entry
}

// Get returns the current version of a definition, or nil. Without a lease, the keys in its
// spaces may vanish once it is dropped.
func (c *Catalog[T]) Get(name Name) *Entry[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.databases[name.Database][name.Object]
}

// List returns the definitions of a database, sorted by name.
func (c *Catalog[T]) List(database string) []*Entry[T] {
	c.mu.RLock()
	entries := slices.Collect(maps.Values(c.databases[database]))
	c.mu.RUnlock()
	slices.SortFunc(entries, func(a, b *Entry[T]) int { return cmp.Compare(a.Name.Object, b.Name.Object) })
	return entries
}

// Databases returns the sorted names of the databases that have a definition.
func (c *Catalog[T]) Databases() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.databases))
}
