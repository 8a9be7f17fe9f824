//go:build !race

package cql

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/wire/wiretest"
)

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, err := table.Open(t.Context(), clustertest.Store(t), table.Options{})
		must(t, err)
		t.Cleanup(engine.Close)
		server := NewServer(engine, Config{Meter: meter.New("cql", meter.NewSlowLog(0, nil))})
		t.Cleanup(server.Close)
		conn := wiretest.Dial(t, server.ServeConn)
		c := &client{t: t, socket: conn, in: input{socket: conn}, version: v4}
		c.call(opStartup, startupBody("CQL_VERSION", "3.0.0")).is(opReady)
		c.run(`CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
			`CREATE TABLE k.t (p int, c int, v int, PRIMARY KEY (p, c))`)
		// Each statement is prepared, takes the round's number for its markers, and gives so many rows.
		hold := func(name string, count uint64, text string, rows int) {
			t.Helper()
			prepared := c.call(opPrepare, appendBytes(nil, []byte(text))).is(opResult)
			_, id := prepared.int(), prepared.string()
			conn.Hold(name, count, func(n int) {
				markers := strings.Count(text, "?")
				body := appendShort(c.parameters(appendString(nil, id), withValues|withoutColumns|withPageSize), markers)
				for range markers {
					body = appendBytes(body, appendInt(nil, n))
				}
				r := c.call(opExecute, appendInt(body, 5000)).is(opResult)
				if _, _, _, got := r.int(), r.int(), r.int(), r.int(); got != rows { // after its kind, flags and number of columns
					t.Fatalf("%s gives %d rows", text, got)
				}
			})
		}

		hold("insert", 6, `INSERT INTO k.t (p, c, v) VALUES (1, ?, 0)`, 0)
		hold("update", 5, `UPDATE k.t SET v = ? WHERE p = 1 AND c = ?`, 0)
		hold("a row", 0, `SELECT * FROM k.t WHERE p = 1 AND c = ?`, 1)
		hold("a slice of 100", 5, `SELECT * FROM k.t WHERE p = 1 AND c >= 100 AND c < 200`, 100)
	})
}
