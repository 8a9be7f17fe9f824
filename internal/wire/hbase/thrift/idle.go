package thrift

import (
	"bytes"

	"github.com/steledb/stele/internal/idle"
)

// shedIfIdle drops large buffers if the next call is long in coming.
func (c *conn) shedIfIdle() {
	in := &c.in
	if in.at < len(in.buffer) || cap(in.buffer)+cap(in.arena)+c.out.buffer.Cap() <= idle.KeptBytes || c.flush() != nil {
		return
	}
	silent, _ := idle.Await(c.ctx, c.socket, func() error {
		_, err := in.peek(1) // which keeps any error for the call to meet
		return err
	})
	if silent {
		in.ended, in.buffer, in.at, in.arena = nil, make([]byte, 0, firstInputBytes), 0, nil
		c.args, *c.out.buffer.Buffer = arguments{}, bytes.Buffer{}
	}
}
