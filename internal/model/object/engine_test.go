package object

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func must(t rapid.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	if t.Helper(); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

// bed is an engine with the types "multi", "counter", "set", "map" and "hll".
type bed struct {
	*Engine
	t *testing.T
}

func newBed(t *testing.T, store kv.Store, options Options) bed {
	e, err := Open(t.Context(), store, options)
	must(t, err)
	t.Cleanup(e.Close)
	for _, name := range []string{"multi", "counter", "set", "map", "hll"} {
		change := Change{Bucket: Bucket{Type: name}, Create: true, Activate: true}
		if name != "multi" {
			change.Set = map[string]any{"datatype": name}
		}
		if _, err := e.Props(t.Context(), change.Bucket); err != nil {
			_, err = e.Define(t.Context(), change)
			must(t, err)
		}
	}
	return bed{e, t}
}

func idOf(bucketType, key string) ID { return ID{Bucket{bucketType, "b"}, key} }

func (b bed) try(id ID, w Write) error {
	_, err := b.Write(b.t.Context(), id, &w, Quorums{})
	return err
}

func (b bed) write(id ID, w Write) State {
	b.t.Helper()
	s, err := b.Write(b.t.Context(), id, &w, Quorums{})
	must(b.t, err)
	return s
}

func put(value string, context Clock, indexes ...Pair) Write {
	return Write{Context: context, Content: Content{Value: []byte(value), Indexes: indexes}}
}

func (b bed) want(id ID, want ...string) {
	b.t.Helper()
	o, err := Fetch(b.t.Context(), b, id, Quorums{})
	if must(b.t, err); !slices.Equal(values(o), want) {
		b.t.Errorf("%v has %q, want %q", id, values(o), want)
	}
}

func (b bed) merge(id ID, s State) {
	_, err := b.Merge(b.t.Context(), id, s)
	must(b.t, err)
}

func (b bed) check() { must(b.t, b.CheckObject(b.t.Context(), spacesName)) }

func TestSiblingsAndDeletes(t *testing.T) {
	b := newBed(t, storetest.Open(t), Options{})
	id, plain := idOf("multi", "k"), idOf(DefaultType, "k")
	first := b.write(id, put("1", nil))
	b.write(id, put("2", first.Clock))
	both := b.write(id, put("3", first.Clock))
	b.want(id, "2", "3")
	b.write(id, put("4", both.Clock))
	b.write(id, Write{Delete: true, Context: both.Clock})
	b.want(id, "", "4")
	b.write(id, Write{Delete: true})
	b.want(id)

	first = b.write(plain, put("1", nil))
	b.write(plain, put("2", nil))
	b.write(plain, Write{Delete: true, Context: first.Clock})
	b.want(plain, "2")
	wantError(t, b.try(plain, Write{IfAbsent: true}), ErrExists)
	wantError(t, b.try(plain, Write{IfUnchanged: true, Seen: first.Clock}), ErrModified)
	wantError(t, b.try(id, Write{IfUnchanged: true}), ErrNotFound)
	b.check()
}

func TestLimits(t *testing.T) {
	b := newBed(t, storetest.Open(t), Options{})
	id := idOf("multi", "k")
	var last State
	for range MaxSiblings {
		last = b.write(id, put("v", nil))
	}
	wantError(t, b.try(id, put("v", nil)), ErrTooManySiblings)
	half := strings.Repeat("v", MaxObjectBytes/2)
	b.write(id, put(half, last.Clock))
	wantError(t, b.try(id, put(half, nil)), ErrTooLarge)
	wantError(t, b.try(idOf("multi", strings.Repeat("k", MaxNameBytes+1)), put("", nil)), ErrInvalid)
	wantError(t, b.try(idOf("multi", half[:MaxNameBytes]), put("", nil, make([]Pair, 5000)...)), ErrTooLarge)
	var foreign Clock
	for i := range MaxActors {
		foreign = append(foreign, Dot{Actor(2 * i), 1})
	}
	wantError(t, b.try(id, put("", foreign)), ErrBadContext)
	add := func(amount int64) error {
		return b.try(idOf("counter", "k"), Write{Kind: Counter, Steps: []Step{{Action: Increment, Path: Root(Counter), Amount: amount}}})
	}
	must(t, add(math.MaxInt64))
	must(t, add(0))
	wantError(t, add(1), ErrInvalid)
}

// A replica that has handed a key off writes it again, and must not pass for having seen its own earlier write.
func TestAForgottenKeyLosesNoWrite(t *testing.T) {
	fallback, primary := newBed(t, storetest.Open(t), Options{Replica: true}), newBed(t, storetest.Open(t), Options{Replica: true})
	id := idOf("multi", "k")
	for _, value := range []string{"1", "2"} {
		s := fallback.write(id, put(value, nil, Pair{"a_bin", value}))
		primary.merge(id, s)
		for i, state := range []State{{}, s} {
			if gone, err := fallback.Forget(t.Context(), id, state); err != nil || gone != (i == 1) {
				t.Fatalf("forgetting state %d: %v, %v", i, gone, err)
			}
		}
	}
	primary.want(id, "1", "2")
	fallback.want(id)
	fallback.check()
	primary.check()
}

func TestDataTypesConverge(t *testing.T) {
	a, b := newBed(t, storetest.Open(t), Options{Replica: true}), newBed(t, storetest.Open(t), Options{Replica: true})
	id, root := idOf("map", "k"), Root(Map)
	set, count, flag, name := root.Field(Set, "s"), root.Field(Map, "m").Field(Counter, "c"), root.Field(Flag, "f"), root.Field(Register, "r")
	update := func(on bed, context Clock, steps ...Step) State {
		return on.write(id, Write{Kind: Map, Context: context, Steps: steps})
	}
	seen := update(a, nil, Step{Path: set.Member("x")}, Step{Path: set.Member("y")}, Step{Path: flag.Member("")},
		Step{Action: Increment, Path: count, Amount: 5}, Step{Action: Assign, Path: name, Value: []byte("old")})
	// B has seen none of that, so its removals must wait.
	removed := update(b, seen.Clock, Step{Action: Remove, Path: set.Member("x")}, Step{Action: Remove, Path: set.Member("y")},
		Step{Action: Remove, Path: flag.Member("")}, Step{Action: Increment, Path: count, Amount: -2}, Step{Action: Assign, Path: name, Value: []byte("new")})
	b.merge(id, update(a, nil, Step{Path: set.Member("y")}))
	a.merge(id, removed)
	for _, replica := range []bed{a, b} {
		replica.want(id, `{"s_set":["y"],"r_register":"new","f_flag":false,"m_map":{"c_counter":3}}`)
	}
	wantError(t, a.try(id, Write{Kind: Map, Steps: []Step{{Action: Remove, Path: set.Member("x")}}}), ErrNotPresent)
	a.write(id, Write{Delete: true})
	update(a, nil, Step{Action: Increment, Path: count, Amount: 1})
	a.want(id, `{"m_map":{"c_counter":1}}`)
	a.check()
}

func TestHyperLogLogsEstimate(t *testing.T) {
	fine, coarse := propsOf(t, map[string]any{"datatype": "hll"}), propsOf(t, map[string]any{"datatype": "hll", "hll_precision": 10.0})
	observe := func(props *Props, actor Actor, from, to int) State {
		w := &Write{Kind: HLL}
		for i := from; i < to; i++ {
			w.Steps = append(w.Steps, Step{Action: Observe, Path: Root(HLL), Value: []byte(strconv.Itoa(i))})
		}
		s, err := State{}.Apply(w, props, actor, 1)
		must(t, err)
		return s
	}
	for _, n := range []int{0, 10, 1000, 60_000} {
		for tolerance, s := range map[float64]State{0.025: observe(fine, 1, 0, n), 0.1: Merge(observe(fine, 1, 0, n*2/3), observe(coarse, 2, n/3, n))} {
			if got := s.Value(HLL).Number; math.Abs(float64(got)-float64(n)) > tolerance*float64(n) {
				t.Errorf("%d elements are estimated as %d", n, got)
			}
		}
	}
}

func TestQueriesAgreeWithTheObjects(t *testing.T) {
	b, round := newBed(t, storetest.Open(t), Options{Periodic: true}), 0
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab\x00\x01")), 1, 3, -1)
	terms := map[string]*rapid.Generator[string]{"t_bin": text, KeyIndex: text, "n_int": rapid.SampledFrom([]string{
		"0", "1", "9", "10", "-1", "-9", "-10", "-100000000000000000000", "100000000000000000000",
	})}
	rapid.Check(t, func(t *rapid.T) {
		round++
		bucket, index := Bucket{DefaultType, strconv.Itoa(round)}, rapid.SampledFrom([]string{"t_bin", "n_int", KeyIndex}).Draw(t, "index")
		held := map[string][]string{}
		for range 25 {
			key, w := text.Draw(t, "key"), Write{Delete: rapid.IntRange(0, 4).Draw(t, "delete") == 0}
			if held[key] = []string{key}; index != KeyIndex {
				held[key] = rapid.SliceOfNDistinct(terms[index], 0, 3, rapid.ID).Draw(t, "terms")
				for _, term := range held[key] {
					w.Content.Indexes = append(w.Content.Indexes, Pair{strings.ToUpper(index), term})
				}
			}
			if b.write(ID{bucket, key}, w); w.Delete {
				delete(held, key)
			}
		}
		compare := strings.Compare
		if index == "n_int" {
			compare = func(a, b string) int {
				x, _ := new(big.Int).SetString(a, 10)
				y, _ := new(big.Int).SetString(b, 10)
				return x.Cmp(y)
			}
		}
		q := Query{Bucket: bucket, Index: index, Min: terms[index].Draw(t, "min"), Max: terms[index].Draw(t, "max"), Limit: rapid.IntRange(1, 9).Draw(t, "limit")}
		q.Within = []Range{{0, 1 << 62}, {1 << 63, math.MaxUint64}}
		var want, got []Match
		for key, list := range held {
			for _, term := range list {
				if token := (ID{bucket, key}).Token(); compare(q.Min, term) <= 0 && compare(term, q.Max) <= 0 && token>>62 != 1 {
					want = append(want, Match{term, key})
				}
			}
		}
		for more := true; more; {
			page, err := b.Query(b.t.Context(), q)
			must(t, err)
			if got, more = append(got, page...), len(page) == q.Limit; more {
				q.After = &page[len(page)-1]
			}
		}
		if slices.SortFunc(want, q.Compare); !slices.Equal(got, want) || !slices.IsSortedFunc(got, func(a, b Match) int { return compare(a.Term, b.Term) }) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
	b.check()
}

func TestListingsAndScansPage(t *testing.T) {
	b := newBed(t, storetest.Open(t), Options{Periodic: true})
	const count = PageSize + 200
	for i := range count {
		b.write(idOf("multi", strconv.Itoa(i)), put("", nil))
		b.write(ID{Bucket{DefaultType, strconv.Itoa(i)}, "k"}, put("", nil))
	}
	var keys, buckets []string
	for page, err := range Matches(t.Context(), b, Query{Bucket: idOf("multi", "").Bucket, Index: BucketIndex}) {
		must(t, err)
		for _, m := range page {
			keys = append(keys, m.Key)
		}
	}
	for page, err := range AllBuckets(t.Context(), b, DefaultType) {
		must(t, err)
		buckets = append(buckets, page...)
	}
	copies := 0
	for c, err := range b.Scan(t.Context(), Range{0, math.MaxUint64}, nil) {
		must(t, err)
		if id, _ := ParseID(c.ID); id.Token() == c.Token {
			copies++
		}
	}
	if len(slices.Compact(keys)) != count || !slices.IsSorted(keys) || !slices.Equal(keys, buckets) || copies != 2*count {
		t.Errorf("%d keys, %d buckets and %d copies", len(keys), len(buckets), copies)
	}
}

func TestTombstonesAreReaped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBed(t, clustertest.Store(t), Options{})
		id := idOf("multi", "k")
		for range 2 {
			b.write(id, put("v", nil))
			b.write(id, Write{Delete: true})
			for _, kept := range []bool{true, false} {
				if s, err := b.Read(t.Context(), id); err != nil || s.Tombstone() != kept {
					t.Fatalf("the state is %v, %v", s, err)
				}
				time.Sleep(3 * tombstoneLife)
			}
		}
		b.check()
	})
}

func TestNodesThatShareAStore(t *testing.T) {
	connect := storetest.Shared(t)
	nodes := []bed{newBed(t, clustertest.Join(t, connect()).Node, Options{}), newBed(t, clustertest.Join(t, connect()).Node, Options{})}
	var group sync.WaitGroup
	for n := range 4 {
		group.Go(func() {
			for i := range 25 {
				increment := Write{Kind: Counter, Steps: []Step{{Action: Increment, Path: Root(Counter), Amount: 1}}}
				err := errors.Join(nodes[n%2].try(idOf("counter", "k"), increment),
					nodes[n%2].try(idOf(DefaultType, "k"), put("v", nil, Pair{"n_int", strconv.Itoa(100*n + i)})))
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	nodes[1].want(idOf("counter", "k"), "100")
	found, err := nodes[0].Query(t.Context(), Query{Bucket: idOf(DefaultType, "").Bucket, Index: "n_int", Min: "0", Max: "99999", Limit: 9})
	if must(t, err); len(found) != 1 {
		t.Errorf("the index has %v", found)
	}
	nodes[0].check()
}

func TestDefinitionsSpread(t *testing.T) {
	a, b := newBed(t, storetest.Open(t), Options{}), newBed(t, storetest.Open(t), Options{})
	bucket := Bucket{"multi", "a/\x00\xff"}
	_, err := b.Define(t.Context(), Change{Bucket: bucket, Set: map[string]any{"n_val": 5.0}})
	must(t, err)
	_, err = a.Define(t.Context(), Change{Bucket: bucket, Set: map[string]any{"r": "all", "n_val": 2.0}})
	must(t, err)
	fromA, fromB := a.Definitions(), b.Definitions()
	must(t, errors.Join(a.Adopt(t.Context(), fromB...), b.Adopt(t.Context(), fromA...)))
	needs, err := b.Needs(t.Context(), ID{bucket, "k"}, Quorums{W: 1})
	if must(t, err); needs != (Needs{N: 2, R: 2, W: 1, DW: 1, NotFoundOK: true, Sloppy: true}) || fmt.Sprint(a.Definitions()) != fmt.Sprint(b.Definitions()) {
		t.Errorf("%+v from %v", needs, b.Definitions())
	}
}

func TestCheckFindsAndRepairsEntries(t *testing.T) {
	b := newBed(t, storetest.Open(t), Options{})
	id := idOf("multi", "k")
	entries, _ := b.write(id, put("v", nil, Pair{"n_int", "-5"})).entries(id)
	where, err := b.spaces(t.Context())
	must(t, err)
	for _, damage := range []kv.Write{
		{Key: where.entryKey(id.Token(), entries[1]), Delete: true}, {Key: where.entryKey(id.Token(), append(entries[1], 'x'))},
		{Key: where.entryKey(^id.Token(), entries[0])}, {Key: where.entryKey(0, []byte{termEntry, 0})},
	} {
		_, err := b.store.Commit(t.Context(), &kv.Batch{Writes: []kv.Write{damage}})
		if must(t, err); b.CheckObject(t.Context(), spacesName) == nil {
			t.Errorf("the check misses %v", damage)
		}
		must(t, b.RepairObject(t.Context(), spacesName))
		b.check()
	}
}

func TestTheFormatPageShowsWhatIsStored(t *testing.T) {
	page, err := os.ReadFile("../../../docs/format/objects.md")
	must(t, err)
	b := newBed(t, storetest.Open(t), Options{Now: func() time.Time { return time.UnixMicro(1000) }, Rand: func() uint64 { return 7 }})
	id := ID{Bucket{DefaultType, "b"}, "k"}
	b.write(id, Write{Content: Content{Value: []byte("hi"), Type: "a/b", Indexes: []Pair{{"n_int", "-5"}}}})
	b.write(idOf("set", "k"), Write{Kind: Set, Steps: []Step{{Path: Root(Set).Member("x")}}})
	where, err := b.spaces(t.Context())
	must(t, err)
	shown := regexp.MustCompile(`[ \n]`).ReplaceAllString(string(page), "")
	for _, space := range []kv.Space{where.objects, where.entries} {
		for pair, err := range pages(t.Context(), b.store, kv.Whole(space)) {
			must(t, err)
			for _, stored := range [][]byte{pair.Key.Bytes, pair.Value} {
				if text := hex.EncodeToString(stored); !strings.Contains(shown, text) {
					t.Errorf("the page lacks %s", text)
				}
			}
		}
	}
}
