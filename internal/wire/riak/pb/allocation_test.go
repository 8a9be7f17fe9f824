//go:build !race

package pb

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/wire/riak"
	"github.com/steledb/stele/internal/wire/riak/riaktest"
	"github.com/steledb/stele/internal/wire/wiretest"
)

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := riaktest.OpenOn(t, clustertest.Store(t), riak.Config{PBMeter: meter.New("riak-pb", meter.NewSlowLog(0, nil))})
		conn := wiretest.Dial(t, NewServer(service).ServeConn)
		c, value := &client{t: t, conn: conn}, strings.Repeat("v", 1024)
		ask := func(want, format string, args ...any) {
			_, err := conn.Write(c.encode(fmt.Sprintf(format, args...)))
			must(t, err)
			if got := c.read(); !strings.HasPrefix(got, want) {
				t.Fatal(got)
			}
		}
		put := func(n int) { ask("12", `11 1:"bucket" 2:"key:%d" 4:{1:%q 2:"text/plain"}`, n, value) }

		conn.Hold("a put of a new key", 17, put)
		conn.Hold("a put over an object", 20, put)
		conn.Hold("get", 7, func(n int) { ask(`10 1:{1:"`+value, `9 1:"bucket" 2:"key:%d"`, n) })
	})
}
