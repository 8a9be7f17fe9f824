package structure

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"github.com/steledb/stele/internal/keyenc"
)

// An entry is a member after its score, and sorts as the set does. A small sorted set is a pack of
// entries in order. A large one has each entry as a part, each member's score as another, and [ranks].
const (
	entryTag   = 'o'
	scoreBytes = 8
)

// SortedSet is a key that holds a sorted set, or nothing. Ranks count from 0.
type SortedSet struct{ *object }

// SortedSet returns a key of the present database, or [ErrWrongType].
func (t *Tx) SortedSet(name []byte) (SortedSet, error) {
	o, err := t.loadKind(name, SortedSetKind)
	return SortedSet{o}, err
}

// Cut is a place between two members of a sorted set.
type Cut []byte

// The cuts before and after every member.
var (
	First = Cut{}
	Last  = Cut(bytes.Repeat([]byte{0xFF}, scoreBytes))
)

// ScoreCut returns the cut before the members that have a score, or after them.
func ScoreCut(score float64, after bool) Cut {
	cut := keyenc.AppendFloat64(nil, score)
	if after {
		return keyenc.PrefixEnd(cut)
	}
	return cut
}

// MemberCut returns the cut before or after a name, in a set whose names ascend with their ranks.
func (z SortedSet) MemberCut(member []byte, after bool) Cut {
	if member = z.tx.clone(member); after {
		member = append(member, 0)
	}
	at := func(rank int) (entry Cut) {
		reverse := int64(rank) > z.count/2 // the ends are found with no walk
		for name, score := range z.Range(int64(rank), min(int64(rank)+1, z.count), reverse) {
			return z.entry(name, score)
		}
		return Last
	}
	if first := at(0)[:scoreBytes:scoreBytes]; z.count == 0 || bytes.HasPrefix(at(int(z.count-1)), first) {
		return append(first, member...)
	}
	return at(sort.Search(int(z.count), func(rank int) bool { return bytes.Compare(at(rank)[scoreBytes:], member) >= 0 }))
}

func (z SortedSet) entry(member []byte, score float64) []byte {
	return append(keyenc.AppendFloat64(z.tx.alloc(scoreBytes+len(member)), score), member...)
}

// Score returns a member's score.
func (z SortedSet) Score(member []byte) (float64, bool) {
	if z.large {
		if score, found := z.getPart(z.memberKey(member)); found {
			return keyenc.Float64(score), true
		}
		return 0, false
	}
	for at := 0; at < len(z.body); {
		var entry []byte
		if entry, at = unpack(z.body, at); bytes.Equal(entry[scoreBytes:], member) {
			return keyenc.Float64(entry), true
		}
	}
	return 0, false
}

// seek returns the offset and the rank of the first entry of a small set that is not before a cut.
func (z SortedSet) seek(cut []byte) (at int, rank int64) {
	for ; at < len(z.body); rank++ {
		entry, next := unpack(z.body, at)
		if bytes.Compare(entry, cut) >= 0 {
			break
		}
		at = next
	}
	return at, rank
}

// Put gives a member a score, which must not be NaN, and reports whether it is new.
func (z SortedSet) Put(member []byte, score float64) bool {
	old, found := z.Score(member)
	if !found || old != score {
		z.Replace(member, old, found, score)
	}
	return !found
}

// Replace is Put for a caller that has what Score returned.
func (z SortedSet) Replace(member []byte, old float64, found bool, score float64) {
	if z.create(SortedSetKind); found {
		z.unlink(z.entry(member, old))
	}
	entry := z.entry(member, score)
	if z.outgrows(1, len(entry)) {
		entries := unpackAll(nil, z.enlarge())
		z.count = 0
		ranks(z).reset()
		for _, entry := range entries {
			z.link(entry)
		}
	}
	z.link(entry)
	z.changed()
}

func (z SortedSet) link(entry []byte) {
	if z.count++; !z.large {
		at, _ := z.seek(entry)
		z.body = z.tx.splice(z.body, at, at, entry)
		return
	}
	z.setPart(z.memberKey(entry[scoreBytes:]), entry[:scoreBytes])
	z.setPart(append(z.partKey(entryTag), entry...), nil)
	ranks(z).add(entry)
}

// unlink leaves the member's score in a large set, for the caller to replace or delete.
func (z SortedSet) unlink(entry []byte) {
	if z.count--; !z.large {
		at, _ := z.seek(entry)
		_, next := unpack(z.body, at)
		z.body = z.tx.splice(z.body, at, next)
		return
	}
	z.deletePart(append(z.partKey(entryTag), entry...))
	ranks(z).remove(entry)
}

// Remove reports whether the member was there.
func (z SortedSet) Remove(member []byte) bool {
	score, found := z.Score(member)
	if found {
		z.RemoveScored(member, score)
	}
	return found
}

// RemoveScored is Remove for a member that is known to have a score.
func (z SortedSet) RemoveScored(member []byte, score float64) {
	if z.tx.err != nil {
		return
	}
	if z.unlink(z.entry(member, score)); z.large {
		z.deletePart(z.memberKey(member))
	}
	z.shrunk()
}

// RemoveRange deletes the members from one rank up to but not including another. It costs the lesser
// of what it keeps and what it drops.
func (z SortedSet) RemoveRange(from, to int64) {
	if from >= to {
		return
	}
	if kept := z.count - (to - from); !z.large || to-from <= max(kept, maxSmallMembers) {
		for _, p := range z.Collect(z.Range(from, to, false)) {
			z.RemoveScored(p.Member, p.Value)
		}
		return
	}
	kept := append(z.Collect(z.Range(0, from, false)), z.Collect(z.Range(to, z.count, false))...)
	z.abandonParts()
	z.root = root{kind: SortedSetKind, expireAt: z.expireAt}
	for _, p := range kept {
		z.Replace(p.Member, 0, false, p.Value)
	}
	z.shrunk()
}

// Collect copies what an iteration yields.
func (z SortedSet) Collect(members iter.Seq2[[]byte, float64]) (pairs []Pair[float64]) {
	hoard := z.tx.Hoard()
	for member, score := range members {
		pairs = append(pairs, Pair[float64]{hoard.Keep(member), score})
	}
	return pairs
}

// Before counts the members before a cut.
func (z SortedSet) Before(cut Cut) int64 {
	if z.large {
		return ranks(z).before(cut)
	}
	_, rank := z.seek(cut)
	return rank
}

// Rank returns the rank of a member that has a score.
func (z SortedSet) Rank(member []byte, score float64) int64 { return z.Before(z.entry(member, score)) }

// Between yields the members between two cuts, with their scores.
func (z SortedSet) Between(low, high Cut, reverse bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		if z.large {
			for entry := range z.parts(entryTag, low, high, reverse) {
				if !yield(entry[scoreBytes:], keyenc.Float64(entry)) {
					return
				}
			}
			return
		}
		from, _ := z.seek(low)
		to, _ := z.seek(high)
		var room [maxSmallMembers][]byte
		entries := unpackAll(room[:0], z.body[from:max(from, to)])
		if reverse {
			slices.Reverse(entries)
		}
		for _, entry := range entries {
			if !yield(entry[scoreBytes:], keyenc.Float64(entry)) {
				return
			}
		}
	}
}

// Range yields the members from one rank up to but not including another, which callers keep within Len.
func (z SortedSet) Range(from, to int64, reverse bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		if from >= to {
			return
		}
		low, high, skip, left := First, Last, from, to-from
		if reverse {
			skip = z.count - to
		}
		if z.large && skip > 0 && reverse {
			run := ranks(z).runAt(to - 1)
			high, skip = run.high, run.before+run.count-to
		} else if z.large && skip > 0 {
			run := ranks(z).runAt(from)
			low, skip = run.low, from-run.before
		}
		for member, score := range z.Between(low, high, reverse) {
			if skip--; skip >= 0 {
				continue
			}
			if left--; !yield(member, score) || left == 0 {
				return
			}
		}
		z.tx.Fail(ErrDamaged)
	}
}

// Scan is [Tx.Scan] for the members. A small set comes whole.
func (z SortedSet) Scan(cursor uint64, count int64, visit func(member []byte, score float64) bool) uint64 {
	if z.large {
		return z.scanMembers(cursor, count, func(member, score []byte) bool { return visit(member, keyenc.Float64(score)) })
	}
	z.Between(First, Last, false)(visit)
	return 0
}

// Sample returns count members at random, or all if there are no more and they must be distinct.
func (z SortedSet) Sample(count int64, distinct bool) []Pair[float64] {
	return sample(z.object, count, distinct, z.Between(First, Last, true), func(score []byte) (float64, bool) {
		return keyenc.Float64(score), true
	})
}
