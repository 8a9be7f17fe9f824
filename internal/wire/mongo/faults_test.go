package mongo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"

	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
)

// faultyNode is a node on a shared store, and its link to that store.
type faultyNode struct {
	*node
	*storetest.Faulty
}

func twoNodes(t *testing.T) (a, b faultyNode) {
	connect := storetest.Shared(t)
	start := func() faultyNode {
		link := &storetest.Faulty{Store: connect()}
		return faultyNode{startOn(t, disk{connect: func() kv.Store { return link }}, Config{}), link}
	}
	return start(), start()
}

const (
	increment = `{"update": "c", "updates": [{"q": {"_id": 1}, "u": {"$inc": {"n": 1}}}], %s}`
	commit    = `{"commitTransaction": 1, "$db": "admin", %s, "recoveryToken": %s}`
)

func inTransaction(number int) string {
	return fmt.Sprintf(`%s, "txnNumber": %d, "autocommit": false`, lsid(1), number)
}

func (c *client) wantCounter(n int) {
	c.t.Helper()
	c.expect(fmt.Sprintf(`{"cursor": {"firstBatch": [{"n": %d}]}}`, n), `{"find": "c", "filter": {"_id": 1}}`)
}

func TestAnUnavailableStoreGivesWhatDriversRetry(t *testing.T) {
	a, _ := twoNodes(t)
	c := a.connect()
	c.run(`{"insert": "c", "documents": [{"_id": 1, "n": 0}]}`)
	stream := c.run(`{"aggregate": "c", "pipeline": [{"$changeStream": {}}], "cursor": {}}`).Lookup("cursor.id").Int()
	c.run(`{"insert": "c", "documents": [{}], %s, "startTransaction": true}`, inTransaction(1))

	a.Down.Store(true)
	failure := func(label string) string { return `{"ok": 0, "code": 6, "errorLabels": ` + label + `}` }
	retryable := lsid(2) + `, "txnNumber": 1`
	c.expect(failure(`"absent"`), `{"find": "c"}`)
	c.expect(failure(`"absent"`), `{"aggregate": "c", "pipeline": [{"$lookup": {"from": "c", "pipeline": [], "as": "x"}}], "cursor": {}}`)
	c.expect(failure(`["RetryableWriteError"]`), increment, retryable)
	c.expect(failure(`["RetryableWriteError"]`), `{"insert": "c", "documents": [{}, {}], "ordered": false, %s, "txnNumber": 1}`, lsid(3))
	c.expect(failure(`["ResumableChangeStreamError"]`), `{"getMore": {"$numberLong": "%d"}, "collection": "c"}`, stream)
	c.expect(failure(`["RetryableWriteError"]`), commit, inTransaction(1), "{}")
	a.Down.Store(false)

	c.expect(`{"code": 251, "errorLabels": ["TransientTransactionError"]}`, commit, inTransaction(1), "{}")
	c.run(increment, retryable)
	c.wantCounter(1)
}

// loseReply has a command's commit end with an unknown outcome, and returns what makes it land.
func (n faultyNode) loseReply(format string, args ...any) (land func() error) {
	n.t.Helper()
	commits := make(chan func() error, 1)
	n.Next(func(commit func() error) error {
		commits <- commit
		return kv.ErrUnknownOutcome
	})
	if reply, err := n.connect().try(parse(format, args...)); err == nil {
		n.t.Fatalf("a commit of unknown outcome got the reply %s", reply)
	}
	return <-commits
}

func TestUnknownOutcomeClosesTheConnection(t *testing.T) {
	a, _ := twoNodes(t)
	a.connect().run(`{"insert": "c", "documents": [{"_id": 1, "n": 0}]}`)
	for _, command := range []string{
		`{"insert": "c", "documents": [{}, {}], "ordered": false}`,
		`{"update": "c", "updates": [{"q": {}, "u": {"$inc": {"n": 1}}, "multi": true}], "maxTimeMS": 60000}`,
		`{"delete": "c", "deletes": [{"q": {}, "limit": 0}]}`,
		`{"findAndModify": "c", "query": {"_id": 2}, "update": {"n": 0}, "upsert": true}`,
		`{"bulkWrite": 1, "$db": "admin", "ops": [{"insert": 0, "document": {}}], "nsInfo": [{"ns": "test.c"}]}`,
		`{"aggregate": "c", "pipeline": [{"$merge": "d"}], "cursor": {}}`,
		`{"aggregate": "c", "pipeline": [{"$out": "d"}], "cursor": {}}`,
	} {
		a.loseReply("%s", command)
	}
	a.connect().expect(`{"cursor": {"firstBatch": [{"_id": 1, "n": 0}]}}`, `{"find": "c"}`)
}

func TestUnknownOutcomeIsAppliedOnce(t *testing.T) {
	a, b := twoNodes(t)
	c := a.connect()
	c.run(`{"insert": "c", "documents": [{"_id": 1, "n": 0}]}`)
	number, applied := 0, 0
	for _, second := range []*client{c, b.connect()} {
		for _, late := range []bool{false, true} {
			// Without an _id, only its record can keep an insert from being applied again.
			number++
			insert := fmt.Sprintf(`{"insert": "c", "documents": [{"number": %d}], %s, "txnNumber": %[1]d}`, number, lsid(1))
			land := a.loseReply("%s", insert)
			if !late {
				must(t, land())
			}
			second.expect(`{"n": 1}`, "%s", insert)
			if err := land(); !errors.Is(err, kv.ErrConflict) {
				t.Errorf("the first attempt landed after the second: %v", err)
			}
			c.expect(`{"n": 1}`, `{"count": "c", "query": {"number": %d}}`, number)

			for _, withToken := range []bool{false, true} {
				number++
				token := c.run(increment, inTransaction(number)+`, "startTransaction": true`).Get("recoveryToken").Doc()
				if !withToken {
					token = bson.Empty
				}
				land, want := a.loseReply(commit, inTransaction(number), token.JSON()), `{"code": 251, "errorLabels": ["TransientTransactionError"]}`
				if !late {
					must(t, land())
					want, applied = `{"ok": 1}`, applied+1
				}
				second.expect(want, commit, inTransaction(number), token.JSON())
				if err := land(); !errors.Is(err, kv.ErrConflict) {
					t.Errorf("a commit landed after its outcome was told: %v", err)
				}
				c.wantCounter(applied)
			}
		}
	}
}

// pipes connects a driver to nodes by name, until one is killed.
type pipes struct {
	mu    sync.Mutex
	nodes map[string]*node
	conns map[string][]net.Conn
}

func (p *pipes) DialContext(_ context.Context, _, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes[address] == nil {
		return nil, net.ErrClosed
	}
	conn := p.nodes[address].connect().conn
	p.conns[address] = append(p.conns[address], conn)
	return conn, nil
}

func (p *pipes) set(address string, n *node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns[address] {
		_ = conn.Close()
	}
	p.nodes[address] = n
}

func TestDriverCarriesOnWhenItsNodeDies(t *testing.T) {
	const first, second = "127.0.0.1:32001", "127.0.0.1:32002" // names only: nothing listens
	a, b := twoNodes(t)
	type doc = map[string]any
	for name, work := range map[string]func(context.Context, *driver.Collection) error{
		"write": func(ctx context.Context, c *driver.Collection) error {
			_, err := c.UpdateByID(ctx, 1, doc{"$inc": doc{"n": 1}})
			return err
		},
		"transaction": func(ctx context.Context, c *driver.Collection) error {
			return c.Database().Client().UseSession(ctx, func(ctx context.Context) error {
				_, err := driver.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
					return c.UpdateByID(ctx, 1, doc{"$inc": doc{"n": 1}})
				})
				return err
			})
		},
	} {
		ctx, network := t.Context(), &pipes{nodes: map[string]*node{first: a.node}, conns: map[string][]net.Conn{}}
		client, err := driver.Connect(options.Client().SetHosts([]string{first, second}).SetDialer(network))
		must(t, err)
		collection := client.Database(name).Collection("c")
		_, err = collection.InsertOne(ctx, doc{"_id": 1, "n": 0})
		must(t, err)
		stream, err := collection.Watch(ctx, driver.Pipeline{})
		must(t, err)

		a.Next(func(commit func() error) error {
			defer network.set(first, nil)
			network.set(second, b.node)
			return commit()
		})
		must(t, work(ctx, collection))
		must(t, work(ctx, collection))
		stream, err = collection.Watch(ctx, driver.Pipeline{}, options.ChangeStream().SetResumeAfter(stream.ResumeToken()))
		must(t, err)
		for n := int32(1); n <= 2; n++ {
			if !stream.Next(ctx) || stream.Current.Lookup("updateDescription", "updatedFields", "n").Int32() != n {
				t.Fatalf("%s: change %d is %s: %v", name, n, stream.Current, stream.Err())
			}
		}
		var counter struct{ N int }
		if err := collection.FindOne(ctx, doc{"_id": 1}).Decode(&counter); counter.N != 2 || err != nil {
			t.Errorf("%s: counted to %d: %v", name, counter.N, err)
		}
		must(t, client.Disconnect(ctx))
	}
}
