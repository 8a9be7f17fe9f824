package redis

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// twoNodes returns the addresses of two servers on one store.
func twoNodes(t *testing.T) [2]string {
	open := storetest.Shared(t)
	return [2]string{serve(t, clustertest.Join(t, open()).Node), serve(t, clustertest.Join(t, open()).Node)}
}

// together runs clients at once: first all on one server, and then on two nodes.
func together(t *testing.T, clients int, work func(c *redistest.Client, number int), check func(*redistest.Client)) {
	one := serve(t, storetest.Open(t))
	for _, addresses := range [][2]string{{one, one}, twoNodes(t)} {
		var running sync.WaitGroup
		for number := range clients {
			c := redistest.Dial(t, addresses[number%2])
			running.Go(func() { work(c, number) })
		}
		running.Wait()
		check(redistest.Dial(t, addresses[0]))
	}
}

func TestNoUpdateIsLost(t *testing.T) {
	const clients, rounds = 4, 25
	together(t, clients, func(c *redistest.Client, number int) {
		for round := range rounds {
			name := fmt.Sprint(number, "-", round)
			c.Send([]string{"INCR", "plain"}, []string{"SET", name, ""}, []string{"ZADD", "z", "1", name, "2", name + "b", "3", name + "c"},
				[]string{"EVAL", "redis.call('set','scripted',(redis.call('get','scripted') or 0)+1)", "0"})
			for range 4 {
				if reply := c.Receive(); reply.Kind == resp.Error {
					t.Error(reply)
				}
			}
			for done := false; !done; done = c.Do("EXEC").Kind != resp.Null {
				c.Do("WATCH", "watched")
				n, _ := strconv.Atoi(string(c.Do("GET", "watched").Text))
				c.Do("MULTI")
				c.Do("SET", "watched", strconv.Itoa(n+1))
			}
		}
	}, func(c *redistest.Client) {
		c.Want("MGET plain scripted watched", `["100" "100" "100"]`)
		c.Want("ZCOUNT z 2 3", "200")
		c.Want("DBSIZE", "104")
	})
}

func TestEachJobIsTakenOnce(t *testing.T) {
	const jobs = 40
	together(t, 6, func(c *redistest.Client, number int) {
		for job := range jobs {
			if number < 3 {
				c.Do("LPUSH", "jobs", fmt.Sprint(number, "-", job))
			} else {
				c.Want("SADD done "+string(c.Do("BRPOPLPUSH", "jobs", "taken", "0").Text), "1")
			}
		}
	}, func(c *redistest.Client) {
		c.Want("LLEN taken", "120")
		c.Want("EXISTS jobs", "0")
	})
}

func TestNodesShareWakeUpsMessagesAndSettings(t *testing.T) {
	nodes := twoNodes(t)
	here, there, listener := redistest.Dial(t, nodes[0]), redistest.Dial(t, nodes[1]), redistest.Dial(t, nodes[1])
	want := func(reply string) {
		t.Helper()
		if got := listener.Receive().String(); got != reply {
			t.Fatalf("got %s, want %s", got, reply)
		}
	}
	listener.Send([]string{"BZPOPMIN", "z", "0"}, []string{"XREAD", "BLOCK", "0", "STREAMS", "s", "0"})
	there.Await("INFO clients", "blocked_clients:1")
	here.Want("ZADD z 1 a", "1")
	want(`["z" "a" "1"]`)
	here.Want("XADD s 1-1 f v", `"1-1"`)
	want(`[["s" [["1-1" ["f" "v"]]]]]`)

	there.Want("CONFIG SET notify-keyspace-events Ex", "+OK")
	listener.Do("PSUBSCRIBE", "*")
	for n := range 100 {
		here.Do("PUBLISH", "news", strconv.Itoa(n))
	}
	for n := range 100 {
		want(fmt.Sprintf(`["pmessage" "*" "news" "%d"]`, n))
	}
	here.Want("SET brief v PX 1", "+OK")
	want(`["pmessage" "*" "__keyevent@0__:expired" "brief"]`)

	here.Want("FLUSHALL", "+OK")
	there.Want("EXISTS s", "0")
}

const narrowBytes = 2 << 20

// narrow is a store with a low limit on a commit.
type narrow struct{ kv.Store }

func (n narrow) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if batch.Size() > narrowBytes {
		return 0, kv.ErrTooLarge
	}
	return n.Store.Commit(ctx, batch)
}

func TestAMessageTooLargeToPassOnHoldsNoOtherBack(t *testing.T) {
	open := storetest.Shared(t)
	here := redistest.Dial(t, serve(t, clustertest.Join(t, narrow{open()}).Node))
	there := redistest.Dial(t, serve(t, clustertest.Join(t, open()).Node))
	here.Want("SET introduced 1", "+OK") // which waits until the nodes know each other
	there.Do("SUBSCRIBE", "news")
	here.Do("MULTI")
	for _, text := range []string{"before", strings.Repeat("x", narrowBytes), "after"} {
		here.Do("PUBLISH", "news", text)
	}
	here.Do("EXEC")
	if got := fmt.Sprint(there.Receive(), there.Receive()); got != `["message" "news" "before"] ["message" "news" "after"]` {
		t.Errorf("the messages are %.200s", got)
	}
}
