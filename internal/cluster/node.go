// Package cluster keeps the processes that share a store in step, through that store alone.
//   - A [Node] is a member for as long as it renews its record. Without that lease it reads and
//     commits nothing, and it takes a new one only once it has caught up.
//   - Others evict a member whose record they have seen stand still for a whole lease, by their own
//     clocks. Its last commits may land for [kv.CommitLimit] more, and its record stays that long.
//   - A nil *Node is a process that has its store to itself: it holds every lock and waits for nobody.
//   - The stored records are described in docs/format/vitess.md.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// Options configures a node.
type Options struct {
	Logger *slog.Logger
	// Lease is how long a silent node stays a member, 12 s by default. It must outlast a failover
	// of the first shard, and is how long a node that dies can hold up a change of schema.
	Lease time.Duration
	// Poll is how often it looks for news, 50 ms by default.
	Poll time.Duration
}

// Node is this process's membership. As a [kv.Store] it is the store, fenced by the lease.
type Node struct {
	kv.Store
	options Options

	// until is when the lease ends. It is in the past while the node has none.
	until atomic.Pointer[time.Time]
	// writing orders the writes of the node's record, and guards written and renewed.
	writing sync.Mutex
	written []byte
	renewed time.Time
	// looking orders the reads of the records, so that the view never goes back.
	looking sync.Mutex
	// holders has a name until it is unlocked, and locks until its record is deleted too.
	holders, locks kv.Locks

	mu        sync.Mutex
	term      *term
	addresses map[string]string
	followers map[string]*following
	view      *view

	nudge      upkeep.Signal // asks for the record to be written soon
	ctx        context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// term is a stretch of membership under one id. Locks end with it.
type term struct {
	id     string
	ctx    context.Context
	end    context.CancelFunc
	listed bool // its record has been written
	// trusted says that the node knows all that happened before the term, and works from nothing older.
	trusted bool
}

// Of returns the node that a store is, or nil if the process has the store to itself.
func Of(store kv.Store) *Node {
	node, _ := store.(*Node)
	return node
}

// Join makes this process a member. The node owns the store from then on.
func Join(ctx context.Context, store kv.Store, options Options) (*Node, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Lease, options.Poll = cmp.Or(options.Lease, 12*time.Second), cmp.Or(options.Poll, 50*time.Millisecond)
	n := &Node{Store: store, options: options, followers: map[string]*following{}, view: newView(), nudge: upkeep.NewSignal()}
	n.ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.beginTerm()
	n.term.trusted = true
	err := n.renew(ctx)
	if err == nil {
		_, err = n.look(ctx)
	}
	if err != nil {
		n.stop()
		return nil, fmt.Errorf("join the other nodes: %w", err)
	}
	n.repeat("renewing this node's lease", n.nudge, n.renew)
	n.repeat("following the other nodes", nil, n.keepUp)
	return n, nil
}

// repeat runs a step at every poll, and logs only the first of a run of failures.
func (n *Node) repeat(what string, sooner <-chan struct{}, step func(context.Context) error) {
	n.background.Go(func() {
		for failing := false; ; {
			select {
			case <-time.After(n.options.Poll):
			case <-sooner:
			case <-n.ctx.Done():
				return
			}
			err := step(n.ctx)
			if err != nil && !failing && n.ctx.Err() == nil {
				n.options.Logger.Warn(what+" failed", "error", err)
			}
			failing = err != nil
		}
	})
}

func (n *Node) beginTerm() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.until.Store(new(time.Time))
	if n.term != nil {
		n.term.end()
	}
	n.term = &term{id: rand.Text()}
	n.term.ctx, n.term.end = context.WithCancel(n.ctx)
}

func (n *Node) currentTerm() *term {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.term
}

// Advertise tells the other nodes where clients reach this one, by protocol.
func (n *Node) Advertise(addresses map[string]string) {
	if n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.addresses = maps.Clone(addresses)
		n.nudge.Raise()
	}
}

// renew writes the node's record if it has changed, or if the lease is due.
func (n *Node) renew(ctx context.Context) error {
	const renewalsPerLease = 12
	n.writing.Lock()
	defer n.writing.Unlock()
	term, began := n.currentTerm(), time.Now()
	value, trusted := n.ownRecord()
	if term.listed && string(value) == string(n.written) && began.Sub(n.renewed) < n.options.Lease/renewalsPerLease {
		return nil
	}
	key := recordKey(memberKind, term.id)
	stored, err := n.Store.Get(ctx, key)
	if err != nil {
		return err
	}
	if term.listed && !stored.Exists() || decodeMember(stored.Value).Evicted {
		n.options.Logger.Warn("the other nodes took this one for dead; it is joining again")
		n.beginTerm()
		n.nudge.Raise()
		return nil
	}
	if _, err := n.Store.Commit(ctx, replacing(key, stored.Version, value)); err != nil {
		return err
	}
	n.written, n.renewed = value, began
	n.mu.Lock()
	defer n.mu.Unlock()
	if term.listed = true; trusted {
		n.until.Store(new(began.Add(n.options.Lease)))
	}
	return nil
}

// Close leaves the cluster, so that nobody waits out the lease, and closes the store.
func (n *Node) Close() error {
	n.mu.Lock() // so that no background work starts during the wait
	n.stop()
	n.mu.Unlock()
	n.background.Wait()
	n.until.Store(new(time.Time))
	ctx, cancel := context.WithTimeout(context.Background(), n.options.Lease)
	defer cancel()
	_, err := n.Store.Commit(ctx, &kv.Batch{Writes: []kv.Write{{Key: recordKey(memberKind, n.currentTerm().id), Delete: true}}})
	if errors.Is(err, kv.ErrRetryable) || errors.Is(err, kv.ErrUnknownOutcome) {
		err = nil // the lease runs out by itself
	}
	return errors.Join(err, n.Store.Close())
}
