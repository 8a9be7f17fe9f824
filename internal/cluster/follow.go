package cluster

import (
	"context"
	"maps"

	"github.com/steledb/stele/internal/kv"
)

// Follower keeps a copy in memory of something in the store.
type Follower interface {
	// CatchUp loads whatever has changed. Its reads bypass the lease, which may depend on them.
	CatchUp(ctx context.Context, from kv.Reader) error
	// Progress must be quick, and may be called at any time.
	Progress() Progress
}

type following struct {
	Follower
	heard kv.Version // of the topic's key; only the polling goroutine uses it
}

// Follow loads a follower, and has it catch up whenever its [TopicKey] is written.
func (n *Node) Follow(ctx context.Context, topic string, follower Follower) (stop func(), err error) {
	n.mu.Lock()
	n.followers[topic] = &following{Follower: follower}
	n.mu.Unlock()
	stop = func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.followers, topic)
	}
	// The record goes first: a change that the load misses must find this node to wait for.
	if err = n.renew(ctx); err == nil {
		err = follower.CatchUp(ctx, n.Store)
	}
	if err != nil {
		stop()
		return nil, err
	}
	n.nudge.Raise()
	return stop, nil
}

func (n *Node) currentFollowers() map[string]*following {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.followers)
}

func (n *Node) catchUp(ctx context.Context, v *view) error {
	for topic, f := range n.currentFollowers() {
		if version := v.records[topicKind+topic].Version; version != f.heard {
			if err := f.CatchUp(ctx, n.Store); err != nil {
				return err
			}
			f.heard = version
			n.nudge.Raise()
		}
	}
	return nil
}

// trust lets a node that has caught up after an eviction work again, once nothing in it still uses
// what the others have gone on from. Until then such work fails, and so lets go.
func (n *Node) trust(term *term) {
	for _, f := range n.currentFollowers() {
		if len(f.Progress().Held) > 0 {
			return
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	term.trusted = true
}

func (n *Node) ownRecord() (value []byte, trusted bool) {
	n.mu.Lock()
	member, trusted := Member{Addresses: n.addresses, Topics: map[string]Progress{}}, n.term.trusted
	n.mu.Unlock()
	for topic, f := range n.currentFollowers() {
		member.Topics[topic] = f.Progress()
	}
	return member.encode(), trusted
}

// AwaitSeen waits until every other live node that follows a topic has loaded a change.
func (n *Node) AwaitSeen(ctx context.Context, topic string, change uint64) error {
	return n.await(ctx, topic, func(m Member, p Progress) bool { return m.Evicted || p.Seen >= change })
}

// AwaitReleased waits until no other node can commit anything that rests on what a change replaced.
func (n *Node) AwaitReleased(ctx context.Context, topic string, change uint64, held func(names []string) bool) error {
	return n.await(ctx, topic, func(_ Member, p Progress) bool { return p.Seen >= change && !held(p.Held) })
}

// AwaitLanded waits until no commit that another node began before it had loaded a change can still land.
func (n *Node) AwaitLanded(ctx context.Context, topic string, change uint64) error {
	return n.await(ctx, topic, func(_ Member, p Progress) bool { return p.Seen >= change && !p.Late })
}

func (n *Node) await(ctx context.Context, topic string, satisfies func(Member, Progress) bool) error {
	if n == nil {
		return nil
	}
	v, err := n.look(ctx)
	for ; err == nil; v, err = n.next(ctx, v) {
		waiting, self := false, n.currentTerm().id
		for id, member := range v.members {
			progress, follows := member.Topics[topic]
			waiting = waiting || id != self && follows && !satisfies(member, progress)
		}
		if !waiting {
			break
		}
	}
	return err
}
