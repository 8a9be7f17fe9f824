// Package structure is Redis's data model: numbered databases of strings, lists, sets, sorted sets,
// hashes and streams.
//   - Everything happens in a [Tx], which buffers its writes and commits them together.
//   - A key has one root record. A small value lies in it. A large one's members are keys of their
//     own under a random id, and every change to them rewrites the root.
//   - In one process, a transaction's locks make it serializable. Between nodes, its commit requires
//     every root that it read to be unchanged, so its function may have to run again.
//   - A [kv.Joint] holds no lock until it commits. It requires every root that it changed to be as it read it.
//   - Messages and events are published, and blocked clients served, only after a commit.
//   - The layout of keys and values is in docs/format/structures.md.
package structure

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure/pubsub"
	"github.com/steledb/stele/internal/usage"
)

// Databases is how many databases there are, numbered from 0.
const Databases = 16

// model is the name in the catalog.
const model = "structure"

// The ways in which an operation fails, beside those of package kv.
var (
	// ErrWrongType means that a key holds another kind of value.
	ErrWrongType = errors.New("the key holds another kind of value")
	// ErrDamaged means that what is stored contradicts itself.
	ErrDamaged = errors.New("a stored value is damaged")
)

// Options configures an engine.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// Usage, if set, is told of sampled requests.
	Usage *usage.Recorder
}

// Engine is the databases of one store. It is safe for concurrent use.
type Engine struct {
	// Hub has this process's subscribers.
	Hub pubsub.Hub
	// Expired counts the keys that this process has found expired and deleted.
	Expired atomic.Int64

	store   kv.Store
	node    *cluster.Node // nil if the store is this process's alone
	catalog *catalog.Catalog[*definition]
	mail    *cluster.Mail
	log     *slog.Logger
	now     func() time.Time
	usage   *usage.Recorder
	// current is the catalog's definition, for readers that need no lease.
	current atomic.Pointer[definition]

	gate     sync.RWMutex // held alone by a transaction that does not name its keys
	stripes  [stripeCount]sync.Mutex
	interest interest

	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// definition is all that the catalog holds of this model. It is absent until the first write.
type definition struct {
	Databases [Databases]place  `json:"databases"`
	Events    Events            `json:"events,omitempty"`
	Libraries map[string][]byte `json:"libraries,omitempty"`
}

// place says where a database's keys lie. It is zero for one that has not been written to since its flush.
type place struct {
	Space kv.Space `json:"space,omitempty"`
	Token kv.Token `json:"token,omitempty"`
}

func (p place) key(bytes []byte) kv.Key { return kv.Key{Space: p.Space, Token: p.Token, Bytes: bytes} }

var (
	definitionName = catalog.Name{Object: "databases"}
	noDefinition   = new(definition)
)

type codec struct{}

func (codec) Encode(d *definition) []byte {
	encoded, _ := json.Marshal(d) // numbers, strings and bytes always encode
	return encoded
}

func (codec) Decode(_ catalog.Name, encoded []byte) (*definition, error) {
	d, decoder := new(definition), json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields() // a newer version's must not be dropped by the next edit
	return d, decoder.Decode(d)
}

func (codec) Spaces(d *definition) (spaces []kv.Space) {
	for _, p := range d.Databases {
		if p.Space != 0 {
			spaces = append(spaces, p.Space)
		}
	}
	return spaces
}

// Open starts the engine and its background work. Ctx bounds only the start.
func Open(ctx context.Context, store kv.Store, options Options) (*Engine, error) {
	e := &Engine{store: store, node: cluster.Of(store), now: options.Now, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	if e.usage = options.Usage; e.now == nil {
		e.now = time.Now
	}
	var err error
	if e.catalog, err = catalog.Open[*definition](ctx, store, model, codec{}, e.log); err != nil {
		return nil, err
	}
	e.catalog.Listen(catalog.Listener[*definition]{After: func([]catalog.Name) { e.followCatalog() }})
	e.catalog.BetweenChanges(e.followCatalog)
	e.mail = e.node.Mail(model, func(message []byte) { e.Hub.Publish(pubsub.Decode(message)) })
	e.ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.lead("expire Redis keys", expiryPeriod, e.expireDue)
	e.lead("reclaim Redis values", garbagePeriod, e.reclaimGarbage)
	if e.node != nil {
		e.background.Go(func() { e.mail.Run(e.ctx) })
		e.background.Go(func() { e.repeat(e.ctx, "look for other nodes' pushes", pollPeriod, e.pollAwaited) })
	}
	return e, nil
}

func (e *Engine) followCatalog() { e.current.Store(valueOf(e.catalog.Get(definitionName))) }

func valueOf(entry *catalog.Entry[*definition]) *definition {
	if entry == nil {
		return noDefinition
	}
	return entry.Value
}

// Close stops the background work. It leaves the store open.
func (e *Engine) Close() {
	e.stop()
	e.background.Wait()
	e.catalog.Close()
}

// Sync waits until all that has been committed or read is durable.
func (e *Engine) Sync(ctx context.Context) error { return e.store.Sync(ctx) }

// Now returns the time by which keys expire.
func (e *Engine) Now() time.Time { return e.now() }

// Peek is a read of a string that needs no transaction, and allocates nothing. If it is not
// sure, the key is one that only a transaction can read. The value must not be changed.
func (e *Engine) Peek(db int, name []byte, scratch *[]byte) (value []byte, found, sure bool) {
	d := e.current.Load()
	if d.Events&EventKeyMiss != 0 || !e.node.HasLease() {
		return nil, false, false
	}
	if d.Databases[db].Space == 0 {
		return nil, false, true
	}
	*scratch = appendRootKey((*scratch)[:0], positionOf(name), name)
	item, err := e.store.Get(e.ctx, d.Databases[db].key(*scratch))
	if err != nil {
		return nil, false, false
	}
	var r root
	if item.Exists() && (!r.decode(item.Value) || r.kind != StringKind || r.large || r.expireAt != 0 && r.expireAt < e.now().UnixMilli()) {
		return nil, false, false
	}
	t := e.target(d.Databases[db])
	t.Read(t.SampleRead(1), name)
	return r.body, item.Exists(), true
}
