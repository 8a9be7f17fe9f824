package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// transcript shows each record as JSON, and each failure, a line each.
func transcript(t testing.TB, name string, stdin io.Reader, options Options) string {
	in, err := Open(t.Context(), name, stdin, options)
	if err != nil {
		return err.Error()
	}
	defer in.Close()
	_, reader, err := in.Start(Target{})
	var lines []string
	for err == nil {
		var record bson.Doc
		var line int64
		if record, line, err = reader.Next(); errors.As(err, new(BadRecord)) {
			lines, err = append(lines, fmt.Sprintf("line %d: %v", line, err)), nil
		} else if err == nil {
			if _, err := bson.Validate(record); err != nil {
				t.Fatal(err)
			}
			text, _ := bson.Document(record).AppendJSON(nil, false)
			lines = append(lines, string(text))
		}
	}
	if !errors.Is(err, io.EOF) {
		lines = append(lines, err.Error())
	}
	return strings.Join(lines, "\n")
}

func saved(t testing.TB, text string) string {
	name := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// read also checks that a file and a trickling pipe give the same.
func read(t *testing.T, text string, options Options) string {
	t.Helper()
	file := transcript(t, saved(t, text), nil, options)
	if pipe := transcript(t, "-", iotest.OneByteReader(strings.NewReader(text)), options); pipe != file {
		t.Errorf("%q from a file:\n%s\nfrom a pipe:\n%s", text, file, pipe)
	}
	return file
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

const cleanCSV = "zip,count,price,day,city\n00501,1200,2.5,2024-03-25,Zoë\n10001,-3,,2024-04-01,\"New\nYork\"\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"zip":"00501","count":1200,"price":2.5,"day":{"$date":"2024-03-25T00:00:00Z"},"city":"Zoë"}` + "\n" +
		`{"zip":"10001","count":-3,"price":null,"day":{"$date":"2024-04-01T00:00:00Z"},"city":"New\nYork"}`
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	for name, text := range map[string]string{
		"clean": cleanCSV, "gzip": zipped(cleanCSV), "mark": "\ufeff" + cleanCSV, "UTF-16": utf16,
		"CRLF": with("\n", "\r\n"), "CR": with("y\n", "y\r", "ë\n", "ë\r"), "no last line end": strings.TrimSpace(cleanCSV),
		"semicolons": with(",", ";"), "bars": with(",", "|"), "spaces": with(",", ", "), "sep": "sep=;\n" + with(",", ";"),
		"German":        with(",", ";", "2.5", "2,5", "1200", "1.200", "2024-03-25", "25.03.2024", "2024-04-01", "01.04.2024"),
		"American":      with("1200", `"1,200"`, "2024-03-25", "3/25/2024", "2024-04-01", "4/1/2024"),
		"blank rows":    "\n" + with("ë\n", "ë\n\n  \n,,,,\n") + ",,,,\n\n",
		"title":         "Sales, by city\n\n" + cleanCSV,
		"close title":   "Sales, by city, in all\n" + cleanCSV,
		"padded title":  "Sales,,,,\n,,,,\n" + cleanCSV,
		"remarks":       "# Exported: 2024-05-01\n# By: us\n" + cleanCSV,
		"empty column":  with("y\n", "y,\n", "ë\n", "ë,\n", "k\"\n", "k\",\n"),
		"header spaces": with("zip,", " zip ,", "day,", "day ,"),
		"all quoted": `"zip","count","price","day","city"` + "\n" + `"00501","1200","2.5","2024-03-25","Zoë"` + "\n" +
			`"10001","-3","","2024-04-01","New` + "\nYork\"\n",
	} {
		if got := read(t, text, Options{}); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestReading(t *testing.T) {
	noMark, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String("a\n1\n")
	types := func(text string) Options {
		columns, err := rows.ParseColumns(text)
		if err != nil {
			t.Fatal(err)
		}
		return Options{Types: columns}
	}
	// A line of the answer need only be part of the line that is given.
	for _, test := range []struct {
		text    string
		options Options
		want    []string
	}{
		{"d\n01/02/2024\n", Options{}, []string{`line 2: column "d": "01/02/2024" could have the day or the month first: give --date-order`}},
		{"d\n01/02/2024\n", Options{DateOrder: "dmy"}, []string{"2024-02-01"}},
		{"d,e\n01/02/2024,01/13/2024\n", Options{}, []string{`{"d":{"$date":"2024-01-02T`}},
		{"d\n13/01/2024\n01/13/2024\n", Options{}, []string{`"13/01/2024"`, `"01/13/2024"`}},
		{"a;n\nx;1.234\n", Options{}, []string{"--decimal-mark"}},
		{"a,n\nx,\"1,234\"\n", Options{}, []string{"--decimal-mark"}},
		{"a,n\nx,1.234\n", Options{}, []string{`"n":1.234}`}},
		{"a;n\nx;1.234\n", Options{DecimalMark: ','}, []string{`"n":1234}`}},
		{"a\nb\nZo\xeb\n", Options{}, []string{"line 3 is not UTF-8: name the encoding with --encoding"}},
		{"a\nZo\xeb\n", Options{Encoding: "windows-1252"}, []string{"Zoë"}},
		{"\ufeffa\nb\n\xff\n", Options{}, []string{"line 3 is not UTF-8"}},
		{noMark, Options{}, []string{"--encoding"}},
		{noMark, Options{Columns: []string{"a"}}, []string{"--encoding"}},
		{"{\x00}\x00\n\x00", Options{}, []string{"--encoding"}},
		{"\x00[\x00{\x00}\x00]", Options{Format: rows.JSONArray}, []string{"--encoding"}},
		{"a\tb\n\"Big\" Al\t\"x\ty\"\n\"open\t2\n", Options{}, []string{`{"a":"\"Big\" Al","b":"x\ty"}`, `{"a":"\"open","b":"2"}`}},
		{"Sales, 2024\nname,city\nAnn,Oslo\n", Options{}, []string{`{"name":"Ann","city":"Oslo"}`}},
		{"Sales, north, by day\nname,city\nAnn,Oslo\n", Options{}, []string{`{"name":"Ann","city":"Oslo"}`}},
		{"name, city\nAnn,Oslo\nBo,Rome\n", Options{}, []string{`{"name":"Ann","city":"Oslo"}`, "Bo"}},
		{"d\n9999-12-31T23:00:00-05:00\n", Options{}, []string{`"9999-12-31T23:00:00-05:00"`}},
		{`[{"a":1}, {"a":x}, {"a":3}]`, Options{}, []string{":1}", "line 2: the JSON has 'x'", ":3}"}},
		{noMark, Options{Encoding: "utf-16le"}, []string{`{"a":1}`}},
		{"", Options{}, []string{"empty"}},
		{"PK\x03\x04", Options{}, []string{"save it as CSV"}},
		{"a,b,c,d\n+1555,12E345,1.2.3,192.168.100.200\n", Options{}, []string{`{"a":"+1555","b":"12E345","c":"1.2.3","d":"192.168.100.200"}`}},
		{"a,b\n99999999999999999999,0.12345678901234567891\n", Options{}, []string{`"99999999999999999999"},"b":{"$numberDecimal":"0.12345678901234567891"`}},
		{"a,b\n2024-01-01T01:00:00+02:00,2024-01-01 00:00:00.123456\n", Options{}, []string{`"2023-12-31T23:00:00Z"},"b":"2024-01-01 00:00:00.123456"`}},
		{"d\n0001-01-01\n", Options{}, []string{"-62135596800000"}},
		{"n\n1\nn/a\n", Options{}, []string{`"1"`, `"n/a"`}},
		{"n\n1\nn/a\n", Options{Nulls: []string{"n/a"}}, []string{":1}", "null"}},
		{"Zip,n\n10001,007\n1,x\n", types("zip=text,N=int"), []string{`{"Zip":"10001","n":7}`, `line 3: column "n" holds int, which "x" is not`}},
		{"a\n1\n", types("b=int"), []string{`no column "b"`}},
		{",a,A\n0,x,y\n", Options{}, []string{`{"column_1":0,"a":"x","A_3":"y"}`}},
		{"1,2\n3,4\n", Options{Columns: []string{"a", "b"}}, []string{`{"a":1,"b":2}`, `{"a":3,"b":4}`}},
		{"x,y\na,b\n1,2\n", Options{HeaderLine: 2}, []string{`{"a":1,"b":2}`}},
		{"a,b\n1\n\"x\ny\",2\n3,4,5\n\"open,6\n5\" nail,7\n", Options{}, []string{
			"line 2: the record has 1 fields", `"x\ny"`, "line 5: the record has 3 fields", "line 6: text follows the quote", `"5\" nail"`,
		}},
		{"{\"a\":1}\r\n\r\n{\"a\":\r\n[1]\r\n{\"a\":2}", Options{}, []string{`{"a":1}`, "line 3: the JSON ends", "line 4: a record must be", `{"a":2}`}},
		{"{\"a\":\n{\"a\":2}\n", Options{Format: rows.JSONLines}, []string{"line 1: the JSON ends", `{"a":2}`}},
		{"[\n {\"a\": \"]\"},\n 5,\n {\"a\":\n x},\n {}\n]\n", Options{}, []string{`{"a":"]"}`, "line 3: a record must", "value, on line 5", "{}"}},
		{"{\n \"a\": 1\n}\n{\"a\": 2}{\"a\": 3}", Options{}, []string{":1}", ":2}", ":3}"}},
		{`[{"a":1},{"a":2}`, Options{}, []string{":1}", ":2}", "cut short"}},
		{`{"a":"2024-01-02","b":5}`, types("a=date,b=text"), []string{`{"a":{"$date":"2024-01-02T00:00:00Z"},"b":"5"}`}},
		{strings.TrimSuffix(zipped("{}\n"), "\x00"), Options{}, []string{"{}", "cut short"}},
	} {
		got := strings.Split(read(t, test.text, test.options), "\n")
		for i := range got {
			if len(got) != len(test.want) || !strings.Contains(got[i], test.want[i]) {
				t.Errorf("%q gives\n%s\nwant %q", test.text, strings.Join(got, "\n"), test.want)
				break
			}
		}
	}
}

func TestALateValueIsNeverMisread(t *testing.T) {
	row := "10001,7," + strings.Repeat("x", 4000) + "\n"
	text := "zip,n,filler\n" + strings.Repeat(row, SampleBytes/len(row)+1) + "00501,7,x\n10001,\"1,234\",x\n"
	end := func(all string) string { return all[len(all)-400:] }
	if got := end(transcript(t, saved(t, text), nil, Options{DecimalMark: '.'})); !strings.Contains(got, `{"zip":"00501"`) {
		t.Errorf("a file ends with %s", got)
	}
	got := end(transcript(t, "-", strings.NewReader(text), Options{}))
	if !strings.Contains(got, `column "zip" holds int, which "00501" is not`) || !strings.Contains(got, "--decimal-mark") {
		t.Errorf("a pipe ends with %s", got)
	}
}

func TestExportedTextComesBack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"=", "+", "-", "@", "'", `"`, ",", ";", "\t", "\r", "\n", " ", "1", "234", "0", ".", "e", "x", "é", `\N`, "true", "|", "NaN", "2024-01-02",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 4), func(parts []string) []byte { return []byte(strings.Join(parts, "")) })
	rapid.Check(t, func(r *rapid.T) {
		columns := []rows.Column{{Name: "a", Kind: rows.Text}, {Name: "=b", Kind: rows.Text}}[:rapid.IntRange(1, 2).Draw(r, "width")]
		format := rapid.SampledFrom([]rows.Format{rows.CSV, rows.TSV}).Draw(r, "format")
		var file bytes.Buffer
		var want []string
		w, _ := rows.NewWriter(&file, format, columns)
		for range rapid.IntRange(1, 4).Draw(r, "rows") {
			row, b := make([][]byte, len(columns)), bson.NewBuilder(nil)
			for i, c := range columns {
				v := bson.Null
				if rapid.IntRange(0, 4).Draw(r, "null") > 0 {
					row[i] = text.Draw(r, "text")
					v = bson.StringOf(row[i])
				}
				b.Add(c.Name, v)
			}
			line, _ := bson.Document(b.Doc()).AppendJSON(nil, false)
			want, _ = append(want, string(line)), w.Write(row)
		}
		_ = w.Close()
		written := file.String()
		if got := transcript(t, "-", &file, Options{Format: format}); got != strings.Join(want, "\n") {
			r.Fatalf("%q gives\n%s\nwant\n%s", written, got, strings.Join(want, "\n"))
		}
	})
}

func TestNestedParquet(t *testing.T) {
	type point struct {
		X    int32    `parquet:"x"`
		Tags []string `parquet:"tags,list"`
	}
	type record struct {
		ID     uint64           `parquet:"id"`
		At     time.Time        `parquet:"at,timestamp(nanosecond)"`
		Price  int64            `parquet:"price,decimal(2:10)"`
		Points []point          `parquet:"points,list"`
		Counts map[string]int64 `parquet:"counts"`
		Old    []float64        `parquet:"old"`
		Best   *point           `parquet:"best,optional"`
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, []record{
		{1 << 63, time.Unix(1, 5), -1990, []point{{1, []string{"a", "b"}}, {2, nil}, {3, []string{"c"}}}, map[string]int64{"k": 1}, []float64{1.5, 2}, &point{X: 4}},
		{ID: 2, At: time.Unix(2, 0)},
	}); err != nil {
		t.Fatal(err)
	}
	const want = `{"id":{"$numberDecimal":"9223372036854775808"},"at":"1970-01-01T00:00:01.000000005Z","price":{"$numberDecimal":"-19.90"},` +
		`"points":[{"x":1,"tags":["a","b"]},{"x":2,"tags":[]},{"x":3,"tags":["c"]}],"counts":{"k":1},"old":[1.5,2.0],"best":{"x":4,"tags":[]}}` + "\n" +
		`{"id":2,"at":{"$date":"1970-01-01T00:00:02Z"},"price":{"$numberDecimal":"0.00"},"points":[],"counts":{},"old":[],"best":null}`
	if got := read(t, file.String(), Options{}); got != want {
		t.Error(got)
	}
	if got := read(t, file.String()[:file.Len()-9], Options{}); !strings.Contains(got, "cut short") {
		t.Error(got)
	}
}

func FuzzText(f *testing.F) {
	for _, text := range []string{cleanCSV, "a;b\r\n\"1\"\"\";2,5\r\n", "t\n\na, b\n{}, 1/2/2024 3:04 pm", "[{\"a\":1},\n{}]", "{}\n{\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.HasPrefix(text, "PAR1") || strings.HasPrefix(text, "\x1f\x8b") {
			return
		}
		whole := transcript(t, "-", strings.NewReader(text), Options{Encoding: "windows-1252"})
		if pieces := transcript(t, "-", iotest.OneByteReader(strings.NewReader(text)), Options{Encoding: "windows-1252"}); pieces != whole {
			t.Fatalf("%q gives\n%s\nand a byte at a time\n%s", text, whole, pieces)
		}
	})
}

func TestNotes(t *testing.T) {
	for text, want := range map[string]string{
		cleanCSV:                  "",
		"a\n$5\n(6.50)\n":         `column "a" is text, since line 2 has "$5"`,
		"a\n1\n2\nn/a\n":          `line 4 has "n/a"`,
		"Sales\n\na,b\n1,2\n":     "line 3 is taken as the header",
		"1,2\n3,4\n":              "--columns",
		"a,b\nx,1\nTotal,1\n\n":   "line 3 looks like a row of totals",
		"a\n13/1/2024\n1/13/2024": "no one type",
	} {
		var notes string
		transcript(t, "-", strings.NewReader(text), Options{Note: func(note string) { notes += note }})
		if !strings.Contains(notes, want) || want == "" && notes != "" {
			t.Errorf("%q notes %q", text, notes)
		}
	}
}
