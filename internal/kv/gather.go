package kv

import "context"

// Gatherer is a [Store] on which one consistent read costs less than a snapshot.
type Gatherer interface {
	// Gather is MultiGet for a few keys of one token, which it reads at one moment.
	Gather(ctx context.Context, keys []Key, dst []Item) ([]Item, error)
}

// Gather reads as [Gatherer] describes, on any store.
func Gather(ctx context.Context, store Store, keys []Key, dst []Item) ([]Item, error) {
	if gatherer, ok := store.(Gatherer); ok {
		return gatherer.Gather(ctx, keys, dst)
	}
	snapshot, err := Glance(ctx, store)
	if err != nil {
		return dst, err
	}
	defer snapshot.Close()
	return snapshot.MultiGet(ctx, keys, dst)
}
