package structure

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/keyenc"
)

// Kind is the type of a key's value. The numbers are part of the stored format.
type Kind byte

// A key of NoKind does not exist.
const (
	NoKind Kind = iota
	StringKind
	ListKind
	SetKind
	SortedSetKind
	HashKind
	StreamKind
)

// String returns the name that TYPE gives a kind.
func (k Kind) String() string {
	return [...]string{"none", "string", "list", "set", "zset", "hash", "stream"}[k]
}

// The first byte of a key in a database's space.
const (
	countTag   = 'c'
	garbageTag = 'g'
	rootTag    = 'k'
	partTag    = 'm'
	dueTag     = 'x'
)

const (
	// positionBits fits a cursor in a double, which is all that some clients have.
	positionBits = 53
	// rootKeyHead is a root key's tag and position, which its name follows.
	rootKeyHead = 9
	timeBytes   = 8
)

// positionOf places a key in its database, or a member in its collection. A scan's cursor is a position.
func positionOf(name []byte) uint64 { return xxhash.Sum64(name) >> (64 - positionBits) }

func appendRootKey(dst []byte, position uint64, name []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(dst, rootTag), position), name...)
}

func appendDueKey(dst []byte, due int64, name []byte) []byte {
	return append(keyenc.AppendInt64(append(dst, dueTag), due), name...)
}

// valueID names a large value's parts. It starts with the time, so that new values lie together.
type valueID [12]byte

func (id *valueID) appendPrefix(dst []byte) []byte { return append(append(dst, partTag), id[:]...) }

// partKeyHead is the length of that prefix.
const partKeyHead = 1 + len(valueID{})

// The bits of a root's first byte.
const (
	kindMask     = 0x07
	largeFlag    = 0x08
	expiresFlag  = 0x10
	fieldsFlag   = 0x20
	dueFlag      = 0x40
	maxRootBytes = 1 + 3*timeBytes + len(valueID{}) + binary.MaxVarintLen64 // without the body
)

// root is a key's record. Times are in milliseconds since 1970, and 0 for never.
type root struct {
	kind  Kind
	large bool
	// expireAt is the last time at which the key exists.
	expireAt int64
	// fieldsDue is no later than the expiry of any of a hash's fields.
	fieldsDue int64
	// due is the time of the key's entry in the expiry queue. It is no later than the two above, so
	// that putting off an expiry need not move it.
	due int64
	id  valueID // of a large value
	// count is the number of members, or a large string's length.
	count int64
	// body is a small value, or what its kind keeps beside a large one. Its bytes never change.
	body []byte
}

func (r *root) append(dst []byte) []byte {
	head := len(dst)
	dst = append(dst, byte(r.kind))
	for i, at := range [...]int64{r.expireAt, r.fieldsDue, r.due} {
		if at != 0 {
			dst[head] |= expiresFlag << i
			dst = binary.BigEndian.AppendUint64(dst, uint64(at))
		}
	}
	if r.large {
		dst[head] |= largeFlag
		dst = append(dst, r.id[:]...)
	}
	if r.large || r.kind != StringKind {
		dst = binary.AppendUvarint(dst, uint64(r.count))
	}
	return append(dst, r.body...)
}

// decode reports whether a record is sound. The root shares its bytes.
func (r *root) decode(record []byte) bool {
	if len(record) == 0 {
		return false
	}
	head, rest := record[0], record[1:]
	r.kind, r.large = Kind(head&kindMask), head&largeFlag != 0
	if head&(expiresFlag|fieldsFlag|dueFlag) != 0 {
		var times [3]int64
		for i := range times {
			if head&(expiresFlag<<i) == 0 {
				continue
			}
			if len(rest) < timeBytes {
				return false
			}
			times[i], rest = int64(binary.BigEndian.Uint64(rest)), rest[timeBytes:]
		}
		r.expireAt, r.fieldsDue, r.due = times[0], times[1], times[2]
	}
	if r.large {
		rest = rest[copy(r.id[:], rest):]
	}
	if r.large || r.kind != StringKind {
		count, width := binary.Uvarint(rest)
		if width <= 0 {
			return false
		}
		r.count, rest = int64(count), rest[width:]
	}
	r.body = rest
	return NoKind < r.kind && r.kind <= StreamKind
}
