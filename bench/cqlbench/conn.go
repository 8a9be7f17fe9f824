// Package cqlbench has the workloads for CQL. They write version 4 of the native protocol directly,
// since a driver would cost more CPU than either server, and check every reply.
package cqlbench

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	version     = 4
	headerBytes = 9

	opError, opStartup, opQuery, opPrepare, opExecute = 0x00, 0x01, 0x07, 0x09, 0x0A

	localOne                                  = 10
	withValues, withoutColumns, withPageSize  = 0x01, 0x02, 0x04
	withPagingState, withTimestamp, morePages = 0x08, 0x20, 0x02
	resultVoid, resultRows                    = 1, 2
	// pageSize is the drivers' default.
	pageSize = 5000
)

var big = binary.BigEndian

type conn struct {
	net.Conn
	in         *bufio.Reader
	out, reply []byte
	// queued counts the requests in out, whose streams are numbered from 0.
	queued int
}

func dial(addr string) (*conn, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, in: bufio.NewReaderSize(socket, 64<<10)}
	if _, err := c.call(opStartup, []byte("\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0")); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// using opens a connection for the length of a function.
func using(addr string, use func(*conn) error) error {
	c, err := dial(addr)
	if err != nil {
		return err
	}
	return errors.Join(use(c), c.Close())
}

// Ready returns nil once the server at addr takes requests.
func Ready(addr string) error { return using(addr, func(*conn) error { return nil }) }

func (c *conn) queue(op byte, body func([]byte) []byte) {
	start := len(c.out)
	c.out = body(append(c.out, version, 0, byte(c.queued>>8), byte(c.queued), op, 0, 0, 0, 0))
	big.PutUint32(c.out[start+5:], uint32(len(c.out)-start-headerBytes))
	c.queued++
}

// exchange sends the queued requests, and gives each reply to check as it comes.
func (c *conn) exchange(check func(stream int, body []byte) error) error {
	_, err := c.Write(c.out)
	count := c.queued
	for c.out, c.queued = c.out[:0], 0; count > 0 && err == nil; count-- {
		var header [headerBytes]byte
		head, peekErr := c.in.Peek(headerBytes)
		if peekErr != nil {
			return fmt.Errorf("read a reply: %v", peekErr)
		}
		copy(header[:], head)
		c.reply = append(c.reply[:0], make([]byte, headerBytes+big.Uint32(header[5:]))...)
		if _, err = io.ReadFull(c.in, c.reply); err != nil {
			return err
		}
		body := withoutWarnings(header[1], c.reply[headerBytes:])
		if header[4] == opError {
			return fmt.Errorf("error %#x: %q", big.Uint32(body), body[6:])
		}
		err = check(int(big.Uint16(header[2:])), body)
	}
	return err
}

func withoutWarnings(flags byte, body []byte) []byte {
	const warnings = 0x08
	if flags&warnings == 0 {
		return body
	}
	count, body := big.Uint16(body), body[2:]
	for range count {
		body = body[2+big.Uint16(body):]
	}
	return body
}

func (c *conn) call(op byte, body []byte) (reply []byte, err error) {
	c.queue(op, func(b []byte) []byte { return append(b, body...) })
	err = c.exchange(func(_ int, body []byte) error {
		reply = bytes.Clone(body)
		return nil
	})
	return reply, err
}

func appendValue(b, value []byte) []byte {
	return append(big.AppendUint32(b, uint32(len(value))), value...)
}

func appendNumber(b []byte, n int) []byte { return big.AppendUint64(big.AppendUint32(b, 8), uint64(n)) }

func (c *conn) run(statements ...string) error {
	for _, text := range statements {
		if _, err := c.call(opQuery, append(appendValue(nil, []byte(text)), 0, localOne, 0)); err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
	}
	return nil
}

// prepared is the start of an EXECUTE, up to its flags.
type prepared struct {
	head    []byte
	markers uint16
}

func (c *conn) prepare(text string) (prepared, error) {
	reply, err := c.call(opPrepare, appendValue(nil, []byte(text)))
	if err != nil {
		return prepared{}, fmt.Errorf("%s: %w", text, err)
	}
	id := reply[4:][:2+big.Uint16(reply[4:])]
	return prepared{append(bytes.Clone(id), 0, localOne), uint16(big.Uint32(reply[4+len(id)+4:]))}, nil
}

// execute queues a request with the options that drivers send by default.
func (c *conn) execute(p prepared, pagingState []byte, values func([]byte) []byte) {
	c.queue(opExecute, func(b []byte) []byte {
		flags := byte(withValues | withoutColumns | withPageSize | withTimestamp)
		if pagingState != nil {
			flags |= withPagingState
		}
		b = big.AppendUint32(values(big.AppendUint16(append(append(b, p.head...), flags), p.markers)), pageSize)
		if pagingState != nil {
			b = appendValue(b, pagingState)
		}
		return big.AppendUint64(b, uint64(time.Now().UnixMicro()))
	})
}

func checkVoid(body []byte) error {
	if len(body) != 4 || big.Uint32(body) != resultVoid {
		return fmt.Errorf("the reply to a write is wrong: %q", body)
	}
	return nil
}

// page splits a result that came without its columns' names.
func page(body []byte) (count int, data, pagingState []byte, err error) {
	const headBytes = 12
	if len(body) < headBytes+4 || big.Uint32(body) != resultRows {
		return 0, nil, nil, fmt.Errorf("the reply to a read is wrong: %q", body)
	}
	rest := body[headBytes:]
	if big.Uint32(body[4:])&morePages != 0 {
		size := big.Uint32(rest)
		pagingState, rest = bytes.Clone(rest[4:][:size]), rest[4+size:]
	}
	return int(big.Uint32(rest)), rest[4:], pagingState, nil
}
