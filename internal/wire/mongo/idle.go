package mongo

import "github.com/steledb/stele/internal/idle"

// shedIfIdle drops large buffers if the next message is long in coming. Reading that reports any error.
func (c *conn) shedIfIdle() {
	if cap(c.spare)+cap(c.out)+cap(c.text) <= idle.KeptBytes || c.in.Buffered() > 0 {
		return
	}
	closing := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.closing
	}
	peek := func() error {
		_, err := c.in.Peek(1)
		return err
	}
	if silent, _ := idle.Await(c.socket, closing, peek); silent {
		c.spare, c.out, c.text, c.batch, c.statement, c.request = nil, nil, nil, batchWriter{}, statement{}, request{}
	}
}
