//go:build !race

package mongo

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/wire/wiretest"
)

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, err := document.Open(t.Context(), clustertest.Store(t), document.Options{TempDir: t.TempDir()})
		must(t, err)
		t.Cleanup(engine.Close)
		server := NewServer(engine, Config{Meter: meter.New("mongo", meter.NewSlowLog(0, nil))})
		t.Cleanup(server.Close)
		conn := wiretest.Dial(t, server.ServeConn)
		c := &client{t: t, conn: conn, db: "test"}
		// As a driver does, it names its session, makes its writes retryable, and sends their statements as a sequence.
		writes := int64(0)
		write := func(command, name string, statement bson.Doc) bson.Doc {
			writes++
			body := join(bson.D(command, "c", "ordered", true, "txnNumber", writes, "$db", "test"), parse("{%s}", lsid(1)))
			reply, err := c.exchange(frame(opMsg, le(0), []byte{0}, body, section(name, statement)))
			if err != nil || !succeeded(reply) || reply.Get("n").Int() != 1 {
				t.Fatal(reply, err)
			}
			return reply
		}
		find := func(want int, filter string, args ...any) {
			reply := c.run(`{"find": "c", "filter": %s, %s}`, fmt.Sprintf(filter, args...), lsid(1))
			if reply.Lookup("cursor.firstBatch").Doc().Len() != want {
				t.Fatal(reply)
			}
		}
		c.run(`{"createIndexes": "c", "indexes": [{"key": {"k": 1}, "name": "k"}]}`)

		conn.Hold("insert", 6, func(n int) { write("insert", "documents", bson.D("_id", n, "k", n, "n", 0, "text", "some words")) })
		conn.Hold("update", 15, func(n int) {
			if reply := write("update", "updates", parse(`{"q": {"_id": %d}, "u": {"$set": {"n": 1}}}`, n)); reply.Get("nModified").Int() != 1 {
				t.Fatal(reply)
			}
		})
		conn.Hold("find by _id", 3, func(n int) { find(1, `{"_id": %d}`, n) })
		conn.Hold("a range of 100 by _id", 45, func(n int) { find(100, `{"_id": {"$gte": %d, "$lt": %d}}`, n%100, n%100+100) })
		conn.Hold("a range of 100 by an index", 49, func(n int) { find(100, `{"k": {"$gte": %d, "$lt": %d}}`, n%100, n%100+100) })
	})
}
