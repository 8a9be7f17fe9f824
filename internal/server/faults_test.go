package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/server/mixedload"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// loaded starts a server of every protocol, and makes a load's tables in it.
func loaded(t *testing.T, config Config) (*Server, *mixedload.Load, *mixedload.Session) {
	config.Ports, config.CacheBytes = map[string]int{}, MinCacheBytes
	for _, name := range Protocols() {
		config.Ports[name] = 0
	}
	s, load := start(t, config), mixedload.New()
	session := load.Connect(t, addressesOf(s))
	t.Cleanup(session.Close)
	session.Create(t.Context())
	check(t, session.Run(t.Context(), 10))
	return s, load, session
}

func addressesOf(s *Server) map[string]string {
	addresses := map[string]string{}
	for _, endpoint := range s.Endpoints() {
		addresses[endpoint.Protocol] = endpoint.Address
	}
	return addresses
}

// mined is a store that panics in a request's nth call.
type mined struct {
	kv.Store
	left atomic.Int64
	// within is part of the stack of the calls that count.
	within string
}

func (m *mined) tread() {
	if m.left.Load() > 0 && bytes.Contains(debug.Stack(), []byte(m.within)) && m.left.Add(-1) == 0 {
		panic("a bug")
	}
}

func (m *mined) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	m.tread()
	return m.Store.Get(ctx, key)
}

func (m *mined) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	m.tread()
	return m.Store.MultiGet(ctx, keys, dst)
}

func (m *mined) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	m.tread()
	return m.Store.Scan(ctx, span)
}

func (m *mined) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	m.tread()
	return m.Store.Snapshot(ctx)
}

func (m *mined) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	m.tread()
	return m.Store.Commit(ctx, batch)
}

// A lock that a panic left would stop the step from being made again, on the same connection. A lease would
// keep its table's keys after the drop, and a snapshot would fail the store's Close.
func TestAPanicEndsOnlyItsRequest(t *testing.T) {
	store := &mined{within: "/internal/wire/"}
	s, load, session := loaded(t, Config{wrapStore: func(inner kv.Store) kv.Store { store.Store = inner; return store }})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for _, lane := range session.Lanes() {
		steps, panics := 5, 0
		if lane == "schema" {
			steps = 20
		}
		for range steps {
			for nth := int64(1); nth < 100; nth++ {
				store.left.Store(nth)
				err := session.Step(ctx, lane)
				if store.left.Swap(0) > 0 && err != nil {
					t.Fatalf("after %d panics: %v", panics, err)
				} else if err == nil {
					break
				}
				panics++
			}
		}
		store.left.Store(1)
		_ = session.VerifyLane(ctx, lane, 0) // a read that panics
		if store.left.Store(0); panics == 0 {
			t.Errorf("%s met no panic", lane)
		}
	}
	check(t, session.Run(ctx, 20))
	check(t, session.Verify(ctx, load.Record()))
	for _, model := range s.models() {
		for _, name := range model.Objects() {
			check(t, model.CheckObject(ctx, name))
		}
	}
	check(t, session.Empty(ctx))
	for garbage := kv.Whole(kv.FirstSpace + 2); ; time.Sleep(20 * time.Millisecond) {
		if size, err := s.store.Size(ctx, garbage); err != nil {
			t.Fatalf("dropped spaces are not reclaimed: %v", err)
		} else if size == 0 {
			return
		}
	}
}

func TestAPanicInWorkThatARequestStartedEndsOnlyThat(t *testing.T) {
	for _, c := range []struct{ within, protocol, request string }{
		{"rows.(*Store).Build", "cql", "CREATE INDEX IF NOT EXISTS by_v ON churn.t (v)"},
		{"cell.(*sweep).run", "hbase", `majorCompact {1:"thrift_own"}`},
	} {
		store := &mined{within: c.within}
		s, load, session := loaded(t, Config{wrapStore: func(inner kv.Store) kv.Store { store.Store = inner; return store }})
		ask := session.Asker(t.Context())
		store.left.Store(1)
		if _, err := ask(c.protocol, c.request); store.left.Swap(0) > 0 {
			t.Errorf("%s met no panic: %v", c.request, err)
		}
		_, err := ask(c.protocol, c.request)
		check(t, err)
		check(t, session.Run(t.Context(), 20))
		check(t, session.Verify(t.Context(), load.Record()))
		check(t, s.Close())
	}
}

func TestAPanicInUpkeepEndsOnlyThatRound(t *testing.T) {
	store := &mined{within: "structure.(*Engine).repeat"}
	s, _, _ := loaded(t, Config{wrapStore: func(inner kv.Store) kv.Store { store.Store = inner; return store }})
	redis := redistest.Dial(t, addressesOf(s)["redis"])
	redis.Want("SELECT 13", "+OK")
	store.left.Store(1)
	redis.Want("SET brief v PX 1", "+OK")
	redis.Await("DBSIZE", "0")
	if store.left.Load() > 0 {
		t.Error("the upkeep met no panic")
	}
}

func TestAServerStartsOnAFullDiskAndDeletes(t *testing.T) {
	const reserve = 64 << 20
	disk := vfs.NewMem()
	config := Config{FS: disk, ReserveBytes: reserve}
	s, load, session := loaded(t, config)
	lanes := slices.DeleteFunc(session.Lanes(), func(lane string) bool { return lane == "mongo-transaction" }) // whose count is a write
	for _, lane := range lanes {
		for !session.Deletes(lane) {
			check(t, session.Step(t.Context(), lane))
		}
	}
	asks := func(script string) {
		ask := session.Asker(t.Context())
		for line := range strings.Lines(strings.TrimSpace(script)) {
			protocol, request, _ := strings.Cut(strings.TrimSpace(line), " ")
			if _, err := ask(protocol, request); err != nil && !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%s: %v", request, err)
			}
		}
	}
	asks(`
		cql CREATE TABLE churn.parts (k int, c int, v text, m map<int, int>, l list<int>, PRIMARY KEY (k, c))
		cql INSERT INTO churn.parts (k, c, v, m, l) VALUES (1, 1, 'v', {1: 1, 2: 2}, [1, 2])
		mongo {"insert": "parts", "documents": [{"_id": 1, "v": "a b"}, {"_id": 2, "v": "c"}]}
		mongo {"createIndexes": "parts", "indexes": [{"key": {"v": "text"}, "name": "words"}]}
		redis RPUSH list a b c
		redis XADD stream 1 f v
		redis XADD stream 2 f v
		sql CREATE TABLE churn.sql (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(9) UNIQUE)
		sql INSERT INTO churn.sql (v) VALUES ('a'), ('b')`)
	session.Close()
	check(t, s.Close())
	disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: reserve, TotalBytes: 1 << 30})
	_, addresses := startAll(t, config)
	session = load.Connect(t, addresses)
	defer session.Close()
	for _, lane := range lanes {
		if err := session.Step(t.Context(), lane); err != nil {
			t.Error(err)
		}
	}
	asks(`
		cql DELETE v, m[1], l[0] FROM churn.parts WHERE k = 1 AND c = 1
		cql DELETE FROM churn.parts WHERE k = 1 AND c > 0
		mongo {"findAndModify": "parts", "query": {"_id": 1}, "remove": true}
		mongo {"dropIndexes": "parts", "index": "words"}
		redis LTRIM list 0 0
		redis XTRIM stream MAXLEN 1
		redis EXPIRE list -1
		sql DELETE FROM churn.sql WHERE v = 'a'
		sql TRUNCATE churn.sql
		sql DROP TABLE churn.sql
		hbase majorCompact {1:"thrift_own"}`)
	if _, err := session.Asker(t.Context())("cql", "UPDATE churn.parts SET v = null, m[1] = 1 WHERE k = 1 AND c = 1"); err == nil {
		t.Error("a write passes beside a delete")
	}
	check(t, session.Verify(t.Context(), load.Record()))
	check(t, session.Empty(t.Context()))
}

func TestAFullDiskRefusesWritesAndRecovers(t *testing.T) {
	const reserve = 64 << 20
	disk := vfs.NewMem()
	setFree := func(bytes uint64) { disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: bytes, TotalBytes: 1 << 30}) }
	setFree(2 * reserve)
	_, load, session := loaded(t, Config{FS: disk, ReserveBytes: reserve})
	ctx := t.Context()
	stepUntil := func(lane string, done func() bool) {
		for !done() {
			check(t, session.Step(ctx, lane))
		}
	}
	for _, lane := range session.Lanes() {
		stepUntil(lane, func() bool { return session.Deletes(lane) })
	}
	fill := func() {
		setFree(reserve)
		for session.Step(ctx, "memcached") == nil { // the store looks again within a sync period
		}
	}
	fill()
	forms := map[string]string{
		"mongo-transaction": "OutOfDiskSpace", "redis": "OOM ", "memcached": "SERVER_ERROR out of memory",
		"hbase": "SpaceLimitingException", "hbase-rest": "507", "riak": "507", "sql": "Error 1114",
	}
	for _, lane := range session.Lanes() {
		if lane != "memcached" && lane != "mongo-transaction" { // whose count is a write
			check(t, session.Step(ctx, lane))
		}
		if err := fmt.Sprint(session.Step(ctx, lane)); !strings.Contains(err, "the disk is nearly full") || !strings.Contains(err, forms[lane]) {
			t.Errorf("%s gives %s", lane, err)
		}
	}
	check(t, session.Verify(ctx, load.Record()))
	check(t, session.Empty(ctx))
	setFree(2 * reserve)
	check(t, session.Step(ctx, "schema"))
}

func TestSlowClientsHoldUpNobodyAndAreShed(t *testing.T) {
	const valueBytes, limit = 1 << 20, 4 << 20
	var log lockedLog
	s, load, session := loaded(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), slowLimit: limit, slowPeriod: 50 * time.Millisecond})
	send := func(protocol string, parts ...any) net.Conn {
		conn, err := net.Dial("tcp", addressesOf(s)[protocol])
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() }) // the server may have
		check(t, conn.(*net.TCPConn).SetReadBuffer(4<<10))
		_, err = fmt.Fprint(conn, parts...)
		check(t, err)
		return conn
	}
	value, word := strings.Repeat("v", valueBytes), func(order binary.AppendByteOrder, n uint32) string { return string(order.AppendUint32(nil, n)) }
	halves := map[string]string{
		"mongo":      word(binary.LittleEndian, 2*valueBytes) + "12345678" + word(binary.LittleEndian, 2013),
		"cql":        "\x04\x00\x00\x01\x07" + word(binary.BigEndian, 2*valueBytes),
		"redis":      fmt.Sprintf("*3\r\n$3\r\nSET\r\n$8\r\nown:hash\r\n$%d\r\n", 2*valueBytes),
		"memcached":  "get ",
		"sql":        "\x00\x10\x00\x01",
		"hbase":      "\x80\x01\x00\x01\x00\x00\x00\x06getRow1234\x0b\x00\x01" + word(binary.BigEndian, 2*valueBytes),
		"hbase-rest": fmt.Sprintf("PUT /rest_own/1/a:value HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n", 2*valueBytes),
	}
	for protocol, head := range halves {
		if protocol == "sql" { // which takes no large message before its login
			send(protocol, head, value[:100])
		} else {
			send(protocol, head, value)
		}
	}
	send("redis", fmt.Sprintf("*3\r\n$3\r\nSET\r\n$3\r\nbig\r\n$%d\r\n%s\r\n", valueBytes, value), "MULTI\r\nHLEN own:hash\r\n", strings.Repeat("GET big\r\n", 16), "EXEC\r\n")
	send("memcached", fmt.Sprintf("set big 0 0 %d\r\n%s\r\n", valueBytes/2, value[:valueBytes/2]), strings.Repeat("gat 0 big\r\n", 64))
	send("cql", "\x04\x00\x00\x01\x01\x00\x00\x00\x16\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0",
		strings.Repeat("\x04\x00\x00\x02\x07\x00\x00\x00\x2a\x00\x00\x00\x23SELECT * FROM system_schema.columns\x00\x01\x00", 600))
	send("sql", sqlLogin, "\x2f\x00\x00\x00\x03SELECT REPEAT(value, 100000) FROM joint.t AS t")
	idle := send("redis", "PING\r\n")

	check(t, session.Run(t.Context(), 20))
	check(t, session.Verify(t.Context(), load.Record()))
	held := func() (total int64) {
		for key := range s.slow.holders.Range {
			total += key.(*metered).held()
		}
		return total
	}
	for deadline := time.Now().Add(time.Minute); !log.has("closed slow connections") || held() > limit; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("slow clients still hold %d bytes", held())
		}
	}
	_, err := io.WriteString(idle, "PING\r\n")
	check(t, err)
	_, err = io.ReadFull(idle, make([]byte, 2*len("+PONG\r\n")))
	check(t, err)
}

// sqlLogin is that of root, with no password.
var sqlLogin = "\x26\x00\x00\x01\x00\x82\x00\x00" + strings.Repeat("\x00", 28) + "root\x00\x00"

type lockedLog struct{ text atomic.Value }

// Write is called by one goroutine at a time.
func (l *lockedLog) Write(b []byte) (int, error) {
	l.text.Store(fmt.Sprint(l.text.Load(), string(b)))
	return len(b), nil
}

func (l *lockedLog) has(part string) bool { return strings.Contains(fmt.Sprint(l.text.Load()), part) }
