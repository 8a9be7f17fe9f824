// Package mongo speaks MongoDB's wire protocol.
//   - A connection is one goroutine, which runs one command at a time.
//   - A message's bytes are never reused while a cursor could point into them.
//   - The reply to a write, even an error or a no-op, waits until the store has synced,
//     unless its write concern or the server's durability says otherwise.
//   - Dispatch, the checks of arguments and the compatibility page all read one table.
package mongo

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
)

// Config says how a [Server] presents itself.
type Config struct {
	Logger *slog.Logger
	// Address is the host:port that drivers are told.
	Address string
	// ReplicaSet, if set, presents a one-member replica set of that name in place of a mongos.
	ReplicaSet string
	// Periodic acknowledges writes before they are synced, unless they ask for j: true.
	Periodic bool
	Users    *auth.Users
	Meter    *meter.Meter
}

// watchPeriod is how often long operations and idle cursors are looked for.
const watchPeriod = 100 * time.Millisecond

// Server serves one engine to any number of connections.
type Server struct {
	Config
	engine   *document.Engine
	commands map[string]*command
	cursors  cursorTable
	started  time.Time
	// processID tells a driver's monitor that the server has restarted.
	processID bson.Value

	mu    sync.Mutex
	conns map[*conn]struct{}
	// gone adds up the counters of closed connections.
	gone tally

	lastConnID, lastOpID atomic.Int64
	transactions         transactionCounters

	stop    chan struct{}
	watcher sync.WaitGroup
}

// NewServer returns a server with no connections. Close it after the last has ended.
func NewServer(engine *document.Engine, config Config) *Server {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Server{
		Config: config, engine: engine, commands: commandsByName(), started: time.Now(), processID: bson.NewOID(),
		conns: map[*conn]struct{}{}, cursors: cursorTable{open: map[int64]*cursor{}}, stop: make(chan struct{}),
	}
	if s.isMongos() {
		engine.Present(s.configContents)
	}
	s.watcher.Go(s.watch)
	return s
}

// ServeConn serves a connection until the client leaves or ctx ends, and then closes it.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	s.ServeAs(ctx, socket, s.Users.Anonymous())
}

// ServeAs is [Server.ServeConn] for a client that has logged in elsewhere.
func (s *Server) ServeAs(ctx context.Context, socket net.Conn, caller auth.Caller) {
	c := newConn(s, socket)
	c.caller = caller
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	defer func() {
		_ = socket.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
		s.gone.add(c.snapshotTally())
	}()
	defer context.AfterFunc(ctx, c.shutDown)()
	if err := c.serve(ctx); err != nil {
		s.Logger.Info("closing a connection", "client", socket.RemoteAddr().String(), "reason", err)
	}
}

// Close drops the server's cursors.
func (s *Server) Close() {
	close(s.stop)
	s.watcher.Wait()
	s.cursors.killIf(func(*cursor) bool { return true })
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*conn, 0, len(s.conns)), maps.Keys(s.conns))
}

func (s *Server) watch() {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			now := meter.Now()
			for _, c := range s.connections() {
				c.watchIfSlow(now)
			}
			if tick%10 == 0 {
				s.cursors.expire(s.engine.Now())
			}
		}
	}
}

func (s *Server) isMongos() bool { return s.ReplicaSet == "" }
