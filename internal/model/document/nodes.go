package document

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// isShared reports whether other nodes may be using the store.
func (e *Engine) isShared() bool { return e.node != nil }

// AwaitCatalog fails unless this node knows of every finished change to the catalog. Call it before
// a method of [Engine] that lists names: those of [Op] do so themselves.
func (op *Op) AwaitCatalog() error { return op.engine.node.AwaitLease(op.Env.Context) }

// catchUp loads the changes that are still on their way here, such as those of a lock's last holder.
func (op *Op) catchUp() error {
	if !op.engine.isShared() {
		return nil
	}
	_, err := op.engine.catalog.Change(op.Env.Context, func(*catalogEdit) error { return nil })
	return err
}

// adopt readies a definition from another node. Snapshots here are timed by this node's clock, so
// what is new counts from now.
func (e *Engine) adopt(oldEntry, nextEntry *catalog.Entry[*collection]) {
	if oldEntry == nil || nextEntry == nil || !oldEntry.Value.is(nextEntry.Value) {
		for _, entry := range []*catalog.Entry[*collection]{oldEntry, nextEntry} {
			if entry != nil {
				e.removals.note(entry.Value.ns, e.store.Now(), e.now())
			}
		}
		return
	}
	old, next := oldEntry.Value, nextEntry.Value
	if next.idUsage = old.idUsage; !bytes.Equal(next.options, old.options) {
		next.idUsage.sweepDue.Store(0)
	}
	for i := range next.indexes {
		ix := &next.indexes[i]
		was := old.indexIn(ix.Space)
		if was != nil && was.Hidden == ix.Hidden {
			ix.usage = was.usage
		}
		if was != nil && was.state == readable {
			ix.readySince = was.readySince
		} else if ix.state == readable {
			ix.readySince = max(ix.readySince, e.store.Now())
			e.noteIndexReady(next, ix)
		}
	}
}

// adopted keeps another node's change from returning while a commit that it forbids is under way.
func (e *Engine) adopted(names []catalog.Name) {
	if slices.ContainsFunc(names, func(name catalog.Name) bool {
		entry := e.catalog.Get(name)
		return entry == nil || entry.Value.isPaused()
	}) {
		e.awaitCommits()
	}
	e.resumed.fire()
}

// awaitCommits returns once the commits of documents that had begun here have ended.
func (e *Engine) awaitCommits() {
	e.names.Lock()
	defer e.names.Unlock()
}

var errLockLost = errcode.New(errcode.HostUnreachable, "this node lost touch with the others during the operation")

// lock waits until op alone, on any node, has a name. Until unlock, op ends if the node is evicted.
func (op *Op) lock(name string) (unlock func(), err error) {
	if err := op.engine.named.Lock(op.Env.Context, kv.Key{Bytes: []byte(name)}); err != nil {
		return nil, err
	}
	return op.lockOtherNodes(name, op.engine.node.Lock)
}

// tryLock is lock, but fails with [cluster.ErrLocked] where that would wait.
func (op *Op) tryLock(name string) (unlock func(), err error) {
	if !op.engine.named.TryLock(kv.Key{Bytes: []byte(name)}) {
		return nil, cluster.ErrLocked
	}
	return op.lockOtherNodes(name, op.engine.node.TryLock)
}

func (op *Op) lockOtherNodes(name string, take func(context.Context, string) (context.Context, func(), error)) (unlock func(), _ error) {
	outer, key := op.Env.Context, kv.Key{Bytes: []byte(name)}
	defer func() {
		if unlock == nil {
			op.engine.named.Unlock(key)
		}
	}()
	held, giveBack, err := take(outer, modelName+" "+name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(outer)
	detach := context.AfterFunc(held, func() {
		if outer.Err() == nil {
			cancel(errLockLost)
		}
	})
	op.Env.Context = ctx
	return func() {
		detach()
		cancel(nil)
		op.Env.Context = outer
		giveBack()
		op.engine.named.Unlock(key)
	}, nil
}

// whileLocked runs work under a lock, and says why if it was stopped.
func (op *Op) whileLocked(lock func(string) (func(), error), name string, work func() error) error {
	unlock, err := lock(name)
	if err != nil {
		return err
	}
	defer unlock()
	if err = work(); errors.Is(err, context.Canceled) && !errors.Is(err, kv.ErrUnknownOutcome) && op.Env.Check() != nil {
		return op.Env.Check()
	}
	return err
}
