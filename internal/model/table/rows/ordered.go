package rows

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// maxOrderedTermBytes is how much of an ordered index's term is in an entry's key. The rest is in its value.
const maxOrderedTermBytes = 1024

// The first byte of each part of a term.
const nullPart, valuePart = 0, 1

func appendPart(dst []byte, column *schema.Column, value []byte, descending bool) []byte {
	start := len(dst)
	if column.IsNull(value) {
		dst = append(dst, nullPart)
	} else {
		dst = column.Type.AppendKey(append(dst, valuePart), value)
	}
	if descending {
		keyenc.Invert(dst[start:])
	}
	return dst
}

// appendOrderedTerm appends the start of the terms of all rows that have these values in the first parts.
func appendOrderedTerm(dst []byte, table *schema.Table, index *schema.Index, values [][]byte) []byte {
	for i, value := range values {
		dst = appendPart(dst, table.ColumnByID(index.Parts[i].Column), value, index.Parts[i].Descending)
	}
	return dst
}

func (d *deriver) addOrderedEntry(index *schema.Index) {
	v := d.values.stored(d.table, d.key, d.row)
	term := d.arena.tail()
	for _, part := range index.Parts {
		term = appendPart(term, d.table.ColumnByID(part.Column), v.of(part.Column), part.Descending)
	}
	term = d.arena.keep(term)
	n := min(len(term), maxOrderedTermBytes)
	entry := d.arena.keep(appendPlace(append(d.arena.tail(), term[:n]...), d.key.Token, d.key.Bytes))
	d.out = append(d.out, derived{
		key:   kv.Key{Space: index.Space, Token: bucketOf(d.key.Token), Bytes: entry},
		value: d.arena.keep(append(binary.AppendUvarint(d.arena.tail(), uint64(n)), term[n:]...)),
		state: index.State,
	})
}

// entrySpans returns the keys of the entries in some slices of an ordered index. They may take in more.
// A nil end is past all entries.
func entrySpans(table *schema.Table, index *schema.Index, ranges []Slice) (spans []span) {
	bound := func(b *Bound, end bool) []byte {
		term := appendOrderedTerm([]byte{}, table, index, b.Values)
		exclusive := b.Exclusive && len(term) > 0 && len(term) <= maxOrderedTermBytes
		if term = term[:min(len(term), maxOrderedTermBytes)]; exclusive == end {
			return term
		}
		return keyenc.PrefixEnd(term)
	}
	for i := range ranges {
		s := span{start: bound(&ranges[i].Start, false), end: bound(&ranges[i].End, true)}
		if n := len(spans); n > 0 && s.start != nil && (spans[n-1].end == nil || bytes.Compare(s.start, spans[n-1].end) < 0) {
			s.start = spans[n-1].end // long values that were cut alike
		}
		if s.start != nil && (s.end == nil || bytes.Compare(s.start, s.end) < 0) {
			spans = append(spans, s)
		}
	}
	return spans
}

// entry is one of an ordered index.
type entry struct{ term, place []byte }

// cursor reads the entries of one bucket, a page at a time so that many can be open at once.
type cursor struct {
	rest     kv.Span
	done     bool
	pageSize int
	page     []entry
}

const firstEntryPage, largestEntryPage = 8, 512

// fill makes the page empty only at the end. Entries whose terms were cut alike come together, and in order.
func (c *cursor) fill(r *reader) error {
	if len(c.page) > 0 || c.done {
		return nil
	}
	c.pageSize, c.done = min(max(firstEntryPage, 2*c.pageSize), largestEntryPage), true
	var kept arena
	cut := false
	for pair, err := range r.from.Scan(r.ctx, c.rest) {
		if err != nil {
			return err
		}
		key := pair.Key.Bytes
		n, width := binary.Uvarint(pair.Value)
		if width <= 0 || n >= uint64(len(key)) || len(key[n:]) <= tokenBytes {
			return record.ErrDamaged
		}
		if count := len(c.page); count >= c.pageSize {
			last := c.page[count-1]
			if len(last.term) <= maxOrderedTermBytes || !bytes.HasPrefix(key, last.term[:maxOrderedTermBytes]) {
				lastKey := slices.Concat(last.term[:min(len(last.term), maxOrderedTermBytes)], last.place)
				c.rest, c.done = c.rest.After(kv.Key{Token: pair.Key.Token, Bytes: lastKey}), false
				break
			}
		}
		cut = cut || len(pair.Value) > width
		c.page = append(c.page, entry{kept.join(key[:n], pair.Value[width:]...), kept.clone(key[n:])})
	}
	if cut {
		slices.SortStableFunc(c.page, func(a, b entry) int { return c.compare(&a, &b) })
	}
	return nil
}

func (c *cursor) compare(a, b *entry) int {
	if c.rest.Reverse {
		a, b = b, a
	}
	return bytes.Compare(a.term, b.term)
}

// walkOrdered visits the places of a span's entries in some buckets, in the order of their terms.
func (r *reader) walkOrdered(s span, buckets []kv.Token, visit func(place []byte) error) error {
	cursors := make([]cursor, len(buckets))
	for i, bucket := range buckets {
		cursors[i].rest = kv.Range(r.q.Search.Index.Space, bucket, s.start, s.end)
		cursors[i].rest.Reverse = r.q.Search.Reverse
	}
	for {
		var first *cursor
		for i := range cursors {
			c := &cursors[i]
			if err := c.fill(r); err != nil {
				return err
			}
			if len(c.page) > 0 && (first == nil || c.compare(&c.page[0], &first.page[0]) < 0) {
				first = c
			}
		}
		if first == nil {
			return nil
		}
		if err := visit(first.page[0].place); err != nil {
			return err
		}
		first.page = first.page[1:]
	}
}

// HasEntries reports whether the ranges of an ordered index have at least so many entries.
func (s *Store) HasEntries(ctx context.Context, table *schema.Table, search *Search, least int64) (bool, error) {
	for _, keys := range entrySpans(table, search.Index, search.Ranges) {
		for _, bucket := range allBuckets(0, math.MaxUint64) {
			for _, err := range s.kv.Scan(ctx, kv.Range(search.Index.Space, bucket, keys.start, keys.end)) {
				if least--; err != nil || least <= 0 {
					return err == nil, err
				}
			}
		}
	}
	return false, nil
}
