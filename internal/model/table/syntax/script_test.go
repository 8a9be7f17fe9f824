package syntax

import (
	"slices"
	"strings"
	"testing"
)

var scripts = map[string][]Piece{
	"":                                   nil,
	"-- a; b\n/* c;\n*/ USE a;; // d\n":  {{3, "USE a"}},
	"select ';'\nfrom t\nSELECT $$;$$\n": {{1, "select ';'\nfrom t"}, {3, "SELECT $$;$$"}},
	"CONSISTENCY QUORUM\nuse a; PAGING 5;use b":               {{2, "use a"}, {2, "use b"}},
	"BEGIN BATCH INSERT a; UPDATE b; APPLY BATCH\nuse a":      {{1, "BEGIN BATCH INSERT a; UPDATE b; APPLY BATCH"}, {2, "use a"}},
	"CREATE MATERIALIZED VIEW v AS\nSELECT *;GRANT SELECT ON": {{1, "CREATE MATERIALIZED VIEW v AS\nSELECT *"}, {2, "GRANT SELECT ON"}},
	"select a % size, '%s' where a = %s and b in %(list)s":    {{1, "select a % size, '%s' where a = ? and b in ?"}},
	"use a; use 'b; use c":                                    {{1, "use a"}, {1, "use 'b; use c"}},
}

func TestSplit(t *testing.T) {
	for script, want := range scripts {
		if got := Split(script); !slices.Equal(got, want) {
			t.Errorf("%q gives %+v", script, got)
		}
	}
	if got := Split(strings.Repeat("/* ;", 1<<20)); len(got) != 1 {
		t.Errorf("comments that are not closed give %d statements", len(got))
	}
}

func FuzzSplit(f *testing.F) {
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		line, size := 1, 0
		for _, piece := range Split(script) {
			if size += len(piece.Text); piece.Text == "" || piece.Line < line || piece.Line > 1+strings.Count(script, "\n") || size > len(script) {
				t.Fatalf("got %+v", piece)
			}
			line = piece.Line
		}
	})
}
