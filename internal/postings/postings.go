// Package postings is a compact index from terms to records, for any model. A record is a key of the
// model's, and a term is any number that stands for a word or a gram.
//   - A search may find records that lack the terms or no longer exist, and never misses one.
//   - The records are cut into zones, each a range. A zone's segment holds its postings, at about
//     a byte each, as they were when it was last packed.
//   - A writer sets one key, the record's mark, in the commit that changes the record. A search
//     reads a zone's marks and its segment. A [Packer] makes a new segment, and only then deletes
//     the marks that it saw before it read the records.
//   - All of an index's keys have one token. Neither searches nor packers need a snapshot.
//
// docs/format/indexes.md has the layout.
package postings

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// Index is the place of an index's keys.
type Index struct {
	Space kv.Space
	Token kv.Token
}

// ErrDamaged means that a key of an index holds what no packer writes.
var ErrDamaged = errors.New("a search index is damaged")

// The first bytes of the keys.
const (
	markTag    = 'm'
	pageTag    = 'p'
	recordsTag = 'r'
	zoneTag    = 'z'
)

const (
	// A term is hashed to a slot, whose high bits are its page.
	slotBits, pageBits = 20, 8
	placeBits          = slotBits - pageBits
	// A record's ordinal is its place in its segment.
	ordinalBits = 14
	// recordsPerPage is how many records one key lists.
	recordsPerPage = 128

	maxSignatureBytes = 4096
)

func slotOf(term uint64) uint32 { return uint32(term * 0x9E3779B97F4A7C15 >> (64 - slotBits)) }

// AppendMark adds the bytes of the key that a writer sets when it adds, deletes or changes the terms of a record.
func AppendMark(dst, record []byte) []byte { return append(append(dst, markTag), record...) }

// AppendSignature adds the value of a mark: a bit for each term that the record now has.
func AppendSignature(dst []byte, terms []uint64) []byte {
	if len(terms) == 0 {
		return dst
	}
	start, size := len(dst), min(maxSignatureBytes, 8<<bits.Len(uint(len(terms)/16)))
	dst = append(dst, make([]byte, size)...)
	for _, term := range terms {
		slot := slotOf(term)
		dst[start+int(slot>>3)&(size-1)] |= 1 << (slot & 7)
	}
	return dst
}

func signatureHas(signature []byte, slot uint32) bool {
	return len(signature) > 0 && signature[int(slot>>3)&(len(signature)-1)]&(1<<(slot&7)) != 0
}

func (ix Index) key(tag byte, rest []byte) kv.Key {
	return kv.Key{Space: ix.Space, Token: ix.Token, Bytes: append([]byte{tag}, rest...)}
}

func (ix Index) pageKey(tag byte, segment uint64, page int) kv.Key {
	key := binary.BigEndian.AppendUint64(append(make([]byte, 0, 10), tag), segment)
	return kv.Key{Space: ix.Space, Token: ix.Token, Bytes: append(key, byte(page))}
}

// span is the keys of a tag for the records from start up to end, which is nil for no bound.
func (ix Index) span(tag byte, start, end []byte) kv.Span {
	span := kv.Range(ix.Space, ix.Token, ix.key(tag, start).Bytes, []byte{tag + 1})
	if end != nil {
		span.End = ix.key(tag, end).Bytes
	}
	return span
}

func before(record, end []byte) bool { return end == nil || bytes.Compare(record, end) < 0 }

// zone is the records from start up to the next zone's start. The first starts at the empty record,
// and has no key until it is first packed.
type zone struct {
	start, end []byte
	version    kv.Version
	// segment is 0 if there is none. It may also list records below start, which do not count.
	segment uint64
	records int
	// unpacked zones are those that a backfill has yet to reach.
	unpacked bool
}

func (z *zone) encode() []byte {
	value := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, z.segment), uint16(z.records))
	if z.unpacked {
		return append(value, 1)
	}
	return append(value, 0)
}

func decodeZone(pair kv.Pair) (zone, error) {
	if len(pair.Value) < 11 {
		return zone{}, ErrDamaged
	}
	return zone{
		start: slices.Clone(pair.Key.Bytes[1:]), version: pair.Version, segment: binary.BigEndian.Uint64(pair.Value),
		records: int(binary.BigEndian.Uint16(pair.Value[8:])), unpacked: pair.Value[10] == 1,
	}, nil
}

// zonesAt returns the zone that holds a record, and up to most in all.
func (ix Index) zonesAt(ctx context.Context, from kv.Reader, record []byte, most int) ([]zone, error) {
	past := append(slices.Clip(record), 0)
	zones := []zone{{unpacked: true}}
	back := ix.span(zoneTag, nil, past)
	back.Reverse = true
	for pair, err := range from.Scan(ctx, back) {
		if err == nil {
			zones[0], err = decodeZone(pair)
		}
		if err != nil {
			return nil, err
		}
		break
	}
	// A zone that is split between the two scans has another version by the time that it is checked.
	for pair, err := range from.Scan(ctx, ix.span(zoneTag, past, nil)) {
		if err != nil {
			return nil, err
		}
		next, err := decodeZone(pair)
		if err != nil {
			return nil, err
		}
		if zones[len(zones)-1].end = next.start; len(zones) == most {
			break
		}
		zones = append(zones, next)
	}
	return zones, nil
}
