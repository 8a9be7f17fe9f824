//go:build compat

package compat

import (
	"bufio"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steledb/stele"
)

// programTimeout ends a program that hangs while there is still time to show what it wrote.
const programTimeout = 2 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inEachPresentation runs a test on a new Stele that appears as a mongos, and on one that appears
// as a replica set.
func inEachPresentation(t *testing.T, test func(t *testing.T, uri string)) {
	for name, replicaSet := range map[string]string{"mongos": "", "replica set": "rs0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startStele(t, stele.Options{Dir: t.TempDir(), ReplicaSet: replicaSet}))
		})
	}
}

// withDatabase returns a URI whose default database is name.
func withDatabase(t *testing.T, uri, name string) string {
	t.Helper()
	parsed, err := url.Parse(uri)
	check(t, err)
	parsed.Path = "/" + name
	return parsed.String()
}

// attempt runs a program from PATH to its end, with more variables in its environment.
func attempt(t *testing.T, env []string, name string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	defer cancel()
	var out, log strings.Builder
	cmd := exec.CommandContext(ctx, program(t, name), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &out, &log
	// A process group of its own lets a timeout end the program's children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	return out.String(), log.String(), err
}

// output returns the standard output of a program that must succeed.
func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	stdout, stderr, err := attempt(t, nil, name, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// process is `stele serve`, which keeps its folder and its port across restarts.
type process struct {
	t                  *testing.T
	binary, data, port string
	protocol           string
	cmd                *exec.Cmd
	// uri is the one that the server printed.
	uri string
}

// buildAndServe builds the binary and serves MongoDB's protocol until the test ends.
func buildAndServe(t *testing.T) *process {
	t.Helper()
	return buildAndServeProtocol(t, "mongo")
}

func buildAndServeProtocol(t *testing.T, protocol string) *process {
	t.Helper()
	p := &process{t: t, protocol: protocol, binary: filepath.Join(t.TempDir(), "stele"), data: t.TempDir(), port: freePort(t)}
	build := exec.CommandContext(t.Context(), program(t, "go"), "build", "-tags", "gms_pure_go", "-o", p.binary, "../cmd/stele")
	if log, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, log)
	}
	p.start()
	t.Cleanup(func() { _ = p.stop(syscall.SIGKILL) }) // a kill always ends in an error
	return p
}

func (p *process) start() {
	p.t.Helper()
	p.cmd = exec.Command(p.binary, "serve", "--data", p.data, "--only", p.protocol, "--port", p.protocol+"="+p.port)
	p.cmd.Stderr = p.t.Output()
	stdout, err := p.cmd.StdoutPipe()
	check(p.t, err)
	check(p.t, p.cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		p.t.Fatalf("stele did not start: %v", p.cmd.Wait())
	}
	p.uri = strings.TrimSpace(strings.TrimPrefix(line, p.protocol))
}

// stop sends a signal, and returns how the server ended.
func (p *process) stop(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return err
	}
	return p.cmd.Wait()
}
