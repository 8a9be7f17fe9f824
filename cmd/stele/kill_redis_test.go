package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// A step is one transaction over a counter, a list and a sorted set, which must stay in step.
func TestKillUnderLoadLosesNoAcknowledgedTransaction(t *testing.T) {
	data, acknowledged := t.TempDir(), make([]int, killWriters)
	for range kills + 1 {
		server := stele(t, nil, "serve", "--data", data, "--only", "redis", "--port", "redis=0", "--cache", "16MiB")
		address := strings.TrimPrefix(started(t, server), "redis://")
		var clients [killWriters]*redistest.Client
		for writer, n := range acknowledged {
			c := redistest.Dial(t, address)
			c.Do("SELECT", fmt.Sprint(writer))
			steps := int(c.Do("INCRBY", "steps", "0").Int)
			if steps != n && steps != n+1 {
				t.Fatalf("writer %d has counted %d after %d acknowledged steps", writer, steps, n)
			}
			if list, set := c.Do("LRANGE", "list", "0", "-1"), c.Do("ZRANGE", "set", "0", "-1"); len(list.Items) != steps || list.String() != set.String() {
				t.Fatalf("after %d steps writer %d has %d elements and %d members", steps, writer, len(list.Items), len(set.Items))
			}
			clients[writer], acknowledged[writer] = c, steps
		}
		killUnderLoad(t, server, acknowledged, func(writer, n int) error {
			_, err := fmt.Fprintf(clients[writer], "MULTI\nINCR steps\nRPUSH list %0200d\nZADD set %[1]d %0200[1]d\nEXEC\n", n)
			var reply resp.Value
			for replies := 0; replies < 5 && err == nil; replies++ {
				reply, err = clients[writer].Next()
			}
			if want := fmt.Sprintf("[%d %[1]d 1]", n+1); err == nil && reply.String() != want {
				t.Errorf("step %d of writer %d gives %s", n, writer, reply)
			}
			return err
		}, func() {})
	}
}
