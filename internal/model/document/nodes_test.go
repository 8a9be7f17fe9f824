package document

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// member is an engine among several on one store.
type member struct {
	*fixture
	link *clustertest.Node
}

func join(t *testing.T, store kv.Store) member {
	f := &fixture{t: t}
	link := clustertest.Join(t, f.hook(store))
	f.start(link.Node)
	return member{f, link}
}

func twoNodes(t *testing.T) (a, b member) {
	connect := storetest.Shared(t)
	return join(t, connect()), join(t, connect())
}

// simulate runs a test of two nodes in memory, where waiting out a lease takes no time. A leads.
func simulate(t *testing.T, test func(t *testing.T, a, b member)) {
	synctest.Test(t, func(t *testing.T) {
		store := clustertest.Store(t)
		a := join(t, store)
		time.Sleep(time.Second)
		test(t, a, join(t, store))
	})
}

// evictionTime is enough for a silent node to be evicted and forgotten.
const evictionTime = 2 * time.Minute

// once has the next commit that suits run a function first.
func (f *fixture) once(suits func(*kv.Batch) bool, do func()) {
	var done atomic.Bool
	hook := func(batch *kv.Batch) {
		if (suits == nil || suits(batch)) && done.CompareAndSwap(false, true) {
			do()
		}
	}
	f.beforeCommit.Store(&hook)
}

func TestNodesShareCountersAndUniqueKeys(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.createIndex(a.op(), `{"key": {"name": 1}, "name": "name", "unique": true}`))
	together(4, func(worker int) {
		for i := range 30 {
			if _, err := []member{a, b}[worker%2].update(bson.D("name", i/3), bson.D("$inc", bson.D("n", 1))); err != nil {
				t.Error(err)
			}
		}
	})
	b.wantCount(10, `{}`)
	a.wantCount(10, `{"n": 12}`)
}

func TestCappedCollectionTakesInsertsFromTwoNodes(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.op().Create(testNS, bson.D("capped", true, "size", 1<<20, "max", 3)))
	for i := range 3 {
		a.once(nil, func() { must(t, b.insert(bson.D("_id", 2*i))) })
		must(t, a.insert(bson.D("_id", 2*i+1)))
	}
	a.wantCount(3, `{}`)
	b.wantCount(3, `{"_id": {"$gte": 3}}`)
	a.once(nil, func() { must(t, b.insert(bson.D("_id", "same"))) })
	if err := a.insert(bson.D("_id", "same")); errcode.Of(err) != errcode.DuplicateKey {
		t.Errorf("got %v, want DuplicateKey", err)
	}
}

func TestBuildSeesAnotherNodesWrites(t *testing.T) {
	a, b := twoNodes(t)
	const docs = 1500
	a.fill(docs, func(i int) bson.Doc { return bson.D("_id", i, "a", i, "u", i) })
	var built atomic.Bool
	together(3, func(worker int) {
		if worker == 0 {
			defer built.Store(true)
			if _, err := a.op().CreateIndexes(testNS, []bson.Doc{
				bson.MustJSON(`{"key": {"a": 1}, "name": "a"}`), bson.MustJSON(`{"key": {"u": 1}, "name": "u", "unique": true}`),
			}, false); err != nil {
				t.Error(err)
			}
		}
		for i := worker; worker > 0 && !built.Load(); i += 74 {
			if _, err := b.update(bson.D("_id", i%docs), bson.D("$set", bson.D("a", []any{i, -i}), "$inc", bson.D("u", docs))); err != nil {
				t.Error(err)
			}
		}
	})
	if err := b.insert(bson.D("u", -1), bson.D("u", -1)); errcode.Of(err) != errcode.DuplicateKey {
		t.Errorf("got %v, want DuplicateKey", err)
	}
}

func TestNoArrayIsIndexedBeforeEveryNodeExpectsOne(t *testing.T) {
	simulate(t, func(t *testing.T, a, b member) {
		must(t, a.createIndex(a.op(), `{"key": {"a": 1}, "name": "a"}`))
		b.link.Hold()
		var writers sync.WaitGroup
		for range 2 { // the second finds the index marked already
			writers.Go(func() { must(t, a.insert(bson.D("a", []any{1, 5}))) })
			time.Sleep(time.Second)
		}
		a.wantCount(0, `{}`)
		b.link.Resume()
		writers.Wait()
		b.wantCount(2, `{"a": {"$gt": 2, "$lt": 3}}`)
	})
}

func TestAnotherNodesWriteNeverFollowsARename(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.op().Create(testNS, bson.Empty))
	stream, err := a.op().Watch(Namespace{DB: testNS.DB}, bson.Of(bson.Empty))
	must(t, err)
	renamed := make(chan error, 1)
	b.once(nil, func() {
		go func() { renamed <- a.op().Rename(testNS, Namespace{testNS.DB, "d"}, false) }()
		for c := b.current(testNS); c != nil && !c.isPaused(); c = b.current(testNS) {
			time.Sleep(time.Millisecond)
		}
	})
	must(t, b.insert(bson.D("_id", 1)))
	must(t, <-renamed)
	must(t, b.insert(bson.D("_id", 1)))
	if got, want := a.changes(stream), "insert c, rename c, insert c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := a.op().Rename(testNS, Namespace{testNS.DB, "d"}, false); errcode.Of(err) != errcode.NamespaceExists || b.current(testNS).isPaused() {
		t.Errorf("a rename that is refused gave %v, or left its pause", err)
	}
}

func TestSnapshotKnowsOfAnotherNodesDrop(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.insert(bson.D("_id", 1)))
	_, statement := b.begin()
	must(t, a.op().DropDatabase(testNS.DB))
	if n, err := statement().Count(testNS, &Query{}); errcode.Of(err) != errcode.SnapshotUnavailable {
		t.Errorf("counted %d, %v; want SnapshotUnavailable", n, err)
	}
}

func TestTransactionsOnTwoNodesConflictAtCommit(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.insert(bson.D("_id", 1, "n", 0)))
	first, inFirst := a.begin()
	second, inSecond := b.begin()
	for _, op := range []*Op{inFirst(), inSecond()} {
		_, err := op.Modify(testNS, byID(1, `{"$inc": {"n": 1}}`))
		must(t, err)
	}
	second.id = SessionID{2}
	must(t, first.Commit(a.op(), 1, bson.Missing))
	if err := second.Commit(b.op(), 1, bson.Missing); errcode.Of(err) != errcode.WriteConflict {
		t.Errorf("got %v, want WriteConflict", err)
	}
	b.wantCount(1, `{"n": 1}`)
}

func TestSchemaChangesWaitForACommitOfUnknownOutcome(t *testing.T) {
	writes := map[string]func(member) error{
		"insert": func(m member) error { return m.insert(bson.D("_id", 2, "a", 2)) },
		"transaction": func(m member) error {
			session, in := m.begin()
			in().Insert(testNS, []bson.Doc{bson.D("_id", 2, "a", 2)}, 0, func(int, error) bool { return false })
			return session.Commit(m.op(), 1, bson.Missing)
		},
	}
	changes := map[string]func(member) error{
		"build": func(m member) error { return m.createIndex(m.op(), `{"key": {"a": 1}, "name": "a"}`) },
		"shard": func(m member) error { return m.op().Shard(testNS, ShardOptions{Key: bson.D("a", 1)}) },
	}
	for writeName, write := range writes {
		for changeName, change := range changes {
			for writer := range 2 {
				t.Run(fmt.Sprint(writeName, " on node ", writer, ", then ", changeName), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						link := &storetest.Faulty{Store: clustertest.Store(t)}
						nodes := []member{join(t, link), join(t, link)}
						must(t, nodes[0].insert(bson.D("_id", 1, "a", 1)))
						var landing sync.WaitGroup
						link.Next(func(commit func() error) error {
							landing.Go(func() {
								time.Sleep(kv.CommitLimit)
								if err := commit(); err != nil {
									t.Error(err)
								}
							})
							return kv.ErrUnknownOutcome
						})
						if err := write(nodes[writer]); !errors.Is(err, kv.ErrUnknownOutcome) {
							t.Errorf("the write gives %v", err)
						}
						err := change(nodes[0])
						landing.Wait()
						must(t, err)
						nodes[1].wantCount(1, `{"a": 2}`)
					})
				})
			}
		}
	}
}

func TestAnotherNodeTakesOverFromADeadOne(t *testing.T) {
	simulate(t, func(t *testing.T, a, b member) {
		const docs = 3 * backfillDocs
		a.fill(docs, func(i int) bson.Doc { return bson.D("_id", i, "at", bson.Date(time.Now().UnixMilli()+int64(i%2)*1e9)) })
		a.once(func(batch *kv.Batch) bool { return len(batch.Writes) == backfillDocs }, func() { a.link.Cut(true) })
		if err := a.createIndex(a.op(), `{"key": {"at": 1}, "name": "at", "expireAfterSeconds": 1}`); !errors.Is(err, kv.ErrRetryable) {
			t.Fatalf("got %v", err)
		}
		time.Sleep(evictionTime)
		b.wantCount(docs/2, `{}`)
		if _, err := a.op().Count(Namespace{"db", "unheard of"}, &Query{}); !errors.Is(err, kv.ErrRetryable) {
			t.Errorf("a node that may be out of date answered: %v", err)
		}
		a.link.Cut(false)
		time.Sleep(time.Second)
		if n, err := a.op().Count(testNS, &Query{Hint: bson.String("at")}); n != docs/2 || err != nil {
			t.Errorf("the index has %d documents: %v", n, err)
		}
	})
}

func TestWhatADeadNodeLeftIsClearedUp(t *testing.T) {
	simulate(t, func(t *testing.T, a, b member) {
		must(t, a.insert(bson.Empty))
		op := b.op()
		err := op.withTemporary(testNS.DB, func(temporary Namespace) error {
			must(t, op.Create(temporary, bson.Empty))
			return op.whilePaused([]*collection{b.current(testNS)}, func(string) error {
				time.Sleep(evictionTime)
				if len(a.Collections(testNS.DB)) != 2 || !a.current(testNS).isPaused() {
					t.Error("the work of a live node was cleared up")
				}
				b.link.Cut(true)
				return kv.ErrRetryable
			})
		})
		if !errors.Is(err, kv.ErrRetryable) {
			t.Fatalf("got %v", err)
		}
		must(t, a.insert(bson.Empty))
		time.Sleep(evictionTime)
		if left := a.Collections(testNS.DB); len(left) != 1 {
			t.Errorf("left: %v", left)
		}
		b.link.Cut(false)
		time.Sleep(time.Second)
	})
}

func TestOpenTransactionDoesNotKeepANodeOut(t *testing.T) {
	simulate(t, func(t *testing.T, a, b member) {
		must(t, a.insert(bson.D("_id", 1)))
		session, err := b.CheckOut(context.Background(), SessionID{1})
		must(t, err)
		op := b.op()
		must(t, session.Transaction(op, 1, true))
		_, err = op.Modify(testNS, byID(1, `{"$set": {"a": 1}}`))
		must(t, err)
		session.CheckIn()
		b.link.Cut(true)
		must(t, a.op().ForgetPlans(testNS))
		time.Sleep(TransactionLifetime / 3)
		b.link.Cut(false)
		b.wantCount(0, `{"a": 1}`)
		if open := b.IdleTransactions(); len(open) > 0 {
			t.Errorf("still open: %v", open)
		}
	})
}

// retried runs a command of session 1 with txnNumber 1.
func (f *fixture) retried(command func(*Op) string) string {
	session, err := f.CheckOut(context.Background(), SessionID{1})
	must(f.t, err)
	defer session.CheckIn()
	op := f.op()
	must(f.t, session.Retryable(op, 1))
	return command(op)
}

// Before each commit of an attempt in turn, the whole command runs on the other node.
func TestAttemptsOnTwoNodesApplyOnce(t *testing.T) {
	a, b := twoNodes(t)
	for overtaken := range int64(4) {
		ns := Namespace{fmt.Sprint("db", overtaken), "c"}
		must(t, a.op().insertAll(ns, bson.D("job", 1), bson.D("job", 2)))
		command := func(op *Op) string {
			outcome := []string{fmt.Sprint(op.Insert(ns, []bson.Doc{bson.D("new", 1), bson.D("new", 2)}, 0, nil))}
			for i, mod := range []*Modification{
				{Query: Query{Filter: bson.D("job", bson.D("$gt", 0))}, Return: ImageBefore},
				{Query: Query{Filter: bson.D("new", 1)}, Update: bson.Of(bson.MustJSON(`{"$inc": {"new": 10}}`))},
				{Query: Query{Filter: bson.D("_id", 0)}, Update: bson.Of(bson.MustJSON(`{"$inc": {"n": 1}}`)), Upsert: true},
			} {
				mod.Statement = 2 + i
				result, err := op.Modify(ns, mod)
				outcome = append(outcome, fmt.Sprint(result.Matched, result.Doc.Get("job").AsInt(), result.Upserted.IsMissing(), err))
			}
			return strings.Join(outcome, ", ")
		}
		var commits atomic.Int64
		var second string
		a.once(func(*kv.Batch) bool { return commits.Add(1) == overtaken+1 }, func() { second = b.retried(command) })
		const want = "2, 1 1 true <nil>, 1 0 true <nil>, 0 0 false <nil>"
		if first := a.retried(command); first != want || second != want {
			t.Errorf("overtaken at %d:\n%s\n%s\nwant %s", overtaken, first, second, want)
		}
		if n, err := b.op().Count(ns, &Query{}); n != 4 || err != nil {
			t.Errorf("overtaken at %d: %d documents, %v", overtaken, n, err)
		}
	}
}

func TestRetryThatMatchesNothingReportsTheFirstAttempt(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.insert(bson.D("_id", 1)))
	for _, node := range []member{a, b} {
		if got := node.retried(func(op *Op) string {
			result, err := op.Modify(testNS, &Modification{Return: ImageBefore})
			return fmt.Sprint(result.Matched, result.Doc.Get("_id").AsInt(), err)
		}); got != "1 1 <nil>" {
			t.Errorf("got %s", got)
		}
	}
}

// halfCommitted hides retry records from Get, as a shard does that has only prepared their commit.
type halfCommitted struct{ kv.Store }

func (s halfCommitted) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	if key.Space == catalog.SessionSpace {
		return kv.Item{}, nil
	}
	return s.Store.Get(ctx, key)
}

func TestRetryWaitsForARecordOnAnotherShard(t *testing.T) {
	connect := storetest.Shared(t)
	a, b := join(t, connect()), join(t, halfCommitted{connect()})
	must(t, a.op().Shard(testNS, ShardOptions{Key: bson.D("_id", 1)}))
	must(t, a.insert(bson.D("_id", 1, "state", "new")))
	for _, node := range []member{a, b} {
		if got := node.retried(func(op *Op) string {
			result, err := op.Modify(testNS, &Modification{Query: Query{Filter: bson.D("state", "new")}, Update: bson.Of(bson.D("$set", bson.D("state", "taken")))})
			return fmt.Sprint(result.Matched, err)
		}); got != "1 <nil>" {
			t.Errorf("got %s", got)
		}
	}
}

func TestMultiUpdateInGroupsActsAsOneByOne(t *testing.T) {
	a, b := twoNodes(t)
	must(t, a.createIndex(a.op(), `{"key": {"u": 1}, "name": "u", "unique": true}`))
	a.fill(40, func(i int) bson.Doc { return bson.D("_id", i, "u", i, "tags", []any{0, 1}) })
	updateAll := func(filter, change string) (WriteResult, error) {
		return a.op().Modify(testNS, &Modification{Query: Query{Filter: bson.MustJSON(filter)}, Multi: true, Update: bson.Of(bson.MustJSON(change))})
	}
	a.once(nil, func() {
		_, err := b.update(bson.D("_id", 7), bson.D("$set", bson.D("tags", []any{})))
		must(t, err)
	})
	if result, err := updateAll(`{"tags": 1}`, `{"$inc": {"tags.$": 1}}`); result.Modified != 39 || err != nil {
		t.Errorf("changed %d: %v", result.Modified, err)
	}
	b.wantCount(39, `{"tags": [0, 2]}`)
	if result, err := updateAll(`{}`, `{"$max": {"u": -1}}`); result.Matched != 40 || result.Modified != 0 || err != nil {
		t.Errorf("got %+v, %v", result, err)
	}
	if result, err := updateAll(`{}`, `{"$set": {"u": -1}}`); result.Modified != 1 || errcode.Of(err) != errcode.DuplicateKey {
		t.Errorf("changed %d: %v", result.Modified, err)
	}
}
