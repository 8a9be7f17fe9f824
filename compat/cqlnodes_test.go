//go:build compat

package compat

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/wire/cql"
)

// cqlNode is one of several that share a store.
type cqlNode struct {
	*table.Engine
	link *storetest.Faulty
	// die drops its connections, and leaves its lease to run out.
	die func()
}

func startCQLNode(t *testing.T, store kv.Store) *cqlNode {
	n := &cqlNode{link: &storetest.Faulty{Store: store}}
	member := clustertest.Join(t, n.link)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	n.Engine, err = table.Open(t.Context(), member.Node, table.Options{})
	check(t, err)
	n.SetAddress(listener.Addr().(*net.TCPAddr).AddrPort())
	member.Advertise(map[string]string{table.Protocol: n.Address().String()})
	server := cql.NewServer(n.Engine, cql.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serving.Go(func() { server.ServeConn(ctx, socket) })
		}
	})
	n.die = sync.OnceFunc(func() {
		member.Cut(true)
		check(t, listener.Close())
		cancel()
		serving.Wait()
		server.Close()
		n.Close()
	})
	t.Cleanup(n.die)
	return n
}

// TestCQLDriversFindTheNodes gives a driver one node, which then loses its store, and then dies.
func TestCQLDriversFindTheNodes(t *testing.T) {
	for name, command := range map[string][]string{
		"Python": {"python3", "python/nodes.py"},
		"Java":   {"java", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(os.Getenv("JAVA_DRIVER_JARS"), "*"), "java/Nodes.java"},
	} {
		t.Run(name, func(t *testing.T) {
			connect := storetest.Shared(t)
			seed := startCQLNode(t, connect())
			startCQLNode(t, connect())
			for peers, stale := seed.Peers(); len(peers) == 0; peers, stale = seed.Peers() {
				<-stale
			}
			ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
			defer cancel()
			cmd := exec.CommandContext(ctx, program(t, command[0]), append(command[1:], "127.0.0.1", fmt.Sprint(seed.Address().Port()))...)
			cmd.Stderr = t.Output()
			input, err := cmd.StdinPipe()
			check(t, err)
			stdout, err := cmd.StdoutPipe()
			check(t, err)
			check(t, cmd.Start())
			answers := bufio.NewScanner(stdout)
			for round, fault := range []func(){func() {}, func() { seed.link.Down.Store(true) }, seed.die} {
				fault()
				_, err := fmt.Fprintln(input)
				if want := fmt.Sprint(2, 20*(round+1)); err != nil || !answers.Scan() || answers.Text() != want {
					t.Errorf("round %d: the nodes and the total are %q, want %s (%v)", round, answers.Text(), want, err)
				}
			}
			check(t, input.Close())
			check(t, cmd.Wait())
		})
	}
}
