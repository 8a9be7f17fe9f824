// Package rows stores the rows of tables with Cassandra's semantics, and keeps their indexes and views.
//   - A row is one key, and a write merges into it by timestamp. A partition's rows lie in clustering order.
//   - Tombstones lie in a space of their own. Writers consult them, so readers need not.
//   - A range or partition delete takes two steps. The first makes it known to writers, and lists it as
//     pending for readers. The second purges the rows under it, and is taken up again after a crash.
//   - Index entries and views' rows follow from the stored base row alone, and are committed with it.
//   - So do the claims of unique indexes and the terms of search indexes, which have rules of their own.
//   - A row that retention hides is absent to readers and writers alike, until a sweep deletes it.
//   - Preconditions make a commit correct, also among several nodes. Locks only spare conflicts.
//   - Nothing here syncs for a client. docs/format/tables.md has the keys and values.
package rows

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/upkeep"
	"github.com/steledb/stele/internal/usage"
)

// Definitions is what background work needs of the catalog. A name is never a view's.
type Definitions interface {
	// Lease returns a table's current definition and the function that ends the lease,
	// or nil if there is no such table.
	Lease(keyspace, name string) (table *schema.Table, release func())
	// SetState publishes a new state for the table's index or view that has this space, if there
	// still is one, and another node has not taken it further.
	SetState(ctx context.Context, keyspace, name string, space kv.Space, state schema.State) error
	// Find returns the present name of the table whose rows are in a space.
	Find(rows kv.Space) (keyspace, name string, found bool)
	// Revised publishes that all rows have the fills of a definition, and none is left under its lapsed rules.
	Revised(ctx context.Context, table *schema.Table) error
	// Abandon drops the table's unique index that has this space, since rows share a value.
	Abandon(ctx context.Context, keyspace, name string, space kv.Space, cause *DuplicateError) error
	// AwaitOlder waits until no earlier definition of the table is leased.
	AwaitOlder(ctx context.Context, keyspace, name string) error
}

// Config is what a [Store] works with.
type Config struct {
	KV          kv.Store
	Definitions Definitions
	// Now is the clock, by default the machine's.
	Now func() time.Time
	Log *slog.Logger
	// Usage is where writes are sampled.
	Usage *usage.Recorder
}

// Store reads and writes the rows of all tables. It is safe for concurrent use.
type Store struct {
	kv          kv.Store
	definitions Definitions
	now         func() time.Time
	log         *slog.Logger
	usage       *usage.Recorder

	locks   kv.Locks
	notes   writtenNotes
	packing packing
	doubts  atomic.Uint64

	wake       upkeep.Signal // tells the sweeper of a purge to finish
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Start begins the background work that finishes large deletes and gives back space. Of several
// nodes, one at a time does it.
func (s *Store) Start() {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.background.Go(func() { cluster.Of(s.kv).Lead(ctx, "sweep tables", s.sweepPeriodically) })
	s.background.Go(func() { s.packWhenDue(ctx) })
}

// New returns a store with no background work yet.
func New(config Config) *Store {
	s := &Store{
		kv:          config.KV,
		definitions: config.Definitions,
		now:         config.Now,
		usage:       config.Usage,
		log:         cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		notes:       writtenNotes{set: map[note]struct{}{}},
		packing:     packing{left: map[kv.Space]int{}, wake: upkeep.NewSignal()},
		wake:        upkeep.NewSignal(),
	}
	if s.now == nil {
		s.now = time.Now
	}
	return s
}

// Doubts counts the commits of rows whose outcome was unknown.
func (s *Store) Doubts() uint64 { return s.doubts.Load() }

// Close stops what Start began. It leaves the kv store open.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
}
