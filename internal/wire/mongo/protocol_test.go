package mongo

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
)

func TestLegacyHandshake(t *testing.T) {
	c := startNode(t).connect()
	for command, want := range map[string]string{
		`{"isMaster": 1, "compression": ["none", "zstd"]}`: `{"ismaster": true, "msg": "isdbgrid", "compression": ["zstd"]}`,
		`{"$query": {"hello": 1}}`:                         `{"isWritablePrimary": true, "maxWireVersion": 25}`,
		`{"find": "c"}`:                                    `{"code": 352}`,
	} {
		_, err := c.conn.Write(frame(opQuery, le(0), []byte("admin.$cmd\x00"), le(0), le(1), bson.MustJSON(command)))
		must(t, err)
		b, err := c.receive()
		must(t, err)
		if reply := bson.Doc(b[headerBytes+20:]); le32(b[12:]) != opReply || !holds(bson.Document(reply), bson.Document(bson.MustJSON(want))) {
			t.Errorf("%s: %s", command, reply)
		}
	}
}

func TestStreamingHello(t *testing.T) {
	c := startNode(t).connect()
	version := c.run(`{"hello": 1}`).Get("topologyVersion")
	_, err := c.conn.Write(c.message(flagExhaustAllowed, bson.D("hello", 1, "topologyVersion", version, "maxAwaitTimeMS", 1)))
	must(t, err)
	answers := int32(7)
	for range 3 {
		b, err := c.receive()
		must(t, err)
		if b[headerBytes] != flagMoreToCome || le32(b[8:]) != answers {
			t.Fatalf("flags %d, answering %d, want moreToCome and %d", b[headerBytes], le32(b[8:]), answers)
		}
		answers = le32(b[4:])
	}
}

func TestCompressionAndChecksum(t *testing.T) {
	c := startNode(t).connect()
	for i := range compressors {
		message := c.message(flagChecksum, parse(`{"insert": "c", "documents": [{"pad": %q}]}`, strings.Repeat("ab", 5000)))
		message = append(message, 0, 0, 0, 0)
		copy(message, le(uint32(len(message))))
		copy(message[len(message)-4:], le(crc32.Checksum(message[:len(message)-4], castagnoli)))
		_, err := c.conn.Write(compressors[i].wrap(message))
		must(t, err)
		b, err := c.receive()
		must(t, err)
		b, used, err := decompress(b, maxMessageBytes)
		must(t, err)
		if reply := bson.Doc(b[headerBytes+5:]); used != &compressors[i] || reply.Get("n").Int() != 1 {
			t.Errorf("%s was answered in %s with %s", compressors[i].name, used.name, reply)
		}
	}
}

func section(name string, docs ...bson.Doc) []byte {
	b := append([]byte(name), 0)
	for _, d := range docs {
		b = append(b, d...)
	}
	return append(append([]byte{1}, le(uint32(4+len(b)))...), b...)
}

func TestEveryTypeComesBackByteForByte(t *testing.T) {
	c := startNode(t).connect()
	random := bsontest.New(1)
	var docs []bson.Doc
	for i := range 500 {
		docs = append(docs, bson.D("_id", i, "v", []any{random.Value(3), random.Value(3)}))
	}
	// With moreToCome there is no reply, and the sequence may come before the body.
	_, err := c.conn.Write(frame(opMsg, le(flagMoreToCome), section("documents", docs...), []byte{0}, parse(`{"insert": "c", "$db": "test"}`)))
	must(t, err)
	got := c.drain(c.run(`{"find": "c"}`))
	if len(got) != len(docs) {
		t.Fatalf("%d documents, want %d", len(got), len(docs))
	}
	for i := range docs {
		if !bytes.Equal(got[i].Doc(), docs[i]) {
			t.Fatalf("got %s, want %s", got[i].Doc().JSON(), docs[i].JSON())
		}
	}
}

func nested(levels int) bson.Doc {
	d := bson.Empty
	for range levels - 1 {
		d = bson.D("a", d)
	}
	return d
}

func TestBadInputGetsAnError(t *testing.T) {
	c := startNode(t).connect()
	insert := func(docs ...bson.Doc) []byte {
		return frame(opMsg, le(0), []byte{0}, parse(`{"insert": "c", "$db": "test"}`), section("documents", docs...))
	}
	pad := func(n int) bson.Doc { return bson.D("_id", 1, "s", strings.Repeat("x", n)) }
	broken := bson.D("a", bson.D("b", "text"))
	broken[14] = 0x7F // the length of the inner string
	for _, test := range []struct {
		name    string
		message []byte
		want    string
	}{
		{"damage deep in a later document", insert(bson.D("_id", 1), broken), `{"code": 22}`},
		{"no body", frame(opMsg, le(0), section("documents")), `{"code": 40587}`},
		{"no database", frame(opMsg, le(0), []byte{0}, bson.D("ping", 1)), `{"code": 40571}`},
		{"a sequence that is no batch", frame(opMsg, le(0), []byte{0}, parse(`{"aggregate": "c", "cursor": {}, "$db": "test"}`),
			section("pipeline", bson.D("$limit", 1))), `{"code": 40472}`},
		{"too deep to read", insert(nested(202)), `{"code": 15}`},
		{"too deep to store", insert(nested(181)), `{"writeErrors": [{"code": 15}]}`},
		{"too large to read", insert(pad(17 << 20)), `{"code": 10334}`},
		{"too large to store", insert(pad(16 << 20)), `{"writeErrors": [{"code": 10334}]}`},
	} {
		reply, err := c.exchange(test.message)
		must(t, err)
		if !holds(bson.Document(reply), bson.Document(bson.MustJSON(test.want))) {
			t.Errorf("%s: got %s, want %s", test.name, reply, test.want)
		}
	}
	c.expect(`{"n": 0}`, `{"count": "c"}`)

	_, err := c.exchange(insert(pad(9<<20), nested(180)))
	must(t, err)
	grow := c.send(bson.D("update", "c", "updates", []any{bson.D("q", bson.D("_id", 1), "u", bson.D("$set", bson.D("t", pad(9<<20))))}))
	if grow.Get("writeErrors").IsMissing() {
		t.Errorf("an update grew a document past the limit: %s", grow)
	}
	c.expect(`{"n": 2}`, `{"count": "c", "query": {"t": {"$exists": false}}}`)
}

func TestBrokenFramesCloseOnlyTheirConnection(t *testing.T) {
	n := startNode(t)
	ping := append([]byte{0}, bson.D("ping", 1, "$db", "admin")...)
	for name, message := range map[string][]byte{
		"too long":             append(le(maxMessageBytes+1), make([]byte, 12)...),
		"too short":            append(le(3), make([]byte, 12)...),
		"unknown operation":    frame(2002, le(0), ping),
		"unknown flag":         frame(opMsg, le(1<<5), ping),
		"wrong checksum":       frame(opMsg, le(flagChecksum), ping, le(1)),
		"unknown compressor":   frame(opCompressed, le(opMsg), le(5), []byte{9}, ping),
		"snappy that lies":     frame(opCompressed, le(opMsg), le(40_000_000), []byte{1, 0x80, 0xB4, 0x89, 0x13}),
		"compressed over size": frame(opCompressed, le(opMsg), le(maxMessageBytes), []byte{0}, ping),
	} {
		if _, err := n.connect().exchange(message); !errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v, want a closed connection", name, err)
		}
	}
	n.connect().run(`{"ping": 1}`)
}

func TestLargeDocumentsSpreadOverBatches(t *testing.T) {
	c := startNode(t).connect()
	for i := range 3 {
		c.send(bson.D("insert", "c", "documents", []any{bson.D("_id", i, "s", strings.Repeat("x", 7<<20))}))
	}
	reply := c.run(`{"find": "c", "limit": 3}`)
	if first, all := reply.Lookup("cursor.firstBatch").Doc().Len(), len(c.drain(reply)); first != 2 || all != 3 {
		t.Errorf("%d in the first batch and %d in all, want 2 and 3", first, all)
	}
}

// runaway backtracks for years, in a way that no engine can short-cut.
var runaway = fmt.Sprintf(`"find": "c", "filter": {"s": {"$regex": %q}}`, `^(a+)+\1$`)

func TestRunawayQueryIsStopped(t *testing.T) {
	n := startNode(t)
	admin := n.connect()
	admin.run(`{"insert": "c", "documents": [{"s": "%sb"}]}`, strings.Repeat("a", 60))
	running := func() bson.Value {
		return admin.run(`{"currentOp": 1, "op": "query", "$db": "admin"}`).Lookup("inprog.0.opid")
	}
	start := func() *client {
		c := n.connect()
		_, err := c.conn.Write(c.message(0, parse("{%s}", runaway)))
		must(t, err)
		eventually(t, "the query shows in currentOp", func() bool { return !running().IsMissing() })
		return c
	}

	admin.expect(`{"code": 50}`, `{%s, "maxTimeMS": 20}`, runaway)

	c := start()
	admin.run(`{"killOp": 1, "op": %s, "$db": "admin"}`, running())
	if b, err := c.receive(); err != nil || bson.Doc(b[headerBytes+5:]).Get("code").Int() != 11601 {
		t.Errorf("after killOp: %q, %v", b, err)
	}
	c.run(`{"count": "c"}`)

	must(t, start().conn.Close())
	eventually(t, "the query ends when its client leaves", func() bool { return running().IsMissing() })
}

func TestAbandonedWorkTimesOut(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	c.run(`{"insert": "c", "documents": [{"_id": 1}, {"_id": 2}]}`)
	cursor := c.run(`{"find": "c", "batchSize": 1}`).Lookup("cursor.id")
	c.run(`{"delete": "c", "deletes": [{"q": {}, "limit": 0}], %s, "txnNumber": 1, "autocommit": false, "startTransaction": true}`, lsid(1))

	n.skew.Store(int64(cursorTimeout + time.Second))
	c.expect(`{"n": 2}`, `{"update": "c", "updates": [{"q": {}, "u": {"$set": {"a": 1}}, "multi": true}]}`) // waits for the abort
	c.expect(`{"code": 251}`, `{"commitTransaction": 1, "$db": "admin", %s, "txnNumber": 1, "autocommit": false}`, lsid(1))
	eventually(t, "the cursor times out", func() bool { return c.run(`{"serverStatus": 1}`).Lookup("metrics.cursor.timedOut").Int() == 1 })
	c.expect(`{"code": 43}`, `{"getMore": {"$numberLong": "%s"}, "collection": "c"}`, cursor)
}

func TestWaitingCursorWakes(t *testing.T) {
	n := startNode(t)
	c, other := n.connect(), n.connect()
	c.run(`{"create": "c", "capped": true, "size": 4096}`)
	c.run(`{"insert": "c", "documents": [{"_id": 1}]}`)
	cursor := c.run(`{"find": "c", "tailable": true, "awaitData": true}`).Lookup("cursor.id")
	for _, test := range [][2]string{
		{`{"insert": "c", "documents": [{"_id": 2}]}`, `{"cursor": {"nextBatch": [{"_id": 2}]}}`},
		{fmt.Sprintf(`{"killCursors": "c", "cursors": [{"$numberLong": "%s"}]}`, cursor), `{"code": 237}`},
	} {
		_, err := c.conn.Write(c.message(0, bson.D("getMore", cursor, "collection", "c", "maxTimeMS", 600_000)))
		must(t, err)
		eventually(t, "the getMore waits", func() bool { return other.run(`{"serverStatus": 1}`).Lookup("metrics.cursor.open.pinned").Int() == 1 })
		other.run("%s", test[0])
		b, err := c.receive()
		must(t, err)
		if reply := bson.Doc(b[headerBytes+5:]); !holds(bson.Document(reply), bson.Document(bson.MustJSON(test[1]))) {
			t.Errorf("after %s: got %s, want %s", test[0], reply, test[1])
		}
	}
}

// FuzzMessage sends any bytes as a message. The server may refuse them, but not by a panic.
func FuzzMessage(f *testing.F) {
	n := startNode(f)
	seeder := &client{db: "test"}
	for _, command := range []string{
		`{"insert": "c", "documents": [{"_id": 1, "a": [1, {"b": "x"}]}]}`,
		`{"find": "c", "filter": {"a.b": {"$in": ["x"]}}, "sort": {"a": 1}, "projection": {"a": 1}, "hint": "a"}`,
		`{"update": "c", "updates": [{"q": {}, "u": {"$push": {"a": 1}}, "upsert": true}], "writeConcern": {"w": 1}}`,
		`{"createIndexes": "c", "indexes": [{"key": {"a": 1}, "name": "a"}]}`,
		`{"create": "d", "capped": true, "size": 10, "validator": {"a": 1}}`,
		`{"explain": {"distinct": "c", "key": "a"}}`,
		`{"aggregate": "c", "pipeline": [{"$group": {"_id": "$a"}}], "cursor": {}}`,
	} {
		message := seeder.message(0, bson.MustJSON(command))
		f.Add(message)
		f.Add(compressors[1].wrap(message))
	}
	f.Add(frame(opMsg, le(0), section("documents", bson.Empty), []byte{0}, parse(`{"insert": "c", "$db": "test"}`)))
	f.Add(frame(opQuery, le(0), []byte("admin.$cmd\x00"), le(0), le(1), bson.D("hello", 1)))
	f.Fuzz(func(t *testing.T, b []byte) {
		var m message
		if len(b) < headerBytes || m.unwrap(bytes.Clone(b), maxMessageBytes) != nil {
			return
		}
		ours, _ := net.Pipe()
		c := newConn(n.server, ours)
		defer time.AfterFunc(time.Second, c.shutDown).Stop()
		c.request.reset(c, &m)
		must(t, c.request.serve())
		reply, err := bson.Validate(c.request.reply.Buf[len(startReply(nil, m.opCode)):])
		if err != nil && !errors.Is(err, bson.ErrTooDeep) || reply.Get("code").Int() == 1 {
			t.Fatal(reply, err)
		}
	})
}
