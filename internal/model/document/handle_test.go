package document

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/fields"
)

func (f *fixture) handle(ns Namespace) Handle {
	h, err := f.Handle(f.t.Context(), ns)
	must(f.t, err)
	return h
}

func (f *fixture) wantTraits(ns Namespace, name string, want fields.Traits) {
	f.t.Helper()
	if got := f.handle(ns).Fields().Traits(name) &^ fields.Free; got != want {
		f.t.Errorf("%s has the traits %b in %s, want %b", name, got, ns, want)
	}
}

func TestEveryWayToWriteRecordsItsFields(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1, "a", 1)))
	_, err := f.update(bson.D("_id", 1), bson.D("$set", bson.D("a", "x", "b", 1.5)))
	must(t, err)
	for _, stage := range []string{`{"$out": "out"}`, `{"$merge": "merged"}`} {
		cursor, err := f.op().Aggregate(testNS, &Aggregation{Stages: []bson.Doc{bson.MustJSON(stage)}})
		must(t, err)
		_, err = cursor.Run(func(bson.Doc) bool { return true })
		must(t, err)
		cursor.Close()
	}
	must(t, f.op().Rename(Namespace{"db", "merged"}, Namespace{"other", "renamed"}, false))
	f.Close()
	f.open()
	f.wantTraits(testNS, "a", fields.Int32|fields.String)
	f.wantTraits(Namespace{"db", "out"}, "b", fields.Double)
	f.wantTraits(Namespace{"other", "renamed"}, "a", fields.String)
}

func TestAnotherNodeKnowsAFieldOnceItsDocumentIsWritten(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.insert(bson.D("a", 1)))
	must(t, b.insert(bson.D("a", true)))
	a.wantTraits(testNS, "a", fields.Int32|fields.Bool)
}

func TestOneScanRecordsTheFieldsOfAnOlderCollection(t *testing.T) {
	f := newFixture(t)
	f.fill(300, func(i int) bson.Doc { return bson.D("_id", i, "a", []any{1, "x"}[i/299]) })
	must(t, f.op().edit(f.current(testNS), nil, func(c *collection) error { c.fields = nil; return nil }))
	must(t, f.insert(bson.D("b", 1)))
	f.wantTraits(testNS, "a", fields.Int32|fields.String)
	f.wantTraits(testNS, "b", fields.Int32)

	must(t, f.op().edit(f.current(testNS), nil, func(c *collection) error { c.fields = fields.New(nil, true); return nil }))
	if f.CheckObject(t.Context(), testNS.name()) == nil {
		t.Error("the check passed an empty record")
	}
	must(t, f.RepairObject(t.Context(), testNS.name()))
}

func TestASplitHasEachDocumentOnceInEvenParts(t *testing.T) {
	f, docs := newFixture(t), scaled(3000, 300)
	padding := strings.Repeat("x", 1000)
	f.fill(docs, func(i int) bson.Doc { return bson.D("_id", []any{i, fmt.Sprint("user", i)}[i%2], "padding", padding) })
	h, seen := f.handle(testNS), 0
	spans, err := h.Split(t.Context(), bson.Missing, bson.Missing, 2)
	must(t, err)
	for _, span := range spans {
		before := seen
		must(t, h.Scan(t.Context(), f.store, span, func([]byte, bson.Doc) bool { seen++; return true }))
		if seen-before > 1500 {
			t.Errorf("a part has %d of the documents", seen-before)
		}
	}
	if seen != docs {
		t.Errorf("%d parts have %d documents", len(spans), seen)
	}
}

type datedReader struct {
	kv.Reader
	at kv.Time
}

func (r datedReader) Began() kv.Time { return r.at }

func TestASnapshotCannotReadANewerIndex(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("a", 1)))
	from := datedReader{f.store, f.store.Now()}
	must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`))
	for hint, want := range map[string]error{"a": ErrOutdated, "_id_": nil} {
		if err := f.handle(testNS).Find(t.Context(), from, &Query{Hint: bson.String(hint)}, nil, func([]byte, bson.Doc) bool { return true }); err != want {
			t.Errorf("reading %s gave %v", hint, err)
		}
	}
}

func (f *fixture) found(ns Namespace, q *Query) (docs []string) {
	cursor, err := f.op().Find(ns, q)
	must(f.t, err)
	defer cursor.Close()
	_, err = cursor.Run(func(doc bson.Doc) bool { docs = append(docs, doc.String()); return true })
	must(f.t, err)
	return docs
}

func TestPackedIndexesFindWhatPlainOnesDo(t *testing.T) {
	f, r, plain := newFixture(t), rand.New(rand.NewPCG(1, 1)), Namespace{"db", "plain"}
	words := strings.Fields("Cats cat dog running runs the 北京 北京大学 Élan bird concatenate")
	prose := func() string { return words[r.IntN(len(words))] + " " + words[r.IntN(len(words))] }
	write := func(count int) {
		for range count {
			mod := Modification{Query: Query{Filter: bson.D("_id", r.IntN(200))}}
			if mod.Upsert = r.IntN(5) > 0; mod.Upsert {
				mod.Update = bson.Of(bson.D("t", []any{prose(), []string{prose(), prose()}, 7}[r.IntN(7)/3]))
			}
			for _, ns := range []Namespace{testNS, plain} {
				_, err := f.op().Modify(ns, &mod)
				must(t, err)
			}
		}
	}
	write(scaled(200, 30))
	must(t, f.createIndex(f.op(), `{"key": {"t": "text"}, "name": "words", "packed": true}`))
	must(t, f.createIndex(f.op(), `{"key": {"t": "ngram"}, "name": "grams"}`))
	_, err := f.op().CreateIndexes(plain, []bson.Doc{bson.MustJSON(`{"key": {"t": "text"}, "name": "words"}`)}, false)
	must(t, err)
	score := bson.D("$meta", "textScore")
	for range 3 {
		queries := []*Query{{Filter: bson.MustJSON(`{"$or": [{"$text": {"$search": "dog"}}, {"_id": 5}]}`), Sort: bson.D("_id", 1)}}
		for _, search := range []string{"cat run", `"the cat" -dog`, "北京大学 elan"} {
			filter := bson.D("$text", bson.D("$search", search))
			queries = append(queries, &Query{Filter: filter, Projection: bson.D("s", score), Sort: bson.D("s", score)}, &Query{Filter: filter})
		}
		for _, pattern := range [][2]string{{"cat", ""}, {"^CAT.*dog", "i"}, {"京", ""}, {"cat|dog", ""}, {"cats?", "i"}} {
			queries = append(queries, &Query{Filter: bson.D("t", bson.Regex(pattern[0], pattern[1]))})
		}
		for _, q := range queries {
			if got, want := fmt.Sprint(f.found(testNS, q)), fmt.Sprint(f.found(plain, q)); got != want {
				t.Fatalf("%s finds\n%s, want\n%s", q.Filter, got, want)
			}
		}
		write(scaled(150, 10))
		must(t, f.packIndexes(t.Context()))
	}
	for _, ix := range f.current(testNS).indexes {
		if ix.usage.ops.Load() == 0 {
			t.Errorf("%s was never used", ix.Name)
		}
	}

	c := f.current(testNS)
	must(t, f.store.Reclaim(t.Context(), kv.Range(c.indexes[1].Space, c.token, []byte("m"), []byte("q"))))
	if report, err := f.op().Check(testNS); err != nil || report.Indexes[2].Missing == 0 {
		t.Errorf("the check passed an index with no postings: %v %+v", err, report)
	}
	must(t, f.RepairObject(t.Context(), testNS.name()))
}

func agedID(age time.Duration, n int) bson.Value {
	id := bson.NewOID().OID()
	at := uint32(time.Now().Add(-age).Unix())
	id[0], id[1], id[2], id[3], id[4], id[5] = byte(at>>24), byte(at>>16), byte(at>>8), byte(at), byte(n>>8), byte(n)
	return bson.OID(id)
}

func (f *fixture) retain(option string) error {
	_, err := f.op().Alter(testNS, bson.MustJSON(`{"retention": `+option+`}`))
	return err
}

func TestRetentionHidesAtOnceAndReclaimsLater(t *testing.T) {
	for _, c := range []struct{ field, index string }{
		{``, ``}, {``, `{"n": 1}`}, {``, `{"t": "ngram"}`}, {`, "field": "at"`, ``}, {`, "field": "at"`, `{"at": -1, "n": 1}`},
	} {
		f, docs := newFixture(t), scaled(1200, 20)
		old := agedID(2*time.Hour, 0)
		f.fill(docs, func(i int) bson.Doc {
			age := time.Duration(1-i%2) * 2 * time.Hour
			return bson.D("_id", []bson.Value{old, agedID(age, i)}[min(i, 1)], "n", i, "t", "text", "at", bson.Date(time.Now().Add(-age).UnixMilli()))
		})
		if c.index != "" {
			must(t, f.createIndex(f.op(), `{"name": "ix", "key": `+c.index+`}`))
		}
		must(t, f.retain(`{"seconds": 3600`+c.field+`}`))
		for _, filter := range []string{`{}`, `{"n": {"$gte": 0}}`, `{"t": {"$regex": "ext"}}`, `{"at": {"$gt": {"$date": "2000-01-01T00:00:00Z"}}}`} {
			f.wantCount(int64(docs/2), filter)
		}
		if deleted, err := f.update(bson.D("_id", old), nil); deleted.Matched > 0 || err != nil || f.found(testNS, &Query{Filter: bson.D("_id", old)}) != nil {
			t.Errorf("%v: an expired document is found by its _id (%v)", c, err)
		}
		must(t, f.op().whileLocked(f.op().lock, buildLock(testNS), func() error { return f.op().sweep(f.current(testNS)) }))
		must(t, f.retain(`"off"`))
		f.wantCount(int64(docs/2), `{}`)
	}
}

func TestAnExpiredDocumentGivesUpItsKeys(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"u": 1}, "name": "u", "unique": true}`))
	f.fill(5, func(i int) bson.Doc { return bson.D("_id", i, "u", i, "at", bson.Date(0)) })
	if err := f.retain(`{"seconds": 60}`); errcode.Of(err) != errcode.InvalidOptions {
		t.Errorf("retention by _ids that are numbers gave %v", err)
	}
	must(t, f.retain(`{"seconds": 60, "field": "at"}`))
	must(t, f.insert(bson.D("_id", 0, "u", 1)))
	_, err := f.update(bson.D("_id", 2), bson.D("$set", bson.D("u", 2)))
	must(t, err)
	for done := false; !done; { // the sweep may come between
		tx, err := kv.BeginJoint(t.Context(), f.store)
		must(t, err)
		must(t, f.handle(testNS).Insert(t.Context(), tx, []bson.Doc{bson.D("_id", 3, "u", 4)}, false))
		if _, err = tx.Commit(t.Context()); !errors.Is(err, kv.ErrConflict) {
			must(t, err)
			done = true
		}
	}
	if err := f.insert(bson.D("u", 4)); errcode.Of(err) != errcode.DuplicateKey {
		t.Errorf("a live duplicate gave %v", err)
	}
	f.wantCount(3, `{}`)
}

func TestWhatRetentionHidNeverComesBack(t *testing.T) {
	for _, change := range []string{`"off"`, `{"seconds": 86400, "field": "at"}`, `{"seconds": 60, "field": "other"}`} {
		f := newFixture(t)
		// The sweep stays away, as it would for an hour after a pass.
		must(t, f.insert(bson.D("_id", "new")))
		must(t, f.retain(`{"seconds": 3600, "field": "at"}`))
		must(t, f.sweepExpired(t.Context()))
		f.fill(2*sweepDocs+2, func(i int) bson.Doc {
			return bson.D("_id", i, "at", bson.Date(time.Now().Add(time.Duration(i%2)*-2*time.Hour).UnixMilli()))
		})
		must(t, f.retain(change))
		f.wantCount(sweepDocs+2, `{}`)
	}
}

func TestASweepThatPanicsKeepsNoLease(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1)))
	c := f.current(testNS)
	key := c.key(c.appendRecordOfID(nil, bson.Of(1)))
	item, err := f.store.Get(t.Context(), key)
	must(t, err)
	f.beforeCommit.Store(new(func(*kv.Batch) { panic("a bug") }))
	s := sweeper{op: f.op(), c: c}
	if contain.Panic(func() error { return s.delete([]kv.Pair{{Key: key, Item: item}}) }) == nil {
		t.Fatal("there was no panic")
	}
	f.beforeCommit.Store(nil)
	_, err = f.op().Drop(testNS)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, f.catalog.AwaitOlder(ctx, testNS.name()))
}
