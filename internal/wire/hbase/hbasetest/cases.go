package hbasetest

import (
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

// Config is that of a gateway under test.
var Config = hbase.Config{Logger: slog.New(slog.DiscardHandler), Host: "stele", Port: 9}

// Engine opens one until the test ends. Its clock stands at 1,700,000,000 s.
func Engine(t testing.TB, store kv.Store) *cell.Engine {
	t.Helper()
	engine, err := cell.Open(t.Context(), store, cell.Options{Now: func() time.Time { return time.Unix(1_700_000_000, 0) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return engine
}

// Replay runs a file in which each request's line is followed by its reply's. A reply may have "…"
// for any text. Lines that are empty or start with # are passed over.
func Replay(t *testing.T, path string, play func(request string) string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	request := ""
	for number, line := range strings.Split(string(text), "\n") {
		if line == "" || line[0] == '#' {
			continue
		} else if request == "" {
			request = line
			continue
		}
		if got := play(request); !fits(got, line) {
			t.Errorf("%s:%d: %s\n got %s\nwant %s", path, number, request, got, line)
		}
		request = ""
	}
}

func fits(got, want string) bool {
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	if len(parts) == 1 {
		return got == want
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// Page fails unless the compatibility page has some text, which it shows for pasting there.
func Page(t *testing.T, want string) {
	t.Helper()
	page, err := os.ReadFile("../../../../docs/compatibility/hbase.md")
	if err != nil || !strings.Contains(strings.Join(strings.Fields(string(page)), " "), strings.Join(strings.Fields(want), " ")) {
		t.Errorf("docs/compatibility/hbase.md should have (%v):\n%s", err, want)
	}
}
