package object

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// The indexes that every object is in.
const (
	KeyIndex    = "$key"
	BucketIndex = "$bucket"
)

// The first byte of an entry.
const (
	keyEntry = 1 + iota
	termEntry
	tombstoneEntry
)

// Entries lie under the first token of their object's part of the tokens. So a commit stays on one of up to that many
// equal shards, and a query merges that many scans.
const (
	parts     = 16
	partWidth = 1 << 64 / parts
)

func partToken(part int) kv.Token { return kv.Token(part) * partWidth }

func (s spaces) entryKey(token kv.Token, entry []byte) kv.Key {
	return kv.Key{Space: s.entries, Token: token - token%partWidth, Bytes: entry}
}

// indexName checks the name of a secondary index, and returns it in lower case.
func indexName(given string) (name string, numeric bool, err error) {
	name = strings.ToLower(given)
	if numeric = strings.HasSuffix(name, "_int"); !numeric && !strings.HasSuffix(name, "_bin") {
		return "", false, invalid("unknown_field_type: the name of the index %q must end in _bin or _int", given)
	}
	return name, numeric, checkName("name of an index", name)
}

// normalInteger returns a decimal integer of any size with no plus sign and no leading zeros.
func normalInteger(index, text string) (string, error) {
	digits, negative := strings.CutPrefix(text, "-")
	if !negative {
		digits = strings.TrimPrefix(text, "+")
	}
	if digits == "" || len(digits) > MaxNameBytes || strings.Trim(digits, "0123456789") != "" {
		return "", invalid("field_parsing_failed: %.40q is not an integer, as a term of %s must be", text, index)
	}
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0", nil
	} else if negative {
		return "-" + digits, nil
	}
	return digits, nil
}

// integerBias is added to the number of an integer's digits, which is then inverted with them if it is negative.
const integerBias = 0x8000

func appendTerm(dst []byte, term string, numeric bool) []byte {
	if !numeric {
		return keyenc.AppendString(dst, term)
	}
	start := len(dst)
	digits, negative := strings.CutPrefix(term, "-")
	if dst = append(binary.BigEndian.AppendUint16(dst, integerBias+uint16(len(digits))), digits...); negative {
		keyenc.Invert(dst[start:])
	}
	return dst
}

func (d *decoder) term(numeric bool) string {
	if !numeric {
		return string(d.ordered())
	}
	length := uint16(d.Byte())<<8 | uint16(d.Byte())
	if length >= integerBias {
		return string(d.Take(int(length - integerBias)))
	}
	digits := bytes.Clone(d.Take(int(^length - integerBias)))
	keyenc.Invert(digits)
	return "-" + string(digits)
}

// entries returns the index entries of a state, in order. It gives up once they pass what any commit could hold.
func (s State) entries(id ID) (entries [][]byte, size int) {
	if s.Empty() {
		return nil, 0
	} else if !s.Live() {
		return [][]byte{append(keyenc.AppendInt64([]byte{tombstoneEntry}, s.buriedAt()), id.Bytes()...)}, 0
	}
	names := len(id.Type) + len(id.Name) + len(id.Key) + 16
	entries = append(entries, append(id.append(append(make([]byte, 0, names), keyEntry)), id.Key...))
	siblings, _ := s.split()
	for _, f := range visible(siblings, true) {
		d := decode(f.value[9:])
		for _, p := range d.pairs() {
			entry := id.append(append(make([]byte, 0, names+len(p.Name)+len(p.Value)), termEntry))
			entry = append(appendTerm(keyenc.AppendString(entry, p.Name), p.Value, strings.HasSuffix(p.Name, "_int")), id.Key...)
			if entries, size = append(entries, entry), size+len(entry); size > 2*kv.MaxBatchBytes {
				return entries, size
			}
		}
	}
	slices.SortFunc(entries, bytes.Compare)
	return slices.CompactFunc(entries, bytes.Equal), size
}

// stageEntries adds to a batch the changes to a key's entries, and returns the size of those that it will have.
func (s spaces) stageEntries(batch *kv.Batch, id ID, token kv.Token, old, next State) int {
	before, _ := old.entries(id)
	after, size := next.entries(id)
	for _, entry := range before {
		if _, kept := slices.BinarySearchFunc(after, entry, bytes.Compare); !kept {
			batch.Delete(s.entryKey(token, entry))
		}
	}
	for _, entry := range after {
		if _, had := slices.BinarySearchFunc(before, entry, bytes.Compare); !had {
			batch.Set(s.entryKey(token, entry), []byte{})
		}
	}
	return size
}
