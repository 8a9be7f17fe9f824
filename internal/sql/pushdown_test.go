//go:build gms_pure_go

package sql

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/spill"
)

var (
	randomSeed    = flag.Uint64("seed", 1, "the seed of the random queries")
	randomQueries = flag.Int("queries", 400, "how many random queries to run")
)

// generator makes rows and queries over the columns below, which a table and a collection both have.
type generator struct{ *rand.Rand }

const randomColumns = "i INT, n BIGINT, f DOUBLE, d DECIMAL(6,2), s VARCHAR(20), b VARBINARY(9), at DATETIME(3), ok BOOLEAN, body TEXT"

var (
	randomNames = []string{"i", "n", "f", "d", "s", "b", "at", "ok"}
	// storedValues are what rows hold, and oddValues what else a query compares them with.
	storedValues = map[string][]string{
		"i": {"-2147483648", "-1", "0", "1", "2", "3", "200"}, "n": {"-5", "0", "1", "2", "4000000000"},
		"f": {"-1.5", "0", "1", "2", "0.25", "1e10"}, "d": {"-0.01", "0", "1", "1.50", "2"},
		"s": {"''", "'a'", "'A'", "'a '", "'ab'", "'abcd'", "'a%'", "'1'", "'é'", "'中文字'"}, "b": {"''", "x'00'", "'a'", "x'ff'"},
		"at": {"'1969-12-31 23:59:59.999'", "'2020-01-01'", "'2020-01-01 00:00:00.001'", "'2024-02-29 12:00:00'"},
		"ok": {"TRUE", "FALSE"}, "body": {"'red fox'", "'foxes and dogs'", "'a sleeping dog'", "'数据库'", "'the'"},
	}
	oddValues = map[string][]string{
		"i": {"1.5", "2.0", "'2'", "1e0", "3000000000", "1 + 1"}, "n": {"0.5", "'1'", "2e0"}, "f": {"0.250", "-0.0", "'1'"},
		"d": {"1.5", "1e0", "-1"}, "s": {"'b'", "CONCAT('a', 'b')", "1"}, "b": {"'b'"},
		"at": {"'2020-01-01 00:00:00.0005'", "DATE('2020-01-01')"}, "ok": {"1", "2"},
	}
)

func (g generator) pick(list ...string) string { return list[g.IntN(len(list))] }

func (g generator) stored(column string) string {
	if g.IntN(8) == 0 {
		return "NULL"
	}
	return g.pick(storedValues[column]...)
}

func (g generator) value(column string) string {
	if g.IntN(4) == 0 {
		return g.pick(oddValues[column]...)
	}
	return g.stored(column)
}

func (g generator) condition(table string, depth int) string {
	name := g.pick(randomNames...)
	c := table + "." + name
	switch kind := g.IntN(13); {
	case kind < 2 && depth > 0:
		return "(" + g.condition(table, depth-1) + g.pick(" AND ", " AND ", " OR ") + g.condition(table, depth-1) + ")"
	case kind == 2 && depth > 0:
		return "NOT (" + g.condition(table, depth-1) + ")"
	case kind == 3:
		return fmt.Sprintf("%s IN (%s, %s, %s)", c, g.stored(name), g.stored(name), g.stored(name))
	case kind == 4:
		return fmt.Sprintf("(%s = %s OR %s = %s)", c, g.value(name), g.value(name), c)
	case kind == 5:
		return fmt.Sprintf("%s BETWEEN %s AND %s", c, g.value(name), g.value(name))
	case kind == 6:
		return g.pick(c+" IS NULL", c+" IS NOT NULL", table+".ok")
	case kind == 7:
		return table + ".s LIKE " + g.pick("'a%'", "'%bcd%'", "'_'", `'a\%'`, "'%文字'", "'%'", "'A_'", "''")
	case kind == 8:
		return "MATCH (" + table + ".body) AGAINST (" + g.pick("'fox'", "'dog 数据'", "'the'", "'+dog -fox' IN BOOLEAN MODE", "'red slee*' IN BOOLEAN MODE") + ")"
	case kind == 9:
		return g.value(name) + g.pick(" < ", " >= ") + c
	}
	return c + g.pick(" = ", " = ", " < ", " <= ", " > ", " >= ", " <> ") + g.value(name)
}

// query also reports whether the order of its rows is fixed.
func (g generator) query() (text string, ordered bool) {
	tables := []string{"t", "parted", "mongo_db.c"}
	from, other, where := g.pick(tables...)+" x", g.pick(tables...)+" y", " WHERE "+g.condition("x", 2)
	a, b, direction := g.pick(randomNames...), g.pick(randomNames...), g.pick("", " DESC")
	key := g.pick("i", "n", "s", "_id")
	on := "y." + key + " = x." + g.pick(key, key, "i", "f")
	switch g.IntN(9) {
	case 0:
		return fmt.Sprintf("SELECT %s, _id FROM %s%s ORDER BY %s%s, _id%[5]s LIMIT %d OFFSET %d", a, from, where, a, direction, g.IntN(9), g.IntN(3)), true
	case 1:
		return fmt.Sprintf("SELECT %s FROM %s%s ORDER BY %[1]s%[4]s LIMIT 5", a, from, g.pick(where, ""), direction), true
	case 2:
		return fmt.Sprintf("SELECT %s, COUNT(*), SUM(i), AVG(d), MIN(%s), MAX(s), COUNT(DISTINCT %[2]s) FROM %s%s GROUP BY %[1]s", a, b, from, where), false
	case 3:
		hint := g.pick("", "/*+ JOIN_ORDER(x, y) LOOKUP_JOIN(x, y) */")
		return fmt.Sprintf("SELECT %s x._id, y._id FROM %s %s JOIN %s ON %s AND %s%s", hint, from, g.pick("", "LEFT"), other, on, g.condition("y", 0), where), false
	case 4:
		return fmt.Sprintf("SELECT _id, (SELECT COUNT(*) FROM %s WHERE %s) FROM %s%s AND _id < 9", other, on, from, where), false
	case 5:
		return fmt.Sprintf("SELECT _id FROM %s%s AND %s EXISTS (SELECT 1 FROM %s WHERE y.%s = x.%[5]s AND %s)", from, where, g.pick("", "NOT"), other, key, g.condition("y", 0)), false
	case 6:
		return fmt.Sprintf("SELECT COUNT(*) FROM (SELECT %s FROM %s%s LIMIT 7) z", a, from, where), true
	}
	return fmt.Sprintf("SELECT _id, %s, %s FROM %s%s AND %s", a, b, from, where, g.condition("x", 1)), false
}

func TestPushdownChangesNoResult(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*randomSeed, 0))}
	u := newUser(t)
	const indexes = ", KEY (i), KEY (s, n), KEY (f), KEY (d), KEY (at DESC), KEY (b), KEY (ok), FULLTEXT (body), KEY grams (s) COMMENT 'ngram')"
	u.do("CREATE DATABASE mongo_db", "CREATE TABLE t (_id INT PRIMARY KEY, "+randomColumns+indexes,
		"CREATE TABLE mongo_db.c (_id INT PRIMARY KEY, "+randomColumns+indexes,
		"CREATE TABLE parted (_id INT, "+randomColumns+", PRIMARY KEY (n, _id DESC))")
	u.fill("t", 60, func(i int) string {
		row := []string{fmt.Sprint(i)}
		for _, name := range append(slices.Clone(randomNames), "body") {
			row = append(row, g.stored(name))
		}
		return strings.Join(row, ", ")
	})
	u.do("INSERT INTO mongo_db.c (_id, i, n, f, d, s, b, at, ok, body) SELECT * FROM t", "INSERT INTO parted SELECT * FROM t WHERE n IS NOT NULL")
	plain := connect(t, u.engine)
	plain.do("SET stele_pushdown = 0")
	found := 0
	for range *randomQueries {
		text, ordered := g.query()
		got, want := u.do(text), plain.do(text)
		if !ordered {
			slices.Sort(got)
			slices.Sort(want)
		}
		if found += min(len(got), 1); !slices.Equal(got, want) {
			t.Errorf("seed %d: %s\nwith pushdown: %.20q\nwithout: %.20q", *randomSeed, text, got, want)
		}
	}
	if found < *randomQueries/3 {
		t.Errorf("only %d queries had rows", found)
	}
}

// explained returns some columns of EXPLAIN's rows.
func (u user) explained(query string, columns ...string) string {
	u.t.Helper()
	result, _, err := u.try("EXPLAIN " + query)
	must(u.t, err)
	var cells []string
	for _, row := range result.rows {
		for _, name := range columns {
			cells = append(cells, strings.Split(row, " | ")[explainSchema.IndexOfColName(name)])
		}
	}
	return strings.Join(cells, " | ")
}

func TestExplain(t *testing.T) {
	u := newUser(t)
	u.do("CREATE TABLE t (k INT, c INT, v INT, s TEXT, PRIMARY KEY (k, c), KEY by_v (v), FULLTEXT words (s))",
		"CREATE NGRAM INDEX grams ON t (s)", "CREATE TABLE o (id INT PRIMARY KEY, v INT)")
	u.fill("t", 400, func(i int) string { return fmt.Sprintf("%d, %d, %d, 'row'", i/10, i, i) })
	u.fill("o", 400, func(i int) string { return fmt.Sprintf("%d, %d", i, i) })
	for _, c := range []struct{ query, columns, want string }{
		{"SELECT v FROM t WHERE k = 1 AND c > 3 ORDER BY c DESC LIMIT 5", "key filtered columns order limit", "PRIMARY | NULL | k, c, v | c DESC | 5"},
		{"SELECT c FROM t WHERE (v = 1 OR v = 2) AND c % 2 = 0", "key pushed filtered", "by_v | ((t.v = 1) OR (t.v = 2)) | ((t.c % 2) = 0)"},
		{"SELECT c FROM t WHERE s LIKE '%part%'", "key", "grams"},
		{"SELECT c FROM t WHERE MATCH (s) AGAINST ('part')", "type key", "fulltext | words"},
		{"SELECT c FROM t WHERE s = 1", "type pushed", "ALL | NULL"},
		{"SELECT t.s FROM t JOIN o ON t.v = o.v WHERE o.id = 7", "table type key ref", "o | range | PRIMARY | NULL | t | ref | by_v | o.v"},
		{"SELECT (SELECT MAX(c) FROM t WHERE t.k = o.v) FROM o", "id key columns", "1 | NULL | v | 2 | PRIMARY | k, c"},
		{"DELETE FROM t WHERE v IN (1, 2)", "key", "by_v"},
	} {
		if got := u.explained(c.query, strings.Fields(c.columns)...); got != c.want {
			t.Errorf("%s: got %s, want %s", c.query, got, c.want)
		}
	}
	if got := u.explained("SELECT v % 3, COUNT(*) FROM t GROUP BY 1", "Extra"); !strings.Contains(got, "grouped by part") {
		t.Errorf("a GROUP BY has %q", got)
	}
	u.do("SET stele_pushdown = OFF")
	if got := u.explained("SELECT t.s FROM t JOIN o ON t.v = o.v WHERE o.id = 7", "key", "pushed"); got != "NULL | NULL | NULL | NULL" {
		t.Errorf("with no pushdown: %s", got)
	}
}

func TestSpillingChangesNoResult(t *testing.T) {
	const rows = 4000
	u := connect(t, newEngine(t, storetest.Open(t), Options{Pool: spill.NewPool(t.TempDir(), 0)}))
	u.do("CREATE TABLE t (id INT PRIMARY KEY, g VARCHAR(999), d DECIMAL(9,1))", "SET stele_query_memory = 100000")
	name := func(group int) string { return fmt.Sprintf("%0900d", group) }
	u.fill("t", rows, func(i int) string { return fmt.Sprintf("%d, '%s', %d.5", i, name(i%(rows/2)), i) })
	var groups, ids []string
	for i := range rows / 2 {
		groups = append(groups, fmt.Sprintf("2 | %d | %d.0 | %d | 1", 2*i+rows/2, 2*i+rows/2+1, i))
		ids = append(ids, fmt.Sprint(rows/2-1-i), fmt.Sprint(rows-1-i))
	}
	u.want("SELECT COUNT(*), SUM(id), SUM(d), MIN(id), COUNT(DISTINCT g) FROM t GROUP BY g", groups...)
	u.want("SELECT id FROM t ORDER BY g DESC, id", ids...)
	u.want("SELECT COUNT(*) FROM (SELECT DISTINCT g FROM t) x", fmt.Sprint(rows/2))
	u.want("SELECT COUNT(*) FROM (SELECT g FROM t UNION SELECT g FROM t) x", fmt.Sprint(rows/2))
	u.do("UPDATE t SET d = d + 1")
	for _, holdsRows := range []string{
		"SELECT COUNT(*) FROM t a JOIN t b ON a.g = b.g",
		"SELECT MAX(g) OVER () FROM t",
		"SELECT GROUP_CONCAT(g) FROM t",
		"SELECT g FROM t INTERSECT SELECT g FROM t",
		"SELECT 'x' IN (SELECT g FROM t)",
	} {
		u.fails(holdsRows, codeOutOfMemory)
	}
	u.want("SELECT MIN(d) FROM t", "1.5")
	u.want("SELECT SUM((SELECT /*+ HASH_JOIN(a, b) */ COUNT(*) FROM t a JOIN t b ON a.g = b.g WHERE a.id IN (1, 2, 3) AND b.id IN (1, 2, 3) "+
		"AND a.d + b.d > o.id - 99)) FROM t o WHERE id < 60", "180")
}
