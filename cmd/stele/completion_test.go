package main

import (
	"io"
	"strings"
	"testing"
)

// printed runs a command in this process, and returns its standard output.
func printed(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(io.Discard)
	check(t, root.ExecuteContext(t.Context()))
	return out.String()
}

func TestCompletion(t *testing.T) {
	// The number is cobra's directive: 0 offers files, 16 folders, 4 neither, and 6 also adds no space.
	for typed, want := range map[string]string{
		"serve --durability ":        "sync periodic :4",
		"serve --only r":             "redis riak riak-pb :6",
		"serve --only redis,sql,r":   "redis,sql,riak redis,sql,riak-pb :6",
		"serve --port http=1,m":      "http=1,mongo= http=1,memcached= :6",
		"serve --log-level ":         "debug info warn error :4",
		"serve --data ":              ":16",
		"serve --tls-cert ":          ":0",
		"serve --cache ":             ":4",
		"serve ":                     ":4",
		"import ":                    ":0",
		"import a.csv --date-order ": "dmy mdy :4",
		"export ":                    ":4",
		"export a.b ":                ":0",
		"backup ":                    ":16",
		"user add ada --data ":       ":16",
		"user grant ada ":            "read write admin :4",
		"compl":                      "completion :4",
	} {
		got := printed(t, append([]string{"__completeNoDesc"}, strings.Split(typed, " ")...)...)
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%q completes to %q, want %q", typed, got, want)
		}
	}
}
