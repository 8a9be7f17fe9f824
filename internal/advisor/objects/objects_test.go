package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/advisor/advisortest"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
)

const rule, target = "sibling-growth", "riak_multi.carts"

var carts = object.Bucket{Type: "multi", Name: "carts"}

type fixture struct {
	*advisortest.Kit
	t      *testing.T
	engine *object.Engine
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, store kv.Store) *fixture {
	kit := advisortest.New(t)
	engine, err := object.Open(t.Context(), store, object.Options{Usage: kit.Usage, Periodic: true})
	must(t, err)
	t.Cleanup(engine.Close)
	kit.Watch(Model(engine))
	if _, err := engine.Props(t.Context(), carts); err != nil {
		_, err = engine.Define(t.Context(), object.Change{Bucket: object.Bucket{Type: carts.Type}, Create: true, Activate: true})
		must(t, err)
	}
	return &fixture{kit, t, engine}
}

func (f *fixture) get(key string) object.State {
	state, err := f.engine.Get(f.t.Context(), object.ID{Bucket: carts, Key: key}, object.Quorums{})
	must(f.t, err)
	return state
}

func (f *fixture) put(key string, context object.Clock) object.State {
	write := &object.Write{Context: context, Content: object.Content{Value: []byte("v")}}
	state, err := f.engine.Write(f.t.Context(), object.ID{Bucket: carts, Key: key}, write, object.Quorums{})
	must(f.t, err)
	return state
}

func TestSiblingGrowth(t *testing.T) {
	const key = "a'; rm $(x) /b\n{1,2}"
	f := open(t, storetest.Open(t))
	for i := range 600 {
		f.put(fmt.Sprint(i%300), f.get(fmt.Sprint(i%300)).Clock)
		f.put("resolved", f.get("resolved").Clock)
	}
	for range object.ManySiblings - 1 {
		f.put(key, nil)
	}
	f.Quiet(target, rule)
	if reports, err := f.Advisor.Sizes(t.Context(), auth.Caller{}, target); err != nil || reports[0].Keys != 302 {
		t.Errorf("%+v: %v", reports, err)
	}
	f.put(key, nil)
	found := f.Cures(rule, target, func(string) { f.put(key, f.get(key).Clock) })
	if !strings.Contains(found.Evidence, "has 10 siblings") || found.Severity != advisor.Warning ||
		!strings.Contains(found.Fix, `'/types/multi/buckets/carts/keys/a%27%3B%20rm%20%24%28x%29%20%2Fb%0A%7B1%2C2%7D'`+"\n") {
		t.Errorf("%+v", found)
	}
}

func TestSiblingsAreFoundOnAReplicaAndAfterARestart(t *testing.T) {
	var state object.State
	first, store := open(t, storetest.Open(t)), storetest.Open(t)
	for range object.MaxSiblings / 2 {
		state = first.put("k", nil)
	}
	replica := open(t, store)
	replica.Quiet(target)
	_, err := replica.engine.Merge(t.Context(), object.ID{Bucket: carts, Key: "k"}, state)
	must(t, err)
	if found := replica.Fires(rule, target); found.Severity != advisor.Critical {
		t.Errorf("%+v", found)
	}
	open(t, store).Fires(rule, target)
}

func TestHotKey(t *testing.T) {
	for kind, use := range map[string]func(*fixture, string){
		"reads":  func(f *fixture, key string) { f.get(key) },
		"writes": func(f *fixture, key string) { f.put(key, f.get(key).Clock) },
	} {
		t.Run(kind, func(t *testing.T) {
			f := open(t, storetest.Open(t))
			for i := range 50 {
				f.put(fmt.Sprint(i), nil)
			}
			for range 2000 {
				use(f, "7")
			}
			found := f.Cures("hot-key", target, func(string) {
				for i := range 6000 {
					use(f, fmt.Sprint("7:", i%16))
				}
			})
			if !strings.Contains(found.Evidence, `"7"`) || !strings.Contains(found.Evidence, kind) {
				t.Error(found.Evidence)
			}
		})
	}
}

func TestBucketsAreBounded(t *testing.T) {
	f := open(t, storetest.Open(t))
	for i := range object.MaxWatched + 10 {
		id := object.ID{Bucket: object.Bucket{Type: carts.Type, Name: fmt.Sprint(i)}, Key: "k"}
		_, err := f.engine.Write(t.Context(), id, &object.Write{}, object.Quorums{})
		must(t, err)
	}
	if buckets, err := f.engine.Watched(t.Context()); err != nil || len(buckets) != object.MaxWatched {
		t.Errorf("%d buckets are watched: %v", len(buckets), err)
	}
}
