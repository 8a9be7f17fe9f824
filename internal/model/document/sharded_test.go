package document

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/shard"
)

func (f *fixture) shard(key string) {
	f.t.Helper()
	must(f.t, f.op().Shard(testNS, ShardOptions{Key: bson.MustJSON(key)}))
}

// find reads a result a few documents at a time, and sorts it if the query does not.
func (f *fixture) find(ns Namespace, q Query) (found []string, err error) {
	cursor, err := f.op().Find(ns, &q)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	for done := false; !done && err == nil; {
		done, err = cursor.Run(func(doc bson.Doc) bool {
			found = append(found, doc.Get("_id").String())
			return len(found)%7 != 0
		})
	}
	if q.Sort == nil {
		slices.Sort(found)
	}
	return found, err
}

func randomQuery(r bsontest.Random) Query {
	q := Query{Filter: r.Filter(2)}
	someIDs := bson.D("$in", r.List(1+r.IntN(30), func() bson.Value { return bson.Int(r.IntN(400)) }))
	switch r.IntN(8) {
	case 0:
		q.Filter = bson.D("k", r.Scalar())
	case 1:
		q.Filter = bson.D("k", bson.D("$in", r.List(3, r.Scalar)), "a", r.Condition(1))
	case 2:
		q.Filter = bson.D(bsontest.Pick(r, "_id", "n"), someIDs)
	case 3:
		q.Filter = bson.D(bsontest.Pick(r, "_id", "n"), bson.D(bsontest.Pick(r, "$eq", "$gt", "$lte"), r.IntN(300)))
	case 4:
		q.Filter = bson.D("k", r.Text(), "n", someIDs)
		q.Collation = bsontest.Pick(r, nil, bson.D("locale", "en", "strength", 1))
	}
	if r.OneIn(2) {
		direction := 1 - 2*r.IntN(2)
		q.Sort = bsontest.Pick(r, bson.D("_id", direction), bson.D("n", direction), bson.D("k", direction, "n", direction), bson.D("a", direction, "_id", 1))
		q.Skip, q.Limit = r.Int64N(3)*10, r.Int64N(3)*15
	}
	return q
}

func TestShardingChangesNoResult(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	plain := Namespace{"db", "plain"}
	for seed, key := range []string{`{"k": 1}`, `{"_id": "hashed"}`, `{"k": 1, "n": 1}`} {
		t.Run(key, func(t *testing.T) {
			var f *fixture
			r := bsontest.New(uint64(seed))
			if seed == 0 {
				f = newFixture(t)
			} else {
				f = join(t, storetest.Shared(t)()).fixture // which reads ahead
			}
			var docs []bson.Doc
			for i := range 300 {
				doc := withField(withField(bsontest.WithID(i, r.Doc(2)), "k", r.Scalar()), "n", bson.Int(i*7%300))
				if i%100 == 0 {
					doc = withField(doc, "pad", bson.String(strings.Repeat("x", 100<<10)))
				}
				if !strings.Contains(doc.JSON(), "$undefined") {
					docs = append(docs, doc)
				}
			}
			must(t, f.op().insertAll(plain, docs...))
			must(t, f.insert(docs[:100]...))
			must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`))
			f.shard(key)
			must(t, f.insert(docs[100:]...))
			must(t, f.createIndex(f.op(), `{"key": {"n": -1}, "name": "n"}`))
			for range scaled(600, 20) {
				q := randomQuery(r)
				want, wantErr := f.find(plain, q)
				if got, err := f.find(testNS, q); !slices.Equal(got, want) || errcode.Of(err) != errcode.Of(wantErr) {
					t.Fatalf("%s by %s, %d+%d:\n got %v %v\nwant %v %v", q.Filter, q.Sort, q.Skip, q.Limit, got, err, want, wantErr)
				}
			}
		})
	}
}

func TestSearchesMergeBuckets(t *testing.T) {
	f := newFixture(t)
	f.shard(`{"_id": 1}`)
	f.fill(100, func(i int) bson.Doc {
		return bson.D("_id", i, "at", []any{i, 0}, "words", fmt.Sprint("w", i%10, " w", i%7))
	})
	must(t, f.createIndex(f.op(), `{"key": {"at": "2d"}, "name": "at"}`))
	must(t, f.createIndex(f.op(), `{"key": {"words": "text"}, "name": "words"}`))
	f.wantCount(20, `{"$text": {"$search": "w8 w9"}}`)
	if got, err := f.find(testNS, Query{Filter: bson.MustJSON(`{"at": {"$near": [50.2, 0]}}`), Limit: 3}); fmt.Sprint(got) != "[49 50 51]" {
		t.Errorf("the nearest are %v: %v", got, err)
	}
}

func TestDocumentsSpreadEvenlyOverShards(t *testing.T) {
	const docs = 8000
	f := newFixture(t)
	f.shard(`{"_id": 1}`)
	f.fill(docs, func(i int) bson.Doc { return bson.D("_id", i) })
	for _, shards := range []uint64{2, 4, 8} {
		for i, width := uint64(0), 1<<63/shards*2; i < shards; i++ {
			n, _, _, err := f.op().measure(kv.Span{Space: f.current(testNS).space, First: kv.Token(i * width), Last: kv.Token(i*width + width - 1)}, 0)
			if share := float64(n) * float64(shards) / docs; share < 0.9 || share > 1.1 || err != nil {
				t.Errorf("shard %d of %d has %d documents: %v", i, shards, n, err)
			}
		}
	}
}

func TestDocumentedRecord(t *testing.T) {
	key, err := shard.New(bson.D("k", 1), 0)
	must(t, err)
	c := collection{sharding: &sharding{Key: key}}
	record, err := c.appendRecord(nil, bson.D("_id", true, "k", "a"))
	must(t, err)
	if example := fmt.Sprintf("the key `%x`, under the token `%016x`", record, c.tokenOf(record)); !bytes.Contains(formatPage(t), []byte(example)) {
		t.Errorf("the page does not say %s", example)
	}
}

func TestShardingLosesNoWriteOfAnotherNode(t *testing.T) {
	a, b := twoNodes(t)
	a.fill(100, func(i int) bson.Doc { return bson.D("_id", i, "n", 0) })
	before := a.retried(func(op *Op) string { return fmt.Sprint(op.Insert(testNS, []bson.Doc{bson.D("once", 1)}, 0, nil)) })
	var sharded atomic.Bool
	var written int64
	together(2, func(worker int) {
		if worker == 0 {
			defer sharded.Store(true)
			a.shard(`{"_id": 1}`)
		}
		for ; worker == 1 && !sharded.Load(); written++ {
			if _, err := b.update(bson.D("_id", written), bson.D("$inc", bson.D("n", 1))); err != nil {
				t.Error(err)
			}
		}
	})
	a.wantCount(written, `{"n": 1}`)
	after := b.retried(func(op *Op) string { return fmt.Sprint(op.Insert(testNS, []bson.Doc{bson.D("once", 1)}, 0, nil)) })
	if b.wantCount(1, `{"once": 1}`); before != "1" || after != "1" || len(b.Collections(testNS.DB)) != 1 {
		t.Errorf("stored %s and %s, and left %v", before, after, b.Collections(testNS.DB))
	}
}

func TestARestartLiftsAPauseAndKeepsAShardKey(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1, "k", 1)))
	c := f.current(testNS)
	must(t, f.op().editPauses([]*collection{c}, func([]string) []string { return []string{"pause of a dead process"} }))
	f.Close()
	f.open()
	must(t, f.insert(bson.D("_id", 2, "k", 2)))
	f.shard(`{"k": 1}`)
	f.Close()
	f.open()
	f.wantCount(1, `{"k": 2}`)
	if key := f.ShardKey(testNS); key.JSON() != bson.D("k", 1).JSON() {
		t.Errorf("the shard key is %s", key)
	}
}

// tracingStore notes each request that a model makes for its data.
type tracingStore struct {
	kv.Store
	mu       sync.Mutex
	requests []string
}

func (s *tracingStore) note(kind string, keys ...kv.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(keys) == 0 || keys[0].Space < kv.FirstDataSpace && keys[0].Space != sessionKey(0, &SessionID{}).Space {
		return
	}
	if slices.ContainsFunc(keys, func(key kv.Key) bool { return key.Token != keys[0].Token }) {
		kind = "wide " + kind
	}
	s.requests = append(s.requests, kind)
}

func (s *tracingStore) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	s.note("get", key)
	return s.Store.Get(ctx, key)
}

func (s *tracingStore) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	s.note("get", keys...)
	return s.Store.MultiGet(ctx, keys, dst)
}

func (s *tracingStore) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	s.note("scan", kv.Key{Space: span.Space, Token: span.First}, kv.Key{Token: span.Last})
	return s.Store.Scan(ctx, span)
}

func (s *tracingStore) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	var keys []kv.Key
	for _, write := range batch.Writes {
		keys = append(keys, write.Key)
	}
	s.note("commit", keys...)
	return s.Store.Commit(ctx, batch)
}

func TestCommonCommandsMakeFewRequests(t *testing.T) {
	store := &tracingStore{Store: storetest.Shared(t)()}
	f, number := join(t, store), int64(0)
	write := func(do func(*Op) error) func() error {
		return func() error {
			session, err := f.CheckOut(t.Context(), SessionID{1})
			must(t, err)
			defer session.CheckIn()
			op := f.op()
			number++
			must(t, session.Retryable(op, number))
			return do(op)
		}
	}
	find := func(filter string) func() error {
		return func() error {
			cursor, err := f.op().Find(testNS, &Query{Filter: bson.MustJSON(filter)})
			if err == nil {
				defer cursor.Close()
				_, err = cursor.Run(func(bson.Doc) bool { return true })
			}
			return err
		}
	}
	for i, key := range []string{"", `{"_id": "hashed"}`, `{"k": 1}`} {
		must(t, f.op().DropDatabase(testNS.DB))
		if key != "" {
			f.shard(key)
		}
		must(t, f.createIndex(f.op(), `{"key": {"k": 1}, "name": "k_1"}`))
		f.fill(10, func(i int) bson.Doc { return bson.D("_id", i, "k", 1) })
		for name, test := range map[string]struct {
			run  func() error
			want [3]string
		}{
			"find by _id":  {find(`{"_id": 1}`), [3]string{"get", "get", "wide get"}},
			"find some":    {find(`{"_id": {"$in": [1, 2, 3]}}`), [3]string{"get", "wide get", "wide get"}},
			"find by both": {find(`{"_id": 1, "k": 1}`), [3]string{"get", "get", "get"}},
			"find by k":    {find(`{"k": 1}`), [3]string{"scan, get", strings.Repeat("scan, ", shard.MinBuckets) + "wide get", "scan, get"}},
			"insert":       {write(func(op *Op) error { return op.insertAll(testNS, bson.D("_id", "new", "k", 2)) }), [3]string{"commit", "commit", "commit"}},
			"update many": {func() error {
				_, err := f.op().Modify(testNS, &Modification{Query: Query{Filter: bson.D("k", 1)}, Multi: true, Update: bson.Of(bson.D("$inc", bson.D("n", 1)))})
				return err
			}, [3]string{"scan, get, commit", strings.Repeat("scan, ", shard.MinBuckets) + "wide get, wide commit", "scan, get, commit"}},
			"update": {write(func(op *Op) error {
				_, err := op.Modify(testNS, byID(1, `{"$inc": {"n": 1}}`))
				return err
			}), [3]string{"get, commit", "get, commit", "wide get, wide commit"}},
		} {
			store.requests = nil
			must(t, test.run())
			if got := strings.Join(store.requests, ", "); got != test.want[i] {
				t.Errorf("%s, sharded by %q: %s; want %s", name, key, got, test.want[i])
			}
		}
	}
}
