package catalog

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
)

// onTwoNodes runs a test with a catalog on each, and the second's node.
func onTwoNodes(t *testing.T, test func(t *testing.T, a, b fixture, second *clustertest.Node)) {
	synctest.Test(t, func(t *testing.T) {
		store := clustertest.Store(t)
		first, second := clustertest.Join(t, store), clustertest.Join(t, store)
		test(t, open(t, first.Node, "m"), open(t, second.Node, "m"), second)
	})
}

func TestEveryNodeHasAChangeWhenItReturns(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b fixture, _ *clustertest.Node) {
		var heard []Name
		b.Listen(Listener[table]{After: func(names []Name) { heard = append(heard, names...) }})
		space := a.create(users)
		if entry := b.Get(users); entry == nil || entry.Value[0] != space || !slices.Equal(heard, []Name{users}) {
			t.Fatalf("the other node has %v, and heard of %v", entry, heard)
		}
		for i := range 6 {
			[]fixture{a, b}[i%2].edit(func(e *Edit[table]) {
				old, _ := e.Get(users)
				e.Put(users, append(slices.Clone(old), kv.Space(1000+i)))
			})
		}
		if len(a.Get(users).Value) != 7 {
			t.Fatalf("a change was lost: %v", a.Get(users).Value)
		}
		b.edit(func(e *Edit[table]) { e.Delete(users) })
		if a.Get(users) != nil || a.survives(space) {
			t.Fatal("a dropped definition or its key is still there")
		}
	})
}

func TestALeaseOnAnotherNodeHoldsBackStepsAndReclaiming(t *testing.T) {
	for _, holder := range []int{0, 1} { // one of them also runs the collector
		t.Run(fmt.Sprint(holder), func(t *testing.T) {
			onTwoNodes(t, func(t *testing.T, a, b fixture, _ *clustertest.Node) {
				if holder == 0 {
					a, b = b, a
				}
				space := a.create(users)
				lease := b.Lease(users)
				a.edit(func(e *Edit[table]) { e.Delete(users) })
				waited := make(chan error, 1)
				go func() { waited <- a.AwaitOlder(a.ctx, users) }()
				if !a.survives(space) || len(waited) > 0 {
					t.Fatal("a leased version was passed over")
				}
				lease.Release()
				if check(<-waited); a.survives(space) {
					t.Fatal("the space was not reclaimed")
				}
			})
		})
	}
}

func TestACutOffNodeCannotWriteFromAnOldDefinition(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b fixture, second *clustertest.Node) {
		space := a.create(users)
		lease := b.Lease(users)
		second.Cut(true)
		began := time.Now()
		a.edit(func(e *Edit[table]) { e.Delete(users) })
		a.create(orders)
		if check(a.AwaitOlder(a.ctx, users)); time.Since(began) < kv.CommitLimit {
			t.Fatal("a step did not wait for the last commits of a silent node")
		}

		second.Cut(false)
		time.Sleep(time.Minute)
		write := &kv.Batch{Writes: []kv.Write{{Key: kv.Key{Space: space}}}}
		if _, err := b.store.Commit(b.ctx, write); !errors.Is(err, cluster.ErrNoLease) {
			t.Fatalf("a write from the old definition gives %v", err)
		}
		lease.Release()
		if b.create(odd); b.Get(users) != nil || b.Get(orders) == nil || a.Get(odd) == nil {
			t.Fatal("the node did not catch up")
		}
	})
}

func TestAChangeThatPanicsHoldsUpNoOther(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b fixture, _ *clustertest.Node) {
		err := contain.Panic(func() error {
			a.edit(func(*Edit[table]) { panic("a bug") })
			return nil
		})
		if err == nil || !a.changing.TryLock() {
			t.Fatalf("after %v, the catalog is still locked", err)
		}
		a.changing.Unlock()
		b.create(users)
		a.create(orders)
		if a.Get(users) == nil || b.Get(orders) == nil {
			t.Error("a later change is missing")
		}
	})
}
