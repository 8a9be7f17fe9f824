package catalog

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
)

// Edit is the catalog as a [Catalog.Change] has left it so far.
type Edit[T any] struct {
	// Batch is committed with the edits. It takes the note, and any other writes.
	Batch *kv.Batch
	// Published, if set, is called once the edits are current here, and before any later change is.
	Published func()

	catalog *Catalog[T]
	edits   map[Name]*Entry[T] // nil for a deletion
}

// Get returns a definition, which the caller must copy before changing it.
func (e *Edit[T]) Get(name Name) (value T, found bool) {
	entry, edited := e.edits[name]
	if !edited {
		entry = e.catalog.Get(name)
	}
	if entry == nil {
		return value, false
	}
	return entry.Value, true
}

// List returns the sorted names in a database.
func (e *Edit[T]) List(database string) []Name {
	var names []Name
	for _, entry := range e.catalog.List(database) {
		if _, edited := e.edits[entry.Name]; !edited {
			names = append(names, entry.Name)
		}
	}
	for name, entry := range e.edits {
		if entry != nil && name.Database == database {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b Name) int { return cmp.Compare(a.Object, b.Object) })
	return names
}

// Put makes or replaces a definition, which must not be changed afterwards.
func (e *Edit[T]) Put(name Name, value T) {
	c := e.catalog
	spaces := c.codec.Spaces(value)
	e.edits[name] = c.newEntry(name, value, encodeRecord(spaces, c.codec.Encode(value)), spaces)
}

// Delete removes a definition, if there is one.
func (e *Edit[T]) Delete(name Name) { e.edits[name] = nil }

// Change runs change once, alone among this catalog's changes, and commits its edits atomically.
// The commit is not synced. It fails with [kv.ErrConflict] if the store's record of an edited name
// is not the one that this catalog knows, or if a condition that change added does not hold.
func (c *Catalog[T]) Change(ctx context.Context, change func(*Edit[T]) error) (kv.Time, error) {
	if c.node != nil {
		return c.changeEverywhere(ctx, change)
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	return c.commit(ctx, change, nil)
}

// commit is a change, with c.changing held. On a shared store, last is the latest change's record.
func (c *Catalog[T]) commit(ctx context.Context, change func(*Edit[T]) error, last *kv.Item) (kv.Time, error) {
	edit := &Edit[T]{Batch: new(kv.Batch), catalog: c, edits: map[Name]*Entry[T]{}}
	if err := change(edit); err != nil {
		return 0, err
	}
	for name, entry := range edit.edits {
		if err := c.write(ctx, edit.Batch, name, entry); err != nil {
			return 0, err
		}
	}
	dropped := edit.droppedSpaces()
	for space := range dropped {
		edit.Batch.Set(garbageKey(c.model, space), nil)
	}
	if edit.Batch.Empty() {
		return c.store.Now(), nil
	}
	seen := c.seen
	if last != nil && len(edit.edits) > 0 {
		seen++
		edit.Batch.Require(cluster.TopicKey(c.model), last.Version)
		edit.Batch.Set(cluster.TopicKey(c.model), encodeNews(seen, c.model, edit.edits))
	}
	at, err := c.store.Commit(ctx, edit.Batch)
	if err != nil {
		return 0, err
	}
	numberEntries(edit.edits, seen)
	if c.publish(edit.edits, dropped, seen); edit.Published != nil {
		edit.Published()
	}
	return at, nil
}

// write adds to a batch the replacement of a name's current record.
func (c *Catalog[T]) write(ctx context.Context, batch *kv.Batch, name Name, entry *Entry[T]) error {
	key := definitionKey(c.model, name)
	stored, err := c.store.Get(ctx, key)
	if err != nil {
		return err
	}
	var known []byte
	if current := c.Get(name); current != nil {
		known = current.record
	}
	if !bytes.Equal(stored.Value, known) {
		return kv.ErrConflict
	}
	batch.Require(key, stored.Version)
	if entry == nil {
		batch.Delete(key)
	} else {
		batch.Set(key, entry.record)
	}
	return nil
}

// droppedSpaces returns the spaces that the edited names had and none of them has now.
func (e *Edit[T]) droppedSpaces() map[kv.Space]struct{} {
	dropped := map[kv.Space]struct{}{}
	for name := range e.edits {
		if old := e.catalog.Get(name); old != nil {
			for _, space := range old.spaces {
				dropped[space] = struct{}{}
			}
		}
	}
	for _, entry := range e.edits {
		if entry != nil {
			entry.removeSpacesFrom(dropped)
		}
	}
	return dropped
}

func (e *Entry[T]) removeSpacesFrom(set map[kv.Space]struct{}) {
	for _, space := range e.spaces {
		delete(set, space)
	}
}

// publish makes committed edits current.
func (c *Catalog[T]) publish(edits map[Name]*Entry[T], dropped map[kv.Space]struct{}, seen uint64) {
	var replaced []*Entry[T]
	c.mu.Lock()
	c.seen = seen
	for name, entry := range edits {
		objects := c.databases[name.Database]
		if old := objects[name.Object]; old != nil {
			c.retired[old] = struct{}{}
			replaced = append(replaced, old)
		}
		if entry != nil {
			c.install(entry)
		} else if delete(objects, name.Object); len(objects) == 0 {
			delete(c.databases, name.Database)
		}
	}
	for space := range dropped {
		c.garbage[space] = struct{}{}
	}
	c.mu.Unlock()
	for _, entry := range replaced {
		entry.Release()
	}
}
