package cql

import (
	"cmp"
	"fmt"
	"time"
	"unsafe"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table"
)

// account is what the meter needs of a request. A write's waits with its reply for the sync.
type account struct {
	began  meter.Time
	caller auth.Caller
	// statement has no values. Of a batch it is the first, and batched is how many there are.
	statement table.BatchEntry
	keyspace  string
	batched   int
	op        opcode
	failed    bool
}

const accountBytes = int(unsafe.Sizeof(account{}))

func (c *conn) record(a *account, now meter.Time) {
	c.measured.Record(a.caller, time.Duration(now-a.began), a.failed, func() (string, []auth.Name) {
		if a.statement.Text == "" && a.statement.Prepared == nil {
			return cmp.Or(messages[a.op].name, meter.Unknown), nil
		}
		shape, tables := c.server.engine.Outline(a.keyspace, a.statement)
		switch a.op {
		case opBatch:
			shape = fmt.Sprintf("BATCH of %d, the first: %s", a.batched, shape)
		case opPrepare:
			shape = "PREPARE " + shape
		}
		return shape, tables
	})
}
