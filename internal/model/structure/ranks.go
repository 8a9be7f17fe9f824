package structure

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

const (
	nodeTag = 'p'
	// A rank is found by reading a few nodes, and then at most one run.
	maxRunEntries = 256
	maxNodeSlots  = 24
	countBytes    = 6
	nodeIDBytes   = 8
)

// ranks is a B-tree that counts a large sorted set's entries, which it cuts into runs.
//
// A node is its height, then a pack of slots. A slot is a count of entries, the id of a node unless the
// height is 0, and the cut at which those entries start. A node's first slot starts where the node
// does, whatever its cut. The top node is the root's body. Runs and nodes split when they are full, and
// go when they are empty.
type ranks SortedSet

// slot is a place in a node.
type slot struct {
	id       []byte // of the node, or nil for the top one
	node     []byte
	from, to int
}

// run is the way down to a run of entries.
type run struct {
	path          []slot
	low, high     Cut
	before, count int64
}

func slotCount(item []byte) int64 {
	return int64(binary.BigEndian.Uint16(item))<<32 | int64(binary.BigEndian.Uint32(item[2:]))
}

func appendCount(dst []byte, count int64) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, uint16(count>>32)), uint32(count))
}

func slotCut(node, item []byte) []byte {
	if node[0] == 0 {
		return item[countBytes:]
	}
	return item[countBytes+nodeIDBytes:]
}

func slotChild(item []byte) []byte { return item[countBytes : countBytes+nodeIDBytes] }

func newSlot(count int64, child, cut []byte) []byte {
	return slices.Concat(appendCount(nil, count), child, cut)
}

func (s slot) item() []byte {
	item, _ := unpack(s.node, s.from)
	return item
}

// reset makes a tree of one empty run.
func (r ranks) reset() { r.body = r.tx.splice([]byte{0}, 1, 1, newSlot(0, nil, nil)) }

func (r ranks) nodeKey(id []byte) []byte { return append(r.partKey(nodeTag), id...) }

func (r ranks) store(id, node []byte) {
	if id == nil {
		r.body = node
	} else {
		r.setPart(r.nodeKey(id), node)
	}
}

// descend goes down to a run, past each slot for which the next one's cut and rank pass a test.
// The path is empty if the transaction has failed.
func (r ranks) descend(path []slot, passes func(cut []byte, rank int64) bool) run {
	found := run{path: path, low: First, high: Last}
	for at := (slot{node: r.body}); r.tx.err == nil; {
		var item []byte
		at.from = 1
		for item, at.to = unpack(at.node, at.from); at.to < len(at.node); {
			next, end := unpack(at.node, at.to)
			cut := slotCut(at.node, next)
			if !passes(cut, found.before+slotCount(item)) {
				found.high = cut
				break
			}
			found.before += slotCount(item)
			found.low, item, at.from, at.to = cut, next, at.to, end
		}
		if found.path, found.count = append(found.path, at), slotCount(item); at.node[0] == 0 {
			return found
		}
		at = slot{id: slotChild(item), node: r.mustGetPart(r.nodeKey(slotChild(item)))}
	}
	return run{low: First, high: Last}
}

func (r ranks) runOf(entry []byte, path []slot) run {
	return r.descend(path, func(cut []byte, _ int64) bool { return bytes.Compare(cut, entry) <= 0 })
}

func (r ranks) runAt(rank int64) run {
	return r.descend(nil, func(_ []byte, start int64) bool { return start <= rank })
}

func (r ranks) before(cut Cut) int64 {
	if bytes.Equal(cut, Last) {
		return r.count
	}
	found := r.runOf(cut, nil)
	for range r.parts(entryTag, found.low, cut, false) {
		found.before++
	}
	return found.before
}

// recount adds to the counts along a path.
func (r ranks) recount(path []slot, by int64) {
	for i := range path {
		path[i].node = r.tx.clone(path[i].node)
		item := path[i].item()
		appendCount(item[:0], slotCount(item)+by)
		r.store(path[i].id, path[i].node)
	}
}

// add counts an entry that has been stored.
func (r ranks) add(entry []byte) {
	var room [8]slot
	found := r.runOf(entry, room[:0])
	if r.recount(found.path, 1); found.count < maxRunEntries {
		return
	}
	const kept = maxRunEntries / 2
	var last []byte
	seen := 0
	for next := range r.parts(entryTag, found.low, found.high, false) {
		if seen++; seen == kept {
			last = bytes.Clone(next)
		} else if seen > kept {
			shared := 0
			for shared < len(last) && last[shared] == next[shared] {
				shared++
			}
			r.split(found.path, kept, nil, next[:shared+1])
			return
		}
	}
	r.tx.Fail(ErrDamaged)
}

// split leaves the last slot of a path with kept entries, and gives the rest to a new slot after it.
func (r ranks) split(path []slot, kept int64, child, cut []byte) {
	at, above := path[len(path)-1], path[:len(path)-1]
	item := at.item()
	node := r.tx.splice(at.node, at.from, at.to, newSlot(kept, nil, item[countBytes:]), newSlot(slotCount(item)-kept, child, cut))
	items := unpackAll(nil, node[1:])
	if len(items) <= maxNodeSlots {
		r.store(at.id, node)
		return
	}
	if at.id == nil {
		at.id = newNodeID()
		top := r.tx.splice([]byte{node[0] + 1}, 1, 1, newSlot(sumSlots(items), at.id, nil))
		above = []slot{{node: top, from: 1, to: len(top)}}
	}
	left, right, rightID := items[:len(items)/2], items[len(items)/2:], newNodeID()
	r.store(at.id, r.tx.splice(node[:1], 1, 1, left...))
	r.store(rightID, r.tx.splice(node[:1], 1, 1, right...))
	r.split(above, sumSlots(left), rightID, slotCut(node, right[0]))
}

func newNodeID() []byte { return binary.BigEndian.AppendUint64(nil, rand.Uint64()) }

func sumSlots(items [][]byte) (sum int64) {
	for _, item := range items {
		sum += slotCount(item)
	}
	return sum
}

// remove stops counting an entry.
func (r ranks) remove(entry []byte) {
	var room [8]slot
	path := r.runOf(entry, room[:0]).path
	emptied := slices.IndexFunc(path, func(at slot) bool { return slotCount(at.item()) <= 1 })
	if emptied < 0 {
		r.recount(path, -1)
		return
	}
	r.recount(path[:emptied], -1)
	for _, below := range path[emptied+1:] {
		r.deletePart(r.nodeKey(below.id))
	}
	at := path[emptied]
	node := r.tx.splice(at.node, at.from, at.to)
	if len(node) == 1 && at.id != nil {
		r.tx.Fail(ErrDamaged) // its parent counts more, and so was read before another node's commit
		return
	}
	if r.store(at.id, node); len(r.body) == 1 {
		r.reset()
	}
	for r.body[0] > 0 && r.tx.err == nil {
		only, end := unpack(r.body, 1)
		if end < len(r.body) {
			return
		}
		if child := r.mustGetPart(r.nodeKey(slotChild(only))); child != nil {
			r.deletePart(r.nodeKey(slotChild(only)))
			r.body = child
		}
	}
}
