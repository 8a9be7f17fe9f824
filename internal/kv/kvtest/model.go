package kvtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// model is what a store should hold: its pairs, in order.
type model []kv.Pair

func (m model) find(key kv.Key) (int, bool) {
	return slices.BinarySearchFunc(m, key, func(p kv.Pair, key kv.Key) int { return p.Key.Compare(key) })
}

func (m *model) apply(batch *kv.Batch) {
	for _, write := range batch.Writes {
		at, found := m.find(write.Key)
		if found {
			*m = slices.Delete(*m, at, at+1)
		}
		if !write.Delete {
			*m = slices.Insert(*m, at, kv.Pair{Key: write.Key, Item: kv.Item{Value: write.Value}})
		}
	}
}

func (m model) scan(span kv.Span) []kv.Pair {
	pairs := slices.DeleteFunc(slices.Clone(m), func(p kv.Pair) bool { return !span.Contains(p.Key) })
	if span.Reverse {
		slices.Reverse(pairs)
	}
	return pairs
}

// dice makes keys from few and awkward parts, so that they often meet each other and the bounds.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) key() kv.Key {
	tokens := []kv.Token{0, 1, 1 << 63, math.MaxUint64}
	name := make([]byte, d.IntN(4))
	for i := range name {
		name[i] = "\x00a\xff"[d.IntN(3)]
	}
	return kv.Key{Space: space + kv.Space(d.IntN(2)), Token: tokens[d.IntN(len(tokens))], Bytes: name}
}

func (d dice) span() kv.Span {
	from, to := d.key(), d.key()
	span := kv.Span{
		Space: from.Space, First: min(from.Token, to.Token), Last: max(from.Token, to.Token),
		Start: from.Bytes, End: to.Bytes, Reverse: d.IntN(2) == 0,
	}
	if d.IntN(3) == 0 {
		span.End = nil
	}
	return span
}

func (d dice) batch() *kv.Batch {
	batch := new(kv.Batch)
	for range 1 + d.IntN(6) {
		if d.IntN(3) == 0 {
			batch.Delete(d.key())
		} else {
			batch.Set(d.key(), fmt.Append(nil, d.Uint32()))
		}
	}
	return batch
}

// agrees compares a reader with the model: by key, by a whole scan, and by one taken in pages.
func (h *harness) agrees(from kv.Reader, m model, d dice) {
	h.Helper()
	keys := []kv.Key{d.key(), d.key(), d.key()}
	items, err := from.MultiGet(h.ctx, keys, nil)
	h.ok(err)
	for i, key := range keys {
		if at, found := m.find(key); found {
			h.holds(from, key, string(m[at].Value))
		} else {
			h.lacks(from, key)
		}
		if one := h.get(from, key); one.Version != items[i].Version || !slices.Equal(one.Value, items[i].Value) {
			h.Fatalf("Get of %v gives %v, and MultiGet %v", key, one, items[i])
		}
	}
	span := d.span()
	h.samePairs(span, h.scan(from, span, -1), m.scan(span))

	var paged []kv.Pair
	for rest := span; ; rest = rest.After(paged[len(paged)-1].Key) {
		page := h.scan(from, rest, 1+d.IntN(8))
		if len(page) == 0 {
			break
		}
		paged = append(paged, page...)
	}
	h.samePairs(span, paged, m.scan(span))
}
