package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
)

// gate stands before a protocol's handler: it agrees on TLS, and turns browsers away.
type gate struct {
	handler
	log *slog.Logger
	// tls is nil if the port has none, or if its protocol starts it by itself.
	tls *tls.Config
	// isHTTP is set for a port whose handler tells a browser's requests from others.
	isHTTP    bool
	strangers *strangers
}

func (s *Server) gate(protocol string, h handler) handler {
	g := &gate{handler: h, log: s.config.Logger.With("protocol", protocol), isHTTP: protocol == "http" || protocol == "hbase-rest" || protocol == "riak"}
	g.strangers = &s.strangers
	if protocol != "sql" && protocol != "riak-pb" {
		// Only Thrift asks for a client's certificate, which would make a browser prompt for one.
		g.tls = s.certificates.config(protocol == "hbase")
	}
	return g
}

// ServeConn implements [handler].
func (g *gate) ServeConn(ctx context.Context, conn net.Conn) {
	if g.tls != nil {
		var err error
		if conn, err = secure(ctx, conn, g.tls); err != nil {
			g.refuseHandshake(conn, err)
			return
		}
		defer func() { _ = conn.Close() }() // which tells the client that nothing was cut off
		if len(conn.(secured).ConnectionState().VerifiedChains) > 0 {
			g.strangers.loggedIn(conn.RemoteAddr().String())
		}
	}
	if !g.isHTTP {
		conn = &screened{Conn: conn, log: g.log}
	}
	g.handler.ServeConn(ctx, conn)
}

func (g *gate) refuseHandshake(conn net.Conn, err error) {
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil && g.isHTTP {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nthis port takes only HTTPS: use https://, or give stele --tls\n")
	}
	if !errors.Is(err, io.EOF) { // as from a probe that only connects
		g.log.Info("a client did not agree on TLS", "client", conn.RemoteAddr(), "error", err)
	}
}
