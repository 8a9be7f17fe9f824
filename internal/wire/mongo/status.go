package mongo

import (
	"os"
	"runtime/metrics"
	"time"

	"github.com/steledb/stele/internal/model/document/bson"
)

// tally counts what a connection has done. Each keeps its own, so that counting contends for nothing.
type tally struct {
	ops                         [opKinds]int64
	requests, bytesIn, bytesOut int64
}

// opKind is a column of serverStatus's opcounters.
type opKind int

const (
	opCommand opKind = iota
	opInsert
	opFind
	opUpdate
	opDelete
	opGetMore
	opKinds
)

var opKindNames = [opKinds]string{"command", "insert", "query", "update", "delete", "getmore"}

func (t *tally) count(r *request) {
	t.requests++
	t.bytesIn += int64(r.message.wireBytes)
	t.bytesOut += int64(len(r.reply.Buf))
	if r.command.kind == opCommand {
		t.ops[opCommand]++
	} else {
		t.ops[r.command.kind] += int64(max(1, r.statements))
	}
}

func (t *tally) add(other tally) {
	for kind, n := range other.ops {
		t.ops[kind] += n
	}
	t.requests, t.bytesIn, t.bytesOut = t.requests+other.requests, t.bytesIn+other.bytesIn, t.bytesOut+other.bytesOut
}

func (s *Server) totals() (total tally, conns, active int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	total = s.gone
	for c := range s.conns {
		c.mu.Lock()
		total.add(c.tally)
		if c.running.command != nil {
			active++
		}
		c.mu.Unlock()
	}
	return total, len(s.conns), active
}

// memoryMiB returns what the Go runtime holds from the system, and what it has mapped.
func memoryMiB() (resident, virtual int) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	total, released := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	return int((total - released) >> 20), int(total >> 20)
}

func (r *request) serverStatus() error {
	s, process, repl := r.server, "mongos", bson.Doc(nil)
	if !s.isMongos() {
		process, repl = "mongod", s.replicaSetFields("isWritablePrimary")
	}
	uptime := time.Since(s.started)
	_ = r.add("host", s.Address, "version", mongoVersion, "process", process, "pid", int64(os.Getpid()),
		"uptime", uptime.Truncate(time.Second).Seconds(), "uptimeMillis", uptime.Milliseconds(),
		"uptimeEstimate", int64(uptime.Seconds()), "localTime", r.now())

	total, conns, active := s.totals()
	counters := bson.NewBuilder(nil)
	for _, kind := range []opKind{opInsert, opFind, opUpdate, opDelete, opGetMore, opCommand} {
		counters.Add(opKindNames[kind], bson.Int64(total.ops[kind]))
	}
	resident, virtual := memoryMiB()
	sections := bson.D(
		"connections", bson.D("current", conns, "totalCreated", bson.Int(s.lastConnID.Load()), "active", active),
		"logicalSessionRecordCache", bson.D("activeSessionsCount", len(s.engine.Sessions())),
		"mem", bson.D("bits", 64, "resident", resident, "virtual", virtual, "supported", true),
		"metrics", bson.D("cursor", s.cursors.status()),
		"network", bson.D("bytesIn", total.bytesIn, "bytesOut", total.bytesOut, "numRequests", total.requests),
		"opcounters", counters.Doc(),
		"repl", repl,
		"storageEngine", bson.D("name", "stele", "supportsCommittedReads", true, "supportsSnapshotReadConcern", true,
			"readOnly", false, "persistent", true),
		"transactions", bson.D("totalStarted", s.transactions.started.Load(),
			"totalCommitted", s.transactions.committed.Load(), "totalAborted", s.transactions.aborted.Load()))
	for name, section := range sections.All() {
		if wanted := r.body.Get(name); wanted.IsMissing() || wanted.Truthy() {
			r.reply.Add(name, section)
		}
	}
	return nil
}

func (r *request) now() bson.Value { return bson.Date(r.server.engine.Now().UnixMilli()) }
