package tables

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/usage"
)

// move does what a wider key's fix asks: it makes the table, fills it, and removes the old one.
func (f *fixture) move(old string, fill func()) func(fix string) {
	return func(fix string) {
		f.apply(fix)
		fill()
		f.run("DROP TABLE " + old)
	}
}

func TestLargePartition(t *testing.T) {
	f := newFixture(t, `CREATE TABLE "Files" ("Own""er" text, n int, body blob, note text static, PRIMARY KEY ("Own""er", n));
		CREATE TABLE twin (owner int, n int, body blob, PRIMARY KEY (owner, n))`)
	body := make([]byte, 100_000)
	for n := range 110 {
		f.run(fmt.Sprintf(`INSERT INTO "Files" ("Own""er", n, body) VALUES ('o''neil', %d, ?)`, n), body)
		f.run(fmt.Sprintf("INSERT INTO twin (owner, n, body) VALUES (%d, %d, ?)", n/90, n), body)
	}
	f.Quiet("ks.twin")
	found := f.Fires("large-partition", "ks.Files")
	if found.Severity != advisor.Warning || found.Evidence != "The partition 'o''neil' holds 11.0 MB in 110 rows." {
		t.Errorf("got %+v", found)
	}

	f.Watch(Model(f.engine)) // the stored data is evidence enough
	f.Cures("large-partition", "ks.Files", f.move(`"Files"`, func() {
		for n := range 110 {
			f.run(fmt.Sprintf(`INSERT INTO files_by_bucket ("Own""er", bucket, n, body) VALUES ('o''neil', %d, %d, ?)`, n%16, n), body)
		}
	}))
	f.Quiet("ks.files_by_bucket")

	f.run("INSERT INTO twin (owner, n, body) VALUES (0, -1, ?)", make([]byte, 1_100_000))
	f.Cures("large-partition", "ks.twin", func(string) { f.run("DELETE FROM twin WHERE owner = 0 AND n < 50") })
}

func TestALargeRowIsCutIntoParts(t *testing.T) {
	f := newFixture(t, "CREATE TABLE blobs (id int PRIMARY KEY, body blob)")
	f.run("INSERT INTO blobs (id, body) VALUES (1, ?)", make([]byte, advisor.LargeBytes))
	found := f.Cures("large-partition", "ks.blobs", f.move("blobs", func() {}))
	wantIn(t, found.Fix, "PRIMARY KEY ((id, part))")
}

func TestSeverityOfALargePartition(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY)")
	subjects, err := Model(f.engine)(t.Context())
	must(t, err)
	for size, want := range map[int64]advisor.Severity{10_000_000: "", 10_000_001: advisor.Warning, 100_000_000: advisor.Warning, 100_000_001: advisor.Critical} {
		var e advisor.Evidence
		var got advisor.Severity
		e.Sizes.Add(usage.Size{Key: types.IntValue(1), Bytes: size, Items: 1})
		for _, found := range subjects[0].Judge(e) {
			got = found.Severity
		}
		if got != want {
			t.Errorf("%d bytes are %q", size, got)
		}
	}
}

func TestUnboundedPartition(t *testing.T) {
	const columns = " (sensor text, k text, at timestamp, v text, PRIMARY KEY "
	f := newFixture(t, "CREATE TABLE readings"+columns+"(sensor, at)) WITH CLUSTERING ORDER BY (at DESC);"+
		"CREATE TABLE expiring"+columns+"(sensor, at)) WITH default_time_to_live = 86400;"+
		"CREATE TABLE written_with_ttl"+columns+"(sensor, at)); CREATE TABLE dated"+columns+"((sensor, k), at));"+
		"CREATE TABLE bursty"+columns+"(sensor, at)); CREATE TABLE few"+columns+"(sensor, at));"+
		"CREATE TABLE numbered (sensor text, k text, at bigint, v text, PRIMARY KEY (sensor, at))")
	now, value := f.Now(), strings.Repeat("v", 982)
	fill := func(table, using string, rows int, minutes func(i int) int) {
		f.each(rows, func(i int) string {
			return fmt.Sprintf("INSERT INTO %s (sensor, k, at, v) VALUES ('a', '2031-04-25', %d, '%s') %s",
				table, now.Add(-time.Duration(minutes(i))*time.Minute).UnixMilli(), value, using)
		})
	}
	steady := func(i int) int { return i }
	for _, table := range []string{"readings", "expiring", "dated", "numbered"} {
		fill(table, "", 101, steady)
	}
	fill("written_with_ttl", "USING TTL 86400", 101, steady)
	fill("few", "", 20, steady)
	fill("bursty", "", 101, func(i int) int { return i + i/100*1_000_000 })
	for _, twin := range []string{"expiring", "written_with_ttl", "dated", "few", "bursty"} {
		f.Quiet("ks." + twin)
	}
	f.Fires("unbounded-partition", "ks.numbered")

	found := f.Cures("unbounded-partition", "ks.readings", f.move("readings", func() {
		f.each(101, func(i int) string {
			at := now.Add(-time.Duration(i) * time.Minute).UTC()
			return fmt.Sprintf("INSERT INTO readings_by_day (sensor, day, at, v) VALUES ('a', '%s', %d, '%s')", at.Format(time.DateOnly), at.UnixMilli(), value)
		})
	}))
	f.Quiet("ks.readings_by_day")
	// 101 rows of 1,000 bytes in 100 minutes leave 68 days and 16 hours.
	date := found.Evidence[len(found.Evidence)-len("2031-04-25."):]
	reached, err := time.Parse(time.DateOnly+".", date)
	if days := reached.Sub(now).Hours() / 24; err != nil || days < 67 || days > 69 {
		t.Errorf("%s is in %.1f days", found.Evidence, days)
	}
	wantIn(t, found.Fix, date, "PRIMARY KEY ((sensor, day), at)", "CLUSTERING ORDER BY (at DESC)")

	f.Advance(2 * day)
	f.Quiet("ks.numbered") // it has stopped growing
}

func TestSkewedPartitions(t *testing.T) {
	const columns = " (tenant int, region text, n int, v text, PRIMARY KEY ((tenant, region), n))"
	f := newFixture(t, "CREATE TABLE events"+columns+"; CREATE TABLE twin"+columns)
	value := strings.Repeat("v", 1000)
	fill := func(table string, tenant func(i int) int) {
		f.each(300, func(i int) string {
			return fmt.Sprintf("INSERT INTO %s (tenant, region, n, v) VALUES (%d, 'eu', %d, '%s')", table, tenant(i), i, value)
		})
	}
	skewed := func(i int) int { return max(0, i-240) }
	fill("events", skewed)
	fill("twin", func(i int) int { return i % 60 })
	f.Quiet("ks.twin")
	found := f.Cures("skewed-partitions", "ks.events", f.move("events", func() {
		f.each(300, func(i int) string {
			return fmt.Sprintf("INSERT INTO events_by_bucket (tenant, region, bucket, n, v) VALUES (%d, 'eu', %d, %d, '%s')", skewed(i), i%16, i, value)
		})
	}))
	wantIn(t, found.Evidence, "The partition (0, 'eu') held 80% of the 301.", "in 60 partitions")
	f.Quiet("ks.events_by_bucket")
}

func TestHotKey(t *testing.T) {
	f := newFixture(t, `CREATE TABLE hits (page text PRIMARY KEY, n counter); CREATE TABLE twin (page text PRIMARY KEY, n counter);
		CREATE TABLE pages (page text PRIMARY KEY, body text)`)
	page := func(i int) string { // four in five are the same
		if i%5 > 0 {
			return "home"
		}
		return fmt.Sprint("p", i%250)
	}
	f.each(2000, func(i int) string { return fmt.Sprintf("UPDATE hits SET n = n + 1 WHERE page = '%s'", page(i)) })
	f.each(2000, func(i int) string { return fmt.Sprintf("UPDATE twin SET n = n + 1 WHERE page = 'p%d'", i%50) })
	f.Quiet("ks.twin")
	found := f.Cures("hot-key", "ks.hits", f.move("hits", func() {
		f.each(2000, func(i int) string {
			return fmt.Sprintf("UPDATE hits_by_bucket SET n = n + 1 WHERE page = '%s' AND bucket = %d", page(i), i%16)
		})
	}))
	wantIn(t, found.Evidence, "The partition 'home' took", "recent writes")
	f.Quiet("ks.hits_by_bucket")

	f.each(2000, func(i int) string { return fmt.Sprintf("SELECT * FROM pages WHERE page = '%s'", page(i)) })
	keys, err := f.Advisor.HotKeys(t.Context(), auth.Caller{}, "ks.pages")
	if err != nil || keys[0].Key != "'home'" || keys[0].Kind != "read" || keys[0].Share < 0.6 {
		t.Errorf("got %+v and %v", keys, err)
	}
	f.Cures("hot-key", "ks.pages", func(string) { f.Advance(time.Minute) })
}

func TestPartitionsAreMeasuredAcrossPages(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (k int, n int, PRIMARY KEY (k, n))")
	const rows = 2*advisor.PageRecords + 100
	f.each(rows, func(i int) string {
		return fmt.Sprintf("INSERT INTO t (k, n) VALUES (%d, %d)", i/advisor.PageRecords, i)
	})
	f.Findings()
	reports, err := f.Advisor.Sizes(t.Context(), auth.Caller{}, "ks.t")
	must(t, err)
	if r := reports[0]; !r.Complete || r.Keys != 3 || r.Bytes != 4*(rows+3) || r.Largest[1].Items != advisor.PageRecords || r.Largest[2].Key != "2" {
		t.Errorf("got %+v", r)
	}
}

func TestAnyStartOfAKeyCanBeShown(t *testing.T) {
	f := newFixture(t, "CREATE TABLE a (x text, y uuid, PRIMARY KEY ((x, y))); CREATE TABLE b (x frozen<list<text>> PRIMARY KEY)")
	subjects, err := Model(f.engine)(t.Context())
	must(t, err)
	long := bytes.Repeat([]byte("é"), 20)
	for i, key := range [][]byte{types.AppendPartitionKey(nil, [][]byte{long, make([]byte, 16)}), types.ListOf(types.Text).Join([][]byte{long, long})} {
		for n := 1; n < len(key); n++ {
			wantIn(t, subjects[i].Describe(key[:n], true), "…")
		}
		wantIn(t, subjects[i].Describe(key, false), string(long))
	}
}

func TestSkewAmongFewPartitionsOfSmallRows(t *testing.T) {
	const columns = " (p int, n int, PRIMARY KEY (p, n))"
	f := newFixture(t, "CREATE TABLE events"+columns+"; CREATE TABLE twin"+columns+"; CREATE TABLE lone"+columns)
	f.each(1100, func(i int) string { return fmt.Sprintf("INSERT INTO events (p, n) VALUES (%d, %d)", max(0, i-1095), i) })
	f.each(1100, func(i int) string { return fmt.Sprintf("INSERT INTO twin (p, n) VALUES (%d, %d)", i%5, i) })
	f.each(1100, func(i int) string { return fmt.Sprintf("INSERT INTO lone (p, n) VALUES (0, %d)", i) })
	f.Quiet("ks.twin")
	f.Quiet("ks.lone")
	f.Cures("skewed-partitions", "ks.events", func(string) { f.run("DELETE FROM events WHERE p = 0") })
}
