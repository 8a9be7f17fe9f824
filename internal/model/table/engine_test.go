package table

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

func ints(numbers ...int32) []term.Bound {
	var values []term.Bound
	for _, n := range numbers {
		values = append(values, term.Bound{Bytes: types.IntValue(n)})
	}
	return values
}

func (f *fixture) prepare(keyspace, text string) *Prepared {
	f.t.Helper()
	p, err := f.Prepare(keyspace, text)
	must(f.t, err)
	return p
}

func (f *fixture) execute(p *Prepared, numbers ...int32) ([]string, error) {
	var result stmt.Result
	err := f.Execute(f.ctx, p, &stmt.Options{Values: ints(numbers...), Consistency: stmt.One}, &result)
	return showRows(&result), err
}

func (f *fixture) expect(text string, want ...string) {
	f.t.Helper()
	if got := f.run(text); !slices.Equal(got, want) {
		f.t.Errorf("%s\n got %q\nwant %q", text, got, want)
	}
}

func expectCode(t *testing.T, err error, want cqlerr.Code) {
	t.Helper()
	if err == nil || cqlerr.CodeOf(err) != want {
		t.Errorf("got %v, want an error of class %s", err, errorClasses[want])
	}
}

func TestPreparedIDs(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE KEYSPACE other WITH replication = {'class': 'SimpleStrategy'}")
	f.run("CREATE TABLE ks.t (k int PRIMARY KEY)")
	f.run("CREATE TABLE other.t (k int PRIMARY KEY)")
	id := f.prepare("ks", "SELECT * FROM t").ID
	if id == f.prepare("other", "SELECT * FROM t").ID {
		t.Error("one ID names statements on two tables")
	}
	if f.prepare("", "SELECT * FROM ks.t").ID != f.prepare("other", "SELECT * FROM ks.t").ID {
		t.Error("USE changes the ID of a statement that names its keyspace")
	}
	f.crash()
	_, err := f.Lookup(id[:])
	expectCode(t, err, cqlerr.CodeUnprepared)
	if f.prepare("ks", "SELECT * FROM t").ID != id {
		t.Error("a restart changes the ID")
	}
	_, err = f.Lookup(id[:])
	must(t, err)
}

func TestPreparedAcrossSchemaChanges(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
	insert, all := f.prepare("ks", "INSERT INTO t (k, v) VALUES (?, ?)"), f.prepare("ks", "SELECT * FROM t")
	f.run("TRUNCATE t")
	f.run("CREATE INDEX ON t (v)")
	f.run("ALTER TABLE t ADD w int")
	_, err := f.execute(insert, 1, 2)
	must(t, err)
	f.expect("SELECT k FROM t WHERE v = 2", "1")

	_, err = f.execute(all)
	expectCode(t, err, cqlerr.CodeUnprepared)
	_, err = f.Lookup(all.ID[:])
	expectCode(t, err, cqlerr.CodeUnprepared)
	if again := f.prepare("ks", "SELECT * FROM t"); again.ID != all.ID || again.ResultID == all.ResultID || len(again.Columns) != 3 {
		t.Errorf("prepared again, it has columns %v", again.Columns)
	}

	f.run("DROP TABLE t")
	f.run("CREATE TABLE t (k int PRIMARY KEY, v text)")
	_, err = f.execute(insert, 1, 2)
	expectCode(t, err, cqlerr.CodeUnprepared)
}

func TestValues(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY, v int, w int)")
	const text = "INSERT INTO t (k, v, w) VALUES (:a, :b, :b)"
	var result stmt.Result
	must(t, f.Query(f.ctx, "ks", text, &stmt.Options{Values: ints(2, 1), Names: []string{"b", "a"}, Consistency: stmt.One}, &result))
	f.expect("SELECT * FROM t", "1 | 2 | 2")
	expectCode(t, f.Query(f.ctx, "ks", text, &stmt.Options{Values: ints(2), Names: []string{"b"}}, &result), cqlerr.CodeInvalid)
	expectCode(t, f.Query(f.ctx, "ks", text, &stmt.Options{Values: ints(1, 2, 3, 4)}, &result), cqlerr.CodeInvalid)

	// A kept statement that no longer compiles gives its own error.
	f.run("ALTER TABLE t DROP w")
	expectCode(t, f.Query(f.ctx, "ks", text, &stmt.Options{Values: ints(1, 2, 3)}, &result), cqlerr.CodeInvalid)
	expectCode(t, f.Query(f.ctx, "", "SELECT * FROM t", &stmt.Options{}, &result), cqlerr.CodeInvalid)
}

func TestProtocolBatch(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE a (k int PRIMARY KEY)")
	f.run("CREATE TABLE b (k int PRIMARY KEY)")
	entries := []BatchEntry{
		{Text: "INSERT INTO a (k) VALUES (?)", Values: ints(1)},
		{Prepared: f.prepare("ks", "INSERT INTO b (k) VALUES (?)"), Values: ints(2)},
	}
	var result stmt.Result
	batch := func(entries ...BatchEntry) error {
		return f.Batch(f.ctx, "ks", stmt.Logged, entries, &stmt.Options{Consistency: stmt.One}, &result)
	}
	f.run("TRUNCATE b")
	must(t, batch(entries...))
	f.expect("SELECT k FROM a", "1")
	f.expect("SELECT k FROM b", "2")
	expectCode(t, batch(entries[0], BatchEntry{Text: "SELECT * FROM a"}), cqlerr.CodeInvalid)
	expectCode(t, batch(entries[0], BatchEntry{Prepared: entries[1].Prepared}), cqlerr.CodeInvalid)
	f.run("DROP TABLE b")
	expectCode(t, batch(entries...), cqlerr.CodeUnprepared)
	// A build waits out every lease, so this ends only if the failed batches left none.
	f.run("ALTER TABLE a ADD v int")
	f.run("CREATE INDEX ON a (v)")
}

func TestCacheKeepsWhatIsUsed(t *testing.T) {
	c := newCache(10 * statementBytes)
	busy := ID{}
	c.put(busy, &Prepared{})
	for i := range 100 {
		c.put(ID{1, byte(i)}, &Prepared{})
		if c.get(busy) == nil {
			t.Fatalf("a statement in constant use was evicted after %d others", i)
		}
	}
	if len(c.byID) != 10 || len(c.queue) != 10 {
		t.Errorf("it has %d statements, and %d in its queue", len(c.byID), len(c.queue))
	}
	if c.put(ID{2}, &Prepared{text: strings.Repeat("x", statementBytes)}) {
		t.Error("it took a statement larger than its budget")
	}
}

func TestEventsAndVersion(t *testing.T) {
	f := newFixture(t)
	var events []string
	cancel := f.Subscribe(func(c stmt.Change) { events = append(events, fmt.Sprintf("%s %s %s", c.Action, c.Target, c.Name)) })
	empty := f.Schema().Version()
	f.run("CREATE TYPE u (n int)")
	f.run("CREATE TABLE t (k int PRIMARY KEY, v frozen<u>)")
	f.run("CREATE TABLE IF NOT EXISTS t (k int PRIMARY KEY)")
	f.run("TRUNCATE t")
	f.run("ALTER TYPE u ADD m list<int>")
	cancel()
	f.run("ALTER TABLE t ADD w int")
	if want := []string{"CREATED TYPE u", "CREATED TABLE t", "UPDATED TABLE t", "UPDATED TYPE u"}; !slices.Equal(events, want) {
		t.Errorf("got events %q, want %q", events, want)
	}
	version := f.Schema().Version()
	f.crash()
	if got := f.Schema().Version(); got != version || got == empty {
		t.Errorf("the version is %x after a crash, was %x before, and %x with no table", got, version, empty)
	}
	f.run("DROP TABLE t")
	f.run("DROP TYPE u")
	if f.Schema().Version() != empty {
		t.Error("the same schema has another version")
	}
}

func TestDescribeRecreatesTheSchema(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{
		`CREATE KEYSPACE "Other" WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 2}`,
		`CREATE TYPE "Other"."z ""z""" ("from" set<int>)`,
		`CREATE TYPE "Other"."select" (a map<text, frozen<"z ""z""">>)`,
		`CREATE TYPE "Other"."int" (a int)`,
		`CREATE TABLE "Other".t (k text, "C" int, s int STATIC, u frozen<"select">, i "int", m map<text, text>, gone int, PRIMARY KEY (k, "C"))
			WITH CLUSTERING ORDER BY ("C" DESC) AND comment = 'it''s' AND bloom_filter_fp_chance = 0.0001 AND compression = {}`,
		`ALTER TABLE "Other".t DROP gone`,
		`CREATE TABLE "Other".dense (k int, c int, PRIMARY KEY (k, c)) WITH COMPACT STORAGE`,
		`CREATE INDEX ON "Other".t (keys(m)) USING 'sai' WITH OPTIONS = {'ascii': 'true'}`,
		`CREATE MATERIALIZED VIEW "Other".v AS SELECT k, "C", u FROM "Other".t WHERE k IN ('a', 'b''') AND "C" >= 1 + 2 PRIMARY KEY ("C", k)`,
	} {
		f.run(text)
	}
	const describe = "DESCRIBE SCHEMA WITH INTERNALS"
	want := f.run(describe)
	again := newFixture(t)
	again.run("DROP KEYSPACE ks")
	for text := range strings.SplitSeq(strings.Join(want, "\n"), ";\n") {
		again.run(text)
	}
	again.crash()
	again.expect(describe, want...)
}

func TestDescribeRefusesAPageOfAnotherSchema(t *testing.T) {
	f := newFixture(t)
	var result stmt.Result
	must(t, f.Query(f.ctx, "", "DESCRIBE KEYSPACES", &stmt.Options{PageSize: 1}, &result))
	next := &stmt.Options{PageSize: 1, PagingState: result.PagingState}
	f.run("CREATE TABLE t (k int PRIMARY KEY)")
	expectCode(t, f.Query(f.ctx, "", "DESCRIBE KEYSPACES", next, &result), cqlerr.CodeInvalid)
	expectCode(t, f.Query(f.ctx, "", "DESCRIBE KEYSPACES", &stmt.Options{PagingState: []byte{1}}, &result), cqlerr.CodeProtocol)
}

func TestBuildResumesAtStart(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
	f.run("INSERT INTO t (k, v) VALUES (1, 2)")
	for _, text := range []string{
		"CREATE INDEX by_index ON t (v)",
		"CREATE MATERIALIZED VIEW by_view AS SELECT * FROM t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)",
	} {
		parsed, err := syntax.Parse(text)
		must(t, err)
		_, err = f.apply(f.ctx, "ks", parsed.Statement) // starts no build
		must(t, err)
	}
	f.expect(`SELECT index_name FROM system."IndexInfo"`)
	f.crash()
	must(t, f.AwaitBuilds(f.ctx))
	f.expect(`SELECT index_name FROM system."IndexInfo"`, `"by_index"`)
	f.expect("SELECT k FROM t WHERE v = 2", "1")
	f.expect("SELECT k FROM by_view WHERE v = 2", "1")
}

// The fixture's final check holds the index and the view to the table.
func TestSchemaChangesBesideWriters(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
	update := f.prepare("ks", "UPDATE t SET v = ? WHERE k = ?")
	var writers sync.WaitGroup
	done := make(chan struct{})
	for w := range int32(3) {
		writers.Go(func() {
			for n := int32(0); ; n++ {
				if _, err := f.execute(update, n%7, (n*3+w)%500); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for i := range 4 {
		f.run("DROP INDEX IF EXISTS by_index")
		f.run("DROP MATERIALIZED VIEW IF EXISTS by_view")
		if i == 2 {
			f.run("TRUNCATE t")
		}
		f.run("CREATE INDEX by_index ON t (v)")
		f.run("CREATE MATERIALIZED VIEW by_view AS SELECT * FROM t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)")
		f.run(fmt.Sprintf("ALTER TABLE t ADD added%d int", i))
	}
	close(done)
	writers.Wait()
}

func TestEstimate(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY)")
	const count = 4 * sampledPartitions
	f.insertAll("INSERT INTO t (k) VALUES (?)", count)
	got, _, err := f.Estimate(f.ctx, f.Schema().Keyspaces["ks"].Tables["t"])
	if err != nil || got < count*9/10 || got > count*11/10 {
		t.Errorf("estimated %d of %d partitions: %v", got, count, err)
	}
}
