package mongo

import (
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
)

const watch = `{"aggregate": "c", "pipeline": [{"$changeStream": %s}], "cursor": {"batchSize": %d}}`

func TestInvalidateIsNotRepeated(t *testing.T) {
	c := startNode(t).connect()
	c.run(`{"create": "c"}`)
	token := c.run(watch, `{}`, 0).Lookup("cursor.postBatchResumeToken")
	c.run(`{"drop": "c"}`)
	c.run(`{"insert": "c", "documents": [{}]}`)
	for _, step := range []struct {
		size int
		want string
	}{{9, `[{"operationType": "drop"}, {"operationType": "invalidate"}]`}, {0, `[]`}, {9, `[{"operationType": "insert"}]`}} {
		reply := c.expect(`{"cursor": {"firstBatch": `+step.want+`}}`, watch, bson.D("startAfter", token).JSON(), step.size)
		token = reply.Lookup("cursor.postBatchResumeToken")
	}
}

func TestStreamFromAWritesOperationTimeHasThatWrite(t *testing.T) {
	n := startNode(t)
	c, rival := n.connect(), n.connect()
	c.run(watch, `{}`, 0)
	c.run(`{"insert": "c", "documents": [{"_id": 1}, {"_id": 2}]}`)
	c.run(`{"update": "c", "updates": [{"q": {"_id": 2}, "u": {"a": 1}}], %s, "txnNumber": 1, "autocommit": false, "startTransaction": true}`, lsid(1))
	// The second statement waits for the transaction, whose commit comes between the first and the reply.
	_, err := rival.conn.Write(rival.message(0, parse(`{"delete": "c", "deletes": [{"q": {"_id": 1}, "limit": 1}, {"q": {"_id": 2, "a": null}, "limit": 1}]}`)))
	must(t, err)
	eventually(t, "the first statement is done", func() bool { return c.run(`{"count": "c"}`).Get("n").Int() == 1 })
	c.run(`{"commitTransaction": 1, "$db": "admin", %s, "txnNumber": 1, "autocommit": false}`, lsid(1))
	b, err := rival.receive()
	must(t, err)
	c.expect(`{"cursor": {"firstBatch": [{"operationType": "delete"}]}}`,
		watch, bson.D("startAtOperationTime", bson.Doc(b[headerBytes+5:]).Get("operationTime")).JSON(), 1)
}

func TestCursorLastsAsLongAsItsSession(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	c.run(`{"insert": "c", "documents": [{}, {}]}`)
	cursor := c.run(`{"find": "c", "batchSize": 1, %s}`, lsid(1)).Lookup("cursor.id")
	for range 2 {
		n.skew.Add(int64(document.SessionTimeout - time.Minute))
		n.server.cursors.expire(n.engine.Now())
		c.run(`{"refreshSessions": [%s]}`, parse("{%s}", lsid(1)).Get("lsid").Doc().JSON())
	}
	c.run(`{"getMore": {"$numberLong": "%s"}, "collection": "c", %s}`, cursor, lsid(1))
}

func TestCursorEndsWithItsTransactionOrSession(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	c.run(`{"insert": "c", "documents": [{}, {}]}`)
	for session := range 2 {
		c.run(`{"find": "c", "batchSize": 1, %s}`, lsid(session))
	}
	c.run(`{"find": "c", "batchSize": 1, %s, "txnNumber": 1, "autocommit": false, "startTransaction": true}`, lsid(2))
	c.run(`{"commitTransaction": 1, "$db": "admin", %s, "txnNumber": 1, "autocommit": false}`, lsid(2))
	c.run(`{"endSessions": [%s]}`, parse("{%s}", lsid(1)).Get("lsid").Doc().JSON())
	n.server.cursors.expire(n.engine.Now())
	c.expect(`{"metrics": {"cursor": {"open": {"total": 1}}}}`, `{"serverStatus": 1}`)
}
