// Package memcachedbench has the workloads for memcached's text protocol. A key's value follows from
// its number, so every reply is checked byte for byte.
package memcachedbench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/steledb/stele/bench/harness"
)

const (
	connections = 16
	valueBytes  = 200
	// depth is how many requests a pipelined workload sends at once, or keys a multi-get asks for.
	depth = 16
	// patience ends a round whose server sends too little.
	patience = 10 * time.Minute
)

// Program returns memcached with that much memory for items.
func Program(path string, memoryBytes int) harness.Program {
	return harness.Program{Name: "memcached", Ready: Ready, Command: func(_ string, port int) []string {
		command := []string{path, "-l", "127.0.0.1", "-p", strconv.Itoa(port), "-U", "0", "-m", strconv.Itoa(memoryBytes >> 20)}
		if os.Geteuid() == 0 {
			command = append(command, "-u", "root")
		}
		return command
	}}
}

type conn struct {
	net.Conn
	request, want, got []byte
}

func dial(addr string) (*conn, error) {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: socket}, socket.SetDeadline(time.Now().Add(patience))
}

// exchange sends the request, and fails at the first byte of the reply that is not the one wanted.
func (c *conn) exchange() error {
	want := c.want
	_, err := c.Write(c.request)
	c.request, c.want, c.got = c.request[:0], c.want[:0], append(c.got[:0], want...)
	for n := 0; err == nil && len(want) > 0; want = want[n:] {
		if n, err = c.Read(c.got[:len(want)]); err == io.EOF {
			err = io.ErrUnexpectedEOF // the harness takes io.EOF for the end of the work
		} else if !bytes.Equal(c.got[:n], want[:n]) {
			err = fmt.Errorf("the reply is wrong: %.60q, want %.60q", c.got[:n], want)
		}
	}
	return err
}

// Ready returns nil once a server takes requests.
func Ready(addr string) error {
	c, err := dial(addr)
	if err != nil {
		return err
	}
	c.request, c.want = []byte("mn\r\n"), []byte("MN\r\n")
	return errors.Join(c.exchange(), c.Close())
}

// noise makes values that do not compress.
var noise = func() []byte {
	b := make([]byte, 1<<20+valueBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return b
}()

func appendKey(dst []byte, n int) []byte {
	return strconv.AppendInt(append(dst, "key:"...), int64(n), 10)
}

func appendValue(dst []byte, n int) []byte {
	at := n * 211 % (1 << 20)
	dst = append(strconv.AppendInt(dst, valueBytes, 10), "\r\n"...)
	return append(append(dst, noise[at:at+valueBytes]...), "\r\n"...)
}

func (c *conn) set(keys []int) {
	for _, n := range keys {
		c.request = appendValue(append(appendKey(append(c.request, "set "...), n), " 0 0 "...), n)
		c.want = append(c.want, "STORED\r\n"...)
	}
}

func (c *conn) multiGet(keys []int) {
	c.request = append(c.request, "get"...)
	for _, n := range keys {
		c.request = appendKey(append(c.request, ' '), n)
		c.want = appendValue(append(appendKey(append(c.want, "VALUE "...), n), " 0 "...), n)
	}
	c.request, c.want = append(c.request, "\r\n"...), append(c.want, "END\r\n"...)
}

func (c *conn) get(keys []int) {
	for i := range keys {
		c.multiGet(keys[i : i+1])
	}
}

func load(addr string, items int) error {
	c, err := dial(addr)
	if err != nil {
		return err
	}
	for n := 0; n < items && err == nil; n++ {
		if c.set([]int{n}); n%1000 == 999 || n == items-1 {
			err = c.exchange()
		}
	}
	return errors.Join(err, c.Close())
}

// Core returns the workloads on that many items, whose keys are drawn evenly.
func Core(items int) (reads, writes []harness.Workload) {
	loaded := map[string]bool{}
	workload := func(name string, count int, build func(*conn, []int)) harness.Workload {
		return harness.Workload{Name: name, Connections: connections, Pipelined: count > 1, Prepare: func(addr string) error {
			if loaded[addr] {
				return nil
			}
			loaded[addr] = true
			return load(addr, items)
		}, Connect: func(addr string, _ int) (harness.Client, error) {
			c, err := dial(addr)
			keys := make([]int, count)
			return harness.Client{Close: func() error { return c.Close() }, Step: func() (int, error) {
				for i := range keys {
					keys[i] = rand.IntN(items)
				}
				build(c, keys)
				return count, c.exchange()
			}}, err
		}}
	}
	reads = []harness.Workload{
		workload("get", 1, (*conn).get), workload("get-pipelined", depth, (*conn).get), workload("multi-get", depth, (*conn).multiGet),
	}
	return reads, []harness.Workload{workload("set", 1, (*conn).set), workload("set-pipelined", depth, (*conn).set)}
}
