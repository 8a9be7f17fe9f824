//go:build gms_pure_go

package mysql

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/sql"
)

const (
	headerBytes = 4
	// maxFrameBytes is the most that one header can count. A frame that full is followed by another.
	maxFrameBytes = 1<<24 - 1
	// readStepBytes is how far memory may run ahead of what a client has really sent.
	readStepBytes = 1 << 20
	// bufferBytes is how much of a reply is held before it is sent, and how much memory is kept between requests.
	bufferBytes = 256 << 10
)

var (
	errTooLarge  = &sql.Error{Code: 1153, State: "08S01", Message: "Got a packet bigger than 'max_allowed_packet' bytes"}
	errMalformed = &sql.Error{Code: 1835, State: "HY000", Message: "Malformed communication packet."}
)

// readPacket returns a payload that lasts until the next call.
func (c *conn) readPacket(limit int) (_ []byte, err error) {
	if cap(c.payload) > bufferBytes {
		c.payload = nil
	}
	c.payload = c.payload[:0]
	for size := maxFrameBytes; size == maxFrameBytes; {
		var header [headerBytes]byte
		if _, err := io.ReadFull(c.in, header[:]); err != nil {
			return nil, err
		}
		size, c.sequence = int(binary.LittleEndian.Uint32(header[:])&maxFrameBytes), header[3]+1
		if len(c.payload)+size > limit {
			return nil, c.refuse(errTooLarge)
		}
		if c.payload, err = intake.Append(c.payload, c.in, size, readStepBytes); err != nil {
			return nil, err
		}
	}
	return c.payload, nil
}

// start begins a packet. The caller appends its payload, and passes the result to finish.
func (c *conn) start() []byte { return append(c.out, 0, 0, 0, 0) }

func (c *conn) finish(b []byte) {
	at := len(c.out)
	size := len(b) - at - headerBytes
	var rest []byte
	if size >= maxFrameBytes {
		size = maxFrameBytes
		b, rest = b[:at+headerBytes+size], bytes.Clone(b[at+headerBytes+size:])
	}
	binary.LittleEndian.PutUint32(b[at:], uint32(size)|uint32(c.sequence)<<24)
	c.out, c.sequence = b, c.sequence+1
	if size == maxFrameBytes {
		c.finish(append(c.start(), rest...))
	}
}

func (c *conn) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	err := c.send(c.out)
	if c.out = c.out[:0]; cap(c.out) > 2*bufferBytes {
		c.out = nil
	}
	return err
}

func appendLength(b []byte, n uint64) []byte {
	switch {
	case n < 0xfb:
		return append(b, byte(n))
	case n < 1<<16:
		return append(b, 0xfc, byte(n), byte(n>>8))
	case n < 1<<24:
		return append(b, 0xfd, byte(n), byte(n>>8), byte(n>>16))
	}
	return binary.LittleEndian.AppendUint64(append(b, 0xfe), n)
}

func appendCounted[T string | []byte](b []byte, s T) []byte {
	return append(appendLength(b, uint64(len(s))), s...)
}

// fields reads a payload. Past the end it gives zeros, and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) number(width uint64) uint64 {
	var b [8]byte
	copy(b[:], f.take(width))
	return binary.LittleEndian.Uint64(b[:])
}

func (f *fields) length() uint64 {
	switch n := f.number(1); n {
	case 0xfc:
		return f.number(2)
	case 0xfd:
		return f.number(3)
	case 0xfe:
		return f.number(8)
	default:
		return n
	}
}

func (f *fields) counted() []byte { return f.take(f.length()) }

// terminated reads up to a zero byte, or to the end.
func (f *fields) terminated() string {
	s, rest, _ := bytes.Cut(f.rest, []byte{0})
	f.rest = rest
	return string(s)
}
