//go:build gms_pure_go

// Package sql runs MySQL's dialect over the tables of every model. With amend, it alone imports
// go-mysql-server, which parses, binds, orders joins and evaluates expressions. Scans, sorts, groups,
// transactions and schema changes are done here.
//   - A statement is atomic, and is acknowledged only once it is synced. The one exception is a large
//     copy, which says that it went in batches.
//   - Pushdown never changes a result: a source is given only tests that mean the same to it as to SQL.
//   - What would not be kept or honoured is refused by name, or gets a warning.
//   - No statement reaches the server's files, or changes anything that the process shares.
//   - No goroutine outlives its statement.
package sql

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/spill"
	"github.com/steledb/stele/internal/sql/source"
)

// Version is what clients are told. They choose their dialect by its number.
const Version = "8.0.36-stele"

// Limits on what a client sends and keeps.
const (
	MaxStatementBytes = 64 << 20
	MaxPrepared       = 16382
)

// Options configure an [Engine].
type Options struct {
	Logger *slog.Logger
	// Periodic acknowledges writes without waiting for their sync.
	Periodic bool
	// Pool is the memory of sorts and groups.
	Pool *spill.Pool
	// AtomicCopyBytes is how much a copy writes before it goes in batches. Tests lower it.
	AtomicCopyBytes int
	// SharedBytes is what all statements together may hold and cannot spill. Tests lower it.
	SharedBytes int64
}

// Engine is safe for concurrent use. It holds nothing once its sessions are closed.
type Engine struct {
	options Options
	store   kv.Store
	// snapshots says that the store's snapshots cover all of it, and do not age.
	snapshots bool
	sources   []source.Source
	// analyzer takes milliseconds and megabytes to make, which a server that never sees SQL is spared.
	analyzer   func() *analyzer.Analyzer
	shapes     shapes
	namedLocks *gms.LockSubsystem
	// turns queues the statements that have met a conflict, by table.
	turns   kv.Locks
	started time.Time
	// held is the sum of what its statements hold.
	held atomic.Int64

	lastID   atomic.Uint32
	mu       sync.Mutex
	sessions map[uint32]*Session
}

// New returns an engine over sources, which it asks in order.
func New(store kv.Store, sources []source.Source, options Options) *Engine {
	_, sharded := store.(kv.Sharded)
	options.AtomicCopyBytes = cmp.Or(options.AtomicCopyBytes, kv.MaxBatchBytes/2)
	options.SharedBytes = cmp.Or(options.SharedBytes, 4*queryMemory)
	e := &Engine{
		options: options, store: store, snapshots: !sharded, sources: sources,
		namedLocks: gms.NewLockSubsystem(), started: time.Now(), sessions: map[uint32]*Session{},
	}
	e.analyzer = sync.OnceValue(e.newAnalyzer)
	return e
}

func (e *Engine) newAnalyzer() *analyzer.Analyzer {
	a := analyzer.NewDefault(provider{e})
	a.Coster = coster{a.Coster}
	a.ExecBuilder.PriorityBuilder = builder{}
	for _, batch := range a.Batches {
		var rules []analyzer.Rule
		for _, rule := range batch.Rules {
			switch strings.ToLower(rule.Id.String()) {
			case "replaceidxsort", "replaceagg", "applyindexesfromouterscope", "inserttopnnodes":
				continue // the sources choose indexes, and the builder passes limits down
			case "validatecreatetable", "resolvealtercolumn":
				rule.Apply = allowLongKeys(rule.Apply)
			case "optimizejoins":
				rules = append(rules, analyzer.Rule{Id: rule.Id, Apply: estimateFilters})
			}
			rules = append(rules, analyzer.Rule{Id: rule.Id, Apply: stoppable(rule.Apply)})
		}
		batch.Rules = rules
	}
	return a
}

// stoppable lets a time limit or a KILL end a statement between the steps of its planning.
func stoppable(apply analyzer.RuleFunc) analyzer.RuleFunc {
	return func(
		ctx *gms.Context, a *analyzer.Analyzer, n gms.Node, scope *plan.Scope, selector analyzer.RuleSelector, flags *gms.QueryFlags,
	) (gms.Node, transform.TreeIdentity, error) {
		if err := ctx.Err(); err != nil {
			return nil, transform.SameTree, err
		}
		return apply(ctx, a, n, scope, selector, flags)
	}
}

// NewID returns a number for a connection.
func (e *Engine) NewID() uint32 { return e.lastID.Add(1) }

// Load returns how long the engine has run, and how many sessions it has.
func (e *Engine) Load() (uptime time.Duration, sessions int) {
	return time.Since(e.started), len(e.allSessions())
}

func (e *Engine) allSessions() []*Session {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.SortedFunc(maps.Values(e.sessions), func(a, b *Session) int { return cmp.Compare(a.client.ID, b.client.ID) })
}

// sync waits until what has been written or read is durable, unless durability is periodic.
func (e *Engine) sync(ctx context.Context) error {
	if e.options.Periodic {
		return nil
	}
	return e.store.Sync(ctx)
}
