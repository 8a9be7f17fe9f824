//go:build vitess

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// pairs writes two partitions in each logged batch, into a table with a view, and counts one counter up.
type pairs struct {
	outcomes
	session          *gocql.Session
	counted, offered atomic.Int64
}

func newPairs(t *testing.T, session *gocql.Session) *pairs {
	for _, statement := range []string{
		`CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
		`CREATE TABLE k.pairs (id text, side int, PRIMARY KEY ((id, side)))`,
		`CREATE MATERIALIZED VIEW k.by_id AS SELECT * FROM k.pairs WHERE id IS NOT NULL AND side IS NOT NULL PRIMARY KEY (id, side)`,
		`CREATE TABLE k.counts (id int PRIMARY KEY, n counter)`,
	} {
		check(t, session.Query(statement).Exec())
	}
	return &pairs{session: session}
}

func (p *pairs) step(ctx context.Context, client, n int, _ *rand.Rand) error {
	if n%2 == 0 {
		p.offered.Add(1)
		err := p.session.Query(`UPDATE k.counts SET n = n + 1 WHERE id = 0`).ExecContext(ctx)
		if err == nil {
			p.counted.Add(1)
		}
		return err
	}
	id, insert := fmt.Sprint(client, "-", n), `INSERT INTO k.pairs (id, side) VALUES (?, ?)`
	return p.note(id, p.session.Batch(gocql.LoggedBatch).Query(insert, id, 0).Query(insert, id, 1).ExecContext(ctx))
}

func (p *pairs) verify(t *testing.T) {
	for _, table := range []string{"pairs", "by_id"} {
		sides := map[string]int{}
		rows := p.session.Query(`SELECT id FROM k.` + table).Iter()
		for id := ""; rows.Scan(&id); {
			sides[id]++
		}
		check(t, rows.Close())
		p.requireStored(t, func(id string) bool { return sides[id] > 0 })
		for id, count := range sides {
			if count != 2 {
				t.Errorf("%s has half of batch %s", table, id)
			}
		}
	}
	var n int64
	if check(t, p.session.Query(`SELECT n FROM k.counts WHERE id = 0`).Scan(&n)); n < p.counted.Load() || n > p.offered.Load() {
		t.Errorf("the counter is %d after %d increments, of which %d were acknowledged", n, p.offered.Load(), p.counted.Load())
	}
}
