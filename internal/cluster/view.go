package cluster

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// view is the records as they were read at one time. It never changes.
type view struct {
	began   time.Time
	records map[string]record
	members map[string]Member // by id
	stale   chan struct{}     // closed when there is a newer view
}

type record struct {
	kv.Item
	since time.Time // when a read that had this version first ended
}

func newView() *view {
	return &view{began: time.Now(), records: map[string]record{}, members: map[string]Member{}, stale: make(chan struct{})}
}

func (v *view) isLive(id string) bool {
	member, listed := v.members[id]
	return listed && !member.Evicted
}

func (n *Node) currentView() *view {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}

// look reads the records afresh.
func (n *Node) look(ctx context.Context) (*view, error) {
	n.looking.Lock()
	defer n.looking.Unlock()
	last, next := n.currentView(), newView()
	for pair, err := range n.Store.Scan(ctx, kv.Range(Space, 0, nil, nil)) {
		if err != nil {
			return nil, err
		}
		name := string(pair.Key.Bytes)
		known := last.records[name]
		if known.Version != pair.Version {
			known = record{kv.Item{Value: bytes.Clone(pair.Value), Version: pair.Version}, time.Now()}
		}
		next.records[name] = known
		if id, isMember := strings.CutPrefix(name, memberKind); isMember {
			next.members[id] = decodeMember(known.Value)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.view = next
	close(last.stale)
	return next, nil
}

// next waits for a newer view than v.
func (n *Node) next(ctx context.Context, v *view) (*view, error) {
	select {
	case <-v.stale:
		return n.currentView(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-n.ctx.Done():
		return nil, n.ctx.Err()
	}
}

// keepUp is one round of reading the records and acting on them.
func (n *Node) keepUp(ctx context.Context) error {
	n.mu.Lock()
	term, listed := n.term, n.term.listed
	n.mu.Unlock()
	v, err := n.look(ctx)
	if err != nil {
		return err
	}
	if err := n.catchUp(ctx, v); err != nil {
		return err
	}
	if listed {
		n.trust(term)
	}
	return n.evict(ctx, v, term.id)
}

// evict marks the silent members, and later forgets them. It leaves a tenth more than their lease,
// for clocks that run at other rates.
func (n *Node) evict(ctx context.Context, v *view, self string) error {
	for id, member := range v.members {
		known := v.records[memberKind+id]
		var value []byte
		switch still := v.began.Sub(known.since); {
		case member.Evicted && still > kv.CommitLimit:
		case !member.Evicted && id != self && still > n.options.Lease+n.options.Lease/10:
			n.options.Logger.Warn("a node has stopped renewing its lease", "addresses", member.Addresses)
			member.Evicted = true
			value = member.encode()
		default:
			continue
		}
		if _, err := n.Store.Commit(ctx, replacing(recordKey(memberKind, id), known.Version, value)); err != nil && !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
	return nil
}

// Peers returns the other live nodes, and a channel that is closed when they may have changed.
func (n *Node) Peers() ([]Member, <-chan struct{}) {
	if n == nil {
		return nil, nil
	}
	v, self := n.currentView(), n.currentTerm().id
	var peers []Member
	for _, id := range slices.Sorted(maps.Keys(v.members)) {
		if id != self && v.isLive(id) {
			peers = append(peers, v.members[id])
		}
	}
	return peers, v.stale
}

// AwaitAlone reports whether there is no other live node, waiting long enough for a dead one's eviction.
func (n *Node) AwaitAlone(ctx context.Context) (bool, error) {
	first, err := n.look(ctx)
	for v := first; err == nil; v, err = n.next(ctx, v) {
		others := 0
		for id := range v.members {
			if id == n.currentTerm().id || !v.isLive(id) {
				continue
			}
			if others++; v.records[memberKind+id].Version != first.records[memberKind+id].Version {
				return false, nil
			}
		}
		if others == 0 {
			return true, nil
		}
	}
	return false, err
}
