package cql

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in %q", part, text)
	}
}

func (c *client) isClosed() {
	c.t.Helper()
	if r := c.receive(); r.err == nil {
		c.t.Errorf("the connection goes on, with %+v", r.header)
	}
}

func TestUnknownVersions(t *testing.T) {
	n := startNode(t)
	for _, options := range [][]byte{{0x42, 0, 0, 1, 5, 0, 0, 0, 0}, {6, 0, 0, 1, 5, 0, 0, 0, 0}, {2, 0, 1, 5, 0, 0, 0, 0}} {
		c := n.dial(v4)
		contains(t, c.exchange(options).refusal(cqlerr.CodeProtocol), "Invalid or unsupported protocol version")
		c.isClosed()
	}
}

func TestHandshake(t *testing.T) {
	c := startNode(t).dial(v5)
	contains(t, string(c.call(opOptions, nil).is(opSupported).rest), "COMPRESSION\x00\x01\x00\x03lz4")
	contains(t, c.query(`USE k`).refusal(cqlerr.CodeProtocol), "expecting STARTUP or OPTIONS")
	for want, options := range map[string][]string{
		"Missing value CQL_VERSION": nil,
		"2.0.0 is not supported":    {"CQL_VERSION", "2.0.0"},
		"Unknown compression":       {"CQL_VERSION", "3.0.0", "COMPRESSION", "zip"},
		"Snappy":                    {"CQL_VERSION", "3.0.0", "COMPRESSION", "snappy"},
	} {
		contains(t, c.call(opStartup, startupBody(options...)).refusal(cqlerr.CodeProtocol), want)
	}
	// Segments may follow STARTUP without waiting for its reply.
	first := c.frame(1, opStartup, 0, startupBody("CQL_VERSION", "3.4.7"))
	c.exchange(segments{}.appendFrames(first, c.queryFrame(2, `USE k`))).is(opReady)
	c.in.useSegments(&segments{})
	c.receive().is(opResult)
}

func TestBadRequestsLeaveTheConnectionUsable(t *testing.T) {
	c := startNode(t).connect(v4, "COMPRESSION", "lz4")
	query := c.queryBody(`SELECT * FROM k.t WHERE p = ?`, withValues)
	for want, frame := range map[string][]byte{
		"Unknown opcode":          c.frame(1, opResult, 0, nil),
		"already initialized":     c.frame(1, opStartup, 0, nil),
		"no password":             c.frame(1, opAuthResponse, 0, nil),
		"Invalid message version": (&client{version: v3}).frame(1, opOptions, 0, nil),
		"field of length 2147":    c.frame(1, opQuery, 0, appendInt(nil, 1<<31-1)),
		"field of length 4 ":      c.frame(1, opQuery, 0, appendShort(slices.Clone(query), 65535)),
		"length -3":               c.frame(1, opQuery, 0, appendInt(appendShort(slices.Clone(query), 1), -3)),
		"UTF8":                    c.queryFrame(1, "\xff"),
		"consistency level":       c.frame(1, opQuery, 0, append(appendBytes(nil, nil), 0, 99, 0)),
		"BATCH message type":      c.frame(1, opBatch, 0, []byte{3}),
		"'WEATHER'":               c.frame(1, opRegister, 0, appendStrings(nil, []string{"weather"})),
		"stated length":           c.frame(1, opQuery, flagCompressed, append(appendInt(nil, maxBodyBytes), 0)),
	} {
		contains(t, c.exchange(frame).refusal(cqlerr.CodeProtocol), want)
		c.run(`USE k`)
	}
}

func TestOversizedFrameIsRefusedAtItsHeader(t *testing.T) {
	n := startNode(t)
	for _, version := range []byte{v4, v5} {
		c := n.connect(version)
		frame := c.frame(9, opQuery, 0, make([]byte, maxBodyBytes+1))
		if version == v5 {
			frame = c.in.segments.appendFrames(nil, frame)
		}
		_, err := c.socket.Write(frame[:2*maxSegmentBytes])
		must(t, err)
		r := c.receive()
		contains(t, r.refusal(cqlerr.CodeInvalid), "Request is too big")
		equal(t, "the stream", r.stream, 9)
		_, err = c.socket.Write(frame[2*maxSegmentBytes:])
		must(t, err)
		c.run(`USE k`)
	}
}

func TestDamagedSegmentEndsTheConnection(t *testing.T) {
	n := startNode(t)
	for at, want := range map[int]string{0: "header", 8: "payload"} {
		c := n.connect(v5)
		segment := c.in.segments.appendFrames(nil, c.queryFrame(1, `USE k`))
		segment[at] ^= 1
		_, err := c.socket.Write(segment)
		must(t, err)
		contains(t, c.receive().refusal(cqlerr.CodeProtocol), "CRC mismatch in the "+want)
		c.isClosed()
	}
}

func TestPayloadAndTracing(t *testing.T) {
	c := startNode(t).connect(v4)
	payload := appendBytes(appendString(appendShort(nil, 1), "key"), []byte("value"))
	r := c.exchange(c.frame(1, opQuery, flagPayload|flagTracing, append(payload, c.queryBody(`USE k`, 0)...))).is(opResult)
	equal(t, "flags", r.flags, flagWarnings)
	equal(t, "the body", fmt.Sprint(r.short(), r.string(), r.int(), r.string()), fmt.Sprint(1, noTracing, resultKeyspace, "k"))
}

func TestPreparedStatements(t *testing.T) {
	n := startNode(t)
	c := n.connect(v5)
	prepare := func() (id, resultID []byte) {
		r := c.call(opPrepare, appendInt(appendBytes(nil, []byte(`SELECT * FROM k.t WHERE c = 0 AND p = ?`)), 0)).is(opResult)
		_, id, resultID = r.int(), r.shortBytes(), r.shortBytes()
		equal(t, "the markers", fmt.Sprintln(r.int(), r.int(), r.int(), r.short(), r.string(), r.string(), r.string()), "1 1 1 0 k t p\n")
		return id, resultID
	}
	execute := func(id, resultID []byte) *reply {
		b := c.parameters(appendShortBytes(appendShortBytes(nil, id), resultID), withValues|withoutColumns)
		return c.call(opExecute, appendBytes(appendShort(b, 1), appendInt(nil, 1)))
	}
	id, before := prepare()
	r := execute(id, before).is(opResult)
	equal(t, "a result", fmt.Sprint(r.int(), r.int(), r.int(), r.int()), fmt.Sprint(resultRows, noColumns, 3, 0))

	c.run(`ALTER TABLE k.t ADD w int`)
	_, after := prepare()
	r = execute(id, before).is(opResult)
	equal(t, "a changed result", fmt.Sprint(r.int(), r.int(), r.int(), string(r.shortBytes())), fmt.Sprint(resultRows, oneTable|columnsChanged, 4, string(after)))

	n.stop()
	c = n.restarted().connect(v5)
	r = execute(id, after)
	r.refusal(cqlerr.CodeUnprepared)
	equal(t, "the unknown ID", string(r.shortBytes()), string(id))
	again, _ := prepare()
	equal(t, "the ID after a restart", string(again), string(id))
}

func TestSchemaEvents(t *testing.T) {
	n := startNode(t)
	listener, other := n.connect(v5), n.connect(v4)
	listener.call(opRegister, appendStrings(nil, []string{"STATUS_CHANGE", schemaEvent})).is(opReady)
	for _, c := range [][2]string{
		{`CREATE TYPE k.u (a int)`, "CREATED TYPE k u"},
		{`ALTER TABLE k.t ADD w int`, "UPDATED TABLE k t"},
		{`ALTER KEYSPACE k WITH durable_writes = false`, "UPDATED KEYSPACE k"},
	} {
		result := other.query(c[0]).is(opResult)
		event := listener.receive().is(opEvent)
		equal(t, "the kinds", fmt.Sprint(result.int(), event.stream, event.string()), fmt.Sprint(resultSchemaChange, eventStream, schemaEvent))
		want := startupBody(strings.Fields(c[1])...)[2:]
		if !bytes.Equal(result.rest, want) || !bytes.Equal(event.rest, want) {
			t.Errorf("%s gives %q and the event %q", c[0], result.rest, event.rest)
		}
	}
}

func insert(p int) string { return fmt.Sprintf(`INSERT INTO k.t (p, c) VALUES (%d, 0)`, p) }

func TestSlowRequestsHoldUpNoOthers(t *testing.T) {
	n := startNode(t)
	c := n.connect(v5)
	_, release := n.commits.block(t)
	const slow = 20
	frames := c.frame(100, opOptions, 0, nil)
	for stream := range slow {
		frames = append(frames, c.queryFrame(stream, insert(stream))...)
	}
	must(t, c.send(append(frames, c.queryFrame(101, `SELECT * FROM k.t`)...)))
	equal(t, "the streams before and after the slow ones", c.receive().stream+c.receive().stream, 201)
	c.call(opOptions, nil).is(opSupported)
	release()
	for range slow {
		c.receive().is(opResult)
	}
}

func TestRunningRequestsAreBounded(t *testing.T) {
	n := startNode(t)
	c := n.connect(v4)
	var running, most atomic.Int64
	full := make(chan struct{})
	n.commits.set(func() error {
		defer running.Add(-1)
		if now := running.Add(1); now >= maxWorkers && most.Swap(now) == 0 {
			close(full)
		}
		<-full
		return nil
	})
	var frames []byte
	for stream := range 3 * maxWorkers {
		frames = append(frames, c.queryFrame(stream, insert(stream))...)
	}
	must(t, c.send(frames))
	answered := map[int16]bool{}
	for range 3 * maxWorkers {
		answered[c.receive().is(opResult).stream] = true
	}
	equal(t, "streams answered", len(answered), 3*maxWorkers)
	equal(t, "requests at once", most.Load(), maxWorkers)
}

func TestUnreadRepliesAddNoWorkers(t *testing.T) {
	ours, theirs := net.Pipe()
	c := &conn{started: true, workers: 1}
	c.out.socket, c.out.ready = theirs, make([]byte, maxHeldBytes)
	c.helpers.Go(c.out.flush)
	_, err := ours.Read([]byte{0}) // a pipe has no buffer, so the write is now stuck
	must(t, err)
	c.addWorkers(1)
	equal(t, "workers", c.workers, 1)
	must(t, ours.Close())
	c.helpers.Wait()
	equal(t, "clogged once the write has ended", c.out.clogged(), false)
}

func TestWritesShareASyncAndReadsPassIt(t *testing.T) {
	n := startNode(t)
	c := n.connect(v4)
	entered, release := n.syncs.block(t)
	must(t, c.send(c.queryFrame(2, insert(0))))
	<-entered
	const writes = 50
	var frames []byte
	for p := 1; p < writes; p++ {
		frames = append(frames, c.queryFrame(2+p, insert(p))...)
	}
	must(t, c.send(frames))
	// Were a write acknowledged, its reply would be taken here for that of a read.
	for len(c.values(`SELECT p FROM k.t`)) < writes {
	}
	equal(t, "more syncs while the first is under way", len(entered), 0)
	release()
	for range writes {
		equal(t, "a reply", c.receive().is(opResult).int(), resultVoid)
	}
}

func TestPeriodicDoesNotWait(t *testing.T) {
	n := startEmbedded(t)
	n.stop()
	n = startOn(t, n.fs, Config{Periodic: true})
	n.syncs.block(t)
	n.connect(v4).run(insert(1))
}

func TestPanicFailsOneRequest(t *testing.T) {
	n := startNode(t)
	c := n.connect(v4)
	n.commits.set(func() error { panic("a bug") })
	contains(t, c.query(insert(1)).refusal(cqlerr.CodeServer), "a bug")
	n.commits.Store(nil)
	c.run(insert(2))
}

func TestRepliesOutliveTheInput(t *testing.T) {
	n := startNode(t)
	c := n.connect(v4)
	entered, release := n.syncs.block(t)
	must(t, c.send(c.queryFrame(1, insert(1))))
	<-entered
	must(t, c.socket.(*net.TCPConn).CloseWrite())
	release()
	c.receive().is(opResult)
	c.isClosed()
}

// recording is a client that has sent all that it will.
type recording struct {
	net.Conn
	sent    io.Reader
	replies bytes.Buffer
}

func (r *recording) Read(b []byte) (int, error)  { return r.sent.Read(b) }
func (r *recording) Write(b []byte) (int, error) { return r.replies.Write(b) }
func (r *recording) Close() error                { return nil }

func FuzzRequests(f *testing.F) {
	n := startNode(f)
	for _, version := range []byte{v3, v4, v5} {
		c := &client{version: version}
		all := appendInt(appendBytes(appendShort(c.queryBody(`SELECT * FROM k.t WHERE p = ?`, withValues|withPageSize|withPagingState), 1), appendInt(nil, 1)), 2)
		batch := c.parameters(appendShort(appendBytes([]byte{0, 0, 1, 0}, []byte(insert(1))), 0), 0)
		for mode := range byte(3) {
			f.Add(version-v3, mode, slices.Concat(c.frame(1, opBatch, 0, batch), c.frame(2, opQuery, 0, appendBytes(all, []byte{1, 2}))))
			f.Add(version-v3, mode, c.frame(3, opPrepare, flagCompressed, compressors[lz4Name].encode(nil, c.queryBody(insert(1), 0))))
		}
	}
	f.Fuzz(func(t *testing.T, version, mode byte, requests []byte) {
		c, compression := &client{version: v3 + version%3}, []string{"", "lz4", "snappy"}[mode%3]
		sent := c.frame(0, opStartup, 0, startupBody("CQL_VERSION", "3.0.0", "COMPRESSION", compression))
		if c.version == v5 && len(requests) <= maxSegmentBytes {
			requests = segments{compressed: compression != ""}.append(nil, requests, true)
		}
		socket := &recording{sent: bytes.NewReader(append(sent, requests...))}
		n.server.ServeConn(context.Background(), socket)
		if replies := socket.replies.Bytes(); len(replies) < headerBytes || bytes.Contains(replies, []byte("internal error")) {
			t.Fatalf("the replies are %q", replies)
		}
	})
}
