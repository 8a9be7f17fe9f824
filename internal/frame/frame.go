// Package frame encodes the fields of stored records, and of messages between nodes.
package frame

import (
	"encoding/binary"
	"errors"
)

// ErrDamaged means that bytes are not what their reader expects.
var ErrDamaged = errors.New("a message or record is damaged, or comes from a newer Stele")

// Bytes appends a length and then b.
func Bytes[T ~string | ~[]byte](dst []byte, b T) []byte { return append(Int(dst, len(b)), b...) }

// Int appends a number that is not negative, and is likely to be small.
func Int(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// Word appends eight bytes.
func Word(dst []byte, w uint64) []byte { return binary.BigEndian.AppendUint64(dst, w) }

// Flags appends up to eight booleans as one byte.
func Flags(dst []byte, flags ...bool) []byte {
	var b byte
	for i, set := range flags {
		if set {
			b |= 1 << i
		}
	}
	return append(dst, b)
}

// Cut splits off the first field of b, which [Bytes] wrote.
func Cut(b []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n : n+int(length)], b[n+int(length):], true
}

// Reader reads in place. Once it has failed it returns zeros, so it is checked only at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// Read returns a reader of b.
func Read(b []byte) Reader { return Reader{rest: b} }

// Fail makes the reader fail.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns [ErrDamaged] if a read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrDamaged
	}
	return nil
}

// Failed reports whether a read has failed.
func (r *Reader) Failed() bool { return r.failed }

// Done reports whether all of the input was read, and was sound.
func (r *Reader) Done() bool { return !r.failed && len(r.rest) == 0 }

// Unread returns what is left, without reading it.
func (r *Reader) Unread() []byte { return r.rest }

// Take reads n bytes.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.Take(len(r.rest)) }

// Bytes reads what [Bytes] wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Int()) }

// Text is [Reader.Bytes] as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Uvarint reads what [binary.AppendUvarint] wrote.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads what [Int] wrote.
func (r *Reader) Int() int {
	if n := int(r.Uvarint()); n >= 0 {
		return n
	}
	r.Fail()
	return 0
}

// Count reads the length of a list, each of whose items takes a byte at least.
func (r *Reader) Count() int {
	if n := r.Int(); n <= len(r.rest) {
		return n
	}
	r.Fail()
	return 0
}

// Below reads what [Int] wrote, which must be less than a limit.
func (r *Reader) Below(limit int) int {
	if n := r.Int(); n < limit {
		return n
	}
	r.Fail()
	return 0
}

// Word reads what [Word] wrote.
func (r *Reader) Word() uint64 {
	if b := r.Take(8); len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Flags reads what [Flags] wrote.
func (r *Reader) Flags(flags ...*bool) {
	b := r.Byte()
	for i, flag := range flags {
		*flag = b&(1<<i) != 0
	}
}
