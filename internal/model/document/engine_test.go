package document

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var testNS = Namespace{"db", "c"}

type fixture struct {
	*Engine
	t    *testing.T
	skew atomic.Int64
	// beforeCommit, if set, runs ahead of each commit of documents or index entries.
	beforeCommit     atomic.Pointer[func(*kv.Batch)]
	hooked, unhooked kv.Store
	syncs            atomic.Int64
}

type hookedStore struct {
	kv.Store
	f *fixture
}

func (s hookedStore) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if hook := s.f.beforeCommit.Load(); hook != nil && len(batch.Writes) > 0 && batch.Writes[0].Key.Space >= kv.FirstDataSpace {
		(*hook)(batch)
	}
	return s.Store.Commit(ctx, batch)
}

func (s hookedStore) Sync(ctx context.Context) error {
	s.f.syncs.Add(1)
	return s.Store.Sync(ctx)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.start(storetest.Wrapped(t, f.hook))
	return f
}

func (f *fixture) hook(store kv.Store) kv.Store {
	f.unhooked = store
	return hookedStore{store, f}
}

func (f *fixture) start(store kv.Store) {
	f.hooked = store
	f.open()
	f.t.Cleanup(func() {
		f.beforeCommit.Store(nil)
		f.checkData()
		f.Close()
	})
}

func (f *fixture) open() {
	var err error
	f.Engine, err = Open(context.Background(), f.hooked, Options{
		TempDir: f.t.TempDir(), Now: func() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) },
	})
	must(f.t, err)
}

func (f *fixture) checkData() {
	for c := range f.allCollections() {
		if c.isView() {
			continue
		}
		if report, err := f.op().Check(c.ns); err != nil || len(report.Problems) > 0 {
			f.t.Errorf("%s is damaged: %v %+v", c.ns, err, report)
		}
	}
	if orphans, err := f.catalog.Orphans(context.Background()); err != nil || len(orphans) > 0 {
		f.t.Errorf("spaces %v belong to nothing: %v", orphans, err)
	}
}

// scaled returns how much of some work to do. On Vitess each commit takes milliseconds.
func scaled(inMemory, onVitess int) int {
	if vitesstest.Wanted() {
		return onVitess
	}
	return inMemory
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) op() *Op { return f.NewOp(context.Background()) }

func (f *fixture) insert(docs ...bson.Doc) (err error) {
	f.op().Insert(testNS, docs, 0, func(_ int, failure error) bool { err = failure; return false })
	return err
}

func (f *fixture) fill(n int, doc func(i int) bson.Doc) {
	docs := make([]bson.Doc, n)
	for i := range docs {
		docs[i] = doc(i)
	}
	must(f.t, f.insert(docs...))
}

func (f *fixture) update(filter, change bson.Doc) (WriteResult, error) {
	return f.op().Modify(testNS, &Modification{Query: Query{Filter: filter}, Update: bson.Of(change), Upsert: change != nil})
}

func (f *fixture) createIndex(op *Op, spec string) error {
	_, err := op.CreateIndexes(testNS, []bson.Doc{bson.MustJSON(spec)}, false)
	return err
}

func (f *fixture) wantCount(want int64, filter string) {
	f.t.Helper()
	if got, err := f.op().Count(testNS, &Query{Filter: bson.MustJSON(filter)}); got != want || err != nil {
		f.t.Fatalf("%s: %d documents (%v), want %d", filter, got, err, want)
	}
}

func together(n int, work func(worker int)) {
	var workers sync.WaitGroup
	for worker := range n {
		workers.Go(func() { work(worker) })
	}
	workers.Wait()
}

func TestRacingUpsertsMakeOneDocumentAndLoseNoIncrement(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"name": 1}, "name": "name", "unique": true}`))
	names := scaled(20, 3)
	together(8, func(int) {
		for i := range 10 * names {
			if _, err := f.update(bson.D("name", i/10), bson.D("$inc", bson.D("n", 1))); err != nil {
				t.Error(err)
			}
		}
	})
	f.wantCount(int64(names), `{}`)
	f.wantCount(int64(names), `{"n": 80}`)
}

func TestEachJobGoesToOneWorker(t *testing.T) {
	f := newFixture(t)
	jobs := scaled(300, 40)
	f.fill(jobs, func(i int) bson.Doc { return bson.D("priority", i%7, "takers", 0) })
	together(8, func(int) {
		for taken := true; taken; {
			result, err := f.op().Modify(testNS, &Modification{
				Query:  Query{Filter: bson.D("takers", 0), Sort: bson.D("priority", -1)},
				Update: bson.Of(bson.D("$inc", bson.D("takers", 1))),
			})
			if err != nil {
				t.Error(err)
			}
			taken = result.Matched == 1
		}
	})
	f.wantCount(int64(jobs), `{"takers": 1}`)
}

// The unique build fails or not as the writers happen to go. Either way the cleanup's check
// finds every index equal to the documents.
func TestBuildsUnderWrites(t *testing.T) {
	for seed := range uint64(scaled(8, 2)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			docs := scaled(3000, 1000)
			f := newFixture(t)
			f.fill(docs, func(i int) bson.Doc { return bson.D("_id", i, "a", i%10, "u", i) })
			var built atomic.Bool
			together(4, func(worker int) {
				if worker == 0 {
					defer built.Store(true)
					if err := f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`); err != nil {
						t.Error(err)
					}
					err := f.createIndex(f.op(), `{"key": {"u": 1}, "name": "u", "unique": true}`)
					if err != nil && (seed%2 == 0 || errcode.Of(err) != errcode.DuplicateKey) {
						t.Error(err)
					}
					return
				}
				random := rand.New(rand.NewPCG(seed, uint64(worker)))
				for !built.Load() {
					id := random.IntN(docs)
					change := bson.D("$set", bson.D("a", []any{random.IntN(10), "x"}, "u", float64(id+docs*random.IntN(2))))
					if random.IntN(4) == 0 {
						change = nil
					} else if seed%2 == 1 && random.IntN(500) == 0 {
						change = bson.D("$set", bson.D("u", random.IntN(docs)))
					}
					if _, err := f.update(bson.D("_id", id), change); err != nil && errcode.Of(err) != errcode.DuplicateKey {
						t.Error(err)
					}
				}
			})
		})
	}
}

func TestBuildGoesOnAfterARestart(t *testing.T) {
	f := newFixture(t)
	const docs = checkpointDocs + 4*backfillDocs
	f.fill(docs, func(i int) bson.Doc { return bson.D("_id", i, "a", []any{i % 100}) })

	ctx, stop := context.WithCancelCause(context.Background())
	hook := func(*kv.Batch) {
		if builds := f.Builds(); len(builds) == 1 && builds[0].Done.Load() > checkpointDocs {
			stop(ErrShutdown)
		}
	}
	f.beforeCommit.Store(&hook)
	if err := f.createIndex(f.NewOp(ctx), `{"key": {"a": 1}, "name": "a"}`); err == nil {
		t.Fatal("the build was not interrupted")
	}
	f.beforeCommit.Store(nil)
	if ix := f.current(testNS).indexNamed("a"); ix == nil || ix.state != writeOnly || len(ix.backfilled) == 0 {
		t.Fatalf("the interrupted index is %+v", ix)
	}
	f.Close()
	f.open()
	for f.current(testNS).isBuilding() {
		time.Sleep(time.Millisecond)
	}
	if n, err := f.op().Count(testNS, &Query{Hint: bson.String("a")}); n != docs || err != nil {
		t.Fatalf("the index has %d documents (%v), want %d", n, err, docs)
	}
}

func TestAWriteEndsASortedStretch(t *testing.T) {
	f := newFixture(t)
	const docs = 4 * backfillDocs
	f.fill(docs, func(i int) bson.Doc { return bson.D("_id", i, "a", i) })
	var changed atomic.Bool
	hook := func(batch *kv.Batch) {
		if len(batch.Writes) == backfillDocs && changed.CompareAndSwap(false, true) {
			_, err := f.update(bson.D("_id", docs-1), bson.D("$set", bson.D("a", -1)))
			must(t, err)
		}
	}
	f.beforeCommit.Store(&hook)
	must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`))
	if n, err := f.op().Count(testNS, &Query{Hint: bson.String("a")}); n != docs || err != nil || !changed.Load() {
		t.Fatalf("the index has %d entries (%v), want %d", n, err, docs)
	}
}

func TestDropEndsABuild(t *testing.T) {
	f := newFixture(t)
	f.fill(4*backfillDocs, func(i int) bson.Doc { return bson.D("a", i) })
	var dropped atomic.Bool
	hook := func(batch *kv.Batch) {
		if len(batch.Writes) == backfillDocs && dropped.CompareAndSwap(false, true) {
			_, err := f.op().Drop(testNS)
			must(t, err)
		}
	}
	f.beforeCommit.Store(&hook)
	if err := f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`); errcode.Of(err) != errcode.IndexBuildAborted {
		t.Fatalf("got %v, want IndexBuildAborted", err)
	}
}

func TestExpiry(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"at": 1}, "name": "at", "expireAfterSeconds": 60, "partialFilterExpression": {"temporary": true}}`))
	now := time.Now().UnixMilli()
	early, late := bson.Date(now), bson.Date(now+time.Hour.Milliseconds())
	for _, at := range []any{early, []any{late, early}, late, now, nil} {
		must(t, f.insert(bson.D("at", at, "temporary", true), bson.D("at", at)))
	}
	must(t, f.expireDocuments(context.Background()))
	f.wantCount(10, `{}`)
	f.skew.Store(int64(61 * time.Second))
	must(t, f.expireDocuments(context.Background()))
	f.wantCount(3, `{"temporary": true}`)
	f.wantCount(8, `{}`)
}

func TestRetryRecordsExpire(t *testing.T) {
	f := newFixture(t)
	records := func() int64 {
		must(t, f.expireRetryRecords(context.Background()))
		n, _, _, err := f.op().measure(kv.Whole(sessionKey(0, &SessionID{}).Space), 0)
		must(t, err)
		return n
	}
	session, err := f.CheckOut(context.Background(), SessionID{1})
	must(t, err)
	op := f.op()
	must(t, session.Retryable(op, 1))
	op.Insert(testNS, []bson.Doc{bson.Empty}, 0, nil)
	session.CheckIn()
	if n := records(); n != 1 {
		t.Fatalf("%d records of a fresh write", n)
	}
	f.skew.Store(int64(SessionTimeout + time.Second))
	if n := records(); n != 0 {
		t.Fatalf("%d records are left", n)
	}
}

func TestSnapshotReadsRepeat(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("a", 1)))
	count := func(at uint64) (int64, uint64, error) {
		op := f.op()
		at, release, err := op.ReadAt(at)
		if err != nil {
			return 0, 0, err
		}
		defer release()
		n, err := op.Count(testNS, &Query{Filter: bson.D("a", 1)})
		return n, at, err
	}
	_, at, err := count(0)
	must(t, err)
	must(t, f.insert(bson.D("a", 1)))
	must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`)) // not in the snapshot, so not to be used
	if n, _, err := count(at); n != 1 || err != nil {
		t.Fatalf("the snapshot has %d documents: %v", n, err)
	}
	f.skew.Store(int64(snapshotLifetime + time.Second))
	must(t, f.expireSessions(context.Background()))
	if _, _, err := count(at); errcode.Of(err) != errcode.SnapshotTooOld {
		t.Fatalf("got %v, want SnapshotTooOld", err)
	}
}

func TestCheckFindsDamage(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`))
	must(t, f.insert(bson.D("_id", 1, "a", 1)))
	var batch kv.Batch
	batch.Set(f.current(testNS).key(bson.AppendKey(nil, bson.Int32(1), nil)), bson.D("_id", 1, "a", 2))
	_, err := f.store.Commit(context.Background(), &batch)
	must(t, err)
	report, err := f.op().Check(testNS)
	must(t, err)
	if got, want := report.Indexes[1], (IndexReport{Name: "a", Keys: 1, Missing: 1, Extra: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	must(t, f.op().DropDatabase(testNS.DB))
}
