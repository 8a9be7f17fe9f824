package rows

import (
	"testing"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/schema"
)

const simple = "p:p c:c r:v"

func TestEndsOfAPartitionCostTheSameAtAnySize(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	f.fill(1, 10)
	f.fill(2, scaled(20_000, 2000))
	for _, reverse := range []bool{false, true} {
		for p := 1; p <= 2; p++ {
			q := f.partition(p)
			q.Reverse = reverse
			if reads := f.readsOf(func() { f.column(q, "c", 10) }); reads > 11 {
				t.Errorf("ten rows of partition %d took %d reads", p, reads)
			}
		}
	}
}

func TestReadsDoNotMeetTombstones(t *testing.T) {
	rows := scaled(1000, 110)
	f := newFixture(t, newTable(simple, nil))
	f.fill(1, rows)
	for c := range rows - 2 {
		m := Mutation{Kind: DeleteRow, Partition: num(1), Clustering: nums(c), Timestamp: 20}
		if c%2 == 0 {
			m.Kind, m.Slice = DeleteRange, Slice{Bound{Values: nums(c)}, Bound{Values: nums(c)}}
		}
		f.write(m)
	}
	f.expect("reads for the rest of a queue", f.readsOf(func() { f.expect("rows", f.column(f.partition(1), "c", 0), []int{rows - 2, rows - 1}) }), 2)
	// The row, the header, the dead row and one range.
	f.expect("reads for a late write", f.readsOf(func() { f.write(f.insert(1, 100, 0, 15)) }), 4)
	f.expect("rows after it", f.count(f.partition(1)), 2)
}

func TestScanSeeksPastWhatItDoesNotWant(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	for p := range 3 {
		f.fill(p, 1000)
	}
	q := whole(f.table)
	visited := 0
	firsts := f.readsOf(func() {
		check(f.Read(f.ctx, &q, func(*Row) (Step, error) { visited++; return NextPartition, nil }))
	})
	q.Slices = []Slice{{Bound{Values: nums(500)}, Bound{Values: nums(501)}}}
	middles := f.readsOf(func() { f.expect("slices", f.column(q, "c", 0), []int{500, 501, 500, 501, 500, 501}) })
	if visited != 3 || firsts > 100 || middles > 200 {
		t.Errorf("%d first rows took %d reads, and the slices %d", visited, firsts, middles)
	}
}

func TestLookupReadsOnlyWhatMatches(t *testing.T) {
	f := newFixture(t, withIndex(newTable(simple, nil), "v", schema.Whole, schema.Readable))
	rows := scaled(maxSortedEntries+10, 1000)
	f.fill(1, rows)
	for _, c := range []struct {
		q               Query
		low, high, rows int
	}{{whole(f.table), 7, 7, 1}, {whole(f.table), 7, 106, 100}, {f.partition(1), 7, 7, 1}} {
		c.q.Lookup = &Lookup{Index: f.table.Indexes[0], Low: num(c.low), High: num(c.high)}
		// An entry and a row for each, and whether the partition has a purge pending.
		f.expect("reads", f.readsOf(func() { f.expect("rows", f.count(c.q), c.rows) }), 2*c.rows+1)
	}
	q := whole(f.table)
	q.Lookup = &Lookup{Index: f.table.Indexes[0], Low: num(0)}
	f.expect("rows of a range, which on the embedded store is too large to sort", f.count(q), rows)
}

func TestSweepReadsOnlyWhatHasANote(t *testing.T) {
	f := newFixture(t, withIndex(newTable(simple, nil), "v", schema.Whole, schema.Readable))
	f.fill(1, 1000)
	sweepAfter := func(seconds int64) int {
		f.second.Add(seconds)
		return f.readsOf(func() { check(f.Sweep(f.ctx)) })
	}
	f.expect("reads for a table with no TTL", sweepAfter(testGrace), 0)

	for c := range scaled(1000, 50) {
		m := f.insert(2, c, c, 10)
		m.TTL = 1000
		f.write(m)
	}
	f.expect("notes", f.keysIn(catalog.SweepSpace), 1)
	f.expect("reads before they expire", sweepAfter(999), 0)
	sweepAfter(400)
	f.expect("rows once they have", f.keysIn(f.table.Rows), 1000)
	f.expect("entries", f.keysIn(f.table.Indexes[0].Space), 1000)

	f.write(f.insert(2, 5, 5, 9))
	f.expect("rows after a write older than the expired one", f.count(f.partition(2)), 0)
	f.expect("reads within the grace", sweepAfter(testGrace/2), 0)
	sweepAfter(testGrace)
	f.expect("tombstones after it", f.keysIn(f.table.Tombstones), 0)
	f.expect("reads when all is done", sweepAfter(testGrace), 0)
}

func TestLongerGraceKeepsTombstones(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	f.write(Mutation{Kind: DeleteRow, Partition: num(1), Clustering: nums(1), Timestamp: 20})
	f.table.Options.GCGrace *= 4
	for _, want := range []int{2, 0} {
		f.second.Add(3 * testGrace)
		check(f.Sweep(f.ctx))
		f.expect("a dead row and its header", f.keysIn(f.table.Tombstones), want)
	}
}

func TestDroppedColumnGivesItsSpaceBack(t *testing.T) {
	f := newFixture(t, newTable(simple, nil))
	update := f.insert(1, 1, 1, 10)
	update.Marker = false
	f.write(update, f.insert(1, 2, 2, 10))
	f.table.Dropped = []schema.DroppedColumn{{ID: f.table.Column("v").ID}}
	f.table.SetColumns(f.table.Columns[:2])
	f.expect("rows that live without it", f.column(f.partition(1), "c", 0), []int{2})

	var batch kv.Batch
	f.ScheduleSweep(&batch, f.table)
	must(f.kv.Commit(f.ctx, &batch))
	f.second.Add(slackSeconds)
	check(f.Sweep(f.ctx))
	f.expect("stored rows", f.keysIn(f.table.Rows), 1)
}
