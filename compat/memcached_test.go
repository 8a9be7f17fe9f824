//go:build compat

package compat

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele"
)

// startMemcached runs memcached until the test ends, and returns its address.
func startMemcached(t *testing.T, flags ...string) string {
	t.Helper()
	port := freePort(t)
	// Other threads would hold items at random, and it pads a counter only while nothing does.
	args := []string{"-l", "127.0.0.1", "-p", port, "-U", "0", "-t", "1", "-o", "no_lru_maintainer,no_lru_crawler"}
	if os.Geteuid() == 0 {
		args = append(args, "-u", "root")
	}
	server := exec.CommandContext(t.Context(), program(t, "memcached"), append(args, flags...)...)
	server.Stderr = t.Output()
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it ends by being killed
	address := net.JoinHostPort("127.0.0.1", port)
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			check(t, conn.Close())
			return address
		} else if time.Since(began) > startTimeout {
			t.Fatalf("memcached did not start: %v", err)
		}
	}
}

// startSteleAsMemcached runs Stele until the test ends, and returns the address of that protocol.
func startSteleAsMemcached(t *testing.T) string {
	t.Helper()
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"memcached"}})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return server.Addr("memcached")
}

func TestMemccapable(t *testing.T) {
	t.Parallel()
	host, port, _ := net.SplitHostPort(startSteleAsMemcached(t))
	if report := output(t, "memccapable", "-h", host, "-p", port); strings.Count(report, "[pass]") != 54 {
		t.Errorf("it has 54 tests, and says:\n%s", report)
	}
}

func TestMemcachedClients(t *testing.T) {
	t.Parallel()
	address := startSteleAsMemcached(t)
	output(t, "python3", "python/caches.py", address)
	servers := "--servers=" + address
	if keys := output(t, "memcdump", servers); keys != "left\n" {
		t.Errorf("memcdump lists %q", keys)
	}
	for _, args := range [][]string{{servers}, {servers, "--binary"}} {
		if stats := output(t, "memcstat", args...); !strings.Contains(stats, "curr_items: 1\n") {
			t.Errorf("memcstat %v says:\n%s", args, stats)
		}
	}
}
