package pebblekv

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/cockroachdb/pebble/v2/record"
)

// Pebble's manifest and its logs are journals: blocks of chunks, each with a checksum. It takes a bad chunk
// in the manifest, or in the last block of a log, for a write that a crash cut short, and drops all that
// follows without a word. The functions here tell damage from that.
//
//	| checksum: 4 | length: 2 | type: 1 | in a log, its number: 4 and how much of it was synced: 8 | payload |
const (
	journalBlockBytes   = 32 << 10
	manifestHeaderBytes = 7
	logHeaderBytes      = 19
	sectorBytes         = 512

	// A chunk of these types starts a record of the manifest.
	wholeChunk, firstChunk = 1, 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// chunkAt returns where the chunk at an offset says that it ends, and whether it is sound.
func chunkAt(journal []byte, at, headerBytes int) (end int, sound bool) {
	if end = at + headerBytes; end > len(journal) {
		return end, false
	}
	end += int(binary.LittleEndian.Uint16(journal[at+4:]))
	if end > len(journal) || (end-1)/journalBlockBytes != at/journalBlockBytes {
		return end, false
	}
	sum := crc32.Checksum(journal[at+6:end], castagnoli)
	return end, (sum>>15|sum<<17)+0xa282ead8 == binary.LittleEndian.Uint32(journal[at:])
}

// soundLength returns the offset of the first chunk that is bad, or that belongs refuses.
func soundLength(journal []byte, headerBytes int, belongs func(at int) bool) (at int) {
	for {
		if left := journalBlockBytes - at%journalBlockBytes; left < headerBytes {
			at += left
		}
		end, sound := chunkAt(journal, at, headerBytes)
		if !sound || !belongs(at) {
			return min(at, len(journal))
		}
		at = end
	}
}

// manifestDamage returns the offset of a damaged record, or -1. Each record is synced before the next is
// written, so only the last can be torn, and a torn one is cut short or lacks a sector.
func manifestDamage(journal []byte) int {
	bad := soundLength(journal, manifestHeaderBytes, func(int) bool { return true })
	for at := bad + 1; at+manifestHeaderBytes < len(journal); at++ {
		if kind := journal[at+6]; kind == wholeChunk || kind == firstChunk {
			if _, sound := chunkAt(journal, at, manifestHeaderBytes); sound {
				return bad
			}
		}
	}
	end, _ := chunkAt(journal, bad, manifestHeaderBytes)
	if end > len(journal) {
		return -1
	}
	for at := bad; at < end; {
		next := min(at-at%sectorBytes+sectorBytes, end)
		if bytes.Count(journal[at:next], []byte{0}) == next-at {
			return -1
		}
		at = next
	}
	return bad
}

// firstUnflushedLog returns the number from which a manifest's tables lack the logs' commits, or 0. A record has it
// as its first field, or else after the comparer's name.
func firstUnflushedLog(manifest []byte) (number uint64) {
	const comparerTag, logTag = 1, 2
	for records := record.NewReader(bytes.NewReader(manifest), 0); ; {
		next, err := records.Next()
		if err != nil {
			return number
		}
		edit, err := io.ReadAll(next)
		if err != nil {
			return number
		}
		if len(edit) > 1 && edit[0] == comparerTag { // whose length takes one byte
			edit = edit[min(2+int(edit[1]), len(edit)):]
		}
		if len(edit) > 1 && edit[0] == logTag {
			number, _ = binary.Uvarint(edit[1:])
		}
	}
}

// logDamage returns the offset of a bad chunk that a later one knows to have been synced, or -1. A log's
// file is reused, so it may end in chunks that have an older number.
func logDamage(journal []byte, number uint32) int {
	const numberAt, syncedAt = 7, 11
	mark := binary.LittleEndian.AppendUint32(nil, number)
	belongs := func(at int) bool { return bytes.HasPrefix(journal[min(at+numberAt, len(journal)):], mark) }
	bad := soundLength(journal, logHeaderBytes, belongs)
	at := bad + 1
	if end, _ := chunkAt(journal, bad, logHeaderBytes); belongs(bad) && end <= len(journal) {
		at = end // a client's value may look like a chunk
	}
	for ; at+logHeaderBytes <= len(journal); at++ {
		skipped := bytes.Index(journal[at+numberAt:], mark)
		if skipped < 0 {
			break
		}
		at += skipped
		if _, sound := chunkAt(journal, at, logHeaderBytes); sound && binary.LittleEndian.Uint64(journal[at+syncedAt:]) > uint64(bad) {
			return bad
		}
	}
	return -1
}
