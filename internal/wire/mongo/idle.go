package mongo

import (
	"context"

	"github.com/steledb/stele/internal/idle"
)

// shedIfIdle drops large buffers if the next message is long in coming. Reading that reports any error.
func (c *conn) shedIfIdle(ctx context.Context) {
	if cap(c.spare)+cap(c.out)+cap(c.text) <= idle.KeptBytes || c.in.Buffered() > 0 {
		return
	}
	peek := func() error {
		_, err := c.in.Peek(1)
		return err
	}
	if silent, _ := idle.Await(ctx, c.socket, peek); silent {
		c.spare, c.out, c.text, c.batch, c.statement, c.request = nil, nil, nil, batchWriter{}, statement{}, request{}
	}
}
