package structure

import (
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
)

// keyRef names a key outside a transaction.
type keyRef struct {
	db   int
	name string
}

// interest is the keys that this process's clients watch or wait for.
type interest struct {
	// The sizes of the maps, so that a commit need not take the lock while they are empty.
	watched, awaited atomic.Int64

	mu      sync.Mutex
	watches map[keyRef]map[*Watch]struct{}
	queues  map[keyRef]*queues
	tickets uint64
}

// Watch is the keys that a client's next transaction depends on. The zero value has none.
type Watch struct {
	keys map[keyRef]sighting
	// touched catches a key that this process made and deleted again, which its sighting cannot.
	touched atomic.Bool
}

// sighting tells the values that a key has had apart. It is zero for an absent key.
type sighting struct {
	space   kv.Space
	version kv.Version
}

func (o *object) sighting() sighting {
	if !o.Exists() {
		return sighting{}
	}
	return sighting{o.view.Space, o.version}
}

// Watch adds a key that the transaction has not changed. It takes effect even if the transaction fails.
func (t *Tx) Watch(w *Watch, name []byte) {
	ref := keyRef{t.DB, string(name)}
	if _, known := w.keys[ref]; known {
		return
	}
	o, in := t.load(name), &t.engine.interest
	if w.keys == nil {
		w.keys = map[keyRef]sighting{}
	}
	w.keys[ref] = o.sighting()
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.watches == nil {
		in.watches = map[keyRef]map[*Watch]struct{}{}
	}
	if in.watches[ref] == nil {
		in.watches[ref] = map[*Watch]struct{}{}
	}
	in.watches[ref][w] = struct{}{}
	in.watched.Store(int64(len(in.watches)))
}

// AppendKeys appends the watched keys, which the scope of [Tx.Unchanged] must have.
func (w *Watch) AppendKeys(dst [][]byte) [][]byte {
	for ref := range w.keys {
		dst = append(dst, []byte(ref.name))
	}
	return dst
}

// Len counts the watched keys.
func (w *Watch) Len() int { return len(w.keys) }

// Unchanged reports whether the watched keys are as they were, and makes the commit depend on that.
func (t *Tx) Unchanged(w *Watch) bool {
	defer func(db int) { t.DB = db }(t.DB)
	for ref, seen := range w.keys {
		if t.DB = ref.db; t.load([]byte(ref.name)).sighting() != seen {
			return false
		}
	}
	return !w.touched.Load()
}

// Unwatch empties a watch.
func (e *Engine) Unwatch(w *Watch) {
	if len(w.keys) == 0 {
		return
	}
	in := &e.interest
	in.mu.Lock()
	defer in.mu.Unlock()
	for ref := range w.keys {
		if delete(in.watches[ref], w); len(in.watches[ref]) == 0 {
			delete(in.watches, ref)
		}
	}
	in.watched.Store(int64(len(in.watches)))
	w.keys = nil
	w.touched.Store(false)
}

// committed tells the watches of a commit, and queues its waiter. The transaction still has its locks.
func (in *interest) committed(t *Tx) {
	if in.watched.Load() == 0 && t.waiter == nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, o := range t.objects {
		if o.touched {
			for w := range in.watches[keyRef{o.view.number, string(o.name())}] {
				w.touched.Store(true)
			}
		}
	}
	if t.waiter != nil {
		in.enqueue(t.waiter)
	}
}
