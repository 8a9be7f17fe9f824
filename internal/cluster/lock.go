package cluster

import (
	"context"
	"errors"

	"github.com/steledb/stele/internal/kv"
)

// Lock waits until no other node or goroutine holds a name. The context that it returns ends if the
// node is evicted, after which another may take the lock: work that must not overlap still needs
// preconditions. On a nil node it returns at once, and excludes nobody.
func (n *Node) Lock(ctx context.Context, name string) (held context.Context, unlock func(), err error) {
	return n.lock(ctx, name, true)
}

// ErrLocked means that another node or goroutine holds a name.
var ErrLocked = errors.New("the lock is held")

// TryLock is [Node.Lock], but fails with [ErrLocked] where that would wait.
func (n *Node) TryLock(ctx context.Context, name string) (held context.Context, unlock func(), err error) {
	return n.lock(ctx, name, false)
}

func (n *Node) lock(ctx context.Context, name string, wait bool) (held context.Context, unlock func(), err error) {
	if n == nil {
		return ctx, func() {}, nil
	}
	key := recordKey(lockKind, name)
	if wait {
		err = n.holders.Lock(ctx, key)
	} else if !n.holders.TryLock(key) {
		err = ErrLocked
	}
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if unlock == nil {
			n.holders.Unlock(key)
		}
	}()
	term, err := n.claim(ctx, key, wait)
	if err != nil {
		return nil, nil, err
	}
	held, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(term.ctx, cancel)
	return held, func() {
		detach()
		cancel()
		n.giveBack(term, key)
		n.holders.Unlock(key)
	}, nil
}

// claim makes a lock's record this node's. If it fails or panics, it gives back whatever it may have taken.
func (n *Node) claim(ctx context.Context, key kv.Key, wait bool) (under *term, err error) {
	if err := n.locks.Lock(ctx, key); err != nil { // the last holder may still be giving it back
		return nil, err
	}
	under, err = n.currentTerm(), kv.ErrUnknownOutcome // which a panic leaves
	defer func() {
		if errors.Is(err, kv.ErrUnknownOutcome) {
			n.giveBack(under, key)
			err = kv.ErrRetryable // whoever asked has done nothing yet
		} else if err != nil {
			n.locks.Unlock(key)
		}
	}()
	return n.take(ctx, key, wait)
}

func (n *Node) take(ctx context.Context, key kv.Key, wait bool) (*term, error) {
	v, err := n.look(ctx)
	for ; err == nil; v, err = n.next(ctx, v) {
		term, lock := n.currentTerm(), v.records[string(key.Bytes)]
		if owner := string(lock.Value); owner != term.id && v.isLive(owner) {
			if !wait {
				return nil, ErrLocked
			}
			continue
		}
		if _, err := n.Commit(ctx, replacing(key, lock.Version, []byte(term.id))); !errors.Is(err, kv.ErrConflict) {
			return term, err
		}
	}
	return nil, err
}

// giveBack keeps trying in the background, since others would wait for as long as the node lives.
func (n *Node) giveBack(term *term, key kv.Key) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil { // the lock ends with the node
		n.locks.Unlock(key)
		return
	}
	n.background.Go(func() {
		defer n.locks.Unlock(key)
		for term.ctx.Err() == nil {
			lock, err := n.Store.Get(term.ctx, key)
			if err == nil && string(lock.Value) == term.id {
				_, err = n.Store.Commit(term.ctx, replacing(key, lock.Version, nil))
			}
			if err == nil {
				return
			}
			_, _ = n.next(term.ctx, n.currentView()) // an error ends the loop
		}
	})
}

// Lead runs a job on one node at a time, until it returns while the node still has the lock, or
// until ctx ends. The job's context ends when the node loses the lock.
func (n *Node) Lead(ctx context.Context, job string, run func(context.Context)) {
	for ctx.Err() == nil && (n == nil || n.ctx.Err() == nil) {
		held, unlock, err := n.Lock(ctx, job)
		if err != nil {
			if _, err := n.next(ctx, n.currentView()); err != nil {
				return
			}
			continue
		}
		run(held)
		finished := held.Err() == nil
		if unlock(); finished {
			return
		}
	}
}
