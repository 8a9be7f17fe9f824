//go:build !race

package thrift

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
	"github.com/steledb/stele/internal/wire/wiretest"
)

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, clustertest.Store(t))
		server.Meter = meter.New("hbase", meter.NewSlowLog(0, nil))
		conn := wiretest.Dial(t, server.ServeConn)
		c := hbasetest.NewClient(t, conn, false, false)
		c.Call(createCall)
		wantCells := func(reply string, cells int) {
			if strings.Count(reply, `"value"`) != cells {
				t.Fatal(reply)
			}
		}

		conn.Hold("mutateRow", 4, func(n int) {
			if reply := c.Call(`mutateRow {1:"t" 2:"%03d" 3:[{2:"a:x" 3:"value"} {2:"a:y" 3:"value"}]}`, n); reply != "{}" {
				t.Fatal(reply)
			}
		})
		conn.Hold("getRow", 9, func(n int) { wantCells(c.Call(`getRow {1:"t" 2:"%03d"}`, n), 2) })
		conn.Hold("a scanner of 100 rows", 26, func(int) { wantCells(c.Scan("t", `{1:"100" 2:"200"}`, 100), 200) })
	})
}
