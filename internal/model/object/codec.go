package object

import (
	"encoding/binary"

	"github.com/steledb/stele/internal/keyenc"
)

func appendBytes[T string | []byte](dst []byte, b T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

func appendCount[T any](dst []byte, list []T) []byte {
	return binary.AppendUvarint(dst, uint64(len(list)))
}

// decoder reads in place. Once it has failed it returns zeros, so it is checked only at the end.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) fail() { d.rest, d.failed = nil, true }

// done reports whether all of the input was read, and was sound.
func (d *decoder) done() bool { return !d.failed && len(d.rest) == 0 }

func (d *decoder) take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) byte() byte {
	if b := d.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (d *decoder) uint64() uint64 {
	if b := d.take(8); len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// count reads the length of a list, each of whose items takes a byte at least.
func (d *decoder) count() int {
	n := d.uvarint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte { return d.take(d.count()) }

func (d *decoder) string() string { return string(d.bytes()) }

// ordered reads what [keyenc.AppendString] wrote.
func (d *decoder) ordered() []byte {
	for i := 0; i+1 < len(d.rest); i++ {
		if d.rest[i] != 0 {
			continue
		} else if i++; d.rest[i] == 1 {
			return keyenc.String(d.take(i + 1))
		} else if d.rest[i] != 0xff {
			break
		}
	}
	d.fail()
	return nil
}
