package structure

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// pollPeriod is how soon a waiter learns of another node's write.
const pollPeriod = 25 * time.Millisecond

// Waiter is a client that is blocked until one of some keys has something for it. Whoever changes such
// a key serves its waiters, oldest first, before doing anything else.
type Waiter struct {
	// Kind is what the keys must hold. A stream's waiters are also tried when it is deleted.
	Kind Kind
	Keys [][]byte
	// NeedsKey says that the deletion of a key ends the wait.
	NeedsKey bool
	// Scope is what Try locks.
	Scope Scope
	// Try does the client's command in another goroutine's transaction, and reports whether it is
	// answered. It may be called again after that, if the transaction is run again.
	Try func(*Tx) bool

	db     int
	ticket uint64
	done   chan struct{}
	mu     sync.Mutex // held while it is tried
	ended  bool
	err    error
}

// queues are the waiters on one key, by kind and in the order of their tickets.
type queues struct {
	byKind [StreamKind + 1][]*Waiter
	polled kv.Version // the root as it was when other nodes' writes were last looked for
}

// Await has the commit queue a waiter on keys of the present database, which are in the scope.
// The waiter must then be ended with [Engine.Release].
func (t *Tx) Await(w *Waiter) {
	w.Keys, w.Scope.Keys = cloneKeys(w.Keys), cloneKeys(w.Scope.Keys)
	w.db, w.done, t.waiter = t.DB, make(chan struct{}), w
}

// Done is closed once the waiter has been served, or serving it has failed.
func (w *Waiter) Done() <-chan struct{} { return w.done }

// Release takes a waiter out of its queues, and reports whether it had been served and how that ended.
func (e *Engine) Release(w *Waiter) (served bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if served = w.ended; !served {
		e.interest.dequeue(w)
	}
	return served, w.err
}

func (in *interest) enqueue(w *Waiter) {
	if in.queues == nil {
		in.queues = map[keyRef]*queues{}
	}
	in.tickets++
	w.ticket = in.tickets
	for _, name := range w.Keys {
		ref := keyRef{w.db, string(name)}
		if in.queues[ref] == nil {
			in.queues[ref] = new(queues)
		}
		q := in.queues[ref]
		if queue := q.byKind[w.Kind]; len(queue) == 0 || queue[len(queue)-1] != w {
			q.byKind[w.Kind], q.polled = append(queue, w), kv.Buffered // which no root has
		}
	}
	in.awaited.Store(int64(len(in.queues)))
}

func placeOf(queue []*Waiter, ticket uint64) (int, bool) {
	return slices.BinarySearchFunc(queue, ticket, func(w *Waiter, ticket uint64) int { return cmp.Compare(w.ticket, ticket) })
}

// dequeue needs the waiter's lock.
func (in *interest) dequeue(w *Waiter) {
	in.mu.Lock()
	defer in.mu.Unlock()
	w.ended = true
	for _, name := range w.Keys {
		ref := keyRef{w.db, string(name)}
		q := in.queues[ref]
		if q == nil {
			continue
		}
		if at, found := placeOf(q.byKind[w.Kind], w.ticket); found {
			q.byKind[w.Kind] = slices.Delete(q.byKind[w.Kind], at, at+1)
		}
		if !slices.ContainsFunc(q.byKind[:], func(queue []*Waiter) bool { return len(queue) > 0 }) {
			delete(in.queues, ref)
		}
	}
	in.awaited.Store(int64(len(in.queues)))
}

// after returns the oldest waiter on a key whose ticket is above the given one, or nil.
func (in *interest) after(ref keyRef, kind Kind, ticket uint64) *Waiter {
	in.mu.Lock()
	defer in.mu.Unlock()
	if q := in.queues[ref]; q != nil {
		if at, _ := placeOf(q.byKind[kind], ticket+1); at < len(q.byKind[kind]) {
			return q.byKind[kind][at]
		}
	}
	return nil
}

// Awaited counts the keys that have waiters.
func (e *Engine) Awaited() int64 { return e.interest.awaited.Load() }

// AwaitedToStay counts the keys whose deletion would end a wait.
func (e *Engine) AwaitedToStay() (keys int64) {
	e.interest.mu.Lock()
	defer e.interest.mu.Unlock()
	for _, q := range e.interest.queues {
		if slices.ContainsFunc(q.byKind[StreamKind], func(w *Waiter) bool { return w.NeedsKey }) {
			keys++
		}
	}
	return keys
}

func (t *Tx) noteReady(o *object) {
	in := &t.engine.interest
	if in.awaited.Load() == 0 {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.queues[keyRef{o.view.number, string(o.name())}] != nil {
		t.ready = append(t.ready, keyRef{o.view.number, string(o.name())})
	}
}

func (t *Tx) noteAllReady(db int) {
	in := &t.engine.interest
	in.mu.Lock()
	defer in.mu.Unlock()
	for ref := range in.queues {
		if ref.db == db {
			t.ready = append(t.ready, ref)
		}
	}
}

// Claimed reports whether older waiters are still to be served from a key that is not empty, so that a
// client which is willing to wait must queue behind them.
func (t *Tx) Claimed(name []byte) bool {
	in, o := &t.engine.interest, t.load(name)
	if in.awaited.Load() == 0 || in.after(keyRef{t.DB, string(name)}, o.kind, 0) == nil {
		return false
	}
	t.noteReady(o)
	return true
}

// HasWaiters reports whether the transaction has changed a key that clients are waiting for.
func (t *Tx) HasWaiters() bool { return len(t.ready) > 0 }

// ServeWaiters serves the clients that the last commits may have unblocked, and those that they unblock in turn.
func (t *Tx) ServeWaiters() {
	db := t.DB
	for len(t.ready) > 0 {
		ref := t.ready[0]
		t.ready, t.DB = t.ready[1:], ref.db
		for _, kind := range [...]Kind{ListKind, SortedSetKind, StreamKind} {
			w := t.engine.interest.after(ref, kind, 0)
			for w != nil && t.serve(w, ref) {
				w = t.engine.interest.after(ref, kind, w.ticket)
			}
		}
	}
	t.DB, t.ready = db, nil
}

// serve reports whether the key may have something for the next waiter.
func (t *Tx) serve(w *Waiter, ref keyRef) (more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return true
	}
	var served bool
	err := t.retry(w.Scope, func() {
		o := t.load([]byte(ref.name))
		usable := func() bool { return o.kind == w.Kind || w.Kind == StreamKind }
		served = usable() && w.Try(t)
		more = usable()
	})
	if served || err != nil {
		w.err = err
		t.engine.interest.dequeue(w)
		close(w.done)
	}
	return more || err != nil
}

// pollAwaited serves the waiters on keys that have changed since it last looked, wherever that happened.
func (e *Engine) pollAwaited(ctx context.Context) error {
	in, d := &e.interest, e.current.Load()
	if in.awaited.Load() == 0 {
		return nil
	}
	var refs []keyRef
	var keys []kv.Key
	in.mu.Lock()
	for ref := range in.queues {
		name := []byte(ref.name)
		refs, keys = append(refs, ref), append(keys, d.Databases[ref.db].key(appendRootKey(nil, positionOf(name), name)))
	}
	in.mu.Unlock()
	items, err := e.store.MultiGet(ctx, slices.DeleteFunc(slices.Clone(keys), func(key kv.Key) bool { return key.Space == 0 }), nil)
	if err != nil {
		return err
	}
	t := e.NewTx()
	in.mu.Lock()
	for i, ref := range refs {
		version := kv.Absent
		if keys[i].Space != 0 {
			version, items = items[0].Version, items[1:]
		}
		if q := in.queues[ref]; q != nil && q.polled != version {
			q.polled, t.ready = version, append(t.ready, ref)
		}
	}
	in.mu.Unlock()
	t.ServeWaiters()
	return nil
}
