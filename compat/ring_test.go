//go:build compat

package compat

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// site is a network namespace, which lasts as long as the process that holds it. Nothing in it reaches the machine's network.
type site struct {
	t    *testing.T
	name string
	pid  string
}

// newSite makes a site. All but the first are made within the first's user namespace, so the test needs no privilege.
func newSite(t *testing.T, name string, first *site) *site {
	holder := []string{"--net", "sh", "-c", "echo && exec cat"}
	cmd := exec.Command(program(t, "unshare"), append([]string{"--user", "--map-root-user"}, holder...)...)
	if first != nil {
		cmd = first.command(append([]string{"unshare"}, holder...)...)
	}
	_, err := cmd.StdinPipe() // cat ends when this process does
	check(t, err)
	awaitLine(t, cmd, "")
	s := &site{t, name, fmt.Sprint(cmd.Process.Pid)}
	s.run("ip", "link", "set", "lo", "up")
	return s
}

// awaitLine starts a process for the rest of the test, and waits until it prints a line with a prefix.
func awaitLine(t *testing.T, cmd *exec.Cmd, prefix string) {
	t.Helper()
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait() // a kill always ends in an error
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), prefix) {
			return
		}
	}
	t.Fatalf("%v has ended", cmd)
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(program(s.t, "nsenter"), append([]string{"--target", s.pid, "--user", "--net", "--preserve-credentials"}, args...)...)
	cmd.Env = append(os.Environ(), "STELE_RING_SECRET=a secret of two sites", "STELE_NEW_PASSWORD=password", "STELE_PASSWORD=password")
	return cmd
}

func (s *site) run(args ...string) string {
	s.t.Helper()
	out, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%v in %s: %v\n%s", args, s.name, err, out)
	}
	return string(out)
}

// riak makes a request of a node, and returns the body and then the status.
func (s *site) riak(host, method, path, body string) string {
	s.t.Helper()
	args := []string{"curl", "-sS", "--noproxy", "*", "-u", "root:password", "-X", method, "-w", " %{http_code}", "http://" + host + ":8098" + path}
	if body != "" {
		args = append(args, "-H", "Content-Type: application/json", "-d", body)
	}
	return s.run(append(args, "-H", "Accept: */*, multipart/mixed")...)
}

func (s *site) expect(host, method, path, body string, wanted ...string) {
	s.t.Helper()
	if got := s.riak(host, method, path, body); slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(got, want) }) {
		s.t.Fatalf("%s %s on %s gives %q, and not all of %q", method, path, host, got, wanted)
	}
}

func TestTwoSitesConvergeAfterACut(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "stele")
	output(t, "go", "build", "-tags", "gms_pure_go", "-o", binary, "../cmd/stele")
	east := newSite(t, "east", nil)
	west := newSite(t, "west", east)
	east.run("ip", "link", "add", "wan", "type", "veth", "peer", "name", "wan", "netns", west.pid)
	hosts := map[*site][]string{east: {"10.9.0.1", "10.9.0.2"}, west: {"10.9.0.3", "10.9.0.4"}}
	e, w := hosts[east][0], hosts[west][0]
	for _, s := range []*site{east, west} {
		s.run("ip", "link", "set", "wan", "up")
		for _, host := range hosts[s] {
			data := t.TempDir()
			s.run("ip", "address", "add", host+"/24", "dev", "wan")
			if host == e { // the others get the user from the ring
				s.run(binary, "user", "add", "root", "--admin", "--data", data)
			}
			awaitLine(t, s.command(binary, "serve", "--data", data, "--host", host, "--only", "riak,http", "--ring", "--join", e, "--site", s.name), "ring")
		}
	}
	// awaitStatus waits until the status has so many lines with some words, which are parted by single spaces.
	awaitStatus := func(s *site, host, words string, count int) {
		t.Helper()
		for deadline := time.Now().Add(startTimeout); ; time.Sleep(500 * time.Millisecond) {
			status := s.run(binary, "ring", "status", "--host", host, "--user", "root")
			if strings.Count(strings.Join(strings.Fields(status), " "), words) == count {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the status has not %d of %q:\n%s", count, words, status)
			}
		}
	}
	awaitStatus(east, e, "active up", 4)
	const keys = 8
	path := func(key any) string { return fmt.Sprint("/buckets/b/keys/", key) }
	east.expect(e, "PUT", "/buckets/b/props", `{"props":{"allow_mult":true}}`, "204")
	east.expect(e, "PUT", path("doomed")+"?w=all", "0", "204")

	// The wire stays up and loses every packet, so nothing tells the nodes.
	west.run("ip", "link", "add", "void", "type", "bridge")
	west.run("ip", "link", "set", "wan", "master", "void")
	for s, own := range hosts {
		awaitStatus(s, own[0], "down", 2)
		for key := range keys {
			s.expect(own[0], "PUT", path(key), `"`+s.name+`"`, "204")
		}
		s.expect(own[0], "POST", "/buckets/b/counters/n", "21", "204")
		s.expect(own[0], "PUT", path("strict")+"?pw=3", "0", "503")
		s.expect(own[0], "GET", path("doomed"), "", "200")
	}
	west.expect(w, "DELETE", path("doomed"), "", "204")

	west.run("ip", "link", "set", "wan", "nomaster")
	for s, own := range hosts {
		awaitStatus(s, own[0], "active up", 4)
	}
	awaitStatus(east, e, " 0 -", 4) // no hints are left
	// Each node now answers from its own copy where it has one, and no earlier read has repaired any.
	for s, own := range hosts {
		for _, host := range own {
			for key := range keys {
				s.expect(host, "GET", path(key)+"?r=1", "", `"east"`, `"west"`, " 300")
			}
			s.expect(host, "GET", "/buckets/b/counters/n?r=1", "", "42 200")
			s.expect(host, "GET", path("doomed")+"?r=1", "", "404")
		}
	}
}
