package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/server/mixedload"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// stalled is a store whose commits take as long as they do while a disk catches up.
type stalled struct {
	kv.Store
	delay atomic.Int64
}

func (s *stalled) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	time.Sleep(time.Duration(s.delay.Load()))
	return s.Store.Commit(ctx, batch)
}

func TestAClientThatWaitsForTheServerIsNotSlow(t *testing.T) {
	const period = 200 * time.Millisecond
	store := new(stalled)
	_, _, session := loaded(t, Config{slowLimit: 1, slowPeriod: period, wrapStore: func(inner kv.Store) kv.Store { store.Store = inner; return store }})
	prepare := session.Asker(t.Context())
	_, err := prepare("cql", "CREATE TABLE churn.large (k int PRIMARY KEY, v text)")
	check(t, err)
	requests := map[string]string{
		"mongo":     `{"findAndModify": "large", "query": {"_id": 1}, "update": {"v": "$"}, "upsert": true}`,
		"cql":       "INSERT INTO churn.large (k, v) VALUES (1, '$')",
		"sql":       "INSERT INTO churn.large (k, v) VALUES (2, '$')",
		"redis":     "SET large $",
		"memcached": `ms large 60000\r\n$`,
		"hbase":     `mutateRow {1:"thrift_own" 2:"large" 3:[{2:"a:x" 3:"$"}]}`,
		"riak":      `PUT /buckets/large/keys/k "$"`,
	}
	store.delay.Store(int64(3 * period))
	defer store.delay.Store(0)
	var clients sync.WaitGroup
	defer clients.Wait()
	for protocol, request := range requests {
		ask := session.Asker(t.Context())
		clients.Go(func() {
			if _, err := ask(protocol, strings.Replace(request, "$", strings.Repeat("v", 60000), 1)); err != nil && !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%s: %.200v", protocol, err)
			}
		})
	}
}

func TestLargeRequestsAreRefusedWhileMemoryIsShort(t *testing.T) {
	s, load, session := loaded(t, Config{slowPeriod: 50 * time.Millisecond})
	ask, value := session.Asker(t.Context()), strings.Repeat("v", 1<<20)
	redis := redistest.Dial(t, addressesOf(s)["redis"])
	redis.Want("SETRANGE large 1048576 v", "1048577")
	_, err := ask("cql", "CREATE TABLE churn.large (k int PRIMARY KEY, v text)")
	check(t, err)
	for i := range 6 {
		for protocol, request := range map[string]string{
			"mongo": `{"insert": "large", "documents": [{"_id": %d, "v": %q}]}`,
			"cql":   "INSERT INTO churn.large (k, v) VALUES (%d, '%s')",
			"hbase": `mutateRow {1:"thrift_own" 2:"large" 3:[{2:"a:%d" 3:%q}]}`,
			"riak":  "PUT /buckets/large/keys/%d %q",
		} {
			_, err := ask(protocol, fmt.Sprintf(request, i, value))
			check(t, err)
		}
	}
	large := map[string]string{
		"mongo": `{"aggregate": "large", "cursor": {}, "pipeline": [{"$facet": {"all": [{"$match": {}}]}}, {"$project": {"n": {"$size": "$all"}}}]}`,
		"cql":   "SELECT v FROM churn.large",
		"sql":   "SELECT LENGTH(LAG(v, 1, '') OVER (ORDER BY k)) FROM churn.large",
		"redis": "MGET" + strings.Repeat(" large", 6),
		"hbase": `getRow {1:"thrift_own" 2:"large"}`,
		"riak":  `POST /mapred {"inputs": "large", "query": [{"map": {"language": "erlang", "module": "riak_kv_mapreduce", "function": "map_object_value"}}]}`,
	}
	ctx, stop := context.WithCancel(t.Context())
	var watch sync.WaitGroup
	defer watch.Wait()
	defer stop()
	watch.Go(func() { headroom.Watch(ctx, 0, slog.New(slog.DiscardHandler)) })
	for !headroom.Short(headroom.SmallBytes + 1) {
		time.Sleep(time.Millisecond)
	}
	for protocol, request := range large {
		if _, err := ask(protocol, request); !strings.Contains(fmt.Sprint(err), "--request-memory") && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s gives %.200v", protocol, err)
		}
	}
	if _, err := ask("sql", "UPDATE churn.large SET v = CONCAT(v, 'v')"); !strings.Contains(fmt.Sprint(err), "1038") &&
		!errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a large transaction gives %.200v", err)
	}
	first, err := ask("mongo", `{"find": "large"}`)
	if documents := strings.Count(first, value); err != nil || documents != 3 {
		t.Errorf("a batch has %d documents, %v", documents, err)
	}
	only, err := ask("mongo", `{"find": "large", "singleBatch": true}`)
	if documents := strings.Count(only, value); err != nil || documents != 6 {
		t.Errorf("a single batch has %d documents, %v", documents, err)
	}
	redis.Want("MULTI", "+OK")
	for i := range 4 {
		if reply := redis.Do("SET", "k", value).String(); strings.Contains(reply, "--request-memory") != (i == 3) {
			t.Errorf("command %d of a transaction gives %s", i, reply)
		}
	}
	redis.Want("DISCARD", "+OK")
	upload := fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\nQUIT\r\n", 6*len(value), strings.Repeat(value, 6))
	if reply := exchange(t, addressesOf(s)["redis"], upload); reply != "" {
		t.Errorf("a large request is read, and gives %q", reply)
	}
	check(t, session.Run(t.Context(), 3))

	stop()
	watch.Wait()
	for protocol, request := range large {
		if _, err := ask(protocol, request); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("with memory to spare, %s gives %.200v", protocol, err)
		}
	}
	_, err = ask("hbase", `deleteAllRow {1:"thrift_own" 2:"large"}`)
	check(t, err)
	check(t, session.Verify(t.Context(), load.Record()))
}

func TestClientsThatNeverLogInGiveWayAtTheLimit(t *testing.T) {
	const grace = 300 * time.Millisecond
	limit := len(Protocols()) + 1
	s, addresses := startAll(t, Config{
		Users: []User{{"ada", "secret", []string{"admin:*"}}}, fileLimit: uint64(2 * limit), slowPeriod: grace,
	})
	if _, hasSQL := mixedload.New().Record()["sql"]; !hasSQL {
		delete(addresses, "sql") // which hangs up at once
	}
	var users []*redistest.Client
	logIn := func() {
		users = append(users, redistest.Dial(t, addresses["redis"]))
		users[len(users)-1].Want("AUTH ada secret", "+OK")
	}
	logIn()
	var silent []net.Conn
	for _, address := range addresses {
		conn, err := net.Dial("tcp", address)
		check(t, err)
		t.Cleanup(func() { check(t, conn.Close()) })
		silent = append(silent, conn)
	}
	await := func(connections int) {
		for s.connections.Load() != int64(connections) {
			time.Sleep(time.Millisecond)
		}
	}
	await(len(silent) + 1)
	time.Sleep(2 * grace)
	for len(users) < limit {
		logIn()
	}
	for _, conn := range silent {
		check(t, conn.SetDeadline(time.Now().Add(5*time.Second)))
		_, err := io.Copy(io.Discard, conn)
		check(t, err)
	}
	await(limit)
	time.Sleep(2 * grace)
	if reply := exchange(t, addresses["redis"], "QUIT\r\n"); reply != "" {
		t.Errorf("a connection over the limit gets %q", reply)
	}
	for _, user := range users {
		user.Want("PING", "+PONG")
	}
}
