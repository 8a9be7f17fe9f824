package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/server"
)

func advise(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	cmd := rootCommand()
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{"advise"}, args...))
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestAdviseReviewsFiles(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for name, text := range map[string]string{
		"schema.cql": "CREATE TABLE shop.users (id int PRIMARY KEY, email text);",
		"sound.cql":  "SELECT * FROM shop.users WHERE id = ?;",
		"slow.cql":   "-- by mail\nSELECT * FROM shop.users WHERE email = ? ALLOW FILTERING;",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, test := range []struct{ args, out, err string }{
		{"--schema schema.cql --queries sound.cql", "No findings.\n", "<nil>"},
		{"--schema schema.cql --json", "[]\n", "<nil>"},
		{"--schema schema.cql --queries sound.cql --queries slow.cql", "slow.cql:2: warning: multi-partition-query in shop.users\n", "1 serious finding"},
		{"--schema schema.cql --queries slow.cql --json", `"line": 2`, "at slow.cql:2"},
		{"--schema none.cql", "", "none.cql: no such file"},
		{"--queries sound.cql", "", "needs --schema"},
	} {
		if out, err := advise(t, strings.Fields(test.args)...); !strings.Contains(out, test.out) || !strings.Contains(fmt.Sprint(err), test.err) {
			t.Errorf("%s: got %q and %v", test.args, out, err)
		}
	}
}

func TestAdviseAsksAServer(t *testing.T) {
	running, err := server.Start(t.Context(), server.Config{Only: []string{"http"}, Ports: map[string]int{"http": 0}})
	check(t, err)
	defer func() { check(t, running.Close()) }()
	_, port, _ := strings.Cut(running.Endpoints()[0].Address, ":")
	if out, err := advise(t, "--host", "127.0.0.1", "--port", port); out != "No findings.\n" || err != nil {
		t.Errorf("got %q and %v", out, err)
	}
	out, err := advise(t, "--port", port, "--json")
	var findings []advisor.Finding
	if check(t, err); json.Unmarshal([]byte(out), &findings) != nil || findings == nil {
		t.Errorf("got %q", out)
	}
}

func TestFindingsCannotCommandATerminal(t *testing.T) {
	got := describeFinding("", advisor.Finding{Rule: "r", Target: "a\x1b[2J", Severity: advisor.Info, Evidence: "b\r", Fix: "c\a\nd"})
	if want := "info: r in a\\x1b[2J\n  b\\r\n\n    c\\a\n    d\n"; got != want {
		t.Errorf("got %q", got)
	}
}
