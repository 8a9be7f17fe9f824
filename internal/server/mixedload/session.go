package mixedload

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Session is a load's clients of one server. None of them sends a write twice, or connects again by itself
// unless its driver does.
type Session struct {
	load      *Load
	t         testing.TB
	addresses map[string]string
	lanes     map[string]lane

	mongo   *mongo.Client
	cql     *gocql.Session
	http    *http.Client
	clients []io.Closer
}

func (s *Session) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Session) connect() {
	var err error
	s.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}}
	s.mongo, err = mongo.Connect(options.Client().SetHosts([]string{s.addresses["mongo"]}).SetRetryWrites(false).SetRetryReads(false).
		SetServerMonitoringMode(options.ServerMonitoringModePoll))
	s.must(err)
	cluster := gocql.NewCluster(s.addresses["cql"])
	cluster.Timeout, cluster.ConnectTimeout, cluster.NumConns, cluster.ProtoVersion = time.Minute, time.Minute, 1, 4
	cluster.Events.DisableSchemaEvents, cluster.Metadata.CacheMode, cluster.Logger = true, gocql.Disabled, gocql.NewLogger(gocql.LogLevelNone)
	s.cql, err = cluster.CreateSession()
	s.must(err)
}

func (s *Session) dial(protocol string) net.Conn {
	conn, err := net.Dial("tcp", s.addresses[protocol])
	s.must(err)
	s.clients = append(s.clients, conn)
	return conn
}

// Close does not wait for the server, which may be gone. It may be called again.
func (s *Session) Close() {
	ended, end := context.WithCancel(context.Background())
	end()
	_ = s.mongo.Disconnect(ended)
	s.cql.Close()
	s.http.CloseIdleConnections()
	for _, client := range s.clients {
		_ = client.Close()
	}
}
