// Package clustertest runs several nodes in one process, on one store in memory, and breaks their
// links to it. It works within [testing/synctest].
package clustertest

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// Store returns an empty store for nodes to share.
func Store(t testing.TB) kv.Store {
	store, err := pebblekv.Open(pebblekv.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// Node is a member, and its link to the store. Give its Node to a model as the store.
type Node struct {
	*cluster.Node
	link *link
	// Leave closes the node. The end of the test does so too.
	Leave func()
}

// Join adds a node.
func Join(t testing.TB, store kv.Store) *Node {
	n := &Node{link: &link{Store: store}}
	var err error
	if n.Node, err = cluster.Join(t.Context(), n.link, cluster.Options{}); err != nil {
		t.Fatal(err)
	}
	n.Leave = sync.OnceFunc(func() { _ = n.Close() })
	t.Cleanup(n.Leave)
	return n
}

// Cut makes the node's reads and commits fail, or work again.
func (n *Node) Cut(cut bool) { n.link.cut.Store(cut) }

// Hold keeps the node from writing its own record, until Resume.
func (n *Node) Hold() { n.link.held.Store(true) }

// Resume ends a Hold.
func (n *Node) Resume() { n.link.held.Store(false) }

type link struct {
	kv.Store
	cut, held atomic.Bool
}

func (l *link) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	if l.cut.Load() {
		return kv.Item{}, kv.ErrRetryable
	}
	return l.Store.Get(ctx, key)
}

func (l *link) Gather(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if l.cut.Load() {
		return dst, kv.ErrRetryable
	}
	return kv.Gather(ctx, l.Store, keys, dst)
}

func (l *link) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	if l.cut.Load() {
		return func(yield func(kv.Pair, error) bool) { yield(kv.Pair{}, kv.ErrRetryable) }
	}
	return l.Store.Scan(ctx, span)
}

func (l *link) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if l.cut.Load() || l.held.Load() && len(batch.Writes) > 0 && batch.Writes[0].Key.Space == cluster.Space {
		return 0, kv.ErrRetryable
	}
	return l.Store.Commit(ctx, batch)
}

func (l *link) ShardStarts() []kv.Token { return kv.ShardStarts(l.Store) }

func (*link) Close() error { return nil }
