//go:build compat

package compat

import (
	"bufio"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/model/document/bson"
)

// threeModels joins a collection, a CQL table and a hash. The clients' programs take it as an argument.
const threeModels = "SELECT c.name, SUM(o.total) AS spent, h.value AS plan FROM mongo_shop.customers c " +
	"JOIN shop.orders o ON o.customer = c._id JOIN redis_0.hashes h ON h.`key` = CONCAT('customer:', c._id) AND h.field = 'plan' " +
	"GROUP BY c.name, h.value ORDER BY c.name"

// exchange sends a request of a text protocol, and checks the first line of the reply.
func exchange(t *testing.T, address, request, want string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	defer func() { _ = conn.Close() }()
	_, err = fmt.Fprint(conn, request, "\r\n")
	check(t, err)
	if reply, err := bufio.NewReader(conn).ReadString('\n'); reply != want+"\r\n" {
		t.Fatalf("%s gives %q, %v", request, reply, err)
	}
}

// startShop runs Stele with data that each model's own protocol has written.
func startShop(t *testing.T) (host, port string) {
	server, err := stele.Start(t.Context(), stele.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	connect(t, server.MongoURI(), "shop").fill("customers", bson.D("_id", 1, "name", "Ada"), bson.D("_id", 2, "name", "Zoë"))
	session, err := gocql.NewCluster(server.Addr("cql")).CreateSession()
	check(t, err)
	defer session.Close()
	for _, statement := range []string{
		`CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
		`CREATE TABLE shop.orders (customer int, id int, placed timestamp, total double, PRIMARY KEY (customer, id))`,
		`INSERT INTO shop.orders (customer, id, placed, total) VALUES (1, 1, '2024-03-01 12:30:00Z', 10.5)`,
		`INSERT INTO shop.orders (customer, id, total) VALUES (1, 2, 2)`,
		`INSERT INTO shop.orders (customer, id, total) VALUES (2, 3, 7.25)`,
	} {
		check(t, session.Query(statement).Exec())
	}
	exchange(t, server.Addr("redis"), "HSET customer:1 plan gold seats 3", ":2")
	exchange(t, server.Addr("redis"), "HSET customer:2 plan 無料", ":1")
	exchange(t, server.Addr("redis"), `SET pickle "\x80\x05\xff"`, "+OK")
	exchange(t, server.Addr("memcached"), "set page:1 7 0 5\r\nhello", "STORED")
	for _, put := range [][3]string{
		{"/visits/schema", "application/json", `{"ColumnSchema": [{"name": "d"}]}`}, {"/visits/Ada/d:page", "application/octet-stream", "page:1"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+server.Addr("hbase-rest")+put[0], strings.NewReader(put[2]))
		check(t, err)
		request.Header.Set("Content-Type", put[1])
		reply, err := http.DefaultClient.Do(request)
		check(t, err)
		if check(t, reply.Body.Close()); reply.StatusCode/100 != 2 {
			t.Fatalf("PUT %s gives %s", put[0], reply.Status)
		}
	}
	host, port, _ = net.SplitHostPort(server.Addr("sql"))
	return host, port
}

// TestSQLClients has each client list tables and columns and join three models, with default settings.
func TestSQLClients(t *testing.T) {
	t.Parallel()
	host, port := startShop(t)
	passes := func(name string, args ...string) func(*testing.T) {
		return func(t *testing.T) {
			if stdout, stderr, err := attempt(t, nil, name, append(args, host, port, threeModels)...); err != nil || stdout != "passed\n" {
				t.Errorf("it ended with %v:\n%s%s", err, stdout, stderr)
			}
		}
	}
	t.Run("mysql", func(t *testing.T) {
		for statement, want := range map[string]string{
			"SHOW DATABASES LIKE '%shop'":   "mongo_shop\nshop\n",
			"USE redis_0; SHOW TABLES":      "hashes\nkeys\nlists\nsets\nstreams\nstrings\nzsets\n",
			"DESCRIBE hbase_default.visits": "row_key",
			threeModels:                     "Ada\t12.5\tgold\nZoë\t7.25\t無料\n",
			"SELECT v.row_key, i.value, i.flags FROM hbase_default.visits v JOIN memcached.items i ON i.`key` = v.value": "Ada\thello\t7\n",
		} {
			stdout, stderr, err := attempt(t, []string{"LC_ALL=C.UTF-8"}, "mysql", "--no-defaults", "-h", host, "-P", port, "-u", "root", "-N", "-e", statement)
			if err != nil || !strings.HasPrefix(stdout, want) {
				t.Errorf("%s gives %q, %v: %s", statement, stdout, err, stderr)
			}
		}
	})
	t.Run("PyMySQL", passes("python3", "python/analyst.py", "pymysql"))
	t.Run("SQLAlchemy", passes("python3", "python/analyst.py", "sqlalchemy"))
	t.Run("ODBC", passes("python3", "python/analyst.py", "odbc"))
	t.Run("JDBC", func(t *testing.T) {
		jars := os.Getenv("JAVA_DRIVER_JARS")
		if jars == "" {
			t.Fatal("this test needs JAVA_DRIVER_JARS, as README.md says")
		}
		passes("java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", filepath.Join(jars, "*"), "java/Analyst.java")(t)
	})
}
