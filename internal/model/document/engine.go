// Package document is MongoDB's data model: collections of BSON documents and their indexes.
//   - A document and its index entries change in one commit.
//   - A writer leases the collection's definition, so an index build knows when every writer
//     is keeping the new index. A reader takes no lease, and checks after each batch that what
//     it read was not dropped meanwhile.
//   - A document's top-level fields are in its collection's record of them before it is committed.
//   - No write is committed to a collection after its drop or rename.
//   - All of that holds for any number of engines on one store. Their locks on documents only spare
//     conflicts; cursors, open transactions and snapshots stay on the node that made them.
//   - Writes are applied when an [Op] method returns, and durable after [Engine.Sync].
//   - Documents and names that callers pass in are never changed. Those given to
//     [Op.Insert] are not kept either; others may be, for the life of a cursor.
package document

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/spill"
	"github.com/steledb/stele/internal/usage"
)

// Options configures an [Engine].
type Options struct {
	Logger *slog.Logger
	// QueryMemoryBytes is shared by all running sorts and groups, which spill beyond it.
	QueryMemoryBytes int64
	// TempDir is where they spill.
	TempDir string
	// TempRoom, if set, fails them when the disk can take no more.
	TempRoom func() error
	// Now is the clock of TTLs, timeouts and $$NOW.
	Now func() time.Time
	// Usage, if set, is told of sampled requests.
	Usage *usage.Recorder
}

const (
	defaultQueryMemoryBytes = 64 << 20
	// modelName starts the names of its definitions and its locks.
	modelName = "document"
)

// Engine holds every database of the document model. It is safe for concurrent use.
type Engine struct {
	store   kv.Store
	node    *cluster.Node // nil if the store is this process's alone
	catalog *catalog.Catalog[*collection]
	log     *slog.Logger
	now     func() time.Time
	spill   *spill.Pool
	usage   *usage.Recorder

	// names is shared by each commit of documents, from checking that its collections still have
	// their names. A change that takes a name away holds it alone.
	names     sync.RWMutex
	records   kv.Locks // queues the writers of a document
	named     kv.Locks // this process's half of [Op.lock]
	sessions  sessionTable
	snapshots snapshotTable
	removals  removalTable
	builds    buildTable
	presented func(Namespace) ([]bson.Doc, bool)
	resumed   signal // fires when a paused collection may have resumed or gone
	cappedTip signal // fires on each insert into a capped collection

	lastTimestamp atomic.Uint64
	nextTimestamp func() uint64

	stop context.CancelCauseFunc
	jobs sync.WaitGroup
}

// ErrShutdown is the cause with which to end operations when the server stops.
var ErrShutdown = errcode.New(errcode.InterruptedAtShutdown, "interrupted at shutdown")

// Open loads the catalog, and resumes any index build that a crash cut short.
func Open(ctx context.Context, store kv.Store, opts Options) (*Engine, error) {
	e := &Engine{store: store, node: cluster.Of(store), log: opts.Logger, now: opts.Now, usage: opts.Usage}
	if e.log == nil {
		e.log = slog.New(slog.DiscardHandler)
	}
	if e.now == nil {
		e.now = time.Now
	}
	if opts.QueryMemoryBytes == 0 {
		opts.QueryMemoryBytes = defaultQueryMemoryBytes
	}
	e.spill = spill.NewPool(opts.TempDir, opts.QueryMemoryBytes)
	e.spill.LimitDisk(opts.TempRoom)
	e.nextTimestamp = e.newTimestamp

	var err error
	if e.catalog, err = catalog.Open(ctx, store, modelName, collectionCodec{}, e.log); err != nil {
		return nil, fmt.Errorf("open the document catalog: %w", err)
	}
	e.catalog.Listen(catalog.Listener[*collection]{Before: e.adopt, After: e.adopted})
	if !e.isShared() {
		if err := e.clearAbandoned(ctx); err != nil && !errors.Is(err, kv.ErrReadOnly) {
			e.catalog.Close()
			return nil, fmt.Errorf("clear up what unfinished commands left: %w", err)
		}
	}
	jobs, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	e.stop = stop
	e.jobs.Go(func() { e.node.Lead(jobs, modelName+" upkeep", e.lead) })
	e.jobs.Go(func() { e.every(jobs, upkeepPeriod, "expire sessions", e.expireSessions) })
	e.jobs.Go(func() { e.every(jobs, upkeepPeriod, "pack indexes", e.packIndexes) })
	return e, nil
}

// Close stops background work and aborts open transactions. No operation may be under way.
func (e *Engine) Close() {
	e.stop(ErrShutdown)
	e.jobs.Wait()
	e.AbortSessions(context.Background(), func(SessionID) bool { return true })
	e.snapshots.closeOlder(e.now().Add(time.Hour))
	e.catalog.Close()
}

// Sync waits until all that the caller has written or read is durable.
func (e *Engine) Sync(ctx context.Context) error { return e.store.Sync(ctx) }

// ClusterTime returns a time that no finished write is after.
func (e *Engine) ClusterTime() uint64 { return uint64(e.store.Now()) }

// Now reads the engine's clock.
func (e *Engine) Now() time.Time { return e.now() }

// newTimestamp returns a BSON timestamp above every one that it has returned before.
func (e *Engine) newTimestamp() uint64 {
	for {
		last := e.lastTimestamp.Load()
		next := max(last, uint64(e.store.Now()), uint64(e.now().Unix())<<32) + 1
		if e.lastTimestamp.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Pool returns the memory of the engine's sorts and groups, for other queries to share.
func (e *Engine) Pool() *spill.Pool { return e.spill }
