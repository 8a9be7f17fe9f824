//go:build gms_pure_go

package sql

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// FuzzBulkInsert checks that the short way of inserting does what the full parser does.
func FuzzBulkInsert(f *testing.F) {
	for _, literal := range []string{
		"1", "-0", "-0.", "-0e0", "-1e-999", "007", "2147483648", "9223372036854775808", "1.50", "-2.5", "1.", "1e3", "1e999", "1-1", "1e", "--1", "NULL", "true", "FALSE", "nullx",
		"''", `'a''b\'c\\\n\0\Z'`, `'\%'`, `'\x'`, "'a' 'b'", "'12'", "'1.5'", "'toolong'", "'中文'", "'\xff'", `'{"b":1.0,"a":9007199254740993}'`,
		"'2024-02-29'", "'2024-02-29 01:02:03.456'", "'12:00:00'", "x'41'", "X''", "x'4'", "'", "1), (2", "1,2", "1) ON DUPLICATE KEY UPDATE v = (1",
	} {
		f.Add(literal)
	}
	types := []string{"INT", "BIGINT UNSIGNED", "DOUBLE", "DECIMAL(5,1)", "VARCHAR(5)", "TEXT", "BLOB", "JSON", "DATE", "DATETIME", "TIME", "BOOLEAN", "ENUM('12','')"}
	short := newUser(f)
	full := connect(f, short.engine)
	full.do("SET stele_pushdown = 0")
	for i, typ := range types {
		short.do(fmt.Sprintf("CREATE TABLE t%d (v %s)", i, typ))
	}
	f.Fuzz(func(t *testing.T, literal string) {
		for i, typ := range types {
			text := fmt.Sprintf("INSERT INTO t%d VALUES (%s)", i, literal)
			if parseBulk(short.newContext(t.Context(), text), text) == nil {
				return
			}
			var results [2][]string
			for way, u := range []user{short, full} {
				u.t = t
				u.do("BEGIN")
				_, outcome, err := u.try(text)
				results[way] = append(u.do(fmt.Sprintf("SELECT * FROM t%d", i)), fmt.Sprint(outcome.Affected, outcome.Warnings, err))
				slices.Sort(results[way])
				u.do("ROLLBACK")
			}
			if !slices.Equal(results[0], results[1]) {
				t.Errorf("%s into %s: %q the short way, %q in full", literal, typ, results[0], results[1])
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"ALTER TABLE `a``b`.c KEEP 3 weeks BY `x y`; SELECT 1", "/* c */ CREATE NGRAM INDEX i ON t (a)", "CREATE NGRAM INDEX",
		"CREATE TABLE t (a TEXT COMMENT 'with parser ngram', FULLTEXT (a) /*!50100 WITH PARSER `ngram` */) /* KEEP 1 DAYS */",
		"SELECT ?, MATCH (a) AGAINST (?) FROM t;;", "-- nothing", "SET PASSWORD FOR 'a'@'%' = 'p'; SELECT 1",
	} {
		f.Add(text)
	}
	u := newUser(f)
	f.Fuzz(func(t *testing.T, text string) {
		p, rest, err := parseFully(u.newContext(t.Context(), text), text)
		if err == nil && (!strings.HasPrefix(text, p.text) || !strings.HasSuffix(text, rest) || len(p.text)+len(rest) > len(text) || p.text == "") {
			t.Errorf("%q is cut into %q and %q", text, p.text, rest)
		}
	})
}

func BenchmarkStatements(b *testing.B) {
	u := newUser(b)
	u.engine.options.Periodic = true
	u.do("CREATE TABLE t (id BIGINT PRIMARY KEY, g INT, body TEXT)")
	body, next := strings.Repeat("x", 1000), 0
	insert := func() {
		u.fill("t", 1000, func(int) string {
			next++
			return fmt.Sprintf("%d, %d, '%s'", next, next%100, body)
		})
	}
	for range 10 {
		insert()
	}
	for name, text := range map[string]string{
		"point": "SELECT g FROM t WHERE id = 5", "group": "SELECT g, COUNT(*), SUM(id) FROM t GROUP BY g",
		"filter": "SELECT COUNT(*) FROM t WHERE body LIKE '%part%'", "update": "UPDATE t SET g = 1 - g WHERE id = 1",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				u.do(text)
			}
		})
	}
	b.Run("insert", func(b *testing.B) {
		for b.Loop() {
			insert()
		}
	})
}

func TestTheFormatPageIsRight(t *testing.T) {
	page, err := os.ReadFile("../../docs/format/sql.md")
	must(t, err)
	u := newUser(t)
	u.do(string(regexp.MustCompile("CREATE TABLE[^`]*").Find(page)))
	table, err := u.engine.owner("db").Table(t.Context(), "db", "t")
	must(t, err)
	if stored := table.Definition().Columns[0].Declared + "\n" + table.Definition().Declared; !strings.Contains(string(page), stored) {
		t.Errorf("the page lacks %s", stored)
	}
}
