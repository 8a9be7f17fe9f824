// Package hbasebench has the workloads that compare Stele with HBase. It writes unframed binary
// Thrift directly, and knows each reply beforehand, to the byte.
package hbasebench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// Thrift's types, and its kinds of message.
const (
	boolType, i32Type, i64Type, stringType, structType, mapType, listType = 2, 8, 10, 11, 12, 13, 15
	callMessage, replyMessage                                             = 1, 2
)

const replyTimeout = 2 * time.Minute

// message is Thrift's binary form.
type message []byte

func (m message) begin(kind byte, name string) message {
	return append(m[:0], 0x80, 1, 0, kind).i32(len(name)).raw(name).i32(0)
}

func (m message) raw(text string) message     { return append(m, text...) }
func (m message) i32(n int) message           { return binary.BigEndian.AppendUint32(m, uint32(n)) }
func (m message) field(kind, id byte) message { return append(m, kind, 0, id) }
func (m message) end() message                { return append(m, 0) }
func (m message) element(b []byte) message    { return append(m.i32(len(b)), b...) }

func (m message) bytes(id byte, b []byte) message { return m.field(stringType, id).element(b) }
func (m message) text(id byte, text string) message {
	return m.field(stringType, id).i32(len(text)).raw(text)
}
func (m message) number(id byte, n int) message { return m.field(i32Type, id).i32(n) }

func (m message) long(id byte, n int64) message {
	return binary.BigEndian.AppendUint64(m.field(i64Type, id), uint64(n))
}

func (m message) list(id, element byte, size int) message {
	return append(m.field(listType, id), element).i32(size)
}

// conn makes one call at a time. The caller fills out and want.
type conn struct {
	net.Conn
	out, want, got message
}

func dial(addr string) (*conn, error) {
	socket, err := net.Dial("tcp", addr)
	return &conn{Conn: socket}, err
}

// begin starts a call and the reply that it must get.
func (c *conn) begin(name string) {
	c.out, c.want = c.out.begin(callMessage, name), c.want.begin(replyMessage, name)
}

// exchange ends both messages, and checks the reply up to its last few bytes, which it returns.
func (c *conn) exchange(unknown int) ([]byte, error) {
	c.out, c.want = c.out.end(), c.want.end()
	if err := c.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return nil, err
	} else if _, err := c.Write(c.out); err != nil {
		return nil, err
	}
	if cap(c.got) < len(c.want) {
		c.got = make([]byte, 2*len(c.want))
	}
	known := len(c.want) - unknown
	for size := 0; size < len(c.want); {
		n, err := io.ReadAtLeast(c, c.got[size:cap(c.got)], 1)
		if err != nil {
			return nil, fmt.Errorf("read a reply: %v", err) // the harness takes io.EOF for the end of the work
		}
		from, to := min(size, known), min(size+n, known)
		if size += n; size > len(c.want) || !bytes.Equal(c.got[from:to], c.want[from:to]) {
			return nil, fmt.Errorf("the reply to %.100q is wrong: %.400q", c.out, c.got[:size])
		}
	}
	return c.got[known:len(c.want)], nil
}

func (c *conn) call() error {
	_, err := c.exchange(0)
	return err
}

// openScanner sends a call that returns a scanner's number.
func (c *conn) openScanner() (id int, err error) {
	c.want = c.want.number(0, 0)
	rest, err := c.exchange(5)
	if err != nil {
		return 0, err
	}
	return int(binary.BigEndian.Uint32(rest)), nil
}

func (c *conn) closeScanner(id int) error {
	c.begin("scannerClose")
	c.out = c.out.number(1, id)
	return c.call()
}

func (c *conn) createTable(table string) error {
	c.begin("createTable")
	c.out = c.out.text(1, table).list(2, structType, 1).text(1, "f:").number(2, 1).text(5, "ROW").field(boolType, 8).raw("\x01").end()
	return c.call()
}
