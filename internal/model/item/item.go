package item

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/steledb/stele/internal/kv"
)

// Limits on an item.
const (
	MaxKeyBytes   = 250
	MaxValueBytes = 1 << 20
)

// overheadBytes is about what the store and the record add to an item's key and value.
const overheadBytes = 40

// Instant is a time in milliseconds since 1970.
type Instant int64

const (
	second Instant = 1000
	minute         = 60 * second
	// endOfTime is the latest that a record can hold, in the year 10889.
	endOfTime Instant = 1<<48 - 1
)

// Exptime is a lifetime as memcached writes it. Zero is for ever, and a negative one is over already.
// Up to 30 days it counts seconds from now, and beyond that from 1970.
type Exptime int64

const maxRelativeExptime = 30 * 24 * 60 * 60

// From returns when the lifetime ends, or zero if it does not.
func (t Exptime) From(now Instant) Instant {
	switch {
	case t == 0:
		return 0
	case t < 0:
		return 1
	case t <= maxRelativeExptime:
		return now + Instant(t)*second
	}
	return min(Instant(t), endOfTime/second) * second
}

// Item is what a key holds.
type Item struct {
	Value []byte
	// CAS changes with the value, and never comes back for that key.
	CAS uint64
	// ExpiresAt is zero for an item that does not expire.
	ExpiresAt Instant
	// UsedAt is when it was last written, or read as far as this node knows.
	UsedAt Instant
	Flags  uint32
	// Stale means that it was invalidated, and Claimed that a client has been told to renew it.
	Stale, Claimed bool
	// Fetched means that it has been read since it was written, as far as this node knows.
	Fetched bool
}

func (it *Item) expired(now Instant) bool { return it.ExpiresAt != 0 && it.ExpiresAt <= now }

// Size is what an item with that key counts for, in [Usage] and against the cap.
func (it *Item) Size(key []byte) int64 { return int64(overheadBytes + len(key) + len(it.Value)) }

// The bits of a record's first byte.
const (
	hasFlags = 1 << iota
	hasExpiry
	hasCAS
	isStale
	isClaimed
	isFetched
	knownBits = 1<<iota - 1
)

const (
	instantBytes = 6
	flagsBytes   = 4
	casBytes     = 8
)

var errDamaged = errors.New("a stored item is damaged, or was written by a newer Stele")

func bit(set bool, mask byte) byte {
	if set {
		return mask
	}
	return 0
}

func appendInstant(dst []byte, t Instant) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, uint16(t>>32)), uint32(t&math.MaxUint32))
}

func instantAt(b []byte) Instant {
	return Instant(binary.BigEndian.Uint16(b))<<32 | Instant(binary.BigEndian.Uint32(b[2:]))
}

// appendRecord leaves out a CAS of zero, which the version of the record then stands for.
func (it *Item) appendRecord(dst []byte) []byte {
	dst = append(dst, bit(it.Flags != 0, hasFlags)|bit(it.ExpiresAt != 0, hasExpiry)|bit(it.CAS != 0, hasCAS)|
		bit(it.Stale, isStale)|bit(it.Claimed, isClaimed)|bit(it.Fetched, isFetched))
	dst = appendInstant(dst, it.UsedAt)
	if it.Flags != 0 {
		dst = binary.BigEndian.AppendUint32(dst, it.Flags)
	}
	if it.ExpiresAt != 0 {
		dst = appendInstant(dst, it.ExpiresAt)
	}
	if it.CAS != 0 {
		dst = binary.BigEndian.AppendUint64(dst, it.CAS)
	}
	return append(dst, it.Value...)
}

// decode points into the stored bytes.
func (it *Item) decode(stored kv.Item) error {
	b := stored.Value
	if len(b) == 0 || b[0]&^knownBits != 0 {
		return errDamaged
	}
	bits := b[0]
	has := func(mask byte) bool { return bits&mask != 0 }
	if len(b) < int(1+instantBytes+bit(has(hasFlags), flagsBytes)+bit(has(hasExpiry), instantBytes)+bit(has(hasCAS), casBytes)) {
		return errDamaged
	}
	*it = Item{CAS: uint64(stored.Version), UsedAt: instantAt(b[1:]), Stale: has(isStale), Claimed: has(isClaimed), Fetched: has(isFetched)}
	b = b[1+instantBytes:]
	if has(hasFlags) {
		it.Flags, b = binary.BigEndian.Uint32(b), b[flagsBytes:]
	}
	if has(hasExpiry) {
		it.ExpiresAt, b = instantAt(b), b[instantBytes:]
	}
	if has(hasCAS) {
		it.CAS, b = binary.BigEndian.Uint64(b), b[casBytes:]
	}
	it.Value = b
	return nil
}
