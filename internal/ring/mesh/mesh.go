// Package mesh connects a ring's nodes, and gives them the real time.
//   - A node is named by the address at which the others reach it, and everything goes over TCP to that one port.
//   - A node keeps one connection to each other. Its requests are pipelined, and whatever is ready shares a write.
//   - A connection that falls silent is reset, so that nothing in it arrives much later. So is one whose node has paused.
//   - memberlist's gossip says which nodes have failed. It runs over the same connections, and binds no port.
//   - With a secret, both ends prove that they know it, and all is encrypted. Without one, only loopback is used.
package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/intake"
	"github.com/steledb/stele/internal/ring"
)

const redialPause = 250 * time.Millisecond

const (
	// maxServedBytes bounds the requests that a node works on, so that a disk which stalls does not take its memory too.
	maxServedBytes = 256 << 20
	// taskBytes is about what a request takes besides its body.
	taskBytes = 16 << 10
)

// Config configures a [Mesh].
type Config struct {
	Name string
	// Listener becomes the mesh's.
	Listener net.Listener
	Secret   string
	Logger   *slog.Logger
	Now      func() time.Time
}

// Mesh is a [ring.Transport] and a [ring.Clock].
type Mesh struct {
	clock
	config Config
	tls    *tls.Config // nil without a secret
	stop   context.CancelFunc
	handle func(request []byte) []byte
	gossip *gossip
	// serving is closed once handle and gossip are set.
	serving chan struct{}
	// served is the size of the requests that handle has.
	served atomic.Int64

	changing       sync.Mutex
	members, seeds []string
	links          atomic.Pointer[map[string]*link]
}

// New returns a mesh that makes no connection until [Mesh.Serve].
func New(config Config) (m *Mesh, err error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	m = &Mesh{config: config, serving: make(chan struct{})}
	if len(config.Name) > maxNameBytes {
		return nil, fmt.Errorf("a node's address has at most %d bytes", maxNameBytes)
	} else if config.Secret != "" {
		if m.tls, err = secure(config.Secret); err != nil {
			return nil, err
		}
	}
	m.now, m.tasks = config.Now, make(chan func())
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.links.Store(&map[string]*link{})
	return m, nil
}

// Context ends when the mesh closes.
func (m *Mesh) Context() context.Context { return m.ctx }

// Serve starts to connect, and to pass other nodes' requests to handle.
func (m *Mesh) Serve(handle func(request []byte) []byte) (err error) {
	if m.gossip, err = newGossip(m); err != nil {
		return err
	}
	m.handle = handle
	close(m.serving)
	m.running.Go(m.accept)
	m.running.Go(m.gossip.rejoin)
	return nil
}

// Stop fails every request, now and from now on, and stops the clock.
func (m *Mesh) Stop() {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.stop()
}

// Close stops the mesh, and waits for all that its clock has started.
func (m *Mesh) Close() {
	m.Stop()
	_ = m.config.Listener.Close() // there is nothing to lose
	if m.gossip != nil {
		_ = m.gossip.list.Shutdown() // it never fails
	}
	m.running.Wait()
}

func (m *Mesh) accept() {
	intake.Accept(m.ctx, m.config.Listener, m.config.Logger, func(conn net.Conn) { m.running.Go(func() { m.serveConn(conn) }) })
}

func (m *Mesh) serveConn(socket net.Conn) {
	conn, kind, from, err := m.welcome(socket)
	switch {
	case err != nil:
		m.config.Logger.Debug("refused a connection to the ring's port", "from", socket.RemoteAddr(), "error", err)
		_ = socket.Close()
	case kind == kindStream:
		m.gossip.takeStream(conn)
	default:
		if l := m.link(from); l != nil {
			l.wake.Raise()
		}
		p := newPipe()
		p.awake.Store(new(time.Now()))
		_ = p.run(m.ctx, conn, func(id uint64, body []byte) { // the node that dialled says what became of it
			if id != 0 {
				m.serve(p, id, body)
			} else {
				m.gossip.takePacket(socket.RemoteAddr(), body)
			}
		})
	}
}

func (m *Mesh) serve(p *pipe, id uint64, request []byte) {
	if m.served.Load() >= maxServedBytes {
		p.post(id, nil)
		return
	}
	size := int64(len(request)) + taskBytes
	m.served.Add(size)
	m.Go(func() {
		reply := m.answer(request)
		m.served.Add(-size)
		p.post(id, reply)
	})
}

// answer keeps back what a node says as it stops, which may be only that its work was cancelled.
func (m *Mesh) answer(request []byte) []byte {
	if reply := m.handle(request); m.ctx.Err() == nil {
		return reply
	}
	return nil
}

func (m *Mesh) link(name string) *link { return (*m.links.Load())[name] }

// Track implements [ring.Transport].
func (m *Mesh) Track(names []string) { m.relink(&m.members, names) }

// Seek names the nodes that are to be reached though they are no members, as those to join are.
func (m *Mesh) Seek(names []string) { m.relink(&m.seeds, names) }

func (m *Mesh) relink(list *[]string, names []string) {
	m.changing.Lock()
	defer m.changing.Unlock()
	if *list = names; m.ctx.Err() != nil {
		return
	}
	names = slices.Concat(m.members, m.seeds)
	links := maps.Clone(*m.links.Load())
	for name, l := range links {
		if !slices.Contains(names, name) {
			l.stop()
			delete(links, name)
		}
	}
	for _, name := range names {
		if links[name] == nil {
			links[name] = m.newLink(name)
		}
	}
	m.links.Store(&links)
}

// Up implements [ring.Transport].
func (m *Mesh) Up(name string) bool {
	l := m.link(name)
	return l != nil && l.pipe.Load() != nil && !l.failed.Load()
}

// Send implements [ring.Transport].
func (m *Mesh) Send(to string, request []byte, patient bool, inbox ring.Inbox) {
	err := ring.ErrUnreachable
	if l := m.link(to); l != nil {
		err = l.send(request, patient, inbox)
	}
	if err != nil {
		inbox.Put(ring.Reply{From: to, Err: err})
	}
}
