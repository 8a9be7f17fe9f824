package cell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func newFaultyFixture(t *testing.T) (*fixture, *storetest.Faulty) {
	f, faulty := new(fixture), new(storetest.Faulty)
	f.open(t, storetest.Wrapped(t, func(store kv.Store) kv.Store { faulty.Store = store; return faulty }))
	must(t, f.CreateTable(f.ctx, "t", testSchema))
	return f, faulty
}

// sweepPage runs the next page of a sweep.
func (f *fixture) sweepPage(s *sweep) {
	held, err := f.lease(f.ctx, "t")
	must(f.t, err)
	defer held.Release()
	_, err = s.cells(f.ctx, held)
	must(f.t, err)
}

func (f *fixture) newSweep() *sweep {
	return &sweep{engine: f.Engine, madeBy: Latest, rest: kv.Whole(f.table().cells)}
}

func TestATableHasOneSweepAtATime(t *testing.T) {
	f, faulty := newFaultyFixture(t)
	f.write("r", erase("a", 5))
	var second error
	faulty.Next(func(commit func() error) error {
		second = f.sweep(f.ctx, f.table(), false, 0, 0)
		return commit()
	})
	must(t, f.sweep(f.ctx, f.table(), true, 0, 0))
	fails(t, second, cluster.ErrLocked)
}

func TestASweepSparesAPutThatShowsSinceItsLastPage(t *testing.T) {
	for name, reveal := range map[string]func(*fixture){
		"b": func(f *fixture) { f.write("r", Change{Kind: DeleteVersion, Column: column("b:q"), Timestamp: 7}) },
		"a": func(f *fixture) { must(t, f.Compact(f.ctx, "t", true)) },
	} {
		f, last := newFixture(t), put("b:q", "new", 7)
		if name == "a" {
			last = erase("a:q", 7)
		}
		f.fill("first", sweepPageKeys-1)
		f.write("r", last)
		s := f.newSweep()
		s.madeBy = 0
		f.sweepPage(s)
		reveal(f)
		f.write("r", put(name+":q", "old", 5))
		f.sweepPage(s)
		equal(t, "the row", f.get("r"), "r/"+name+":q@5=old")
	}
}

func TestASweepGetsThroughAColumnOfManyPages(t *testing.T) {
	f := newFixture(t)
	var changes []Change
	for i := range int64(2*sweepPageKeys + 100) {
		changes = append(changes, put("a:q", "v", i))
	}
	f.write("r", changes...)
	must(t, f.Compact(f.ctx, "t", false))
	equal(t, "keys", f.storedKeys(), 3)
}

func TestAnExpiredMarkerOutlastsWhatItMasks(t *testing.T) {
	f := newFixture(t)
	f.fill("first", sweepPageKeys-1)
	f.write("r", put("ttl:q", "deleted", Latest))
	f.write("r", erase("ttl", Latest))
	f.advance(2 * time.Minute)
	f.sweepPage(f.newSweep()) // and then the node stops
	must(t, f.AlterTable(f.ctx, "t", func(s Schema) Schema {
		s.Families = slices.Clone(s.Families)
		s.Families[2].TTL = 0
		return s
	}))
	equal(t, "the row once its TTL is lifted", f.get("r"), "")
}

func TestACompactionKeepsTheSweepThatADeleteCalledFor(t *testing.T) {
	f, faulty := newFaultyFixture(t)
	must(t, f.AlterTable(f.ctx, "t", func(s Schema) Schema { return Schema{Families: s.Families[:2]} }))
	f.write("r", put("b:q", "old", 1), put("b:q", "new", 2))
	faulty.Next(func(commit func() error) error {
		f.write("r", erase("b", Latest))
		return errors.Join(f.upkeep(f.ctx, 0), commit())
	})
	must(t, f.Compact(f.ctx, "t", true))
	f.advance(markerGrace)
	must(t, f.upkeep(f.ctx, 0))
	equal(t, "keys", f.storedKeys(), 0)
}

func TestADeleteKeepsItsHourUnderAnOlderDelete(t *testing.T) {
	f := newFixture(t)
	f.write("r", erase("a", 9))
	f.advance(markerGrace)
	f.write("r", erase("a:q", 7))
	must(t, f.Compact(f.ctx, "t", false))
	f.write("r", put("a:q", "v", 5))
	equal(t, "a put under the delete", f.get("r"), "")
}

func TestASweepThatPanicsKeepsNoLease(t *testing.T) {
	f, faulty := newFaultyFixture(t)
	f.write("r", erase("a", 5))
	faulty.Next(func(func() error) error { panic("a bug") })
	if err := f.Compact(f.ctx, "t", true); !strings.Contains(fmt.Sprint(err), "a bug") {
		t.Fatalf("the compaction gave %v", err)
	}
	held, err := f.lease(f.ctx, "t")
	must(t, err)
	held.Release()
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	must(t, f.SetEnabled(ctx, "t", false))
	must(t, f.catalog.AwaitOlder(ctx, held.Name))
}
