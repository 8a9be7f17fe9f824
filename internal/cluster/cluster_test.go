package cluster_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
)

func peers(n *cluster.Node) int {
	members, _ := n.Peers()
	return len(members)
}

func TestMembersComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := clustertest.Store(t)
		a, b, c := clustertest.Join(t, store), clustertest.Join(t, store), clustertest.Join(t, store)
		b.Advertise(map[string]string{"cql": "b:9042"})
		time.Sleep(time.Minute)
		if peers(a.Node) != 2 {
			t.Fatalf("a has %d peers", peers(a.Node))
		}
		c.Leave()
		time.Sleep(time.Second)
		if members, _ := a.Peers(); len(members) != 1 || members[0].Addresses["cql"] != "b:9042" {
			t.Fatalf("after one leaves, a's peers are %v", members)
		}

		b.Cut(true)
		for peers(a.Node) > 0 {
			time.Sleep(10 * time.Millisecond)
		}
		b.Hold()
		b.Cut(false)
		if _, err := b.Commit(t.Context(), &kv.Batch{Writes: []kv.Write{{Key: kv.Key{Space: kv.FirstDataSpace}}}}); !errors.Is(err, cluster.ErrNoLease) {
			t.Fatalf("an evicted node's commit gives %v", err)
		}
		b.Resume()
		if _, err := b.Get(t.Context(), kv.Key{Space: kv.FirstDataSpace}); err != nil {
			t.Fatalf("a node that is back gives %v", err)
		}
		time.Sleep(2 * kv.CommitLimit)
		records := 0
		for range store.Scan(t.Context(), kv.Whole(cluster.Space)) {
			records++
		}
		if peers(a.Node) != 1 || records != 2 {
			t.Fatalf("a has %d peers, and the store %d records", peers(a.Node), records)
		}
	})
}

func TestOneNodeAtATimeLeadsAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := clustertest.Store(t)
		nodes := []*clustertest.Node{clustertest.Join(t, store), clustertest.Join(t, store), clustertest.Join(t, store)}
		var running [3]atomic.Bool
		for i, node := range nodes {
			go node.Lead(t.Context(), "job", func(ctx context.Context) {
				running[i].Store(true)
				<-ctx.Done()
				running[i].Store(false)
			})
		}
		leader := func() (found int) {
			time.Sleep(30 * time.Second)
			count := 0
			for i := range running {
				if running[i].Load() {
					found, count = i, count+1
				}
			}
			if count != 1 {
				t.Fatalf("%d nodes run the job", count)
			}
			return found
		}
		first := leader()
		nodes[first].Cut(true)
		time.Sleep(30 * time.Second)
		nodes[first].Cut(false)
		second := leader()
		nodes[second].Leave()
		if third := leader(); second == first || third == second {
			t.Fatalf("the leaders were %d, %d and %d", first, second, third)
		}
	})
}

func TestALockIsFreeOnItsNodeOnceUnlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := clustertest.Join(t, clustertest.Store(t))
		for range 20 {
			_, unlock, err := node.TryLock(t.Context(), "x")
			if err != nil {
				t.Fatal(err)
			}
			if _, _, err := node.TryLock(t.Context(), "x"); !errors.Is(err, cluster.ErrLocked) {
				t.Errorf("while it is held: %v", err)
			}
			unlock()
		}
	})
}

func TestLocksExclude(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := clustertest.Store(t)
		nodes := []*clustertest.Node{clustertest.Join(t, store), clustertest.Join(t, store)}
		var inside atomic.Int64
		done := make(chan error)
		for i := range 20 {
			go func() {
				_, unlock, err := nodes[i%2].Lock(t.Context(), "x")
				if err == nil {
					if inside.Add(1) > 1 {
						err = errors.New("two hold the lock")
					}
					time.Sleep(70 * time.Millisecond)
					inside.Add(-1)
					unlock()
				}
				done <- err
			}()
		}
		for range 20 {
			if err := <-done; err != nil {
				t.Error(err)
			}
		}
	})
}

// buggy is a store that panics after a commit whose context says so.
type buggy struct{ kv.Store }

func (b buggy) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	at, err := b.Store.Commit(ctx, batch)
	if ctx.Value(buggy{}) != nil {
		panic("a bug")
	}
	return at, err
}

func TestAPanicInTakingALockLeavesItFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := buggy{clustertest.Store(t)}
		a, b := clustertest.Join(t, store), clustertest.Join(t, store)
		err := contain.Panic(func() error {
			_, _, err := a.Lock(context.WithValue(t.Context(), buggy{}, true), "x")
			return err
		})
		if err == nil {
			t.Fatal("there was no panic")
		}
		for _, node := range []*clustertest.Node{b, a} {
			time.Sleep(time.Second)
			_, unlock, err := node.TryLock(t.Context(), "x")
			if err != nil {
				t.Fatal(err)
			}
			unlock()
		}
	})
}

type idleFollower struct{}

func (idleFollower) CatchUp(context.Context, kv.Reader) error { return nil }
func (idleFollower) Progress() cluster.Progress               { return cluster.Progress{} }

func TestAPanicInReceivingCostsOnlyItsLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, received := clustertest.Store(t), make(chan string, 10)
		a, b := clustertest.Join(t, store), clustertest.Join(t, store)
		if _, err := b.Follow(t.Context(), "news", idleFollower{}); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer synctest.Wait()
		defer stop()
		out := a.Mail("news", nil)
		go out.Run(ctx)
		go b.Mail("news", func(message []byte) {
			if received <- string(message); string(message) == "bad" {
				panic("a bug")
			}
		}).Run(ctx)
		for _, message := range []string{"bad", "good"} {
			time.Sleep(time.Second)
			out.Send([]byte(message))
		}
		if time.Sleep(time.Second); len(received) != 2 || <-received != "bad" || <-received != "good" {
			t.Error("the messages did not each arrive once, in order")
		}
	})
}
