//go:build vitess

package vitesskv_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/kvtest"
	"github.com/steledb/stele/internal/kv/vitesskv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
)

const space = kv.FirstDataSpace

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t *testing.T, options vitesskv.Options) *vitesskv.Store {
	store := must(vitesskv.Open(t.Context(), options))
	t.Cleanup(func() { check(store.Close()) })
	return store
}

func fresh(t *testing.T) vitesskv.Options { return vitesskv.Options{Address: vitesstest.Address(t)} }

func spread(i int) kv.Key {
	name := fmt.Append(nil, i)
	return kv.Key{Space: space, Token: kv.TokenOf(name), Bytes: name}
}

func setting(key kv.Key, value []byte) *kv.Batch {
	return &kv.Batch{Writes: []kv.Write{{Key: key, Value: value}}}
}

func countRows(t *testing.T, a vitesskv.Address, where string) (count int) {
	check(vitesstest.DB(t, a).QueryRow("SELECT COUNT(*) FROM " + a.Table + " WHERE " + where).Scan(&count))
	return count
}

func TestConformance(t *testing.T) {
	kvtest.Run(t, func(t *testing.T) func() kv.Store {
		options := fresh(t)
		return func() kv.Store { return must(vitesskv.Open(t.Context(), options)) }
	})
}

func TestOneKeyTakesOneRoundTrip(t *testing.T) {
	store, ctx := open(t, fresh(t)), t.Context()
	before := store.RoundTrips()
	insert := setting(spread(1), bytes.Repeat([]byte("v"), 500_000))
	insert.Require(spread(1), kv.Absent)
	must(store.Commit(ctx, insert))
	update := setting(spread(1), []byte("small"))
	update.Require(spread(1), must(store.Get(ctx, spread(1))).Version)
	must(store.Commit(ctx, update))
	if trips := store.RoundTrips() - before; trips != 3 {
		t.Errorf("an insert, a read and an update took %d round trips", trips)
	}
}

func TestConcurrentRequestsShareRoundTripsButNotConflicts(t *testing.T) {
	const workers = 400
	store, ctx := open(t, fresh(t)), t.Context()
	var old kv.Batch
	for i := 0; i < workers; i += 50 {
		old.Set(spread(i), []byte("old"))
	}
	must(store.Commit(ctx, &old))
	before := store.RoundTrips()
	var all sync.WaitGroup
	for i := range workers {
		all.Go(func() {
			batch := setting(spread(i), []byte("new"))
			batch.Require(spread(i), kv.Absent)
			_, err := store.Commit(ctx, batch)
			value := string(must(store.Get(ctx, spread(i))).Value)
			if existed := i%50 == 0; existed != errors.Is(err, kv.ErrConflict) || existed != (value == "old") {
				t.Errorf("key %d holds %q after %v", i, value, err)
			}
		})
	}
	all.Wait()
	if trips := store.RoundTrips() - before; trips > workers {
		t.Errorf("%d requests took %d round trips", 2*workers, trips)
	}
}

func TestRowsSpreadEvenlyAndScansCrossEveryEdge(t *testing.T) {
	const count = 4000
	options := fresh(t)
	store, ctx := open(t, options), t.Context()
	starts := store.ShardStarts()
	var batch kv.Batch
	for i := range count {
		batch.Set(spread(i), nil)
	}
	edges := []kv.Token{0, starts[1] - 1, starts[1], starts[1] + 1, math.MaxUint64}
	for _, token := range edges {
		batch.Set(kv.Key{Space: space + 1, Token: token}, nil)
	}
	must(store.Commit(ctx, &batch))

	for _, shard := range []string{"-80", "80-"} {
		address := options.Address
		address.Keyspace += ":" + shard
		if rows := countRows(t, address, fmt.Sprint("space = ", space)); rows < count/2*9/10 || rows > count/2*11/10 {
			t.Errorf("shard %s has %d of %d rows", shard, rows, count)
		}
	}
	scanned := func(span kv.Span) (n int) {
		for _, err := range store.Scan(ctx, span) {
			check(err)
			n++
		}
		return n
	}
	for _, reverse := range []bool{false, true} {
		if n := scanned(kv.Span{Space: space, Last: math.MaxUint64, Reverse: reverse}); n != count {
			t.Errorf("a scan gives %d of %d keys", n, count)
		}
		for i, first := range edges {
			for j, last := range edges {
				if n := scanned(kv.Span{Space: space + 1, First: first, Last: last, Reverse: reverse}); n != max(j-i+1, 0) {
					t.Errorf("a scan from %x to %x gives %d keys", first, last, n)
				}
			}
		}
	}
}

func TestReplacedLargeValuesGiveBackTheirRows(t *testing.T) {
	options := fresh(t)
	store, ctx := open(t, options), t.Context()
	for _, letter := range "ab" {
		must(store.Commit(ctx, setting(spread(1), bytes.Repeat([]byte{byte(letter)}, 2_500_000))))
	}
	check(vitesskv.SweepPieces(store, ctx))
	if rows := countRows(t, options.Address, "space = 2"); rows != 3 || bytes.Count(must(store.Get(ctx, spread(1))).Value, []byte("b")) != 2_500_000 {
		t.Errorf("%d pieces are left, or the value is not whole", rows)
	}
	check(store.Reclaim(ctx, kv.Whole(space)))
	check(vitesskv.SweepPieces(store, ctx))
	if rows := countRows(t, options.Address, "space > 0"); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
}

func TestACommitPastItsDeadlineFails(t *testing.T) {
	store, ctx := open(t, fresh(t)), t.Context()
	for _, margin := range []time.Duration{-time.Second, time.Hour} {
		for i, batch := range []*kv.Batch{setting(spread(0), nil), setting(spread(1), nil)} {
			if batch.Deadline = time.Now().Add(margin); i == 1 {
				batch.Require(spread(2), kv.Absent)
			}
			_, err := store.Commit(ctx, batch)
			if late := margin < 0; late != errors.Is(err, kv.ErrRetryable) || late == must(store.Get(ctx, spread(i))).Exists() {
				t.Errorf("commit %d with %v to spare gives %v", i, margin, err)
			}
		}
	}
}

// The second process's clock is behind, and each counts one key up.
func TestTheFeedOrdersTheCommitsOfTwoProcesses(t *testing.T) {
	const rounds = 40
	options, ctx := fresh(t), t.Context()
	slow := options
	slow.Now = func() time.Time { return time.Now().Add(-time.Minute) }
	stores := []*vitesskv.Store{open(t, options), open(t, slow)}
	from := must(stores[0].Head(ctx))
	var all sync.WaitGroup
	for _, store := range stores {
		all.Go(func() {
			for range rounds {
				must(kv.Update(ctx, store, new(kv.Locks), spread(1), func(item kv.Item, batch *kv.Batch) error {
					batch.Set(spread(1), append(bytes.Clone(item.Value), 'x'))
					batch.Note = kvtest.Note(batch.Writes[0].Value)
					return nil
				}))
			}
		})
	}
	defer all.Wait()
	for seen := 0; seen < 2*rounds; {
		store := stores[seen%2]
		check(store.AwaitChange(ctx, from))
		changes, next, err := store.Changes(ctx, from, 100)
		check(err)
		for _, change := range changes {
			if seen++; len(change.Note) != seen {
				t.Fatalf("change %d is number %d", seen, len(change.Note))
			}
		}
		from = next
	}
}

func TestACommitThatStallsWhileTheFeedStartsIsInIt(t *testing.T) {
	options, ctx := fresh(t), t.Context()
	writer, watcher := open(t, options), open(t, options)
	must(writer.Commit(ctx, setting(spread(1), nil)))
	batch := setting(spread(2), nil)
	batch.Require(spread(1), must(writer.Get(ctx, spread(1))).Version)
	batch.Note = kvtest.Note("stalled")
	blocker := must(vitesstest.DB(t, options.Address).BeginTx(ctx, nil))
	must(blocker.Exec(fmt.Sprint("UPDATE ", options.Address.Table, " SET v = v WHERE space = ", space)))
	var writing sync.WaitGroup
	writing.Go(func() { must(writer.Commit(ctx, batch)) })
	time.Sleep(200 * time.Millisecond)
	from := must(watcher.Head(ctx))
	check(blocker.Rollback())
	writing.Wait()
	must(watcher.Head(ctx))
	if changes, _, err := watcher.Changes(ctx, from, 100); err != nil || len(changes) != 1 || string(changes[0].Note) != "stalled" {
		t.Errorf("the feed gives %v and %v", changes, err)
	}
}

func TestANoteGoesOnTheShardThatCommitsFirst(t *testing.T) {
	batch := setting(kv.Key{Space: space, Token: math.MaxUint64}, nil)
	batch.Set(kv.Key{Space: space + 1, Token: 1}, nil)
	if token := must(vitesskv.NoteToken(open(t, fresh(t)), batch)); token != 1 {
		t.Errorf("the note goes with token %x", token)
	}
}

func TestARefusedStatementIsCheckedAgainstThePresentShards(t *testing.T) {
	store := open(t, fresh(t))
	if vitesskv.HaveSplit(store, 1, 2) || !vitesskv.HaveSplit(store, 1, math.MaxUint64) {
		t.Error("only tokens on two shards are parted")
	}
}

func TestTheFeedForgetsOldChanges(t *testing.T) {
	options, ctx := fresh(t), t.Context()
	options.FeedRetention = time.Nanosecond
	store := open(t, options)
	start := must(store.Head(ctx))
	large := kvtest.Note(strings.Repeat("n", 3<<20))
	must(store.Commit(ctx, &kv.Batch{Note: large}))
	end := must(store.Head(ctx))
	if changes, _, err := store.Changes(ctx, start, 1); err != nil || len(changes) != 1 || string(changes[0].Note) != string(large) {
		t.Fatalf("the feed gives %d changes and %v", len(changes), err)
	}
	check(vitesskv.TrimFeed(store, ctx))
	if _, _, err := store.Changes(ctx, start, 1); !errors.Is(err, kv.ErrHistoryLost) || countRows(t, options.Address, "space = 1") != 0 {
		t.Errorf("a trimmed position gives %v, or its change is still stored", err)
	}
	if _, _, err := store.Changes(ctx, end, 1); err != nil {
		t.Errorf("the last position gives %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	options := fresh(t)
	newer := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, 2), 1)
	must(open(t, options).Commit(t.Context(), setting(kv.Key{Bytes: []byte("starts")}, newer)))
	if _, err := vitesskv.Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestTheFormatPageShowsATrueRow(t *testing.T) {
	options := fresh(t)
	must(open(t, options).Commit(t.Context(), setting(kv.Key{Space: 64, Token: 1<<63 + 1, Bytes: []byte("a")}, []byte("hi"))))
	var p, k, v []byte
	check(vitesstest.DB(t, options.Address).QueryRow("SELECT p, k, v FROM "+options.Address.Table+" WHERE space = 64").Scan(&p, &k, &v))
	if row := fmt.Sprintf("space=64 p=%x k=%x v=%x\n", p, k, v); !bytes.Contains(must(os.ReadFile("../../../docs/format/vitess.md")), []byte(row)) {
		t.Errorf("the page does not show %s", row)
	}
}
