package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/steledb/stele/internal/courtesy"
	"github.com/steledb/stele/internal/upkeep"
)

// Lease returns the current version of a definition, or nil. The caller must Release it.
func (c *Catalog[T]) Lease(name Name) *Entry[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry := c.databases[name.Database][name.Object]
	if entry != nil {
		entry.holds.Add(1)
	}
	return entry
}

// Release ends a lease. Any goroutine may call it, once for each lease.
func (e *Entry[T]) Release() {
	if e.holds.Add(-1) > 0 {
		return
	}
	c := e.catalog
	c.mu.Lock()
	delete(c.retired, e)
	c.mu.Unlock()
	close(e.released)
	c.wake.Raise()
}

// OutlastCommit keeps a leased entry leased for as long as a commit made from it, whose outcome is
// unknown, may still land. A backfill that went ahead could miss what that commit writes.
func (e *Entry[T]) OutlastCommit() {
	c := e.catalog
	if c.node == nil {
		return
	}
	e.holds.Add(1)
	time.AfterFunc(c.node.LongestCommit(), e.Release)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lateUntil = time.Now().Add(c.node.LongestCommit())
}

// AwaitLateCommits waits until none of the commits that nodes have given up on, or died in, can
// still land. It is for work that has stopped the writers, and so cannot wait for their leases.
func (c *Catalog[T]) AwaitLateCommits(ctx context.Context) error {
	c.mu.RLock()
	seen, lateUntil := c.seen, c.lateUntil
	c.mu.RUnlock()
	if err := upkeep.Sleep(ctx, time.Until(lateUntil)); err != nil {
		return err
	}
	return c.node.AwaitLanded(ctx, c.model, seen)
}

// AwaitOlder waits until no version of a name before the current one is leased, or no version at
// all if the name is deleted. The caller must not hold such a lease itself.
func (c *Catalog[T]) AwaitOlder(ctx context.Context, name Name) error {
	var older []*Entry[T]
	c.mu.RLock()
	seen := c.seen
	for entry := range c.retired {
		if entry.Name == name {
			older = append(older, entry)
		}
	}
	c.mu.RUnlock()
	if len(older) > 0 {
		defer courtesy.Hurry()() // a scan may have one of the leases
	}
	for _, entry := range older {
		select {
		case <-entry.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.node.AwaitReleased(ctx, c.model, seen, func(held []string) bool { return slices.Contains(held, nameLabel(name)) })
}
