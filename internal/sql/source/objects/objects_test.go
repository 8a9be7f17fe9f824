package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve/sievetest"
)

var (
	must, is = sievetest.Must, sievetest.Is
	now      = time.Unix(1_800_000_000, 0).UTC()
	bucket   = object.Bucket{Type: object.DefaultType, Name: "b"}
)

type bed struct {
	sievetest.Table
	t      *testing.T
	engine *object.Engine
}

func newBed(t *testing.T, store kv.Store) bed {
	engine, err := object.Open(t.Context(), store, object.Options{Now: func() time.Time { return now }, Periodic: true})
	must(t, err)
	t.Cleanup(engine.Close)
	return bed{sievetest.Open(t, store, New(engine, engine), "riak_default", "b"), t, engine}
}

func (b bed) write(key string, write object.Write) {
	_, err := b.engine.Write(b.t.Context(), object.ID{Bucket: bucket, Key: key}, &write, object.Quorums{})
	must(b.t, err)
}

func rowOf(values ...source.Value) source.Row {
	return append(values, make(source.Row, len(definition.Columns)-len(values))...)
}

// ring is a store that is not the engine.
type ring struct{ object.Store }

func TestRequests(t *testing.T) {
	store := storetest.Open(t)
	b := newBed(t, store)
	var want []source.Row
	for i := range 100 {
		row := rowOf(fmt.Sprint("k", []string{"", "\xff", "é_"}[i%3], i), fmt.Sprint("\x80", i%7), fmt.Sprint("a/", i%2), nil, nil, now, int64(1))
		b.write(row[0].(string), object.Write{Content: object.Content{Value: []byte(row[1].(string)), Type: row[2].(string)}})
		if i%5 == 0 {
			b.write(row[0].(string), object.Write{Delete: true})
		} else {
			want = append(want, row)
		}
	}
	b.CheckRequests(want, 200)
	onRing := sievetest.Open(t, store, New(ring{b.engine}, b.engine), "riak_default", "b")
	onRing.CheckRequests(want, 50)
	if err := onRing.Add(rowOf("k", "v")); !errors.Is(err, source.ErrUnsupported) {
		t.Errorf("a write on a ring gives %v", err)
	}
}

func TestWrites(t *testing.T) {
	store := storetest.Open(t)
	b := newBed(t, store)
	_, err := b.engine.Define(t.Context(), object.Change{Bucket: bucket, Set: map[string]any{"allow_mult": true}})
	must(t, err)
	b.Table = sievetest.Open(t, store, New(b.engine, b.engine), "riak_default", "b")
	must(t, b.Add(rowOf("a", "1", "a/b", source.JSONText(`{"m": "x"}`), source.JSONText(`{"n_int": [2, 1]}`))))
	if _, ok := errors.AsType[*source.DuplicateError](b.Add(rowOf("new", ""), rowOf("a", ""))); !ok {
		t.Error("a key is inserted twice")
	}
	links := []object.Link{{Bucket: "b", Key: "a", Tag: "t"}}
	b.write("linked", object.Write{Content: object.Content{Links: links}})
	must(t, b.Set(valueColumn, "2"))
	must(t, b.Set(keyColumn, "moved", is(keyColumn, "a")))
	b.Expect(5, `[[linked 2  <nil> <nil>] [moved 2 a/b {"m":"x"} {"n_int":[1,2]}]]`)
	found, err := b.engine.Query(t.Context(), object.Query{Bucket: bucket, Index: "n_int", Min: "2", Max: "2", Limit: 9})
	o, fetchErr := object.Fetch(t.Context(), b.engine, object.ID{Bucket: bucket, Key: "linked"}, object.Quorums{})
	if must(t, errors.Join(err, fetchErr)); fmt.Sprint(found) != "[{2 moved}]" || !slices.Equal(o.Siblings[0].Links, links) {
		t.Errorf("the index has %v, and the object is %v", found, o)
	}

	tx := b.Begin()
	must(t, b.Change(tx, nil, is(keyColumn, "moved")))
	b.write("moved", object.Write{Content: object.Content{Value: []byte("3")}})
	if err := b.Commit(tx); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("a delete that a client overtook gives %v", err)
	}
	tx = b.Begin()
	if row := b.Rows(tx, is(keyColumn, "moved"))[0]; fmt.Sprint(row[valueColumn], row[siblingsColumn:]) != `3[2 ["2","3"]]` {
		t.Errorf("siblings show as %v", row)
	}
	tx.Close()
	for _, err := range []error{b.Set(valueColumn, "4"), b.Add(rowOf("", "")), b.Add(rowOf("k", "", nil, nil, source.JSONText(`{"n": 1}`)))} {
		if !errors.Is(err, source.ErrBadValue) {
			t.Errorf("a bad write gives %v", err)
		}
	}
	must(t, b.Remove())
	b.Expect(1, "[]")
	must(t, b.engine.CheckObject(t.Context(), b.engine.Objects()[0]))
}

func TestAnUpdateDropsWhatDescribedTheOldValue(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	for column, want := range map[int]string{keyColumn: "latin1/gzip", valueColumn: "latin1/", typeColumn: "/gzip"} {
		must(t, b.Remove())
		b.write("k", object.Write{Content: object.Content{Value: []byte("\x1f\x8b"), Type: "text/plain", Charset: "latin1", Encoding: "gzip"}})
		must(t, b.Set(column, "new"))
		o, err := object.Fetch(t.Context(), b.engine, object.ID{Bucket: bucket, Key: cmp.Or(map[int]string{keyColumn: "new"}[column], "k")}, object.Quorums{})
		if must(t, err); o.Siblings[0].Charset+"/"+o.Siblings[0].Encoding != want {
			t.Errorf("setting %s leaves %+v", definition.Columns[column].Name, o.Siblings[0].Content)
		}
	}
}

func TestUpdatesRace(t *testing.T) {
	const times = 10
	sievetest.Race(t, times, func(t *testing.T, store kv.Store) ([]func() error, func(int)) {
		b := newBed(t, store)
		b.write("k", object.Write{Content: object.Content{Value: []byte("0")}})
		increment := func() error {
			return b.Do(func(tx *kv.Joint) error {
				return b.Change(tx, func(row source.Row) {
					n, _ := strconv.Atoi(row[valueColumn].(string))
					row[valueColumn] = strconv.Itoa(n + 1)
				})
			})
		}
		return []func() error{increment, increment}, func(nodes int) { b.Expect(2, fmt.Sprintf("[[k %d]]", 2*times*nodes)) }
	})
}
