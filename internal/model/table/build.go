package table

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// buildPatience is how long a CREATE waits for its index or view, so that on a small table it is
	// ready at once. The Java driver gives up on a statement after two seconds.
	buildPatience = time.Second
	// Builds that fail are tried again after a pause that doubles.
	firstBuildPause, longestBuildPause = time.Second, 5 * time.Minute
)

// builds has at most one goroutine for each table, which runs while that has an unfinished index or view.
type builds struct {
	mu      sync.Mutex
	running map[catalog.Name]chan struct{} // closed when the goroutine ends
	// refusals says why unique indexes were dropped, until their makers have asked.
	refusals map[kv.Space]*rows.DuplicateError
	ctx      context.Context
	stop     context.CancelFunc
	group    sync.WaitGroup
}

func unfinished(table *schema.Table) bool {
	return table.NeedsRevision() || slices.ContainsFunc(table.Indexes, func(index *schema.Index) bool { return index.State != schema.Readable }) ||
		slices.ContainsFunc(table.Views, func(view *schema.Table) bool { return view.View.State != schema.Readable })
}

func (b *builds) open(ctx context.Context) {
	b.running = map[catalog.Name]chan struct{}{}
	b.refusals = map[kv.Space]*rows.DuplicateError{}
	b.ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
}

func (b *builds) close() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.group.Wait()
}

// startBuild returns a channel that is closed when the table has nothing left to build, or the engine closes.
func (e *Engine) startBuild(name catalog.Name) <-chan struct{} {
	b := &e.builds
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return b.ctx.Done()
	}
	if b.running[name] == nil {
		b.running[name] = make(chan struct{})
		b.group.Go(func() { e.build(b.ctx, name) })
	}
	return b.running[name]
}

// build runs on every node that knows of the work. One does it, and the others wait to take over.
func (e *Engine) build(ctx context.Context, name catalog.Name) {
	for pause := firstBuildPause; !e.endBuild(ctx, name); {
		err := contain.Panic(func() error {
			held, unlock, err := e.node.Lock(ctx, "build "+name.Database+"."+name.Object)
			if err != nil {
				return err
			}
			defer unlock()
			return e.rows.Build(held, name.Database, name.Object)
		})
		if err == nil || ctx.Err() != nil {
			continue
		}
		e.log.Error("building an index or view failed", "keyspace", name.Database, "table", name.Object, "error", err, "retry", pause)
		_ = upkeep.Sleep(ctx, pause) // endBuild sees an end
		pause = min(2*pause, longestBuildPause)
	}
}

// endBuild decides under the lock, so that an index that is published meanwhile either is seen
// here or starts a build of its own.
func (e *Engine) endBuild(ctx context.Context, name catalog.Name) bool {
	b := &e.builds
	b.mu.Lock()
	defer b.mu.Unlock()
	if entry := e.catalog.Get(name); ctx.Err() == nil && entry != nil && unfinished(entry.Value.Table) {
		return false
	}
	close(b.running[name])
	delete(b.running, name)
	return true
}

func awaitBriefly(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(buildPatience):
	case <-ctx.Done():
	}
}

// AwaitBuilds waits for the indexes and views that are being built.
func (e *Engine) AwaitBuilds(ctx context.Context) error {
	e.builds.mu.Lock()
	running := slices.Collect(maps.Values(e.builds.running))
	e.builds.mu.Unlock()
	for _, done := range running {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// AwaitBuilt waits until a table has nothing left to build, and syncs.
func (e *Engine) AwaitBuilt(ctx context.Context, table *schema.Table) error {
	select {
	case <-e.startBuild(nameOf(table)):
		return cmp.Or(e.builds.ctx.Err(), e.store.Sync(ctx))
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Refusal returns, once, the duplicate for which this node dropped a unique index that it was building, or nil.
func (e *Engine) Refusal(index *schema.Index) *rows.DuplicateError {
	e.builds.mu.Lock()
	defer e.builds.mu.Unlock()
	defer delete(e.builds.refusals, index.Space)
	return e.builds.refusals[index.Space]
}
