package catalog

import (
	"context"
	"maps"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// collectPause lets one sync serve many drops, and spaces out the attempts after a failure.
const collectPause = kv.SyncPeriod

func (c *Catalog[T]) wakeCollector() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// collect empties dropped spaces until ctx ends.
func (c *Catalog[T]) collect(ctx context.Context) {
	for {
		if err := c.reclaim(ctx, c.unleasedGarbage()); err != nil && ctx.Err() == nil {
			c.log.Error("reclaiming dropped data failed", "model", c.model, "error", err)
			c.wakeCollector()
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(collectPause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Catalog[T]) unleasedGarbage() map[kv.Space]struct{} {
	c.mu.RLock()
	defer c.mu.RUnlock()
	spaces := maps.Clone(c.garbage)
	for entry := range c.retired {
		entry.removeSpacesFrom(spaces)
	}
	return spaces
}

// reclaim syncs around the deletions, since a crash keeps the order of commits only within a token:
// no key may go before its drop is durable, and no garbage record before its keys have gone.
func (c *Catalog[T]) reclaim(ctx context.Context, spaces map[kv.Space]struct{}) error {
	if len(spaces) == 0 {
		return nil
	}
	if err := c.spareHeldElsewhere(ctx, spaces); err != nil || len(spaces) == 0 {
		return err
	}
	if err := c.store.Sync(ctx); err != nil {
		return err
	}
	var batch kv.Batch
	for space := range spaces {
		if err := c.store.Reclaim(ctx, kv.Whole(space)); err != nil {
			return err
		}
		batch.Delete(garbageKey(c.model, space))
	}
	if err := c.store.Sync(ctx); err != nil {
		return err
	}
	if _, err := c.store.Commit(ctx, &batch); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for space := range spaces {
		delete(c.garbage, space)
	}
	return nil
}
