package redis

import (
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// A node that has not heard of a database's space would read the write as absent.
func TestAWriteWaitsUntilEveryNodeKnowsItsDatabase(t *testing.T) {
	open := storetest.Shared(t)
	address, slow := serve(t, clustertest.Join(t, open()).Node), clustertest.Join(t, open())
	serve(t, slow.Node)
	first, second := redistest.Dial(t, address), redistest.Dial(t, address)
	first.Want("SET a 0", "+OK")
	first.Want("FLUSHDB", "+OK")
	slow.Hold()
	defer slow.Resume()
	first.Send([]string{"SET", "a", "1"})
	second.Await("GET a", `"1"`)
	second.Send([]string{"SET", "b", "1"})
	_ = second.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if n, _ := second.Read(make([]byte, 1)); n > 0 {
		t.Fatal("the write was acknowledged")
	}
	slow.Resume()
	if got := first.Receive().String() + second.Receive().String(); got != "+OK+OK" {
		t.Errorf("the replies are %s", got)
	}
}

func TestACommandPastALimitSparesItsPipeline(t *testing.T) {
	c := withSmallLimit(t, &maxReplyBytes)
	c.Send([]string{"INCR", "n"}, []string{"LPOP", "l", "200"})
	if first, second := c.Receive().String(), c.Receive().String(); first != "1" || !strings.HasPrefix(second, "-ERR the reply") {
		t.Errorf("the replies are %s and %.100s", first, second)
	}
}
