package mongo

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/document/bson"
)

// crashes returns how many seeds to try. They choose what a disk loses, and Vitess loses nothing.
func crashes(seeds uint64) uint64 {
	if vitesstest.Wanted() {
		return 1
	}
	return seeds
}

// crashUnderLoad runs workers until they have done some steps, cuts the power, and returns the
// server that comes up after, with how many steps of each worker had been acknowledged before.
func crashUnderLoad(n *node, seed uint64, workers int, step func(c *client, worker, i int) bool) (*node, []int64) {
	random := rand.New(rand.NewPCG(seed, 0))
	acknowledged := make([]atomic.Int64, workers)
	var total atomic.Int64
	var running sync.WaitGroup
	for worker := range workers {
		c := n.connect()
		running.Go(func() {
			for i := 0; step(c, worker, i); i++ {
				acknowledged[worker].Add(1)
				total.Add(1)
			}
		})
	}
	goal := 20 + random.Int64N(200)
	eventually(n.t, "the load makes progress", func() bool { return total.Load() > goal })
	before := make([]int64, workers)
	for worker := range before {
		before[worker] = acknowledged[worker].Load()
	}
	left := n.disk.afterCrash(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 40, RNG: random})
	n.stop()
	running.Wait()
	return startOn(n.t, left, n.config), before
}

func (c *client) succeeds(format string, args ...any) bool {
	reply, err := c.try(parse(format, args...))
	return err == nil && succeeded(reply)
}

// Each node also checks its indexes against its documents when it stops.
func TestCrashLosesNoAcknowledgedWrite(t *testing.T) {
	for seed := range crashes(12) {
		n := startNode(t)
		n.connect().run(`{"createIndexes": "c", "indexes": [{"key": {"tags": 1}, "name": "t"}, {"key": {"u": -1}, "name": "u", "unique": true}]}`)
		n, acknowledged := crashUnderLoad(n, seed, 4, func(c *client, worker, i int) bool {
			if worker == 0 && i == 2 && !c.succeeds(`{"createIndexes": "c", "indexes": [{"key": {"w": 1, "i": 1}, "name": "late"}]}`) {
				return false
			}
			id := fmt.Sprint(worker, "/", i)
			return c.succeeds(`{"insert": "c", "documents": [{"_id": %q, "u": %[1]q, "tags": [1, 2]}, {"_id": "%[1]s-", "u": "%[1]s-"}]}`, id) &&
				c.succeeds(`{"delete": "c", "deletes": [{"q": {"u": "%s-"}, "limit": 1}]}`, id) &&
				c.succeeds(`{"update": "c", "updates": [{"q": {"_id": %q}, "u": {"$set": {"w": %d, "i": %d}, "$pop": {"tags": 1}}}]}`, id, worker, i)
		})
		c := n.connect()
		for worker, steps := range acknowledged {
			c.expect(fmt.Sprintf(`{"n": %d}`, steps), `{"count": "c", "query": {"w": %d, "i": {"$lt": %d}, "tags": [1]}}`, worker, steps)
			c.expect(`{"n": 0}`, `{"count": "c", "query": {"_id": "%d/%d-"}}`, worker, steps-1)
		}
		n.stop()
	}
}

func TestRetryAppliesOnceAcrossACrash(t *testing.T) {
	increment := func(worker, i int) bson.Doc {
		statement := fmt.Sprintf(`{"q": {"_id": %d}, "u": {"$inc": {"n": 1}}, "upsert": true}`, worker)
		return parse(`{"update": "c", "updates": [%s, %[1]s, %[1]s], %s, "txnNumber": %d}`, statement, lsid(worker), i)
	}
	for seed := range crashes(6) {
		n, acknowledged := crashUnderLoad(startNode(t), seed, 3, func(c *client, worker, i int) bool {
			reply, err := c.try(increment(worker, i))
			return err == nil && succeeded(reply)
		})
		// Some later commands were done in whole or in part. Each is sent again, as its driver would.
		c := n.connect()
		for worker, steps := range acknowledged {
			last := int(steps) + 100
			for i := max(0, int(steps)-1); i <= last; i++ {
				if reply := c.send(increment(worker, i)); reply.Get("n").Int() != 3 && reply.Get("code").Int() != 225 {
					t.Fatalf("seed %d: %s", seed, reply)
				} else if reply.Get("code").Int() == 225 {
					last = max(last, i+1)
				}
			}
			c.expect(fmt.Sprintf(`{"cursor": {"firstBatch": [{"n": %d}]}}`, 3*(last+1)), `{"find": "c", "filter": {"_id": %d}}`, worker)
		}
		n.stop()
	}
}

func TestTransfersKeepTheirSumAcrossACrash(t *testing.T) {
	const accounts = 4
	for seed := range crashes(6) {
		n := startNode(t)
		setup := n.connect()
		for account := range accounts {
			setup.run(`{"insert": "c", "documents": [{"_id": %d, "balance": 100}]}`, account)
		}
		setup.run(`{"create": "log"}`)
		var number atomic.Int64
		n, acknowledged := crashUnderLoad(n, seed, 3, func(c *client, worker, i int) bool {
			for n.ctx.Err() == nil {
				txn := fmt.Sprintf(`%s, "txnNumber": %d, "autocommit": false`, lsid(worker), number.Add(1))
				const move = `{"update": "c", "updates": [{"q": {"_id": %d}, "u": {"$inc": {"balance": %d}}}], %s}`
				if c.succeeds(move, (worker+i)%accounts, -i, txn+`, "startTransaction": true`) &&
					c.succeeds(move, i*i%accounts, i, txn) &&
					c.succeeds(`{"insert": "log", "documents": [{"w": %d, "i": %d}], %s}`, worker, i, txn) &&
					c.succeeds(`{"commitTransaction": 1, "$db": "admin", %s}`, txn) {
					return true
				}
			}
			return false
		})
		c, sum := n.connect(), int64(0)
		for _, account := range c.drain(c.run(`{"find": "c"}`)) {
			sum += account.Doc().Get("balance").Int()
		}
		if sum != 100*accounts {
			t.Fatalf("seed %d: the accounts hold %d", seed, sum)
		}
		for worker, steps := range acknowledged {
			c.expect(fmt.Sprintf(`{"n": %d}`, steps), `{"count": "log", "query": {"w": %d, "i": {"$lt": %d}}}`, worker, steps)
		}
		n.stop()
	}
}

func TestCommitIsConfirmedAfterACrash(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	const commit = `{"commitTransaction": 1, "$db": "admin", %s, "txnNumber": 5, "autocommit": false}`
	for session := range 2 {
		c.run(`{"insert": "c%d", "documents": [{}], %s, "txnNumber": 5, "autocommit": false, "startTransaction": true}`, session, lsid(session))
	}
	c.run(commit, lsid(0))
	c = n.crash().connect()
	c.run(commit, lsid(0))
	c.expect(`{"code": 251, "errorLabels": ["TransientTransactionError"]}`, commit, lsid(1))
	c.expect(`{"cursor": {"firstBatch": [{"name": "c0"}]}}`, `{"listCollections": 1}`)
}

// A reply that depends on a write which nobody waited for must wait for that write too.
func TestRepliesWaitForWhatTheyRead(t *testing.T) {
	for _, command := range []string{
		`{"insert": "c", "documents": [{"_id": 1}]}`,
		`{"update": "c", "updates": [{"q": {"_id": 1}, "u": {"$set": {"a": 1}}}]}`,
		`{"find": "c", "readConcern": {"level": "majority"}}`,
	} {
		n := startNode(t)
		c := n.connect()
		c.run(`{"insert": "c", "documents": [{"_id": 1, "a": 1}], "writeConcern": {"j": false}}`)
		c.send(bson.MustJSON(command))
		n.crash().connect().expect(`{"n": 1}`, `{"count": "c"}`)
	}
}
