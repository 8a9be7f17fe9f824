package server

import (
	"context"
	"net"
	"net/url"

	"github.com/steledb/stele/internal/wire/admin"
	"github.com/steledb/stele/internal/wire/mongo"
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
	{"mongo", 27017, (*Server).openMongo},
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

func (s *Server) openMongo(address string) (handler, string) {
	c := s.config
	uri := "mongodb://" + address + "/"
	if c.ReplicaSet != "" {
		uri += "?replicaSet=" + url.QueryEscape(c.ReplicaSet)
	}
	return mongo.NewServer(s.documents, mongo.Config{
		Logger: c.Logger.With("protocol", "mongo"), Address: address, ReplicaSet: c.ReplicaSet, Periodic: c.Periodic,
	}), uri
}

// openAdmin counts the server healthy if it can make its commits durable.
func (s *Server) openAdmin(address string) (handler, string) {
	return admin.NewServer(s.config.Logger.With("protocol", "http"), s.store.Sync), "http://" + address + "/healthz"
}
