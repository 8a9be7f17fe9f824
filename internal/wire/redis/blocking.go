package redis

import (
	"math"
	"time"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// wait is a blocked command.
type wait struct {
	structure.Waiter
	timeout time.Duration // 0 for ever
	reply   resp.Writer   // written by whoever serves it
	writes  bool
}

// parseTimeout reads seconds, which may have a fraction.
func parseTimeout(arg []byte, now int64) (time.Duration, error) {
	seconds, err := parseFloat(arg)
	milliseconds := math.Ceil(seconds * 1000)
	switch {
	case err != nil:
		return 0, replyError("ERR timeout is not a float or out of range")
	case milliseconds >= float64(math.MaxInt64-now):
		return 0, replyError("ERR timeout is out of range")
	case milliseconds < 0:
		return 0, replyError("ERR timeout is negative")
	}
	return waitFor(int64(milliseconds)), nil
}

// waitFor caps a timeout at what a Duration holds, which is centuries.
func waitFor(milliseconds int64) time.Duration {
	return time.Duration(min(milliseconds, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// block ends a command that has found nothing in keys, and has replied nothing. The command is run again
// with args whenever one of them changes, until it replies. When time is up, the reply is a null array.
func (c *call) block(kind structure.Kind, keys [][]byte, timeout time.Duration, args [][]byte) error {
	if c.nested {
		c.out.NullArray()
	}
	if c.nested || c.conn == nil {
		return nil
	}
	w := &wait{timeout: timeout, reply: resp.Writer{Three: c.out.Three}, writes: c.cmd.flags&writes != 0}
	server, caller, cmd, args := c.server, *c.caller, c.cmd, cloneArgs(args)
	w.Kind, w.Keys, w.Scope.Keys = kind, keys, cmd.keys.appendKeys(nil, args)
	w.NeedsKey = kind == structure.StreamKind && w.writes
	w.Try = func(tx *structure.Tx) bool {
		w.reply.Bytes = w.reply.Bytes[:0]
		(&call{server: server, caller: &caller, tx: tx, out: &w.reply}).run(cmd, args)
		return len(w.reply.Bytes) > 0
	}
	c.tx.Await(&w.Waiter)
	c.waiting = w
	return nil
}

// mayTake reports whether a command may pop from a key that is not empty, or must queue behind older waiters.
func (c *call) mayTake(name []byte) bool {
	return c.cmd.flags&blocks == 0 || c.nested || c.conn == nil || !c.tx.Claimed(name)
}

// await holds the connection until its waiter is served, its time is up, or the client leaves.
func (c *conn) await(w *wait) {
	var expiry <-chan time.Time
	if w.timeout > 0 {
		timer := time.NewTimer(w.timeout)
		defer timer.Stop()
		expiry = timer.C
	}
	unblock := make(chan error, 1)
	c.profile.setBlocked(unblock)
	c.server.blocked.Add(1)
	c.unsynced = c.unsynced && len(c.out.Bytes) > 0
	var cause error
	if c.flush(); !c.closing {
		c.writing.Unlock()
		select {
		case <-w.Done():
		case <-expiry:
		case cause = <-unblock:
		case <-c.in.watch():
			c.closing = true
		case <-c.ctx.Done():
			c.closing = true
		}
		c.in.stopReading()
		c.writing.Lock()
	}
	served, err := c.server.engine.Release(&w.Waiter)
	c.server.blocked.Add(-1)
	c.profile.setBlocked(nil)
	defer c.noteReply(c.out.Mark())
	switch {
	case err != nil:
		c.out.Error(c.server.errorText(err))
	case served:
		c.out.Bytes, c.unsynced = append(c.out.Bytes, w.reply.Bytes...), w.writes
	case cause != nil:
		c.out.Error(c.server.errorText(cause))
	case !c.closing:
		c.out.NullArray()
	}
}
