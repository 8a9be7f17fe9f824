//go:build gms_pure_go

// Package mysql serves MySQL's client protocol: packets in, calls to the SQL engine, and results out.
//   - A packet's size is checked before its memory is taken.
//   - An error can end a result at any row, and the connection goes on.
//   - A client that leaves cancels its statement.
package mysql

import (
	"bufio"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/idle"
	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/sql"
)

// Config is what a [Server] needs besides the engine.
type Config struct {
	Logger *slog.Logger
	Users  *auth.Users
	Meter  *meter.Meter
	// TLS, if set, is required of every client.
	TLS *tls.Config
}

// Server serves connections.
type Server struct {
	engine *sql.Engine
	config Config
	// These are made when a login first needs them.
	selfSigned  func() (*tls.Config, error)
	passwordKey func() (*rsa.PrivateKey, error)
}

// NewServer returns a server of an engine.
func NewServer(engine *sql.Engine, config Config) *Server {
	return &Server{engine: engine, config: config, selfSigned: sync.OnceValues(selfSigned), passwordKey: sync.OnceValues(newPasswordKey)}
}

// ServeConn returns when the connection closes or ctx ends.
func (s *Server) ServeConn(ctx context.Context, socket net.Conn) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	defer context.AfterFunc(ctx, func() { intake.Stop(socket) })()
	c := &conn{server: s, socket: socket, in: bufio.NewReader(socket), id: s.engine.NewID(), disconnect: disconnect}
	c.measured, c.whole = s.config.Meter.Tally(), idle.Whole(ctx)
	defer c.endSession()
	err := c.login(ctx)
	for err == nil && ctx.Err() == nil {
		err = c.serveCommand(ctx)
	}
	s.config.Logger.Debug("a connection ended", "client", socket.RemoteAddr(), "cause", err)
}

// Engine returns the engine that it serves.
func (s *Server) Engine() *sql.Engine { return s.engine }

// Close does nothing, since only connections hold anything.
func (s *Server) Close() {}
