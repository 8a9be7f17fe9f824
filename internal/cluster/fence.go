package cluster

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// ErrNoLease is a [kv.ErrRetryable]: another node may be able to serve the request.
var ErrNoLease = fmt.Errorf("%w: this node has lost touch with the others", kv.ErrRetryable)

// HasLease reports whether the node may read and commit. While it may not, a model lets go of the
// definitions that it holds, or the node cannot join again.
func (n *Node) HasLease() bool { return n == nil || time.Now().Before(*n.until.Load()) }

// AwaitLease waits a little for [Node.HasLease]. Until then, what a model has in memory may be stale.
func (n *Node) AwaitLease(ctx context.Context) error {
	if n == nil {
		return nil
	}
	_, err := n.lease(ctx)
	return err
}

// lease returns when the lease ends. If there is none, it waits a little for one.
func (n *Node) lease(ctx context.Context) (time.Time, error) {
	for began := time.Now(); ; {
		now := time.Now()
		if until := *n.until.Load(); now.Before(until) {
			return until, nil
		}
		if now.Sub(began) > n.options.Lease/4 {
			return now, ErrNoLease
		}
		if err := upkeep.Sleep(ctx, n.options.Poll); err != nil {
			return now, err
		}
	}
}

// Get implements [kv.Reader].
func (n *Node) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	if _, err := n.lease(ctx); err != nil {
		return kv.Item{}, err
	}
	return n.Store.Get(ctx, key)
}

// MultiGet implements [kv.Reader].
func (n *Node) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if _, err := n.lease(ctx); err != nil {
		return dst, err
	}
	return n.Store.MultiGet(ctx, keys, dst)
}

// Gather implements [kv.Gatherer].
func (n *Node) Gather(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if _, err := n.lease(ctx); err != nil {
		return dst, err
	}
	return kv.Gather(ctx, n.Store, keys, dst)
}

// Scan implements [kv.Reader].
func (n *Node) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	if _, err := n.lease(ctx); err != nil {
		return func(yield func(kv.Pair, error) bool) { yield(kv.Pair{}, err) }
	}
	return n.Store.Scan(ctx, span)
}

// Snapshot implements [kv.Store].
func (n *Node) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	if _, err := n.lease(ctx); err != nil {
		return nil, err
	}
	return n.Store.Snapshot(ctx)
}

// Commit implements [kv.Store].
func (n *Node) Commit(ctx context.Context, batch *kv.Batch) (at kv.Time, err error) {
	fenced := *batch
	if fenced.Deadline, err = n.lease(ctx); err != nil {
		return 0, err
	}
	return n.Store.Commit(ctx, &fenced)
}

// LongestCommit is how long after its [kv.ErrUnknownOutcome] a commit may still land.
func (n *Node) LongestCommit() time.Duration { return n.options.Lease + kv.CommitLimit }

// ShardStarts implements [kv.Sharded].
func (n *Node) ShardStarts() []kv.Token { return kv.ShardStarts(n.Store) }
