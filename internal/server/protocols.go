package server

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/steledb/stele/internal/backup"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/wire/admin"
	"github.com/steledb/stele/internal/wire/cql"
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
	{table.Protocol, 9042, (*Server).openCQL},
	{"redis", 6379, (*Server).openRedis},
	{"memcached", 11211, (*Server).openMemcached},
	{"hbase", 9090, (*Server).openThrift},
	{"hbase-rest", 8080, (*Server).openREST},
	{"riak", 8098, (*Server).openRiak},
	{"riak-pb", 8087, (*Server).openRiakPB},
	{"sql", 3306, (*Server).openSQL},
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
	options := url.Values{}
	if c.ReplicaSet != "" {
		options.Set("replicaSet", c.ReplicaSet)
	}
	if s.certificates != nil {
		options.Set("tls", "true")
	}
	uri := strings.TrimSuffix("mongodb://"+address+"/?"+options.Encode(), "?")
	return mongo.NewServer(s.documents, mongo.Config{
		Logger: c.Logger.With("protocol", "mongo"), Address: address, ReplicaSet: c.ReplicaSet, Periodic: c.Periodic, Users: s.users,
		Meter: s.meterOf("mongo"),
	}), uri
}

// placeTables tells the tables where clients reach them, and returns that for the other nodes. CQL
// describes a node by its IP address and never by a name.
func (s *Server) placeTables(address string) string {
	node, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		s.config.Logger.Warn("telling CQL drivers the address of --host, since that of --advertise is unknown", "error", err)
		_, port, _ := net.SplitHostPort(address)
		node = net.TCPAddrFromAddrPort(netip.MustParseAddrPort(net.JoinHostPort(s.config.Host, port)))
	}
	s.tables.SetAddress(netip.AddrPortFrom(node.AddrPort().Addr().Unmap(), uint16(node.Port)))
	return s.tables.Address().String()
}

// openCQL gives the arguments of cqlsh in place of a URL, which CQL's drivers do not take.
func (s *Server) openCQL(address string) (handler, string) {
	c := s.config
	_, port, _ := net.SplitHostPort(address)
	config := cql.Config{Logger: c.Logger.With("protocol", "cql"), Periodic: c.Periodic, Users: s.users, Meter: s.meterOf(table.Protocol)}
	return cql.NewServer(s.tables, config), "cqlsh " + c.Advertise + " " + port + s.ifTLS(" --ssl", "")
}

// openAdmin counts the server healthy if it can make its commits durable.
func (s *Server) openAdmin(address string) (handler, string) {
	api := admin.NewServer(admin.Config{Logger: s.config.Logger.With("protocol", "http"), Users: s.users, Site: s.site(), Health: s.store.Sync})
	embedded, _ := s.store.(*pebblekv.Store)
	s.backups = backup.NewSender(embedded, api.Logger)
	api.HandleBackups(s.backups)
	s.addConsole(api, address)
	s.handleMonitoring(api)
	api.HandleRing(s.ring.Node())
	api.HandleAdvice(s.advisor)
	return api, s.ifTLS("https://", "http://") + address + "/"
}
