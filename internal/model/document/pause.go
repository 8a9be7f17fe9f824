package document

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/steledb/stele/internal/model/document/feed"
)

// Nodes hear of a change one after another, so one that no write may overlap takes two steps. The
// first pauses the collection's writers everywhere, in the name of a lock that the changing
// operation holds. If that lock comes free with the pause still standing, upkeep lifts it.

func (c *collection) isPaused() bool { return len(c.pausedBy) > 0 }

// whilePaused runs work while nothing is committed to some collections, on any node.
func (op *Op) whilePaused(collections []*collection, work func(pause string) error) error {
	pause := "pause " + rand.Text()
	return op.whileLocked(op.lock, pause, func() error {
		defer func() {
			// After a failure here, upkeep tries again.
			_ = op.engine.NewOp(context.WithoutCancel(op.Env.Context)).resume(pause, collections)
		}()
		err := op.editPauses(collections, func(pauses []string) []string { return append(pauses, pause) })
		if err != nil {
			return err
		}
		op.engine.awaitCommits()
		return work(pause)
	})
}

// resume lifts a pause from those of the collections that still have it.
func (op *Op) resume(pause string, collections []*collection) error {
	collections = slices.DeleteFunc(slices.Clone(collections), func(c *collection) bool {
		now := op.engine.currentIn(c)
		return now == nil || !slices.Contains(now.pausedBy, pause)
	})
	defer op.engine.resumed.fire()
	if len(collections) == 0 {
		return nil
	}
	return op.editPauses(collections, func(pauses []string) []string {
		return slices.DeleteFunc(pauses, func(p string) bool { return p == pause })
	})
}

func (op *Op) editPauses(collections []*collection, change func([]string) []string) error {
	return op.changeCatalog(func(edit *catalogEdit) (_ feed.Events, err error) {
		for _, c := range collections {
			if now, _ := edit.Get(c.ns.name()); c.is(now) {
				next := now.edited()
				next.pausedBy = change(slices.Clone(now.pausedBy))
				edit.Put(c.ns.name(), next)
				err = errors.Join(err, next.derive())
			}
		}
		return nil, err
	})
}

// awaitResumed returns once c is not paused, or has lost its name.
func (op *Op) awaitResumed(c *collection) error {
	for {
		changed := op.engine.resumed.next()
		if now := op.engine.currentIn(c); now == nil || !now.isPaused() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(upkeepPeriod):
		case <-op.Env.Context.Done():
			return op.Env.Check()
		}
		if err := op.AwaitCatalog(); err != nil {
			return err
		}
	}
}
