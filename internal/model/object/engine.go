package object

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
	"github.com/steledb/stele/internal/usage"
)

// Options configures an [Engine].
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// Rand names new actors. It must be safe for concurrent use.
	Rand func() uint64
	// Node is the name in [Status] and in preflists.
	Node string
	// Periodic acknowledges a write before it is synced.
	Periodic bool
	// Replica leaves the reaping of tombstones to a ring, and starts no work of the engine's own.
	Replica bool
	Mapper  Mapper
	// Usage, if set, is told of sampled requests.
	Usage *usage.Recorder
}

// Engine keeps the objects of one store. It is safe for concurrent use.
type Engine struct {
	options     Options
	store       kv.Store
	node        *cluster.Node
	catalog     *catalog.Catalog[*record]
	defaultType record
	locks       kv.Locks
	watched     watchList

	buried     upkeep.Signal // raised if a tombstone has been written since the reaper looked
	stop       context.CancelFunc
	background sync.WaitGroup
}

var _ Store = (*Engine)(nil)

// Open starts the model on a store. Ctx bounds only the start.
func Open(ctx context.Context, store kv.Store, options Options) (*Engine, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Node = cmp.Or(options.Node, "riak@127.0.0.1")
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Rand == nil {
		options.Rand = rand.Uint64
	}
	definitions, err := catalog.Open(ctx, store, "object", codec{}, options.Logger)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, store: store, node: cluster.Of(store), catalog: definitions, buried: upkeep.NewSignal()}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	if !options.Replica {
		e.background.Go(func() { e.reapWhenDue(ctx) })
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

// spaces is where the objects and their index entries lie. They are never dropped, so they need no lease.
type spaces struct{ objects, entries kv.Space }

// spaces returns zeros until the first write.
func (e *Engine) spaces(ctx context.Context) (spaces, error) {
	if err := e.node.AwaitLease(ctx); err != nil {
		return spaces{}, err
	} else if entry := e.catalog.Get(spacesName); entry != nil {
		return spaces{entry.Value.Objects, entry.Value.Entries}, nil
	}
	return spaces{}, nil
}

func (e *Engine) spacesToWrite(ctx context.Context) (spaces, error) {
	if entry := e.catalog.Get(spacesName); entry != nil {
		return spaces{entry.Value.Objects, entry.Value.Entries}, entry.AwaitKnown(ctx)
	}
	_, err := e.catalog.Change(ctx, func(edit *catalog.Edit[*record]) (err error) {
		if _, found := edit.Get(spacesName); found {
			return nil
		}
		r := new(record)
		if r.Objects, err = e.catalog.NewSpace(ctx); err == nil {
			r.Entries, err = e.catalog.NewSpace(ctx)
		}
		edit.Put(spacesName, r)
		return err
	})
	if err != nil {
		return spaces{}, err
	}
	return e.spacesToWrite(ctx)
}

func (s spaces) key(id ID) kv.Key {
	name := id.Bytes()
	return kv.Key{Space: s.objects, Token: kv.TokenOf(name), Bytes: name}
}

// Needs checks a request, and returns what it asks of the replicas.
func (e *Engine) Needs(ctx context.Context, id ID, quorums Quorums) (Needs, error) {
	props, err := e.Props(ctx, id.Bucket)
	if err = cmp.Or(err, id.Check()); err != nil {
		return Needs{}, err
	}
	return props.Needs(quorums)
}

// Get implements [Store]. The one copy stands for all n_val, so every quorum is met.
func (e *Engine) Get(ctx context.Context, id ID, quorums Quorums) (State, error) {
	if _, err := e.Needs(ctx, id, quorums); err != nil {
		return State{}, err
	}
	e.SampleRead(id)
	return e.Read(ctx, id)
}

// Write implements [Store].
func (e *Engine) Write(ctx context.Context, id ID, write *Write, quorums Quorums) (State, error) {
	if _, err := e.Needs(ctx, id, quorums); err != nil {
		return State{}, err
	}
	state, err := e.Apply(ctx, 0, id, write)
	if !e.options.Periodic { // a refusal too may rest on a write that is not yet durable
		err = cmp.Or(err, e.store.Sync(context.WithoutCancel(ctx)))
	}
	return state, err
}

// Map implements [Store]. On a ring it maps this replica's copies.
func (e *Engine) Map(ctx context.Context, task MapTask) ([]MapOutput, error) {
	if e.options.Mapper == nil {
		return nil, invalid("this node runs no MapReduce")
	}
	return e.options.Mapper(ctx, task, func(id ID) (Object, error) {
		props, err := e.Props(ctx, id.Bucket)
		if err != nil {
			return Object{}, err
		}
		state, err := e.Read(ctx, id)
		return state.Object(props), err
	})
}

// nominalPartitions is the size of the ring that a lone engine describes, which is Riak's default.
const nominalPartitions = 64

// Preflist implements [Store].
func (e *Engine) Preflist(ctx context.Context, id ID) ([]Placement, error) {
	needs, err := e.Needs(ctx, id, Quorums{})
	list, first := make([]Placement, needs.N), int64(id.Token()/(1<<64/nominalPartitions))
	for i := range list {
		list[i] = Placement{(first + int64(i)) % nominalPartitions, e.options.Node, true}
	}
	return list, err
}

// Status implements [Store].
func (e *Engine) Status() Status {
	return Status{Node: e.options.Node, Members: []string{e.options.Node}, Partitions: nominalPartitions}
}
