package ring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// joinPatience lets nodes that are started together come up in any order.
	joinPatience = 15 * time.Second
	joinPause    = 50 * time.Millisecond
	// formingTime is how long after its first join a ring may still enter another.
	formingTime = time.Minute
)

// Alone reports whether the ring has no other member.
func (n *Node) Alone() bool { return len(n.view.Load().peers) == 0 }

// Join makes a node that is alone a member of its seeds' ring. Its share of the data follows in the background. It asks
// every seed, and takes along the nodes that have joined it meanwhile, so nodes that start together end up in one ring.
// One that is its own seed may be the first.
func (n *Node) Join(ctx context.Context, seeds ...string) error {
	clock, log := n.config.Clock, n.config.Logger
	for deadline := clock.Now().Add(joinPatience); len(seeds) > 0; {
		var failure error
		answered := false
		for _, seed := range seeds {
			err := n.joinOne(seed)
			failure, answered = errors.Join(failure, err), answered || err == nil
		}
		switch v, late := n.view.Load(), clock.Now().After(deadline); {
		case answered || len(v.peers) > 0 && v.self.since != 0: // or a ring that has its name has found it
			if failure != nil {
				log.Info("going on without some nodes of --join", "error", failure)
			}
			return nil
		case errors.Is(failure, ErrRefused) || late && len(v.peers) == 0 || ctx.Err() != nil || !clock.Sleep(joinPause):
			return failure
		case late: // at a next start it would take those that have joined it for its ring
			log.Warn("other nodes have joined this one, which still waits for --join", "error", failure)
			deadline = clock.Now().Add(joinPatience)
		}
	}
	return nil
}

func (n *Node) joinOne(seed string) error {
	in, err := n.call(seed, n.request(n.view.Load(), opGossip, 0))
	if err == nil && in.More() {
		err = n.learn(&in, true)
	}
	if err != nil {
		return fmt.Errorf("join the ring of %s: %w", seed, err)
	}
	return n.Spread()
}

// meet returns the roster that this node has once it knows another's. Its ring enters an unrelated one if it means to join
// and is still forming, or if it is a part of that one whose folders were wiped.
func (n *Node) meet(v *view, theirs roster, join bool) (roster, error) {
	switch {
	case v.related(theirs):
		next := v.with(theirs.members...)
		next.ring = min(v.ring, theirs.ring)
		return n.admit(v.self, next), nil
	case v.self.present() && (join && n.forming(v) || v.partOf(theirs)):
		for _, m := range v.members {
			theirs = n.admit(m, theirs)
		}
		if len(theirs.others("")) > MaxMembers {
			return theirs, refused("it would have more than %d members, which is the limit", MaxMembers)
		}
		return theirs, nil
	case len(v.peers) > 0 && len(theirs.others("")) > 1 && !theirs.partOf(v.roster):
		return theirs, fmt.Errorf("%v are members of another ring, and two rings never merge: wipe the folders of one", theirs.others(""))
	}
	return theirs, errStranger
}

// forming reports whether this node is alone, or founded its ring, or knows of no member that joined long ago.
func (n *Node) forming(v *view) bool {
	began := uint64(n.config.Clock.Now().Add(-formingTime).UnixMicro())
	return len(v.peers) == 0 || v.self.since == 0 ||
		!slices.ContainsFunc(v.members, func(m member) bool { return m.since != 0 && m.since < began })
}

// partOf reports whether another roster has members of all this one's names, and more.
func (r roster) partOf(o roster) bool {
	names, theirs := r.others(""), o.others("")
	return len(names) < len(theirs) && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(theirs, name) })
}

// admit gives a member its place in a roster that has none for it, or that has an earlier folder's.
func (n *Node) admit(m member, r roster) roster {
	listed, isListed := r.find(m.name)
	if listed.folder == m.folder || !m.present() {
		return r
	}
	// Its version passes that of a join which its former ring has just called complete.
	m.version, m.since = max(m.version+1, listed.version), uint64(n.config.Clock.Now().UnixMicro())
	switch {
	case isListed && listed.state == Draining:
		return r.with(m.become(Draining))
	case isListed && listed.present() && listed.state != Joining:
		m.site = listed.site // or its share would change with no move
		return r.with(m.become(Refilling))
	}
	return r.with(m.become(Joining))
}
