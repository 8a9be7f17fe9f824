package redis

import (
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// maxReplyBytes stops a command whose reply could be larger than memory. Only tests change it.
var maxReplyBytes = 1 << 30

const errReplyTooLarge replyError = "ERR the reply would be larger than 1 GiB, or than --request-memory has left"

// isTooLarge may say no to a size that it has just refused, so its caller must fail at once.
func isTooLarge(replyBytes int) bool { return replyBytes > maxReplyBytes || headroom.Short(replyBytes) }

// call is one run of a command.
type call struct {
	server *Server
	// conn is the client. It is nil when another client's goroutine tries a blocked command again.
	conn   *conn
	caller *auth.Caller
	// tx is open unless the command is local and stands alone. Its DB is the client's database.
	tx  *structure.Tx
	out *resp.Writer
	cmd *command
	// args start with the command's name, and last until the transaction ends.
	args [][]byte
	// nested is set within an EXEC or a script, where nothing blocks.
	nested bool
	// inScript is set for the commands of a script.
	inScript bool
	// waiting is what the command has asked to wait for, in place of a reply.
	waiting *wait
}

// run runs a command, and writes its reply even if that is an error.
func (c *call) run(cmd *command, args [][]byte) {
	mark := c.out.Mark()
	c.cmd, c.args = cmd, args
	var err error
	if c.caller.Checked() {
		err = permit(*c.caller, c.tx.DB, request{cmd, args}, c.tx)
	}
	if err == nil {
		err = c.attempt()
	}
	if err != nil {
		c.out.Bytes = c.out.Bytes[:mark]
		c.out.Error(c.server.errorText(err))
	}
}

// boundReply fails the transaction, which ends its scans, once a reply is too large. It is for a command
// that cannot return the error, or has written already.
func (c *call) boundReply(reply *resp.Writer) {
	if isTooLarge(len(reply.Bytes)) {
		c.tx.Fail(errReplyTooLarge)
	}
}

// within returns a call for the commands of an EXEC or a script, which replies to out.
func (c *call) within(out *resp.Writer) *call {
	return &call{server: c.server, conn: c.conn, caller: c.caller, tx: c.tx, out: out, nested: true}
}

// notify announces an event on a key, and then its deletion if that has left it empty.
func (c *call) notify(class structure.Events, event string, name []byte) {
	if c.tx.Events() == 0 {
		return
	}
	if c.tx.Notify(class, event, name); class != structure.EventGeneric && !c.tx.Key(name).Exists() {
		c.tx.Notify(structure.EventGeneric, "del", name)
	}
}

// noteMisses announces the keys that a command which only reads would not find.
func (c *call) noteMisses(keys [][]byte) {
	for _, name := range keys {
		if !c.tx.Key(name).Exists() {
			c.tx.Notify(structure.EventKeyMiss, "keymiss", name)
		}
	}
}

// store ends a command that has built a value of some members in place of a key that may have existed.
func (c *call) store(name []byte, existed bool, members int64, class structure.Events, event string) error {
	if members > 0 {
		c.notify(class, event, name)
	} else if existed {
		c.notify(structure.EventGeneric, "del", name)
	}
	return c.integer(members)
}

func (c *call) ok() error {
	c.out.OK()
	return nil
}

func (c *call) integer(n int64) error {
	c.out.Int(n)
	return nil
}

func (c *call) flag(set bool) error {
	c.out.Flag(set)
	return nil
}

func (c *call) null() error {
	c.out.Null()
	return nil
}

// pairs starts an array of n pairs, which RESP3 nests and RESP2 does not. Each starts with pair.
func (c *call) pairs(n int) {
	if c.out.Three {
		c.out.Array(n)
	} else {
		c.out.Array(2 * n)
	}
}

func (c *call) pair() {
	if c.out.Three {
		c.out.Array(2)
	}
}
