package ring

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// coverTries bounds how often a coverage query is planned anew because nodes failed or disagreed.
const coverTries = 8

// sources returns the reachable nodes that should hold a partition's keys: the full, then those that are behind, then
// those that are filling, and among equals the nearest first.
func (n *Node) sources(v *view, partition, copies int, behind []string) []string {
	full := v.layouts[0].owners(partition, copies)
	rank := func(name string) int {
		if m, _ := v.find(name); m.state == Refilling || !slices.Contains(full, name) {
			return farAway + 2 + v.distance(name)
		} else if slices.Contains(behind, name) {
			return farAway + 1
		}
		return v.distance(name)
	}
	names := slices.DeleteFunc(slices.Clone(v.owners(partition, copies)), func(name string) bool { return !n.up(v, name) })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return names
}

// Sources returns the nodes to ask about a key, the best first.
func (n *Node) Sources(key []byte, copies int) []string {
	return n.sources(n.view.Load(), n.partitionOf(kv.TokenOf(key)), copies, n.knownBehind())
}

func (n *Node) knownBehind() []string {
	if n.behind() {
		return []string{n.config.Name}
	}
	return nil
}

// Cover puts a question to nodes that between them own every key of an n_val, and gives each its own ranges of tokens, so
// that each key is seen once. It fails rather than leave out a range.
func (n *Node) Cover(copies int, question []byte) (answers [][]byte, err error) {
	var failed []string
	behind := n.knownBehind()
	for try := 0; try < coverTries+len(behind); try++ {
		v := n.view.Load()
		if !v.self.present() {
			return nil, ErrGone
		}
		shares, whole := n.share(v, copies, failed, behind)
		if !whole {
			break
		}
		requests := map[string][]byte{}
		for name, within := range shares {
			lastResort := slices.Contains(behind, name)
			requests[name] = frame.Bytes(frame.Flags(n.request(v, opCover, len(question)+16*len(within)), lastResort), question)
			for _, r := range within {
				requests[name] = frame.Word(frame.Word(requests[name], uint64(r.First)), uint64(r.Last))
			}
		}
		answers = nil
		for _, reply := range n.askEach(requests)() {
			if reply.Err == nil {
				answers = append(answers, reply.Body)
			} else if errors.Is(reply.Err, errBehind) {
				behind = append(behind, reply.From)
			} else if !IsAway(reply.Err) {
				return nil, reply.Err
			} else if reply.From != v.self.name && n.tell([]string{reply.From}) != nil {
				failed = append(failed, reply.From)
			}
		}
		if len(answers) == len(shares) {
			return answers, nil
		}
	}
	n.counts.quorumFailures.Add(1)
	return nil, &QuorumError{"r", 1, 0}
}

// share gives each partition to its best source, and reports whether each has one.
func (n *Node) share(v *view, copies int, failed, behind []string) (shares map[string][]Range, whole bool) {
	shares = map[string][]Range{}
	for p := range n.partitions {
		sources := n.sources(v, p, copies, behind)
		i := slices.IndexFunc(sources, func(name string) bool { return !slices.Contains(failed, name) })
		if i < 0 || !v.speaksFor(sources[i], p, copies) {
			return nil, false
		}
		span, within := n.span(p, 0, n.leafCount()-1), shares[sources[i]]
		if last := len(within) - 1; last >= 0 && within[last].Last+1 == span.First {
			within[last].Last = span.Last
		} else {
			shares[sources[i]] = append(within, span)
		}
	}
	return shares, true
}

// speaksFor reports whether a member owns a partition, and has not lost keys of it that another owner may still have.
func (v *view) speaksFor(name string, partition, copies int) bool {
	owners := v.layouts[0].owners(partition, copies)
	kept := func(name string) bool {
		m, _ := v.find(name)
		return m.present() && m.state != Refilling
	}
	return slices.Contains(owners, name) && (kept(name) || !slices.ContainsFunc(owners, kept))
}

// Ask puts a question to each of several nodes at once, and returns a function that waits for their answers.
func (n *Node) Ask(questions map[string][]byte) func() []Reply {
	v, requests := n.view.Load(), map[string][]byte{}
	for name, question := range questions {
		requests[name] = frame.Bytes(frame.Flags(n.request(v, opAsk, len(question)), true), question)
	}
	return n.askEach(requests)
}

// Reachable returns the other members that seem to be up.
func (n *Node) Reachable() []string { return n.reachable(n.view.Load()) }

func (n *Node) askEach(requests map[string][]byte) func() []Reply {
	inbox, replies := n.config.Clock.NewInbox(len(requests)), make([]Reply, len(requests))
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		n.send(name, requests[name], true, inbox)
	}
	return func() []Reply {
		for i := range replies {
			reply := inbox.Take()
			in, err := n.open(reply)
			replies[i] = Reply{reply.From, in.Rest(), err}
		}
		return replies
	}
}

func (n *Node) serveQuestion(v *view, kind op, in *frame.Reader, out []byte) ([]byte, error) {
	var evenIfBehind bool
	in.Flags(&evenIfBehind)
	question, within := in.Bytes(), []Range(nil)
	for in.More() {
		within = append(within, Range{kv.Token(in.Word()), kv.Token(in.Word())})
	}
	if in.Err() != nil {
		return nil, in.Err()
	} else if n.behind() && !evenIfBehind {
		return nil, errBehind
	}
	answer, err := n.config.Host.Answer(question, within)
	if kind == opCover && !slices.Equal(n.view.Load().members, v.members) { // it may have handed off part of a range
		return nil, errUnsettled
	}
	return append(out, answer...), err
}
