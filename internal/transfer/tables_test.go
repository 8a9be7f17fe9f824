//go:build gms_pure_go

package transfer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/transfer/rows"
)

func (r *rig) exec(statements ...string) {
	r.Helper()
	db, err := r.target.SQL(r.Context())
	r.must(err)
	defer func() { r.must(db.Close()) }()
	for _, statement := range statements {
		_, err := db.ExecContext(r.Context(), statement)
		r.must(err)
	}
}

func sortedLines(text []byte) string {
	return strings.Join(slices.Sorted(strings.Lines(string(text))), "")
}

// values puts JSON Lines in a form in which neither order, nor how a number is written, nor an added _id counts.
func (r *rig) values(lines []byte) []string {
	var all []string
	for line := range bytes.Lines(lines) {
		var record map[string]any
		r.must(json.Unmarshal(line, &record))
		delete(record, "_id")
		text, err := json.Marshal(record)
		r.must(err)
		all = append(all, string(text))
	}
	slices.Sort(all)
	return all
}

// zipcodes returns the file, and its records as the standard library reads them.
func (r *rig) zipcodes() (file, lines []byte) {
	file, err := os.ReadFile("testdata/zipcodes.csv.gz")
	r.must(err)
	text, err := gzip.NewReader(bytes.NewReader(file))
	r.must(err)
	table, err := csv.NewReader(text).ReadAll()
	r.must(err)
	for _, row := range table[1:] {
		record := map[string]any{}
		for i, name := range table[0] {
			if record[name] = row[i]; strings.HasSuffix(name, "itude") {
				record[name], err = strconv.ParseFloat(row[i], 64)
				r.must(err)
			}
		}
		line, err := json.Marshal(record)
		r.must(err)
		lines = append(append(lines, line...), '\n')
	}
	return file, lines
}

// The data goes through each format in turn, so a loss in any shows at the end.
func TestRealDataComesBack(t *testing.T) {
	r := newRig(t)
	zipcodes, zipLines := r.zipcodes()
	quakes, err := os.ReadFile("../../compat/testdata/earthquakes.jsonl")
	r.must(err)
	for name, data := range map[string][2][]byte{"zipcodes": {zipcodes, zipLines}, "earthquakes": {quakes, quakes}} {
		want := r.values(data[1])
		for _, database := range []string{"mongo_t.", "t."} {
			file := data[0]
			for i, format := range []rows.Format{rows.Parquet, rows.CSV, rows.JSONArray, rows.TSV, rows.JSONLines} {
				r.load(file, database+name+strconv.Itoa(i))
				file = r.export(database+name+strconv.Itoa(i), format, false)
			}
			if got := r.values(file); !slices.Equal(got, want) {
				t.Errorf("%s%s comes back as %d records, not %d, such as\n%s\nfor\n%s", database, name, len(got), len(want), got[0], want[0])
			}
		}
	}
}

func TestEveryTypeComesBackToATable(t *testing.T) {
	const columns = "(k INT PRIMARY KEY, t TEXT, b BLOB, ok BOOLEAN, u BIGINT UNSIGNED, f DOUBLE, m DECIMAL(50,20), d DATE, at DATETIME(6), j JSON)"
	r := newRig(t)
	r.exec("CREATE DATABASE t", "CREATE TABLE t.first "+columns, `INSERT INTO t.first VALUES
		(1, '@it''s \\ \0 ?', x'ff00', TRUE, 18446744073709551615, -1e-300, -123456789012345678901234567890.00000000000000000001,
		 '1000-01-01', '9999-12-31 23:59:59.999999', '{"a": [1, "\\n"]}'),
		(2, '', 'plain', FALSE, 0, 2, 19.9, '2024-02-29', '1969-12-31 23:59:59.5', '"5"'),
		(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`)
	want := sortedLines(r.export("t.first", rows.JSONLines, false))
	for _, format := range formats {
		name := "t.from_" + string(format)
		if format != rows.Parquet {
			r.exec("CREATE TABLE " + name + columns)
		}
		r.load(r.export("t.first", format, false), name)
		if got := sortedLines(r.export(name, rows.JSONLines, false)); got != want {
			t.Errorf("through %s:\n%s\nwant\n%s", format, got, want)
		}
	}
}

func TestRefusedRows(t *testing.T) {
	r := newRig(t)
	r.load([]byte("zip,n,day\n00501,1,2024-01-02\n"), "new.t", "ZIP")
	r.exec("ALTER TABLE new.t ADD COLUMN unit_price DECIMAL(6,2) DEFAULT 9.5")
	r.load([]byte(`{"zip":"1"}`+"\n"+`{"zip":"2","unit_price":1}`), "new.t")
	const more = "Unit price;N;Zip\n1,5;2;10001\n2;3;00501\n3;2,5;10002\n1,005;4;10003\n99999;5;10004\n;6;10005\n7;7;10001\n"
	summary, err := r.try(t.Context(), strings.NewReader(more), r.options("new.t"))
	if err != nil || summary.Stored != 2 || summary.Refused.Count != 5 {
		t.Fatalf("%v %v %q", summary, err, r.refused)
	}
	slices.Sort(r.refused)
	for i, want := range []string{"line 3: Duplicate", `line 4: column "n" holds int`, "line 5: column \"unit_price\" keeps 2", "line 6: ", "line 8: Duplicate"} {
		if !strings.HasPrefix(r.refused[i], want) {
			t.Errorf("%q, want %q", r.refused[i], want)
		}
	}
	const want = `"1",,,9.50` + "\n" + `"10001",2,,1.50` + "\n" + `"10005",6,,` + "\n" + `"2",,,1.00` + "\n00501,1,2024-01-02,9.50\nzip,n,day,unit_price\n"
	if got := sortedLines(r.export("new.t", "", false)); got != want {
		t.Error(got)
	}
	if _, err := r.try(t.Context(), strings.NewReader("zip,other\n3,4\n"), r.options("new.t")); err == nil || !strings.Contains(err.Error(), `no column "other"`) {
		t.Error(err)
	}
}

func TestRedisStringsOfAnyBytesComeBack(t *testing.T) {
	r := newRig(t)
	r.exec("INSERT INTO redis_0.strings (`key`, value) VALUES ('a', x'ff00'), ('b', '=text')")
	for i, format := range formats {
		r.load(r.export("redis_0.strings", format, false), "redis_"+strconv.Itoa(i+1)+".strings")
		conn, err := net.Dial("tcp", r.server.Addr("redis"))
		r.must(err)
		_, err = io.WriteString(conn, "SELECT "+strconv.Itoa(i+1)+"\r\nMGET a b\r\nQUIT\r\n")
		r.must(err)
		if got, _ := io.ReadAll(conn); string(got) != "+OK\r\n*2\r\n$2\r\n\xff\x00\r\n$5\r\n=text\r\n+OK\r\n" {
			t.Errorf("through %s: %q", format, got)
		}
		r.must(conn.Close())
	}
}

func TestOddNamesAndLongNumbersGoIntoATable(t *testing.T) {
	r, question := newRig(t), strings.Repeat("Wie geht’s? ", 7)
	r.load([]byte(question+"1,"+question+"2\n007,1\n"), "t.survey", question+"1")
	r.load([]byte(strings.ToUpper(question)+"2,"+question+"1\n2,8\n"), "t.survey", question+"1")
	if got := sortedLines(r.export("t.survey", "", false)); !strings.HasPrefix(got, "\"8\",2\n007,1\nWie geht’s?") {
		t.Error(got)
	}
	if _, err := r.try(t.Context(), strings.NewReader(question+"2\n3\n"), r.options("t.survey", question+"2")); err == nil {
		t.Error("a key that is not the table's was taken")
	}
	r.load([]byte(`{"":1}`), "t.nameless")

	const row = `{"m":{"$numberDecimal":"12345678901234567.89"},"j":[18446744073709551615,0.12345678901234567890123],"c":{"$code":"f"}}` + "\n"
	r.exec("CREATE TABLE t.exact (m DECIMAL(50,2), j JSON, c JSON)")
	r.load([]byte(strings.Replace(row, `{"$numberDecimal":"12345678901234567.89"}`, "12345678901234567.89", 1)), "t.exact")
	for _, format := range formats {
		file := r.export("t.exact", format, false)
		r.exec("TRUNCATE t.exact")
		r.load(file, "t.exact")
		if got := string(r.export("t.exact", rows.JSONLines, false)); got != row {
			t.Errorf("through %s: %s", format, got)
		}
	}
}

func TestEveryModelComesBack(t *testing.T) {
	r := newRig(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+r.server.Addr("hbase-rest")+"/h/schema",
		strings.NewReader(`{"name":"h","ColumnSchema":[{"name":"f"}]}`))
	r.must(err)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	r.must(err)
	r.must(reply.Body.Close())
	for table, values := range map[string]string{
		"hbase_default.h": "(row_key, family, qualifier, value) VALUES (x'72ff', 'f', '', x'00fe'), ('10', 'f', '1', '=007')",
		"memcached.items": "VALUES ('a', x'ff00', 5, '2100-01-01'), ('12', '', 0, NULL)",
		"redis_0.streams": "(`key`, id, field, value) VALUES ('s', '5-1', 'f', 'v')",
	} {
		r.exec("INSERT INTO " + table + " " + values)
		want := sortedLines(r.export(table, rows.JSONLines, false))
		for _, format := range formats {
			file, into := r.export(table, format, false), "t."+table[:5]+string(format)
			if table == "redis_0.streams" {
				into = table
				r.exec("DELETE FROM redis_0.`keys`")
			}
			r.load(file, into)
			// A new table takes its times from JSON as text, and from the others with six digits.
			if got := strings.ReplaceAll(sortedLines(r.export(into, rows.JSONLines, false)), ".000000", ".000"); got != want {
				t.Errorf("%s through %s:\n%s\nwant\n%s", table, format, got, want)
			}
		}
	}
}

func TestALongKeyIsStoredAndItsRefusalIsShort(t *testing.T) {
	r, url := newRig(t), strings.Repeat("/page", 1000)
	summary, err := r.try(t.Context(), strings.NewReader("url\n"+url+"\n"+url+"\n"), r.options("t.pages", "url"))
	if err != nil || summary.Stored != 1 || len(r.refused) != 1 || len(r.refused[0]) > 500 || !strings.HasSuffix(r.refused[0], "'PRIMARY'") {
		t.Errorf("%v %v %.600q", summary, err, r.refused)
	}
}

func TestAFailedLoginNamesItsFlags(t *testing.T) {
	r := newRig(t)
	r.target.TLS, r.target.Patience = true, 200*time.Millisecond
	for _, into := range []string{"t.t", "mongo_t.t"} {
		_, err := r.try(t.Context(), strings.NewReader("a\n1\n"), r.options(into))
		if err == nil || !strings.Contains(err.Error(), "--tls") {
			t.Errorf("%s: %v", into, err)
		}
	}
}
