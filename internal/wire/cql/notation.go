package cql

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/term"
)

// decoder reads the protocol's notations from a body. After the first error it returns zeros.
// The slices that it returns point into the body.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.rest, d.err = nil, cqlerr.Protocol(format, args...)
	}
}

func (d *decoder) take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail("Not enough bytes: the message ends before a field of length %d does", n)
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) unsigned(size int) (n uint64) {
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) byte() int          { return int(d.unsigned(1)) }
func (d *decoder) short() int         { return int(d.unsigned(2)) }
func (d *decoder) int() int           { return int(int32(d.unsigned(4))) }
func (d *decoder) long() int64        { return int64(d.unsigned(8)) }
func (d *decoder) shortBytes() []byte { return d.take(d.short()) }
func (d *decoder) string() string     { return d.text(d.shortBytes()) }
func (d *decoder) longString() string { return d.text(d.take(d.int())) }

func (d *decoder) text(b []byte) string {
	if !utf8.Valid(b) {
		d.fail("Cannot decode string as UTF8")
	}
	return string(b)
}

// bytes returns nil for null.
func (d *decoder) bytes() []byte {
	if n := d.int(); n >= 0 {
		return d.take(n)
	}
	return nil
}

// each reads a count, and then that many items.
func (d *decoder) each(item func()) {
	for n := d.short(); n > 0 && d.err == nil; n-- {
		item()
	}
}

func (d *decoder) value(version byte) term.Bound {
	const null, unset = -1, -2
	switch n := d.int(); {
	case n >= 0:
		return term.Bound{Bytes: d.take(n)}
	case n == null || version < v4:
	case n == unset:
		return term.Bound{Unset: true}
	default:
		d.fail("Invalid ByteBuf length %d", n)
	}
	return term.Bound{}
}

func appendShort(b []byte, n int) []byte { return binary.BigEndian.AppendUint16(b, uint16(n)) }
func appendInt(b []byte, n int) []byte   { return binary.BigEndian.AppendUint32(b, uint32(n)) }

func appendBytes(b, value []byte) []byte      { return append(appendInt(b, len(value)), value...) }
func appendShortBytes(b, value []byte) []byte { return append(appendShort(b, len(value)), value...) }

// appendString cuts a string that is too long for the notation. Messages and the names of computed
// columns can be, since they quote the client.
func appendString(b []byte, s string) []byte {
	const maxBytes = 1<<16 - 1
	if len(s) > maxBytes {
		s = strings.ToValidUTF8(s[:maxBytes], "")
	}
	return append(appendShort(b, len(s)), s...)
}

func appendStrings(b []byte, list []string) []byte {
	b = appendShort(b, len(list))
	for _, s := range list {
		b = appendString(b, s)
	}
	return b
}
