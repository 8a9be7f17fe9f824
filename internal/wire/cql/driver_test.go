package cql

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/apache/cassandra-gocql-driver/v2/lz4"
	"github.com/apache/cassandra-gocql-driver/v2/snappy"

	"github.com/steledb/stele/internal/kv"
)

func TestDriver(t *testing.T) {
	for name, c := range map[string]struct {
		version    int
		compressor gocql.Compressor
	}{
		"negotiated": {0, nil}, "v3": {v3, nil}, "v4": {v4, nil}, "v4 lz4": {v4, lz4.LZ4Compressor{}},
		"v4 snappy": {v4, snappy.SnappyCompressor{}}, "v5": {v5, nil}, "v5 lz4": {v5, lz4.LZ4Compressor{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startNode(t).session(c.version, c.compressor)
			for _, test := range []func(*testing.T, *gocql.Session){valuesOfAnySize, pagesOfConcurrentWrites, batchesAndConditions, nestedTypes} {
				test(t, s)
			}
			if c.version != v3 {
				must(t, s.Query(`INSERT INTO t (p, c, v) VALUES (?, ?, ?)`, 2, 7, gocql.UnsetValue).Exec())
				equal(t, "a value that was left unset", text(t, s, `SELECT v FROM t WHERE p = 2 AND c = 7`), "7")
			}
		})
	}
}

func text(t *testing.T, s *gocql.Session, query string, values ...any) (v string) {
	t.Helper()
	must(t, s.Query(query, values...).Scan(&v))
	return v
}

// valuesOfAnySize crosses the sizes at which frames are compressed, split and handed over.
func valuesOfAnySize(t *testing.T, s *gocql.Session) {
	noise := make([]byte, 3*maxSegmentBytes)
	for i := range noise {
		noise[i] = byte(' ' + rand.IntN(95))
	}
	for _, size := range []int{0, 1, minCompressedBytes, maxSegmentBytes - 40, maxSegmentBytes, len(noise)} {
		for _, v := range []string{string(noise[:size]), strings.Repeat("x", size)} {
			must(t, s.Query(`INSERT INTO t (p, c, v) VALUES (1, ?, ?)`, size, v).Exec())
			if text(t, s, `SELECT v FROM t WHERE p = :p AND c = :c`, gocql.NamedValue("p", 1), gocql.NamedValue("c", size)) != v {
				t.Errorf("a value of %d bytes came back changed", size)
			}
		}
	}
}

func pagesOfConcurrentWrites(t *testing.T, s *gocql.Session) {
	const count = 300
	var writers sync.WaitGroup
	for c := range count {
		writers.Go(func() {
			if err := s.Query(`INSERT INTO t (p, c, v) VALUES (2, ?, ?)`, c, fmt.Sprint(c)).Exec(); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	rows, seen := s.Query(`SELECT v FROM t WHERE p = ?`, 2).PageSize(7).Iter(), 0
	equal(t, "rows on the first page", rows.NumRows(), 7)
	for v := ""; rows.Scan(&v); seen++ {
		equal(t, "a row", v, fmt.Sprint(seen))
	}
	must(t, rows.Close())
	equal(t, "rows", seen, count)
}

func batchesAndConditions(t *testing.T, s *gocql.Session) {
	must(t, s.Batch(gocql.LoggedBatch).WithTimestamp(1234).
		Query(`INSERT INTO t (p, c, v) VALUES (?, 0, ?)`, 3, "bound").Query(`INSERT INTO t (p, c, v) VALUES (4, 0, 'plain')`).Exec())
	equal(t, "the batch's time", text(t, s, `SELECT cast(writetime(v) AS text) FROM t WHERE p = 4`), "1234")
	for _, c := range []struct {
		old, result string
		applied     bool
	}{{"other", "map[v:bound]", false}, {"bound", "map[]", true}} {
		row := map[string]any{}
		applied, err := s.Query(`UPDATE t SET v = 'new' WHERE p = 3 AND c = 0 IF v = ?`, c.old).MapScanCAS(row)
		must(t, err)
		equal(t, "applied", applied, c.applied)
		equal(t, "the result of a condition", fmt.Sprint(row), c.result)
	}
}

func nestedTypes(t *testing.T, s *gocql.Session) {
	must(t, s.Query(`CREATE TYPE u (a smallint, b list<text>)`).Exec())
	must(t, s.Query(`CREATE TABLE n (p int PRIMARY KEY, m map<text, frozen<u>>, d duration, e date, f tuple<int, text>)`).Exec())
	must(t, s.Query(`INSERT INTO n (p, m, d, e, f) VALUES (1, {'x': {a: 2, b: ['y']}}, 1mo2d, '2020-02-03', (4, 'z'))`).Exec())
	row := map[string]any{}
	must(t, s.Query(`SELECT m, d, e, f FROM n`).MapScan(row))
	equal(t, "a row", fmt.Sprint(row), "map[d:{1 2 0} e:2020-02-03 00:00:00 +0000 UTC f[0]:4 f[1]:z m:map[x:map[a:2 b:[y]]]]")

	// The driver prepares again when it is told to, and sees the new column.
	for _, columns := range []int{5, 6} {
		row = map[string]any{}
		must(t, s.Query(`SELECT * FROM n WHERE p = ?`, 1).MapScan(row))
		equal(t, "columns", len(row), columns+1) // the tuple counts twice
		must(t, s.Query(`ALTER TABLE n ADD IF NOT EXISTS g int`).Exec())
	}
}

func TestDriverUnderstandsErrors(t *testing.T) {
	n := startNode(t)
	s := n.session(v5, nil)
	err := s.Query(`CREATE TABLE t (p int PRIMARY KEY)`).Exec()
	if e, ok := errors.AsType[*gocql.RequestErrAlreadyExists](err); !ok || e.Keyspace != "k" || e.Table != "t" {
		t.Errorf("a second table of one name gives %#v", err)
	}
	write := func(h *hook, cause error) error {
		h.set(func() error { return cause })
		defer h.Store(nil)
		return s.Query(`INSERT INTO t (p, c) VALUES (1, 1)`).Consistency(gocql.Two).Exec()
	}
	err = write(&n.commits, kv.ErrUnknownOutcome)
	if e, ok := errors.AsType[*gocql.RequestErrWriteTimeout](err); !ok || e.Consistency != gocql.Two || e.WriteType != "SIMPLE" {
		t.Errorf("an unknown outcome gives %#v", err)
	}
	if _, ok := errors.AsType[*gocql.RequestErrWriteTimeout](write(&n.syncs, errors.New("the disk is full"))); !ok {
		t.Error("a failed sync is not a write timeout")
	}
	if e, ok := errors.AsType[gocql.RequestError](write(&n.commits, kv.ErrTooLarge)); !ok || e.Code() != gocql.ErrCodeInvalid {
		t.Errorf("a commit that is too large gives %v", e)
	}
}

func TestVersion5ChoosesKeyspaceAndTime(t *testing.T) {
	s := startNode(t).session(v5, nil)
	var name string
	must(t, s.Query(`SELECT key FROM local`).SetKeyspace("system").Scan(&name))
	equal(t, "system.local", name, "local")
	must(t, s.Query(`INSERT INTO t (p, c) VALUES (1, 1) USING TTL 1000`).Exec())
	var count int
	must(t, s.Query(`SELECT count(*) FROM t`).WithNowInSeconds(int(time.Now().Unix())+2000).Scan(&count))
	equal(t, "rows after their TTL", count, 0)
}
