//go:build gms_pure_go

package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/traffic"
)

// advised is a server with the database shop, seen through its SQL and HTTP ports.
type advised struct {
	sqlUser
	server *Server
	site   string
}

func startAdvised(t *testing.T, config Config) advised {
	config.Only = []string{"sql", "http"}
	s, addresses := startAll(t, config)
	root, err := logInSQL(t, addresses["sql"], "root", "", nil)
	check(t, err)
	root.want("CREATE DATABASE IF NOT EXISTS shop", "")
	root.want("USE shop", "")
	return advised{root, s, "http://" + addresses["http"]}
}

func (a advised) get(path, user string) (status int, body string) {
	request, err := http.NewRequestWithContext(a.t.Context(), http.MethodGet, a.site+path, nil)
	check(a.t, err)
	if request.Close = true; user != "" {
		request.SetBasicAuth(user, authtest.Password(user))
	}
	reply, err := http.DefaultClient.Do(request)
	check(a.t, err)
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	check(a.t, err)
	return reply.StatusCode, strings.TrimSpace(string(text))
}

// await waits until a rule has a finding for a target, or has none.
func (a advised) await(rule, target string, present bool) advisor.Finding {
	a.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		var findings []advisor.Finding
		_, body := a.get("/api/advice", "")
		check(a.t, json.Unmarshal([]byte(body), &findings))
		switch i := slices.IndexFunc(findings, func(f advisor.Finding) bool { return f.Rule == rule && f.Target == target }); {
		case present && i >= 0:
			return findings[i]
		case !present && i < 0:
			return advisor.Finding{}
		case time.Now().After(deadline):
			a.t.Fatalf("waiting on %s for %s, got %s", rule, target, body)
		}
	}
}

// cure applies a rule's fix, and then any further statements.
func (a advised) cure(rule, target string, then ...string) advisor.Finding {
	a.t.Helper()
	found := a.await(rule, target, true)
	if found.Language != "sql" {
		a.t.Errorf("got %+v", found)
	}
	for _, statement := range append(strings.Split(found.Fix, ";\n"), then...) {
		a.want(statement, "")
	}
	a.await(rule, target, false)
	return found
}

func (a advised) insert(table string, rows int, row func(i int) string) {
	values := make([]string, rows)
	for i := range values {
		values[i] = "(" + row(i) + ")"
	}
	a.want("INSERT INTO "+table+" VALUES "+strings.Join(values, ", "), "")
}

// examined runs a query many times, and returns its result and the rows that each run examined.
func (a advised) examined(table, query string) (rows int64, result string) {
	const runs = 100
	total := func() (sum int64) {
		for _, shape := range traffic.Of(a.server.usage, a.server.tables.Schema().Keyspaces["shop"].Tables[table]).Shapes() {
			sum += shape.Examined
		}
		return sum
	}
	before := total()
	for range runs {
		result = a.try(query)
	}
	return (total() - before) / runs, result
}

func TestAdviceOnSQLQueries(t *testing.T) {
	a := startAdvised(t, Config{})
	a.want("CREATE TABLE orders (id int PRIMARY KEY, `e``mail` varchar(20), placed int, total int, note text)", "")
	a.insert("orders", 1000, func(i int) string { return fmt.Sprintf("%d, 'u%d', %d, %d, 'n%[1]d'", i, i%250, i, i*7) })
	a.examined("orders", "SELECT * FROM orders WHERE id = 7")
	a.examined("orders", "SELECT count(*) FROM orders WHERE placed >= 100")
	if _, body := a.get("/api/advice", ""); body != "[]" {
		t.Errorf("sound queries get %s", body)
	}
	for query, columns := range map[string]string{
		"WHERE `e``mail` = 'u7' AND placed > 5 ORDER BY placed DESC": "(`e``mail` ASC, `placed` DESC);",
		"ORDER BY total DESC LIMIT 3":                                "(`total` DESC);",
		"WHERE note = 'n7'":                                          "(`note` ASC);",
	} {
		query = "SELECT id FROM orders " + query
		before, want := a.examined("orders", query)
		found := a.cure("missing-index", "shop.orders")
		if after, got := a.examined("orders", query); got != want || before < 10*after || !strings.HasSuffix(found.Fix, columns) {
			t.Errorf("%s examined %d rows for %s, and after %s %d for %s", query, before, want, found.Fix, after, got)
		}
	}
	a.await("unused-index", "shop.orders", false)
	a.want("CREATE INDEX narrow ON orders (`e``mail`)", "")
	if found := a.cure("unused-index", "shop.orders"); found.Fix != "DROP INDEX `narrow` ON `shop`.`orders`;" {
		t.Errorf("got %+v", found)
	}

	a.want("CREATE TABLE chat (room int, at int AUTO_INCREMENT, PRIMARY KEY (room, at))", "")
	a.insert("chat", 10, func(i int) string { return fmt.Sprint("1, ", i+1) })
	const newest = "SELECT at FROM chat WHERE room = 1 ORDER BY at DESC LIMIT 2"
	a.examined("chat", newest)
	a.cure("clustering-order", "shop.chat")
	if _, got := a.examined("chat", newest); got != "10|9" {
		t.Errorf("got %s", got)
	}
	a.await("clustering-order", "shop.chat", false)
}

func TestWiderKeysAreFilledBySQL(t *testing.T) {
	dir := t.TempDir()
	a := startAdvised(t, Config{Dir: dir})
	cql := func(text string) {
		check(t, a.server.tables.Query(t.Context(), "shop", text, &stmt.Options{Consistency: stmt.One}, new(stmt.Result)))
	}
	a.want("CREATE TABLE own (k int, at datetime, v mediumtext, PRIMARY KEY (k, at))", "")
	cql("CREATE TABLE timed (k int, at timestamp, v text, PRIMARY KEY (k, at))")
	cql("CREATE TABLE plain (k int, at int, v text, PRIMARY KEY (k, at))")
	for table, at := range map[string]string{"own": "'2026-01-01' + INTERVAL %d HOUR", "timed": "'2026-01-01' + INTERVAL %d HOUR", "plain": "%d"} {
		a.insert(table, 110, func(i int) string { return fmt.Sprintf("1, "+at+", REPEAT('v', 100000)", i) })
	}
	a.await("large-partition", "shop.own", true)
	check(t, a.server.Close())
	a = startAdvised(t, Config{Dir: dir})

	a.cure("large-partition", "shop.own", "DROP TABLE own")
	for _, table := range []string{"timed", "plain"} {
		fix := a.await("large-partition", "shop."+table, true).Fix
		cql(fix)
		a.want(regexp.MustCompile("INSERT INTO .*").FindString(fix), "")
		a.want("DROP TABLE "+table, "")
	}
	for _, table := range []string{"own_by_day", "timed_by_day", "plain_by_bucket"} {
		var reports []advisor.SizeReport
		for len(reports) == 0 || reports[0].Bytes < 11e6 || !reports[0].Complete {
			time.Sleep(50 * time.Millisecond)
			_, body := a.get("/api/sizes?target=shop."+table, "")
			check(t, json.Unmarshal([]byte(body), &reports))
		}
		if r := reports[0]; r.Largest[0].Bytes > 3e6 {
			t.Errorf("got %+v", r)
		}
	}
	if _, body := a.get("/api/advice", ""); body != "[]" {
		t.Errorf("after the fixes: %s", body)
	}
}

func TestAdviceShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	a := startAdvised(t, Config{})
	for _, table := range []string{"open", "secret"} {
		a.want("CREATE TABLE `"+table+"` (id varchar(20) PRIMARY KEY, v int, KEY a (v), KEY b (v, id))", "")
		a.want(fmt.Sprintf("INSERT INTO `%s` VALUES ('%[1]s-key', 1)", table), "")
	}
	authtest.Add(t, a.server.users, "reader", "read:shop.open")
	for _, path := range []string{"/api/advice", "/api/hot-keys", "/api/sizes"} {
		if status, _ := a.get(path, ""); status != http.StatusUnauthorized {
			t.Errorf("%s with no login: %d", path, status)
		}
		for user, sees := range map[string]bool{"root": true, "reader": false} {
			if _, body := a.get(path, user); !strings.Contains(body, "shop.open") || strings.Contains(body, "secret") != sees {
				t.Errorf("%s as %s: %s", path, user, body)
			}
		}
	}
	for _, path := range []string{"/api/hot-keys?target=shop.secret", "/api/sizes?target=shop.secret", "/api/sizes?target=shop.none"} {
		if status, body := a.get(path, "reader"); status != http.StatusNotFound {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
}

func TestNoSampling(t *testing.T) {
	a := startAdvised(t, Config{NoSampling: true})
	a.want("CREATE TABLE t (id int PRIMARY KEY)", "")
	a.want("INSERT INTO t VALUES (1)", "")
	a.want("SELECT * FROM t", "1")
	if status, body := a.get("/api/advice", ""); status != http.StatusConflict || !strings.Contains(body, "--no-sampling") {
		t.Errorf("got %d %s", status, body)
	}
}
