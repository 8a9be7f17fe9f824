// Package wiretest counts what a protocol's server allocates for a request, in all layers down to the store.
//   - A test runs within [synctest.Test]. The clock stands still there, so no timer and no upkeep can run,
//     however slow the machine is.
//   - A count covers the time from a client's write until every goroutine is at rest, and so none of the client's work.
//   - Whatever else happens, such as a collection that empties a pool or a request that is sampled, can only add
//     to a count. So the least of many is taken.
//   - The race detector allocates where a plain build does not. A test that counts is built only without it.
package wiretest

import (
	"bytes"
	"context"
	"math"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// rounds is enough for buffers to stop growing, and for the advisor's sampling to pass over most requests.
const rounds = 300

// Conn is a client's end of a connection. A write returns once the server has done all that it will.
type Conn struct {
	end
	t         *testing.T
	requests  chan []byte
	allocated uint64

	mu      sync.Mutex
	replies bytes.Buffer
}

// Dial runs serve on a connection until the test ends.
func Dial(t *testing.T, serve func(context.Context, net.Conn)) *Conn {
	c := &Conn{t: t, requests: make(chan []byte)}
	var serving sync.WaitGroup
	serving.Go(func() { serve(context.Background(), &serverEnd{client: c}) })
	t.Cleanup(func() {
		close(c.requests)
		serving.Wait()
	})
	return c
}

// Hold fails the test if the server allocates more than count times for the requests that ask makes, with a tenth
// to spare for other compilers. Ask is called for many rounds, numbered from 0, and checks its own replies.
func (c *Conn) Hold(name string, count uint64, ask func(round int)) {
	c.t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // a pool keeps what it is given for one processor
	least := uint64(math.MaxUint64)
	for round := range rounds {
		c.allocated = 0
		ask(round)
		least = min(least, c.allocated)
	}
	if least > count+count/10 {
		c.t.Errorf("%s allocates %d times, and is held to %d", name, least, count)
	} else if least != count {
		c.t.Logf("%s allocates %d times, and is held to %d", name, least, count)
	}
}

func (c *Conn) Write(request []byte) (int, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.requests <- request
	synctest.Wait()
	runtime.ReadMemStats(&after)
	c.allocated += after.Mallocs - before.Mallocs
	return len(request), nil
}

// Read fails if there is no reply, since none is still to come.
func (c *Conn) Read(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replies.Read(b)
}

type serverEnd struct {
	end
	client *Conn
	unread bytes.Reader
}

func (s *serverEnd) Read(b []byte) (int, error) {
	if s.unread.Len() == 0 {
		s.unread.Reset(<-s.client.requests) // nothing, and so the end, once the client has left
	}
	return s.unread.Read(b)
}

func (s *serverEnd) Write(b []byte) (int, error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	return s.client.replies.Write(b)
}

// end is the rest of a [net.Conn]. It has no deadlines, which in a [net.Pipe] would allocate as a socket's do not.
type end struct{}

var address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

func (end) LocalAddr() net.Addr              { return address }
func (end) RemoteAddr() net.Addr             { return address }
func (end) SetDeadline(time.Time) error      { return nil }
func (end) SetReadDeadline(time.Time) error  { return nil }
func (end) SetWriteDeadline(time.Time) error { return nil }
func (end) Close() error                     { return nil }
