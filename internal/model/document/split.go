package document

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
)

const (
	// A split has about spansPerReader for each reader, so that uneven ones still end together.
	spansPerReader = 4
	// minSpanBytes is the least storage that is worth cutting in two.
	minSpanBytes = 1 << 20
	// cutsLifetime is how long a collection's cuts are used again.
	cutsLifetime = 5 * time.Second
)

// cuts are records at which a collection divides into parts of about one size.
type cuts struct {
	records [][]byte
	wanted  int
	made    time.Time
}

// Split returns spans, in order, that hold each document once, for some readers to share. In a collection that
// [Handle.LiesByID] they hold only those from the _id low up to and including high, where those are not missing.
func (h Handle) Split(ctx context.Context, low, high bson.Value, readers int) ([]kv.Span, error) {
	c, rest, wanted := h.c, h.c.span(h.c.space), spansPerReader*readers
	if h.LiesByID() {
		if rest.Start, rest.End = keysBetween(low, high, c.collator, false); rest.End != nil && bytes.Compare(rest.Start, rest.End) >= 0 {
			return nil, nil
		}
	}
	var spans []kv.Span
	switch {
	case readers <= 1:
	case c.sharding != nil:
		tokens := c.tokens()
		step := max(1, len(tokens)/wanted)
		for i := step; i < len(tokens); i += step {
			spans, rest.First = append(spans, kv.Span{Space: c.space, First: rest.First, Last: tokens[i] - 1}), tokens[i]
		}
	default:
		records, err := h.cuts(ctx, wanted)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			if bytes.Compare(record, rest.Start) > 0 && rest.Contains(c.key(record)) {
				spans, rest.Start = append(spans, kv.Range(c.space, c.token, rest.Start, record)), record
			}
		}
	}
	return append(spans, rest), nil
}

// cuts halves the largest span again and again. The store knows sizes, but not where keys are dense.
func (h Handle) cuts(ctx context.Context, wanted int) ([][]byte, error) {
	known := &h.c.idUsage.cuts
	if last := known.Load(); last != nil && last.wanted == wanted && time.Since(last.made) < cutsLifetime {
		return last.records, nil
	}
	type sized struct {
		kv.Span
		bytes int64
	}
	store, whole := h.engine.store, h.c.span(h.c.space)
	total, err := store.Size(ctx, whole)
	if err != nil {
		return nil, err
	}
	spans, made := []sized{{whole, total}}, &cuts{wanted: wanted, made: time.Now()}
	for range 4 * wanted {
		slices.SortFunc(spans, func(a, b sized) int { return cmp.Compare(b.bytes, a.bytes) })
		lower := &spans[0]
		if lower.bytes <= max(minSpanBytes, 3*total/int64(2*wanted)) {
			break
		}
		middle, err := middleOf(ctx, store, lower.Span)
		if err != nil {
			return nil, err
		}
		if middle == nil {
			lower.bytes = 0
			continue
		}
		upper := *lower
		lower.End, upper.Start = middle, middle
		if lower.bytes, err = store.Size(ctx, lower.Span); err != nil {
			return nil, err
		}
		upper.bytes -= lower.bytes
		spans, made.records = append(spans, upper), append(made.records, middle)
	}
	slices.SortFunc(made.records, bytes.Compare)
	known.Store(made)
	return made.records, nil
}

// middleOf returns bytes halfway between the first and the last key of a span, or nil unless it has two.
func middleOf(ctx context.Context, from kv.Reader, span kv.Span) ([]byte, error) {
	var ends [2][]byte
	for i := range ends {
		span.Reverse = i == 1
		for pair, err := range from.Scan(ctx, span) {
			if err != nil {
				return nil, err
			}
			ends[i] = bytes.Clone(pair.Key.Bytes)
			break
		}
	}
	first, last := ends[0], ends[1]
	if first == nil || bytes.Compare(first, last) >= 0 {
		return nil, nil
	}
	shared := 0
	for shared < len(first) && first[shared] == last[shared] {
		shared++
	}
	var low, high [8]byte
	copy(low[:], first[shared:])
	copy(high[:], last[shared:])
	a, b := binary.BigEndian.Uint64(low[:]), binary.BigEndian.Uint64(high[:])
	return binary.BigEndian.AppendUint64(first[:shared], a+(b-a)/2), nil
}

// Share estimates the part of an ordered index whose first field is from low up to and including high, either of which
// may be missing. It is 0 for an index that is too small for that to matter.
func (h Handle) Share(ctx context.Context, ix *index.Index, low, high bson.Value) (float64, error) {
	token := h.c.tokens()[0]
	whole := kv.Range(ix.Space, token, nil, nil)
	part := whole
	part.Start, part.End = keysBetween(low, high, ix.Collation.Collator(), ix.Fields[0].Descending)
	if part.End != nil && bytes.Compare(part.Start, part.End) >= 0 {
		return 0, nil
	}
	size, err := h.engine.store.Size(ctx, part)
	if err != nil || size*int64(len(h.c.tokens())) < minSpanBytes/4 {
		return 0, err
	}
	total, err := h.engine.store.Size(ctx, whole)
	return float64(size) / float64(max(total, size)), err
}

// keysBetween bounds the keys that start with a value from low up to and including high. A missing one is no bound.
func keysBetween(low, high bson.Value, collator bson.Collator, descending bool) (start, end []byte) {
	keyOf := func(v bson.Value) []byte {
		if v.IsMissing() {
			return nil
		}
		key := bson.AppendKey(nil, v, collator)
		if descending {
			keyenc.Invert(key)
		}
		return key
	}
	if descending {
		low, high = high, low
	}
	return keyOf(low), keyenc.PrefixEnd(keyOf(high))
}

// tokens returns those that c's keys may have, in order.
func (c *collection) tokens() []kv.Token {
	if c.sharding == nil {
		return []kv.Token{c.token}
	}
	tokens := make([]kv.Token, len(c.sharding.Buckets))
	for i, bucket := range c.sharding.Buckets {
		tokens[i] = c.sharding.Token(bucket)
	}
	return tokens
}
