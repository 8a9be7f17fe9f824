//go:build compat

package compat

import (
	"flag"
	"net"
	"net/url"
	"os"
	"testing"

	"github.com/steledb/stele"
	"github.com/steledb/stele/bench/cassandra"
	"github.com/steledb/stele/bench/harness"
)

var cassandraFlag = flag.String("cassandra", "", "use the Cassandra at `[user:password@]host:port` in place of starting one")

// cqlServer is where a Cassandra or a Stele takes CQL.
type cqlServer struct{ host, port, user, password string }

// startCassandra runs Cassandra until the test ends, unless -cassandra names one. That one may
// hold the keyspaces of earlier runs.
func startCassandra(t *testing.T) cqlServer {
	t.Helper()
	address := *cassandraFlag
	if address == "" {
		node, err := cassandra.Program(os.Getenv(cassandra.JarsVariable), cassandra.Reference)
		check(t, err)
		server, err := harness.Start(t.Context(), t.TempDir(), node)
		check(t, err)
		t.Cleanup(func() { check(t, server.Stop()) })
		address = server.Addr
	}
	parsed, err := url.Parse("cql://" + address)
	check(t, err)
	password, _ := parsed.User.Password()
	return cqlServer{parsed.Hostname(), parsed.Port(), parsed.User.Username(), password}
}

// startSteleCQL runs Stele until the test ends.
func startSteleCQL(t *testing.T, options stele.Options) cqlServer {
	t.Helper()
	server, err := stele.Start(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	host, port, err := net.SplitHostPort(server.Addr("cql"))
	check(t, err)
	return cqlServer{host: host, port: port}
}
