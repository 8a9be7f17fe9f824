// Package redistest is a client for tests, and plays the transcripts that record how Redis replies.
package redistest

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

// patience only keeps a test that has gone wrong from hanging.
const patience = time.Minute

// Client is a connection that ends its test if it fails.
type Client struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

// Dial connects until the test ends.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return NewClient(t, conn)
}

// NewClient sends commands on a connection.
func NewClient(t testing.TB, conn net.Conn) *Client { return &Client{conn, t, bufio.NewReader(conn)} }

// Send writes commands at once, and does not wait.
func (c *Client) Send(commands ...[]string) {
	c.t.Helper()
	var w resp.Writer
	for _, args := range commands {
		w.Command(args...)
	}
	_ = c.SetWriteDeadline(time.Now().Add(patience)) // a closed connection fails the write too
	if _, err := c.Write(w.Bytes); err != nil {
		c.t.Fatal(err)
	}
}

// Next returns the next reply, or why there is none.
func (c *Client) Next() (resp.Value, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	return resp.Read(c.in)
}

// Receive returns the next reply.
func (c *Client) Receive() resp.Value {
	c.t.Helper()
	value, err := c.Next()
	if err != nil {
		c.t.Fatal(err)
	}
	return value
}

// Do sends a command and returns its reply.
func (c *Client) Do(args ...string) resp.Value {
	c.t.Helper()
	c.Send(args)
	return c.Receive()
}

// Want runs a command, written as in redis-cli, and checks its reply as a transcript does.
func (c *Client) Want(command, want string) {
	c.t.Helper()
	if got := c.Do(Words(c.t, command)...); !matches(got, want) {
		c.t.Errorf("%.200s\n got %.500s\nwant %.500s", command, got, want)
	}
}

// Await runs a command until its reply has some text in it.
func (c *Client) Await(command, text string) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if got := c.Do(Words(c.t, command)...).String(); strings.Contains(got, text) {
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("%s never had %s in its reply: %.500s", command, text, got)
		}
	}
}

// Words splits a command that is written as in redis-cli.
func Words(t testing.TB, command string) (words []string) {
	t.Helper()
	args, ok := resp.Split(nil, []byte(command))
	if !ok {
		t.Fatalf("unbalanced quotes in %s", command)
	}
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words
}

// For returns the same connection for another test.
func (c *Client) For(t testing.TB) *Client { return &Client{c.Conn, t, c.in} }
