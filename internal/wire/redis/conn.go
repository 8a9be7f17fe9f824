package redis

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/arrival"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/pubsub"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

const (
	// flushBytes is how much of a pipeline's replies is gathered before they are sent.
	flushBytes = 64 << 10
	// lookahead is how many of its requests are parsed before the first of them runs.
	lookahead = 16
)

// conn is a client. Only its own goroutine uses it, but for the parts that have a lock.
type conn struct {
	server  *Server
	ctx     context.Context
	stop    context.CancelFunc
	id      int64
	created time.Time
	caller  auth.Caller

	in     input
	parser resp.Parser
	out    resp.Writer
	// writing is held by the connection's goroutine unless it is waiting, when the outbox may write.
	writing  sync.Mutex
	unsynced bool // out has a reply to a write
	closing  bool

	tx      *structure.Tx
	call    call
	batch   batch
	args    [][]byte // of the batch's requests
	keys    [][]byte
	scratch []byte

	multi         *multi // nil outside MULTI
	watch         structure.Watch
	subscriptions [pubsub.Kinds]map[string]struct{}
	outbox        *outbox // nil until it first subscribes or monitors
	silenced      bool    // by CLIENT REPLY OFF
	skipNext      bool    // by CLIENT REPLY SKIP
	muted         bool    // while a command runs whose reply is to be dropped
	last          *command
	commands      int64 // since the profile was last updated

	arrivals  *arrival.Conn
	listening bool // its next command may be a subscription that publishers must not overtake

	profile profile
	// measured is the requests whose replies are in out.
	measured meter.Pipeline
}

func newConn(ctx context.Context, s *Server, socket net.Conn) *conn {
	c := &conn{server: s, id: s.lastID.Add(1), created: time.Now(), in: input{socket: socket}, tx: s.engine.NewTx()}
	c.ctx, c.stop = context.WithCancel(ctx)
	c.call = call{server: s, conn: c, caller: &c.caller, tx: c.tx, out: &c.out}
	c.become(s.config.Users.Anonymous())
	c.measured.Tally, c.profile.active = s.config.Meter.Tally(), meter.Now()
	c.updateProfile()
	return c
}

func (c *conn) serve() {
	defer c.release()
	defer context.AfterFunc(c.ctx, c.closeRead)()
	c.writing.Lock()
	defer c.writing.Unlock()
	for !c.closing {
		more, err := c.serveSome()
		switch {
		case more || c.closing:
		case err != nil:
			c.hangUp("ERR " + err.Error())
		case len(c.in.unused()) > maxAnonymousBytes && !c.caller.Admitted():
			c.hangUp("ERR Protocol error: unauthenticated request is too long")
		default:
			c.refill()
		}
	}
	c.endBatch()
	c.flush()
}

// serveSome runs the next few whole requests. It reports whether more may have arrived, or why the next cannot be read.
func (c *conn) serveSome() (more bool, err error) {
	requests := make([][][]byte, 0, lookahead)
	for more = true; more && len(requests) < lookahead; {
		first, length := len(c.args), 0
		c.args, length, err = c.parser.Next(c.args, c.in.unused())
		c.in.start, more = c.in.start+length, length > 0
		if len(c.args) > first {
			requests = append(requests, slices.Clip(c.args[first:]))
		}
	}
	c.expect(requests)
	for _, args := range requests {
		if c.closing {
			break
		}
		if c.dispatch(args); len(c.out.Bytes) >= flushBytes {
			c.endBatch()
			c.flush()
		}
	}
	if len(c.batch.requests) == 0 {
		c.args = c.args[:0]
	}
	return more, err
}

// expect tells the store of a pipeline's first arguments, which are nearly always keys.
func (c *conn) expect(requests [][][]byte) {
	c.keys = c.keys[:0]
	for _, args := range requests {
		if last := len(c.keys) - 1; len(args) > 1 && (last < 0 || !bytes.Equal(args[1], c.keys[last])) {
			c.keys = append(c.keys, args[1])
		}
	}
	if len(c.keys) > 2 {
		c.tx.Expect(c.keys)
	}
}

// hangUp refuses input that cannot be read as a request.
func (c *conn) hangUp(text string) {
	c.endBatch()
	c.measured.Add(meter.Unknown, 0)
	c.fail(text)
	c.closing = true
}

// fail replies to a request with an error.
func (c *conn) fail(text string) {
	c.measured.Failures++
	c.out.Error(text)
}

// noteReply counts a request as failed if its reply, which starts at a mark, is an error.
func (c *conn) noteReply(mark int) {
	if mark < len(c.out.Bytes) && resp.Kind(c.out.Bytes[mark]) == resp.Error {
		c.measured.Failures++
	}
}

// closeRead wakes the connection's goroutine, and lets it send the replies that it has.
func (c *conn) closeRead() {
	if socket, ok := c.in.socket.(interface{ CloseRead() error }); !ok || socket.CloseRead() != nil {
		_ = c.in.socket.Close()
	}
}

func (c *conn) refill() {
	const maxKeptArgs = 4 << 10
	c.endBatch()
	if c.args = c.args[:0]; cap(c.args) > maxKeptArgs || cap(c.in.buffer) > keptBufferBytes {
		c.args, c.keys, c.scratch, c.call.args, c.batch.requests = nil, nil, nil, nil, nil
	}
	if c.flush(); c.closing {
		return
	}
	err := c.awaitInput()
	if c.closing = err != nil || c.ctx.Err() != nil; errors.Is(err, errBacklog) {
		c.server.config.Logger.Warn("closed a connection", "client", c.in.socket.RemoteAddr(), "error", errBacklog)
	}
}

// flush sends the replies so far. No transaction may be open.
func (c *conn) flush() {
	if c.commands > 0 {
		c.updateProfile()
	}
	var err error
	if c.unsynced && !c.server.config.Periodic {
		err = c.server.engine.Sync(context.WithoutCancel(c.ctx))
	}
	if c.listening && c.caller.Admitted() {
		c.server.engine.Hub.Listeners.Join(c.arrivals)
	}
	c.measured.End(c.caller, func() []auth.Name { return []auth.Name{tableName(c.tx.DB, auth.All)} })
	if err == nil && len(c.out.Bytes) > 0 {
		c.in.anonymous = !c.caller.Admitted()
		err = c.in.write(c.out.Bytes)
		c.in.anonymous = false
	}
	if c.unsynced, c.out.Bytes = false, c.out.Bytes[:0]; cap(c.out.Bytes) > keptBufferBytes {
		c.out.Bytes = nil
	}
	c.closing = c.closing || err != nil
}

func (c *conn) release() {
	c.arrivals.Leave()
	c.tx.Rollback() // after a panic
	c.stop()
	c.reset()
	if c.outbox != nil {
		c.outbox.close()
	}
}

// reset puts the connection back as it was when it opened.
func (c *conn) reset() {
	c.discard()
	for kind, names := range c.subscriptions {
		for name := range names {
			c.server.engine.Hub.Remove(pubsub.Kind(kind), name, c.outbox)
		}
		clear(names)
	}
	c.server.monitors.remove(c.outbox)
	c.tx.DB, c.silenced, c.skipNext = 0, false, false
	c.setProtocol(false)
	c.become(c.server.config.Users.Anonymous())
	c.profile.set(&c.profile.name, "")
}

func (c *conn) setProtocol(three bool) {
	if c.out.Three = three; c.outbox != nil {
		c.outbox.setProtocol(three)
	}
}
