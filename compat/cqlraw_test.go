//go:build compat

package compat

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// The opcodes, result kinds and flags of the native protocol that rawCQL uses.
const (
	opError, opStartup, opAuthenticate, opQuery    = 0x00, 0x01, 0x03, 0x07
	opPrepare, opExecute, opBatch, opAuthResponse  = 0x09, 0x0A, 0x0D, 0x0F
	kindRows, kindPrepared                         = 2, 4
	withValues, withPageSize, withPagingState      = 0x01, 0x04, 0x08
	withTimestamp, withNow                         = 0x20, 0x100
	oneTable, morePages, noMetadata, newMetadata   = 0x01, 0x02, 0x04, 0x08
	consistencyOne, hasWarnings, protocolVersion5  = 1, 0x08, 5
	nullLength, unsetLength, maxPagesOfOneResponse = -1, -2, 10_000
)

// rawCQL speaks version 5 of the native protocol. A driver will not do for comparing servers: it converts values,
// refuses bad ones itself, and chooses when to prepare.
type rawCQL struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
	// framed is set once messages go in segments, and pending is what is left of the last one.
	framed  bool
	pending bytes.Buffer
}

// cqlRequest is a statement, or a batch of them, with its options.
type cqlRequest struct {
	text   string
	values []cqlValue
	// prepared sends PREPARE and then EXECUTE, in place of QUERY.
	prepared bool
	// batch has the parts of a BATCH message, and batchKind its kind.
	batch     []cqlRequest
	batchKind byte
	pageSize  int32
	// timestamp and now are not sent if they are zero.
	timestamp int64
	now       int32
}

func (r cqlRequest) String() string {
	s := r.text
	for i, value := range r.values {
		s += fmt.Sprintf(" [%d: %s]", i+1, value.literal)
	}
	if r.batch != nil {
		s = fmt.Sprintf("batch of kind %d: %v", r.batchKind, r.batch)
	}
	if r.pageSize != 0 {
		s += fmt.Sprint(" [pages of ", r.pageSize, "]")
	}
	if r.timestamp != 0 {
		s += fmt.Sprint(" [timestamp ", r.timestamp, "]")
	}
	return s
}

// cqlReply is all the pages of a response.
type cqlReply struct {
	failed  bool
	code    int32
	message string
	// markers and columns have the names and types of each.
	markers, columns string
	rows             [][][]byte
	largestPage      int32
}

func dialRawCQL(t *testing.T, server cqlServer) *rawCQL {
	t.Helper()
	address := net.JoinHostPort(server.host, server.port)
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() }) // nothing is left to send
	c := &rawCQL{t: t, conn: conn, in: bufio.NewReader(conn)}
	op, _ := c.exchange(opStartup, appendShortBytes(appendShortBytes([]byte{0, 1}, "CQL_VERSION"), "3.0.0"))
	if c.framed = true; op == opAuthenticate {
		op, _ = c.exchange(opAuthResponse, appendLongBytes(nil, []byte("\x00"+server.user+"\x00"+server.password)))
	}
	if op == opError {
		t.Fatalf("%s refused the connection", address)
	}
	return c
}

func appendShortBytes(dst []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

func appendInt(dst []byte, n int32) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

func appendLongBytes(dst, b []byte) []byte {
	if b == nil {
		return appendInt(dst, nullLength)
	}
	return append(appendInt(dst, int32(len(b))), b...)
}

func appendBoundValues(dst []byte, values []cqlValue) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(values)))
	for _, value := range values {
		if value.unset {
			dst = appendInt(dst, unsetLength)
		} else {
			dst = appendLongBytes(dst, value.bytes)
		}
	}
	return dst
}

// segment wraps a message, which must fit in one.
func segment(message []byte) []byte {
	header, crc := uint32(len(message))|1<<17, uint32(0x875060)
	for i := range 3 {
		crc ^= header >> (8 * i) & 0xFF << 16
		for range 8 {
			if crc <<= 1; crc&(1<<24) != 0 {
				crc ^= 0x1974F0B
			}
		}
	}
	out := append(binary.LittleEndian.AppendUint64(nil, uint64(header)|uint64(crc)<<24)[:6], message...)
	return binary.LittleEndian.AppendUint32(out, crc32.Update(crc32.ChecksumIEEE([]byte{0xFA, 0x2D, 0x55, 0xCA}), crc32.IEEETable, message))
}

func (c *rawCQL) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v: %v", c.conn.RemoteAddr(), err)
	}
}

func (c *rawCQL) readSocket(n int) []byte {
	b := make([]byte, n)
	_, err := io.ReadFull(c.in, b)
	c.check(err)
	return b
}

func (c *rawCQL) read(n int) []byte {
	if !c.framed {
		return c.readSocket(n)
	}
	for c.pending.Len() < n {
		length := int(binary.LittleEndian.Uint32(c.readSocket(6)) & (1<<17 - 1))
		c.pending.Write(c.readSocket(length + 4)[:length])
	}
	return bytes.Clone(c.pending.Next(n))
}

func (c *rawCQL) exchange(op byte, body []byte) (byte, *cqlBody) {
	message := append(appendInt([]byte{protocolVersion5, 0, 0, 0, op}, int32(len(body))), body...)
	if c.framed {
		message = segment(message)
	}
	c.check(c.conn.SetDeadline(time.Now().Add(2 * startTimeout)))
	_, err := c.conn.Write(message)
	c.check(err)
	header := c.read(9)
	reply := &cqlBody{*bytes.NewBuffer(c.read(int(binary.BigEndian.Uint32(header[5:]))))}
	if header[1]&hasWarnings != 0 {
		for range reply.short() {
			reply.text()
		}
	}
	return header[4], reply
}

// call sends a message, and returns the body of its result, or nil once it has put an error in reply.
func (c *rawCQL) call(op byte, body []byte, reply *cqlReply) (kind int32, result *cqlBody) {
	op, result = c.exchange(op, body)
	if op == opError {
		*reply = cqlReply{failed: true, code: result.int(), message: result.text()}
		return 0, nil
	}
	return result.int(), result
}

// prepare returns the IDs of a statement and of its result's columns, each after its length.
func (c *rawCQL) prepare(text string, reply *cqlReply) (id, columnsID []byte) {
	kind, result := c.call(opPrepare, appendInt(appendLongBytes(nil, []byte(text)), 0), reply)
	if kind != kindPrepared {
		return nil, nil
	}
	id, columnsID = appendShortBytes(nil, result.text()), appendShortBytes(nil, result.text())
	flags, count, keys := result.int(), result.int(), result.int()
	reply.markers += fmt.Sprintf("key %x: %s", result.Next(2*int(keys)), result.columns(flags, count))
	return id, columnsID
}

// send runs a request to its last page.
func (c *rawCQL) send(r cqlRequest) (reply cqlReply) {
	op, head := byte(opQuery), appendLongBytes(nil, []byte(r.text))
	switch {
	case r.batch != nil:
		op, head = opBatch, []byte{r.batchKind, 0, byte(len(r.batch))}
		for _, part := range r.batch {
			if part.prepared {
				id, _ := c.prepare(part.text, &reply)
				head = append(append(head, 1), id...)
			} else {
				head = appendLongBytes(append(head, 0), []byte(part.text))
			}
			if head = appendBoundValues(head, part.values); reply.failed {
				break
			}
		}
	case r.prepared:
		id, columnsID := c.prepare(r.text, &reply)
		op, head = opExecute, append(id, columnsID...)
	}
	var state []byte
	for page := 0; !reply.failed && (page == 0 || state != nil); page++ {
		kind, result := c.call(op, append(bytes.Clone(head), r.options(state)...), &reply)
		if kind != kindRows {
			break
		}
		flags, width := result.int(), result.int()
		if state = nil; flags&morePages != 0 {
			state = result.bytes()
		}
		if flags&newMetadata != 0 {
			result.text()
		}
		reply.columns = result.columns(flags, width)
		count := result.int()
		if reply.largestPage = max(reply.largestPage, count); page > maxPagesOfOneResponse {
			c.t.Fatalf("%v sends pages without end for %v", c.conn.RemoteAddr(), r)
		}
		for range count {
			row := make([][]byte, width)
			for i := range row {
				row[i] = result.bytes()
			}
			reply.rows = append(reply.rows, row)
		}
	}
	return reply
}

func (r cqlRequest) options(pagingState []byte) []byte {
	var flags int32
	var fields []byte
	for _, field := range []struct {
		present bool
		flag    int32
		bytes   []byte
	}{
		{len(r.values) > 0, withValues, appendBoundValues(nil, r.values)},
		{r.pageSize != 0, withPageSize, appendInt(nil, r.pageSize)},
		{pagingState != nil, withPagingState, appendLongBytes(nil, pagingState)},
		{r.timestamp != 0, withTimestamp, binary.BigEndian.AppendUint64(nil, uint64(r.timestamp))},
		{r.now != 0, withNow, appendInt(nil, r.now)},
	} {
		if field.present {
			flags, fields = flags|field.flag, append(fields, field.bytes...)
		}
	}
	return append(appendInt([]byte{0, consistencyOne}, flags), fields...)
}

// cqlBody reads a response. One that is too short panics, which fails the test.
type cqlBody struct{ bytes.Buffer }

func (b *cqlBody) int() int32   { return int32(binary.BigEndian.Uint32(b.Next(4))) }
func (b *cqlBody) short() int   { return int(binary.BigEndian.Uint16(b.Next(2))) }
func (b *cqlBody) text() string { return string(b.Next(b.short())) }

func (b *cqlBody) bytes() []byte {
	if n := b.int(); n >= 0 {
		return b.Next(int(n))
	}
	return nil
}

func (b *cqlBody) columns(flags, count int32) string {
	if flags&noMetadata != 0 {
		return ""
	}
	var table string
	if flags&oneTable != 0 {
		table = b.text() + "." + b.text()
	}
	columns := make([]string, count)
	for i := range columns {
		if flags&oneTable == 0 {
			table = b.text() + "." + b.text()
		}
		columns[i] = table + " " + b.text() + " " + b.typeText()
	}
	return strings.Join(columns, " | ")
}

func (b *cqlBody) typeText() string {
	const custom, list, mapOf, set, user, tuple = 0x00, 0x20, 0x21, 0x22, 0x30, 0x31
	id, parts := b.short(), []string(nil)
	switch id {
	case custom:
		return b.text()
	case list, set:
		parts = []string{b.typeText()}
	case mapOf:
		parts = []string{b.typeText(), b.typeText()}
	case user:
		parts = []string{b.text(), b.text()}
		for range b.short() {
			parts = append(parts, b.text(), b.typeText())
		}
	case tuple:
		for range b.short() {
			parts = append(parts, b.typeText())
		}
	default:
		return fmt.Sprintf("%#x", id)
	}
	return fmt.Sprintf("%#x%v", id, parts)
}
