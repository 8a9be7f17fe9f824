//go:build compat

package compat

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/steledb/stele"
)

var onCassandraFlag = flag.Bool("clients-on-cassandra", false, "run the CQL clients on Cassandra, to check the tests themselves")

// TestCQLClients runs an application on each driver, with default settings, and cqlsh.
func TestCQLClients(t *testing.T) {
	server := startSteleCQL(t, stele.Options{Dir: t.TempDir()})
	if *onCassandraFlag {
		server = startCassandra(t)
	}
	passes := func(t *testing.T, name string, args ...string) {
		stdout, stderr, err := attempt(t, nil, name, append(args, server.host, server.port)...)
		if err != nil || stdout != "passed\n" || strings.Contains(stderr, " WARN ") {
			t.Errorf("it ended with %v:\n%s%s", err, stdout, stderr)
		}
	}
	t.Run("Python", func(t *testing.T) { passes(t, "python3", "python/staff.py") })
	t.Run("Java", func(t *testing.T) {
		jars := os.Getenv("JAVA_DRIVER_JARS")
		if jars == "" {
			t.Fatal("this test needs JAVA_DRIVER_JARS, as README.md says")
		}
		passes(t, "java", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(jars, "*"), "java/Fleet.java")
	})
	t.Run("Go", func(t *testing.T) { chat(t, server) })
	t.Run("cqlsh", func(t *testing.T) { copyKeyspace(t, server) })
}

func chat(t *testing.T, server cqlServer) {
	open := func() *gocql.Session {
		session, err := gocql.NewCluster(server.host + ":" + server.port).CreateSession()
		check(t, err)
		t.Cleanup(session.Close)
		return session
	}
	session := open()
	for _, statement := range []string{
		`CREATE KEYSPACE chat WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
		`CREATE TABLE chat.messages (room text, id timeuuid, author text, likes set<text>, PRIMARY KEY (room, id)) WITH CLUSTERING ORDER BY (id DESC)`,
		`CREATE MATERIALIZED VIEW chat.by_author AS SELECT * FROM chat.messages
			WHERE author IS NOT NULL AND room IS NOT NULL AND id IS NOT NULL PRIMARY KEY (author, id, room)`,
	} {
		check(t, session.Query(statement).Exec())
	}
	var ids []gocql.UUID
	for i := range 25 {
		ids = append(ids, gocql.UUIDFromTime(time.Unix(int64(1e9+i), 0)))
		check(t, session.Query(`INSERT INTO chat.messages (room, id, author) VALUES ('go', ?, ?)`, ids[i], fmt.Sprint("user", i%5)).Exec())
	}
	check(t, session.Query(`UPDATE chat.messages SET likes = likes + ? WHERE room = 'go' AND id = ?`, []string{"b", "a"}, ids[7]).Exec())

	// A web page asks for each screenful with the state that the last one gave it.
	var shown []gocql.UUID
	for state := []byte{}; state != nil; {
		page := session.Query(`SELECT id FROM chat.messages WHERE room = ?`, "go").PageSize(10).PageState(state).Iter()
		for id := (gocql.UUID{}); page.Scan(&id); {
			shown = append(shown, id)
		}
		state = append([]byte(nil), page.PageState()...)
		check(t, page.Close())
	}
	if slices.Reverse(shown); !slices.Equal(shown, ids) {
		t.Errorf("the pages show %v", shown)
	}
	var likes []string
	check(t, session.Query(`SELECT likes FROM chat.by_author WHERE author = ? AND id = ?`, "user2", ids[7]).Scan(&likes))
	// A session learns of a change to the schema only after a pause, and a new one at once.
	keyspace, err := open().KeyspaceMetadata("chat")
	check(t, err)
	if got := fmt.Sprint(likes, keyspace.Tables["messages"].ClusteringColumns[0].Order, len(keyspace.MaterializedViews)); got != "[a b] true 1" {
		t.Errorf("the likes, the descending order and the views are %s", got)
	}
}

// versionWarning is what cqlsh prints for any server but the very release that it came with.
var versionWarning = regexp.MustCompile(`^WARNING: cqlsh was built against .*\n`)

// copyKeyspace moves a keyspace as a user does: its schema by DESCRIBE, and its rows by COPY.
func copyKeyspace(t *testing.T, server cqlServer) {
	dir := t.TempDir()
	cqlsh := func(format string, args ...any) string {
		t.Helper()
		script := filepath.Join(dir, "script.cql")
		check(t, os.WriteFile(script, fmt.Appendf(nil, format+"\n", args...), 0o600))
		stdout, stderr, err := attempt(t, []string{"HOME=" + dir}, "cqlsh", server.host, server.port, "-f", script)
		if err != nil {
			t.Fatalf("cqlsh ended with %v:\n%s%s", err, stdout, stderr)
		}
		return versionWarning.ReplaceAllString(stdout, "")
	}
	const show = "DESCRIBE KEYSPACE books; SELECT * FROM books.loans;"
	cqlsh(`CREATE KEYSPACE books WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
		CREATE TYPE books.reader (name text, age int);
		CREATE TABLE books.loans (isbn text, at timestamp, who frozen<reader>, fine decimal, tags map<text, int>, PRIMARY KEY (isbn, at))
			WITH CLUSTERING ORDER BY (at DESC) AND comment = 'it''s a test';
		CREATE INDEX ON books.loans (fine);
		INSERT INTO books.loans JSON '{"isbn": "1", "at": "2024-01-02", "who": {"name": "Zoë", "age": 9}, "fine": 0.50, "tags": {"a, b": 1}}';
		INSERT INTO books.loans (isbn, at) VALUES ('1', '2024-03-04');
		INSERT INTO books.loans (isbn, at, fine) VALUES ('2', '2024-05-06', 12);`)
	before, schema := cqlsh(show), cqlsh("DESCRIBE KEYSPACE books;")
	cqlsh("COPY books.loans TO '%s/loans.csv'; DROP KEYSPACE books;\n%s", dir, schema)
	cqlsh("COPY books.loans FROM '%s/loans.csv';", dir)
	sameLines(t, "cqlsh", before, cqlsh(show))
	all := before + cqlsh("DESCRIBE CLUSTER; DESCRIBE KEYSPACES; USE books; DESCRIBE TABLES; SHOW VERSION;")
	for _, want := range []string{"(3 rows)", "{name: 'Zoë', age: 9}", "CREATE INDEX loans_fine_idx", "Murmur3Partitioner", "system_schema", "Native protocol v5"} {
		if !strings.Contains(all, want) {
			t.Errorf("want %q in:\n%s", want, all)
		}
	}
}
