package rows

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/model/table/schema"
)

// crashDuring fills a table, and returns it as a crash just before the nth commit of work leaves it.
func crashDuring(t *testing.T, table *schema.Table, rows, n int, work func(*fixture)) *fixture {
	disk := vfs.NewCrashableMem()
	f := openFixture(t, table, pebblekv.Options{FS: disk})
	f.fill(1, rows)
	var after *fixture
	f.kv.atCommit(n, func(*kv.Batch) error {
		check(f.kv.Sync(f.ctx))
		after = openFixture(t, f.table, pebblekv.Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})})
		return nil
	})
	work(f)
	return after
}

func TestLargeDeleteIsWholeAfterACrash(t *testing.T) {
	const rows = 3*pageRows + 10
	table := withView(withIndex(newTable(simple, nil), "v", schema.Whole, schema.Readable), "p:v c:p c:c", schema.Readable)
	for n := 2; n <= 5; n++ {
		t.Run(fmt.Sprint("commit ", n), func(t *testing.T) {
			f := crashDuring(t, table, rows, n, func(f *fixture) {
				f.write(Mutation{Kind: DeleteRange, Partition: num(1), Slice: Slice{Start: Bound{Values: nums(2)}}, Timestamp: 20})
			})
			f.verify()
			f.write(f.insert(1, rows-1, 0, 15), f.insert(1, rows-2, 0, 25))
			f.expect("rows before the purge", f.column(f.partition(1), "c", 0), []int{0, 1, rows - 2})
			check(f.Sweep(f.ctx))
			f.expect("stored rows after it", f.keysIn(table.Rows), 3)
			f.expect("rows of the view", f.count(whole(table.Views[0])), 3)
			f.expect("notes", f.keysIn(catalog.PurgeSpace), 0)
		})
	}
}

func TestVeryLargeDeleteIsLeftToTheBackground(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	f.fill(1, promptPurgePages*pageRows+100)
	f.write(Mutation{Kind: DeletePartition, Partition: num(1), Timestamp: 20})
	f.expect("rows", f.count(f.partition(1)), 0)
	f.expect("stored rows, and the pending range", f.keysIn(f.table.Rows), 101)
	f.expect("calls on the background", len(f.wake), 1)
	check(f.Sweep(f.ctx))
	f.expect("stored rows afterwards", f.keysIn(f.table.Rows), 0)
}

func TestBuildGoesOnAfterACrash(t *testing.T) {
	const rest = 3 * pageRows
	f := crashDuring(t, newTable(simple, nil), checkpointRows+rest, checkpointRows/pageRows+3, func(f *fixture) {
		f.table = withIndex(f.table, "v", schema.Whole, schema.DeleteOnly)
		check(f.Build(f.ctx, "k", "t"))
	})
	f.expect("reads", f.readsOf(func() { check(f.Build(f.ctx, "k", "t")) }), rest+1)
	f.expect("state", f.table.Indexes[0].State, schema.Readable)
	f.expect("checkpoints", f.keysIn(catalog.BuildSpace), 0)
}

func TestCheckFindsDrift(t *testing.T) {
	f := newFixture(t, withView(withIndex(newTable(simple, nil), "v", schema.Whole, schema.Readable), "p:v c:p c:c", schema.Readable))
	f.fill(1, 3)
	for _, space := range []kv.Space{f.table.Rows, f.table.Indexes[0].Space, f.table.Views[0].Rows} {
		pair := f.firstPage(space)[0]
		must(f.kv.Commit(f.ctx, &kv.Batch{Writes: []kv.Write{{Key: pair.Key, Delete: true}}}))
		f.expect("a missing key is found", f.Check(f.ctx, f.table) != nil, true)
		must(f.kv.Commit(f.ctx, &kv.Batch{Writes: []kv.Write{{Key: pair.Key, Value: pair.Value}}}))
	}
}

func TestASweepThatPanicsKeepsNoLease(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	f.fill(1, promptPurgePages*pageRows+100)
	f.write(Mutation{Kind: DeletePartition, Partition: num(1), Timestamp: 20})
	f.kv.atCommit(1, func(*kv.Batch) error { panic("a bug") })
	if err := contain.Panic(func() error { return f.Sweep(f.ctx) }); err == nil || !f.leases.TryLock() {
		t.Fatalf("after %v, the table is still leased", err)
	}
	f.leases.Unlock()
	check(f.Sweep(f.ctx))
	f.expect("stored rows after the next", f.keysIn(f.table.Rows), 0)
}
