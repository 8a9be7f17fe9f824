package mongobench

import (
	"errors"
	"strconv"

	"github.com/steledb/stele/bench/harness"
)

// Ready returns nil once the server at addr takes writes.
func Ready(addr string) error {
	reply, err := run(addr, commandOn("admin", "hello", 1))
	if err != nil {
		return err
	}
	if writable, _ := reply.Lookup("isWritablePrimary").BooleanOK(); !writable {
		return errors.New("it is not a primary")
	}
	return nil
}

// Mongod runs a standalone mongod with 1 GiB of cache.
func Mongod(path string) harness.Program {
	return harness.Program{Name: "mongod", Ready: Ready, Command: func(dir string, port int) []string {
		return []string{
			path, "--dbpath", dir, "--bind_ip", "127.0.0.1", "--port", strconv.Itoa(port),
			"--nounixsocket", "--wiredTigerCacheSizeGB", "1", "--quiet",
		}
	}}
}

// ReplicaSet runs mongod as a one-member replica set, which retryable writes need.
func ReplicaSet(path string) harness.Program {
	initiated := false
	return harness.Program{
		Name: "mongod as a replica set",
		Command: func(dir string, port int) []string {
			return append(Mongod(path).Command(dir, port), "--replSet", "bench")
		},
		Ready: func(addr string) error {
			if !initiated {
				config := doc("_id", "bench", "members", []any{doc("_id", 0, "host", addr)})
				if _, err := run(addr, commandOn("admin", "replSetInitiate", config)); err != nil {
					return err
				}
				initiated = true
			}
			return Ready(addr)
		},
	}
}
