// Package httpconn serves HTTP on connections that something else has accepted.
package httpconn

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/steledb/stele/internal/idle"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// Server answers HTTP requests on the connections that it is given.
type Server struct{ http *http.Server }

// NewServer returns a server of a handler, whose requests' lines and headers may take so many bytes.
// The handler sees no request that another site's page has caused.
func NewServer(handler http.Handler, site Site, maxHeaderBytes int, log *slog.Logger) *Server {
	return &Server{&http.Server{
		Handler:           site.guard(surviving(handler, log)),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateClosed:
				close(conn.(*oneConn).done)
			case http.StateIdle:
				conn.(*oneConn).deadlines.Store(2)
			}
		},
	}}
}

// ServeConn returns when the connection closes or ctx ends.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for first := []byte(nil); ; {
		one := &oneConn{Conn: conn, done: make(chan struct{}), first: first, whole: idle.Whole(ctx)}
		listener := &oneListener{conn: one}
		_ = s.http.Serve(listener) // it ends with the error of the second Accept
		if listener.accepted {
			<-one.done
		}
		if !one.parked {
			return
		} else if first = awaitRequest(conn); len(first) == 0 {
			_ = conn.Close()
			return
		}
	}
}

// Close releases the server. Its connections must have ended.
func (s *Server) Close() { _ = s.http.Close() }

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
