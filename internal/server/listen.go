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
)

const (
	// maxConnections bounds the connections of all protocols together.
	maxConnections = 65536
	// acceptPause gives a shortage of file descriptors time to pass.
	acceptPause = 100 * time.Millisecond
)

// serve binds every port, and only then accepts on them.
func (s *Server) serve(ctx context.Context) error {
	var loops []func()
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
		h, url := p.open(s, net.JoinHostPort(s.config.Advertise, port))
		s.onClose(h.Close)
		s.endpoints = append(s.endpoints, Endpoint{p.name, listener.Addr().String(), url})
		loops = append(loops, func() { s.accept(ctx, listener, h) })
	}
	if len(loops) == 0 {
		return errors.New("every default port is taken: choose others with --port NAME=N")
	}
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
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err == nil {
			s.serving.Go(func() { s.serveConn(ctx, conn, h) })
		} else if ctx.Err() == nil {
			s.config.Logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// serveConn keeps a bug that one client meets from taking the server away from the others.
func (s *Server) serveConn(ctx context.Context, conn net.Conn, h handler) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	defer s.connections.Add(-1)
	if s.connections.Add(1) > maxConnections {
		s.config.Logger.Warn("refused a connection over the limit", "limit", maxConnections)
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.config.Logger.Error("closed a connection after an internal error",
				"client", conn.RemoteAddr(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	h.ServeConn(ctx, conn)
}
