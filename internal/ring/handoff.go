package ring

import (
	"cmp"
	"slices"
	"time"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// offerKeys is how many keys one offer names.
const offerKeys = 512

// courier brings owners the writes that they missed, and the copies that this node holds and does not own.
type courier struct {
	*Node
	// peers is who could be reached at the last step.
	peers []string
	// paused holds the work back after a failure that is not likely to pass at once.
	paused time.Time
}

func (c *courier) step(v *view) error {
	now := c.config.Clock.Now()
	if now.Before(c.paused) && c.paused.Sub(now) <= c.config.RepairPeriod {
		return nil
	}
	err := cmp.Or(c.deliverHints(v), c.handOff(v))
	if err != nil && !IsAway(err) {
		c.paused = now.Add(c.config.RepairPeriod)
	}
	if err != nil || v.self.state != Draining || !c.isEmpty() {
		return err
	}
	// Once all know that it is going, and have ended their older writes, nothing more can arrive.
	if _, err := c.agree(v); err != nil || v.writes.Load() > 0 || !c.isEmpty() {
		return err
	} else if err := c.config.Replica.Sync(); err != nil {
		return err
	}
	return c.advance(v, v.self.become(Gone))
}

func (c *courier) isEmpty() bool {
	for p := range c.partitions {
		if roots, built := c.roots(p); len(roots) > 0 || !built {
			return false
		}
	}
	return true
}

func (c *courier) deliverHints(v *view) (first error) {
	for _, name := range c.hints.names() {
		if !slices.Contains(v.peers, name) {
			c.hints.deliver(name, func([][]byte) [][]byte { return nil })
		} else if c.up(v, name) {
			c.hints.deliver(name, func(keys [][]byte) [][]byte {
				left, err := c.push(v, name, keys)
				first = cmp.Or(first, err)
				return left
			})
		}
	}
	return first
}

// push has a member merge and sync this node's states of some keys, and returns those that it may not have.
func (c *courier) push(v *view, to string, keys [][]byte) (left [][]byte, err error) {
	for len(keys) > 0 {
		request, count := frame.Flags(c.request(v, opMerge, 0), false), 0
		for ; count < min(len(keys), offerKeys) && len(request) < pageBytes; count++ {
			state, err := c.config.Replica.Read(keys[count])
			if err != nil {
				return keys, err
			}
			request = appendCopy(request, keys[count], state)
		}
		if _, err := c.call(to, request); err != nil {
			return keys, err
		}
		c.counts.handedOff.Add(int64(count))
		keys = keys[count:]
	}
	return nil, nil
}

// handOff offers each tree that this node does not own to its owners. While one of them is away the copies must stay, so
// the rest are offered them only when someone has come or gone.
func (c *courier) handOff(v *view) (first error) {
	peers := c.reachable(v)
	same := slices.Equal(peers, c.peers)
	for p := range c.partitions {
		roots, built := c.roots(p)
		for _, r := range roots {
			owners := v.owners(p, r.copies)
			if !built || slices.Contains(owners, v.self.name) {
				continue
			}
			present := slices.DeleteFunc(slices.Clone(owners), func(name string) bool { return !slices.Contains(peers, name) })
			if all := len(present) == len(owners) || c.bug == bugHastyHandoff; len(present) > 0 && (all || !same) {
				first = cmp.Or(first, c.handOffTree(v, p, r.copies, present, all))
			}
		}
		if c.view.Load() != v {
			return errUnsettled
		}
	}
	if first == nil {
		c.peers = peers
	}
	return first
}

func (c *courier) handOffTree(v *view, p, copies int, owners []string, drop bool) error {
	var page []summary
	span, read := c.span(p, 0, c.leafCount()-1), 0
	for stray, err := range c.config.Replica.Scan(span.First, span.Last, nil) {
		if err != nil {
			return err
		} else if c.config.Replica.Copies(stray.Key) != copies {
			continue
		}
		page, read = append(page, summary{stray.Key, fingerprint(stray.Token, stray.State)}), read+len(stray.State)
		if len(page) == offerKeys || read >= listBytes {
			if err := c.offer(v, page, owners, drop); err != nil {
				return err
			}
			page, read = page[:0], 0
		}
	}
	return c.offer(v, page, owners, drop)
}

// offer sends each owner the copies that it lacks, and then drops those that have not changed meanwhile.
func (c *courier) offer(v *view, page []summary, owners []string, drop bool) error {
	lacking, err := c.differences(v, opOffer, page, owners)
	for i := 0; i < len(owners) && err == nil && c.bug != bugHastyHandoff; i++ {
		var keys [][]byte
		for _, index := range lacking[owners[i]] {
			keys = append(keys, page[index].key)
		}
		if _, err = c.push(v, owners[i], keys); err == nil && len(keys) > 0 && drop {
			// An owner that had moved on to another view could be handing the same copies back.
			_, err = c.call(owners[i], c.request(v, opAgree, 0))
		}
	}
	for i := 0; i < len(page) && err == nil && drop; i++ {
		_, err = c.forget(v, page[i])
	}
	return err
}

// differences asks members which keys of a page they hold otherwise. They sync what they hold before they answer.
func (n *Node) differences(v *view, kind op, page []summary, names []string) (map[string][]int, error) {
	request, differing := n.request(v, kind, 0), map[string][]int{}
	for _, s := range page {
		request = s.append(request)
	}
	return differing, n.callAll(names, request, func(from string, in *frame.Reader) error {
		for in.More() {
			differing[from] = append(differing[from], in.Below(len(page)))
		}
		return nil
	})
}

// serveComparison answers [Node.differences]. For a tombstone, a member that is no owner may as well hold nothing.
func (n *Node) serveComparison(v *view, kind op, in *frame.Reader, out []byte) ([]byte, error) {
	for i := 0; in.More(); i++ {
		s := readSummary(in)
		_, err := n.change(s.key, func(state []byte) ([]byte, error) {
			token := kv.TokenOf(s.key)
			excused := kind == opVouch && len(state) == 0 && !v.owns(v.self.name, n.partitionOf(token), n.config.Replica.Copies(s.key))
			if !excused && fingerprint(token, state) != s.hash {
				out = frame.Int(out, i)
			}
			return state, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return out, cmp.Or(in.Err(), n.config.Replica.Sync())
}
