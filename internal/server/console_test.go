//go:build gms_pure_go

package server

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/backup"
	"github.com/steledb/stele/internal/wire/admin/query"
)

// tab makes the requests that the console does.
type tab struct {
	t          *testing.T
	url, token string
}

// openTab starts a server that has no port but the console's.
func openTab(t *testing.T, config Config) (*Server, tab) {
	config.Only, config.Ports = []string{"http"}, map[string]int{"http": 0}
	s := start(t, config)
	return s, tab{t, s.Endpoints()[0].URL, "none"}
}

func (c tab) request(ctx context.Context, method, path string, body any) *http.Request {
	encoded, _ := json.Marshal(body)
	r, _ := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(encoded))
	r.Header.Set("Authorization", "Bearer "+c.token)
	r.Close = true
	return r
}

func (c tab) send(r *http.Request) (status int, header http.Header, body string) {
	c.t.Helper()
	reply, err := http.DefaultClient.Do(r)
	check(c.t, err)
	read, err := io.ReadAll(reply.Body)
	check(c.t, err)
	check(c.t, reply.Body.Close())
	return reply.StatusCode, reply.Header, strings.TrimSuffix(string(read), "\n")
}

// expect makes a request, such as "GET api/server", whose status and body must hold some text.
func (c tab) expect(route string, body any, want string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	status, _, reply := c.send(c.request(c.t.Context(), method, path, body))
	if got := fmt.Sprint(status, " ", reply); !strings.Contains(got, want) {
		c.t.Fatalf("%s gives %.500s, want %s", route, got, want)
	}
	return reply
}

func (c tab) as(user string) tab {
	var session struct{ Token string }
	check(c.t, json.Unmarshal([]byte(c.expect("POST api/session", map[string]string{"user": user, "password": authtest.Password(user)}, "200 ")), &session))
	return tab{c.t, c.url, session.Token}
}

func (c tab) page(route string, body any) (page query.Page) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.expect(route, body, "200 ")), &page))
	return page
}

// run gives a script's first page as text, with a line for each row, message, warning and error.
func (c tab) run(asked query.Request) string {
	c.t.Helper()
	var lines []string
	for _, result := range c.page("POST api/queries", asked).Results {
		for _, row := range result.Rows {
			var cells []string
			for _, cell := range row {
				cells = append(cells, strings.TrimPrefix(fmt.Sprintf("%s=%s:%s", cell.Name, cell.Kind, cell.Text), "="))
			}
			lines = append(lines, strings.Join(cells, " | "))
		}
		for _, line := range append(result.Warnings, result.Message) {
			if line != "" {
				lines = append(lines, line)
			}
		}
		if result.Error != "" {
			lines = append(lines, "error: "+result.Error)
		}
	}
	return strings.Join(lines, "\n")
}

// gives runs a script, whose last lines must be as given. "…" stands for any text.
func (c tab) gives(language, text, want string) {
	c.t.Helper()
	language, explain := strings.CutPrefix(language, "explain ")
	got := c.run(query.Request{Language: language, Text: text, Explain: explain})
	pattern := strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*")
	if !regexp.MustCompile(`(?s)(^|\n)` + pattern + `$`).MatchString(got) {
		c.t.Errorf("%.300s\ngives %.1000s\n want %s", text, got, want)
	}
}

const shopKeyspace = "CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};"

func TestConsoleLanguages(t *testing.T) {
	_, c := openTab(t, Config{})
	for _, step := range [][3]string{
		{"cql", shopKeyspace + `USE shop; -- a comment; with a semicolon
			CREATE TABLE t (k text, c bigint, b blob, m map<text, int>, v int, PRIMARY KEY (k, c))`, "Created the table t."},
		{"cql", `BEGIN BATCH INSERT INTO shop.t (k, c, b, m) VALUES ('a;''b', 9223372036854775807, 0x00ff, {'x': 1});
			INSERT INTO shop.t (k, c) VALUES ($$;$$, 1); APPLY BATCH; SELECT * FROM shop.t WHERE k = 'a;''b'`,
			"text:a;'b | number:9223372036854775807 | bytes:0x00ff | literal:{'x': 1} | null:"},
		{"cql", "SELECT nothing FROM shop.t; DROP TABLE shop.t", "error: Undefined column name nothing…"},
		{"explain cql", "SELECT * FROM shop.t WHERE k IN ('a', 'b') AND c > 1", "text:partitions | text:2, found by k\ntext:rows | text:one slice of each partition, by c"},
		{"explain cql", "SELECT * FROM shop.t WHERE v = 1 ALLOW FILTERING", "…whole table is scanned\n…\ntext:filter | …tested on v"},
		{"cql", "CREATE INDEX by_v ON shop.t (v)", "Updated the table t."},
		{"explain cql", "SELECT * FROM shop.t WHERE v = 1", "text:rows | text:those found in the index by_v…"},
		{"explain cql", "SELECT * FROM system.local", "…whole table is scanned…"},
		{"explain cql", "DROP TABLE shop.t", "error: Only a SELECT has a plan"},

		{"mongo", "use shop\r\ndb.orders.insertMany([{_id: 1, qty: 2}, {_id: 2, qty: 9007199254740993, raw: BinData(0, 'AP8='), at: {x: 1.0}}])", "Inserted 2 documents."},
		{"mongo", "\ufeffuse shop; db.orders.find({qty: {$gt: 2}})", `_id=number:2 | qty=number:Long("9007199254740993") | raw=literal:BinData(0, "AP8=") | at=literal:{x: 1.0}`},
		{"mongo", "use shop; db.orders.insertOne({_id: 1})", "error: E11000 duplicate key…"},
		{"mongo", "use shop; db.orders.find({$nor: 1})", "error: $nor…"},
		{"mongo", "use shop; db.orders.updateMany({}, {$set: {s: 'x'}}); db.orders.distinct('s')", "Matched 2 documents, and changed 2.\ntext:x"},
		{"explain mongo", "use shop; db.orders.find({qty: 2})", "text:COLLSCAN | null: | null: | number:2 | number:1"},
		{"mongo", "use shop; db.orders.createIndex({qty: 1}); db.orders.find({qty: 2}).explain()", "text:IXSCAN | text:qty_1 …\ntext:FETCH …"},
		{"explain mongo", "use shop; db.orders.aggregate([{$match: {qty: 2}}, {$group: {_id: '$s'}}])", "text:IXSCAN …\ntext:$group | null: | null: | null: | number:1"},
		{"explain mongo", "use shop; db.orders.deleteMany({}); db.orders.aggregate([{$out: 'copy'}])", "…"},
		{"explain mongo", "use shop; db.orders.drop()", "error: Cannot explain cmd: drop"},
		{"mongo", "use shop; db.orders.countDocuments(); db.copy.countDocuments()", "number:2\nnumber:0"},
		{"mongo", "db.c.insertOne({}); db.c.aggregate([{$changeStream: {}}])", "error: the console does not run $changeStream…"},
		{"mongo", "db.runCommand({find: 'c', tailable: true})", "error: the console does not run a tailable cursor…"},
		{"mongo", "db.runCommand({insert: 'c', documents: [{}], startTransaction: true})", "error: the console does not run startTransaction…"},
		{"mongo", "db.c.countDocuments()", "number:0"},

		{"redis", "# a comment\nSET \"k\\xff\" \"\\x00a\"\r\nGET \"k\\xff\"\nGET none\nINCRBY n 9223372036854775807", "OK\nbytes:0x0061\nnull:\nnumber:9223372036854775807"},
		{"redis", "HSET h f 'a b'\nHGETALL h\nZADD z 1.5 m\nZRANGE z 0 -1 WITHSCORES", "text:f | text:a b\nnumber:1\nliteral:[\"m\", 1.5]"},
		{"redis", "MULTI\nLPUSH l a\nINCR h\nEXEC", "number:1\nliteral:(error) \"WRONGTYPE…"},
		{"redis", "MULTI\nDEL h", "The transaction was rolled back…\nQUEUED"},
		{"redis", "LPUSH h x\nDEL h", "error: WRONGTYPE…"},
		{"redis", "DEL h\nsubscribe news", "error: line 2: the console does not run SUBSCRIBE…"},
		{"redis", "XREAD COUNT 1 block 0 STREAMS s $", "error: line 1: the console does not run XREAD BLOCK…"},
		{"redis", "XREAD STREAMS block 0", "null:"},
		{"redis", "GET 'a", "error: line 1: a quote is not closed…"},
		{"explain redis", "DEL h none", "text:h | text:hash | number:1\ntext:none | text:none | null:"},

		{"sql", "SELECT o._id, h.value FROM mongo_shop.orders o, redis_0.hashes h WHERE o.qty = 2 # all; of them", "number:1 | text:a b"},
		{"sql", `SELECT 'a\';' AS ` + "`;`" + `, 18446744073709551615, x'00ff', NULL, JSON_OBJECT('a', 1)`, `text:a'; | number:18446744073709551615 | bytes:0x00ff | null: | literal:{"a": 1}`},
		{"sql", "USE shop; BEGIN; DELETE FROM t", "The transaction was rolled back…\n2 rows affected."},
		{"sql", "SELECT * FROM shop.none", "error: …none…"},
		{"sql", "CREATE TABLE shop.s (k INT PRIMARY KEY) ROW_FORMAT=COMPACT", "…ROW_FORMAT…\nDone."},
		{"explain sql", "USE shop; DELETE FROM t WHERE k = ';'", "number:1 | text:t | text:range | text:PRIMARY…"},
		{"explain sql", "DROP TABLE shop.t", "error: …"},
		{"sql", "SELECT COUNT(*) FROM shop.t", "number:2"},
	} {
		c.gives(step[0], step[1], step[2])
	}
	if page := c.page("POST api/queries", query.Request{Language: "redis", Database: "3", Text: "SELECT 4"}); page.Database != "4" {
		t.Errorf("the database after a SELECT is %q", page.Database)
	}
	c.gives("sql", strings.Repeat("SELECT 1;", 201), "error: a script has at most 200 statements…")
	c.expect("POST api/queries", query.Request{Language: "cobol"}, "400 ")
	c.expect("POST api/queries", query.Request{Language: "sql", Text: strings.Repeat(" ", query.MaxScriptBytes+1)}, "at most 1 MiB")
	c.expect("POST api/queries", map[string]int{"text": 1}, "400 the body must be")
}

func TestConsoleRefusesEveryBlockingCommand(t *testing.T) {
	_, c := openTab(t, Config{})
	blocking := 0
	for page := c.page("POST api/queries", query.Request{Language: "redis", Text: "COMMAND"}); ; page = c.page("POST api/queries/"+page.Next, nil) {
		for _, row := range page.Results[0].Rows {
			if name := strings.Split(row[0].Text, `"`)[1]; strings.Contains(row[0].Text, `"blocking"`) || strings.HasSuffix(name, "subscribe") {
				blocking++
				c.gives("redis", name+" BLOCK 0", "error: line 1: the console does not run "+strings.ToUpper(name)+"…")
			}
		}
		if page.Next == "" {
			break
		}
	}
	if blocking < 10 {
		t.Errorf("only %d commands block", blocking)
	}
}

// fillNumbers gives each language the numbers below 7,000, which are more pages than a script runs ahead.
func fillNumbers(c tab) map[string]string {
	c.gives("sql", `CREATE DATABASE shop; CREATE TABLE shop.n (n INT PRIMARY KEY); CREATE DATABASE mongo_test; CREATE TABLE mongo_test.n (_id INT PRIMARY KEY);
		INSERT INTO shop.n WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 6999) SELECT n FROM r;
		INSERT INTO mongo_test.n (_id) SELECT n FROM shop.n; INSERT INTO redis_0.sets SELECT 'n', n FROM shop.n`, "7000 rows affected.")
	return map[string]string{"sql": "SELECT n FROM shop.n", "cql": "SELECT n FROM shop.n", "mongo": "db.n.find()", "redis": "SMEMBERS n"}
}

func TestConsolePages(t *testing.T) {
	_, c := openTab(t, Config{})
	for language, text := range fillNumbers(c) {
		page, seen := c.page("POST api/queries", query.Request{Language: language, Text: text + map[bool]string{true: "\n", false: ";"}[language == "redis"] + text}), map[string]bool{}
		if first := page.Results[0]; !first.Cut || len(first.Rows) != query.PageRows || first.Error != "" {
			t.Fatalf("%s: the first of two statements gave %d rows, cut %v, %q", language, len(first.Rows), first.Cut, first.Error)
		}
		for page.Results = page.Results[1:]; ; page = c.page("POST api/queries/"+page.Next, nil) {
			result := page.Results[0]
			if len(result.Rows) != query.PageRows || result.Error != "" {
				t.Fatalf("%s: a page has %d rows, and %q", language, len(result.Rows), result.Error)
			}
			for _, row := range result.Rows {
				seen[row[0].Text] = true
			}
			if page.Next == "" {
				break
			}
		}
		if len(seen) != 7000 {
			t.Errorf("%s gave %d different rows", language, len(seen))
		}
		id := c.page("POST api/queries", query.Request{Language: language, Text: text}).Next
		c.expect("DELETE api/queries/"+id, nil, "204")
		c.expect("POST api/queries/"+id, nil, "410 ")
		c.page("POST api/queries", query.Request{Language: language, Text: text}) // which is left for the server's Close
	}
	cell := c.page("POST api/queries", query.Request{Language: "sql", Text: "SELECT REPEAT('€', 1000000)"}).Results[0].Rows[0][0]
	if cell.Length != 3_000_000 || len(cell.Text) > 256<<10 || strings.Trim(cell.Text, "€") != "" {
		t.Errorf("a long value has %d of %d bytes", len(cell.Text), cell.Length)
	}
}

func TestConsoleStopsQueries(t *testing.T) {
	t.Cleanup(regexp2.StopTimeoutClock) // which JavaScript starts
	_, c := openTab(t, Config{})
	c.gives("mongo", "db.c.insertOne({})", "Inserted 1 document.")
	for language, text := range map[string]string{
		"sql": "SELECT SLEEP(1000)", "redis": "EVAL 'while true do end' 0", "mongo": "db.c.find({$where: 'while (true) {}'})",
	} {
		if got := c.run(query.Request{Language: language, Text: text, Seconds: 0.05}); !strings.Contains(got, "time limit of 50ms") {
			t.Errorf("%s gives %s", language, got)
		}
	}
	await := func(running bool) {
		for deadline := time.Now().Add(time.Minute); strings.Contains(c.run(query.Request{Language: "sql", Text: "SHOW PROCESSLIST"}), "SLEEP(") != running; {
			if time.Sleep(5 * time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("running never became %v", running)
			}
		}
	}
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		if reply, err := http.DefaultClient.Do(c.request(ctx, "POST", "api/queries", query.Request{Language: "sql", Text: "SELECT SLEEP(1000)", Seconds: 1000})); err == nil {
			_ = reply.Body.Close()
		}
	}()
	await(true)
	leave()
	await(false)
}

func fillModels(c tab) {
	c.gives("cql", shopKeyspace+"CREATE TABLE shop.open (k int, c text, PRIMARY KEY (k, c)) WITH CLUSTERING ORDER BY (c DESC); CREATE TABLE shop.shut (k int PRIMARY KEY)", "Created the table shut.")
	c.gives("mongo", "use shop; db.open.insertOne({_id: 1, a: 'x'}); db.shut.insertOne({}); use hr; db.shut.insertOne({})", "Inserted 1 document.")
	c.gives("redis", "HSET open f v\nSET shut v", "OK")
	c.gives("sql", "INSERT INTO riak_default.people (`key`, value) VALUES ('ada', 'x')", "1 row affected.")
}

func TestConsoleCatalog(t *testing.T) {
	_, c := openTab(t, Config{})
	fillModels(c)
	c.expect("GET api/databases", nil, `[{"name":"mongo_hr","model":"mongo"},{"name":"mongo_shop","model":"mongo"},{"name":"redis_0","model":"redis"},`+
		`{"name":"hbase_default","model":"hbase"},{"name":"memcached","model":"memcached"},{"name":"riak_default","model":"riak"},{"name":"shop","model":"cql"}]`)
	c.expect("GET api/tables?database=riak_default", nil, `"tables":["people"]`)
	c.expect("GET api/tables?database=redis_0&containing=SET&after=sets", nil, `"tables":["zsets"]`)
	c.expect("GET api/tables?database=none", nil, "404 ")
	c.expect("GET api/table?database=shop&table=open", nil, `{"name":"k","type":"int","role":"partition key"},{"name":"c","type":"text","role":"clustering, descending"}`)
	c.expect("GET api/table?database=mongo_shop&table=open", nil, `"columns":[{"name":"_id","type":"integer","role":"key"},{"name":"a","type":"text"}`)
	c.expect("GET api/table?database=mongo_shop&table=none", nil, "404 ")
	c.expect("GET api/table?database=shop&table=open", nil, `"target":"shop.open"`)
	c.expect("GET api/table", nil, "404 ")
	c.expect("GET api/server", nil, `"languages":["cql","mongo","redis","sql"]`)
}

func TestConsoleAccess(t *testing.T) {
	s, nobody := openTab(t, Config{})
	fillModels(nobody)
	numbers := query.Request{Language: "sql", Text: "WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 500) SELECT n FROM r"}
	early := nobody.page("POST api/queries", numbers).Next
	authtest.Add(t, s.users, "reader", "read:shop.open", "read:mongo_shop.open", "read:redis_0.hashes")
	nobody.expect("GET api/session", nil, `"loginNeeded":true`)
	nobody.expect("GET ", nil, "200 <!doctype")
	nobody.expect("POST api/session", map[string]string{"user": "reader", "password": "wrong"}, "403 the user name or the password is wrong")
	root, reader := nobody.as("root"), nobody.as("reader")
	forAdmins := []string{"GET api/backups", "POST api/backups/tickets", "POST api/backup", "GET api/ring"}
	for _, route := range append(forAdmins, "GET api/server", "GET api/databases", "GET api/tables?database=shop", "GET api/table?database=shop&table=open",
		"POST api/queries", "POST api/queries/"+early, "DELETE api/queries/"+early, "GET api/users") {
		method, path, _ := strings.Cut(route, " ")
		for _, token := range []string{"none", ""} {
			r := nobody.request(t.Context(), method, path, nil)
			if token == "" {
				r.Header.Del("Authorization")
			}
			if status, header, _ := nobody.send(r); status != 401 || strings.HasPrefix(header.Get("WWW-Authenticate"), "Basic") != (token == "") {
				t.Errorf("%s with the token %q gives %d, %v", route, token, status, header)
			}
		}
	}
	for _, route := range forAdmins {
		reader.expect(route, nil, "403 ")
	}
	nobody.expect("GET api/backups/tickets/"+root.token, nil, "403 ")

	reader.expect("GET api/databases", nil, `200 [{"name":"mongo_shop","model":"mongo"},{"name":"redis_0","model":"redis"},{"name":"shop","model":"cql"}]`)
	reader.expect("GET api/tables?database=shop", nil, `"tables":["open"]`)
	for _, hidden := range []string{"tables?database=mongo_hr", "tables?database=none", "table?database=shop&table=shut", "table?database=shop&table=none"} {
		reader.expect("GET api/"+hidden, nil, "403 ")
	}
	for language, scripts := range map[string][]string{
		"sql":   {"SELECT a FROM mongo_shop.open", "SELECT * FROM shop.shut", "DELETE FROM mongo_shop.open", "SELECT * FROM riak_default.people", "DROP USER root"},
		"cql":   {"SELECT COUNT(*) FROM shop.open", "SELECT * FROM shop.shut", "TRUNCATE shop.open", "DROP ROLE root"},
		"mongo": {"use shop; db.open.find()", "use shop; db.shut.find()", "use shop; db.open.deleteMany({})", "use shop; db.open.aggregate([{$unionWith: 'shut'}])"},
		"redis": {"HGET open f", "GET shut", "HSET open f w", "EVAL \"return redis.call('GET', 'shut')\" 0"},
	} {
		for i, text := range scripts {
			got := reader.run(query.Request{Language: language, Text: text})
			if refused := regexp.MustCompile(`error: .*(reader has no|NOPERM)`).MatchString(got); refused != (i > 0) || i == 0 && strings.Contains(got, "error") {
				t.Errorf("a reader's %s gives %s", text, got)
			}
		}
		reader.gives("explain "+language, scripts[1], "error: …reader has no…")
	}

	root.expect("POST api/queries/"+early, nil, "410 ")
	id := reader.page("POST api/queries", numbers).Next
	root.expect("POST api/queries/"+id, nil, "410 ")
	reader.page("POST api/queries/"+id, nil)
	authtest.Regrant(t, s.users, "reader", "read:shop.open")
	reader.expect("POST api/queries/"+id, nil, "410 ")

	reader.expect("GET api/databases", nil, "200 ")
	root.expect("PATCH api/users/reader", map[string]string{"password": authtest.Password("reader")}, "204")
	reader.expect("GET api/databases", nil, "401 ")
	reader = nobody.as("reader")
	reader.expect("GET api/databases", nil, "200 ")

	root.expect("DELETE api/users/reader", nil, "204")
	authtest.Add(t, s.users, "reader", "read:*")
	reader.expect("GET api/databases", nil, "401 ")
	root.expect("DELETE api/session", nil, "204")
	root.expect("GET api/databases", nil, "401 ")
}

func TestConsoleKeepsOtherSitesOut(t *testing.T) {
	_, c := openTab(t, Config{})
	for _, route := range []string{"GET ", "GET console/lib/main.js", "POST api/queries", "POST api/session"} {
		method, path, _ := strings.Cut(route, " ")
		for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://other.example", "Host": "other.example"} {
			r := c.request(t.Context(), method, path, query.Request{Language: "redis", Text: "SET k v"})
			if r.Header.Set(name, value); name == "Host" {
				r.Host = value
			}
			if status, _, _ := c.send(r); status != http.StatusForbidden {
				t.Errorf("%s with another %s gives %d", route, name, status)
			}
		}
	}
	c.gives("redis", "GET k", "null:")
	_, header, _ := c.send(c.request(t.Context(), "GET", "", nil))
	if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	c.expect("GET console/lib", nil, "404 ")
}

func TestDownloadedBackupRestores(t *testing.T) {
	_, c := openTab(t, Config{Dir: t.TempDir()})
	c.gives("redis", "SET k kept", "OK")
	var issued struct{ Ticket string }
	check(t, json.Unmarshal([]byte(c.expect("POST api/backups/tickets", nil, "200 ")), &issued))
	archive, dir, folder := tar.NewReader(strings.NewReader(c.expect("GET api/backups/tickets/"+issued.Ticket, nil, "200 "))), t.TempDir(), ""
	c.expect("GET api/backups/tickets/"+issued.Ticket, nil, "403 ")
	for entry, err := archive.Next(); err != io.EOF; entry, err = archive.Next() {
		check(t, err)
		content, err := io.ReadAll(archive)
		check(t, err)
		folder = filepath.Dir(filepath.Join(dir, entry.Name))
		check(t, os.MkdirAll(folder, 0o700))
		check(t, os.WriteFile(filepath.Join(dir, entry.Name), content, 0o600))
	}
	c.expect("GET api/backups", nil, `"running":false}]`)
	data := t.TempDir()
	_, err := backup.Restore(t.Context(), folder, data, nil)
	check(t, err)
	_, restored := openTab(t, Config{Dir: data})
	restored.gives("redis", "GET k", "text:kept")
}
