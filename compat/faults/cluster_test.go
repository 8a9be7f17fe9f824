//go:build vitess

package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steledb/stele/bench/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is one from deploy/local-cluster, apart from any that the user runs.
type cluster struct {
	t   *testing.T
	env []string
	url string
}

// openFolder is short, for MySQL's sockets, and open to the servers' user.
func openFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("", "faults")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o755))
	return dir
}

func startCluster(t *testing.T, gateFlags string) *cluster {
	c := &cluster{t: t, env: append(os.Environ(), "STELE_CLUSTER_DIR="+filepath.Join(openFolder(t), "c"),
		"STELE_CLUSTER_PORT=21000", "STELE_CLUSTER_GATE_FLAGS="+gateFlags)}
	t.Cleanup(func() { c.run("down") })
	lines := strings.Fields(c.run("up"))
	c.url = lines[len(lines)-1]
	return c
}

func (c *cluster) run(args ...string) string {
	c.t.Helper()
	cmd := exec.Command("../../deploy/local-cluster", args...)
	cmd.Env, cmd.Stderr = c.env, c.t.Output()
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("local-cluster %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// primary returns the number of a shard's primary tablet.
func (c *cluster) primary(shard string) int {
	var reply struct {
		Shard struct {
			Primary struct{ UID int } `json:"primary_alias"`
		}
	}
	check(c.t, json.Unmarshal([]byte(c.run("vtctl", "GetShard", "stele/"+shard)), &reply))
	return reply.Shard.Primary.UID
}

// node is `stele serve`, which keeps its ports across restarts. As drivers expect of Cassandra,
// each has an address of its own.
type node struct {
	t                 *testing.T
	binary, url, host string
	mongo, cql        int
	cmd               *exec.Cmd
}

func startNodes(t *testing.T, url string) [2]*node {
	binary := filepath.Join(t.TempDir(), "stele")
	if log, err := exec.Command("go", "build", "-tags", "gms_pure_go", "-o", binary, "../../cmd/stele").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, log)
	}
	mongo, err := harness.FreePort()
	check(t, err)
	cql, err := harness.FreePort()
	check(t, err)
	var nodes [2]*node
	for i := range nodes {
		nodes[i] = &node{t: t, binary: binary, url: url, host: fmt.Sprint("127.0.0.", i+1), mongo: mongo, cql: cql}
		nodes[i].start()
		t.Cleanup(nodes[i].kill)
	}
	return nodes
}

func (n *node) start() {
	n.cmd = exec.Command(n.binary, "serve", "--store", n.url, "--host", n.host, "--only", "mongo,cql", "--port", fmt.Sprintf("mongo=%d,cql=%d", n.mongo, n.cql))
	n.cmd.Stderr = n.t.Output()
	stdout, err := n.cmd.StdoutPipe()
	check(n.t, err)
	check(n.t, n.cmd.Start())
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		n.t.Fatalf("stele did not start: %v", n.cmd.Wait())
	}
}

func (n *node) kill() {
	_ = n.cmd.Process.Kill() // it may have ended already
	_ = n.cmd.Wait()         // a kill always ends in an error
}
