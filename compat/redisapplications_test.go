//go:build compat

package compat

import (
	"bufio"
	"flag"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

var applicationsOnRedis = flag.Bool("applications-on-redis", false, "run the Redis applications on Redis, to check them")

func expectPassed(t *testing.T, interpreter string, args ...string) {
	t.Helper()
	if got := output(t, interpreter, args...); !strings.HasSuffix(got, "passed\n") {
		t.Errorf("%s did not reach its end:\n%s", args[0], got)
	}
}

// TestRedisApplications runs job queues and a rate limiter. Each takes nothing but a URI, and checks its own results.
func TestRedisApplications(t *testing.T) {
	start := startSteleRedis
	if *applicationsOnRedis {
		start = startRedis
	}
	for _, app := range []struct{ library, interpreter, script string }{
		{"BullMQ", "node", "node/queues.js"},
		{"rate-limiter-flexible", "node", "node/limits.js"},
		{"Celery", "python3", "python/queues.py"},
	} {
		t.Run(app.library, func(t *testing.T) {
			t.Parallel()
			expectPassed(t, app.interpreter, app.script, "redis://"+start(t))
		})
	}
}

// TestKillLosesNoAcknowledgedJob kills the server under a load. Afterwards each job that was
// finished must have its result, and each that was queued must run.
func TestKillLosesNoAcknowledgedJob(t *testing.T) {
	t.Parallel()
	server := buildAndServeProtocol(t, "redis")
	for _, app := range []struct {
		library, interpreter, script string
		finished                     int
	}{
		{"BullMQ", "node", "node/crash.js", 200},
		{"Celery", "python3", "python/queues.py", 50},
	} {
		lines := loadUntilKilled(t, server, app.finished, app.interpreter, app.script)
		server.start()
		expectPassed(t, app.interpreter, append([]string{app.script, server.uri, "recover"}, lines...)...)
		t.Logf("%s: checked %d acknowledgements", app.library, len(lines))
	}
}

// loadUntilKilled kills the server and then the load once so many jobs are done, and returns all that the load printed.
func loadUntilKilled(t *testing.T, server *process, finished int, interpreter, script string) (lines []string) {
	t.Helper()
	var log strings.Builder
	load := exec.Command(program(t, interpreter), script, server.uri, "load")
	load.Stderr, load.SysProcAttr = &log, &syscall.SysProcAttr{Setpgid: true}
	stdout, err := load.StdoutPipe()
	check(t, err)
	check(t, load.Start())
	killLoad := func() { _ = syscall.Kill(-load.Process.Pid, syscall.SIGKILL) } // it may have failed already
	defer time.AfterFunc(programTimeout, killLoad).Stop()
	for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
		if lines = append(lines, scanner.Text()); !strings.HasPrefix(scanner.Text(), "done:") {
			continue
		}
		if finished--; finished == 0 {
			_ = server.stop(syscall.SIGKILL) // a kill always ends in an error
			killLoad()
		}
	}
	if err := load.Wait(); finished > 0 {
		t.Fatalf("the load ended early: %v\n%s", err, &log)
	}
	return lines
}
