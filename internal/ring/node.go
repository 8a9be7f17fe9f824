package ring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/contain"
)

// Node is one member of a ring. It is safe for concurrent use.
type Node struct {
	config         Config
	folder, writer uint64
	partitions     []partition
	hints          hints
	view           atomic.Pointer[view]
	// lapses counts the times that the node has come to lack copies: at a start, and when an n_val has changed. Mended is
	// that count as it was before the node last fetched what every reachable member had for it.
	lapses, mended atomic.Int64

	// changing is held to replace the view.
	changing sync.Mutex
	// retired has the earlier views under which writes may still be going on.
	retired []*view

	counts struct{ quorumFailures, readRepairs, treeRepairs, handedOff, reaped atomic.Int64 }
	// bug is a fault that a test has planted, to show that the simulation finds it.
	bug bug
}

type bug int

const (
	_ bug = iota
	bugNoSync
	bugSameWriter
	bugHastyReap
	bugHastyHandoff
	bugHastyMove
	bugNoRepair
)

// view is what a node believes of the ring at one time.
type view struct {
	roster
	placement
	self  member
	peers []string
	// digest covers the roster and the host's records.
	digest uint64

	writes atomic.Int64
	// filled is set once this node holds all that the others had for it, after they all had this view.
	filled atomic.Bool
	// pulled counts the partitions that it has compared toward that, over all peers.
	pulled atomic.Int64
}

// New returns a node that is the member its record says, or else a ring by itself. It does nothing until it is asked.
func New(config Config) (*Node, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.PartitionBits, config.LeafBits = cmp.Or(config.PartitionBits, 10), cmp.Or(config.LeafBits, 6)
	config.Tick, config.RepairPeriod = cmp.Or(config.Tick, 200*time.Millisecond), cmp.Or(config.RepairPeriod, 5*time.Second)
	config.Grace = cmp.Or(config.Grace, time.Minute)
	n := &Node{config: config, writer: config.Rand(), partitions: make([]partition, 1<<config.PartitionBits)}
	s, err := n.resume()
	if err != nil {
		return nil, err
	}
	if n.folder = s.folder; len(s.others(s.name)) > 0 {
		n.lapses.Add(1)
	}
	return n, n.publish(s.roster)
}

// resume returns the record to start from.
func (n *Node) resume() (saved, error) {
	c := n.config
	// Of two rings that become one the lower number stays, and so an older ring does not notice.
	folder, number := c.Rand()|1, uint64(c.Clock.Now().UnixMilli())<<20|c.Rand()>>44
	fresh := saved{c.Name, folder, roster{number, []member{{name: c.Name, site: c.Site, state: Active, folder: folder}}}}
	if len(c.Saved) == 0 {
		return fresh, nil
	}
	s, err := parseSaved(c.Saved)
	self, _ := s.find(s.name)
	switch {
	case err != nil:
		return s, err
	case !self.present():
		for _, err := range c.Replica.Scan(0, math.MaxUint64, nil) {
			return s, cmp.Or(err, ErrShutOut)
		}
		return fresh, nil
	case s.name == c.Name && (self.site == c.Site || c.Site == ""):
		return s, nil
	case len(s.others(s.name)) == 0:
		return fresh, nil
	case s.name != c.Name:
		return s, fmt.Errorf("%w: the folder is that of the member %s, and this node would be %s", ErrRefused, s.name, c.Name)
	}
	return s, fmt.Errorf("%w: the node is in the site %q, and must leave the ring to change that", ErrRefused, self.site)
}

// Start begins the background work, which ends when the clock stops.
func (n *Node) Start() {
	c := n.config
	n.every(c.Tick, "gossip", (&gossiper{Node: n}).step)
	n.every(c.Tick, "repair", (&repairer{Node: n}).step)
	n.every(c.Tick, "hand off", (&courier{Node: n}).step)
	n.every(c.Grace, "reap tombstones", (&reaper{Node: n}).step)
}

func (n *Node) every(period time.Duration, what string, step func(*view) error) {
	n.config.Clock.Go(func() {
		var last string
		for pause := time.Duration(0); n.config.Clock.Sleep(pause); pause = period {
			v := n.view.Load()
			if !v.self.present() {
				continue
			}
			err := contain.Panic(func() error { return step(v) })
			if err != nil && !IsAway(err) && !errors.Is(err, context.Canceled) && err.Error() != last {
				last = err.Error()
				n.config.Logger.Warn("the ring cannot "+what, "error", err)
			}
		}
	})
}

// publish saves a roster and makes it the view. The caller holds n.changing, if others can reach the node.
func (n *Node) publish(r roster) error {
	old, name := n.view.Load(), n.config.Name
	v := &view{roster: r, peers: r.others(name), digest: xxhash.Sum64(n.config.Host.AppendRecords(r.append(nil)))}
	v.self, _ = r.find(name)
	switch {
	case old != nil && old.digest == v.digest:
		return nil
	case old != nil && old.ring == r.ring && slices.Equal(old.members, r.members):
		v.placement = old.placement
	default:
		if err := n.config.Host.Save(saved{name, n.folder, r}.bytes()); err != nil {
			return err
		}
		v.placement = r.place(len(n.partitions))
		n.config.Transport.Track(v.peers)
	}
	n.view.Store(v)
	if old == nil {
		return nil
	}
	n.retired = slices.DeleteFunc(append(n.retired, old), func(v *view) bool { return v.writes.Load() == 0 })
	for _, m := range r.members {
		if before, known := old.find(m.name); !known || before.state != m.state {
			n.config.Logger.Info("a member of the ring is "+m.state.String(), "member", m.name)
		}
	}
	return nil
}

// amend publishes what edit makes of the roster.
func (n *Node) amend(edit func(*view) (roster, error)) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	next, err := edit(n.view.Load())
	if err != nil {
		return err
	}
	return n.publish(next)
}

// enter returns the view, counted as in use by a write until the caller takes one from its writes.
func (n *Node) enter() *view {
	for {
		v := n.view.Load()
		if v.writes.Add(1); n.view.Load() == v {
			return v
		}
		v.writes.Add(-1)
	}
}

// drained reports whether every write that this node began under an earlier view has ended.
func (n *Node) drained() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	return !slices.ContainsFunc(n.retired, func(v *view) bool { return v.writes.Load() > 0 })
}

func (n *Node) up(v *view, name string) bool {
	if name == n.config.Name {
		return true
	}
	m, known := v.find(name)
	return known && m.present() && n.config.Transport.Up(name)
}

func (n *Node) behind() bool { return n.mended.Load() != n.lapses.Load() }

// unsure reports whether this node is likely to lack writes that the others have.
func (n *Node) unsure(v *view) bool { return v.self.state == Refilling || n.behind() }

func (n *Node) reachable(v *view) []string {
	return slices.DeleteFunc(slices.Clone(v.peers), func(name string) bool { return !n.config.Transport.Up(name) })
}

// distance orders the members by how much a read would rather ask them.
func (v *view) distance(name string) int {
	switch m, _ := v.find(name); {
	case name == v.self.name:
		return 0
	case m.site == v.self.site:
		return 1
	}
	return farAway
}

const farAway = 2
