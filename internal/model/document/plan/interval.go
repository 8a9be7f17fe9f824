package plan

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

// cut is a place in the order of values: just before one, or just after it.
type cut struct {
	value bson.Value
	key   []byte
	after bool
}

func compareCuts(a, b cut) int {
	if order := bytes.Compare(a.key, b.key); order != 0 || a.after == b.after {
		return order
	}
	if a.after {
		return 1
	}
	return -1
}

func before(v bson.Value, c bson.Collator) cut {
	return cut{value: v, key: bson.AppendKey(make([]byte, 0, v.Size()+12), v, c)}
}

func (c cut) past() cut {
	c.after = true
	return c
}

// interval is the values between two cuts.
type interval struct{ low, high cut }

func (i interval) isEmpty() bool { return compareCuts(i.low, i.high) >= 0 }
func (i interval) isPoint() bool { return bytes.Equal(i.low.key, i.high.key) }

func point(v bson.Value, c bson.Collator) interval {
	low := before(v, c)
	return interval{low, low.past()}
}

// intervals is a set of values: ascending, apart from each other, and none empty.
// One that has been made is never changed, so they can be shared.
type intervals []interval

var (
	lowest     = before(bson.MinKey, nil)
	highest    = before(bson.MaxKey, nil).past()
	everything = intervals{{lowest, highest}}
	null       = intervals{point(bson.Null, nil)}
	undefined  = intervals{point(bson.Undefined, nil)}
	numbers    = interval{before(bson.Double(math.Inf(-1)), nil), before(bson.Double(math.Inf(1)), nil).past()}

	// ranks holds all the values of each [bson.Type.Rank].
	ranks = rankIntervals()
	// objects is the objects that have fields.
	objects = intervals{{before(bson.Document(bson.Empty), nil).past(), rankOf(bson.TypeDoc).high}}
	// collated is the values whose order a collation can change.
	collated = intervals{{rankOf(bson.TypeString).low, rankOf(bson.TypeArray).high}}
)

func rankOf(t bson.Type) interval { return ranks[t.Rank()] }

func rankIntervals() []interval {
	emptyText := []byte{1, 0, 0, 0, 0}
	pointer, _ := bson.ReadValue(bson.TypeDBPointer, slices.Concat(emptyText, make([]byte, 12)))
	scoped, _ := bson.ReadValue(bson.TypeCodeWithScope, slices.Concat([]byte{14, 0, 0, 0}, emptyText, bson.Empty))
	least := []bson.Value{
		bson.MinKey, bson.Undefined, bson.Null, bson.Double(math.NaN()), bson.String(""),
		bson.Document(bson.Empty), bson.Array(bson.Empty), bson.Binary(0, nil), bson.OID(bson.ObjectID{}),
		bson.Bool(false), bson.Date(math.MinInt64), bson.Timestamp(0), bson.Regex("", ""), pointer,
		bson.Code(""), scoped, bson.MaxKey,
	}
	all := make([]interval, len(least)+1)
	for i, v := range least[:len(least)-1] {
		all[v.Type.Rank()] = interval{before(v, nil), before(least[i+1], nil)}
	}
	for _, greatest := range []bson.Value{
		bson.MinKey, bson.Undefined, bson.Null, bson.Double(math.Inf(1)), bson.Bool(true),
		bson.OID(bson.ObjectID(bytes.Repeat([]byte{0xFF}, 12))), bson.Date(math.MaxInt64), bson.Timestamp(math.MaxUint64),
	} {
		all[greatest.Type.Rank()].high = before(greatest, nil).past()
	}
	all[bson.TypeMaxKey.Rank()] = point(bson.MaxKey, nil)
	return all
}

// unite returns the set of the values in any of list, whose memory it reuses.
func unite(list []interval) intervals {
	slices.SortFunc(list, func(a, b interval) int { return compareCuts(a.low, b.low) })
	united := list[:0]
	for _, i := range list {
		switch last := len(united) - 1; {
		case i.isEmpty():
		case last < 0 || compareCuts(i.low, united[last].high) > 0:
			united = append(united, i)
		case compareCuts(i.high, united[last].high) > 0:
			united[last].high = i.high
		}
	}
	return united
}

func (s intervals) or(t intervals) intervals { return unite(slices.Concat(s, t)) }

func (s intervals) and(t intervals) intervals {
	if s.isEverything() {
		return t
	}
	var both intervals
	for len(s) > 0 && len(t) > 0 {
		shared := s[0]
		if compareCuts(t[0].low, shared.low) > 0 {
			shared.low = t[0].low
		}
		if compareCuts(t[0].high, shared.high) < 0 {
			shared.high, t = t[0].high, t[1:]
		} else {
			s = s[1:]
		}
		if !shared.isEmpty() {
			both = append(both, shared)
		}
	}
	return both
}

func (s intervals) complement() intervals {
	gaps := make([]interval, 0, len(s)+1)
	from := lowest
	for _, i := range s {
		gaps, from = append(gaps, interval{from, i.low}), i.high
	}
	return unite(append(gaps, interval{from, highest}))
}

func (s intervals) meets(t intervals) bool {
	return slices.ContainsFunc(t, func(i interval) bool {
		at, _ := slices.BinarySearchFunc(s, i.low, func(j interval, low cut) int { return cmp.Or(compareCuts(j.high, low), -1) })
		return at < len(s) && compareCuts(s[at].low, i.high) < 0
	})
}

func (s intervals) isEverything() bool {
	return len(s) == 1 && compareCuts(s[0].low, lowest) == 0 && compareCuts(s[0].high, highest) == 0
}

func (s intervals) arePoints() bool {
	return !slices.ContainsFunc(s, func(i interval) bool { return !i.isPoint() })
}

func (s intervals) isPoint() bool { return len(s) == 1 && s[0].isPoint() }
