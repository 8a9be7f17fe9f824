// Package ringbench reads and writes objects over Riak's protocol buffers, on one node or on several. It writes the messages
// itself, and checks every reply.
package ringbench

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/bench/harness"
)

const (
	connections = 48
	valueBytes  = 1024
)

// Riak's message codes. A reply's is one more than its request's.
const (
	codePing = 1
	codeGet  = 9
	codePut  = 11
)

type conn struct {
	net.Conn
	in                      *bufio.Reader
	key, value, body, reply []byte
}

func dial(addr string) (*conn, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, in: bufio.NewReader(socket), value: make([]byte, valueBytes)}
	return c, nil
}

func field(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}

// begin starts a request for an object, whose value is its key and then bytes that do not compress.
func (c *conn) begin(code byte, object int) {
	c.key = strconv.AppendInt(append(c.key[:0], "key"...), int64(object), 10)
	var random rand.PCG
	random.Seed(uint64(object), 0)
	for i := 0; i < valueBytes; i += 8 {
		binary.LittleEndian.PutUint64(c.value[i:], random.Uint64())
	}
	copy(c.value, c.key)
	c.body = field(field(append(c.body[:0], 0, 0, 0, 0, code), 1, []byte("bench")), 2, c.key)
}

func (c *conn) exchange() error {
	binary.BigEndian.PutUint32(c.body, uint32(len(c.body)-4))
	var header [5]byte
	if _, err := c.Write(c.body); err != nil {
		return err
	} else if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return fmt.Errorf("no reply: %w", err) // a bare io.EOF would mean that the work is done
	}
	c.reply = append(c.reply[:0], make([]byte, max(1, binary.BigEndian.Uint32(header[:]))-1)...)
	if _, err := io.ReadFull(c.in, c.reply); err != nil || header[4] != c.body[4]+1 {
		return errors.Join(err, fmt.Errorf("%s gets a reply of code %d: %q", c.key, header[4], c.reply))
	}
	return nil
}

func (c *conn) put(object int) error {
	c.begin(codePut, object)
	c.body = protowire.AppendTag(c.body, 4, protowire.BytesType)
	c.body = field(protowire.AppendVarint(c.body, uint64(1+protowire.SizeBytes(valueBytes))), 1, c.value)
	return c.exchange()
}

func (c *conn) get(object int) error {
	c.begin(codeGet, object)
	if err := c.exchange(); err != nil || bytes.Contains(c.reply, c.value) {
		return err
	}
	return fmt.Errorf("%s has not the value that was put", c.key)
}

// Ready returns nil once the server answers a ping.
func Ready(addr string) error {
	c, err := dial(addr)
	if err != nil {
		return err
	}
	c.body = []byte{0, 0, 0, 0, codePing}
	return cmp.Or(c.exchange(), c.Close())
}

// workload spreads its connections over the nodes of an address, which are parted by commas.
func workload(name string, stepper func(c *conn, number int) func() (int, error)) harness.Workload {
	return harness.Workload{Name: name, Connections: connections, Connect: func(addr string, number int) (harness.Client, error) {
		nodes := strings.Split(addr, ",")
		c, err := dial(nodes[number%len(nodes)])
		if err != nil {
			return harness.Client{}, err
		}
		return harness.Client{Step: stepper(c, number), Close: c.Close}, nil
	}}
}

// Mixed returns half reads and half writes of objects chosen evenly, with the default n_val of 3 and quorums of 2.
func Mixed(objects int) harness.Workload {
	load := workload("load", func(c *conn, number int) func() (int, error) {
		next := number - connections
		return func() (int, error) {
			if next += connections; next >= objects {
				return 0, io.EOF
			}
			return 1, c.put(next)
		}
	})
	load.Finite = true
	mixed := workload("half-writes", func(c *conn, number int) func() (int, error) {
		random := rand.New(rand.NewPCG(uint64(number), 1))
		return func() (int, error) {
			if random.IntN(2) == 0 {
				return 1, c.get(random.IntN(objects))
			}
			return 1, c.put(random.IntN(objects))
		}
	})
	loaded := map[string]bool{}
	mixed.Prepare = func(addr string) (err error) {
		if !loaded[addr] {
			loaded[addr] = true
			_, err = harness.Drive(load, addr, 0)
		}
		return err
	}
	return mixed
}
