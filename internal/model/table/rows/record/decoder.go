package record

import (
	"encoding/binary"
	"errors"
)

// Errors of the decoders.
var (
	ErrDamaged = errors.New("a stored row is damaged")
	ErrNewer   = errors.New("a stored row has a flag that only a newer version of Stele knows")
)

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// decoder reads fields in turn. After the first error it is empty, and gives zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.rest = nil; d.err == nil {
		d.err = err
	}
}

func (d *decoder) flags(known byte) byte {
	if len(d.rest) == 0 {
		d.fail(ErrDamaged)
		return 0
	}
	flags := d.rest[0]
	if d.rest = d.rest[1:]; flags&^known != 0 {
		d.fail(ErrNewer)
		return 0
	}
	return flags
}

func (d *decoder) uvarint() uint64 {
	n, width := binary.Uvarint(d.rest)
	if width <= 0 {
		d.fail(ErrDamaged)
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

func (d *decoder) bytes() []byte {
	n := d.uvarint()
	if n > uint64(len(d.rest)) {
		d.fail(ErrDamaged)
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// finish returns the error of a value that should have been read to its end.
func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		d.fail(ErrDamaged)
	}
	return d.err
}
