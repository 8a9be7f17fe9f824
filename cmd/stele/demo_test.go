//go:build gms_pure_go

package main

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/server"
)

// startDemo returns what the demo prints, and stops it at the end of the test, when its folder must be gone.
func startDemo(t *testing.T, args ...string) (printed string) {
	temporary := t.TempDir()
	var log bytes.Buffer
	cmd := stele(t, []string{"TMPDIR=" + temporary}, append([]string{"demo"}, args...)...)
	cmd.Stderr, cmd.Cancel = &log, func() error { return cmd.Process.Signal(os.Interrupt) }
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // whose error is that the test has ended
		if left, _ := os.ReadDir(temporary); !cmd.ProcessState.Success() || len(left) > 0 || log.Len() > 0 {
			t.Errorf("it ends with %v, leaves %v, and logs %q", cmd.ProcessState, left, &log)
		}
	})
	for lines := bufio.NewScanner(output); !strings.Contains(printed, "Ctrl-C"); printed += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("it ends after %q", printed)
		}
	}
	return printed
}

// tryStep runs one that is for stele, a browser or curl.
func tryStep(t *testing.T, step string) string {
	if !strings.HasPrefix(step, "curl") && !strings.HasPrefix(step, "http") {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", step)
		cmd.Env = append(cmd.Environ(), beStele+"=1")
		output, _ := cmd.CombinedOutput() // which has any error
		return string(output)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, step[strings.Index(step, "http://"):], nil)
	check(t, err)
	if accept := regexp.MustCompile(`'Accept: (.*)'`).FindStringSubmatch(step); accept != nil {
		request.Header.Set("Accept", accept[1])
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	check(t, err)
	text, err := io.ReadAll(reply.Body)
	check(t, err)
	check(t, reply.Body.Close())
	return reply.Status + "\n" + string(text)
}

func TestDemoWorksAsPrinted(t *testing.T) {
	printed := startDemo(t, "--port", strings.Join(server.Protocols(), "=0,")+"=0")
	var steps []string
	for _, step := range regexp.MustCompile(`(?m)^  [^# ].*(\n      .*)*`).FindAllString(printed[strings.Index(printed, "Things to try"):], -1) {
		if program := strings.Fields(step)[0]; program != "mongosh" && program != "cqlsh" && program != "redis-cli" {
			steps = append(steps, strings.TrimSpace(step))
		}
	}
	wanted := []string{`^200 OK`, `(?s)city.*items.*\d{4}`, `M 6\.4 - 22km NNE of Hualian`, `missing-index`, `^200 OK\n\["`, `^200 OK\n(packed|on its way|delivered)$`}
	if len(steps) != len(wanted) {
		t.Fatalf("the steps are %q", steps)
	}
	for i, step := range steps {
		got, want := tryStep(t, step), regexp.MustCompile(wanted[i])
		for deadline := time.Now().Add(time.Minute); !want.MatchString(got) && strings.Contains(step, "advise") && time.Now().Before(deadline); {
			got = tryStep(t, step)
		}
		if !want.MatchString(got) {
			t.Errorf("%s\ngives %s", step, got)
		}
	}
	if advice := tryStep(t, steps[0]+"api/advice"); strings.Count(advice, `"rule"`) != 1 || !strings.Contains(advice, "mongo_shop.orders") {
		t.Errorf("want one finding, and got %s", advice)
	}
	sql := steps[1][:strings.Index(steps[1], `"`)] + "--format csv "
	got := tryStep(t, sql+`"SELECT MIN(zip_code), COUNT(*), (SELECT COUNT(*) FROM mongo_usgs.earthquakes), (SELECT COUNT(*) FROM redis_0.keys),
		(SELECT COUNT(*) FROM memcached.items) FROM places.zipcodes"`)
	if !strings.Contains(got, "00501,42049,1707,41,40") {
		t.Errorf("the data is %s", got)
	}
}

func TestDemoServesSomeProtocolsAndMovesATakenPort(t *testing.T) {
	const host = "127.0.0.1"
	if taken, err := net.Listen("tcp", host+":8098"); err == nil { // or another program has it
		defer func() { check(t, taken.Close()) }()
	}
	printed := startDemo(t, "--host", host, "--only", "riak")
	step := regexp.MustCompile(`curl .*`).FindAllString(printed, -1)
	if len(step) != 1 || strings.Contains(printed, ":8098") || strings.Contains(printed, "advise") || !strings.HasPrefix(tryStep(t, step[0]), "200") {
		t.Errorf("it prints %s", printed)
	}
}
