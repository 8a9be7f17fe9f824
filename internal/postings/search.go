package postings

import (
	"bytes"
	"context"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// Query asks for the records that have all of some terms, of which there is at least one.
type Query struct {
	Terms []uint64
	// Any asks for those that have any of them.
	Any bool
}

const (
	// maxRequired is how many of the terms that a record must have are looked up. More would narrow little.
	maxRequired = 24
	// maxMarked bounds what one step finds by marks, where the packer is behind.
	maxMarked   = maxRecords
	listedZones = 256
)

// Search finds records a step at a time. It holds nothing of the store's between steps.
type Search struct {
	ix    Index
	slots []uint32
	any   bool
	// at is the lowest record that is left to find.
	at, end []byte
	zones   []zone
	done    bool
}

// Search starts to look among the records from start up to end, which is nil for no bound.
func (ix Index) Search(q Query, start, end []byte) *Search {
	s := &Search{ix: ix, any: q.Any, at: start, end: end, done: len(q.Terms) == 0}
	for _, term := range q.Terms {
		s.slots = append(s.slots, slotOf(term))
	}
	slices.Sort(s.slots)
	if s.slots = slices.Compact(s.slots); !q.Any {
		s.slots = s.slots[:min(len(s.slots), maxRequired)]
	}
	return s
}

// Next returns the next records in order, each once. It returns none only at the end. They may be kept.
func (s *Search) Next(ctx context.Context, from kv.Reader) (records [][]byte, err error) {
	for len(records) == 0 && !s.done && err == nil {
		if err = ctx.Err(); err == nil {
			records, err = s.step(ctx, from)
		}
	}
	return records, err
}

// step reads marks before the segment, so that it has each one or else the segment that replaced it.
func (s *Search) step(ctx context.Context, from kv.Reader) (records [][]byte, err error) {
	if len(s.zones) == 0 {
		if s.zones, err = s.ix.zonesAt(ctx, from, s.at, listedZones); err != nil {
			return nil, err
		}
	}
	z := &s.zones[0]
	end := z.end
	if s.end != nil && before(s.end, end) {
		end = s.end
	}
	for pair, err := range from.Scan(ctx, s.ix.span(markTag, s.at, end)) {
		if err != nil {
			return nil, err
		}
		if len(records) == maxMarked {
			end = bytes.Clone(pair.Key.Bytes[1:])
			break
		}
		if s.admits(pair.Value) {
			records = append(records, bytes.Clone(pair.Key.Bytes[1:]))
		}
	}
	marked := len(records)
	records, failure := s.appendPacked(ctx, from, z, end, records)
	now, err := from.Get(ctx, s.ix.key(zoneTag, z.start))
	if err != nil || now.Version != z.version {
		s.zones = nil
		return nil, err
	}
	if failure != nil {
		return nil, failure
	}
	if marked > 0 {
		slices.SortFunc(records, bytes.Compare)
		records = slices.CompactFunc(records, bytes.Equal)
	}
	if s.at, s.done = end, end == nil || !before(end, s.end); bytes.Equal(end, z.end) {
		s.zones = s.zones[1:]
	}
	return records, nil
}

func (s *Search) admits(signature []byte) bool {
	for _, slot := range s.slots {
		if signatureHas(signature, slot) == s.any {
			return s.any
		}
	}
	return !s.any
}

// appendPacked adds what a zone's segment has from s.at up to end.
func (s *Search) appendPacked(ctx context.Context, from kv.Reader, z *zone, end []byte, records [][]byte) ([][]byte, error) {
	if z.segment == 0 {
		return records, nil
	}
	var found ordinals
	for i, slot := range s.slots {
		page, err := from.Get(ctx, s.ix.pageKey(pageTag, z.segment, int(slot>>placeBits)))
		if err != nil {
			return nil, err
		}
		var has ordinals
		into := &has
		if s.any || i == 0 {
			into = &found
		}
		if err := into.addSlot(page.Value, slot); err != nil {
			return nil, err
		}
		if !s.any && found.intersect(into) == 0 {
			return records, nil
		}
	}
	pages := found.pages()
	keys := make([]kv.Key, len(pages))
	for i, page := range pages {
		keys[i] = s.ix.pageKey(recordsTag, z.segment, page)
	}
	items, err := from.MultiGet(ctx, keys, nil)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		if !item.Exists() {
			return nil, ErrDamaged
		}
		for ordinal, rest := pages[i]*recordsPerPage, item.Value; len(rest) > 0; ordinal++ {
			record, after, ok := frame.Cut(rest)
			if !ok || ordinal == maxRecords {
				return nil, ErrDamaged
			}
			if rest = after; found.has(ordinal) && bytes.Compare(record, s.at) >= 0 && before(record, end) {
				records = append(records, record)
			}
		}
	}
	return records, nil
}
