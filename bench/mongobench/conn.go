// Package mongobench is the MongoDB workloads. A driver would cost more CPU than either server,
// so clients write wire messages themselves, mostly by patching one that they built before.
// Every reply is checked.
package mongobench

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/bench/harness"
)

const (
	opMsg           = 2013
	bodyOffset      = 21 // past the header, the flags and the section's kind
	maxMessageBytes = 48_000_000
	database        = "bench"
)

// doc builds a document from alternating names and values.
func doc(pairs ...any) bson.D {
	d := make(bson.D, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		d = append(d, bson.E{Key: pair[0].(string), Value: pair[1]})
	}
	return d
}

func marshal(d bson.D) []byte {
	data, err := bson.Marshal(d)
	if err != nil {
		panic(err) // the documents are this package's own
	}
	return data
}

// message is an OP_MSG whose length is filled in when it is sent.
type message []byte

func command(pairs ...any) message { return commandOn(database, pairs...) }

func commandOn(db string, pairs ...any) message {
	head := make([]byte, bodyOffset)
	binary.LittleEndian.PutUint32(head[12:], opMsg)
	return append(head, marshal(append(doc(pairs...), doc("$db", db)...))...)
}

// with adds a document sequence, which is how drivers send writes.
func (m message) with(name string, documents ...[]byte) message {
	m = append(m, 1, 0, 0, 0, 0)
	start := len(m) - 4
	m = append(append(m, name...), 0)
	for _, document := range documents {
		m = append(m, document...)
	}
	binary.LittleEndian.PutUint32(m[start:], uint32(len(m)-start))
	return m
}

// hole returns the bytes of m that hold a placeholder, to be overwritten.
func hole(m []byte, placeholder string) []byte {
	return m[bytes.Index(m, []byte(placeholder)):][:len(placeholder)]
}

type conn struct {
	net.Conn
	in    *bufio.Reader
	reply []byte
}

func dial(addr string) (*conn, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: socket, in: bufio.NewReaderSize(socket, 64<<10)}, nil
}

// connecting returns a workload's Connect, given the function that prepares a client's step.
func connecting(prepare func(c *conn, number int) func() (int, error)) func(string, int) (harness.Client, error) {
	return func(addr string, number int) (harness.Client, error) {
		c, err := dial(addr)
		if err != nil {
			return harness.Client{}, err
		}
		return harness.Client{Step: prepare(c, number), Close: c.Close}, nil
	}
}

// call returns a successful reply, which lasts until the next call.
func (c *conn) call(m message) (bson.Raw, error) {
	binary.LittleEndian.PutUint32(m, uint32(len(m)))
	if _, err := c.Write(m); err != nil {
		return nil, err
	}
	head, err := c.in.Peek(4)
	if err != nil {
		return nil, fmt.Errorf("no reply: %w", err)
	}
	size := int(binary.LittleEndian.Uint32(head))
	if size <= bodyOffset || size > maxMessageBytes {
		return nil, fmt.Errorf("a reply claims %d bytes", size)
	}
	c.reply = slices.Grow(c.reply[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.reply); err != nil {
		return nil, err
	}
	reply := bson.Raw(c.reply[bodyOffset:])
	if integer(reply, "ok") != 1 {
		return nil, unexpected(reply)
	}
	return reply, nil
}

// write sends a write, which must reach exactly n documents.
func (c *conn) write(m message, n int) error {
	reply, err := c.call(m)
	if err == nil && (integer(reply, "n") != n || !reply.Lookup("writeConcernError").IsZero()) {
		return unexpected(reply)
	}
	return err
}

// query visits every result of a command that opens a cursor, and checks their number.
func (c *conn) query(m message, collection string, want int, valid func(i int, result bson.Raw) bool) error {
	count := 0
	for batchName := "firstBatch"; ; batchName = "nextBatch" {
		reply, err := c.call(m)
		if err != nil {
			return err
		}
		batch, isArray := reply.Lookup("cursor", batchName).ArrayOK()
		if !isArray {
			return unexpected(reply)
		}
		for rest := batch[4 : len(batch)-1]; len(rest) > 0; count++ {
			rest = rest[bytes.IndexByte(rest, 0)+1:] // past the type and the index
			size := binary.LittleEndian.Uint32(rest)
			if result := bson.Raw(rest[:size]); count >= want || !valid(count, result) {
				return fmt.Errorf("result %d of %d is wrong: %.500s", count, want, result)
			}
			rest = rest[size:]
		}
		cursor := integer(reply, "cursor", "id")
		if cursor == 0 {
			break
		}
		m = command("getMore", int64(cursor), "collection", collection)
	}
	if count != want {
		return fmt.Errorf("got %d results, want %d", count, want)
	}
	return nil
}

// integer returns a number of any type, or -1.
func integer(d bson.Raw, path ...string) int {
	if n, ok := d.Lookup(path...).AsInt64OK(); ok {
		return int(n)
	}
	return -1
}

func unexpected(reply bson.Raw) error { return fmt.Errorf("unexpected reply %.500s", reply) }

// run sends commands on a connection of their own, and returns the last reply.
func run(addr string, commands ...message) (reply bson.Raw, err error) {
	c, err := dial(addr)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(commands) && err == nil; i++ {
		reply, err = c.call(commands[i])
	}
	return reply, errors.Join(err, c.Close())
}
