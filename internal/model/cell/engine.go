// Package cell is the data model of HBase: tables of sorted, sparse rows whose columns have versions.
//   - Each version is a key of its own, and so is each delete, which masks what is no newer than it.
//     A put or a delete therefore reads nothing, and a column costs the same in a row of any width.
//   - A row's keys share a token, its writes are atomic, and a read sees it at one moment. Readers
//     take no lock.
//   - Writers of a row queue within the process. Among several nodes, each also changes the row's
//     guard, on which a write that depends on a read makes its commit conditional.
//   - A [kv.Joint] holds no lock until it commits. It then checks that the columns it changes are as it read them.
//   - Reads hide what is masked, expired or past its family's versions. Sweeps give its space back.
//   - Only schema changes sync. After any other write the caller calls [Engine.Sync].
//   - A table is named "namespace:table", or by itself in the default namespace.
//   - docs/format/cells.md has the keys and values.
package cell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/usage"
)

// The ways in which a request can be wrong. Any other error, apart from a filter's, is the store's.
var (
	ErrInvalid  = errors.New("invalid argument")
	ErrTooLarge = errors.New("over a limit")

	ErrNoNamespace       = errors.New("the namespace does not exist")
	ErrNamespaceExists   = errors.New("the namespace already exists")
	ErrNamespaceNotEmpty = errors.New("only empty namespaces can be removed")

	ErrNoTable     = errors.New("the table does not exist")
	ErrTableExists = errors.New("the table already exists")
	ErrDisabled    = errors.New("the table is disabled")
	ErrEnabled     = errors.New("the table is not disabled")
	ErrReadOnly    = errors.New("the table is read only")
	ErrNoFamily    = errors.New("the column family does not exist")

	ErrNotCounter = errors.New("field is not a long")
	ErrNoScanner  = errors.New("scanner ID is invalid")
	ErrScanLost   = errors.New("the scanner has lost its place, so open another")
)

func failure(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}

// Options configure an [Engine]. The zero value is usable.
type Options struct {
	Logger *slog.Logger
	// Now is the clock of timestamps, TTLs and idle scanners.
	Now func() time.Time
	// Usage, if set, is told of sampled requests.
	Usage *usage.Recorder
}

// Engine keeps HBase's tables in a store. It is safe for concurrent use.
type Engine struct {
	store   kv.Store
	node    *cluster.Node // nil if the store is this process's alone
	log     *slog.Logger
	now     func() time.Time
	usage   *usage.Recorder
	catalog *catalog.Catalog[*Table]

	locks    kv.Locks
	stamps   stamps
	scanners scanners

	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open loads the definitions and starts the sweeps. It writes nothing to a store that has no table.
func Open(ctx context.Context, store kv.Store, options Options) (*Engine, error) {
	e := &Engine{store: store, node: cluster.Of(store), log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), now: options.Now}
	if e.usage = options.Usage; e.now == nil {
		e.now = time.Now
	}
	var err error
	if e.catalog, err = catalog.Open(ctx, store, "cell", codec{}, e.log); err != nil {
		return nil, err
	}
	e.running, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.background.Go(e.sweepPeriodically)
	return e, nil
}

// Close stops the background work and leaves the store open. No call may be under way.
func (e *Engine) Close() {
	e.stop()
	e.background.Wait()
	e.catalog.Close()
}

// Sync waits until all that the caller has written or read is durable.
func (e *Engine) Sync(ctx context.Context) error { return e.store.Sync(ctx) }

type lease = catalog.Entry[*Table]

// lease holds the definition of an enabled table, which every node knows.
func (e *Engine) lease(ctx context.Context, table string) (*lease, error) {
	if err := e.node.AwaitLease(ctx); err != nil {
		return nil, err
	}
	name := splitName(table)
	if name.Object == "" {
		return nil, noTable(table)
	}
	held := e.catalog.Lease(name)
	if held == nil {
		return nil, noTable(table)
	}
	err := held.AwaitKnown(ctx)
	if held.Value.Disabled {
		err = failure(ErrDisabled, "%s", table)
	}
	if err != nil {
		held.Release()
		return nil, err
	}
	return held, nil
}

// leaseAgain is lease for work that has begun, and must not go on in another table of the same name.
func (e *Engine) leaseAgain(ctx context.Context, t *Table) (*lease, error) {
	held, err := e.lease(ctx, t.Name)
	if err == nil && held.Value.cells != t.cells {
		held.Release()
		return nil, noTable(t.Name)
	}
	return held, err
}

func noTable(table string) error { return failure(ErrNoTable, "%.300s", table) }

// commit keeps a table's spaces from being reclaimed under a commit that may yet land.
func (e *Engine) commit(ctx context.Context, held *lease, batch *kv.Batch) error {
	_, err := e.store.Commit(ctx, batch)
	if errors.Is(err, kv.ErrUnknownOutcome) {
		held.OutlastCommit()
	}
	return err
}
