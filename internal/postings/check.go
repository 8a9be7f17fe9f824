package postings

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/kv"
)

// Check calls missed with each record that a search for one of its terms would not find, and returns
// how many records have terms. From and records must read one snapshot.
func (ix Index) Check(ctx context.Context, from kv.Reader, records Records, missed func(record []byte)) (count int64, err error) {
	for at := []byte{}; at != nil; {
		zones, err := ix.zonesAt(ctx, from, at, 1)
		if err != nil {
			return 0, err
		}
		z := &zones[0]
		packed, err := ix.unpack(ctx, from, z)
		if err != nil {
			return 0, err
		}
		var failure error
		err = records(ctx, z.start, z.end, func(record []byte, terms []uint64) bool {
			if len(terms) == 0 {
				return true
			}
			count++
			if slots := packed[string(record)]; !lacksAny(terms, func(slot uint32) bool {
				_, found := slices.BinarySearch(slots, slot)
				return found
			}) {
				return true
			}
			var mark kv.Item
			if mark, failure = from.Get(ctx, ix.key(markTag, record)); failure != nil {
				return false
			}
			if lacksAny(terms, func(slot uint32) bool { return signatureHas(mark.Value, slot) }) {
				missed(bytes.Clone(record))
			}
			return true
		})
		if err != nil {
			return 0, err
		}
		if at = z.end; failure != nil {
			return 0, failure
		}
	}
	return count, nil
}

func lacksAny(terms []uint64, has func(slot uint32) bool) bool {
	return slices.ContainsFunc(terms, func(term uint64) bool { return !has(slotOf(term)) })
}

// unpack returns the slots of each record of a zone's segment, in order.
func (ix Index) unpack(ctx context.Context, from kv.Reader, z *zone) (map[string][]uint32, error) {
	slots := make([][]uint32, z.records)
	for page := 0; z.segment != 0 && page < 1<<pageBits; page++ {
		item, err := from.Get(ctx, ix.pageKey(pageTag, z.segment, page))
		if err != nil {
			return nil, err
		}
		for slot, rest := uint32(page)<<placeBits, item.Value; len(rest) > 0; {
			gap, n := binary.Uvarint(rest)
			list, after, ok := frame.Cut(rest[max(n, 0):])
			if slot, rest = slot+uint32(gap), after; n <= 0 || !ok {
				return nil, ErrDamaged
			}
			if err := eachOrdinal(list, z.records, func(ordinal uint64) { slots[ordinal] = append(slots[ordinal], slot) }); err != nil {
				return nil, err
			}
		}
	}
	packed := make(map[string][]uint32, z.records)
	var rest []byte
	for ordinal := range z.records {
		if ordinal%recordsPerPage == 0 {
			item, err := from.Get(ctx, ix.pageKey(recordsTag, z.segment, ordinal/recordsPerPage))
			if rest = item.Value; err != nil {
				return nil, err
			}
		}
		record, after, ok := frame.Cut(rest)
		if packed[string(record)], rest = slots[ordinal], after; !ok {
			return nil, ErrDamaged
		}
	}
	return packed, nil
}
