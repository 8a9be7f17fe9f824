package cell

import (
	"bytes"
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// A key is a row, a family, a section, a qualifier if it is in the columns, a timestamp and a kind.
const (
	familySection = iota // the markers that cover a whole family, which a reader so meets first
	columnSection
)

// The kinds, in the order in which they lie at one timestamp.
const (
	olderMarker   = iota // masks all that is no newer
	versionMarker        // masks one timestamp
	putKind
)

// tailBytes is the length of a key's timestamp and kind.
const tailBytes = 9

// familyPrefix is a family's part of a key. Its name is the start of that.
type familyPrefix struct{ name, encoded []byte }

func newFamilyPrefix(name string, number uint64) familyPrefix {
	encoded := binary.AppendUvarint(append([]byte(name), 0), number)
	return familyPrefix{encoded[:len(name):len(name)], encoded}
}

// familyLen returns the length of the family's part at the start of rest.
func familyLen(rest []byte) int {
	name := bytes.IndexByte(rest, 0) + 1
	_, width := binary.Uvarint(rest[name:])
	return name + width
}

// tokenOf keeps rows in order across tokens, and so makes a shard a range of rows.
func tokenOf(row []byte) kv.Token {
	var first [8]byte
	copy(first[:], row)
	return kv.Token(binary.BigEndian.Uint64(first[:]))
}

func appendEscaped(key, name []byte) []byte {
	return keyenc.AppendString(key, unsafe.String(unsafe.SliceData(name), len(name))) // it is only read, during the call
}

func appendColumn(key, qualifier []byte) []byte {
	return appendEscaped(append(key, columnSection), qualifier)
}

// appendTail puts the newest first.
func appendTail(key []byte, timestamp int64, kind byte) []byte {
	return append(binary.BigEndian.AppendUint64(key, uint64(math.MaxInt64-timestamp)), kind)
}

func splitTail(key []byte) (column []byte, timestamp int64, kind byte) {
	column, tail := key[:len(key)-tailBytes], key[len(key)-tailBytes:]
	return column, math.MaxInt64 - int64(binary.BigEndian.Uint64(tail)), tail[8]
}

// appendPrefixEnd appends the first key after all that start with the parts of a key. No row, family
// or qualifier ends in 0xFF once it is encoded.
func appendPrefixEnd(dst, parts []byte) []byte {
	dst = append(dst, parts...)
	dst[len(dst)-1]++
	return dst
}

func (t *Table) span(rows filter.Range) kv.Span {
	span := kv.Whole(t.cells)
	span.First, span.Start = tokenOf(rows.Start), appendEscaped(nil, rows.Start)
	if rows.End != nil {
		span.Last, span.End = tokenOf(rows.End), appendEscaped(nil, rows.End)
	}
	return span
}

// rowKey names a row's lock, and its guard.
func (t *Table) rowKey(row []byte) kv.Key {
	return kv.Key{Space: t.guards, Token: tokenOf(row), Bytes: row}
}

// dueKey holds when a table is next swept. No row is empty, so it is no guard.
func (t *Table) dueKey() kv.Key { return kv.Key{Space: t.guards} }
