package cell

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneColumnCostsTheSameInARowOfAnyWidth(t *testing.T) {
	f := newFixture(t)
	f.fill("small", 200)
	f.fill("wide", 5000)
	smallScans, smallPairs := f.costOf(func() { equal(t, "small", f.get("small", "a:00150"), "small/a:00150@1=v") })
	scans, pairs := f.costOf(func() { equal(t, "wide", f.get("wide", "a:04321"), "wide/a:04321@1=v") })
	if scans != smallScans || pairs != smallPairs || scans > 2 {
		t.Errorf("a column of the wide row takes %d scans of %d keys, and of the small one %d of %d", scans, pairs, smallScans, smallPairs)
	}
	_, pairs = f.costOf(func() {
		f.write("wide", put("a:00001", "w", Latest), erase("a:00002", Latest))
		f.write("wide", Change{Kind: DeleteRow, Timestamp: Latest})
	})
	equal(t, "keys read by puts and deletes", pairs, 0)
}

func TestFiltersSeek(t *testing.T) {
	f := newFixture(t)
	f.fill("wide", 3000)
	var rows []Mutation
	for i := range 3000 {
		rows = append(rows, Mutation{Row: fmt.Appendf(nil, "r%04d", i), Changes: []Change{put("b:", "v", 1)}})
	}
	must(t, f.Write(f.ctx, "t", rows))
	wide, narrow := Scan{Start: []byte("wide")}, Scan{Stop: []byte("wide")}
	for _, test := range []struct {
		scan   Scan
		filter string
		cells  int
	}{
		{narrow, "PrefixFilter('r150')", 10},
		{Scan{Reverse: true}, "PrefixFilter('r150')", 10},
		{narrow, "PrefixFilter('r050') OR PrefixFilter('r250')", 20},
		{Scan{Start: []byte("s"), Reverse: true}, "PrefixFilter('r050') OR PrefixFilter('r250')", 20},
		{narrow, "RowFilter(>=, 'binary:r2000') AND PageFilter(5)", 5},
		{narrow, "InclusiveStopFilter('r0003')", 4},
		{wide, "ColumnPrefixFilter('0250')", 10},
		{wide, "MultipleColumnPrefixFilter('0050', '0250')", 20},
		{wide, "ColumnRangeFilter('02000', true, '02010', false)", 10},
		{wide, "ColumnPaginationFilter(5, 5)", 5},
		{wide, "ColumnRangeFilter('02000', false, '', false) AND ColumnPaginationFilter(5, 0)", 5},
		{wide, "FirstKeyOnlyFilter()", 1},
	} {
		var found []string
		scans, pairs := f.costOf(func() { found = f.scan(test.scan, test.filter, Limits{}) })
		if len(found) != test.cells || scans > 5 || pairs > 30+3*remotePatience {
			t.Errorf("%s finds %d cells with %d scans of %d keys", test.filter, len(found), scans, pairs)
		}
	}
}

func TestOldVersionsAreNotWadedThrough(t *testing.T) {
	f := newFixture(t)
	changes := []Change{put("b:y", "next", 1)}
	for i := range 2000 {
		changes = append(changes, put("b:x", "v", int64(i)))
	}
	f.write("r", changes...)
	if _, pairs := f.costOf(func() { equal(t, "row", f.get("r"), "r/b:x@1999=v r/b:y@1=next") }); pairs > 2*remotePatience {
		t.Errorf("it read %d keys", pairs)
	}
}

// The writes are made from within the read, so they would wait for ever if it held anything that they need.
func TestAWideReadHoldsNobodyUpAndSeesOneMoment(t *testing.T) {
	f := newFixture(t)
	f.fill("wide", 1000)
	f.during = func() {
		if f.cost.pairs.Load() == 100 {
			f.write("wide", put("a:00000", "new", 2), put("a:00999", "new", 2))
			_, err := f.Append(f.ctx, "t", []byte("wide"), []Operand{{column("b:"), []byte("new")}})
			must(t, err)
		}
	}
	equal(t, "changes seen by the read", strings.Count(f.get("wide"), "new"), 0)
	equal(t, "changes seen after it", strings.Count(f.get("wide"), "new"), 3)
}
