package cell

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func twoNodes(t *testing.T) (a, b *fixture) {
	connect := storetest.Shared(t)
	a, b = new(fixture), new(fixture)
	for _, f := range []*fixture{a, b} {
		f.open(t, clustertest.Join(t, countingStore{connect(), &f.cost, &f.during}).Node)
	}
	must(t, a.CreateTable(a.ctx, "t", testSchema))
	return a, b
}

func TestCountersAndRowsHoldAcrossNodes(t *testing.T) {
	a, b := twoNodes(t)
	b.clock.Add(-3000) // its clock is behind
	const writers, rounds = 4, 15
	var running sync.WaitGroup
	for i := range writers {
		f := []*fixture{a, b}[i%2]
		running.Go(func() {
			for range rounds {
				puts, err := f.Increment(f.ctx, "t", []byte("r"), []Operand{{column("a:n"), Counter(1)}, {column("b:n"), Counter(1)}})
				result := new(Result)
				if err == nil {
					err = f.Get(f.ctx, "t", [][]byte{[]byte("r")}, &Query{}, result)
				}
				if err != nil || string(puts[0].Value) != string(puts[1].Value) || string(result.Row(0).Cell(0).Value) != string(result.Row(0).Cell(1).Value) {
					t.Errorf("the counters differ: %v, %q", err, show(result))
				}
			}
		})
	}
	running.Go(func() { equal(t, "a sweep beside them", b.sweep(b.ctx, b.table(), true, 0, 0), nil) })
	running.Wait()
	_, count, _ := strings.Cut(b.get("r", "b:n"), "=")
	equal(t, "the count", count, string(Counter(writers*rounds)))
}

func TestABlindWriteOnAnotherNodeFailsAnUpdate(t *testing.T) {
	a, b := twoNodes(t)
	for i, alsoSweeps := range []bool{false, true} {
		row := fmt.Sprint("r", i)
		a.write(row, put("b:owner", "nobody", 1))
		a.during = func() {
			a.during = nil
			if b.write(row, put("b:owner", "b", 2)); alsoSweeps {
				must(t, b.sweep(b.ctx, b.table(), true, 0, 0))
			}
		}
		m := Mutation{Row: []byte(row), Changes: []Change{put("b:owner", "a", Latest)}}
		matched, err := a.CheckAndWrite(a.ctx, "t", column("b:owner"), []byte("nobody"), m)
		must(t, err)
		equal(t, "it matched", matched, false)
		equal(t, "the row", a.get(row), row+"/b:owner@2=b")
	}
	must(t, a.sweep(a.ctx, a.table(), true, 0, 0))
	for pair := range a.store.Scan(a.ctx, kv.Whole(a.table().guards)) {
		equal(t, "a guard that is left", string(pair.Key.Bytes), "")
	}
}

func TestACounterOutlivesADeleteFromAFasterClock(t *testing.T) {
	a, b := twoNodes(t)
	b.clock.Add(400)
	b.write("r", erase("b", Latest))
	_, err := a.Increment(a.ctx, "t", []byte("r"), []Operand{{column("b:n"), Counter(1)}})
	must(t, err)
	equal(t, "the counter", a.get("r"), "r/b:n@401="+string(Counter(1)))
}

func TestASchemaChangeIsInForceOnEveryNode(t *testing.T) {
	a, b := twoNodes(t)
	b.write("r", put("a:q", "v", 1))
	must(t, a.SetEnabled(a.ctx, "t", false))
	fails(t, b.Write(b.ctx, "t", nil), ErrDisabled)
	fails(t, b.CreateTable(b.ctx, "t", testSchema), ErrTableExists)
	must(t, b.SetEnabled(b.ctx, "t", true))
	equal(t, "the row", a.get("r"), "r/a:q@1=v")
}
