package document

import (
	"maps"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// A snapshot read outside a transaction holds its snapshot for later reads at the same time.
const (
	snapshotLifetime = 5 * time.Minute
	maxSnapshots     = 1024
	// A shared store ends a snapshot after 30 s, and by default lets a node have 8, transactions included.
	sharedSnapshotLifetime = 25 * time.Second
	maxSharedSnapshots     = 4
)

func (e *Engine) snapshotLimits() (lifetime time.Duration, count int) {
	if e.isShared() {
		return sharedSnapshotLifetime, maxSharedSnapshots
	}
	return snapshotLifetime, maxSnapshots
}

type snapshotTable struct {
	mu   sync.Mutex
	held map[kv.Time]*heldSnapshot
}

type heldSnapshot struct {
	kv.Snapshot
	taken time.Time
	// users counts the operations that read it, and the table while it is listed.
	users int
}

// ReadAt makes op read the data as it was at a cluster time, or now if that is 0, and returns
// the time. The store keeps no history, so an earlier time can be read only if an earlier
// ReadAt returned it. Call release when op and its cursor are finished.
func (op *Op) ReadAt(clusterTime uint64) (at uint64, release func(), err error) {
	e, t := op.engine, &op.engine.snapshots
	t.mu.Lock()
	defer t.mu.Unlock()
	wanted, now := kv.Time(clusterTime), e.store.Now()
	if wanted == 0 {
		wanted = now
	}
	s := t.held[wanted]
	if s == nil {
		if wanted > now && !e.isShared() { // another node's clock may be ahead
			return 0, nil, errcode.New(errcode.InvalidOptions, "readConcern atClusterTime must not be after the current cluster time")
		}
		if wanted != now {
			return 0, nil, errcode.New(errcode.SnapshotTooOld, "this node holds no snapshot at that cluster time")
		}
		snapshot, err := e.store.Snapshot(op.Env.Context)
		if err != nil {
			return 0, nil, err
		}
		s = &heldSnapshot{Snapshot: snapshot, taken: e.now(), users: 1}
		_, limit := e.snapshotLimits()
		t.add(wanted, s, limit)
	}
	s.users++
	op.reader, op.readAt = s, wanted
	return uint64(wanted), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		s.release()
	}, nil
}

func (t *snapshotTable) add(at kv.Time, s *heldSnapshot, limit int) {
	if t.held == nil {
		t.held = map[kv.Time]*heldSnapshot{}
	}
	if len(t.held) >= limit {
		oldest := at
		for other := range t.held {
			oldest = min(oldest, other)
		}
		t.held[oldest].release()
		delete(t.held, oldest)
	}
	t.held[at] = s
}

func (t *snapshotTable) closeOlder(cutoff time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for at, s := range t.held {
		if s.taken.Before(cutoff) {
			s.release()
			delete(t.held, at)
		}
	}
}

func (s *heldSnapshot) release() {
	if s.users--; s.users == 0 {
		s.Close()
	}
}

// removalTable has the names that were lately dropped or renamed. The catalog no longer says what
// an earlier snapshot holds under them.
type removalTable struct {
	mu    sync.RWMutex
	names map[Namespace]removal
}

type removal struct {
	// at is no earlier than its commit.
	at    kv.Time
	noted time.Time
}

func (t *removalTable) note(ns Namespace, at kv.Time, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.names == nil {
		t.names = map[Namespace]removal{}
	}
	t.names[ns.clone()] = removal{at, now}
}

func (t *removalTable) after(ns Namespace, at kv.Time) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.names[ns].at > at
}

func (t *removalTable) forgetOlder(cutoff time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.names, func(_ Namespace, r removal) bool { return r.noted.Before(cutoff) })
}
