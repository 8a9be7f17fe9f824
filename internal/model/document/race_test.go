package document

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// patient returns an operation that gives up where it would otherwise hang the test.
func (f *fixture) patient() *Op {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	f.t.Cleanup(cancel)
	return f.NewOp(ctx)
}

// begin starts a transaction, and returns what makes each of its statements.
func (f *fixture) begin() (*Session, func() *Op) {
	session, err := f.CheckOut(context.Background(), SessionID{1})
	must(f.t, err)
	f.t.Cleanup(session.CheckIn)
	must(f.t, session.Transaction(f.op(), 1, true))
	return session, func() *Op {
		op := f.patient()
		must(f.t, session.Transaction(op, 1, false))
		return op
	}
}

func byID(id any, change string) *Modification {
	return &Modification{Query: Query{Filter: bson.D("_id", id)}, Update: bson.Of(bson.MustJSON(change))}
}

func (f *fixture) changes(stream Cursor) string {
	must(f.t, f.Sync(context.Background()))
	_, err := f.store.Head(context.Background()) // a shared store orders its changes a little later
	must(f.t, err)
	var kinds []string
	_, err = stream.Run(func(event bson.Doc) bool {
		kinds = append(kinds, event.Get("operationType").Text()+" "+event.Lookup("ns.coll").Text())
		return true
	})
	must(f.t, err)
	return strings.Join(kinds, ", ")
}

func TestInsertGoesOnUnderItsNameAfterARename(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`))
	stream, err := f.op().Watch(Namespace{DB: testNS.DB}, bson.Of(bson.Empty))
	must(t, err)
	docs := []bson.Doc{bson.D("_id", 1), bson.D("_id", 1), bson.D("_id", 2, "a", []any{1, 5})}
	stored := f.op().Insert(testNS, docs, 0, func(int, error) bool {
		must(t, f.patient().Rename(testNS, Namespace{testNS.DB, "d"}, false))
		return true
	})
	if got, want := f.changes(stream), "insert c, rename c, insert c"; got != want || stored != 2 {
		t.Errorf("stored %d, with the events %s; want 2, with %s", stored, got, want)
	}
	f.wantCount(1, `{"a": {"$gt": 2, "$lt": 3}}`)
}

func TestNoWriteFollowsADrop(t *testing.T) {
	f := newFixture(t)
	f.fill(3, func(i int) bson.Doc { return bson.D("_id", i) })
	stream, err := f.op().Watch(Namespace{DB: testNS.DB}, bson.Of(bson.Empty))
	must(t, err)
	_, err = f.op().Modify(testNS, &Modification{Multi: true, Update: bson.Array(bson.Empty), change: func(d bson.Doc) (bson.Doc, error) {
		if d.Get("_id").Int() == 1 {
			must(t, f.op().DropDatabase(testNS.DB))
		}
		return withField(d, "a", bson.Int32(1)), nil
	}})
	if got, want := f.changes(stream), "update c, drop c, dropDatabase , invalidate "; got != want || errcode.Of(err) != errcode.QueryPlanKilled {
		t.Errorf("got %v, with the events %s; want QueryPlanKilled, with %s", err, got, want)
	}
}

func TestUpsertOutlastsManyRaces(t *testing.T) {
	f := newFixture(t)
	must(t, f.op().Create(testNS, bson.Empty))
	key := f.current(testNS).key(bson.AppendKey(nil, bson.Int32(1), nil))
	var rivals atomic.Int64
	rival := func(*kv.Batch) {
		var batch kv.Batch
		if n := rivals.Add(1); n <= 3 {
			batch.Set(key, bson.D("_id", 1, "free", n == 3))
			_, err := f.unhooked.Commit(context.Background(), &batch)
			must(t, err)
		}
	}
	f.beforeCommit.Store(&rival)
	_, err := f.update(bson.D("_id", 1, "free", true), bson.D("$set", bson.D("free", false)))
	must(t, err)
	if _, err := f.update(bson.D("_id", 1, "free", true), bson.D("$set", bson.D("free", false))); errcode.Of(err) != errcode.DuplicateKey {
		t.Errorf("got %v, want DuplicateKey", err)
	}
}

func TestTransactionGoesOnDuringABuild(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"a": 1}, "name": "a"}`))
	must(t, f.insert(bson.D("_id", 1, "u", 1)))
	backfilling, goOn := make(chan struct{}), make(chan struct{})
	var paused atomic.Bool
	pause := func(batch *kv.Batch) {
		if c := f.current(testNS); c.isBuilding() && batch.Writes[0].Key.Space == c.indexNamed("u").Space && paused.CompareAndSwap(false, true) {
			close(backfilling)
			<-goOn
		}
	}
	f.beforeCommit.Store(&pause)
	var building sync.WaitGroup
	building.Go(func() {
		if err := f.createIndex(f.op(), `{"key": {"u": 1}, "name": "u", "unique": true}`); err != nil {
			t.Error(err)
		}
	})
	defer building.Wait()
	defer close(goOn)
	<-backfilling

	session, statement := f.begin()
	for range 2 {
		_, err := statement().Modify(testNS, byID(1, `{"$inc": {"u": 1}}`))
		must(t, err)
	}
	must(t, f.createIndex(statement(), `{"key": {"a": 1}, "name": "a"}`))
	must(t, session.Commit(f.op(), 1, bson.Missing))
}

func TestExpiryPassesOverWhatATransactionHolds(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"at": 1}, "name": "at", "expireAfterSeconds": 20}`))
	f.fill(2, func(i int) bson.Doc { return bson.D("_id", i, "at", bson.Date(time.Now().UnixMilli())) })
	_, statement := f.begin()
	_, err := statement().Modify(testNS, byID(0, `{"$set": {"held": true}}`))
	must(t, err)
	f.skew.Store(int64(21 * time.Second))
	must(t, f.expireDocuments(f.patient().Env.Context))
	f.wantCount(0, `{"_id": 1}`)
}

func TestExpiryGoesByThePresentIndex(t *testing.T) {
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"at": 1}, "name": "at", "expireAfterSeconds": 0}`))
	listed := f.current(testNS)
	must(t, f.op().DropDatabase(testNS.DB))
	must(t, f.createIndex(f.op(), `{"key": {"at": 1}, "name": "at"}`))
	must(t, f.insert(bson.D("at", bson.Date(0))))
	_, err := f.op().expire(listed, listed.indexes[0])
	must(t, err)
	f.wantCount(1, `{}`)
}

func TestStatementEndsWithItsTransactionsLifetime(t *testing.T) {
	f := newFixture(t)
	_, statement := f.begin()
	f.skew.Store(int64(TransactionLifetime - time.Millisecond))
	op := statement()
	<-op.Env.Context.Done()
	if err := op.Env.Check(); errcode.Of(err) != errcode.TransactionExceededLifetimeLimitSeconds {
		t.Errorf("got %v", err)
	}
}

func TestRewritingOneDocumentCountsTowardsATransactionsLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1)))
	_, statement := f.begin()
	const size = 8 << 20
	var err error
	for i := 0; i <= kv.MaxBatchBytes/size && err == nil; i++ {
		_, err = statement().Modify(testNS, &Modification{Update: bson.Of(bson.D("i", i, "pad", bson.Binary(0, make([]byte, size))))})
	}
	if errcode.Of(err) != errcode.TransactionTooLarge {
		t.Errorf("got %v, want TransactionTooLarge", err)
	}
}

func TestOutLeavesNothingBehindACrash(t *testing.T) {
	f := newFixture(t)
	must(t, f.op().Create(Namespace{"db", "tmp.agg_out." + bson.NewOID().OID().Hex()}, bson.Empty))
	must(t, f.op().Create(Namespace{"db", "tmp.agg_out.mine"}, bson.Empty))
	f.Close()
	f.open()
	for f.isShared() && len(f.Collections("db")) > 1 { // there it is a job of upkeep
		time.Sleep(time.Millisecond)
	}
	if left := f.Collections("db"); len(left) != 1 || left[0].Get("name").Text() != "tmp.agg_out.mine" {
		t.Errorf("left: %v", left)
	}
}

// sourceFunc is a cursor that calls a function for its documents.
type sourceFunc func(yield func(bson.Doc) bool) (bool, error)

func (s sourceFunc) Run(yield func(bson.Doc) bool) (bool, error) { return s(yield) }
func (sourceFunc) Close()                                        {}

func TestOutFailsIfItsDatabaseIsDropped(t *testing.T) {
	f := newFixture(t)
	source := sourceFunc(func(yield func(bson.Doc) bool) (bool, error) {
		yield(bson.D("pad", strings.Repeat("x", insertGroupBytes)))
		err := f.op().DropDatabase(testNS.DB)
		yield(bson.Empty)
		return true, err
	})
	op := f.op()
	a := aggregator{op: op}
	err := a.Replace(struct{ DB, Collection string }(testNS), &cursorStream{cursor: source, env: &op.Env})
	if left := f.Collections(testNS.DB); err == nil || len(left) > 0 {
		t.Errorf("got %v, and the collections %v", err, left)
	}
}

func TestMultiUpdateChangesEachDocumentOnceInIndexOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	idBytes := scaled(4<<10, 16<<10)
	docs := scaled(2*maxUpdatedBytes/idBytes, maxUpdatedBytes/idBytes+40)
	f := newFixture(t)
	must(t, f.createIndex(f.op(), `{"key": {"u": 1}, "name": "u", "unique": true}`))
	f.fill(docs, func(i int) bson.Doc { return bson.D("_id", fmt.Sprintf("%0*d", idBytes, docs-i), "u", i) })
	// The first shift is free of duplicates only in the index's order. The second moves each document ahead.
	for _, shift := range []int{-1, docs} {
		result, err := f.op().Modify(testNS, &Modification{
			Query: Query{Filter: bson.D("u", bson.D("$gte", -1)), Hint: bson.String("u")}, Multi: true, Update: bson.Of(bson.D("$inc", bson.D("u", shift))),
		})
		if err != nil || result.Modified != int64(docs) {
			t.Fatalf("a shift by %d changed %d of %d documents: %v", shift, result.Modified, docs, err)
		}
	}
}

func TestSnapshotDoesNotReadADroppedCollectionAsEmpty(t *testing.T) {
	f := newFixture(t)
	must(t, f.insert(bson.D("_id", 1)))
	before := f.op()
	_, release, err := before.ReadAt(0)
	must(t, err)
	defer release()
	_, statement := f.begin()
	must(t, f.op().DropDatabase(testNS.DB))
	for _, op := range []*Op{before, statement()} {
		if n, err := op.Count(testNS, &Query{}); errcode.Of(err) != errcode.SnapshotUnavailable {
			t.Errorf("counted %d, %v; want SnapshotUnavailable", n, err)
		}
	}
	after := f.op()
	_, release, err = after.ReadAt(0)
	must(t, err)
	defer release()
	_, err = after.Count(testNS, &Query{})
	must(t, err)
}

func TestLookedUpDocumentsShareOneSync(t *testing.T) {
	f := newFixture(t)
	op := f.op()
	stream, err := op.Aggregate(testNS, &Aggregation{
		Stages: []bson.Doc{bson.MustJSON(`{"$changeStream": {"fullDocument": "updateLookup"}}`)},
		Source: func(ns Namespace, _ string, spec bson.Value) (Cursor, error) { return op.Watch(ns, spec) },
	})
	must(t, err)
	defer stream.Close()
	must(t, f.insert(bson.D("_id", 1)))
	for range 3 {
		_, err := f.op().Modify(testNS, byID(1, `{"$inc": {"n": 1}}`))
		must(t, err)
	}
	before := f.syncs.Load() + 1 // f.changes makes one
	if got := f.changes(stream); strings.Count(got, "update") != 3 || f.syncs.Load() != before+1 {
		t.Errorf("%s took %d syncs, want 1", got, f.syncs.Load()-before)
	}
}
