package syntax

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected trees and errors")

const casesPath = "testdata/statements.txt"

// dump shows the fields of a tree that are set, and its expressions with their structure.
func dump(v reflect.Value) string {
	if v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		switch e := v.Interface().(type) {
		case *Constant:
			return e.Kind.String() + ":" + e.Text
		case *Marker:
			return fmt.Sprint("?", e.Index, e.Name)
		case *Binary:
			return fmt.Sprintf("(%s %c %s)", dump(reflect.ValueOf(e.Left)), e.Op, dump(reflect.ValueOf(e.Right)))
		case *Column, *Type:
			return fmt.Sprint(e)
		}
		if v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct {
			return v.Elem().Type().Name() + dump(v.Elem())
		}
		return dump(v.Elem())
	}
	var parts []string
	switch _, isName := v.Interface().(Name); {
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.Kind() == reflect.Struct && !isName:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				parts = append(parts, field.Name+"="+dump(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

// eachCase calls try with each statement, and returns the file with those outcomes in it.
func eachCase(t testing.TB, try func(statement string) string) (recorded, got string) {
	file, err := os.ReadFile(casesPath)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for line := range strings.Lines(string(file)) {
		if line[0] != '\t' {
			out.WriteString(line)
		}
		if !strings.Contains("\t\n#", line[:1]) {
			fmt.Fprintf(&out, "\t%s\n", try(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), `\n`, "\n")))
		}
	}
	return string(file), out.String()
}

func TestStatements(t *testing.T) {
	recorded, got := eachCase(t, func(statement string) string {
		parsed, err := Parse(statement)
		if err != nil {
			return err.Error()
		}
		return dump(reflect.ValueOf(parsed.Statement))
	})
	if *rewrite {
		if err := os.WriteFile(casesPath, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	want := strings.Split(recorded, "\n")
	for i, line := range strings.Split(got, "\n") {
		if line != want[i] {
			t.Fatalf("%s:%d:\ngot  %s\nwant %s", casesPath, i+1, line, want[i])
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, c := range []struct{ before, open, middle, close, after string }{
		{"SELECT ", "(", "a", ")", " FROM t"},
		{"SELECT ", "f(", "a", ")", " FROM t"},
		{"SELECT ", "- ", "a", "", " FROM t"},
		{"SELECT ", "(int)", "a", "", " FROM t"},
		{"SELECT ", "", "a", ".f", " FROM t"},
		{"SELECT ", "", "a", " + 1", " FROM t"},
		{"SELECT ", "(", "a", " * 1 + 1)", " FROM t"},
		{"SELECT * FROM t WHERE ", "(", "a = 1", ")", ""},
		{"SELECT * FROM t WHERE a = ", "[{1: ", "1", "}]", ""},
		{"CREATE TYPE u (a ", "list<", "int", ">", ")"},
	} {
		nested := func(n int) error {
			_, err := Parse(c.before + strings.Repeat(c.open, n) + c.middle + strings.Repeat(c.close, n) + c.after)
			return err
		}
		if err := nested(MaxDepth / 4); err != nil {
			t.Errorf("%v: %v", c, err)
		}
		if err := nested(MaxDepth + 1); !strings.Contains(fmt.Sprint(err), "levels deep") {
			t.Errorf("%v: %v", c, err)
		}
	}
}

// With a quadratic step anywhere, these would outlast the test's time limit.
func TestLongStatements(t *testing.T) {
	const n = 100_000
	var assignments strings.Builder
	for i := range n {
		fmt.Fprintf(&assignments, "c%d = 1 + 1, ", i)
	}
	for _, statement := range []string{
		"UPDATE t SET " + assignments.String() + "z = 1 WHERE k = 1",
		"SELECT * FROM t WHERE a IN (" + strings.Repeat("('x'), ", n) + "'" + strings.Repeat("''", n) + "')",
		"BEGIN BATCH " + strings.Repeat("DELETE FROM t WHERE k = ? /**/", MaxMarkers) + " APPLY BATCH",
	} {
		if _, err := Parse(statement); err != nil {
			t.Error(err)
		}
	}
}

func TestQuotedNamesReadBack(t *testing.T) {
	names := []string{"a_1", "A", "1a", "_a", `a"b`, "é", "true", "a b", "p1d", "P1D"}
	for word := range keywords {
		names = append(names, word)
	}
	for _, name := range names {
		if where, err := ParseWhere(Quote(name) + " = 1"); err != nil || where[0].Columns[0] != name {
			t.Errorf("%s gives %v, %v", Quote(name), where, err)
		}
	}
}

var position = regexp.MustCompile(`^line \d+:\d+ `)

func FuzzParse(f *testing.F) {
	eachCase(f, func(statement string) string {
		f.Add(statement)
		return ""
	})
	f.Fuzz(func(t *testing.T, statement string) {
		parsed, err := Parse(statement)
		if err != nil {
			if cqlerr.CodeOf(err) != cqlerr.CodeSyntax || !position.MatchString(err.Error()) {
				t.Fatal(err)
			}
			return
		}
		// A view stores its WHERE clause as text, and has no markers.
		if s, ok := parsed.Statement.(*Select); ok && len(parsed.Markers) == 0 {
			text := FormatWhere(s.Where)
			if again, err := ParseWhere(text); err != nil || !reflect.DeepEqual(again, s.Where) {
				t.Fatalf("%s reads back as %v, %v", text, again, err)
			}
		}
	})
}
