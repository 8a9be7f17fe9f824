package mesh

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/steledb/stele/internal/ring"
)

// nominal is the address that memberlist has for every node. Nothing binds or dials it, since nodes are reached by name.
var nominal = netip.MustParseAddrPort("127.0.0.1:1")

const (
	rejoinPeriod = time.Second
	packetQueue  = 256
)

// gossip is memberlist's way to the other nodes, and takes its verdicts on them.
type gossip struct {
	mesh    *Mesh
	list    *memberlist.Memberlist
	packets chan *memberlist.Packet
	streams chan net.Conn
	// alive has the names that memberlist takes to be so.
	alive sync.Map
}

var _ memberlist.NodeAwareTransport = (*gossip)(nil)

func newGossip(m *Mesh) (*gossip, error) {
	g := &gossip{mesh: m, packets: make(chan *memberlist.Packet, packetQueue), streams: make(chan net.Conn)}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Events, c.RequireNodeNames = m.config.Name, g, g, true
	c.BindAddr, c.BindPort = nominal.Addr().String(), int(nominal.Port())
	c.AdvertiseAddr, c.AdvertisePort = c.BindAddr, c.BindPort
	c.DisableTcpPings, c.EnableCompression = true, false // its packets go by TCP as it is
	c.Logger = slog.NewLogLogger(m.config.Logger.Handler(), slog.LevelDebug)
	var err error
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, err
	}
	return g, nil
}

// rejoin introduces memberlist to each connected node that it does not know, or has given up on.
func (g *gossip) rejoin() {
	for g.mesh.Sleep(rejoinPeriod) {
		for name, l := range *g.mesh.links.Load() {
			if _, alive := g.alive.Load(name); !alive && l.pipe.Load() != nil {
				_, _ = g.list.Join([]string{name + "/" + nominal.String()}) // it is tried again
			}
		}
	}
}

func (g *gossip) NotifyJoin(node *memberlist.Node) {
	g.alive.Store(node.Name, true)
	if l := g.mesh.link(node.Name); l != nil {
		l.failed.Store(false)
	}
}

func (g *gossip) NotifyLeave(node *memberlist.Node) {
	g.alive.Delete(node.Name)
	if l := g.mesh.link(node.Name); l != nil {
		l.failed.Store(true)
	}
}

func (g *gossip) NotifyUpdate(*memberlist.Node) {}

func (g *gossip) takePacket(from net.Addr, body []byte) {
	select {
	case g.packets <- &memberlist.Packet{Buf: body, From: from, Timestamp: time.Now()}:
	default: // as a datagram would be lost
	}
}

func (g *gossip) takeStream(conn net.Conn) {
	select {
	case g.streams <- g.newStream(conn):
	case <-g.mesh.ctx.Done():
	}
}

func (g *gossip) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return nominal.Addr().AsSlice(), int(nominal.Port()), nil
}

func (g *gossip) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	if l := g.mesh.link(to.Name); l != nil {
		if p := l.pipe.Load(); p != nil {
			p.offer(0, packet)
		}
	}
	return time.Now(), nil
}

func (g *gossip) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if g.mesh.link(to.Name) == nil {
		return nil, ring.ErrUnreachable
	}
	ctx, cancel := context.WithTimeout(g.mesh.ctx, timeout)
	defer cancel()
	conn, err := g.mesh.dial(ctx, to.Name, kindStream)
	if err != nil {
		return nil, err
	}
	return g.newStream(conn), nil
}

// stream closes when the mesh does.
type stream struct {
	net.Conn
	release func() bool
}

func (g *gossip) newStream(conn net.Conn) stream {
	return stream{conn, context.AfterFunc(g.mesh.ctx, func() { _ = conn.Close() })}
}

func (s stream) Close() error {
	s.release()
	return s.Conn.Close()
}

var errNameless = errors.New("a node is reached only by its name")

func (g *gossip) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errNameless }
func (g *gossip) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errNameless }
func (g *gossip) PacketCh() <-chan *memberlist.Packet                 { return g.packets }
func (g *gossip) StreamCh() <-chan net.Conn                           { return g.streams }
func (g *gossip) Shutdown() error                                     { return nil }
