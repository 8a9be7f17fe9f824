// Package frame encodes the fields of the ring's messages and records.
package frame

import (
	"encoding/binary"
	"errors"
)

// ErrDamaged means that bytes are not what their reader expects.
var ErrDamaged = errors.New("a message or record of the ring is damaged, or comes from a newer Stele")

// Bytes appends a length and then b.
func Bytes[T string | []byte](dst []byte, b T) []byte { return append(Int(dst, len(b)), b...) }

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

func (r *Reader) take(n int) []byte {
	if n > len(r.rest) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.take(len(r.rest)) }

// Bytes reads what [Bytes] wrote.
func (r *Reader) Bytes() []byte { return r.take(r.Int()) }

// Text is [Reader.Bytes] as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Int reads what [Int] wrote.
func (r *Reader) Int() int {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || int(v) < 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return int(v)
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
	if b := r.take(8); len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Flags reads what [Flags] wrote.
func (r *Reader) Flags(flags ...*bool) {
	b := r.take(1)
	for i, flag := range flags {
		*flag = len(b) == 1 && b[0]&(1<<i) != 0
	}
}
