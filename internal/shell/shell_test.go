package shell

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/steledb/stele/internal/transfer/rows"
)

func split(t *testing.T, script string) (all []statement) {
	for st, err := range statements(strings.NewReader(script)) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, st)
	}
	return all
}

func TestSplitting(t *testing.T) {
	for script, want := range map[string][]statement{
		"\ufeffSELECT 1;;\r\n\r\n select 2\r\n":        {{text: "SELECT 1", line: 1}, {text: "select 2", line: 3}},
		`SELECT ';\';', ";", 'a'';'\G SELECT 5--1`:     {{text: `SELECT ';\';', ";", 'a'';'`, line: 1, vertical: true}, {text: "SELECT 5--1", line: 1}},
		"SELECT `a\\`; SELECT 'x\n;y'":                 {{text: "SELECT `a\\`", line: 1}, {text: "SELECT 'x\n;y'", line: 1}},
		"-- it's;\n# a;\n/* b;\n*/ DO /*;*/ 1; -- end": {{text: "DO /*;*/ 1", line: 4}},
		"/*!40101 SET a = 1 */;":                       {{text: "/*!40101 SET a = 1 */", line: 1}},
		"DELETE FROM t RETURNING a; DO 'returning'":    {{text: "DELETE FROM t RETURNING a", line: 1, returning: true}, {text: "DO 'returning'", line: 1}},
	} {
		if got := split(t, script); !slices.Equal(got, want) {
			t.Errorf("%q gives %+v", script, got)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessLineIsRefused(t *testing.T) {
	var last error
	for _, last = range statements(endless{}) {
	}
	if last != errTooLong {
		t.Errorf("it ended with %v", last)
	}
}

func FuzzSplitting(f *testing.F) {
	f.Add("SELECT 'a;\\'' /* ; */; -- x\nSELECT `b`\\G")
	f.Fuzz(func(t *testing.T, script string) {
		for _, st := range split(t, script) {
			if st.text == "" || !strings.Contains(script, st.text) || strings.ContainsFunc(st.oneLine(), isUnsafe) {
				t.Errorf("%q has the statement %q", script, st.text)
			}
		}
	})
}

func TestTables(t *testing.T) {
	var out bytes.Buffer
	w := &tableWriter{out: &out, columns: []rows.Column{{Name: "n", Kind: rows.Int}, {Name: "a\x1b", Kind: rows.Text}}}
	long := strings.Repeat("x", maxAlignedBytes+1)
	for _, row := range [][][]byte{{[]byte("7"), []byte("\x1b[2J\n\xff\u009b")}, {nil, []byte("日本")}, {[]byte("8"), []byte(long)}} {
		if err := w.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	want := `+------+---------------------+
| n    | a\x1b               |
+------+---------------------+
|    7 | \x1b[2J\n\xff\u009b |
| NULL | 日本                |
+------+---------------------+
-- row 3
    n: 8
a\x1b: ` + long + "\n"
	if err := w.Close(); err != nil || out.String() != want {
		t.Errorf("%v:\n%s", err, &out)
	}
}

func TestALongResultIsNotHeld(t *testing.T) {
	w := &tableWriter{out: io.Discard, columns: []rows.Column{{Name: "n"}}}
	for i := range 2*pageRows + 1 {
		if err := w.Write([][]byte{fmt.Append(nil, i)}); err != nil || len(w.page) > pageRows {
			t.Fatalf("it holds %d rows: %v", len(w.page), err)
		}
	}
}

func TestGuard(t *testing.T) {
	var out bytes.Buffer
	g := &guard{out: &out}
	for _, c := range []byte("é\t\"\x1b\x7f\u009b\u202e\"\n") {
		if _, err := g.Write([]byte{c}); err != nil || !utf8.Valid(out.Bytes()) {
			t.Fatalf("%v, after %q", err, &out)
		}
	}
	if want := "é\t" + `"\u001b\u007f\u009b\u202e"` + "\n"; out.String() != want {
		t.Errorf("the terminal gets %q", &out)
	}
}

func TestHistory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "history")
	h := &history{file: file}
	for _, st := range split(t, "SELECT 'a  #\nb', -- why\n\t2\\G CREATE USER u IDENTIFIED BY 'p'; DO 1; DO 1;") {
		if err := h.remember(st); err != nil {
			t.Fatal(err)
		}
	}
	again := &history{file: file}
	if err := again.load(); err != nil || h.Len() != 3 || !slices.Equal(again.entries, []string{`SELECT 'a  #\nb', 2\G`, "DO 1;"}) {
		t.Errorf("%v: it has %q, and the file %q", err, h.entries, again.entries)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}
