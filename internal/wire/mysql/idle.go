//go:build gms_pure_go

package mysql

import (
	"context"
	"time"

	"github.com/steledb/stele/internal/idle"
)

// writeTimeout is MySQL's net_write_timeout. A statement holds its snapshot and its leases while it sends rows.
const writeTimeout = time.Minute

// send gives up on a client that leaves a part of a large reply unread for long.
func (c *conn) send(b []byte) (err error) {
	if len(b) <= idle.KeptBytes { // a statement that is still running sends more at a time
		_, err = c.socket.Write(b)
		return err
	}
	defer func() { _ = c.socket.SetWriteDeadline(time.Time{}) }() // a write reports a closed socket
	for n := 0; len(b) > 0 && err == nil; b = b[n:] {
		_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
		n, err = c.socket.Write(b[:min(len(b), 2*bufferBytes)])
	}
	if err != nil {
		c.disconnect()
		_ = c.socket.Close() // nothing can follow half a packet
	}
	return err
}

// shedIfIdle drops large buffers if the next command is long in coming. Reading that reports any error.
func (c *conn) shedIfIdle(ctx context.Context) {
	if cap(c.payload)+cap(c.out) <= idle.KeptBytes || c.in.Buffered() > 0 {
		return
	}
	silent, _ := idle.Await(ctx, c.socket, func() error {
		_, err := c.in.Peek(1)
		return err
	})
	if silent {
		c.payload, c.out = nil, nil
	}
}
