package tables

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

func TestDuplicateKeys(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a b name", primary("a", "b"), unique("name"))
	f.insert("t", 1, 2, "x")
	f.insert("t", 1, 3)
	f.insert("t", 1, 4)
	f.want(f.wantDuplicate(f.tryInsert("t", 1, 2, "y"), "PRIMARY", "1-2"), "[1 2 x]")
	f.want(f.wantDuplicate(f.tryInsert("t", 5, 5, "x"), "u", "x"), "[1 2 x]")
	f.wantDuplicate(f.trySet("t", 1, 2, equals(1, 3)), "PRIMARY", "1-2")
	f.wantDuplicate(f.trySet("t", 2, "x", equals(1, 3)), "u", "x")

	w, tx := f.table("t"), f.begin()
	f.want(f.wantDuplicate(w.Insert(f.ctx, tx, []source.Row{w.row(7, 7, "p"), w.row(7, 7, "q")}), "PRIMARY", "7-7"), "[7 7 p]")
	f.want(f.wantDuplicate(w.Insert(f.ctx, tx, []source.Row{w.row(8, 8, "r"), w.row(9, 9, "r")}), "u", "r"), "[8 8 r]")

	// A row that is newer than the snapshot is a duplicate too, and cannot be changed.
	tx = f.begin()
	f.insert("t", 6, 6, "new")
	existing := f.wantDuplicate(w.Insert(f.ctx, tx, []source.Row{w.row(6, 6)}), "PRIMARY", "6-6")
	f.want(tx.Size(), 0)
	if f.connect == nil {
		f.wantError(w.Delete(f.ctx, tx, existing), kv.ErrConflict)
	}

	f.set("t", 0, 10, equals(2, "x"))
	f.want(f.rows("t", equals(2, "x")), "10 2 x")
	f.want(f.cql("SELECT a FROM t WHERE name = 'x'"), "10")
}

func TestUniqueHoldsForCQL(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a b name", primary("a", "b"), unique("name"))
	refused := func(text string) {
		t.Helper()
		if _, err := f.tryCQL(text); err == nil || !strings.Contains(err.Error(), "Duplicate entry") {
			t.Fatalf("%s: %v", text, err)
		}
	}
	f.cql("INSERT INTO t (a, b, name) VALUES (1, 1, 'x')", "INSERT INTO t (a, b, name) VALUES (1, 2, 'y') USING TTL 10")
	refused("UPDATE t SET name = 'x' WHERE a = 2 AND b = 2")
	refused("INSERT INTO t (a, b, name) VALUES (2, 2, 'y') IF NOT EXISTS")
	refused("UPDATE t SET name = 'z' WHERE a = 2 AND b IN (1, 2)")
	f.cql("BEGIN BATCH UPDATE t SET name = 'y' WHERE a = 1 AND b = 1; UPDATE t USING TTL 10 SET name = 'x' WHERE a = 1 AND b = 2; APPLY BATCH")

	f.pass(time.Minute)
	f.insert("t", 3, 3, "x")
	refused("UPDATE t SET name = 'x' WHERE a = 1 AND b = 2")
	f.pass(time.Hour)
	must(t, f.engine.Sweep(f.ctx))
	refused("UPDATE t SET name = 'x' WHERE a = 4 AND b = 4")
	f.cql("DELETE FROM t WHERE a = 1")
	f.insert("t", 5, 5, "y")
	f.insert("t", 6, 6, long+"a")
	f.insert("t", 7, 7, long+"b")
	f.wantDuplicate(f.tryInsert("t", 8, 8, long+"b"), "u", long+"b")
}

func TestWritesWinOverAnyTimestamp(t *testing.T) {
	f := newFixture(t)
	const future = "USING TIMESTAMP 9000000000000000"
	f.cql("CREATE TABLE t (k int, c int, v int, w int, s set<int>, PRIMARY KEY (k, c))",
		"UPDATE t "+future+" SET v = 1, s = {1} WHERE k = 1 AND c = 1", "DELETE FROM t "+future+" WHERE k = 2",
		"DELETE FROM t "+future+" WHERE k = 3 AND c > 0", "DELETE FROM t "+future+" WHERE k = 4 AND c = 4")
	f.set("t", 2, 0)
	f.set("t", 3, 5)
	f.set("t", 4, source.JSONText("[2]"))
	f.cql("UPDATE t SET w = 6 WHERE k = 1 AND c = 1")
	f.want(f.rows("t"), "1 1 0 6 [2]")
	for k := 2; k <= 4; k++ {
		f.insert("t", k, k, k, nil, source.JSONText("[1]"))
	}
	f.want(f.cql("SELECT k, v, s FROM t"), "1 0 {2}; 2 2 {1}; 3 3 {1}; 4 4 {1}")
	f.delete("t")
	f.want(f.rows("t"), "")
	f.cql("UPDATE t USING TIMESTAMP 9223372036854775807 SET v = 1 WHERE k = 9 AND c = 9")
	f.wantError(f.trySet("t", 2, 2), source.ErrBadValue)
}

func TestARowOfNullsExists(t *testing.T) {
	f := newFixture(t)
	f.cql("CREATE TABLE t (k int PRIMARY KEY, v int, l list<int>)", "UPDATE t SET v = 1 WHERE k = 1", "UPDATE t SET l = [1] WHERE k = 2")
	f.set("t", 1, nil)
	f.set("t", 2, source.JSONText("[]"), equals(0, 2))
	f.insert("t", 3)
	f.want(f.cql("SELECT * FROM t"), "1 null null; 2 null null; 3 null null")
}

func TestAMovedRowKeepsItsTTLAndItsView(t *testing.T) {
	f := newFixture(t)
	f.cql("CREATE TABLE t (k int PRIMARY KEY, v int, w int, m map<int, int>) WITH default_time_to_live = 1000",
		"CREATE MATERIALIZED VIEW by_v AS SELECT * FROM t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)",
		"INSERT INTO t (k, v, m) VALUES (1, 5, {1: 2}) USING TTL 100")
	f.set("t", 0, 2)
	f.set("t", 2, 7)
	f.want(f.cql("SELECT k, ttl(v), ttl(w), m FROM t"), "2 100 1000 {1: 2}")
	f.want(f.rows("by_v", equals(1, 5)), `2 5 7 {"1": 2}`)
	view, _ := f.Table(f.ctx, "db", "by_v")
	if _, writable := view.(source.Writer); writable {
		t.Error("a view can be written")
	}
}

func TestStaticColumns(t *testing.T) {
	f := newFixture(t)
	f.cql("CREATE TABLE t (k int, c int, s int STATIC, v int, PRIMARY KEY (k, c))", "INSERT INTO t (k, s) VALUES (9, 9)")
	f.insert("t", 1, 1, 5, 1)
	f.insert("t", 1, 2, nil, 2)
	f.set("t", 2, 6, equals(1, 1))
	f.set("t", 2, 8, equals(0, 9))
	f.want(f.rows("t"), "1 1 6 1; 1 2 6 2; 9 NULL 8 NULL")
	f.wantError(f.trySet("t", 3, 1, equals(0, 9)), source.ErrBadValue)
	f.set("t", 0, 2, equals(0, 1))
	f.set("t", 0, 7, equals(0, 9))
	f.want(f.rows("t"), "2 1 6 1; 2 2 6 2; 7 NULL 8 NULL")
	f.delete("t", equals(1, 2))
	f.want(f.rows("t"), "2 1 6 1; 7 NULL 8 NULL")
	f.delete("t")
	f.want(f.cql("SELECT * FROM t"), "")
}

func TestCountersAndCompactTables(t *testing.T) {
	f := newFixture(t)
	f.cql("CREATE TABLE n (k int PRIMARY KEY, n counter)", "UPDATE n SET n = n + 5 WHERE k = 1", "DELETE n FROM n WHERE k = 2")
	f.set("n", 1, 7)
	f.insert("n", 2, 20)
	f.want(f.cql("UPDATE n SET n = n + 1 WHERE k IN (1, 2)", "SELECT * FROM n"), "1 8; 2 21")

	f.cql("CREATE TABLE d (k int, a int, b int, v int, PRIMARY KEY (k, a, b)) WITH COMPACT STORAGE", "INSERT INTO d (k, a, v) VALUES (1, 1, 1)")
	f.insert("d", 1, 1, 1, 2)
	f.set("d", 3, 3, source.Filter{Column: 2, Op: source.IsNull})
	f.want(f.cql("DELETE v FROM d WHERE k = 1 AND a = 1 AND b = 1", "SELECT * FROM d"), "1 1 null 3")
}

func TestTransactions(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a b", primary("a"), unique("b"))
	w, tx := f.table("t"), f.begin()
	must(t, w.Insert(f.ctx, tx, []source.Row{w.row(1, 1)}))
	undo := tx.Mark()
	must(t, f.change(tx, "t", 1, to(2), equals(1, 1)))
	must(t, w.Insert(f.ctx, tx, []source.Row{w.row(2, 1)}))
	undo()
	f.want(f.rows("t"), "")
	_, err := tx.Commit(f.ctx)
	must(t, err)
	f.want(f.rows("t"), "1 1")

	for _, rival := range []string{"UPDATE t SET b = 9 WHERE a = 1", "INSERT INTO t (a, b) VALUES (5, 3)", "CREATE INDEX ON t (b)"} {
		tx = f.begin()
		must(t, f.change(tx, "t", 1, to(3), equals(0, 1)))
		f.cql(rival)
		_, err = tx.Commit(f.ctx)
		f.wantError(err, kv.ErrConflict)
		f.cql("DELETE FROM t WHERE a = 5")
	}
	f.wantError(w.Insert(f.ctx, f.begin(), []source.Row{w.row(7)}), source.ErrStale)

	// A range delete of a row that is not yet there.
	f.create("r", "a b", primary("a", "b"))
	tx = f.begin()
	must(t, f.table("r").Insert(f.ctx, tx, []source.Row{{int64(1), int64(1)}}))
	f.cql("DELETE FROM r WHERE a = 1")
	_, err = tx.Commit(f.ctx)
	f.wantError(err, kv.ErrConflict)
}

func TestNoUpdateIsLostBetweenCQLAndSQL(t *testing.T) {
	nodes := newNodes(t, 2)
	f := nodes[0]
	f.cql("CREATE TABLE n (k int PRIMARY KEY, n counter)", "UPDATE n SET n = n + 0 WHERE k = 1")
	f.create("t", "k v", primary("k"), source.Index{Name: "v", Columns: []string{"v"}})
	f.create("owners", "k v", primary("k"), unique("v"))
	f.insert("t", 1, 0)
	const rounds = 40
	var group sync.WaitGroup
	for n, f := range nodes {
		group.Go(func() {
			next := func(row source.Row) source.Value { return row[1].(int64) + 1 }
			for done := 0; done < rounds; {
				err := f.transact(func(tx *kv.Joint) error { return errors.Join(f.change(tx, "n", 1, next), f.change(tx, "t", 1, next)) })
				if err == nil {
					if err = f.tryInsert("owners", 1000*n+done, done); isDuplicate(err) {
						err = nil
					}
					done++
				}
				if err != nil && !errors.Is(err, kv.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
		group.Go(func() {
			for done := 0; done < rounds; {
				if v := f.cql("SELECT v FROM t"); f.cql(fmt.Sprintf("UPDATE t SET v = %s + 1 WHERE k = 1 IF v = %[1]s", v)) == "true" {
					f.cql("UPDATE n SET n = n + 1 WHERE k = 1")
					_, _ = f.tryCQL(fmt.Sprintf("INSERT INTO owners (k, v) VALUES (%d, %d)", -1-1000*n-done, done)) // most are duplicates
					done++
				}
			}
		})
	}
	group.Wait()
	f.want(f.rows("n")+"; "+f.rows("t", equals(1, 4*rounds)), fmt.Sprintf("1 %d; 1 %[1]d", 4*rounds))
	f.want(len(f.find("owners")), rounds)
}

func TestSequences(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a", primary("a"))
	next := func(f *fixture, floor uint64) uint64 {
		n, err := f.table("t").Next(f.ctx, floor)
		must(t, err)
		return n
	}
	f.want([]uint64{next(f, 0), next(f, 1), next(f, 10), next(f, 100), next(f, 5)}, "[1 2 10 100 101]")
	f.restart(false)
	must(t, f.table("t").Pass(f.ctx, 50))
	f.want(next(f, 0), 102)
	must(t, f.table("t").Pass(f.ctx, 103))
	f.want(next(f, 0), 104)
	if f.restart(true); next(f, 0) <= 104 {
		t.Error("a number came twice")
	}
	must(t, f.Truncate(f.ctx, "db", "t"))
	f.want(next(f, 0), 1)

	nodes, seen := newNodes(t, 2), map[uint64]bool{}
	nodes[0].create("t", "a", primary("a"))
	for i := range 200 {
		seen[next(nodes[i%2], 0)] = true
	}
	f.want(len(seen), 200)
}
