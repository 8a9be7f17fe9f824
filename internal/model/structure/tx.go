package structure

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure/pubsub"
)

const (
	// maxContention is how long a transaction goes on losing to other nodes before it gives up.
	maxContention = 30 * time.Second
	maxBackoff    = 50 * time.Millisecond
	// arenaBytes is the size of the blocks from which a transaction cuts its keys and values.
	arenaBytes = 16 << 10
	// maxCutBytes is the longest that a large transaction cuts from them.
	maxCutBytes = 64
	// maxKeptObjects keeps one huge transaction from pinning its working memory.
	maxKeptObjects = 256
)

// errOutOfScope means that a key was used without its lock. [Tx.Run] starts again, alone.
var errOutOfScope = errors.New("a key is outside the transaction's scope")

// Tx is a transaction, which may be used again once it has ended. It is not safe for concurrent use.
//
// A failure of the store is kept, and returned by Commit. From then on every key reads as absent,
// so callers check [Tx.Err] only in loops that would not otherwise end. Bytes that it returns must
// not be changed, and last until it ends; those of an iteration last for one step. It copies what it is given.
type Tx struct {
	// DB is the database that names refer to. It may be changed at any time.
	DB int

	engine *Engine
	ctx    context.Context
	from   kv.Reader // the store, unless the transaction is detached
	open   bool
	alone  bool
	held   stripeSet
	err    error
	now    int64 // 0 until it is asked for

	lease   *catalog.Entry[*definition]
	leased  *definition
	defined *definition // leased, or a copy with this transaction's edits
	views   [Databases]*view
	first   view       // saves most transactions an allocation
	dropped []kv.Space // by flushes

	objects []*object // in use up to its length, and spare beyond
	index   map[uint64]*object
	reads   int // of the store
	weight  int // of the changed roots
	buffer  kv.Buffer
	batch   kv.Batch
	arena   []byte
	scratch []byte
	hints   []kv.Key

	messages     []pubsub.Message
	messageBytes int
	expired      int64
	waiter       *Waiter  // to be queued by the commit
	ready        []keyRef // the keys whose waiters the commit may let go on
}

// view is a database as a transaction sees it.
type view struct {
	place
	number  int
	dropped bool
	// What the transaction adds to the database's counts, and the stripe whose record takes it.
	Counts
	stripe uint16
}

// NewTx returns a transaction that has not begun.
func (e *Engine) NewTx() *Tx { return &Tx{engine: e, ctx: e.ctx, from: e.store} }

// Begin waits for the locks of a scope. The caller must end the transaction with Commit or Rollback.
func (t *Tx) Begin(scope Scope) {
	e := t.engine
	err := e.node.AwaitLease(t.ctx)
	t.lock(scope)
	t.open, t.err, t.lease = true, err, e.catalog.Lease(definitionName)
	t.leased = valueOf(t.lease)
	t.defined = t.leased
	t.prefetch(scope.Keys)
}

// Run calls do in a transaction and commits it, again and again if other nodes get in first.
func (t *Tx) Run(scope Scope, do func()) error {
	err := t.retry(scope, do)
	t.ServeWaiters()
	return err
}

func (t *Tx) retry(scope Scope, do func()) error {
	defer t.Rollback() // after a panic
	var began time.Time
	for attempt, db := 0, t.DB; ; attempt++ {
		t.Begin(scope)
		do()
		switch err := t.Commit(); {
		case errors.Is(err, errOutOfScope):
			scope.Alone = true
		case !errors.Is(err, kv.ErrConflict):
			return err
		case began.IsZero():
			began = time.Now()
		case time.Since(began) > maxContention:
			return fmt.Errorf("%w: other nodes keep changing these keys", kv.ErrRetryable)
		default:
			time.Sleep(rand.N(min(time.Duration(attempt)*time.Millisecond, maxBackoff)))
		}
		t.DB = db
	}
}

// Open reports whether the transaction has begun and not ended.
func (t *Tx) Open() bool { return t.open }

// Err returns the failure that will keep the transaction from committing.
func (t *Tx) Err() error { return t.err }

// Fail makes Commit return err, unless something has failed already, and write nothing.
func (t *Tx) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Now returns the time in milliseconds since 1970. It stands still until the transaction ends.
func (t *Tx) Now() int64 {
	if t.now == 0 {
		t.now = t.engine.now().UnixMilli()
	}
	return t.now
}

// Size returns about how many bytes the transaction would commit and publish.
func (t *Tx) Size() int { return t.weight + t.buffer.Size() + t.messageBytes }

func (t *Tx) checkSize() {
	if t.Size() > kv.MaxBatchBytes {
		t.Fail(kv.ErrTooLarge)
	}
}

// Rollback ends the transaction, if it is open, and drops what it did.
func (t *Tx) Rollback() {
	if t.open {
		t.release()
		t.reset()
	}
}

// release lets other transactions have the keys. What this one read and staged lasts until [Tx.reset].
func (t *Tx) release() {
	if t.open = false; t.lease != nil {
		t.lease.Release()
	}
	t.unlock()
}

func (t *Tx) reset() {
	if len(t.objects) > maxKeptObjects || len(t.batch.Writes) > 4*maxKeptObjects {
		t.objects, t.index, t.batch = nil, nil, kv.Batch{}
	}
	for _, o := range t.objects {
		*o = object{}
	}
	if len(t.index) > 0 {
		clear(t.index)
	}
	if cap(t.scratch) > arenaBytes {
		t.scratch = nil
	}
	t.buffer.Reset()
	t.batch.Reset()
	t.objects, t.arena, t.views = t.objects[:0], t.arena[:0], [Databases]*view{}
	t.err, t.now, t.lease, t.first, t.dropped = nil, 0, nil, view{}, nil
	t.reads, t.weight, t.messages, t.messageBytes, t.expired, t.waiter = 0, 0, nil, 0, 0, nil
}

// Shed drops the working memory of a transaction that has ended.
func (t *Tx) Shed() {
	t.objects, t.index, t.batch, t.buffer, t.arena, t.scratch, t.hints = nil, nil, kv.Batch{}, kv.Buffer{}, nil, nil, nil
}

// alloc returns an empty slice with room for n bytes, which lasts until the transaction ends.
func (t *Tx) alloc(n int) []byte {
	// In a large transaction, one live key would pin a block full of nodes that have since been replaced.
	if n > arenaBytes/2 || n > maxCutBytes && t.buffer.Size() > 4*arenaBytes {
		return make([]byte, 0, n)
	}
	if len(t.arena)+n > cap(t.arena) {
		// It starts small, since every connection has one.
		t.arena = make([]byte, 0, min(max(4*cap(t.arena), 4*n), arenaBytes))
	}
	start := len(t.arena)
	t.arena = t.arena[:start+n]
	return t.arena[start : start : start+n]
}

func (t *Tx) clone(b []byte) []byte { return append(t.alloc(len(b)), b...) }

func (t *Tx) view(db int) *view {
	if t.views[db] == nil {
		v := &t.first
		if t.views != [Databases]*view{} {
			v = new(view)
		}
		v.place, v.number = t.defined.Databases[db], db
		t.views[db] = v
	}
	return t.views[db]
}

// edit returns a definition that the transaction may change.
func (t *Tx) edit() *definition {
	if t.defined == t.leased {
		t.defined = new(*t.leased)
	}
	return t.defined
}

// settle gives a database a place, if it has none.
func (t *Tx) settle(v *view) {
	if v.Space != 0 || t.err != nil {
		return
	}
	space, err := t.engine.catalog.NewSpace(t.ctx)
	t.Fail(err)
	v.place = place{space, kv.TokenOf(fmt.Appendf(nil, "redis_%d", v.number))}
	t.edit().Databases[v.number] = v.place
}

// read asks the store, and not the buffer.
func (t *Tx) read(key kv.Key) kv.Item {
	if key.Space == 0 || t.err != nil {
		return kv.Item{}
	}
	t.reads++
	item, err := t.from.Get(t.ctx, key)
	if err != nil {
		t.Fail(err)
	}
	return item
}

// scan yields the pairs of a span as the transaction has left them. With fresh, the store has none.
func (t *Tx) scan(span kv.Span, fresh bool, yield func(key, value []byte) bool) {
	if span.Space == 0 || t.err != nil {
		return
	}
	pairs := func(func(kv.Pair, error) bool) {}
	if !fresh {
		t.reads++
		pairs = t.from.Scan(t.ctx, span)
	}
	if t.buffer.Size() > 0 {
		pairs = t.buffer.Overlay(span, pairs, nil)
	}
	for pair, err := range pairs {
		if err != nil {
			t.Fail(err)
		}
		if t.err != nil || !yield(pair.Key.Bytes, pair.Value) {
			return
		}
	}
}

// IsConflict reports whether a failed commit wrote nothing, and is one that [Tx.Run] would try again.
func IsConflict(err error) bool {
	return errors.Is(err, kv.ErrConflict) || errors.Is(err, errOutOfScope)
}
