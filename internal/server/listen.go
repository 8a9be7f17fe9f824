package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/steledb/stele/internal/arrival"
	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/idle"
	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/model/table"
)

// stopGrace is how long a protocol has to send its last replies when the server stops.
const stopGrace = time.Second

// serve binds every port, and only then accepts on them.
func (s *Server) serve(ctx context.Context) error {
	var loops []func()
	advertised := map[string]string{}
	for _, p := range protocols {
		if !s.config.serves(p.name) {
			continue
		}
		listener, err := s.listen(p)
		if err != nil {
			return err
		}
		if listener == nil {
			continue
		}
		s.onClose(func() { _ = listener.Close() }) // for a start that fails before its loop runs
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		if advertised[p.name] = net.JoinHostPort(s.config.Advertise, port); p.name == table.Protocol {
			advertised[p.name] = s.placeTables(advertised[p.name])
		}
		h, url := p.open(s, advertised[p.name])
		s.onClose(h.Close)
		s.handlers[p.name] = h
		s.endpoints = append(s.endpoints, Endpoint{p.name, listener.Addr().String(), url})
		h = attended{s.gate(p.name, h), s.meterOf(p.name)}
		loops = append(loops, func() { s.accept(ctx, listener, h) })
	}
	if s.ring != nil {
		s.endpoints = append(s.endpoints, s.ringEndpoint)
	}
	if len(s.endpoints) == 0 {
		return errors.New("every default port is taken: choose others with --port NAME=N")
	}
	cluster.Of(s.store).Advertise(advertised)
	s.serving.Go(func() { s.slow.watch(ctx) })
	for _, loop := range loops {
		s.serving.Go(loop)
	}
	return nil
}

// listen returns no listener and no error if a default port is taken and the user has not asked for
// that protocol by name.
func (s *Server) listen(p protocol) (net.Listener, error) {
	port, named := s.config.Ports[p.name]
	if !named {
		port = p.defaultPort
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.config.Host, strconv.Itoa(port)))
	if err != nil && !named && s.config.MoveTaken {
		listener, err = net.Listen("tcp", net.JoinHostPort(s.config.Host, "0"))
	}
	if err == nil {
		return listener, nil
	}
	advice := fmt.Sprintf("choose another port with --port %s=N", p.name)
	if named || slices.Contains(s.config.Only, p.name) {
		return nil, fmt.Errorf("cannot serve %s (%w): %s", p.name, err, advice)
	}
	s.config.Logger.Warn("not serving "+p.name+": "+advice, "error", err)
	return nil, nil
}

func (s *Server) accept(ctx context.Context, listener net.Listener, h handler) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var warned time.Time
	intake.Accept(ctx, listener, s.config.Logger, func(conn net.Conn) {
		if s.connections.Add(1) <= int64(s.maxConnections) || s.strangers.evict() {
			s.serving.Go(func() { s.serveConn(ctx, conn, h) })
			return
		}
		s.connections.Add(-1)
		_ = conn.Close()
		if time.Since(warned) >= time.Second { // or clients could fill the log's disk
			warned = time.Now()
			s.config.Logger.Warn("refused a connection over the limit, which follows `ulimit -n`", "limit", s.maxConnections)
		}
	})
}

// serveConn keeps a bug that one client meets from taking the server away from the others.
func (s *Server) serveConn(ctx context.Context, conn net.Conn, h handler) {
	defer s.connections.Add(-1)
	defer func() { _ = conn.Close() }()
	if s.users.Required() {
		defer s.strangers.add(conn)()
	}
	served := make(chan struct{})
	defer close(served)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-served:
		case <-time.After(stopGrace):
			_ = conn.Close()
		}
	})()
	defer func() {
		if cause := recover(); cause != nil {
			s.config.Logger.Error("closed a connection after an internal error",
				"client", conn.RemoteAddr(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	quick, arrivals := quicken(conn)
	counted := &metered{Conn: quick, all: &s.slow, stopped: ctx.Done()}
	defer s.slow.holders.Delete(counted)
	h.ServeConn(idle.WithWhole(arrival.With(ctx, arrivals), counted.noteWhole), counted)
}
