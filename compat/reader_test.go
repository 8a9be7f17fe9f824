//go:build compat

package compat

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// block is a fenced example in a page of the docs.
type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// blocksOf returns the examples of a page, or with a heading those from there on.
func blocksOf(t *testing.T, page, heading string) (blocks []block) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", page))
	check(t, err)
	_, text, _ := strings.Cut(string(content), heading+"\n")
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block{match[1], match[2]})
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no example after %q", page, heading)
	}
	return blocks
}

// reader is someone who follows the docs: a home folder, and a network of its own in which the default ports are free.
// There, old-server is 127.0.0.2 and db.example is 127.0.0.1.
type reader struct {
	t       *testing.T
	site    *site
	home    string
	env     []string
	timeout time.Duration // of each command
	servers []*exec.Cmd
}

func newReader(t *testing.T, env ...string) *reader {
	r := &reader{t: t, site: newSite(t, "the reader's network", nil), home: t.TempDir(), timeout: programTimeout}
	r.env = append(append(os.Environ(), "HOME="+r.home, "SHELL=/bin/bash", "TERM=dumb"), env...)
	machine, err := os.Hostname()
	check(t, err)
	r.write(".hosts", "127.0.0.1 localhost db.example "+machine+"\n127.0.0.2 old-server\n")
	r.write(".mongodb/mongosh/config", offlineShell)
	return r
}

func (r *reader) write(name, text string) {
	path := filepath.Join(r.home, name)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(r.t, os.WriteFile(path, []byte(text), 0o600))
}

func (r *reader) command(args ...string) *exec.Cmd {
	withHosts := []string{"unshare", "--mount", "sh", "-c", `mount --bind .hosts /etc/hosts && exec "$@"`, "sh"}
	cmd := r.site.command(append(withHosts, args...)...)
	cmd.Dir, cmd.Env = r.home, r.env
	return cmd
}

// run returns all that a program prints. It must succeed.
func (r *reader) run(args ...string) string {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), r.timeout)
	defer cancel()
	var out strings.Builder
	cmd := r.command(args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &out, &out, &syscall.SysProcAttr{Setpgid: true}
	check(r.t, cmd.Start())
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })()
	if err := cmd.Wait(); err != nil {
		r.t.Fatalf("%s\nends with %v:\n%s", args[len(args)-1], err, out.String())
	}
	return out.String()
}

func (r *reader) shell(script string) string {
	r.t.Helper()
	return r.run("bash", "-euo", "pipefail", "-c", script)
}

// onTerminal is for a command whose output is shown, since redis-cli and mysql print another way into a pipe.
func (r *reader) onTerminal(command string) string {
	r.t.Helper()
	return r.run("script", "--quiet", "--return", "/dev/null", "--command", command)
}

// serve starts a server, and waits for the last of its addresses.
func (r *reader) serve(command string) {
	r.t.Helper()
	cmd := r.command("bash", "-c", "exec "+strings.TrimSuffix(command, "&"))
	awaitLine(r.t, cmd, "http ")
	r.servers = append(r.servers, cmd)
}

func (r *reader) stopServers() {
	for _, server := range r.servers {
		check(r.t, server.Process.Signal(syscall.SIGTERM))
		check(r.t, server.Wait())
	}
	r.servers = nil
}
