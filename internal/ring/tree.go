package ring

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/kv"
)

// buildBytes is about how much of a partition is read into its trees before its writers get a turn.
const buildBytes = 1 << 20

// partition guards every change to a range of tokens, and keeps its Merkle trees in step. The trees lie only in memory,
// where their size does not depend on the data, so a start builds them anew and no crash can leave them wrong.
type partition struct {
	sync.Mutex
	// trees has one for each n_val, since that says which nodes should agree on it.
	trees []*tree
	// built counts the leaves that are kept up. The rest are yet to be read.
	built int
}

type root struct {
	copies, keys int
	hash         uint64
}

// tree has at each node the XOR of the fingerprints below it.
type tree struct {
	root
	leaves []uint64
}

// fingerprint is zero for no state.
func fingerprint(token kv.Token, state []byte) uint64 {
	if len(state) == 0 {
		return 0
	}
	high, low := bits.Mul64(xxhash.Sum64(state), uint64(token)|1)
	return max(1, high^low)
}

func (n *Node) partitionOf(token kv.Token) int { return int(token >> (64 - n.config.PartitionBits)) }

func (n *Node) leafCount() int { return 1 << n.config.LeafBits }

func (n *Node) leafOf(token kv.Token) int {
	return int(token>>(64-n.config.PartitionBits-n.config.LeafBits)) & (n.leafCount() - 1)
}

// span returns the tokens of a partition's leaves from first to last.
func (n *Node) span(p, first, last int) Range {
	shift := n.config.PartitionBits + n.config.LeafBits
	start := func(leaf int) kv.Token { return kv.Token(p*n.leafCount()+leaf) << (64 - shift) }
	return Range{start(first), start(last) | math.MaxUint64>>shift}
}

// note puts a change into a tree. The caller holds the partition.
func (n *Node) note(part *partition, token kv.Token, key, before, after []byte) {
	copies := n.config.Replica.Copies(key)
	i := slices.IndexFunc(part.trees, func(t *tree) bool { return t.copies == copies })
	if i < 0 {
		i, part.trees = len(part.trees), append(part.trees, &tree{root{copies: copies}, make([]uint64, n.leafCount())})
	}
	t, change := part.trees[i], fingerprint(token, before)^fingerprint(token, after)
	t.hash ^= change
	t.leaves[n.leafOf(token)] ^= change
	t.keys += min(len(after), 1) - min(len(before), 1)
}

// change runs edit, which takes a key's state and returns the one that it has left, alone in the key's partition.
func (n *Node) change(key []byte, edit func(before []byte) (after []byte, err error)) (changed bool, err error) {
	token := kv.TokenOf(key)
	part := &n.partitions[n.partitionOf(token)]
	part.Lock()
	defer part.Unlock()
	before, err := n.config.Replica.Read(key)
	if err != nil {
		return false, err
	}
	after, err := edit(before)
	if changed = err == nil && !bytes.Equal(before, after); changed && n.leafOf(token) < part.built {
		n.note(part, token, key, before, after)
	}
	return changed, err
}

func (n *Node) merge(key, state []byte) (changed bool, err error) {
	return n.change(key, func(before []byte) ([]byte, error) {
		if len(state) == 0 || bytes.Equal(before, state) {
			return before, nil
		}
		return n.config.Replica.Merge(key, state)
	})
}

// forget drops a key if it has a fingerprint and the view still holds. Since it checks that within the partition, no node
// that this one has since vouched to can be relying on the copy.
func (n *Node) forget(v *view, s summary) (bool, error) {
	return n.change(s.key, func(before []byte) ([]byte, error) {
		if n.view.Load() != v || fingerprint(kv.TokenOf(s.key), before) != s.hash {
			return before, nil
		}
		return nil, n.config.Replica.Forget(s.key, before)
	})
}

// build reads some more of a partition into its trees.
func (n *Node) build(p int) (done bool, err error) {
	part := &n.partitions[p]
	part.Lock()
	defer part.Unlock()
	if part.built == n.leafCount() {
		return true, nil
	}
	rest, size, sound := n.span(p, part.built, n.leafCount()-1), 0, false
	defer func() {
		if !sound { // an error or a panic has left a leaf half read
			part.trees, part.built = nil, 0
		}
	}()
	for c, err := range n.config.Replica.Scan(rest.First, rest.Last, nil) {
		if err != nil {
			return false, err
		}
		if leaf := n.leafOf(c.Token); leaf > part.built {
			if part.built = leaf; size >= buildBytes {
				sound = true
				return false, nil
			}
		}
		n.note(part, c.Token, c.Key, nil, c.State)
		size += len(c.Key) + len(c.State)
	}
	part.built, sound = n.leafCount(), true
	return true, nil
}

// Recount has the trees built anew, since some key's n_val has changed.
func (n *Node) Recount() {
	for p := range n.partitions {
		part := &n.partitions[p]
		part.Lock()
		part.trees, part.built = nil, 0
		part.Unlock()
	}
	n.lapses.Add(1)
}

// roots returns the roots of a partition's trees that hold something.
func (n *Node) roots(p int) (roots []root, built bool) {
	part := &n.partitions[p]
	part.Lock()
	defer part.Unlock()
	for _, t := range part.trees {
		if t.keys != 0 {
			roots = append(roots, t.root)
		}
	}
	return roots, part.built == n.leafCount()
}

func (n *Node) leaves(p, copies int) (leaves []uint64, built bool) {
	part := &n.partitions[p]
	part.Lock()
	defer part.Unlock()
	leaves = make([]uint64, n.leafCount())
	if i := slices.IndexFunc(part.trees, func(t *tree) bool { return t.copies == copies }); i >= 0 {
		copy(leaves, part.trees[i].leaves)
	}
	return leaves, part.built == n.leafCount()
}
