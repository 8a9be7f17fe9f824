package redis

import "github.com/steledb/stele/internal/idle"

// awaitInput lets the outbox write meanwhile. It drops large buffers, and returns with no input, if that is
// long in coming.
func (c *conn) awaitInput() (err error) {
	bulky, silent := cap(c.in.buffer)+cap(c.out.Bytes) > idle.KeptBytes && len(c.in.unused()) == 0, false
	c.writing.Unlock()
	if bulky {
		silent, err = idle.Await(c.ctx, c.in.socket, c.in.fill)
	} else {
		err = c.in.fill()
	}
	if c.writing.Lock(); silent {
		c.in.buffer, c.out.Bytes = nil, append([]byte(nil), c.out.Bytes...)
		c.args, c.keys, c.scratch, c.call.args, c.batch.requests = nil, nil, nil, nil, nil
		c.tx.Shed()
	}
	return err
}
