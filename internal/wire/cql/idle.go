package cql

import "github.com/steledb/stele/internal/idle"

// awaitInput drops the large buffers of the connection and of its last worker, and returns with no input,
// if that is long in coming.
func (c *conn) awaitInput(r *request) error {
	in := &c.in
	held := cap(in.frames.bytes) + cap(in.raw.bytes) + cap(r.body) + cap(r.result.Data) + int(c.out.kept.Load())
	if held <= 2*minReadBytes+idle.KeptBytes || len(in.frames.rest())+len(in.raw.rest()) > 0 {
		return in.fill()
	}
	silent, err := idle.Await(c.ctx, c.out.socket, in.fill)
	if silent {
		*r = request{conn: c}
		in.frames, in.raw = buffer{bytes: append([]byte(nil), in.frames.rest()...)}, buffer{bytes: append([]byte(nil), in.raw.rest()...)}
		c.out.shed()
	}
	return err
}

func (o *output) shed() {
	if !o.writing.TryLock() {
		return
	}
	defer o.writing.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ready, o.held, o.spare, o.wrapped = append([]byte(nil), o.ready...), append([]byte(nil), o.held...), nil, nil
	o.accounts = append([]account(nil), o.accounts...)
	o.kept.Store(0)
}
