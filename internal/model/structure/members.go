package structure

import (
	"encoding/binary"
	"iter"
	"math"
	"math/rand/v2"
)

// The members of a large set, hash or sorted set are parts in the order of their positions.
const (
	memberTag     = 'n'
	positionBytes = 8
)

// sampleWindow is how many neighbours a random choice is made among. The first after a random
// position would favour those that follow a wide gap.
const sampleWindow = 16

func (o *object) memberKey(member []byte) []byte {
	return append(binary.BigEndian.AppendUint64(o.partKey(memberTag), positionOf(member)), member...)
}

// pager ends a scan after a count of keys, but never between two at one position.
type pager struct {
	left       int64
	last, next uint64
}

func (p *pager) admits(key []byte) bool {
	position := binary.BigEndian.Uint64(key)
	if p.left <= 0 && position != p.last {
		p.next = position
		return false
	}
	p.left, p.last = p.left-1, position
	return true
}

// scanMembers is [Tx.Scan] for the members of a large value. It stops early if visit says so.
func (o *object) scanMembers(cursor uint64, count int64, visit func(member, value []byte) bool) uint64 {
	page := pager{left: count}
	for key, value := range o.parts(memberTag, binary.BigEndian.AppendUint64(nil, cursor), nil, false) {
		if !page.admits(key) || !visit(key[positionBytes:], value) {
			break
		}
	}
	return page.next
}

// Pair is a member with its value.
type Pair[V any] struct {
	Member []byte
	Value  V
}

// sample returns count members at random, or all if there are no more and they must be distinct.
// All yields the members with values that last. Keep turns a part into such a value, or refuses it.
func sample[V any](o *object, count int64, distinct bool, all iter.Seq2[[]byte, V], keep func([]byte) (V, bool)) []Pair[V] {
	if o.large && count < o.count/sampleWindow/2 {
		if chosen := probe(o, count, distinct, keep); int64(len(chosen)) == count {
			return chosen
		}
	}
	var pool []Pair[V]
	hoard := o.tx.Hoard()
	for member, value := range all {
		pool = append(pool, Pair[V]{hoard.Keep(member), value})
	}
	if distinct || len(pool) == 0 {
		if count < int64(len(pool)) {
			rand.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
		}
		return pool[:min(count, int64(len(pool)))]
	}
	chosen := make([]Pair[V], count)
	for i := range chosen {
		chosen[i] = pool[rand.N(len(pool))]
	}
	return chosen
}

// probe seeks to random positions. It may return too few, if it meets many that it cannot use.
func probe[V any](o *object, count int64, distinct bool, keep func([]byte) (V, bool)) (chosen []Pair[V]) {
	taken, hoard := map[string]bool{}, o.tx.Hoard()
	for tries := 2*count + sampleWindow; int64(len(chosen)) < count && tries > 0 && o.tx.err == nil; tries-- {
		skip, found := rand.N(sampleWindow), false
		visit := func(member, part []byte) bool {
			if skip--; skip >= 0 {
				return true
			}
			if value, usable := keep(hoard.Keep(part)); usable && !taken[string(member)] {
				chosen, taken[string(member)] = append(chosen, Pair[V]{hoard.Keep(member), value}), distinct
			}
			found = true
			return false
		}
		if o.scanMembers(rand.Uint64N(1<<positionBits), math.MaxInt64, visit); !found {
			o.scanMembers(0, math.MaxInt64, visit)
		}
	}
	return chosen
}
