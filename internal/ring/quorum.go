package ring

import (
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// layoutSet has a bit for each of a view's layouts.
type layoutSet uint8

// target is a node that a request goes to.
type target struct {
	name string
	// counts has the layouts in whose quorums it counts, and owns those in which it is no stand-in.
	counts, owns            layoutSet
	asked, answered, failed bool
	// unsure means that it may lack what a quorum has, and state is what it answered to a read.
	unsure bool
	state  []byte
}

// round is one request's dealings with the replicas of a key.
type round struct {
	*Node
	view      *view
	needs     Needs
	key       []byte
	token     kv.Token
	partition int
	targets   []target
	// tried counts, for each layout, how far down its ranking the round has gone.
	tried   [2]int
	inbox   Inbox
	waiting int
	room    [4]target
}

// plan chooses the owners that seem reachable, and a stand-in for each that does not.
func (n *Node) plan(v *view, key []byte, needs Needs) *round {
	r := &round{Node: n, view: v, needs: needs, key: key, token: kv.TokenOf(key)}
	r.partition, r.targets = n.partitionOf(r.token), r.room[:0]
	for i, l := range v.layouts {
		owners, missing := l.owners(r.partition, needs.N), 0
		for _, name := range owners {
			if n.up(v, name) {
				r.add(name, 1<<i, 1<<i)
			} else {
				missing++
			}
		}
		for r.tried[i] = len(owners); missing > 0; missing-- {
			r.standIn(i)
		}
	}
	return r
}

func (r *round) find(name string) *target {
	if i := slices.IndexFunc(r.targets, func(t target) bool { return t.name == name }); i >= 0 {
		return &r.targets[i]
	}
	return nil
}

func (r *round) add(name string, counts, owns layoutSet) {
	if t := r.find(name); t != nil {
		t.counts, t.owns = t.counts|counts, t.owns|owns
	} else {
		r.targets = append(r.targets, target{name: name, counts: counts, owns: owns})
	}
}

func (r *round) standIn(layout int) {
	for ranked := r.view.layouts[layout].ranked[r.partition]; r.needs.Sloppy && r.tried[layout] < len(ranked); {
		name := ranked[r.tried[layout]]
		r.tried[layout]++
		if t := r.find(name); r.up(r.view, name) && (t == nil || !t.failed) {
			r.add(name, 1<<layout, 0)
			return
		}
	}
}

// fail replaces a target. That may move the others.
func (r *round) fail(t *target) {
	t.failed = true
	for i, counts := 0, t.counts; i < len(r.view.layouts); i++ {
		if counts&(1<<i) != 0 {
			r.standIn(i)
		}
	}
}

func (r *round) ask(t *target, request []byte) {
	if r.inbox == nil {
		r.inbox = r.config.Clock.NewInbox(min(len(r.view.members), len(r.view.layouts)*r.needs.N))
	}
	t.asked = true
	r.waiting++
	r.send(t.name, request, false, r.inbox)
}

func (r *round) askRest(request []byte) {
	for i := range r.targets {
		if t := &r.targets[i]; !t.asked {
			r.ask(t, request)
		}
	}
}

// shortfall says which quorum the targets that count do not make in some layout. Its name is empty if they make all.
func (r *round) shortfall(kind string, need, needOwners int, count func(*target) bool) QuorumError {
	for i, l := range r.view.layouts {
		got, owners, most := 0, 0, max(1, min(r.needs.N, l.placed))
		for j := range r.targets {
			if t := &r.targets[j]; t.counts&(1<<i) != 0 && count(t) {
				got, owners = got+1, owners+int(t.owns>>i&1)
			}
		}
		if owners < min(needOwners, most) {
			return QuorumError{"p" + kind, needOwners, owners}
		} else if got < min(need, most) {
			return QuorumError{kind, need, got}
		}
	}
	return QuorumError{}
}

// verdict is the last word on a request, once the targets that count are all that it can have.
func (r *round) verdict(kind string, need, needOwners int, count func(*target) bool) error {
	for i := range r.targets {
		if r.needs.Lenient && count(&r.targets[i]) {
			return nil
		}
	}
	if short := r.shortfall(kind, need, needOwners, count); short.Name != "" {
		r.counts.quorumFailures.Add(1)
		return new(short)
	}
	return nil
}

func hasAnswered(t *target) bool { return t.answered }
func mayAnswer(t *target) bool   { return !t.failed }

// Placement is a node that a request for a key would go to.
type Placement struct {
	Partition int
	Name      string
	Owner     bool
}

// Preflist returns the reachable owners of a key, and the stand-ins for the rest.
func (n *Node) Preflist(key []byte, copies int) (list []Placement) {
	r := n.plan(n.view.Load(), key, Needs{N: copies, Sloppy: true})
	for _, t := range r.targets {
		list = append(list, Placement{r.partition, t.name, t.owns != 0})
	}
	return list
}
