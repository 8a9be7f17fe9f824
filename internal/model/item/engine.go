// Package item is memcached's data model: one set of keys, each with a value, flags and an expiry.
//   - An item is one key of the store, under the hash of its own key. Nothing else is written with
//     it, so a plain set reads nothing.
//   - A CAS is the time of the commit that wrote the value, which the store never repeats.
//   - The items lie in the space of the current generation. There is none until the first write,
//     and a flush drops it.
//   - An expired item is absent at once. Its space comes back later.
//   - The stored records are described in docs/format/items.md.
package item

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
	"github.com/steledb/stele/internal/usage"
)

// Errors of [Engine.Apply], beside the store's.
var (
	ErrBadKey   = errors.New("a key must have 1 to 250 bytes")
	ErrTooLarge = errors.New("a value is larger than 1 MiB")
)

// Options configures an [Engine].
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// LimitBytes, if set, is the size beyond which the least recently used items are evicted.
	LimitBytes int64
	// Usage, if set, is told of sampled requests.
	Usage *usage.Recorder

	// manual leaves the background work to a test.
	manual bool
}

// Engine keeps the items of a store. It is safe for concurrent use.
type Engine struct {
	options Options
	store   kv.Store
	node    *cluster.Node
	catalog *catalog.Catalog[generation]
	locks   kv.Locks
	reads   recentReads
	evictor *evictor // nil without a cap
	census  census

	changed    upkeep.Signal // raised if the generation has changed since the sweeper looked
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open starts the model on a store. Ctx bounds only the start.
func Open(ctx context.Context, store kv.Store, options Options) (*Engine, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	definitions, err := catalog.Open(ctx, store, "item", codec{}, options.Logger)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, store: store, node: cluster.Of(store), catalog: definitions, changed: upkeep.NewSignal()}
	definitions.Listen(catalog.Listener[generation]{After: func([]catalog.Name) { e.changed.Raise() }})
	if options.LimitBytes > 0 {
		e.evictor = newEvictor(e)
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	if !options.manual {
		e.background.Go(func() { e.node.Lead(ctx, "expire items", e.sweepWhenDue) })
		if e.evictor != nil {
			e.background.Go(func() { e.evictor.trimWhenDue(ctx) })
			e.background.Go(func() { e.evictor.storeUses(ctx) })
		}
	}
	return e, nil
}

// Close stops the background work. It leaves the store open.
func (e *Engine) Close() {
	e.stop()
	e.background.Wait()
	e.catalog.Close()
}

// Sync waits until all that the caller has written or read is durable.
func (e *Engine) Sync(ctx context.Context) error { return e.store.Sync(ctx) }

func (e *Engine) now() Instant { return Instant(e.options.Now().UnixMilli()) }
