package tables

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/stmt"
)

const shop = `-- The café's schema
CREATE KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'east': 3};
USE shop;
CREATE TYPE address (street text);
CREATE TABLE users (id uuid PRIMARY KEY, email text, city text, home frozen<address>);
CREATE TABLE orders (
    customer uuid, placed timestamp, total int, /* in cents; */
    PRIMARY KEY (customer, placed)
) WITH default_time_to_live = 1000;
CREATE TABLE log (host text, at timeuuid, line text, PRIMARY KEY (host, at));
CREATE INDEX ON users (city);
`

const sound = `SELECT * FROM users WHERE id = :id;
SELECT * FROM shop.orders WHERE customer = ? AND placed > ? LIMIT ?
INSERT INTO log (host, at, line) VALUES (%s, now(), %(line)s) USING TTL 60
SELECT * FROM users WHERE token(id) > ? AND token(id) <= ?;
SELECT release_version FROM system.local;
`

// reviewed returns each note as its place, severity, rule and target.
func reviewed(t *testing.T, definitions, queries string) (lines []string, notes []Note) {
	t.Helper()
	schema, err := ReadScript("schema", strings.NewReader(definitions))
	must(t, err)
	reads, err := ReadScript("queries", strings.NewReader(queries))
	must(t, err)
	notes, err = Review(schema, reads)
	must(t, err)
	for _, n := range notes {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s:%d %s %s %s", n.File, n.Line, n.Severity, n.Rule, n.Target)))
	}
	return lines, notes
}

func TestReview(t *testing.T) {
	const unused = "schema:11 info unused-index shop.users"
	for query, want := range map[string][]string{
		"":                                   {unused},
		"SELECT * FROM users WHERE city = ?": {"queries:6 info multi-partition-query shop.users"},
		"SELECT * FROM users WHERE city = ? AND email = ? ALLOW FILTERING":             {"queries:6 warning multi-partition-query shop.users"},
		"SELECT * FROM users WHERE email = ? ALLOW FILTERING":                          {unused, "queries:6 warning multi-partition-query shop.users"},
		"SELECT * FROM users WHERE email = ?":                                          {unused, "queries:6 critical multi-partition-query shop.users"},
		"SELECT * FROM users":                                                          {unused, "queries:6 warning multi-partition-query shop.users"},
		"SELECT * FROM users WHERE id IN ?":                                            {unused, "queries:6 info multi-partition-query shop.users"},
		"SELECT * FROM users WHERE id = ? ALLOW FILTERING":                             {unused},
		"SELECT * FROM orders WHERE customer = ? ORDER BY total":                       {unused, "queries:6 critical multi-partition-query shop.orders"},
		"SELECT * FROM log WHERE host = ? ORDER BY at DESC":                            {unused, "queries:6 warning clustering-order shop.log"},
		"SELECT * FROM orders WHERE customer = ? ORDER BY placed DESC":                 {unused},
		"BEGIN BATCH INSERT INTO log (host, at) VALUES ('a', now()); APPLY BATCH":      {"schema:10 info unbounded-partition shop.log", unused},
		"SELECT nothing FROM users WHERE id = ?; SELECT * FROM other.users":            {unused, "queries:6 critical invalid-statement", "queries:6 critical invalid-statement"},
		"UPDATE users SET city = ? WHERE email = ?":                                    {unused, "queries:6 critical invalid-statement"},
		"SELECT *\nFROM users\nWHERE WHERE;\nSELECT * FROM users WHERE id = ? LIMIT 1": {unused, "queries:8 critical invalid-statement"},
	} {
		if got, _ := reviewed(t, shop, sound+query); !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", query, got, want)
		}
	}
}

func TestAReviewsFixesPassAReview(t *testing.T) {
	for _, definitions := range []string{shop, shop[strings.Index(shop, "CREATE TYPE"):]} {
		for _, query := range []string{
			"SELECT * FROM users WHERE email = ?", "SELECT * FROM orders WHERE customer = ? ORDER BY total DESC",
			"SELECT * FROM orders WHERE total = ? AND placed > ? ORDER BY placed DESC",
		} {
			_, notes := reviewed(t, definitions, query)
			fix := notes[len(notes)-1].Fix
			lines, notes := reviewed(t, definitions+fix, suggestion.FindStringSubmatch(fix)[1])
			if slices.ContainsFunc(notes, func(n Note) bool { return n.Severity.Serious() }) {
				t.Errorf("after\n%s\ngot %q", fix, lines)
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const queries = sound + "\n// by mail\nSELECT * FROM users WHERE email = ?"
	want, _ := reviewed(t, shop, queries)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			must(t, err)
			return text
		}
	}
	for name, save := range map[string]func(string) string{
		"BOM": func(text string) string { return "\uFEFF" + text }, "CRLF": strings.NewReplacer("\n", "\r\n").Replace,
		"CR": strings.NewReplacer("\n", "\r").Replace, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	} {
		if got, _ := reviewed(t, save(shop), save(queries)); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
	for text, want := range map[string]string{
		"USE a;\n-- caf\xe9\n": "f:2: the text is not UTF-8", "U\x00S\x00E\x00": "no byte order mark", "-- nothing": "no statements",
		strings.Repeat(" ", maxScriptBytes+1): "over the limit",
	} {
		_, err := ReadScript("f", strings.NewReader(text))
		wantIn(t, fmt.Sprint(err), want)
	}
}

func TestTheOutputOfDescribeIsASchema(t *testing.T) {
	f := newFixture(t, shop[strings.Index(shop, "CREATE TYPE"):]+`ALTER TABLE log DROP line;
		CREATE MATERIALIZED VIEW by_email AS SELECT * FROM users WHERE email IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, id)`)
	var result stmt.Result
	must(t, f.engine.Query(t.Context(), "", "DESCRIBE FULL SCHEMA WITH INTERNALS", new(stmt.Options), &result))
	var described string
	for row := range result.All() {
		described += string(row[len(row)-1]) + "\n\n"
	}
	lines, notes := reviewed(t, described, "SELECT * FROM by_email WHERE email = ?; SELECT * FROM users WHERE email = ? ALLOW FILTERING")
	if len(lines) != 3 || lines[2] != "queries:1 warning multi-partition-query ks.users" {
		t.Fatalf("got %+v", notes)
	}
	wantIn(t, notes[2].Fix, "FROM ks.by_email", "exists already")
}

func FuzzReview(f *testing.F) {
	f.Add(shop + sound)
	f.Add("CREATE TABLE t (k int, c date, s int static, m map<int, int>, PRIMARY KEY (k, c)); SELECT * FROM t WHERE m[1] = 1 AND s = 1 ORDER BY m; DROP TABLE t")
	f.Add("CREATE TABLE a.t (k int, c int, n counter, PRIMARY KEY (k, c)); SELECT * FROM t WHERE k = 1 ORDER BY c DESC; SELECT * FROM t WHERE n > 1; DROP KEYSPACE a")
	f.Fuzz(func(t *testing.T, text string) {
		script, err := ReadScript("f", strings.NewReader(text))
		if err != nil {
			return
		}
		notes, _ := Review(script)
		for _, n := range notes {
			if n.Line < 1 || n.Evidence == "" || n.Rule != invalid && n.Fix == "" {
				t.Errorf("got %+v", n)
			}
		}
	})
}

// Whatever a query filters or sorts by, its fix is valid, and so is the query that the fix suggests.
func TestEveryFixIsValid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tests := map[string][]string{
		"a": {"= ?", "IN ?", "> ?"}, "b": {"= ?", "< ?"}, "c": {"= ?", "IN ?", "> ?"}, "d": {"= ?", "< ?"}, "e": {"= ?", "> ?", "IN ?"}, "f": {"= ?"},
		"s": {"= ?", "> ?"}, "m": {"CONTAINS ?", "CONTAINS KEY ?", "[1] = ?"}, "z": {"= ?", "CONTAINS ?"}, "u": {"= ?"},
	}
	pick := func(among ...string) string { return among[random.IntN(len(among))] }
	fixes := 0
	for range 1500 {
		definitions := "CREATE TABLE t (a int, b text, c timestamp, d int, e text, f boolean, m map<int, int>, z frozen<set<int>>, u duration, s int " +
			pick("static, PRIMARY KEY (a, c))", ", PRIMARY KEY ((a, b), c, d)) WITH CLUSTERING ORDER BY (c DESC, d ASC)", ", PRIMARY KEY (a))") + ";" +
			pick("", "", "CREATE INDEX ON t (e);", "CREATE INDEX ON t (values(m)) USING 'sai';", "CREATE INDEX ON t (s);")
		var where []string
		for _, column := range slices.Sorted(maps.Keys(tests)) {
			if random.IntN(5) == 0 || column == "a" && random.IntN(2) == 0 {
				where = append(where, column+" "+pick(tests[column]...))
			}
		}
		query := strings.TrimSuffix("SELECT * FROM t WHERE "+strings.Join(where, " AND "), " WHERE ") + pick("", "", "", " ORDER BY c ASC") + " ALLOW FILTERING"
		_, notes := reviewed(t, definitions, query)
		for _, n := range notes {
			if !strings.HasSuffix(n.Fix, ";") {
				continue
			}
			next := "USE k"
			if match := suggestion.FindStringSubmatch(n.Fix); match != nil && !strings.Contains(query, "ORDER") {
				next = match[1]
			}
			fixes++
			_, after := reviewed(t, definitions+n.Fix, next)
			if i := slices.IndexFunc(after, func(n Note) bool { return n.Severity == advisor.Critical }); i >= 0 {
				t.Fatalf("%s\n%s\n%s\n%s", definitions, query, n.Fix, after[i].Evidence)
			}
		}
	}
	if fixes < 1000 {
		t.Errorf("only %d fixes were tried", fixes)
	}
}
