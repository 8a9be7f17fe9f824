package ring

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// maxReapBytes bounds the keys that wait for their second check.
const maxReapBytes = 32 << 20

// reaper drops the tombstones of which this node is the first owner. After a first check no member holds an older state,
// but one may be on its way somewhere. By the second it has arrived: at an owner, whose tombstone absorbs it, or at a
// stand-in, which then fails the check.
type reaper struct {
	*Node
	// vouched passed their first check at the last step, in that view.
	vouched []summary
	under   *view
}

func (r *reaper) step(v *view) error {
	vouched, under := r.vouched, r.under
	r.vouched, r.under = nil, v
	if r.bug != bugHastyReap && !r.Whole() {
		return nil
	}
	if under != nil && slices.Equal(under.members, v.members) {
		for page := range slices.Chunk(vouched, offerKeys) {
			if err := r.drop(v, page); err != nil {
				return err
			}
		}
	}
	found, err := r.tombstones(v)
	for page := range slices.Chunk(found, offerKeys) {
		if err == nil {
			page, err = r.vouch(v, page)
			r.vouched = append(r.vouched, page...)
		}
	}
	return err
}

func (r *reaper) tombstones(v *view) (found []summary, _ error) {
	replica, size := r.config.Replica, 0
	for key, err := range replica.Tombstones(r.config.Clock.Now()) {
		if err != nil || size >= maxReapBytes {
			return found, err
		}
		token := kv.TokenOf(key)
		if !slices.Contains(v.owners(r.partitionOf(token), 1), v.self.name) {
			continue
		}
		state, err := replica.Read(key)
		if err != nil {
			return nil, err
		} else if replica.Deleted(state) {
			found, size = append(found, summary{key, fingerprint(token, state)}), size+len(key)+hintOverhead
		}
	}
	return found, nil
}

// vouch returns the tombstones that every owner has, and of whose keys no member has anything else.
func (r *reaper) vouch(v *view, page []summary) ([]summary, error) {
	if r.bug == bugHastyReap {
		return page, nil
	}
	differing, err := r.differences(v, opVouch, page, append(slices.Clip(v.peers), v.self.name))
	if err != nil {
		return nil, err
	}
	page = slices.Clone(page)
	for _, indexes := range differing {
		for _, i := range indexes {
			page[i].hash = 0
		}
	}
	return slices.DeleteFunc(page, func(s summary) bool { return s.hash == 0 }), nil
}

func (r *reaper) drop(v *view, page []summary) error {
	page, err := r.vouch(v, page)
	if len(page) == 0 {
		return err
	}
	request := r.request(v, opForget, 0)
	for _, s := range page {
		request = s.append(request)
	}
	// An owner that misses this gives the others the tombstone back, and it goes at a later step.
	return r.callAll(append(slices.Clip(v.peers), v.self.name), request, nil)
}

func (n *Node) serveForget(v *view, in *frame.Reader) (err error) {
	for in.More() && err == nil {
		var gone bool
		if gone, err = n.forget(v, readSummary(in)); gone {
			n.counts.reaped.Add(1)
		}
	}
	return cmp.Or(err, in.Err())
}
