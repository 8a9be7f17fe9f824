package mongo

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/idle"
	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	readBufferBytes = 4 << 10
	// maxKeptBufferBytes is the most that a connection holds on to between commands, each way.
	maxKeptBufferBytes = 256 << 10
)

var (
	errClientLeft = errcode.New(errcode.ClientDisconnect, "the client closed its connection")
	errKilled     = errcode.New(errcode.Interrupted, "operation was interrupted")
)

// conn is one client's connection.
type conn struct {
	server *Server
	id     int64
	socket net.Conn
	in     *bufio.Reader
	// spare is the buffer of an earlier message that nothing points into.
	spare []byte
	out   []byte
	// lastReplyID numbers the messages that the server sends.
	lastReplyID int32
	request     request
	login       login
	measured    *meter.Tally
	// These spare a request from allocating.
	statement  statement
	batch      batchWriter
	addToBatch func(bson.Doc) bool
	text       []byte

	// mu guards what other goroutines look at: currentOp, killOp and the watcher.
	mu sync.Mutex
	// ctx serves one command after another, until one is cancelled.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running running
	closing bool
	// peeked is closed when the watcher's read of the socket has ended.
	peeked   chan struct{}
	metadata bson.Doc
	// caller is changed only by the connection's own goroutine.
	caller auth.Caller
	tally  tally
}

// running describes the command that a connection is running, if it has a command.
type running struct {
	command *command
	body    bson.Doc
	db      string
	caller  auth.Caller
	started meter.Time
	// opID is given out only when somebody asks.
	opID int64
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, id: s.lastConnID.Add(1), socket: socket, in: bufio.NewReaderSize(socket, readBufferBytes)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.addToBatch, c.caller, c.measured = c.batch.add, s.Users.Anonymous(), s.Meter.Tally()
	return c
}

// serve returns nil when the client leaves or the server stops, and otherwise why it gave up.
func (c *conn) serve(ctx context.Context) error {
	whole := idle.Whole(ctx)
	for {
		var m message
		if err := c.readMessage(&m); err != nil {
			if errors.Is(err, errProtocol) {
				return err
			}
			return nil
		}
		whole()
		for again := true; again; {
			r := &c.request
			r.reset(c, &m)
			r.began = meter.Now()
			err := r.serve()
			c.measured.Record(r.caller, meter.Since(r.began)-r.waited, r.failed || err != nil, r.describe)
			if err != nil {
				return err
			}
			again = r.moreToCome
			if m.flags&flagMoreToCome == 0 && c.writeReply(&m, r) != nil {
				return nil
			}
			if r.command != nil && r.command.is(keepsNothing) && cap(m.buffer) <= maxKeptBufferBytes {
				c.spare = m.buffer
			}
		}
		c.request.reset(c, nil)
		c.shedIfIdle(ctx)
	}
}

// begin makes a command visible to others, and returns its context.
func (c *conn) begin(r *request) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil && !c.closing {
		c.ctx, c.cancel = context.WithCancelCause(context.Background())
	}
	c.running = running{command: r.command, body: r.body, db: r.db, caller: r.caller, started: r.began}
	return c.ctx
}

func (c *conn) end(r *request) {
	c.mu.Lock()
	c.running = running{}
	c.tally.count(r)
	peeked := c.peeked
	c.peeked = nil
	c.mu.Unlock()
	if peeked == nil {
		return
	}
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	<-peeked
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		_ = c.socket.SetReadDeadline(time.Time{})
	}
}

// watchIfSlow reads the socket during a long command, to end it if its client leaves. As in
// MongoDB a write runs on, since a client that asks for no reply may rightly have gone.
func (c *conn) watchIfSlow(now meter.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	command := c.running.command
	if command == nil || command.is(writes) && !command.is(reads) || c.peeked != nil || time.Duration(now-c.running.started) < watchPeriod {
		return
	}
	peeked, cancel := make(chan struct{}), c.cancel
	c.peeked = peeked
	go func() {
		defer close(peeked)
		if _, err := c.in.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			cancel(errClientLeft)
		}
	}()
}

// interrupt ends the running command if which says so.
func (c *conn) interrupt(cause error, which func(*running) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running.command != nil && which(&c.running) {
		c.cancel(cause)
	}
}

// shutDown ends the running command, lets its reply go out, and reads no more.
func (c *conn) shutDown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	c.cancel(document.ErrShutdown)
	intake.Stop(c.socket)
}

func (c *conn) snapshotTally() tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tally
}
