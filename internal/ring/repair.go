package ring

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// repairer fetches what other nodes have and this one should. That one step repairs a replica, refills a wiped one, and
// moves data to new owners. Every node takes it, so none need push.
type repairer struct {
	*Node
	// compared has the members that have stayed reachable since their trees were last compared.
	compared []string
	// lapse is the node's count of lapses when they were.
	lapse int64
	due   time.Time
	turn  int
}

func (r *repairer) step(v *view) error {
	for p := range r.partitions {
		for done := false; !done; {
			var err error
			if done, err = r.build(p); err != nil {
				return err
			} else if !done && !r.config.Clock.Sleep(0) {
				return nil
			}
		}
	}
	var moveErr error
	if len(v.moved) > 0 || v.self.state == Refilling {
		if moveErr = r.move(v); moveErr == nil {
			return nil
		}
	}
	return cmp.Or(r.compare(v), moveErr)
}

// compare repairs from each member that has just come within reach, and from one of the others when that is due.
func (r *repairer) compare(v *view) (first error) {
	peers, now := r.reachable(v), r.config.Clock.Now()
	if lapse := r.lapses.Load(); lapse != r.lapse || len(peers) == 0 {
		r.compared, r.lapse = nil, lapse
	}
	if len(v.peers) == 0 {
		r.mended.Store(r.lapse)
	}
	if len(peers) == 0 || r.bug == bugNoRepair {
		return nil
	}
	next := ""
	if !now.Before(r.due) || r.due.Sub(now) > r.config.RepairPeriod {
		r.due, r.turn = now.Add(r.config.RepairPeriod), r.turn+1
		next = peers[r.turn%len(peers)]
	}
	r.compared = slices.DeleteFunc(r.compared, func(name string) bool { return name == next || !slices.Contains(peers, name) })
	for _, name := range peers {
		if !slices.Contains(r.compared, name) {
			err := r.pull(v, name, v.owns, new(atomic.Int64))
			if first = cmp.Or(first, err); err == nil || !IsAway(err) {
				r.compared = append(r.compared, name)
			}
		}
	}
	if len(r.compared) == len(peers) {
		r.mended.Store(r.lapse)
	}
	return first
}

// move takes this node's part in a move or a refill. Once every member has the view, each write reaches the new owners by
// itself, so one pull from each member fetches all the rest.
func (r *repairer) move(v *view) error {
	if _, err := r.agree(v); err != nil {
		return err
	}
	if v.filling() && r.bug != bugHastyMove {
		v.pulled.Store(0)
		for _, name := range v.peers {
			err := r.pull(v, name, v.owns, &v.pulled)
			if errors.Is(err, kv.ErrNoSpace) && v.self.state != Refilling { // the move may be what is to make room here
				err = r.pull(v, name, v.gains, new(atomic.Int64))
			}
			if err != nil {
				return err
			}
		}
		if err := r.config.Replica.Sync(); err != nil {
			return err
		}
	}
	if v.filled.Store(true); v.self.state == Refilling {
		return r.advance(v, v.self.become(Active))
	}
	if filled, err := r.agree(v); err != nil || !filled {
		return err
	}
	return r.advance(v, v.moved...)
}

// pull fetches all that a member has of the trees that this node wants, where theirs differ. It counts the partitions.
func (r *repairer) pull(v *view, from string, wants func(name string, partition, copies int) bool, done *atomic.Int64) error {
	in, err := r.call(from, r.request(v, opRoots, 0))
	var unfinished error
	for p := 0; p < len(r.partitions) && err == nil; p++ {
		var built bool
		in.Flags(&built)
		mine, _ := r.roots(p)
		for range in.Below(MaxMembers) {
			theirs := root{in.Int(), in.Int(), in.Word()}
			if err = cmp.Or(err, in.Err()); err == nil && built && wants(v.self.name, p, theirs.copies) && !slices.Contains(mine, theirs) {
				err = r.pullTree(v, from, p, theirs.copies)
			}
		}
		if done.Add(1); !built {
			unfinished = errUnsettled
		}
	}
	return cmp.Or(err, in.Err(), unfinished)
}

func (n *Node) serveRoots(out []byte) []byte {
	for p := range n.partitions {
		roots, built := n.roots(p)
		out = frame.Int(frame.Flags(out, built), len(roots))
		for _, r := range roots {
			out = frame.Word(frame.Int(frame.Int(out, r.copies), max(r.keys, 0)), r.hash)
		}
	}
	return out
}

// summary is a key and the fingerprint of its state.
type summary struct {
	key  []byte
	hash uint64
}

func (s summary) append(dst []byte) []byte { return frame.Word(frame.Bytes(dst, s.key), s.hash) }

func readSummary(in *frame.Reader) summary { return summary{in.Bytes(), in.Word()} }

func (r *repairer) pullTree(v *view, from string, p, copies int) error {
	for after, more := []byte(nil), true; more; {
		leaves, built := r.leaves(p, copies)
		if !built || r.view.Load() != v {
			return errUnsettled
		}
		request := frame.Bytes(frame.Int(frame.Int(r.request(v, opKeys, 8*len(leaves)), p), copies), after)
		for _, hash := range leaves {
			request = frame.Word(request, hash)
		}
		in, err := r.call(from, request)
		if err != nil {
			return err
		}
		var wanted [][]byte
		for in.Flags(&more); in.More(); {
			s := readSummary(&in)
			state, err := r.config.Replica.Read(s.key)
			if after = s.key; err != nil {
				return err
			} else if fingerprint(kv.TokenOf(s.key), state) != s.hash {
				wanted = append(wanted, s.key)
			}
		}
		if err := cmp.Or(in.Err(), r.fetch(v, from, wanted)); err != nil {
			return err
		}
	}
	return nil
}

// serveKeys lists a page of the keys in the leaves that differ from the asker's.
func (n *Node) serveKeys(in *frame.Reader, out []byte) ([]byte, error) {
	p, copies, after := in.Below(len(n.partitions)), in.Int(), in.Bytes()
	leaves, built := n.leaves(p, copies)
	for i, mine := range leaves {
		if in.Word() == mine {
			leaves[i] = 0
		}
	}
	if in.Err() != nil || !built {
		return nil, cmp.Or(in.Err(), errUnsettled)
	}
	var page []byte
	read := 0
	for leaf := 0; leaf < len(leaves); leaf++ {
		if leaves[leaf] == 0 {
			continue
		}
		first := leaf
		for leaf+1 < len(leaves) && leaves[leaf+1] != 0 {
			leaf++
		}
		span, start := n.span(p, first, leaf), []byte(nil)
		if token := kv.TokenOf(after); len(after) > 0 && token > span.Last {
			continue
		} else if len(after) > 0 && token >= span.First {
			span.First, start = token, after
		}
		for c, err := range n.config.Replica.Scan(span.First, span.Last, start) {
			if err != nil {
				return nil, err
			} else if n.config.Replica.Copies(c.Key) != copies {
				continue
			}
			page, read = summary{c.Key, fingerprint(c.Token, c.State)}.append(page), read+len(c.State)
			if len(page) >= pageBytes/8 || read >= listBytes {
				return append(frame.Flags(out, true), page...), nil
			}
		}
	}
	return append(frame.Flags(out, false), page...), nil
}

func (r *repairer) fetch(v *view, from string, keys [][]byte) error {
	for len(keys) > 0 {
		request := r.request(v, opFetch, 0)
		for _, key := range keys {
			request = frame.Bytes(request, key)
		}
		in, err := r.call(from, request)
		for first := true; err == nil && len(keys) > 0 && (first || in.More()); first, keys = false, keys[1:] {
			var changed bool
			if changed, err = r.merge(keys[0], in.Bytes()); changed {
				r.counts.treeRepairs.Add(1)
			}
		}
		if err = cmp.Or(err, in.Err()); err != nil {
			return err
		}
	}
	return nil
}

// serveFetch returns the states of as many of the keys as fill a page.
func (n *Node) serveFetch(in *frame.Reader, out []byte) ([]byte, error) {
	for in.More() && len(out) < pageBytes {
		state, err := n.config.Replica.Read(in.Bytes())
		if err != nil {
			return nil, err
		}
		out = frame.Bytes(out, state)
	}
	return out, in.Err()
}
