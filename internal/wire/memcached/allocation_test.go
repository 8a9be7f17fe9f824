//go:build !race

package memcached

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/wire/wiretest"
)

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := serverInMemory(t)
		server.Meter = meter.New("memcached", meter.NewSlowLog(0, nil))
		hold := func(name string, count uint64, request func(key string) string, want string) {
			t.Helper()
			conn := wiretest.Dial(t, server.ServeConn)
			conn.Hold(name, count, func(n int) {
				_, err := io.WriteString(conn, request(fmt.Sprint("key:", n)))
				must(t, err)
				if got, _ := io.ReadAll(conn); !strings.Contains(string(got), want) {
					t.Fatalf("%s gives %q", name, got)
				}
			})
		}

		hold("set", 1, func(key string) string { return lines("set " + key + " 0 0 5|value|") }, "STORED")
		hold("get", 2, func(key string) string { return lines("get " + key + " absent|gets " + key + "|") }, "value")
		hold("mg", 0, func(key string) string { return lines("mg " + key + " v c t k|") }, "value")
		hold("a binary get", 0, func(key string) string { return ask(0x0c, "", key, "") }, "value")
	})
}
