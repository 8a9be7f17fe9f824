// Package pb serves Riak's protocol buffers API. A message is its length, a code and a body.
//   - A connection has one goroutine, which answers in order and writes once its input runs dry.
//   - A request is read in place, and its reply is built in the connection's buffer.
//   - A request that fails, or panics, gets an error and leaves the connection open.
package pb

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/idle"
	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

const (
	inputBytes = 4 << 10
	// eagerBytes is the largest request whose memory is taken before it arrives, or that may come before a login.
	eagerBytes = 16 << 10
	// outputBytes is how much is written without waiting for more, and the most that a busy connection keeps.
	outputBytes = 64 << 10
)

// Server serves any number of connections.
type Server struct{ service *riak.Service }

// NewServer returns a server with no connections.
func NewServer(service *riak.Service) *Server { return &Server{service} }

// Close does nothing: a server has no work but its connections'.
func (s *Server) Close() {}

type conn struct {
	*riak.Service
	ctx      context.Context
	socket   net.Conn
	in       *bufio.Reader
	out      []byte
	caller   auth.Caller
	clientID []byte
	secure   bool
	// broken is why nothing more can be sent.
	broken error
	// level is what the current call needs on its bucket, and whole where its unfinished reply starts.
	level auth.Level
	whole int
	// request is the current one. It lies here so that it is not allocated.
	request message
	// bucket is the one that it is about, once that is known.
	bucket   object.Bucket
	measured *meter.Tally
}

// ServeConn serves a connection until the client leaves or ctx ends, and then closes it.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	c := &conn{Service: s.service, ctx: ctx, socket: socket, caller: s.service.Users.Anonymous(), clientID: make([]byte, 4)}
	defer func() { _ = c.socket.Close() }()
	defer context.AfterFunc(ctx, func() { intake.Stop(socket) })()
	c.measured = c.PBMeter.Tally()
	c.Connects.Add(1)
	c.Connected.Add(1)
	defer c.Connected.Add(-1)
	for c.in = bufio.NewReaderSize(c, inputBytes); c.broken == nil; {
		if err := c.next(); err != nil {
			return
		} else if len(c.out) >= outputBytes {
			_ = c.flush() // the loop sees it
		}
	}
}

// Read sends the replies so far before it waits.
func (c *conn) Read(b []byte) (n int, err error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	if cap(c.out) > idle.KeptBytes {
		silent, err := idle.Await(c.ctx, c.socket, func() (err error) {
			n, err = c.socket.Read(b)
			return err
		})
		if !silent || n > 0 {
			return n, err
		}
		c.out = nil
	}
	return c.socket.Read(b)
}

func (c *conn) flush() error {
	if len(c.out) > 0 && c.broken == nil {
		_, c.broken = c.socket.Write(c.out)
	}
	if c.out, c.whole = c.out[:0], 0; cap(c.out) > outputBytes {
		c.out = nil
	}
	if c.broken != nil {
		return fmt.Errorf("%w: %w", context.Canceled, c.broken)
	}
	return nil
}

// next reads a request and answers it. Its error is the connection's.
func (c *conn) next() error {
	header, err := c.in.Peek(4)
	if err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header))
	_, _ = c.in.Discard(4) // they are buffered
	var frame []byte
	switch {
	case size == 0:
		c.refuse(riak.Invalid("a message has no code"))
		return nil
	case size <= inputBytes:
		frame, err = c.in.Peek(int(size))
		_, _ = c.in.Discard(len(frame))
	case size > riak.MaxRequestBytes || size > eagerBytes && !c.caller.Admitted():
		refusal := fmt.Errorf("%w: a request has at most %d bytes", object.ErrTooLarge, riak.MaxRequestBytes)
		if !c.caller.Admitted() {
			refusal = auth.ErrLoginNeeded
		}
		c.refuse(refusal)
		_, err = io.CopyN(io.Discard, c.in, size) // a client reads nothing until it has sent it all
		return err
	default:
		frame, err = intake.Append(nil, c.in, int(size), eagerBytes)
	}
	if err != nil {
		return err
	}
	c.whole = len(c.out)
	if err := c.dispatch(frame[0], frame[1:]); err != nil {
		c.out = c.out[:c.whole]
		c.fail(err)
	}
	return nil
}

func (c *conn) dispatch(code byte, body []byte) (err error) {
	began, call := meter.Now(), callsByCode[code]
	defer func() {
		if cause := recover(); cause != nil {
			c.Logger.Error("a request panicked", "code", code, "panic", cause, "stack", string(debug.Stack()))
			err = errors.New("internal error: see the server's log")
		}
		c.measured.Record(c.caller, meter.Since(began), err != nil, func() (string, []auth.Name) { return c.describe(call) })
		c.request, c.bucket = message{}, object.Bucket{}
	}()
	switch {
	case c.TLS != nil && !c.secure && code != codeStartTLS:
		return fmt.Errorf("%w: please STARTTLS first", auth.ErrLoginNeeded)
	case call == nil:
		return riak.Unsupported(fmt.Sprint("the message code ", code))
	case call.run == nil:
		return riak.Unsupported(call.name)
	case code != codeStartTLS && code != codeAuth && !c.caller.Admitted():
		return auth.ErrLoginNeeded
	}
	c.level, c.request = call.level, message{rest: body}
	return call.run(c, &c.request)
}

// describe implements [meter.Describe].
func (c *conn) describe(call *call) (shape string, tables []auth.Name) {
	if call == nil {
		return meter.Unknown, nil
	} else if c.bucket.Type != "" {
		tables = []auth.Name{riak.NameOf(c.bucket)}
	}
	return call.name, tables
}

// refuse answers a message that is not read.
func (c *conn) refuse(err error) {
	c.measured.Record(c.caller, 0, true, nil)
	c.fail(err)
}

// begin starts a message, whose fields are then appended to c.out.
func (c *conn) begin(code byte) {
	c.whole = len(c.out)
	c.out = append(c.out, 0, 0, 0, 0, code)
}

func (c *conn) end() error {
	binary.BigEndian.PutUint32(c.out[c.whole:], uint32(len(c.out)-c.whole-4))
	c.whole = len(c.out)
	return nil
}

// send ends a message of a stream, and writes it.
func (c *conn) send() error {
	_ = c.end()
	return c.flush()
}

// reply sends a message with no fields, unless there is an error.
func (c *conn) reply(code byte, err error) error {
	if err != nil {
		return err
	}
	c.begin(code)
	return c.end()
}

func (c *conn) fail(err error) {
	c.begin(codeError)
	c.out = appendUint(appendBytes(c.out, 1, c.FaultOf(err).Message), 2, 0)
	_ = c.end()
}
