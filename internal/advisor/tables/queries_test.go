package tables

import (
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/advisor"
)

func newOrders(t *testing.T) *fixture {
	f := newFixture(t, `CREATE TABLE orders (shop int, id int, "E-mail" text, status text, total int, tags set<int>, owner text static,
		PRIMARY KEY (shop, id)) WITH CLUSTERING ORDER BY (id DESC)`)
	f.each(600, func(i int) string {
		return fmt.Sprintf(`INSERT INTO orders (shop, id, "E-mail", status, total, tags) VALUES (%d, %d, 'u%d', 's%d', %d, {%d})`, i%3, i, i%200, i%2, i, i%100)
	})
	return f
}

func TestMultiPartitionQuery(t *testing.T) {
	for _, test := range []struct {
		where, fix string
		values     []any
	}{
		{`"E-mail" = 'u7'`, `PRIMARY KEY (("E-mail"), shop, id)`, []any{"'u7'"}},
		{`status = 's1' AND "E-mail" = 'u7'`, `PRIMARY KEY (("E-mail"), shop, id)`, []any{"'u7'", "'s1'"}},
		{`"E-mail" = 'u7' AND id > 100`, `PRIMARY KEY (("E-mail"), id, shop)`, []any{100, "'u7'"}},
		{"shop = 1 AND total >= 590", "PRIMARY KEY ((shop), total, id)", []any{1, 589}},
		{`shop = 1 AND "E-mail" = 'u7' ORDER BY id ASC`, "CLUSTERING ORDER BY (id ASC)", []any{1, "'u7'"}},
		{"id = 300", "PRIMARY KEY ((id), shop)", []any{300}},
		{"total > 590", "(total) USING 'sai'", nil},
		{"tags CONTAINS 7", "(values(tags)) USING 'sai'", nil},
	} {
		t.Run(test.where, func(t *testing.T) {
			f := newOrders(t)
			query := "SELECT * FROM orders WHERE " + test.where + " ALLOW FILTERING"
			before, rows := f.cost(query)
			f.repeat(advisor.FrequentRuns-2, query)
			f.Quiet("ks.orders")
			f.run(query)
			found := f.Cures("multi-partition-query", "ks.orders", f.apply)
			if wantIn(t, found.Fix, test.fix); test.values != nil {
				query = suggested(found.Fix, test.values...)
			}
			if after, same := f.cost(query); same != rows || rows == 0 || before < 10*after {
				t.Errorf("%s\nexamines %d rows for %d, and the old query %d for %d", query, after, same, before, rows)
			}
			f.repeat(advisor.FrequentRuns, query)
			for _, other := range f.Findings() {
				t.Errorf("after the fix: %+v", other)
			}
		})
	}
}

func TestSoundQueriesStayQuiet(t *testing.T) {
	f := newOrders(t)
	f.apply(`CREATE INDEX ON orders ("E-mail"); CREATE INDEX ON orders (total) USING 'sai'`)
	for _, query := range []string{
		"* FROM orders WHERE shop = 1 AND id < 100", "count(*) FROM orders WHERE shop = 1", "* FROM orders WHERE shop IN (1, 2) AND id = 7",
		`* FROM orders WHERE "E-mail" = 'u7'`, "count(*) FROM orders WHERE shop = 1 AND status = 's1' ALLOW FILTERING",
		"DISTINCT shop FROM orders", "* FROM orders LIMIT 10", "count(*) FROM orders WHERE token(shop) > 0", "* FROM orders WHERE total < 100",
	} {
		f.repeat(2*advisor.FrequentRuns, "SELECT "+query)
	}
	f.Quiet("ks.orders")
}

func TestQueriesThatSpanPartitionsAreOfNote(t *testing.T) {
	for query, hasView := range map[string]bool{
		"count(*) FROM orders WHERE status = 's1' ALLOW FILTERING":    true,
		"* FROM orders WHERE status = 's1' LIMIT 250 ALLOW FILTERING": true,
		"count(*) FROM orders": false,
		"* FROM orders WHERE shop IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9) AND id = 7": false,
	} {
		t.Run(query, func(t *testing.T) {
			f := newOrders(t)
			f.repeat(2*advisor.FrequentRuns, "SELECT "+query) // so many pages are sampled, and their count is an estimate
			mend := f.apply
			if !hasView {
				mend = func(string) { f.Advance(scatteredLasts) }
			}
			if found := f.Cures("multi-partition-query", "ks.orders", mend); found.Severity != advisor.Info {
				t.Errorf("%+v", found)
			}
		})
	}
}

func TestAQueryThatIgnoresItsViewIsReportedAgain(t *testing.T) {
	f := newOrders(t)
	const query = `SELECT * FROM orders WHERE "E-mail" = 'u7' ALLOW FILTERING`
	f.repeat(advisor.FrequentRuns, query)
	found := f.Cures("multi-partition-query", "ks.orders", f.apply)
	wantIn(t, found.Evidence, `WHERE "E-mail" = ? ran about 50 times. Each run examined 600 rows across partitions to return 3.`)
	f.repeat(advisor.FrequentRuns, query)
	found = f.Cures("multi-partition-query", "ks.orders", func(string) { f.Advance(advisor.RecentRuns) })
	wantIn(t, found.Fix, "FROM ks.orders_by_email WHERE", "exists already")
}

func TestPagesAreNotRuns(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (k int PRIMARY KEY, v int)")
	f.each(1500, func(i int) string { return fmt.Sprintf("INSERT INTO t (k, v) VALUES (%d, %d)", i, i%7) })
	f.repeat(advisor.FrequentRuns-1, "SELECT * FROM t WHERE v = 1 ALLOW FILTERING")
	f.Quiet("ks.t")
	f.run("SELECT * FROM t WHERE v = 1 ALLOW FILTERING")
	wantIn(t, f.Fires("multi-partition-query", "ks.t").Evidence, "50 times. Each run examined 1,500 rows across partitions to return 215.")
	f.Cures("multi-partition-query", "ks.t", func(string) { f.run("ALTER TABLE t DROP v") })
}

func TestClusteringOrder(t *testing.T) {
	const columns = " (room int, at int, body text, PRIMARY KEY (room, at))"
	f := newFixture(t, "CREATE TABLE chat"+columns+"; CREATE TABLE both_ways"+columns+"; CREATE TABLE twin"+columns+" WITH CLUSTERING ORDER BY (at DESC)")
	const newest = " WHERE room = 1 ORDER BY at DESC LIMIT 5"
	for _, table := range []string{"chat", "both_ways", "twin"} {
		f.each(10, func(i int) string { return fmt.Sprintf("INSERT INTO %s (room, at) VALUES (1, %d)", table, i) })
		f.repeat(60, "SELECT * FROM "+table+newest)
	}
	f.repeat(60, "SELECT * FROM both_ways WHERE room = 1")
	f.repeat(60, "SELECT * FROM chat WHERE room = 1 AND at = 3") // which has no order
	f.Quiet("ks.twin")
	f.Quiet("ks.both_ways")
	found := f.Cures("clustering-order", "ks.chat", f.apply)
	wantIn(t, found.Fix, "WITH CLUSTERING ORDER BY (at DESC);")
	f.repeat(60, "SELECT * FROM chat_reversed"+newest)
	f.Quiet("ks.chat_reversed")
}

func TestUnusedIndex(t *testing.T) {
	f := newOrders(t)
	f.repeat(200, "SELECT * FROM orders WHERE shop = 1 AND id = 1")
	f.apply(`CREATE INDEX "Idle" ON orders (total); CREATE INDEX a ON orders ("E-mail") USING 'sai'; CREATE INDEX b ON orders (status) USING 'sai'`)
	f.Quiet("ks.orders") // what came before them is not held against them
	f.run(`SELECT * FROM orders WHERE "E-mail" = 'u7' AND status = 's1'`)
	f.repeat(400, "SELECT * FROM orders WHERE shop = 1 AND id = 1")
	if found := f.Fires("unused-index", "ks.orders"); found.Severity != advisor.Info {
		t.Errorf("got %+v", found)
	}
	f.Advance(7 * day)
	if found := f.Cures("unused-index", "ks.orders", f.apply); found.Severity != advisor.Warning || found.Fix != `DROP INDEX ks."Idle";` {
		t.Errorf("got %+v", found)
	}
}

func TestNamesCannotEscapeAFix(t *testing.T) {
	const name = "\"v\n; DROP TABLE t; --\"\"\""
	f := newFixture(t, "CREATE TABLE t (k int PRIMARY KEY, "+name+" int)")
	f.each(100, func(i int) string { return fmt.Sprintf("INSERT INTO t (k, %s) VALUES (%d, %[2]d)", name, i) })
	f.repeat(advisor.FrequentRuns, "SELECT * FROM t WHERE "+name+" = 1 ALLOW FILTERING")
	found := f.Cures("multi-partition-query", "ks.t", f.apply)
	if f.run("SELECT * FROM t") != 100 || strings.Contains(found.Evidence, "\n") {
		t.Errorf("got %+v", found)
	}
}
