package catalog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// On a store that several nodes share, every change also replaces its model's news: the change's
// number, and the keys of the definitions that it edited.

// Listener hears of the changes that other nodes make. Neither function may call [Catalog.Change].
type Listener[T any] struct {
	// Before, if set, may finish a new entry's Value before anything can use it. Old is nil for a
	// new name, and next for a deletion.
	Before func(old, next *Entry[T])
	// After, if set, is called once the entries are current, and before the other node's Change returns.
	After func(names []Name)
}

// Listen sets the listener. Whatever changed before it returned is in the catalog by then.
func (c *Catalog[T]) Listen(listener Listener[T]) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.listener = listener
}

// BetweenChanges calls do while nothing changes, once [Edit.Published] or [Listener.After] has been
// told of all that did.
func (c *Catalog[T]) BetweenChanges(do func()) {
	c.changing.Lock()
	defer c.changing.Unlock()
	do()
}

func encodeNews[T any](number uint64, model string, edits map[Name]*Entry[T]) []byte {
	news := binary.BigEndian.AppendUint64(nil, number)
	for name := range edits {
		news = frame.Bytes(news, definitionKey(model, name).Bytes)
	}
	return news
}

func decodeNews(item kv.Item) (number uint64, keys []kv.Key, err error) {
	if !item.Exists() {
		return 0, nil, nil
	}
	if len(item.Value) < 8 {
		return 0, nil, errDamaged
	}
	for rest := item.Value[8:]; len(rest) > 0; {
		key, after, ok := frame.Cut(rest)
		if !ok {
			return 0, nil, errDamaged
		}
		keys, rest = append(keys, kv.Key{Space: definitionSpace, Bytes: key}), after
	}
	return binary.BigEndian.Uint64(item.Value), keys, nil
}

// changeEverywhere waits for the other nodes even when the change fails or does nothing: its caller
// may go on to rely on one that it has just loaded.
func (c *Catalog[T]) changeEverywhere(ctx context.Context, change func(*Edit[T]) error) (kv.Time, error) {
	held, unlock, err := c.node.Lock(ctx, "change "+c.model)
	if err != nil {
		return 0, err
	}
	var at kv.Time
	var seen uint64
	func() {
		defer unlock()
		c.changing.Lock()
		defer c.changing.Unlock()
		var last kv.Item
		if last, err = c.catchUp(held, c.store); err == nil {
			at, err = c.commit(held, change, &last)
		}
		seen = c.seen
	}()
	if waitErr := c.awaitKnown(ctx, seen); err == nil && waitErr != nil {
		return 0, errors.Join(fmt.Errorf("%w: not every node has the change yet", kv.ErrUnknownOutcome), ctx.Err())
	}
	return at, err
}

func numberEntries[T any](edits map[Name]*Entry[T], change uint64) {
	for _, entry := range edits {
		if entry != nil {
			entry.change = change
		}
	}
}

// AwaitKnown waits until every live node has this version or a later one. A version is current on
// some nodes before the change that made it returns, and what is written under it until then the
// others could miss.
func (e *Entry[T]) AwaitKnown(ctx context.Context) error { return e.catalog.awaitKnown(ctx, e.change) }

func (c *Catalog[T]) awaitKnown(ctx context.Context, change uint64) error {
	if change <= c.known.Load() {
		return nil
	}
	err := c.node.AwaitSeen(ctx, c.model, change)
	for known := c.known.Load(); err == nil && known < change; known = c.known.Load() {
		c.known.CompareAndSwap(known, change)
	}
	return err
}

// catchUp loads the other nodes' changes, with c.changing held, and returns the news that it reached.
func (c *Catalog[T]) catchUp(ctx context.Context, from kv.Reader) (kv.Item, error) {
	news, err := from.Get(ctx, cluster.TopicKey(c.model))
	for err == nil {
		var number uint64
		var keys []kv.Key
		if number, keys, err = decodeNews(news); err != nil || number == c.seen && c.loaded {
			break
		}
		var records map[Name][]byte
		if number == c.seen+1 && c.loaded {
			records, err = someRecords(ctx, from, keys)
		} else {
			records, err = c.allRecords(ctx, from)
		}
		if err != nil {
			break
		}
		var garbage map[kv.Space]struct{}
		if garbage, err = c.storedGarbage(ctx, from); err != nil {
			break
		}
		// The reads were of one state of the catalog only if the news has not changed since.
		before := news.Version
		if news, err = from.Get(ctx, cluster.TopicKey(c.model)); err == nil && news.Version == before {
			err = c.adopt(records, garbage, number)
		}
	}
	return news, err
}

func someRecords(ctx context.Context, from kv.Reader, keys []kv.Key) (map[Name][]byte, error) {
	items, err := from.MultiGet(ctx, keys, nil)
	records := map[Name][]byte{}
	for i, item := range items {
		records[nameOf(keys[i])] = item.Value
	}
	return records, err
}

func (c *Catalog[T]) adopt(records map[Name][]byte, garbage map[kv.Space]struct{}, number uint64) error {
	edits, err := c.editsTo(records)
	if err != nil {
		return err
	}
	numberEntries(edits, number)
	var names []Name
	for name, entry := range edits {
		if names = append(names, name); c.listener.Before != nil {
			c.listener.Before(c.Get(name), entry)
		}
	}
	c.mu.Lock()
	clear(c.garbage) // another node may have reclaimed some
	c.mu.Unlock()
	c.publish(edits, garbage, c.seen)
	if c.listener.After != nil {
		c.listener.After(names)
	}
	c.publish(nil, nil, number)
	c.loaded = true
	c.wake.Raise()
	return nil
}

// follower is the catalog as its node sees it.
type follower[T any] struct{ *Catalog[T] }

func (f follower[T]) CatchUp(ctx context.Context, from kv.Reader) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	_, err := f.catchUp(ctx, from)
	return err
}

func (f follower[T]) Progress() cluster.Progress {
	f.mu.RLock()
	defer f.mu.RUnlock()
	progress := cluster.Progress{Seen: f.seen, Late: time.Now().Before(f.lateUntil)}
	for entry := range f.retired {
		progress.Held = append(progress.Held, nameLabel(entry.Name))
		for _, space := range entry.spaces {
			progress.Held = append(progress.Held, fmt.Sprint(space))
		}
	}
	slices.Sort(progress.Held)
	progress.Held = slices.Compact(progress.Held)
	return progress
}

func nameLabel(name Name) string { return fmt.Sprintf("%q.%q", name.Database, name.Object) }

// spareHeldElsewhere takes out the spaces that another node may still use, to be tried again later.
func (c *Catalog[T]) spareHeldElsewhere(ctx context.Context, spaces map[kv.Space]struct{}) error {
	seen := follower[T]{c}.Progress().Seen
	return c.node.AwaitReleased(ctx, c.model, seen, func(held []string) bool {
		for space := range spaces {
			if slices.Contains(held, fmt.Sprint(space)) {
				delete(spaces, space)
				c.wake.Raise()
			}
		}
		return false
	})
}
