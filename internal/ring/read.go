package ring

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// reading is a round that reads.
type reading struct {
	*round
	request []byte
	// own is this node's state, which the others need not send if they have the same.
	own, merged []byte
}

// Get returns the merged states of a key's replicas, and afterwards repairs the owners that were behind.
func (n *Node) Get(key []byte, needs Needs) (state []byte, err error) {
	v := n.view.Load()
	if !v.self.present() {
		return nil, ErrGone
	}
	needs.Lenient = needs.Lenient || needs.LenientRead
	r := &reading{round: n.plan(v, key, needs)}
	r.begin()
	for !r.satisfied() {
		if r.waiting == 0 {
			if r.askRest(r.request); r.waiting == 0 {
				err = r.verdict("r", needs.R, needs.PR, hasAnswered)
				break
			}
		}
		if !r.take() {
			r.askRest(r.request)
		}
	}
	state = r.merged
	if r.waiting > 0 || slices.ContainsFunc(r.targets, r.isBehind) {
		r.key = bytes.Clone(key)
		n.config.Clock.Go(r.repair)
	}
	return state, err
}

// begin asks the replicas in this node's site, and as few others as the quorum needs.
func (r *reading) begin() {
	if t := r.find(r.view.self.name); t != nil {
		state, err := r.config.Replica.Read(r.key)
		if t.asked = true; err != nil {
			r.config.Logger.Warn("cannot read this node's copy of a key", "error", err)
			r.fail(t)
		} else {
			t.answered, t.unsure, t.state, r.own, r.merged = true, r.unsure(r.view), state, state, state
		}
	}
	r.request = append(frame.Word(r.Node.request(r.view, opRead, len(r.key)), fingerprint(r.token, r.own)), r.key...)
	expected := func(t *target) bool { return t.asked && !t.failed }
	for _, far := range [...]bool{false, true} {
		for i := range r.targets {
			t := &r.targets[i]
			if !t.asked && (r.view.distance(t.name) < farAway || far && r.shortfall("r", r.needs.R, r.needs.PR, expected).Name != "") {
				r.ask(t, r.request)
			}
		}
	}
}

// satisfied reports whether the read need wait for no more. Only owners that are sure can end it early.
func (r *reading) satisfied() bool {
	sure := func(t *target) bool { return t.answered && !t.unsure && t.owns == t.counts }
	need, takeAbsence := r.needs.R, r.needs.NotFoundOK
	if !takeAbsence && r.needs.BasicQuorum && len(r.merged) == 0 {
		need, takeAbsence = max(need, r.needs.N/2+1), true
	}
	return r.shortfall("r", need, r.needs.PR, func(t *target) bool { return sure(t) && (takeAbsence || len(t.state) > 0) }).Name == ""
}

// take waits for a reply, and reports whether it was an answer.
func (r *reading) take() bool {
	reply := r.inbox.Take()
	r.waiting--
	t, merged := r.find(reply.From), r.merged
	in, err := r.open(reply)
	var same bool
	in.Flags(&same, &t.unsure)
	if t.state = in.Rest(); same {
		t.state = r.own
	}
	if err = cmp.Or(err, in.Err()); err == nil && len(t.state) > 0 && !bytes.Equal(t.state, merged) {
		merged, err = r.config.Replica.Join(merged, t.state)
	}
	if err != nil {
		r.fail(t)
		return false
	}
	t.answered, r.merged = true, merged
	return true
}

func (r *reading) isBehind(t target) bool {
	return t.answered && t.owns != 0 && !bytes.Equal(t.state, r.merged)
}

func (r *reading) repair() {
	defer r.outlivePanic()
	for r.waiting > 0 {
		r.take()
	}
	var behind []string
	for _, t := range r.targets {
		if r.isBehind(t) {
			behind = append(behind, t.name)
		}
	}
	if len(behind) > 0 {
		r.counts.readRepairs.Add(int64(len(behind)))
		_ = r.callAll(behind, r.mergeRequest(r.view, false, r.key, r.merged), nil) // the trees find what this misses
	}
}

func (n *Node) serveRead(v *view, in *frame.Reader, out []byte) ([]byte, error) {
	theirs, key := in.Word(), in.Rest()
	state, err := n.config.Replica.Read(key)
	same := fingerprint(kv.TokenOf(key), state) == theirs
	if out = frame.Flags(out, same, n.unsure(v)); !same {
		out = append(out, state...)
	}
	return out, cmp.Or(in.Err(), err)
}
