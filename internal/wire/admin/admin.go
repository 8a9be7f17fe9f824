// Package admin serves the HTTP port: the health check, and profiles for `go tool pprof`.
// Nothing here reads or changes the data.
package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"
)

const (
	maxHeaderBytes    = 64 << 10
	headerTimeout     = 10 * time.Second
	idleTimeout       = 2 * time.Minute
	healthTimeout     = 5 * time.Second
	maxProfileSeconds = 300
)

// Server answers HTTP requests on the connections that it is given.
type Server struct {
	health func(context.Context) error
	http   *http.Server
}

// NewServer returns a server that is healthy whenever health returns nil.
func NewServer(log *slog.Logger, health func(context.Context) error) *Server {
	s := &Server{health: health}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", s.healthz)
	routes.HandleFunc("GET /debug/pprof/profile", cpuProfile)
	routes.HandleFunc("GET /debug/pprof/{name}", namedProfile)
	s.http = &http.Server{
		Handler:           routes,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(conn.(*oneConn).done)
			}
		},
	}
	return s
}

// ServeConn returns when the connection closes or ctx ends.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	one := &oneConn{Conn: conn, done: make(chan struct{})}
	listener := &oneListener{conn: one}
	_ = s.http.Serve(listener) // it ends with the error of the second Accept
	if listener.accepted {
		<-one.done
	}
}

// Close releases the server. Its connections must have ended.
func (s *Server) Close() { _ = s.http.Close() }

type oneConn struct {
	net.Conn
	done chan struct{}
}

// oneListener hands net/http, which takes only listeners, a connection that is already accepted.
type oneListener struct {
	conn     *oneConn
	accepted bool
}

func (l *oneListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *oneListener) Close() error   { return nil }

func (s *Server) healthz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	if err := s.health(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // a client that left needs no answer
}

// The profiles do not come from net/http/pprof, since importing that adds routes to the default
// mux of any program that embeds Stele.

func cpuProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(r.FormValue("seconds"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, fmt.Sprintf("seconds must be from 1 to %d", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	}
}

func namedProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	if profile == nil {
		http.NotFound(w, r)
		return
	}
	_ = profile.WriteTo(w, 0) // a client that left needs no answer
}
