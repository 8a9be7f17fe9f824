package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// With this variable set, the test binary is the stele command.
const beStele = "RUN_AS_STELE"

func TestMain(m *testing.M) {
	if os.Getenv(beStele) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stele(t *testing.T, environment []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Environ(), append(environment, beStele+"=1")...)
	return cmd
}

// started starts a server and returns the URL on the first line that it prints.
func started(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	return startedWith(t, cmd)[0]
}

// startedWith returns the words that the server prints after the name of its first protocol.
func startedWith(t *testing.T, cmd *exec.Cmd) []string {
	t.Helper()
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	return strings.Fields(line)[1:]
}

func TestServeStopsCleanlyOnSignals(t *testing.T) {
	data := t.TempDir()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		environment := []string{"STELE_ONLY=http", "STELE_DATA=" + data, "STELE_LOG_FORMAT=text"}
		server := stele(t, environment, "serve", "--port", "http=0", "--log-format", "json")
		var log bytes.Buffer
		server.Stderr = &log
		if url := started(t, server); !strings.HasPrefix(url, "http://127.0.0.1:") {
			t.Errorf("printed %q", url)
		}
		second, err := stele(t, environment, "serve", "--port", "http=0").CombinedOutput()
		if err == nil || string(second) != "stele: the data folder "+data+" is in use by another Stele server\n" {
			t.Errorf("a second server ends with %v and %q", err, second)
		}
		check(t, server.Process.Signal(signal))
		check(t, server.Wait())
		if !strings.Contains(log.String(), `"msg":"stopping"`) {
			t.Errorf("the log is %q", log.String())
		}
	}
}

func TestBadUsage(t *testing.T) {
	for _, test := range []struct{ environment, args, want string }{
		{"", "serve --cache lots", "like 512MiB"},
		{"", "serve --durability never", "sync or periodic"},
		{"", "serve --data=", "--data needs"},
		{"", "serve --port http", "key=value"},
		{"", "serve --ring --store vitess://a:1/k", "cannot be used with --store"},
		{"", "serve --slow-query -1s", "such as 100ms"},
		{"", "demo --only gopher", `named "gopher"`},
		{"", "demo --host 0.0.0.0", "stele user"},
		{"", "sevre", "unknown command"},
		{"STELE_CACHE=-1", "serve", "STELE_CACHE"},
	} {
		output, err := stele(t, strings.Fields(test.environment), strings.Fields(test.args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), test.want) {
			t.Errorf("%s: got %v and %q, want %q", test.args, err, output, test.want)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"1GiB": 1 << 30, "1.5g": 3 << 29, "512 MB": 512e6, "4096": 4096, "": 0, "GiB": 0, "1XB": 0, "9999TiB": 0, "1e9": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %d and %v, want %d", text, got, err, want)
		}
	}
}
