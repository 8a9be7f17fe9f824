// Package thrift serves HBase's Thrift 1 service.
//   - A connection's first bytes say whether it is framed, and whether it is binary or compact.
//   - Calls run in order. Replies go out when the input runs dry, after one sync if any call wrote.
//   - Every length is checked before memory is taken for it. A request that cannot be read gets a
//     protocol error and ends its connection, since nothing says where the next one starts.
package thrift

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

const (
	// flushBytes is how much of a pipeline's replies is held back.
	flushBytes = 64 << 10
	// maxKeptBytes keeps one large call from pinning its memory for the life of its connection.
	maxKeptBytes = 1 << 20
	// lingerTime is how long a refused client has to finish sending, so that it can read why.
	lingerTime = time.Second

	frameHeadBytes = 4
	binaryMark     = 0x80
)

// Server answers Thrift calls on the connections that it is given.
type Server struct {
	hbase.Config
	engine *cell.Engine
}

// NewServer returns a gateway to an engine.
func NewServer(engine *cell.Engine, config hbase.Config) *Server { return &Server{config, engine} }

// Close does nothing, since a connection holds all that the server has.
func (s *Server) Close() {}

// conn is one client's connection, and the call that it is making.
type conn struct {
	*Server
	ctx    context.Context
	socket net.Conn
	caller auth.Caller
	framed bool
	in     decoder
	out    encoder
	args   arguments
	// unsynced is set if a reply that is held back follows a write.
	unsynced bool

	name     string
	sequence int32

	// measured is the calls whose replies are held back. The last was about a table, or a scanner's.
	measured    meter.Pipeline
	lastTable   string
	lastScanner int32
}

// ServeConn returns when the connection closes or ctx ends.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = socket.SetReadDeadline(time.Now()) })() // a closed socket needs none
	c := &conn{Server: s, ctx: ctx, socket: socket}
	c.identify()
	c.measured.Tally = s.Meter.Tally()
	c.in.input = input{source: c, buffer: make([]byte, 0, firstInputBytes)}
	c.out.buffer = &thrift.TMemoryBuffer{Buffer: new(bytes.Buffer)}
	if !c.recognize() {
		return
	}
	for c.serveCall() && (c.out.buffer.Len() < flushBytes || c.flush() == nil) {
		c.shedIfIdle()
	}
	if c.flush() == nil && c.in.ended == nil && ctx.Err() == nil && socket.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, socket) // closing with input unread could reset the connection under the reply
	}
}

// Read sends the replies that are held back before it waits for the client.
func (c *conn) Read(p []byte) (int, error) {
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.socket.Read(p)
}

func (c *conn) flush() (err error) {
	buffer := c.out.buffer
	if buffer.Len() == 0 {
		return nil
	}
	if c.unsynced {
		c.unsynced, err = false, c.Sync(c.ctx, c.engine)
	}
	if c.measured.End(c.caller, c.lastTables); err == nil {
		_, err = c.socket.Write(buffer.Bytes())
	}
	if buffer.Reset(); buffer.Cap() > maxKeptBytes {
		*buffer.Buffer = bytes.Buffer{}
	}
	if err != nil {
		c.in.ended = err
	}
	return err
}

func (c *conn) lastTables() []auth.Name {
	if c.lastTable != "" {
		return []auth.Name{hbase.TableName(c.lastTable)}
	} else if scanner, _, err := c.engine.Scanner(c.lastScanner); err == nil {
		return []auth.Name{hbase.TableName(scanner.Table())}
	}
	return nil
}

// recognize chooses the transport and the protocol. A message starts with its protocol's mark, or in
// the old binary form with its name's length, and a frame with its length.
func (c *conn) recognize() bool {
	first, err := c.in.peek(frameHeadBytes + 1)
	if err != nil {
		return false
	}
	mark := first[0]
	if next := first[frameHeadBytes]; mark < binaryMark && (next == 0 || next >= binaryMark) {
		c.framed, mark = true, next
	}
	config := &thrift.TConfiguration{MaxMessageSize: maxRequestBytes}
	if c.in.compact = mark == thrift.COMPACT_PROTOCOL_ID; c.in.compact {
		c.in.protocol, c.out.protocol = thrift.NewTCompactProtocolConf(&c.in.input, config), thrift.NewTCompactProtocolConf(c.out.buffer, config)
	} else {
		c.in.protocol, c.out.protocol = thrift.NewTBinaryProtocolConf(&c.in.input, config), thrift.NewTBinaryProtocolConf(c.out.buffer, config)
	}
	return true
}

// serveCall reads a call and adds its reply. It reports whether there can be another.
func (c *conn) serveCall() bool {
	m, kind := c.readCall()
	if c.in.ended != nil {
		return false
	}
	if c.lastTable, c.lastScanner = c.args.table, c.args.scanner; m != nil {
		c.measured.Add(c.name, 0)
	} else {
		c.measured.Add(meter.Unknown, 0)
	}
	start := c.out.buffer.Len()
	if c.framed {
		c.out.buffer.WriteString("\x00\x00\x00\x00")
	}
	switch {
	case c.in.err != nil && !c.caller.Admitted():
		c.refuse(thrift.PROTOCOL_ERROR, errNoCertificate.Error())
	case c.in.err != nil:
		c.refuse(thrift.PROTOCOL_ERROR, c.in.err.Error())
	case kind != thrift.CALL:
		c.refuse(thrift.INVALID_MESSAGE_TYPE_EXCEPTION, "only calls are answered")
	case m == nil:
		c.refuse(thrift.UNKNOWN_METHOD, fmt.Sprintf("Invalid method name: '%s'", c.name))
	default:
		c.call(m)
	}
	if frame := c.out.buffer.Bytes()[start:]; c.framed {
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeadBytes))
	}
	return c.in.err == nil
}

func (c *conn) readCall() (m *method, kind thrift.TMessageType) {
	d := &c.in
	c.args.reset()
	d.reset(c.requestLimit())
	if c.name, c.sequence = "", 0; c.framed {
		d.beginFrame()
	}
	if d.err == nil {
		c.name, kind, c.sequence = d.message()
	}
	var parameters []parameter
	if m = methods[c.name]; m != nil {
		parameters = m.parameters
	}
	c.args.read(d, parameters)
	if c.framed && d.err == nil {
		d.endFrame()
	}
	return m, kind
}

func (c *conn) refuse(code int32, message string) {
	c.measured.Failures++
	c.out.message(c.name, thrift.EXCEPTION, c.sequence)
	c.out.text(1, message)
	c.out.i32(2, code)
	c.out.end()
}

// The fields of a result: what is returned, and then the exceptions that a method may declare.
const (
	returned = iota
	ioError
	illegalArgument
	alreadyExists
)

func (c *conn) call(m *method) {
	defer c.survive(c.out.buffer.Len())
	c.unsynced = c.unsynced || m.access != hbase.Reads
	c.out.message(c.name, thrift.REPLY, c.sequence)
	err := cmp.Or(c.permit(m), c.args.problem)
	if err == nil {
		err = m.run(c)
	}
	if err != nil {
		c.throw(m, err)
	}
	c.out.end()
}

// throw adds the exception that fits best among those that the method declares.
func (c *conn) throw(m *method, err error) {
	c.measured.Failures++
	fault := c.FaultOf(err)
	field, message := int16(ioError), fault.Class+": "+err.Error()
	if errors.Is(err, cell.ErrTableExists) {
		field, message = alreadyExists, "table name already in use"
	} else if fault.Class == hbase.IllegalArgument && m.throwsIllegal {
		field = illegalArgument
	}
	c.out.structField(field)
	if c.out.text(1, message); field == ioError {
		c.out.flag(2, fault.CanRetry)
	}
	c.out.end()
}
