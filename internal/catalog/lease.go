package catalog

import (
	"context"
	"slices"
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
	c.wakeCollector()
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
	for _, entry := range older {
		select {
		case <-entry.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.node.AwaitReleased(ctx, c.model, seen, func(held []string) bool { return slices.Contains(held, nameLabel(name)) })
}
