package server

import (
	"context"
	"net"

	"github.com/steledb/stele/internal/wire/admin"
)

// handler is a wire package's server.
type handler interface {
	// ServeConn returns when the connection closes or ctx ends.
	ServeConn(ctx context.Context, conn net.Conn)
	// Close is called once every ServeConn has returned.
	Close()
}

type protocol struct {
	name        string
	defaultPort int
	// open returns the handler, and the URL for clients that reach it at address.
	open func(s *Server, address string) (handler, string)
}

var protocols = []protocol{
	{"http", 7070, (*Server).openAdmin},
}

// Protocols returns the names of the protocols that can be served.
func Protocols() []string {
	names := make([]string, len(protocols))
	for i, p := range protocols {
		names[i] = p.name
	}
	return names
}

// openAdmin counts the server healthy if it can make its commits durable.
func (s *Server) openAdmin(address string) (handler, string) {
	return admin.NewServer(s.config.Logger.With("protocol", "http"), s.store.Sync), "http://" + address + "/healthz"
}
