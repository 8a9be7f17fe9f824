// Package redis serves Redis's protocol from package structure.
//   - Each connection has one goroutine, which runs the commands of a pipeline in one transaction for
//     as long as their keys are free. Its replies are sent when its input runs dry.
//   - No reply to a write is sent before the write is synced.
//   - A command's function may be run again if its transaction conflicts, so it has no effect but on
//     the transaction and its reply, or one that does no harm twice.
//   - A command that replies with an error has changed nothing.
package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/arrival"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/structure"
)

// Version is the Redis whose commands are served.
const Version = "8.2.0"

// Config configures a server.
type Config struct {
	Logger *slog.Logger
	// Periodic acknowledges writes before they are synced.
	Periodic bool
	// MaxConnections is reported to clients. The listener enforces it.
	MaxConnections int
	Users          *auth.Users
	Meter          *meter.Meter
}

// Server serves connections. It is safe for concurrent use.
type Server struct {
	engine   *structure.Engine
	config   Config
	commands map[string]*command
	settings settings
	scripts  scripting
	monitors monitors
	started  time.Time
	runID    string

	// busy, while set, is the reply to most commands: a script has run for too long.
	busy atomic.Pointer[replyError]

	lastID, accepted, processed, blocked, droppedSubscribers atomic.Int64

	mu    sync.Mutex
	conns map[int64]*conn
}

// NewServer returns a server of an engine's databases.
func NewServer(engine *structure.Engine, config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	id := make([]byte, 20)
	_, _ = rand.Read(id) // it never fails
	s := &Server{
		engine: engine, config: config, commands: indexCommands(allCommands(), nil),
		started: time.Now(), runID: hex.EncodeToString(id), conns: map[int64]*conn{},
	}
	s.settings.init(config)
	return s
}

// ServeConn returns when the connection closes or ctx ends.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	s.serve(ctx, socket, s.config.Users.Anonymous(), arrival.From(ctx))
}

// ServeAs is [Server.ServeConn] for a client that has logged in elsewhere.
func (s *Server) ServeAs(ctx context.Context, socket net.Conn, caller auth.Caller) {
	s.serve(ctx, socket, caller, nil)
}

func (s *Server) serve(ctx context.Context, socket net.Conn, caller auth.Caller, arrivals *arrival.Conn) {
	c := newConn(ctx, s, socket)
	c.arrivals, c.listening = arrivals, true
	c.become(caller)
	s.accepted.Add(1)
	s.mu.Lock()
	s.conns[c.id] = c
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c.id)
	}()
	c.serve()
}

// Close is called once every ServeConn has returned.
func (s *Server) Close() {}

// clients returns the connections, oldest first.
func (s *Server) clients() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.conns), func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
}
