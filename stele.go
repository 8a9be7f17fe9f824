// Package stele runs a Stele database server inside a Go program or test.
//
//	server, err := stele.Start(ctx, stele.Options{})
//	if err != nil {
//		t.Fatal(err)
//	}
//	defer server.Close()
//	client, err := mongo.Connect(options.Client().ApplyURI(server.MongoURI()))
//
// Servers share no state, so parallel tests can each have their own. They listen on 127.0.0.1
// only, and change no setting of the process.
package stele

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/steledb/stele/internal/server"
)

// Options configures a server. The zero value keeps the data in memory and uses free ports.
type Options struct {
	// Dir is the data folder, which is made if it is missing. With none, the data is gone at Close.
	Dir string
	// Store is the URL of a Vitess keyspace, as `stele serve --store` takes it, to use in place of Dir.
	Store string
	// Ports fixes the ports of some protocols, such as "mongo". The others get free ones.
	Ports map[string]int
	// Only names the protocols to serve. With none, all are served.
	Only []string
	// ReplicaSet presents the MongoDB port as a one-member replica set of this name.
	ReplicaSet string
	// CacheBytes is the memory budget, 256 MiB by default. It is used only as the data grows.
	CacheBytes int64
	// MemcachedLimitBytes, if set, is the size beyond which memcached's items are evicted.
	MemcachedLimitBytes int64
	// Periodic acknowledges writes before they are synced, which then happens every 100 ms.
	Periodic bool
	// Users are added at the start, unless the store has users of their names. With any, every protocol needs a
	// login, and the first must have the grant "admin:*".
	Users []User
	// TLS, if it is set, is the only way into every port.
	TLS TLS
	// Logger takes the server's log. With none, it is silent.
	Logger *slog.Logger
	// SlowQuery, if set, is the time from which a request is logged as slow.
	SlowQuery time.Duration
	// Now replaces the clock, so that a test can expire data without waiting.
	Now func() time.Time
}

// User is a name, a password, and grants such as "admin:*" and "read:shop.orders".
type User = server.User

// TLS names the PEM files of the server's certificate and key, and of the authorities of Thrift's clients.
type TLS = server.TLS

// Server is a running server.
type Server struct{ running *server.Server }

// Start returns a server that is accepting connections. Ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	ports := map[string]int{}
	for _, protocol := range server.Protocols() {
		ports[protocol] = 0
	}
	maps.Copy(ports, options.Ports)
	running, err := server.Start(ctx, server.Config{
		Dir:        options.Dir,
		Store:      options.Store,
		Ports:      ports,
		Only:       options.Only,
		ReplicaSet: options.ReplicaSet,
		CacheBytes: options.CacheBytes,
		Periodic:   options.Periodic,
		Users:      options.Users,
		TLS:        options.TLS,
		Logger:     options.Logger,
		SlowQuery:  options.SlowQuery,
		Now:        options.Now,

		MemcachedLimitBytes: options.MemcachedLimitBytes,
	})
	if err != nil {
		return nil, err
	}
	return &Server{running}, nil
}

// Addr returns the host and port of a protocol, such as "mongo" or "cql", or "" if it is not served.
func (s *Server) Addr(protocol string) string { return s.endpoint(protocol).Address }

// MongoURI returns the connection string for MongoDB drivers, or "" if that protocol is not served.
func (s *Server) MongoURI() string { return s.endpoint("mongo").URL }

func (s *Server) endpoint(protocol string) server.Endpoint {
	for _, endpoint := range s.running.Endpoints() {
		if endpoint.Protocol == protocol {
			return endpoint
		}
	}
	return server.Endpoint{}
}

// Failed is closed if the store cannot go on, as after a failed sync. The server then closes its ports and
// connections and acknowledges nothing more, but leaves the process running. Close returns the cause. The
// folder stays locked, and some goroutines stay, until the process ends, which it soon should.
func (s *Server) Failed() <-chan struct{} { return s.running.Failed() }

// Close ends every connection, makes all writes durable and releases the folder. No goroutine of the
// server outlives it, unless it has [Server.Failed]. It may be called again.
func (s *Server) Close() error { return s.running.Close() }
