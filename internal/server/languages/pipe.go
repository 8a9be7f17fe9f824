package languages

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/wire/admin/query"
)

var errNoReply = errors.New("the server gave no reply, so a write may or may not have been made")

// port is a protocol's server that can take a client which has logged in elsewhere.
type port interface {
	// ServeAs returns when the connection closes or ctx ends.
	ServeAs(ctx context.Context, conn net.Conn, caller auth.Caller)
}

// pipe is a connection to a [port] within the process.
type pipe struct {
	in       *bufio.Reader
	out      io.Writer
	served   chan struct{}
	panicked any
}

// named shows the server its client's own address.
type named struct {
	net.Conn
	address address
}

type address string

func (a address) Network() string { return "tcp" }
func (a address) String() string  { return string(a) }

func (n named) RemoteAddr() net.Addr { return n.address }

// dial returns a connection that ends with ctx. A panic in the server ends it too, and is raised again by Close.
func dial(ctx context.Context, server port, client query.Client) *pipe {
	near, far := net.Pipe()
	p := &pipe{in: bufio.NewReader(near), out: near, served: make(chan struct{})}
	context.AfterFunc(ctx, func() { _ = near.Close() }) // closing a pipe never fails
	go func() {
		defer close(p.served)
		defer func() { p.panicked, _ = recover(), far.Close() }()
		server.ServeAs(ctx, named{far, address(client.Address)}, client.Caller)
	}()
	return p
}

// Close waits for the server to let go. The connection's context must have ended.
func (p *pipe) Close() {
	if <-p.served; p.panicked != nil {
		panic(p.panicked)
	}
}
