package structures

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/pubsub"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve/sievetest"
)

const start = 1_800_000_000_000

var must, is = sievetest.Must, sievetest.Is

func after(millis int64) time.Time { return time.UnixMilli(start + millis).UTC() }

type bed struct {
	t      *testing.T
	store  kv.Store
	engine *structure.Engine
	passed atomic.Int64
}

func newBed(t *testing.T, store kv.Store) *bed {
	b := &bed{t: t, store: store}
	var err error
	b.engine, err = structure.Open(t.Context(), store, structure.Options{Now: func() time.Time { return after(b.passed.Load()) }})
	must(t, err)
	t.Cleanup(b.engine.Close)
	return b
}

func (b *bed) table(name string) sievetest.Table {
	return sievetest.Open(b.t, b.store, New(b.engine), "redis_0", name)
}

func (b *bed) do(change func(*structure.Tx)) {
	tx := b.engine.NewTx()
	must(b.t, tx.Run(structure.Scope{Alone: true}, func() { change(tx) }))
}

func (b *bed) expectCounts(want structure.Counts) {
	b.do(func(tx *structure.Tx) {
		if got := tx.Counts(0); got != want {
			b.t.Errorf("the counts are %+v, want %+v", got, want)
		}
	})
}

// fill makes small and large keys of every type, and returns each table's rows once a second has passed.
func fill(tx *structure.Tx) map[string][]source.Row {
	want := map[string][]source.Row{}
	add := func(table string, row ...source.Value) { want[table] = append(want[table], row) }
	for i := range 150 {
		name, value, expiry := fmt.Sprint("s\xff", i), fmt.Sprint("\x00é", i%9), []source.Value{nil, after(500), after(1e9)}[i%3]
		if tx.Key([]byte(name)).SetString([]byte(value), []int64{0, start + 500, start + 1e9}[i%3]); i%3 != 1 {
			add("strings", name, value, expiry)
			add("keys", name, "string", int64(len(value)), expiry)
		}
	}
	for i, size := range []int{1, 3, 8, 20, 140} {
		key := func(kind string) (string, structure.Key) {
			name := fmt.Sprint(kind, []string{":", "%", "\xfe"}[i%3], i)
			add("keys", name, kind, int64(size), nil)
			return name, tx.Key([]byte(name))
		}
		hashName, hash := key("hash")
		listName, list := key("list")
		setName, set := key("set")
		sortedName, sorted := key("zset")
		streamName, stream := key("stream")
		structure.Hash(hash).Set([]byte("expired"), structure.Field{ExpireAt: start + 500})
		for j := range size {
			member, value := fmt.Sprint([]string{"m", "m\xc3", ""}[j%3], j), fmt.Sprint(j%4)
			score := []float64{float64(j / 4), float64(-j), math.Inf(1), 0.5}[j%4]
			id := structure.StreamID{Time: uint64(8 + j/3), Sequence: uint64(j % 3 * 5)}
			structure.Hash(hash).Set([]byte(member), structure.Field{Value: []byte(value)})
			structure.List(list).Insert(int64(j), []byte(value))
			structure.Set(set).Add([]byte(member))
			structure.SortedSet(sorted).Put([]byte(member), score)
			stream.Stream().Add(id, [][]byte{[]byte("f"), []byte(value), []byte("f"), []byte(member)}, structure.DefaultBlockEntries)
			add("hashes", hashName, member, value)
			add("lists", listName, int64(j), value)
			add("sets", setName, member)
			add("zsets", sortedName, member, score)
			add("streams", streamName, string(id.Format(nil)), "f", value, id.Time, id.Sequence)
			add("streams", streamName, string(id.Format(nil)), "f", member, id.Time, id.Sequence)
		}
	}
	structure.Hash(tx.Key([]byte("all expired"))).Set([]byte("f"), structure.Field{ExpireAt: start + 500})
	return want
}

func TestRequests(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	var want map[string][]source.Row
	b.do(func(tx *structure.Tx) { want = fill(tx) })
	b.passed.Store(1000)
	for name := range shapes {
		b.table(name).CheckRequests(want[name], 400)
		if rows, err := b.table(name).Estimate(t.Context()); err != nil || rows > 10*int64(len(want[name])) {
			t.Errorf("%s has about %d rows (%v), and really %d", name, rows, err, len(want[name]))
		}
	}
}

func TestRowsCopyIntoAnotherDatabase(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	var want map[string][]source.Row
	b.do(func(tx *structure.Tx) { want = fill(tx) })
	b.passed.Store(1000)
	for i := 1; i < len(want["streams"]); i += 2 {
		want["streams"][i][streamField] = "g" // an insert cannot repeat a field
	}
	for name := range shapes {
		if target := sievetest.Open(t, b.store, New(b.engine), "redis_7", name); name != "keys" {
			must(t, target.Add(want[name]...))
			target.CheckRequests(want[name], 0)
			var duplicate *source.DuplicateError
			if err := target.Add(want[name][2]); !errors.As(err, &duplicate) || !slices.Equal(duplicate.Existing, want[name][2]) {
				t.Errorf("%s: a second %q gave %v", name, want[name][2], err)
			}
		}
	}
	sievetest.Open(t, b.store, New(b.engine), "redis_7", "keys").CheckRequests(want["keys"], 0)
	for name := range shapes {
		if name != "keys" {
			must(t, sievetest.Open(t, b.store, New(b.engine), "redis_7", name).Remove())
		}
	}
	sievetest.Open(t, b.store, New(b.engine), "redis_7", "keys").Expect(3,
		"[[stream%1 stream 0] [stream%4 stream 0] [stream:0 stream 0] [stream:3 stream 0] [stream\xfe2 stream 0]]")
}

func TestExpiriesAndCounts(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	texts, all, fields := b.table("strings"), b.table("keys"), b.table("hashes")
	must(t, texts.Add(source.Row{"a", "1", after(1000)}, source.Row{"b", "2", nil}, source.Row{"past", "3", after(-1)}))
	b.do(func(tx *structure.Tx) {
		structure.Hash(tx.Key([]byte("h"))).Set([]byte("f"), structure.Field{ExpireAt: start + 2000})
	})
	must(t, texts.Set(stringValue, "9"))
	must(t, fields.Set(hashValue, "v"))
	must(t, all.Set(keyColumn, "c", is(keyColumn, "b")))
	if err := fields.Add(source.Row{"c", "f", "v"}); !errors.Is(err, source.ErrBadValue) {
		t.Errorf("a field of a string gave %v", err)
	}
	texts.Expect(2, "[[a 9] [c 9]]")
	b.expectCounts(structure.Counts{Keys: 3, Expiring: 1})
	b.passed.Store(1001)
	all.Expect(2, "[[c string] [h hash]]")
	must(t, texts.Add(source.Row{"a", "again", nil}))
	b.passed.Store(2001)
	all.Expect(1, "[[a] [c]]")
	must(t, fields.Add(source.Row{"h", "g", "v"}))
	must(t, New(b.engine).(source.Definer).Truncate(t.Context(), "redis_0", "strings"))
	b.expectCounts(structure.Counts{Keys: 1})

	tx := fields.Begin()
	must(t, fields.Insert(t.Context(), tx, []source.Row{{"late", "f", "v"}}))
	must(t, New(b.engine).(source.Definer).Truncate(t.Context(), "redis_0", "keys"))
	if err := fields.Commit(tx); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("a commit after a flush gave %v", err)
	}
	all.Expect(1, "[]")
}

func TestListsCloseTheirGapsOnce(t *testing.T) {
	for _, size := range []int{9, 300} {
		list := newBed(t, storetest.Open(t)).table("lists")
		var rows, want []source.Row
		for i := range size {
			if rows = append(rows, source.Row{"l", nil, fmt.Sprint(i % 3)}); i%3 != 1 {
				want = append(want, source.Row{"l", int64(len(want)), fmt.Sprint(i % 3)})
			}
		}
		must(t, list.Add(rows...))
		want[0][listValue] = "replaced"
		must(t, list.Do(func(tx *kv.Joint) error {
			must(t, list.Change(tx, nil, is(listValue, "1")))
			undo := tx.Mark()
			must(t, list.Change(tx, nil))
			undo()
			must(t, list.Change(tx, nil, is(listIndex, int64(0))))
			return list.Insert(t.Context(), tx, want[:1])
		}))
		list.CheckRequests(want, 0)
		if err := list.Add(source.Row{"l", int64(size), "gap"}); !errors.Is(err, source.ErrBadValue) {
			t.Errorf("an index past the end gave %v", err)
		}
	}
}

func TestStreamIDs(t *testing.T) {
	stream := newBed(t, storetest.Open(t)).table("streams")
	row := func(id source.Value, field string) source.Row { return source.Row{"s", id, field, "v", nil, nil} }
	must(t, stream.Add(row("5-1", "a"), row("5-1", "b"), row(nil, "c"), row("*", "d")))
	must(t, stream.Set(streamValue, "w", is(streamField, "b")))
	stream.Expect(4, "[[s 1800000000000-0 c v] [s 1800000000000-1 d v] [s 5-1 a v] [s 5-1 b w]]")
	for _, id := range []string{"6-0", "0-0", "9999999999999", "09999999999999-0"} {
		if err := stream.Add(row(id, "f")); !errors.Is(err, source.ErrBadValue) {
			t.Errorf("the id %s gave %v", id, err)
		}
	}
}

type events []string

func (e *events) Deliver(_ pubsub.Kind, _ string, message pubsub.Message) {
	*e = append(*e, string(message.Text))
}

func TestClientsLearnOfACommitAndOfNothingElse(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	list, name := b.table("lists"), []byte("l")
	var heard events
	var watch, undone structure.Watch
	var popped string
	waiter := &structure.Waiter{Kind: structure.ListKind, Keys: [][]byte{name}, Scope: structure.Scope{Keys: [][]byte{name}}}
	waiter.Try = func(tx *structure.Tx) bool {
		popped = string(structure.List(tx.Key(name)).At(0))
		return tx.Key(name).Delete()
	}
	b.engine.Hub.Add(0, "__keyspace@0__:l", &heard)
	b.engine.Hub.Add(0, "__keyspace@0__:undone", &heard)
	b.do(func(tx *structure.Tx) {
		tx.SetEvents(structure.EventKeyspace | structure.EventList)
		tx.Watch(&watch, name)
		tx.Watch(&undone, []byte("undone"))
		tx.Await(waiter)
	})
	tx := list.Begin()
	must(t, list.Insert(t.Context(), tx, []source.Row{{"l", nil, "job"}}))
	undo := tx.Mark()
	must(t, list.Insert(t.Context(), tx, []source.Row{{"undone", nil, "job"}}))
	if undo(); len(heard) > 0 || popped != "" {
		t.Errorf("before the commit, clients have %q and %q", heard, popped)
	}
	must(t, list.Commit(tx))
	if served, err := b.engine.Release(waiter); !served || err != nil || popped != "job" || fmt.Sprint(heard) != "[rpush]" {
		t.Errorf("after it, clients have %q and %q (%v, %v)", heard, popped, served, err)
	}
	b.do(func(tx *structure.Tx) {
		if tx.Unchanged(&watch) || !tx.Unchanged(&undone) {
			t.Error("only the watch on the key that was written should fail")
		}
	})
	b.expectCounts(structure.Counts{})
}

func TestNoUpdateIsLost(t *testing.T) {
	const times = 100
	var made atomic.Int64
	sievetest.Race(t, times, func(t *testing.T, store kv.Store) ([]func() error, func(int)) {
		b, name := newBed(t, store), []byte("n")
		texts := b.table("strings")
		b.do(func(tx *structure.Tx) { tx.Key(name).SetString([]byte("0"), 0) })
		next := func(text string) string {
			n, _ := strconv.Atoi(text)
			return strconv.Itoa(n + 1)
		}
		native := func(scope structure.Scope) func() error {
			return func() error {
				tx := b.engine.NewTx()
				return tx.Run(scope, func() {
					n := structure.String(tx.Key(name))
					n.Set([]byte(next(string(n.Bytes()))))
				})
			}
		}
		add := func(row source.Row) { row[stringValue] = next(row[stringValue].(string)) }
		return []func() error{
				func() error {
					return texts.Do(func(tx *kv.Joint) error { return texts.Change(tx, add, is(keyColumn, "n")) })
				},
				func() error { return b.table("sets").Add(source.Row{fmt.Sprint(made.Add(1)), "member"}) },
				native(structure.Scope{Keys: [][]byte{name}}), native(structure.Scope{Alone: true}),
			}, func(nodes int) {
				texts.Expect(2, fmt.Sprintf("[[n %d]]", 3*nodes*times))
				b.expectCounts(structure.Counts{Keys: int64(1 + nodes*times)})
			}
	})
}

func TestAKeyThatTheSampleMissesIsNotTakenForNone(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	b.do(func(tx *structure.Tx) {
		for i := range 2000 {
			tx.Key(fmt.Append(nil, i)).SetString(nil, 0)
		}
	})
	if rows, err := b.table("hashes").Estimate(t.Context()); err != nil || rows < 1000 {
		t.Errorf("hashes has about %d rows, %v", rows, err)
	}
}

func TestAListIsWholeWithoutASnapshot(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	rows, list := make([]source.Row, 400), b.table("lists")
	for i := range rows {
		rows[i] = source.Row{[]string{"a", "b"}[i%2], nil, "v"}
	}
	must(t, list.Add(rows...))
	scan, err := list.Plan(t.Context(), &source.Request{Filters: []source.Filter{is(keyColumn, "a", "b")}})
	must(t, err)
	count := 0
	must(t, scan.Parts[0](t.Context(), b.store, func(source.Row) bool {
		if count++; count == 1 {
			b.do(func(tx *structure.Tx) { structure.List(tx.Key([]byte("b"))).Trim(10, 200) })
		}
		return true
	}))
	if count != 390 {
		t.Errorf("the scan gives %d rows", count)
	}
}
