// Package cql speaks Cassandra's native protocol, versions 3 to 5.
//   - A connection usually has one goroutine, which reads a request, runs it, and writes all the
//     replies that it has once its input runs dry. More join it while a request is slow or a
//     backlog lasts, so requests may run and be answered in any order.
//   - The reply to a write, even an error or a no-op, is held until the store has synced, unless
//     the server's durability says otherwise. Other replies go past it.
//   - A connection's memory is bounded: at a limit it stops reading, and refuses nothing.
package cql

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table"
)

// Config says how a [Server] behaves.
type Config struct {
	Logger *slog.Logger
	// Periodic acknowledges writes before they are synced.
	Periodic bool
	Users    *auth.Users
	Meter    *meter.Meter
}

// Server serves one engine to any number of connections.
type Server struct {
	Config
	engine      *table.Engine
	listeners   sync.Map // from each [listener] to its caller
	unsubscribe func()
	closed      chan struct{}
	background  sync.WaitGroup
}

// NewServer returns a server with no connections. Close it after the last has ended.
func NewServer(engine *table.Engine, config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{Config: config, engine: engine, closed: make(chan struct{})}
	s.unsubscribe = engine.Subscribe(s.announceChange)
	peers, stale := engine.Peers()
	s.background.Go(func() { s.watchPeers(peers, stale) })
	return s
}

// ServeConn serves a connection until the client leaves or ctx ends, and then closes it.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { intake.Stop(socket) })()
	serve(ctx, s, socket)
}

// Close stops following the schema and the other nodes.
func (s *Server) Close() {
	s.unsubscribe()
	close(s.closed)
	s.background.Wait()
}
