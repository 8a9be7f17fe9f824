package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/steledb/stele/bench/cqlbench"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/hbase"
	"github.com/steledb/stele/bench/memcachedbench"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/bench/redisbench"
	"github.com/steledb/stele/bench/ringbench"
)

// freePorts has Stele serve every protocol, away from the ports that another server may want.
const freePorts = "mongo=0,cql=0,redis=0,memcached=0,hbase=0,hbase-rest=0,riak=0,riak-pb=0,sql=0,http=0"

// steleLull is a little over the time after its last commit at which Stele flushes its memtable.
const steleLull = 1150 * time.Millisecond

// readiness is how to tell that Stele serves a protocol.
var readiness = map[string]func(addr string) error{
	"mongo": mongobench.Ready, "cql": cqlbench.Ready, "redis": redisbench.Ready, "memcached": memcachedbench.Ready,
	"hbase": hbase.Ready, "riak-pb": ringbench.Ready,
}

func (b *bench) build(ctx context.Context) error {
	if b.stele != "" {
		return nil
	}
	b.stele = filepath.Join(b.dir, "stele")
	cmd := exec.CommandContext(ctx, "go", "build", "-tags", "gms_pure_go", "-o", b.stele, "github.com/steledb/stele/cmd/stele")
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}

// steleProgram returns a Stele whose address is that of one protocol.
func (b *bench) steleProgram(protocol string, cache int, flags ...string) harness.Program {
	return harness.Program{Name: "Stele", Ready: readiness[protocol], Lull: steleLull, Command: func(dir string, port int) []string {
		return append([]string{
			b.stele, "serve", "--data", dir, "--cache", fmt.Sprint(cache), "--port", freePorts, "--port", fmt.Sprint(protocol, "=", port),
		}, flags...)
	}}
}

// with runs a server for the length of a function.
func (b *bench) with(ctx context.Context, program harness.Program, use func(*harness.Server) error) error {
	server, err := harness.Start(ctx, b.dir, program)
	if err != nil {
		return err
	}
	return errors.Join(use(server), server.Stop())
}

// withBoth is [bench.with] for two servers.
func (b *bench) withBoth(ctx context.Context, one, other harness.Program, use func(one, other *harness.Server) error) error {
	return b.with(ctx, one, func(first *harness.Server) error {
		return b.with(ctx, other, func(second *harness.Server) error { return use(first, second) })
	})
}
