package languages

import (
	"slices"
	"strings"
	"testing"
)

var scripts = map[string][]string{
	"":                                    nil,
	" ; -- a;\n /* ; */ // ;":             nil,
	"/* x */ a /* ; */ b; c -- d":         {"a /* ; */ b", "c"},
	`a ';\'; b "';"; $$;$$`:               {`a ';\'`, `b "';"`, "$$;$$"},
	"begin batch a; b; apply\nBatch ; c;": {"begin batch a; b; apply\nBatch", "c"},
	"a; b '; c":                           {"a", "b '; c"},
	"a; /* b; c":                          {"a", "/* b; c"},
}

func TestSplit(t *testing.T) {
	for script, want := range scripts {
		if got := cqlDialect.split(script); !slices.Equal(got, want) {
			t.Errorf("%q splits into %q, want %q", script, got, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		_, _ = Redis{}.Split(script)
		for _, statement := range cqlDialect.split(script) {
			if again := cqlDialect.split(statement); !strings.Contains(script, statement) || !slices.Equal(again, []string{statement}) {
				t.Fatalf("%q has %q, which splits into %q", script, statement, again)
			}
		}
	})
}
