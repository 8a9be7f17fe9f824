package cql

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

// twoNodes returns nodes that know of each other, and the first one's link to their store.
func twoNodes(t *testing.T) (a, b *node, link *storetest.Faulty) {
	t.Parallel()
	connect := storetest.Shared(t)
	link = &storetest.Faulty{Store: connect()}
	a, b = join(t, link, "127.0.0.1"), join(t, connect(), "127.0.0.2")
	for _, n := range []*node{a, b} {
		for peers, stale := n.server.engine.Peers(); len(peers) == 0; peers, stale = n.server.engine.Peers() {
			<-stale
		}
	}
	return a.withTable(), b, link
}

func TestEventsFromOtherNodes(t *testing.T) {
	connect := storetest.Shared(t)
	a := join(t, connect(), "127.0.0.1").withTable()
	all, status := a.connect(v5), a.connect(v3)
	all.call(opRegister, appendStrings(nil, eventKinds)).is(opReady)
	status.call(opRegister, appendStrings(nil, []string{statusEvent})).is(opReady)
	b := join(t, connect(), "127.0.0.2")
	hears := func(c *client, want string) {
		t.Helper()
		e := c.receive().is(opEvent)
		equal(t, "the event", e.string()+" "+e.string(), want)
		equal(t, "its node", string(e.rest), string(appendInt([]byte{4, 127, 0, 0, 2}, int(netip.MustParseAddrPort(b.addr).Port()))))
	}
	hears(all, "TOPOLOGY_CHANGE NEW_NODE")
	hears(all, "STATUS_CHANGE UP")
	hears(status, "STATUS_CHANGE UP")
	b.connect(v4).run(`DROP TABLE k.t`)
	equal(t, "the event", string(all.receive().is(opEvent).rest), string(startupBody(schemaEvent, "DROPPED", "TABLE", "k", "t")[2:]))
	b.stop()
	hears(all, "STATUS_CHANGE DOWN")
	hears(all, "TOPOLOGY_CHANGE REMOVED_NODE")
	hears(status, "STATUS_CHANGE DOWN")
}

// oneHost reaches every node on 127.0.0.1. The driver tells nodes apart by their IP addresses alone,
// and some systems have no other on loopback.
type oneHost struct{ net.Dialer }

func (d *oneHost) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d.Dialer.DialContext(ctx, network, fmt.Sprint("127.0.0.1:", netip.MustParseAddrPort(address).Port()))
}

// retrying connects to one node. Unlike the other drivers, this one retries only when told to.
func retrying(t *testing.T, n *node) *gocql.Session {
	config := gocql.NewCluster(n.addr)
	config.Timeout, config.ConnectTimeout, config.Dialer = time.Minute, time.Minute, new(oneHost)
	config.RetryPolicy, config.DefaultIdempotence = &gocql.SimpleRetryPolicy{NumRetries: 3}, true
	session, err := config.CreateSession()
	must(t, err)
	t.Cleanup(session.Close)
	return session
}

func TestDriverCarriesOnThroughAnotherNode(t *testing.T) {
	a, b, link := twoNodes(t)
	s := retrying(t, a)
	equal(t, "the nodes that the driver has found", len(s.GetHosts()), 2)
	const rows = 8
	write := func(p int) {
		for c := range rows {
			must(t, s.Query(`INSERT INTO k.t (p, c, v) VALUES (?, ?, 'x')`, p, c).Exec())
			equal(t, "what was written", text(t, s, `SELECT v FROM k.t WHERE p = ? AND c = ?`, p, c), "x")
		}
	}
	link.Down.Store(true)
	for _, statement := range []string{insert(0), `SELECT * FROM k.t WHERE p = 0 AND c = 0`} {
		a.connect(v4).query(statement).refusal(codeUnavailable)
	}
	write(1)
	link.Down.Store(false)
	a.stop()
	write(2)
	equal(t, "rows", len(b.connect(v4).values(`SELECT v FROM k.t`)), 2*rows)
}

func TestUnknownOutcomeIsATimeoutAndAppliedOnce(t *testing.T) {
	a, b, link := twoNodes(t)
	c := a.connect(v4)
	c.run(`CREATE TABLE k.counts (p int PRIMARY KEY, n counter)`, `CREATE TABLE k.lists (p int PRIMARY KEY, v list<int>)`)
	for _, test := range []struct{ write, read string }{
		{`UPDATE k.counts SET n = n + 1 WHERE p = %d`, `SELECT cast(n AS text) FROM k.counts WHERE p = %d`},
		{`UPDATE k.lists SET v = v + [7] WHERE p = %d`, `SELECT cast(collection_count(v) AS text) FROM k.lists WHERE p = %d`},
		{`INSERT INTO k.t (p, c, v) VALUES (%d, 0, '1') IF NOT EXISTS`, `SELECT v FROM k.t WHERE p = %d`},
	} {
		for p, want := range []string{"[]", "[1]"} {
			link.Next(func(commit func() error) (err error) {
				if p == 1 {
					err = commit()
				}
				return errors.Join(err, kv.ErrUnknownOutcome)
			})
			c.query(fmt.Sprintf(test.write, p)).refusal(codeWriteTimeout)
			equal(t, test.write, fmt.Sprint(b.connect(v4).values(fmt.Sprintf(test.read, p))), want)
		}
	}
}

// An error that says "nothing was written" must not come from the purge that follows a delete.
func TestDeleteStandsWhenItsPurgeFails(t *testing.T) {
	a, b, link := twoNodes(t)
	c := a.connect(v4)
	c.run(insert(1))
	link.Next(func(commit func() error) error {
		defer link.Down.Store(true)
		return commit()
	})
	c.run(`DELETE FROM k.t WHERE p = 1`)
	link.Down.Store(false)
	equal(t, "rows", len(b.connect(v4).values(`SELECT c FROM k.t WHERE p = 1 AND c = 0`)), 0)
}
