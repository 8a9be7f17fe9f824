package ring

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/frame"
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

// learn takes in another node's knowledge.
func (n *Node) learn(in *frame.Reader, join bool) error {
	theirs, records := readRoster(in), in.Rest()
	if in.Err() != nil {
		return in.Err()
	}
	return n.amend(func(v *view) (roster, error) {
		next, err := n.meet(v, theirs, join)
		if err != nil {
			return next, err
		}
		return next, n.config.Host.Adopt(records)
	})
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
