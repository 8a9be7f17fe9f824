//go:build gms_pure_go

package server

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/backup"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

// measured is a server, and a bare client of each protocol, which sends nothing that a test has not asked for.
type measured struct {
	*Server
	t     *testing.T
	conns map[string]net.Conn
	cells *hbasetest.Client
	sql   sqlUser
	// login is the name and password for HTTP.
	login string
}

func startMeasured(t *testing.T, config Config) *measured {
	config.Ports, config.CacheBytes = map[string]int{ringPort: 0}, MinCacheBytes
	for _, name := range Protocols() {
		config.Ports[name] = 0
	}
	return &measured{Server: start(t, config), t: t, conns: map[string]net.Conn{}}
}

func (m *measured) conn(protocol string) net.Conn {
	if m.conns[protocol] == nil {
		conn, err := net.Dial("tcp", addressesOf(m.Server)[protocol])
		check(m.t, err)
		m.t.Cleanup(func() { _ = conn.Close() })
		m.conns[protocol] = conn
	}
	return m.conns[protocol]
}

// exchange sends a message, and reads a reply whose header gives the size of the rest.
func (m *measured) exchange(protocol string, message []byte, headerBytes int, rest func(header []byte) uint32) []byte {
	conn, header := m.conn(protocol), make([]byte, headerBytes)
	_, err := conn.Write(message)
	check(m.t, err)
	_, err = io.ReadFull(conn, header)
	check(m.t, err)
	body := make([]byte, rest(header))
	_, err = io.ReadFull(conn, body)
	check(m.t, err)
	return body
}

func (m *measured) mongo(command string) bson.Doc {
	var body driver.Raw
	check(m.t, driver.UnmarshalExtJSON([]byte(`{`+command+`, "$db": "shop"}`), false, &body))
	message := binary.LittleEndian.AppendUint32(nil, uint32(21+len(body)))
	message = append(append(message, "\x00\x00\x00\x00\x00\x00\x00\x00\xdd\x07\x00\x00\x00\x00\x00\x00\x00"...), body...)
	return m.exchange("mongo", message, 21, func(header []byte) uint32 { return binary.LittleEndian.Uint32(header) - 21 })
}

func counted(text string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(text)))) + text
}

func (m *measured) cql(opcode byte, body string) []byte {
	return m.exchange("cql", []byte("\x04\x00\x00\x00"+string(opcode)+counted(body)), 9, func(header []byte) uint32 { return binary.BigEndian.Uint32(header[5:]) })
}

func (m *measured) http(protocol, method, path, body string) string {
	request, err := http.NewRequestWithContext(m.t.Context(), method, "http://"+m.login+addressesOf(m.Server)[protocol]+path, strings.NewReader(body))
	check(m.t, err)
	request.Close, request.Header = true, http.Header{"Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(request)
	check(m.t, err)
	text, err := io.ReadAll(reply.Body)
	check(m.t, err)
	check(m.t, reply.Body.Close())
	return string(text)
}

// ask returns once a request has been answered. One of Redis's or memcached's may be several, with a line for each.
func (m *measured) ask(protocol, request string) {
	var err error
	switch protocol {
	case "mongo":
		m.mongo(request)
	case "cql":
		if m.conns[protocol] == nil {
			m.cql(0x01, "\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0")
		}
		if text, prepares := strings.CutPrefix(request, "prepared "); prepares {
			m.cql(0x0a, string(m.cql(0x09, counted(text))[4:22])+"\x00\x01\x00")
		} else if text, batches := strings.CutPrefix(request, "batched "); batches {
			m.cql(0x0d, "\x00\x00\x02"+strings.Repeat("\x00"+counted(text)+"\x00\x00", 2)+"\x00\x01\x00")
		} else {
			m.cql(0x07, counted(request)+"\x00\x01\x00")
		}
	case "redis", "memcached":
		_, err = io.WriteString(m.conn(protocol), strings.NewReplacer("|", "\r\n", "~", "\r\n").Replace(request)+"\r\n")
		for replies, n := bufio.NewReader(m.conn(protocol)), strings.Count(request, "|"); n >= 0 && err == nil; n-- {
			_, err = replies.ReadString('\n')
		}
	case "hbase":
		if m.cells == nil {
			m.cells = hbasetest.NewClient(m.t, m.conn(protocol), false, false)
		}
		_, err = m.cells.Try(request)
	case "hbase-rest", "riak":
		words := append(strings.SplitN(request, " ", 3), "")
		m.http(protocol, words[0], words[1], words[2])
	case "riak-pb":
		m.exchange(protocol, []byte(counted(request)), 4, binary.BigEndian.Uint32)
	case "sql":
		if m.sql.Conn == nil {
			m.sql, err = logInSQL(m.t, addressesOf(m.Server)[protocol], "root", "", nil)
			check(m.t, err)
		}
		m.sql.try(request)
	}
	check(m.t, err)
}

func (m *measured) scrape() map[string]float64 {
	values := map[string]float64{}
	for line := range strings.Lines(m.http("http", "GET", "/metrics", "")) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			var err error
			values[name], err = strconv.ParseFloat(value, 64)
			check(m.t, err)
		}
	}
	return values
}

type slowQuery struct {
	Protocol, Target, User, Shape string
	Failed                        bool
}

func (m *measured) slowList() []slowQuery {
	var reply struct{ Queries []slowQuery }
	check(m.t, json.Unmarshal([]byte(m.http("http", "GET", "/api/slow-queries", "")), &reply))
	return reply.Queries
}

// Each value below has SECRET or 7331 in it. A row with a target or a shape checks the slow query that it ends with.
var measuredRequests = []struct {
	protocol, request string
	requests, errors  float64
	target, shape     string
}{
	{"mongo", `"insert": "orders", "documents": [{"_id": 7331, "SECRET": 1}, {"_id": 1}]`, 1, 0, "mongo_shop.orders", `{insert: "orders", documents: (2)}`},
	{"mongo", `"insert": "orders", "documents": [{"_id": 7331}]`, 1, 1, "", ""},
	{"mongo", `"find": "orders", "filter": {"a": {"$in": ["SECRET", 7331, {"$regularExpression": {"pattern": "SECRET", "options": ""}}]},
		"sort": {"b": 1}}, "sort": {"placed": -1}, "comment": "SECRET", "limit": 7331`, 1, 0,
		"mongo_shop.orders", `{find: "orders", filter: {a: {$in: [?, …]}, sort: {b: ?}}, sort: {placed: -1}, limit: ?}`},
	{"mongo", `"explain": {"aggregate": "orders", "pipeline": [{"$match": {"a": "$SECRET"}}, {"$sort": {"a": 1}}], "cursor": {}}`, 1, 0,
		"mongo_shop.orders", `explain {aggregate: "orders", pipeline: [{$match: {a: ?}}, {$sort: {a: 1}}], cursor: {}}`},
	{"mongo", `"updateUser": "SECRET", "pwd": "SECRET"`, 1, 1, "", `{updateUser: ?, pwd: ?}`},
	{"mongo", `"SECRET": 1`, 1, 1, "", "(unknown)"},

	{"cql", `CREATE KEYSPACE hr WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`, 2, 0, "hr", ""},
	{"cql", `CREATE TABLE hr.staff (id int PRIMARY KEY, name text, pay blob)`, 1, 0, "", ""},
	{"cql", `INSERT INTO hr.staff (id, name, pay) VALUES (7331, $$SECRET$$, 0x7331) /* SECRET */`, 1, 0, "hr.staff", `INSERT INTO hr.staff(id, name, pay) VALUES (?, …)`},
	{"cql", `prepared SELECT name FROM hr.staff WHERE id = -7331 -- SECRET`, 2, 0, "hr.staff", `SELECT name FROM hr.staff WHERE id = ?`},
	{"cql", `batched UPDATE hr.staff SET name = 'SECRET' WHERE id = 1`, 1, 0, "hr.staff", `BATCH of 2, the first: UPDATE hr.staff SET name = ? WHERE id = ?`},
	{"cql", `ALTER ROLE ann WITH PASSWORD = 'SECRET'`, 1, 1, "", `ALTER ROLE ann WITH PASSWORD = ?`},
	{"cql", `ALTER ROLE ann WITH PASSWORD = SECRET`, 1, 1, "", "(a statement that could not be parsed)"},

	{"redis", "ping", 1, 0, "", ""},
	{"redis", "select 3|set SECRET SECRET|incr SECRET|incr 7331|get SECRET2", 5, 1, "redis_3", "select ?, set ? ?, 2 × incr ?, get ?"},
	{"redis", "SECRET 1|auth SECRET|blpop SECRET 1|eval \"return redis.error_reply('no')\" 0", 4, 4, "redis_3", "(unknown), auth ?, blpop ? ?, eval ? ?"},
	{"redis", "multi|incr SECRET|get", 3, 1, "", ""},
	{"redis", "discard", 1, 0, "", ""},

	{"memcached", "version", 1, 0, "", ""},
	{"memcached", "set SECRET 0 0 6~SECRET|incr SECRET 1|get 7331 7332|SECRET", 4, 2, "memcached.items", "set ?, incr ?, get ? ?, (unknown)"},
	{"memcached", "add SECRET 0 0 1~x|touch SECRET soon noreply~mn", 3, 1, "", ""},

	{"hbase", `createTable {1:"t" 2:[{1:"f"}]}`, 1, 0, "", ""},
	{"hbase", `mutateRow {1:"t" 2:"SECRET" 3:[{2:"f:SECRET" 3:"SECRET"}]}`, 1, 0, "hbase_default.t", "mutateRow"},
	{"hbase", `getRow {1:"none" 2:"SECRET"}`, 1, 1, "hbase_default.none", "getRow"},
	{"hbase", `SECRET {}`, 1, 1, "", "(unknown)"},

	{"hbase-rest", "GET /t/SECRET2/f:SECRET", 1, 0, "hbase_default.t", "GET /{name}/{row}/{columns/times...}"},
	{"hbase-rest", "PUT /t/SECRET/f:a SECRET", 1, 1, "", ""},

	{"riak", `PUT /buckets/people/keys/SECRET "SECRET"`, 1, 0, "riak_default.people", "PUT /buckets/BUCKET/keys/KEY"},
	{"riak", "GET /buckets/people/keys/7331", 1, 0, "", ""},
	{"riak", "GET /SECRET", 1, 1, "", "(unknown)"},

	{"riak-pb", "\x09\x0a\x06people\x12\x06SECRET", 1, 0, "riak_default.people", "RpbGetReq"},
	{"riak-pb", "\x63", 1, 1, "", "(unknown)"},
	{"riak-pb", "", 1, 1, "", ""},

	{"sql", `SELECT COUNT(*) FROM hr.staff s JOIN mongo_shop.orders o ON o._id = s.id /* SECRET */
		WHERE s.name IN ('SECRET', "SECRET", x'7331', 0x7331, b'1') AND s.id <> 7331.5 AND /*! 7331e0 >= */ s.id # SECRET`, 1, 0,
		"hr.staff", "SELECT COUNT(*) FROM hr.staff s JOIN mongo_shop.orders o ON o._id = s.id WHERE s.name IN (?, …) AND s.id != ? AND ? >= s.id"},
	{"sql", `INSERT INTO hr.staff (id, name) VALUES (2, 'it''s \' SECRET'), (3, 'SECRET')`, 1, 0, "hr.staff", "INSERT INTO hr.staff(id, name) VALUES (?, …), …"},
	{"sql", `SET sql_mode = 'ANSI_QUOTES', @a = "SECRET"`, 1, 0, "", "SET sql_mode = ?, @a = ?"},
	{"sql", `ALTER USER ann IDENTIFIED BY 'SECRET'`, 1, 1, "", "ALTER USER ann IDENTIFIED BY ?"},
	{"sql", `ALTER USER ann IDENTIFIED BY SECRET`, 1, 1, "", "(a statement that could not be parsed)"},
}

func TestEveryProtocolIsCountedAndLoggedWithoutValues(t *testing.T) {
	m := startMeasured(t, Config{SlowQuery: 1})
	before, tried := m.scrape(), map[string]bool{}
	for _, row := range measuredRequests {
		m.ask(row.protocol, row.request)
		after, label := m.scrape(), `{protocol="`+row.protocol+`"}`
		for name, want := range map[string]float64{
			"stele_requests_total": row.requests, "stele_request_duration_seconds_count": row.requests, "stele_request_errors_total": row.errors,
		} {
			if got := after[name+label] - before[name+label]; got != want {
				t.Errorf("%s: %s rises by %v, want %v", row.request, name, got, want)
			}
		}
		got := m.slowList()[0]
		if row.target+row.shape != "" && (got.Protocol != row.protocol || got.Target != row.target || got.Failed != (row.errors > 0) ||
			row.shape != "" && got.Shape != row.shape) {
			t.Errorf("%s\n got %+v\nwant %s: %s", row.request, got, row.target, row.shape)
		}
		before, tried[row.protocol] = after, true
	}
	if all := fmt.Sprint(m.slowList()); strings.Contains(all, "SECRET") || strings.Contains(all, "7331") {
		t.Errorf("the slow queries have a value: %s", all)
	}
	if open := before[`stele_protocol_connections{protocol="redis"}`]; len(tried) != len(Protocols())-1 || open != 1 {
		t.Errorf("tried %v, and Redis has %v connections", tried, open)
	}
	cursor := m.mongo(`"find": "orders", "filter": {"_id": {"$gt": 0}}, "batchSize": 1`).Lookup("cursor.id").Int()
	m.mongo(fmt.Sprintf(`"getMore": {"$numberLong": "%d"}, "collection": "orders"`, cursor))
	if got := m.slowList()[0].Shape; got != `getMore of {find: "orders", filter: {_id: {$gt: ?}}, batchSize: ?}` {
		t.Errorf("a getMore is logged as %s", got)
	}
}

func TestWaitingByDesignIsNotLatency(t *testing.T) {
	m := startMeasured(t, Config{})
	process := m.mongo(`"hello": 1`).Lookup("topologyVersion.processId").OID()
	stream := m.mongo(`"aggregate": "orders", "pipeline": [{"$changeStream": {}}], "cursor": {}`).Lookup("cursor.id").Int()
	holder, err := logInSQL(t, addressesOf(m.Server)["sql"], "root", "", nil)
	check(t, err)
	holder.try("SELECT GET_LOCK('a', 0)")
	for _, row := range [][2]string{
		{"redis", "blpop list 0.3"},
		{"mongo", fmt.Sprintf(`"hello": 1, "maxAwaitTimeMS": 300, "topologyVersion": {"processId": {"$oid": "%x"}}`, process[:])},
		{"mongo", fmt.Sprintf(`"getMore": {"$numberLong": "%d"}, "collection": "orders", "maxTimeMS": 300`, stream)},
		{"sql", "SELECT GET_LOCK('a', 1)"},
	} {
		before, began := m.meters[row[0]].Counts(), time.Now()
		m.ask(row[0], row[1])
		c := m.meters[row[0]].Counts().Since(before)
		if unmeasured := time.Since(began).Seconds() - c.Seconds; unmeasured < 0.1 || c.Requests != 1 || c.Failures != 0 {
			t.Errorf("%s: %v seconds are left out of %+v", row[1], unmeasured, c)
		}
	}
}

func TestSlowQueriesFollowGrants(t *testing.T) {
	users := []User{
		{"root", "password", []string{"admin:*"}}, {"ann", "password", []string{"read:hr"}}, {"bob", "password", []string{"read:hr.staff"}},
	}
	m := startMeasured(t, Config{SlowQuery: 1, Users: users})
	for _, row := range [][2]string{
		{"root", "CREATE DATABASE hr"}, {"root", "CREATE TABLE hr.staff (id INT PRIMARY KEY)"}, {"root", "CREATE TABLE hr.pay (id INT PRIMARY KEY)"},
		{"root", "SELECT * FROM hr.staff"}, {"root", "SELECT * FROM hr.staff, hr.pay"}, {"root", "SELECT NOW()"}, {"bob", "SELECT USER()"},
	} {
		user, err := logInSQL(t, addressesOf(m.Server)["sql"], row[0], "password", nil)
		check(t, err)
		user.try(row[1])
	}
	m.ask("redis", "auth ann wrong")
	for name, want := range map[string][]string{
		"root": {"bob: USER()", "root: NOW()", "root: * FROM hr.staff, hr.pay", "root: * FROM hr.staff"},
		"ann":  {"root: * FROM hr.staff, hr.pay", "root: * FROM hr.staff"},
		"bob":  {"bob: USER()", "root: * FROM hr.staff"},
	} {
		var got []string
		m.login = name + ":password@"
		for _, q := range m.slowList() {
			if rest, selects := strings.CutPrefix(q.Shape, "SELECT "); selects || q.Protocol == "redis" {
				got = append(got, q.User+": "+rest)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s sees %q, want %q", name, got, want)
		}
	}
	if got := m.scrape()["stele_logins_failed_total"]; got != 1 {
		t.Errorf("%v logins failed, want 1", got)
	}
	m.login = ""
	for _, path := range []string{"/metrics", "/api/stats", "/api/slow-queries"} {
		if got := m.http("http", "GET", path, ""); !strings.Contains(got, auth.ErrLoginNeeded.Error()) {
			t.Errorf("with no login, %s gives %.100s", path, got)
		}
	}
}

func TestMetricsMatchTheirDashboardRulesAndPage(t *testing.T) {
	m := startMeasured(t, Config{Dir: t.TempDir(), Ring: true})
	began := time.Now().Unix()
	m.ask("redis", "set a 1|get b")
	m.ask("redis", "get b")
	m.http("http", "POST", backup.Path, "{}")
	m.ask("sql", "SELECT * FROM redis_0.strings") // from the table that the backup has flushed
	values, served := m.scrape(), map[string]bool{}
	for _, name := range []string{
		"store_used_bytes", "store_free_bytes", "store_syncs_total", "store_written_bytes_total", "store_read_bytes_total", "memory_heap_bytes",
		`cache_hits_total{cache="hot"}`, `cache_misses_total{cache="hot"}`, `cache_bytes{cache="hot"}`, `cache_bytes{cache="block"}`,
	} {
		if values["stele_"+name] <= 0 {
			t.Errorf("%s is %v", name, values["stele_"+name])
		}
	}
	if last := values["stele_backup_last_timestamp_seconds"]; last < float64(began) {
		t.Errorf("the last backup was at %v, before %d", last, began)
	}
	read := func(path string) string {
		text, err := os.ReadFile("../../" + path)
		check(t, err)
		return string(text)
	}
	pages := read("docs/monitoring.md") + read("docs/ring.md")
	for series := range values {
		name, _, _ := strings.Cut(series, "{")
		served[name] = true
		short, prefixed := strings.CutPrefix(regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""), "stele_")
		if !prefixed || !strings.HasPrefix(short, "process_") && !strings.Contains(pages, "`"+short+"`") {
			t.Errorf("%s lacks the prefix, or is not in the docs", name)
		}
	}
	dashboard := read("deploy/monitoring/grafana.json")
	named := regexp.MustCompile(`stele_\w+`).FindAllString(dashboard+read("deploy/monitoring/alerts.yml"), -1)
	if missing := slices.DeleteFunc(slices.Clone(named), func(name string) bool { return served[name] }); len(missing) > 0 || len(named) < 40 {
		t.Errorf("of %d names, these are not served: %v", len(named), missing)
	}
	if !json.Valid([]byte(dashboard)) {
		t.Error("the dashboard is not JSON")
	}
}
