package cql

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

func TestMain(m *testing.M) {
	// The driver goes on reconnecting to a stopped server after its session is closed.
	const driver = "github.com/apache/cassandra-gocql-driver/v2."
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction(driver+"(*controlConn).reconnect"), goleak.IgnoreAnyFunction(driver+"(*hostConnPool).connect"))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hook lets a test delay or fail a call to the store.
type hook struct{ atomic.Pointer[func() error] }

func (h *hook) set(f func() error) { h.Store(&f) }

func (h *hook) call() error {
	if f := h.Load(); f != nil {
		return (*f)()
	}
	return nil
}

// block makes calls wait until release is called, and reports each as it starts to.
func (h *hook) block(t *testing.T) (entered <-chan struct{}, release func()) {
	calls, gate := make(chan struct{}, 1000), make(chan struct{})
	h.set(func() error {
		calls <- struct{}{}
		<-gate
		return nil
	})
	release = sync.OnceFunc(func() {
		h.Store(nil)
		close(gate)
	})
	t.Cleanup(release)
	return calls, release
}

// hookedStore has no hook on the commits that keep a node in its cluster.
type hookedStore struct {
	kv.Store
	commits, syncs hook
}

func (s *hookedStore) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if len(batch.Writes) == 0 || batch.Writes[0].Key.Space != cluster.Space {
		if err := s.commits.call(); err != nil {
			return 0, err
		}
	}
	return s.Store.Commit(ctx, batch)
}

func (s *hookedStore) Sync(ctx context.Context) error {
	if err := s.syncs.call(); err != nil {
		return err
	}
	return s.Store.Sync(ctx)
}

// node is a server on a loopback port. It is alone on a file system that can lose what was not synced,
// or else a member of a cluster.
type node struct {
	hookedStore
	t      testing.TB
	fs     *vfs.MemFS
	member *clustertest.Node
	server *Server
	addr   string
	stop   func()
}

// startNode returns a node with the table k.t.
func startNode(t testing.TB) *node {
	if vitesstest.Wanted() {
		return join(t, storetest.Shared(t)(), "127.0.0.1").withTable()
	}
	return startEmbedded(t)
}

// startEmbedded is [startNode] for tests of what only the embedded store does.
func startEmbedded(t testing.TB) *node {
	return startOn(t, vfs.NewCrashableMem(), Config{}).withTable()
}

func (n *node) withTable() *node {
	n.connect(v4).run(
		`CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}`,
		`CREATE TABLE k.t (p int, c int, v text, PRIMARY KEY (p, c))`)
	return n
}

func startOn(t testing.TB, fs *vfs.MemFS, config Config) *node {
	store, err := pebblekv.Open(pebblekv.Options{Dir: "data", FS: fs})
	must(t, err)
	n := &node{hookedStore: hookedStore{Store: store}, t: t, fs: fs}
	n.serve(&n.hookedStore, config, func() { must(t, store.Close()) })
	return n
}

// join starts a member that gives itself out as being on a host. It listens on 127.0.0.1 all the same.
func join(t testing.TB, store kv.Store, host string) *node {
	n := &node{hookedStore: hookedStore{Store: store}, t: t}
	n.member = clustertest.Join(t, &n.hookedStore)
	n.serve(n.member.Node, Config{}, n.member.Leave)
	address := netip.AddrPortFrom(netip.MustParseAddr(host), n.server.engine.Address().Port())
	n.server.engine.SetAddress(address)
	n.member.Advertise(map[string]string{table.Protocol: address.String()})
	return n
}

// restarted returns another node on the data of one that has stopped.
func (n *node) restarted() *node {
	if n.member != nil {
		return join(n.t, n.Store, "127.0.0.1")
	}
	return startOn(n.t, n.fs, Config{})
}

func (n *node) serve(store kv.Store, config Config, closeStore func()) {
	t := n.t
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	n.addr = listener.Addr().String()
	engine, err := table.Open(context.Background(), store, table.Options{})
	must(t, err)
	engine.SetAddress(listener.Addr().(*net.TCPAddr).AddrPort())
	n.server = NewServer(engine, config)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serving.Go(func() { n.server.ServeConn(ctx, socket) })
		}
	})
	n.stop = sync.OnceFunc(func() {
		cancel()
		must(t, listener.Close())
		serving.Wait()
		n.server.Close()
		n.commits.Store(nil)
		n.syncs.Store(nil)
		must(t, engine.Check(context.Background())) // so every test looks for indexes and views that differ from their tables
		engine.Close()
		closeStore()
	})
	t.Cleanup(n.stop)
}

// session connects the Go driver to the keyspace k.
func (n *node) session(version int, compressor gocql.Compressor) *gocql.Session {
	config := gocql.NewCluster(n.addr)
	config.ProtoVersion, config.Compressor, config.Keyspace = version, compressor, "k"
	config.Timeout, config.ConnectTimeout = time.Minute, time.Minute
	session, err := config.CreateSession()
	must(n.t, err)
	n.t.Cleanup(session.Close)
	return session
}

// client writes frames by hand.
type client struct {
	t       testing.TB
	socket  net.Conn
	in      input
	version byte
}

// dial returns a client that has not sent STARTUP.
func (n *node) dial(version byte) *client {
	socket, err := net.Dial("tcp", n.addr)
	must(n.t, err)
	n.t.Cleanup(func() { _ = socket.Close() })
	return &client{t: n.t, socket: socket, in: input{socket: socket}, version: version}
}

func startupBody(options ...string) []byte {
	b := appendShort(nil, len(options)/2)
	for _, s := range options {
		b = appendString(b, s)
	}
	return b
}

func (n *node) connect(version byte, options ...string) *client {
	c := n.dial(version)
	c.call(opStartup, startupBody(append(options, "CQL_VERSION", "3.0.0")...)).is(opReady)
	if version >= v5 {
		c.in.useSegments(&segments{compressed: len(options) > 0})
	}
	return c
}

func (c *client) frame(stream int, op opcode, flags byte, body []byte) []byte {
	return appendBytes([]byte{c.version, flags, byte(stream >> 8), byte(stream), byte(op)}, body)
}

func (c *client) send(frames []byte) error {
	if c.in.segments != nil {
		frames = c.in.segments.appendFrames(nil, frames)
	}
	_, err := c.socket.Write(frames)
	return err
}

// parameters ends a QUERY or an EXECUTE.
func (c *client) parameters(b []byte, flags int) []byte {
	if b = appendShort(b, int(stmt.Quorum)); c.version >= v5 {
		return appendInt(b, flags)
	}
	return append(b, byte(flags))
}

func (c *client) queryBody(text string, flags int) []byte {
	return c.parameters(appendBytes(nil, []byte(text)), flags)
}

func (c *client) queryFrame(stream int, text string) []byte {
	return c.frame(stream, opQuery, 0, c.queryBody(text, 0))
}

// reply is a frame from the server. Its err is set if there was none.
type reply struct {
	t testing.TB
	header
	decoder
}

func (c *client) receive() *reply {
	for {
		if b := c.in.frames.rest(); len(b) >= headerBytes {
			if h := parseHeader(b); int64(len(b)) >= headerBytes+h.length {
				c.in.frames.used += headerBytes + int(h.length)
				return &reply{c.t, h, decoder{rest: append([]byte{}, b[headerBytes:][:h.length]...)}}
			}
		}
		if err := c.in.fill(); err != nil {
			return &reply{t: c.t, decoder: decoder{err: err}}
		}
	}
}

func (c *client) exchange(frame []byte) *reply {
	if err := c.send(frame); err != nil {
		return &reply{t: c.t, decoder: decoder{err: err}}
	}
	return c.receive()
}

func (c *client) call(op opcode, body []byte) *reply { return c.exchange(c.frame(1, op, 0, body)) }
func (c *client) query(text string) *reply           { return c.exchange(c.queryFrame(1, text)) }

func (c *client) run(statements ...string) {
	c.t.Helper()
	for _, text := range statements {
		c.query(text).is(opResult)
	}
}

func (r *reply) is(op opcode) *reply {
	r.t.Helper()
	if r.err != nil || r.op != op {
		r.t.Fatalf("want opcode %d, got %+v with %q, %v", op, r.header, r.rest, r.err)
	}
	return r
}

// refusal returns the message of an error, and leaves its details to be read.
func (r *reply) refusal(code cqlerr.Code) string {
	r.t.Helper()
	got, message := r.is(opError).int(), r.string()
	if cqlerr.Code(got) != code {
		r.t.Fatalf("want error %#x, got %#x: %s", code, got, message)
	}
	return message
}

// values returns the cells of a result, each as text of its bytes.
func (c *client) values(text string) (values []string) {
	c.t.Helper()
	r := c.query(text).is(opResult)
	_, _, columns, _, _ := r.int(), r.int(), r.int(), r.string(), r.string()
	for range columns {
		_, _ = r.string(), r.short()
	}
	for range columns * r.int() {
		values = append(values, string(r.bytes()))
	}
	must(c.t, r.err)
	return values
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
