package redis

import (
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/structure"
)

// A batch ends at either of these, so that other clients get their turn at its keys.
const (
	maxBatchRequests = 128
	maxBatchBytes    = 1 << 20
)

// request is a command with its arguments.
type request struct {
	cmd  *command
	args [][]byte
}

// batch is the commands that have run in the open transaction.
type batch struct {
	requests []request
	mark     int // where their replies start
	db       int
	failures int // of the requests before them
}

func (c *conn) dispatch(args [][]byte) {
	cmd, err := c.server.lookup(args)
	muted := c.silenced || c.skipNext
	// A subscription's confirmations are messages, and not replies.
	if c.skipNext = false; !muted || err == nil && cmd.flags == subscribing {
		c.route(cmd, args, err)
		return
	}
	if c.endBatch(); len(c.out.Bytes) > 0 {
		c.flush()
	}
	c.muted = true
	c.route(cmd, args, err)
	if c.endBatch(); c.silenced || err != nil || cmd.name != "client|reply" {
		c.out.Bytes = c.out.Bytes[:0]
	}
	c.muted = false
}

// route takes what lookup returned.
func (c *conn) route(cmd *command, args [][]byte, err error) {
	if c.commands++; cmd != nil {
		c.last = cmd
		c.measured.Add(cmd.name, len(args)-1)
	} else {
		c.measured.Add(meter.Unknown, 0)
	}
	if err == nil && c.caller.Checked() {
		db := c.tx.DB
		if c.multi != nil {
			db = c.multi.db
		}
		err = permit(c.caller, db, request{cmd, args}, nil)
	}
	if err == nil {
		err = c.refusal(cmd)
	}
	if err != nil {
		c.endBatch()
		c.reject(cmd, err)
		return
	}
	if c.multi != nil && cmd.flags&immediate == 0 {
		c.queue(cmd, args)
		return
	}
	if c.listening || cmd.flags == subscribing {
		c.noteIntent(cmd)
	}
	c.server.monitors.show(c, cmd, args)
	switch {
	case cmd.flags&local != 0:
		c.endBatch()
		mark := c.out.Mark()
		c.call.run(cmd, args)
		c.noteReply(mark)
		c.takeMessages()
	case cmd.name == "get" && c.peek(args[1]):
	case cmd.flags&(alone|blocks) != 0:
		c.endBatch()
		c.runSingly(request{cmd, args})
	default:
		c.runInBatch(request{cmd, args})
	}
}

func (c *conn) refusal(cmd *command) error {
	if busy := c.server.busy.Load(); busy != nil && cmd.flags&whileBusy == 0 {
		return *busy
	}
	if c.outbox != nil && !c.out.Three && cmd.flags&whileSubscribed == 0 && c.subscribed() {
		return errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.name)
	}
	return nil
}

// peek answers a GET with no transaction and no lock, unless it follows commands that are not committed.
func (c *conn) peek(name []byte) bool {
	if c.tx.Open() {
		return false
	}
	defer func() { _ = recover() }() // the command then runs in a transaction, which reports it
	value, found, sure := c.server.engine.Peek(c.tx.DB, name, &c.scratch)
	if sure {
		c.out.Maybe(value, found)
	}
	return sure
}

func (c *conn) scopeOf(r request) structure.Scope {
	c.keys = r.cmd.keys.appendKeys(c.keys[:0], r.args)
	return structure.Scope{Keys: c.keys, Alone: r.cmd.flags&alone != 0}
}

// runOpen runs a request in the open transaction, whose keys c.keys has.
func (c *conn) runOpen(r request) {
	if c.tx.Events()&structure.EventKeyMiss != 0 && r.cmd.flags&(reads|writes) == reads {
		c.call.noteMisses(c.keys)
	}
	c.unsynced = c.unsynced || r.cmd.flags&writes != 0
	c.call.run(r.cmd, r.args)
}

func (c *conn) runInBatch(r request) {
	scope := c.scopeOf(r)
	if c.tx.Open() && !c.tx.Extend(scope.Keys) {
		c.endBatch()
		scope = c.scopeOf(r)
	}
	if !c.tx.Open() {
		c.batch.mark, c.batch.db, c.batch.failures = c.out.Mark(), c.tx.DB, c.measured.Failures
		c.tx.Begin(scope)
	}
	c.batch.requests = append(c.batch.requests, r)
	mark := c.out.Mark()
	c.runOpen(r)
	c.noteReply(mark)
	if len(c.batch.requests) >= maxBatchRequests || c.tx.Size() > maxBatchBytes || c.tx.HasWaiters() || c.tx.Err() != nil || c.outbox != nil {
		c.endBatch()
	}
}

// endBatch commits the open transaction. If that surely wrote nothing, each command gets one of its own.
func (c *conn) endBatch() {
	requests := c.batch.requests
	if len(requests) == 0 {
		return
	}
	c.batch.requests = requests[:0]
	if err := c.server.surviving(c.tx.Commit); err != nil {
		c.out.Bytes, c.tx.DB, c.measured.Failures = c.out.Bytes[:c.batch.mark], c.batch.db, c.batch.failures
		for _, r := range requests {
			if mayRunAgain(err, len(requests)) {
				c.runSingly(r)
			} else {
				c.fail(c.server.errorText(err))
			}
		}
	}
	c.tx.ServeWaiters()
	c.takeMessages()
}

func mayRunAgain(err error, commands int) bool {
	pastLimit := errors.Is(err, kv.ErrTooLarge) || errors.Is(err, structure.ErrHoardFull) || errors.Is(err, errReplyTooLarge)
	oneIsRefused := pastLimit || errors.Is(err, kv.ErrNoSpace) || errors.Is(err, kv.ErrDamaged) || errors.Is(err, errPanicked)
	return structure.IsConflict(err) || commands > 1 && oneIsRefused
}

// runSingly runs a request in a transaction of its own, and then waits if it blocks.
func (c *conn) runSingly(r request) {
	mark := c.out.Mark()
	c.transact(c.scopeOf(r), func() { c.runOpen(r) })
	c.noteReply(mark)
	if waiting := c.call.waiting; waiting != nil {
		c.call.waiting = nil
		c.await(waiting)
	}
	c.takeMessages()
}

// transact replaces what do replies with an error if its transaction fails.
func (c *conn) transact(scope structure.Scope, do func()) {
	mark, db := c.out.Mark(), c.tx.DB
	err := c.server.surviving(func() error {
		return c.tx.Run(scope, func() {
			c.out.Bytes, c.call.waiting = c.out.Bytes[:mark], nil
			do()
		})
	})
	if err != nil {
		c.out.Bytes, c.call.waiting, c.tx.DB = c.out.Bytes[:mark], nil, db
		c.out.Error(c.server.errorText(err))
	}
}
