package table

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

const createView = "CREATE MATERIALIZED VIEW by_view AS SELECT * FROM t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)"

func twoNodes(t *testing.T) (a, b *fixture) {
	t.Parallel()
	nodes := newNodes(t, storetest.Shared(t), 2)
	return nodes[0], nodes[1]
}

// together runs work on both nodes at once.
func together(a, b *fixture, work func(f *fixture, node int)) {
	var group sync.WaitGroup
	group.Go(func() { work(a, 0) })
	group.Go(func() { work(b, 1) })
	group.Wait()
}

func TestEveryNodeHearsOfSchemaChanges(t *testing.T) {
	a, b := twoNodes(t)
	var mu sync.Mutex
	var heard [2][]string
	for i, f := range []*fixture{a, b} {
		defer f.Subscribe(func(c stmt.Change) {
			mu.Lock()
			defer mu.Unlock()
			heard[i] = append(heard[i], fmt.Sprint(c))
		})()
	}
	for i, text := range []string{
		"CREATE TYPE u (n int)", "CREATE TABLE t (k int PRIMARY KEY, v int, w frozen<u>)", "ALTER TYPE u ADD m int", "TRUNCATE t",
		"CREATE INDEX i ON t (v)", createView, "ALTER TABLE t ADD x int", "DROP INDEX i", "DROP MATERIALIZED VIEW by_view",
		"DROP TABLE t", "DROP TYPE u", "ALTER KEYSPACE ks WITH durable_writes = false", "DROP KEYSPACE ks", createKeyspace,
	} {
		[]*fixture{a, b}[i%2].run(text)
		must(t, errors.Join(a.AwaitBuilds(a.ctx), b.AwaitBuilds(b.ctx)))
		if a.Schema().Version() != b.Schema().Version() {
			t.Errorf("the versions differ after %s", text)
		}
		mu.Lock()
		slices.Sort(heard[0])
		slices.Sort(heard[1])
		if !slices.Equal(heard[0], heard[1]) || (len(heard[0]) == 0) != (text == "TRUNCATE t") {
			t.Errorf("after %s, the nodes announce %q and %q", text, heard[0], heard[1])
		}
		heard = [2][]string{}
		mu.Unlock()
	}
}

func TestPreparedFollowsAnotherNodesChanges(t *testing.T) {
	a, b := twoNodes(t)
	a.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
	insert, all := b.prepare("ks", "INSERT INTO t (k, v) VALUES (?, ?)"), b.prepare("ks", "SELECT * FROM t")
	for k := range int32(2) {
		a.run("TRUNCATE t")
		_, err := b.execute(insert, k, 5)
		must(t, err)
	}
	a.expect("SELECT * FROM t", "1 | 5")
	a.run("ALTER TABLE t ADD w int")
	_, err := b.execute(all)
	expectCode(t, err, cqlerr.CodeUnprepared)
	a.run("DROP TABLE t")
	_, err = b.execute(insert, 1, 2)
	expectCode(t, err, cqlerr.CodeUnprepared)
}

func TestSchemaChangesOnTwoNodesAreSerial(t *testing.T) {
	a, b := twoNodes(t)
	var created atomic.Int64
	together(a, b, func(f *fixture, node int) {
		if _, err := f.query("CREATE TABLE t (k int PRIMARY KEY)", 0); err == nil {
			created.Add(1)
		} else {
			expectCode(t, err, cqlerr.CodeAlreadyExists)
		}
		for i := range 3 {
			f.run(fmt.Sprintf("ALTER TABLE t ADD c%d%d int", node, i))
		}
	})
	if created.Load() != 1 {
		t.Errorf("the table was created %d times", created.Load())
	}
	a.run("INSERT INTO t (k, c00, c01, c02, c10, c11, c12) VALUES (0, 1, 2, 3, 4, 5, 6)")
	b.expect("SELECT * FROM t", "0 | 1 | 2 | 3 | 4 | 5 | 6")
}

func TestWritesHoldAcrossNodesWhoseClocksDiffer(t *testing.T) {
	const rounds = 20
	a, b := twoNodes(t)
	b.elapsed.Store(int64(-2 * time.Second))
	a.run("CREATE TABLE counts (k int PRIMARY KEY, n counter)")
	a.run("CREATE TABLE t (k int PRIMARY KEY, v int, list list<int>)")
	a.run("INSERT INTO t (k, v) VALUES (0, 0)")
	var wins atomic.Int64
	together(a, b, func(f *fixture, node int) {
		for i := range rounds {
			f.run("BEGIN COUNTER BATCH UPDATE counts SET n = n + 1 WHERE k = 0; UPDATE counts SET n = n - 1 WHERE k = 3; APPLY BATCH")
			f.run(fmt.Sprintf("UPDATE t SET list = list + [%d] WHERE k = 1", node))
			if f.run(fmt.Sprintf("UPDATE t SET v = %d WHERE k = 0 IF v = %d", i+1, i))[0] == "true" {
				wins.Add(1)
			}
		}
	})
	b.expect("SELECT n FROM counts WHERE k IN (0, 3)", fmt.Sprint(2*rounds), fmt.Sprint(-2*rounds))
	b.expect("SELECT collection_count(list) FROM t WHERE k = 1", fmt.Sprint(2*rounds))
	b.expect("SELECT v FROM t WHERE k = 0", fmt.Sprint(rounds))
	if wins.Load() != rounds {
		t.Errorf("%d steps were won %d times", rounds, wins.Load())
	}
}

// The fixture's final check holds the index and the view to the table.
func TestBuildsBesideAnotherNodesWrites(t *testing.T) {
	a, b := twoNodes(t)
	a.run("CREATE TABLE t (k int, c int, v int, PRIMARY KEY (k, c))")
	var built atomic.Bool
	together(a, b, func(f *fixture, node int) {
		if node == 0 {
			defer built.Store(true)
			f.run("CREATE INDEX ON t (v)")
			f.run("CREATE MATERIALIZED VIEW by_view AS SELECT * FROM t WHERE k IS NOT NULL AND c IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k, c)")
			must(t, f.AwaitBuilds(f.ctx))
			return
		}
		for n := 0; !built.Load(); n++ {
			f.run(fmt.Sprintf("UPDATE t SET v = %d WHERE k = %d AND c = %d", n%3, n%7, n%50))
			if n%20 == 0 {
				f.run(fmt.Sprintf("DELETE FROM t WHERE k = %d AND c > 30", n%7))
			}
		}
	})
	a.expect("SELECT count(*) FROM by_view", b.run("SELECT count(*) FROM t")...)
	b.expect("SELECT count(*) FROM t WHERE v = 1", a.run("SELECT count(*) FROM by_view WHERE v = 1")...)
}

// observed is one node's link to a store, on which a test sees each commit first.
type observed struct {
	kv.Store
	see  *atomic.Pointer[func(node int, batch *kv.Batch) error]
	node int
}

func (o observed) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if see := o.see.Load(); see != nil {
		if err := (*see)(o.node, batch); err != nil {
			return 0, err
		}
	}
	return o.Store.Commit(ctx, batch)
}

// withVirtualTime is for tests that wait for leases to run out.
func withVirtualTime(t *testing.T, test func(nodes []*fixture, observe func(func(node int, batch *kv.Batch) error))) {
	synctest.Test(t, func(t *testing.T) {
		link := observed{clustertest.Store(t), new(atomic.Pointer[func(int, *kv.Batch) error]), -1}
		nodes := newNodes(t, func() kv.Store { link.node++; return link }, 2)
		test(nodes, func(see func(int, *kv.Batch) error) { link.see.Store(&see) })
	})
}

func writesTo(batch *kv.Batch, space kv.Space) bool {
	return slices.ContainsFunc(batch.Writes, func(w kv.Write) bool { return w.Key.Space == space })
}

func (f *fixture) die() {
	f.member.Cut(true)
	f.close()
}

func TestBuildIsTakenOver(t *testing.T) {
	withVirtualTime(t, func(nodes []*fixture, observe func(func(int, *kv.Batch) error)) {
		nodes[0].run("CREATE TABLE t (k int PRIMARY KEY, v int)")
		nodes[0].run("INSERT INTO t (k, v) VALUES (1, 2)")
		builder, dead := make(chan int, 2), make(chan struct{})
		observe(func(node int, batch *kv.Batch) error {
			if len(batch.Writes) == 0 || batch.Writes[0].Key.Space < kv.FirstDataSpace {
				return nil
			}
			select {
			case <-dead:
				return nil
			case builder <- node:
			}
			<-dead
			return kv.ErrRetryable
		})
		nodes[0].run(createView)
		time.Sleep(time.Minute)
		if len(builder) != 1 {
			t.Errorf("%d nodes are building", len(builder))
		}
		victim := <-builder
		nodes[victim].member.Cut(true)
		observe(func(int, *kv.Batch) error { return nil })
		close(dead)
		nodes[victim].close()
		survivor := nodes[1-victim]
		must(t, survivor.AwaitBuilds(survivor.ctx))
		survivor.expect("SELECT k FROM by_view WHERE v = 2", "1")
	})
}

func TestSweepIsTakenOver(t *testing.T) {
	withVirtualTime(t, func(nodes []*fixture, observe func(func(int, *kv.Batch) error)) {
		nodes[0].run("CREATE TABLE t (k int PRIMARY KEY) WITH default_time_to_live = 10")
		var sweeps [2]atomic.Int64
		expire := func(writer *fixture) {
			observe(func(int, *kv.Batch) error { return nil })
			writer.run("INSERT INTO t (k) VALUES (1)")
			observe(func(node int, batch *kv.Batch) error {
				if writesTo(batch, catalog.SweepSpace) {
					sweeps[node].Add(1)
				}
				return nil
			})
			for _, f := range nodes {
				f.elapsed.Add(int64(time.Hour))
			}
			time.Sleep(90 * time.Second)
			for range writer.store.Scan(writer.ctx, kv.Whole(writer.Schema().Keyspaces["ks"].Tables["t"].Rows)) {
				t.Error("an expired row is still stored")
			}
		}
		expire(nodes[1])
		leader := min(1, sweeps[1].Load())
		if sweeps[leader].Load() == 0 || sweeps[1-leader].Load() > 0 {
			t.Errorf("the nodes made %d and %d commits to sweep", sweeps[0].Load(), sweeps[1].Load())
		}
		nodes[leader].die()
		expire(nodes[1-leader])
	})
}

func TestNodeThatIsCutOffServesNoOldSchema(t *testing.T) {
	withVirtualTime(t, func(nodes []*fixture, _ func(func(int, *kv.Batch) error)) {
		a, b := nodes[0], nodes[1]
		a.run("CREATE TABLE t (k int PRIMARY KEY)")
		a.run("INSERT INTO t (k) VALUES (1)")
		b.member.Cut(true)
		a.run("TRUNCATE t")
		a.run("CREATE TABLE other (k int PRIMARY KEY)")
		for _, text := range []string{"SELECT * FROM t WHERE k = 1", "SELECT * FROM t", "INSERT INTO t (k) VALUES (2)", "SELECT * FROM other", "DROP TABLE t"} {
			if lines, err := b.query(text, 0); !errors.Is(err, kv.ErrRetryable) {
				t.Errorf("%s gives %q, %v", text, lines, err)
			}
		}
		b.member.Cut(false)
		time.Sleep(time.Second)
		b.expect("SELECT * FROM t")
		b.expect("SELECT * FROM other")
	})
}

// Were it acknowledged sooner, a read on the node that lags would miss it.
func TestWriteUnderANewDefinitionWaitsForEveryNode(t *testing.T) {
	withVirtualTime(t, func(nodes []*fixture, _ func(func(int, *kv.Batch) error)) {
		a, b := nodes[0], nodes[1]
		a.run("CREATE TABLE t (k int PRIMARY KEY)")
		b.member.Hold()
		var finished atomic.Int64
		var group sync.WaitGroup
		for _, text := range []string{"TRUNCATE t", "INSERT INTO t (k) VALUES (1)"} {
			group.Go(func() {
				a.run(text)
				finished.Add(1)
			})
			time.Sleep(time.Second)
		}
		if finished.Load() > 0 {
			t.Error("a statement ended before the other node had confirmed the change")
		}
		b.member.Resume()
		group.Wait()
		b.expect("SELECT * FROM t", "1")
	})
}

func TestBuildWaitsForACommitThatLandsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &storetest.Faulty{Store: clustertest.Store(t)}
		nodes := newNodes(t, func() kv.Store { return link }, 2)
		a, b := nodes[0], nodes[1]
		a.run("CREATE TABLE t (k int PRIMARY KEY, v int)")
		var land func() error
		link.Next(func(commit func() error) error {
			land = commit
			return kv.ErrUnknownOutcome
		})
		if _, err := b.query("INSERT INTO t (k, v) VALUES (1, 2)", 0); !errors.Is(err, kv.ErrUnknownOutcome) {
			t.Fatalf("the write gives %v", err)
		}
		a.run(createView)
		time.Sleep(kv.CommitLimit)
		must(t, land())
		must(t, a.AwaitBuilds(a.ctx))
		a.expect("SELECT k FROM by_view WHERE v = 2", "1")
	})
}

func TestPeers(t *testing.T) {
	newEmbedded(t).expect("SELECT tokens FROM system.local", `["0"]`)
	withVirtualTime(t, func(nodes []*fixture, _ func(func(int, *kv.Batch) error)) {
		a, b := nodes[0], nodes[1]
		advertise := func(f *fixture, address string) {
			f.SetAddress(netip.MustParseAddrPort(address))
			f.member.Advertise(map[string]string{Protocol: address})
			time.Sleep(time.Second)
		}
		advertise(a, "127.0.0.1:9042")
		advertise(b, "127.0.0.2:9043")
		const identity = "SELECT host_id, tokens, schema_version, data_center, rack, release_version FROM system."
		local := b.run(identity + "local")
		listed := func() {
			a.expect("SELECT peer, native_address, native_port FROM system.peers_v2", `"127.0.0.2" | "127.0.0.2" | 9043`)
			a.expect(identity+"peers_v2", local...)
			a.expect(identity+"peers", local...)
			b.expect("SELECT rpc_address FROM system.peers", `"127.0.0.1"`)
		}
		listed()
		for word := range strings.FieldsSeq(a.run("SELECT host_id, tokens FROM system.local")[0]) {
			if word != "|" && strings.Contains(local[0], word) {
				t.Errorf("both nodes have %s", word)
			}
		}
		b.die()
		b.open()
		advertise(b, "127.0.0.2:9043")
		listed()
		b.die()
		time.Sleep(15 * time.Second)
		a.expect("SELECT * FROM system.peers_v2")
	})
}
