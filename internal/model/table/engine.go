// Package table is the data model of CQL: keyspaces of tables with partitions and ordered rows.
//   - An [Engine] is safe for concurrent use, and keeps nothing about a client: the current
//     keyspace is an argument.
//   - A statement runs under leases on the definitions that it was compiled against.
//   - Engines may share a store that is a cluster.Node. None then runs a statement under a definition
//     before all of them have it.
//   - Only schema changes sync. For anything else the caller does, when the result says so.
//   - An error that is not a cqlerr.Error is a fault of the server.
package table

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/system"
	"github.com/steledb/stele/internal/usage"
)

const defaultPort = 9042

// Options configure an [Engine]. The zero value is usable.
type Options struct {
	Logger *slog.Logger
	// Now is the clock of timestamps and TTLs.
	Now func() time.Time
	// Usage is where requests are sampled for the advisor.
	Usage *usage.Recorder
}

// Engine runs CQL on a store.
type Engine struct {
	store   kv.Store
	node    *cluster.Node // nil if the store is this process's alone
	log     *slog.Logger
	now     func() time.Time
	usage   *usage.Recorder
	catalog *catalog.Catalog[schema.Definition]
	rows    *rows.Store
	builds  builds
	// sequences has a *sequence for each table that has numbered rows here, by the space.
	sequences sync.Map
	copying   kv.Locks // by the space of a table's rows

	// snapshot follows the catalog, under the lock on its changes.
	snapshot atomic.Pointer[schema.Snapshot]

	// prepared has what clients prepared, and recent what they sent as text along with values.
	prepared, recent *cache
	lastTimestamp    atomic.Int64
	address          atomic.Pointer[netip.AddrPort]
	subscribers      sync.Map // of *func(stmt.Change)
}

// Open loads the schema, and goes on with any index or view that was being built.
func Open(ctx context.Context, store kv.Store, options Options) (*Engine, error) {
	e := &Engine{
		store:    store,
		node:     cluster.Of(store),
		log:      cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		now:      options.Now,
		usage:    options.Usage,
		prepared: newCache(maxPreparedBytes),
		recent:   newCache(maxRecentBytes),
	}
	if e.now == nil {
		e.now = time.Now
	}
	e.SetAddress(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), defaultPort))
	var err error
	if e.catalog, err = catalog.Open(ctx, store, "table", codec{}, e.log); err != nil {
		return nil, err
	}
	e.snapshot.Store(system.Schema())
	e.rows = rows.New(rows.Config{KV: store, Definitions: definitions{e}, Now: e.now, Log: e.log, Usage: e.usage})
	e.rows.Start()
	e.builds.open(ctx)
	e.catalog.Listen(catalog.Listener[schema.Definition]{After: e.follow})
	if e.catalog.BetweenChanges(func() { err = e.load(e.catalog.Databases()) }); err != nil {
		e.Close()
		return nil, err
	}
	for table := range e.storedTables() {
		e.rows.SchedulePacking(table)
	}
	return e, nil
}

// Close stops the background work and leaves the store open. No statement may be under way.
func (e *Engine) Close() {
	e.builds.close()
	e.returnNumbers()
	e.rows.Close()
	e.catalog.Close()
}

// Schema returns the present definitions, with those of the system keyspaces.
func (e *Engine) Schema() *schema.Snapshot { return e.snapshot.Load() }

// Sync waits until all that the caller has written or read is durable.
func (e *Engine) Sync(ctx context.Context) error { return e.store.Sync(ctx) }

// SetAddress says where clients reach this node. Drivers read it from system.local.
func (e *Engine) SetAddress(address netip.AddrPort) { e.address.Store(&address) }

// Address returns what [Engine.SetAddress] set.
func (e *Engine) Address() netip.AddrPort { return *e.address.Load() }

// Subscribe has notify called for each schema change from now on, by any node, in order, until
// cancel is called. Schema changes wait for notify, so it must not block.
func (e *Engine) Subscribe(notify func(stmt.Change)) (cancel func()) {
	e.subscribers.Store(&notify, nil)
	return func() { e.subscribers.Delete(&notify) }
}

func (e *Engine) announce(changes []stmt.Change) {
	for notify := range e.subscribers.Range {
		for _, change := range changes {
			(*notify.(*func(stmt.Change)))(change)
		}
	}
}

// timestamp returns now in microseconds, or as much later as puts it after every one before.
func (e *Engine) timestamp(now time.Time) int64 {
	for {
		last := e.lastTimestamp.Load()
		if next := max(now.UnixMicro(), last+1); e.lastTimestamp.CompareAndSwap(last, next) {
			return next
		}
	}
}
