package importer

import (
	"strings"
	"testing"
)

func TestParseSource(t *testing.T) {
	for text, want := range map[string]Source{
		"redis://cache":                {"cache:6379", AllDatabases, "", ""},
		"redis://[::1]:7000/":          {"[::1]:7000", AllDatabases, "", ""},
		"redis://ann:p%2Fw@cache:1/15": {"cache:1", 15, "ann", "p/w"},
		"redis://:secret@cache/0":      {"cache:6379", 0, "", "secret"},
		"redis://secret@cache":         {"cache:6379", AllDatabases, "", "secret"},
	} {
		if got, err := ParseSource(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"redis://", "redis://:secret@cache:port", "redis://:secret@cache/-1", "redis://ann:1/secret@cache",
		"redis://ann:1#secret@cache", "redis://ann:1?secret@cache", "redis://:secret%zz@cache",
	} {
		if _, err := ParseSource(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
