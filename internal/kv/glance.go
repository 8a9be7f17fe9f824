package kv

import "context"

// Glancer is a [Store] that has a cheaper snapshot for one short read.
type Glancer interface {
	// Glance is [Store.Snapshot] for one goroutine and one request. It has every commit that has
	// returned, and no relation to [Store.Now]. It must not be used once it is closed.
	Glance(ctx context.Context) (Snapshot, error)
}

// Glance starts a consistent read as [Glancer] describes, on any store.
func Glance(ctx context.Context, store Store) (Snapshot, error) {
	if glancer, ok := store.(Glancer); ok {
		return glancer.Glance(ctx)
	}
	return store.Snapshot(ctx)
}
