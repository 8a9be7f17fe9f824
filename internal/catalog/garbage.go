package catalog

import (
	"context"
	"maps"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// collectPause lets one sync serve many drops, and spaces out the attempts after a failure.
const collectPause = kv.SyncPeriod

// collect empties dropped spaces until ctx ends.
func (c *Catalog[T]) collect(ctx context.Context) {
	job := upkeep.NewJob(c.log.With("model", c.model).Error, "reclaiming dropped data failed")
	for {
		if job.Run(ctx, func(ctx context.Context) error { return c.reclaim(ctx, c.unleasedGarbage()) }) != nil {
			c.wake.Raise()
		}
		if c.wake.Await(ctx) != nil || upkeep.Sleep(ctx, collectPause) != nil {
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
