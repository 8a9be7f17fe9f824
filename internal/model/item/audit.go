package item

import (
	"context"
	"fmt"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

// Objects names the items, which are one object, for [Engine.CheckObject].
func (e *Engine) Objects() []catalog.Name {
	if e.catalog.Get(Name) == nil {
		return nil
	}
	return []catalog.Name{Name}
}

// CheckObject verifies that each item is sound and under its key's token.
func (e *Engine) CheckObject(ctx context.Context, name catalog.Name) error {
	entry := e.catalog.Lease(name)
	if entry == nil {
		return nil
	}
	defer entry.Release()
	for pair, err := range e.store.Scan(ctx, kv.Whole(entry.Value.Space)) {
		if err != nil {
			return err
		}
		if err := new(Item).decode(pair.Item); err != nil {
			return fmt.Errorf("the item %q: %w", pair.Key.Bytes, err)
		} else if pair.Key.Token != kv.TokenOf(pair.Key.Bytes) {
			return fmt.Errorf("the item %q lies under another key's token", pair.Key.Bytes)
		}
	}
	return nil
}
