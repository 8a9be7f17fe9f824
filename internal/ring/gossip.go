package ring

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/ring/frame"
)

// gossipTicks is how many ticks pass between two comparisons with a member chosen at random.
const gossipTicks = 5

// gossiper brings the roster and the host's records to the members that missed a change.
type gossiper struct {
	*Node
	ticks int
	// told has the digest that each member was last found to share, while it has stayed reachable.
	told map[string]uint64
}

func (g *gossiper) step(v *view) error {
	peers, told := g.reachable(v), map[string]uint64{}
	for _, name := range peers {
		told[name] = g.told[name]
	}
	if g.told, g.ticks = told, g.ticks+1; g.ticks%gossipTicks == 0 && len(peers) > 0 {
		delete(told, peers[g.config.Rand()%uint64(len(peers))])
	}
	peers = slices.DeleteFunc(peers, func(name string) bool { return told[name] == v.digest })
	if len(peers) == 0 {
		return nil
	}
	var differing []string
	err := g.callAll(peers, g.request(v, opGossip, 0), func(from string, in *frame.Reader) error {
		if told[from] = v.digest; !in.More() {
			return nil
		}
		differing = append(differing, from)
		return g.learn(in, false)
	})
	return cmp.Or(g.tell(differing), err)
}

func (n *Node) appendKnowledge(v *view, dst []byte) []byte {
	return n.config.Host.AppendRecords(v.append(dst))
}

// tell gives nodes all that this one knows, and learns what they know.
func (n *Node) tell(names []string) error {
	if len(names) == 0 {
		return nil
	}
	v := n.view.Load()
	return n.callAll(names, n.appendKnowledge(v, n.request(v, opGossip, 0)), func(_ string, in *frame.Reader) error {
		if !in.More() {
			return nil
		}
		return n.learn(in, false)
	})
}

// serveGossip learns what the request tells, if anything, and answers with what it knows if that still differs.
func (n *Node) serveGossip(v *view, digest uint64, shutOut bool, in *frame.Reader, out []byte) ([]byte, error) {
	if shutOut {
		return v.append(out), nil
	} else if in.More() && digest != v.digest {
		if err := n.learn(in, false); err != nil {
			return nil, err
		}
	}
	if v = n.view.Load(); digest == v.digest {
		return out, nil
	}
	return n.appendKnowledge(v, out), nil
}

// learn takes in another node's knowledge. A node that is alone enters another ring if it means to join, or if that
// ring has a member of its name, whose folder must have been wiped.
func (n *Node) learn(in *frame.Reader, join bool) error {
	theirs, records := readRoster(in), in.Rest()
	if in.Err() != nil {
		return in.Err()
	}
	return n.amend(func(v *view) (next roster, _ error) {
		listed, isListed := theirs.find(v.self.name)
		switch {
		case v.related(theirs):
			next = v.with(theirs.members...)
			next.ring = min(v.ring, theirs.ring)
		case len(v.peers) > 0 && len(theirs.others("")) > 1:
			return next, fmt.Errorf("%v are members of another ring, and two rings never merge: wipe the folders of one", theirs.others(""))
		case len(v.peers) > 0 || !v.self.present() || !join && (!isListed || !listed.present()):
			return next, errStranger
		case len(theirs.others(v.self.name)) >= MaxMembers:
			return next, fmt.Errorf("%w: it has %d members, which is the limit", ErrRefused, MaxMembers)
		default:
			next = theirs
		}
		return n.claim(v.self, next), n.config.Host.Adopt(records)
	})
}

// claim gives this node its place in a roster that has none for it, or that has an earlier folder's.
func (n *Node) claim(self member, r roster) roster {
	listed, isListed := r.find(self.name)
	if listed.folder == n.folder || !self.present() {
		return r
	}
	self.version, self.since = max(self.version, listed.version), uint64(n.config.Clock.Now().UnixMicro())
	switch {
	case isListed && listed.state == Draining:
		return r.with(self.become(Draining))
	case isListed && listed.present() && listed.state != Joining:
		self.site = listed.site // or its share would change with no move
		return r.with(self.become(Refilling))
	}
	return r.with(self.become(Joining))
}

// Alone reports whether the ring has no other member.
func (n *Node) Alone() bool { return len(n.view.Load().peers) == 0 }

// Join makes a node that is alone a member of another node's ring. Its share of the data follows in the background.
func (n *Node) Join(seed string) error {
	in, err := n.call(seed, n.request(n.view.Load(), opGossip, 0))
	if err == nil && in.More() {
		err = n.learn(&in, true)
	}
	if err != nil {
		return fmt.Errorf("join the ring of %s: %w", seed, err)
	}
	return n.Spread()
}

// Spread returns once every reachable member has the roster and the host's records. The others get them later.
func (n *Node) Spread() error {
	if err := n.amend(func(v *view) (roster, error) { return v.roster, nil }); err != nil {
		return err
	}
	if err := n.tell(n.reachable(n.view.Load())); err != nil && !IsAway(err) {
		n.config.Logger.Warn("a member of the ring did not take a change, which it will be offered again", "error", err)
	}
	return nil
}
