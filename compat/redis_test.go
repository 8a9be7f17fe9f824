//go:build compat

package compat

import (
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// startRedis runs a Redis with no persistence until the test ends, and returns its address.
func startRedis(t *testing.T) string {
	t.Helper()
	port := freePort(t)
	redis := exec.CommandContext(t.Context(), program(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir(),
		"--hz", "500") // so that a blocked command times out promptly
	check(t, redis.Start())
	t.Cleanup(func() { _ = redis.Wait() }) // it ends by being killed
	address := net.JoinHostPort("127.0.0.1", port)
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			check(t, conn.Close())
			return address
		}
	}
	t.Fatal("Redis did not start")
	return ""
}

// startSteleRedis runs Stele until the test ends, and returns the address of its Redis port.
func startSteleRedis(t *testing.T) string {
	t.Helper()
	server, err := stele.Start(t.Context(), stele.Options{Only: []string{"redis"}})
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	return server.Addr("redis")
}

func TestRedisGivesTheRecordedReplies(t *testing.T) {
	redistest.Play(t, startRedis(t), "../internal/wire/redis/testdata/*.txt")
}
