package memcached

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/item"
)

const (
	// idleInputBytes is all that a connection keeps once it has been silent for idleTime to twice that.
	idleInputBytes = 1 << 10
	idleTime       = 2 * time.Second
	// pipelineBytes is how far the input buffer grows for requests that would each fit a smaller one.
	pipelineBytes = 128 << 10
	// maxHeldBytes is how much output may wait for the input to run dry.
	maxHeldBytes = 64 << 10
)

type conn struct {
	*Server
	ctx      context.Context
	socket   net.Conn
	caller   auth.Caller
	tally    *tally
	measured meter.Pipeline
	// command names the request that is being parsed, and queued counts its operations.
	command string
	queued  int
	buffers
	// parse takes one request from the start of the input. It returns zero if more must arrive first.
	parse func(c *conn, input []byte) (used int)

	// need is how long the input must be before parse is worth calling again.
	need int
	// searched is how much of the input is known to have no line end.
	searched int
	// skip is how many bytes of a refused request are still to come.
	skip int64
	// unsynced means that no output may be sent before a sync.
	unsynced bool
	// retrievalErr is why some keys of the get that is being answered were not read.
	retrievalErr error
	// closing ends the connection after its output, and broken without it.
	closing, broken bool
	// watched means that a read deadline is set, and active that there has been input since.
	watched, active bool
}

// buffers is the memory that an idle connection gives up.
type buffers struct {
	in, out []byte
	// The operations wait to be run, each with its request. Both point into in and keys.
	ops      []item.Op
	requests []request
	keys     []byte
	words    [][]byte
	// The request that is being parsed lies here, where it costs no allocation.
	line   line
	packet packet
}

// request is what the reply to an operation needs besides its result.
type request struct {
	// reply appends to c.out. If err is set, the operation has no result.
	reply func(c *conn, r *request, op *item.Op, err error)
	// flags is the part of a meta command's line that has them.
	flags []byte
	// A binary reply repeats opaque and opcode.
	opaque uint32
	opcode byte
	quiet  bool
	// last marks the last key of a get.
	last bool
	// encodedKey means that the key came in base64, and wantValue that the reply has the value.
	encodedKey, wantValue bool
}

func (c *conn) serve() {
	c.in = make([]byte, 0, idleInputBytes)
	for !c.closing && c.fill() {
		c.respond()
	}
}

func (c *conn) respond() {
	if c.parse == nil {
		if c.parse = (*conn).parseText; c.in[0] == requestMagic {
			c.parse = (*conn).parseBinary
		}
	}
	c.measured.Begin()
	rest := c.consume(c.in)
	c.runPending()
	c.sync()
	c.measured.End(c.caller, func() []auth.Name { return []auth.Name{auth.Items} })
	c.send()
	c.keep(rest)
}

// consume parses the whole requests in the input, and returns what follows them.
func (c *conn) consume(input []byte) []byte {
	for !c.closing {
		skipped := min(c.skip, int64(len(input)))
		c.skip, input = c.skip-skipped, input[skipped:]
		if len(input) == 0 || len(input) < c.need {
			break
		}
		c.command, c.queued = meter.Unknown, 0
		used := c.parse(c, input)
		if used > 0 || c.closing {
			c.measured.Add(c.command, c.queued)
		}
		if used == 0 {
			break
		}
		input, c.need, c.searched = input[used:], 0, 0
	}
	return input
}

// keep moves the start of the next request to the start of the buffer, which grows only as it is filled.
func (c *conn) keep(rest []byte) {
	if size := cap(c.in); len(c.in) == size && (size < pipelineBytes || len(rest) == size) {
		c.in = append(make([]byte, 0, 2*size), rest...)
	} else if len(rest) < len(c.in) {
		c.in = append(c.in[:0], rest...)
	}
	c.keys = c.keys[:0]
}

// fill waits for more input. A deadline that is moved only when it passes finds an idle connection
// at no cost to a busy one.
func (c *conn) fill() bool {
	for {
		if c.active && !c.watched {
			c.watch(time.Now().Add(idleTime))
		}
		if c.ctx.Err() != nil {
			return false
		}
		n, err := c.socket.Read(c.in[len(c.in):cap(c.in)])
		if n > 0 {
			c.in, c.active = c.in[:len(c.in)+n], true
			c.tally[bytesRead].Add(uint64(n))
			return true
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
		if c.watched = false; !c.active {
			c.buffers = buffers{in: append(make([]byte, 0, len(c.in)+idleInputBytes), c.in...)}
			c.watch(time.Time{})
		}
	}
}

func (c *conn) watch(until time.Time) {
	_ = c.socket.SetReadDeadline(until) // the read reports a closed socket
	c.watched, c.active = !until.IsZero(), false
}

// queue adds an operation, which the caller fills in before it parses more.
func (c *conn) queue(r request, kind item.Kind, key []byte) *item.Op {
	if len(c.ops) == item.MaxRun {
		c.runPending()
	}
	c.requests, c.ops = append(c.requests, r), append(c.ops, item.Op{})
	op := &c.ops[len(c.ops)-1]
	op.Kind, op.Key = kind, key
	c.queued++
	return op
}

// runPending runs the queued operations and appends their replies. Any other reply comes after it.
func (c *conn) runPending() {
	if len(c.ops) > 0 && !c.broken {
		done, failure := c.apply(c.ops)
		for i := range c.ops {
			op, r, err := &c.ops[i], &c.requests[i], failure
			if i >= done && len(c.ops) > 1 && mayBeAnothers(failure) {
				_, err = c.apply(c.ops[i : i+1])
			}
			if i < done || err == nil {
				err = nil
				c.unsynced = c.unsynced || op.Unsynced
				c.tally.count(op)
			}
			if err != nil && c.retrievalErr == nil || err == nil && op.Status == item.NotNumeric { // a get fails once
				c.measured.Failures++
			}
			r.reply(c, r, op, err)
			c.sendIfLong()
		}
	}
	clear(c.ops)
	clear(c.requests)
	c.ops, c.requests = c.ops[:0], c.requests[:0]
}

func (c *conn) logFailure(err error) {
	if err != nil && c.ctx.Err() == nil && !errors.Is(err, kv.ErrRetryable) && !errors.Is(err, kv.ErrNoSpace) {
		c.Logger.Error("a request failed", "client", c.socket.RemoteAddr(), "error", err)
	}
}

func (c *conn) sendIfLong() {
	if len(c.out) >= maxHeldBytes {
		c.send()
	}
}

// sync makes the output fit to send. It closes the connection if it fails, since the replies would then claim too much.
func (c *conn) sync() {
	if !c.unsynced || len(c.out) == 0 || c.broken {
		return
	}
	if c.unsynced = false; c.Periodic {
		return
	}
	if err := c.items.Sync(c.ctx); err != nil {
		c.logFailure(err)
		c.closing, c.broken = true, true
	}
}

func (c *conn) send() {
	c.sync()
	out := c.out
	if c.out = c.out[:0]; len(out) == 0 || c.broken {
		return
	}
	c.tally[bytesWritten].Add(uint64(len(out)))
	if _, err := c.socket.Write(out); err != nil {
		c.closing, c.broken = true, true
	}
}

// flushAll is the command of that name in any protocol.
func (c *conn) flushAll(delay item.Exptime) error {
	c.runPending()
	c.tally.add(cmdFlush)
	c.unsynced = true
	err := c.items.Flush(c.ctx, delay)
	c.logFailure(err)
	return err
}

// refuseValue deletes the item that a plain set was too large to replace, as memcached does, so
// that nobody goes on reading a value which its writer has given up.
func (c *conn) refuseValue(kind item.Kind, compare bool, key []byte) {
	c.runPending()
	c.tally.add(storeTooLarge)
	if kind == item.Set && !compare {
		c.unsynced = true
		_, err := c.items.Apply(c.ctx, []item.Op{{Kind: item.Delete, Key: key}})
		c.logFailure(err)
	}
}

// describe returns what a client is told of a failure of the model.
func describe(err error) (status uint16, text string) {
	switch {
	case errors.Is(err, kv.ErrUnknownOutcome):
		return statusInternal, kv.ErrUnknownOutcome.Error()
	case errors.Is(err, kv.ErrRetryable):
		return statusTemporary, kv.ErrRetryable.Error()
	case errors.Is(err, kv.ErrNoSpace):
		return statusNoMemory, "out of memory storing object: " + kv.ErrNoSpace.Error()
	case errors.Is(err, kv.ErrDamaged):
		return statusInternal, kv.ErrDamaged.Error() + ": see the server's log"
	case errors.Is(err, context.Canceled):
		return statusInternal, "the server is stopping"
	}
	return statusInternal, "internal error: see the server's log"
}
