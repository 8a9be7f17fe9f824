package ring

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/frame"
)

func refused(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// Leave starts to hand this node's share to the others. It is [Gone] once they have it all.
func (n *Node) Leave() error {
	err := n.amend(func(v *view) (roster, error) {
		self := v.self
		switch {
		case self.state >= Leaving:
			return v.roster, nil
		case !slices.ContainsFunc(v.members, func(m member) bool { return m.name != self.name && m.state <= Active }):
			return v.roster, refused("%s is the last member, so its data has nowhere to go", self.name)
		case self.state == Joining: // its version passes that of a join which another node has just called complete
			return v.with(self.become(Joining).become(Draining)), nil
		}
		self.since = uint64(n.config.Clock.Now().UnixMicro())
		return v.with(self.become(Leaving)), nil
	})
	if err != nil {
		return err
	}
	return n.Spread()
}

// Remove shuts out a member that cannot be reached. The others make up for its copies from their own.
func (n *Node) Remove(name string) error {
	v := n.view.Load()
	name = v.complete(name)
	running := n.up(v, name)
	if running { // it may have died only a moment ago
		_, err := n.call(name, n.request(v, opStatus, 0))
		running = !IsAway(err)
	}
	err := n.amend(func(v *view) (roster, error) {
		m, known := v.find(name)
		switch {
		case !v.self.present():
			return v.roster, ErrGone
		case !known:
			return v.roster, refused("it has no member named %q", name)
		case !m.present():
			return v.roster, nil
		case running:
			return v.roster, refused("%s is running, and may hold the only copy of a write: have it leave", name)
		case v.self.state == Draining:
			return v.roster, refused("%s is about to go: ask a member that stays", v.self.name)
		}
		if m.version += removalStep; m.state == Joining || m.state == Draining {
			return v.with(m.become(Gone)), nil
		}
		return v.with(m.become(Removed)), nil
	})
	if err != nil {
		return err
	}
	return n.Spread()
}

// complete returns the name of the one member that is at a host, with or without Riak's prefix, or else what it is given.
func (r roster) complete(given string) string {
	given = strings.TrimPrefix(given, "riak@")
	var at []string
	for _, m := range r.members {
		if host, _, _ := net.SplitHostPort(m.name); host == given && m.state != Gone {
			at = append(at, m.name)
		}
	}
	if len(at) == 1 {
		return at[0]
	}
	return given
}

// Work is what a node holds and has yet to do.
type Work struct {
	// Keys counts tombstones too. It is too low while Scanning.
	Keys int `json:"keys"`
	// Hints counts the keys that wait to be handed to another node.
	Hints int `json:"hints"`
	// Scanning means that the node is building its trees.
	Scanning bool `json:"scanning"`
	// Behind means that it has yet to fetch what it missed while it was down, or what a new n_val gives it.
	Behind bool `json:"behind"`
	// Filled is the percentage of its part in a move or a refill that the node has done.
	Filled int `json:"filled"`
}

func (w Work) append(dst []byte) []byte {
	return frame.Int(frame.Flags(frame.Int(frame.Int(dst, w.Keys), w.Hints), w.Scanning, w.Behind), w.Filled)
}

// Work describes this node.
func (n *Node) Work() Work {
	v := n.view.Load()
	w := Work{Hints: n.hints.count(), Behind: n.behind(), Filled: 100}
	for p := range n.partitions {
		roots, built := n.roots(p)
		w.Scanning = w.Scanning || !built
		for _, r := range roots {
			if w.Keys += r.keys; !v.owns(v.self.name, p, r.copies) {
				w.Hints += r.keys
			}
		}
	}
	if v.filling() {
		w.Filled = min(99, 100*int(v.pulled.Load())/max(1, len(v.peers)*len(n.partitions)))
	}
	return w
}

// Member describes a member to an operator.
type Member struct {
	Name  string `json:"name"`
	Site  string `json:"site"`
	State string `json:"state"`
	Up    bool   `json:"up"`
	// Share is the part of all keys with an n_val of 3 that it holds, once the present move is over.
	Share float64 `json:"share"`
	// Work is nil for a member that was not asked, or did not answer.
	Work *Work `json:"work,omitempty"`
}

// Status is a ring as one node sees it.
type Status struct {
	Node       string `json:"node"`
	State      string `json:"state"`
	Partitions int    `json:"partitions"`
	// Settled means that every member is active.
	Settled bool     `json:"settled"`
	Members []Member `json:"members"`
}

// Status describes the ring. If ask is set, it asks each member about its work.
func (n *Node) Status(ask bool) Status {
	v := n.view.Load()
	s := Status{Node: v.self.name, State: v.self.state.String(), Partitions: len(n.partitions), Settled: true}
	works, shares := map[string]*Work{v.self.name: new(n.Work())}, map[string]float64{}
	if ask {
		_ = n.callAll(n.reachable(v), n.request(v, opStatus, 0), func(from string, in *frame.Reader) error {
			w := &Work{Keys: in.Int(), Hints: in.Int()}
			in.Flags(&w.Scanning, &w.Behind)
			w.Filled, works[from] = in.Int(), w
			return nil
		}) // one that does not answer shows no work
	}
	for p := range n.partitions {
		for _, name := range v.layouts[len(v.layouts)-1].owners(p, 3) {
			shares[name] += 1 / float64(len(n.partitions))
		}
	}
	for _, m := range v.members {
		if m.state != Gone {
			s.Settled = s.Settled && m.state == Active
			s.Members = append(s.Members, Member{m.name, m.site, m.state.String(), n.up(v, m.name), shares[m.name], works[m.name]})
		}
	}
	return s
}

// Whole reports whether every member can be reached, and none is moving.
func (n *Node) Whole() bool {
	v := n.view.Load()
	return len(v.moved) == 0 && len(n.reachable(v)) == len(v.peers)
}

// Counts is what a node has done since it started.
type Counts struct {
	QuorumFailures int64
	// ReadRepairs and TreeRepairs count the copies that reads and the comparison of trees have brought up to date.
	ReadRepairs, TreeRepairs int64
	HandedOff, Reaped        int64
}

// Counts returns the node's counts.
func (n *Node) Counts() Counts {
	c := &n.counts
	return Counts{c.quorumFailures.Load(), c.readRepairs.Load(), c.treeRepairs.Load(), c.handedOff.Load(), c.reaped.Load()}
}

// filling reports whether this node has yet to fetch its part of a move or a refill.
func (v *view) filling() bool {
	return (len(v.moved) > 0 || v.self.state == Refilling) && !v.filled.Load()
}

// agree fails unless every member has this view, and has ended the writes that it began under earlier ones. It reports
// whether they have all filled too.
func (n *Node) agree(v *view) (filled bool, err error) {
	if !n.drained() || len(n.reachable(v)) < len(v.peers) {
		return false, errUnsettled
	}
	filled = v.filled.Load()
	err = n.callAll(v.peers, n.request(v, opAgree, 0), func(_ string, in *frame.Reader) error {
		var drained, theirs bool
		if in.Flags(&drained, &theirs); !drained {
			return errUnsettled
		}
		filled = filled && theirs
		return nil
	})
	return filled, err
}

// advance gives members their next states, if the view in which they earned them still holds.
func (n *Node) advance(v *view, next ...member) error {
	err := n.amend(func(current *view) (roster, error) {
		if current != v {
			return v.roster, errUnsettled
		}
		return v.with(next...), nil
	})
	return cmp.Or(err, n.Spread())
}

// IsMember reports whether this node has neither left nor been removed.
func (n *Node) IsMember() bool { return n.view.Load().self.present() }
