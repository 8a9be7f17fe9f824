package mixedload

import (
	"context"
	"fmt"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// rows keeps each slot in two tables, by a batch. One has an index and a view.
type rows struct {
	*gocql.Session
	keyspace string
}

func newRows(s *Session, id string) lane { return rows{s.cql, "load_" + id} }

func (r rows) in(statement string) string { return strings.ReplaceAll(statement, "$", r.keyspace) }

func (r rows) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := r.Query(r.in(statement)).ExecContext(ctx); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

const createKeyspace = `CREATE KEYSPACE $ WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`

func (r rows) create(ctx context.Context) error {
	return r.run(ctx, createKeyspace,
		`CREATE TABLE $.spread (slot int PRIMARY KEY, step int, tags set<int>, value text)`,
		`CREATE TABLE $.wide (part int, slot int, value text, PRIMARY KEY (part, slot))`,
		`CREATE INDEX ON $.spread (tags)`,
		`CREATE MATERIALIZED VIEW $.by_step AS SELECT * FROM $.spread WHERE step IS NOT NULL AND slot IS NOT NULL PRIMARY KEY (step, slot)`)
}

func (r rows) apply(ctx context.Context, c change) error {
	batch := r.Batch(gocql.LoggedBatch)
	if c.deletes() {
		batch.Query(r.in(`DELETE FROM $.spread WHERE slot = ?`), c.slot)
		batch.Query(r.in(`DELETE FROM $.wide WHERE part = 0 AND slot >= ? AND slot <= ?`), c.slot, c.slot)
	} else {
		batch.Query(r.in(`INSERT INTO $.spread (slot, step, tags, value) VALUES (?, ?, ?, ?)`), c.slot, c.step, []int{0, c.step}, c.value)
		batch.Query(r.in(`UPDATE $.wide SET value = ? WHERE part = 0 AND slot = ?`), c.value, c.slot)
	}
	return batch.ExecContext(ctx)
}

func (r rows) read(ctx context.Context) (reading, error) {
	found := reading{views: map[string]contents{}}
	for _, from := range []string{"spread", "wide", "by_step", "spread WHERE tags CONTAINS 0"} {
		view, result := contents{}, r.Query(r.in(`SELECT slot, value FROM $.`+from)).IterContext(ctx)
		for slot, value := 0, ""; result.Scan(&slot, &value); {
			view[slot] += value
		}
		if err := result.Close(); err != nil {
			return found, err
		}
		found.views[from] = view
	}
	return found, nil
}
