//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// examplePages lists the pages whose examples run, each with the starts of the commands that are left out.
// docs/row-keys.md and docs/install.md have tests of their own, and docs/vitess.md needs a cluster. Those of
// docs/advisor.md show findings about a user's own files and traffic, which the advisor's tests plant.
var examplePages = map[string][]string{
	"README.md":                       {"go "},
	"docs/backup.md":                  nil,
	"docs/choosing.md":                nil,
	"docs/compatibility/cassandra.md": nil,
	"docs/compatibility/hbase.md":     nil,
	"docs/compatibility/memcached.md": nil,
	"docs/compatibility/mongodb.md":   nil,
	"docs/compatibility/redis.md":     nil,
	"docs/compatibility/riak.md":      nil,
	"docs/console.md":                 {"go ", "tsc ", "eslint ", "prettier "}, // CI runs those
	"docs/import.md":                  nil,
	"docs/ring.md":                    nil,
	"docs/security.md":                {"mongosh "}, // it waits for a person
	"docs/sql-models/collections.md":  nil,
	"docs/sql-models/hbase.md":        nil,
	"docs/sql-models/memcached.md":    nil,
	"docs/sql-models/redis.md":        nil,
	"docs/sql-models/riak.md":         nil,
	"docs/sql-models/tables.md":       nil,
	"docs/sql-shell.md":               nil,
	"docs/sql.md":                     nil,
}

// TestExamples runs each page's examples in order, as they are printed, on a new server. A second Stele plays old-server.
// testdata/examples.sh makes the data that a page takes for granted, and afterwards checks what was copied.
func TestExamples(t *testing.T) {
	bin := t.TempDir()
	output(t, "go", "build", "-tags", "gms_pure_go", "-o", bin, "../cmd/stele")
	fixtures, err := filepath.Abs("testdata/examples.sh")
	check(t, err)
	for page, leftOut := range examplePages {
		t.Run(strings.TrimPrefix(page, "docs/"), func(t *testing.T) {
			t.Parallel()
			r := newReader(t, "PATH="+bin+":"+os.Getenv("PATH"), "STELE_LOG_LEVEL=warn",
				"STELE_NEW_PASSWORD=password", "STELE_PASSWORD=password", "SSL_CERT_FILE=cert.pem")
			blocks := blocksOf(t, page, "")
			r.serve("stele serve")
			if slices.ContainsFunc(blocks, func(b block) bool { return strings.Contains(b.text, "old-server") }) {
				awaitLine(t, r.command("bash", "-c", "exec stele serve --host 127.0.0.2 --advertise old-server --data old"), "http ")
			}
			r.run("bash", fixtures, "before "+page)
			for _, example := range blocks {
				r.follow(example, leftOut)
			}
			r.run("bash", fixtures, "after "+page)
		})
	}
}

// follow runs an example. One with no language, or in Go, is not for running.
func (r *reader) follow(example block, leftOut []string) {
	r.t.Helper()
	switch example.language {
	case "python":
		if r.write("example.py", example.text); strings.HasPrefix(example.text, ">>>") {
			r.write("example.txt", example.text)
			r.run("python3", "-m", "doctest", "example.txt")
		} else {
			r.run("python3", "example.py")
		}
	case "sql":
		r.run("stele", "sql", "--database", "shop", example.text)
	case "js":
		r.run("mongosh", "--quiet", "shop", "--eval", example.text)
	case "sh", "console":
		steps := slices.DeleteFunc(stepsOf(example), func(s step) bool {
			return slices.ContainsFunc(leftOut, func(start string) bool { return strings.HasPrefix(s.command, start) })
		})
		if slices.ContainsFunc(steps, step.serves) {
			r.stopServers()
		}
		for _, s := range steps {
			r.take(s)
		}
	}
}

// step is a command, and what the page shows it printing, if anything.
type step struct{ command, shown string }

func (s step) serves() bool {
	return strings.HasPrefix(s.command, "stele serve") || strings.HasPrefix(s.command, "stele demo")
}

// stepsOf splits an example into commands. A line that starts with four spaces goes on with the one before.
func stepsOf(example block) (steps []step) {
	for line := range strings.SplitSeq(strings.TrimSpace(example.text), "\n") {
		command, prompted := strings.CutPrefix(line, "$ ")
		switch last := len(steps) - 1; {
		case last >= 0 && steps[last].shown == "" && strings.HasPrefix(line, "    "):
			steps[last].command += "\n" + line
		case prompted || example.language == "sh":
			steps = append(steps, step{command: command})
		default:
			steps[last].shown += line + "\n"
		}
	}
	return steps
}

func (r *reader) take(s step) {
	r.t.Helper()
	switch {
	case s.serves():
		r.serve(s.command)
	case s.shown == "":
		r.shell(s.command)
	default:
		if got := r.onTerminal(s.command); !slices.Equal(gist(got), gist(s.shown)) {
			r.t.Errorf("%s\nprints\n%s\nand the page shows\n%s", s.command, got, s.shown)
		}
	}
}

// cqlshAside is what cqlsh says beside a result: that it is of another patch release, and how many rows it has printed.
var cqlshAside = regexp.MustCompile(`(?m)^(WARNING: cqlsh was built against .*|\(\d+ rows\))`)

func gist(printed string) []string { return strings.Fields(cqlshAside.ReplaceAllString(printed, "")) }
