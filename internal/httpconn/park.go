package httpconn

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// parkTime is how long net/http keeps a silent connection, with its goroutine and its two buffers.
const parkTime = 2 * time.Second

// oneConn is a connection for as long as net/http has it. If it stays silent between two requests,
// net/http is told that it has ended, and gets it again with the next.
type oneConn struct {
	net.Conn
	done  chan struct{}
	whole func()
	// first is what ended its last silence.
	first []byte
	// deadlines is 2 when a reply has ended. net/http sets one read deadline to await the next request,
	// and another to read it.
	deadlines atomic.Int32
	parked    bool
}

func (c *oneConn) SetReadDeadline(at time.Time) error {
	if c.deadlines.Load() > 0 {
		c.deadlines.Add(-1)
	}
	return c.Conn.SetReadDeadline(at)
}

func (c *oneConn) Read(b []byte) (int, error) {
	if len(c.first) > 0 {
		n := copy(b, c.first)
		c.first = c.first[n:]
		return n, nil
	}
	if len(b) == 1 { // as net/http watches for a client that leaves, once it has the request's body
		c.whole()
	}
	if c.deadlines.Load() != 1 || len(b)%1024 != 0 { // or the buffer has the start of a request
		return c.Conn.Read(b)
	}
	_ = c.Conn.SetReadDeadline(time.Now().Add(parkTime)) // the read reports a closed connection
	n, err := c.Conn.Read(b)
	if c.parked = n == 0 && errors.Is(err, os.ErrDeadlineExceeded); c.parked {
		return 0, io.EOF
	}
	if n < len("GET ") { // for which net/http reads on
		_ = c.Conn.SetReadDeadline(time.Now().Add(headerTimeout))
	}
	return n, err
}

func (c *oneConn) Close() error {
	if c.parked {
		return nil
	}
	return c.Conn.Close()
}

// awaitRequest returns the first byte of one, or nothing if the connection is to end.
func awaitRequest(conn net.Conn) []byte {
	first := make([]byte, 1)
	_ = conn.SetReadDeadline(time.Now().Add(idleTimeout)) // the read reports a closed connection
	n, _ := conn.Read(first)
	return first[:n]
}
