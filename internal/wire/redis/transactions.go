package redis

import (
	"strings"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var transactionCommands = []command{
	row("multi", 1, local|immediate|noScript|whileBusy, noKeys, beginMulti),
	row("exec", 1, local|immediate|noScript, noKeys, exec),
	row("discard", 1, local|immediate|noScript|whileBusy, noKeys, discard),
	row("watch", -2, reads|local|immediate|noScript, allKeys, watch),
	row("unwatch", 1, local|noScript|whileBusy, noKeys, unwatch),
}

// multi is the commands that wait for EXEC.
type multi struct {
	requests []request
	bytes    int
	db       int  // the one that they leave selected
	doomed   bool // one was refused
}

func beginMulti(c *call) error {
	if c.conn.multi != nil {
		return replyError("ERR MULTI calls can not be nested")
	}
	c.conn.multi = &multi{db: c.tx.DB}
	return c.ok()
}

func (c *conn) queue(cmd *command, args [][]byte) {
	const overheadBytes = 32
	m := c.multi
	for _, arg := range args {
		m.bytes += overheadBytes + len(arg)
	}
	if m.bytes > resp.MaxRequestBytes {
		c.reject(cmd, errorf("ERR the transaction is larger than %d MiB", resp.MaxRequestBytes>>20))
		return
	} else if !m.doomed && headroom.Short(m.bytes) {
		c.reject(cmd, errorf("ERR %v", headroom.ErrShort))
		return
	}
	if cmd.name == "select" {
		if db, err := parseDatabase(args[1]); err == nil {
			m.db = db
		}
	}
	if !m.doomed {
		m.requests = append(m.requests, request{cmd, cloneArgs(args)})
	}
	c.out.Bytes = append(c.out.Bytes, "+QUEUED\r\n"...)
}

// reject replies to a request that cannot be run, which spoils its transaction.
func (c *conn) reject(cmd *command, err error) {
	text := c.server.errorText(err)
	if cmd != nil && cmd.name == "exec" {
		c.discard()
		text = "EXECABORT Transaction discarded because of: " + strings.TrimPrefix(text, "ERR ")
	} else if c.multi != nil {
		c.multi.requests, c.multi.doomed = nil, true
	}
	c.fail(text)
}

func (c *conn) discard() {
	c.multi = nil
	c.server.engine.Unwatch(&c.watch)
}

func discard(c *call) error {
	if c.conn.multi == nil {
		return replyError("ERR DISCARD without MULTI")
	}
	c.conn.discard()
	return c.ok()
}

func exec(c *call) error {
	client, m := c.conn, c.conn.multi
	if m == nil {
		return replyError("ERR EXEC without MULTI")
	}
	defer client.discard()
	if m.doomed {
		return replyError("EXECABORT Transaction discarded because of previous errors.")
	}
	scope := structure.Scope{Keys: client.watch.AppendKeys(client.keys[:0])}
	for _, r := range m.requests {
		scope.Keys = r.cmd.keys.appendKeys(scope.Keys, r.args)
		scope.Alone = scope.Alone || r.cmd.flags&(alone|scans) != 0
		client.unsynced = client.unsynced || r.cmd.flags&writes != 0
		c.server.monitors.show(client, r.cmd, r.args)
	}
	client.transact(scope, func() {
		if !c.tx.Unchanged(&client.watch) {
			c.out.NullArray()
			return
		}
		c.out.Array(len(m.requests))
		inner := c.within(c.out)
		for _, r := range m.requests {
			inner.run(r.cmd, r.args)
			if c.boundReply(c.out); c.tx.Err() != nil {
				return // the keys that it has read would go on replying
			}
		}
	})
	client.keys = scope.Keys
	return nil
}

func watch(c *call) error {
	if c.conn.multi != nil {
		return replyError("ERR WATCH inside MULTI is not allowed")
	}
	names := c.args[1:]
	c.conn.transact(structure.Scope{Keys: names}, func() {
		for _, name := range names {
			c.tx.Watch(&c.conn.watch, name)
		}
		c.out.OK()
	})
	return nil
}

// unwatch leaves a queued one to EXEC, which needs the watch if it is run again.
func unwatch(c *call) error {
	if !c.nested {
		c.server.engine.Unwatch(&c.conn.watch)
	}
	return c.ok()
}
