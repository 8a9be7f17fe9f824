package thrift

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// The buffer starts small, and grows once a read fills it.
	firstInputBytes, inputBytes = 4 << 10, 16 << 10
	// maxRequestBytes bounds a call, framed or not.
	maxRequestBytes = 64 << 20
)

// input is the transport that a protocol reads from. It holds each request to a number of bytes.
type input struct {
	source io.Reader
	buffer []byte
	at     int
	// left is how much more the request may take.
	left int
	// ended is why the connection cannot be read.
	ended error
}

var errRequestTooLong = fmt.Errorf("a request goes past its frame, or past %d bytes", maxRequestBytes)

// peek returns at least the next few bytes, without taking them.
func (in *input) peek(count int) ([]byte, error) {
	for len(in.buffer)-in.at < count {
		if in.ended != nil {
			return nil, in.ended
		}
		if len(in.buffer) == firstInputBytes && cap(in.buffer) == firstInputBytes {
			in.buffer = append(make([]byte, 0, inputBytes), in.buffer...)
		}
		held := copy(in.buffer, in.buffer[in.at:])
		n, err := in.source.Read(in.buffer[held:cap(in.buffer)])
		if in.buffer, in.at = in.buffer[:held+n], 0; n == 0 {
			in.ended = err
		}
	}
	return in.buffer[in.at:], nil
}

func (in *input) Read(p []byte) (int, error) {
	if len(p) > in.left {
		return 0, errRequestTooLong
	}
	next, err := in.peek(min(1, len(p)))
	n := copy(p, next)
	in.at, in.left = in.at+n, in.left-n
	return n, err
}

func (in *input) ReadByte() (byte, error) {
	if in.left == 0 {
		return 0, errRequestTooLong
	}
	next, err := in.peek(1)
	if err != nil {
		return 0, err
	}
	in.at, in.left = in.at+1, in.left-1
	return next[0], nil
}

func (d *decoder) beginFrame() {
	head, err := d.peek(frameHeadBytes)
	if d.check(err); err != nil {
		return
	}
	size := binary.BigEndian.Uint32(head)
	limit := d.left
	if d.at, d.left = d.at+frameHeadBytes, int(size); int64(size) > int64(limit) {
		d.check(fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit))
	}
}

func (d *decoder) endFrame() {
	if d.left > 0 {
		d.check(fmt.Errorf("a frame has %d bytes after its call", d.left))
	}
}

// RemainingBytes lets the protocol refuse a container that the request has no room for.
func (in *input) RemainingBytes() uint64 { return uint64(in.left) }

// The rest is what the library asks of any transport. With all of it, a protocol reads bytes directly.

func (*input) Write([]byte) (int, error)       { return 0, io.ErrClosedPipe }
func (*input) WriteString(string) (int, error) { return 0, io.ErrClosedPipe }
func (*input) WriteByte(byte) error            { return io.ErrClosedPipe }
func (*input) Flush(context.Context) error     { return nil }
func (*input) Open() error                     { return nil }
func (*input) IsOpen() bool                    { return true }
func (*input) Close() error                    { return nil }
