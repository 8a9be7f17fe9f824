//go:build gms_pure_go

package sql

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/sql/source"
)

func newCounter(t *testing.T, e *Engine) user {
	u := connect(t, e)
	u.do("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0), (2, 0)")
	return u
}

// settleSnapshot follows a statement that asks for a snapshot. Vitess must warn, and takes one only as t is read.
func (u user) settleSnapshot() {
	u.t.Helper()
	if warnings := u.do("SHOW WARNINGS"); vitesstest.Wanted() != (len(warnings) == 1) {
		u.t.Errorf("the warnings are %q", warnings)
	}
	if vitesstest.Wanted() {
		u.do("SELECT * FROM t")
	}
}

func TestStatementsRetryTheirConflicts(t *testing.T) {
	shared := storetest.Shared(t)
	engines := []*Engine{newEngine(t, clustertest.Join(t, shared()).Node, Options{}), newEngine(t, clustertest.Join(t, shared()).Node, Options{})}
	u := newCounter(t, engines[0])
	var group sync.WaitGroup
	for i := range 4 {
		other := connect(t, engines[i%2])
		group.Go(func() {
			for range 25 {
				if _, _, err := other.try("UPDATE t SET n = n + 1"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	u.want("SELECT n FROM t", "100", "100")
	// On a shared store a copy has no snapshot, and still must not read its own rows.
	u.engine.options.AtomicCopyBytes = 1
	u.do("INSERT IGNORE INTO t SELECT id + 2, n FROM t")
	u.want("SELECT COUNT(*) FROM t", "4")
}

func TestTransactionsAreIsolated(t *testing.T) {
	a := newCounter(t, newEngine(t, storetest.Open(t), Options{}))
	b := connect(t, a.engine)
	a.do("BEGIN", "SELECT * FROM t", "UPDATE t SET n = 1 WHERE id = 1")
	b.want("SELECT SUM(n) FROM t", "0")
	b.do("UPDATE t SET n = 5")
	a.want("SELECT SUM(n) FROM t", "1")
	a.fails("COMMIT", codeConflict)

	a.do("BEGIN", "SELECT * FROM t WHERE id = 2 FOR UPDATE", "UPDATE t SET n = 6 WHERE id = 1")
	b.do("UPDATE t SET n = 7 WHERE id = 2")
	a.fails("COMMIT", codeConflict)

	a.do("START TRANSACTION WITH CONSISTENT SNAPSHOT")
	a.settleSnapshot()
	b.do("UPDATE t SET n = 8 WHERE id = 1")
	a.want("SELECT SUM(n) FROM t", "12")
	a.do("ROLLBACK")

	a.do("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", "SELECT * FROM t")
	b.do("DELETE FROM t WHERE id = 1")
	a.want("SELECT * FROM t", "2 | 7")
}

func TestAnIdleTransactionLetsGo(t *testing.T) {
	a := newCounter(t, newEngine(t, storetest.Open(t), Options{}))
	a.do("SET stele_idle_transaction_timeout = 200", "BEGIN", "UPDATE t SET n = 1")
	connect(t, a.engine).do("CREATE INDEX by_n ON t (n)")
	for idle := false; !idle; time.Sleep(time.Millisecond) {
		a.busy.Lock()
		idle = a.tx.lapsed
		a.busy.Unlock()
	}
	a.fails("INSERT INTO t VALUES (3, 3)", codeConflict) // and not committed on its own
	a.fails("COMMIT", codeConflict)
	a.want("SELECT n FROM t", "0", "0")
}

// syncCounter counts the waits for a sync.
type syncCounter struct {
	kv.Store
	syncs atomic.Int64
}

func (s *syncCounter) Sync(ctx context.Context) error {
	s.syncs.Add(1)
	return s.Store.Sync(ctx)
}

func TestRepliesWaitForTheSync(t *testing.T) {
	u := newCounter(t, newEngine(t, storetest.Open(t), Options{}))
	counter := &syncCounter{Store: u.engine.store}
	u.engine.store = counter
	for _, step := range []struct {
		text  string
		syncs int64
	}{
		{"INSERT INTO t VALUES (3, 3)", 1}, {"INSERT INTO t VALUES (3, 3)", 1}, {"DELETE FROM t WHERE id = 9", 1}, {"SELECT * FROM t", 0},
		{"BEGIN", 0}, {"DELETE FROM t", 0}, {"COMMIT", 1}, {"SET autocommit = 0", 0}, {"INSERT INTO t VALUES (3, 3)", 0}, {"SET autocommit = 1", 1},
	} {
		if _, _, err := u.try(step.text); counter.syncs.Swap(0) != step.syncs {
			t.Errorf("%s (%v) did not sync %d times", step.text, err, step.syncs)
		}
	}
	u.engine.options.Periodic = true
	if u.do("DELETE FROM t"); counter.syncs.Load() != 0 {
		t.Error("periodic durability waited")
	}
}

func TestAnUnknownOutcomeIsNotRetried(t *testing.T) {
	faulty := &storetest.Faulty{}
	u := newCounter(t, newEngine(t, storetest.Wrapped(t, func(s kv.Store) kv.Store {
		faulty.Store = s
		return faulty
	}), Options{}))
	faulty.Next(func(commit func() error) error {
		must(t, commit())
		return kv.ErrUnknownOutcome
	})
	u.fails("UPDATE t SET n = n + 1", codeCommit)
	faulty.Next(func(func() error) error { return kv.ErrRetryable })
	u.do("UPDATE t SET n = n + 1")
	u.want("SELECT n FROM t", "2", "2")
}

func TestLargeCopiesGoInBatches(t *testing.T) {
	u := connect(t, newEngine(t, storetest.Open(t), Options{AtomicCopyBytes: 32 << 10}))
	u.do("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
	u.fill("t", 3000, func(i int) string { return fmt.Sprintf("%d, %d", i, i%2999) })
	u.do("CREATE TABLE whole AS SELECT * FROM t")
	if warnings := u.do("SHOW WARNINGS"); len(warnings) != 1 || !strings.Contains(warnings[0], "batches") {
		t.Errorf("the warnings are %q", warnings)
	}
	u.do("INSERT INTO whole SELECT * FROM whole")
	u.want("SELECT COUNT(*) FROM whole", "6000")
	_, _, err := u.try("CREATE TABLE part (PRIMARY KEY (n)) AS SELECT n FROM t ORDER BY id")
	if kept := u.do("SELECT COUNT(*) FROM part")[0]; codeOf(err) != codeDuplicateKey || kept == "0" || !strings.Contains(err.Error(), " "+kept+" of its rows remain") {
		t.Errorf("%s rows remain after: %v", kept, err)
	}
	u.do("BEGIN", "INSERT INTO whole SELECT * FROM t", "ROLLBACK")
	u.want("SELECT COUNT(*) FROM whole", "6000")
}

func TestLongStatementsCanBeStopped(t *testing.T) {
	u := newUser(t)
	u.do("CREATE TABLE t (id INT PRIMARY KEY)")
	u.fill("t", 200, func(i int) string { return fmt.Sprint(i) })
	const endless = " COUNT(*) FROM t a, t b, t c, t d, t e"
	u.fails("SELECT /*+ MAX_EXECUTION_TIME(5) */"+endless, codeTimeout)
	u.do("SET max_execution_time = 50")
	u.fails("SELECT SLEEP(100)", codeTimeout)
	u.do("SET max_execution_time = DEFAULT")

	killer, done := connect(t, u.engine), make(chan error)
	go func() {
		_, _, err := u.try("SELECT" + endless)
		done <- err
	}()
	for !strings.Contains(strings.Join(killer.do("SHOW PROCESSLIST"), ""), endless) {
		time.Sleep(time.Millisecond)
	}
	killer.do(fmt.Sprint("KILL QUERY ", u.client.ID))
	if err := <-done; codeOf(err) != codeInterrupted {
		t.Errorf("a killed statement gave %v", err)
	}
	killer.fails("KILL 99", codeUnknownThread)
	u.want("SELECT COUNT(*) FROM t", "200")
	u.fails("SELECT 1"+strings.Repeat("+1", 100_000), codeTooDeep)
	u.fails("SELECT 1"+strings.Repeat("-1", 30_000_000), codeTooDeep)
	u.fails("SELECT 1 FROM t"+strings.Repeat(", t", 100), codeTooManyTables)
}

func TestNoStatementReachesFiles(t *testing.T) {
	u, dir := newUser(t), t.TempDir()
	in, out := filepath.Join(dir, "in"), filepath.Join(dir, "out")
	must(t, os.WriteFile(in, []byte("1\n"), 0o600))
	u.do("CREATE TABLE t (a TEXT)")
	for _, text := range []string{
		"SELECT LOAD_FILE('" + in + "')",
		"CREATE TABLE d (a TEXT DEFAULT (LOAD_FILE('" + in + "')))",
		"LOAD DATA INFILE '" + in + "' INTO TABLE t",
		"LOAD DATA LOCAL INFILE '" + in + "' INTO TABLE t",
		"SELECT 1 INTO OUTFILE '" + out + "'",
		"SELECT 1 UNION SELECT 2 INTO DUMPFILE '" + out + "'",
		"EXPLAIN ANALYZE SELECT 1 INTO OUTFILE '" + out + "'",
		`PREPARE p FROM "SELECT 1 INTO OUTFILE '` + out + `'"`,
		"SET GLOBAL secure_file_priv = ''",
		"SET @a = 1, @@GLOBAL.local_infile = 1",
	} {
		if _, _, err := u.try(text); codeOf(err) != codeUnsupported && codeOf(err) != codeSyntax {
			t.Errorf("%s gave %v", text, err)
		}
	}
	if _, err := os.Stat(out); !os.IsNotExist(err) {
		t.Errorf("a file was written: %v", err)
	}
	u.want("SELECT @@secure_file_priv <> '', @@local_infile", "1 | 0")
}

// broken is a source whose every table has parts that panic.
type broken struct{ source.Source }

type brokenTable struct{ source.Table }

func (b broken) Table(ctx context.Context, database, name string) (source.Table, error) {
	t, err := b.Source.Table(ctx, database, name)
	return brokenTable{t}, err
}

func (brokenTable) Plan(context.Context, *source.Request) (*source.Scan, error) {
	part := func(context.Context, kv.Reader, func(source.Row) bool) error { panic("a bug") }
	return &source.Scan{Parts: slices.Repeat([]source.Part{part}, 4)}, nil
}

func TestAPanicEndsOnlyItsStatement(t *testing.T) {
	u := newCounter(t, newEngine(t, storetest.Open(t), Options{Logger: slog.New(slog.DiscardHandler)}))
	sources := u.engine.sources
	u.engine.sources = []source.Source{broken{u.engine.owner("db")}}
	for _, text := range []string{"SELECT * FROM t", "SELECT * FROM t LIMIT 1", "SELECT COUNT(*) FROM t", "SELECT * FROM t ORDER BY n"} {
		u.fails(text, codeUnknown)
	}
	u.engine.sources = sources
	u.want("SELECT COUNT(*) FROM t", "2")
}
