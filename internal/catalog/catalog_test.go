package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/courtesy"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// A definition in these tests is just its spaces.
type table []kv.Space

type tableCodec struct{}

func (tableCodec) Encode(t table) []byte     { return must(json.Marshal(t)) }
func (tableCodec) Spaces(t table) []kv.Space { return t }

func (tableCodec) Decode(_ Name, data []byte) (t table, err error) {
	return t, json.Unmarshal(data, &t)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func openStore(t *testing.T, disk vfs.FS) kv.Store {
	store := must(pebblekv.Open(pebblekv.Options{FS: disk}))
	t.Cleanup(func() { check(store.Close()) })
	return store
}

type fixture struct {
	*Catalog[table]
	ctx context.Context
}

func open(t *testing.T, store kv.Store, model string) fixture {
	c := must(Open[table](t.Context(), store, model, tableCodec{}, nil))
	t.Cleanup(c.Close)
	return fixture{c, t.Context()}
}

func (f fixture) edit(change func(*Edit[table])) {
	must(f.Change(f.ctx, func(e *Edit[table]) error {
		change(e)
		return nil
	}))
}

// filledSpace returns a new space that holds a key.
func (f fixture) filledSpace() kv.Space {
	space := must(f.NewSpace(f.ctx))
	must(f.store.Commit(f.ctx, &kv.Batch{Writes: []kv.Write{{Key: kv.Key{Space: space}}}}))
	return space
}

func (f fixture) create(name Name) kv.Space {
	space := f.filledSpace()
	f.edit(func(e *Edit[table]) { e.Put(name, table{space}) })
	return space
}

// survives reports whether a space still has its key once the collector has had time to run.
func (f fixture) survives(space kv.Space) bool {
	time.Sleep(10 * collectPause)
	return must(f.store.Get(f.ctx, kv.Key{Space: space})).Exists()
}

var users, orders, odd = Name{"shop", "users"}, Name{"shop", "orders"}, Name{"a\x00", ""}

func TestDefinitionsPersistByModel(t *testing.T) {
	store := openStore(t, nil)
	first := open(t, store, "one")
	space := first.create(users)
	first.create(orders)
	first.create(odd)
	open(t, store, "on").create(Name{"other", "model"})

	for _, f := range []fixture{first, open(t, store, "one")} {
		if got := f.Databases(); !slices.Equal(got, []string{odd.Database, "shop"}) {
			t.Errorf("databases %q", got)
		}
		if got := f.List("shop"); len(got) != 2 || got[0].Name != orders || got[1].Value[0] != space {
			t.Errorf("list %v", got)
		}
		if f.Get(odd) == nil || f.Get(Name{"shop", "none"}) != nil || f.Lease(Name{}) != nil {
			t.Error("a lookup is wrong")
		}
	}
	if n := testing.AllocsPerRun(10, func() { first.Lease(first.Get(users).Name).Release() }); n > 0 {
		t.Errorf("Get and Lease allocate %v times", n)
	}
}

func TestFailedChangeLeavesNothing(t *testing.T) {
	store := openStore(t, nil)
	f, stale := open(t, store, "m"), open(t, store, "m")
	f.create(users)
	refused := errors.New("refused")
	_, err := f.Change(f.ctx, func(e *Edit[table]) error {
		e.Delete(users)
		e.Put(orders, nil)
		if _, found := e.Get(users); found || !slices.Equal(e.List("shop"), []Name{orders}) {
			t.Error("an edit does not see itself")
		}
		return refused
	})
	if !errors.Is(err, refused) || f.Get(users) == nil || f.Get(orders) != nil {
		t.Errorf("after %v the catalog has %v", err, f.List("shop"))
	}
	_, err = stale.Change(f.ctx, func(e *Edit[table]) error {
		e.Put(users, nil)
		return nil
	})
	if !errors.Is(err, kv.ErrConflict) {
		t.Errorf("overwriting an unseen definition gives %v", err)
	}
}

func TestLeaseHoldsBackChangesAndGarbage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, openStore(t, nil), "m")
		space := f.create(users)
		lease := f.Lease(users)
		f.edit(func(e *Edit[table]) {
			e.Delete(users)
			e.Put(orders, lease.Value)
		})
		current := f.Lease(orders)
		check(f.AwaitOlder(f.ctx, orders))
		current.Release()
		f.edit(func(e *Edit[table]) { e.Delete(orders) })

		brief, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		if f.AwaitOlder(brief, users) == nil || !f.survives(space) {
			t.Fatal("a lease under the earlier name holds nothing back")
		}
		time.AfterFunc(time.Second, lease.Release)
		check(f.AwaitOlder(f.ctx, users))
		if f.survives(space) || len(f.Databases()) > 0 || len(f.unleasedGarbage()) > 0 {
			t.Error("a dropped definition left something behind")
		}
	})
}

func TestAScanDoesNotRestWhileAChangeWaitsForItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows, rowTime = 1000, 10 * time.Microsecond
		f := open(t, openStore(t, nil), "m")
		f.create(users)
		lease := f.Lease(users)
		f.create(users)
		go func() {
			defer lease.Release()
			var scan courtesy.Scan
			defer scan.End()
			for range rows {
				time.Sleep(rowTime)
				scan.Step(courtesy.Allow(f.ctx))
				courtesy.Served()
			}
		}()
		began := time.Now()
		if check(f.AwaitOlder(f.ctx, users)); time.Since(began) > rows*rowTime {
			t.Errorf("the change waited %v for %v of work", time.Since(began), rows*rowTime)
		}
	})
}

func TestMovedSpaceIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, openStore(t, nil), "m")
		moved, replaced := f.create(users), f.create(orders)
		f.edit(func(e *Edit[table]) {
			e.Delete(users)
			e.Put(orders, table{moved})
		})
		if !f.survives(moved) || f.survives(replaced) {
			t.Error("a rename over another definition reclaimed the wrong spaces")
		}
	})
}

func TestCrashResumesReclaimingAndReusesNoSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		f := open(t, openStore(t, disk), "m")
		dropped := f.create(users)
		defer f.Lease(users).Release()
		f.edit(func(e *Edit[table]) { e.Delete(users) })
		check(f.store.Sync(f.ctx))
		used := map[kv.Space]bool{dropped: true}
		for range spacesPerBlock + 1 {
			used[must(f.NewSpace(f.ctx))] = true
		}

		store := openStore(t, disk.CrashClone(vfs.CrashCloneCfg{}))
		other := open(t, store, "other")
		stray := other.filledSpace()
		if used[stray] || len(used) != spacesPerBlock+2 {
			t.Error("a space was handed out twice")
		}
		if orphans := must(other.Orphans(f.ctx)); !slices.Equal(orphans, []kv.Space{stray}) {
			t.Errorf("orphans %v, want %d alone", orphans, stray)
		}
		if open(t, store, "m").survives(dropped) {
			t.Error("the drop was forgotten")
		}
	})
}

// buggy is a store whose first Reclaim panics.
type buggy struct {
	kv.Store
	panicked atomic.Bool
}

func (b *buggy) Reclaim(ctx context.Context, span kv.Span) error {
	if !b.panicked.Swap(true) {
		panic("a bug")
	}
	return b.Store.Reclaim(ctx, span)
}

func TestTheCollectorOutlivesAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &buggy{Store: openStore(t, nil)}
		f := open(t, store, "m")
		space := f.create(users)
		f.edit(func(e *Edit[table]) { e.Delete(users) })
		if f.survives(space) || !store.panicked.Load() {
			t.Error("the dropped space was not reclaimed after a panic")
		}
	})
}
