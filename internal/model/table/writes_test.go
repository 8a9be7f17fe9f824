package table

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

func newWriteFixture(t *testing.T) *fixture {
	t.Parallel()
	f := newFixture(t)
	f.run("CREATE TYPE pair (a int, b int)")
	f.run("CREATE TABLE t (k int, c text, v int, l list<int>, s set<int>, m map<int, int>, u pair, PRIMARY KEY (k, c)) WITH default_time_to_live = 100")
	return f
}

// write runs a statement with values, and returns its result and the text of its error.
func (f *fixture) write(text string, values ...term.Bound) (*stmt.Result, string) {
	var result stmt.Result
	if err := f.Query(f.ctx, f.keyspace, text, &stmt.Options{Values: values, Consistency: stmt.One}, &result); err != nil {
		return &result, err.Error()
	}
	return &result, ""
}

func boundInt(n int32) term.Bound { return term.Bound{Bytes: types.IntValue(n)} }

func TestBoundValues(t *testing.T) {
	f := newWriteFixture(t)
	f.run("INSERT INTO t (k, c, v, l, m) VALUES (1, '', 1, [1], {1: 1})")
	unset, null := term.Bound{Unset: true}, term.Bound{}
	unsorted := term.Bound{Bytes: types.SetOf(types.Int).Join([][]byte{types.IntValue(2), types.IntValue(1), types.IntValue(2)})}
	listOfEmpty := term.Bound{Bytes: types.ListOf(types.Int).Join([][]byte{types.Empty})}
	const row = " WHERE k = 1 AND c = ''"
	for _, c := range []struct {
		text    string
		value   term.Bound
		refusal string
	}{
		{"UPDATE t SET v = ?" + row, unset, ""},
		{"UPDATE t SET l = ?" + row, unset, ""},
		{"UPDATE t SET m[1] = ?" + row, unset, ""},
		{"DELETE l[?] FROM t" + row, unset, ""},
		{"UPDATE t SET s = ?" + row, unsorted, ""},
		{"UPDATE t USING TTL ? SET v = 2 WHERE k = 2 AND c = 'unset'", unset, ""},
		{"UPDATE t USING TTL ? SET v = 2 WHERE k = 2 AND c = 'null'", null, ""},
		{"UPDATE t SET v = ?" + row, term.Bound{Bytes: []byte{1}}, "Expected 4 or 0 byte int"},
		{"UPDATE t SET m[?] = 1" + row, unset, "Invalid unset map key"},
		{"UPDATE t SET l[?] = 1" + row, unset, "Invalid unset value for list index"},
		{"UPDATE t SET u = {a: ?}" + row, unset, "unset"},
		{"UPDATE t SET v = blob_as_int(?)" + row, unset, "unset"},
		{"UPDATE t SET v = 5" + row + " IF v = ?", unset, "unset"},
		{"UPDATE t SET v = 5" + row + " IF v IN ?", null, "Invalid null list in IN condition"},
		{"UPDATE t USING TIMESTAMP ? SET v = 5" + row, null, "Invalid null value of timestamp"},
		{"DELETE FROM t WHERE k IN ?", listOfEmpty, "Invalid null value in condition for column k"},
		{"DELETE FROM t WHERE k = 3 AND c IN ?", listOfEmpty, ""},
		{"INSERT INTO t (k, c) VALUES (?, '')", unset, "Invalid unset value for column k"},
		{"INSERT INTO t (k, c) VALUES (?, '')", term.Bound{Bytes: types.Empty}, "Key may not be empty"},
		{"INSERT INTO t (k, c) VALUES (1, ?)", term.Bound{Bytes: make([]byte, 1<<16)}, "Key length of 65536"},
	} {
		if _, got := f.write(c.text, c.value); (got == "") != (c.refusal == "") || !strings.Contains(got, c.refusal) {
			t.Errorf("%s: got %q, want %q", c.text, got, c.refusal)
		}
	}
	f.expect("SELECT v, l, s, m FROM t WHERE k = 1", `1 | [1] | [1, 2] | {"1": 1}`)
	f.expect("SELECT c, ttl(v) FROM t WHERE k = 2", `"null" | null`, `"unset" | 100`)
}

// Drivers bind values by these names, and route by these indexes.
func TestMarkersOfWrites(t *testing.T) {
	f := newWriteFixture(t)
	for text, want := range map[string]string{
		"INSERT INTO t (c, k, u) VALUES (:mine, ?, {a: ?}) USING TTL ?":           "mine text, k int, u.a int, [ttl] int [1]",
		"UPDATE t SET l[?] = ?, m = m - ? WHERE k = 1 AND c = '' IF m[?] IN ?":    "idx(l) int, value(l) int, m set<int>, key(m) int, in(value(m)) list<int> []",
		"DELETE s[?] FROM t USING TIMESTAMP ? WHERE k = (int) ? + 1 AND c = ''":   "value(s) int, [timestamp] bigint, arg0(system._add) int []",
		"BEGIN BATCH INSERT INTO t JSON ?; DELETE FROM t WHERE k = ? APPLY BATCH": "[json] text, k int [1]",
	} {
		p := f.prepare("ks", text)
		var markers []string
		for _, m := range p.Markers {
			markers = append(markers, m.Name+" "+m.Type.String())
		}
		if got := fmt.Sprint(strings.Join(markers, ", "), " ", p.PartitionKeyMarkers); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestOnlyBatchesOverPartitionsAreLimited(t *testing.T) {
	f := newWriteFixture(t)
	batch := func(statements, partitions int) (*stmt.Result, string) {
		var text strings.Builder
		for i := range statements {
			fmt.Fprintf(&text, "INSERT INTO t (k, c) VALUES (%d, '%01000d');", i%partitions, i)
		}
		return f.write("BEGIN BATCH " + text.String() + " APPLY BATCH")
	}
	if _, refusal := batch(60, 2); refusal != "Batch too large" {
		t.Errorf("60 KB over two partitions: %q", refusal)
	}
	f.expect("SELECT count(*) FROM t", "0")
	if result, refusal := batch(6, 2); refusal != "" || len(result.Warnings) != 1 {
		t.Errorf("6 KB over two partitions: %q, %q", refusal, result.Warnings)
	}
	if result, refusal := batch(60, 1); refusal != "" || result.Warnings != nil {
		t.Errorf("60 KB in one partition: %q, %q", refusal, result.Warnings)
	}
}

func TestEachCompareAndSetWinsOnce(t *testing.T) {
	f := newWriteFixture(t)
	f.run("INSERT INTO t (k, c, v) VALUES (1, '', 0) IF NOT EXISTS")
	const steps = 50
	var mutex sync.Mutex
	var won []int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for n := range int32(steps) {
				result, _ := f.write("UPDATE t SET v = ? WHERE k = 1 AND c = '' IF v = ?", boundInt(n+1), boundInt(n))
				if slices.Equal(showRows(result), []string{"true"}) {
					mutex.Lock()
					won = append(won, n)
					mutex.Unlock()
				}
			}
		})
	}
	group.Wait()
	if slices.Sort(won); len(won) != steps || len(slices.Compact(won)) != steps {
		t.Errorf("the steps that were won: %v", won)
	}
}

// Each of these would take hours, or all memory, if it were tried.
func TestExpressionsAreBounded(t *testing.T) {
	f := newWriteFixture(t)
	f.run("INSERT INTO t (k, c, v) VALUES (1, 'a', 1)")
	nest := func(open, inner, end string, depth int) string {
		return strings.Repeat(open, depth) + inner + strings.Repeat(end, depth)
	}
	for selector, refusal := range map[string]string{
		nest("to_json(", "c", ")", 40):                                         "at most",
		"(decimal) 1e2000000000 + 1":                                           "may differ by at most",
		"(decimal) 1e2000000000 * (decimal) 1e2000000000":                      "out of range",
		"round((decimal) 1e2000000000)":                                        "may differ by at most",
		"exp((decimal) 1e9000)":                                                "out of range",
		"mask_default((vector<vector<float, 2000000000>, 2000000000>) null)":   "at most",
		"to_json((" + nest("frozen<map<", "int", ", int>>", 10) + ") null)":    "nested at most",
		"cast((decimal) 1e2000000000 AS int), round((decimal) 1e-2000000000)":  "",
		"floor((timestamp) 9000000000000000000, 1mo1ms, -9000000000000000000)": "",
	} {
		if _, got := f.write("SELECT " + selector + " FROM t"); (got == "") != (refusal == "") || !strings.Contains(got, refusal) {
			t.Errorf("%.80s: got %q, want %q", selector, got, refusal)
		}
	}
	f.run("UPDATE t USING TIMESTAMP 9000000000000000 SET v = " + nest("1 + (", "1", ")", 20) + " WHERE k = 1 AND c = 'a'")
	f.expect("SELECT v FROM t", "21")
	var list string
	for i := range 1000 {
		list += fmt.Sprint(i+1, ",")
	}
	texts := "'" + strings.ReplaceAll(list, ",", "','") + "'"
	if _, got := f.write("DELETE FROM t WHERE k IN (" + list + "0) AND c IN (" + texts + ")"); !strings.Contains(got, "too large") {
		t.Errorf("a million rows: %q", got)
	}
}

// It is not parallel, since the order holds only while the process has one clock.
func TestTimeUUIDsIncrease(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE events (k int, at timeuuid, n int, PRIMARY KEY (k, at))")
	for n := range 3 {
		f.run(fmt.Sprintf("INSERT INTO events (k, at, n) VALUES (1, now(), %d)", n))
	}
	f.expect("SELECT n, to_date(at) FROM events", `0 | "2025-01-01"`, `1 | "2025-01-01"`, `2 | "2025-01-01"`)
}

func joinedBy(separator string, n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func TestListsOfKeysAndMarkersAreBounded(t *testing.T) {
	f := newWriteFixture(t)
	in := func(keys, clusterings int) string {
		return "SELECT * FROM t WHERE k IN (" + joinedBy(",", keys, "%d") + ") AND c IN (" + joinedBy(",", clusterings, "'%d'") + ")"
	}
	f.run(in(100, 100))
	for text, refusal := range map[string]string{
		in(1000, 101): "too many combinations",
		"SELECT * FROM t WHERE k IN (?" + strings.Repeat(",?", syntax.MaxMarkers) + " never read": "Too many markers",
	} {
		if _, got := f.write(text); !strings.Contains(got, refusal) {
			t.Errorf("%.40s: got %q, want %q", text, got, refusal)
		}
	}
}

// It is not parallel, since it counts what the process allocates.
func TestNamingAnElementDoesNotCopyItsCollection(t *testing.T) {
	const size, row = 4000, " WHERE k = 1"
	f := newFixture(t)
	f.run("CREATE TABLE t (k int PRIMARY KEY, v int, l list<int>, s set<int>, m map<int, int>)")
	numbers := joinedBy(",", size, "%d")
	f.run("UPDATE t SET l = [" + numbers + "], s = {" + numbers + "}, m = {" + joinedBy(",", size, "%[1]d: %[1]d") + "}" + row)
	for text, want := range map[string]string{
		"SELECT " + joinedBy(",", size, "m[%d]") + " FROM t" + row:                        joinedBy(" | ", size, "%d"),
		"SELECT " + joinedBy(",", size, "s[%d]") + " FROM t" + row:                        joinedBy(" | ", size, "%d"),
		"UPDATE t SET v = 1" + row + " IF " + joinedBy(" AND ", size, "m[%[1]d] = %[1]d"): "true",
		"UPDATE t SET v = 1" + row + " IF " + joinedBy(" AND ", size, "l[%[1]d] = %[1]d"): "true",
		"UPDATE t SET v = 1" + row + " IF " + joinedBy(" AND ", size, "s CONTAINS %d"):    "true",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := f.run(text)
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; !slices.Equal(got, []string{want}) || bytes > size*8<<10 {
			t.Errorf("%.50s gave %.50q, and allocated %d bytes", text, got, bytes)
		}
	}
}
