// Package memcached speaks memcached's text, meta and binary protocols. A connection's first byte
// says whether it is binary.
//   - A connection has one goroutine. It turns the requests that have arrived into operations, hands
//     them to the model together, and writes the replies, in order, once its input runs dry.
//   - Nothing is sent after a write until the store has synced, unless the server's durability says
//     otherwise. So any later reply acknowledges the quiet writes before it.
//   - A connection's memory is bounded, and an idle one keeps only a small buffer.
package memcached

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/item"
)

// version is the memcached whose behaviour clients should expect.
const version = "1.6.18"

// Items is where a [Server] keeps its data. [item.Engine] describes the methods.
type Items interface {
	Apply(ctx context.Context, ops []item.Op) (done int, err error)
	Flush(ctx context.Context, delay item.Exptime) error
	Sync(ctx context.Context) error
	Scan(ctx context.Context) iter.Seq2[item.Entry, error]
	Usage(ctx context.Context) (item.Usage, error)
}

// Config says how a [Server] behaves.
type Config struct {
	Logger *slog.Logger
	// Periodic acknowledges writes before they are synced.
	Periodic bool
	// MaxConnections is only reported: the listener enforces it.
	MaxConnections int
	Now            func() time.Time
	Users          *auth.Users
	Meter          *meter.Meter
}

// Server serves one set of items to any number of connections.
type Server struct {
	Config
	items     Items
	started   time.Time
	verbosity atomic.Uint64

	connections atomic.Int64
	// Connections take turns at the tallies, so that busy ones seldom share a cache line.
	tallies   [16]tally
	nextTally atomic.Uint32
	// These are the model's counts at the last `stats reset`.
	evictedBefore, reclaimedBefore atomic.Int64
}

// NewServer returns a server with no connections.
func NewServer(items Items, config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Server{Config: config, items: items, started: config.Now()}
}

// ServeConn serves a connection until the client leaves or ctx ends, and then closes it.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { intake.Stop(socket) })()
	s.connections.Add(1)
	defer s.connections.Add(-1)
	c := &conn{Server: s, ctx: ctx, socket: socket, caller: s.Users.Anonymous(), tally: &s.tallies[s.nextTally.Add(1)%uint32(len(s.tallies))]}
	c.tally.add(totalConnections)
	c.measured.Tally = s.Meter.Tally()
	c.serve()
}

// Close does nothing: a server has no work but its connections'.
func (s *Server) Close() {}
