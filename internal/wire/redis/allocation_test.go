//go:build !race

package redis

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/redistest"
	"github.com/steledb/stele/internal/wire/wiretest"
)

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, err := structure.Open(t.Context(), clustertest.Store(t), structure.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(engine.Close)
		conn := wiretest.Dial(t, NewServer(engine, Config{Meter: meter.New("redis", meter.NewSlowLog(0, nil))}).ServeConn)
		c := redistest.NewClient(t, conn)

		conn.Hold("SET", 5, func(n int) { c.Want(fmt.Sprintf("SET key:%d value", n), "+OK") })
		conn.Hold("GET", 0, func(n int) { c.Want(fmt.Sprint("GET key:", n), `"value"`) })
		conn.Hold("INCR", 3, func(n int) { c.Want("INCR counter", fmt.Sprint(n+1)) })
		conn.Hold("HSET", 3, func(n int) { c.Want(fmt.Sprintf("HSET hash field:%d value", n), "1") })
		conn.Hold("LPUSH", 3, func(n int) { c.Want("LPUSH list value", fmt.Sprint(n+1)) })
		conn.Hold("ZADD", 3, func(n int) { c.Want(fmt.Sprintf("ZADD scores %d member:%[1]d", n), "1") })
	})
}
