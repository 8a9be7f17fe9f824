package main

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// writePair makes a writer's nth write: one batch that gives n to both of its partitions.
func writePair(session *gocql.Session, writer, n int) error {
	batch := session.Batch(gocql.LoggedBatch)
	for side := range 2 {
		batch.Query(`UPDATE k.t SET n = ?, pad = ? WHERE writer = ? AND side = ?`, n, strings.Repeat("p", 2000), writer, side)
	}
	return batch.Exec()
}

func checkTransfers(t *testing.T, session *gocql.Session, acknowledged []int) {
	t.Helper()
	read := func(table string) [killWriters][2][]int {
		var found [killWriters][2][]int
		rows := session.Query(`SELECT writer, side, n FROM ` + table).Iter()
		for writer, side, n := 0, 0, 0; rows.Scan(&writer, &side, &n); {
			found[writer][side] = append(found[writer][side], n)
		}
		check(t, rows.Close())
		return found
	}
	base, view := read("k.t"), read("k.by_n")
	for writer, n := range acknowledged {
		got := fmt.Sprint(base[writer])
		if got != fmt.Sprintf("[[%d] [%[1]d]]", n) && got != fmt.Sprintf("[[%d] [%[1]d]]", n+1) || got != fmt.Sprint(view[writer]) {
			t.Fatalf("writer %d has %s, and %v in the view, after %d acknowledged batches", writer, got, view[writer], n)
		}
	}
}

func TestKillUnderLoadLosesNoAcknowledgedBatch(t *testing.T) {
	data, acknowledged := t.TempDir(), make([]int, killWriters)
	for kill := range kills + 1 {
		server := stele(t, nil, "serve", "--data", data, "--only", "cql", "--port", "cql=0", "--cache", "16MiB")
		cqlsh := startedWith(t, server)
		cluster := gocql.NewCluster(net.JoinHostPort(cqlsh[1], cqlsh[2]))
		cluster.Timeout, cluster.ConnectTimeout = time.Minute, time.Minute
		session, err := cluster.CreateSession()
		check(t, err)
		if kill == 0 {
			for _, statement := range []string{
				`CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
				`CREATE TABLE k.t (writer int, side int, n int, pad text, PRIMARY KEY ((writer, side)))`,
				`CREATE MATERIALIZED VIEW k.by_n AS SELECT * FROM k.t
					WHERE n IS NOT NULL AND writer IS NOT NULL AND side IS NOT NULL PRIMARY KEY (n, writer, side)`,
			} {
				check(t, session.Query(statement).Exec())
			}
		} else {
			checkTransfers(t, session, acknowledged)
		}
		killUnderLoad(t, server, acknowledged, func(writer, n int) error { return writePair(session, writer, n+1) }, session.Close)
	}
}
