package mongo

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
)

// disk is what a node keeps its data on: a file system that can lose what was not synced, or a store
// that it shares.
type disk struct {
	fs      *vfs.MemFS
	connect func() kv.Store
}

// promptFeed has every finished commit when it is read, so that a transcript need not wait for one.
type promptFeed struct{ kv.Store }

func (s promptFeed) Changes(ctx context.Context, from kv.Position, maxBytes int) ([]kv.Change, kv.Position, error) {
	if _, err := s.Head(ctx); err != nil {
		return nil, nil, err
	}
	return s.Store.Changes(ctx, from, maxBytes)
}

func newDisk(t testing.TB) disk {
	if vitesstest.Wanted() {
		connect := storetest.Shared(t)
		return disk{connect: func() kv.Store { return promptFeed{connect()} }}
	}
	return disk{fs: vfs.NewCrashableMem()}
}

func (d disk) open(t testing.TB) (store kv.Store, closeStore func()) {
	if d.fs == nil {
		member := clustertest.Join(t, d.connect())
		return member.Node, member.Leave
	}
	store, err := pebblekv.Open(pebblekv.Options{Dir: "data", FS: d.fs})
	must(t, err)
	return store, func() { must(t, store.Close()) }
}

// afterCrash returns what a loss of power would leave. A shared store loses nothing.
func (d disk) afterCrash(loss vfs.CrashCloneCfg) disk {
	if d.fs != nil {
		d.fs = d.fs.CrashClone(loss)
	}
	return d
}

// node is a server.
type node struct {
	t      testing.TB
	disk   disk
	config Config
	engine *document.Engine
	server *Server
	// skew is added to the engine's clock.
	skew atomic.Int64

	ctx   context.Context
	conns sync.WaitGroup
	stop  func()
}

func startNode(t testing.TB) *node { return startOn(t, newDisk(t), Config{}) }

func startOn(t testing.TB, d disk, config Config) *node {
	t.Helper()
	config.Address = "127.0.0.1:27017"
	n := &node{t: t, disk: d, config: config}
	store, closeStore := d.open(t)
	var err error
	n.engine, err = document.Open(context.Background(), store, document.Options{
		TempDir: t.TempDir(), Now: func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())) },
	})
	must(t, err)
	n.server = NewServer(n.engine, config)
	ctx, cancel := context.WithCancel(context.Background())
	n.ctx = ctx
	n.stop = sync.OnceFunc(func() {
		cancel()
		n.conns.Wait()
		n.checkData()
		n.server.Close()
		n.engine.Close()
		closeStore()
	})
	t.Cleanup(n.stop)
	return n
}

// checkData makes every test a search for indexes that differ from their documents.
func (n *node) checkData() {
	for _, db := range n.engine.Databases() {
		for _, info := range n.engine.Collections(db) {
			if info.Get("type").Text() == "view" {
				continue
			}
			ns := document.Namespace{DB: db, Collection: info.Get("name").Text()}
			if report, err := n.engine.NewOp(context.Background()).Check(ns); err != nil || len(report.Problems) > 0 {
				n.t.Errorf("%s is damaged: %v %+v", ns, err, report)
			}
		}
	}
}

// crash returns a server on what a loss of power would leave, and stops this one.
func (n *node) crash() *node {
	left := n.disk.afterCrash(vfs.CrashCloneCfg{})
	n.stop()
	return startOn(n.t, left, n.config)
}

// client speaks OP_MSG, to the database "test" unless a command says otherwise.
type client struct {
	t    testing.TB
	conn net.Conn
	db   string
}

func (n *node) connect() *client {
	ours, theirs := net.Pipe()
	n.conns.Go(func() { n.server.ServeConn(n.ctx, theirs) })
	n.t.Cleanup(func() { _ = ours.Close() })
	return &client{t: n.t, conn: ours, db: "test"}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frame(opCode uint32, parts ...[]byte) []byte {
	b := make([]byte, headerBytes)
	for _, part := range parts {
		b = append(b, part...)
	}
	binary.LittleEndian.PutUint32(b, uint32(len(b)))
	binary.LittleEndian.PutUint32(b[4:], 7)
	binary.LittleEndian.PutUint32(b[12:], opCode)
	return b
}

func le(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }

func (c *client) message(flags uint32, command bson.Doc) []byte {
	if command.Get("$db").IsMissing() {
		command = join(command, bson.D("$db", c.db))
	}
	return frame(opMsg, le(flags), []byte{0}, command)
}

func join(docs ...bson.Doc) bson.Doc {
	b := bson.NewBuilder(nil)
	for _, d := range docs {
		b.AddAll(d)
	}
	return b.Doc()
}

func (c *client) receive() ([]byte, error) {
	b := make([]byte, 4)
	if _, err := io.ReadFull(c.conn, b); err != nil {
		return nil, err
	}
	b = append(b, make([]byte, le32(b)-4)...)
	_, err := io.ReadFull(c.conn, b[4:])
	return b, err
}

func (c *client) exchange(message []byte) (bson.Doc, error) {
	if _, err := c.conn.Write(message); err != nil {
		return nil, err
	}
	b, err := c.receive()
	if err != nil {
		return nil, err
	}
	return bson.Validate(b[headerBytes+5:])
}

func (c *client) try(command bson.Doc) (bson.Doc, error) { return c.exchange(c.message(0, command)) }

func (c *client) send(command bson.Doc) bson.Doc {
	c.t.Helper()
	reply, err := c.try(command)
	must(c.t, err)
	return reply
}

func parse(format string, args ...any) bson.Doc { return bson.MustJSON(fmt.Sprintf(format, args...)) }

// run sends a command that must succeed in full.
func (c *client) run(format string, args ...any) bson.Doc {
	c.t.Helper()
	reply := c.send(parse(format, args...))
	if !succeeded(reply) {
		c.t.Fatalf("%s: %s", fmt.Sprintf(format, args...), reply)
	}
	return reply
}

func succeeded(reply bson.Doc) bool {
	return reply.Get("ok").Truthy() && reply.Get("writeErrors").IsMissing()
}

// expect sends a command whose reply must hold want.
func (c *client) expect(want, format string, args ...any) bson.Doc {
	c.t.Helper()
	reply := c.send(parse(format, args...))
	if !holds(bson.Document(reply), bson.Document(bson.MustJSON(want))) {
		c.t.Fatalf("%s\n got %s\nwant %s", fmt.Sprintf(format, args...), reply, want)
	}
	return reply
}

// holds reports whether got has each field of want, at any depth. Arrays must have the same
// length, and the string "absent" stands for a field that must not be there.
func holds(got, want bson.Value) bool {
	if bson.Identical(want, bson.String("absent")) {
		return got.IsMissing()
	}
	if !want.IsContainer() {
		return bson.Compare(got, want, nil) == 0
	}
	if got.Type != want.Type || want.Type == bson.TypeArray && got.Doc().Len() != want.Doc().Len() {
		return false
	}
	for name, v := range want.Doc().All() {
		if !holds(got.Doc().Get(name), v) {
			return false
		}
	}
	return true
}

// drain returns all the documents of the cursor in a reply.
func (c *client) drain(reply bson.Doc) []bson.Value {
	c.t.Helper()
	docs := reply.Lookup("cursor.firstBatch").Doc().Values()
	for id := reply.Lookup("cursor.id"); id.Int() != 0; id = reply.Lookup("cursor.id") {
		ns := document.ParseNamespace(reply.Lookup("cursor.ns").Text())
		reply = c.send(bson.D("getMore", id, "collection", ns.Collection, "$db", ns.DB))
		docs = append(docs, reply.Lookup("cursor.nextBatch").Doc().Values()...)
	}
	if !succeeded(reply) {
		c.t.Fatal(reply)
	}
	return docs
}

// lsid returns the field that names session number n, for use in a command's JSON.
func lsid(n int) string {
	return fmt.Sprintf(`"lsid": {"id": {"$uuid": "00000000-0000-4000-8000-%012d"}}`, n)
}

// eventually waits for something that another goroutine is about to do.
func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
