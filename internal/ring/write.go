package ring

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// Write has one replica apply a client's write, and the others merge the outcome. It returns the new state and the
// replica's result once a quorum has synced them.
func (n *Node) Write(key, write []byte, needs Needs) (state, result []byte, err error) {
	v := n.view.Load()
	if !v.self.present() {
		return nil, nil, ErrGone
	}
	var full error
	for r := n.plan(v, key, needs); ; {
		if err := r.verdict("w", needs.W, needs.PW, mayAnswer); err != nil {
			return nil, nil, cmp.Or(full, err)
		}
		t := r.applier()
		switch state, result, err = n.writeOn(t.name, v, key, write, needs); {
		case errors.Is(err, kv.ErrNoSpace):
			full = err
			r.fail(t)
		case errors.Is(err, ErrUnreachable) || errors.Is(err, errStranger) || errors.Is(err, ErrNoReply) && needs.Repeatable:
			r.fail(t)
		case errors.Is(err, ErrNoReply): // it may have been applied, and an increment must not be applied twice
			n.counts.quorumFailures.Add(1)
			return nil, nil, &QuorumError{"w", needs.W, 0}
		default:
			return state, result, err
		}
	}
}

func (n *Node) writeOn(name string, v *view, key, write []byte, needs Needs) (state, result []byte, err error) {
	if name == n.config.Name {
		return n.coordinate(key, write, needs)
	}
	in, err := n.call(name, append(frame.Bytes(needs.append(n.request(v, opWrite, len(key)+len(write))), key), write...))
	return in.Bytes(), in.Rest(), cmp.Or(err, in.Err())
}

// applier returns the nearest owner, or the first for an ordered write, or else a stand-in.
func (r *round) applier() (best *target) {
	rank := func(t *target) (rank int) {
		if t.owns == 0 {
			rank = farAway + 1
		}
		if !r.needs.Ordered {
			rank += r.view.distance(t.name)
		}
		return rank
	}
	for i := range r.targets {
		if t := &r.targets[i]; !t.failed && (best == nil || rank(t) < rank(best)) {
			best = t
		}
	}
	return best
}

func (needs Needs) append(dst []byte) []byte {
	for _, number := range [...]int{needs.N, needs.R, needs.PR, needs.W, needs.PW} {
		dst = frame.Int(dst, number)
	}
	return frame.Flags(dst, needs.NotFoundOK, needs.BasicQuorum, needs.Sloppy, needs.Lenient, needs.LenientRead, needs.ReadFirst)
}

func (n *Node) serveWrite(in *frame.Reader, out []byte) ([]byte, error) {
	needs := Needs{N: in.Below(MaxMembers), R: in.Int(), PR: in.Int(), W: in.Int(), PW: in.Int()}
	in.Flags(&needs.NotFoundOK, &needs.BasicQuorum, &needs.Sloppy, &needs.Lenient, &needs.LenientRead, &needs.ReadFirst)
	key, write := in.Bytes(), in.Rest()
	if in.Err() != nil {
		return nil, in.Err()
	}
	state, result, err := n.coordinate(key, write, needs)
	return append(frame.Bytes(out, state), result...), err
}

// writing is a round that writes.
type writing struct {
	*round
	request []byte
}

func (n *Node) coordinate(key, write []byte, needs Needs) (state, result []byte, err error) {
	if needs.ReadFirst {
		if state, err = n.Get(key, needs); err != nil {
			return nil, nil, err
		}
	}
	w := &writing{round: n.plan(n.enter(), bytes.Clone(key), needs)}
	finishing := false
	defer func() {
		if !finishing { // a write that stayed counted would hold up every change of members
			w.view.writes.Add(-1)
		}
	}()
	if state, result, err = w.apply(state, write); err != nil || len(state) == 0 {
		return nil, result, cmp.Or(n.syncWrite(), err) // a refusal too may rest on what is not yet durable
	}
	// The others sync while this node does. If it crashes first, they may hold a write that it has lost.
	w.request = n.mergeRequest(w.view, n.config.Periodic, key, state)
	if t := w.find(n.config.Name); t != nil {
		t.asked = true
	}
	w.askRest(w.request)
	if err = n.syncWrite(); err == nil {
		if t := w.find(n.config.Name); t != nil {
			t.answered = true
		}
		for w.waiting > 0 && w.shortfall("w", needs.W, needs.PW, hasAnswered).Name != "" {
			w.take()
		}
		err = w.verdict("w", needs.W, needs.PW, hasAnswered)
	}
	if finishing = true; w.waiting > 0 {
		n.config.Clock.Go(w.finish)
	} else {
		w.finish()
	}
	return state, result, err
}

// apply makes the write on this node, after merging what a read has found.
func (w *writing) apply(found, write []byte) (state, result []byte, err error) {
	if !w.view.self.present() {
		return nil, nil, errStranger
	} else if len(found) > 0 {
		if _, err := w.merge(w.key, found); err != nil {
			return nil, nil, err
		}
	}
	writer := w.writer
	if w.bug == bugSameWriter {
		writer = 1
	}
	_, err = w.change(w.key, func([]byte) (_ []byte, err error) {
		state, result, err = w.config.Replica.Apply(writer, w.key, write)
		return state, err
	})
	return state, result, err
}

func (n *Node) syncWrite() error {
	if n.config.Periodic {
		return nil
	}
	return n.config.Replica.Sync()
}

func (w *writing) take() {
	reply := w.inbox.Take()
	w.waiting--
	if _, err := w.open(reply); err != nil {
		w.fail(w.find(reply.From))
		w.askRest(w.request)
	} else {
		w.find(reply.From).answered = true
	}
}

// finish waits for the last replies, and notes a hint for each owner that missed the write.
func (w *writing) finish() {
	defer w.outlivePanic()
	defer w.view.writes.Add(-1)
	for w.waiting > 0 {
		w.take()
	}
	for _, name := range w.view.owners(w.partition, w.needs.N) {
		if t := w.find(name); (t == nil || t.failed) && slices.Contains(w.view.peers, name) {
			w.hints.add(name, w.key)
		}
	}
}

// mergeRequest may be followed by more pairs from [appendCopy].
func (n *Node) mergeRequest(v *view, unsynced bool, key, state []byte) []byte {
	return appendCopy(frame.Flags(n.request(v, opMerge, len(key)+len(state)), unsynced), key, state)
}

func appendCopy(dst, key, state []byte) []byte { return frame.Bytes(frame.Bytes(dst, key), state) }

func (n *Node) serveMerge(in *frame.Reader) error {
	defer n.enter().writes.Add(-1)
	var unsynced bool
	for in.Flags(&unsynced); in.More(); {
		if _, err := n.merge(in.Bytes(), in.Bytes()); err != nil {
			return err
		}
	}
	if in.Err() != nil || unsynced || n.bug == bugNoSync {
		return in.Err()
	}
	return n.config.Replica.Sync()
}
