// Package rdb reads and writes the payloads of Redis's DUMP and FUNCTION DUMP.
//
// A payload is a type, a value, the format's version in two bytes, and a CRC-64 of all that.
//   - [Decode] reads every encoding that Redis 5 to 8 writes for the six core types.
//   - [Append] writes the plainest encoding, under the oldest version that has it.
//   - Nothing is allocated for a length until the payload is known to be able to fill it.
package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
)

// Value is a [String], [List], [Set], [SortedSet], [Hash] or *[Stream].
type Value interface {
	appendTo(dst []byte) (_ []byte, version uint16)
}

// The collections are never empty. The members of all but a list are distinct.
type (
	String    []byte
	List      [][]byte
	Set       [][]byte
	SortedSet []Member
	Hash      []Field
)

// Member is a member of a sorted set. Its score is not NaN.
type Member struct {
	Name  []byte
	Score float64
}

// Field is a field of a hash.
type Field struct {
	Name, Value []byte
	// ExpiresAt is in Unix milliseconds, or 0 for never.
	ExpiresAt int64
}

// The first byte of a payload.
const (
	typeString           = 0
	typeList             = 1
	typeSet              = 2
	typeSortedSetText    = 3
	typeHash             = 4
	typeSortedSet        = 5
	typeModule           = 7
	typeListZiplist      = 10
	typeIntset           = 11
	typeSortedSetZiplist = 12
	typeHashZiplist      = 13
	typeQuicklist        = 14
	typeStream           = 15
	typeHashListpack     = 16
	typeSortedSetPack    = 17
	typeQuicklist2       = 18
	typeStream2          = 19 // adds the counters that give a group's lag
	typeSetListpack      = 20
	typeStream3          = 21 // adds a consumer's active time
	typeHashExpiring     = 24
	typeHashExpiringPack = 25
	typeStream4          = 26 // adds idempotent producers
	typeStream5          = 27 // adds pending entries that no consumer owns
	typeFunction         = 0xf5
)

// The versions of the format, by the first Redis to write each.
const (
	redis5, redis7, redis72, redis74, redis88 = 9, 10, 11, 12, 14

	footerBytes = 10
	// MaxBytes bounds the memory that one payload may expand to.
	MaxBytes = 1 << 30
)

var (
	// ErrFooter means a wrong checksum, or a version that is too new.
	ErrFooter = errors.New("wrong version or checksum")
	// ErrMalformed means that a payload has a good footer and is not a value.
	ErrMalformed = errors.New("malformed payload")
	// ErrUnsupported means a type other than the core ones.
	ErrUnsupported = errors.New("unsupported type")
	// ErrTooLarge means that a payload expands to more than [MaxBytes].
	ErrTooLarge = fmt.Errorf("the payload expands to more than %d bytes", MaxBytes)
)

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// checksum undoes the inversions of Go's CRC-64, which Redis's lacks.
func checksum(data []byte) uint64 { return ^crc64.Update(^uint64(0), jones, data) }

// open checks the footer, and returns a reader of the rest.
func open(payload []byte) (*reader, error) {
	body := len(payload) - footerBytes
	if body < 0 || binary.LittleEndian.Uint16(payload[body:]) > redis88 {
		return nil, ErrFooter
	}
	if binary.LittleEndian.Uint64(payload[body+2:]) != checksum(payload[:body+2]) {
		return nil, ErrFooter
	}
	return &reader{rest: payload[:body], state: &state{budget: MaxBytes}}, nil
}

func seal(dst []byte, start int, version uint16) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, version)
	return binary.LittleEndian.AppendUint64(dst, checksum(dst[start:]))
}

// Decode reads a payload. The value may share its bytes.
func Decode(payload []byte) (Value, error) {
	r, err := open(payload)
	if err != nil {
		return nil, err
	}
	if value := r.value(); r.err == nil {
		return value, nil
	}
	return nil, r.err
}

// Append appends the payload of a value.
func Append(dst []byte, value Value) []byte {
	body, version := value.appendTo(dst)
	return seal(body, len(dst), version)
}

// DecodeLibraries returns the code of each library in a payload of FUNCTION DUMP.
func DecodeLibraries(payload []byte) (codes []string, err error) {
	r, err := open(payload)
	if err != nil {
		return nil, err
	}
	for r.more() {
		if r.byte() != typeFunction {
			return nil, ErrUnsupported
		}
		r.spend(itemBytes)
		codes = append(codes, string(r.string()))
	}
	return codes, r.err
}

// EncodeLibraries returns a payload for FUNCTION RESTORE.
func EncodeLibraries(codes []string) (payload []byte) {
	for _, code := range codes {
		payload = appendString(append(payload, typeFunction), []byte(code))
	}
	return seal(payload, 0, redis7)
}
