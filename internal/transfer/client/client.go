// Package client dials a running Stele for the commands that are its clients. They use the same ports and
// drivers as any application, so whatever the server asks of a connection is settled here, once.
package client

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

const dialTimeout = 10 * time.Second

var defaultPorts = map[string]int{"mongo": 27017, "redis": 6379, "sql": 3306, "riak": 8098, "http": 7070}

// Server says how to reach a server.
type Server struct {
	Host string
	// Ports holds the ports that were moved, by protocol. The one under "" is that of any other protocol.
	Ports map[string]int
	Login
	// Patience is how long to wait for a MongoDB port that has stopped answering, if not the usual 10 seconds.
	Patience time.Duration
}

// Address returns the host and port of a protocol.
func (s *Server) Address(protocol string) string {
	port, moved := s.Ports[protocol]
	if !moved {
		port, moved = s.Ports[""]
	}
	if !moved {
		port = defaultPorts[protocol]
	}
	return net.JoinHostPort(s.Host, strconv.Itoa(port))
}

// SQLConfig returns the driver's settings, for a caller that changes some before [Server.OpenSQL].
func (s *Server) SQLConfig() *mysql.Config {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User = "tcp", s.Address("sql"), cmp.Or(s.User, "root")
	config.Timeout = dialTimeout
	config.Logger = &mysql.NopLogger{} // what it logs, it also returns
	return config
}

// SQL returns a pool of connections to the SQL port, one of which has logged in.
func (s *Server) SQL(ctx context.Context) (*sql.DB, error) { return s.OpenSQL(ctx, s.SQLConfig()) }

// OpenSQL is [Server.SQL] with the caller's settings.
func (s *Server) OpenSQL(ctx context.Context, config *mysql.Config) (*sql.DB, error) {
	var err error
	if config.Passwd, config.TLS, err = s.Credentials(); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	if err := db.PingContext(ctx); err != nil {
		_ = db.Close()
		return nil, s.Unreachable("sql", err)
	}
	return db, nil
}

// Mongo returns a client of the MongoDB port that has logged in. It sends no write twice.
func (s *Server) Mongo(ctx context.Context) (*mongo.Client, error) {
	// The driver would try a closed port again until its timeout.
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", s.Address("mongo"))
	if err != nil {
		return nil, s.Unreachable("mongo", err)
	}
	_ = conn.Close()
	settings := options.Client().SetHosts([]string{s.Address("mongo")}).SetDirect(true).SetAppName("stele").
		SetRetryWrites(false).SetServerSelectionTimeout(cmp.Or(s.Patience, dialTimeout)).
		SetServerMonitoringMode(options.ServerMonitoringModePoll)
	password, secure, err := s.Credentials()
	if err != nil {
		return nil, err
	}
	if s.User != "" {
		settings.SetAuth(options.Credential{Username: s.User, Password: password})
	}
	client, err := mongo.Connect(settings.SetTLSConfig(secure))
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx, nil); err != nil {
		_ = client.Disconnect(ctx)
		// The driver's own account is a dump of its topology.
		if failure, ok := errors.AsType[topology.ServerSelectionError](err); ok && len(failure.Desc.Servers) > 0 {
			err = cmp.Or(failure.Desc.Servers[0].LastError, err)
		}
		return nil, s.Unreachable("mongo", err)
	}
	return client, nil
}

// Unreachable explains a failure to connect, and names the flags that bear on it.
func (s *Server) Unreachable(protocol string, err error) error {
	flags := "--host and --port " + protocol + "=N"
	if !IsUnreachable(err) {
		flags = "--user, --tls, --tls-ca and --port " + protocol + "=N"
	}
	return fmt.Errorf("connecting to Stele at %s (see %s): %w", s.Address(protocol), flags, err)
}
