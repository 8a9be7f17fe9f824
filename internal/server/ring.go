package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/ring/mesh"
	"github.com/steledb/stele/internal/ring/ringstore"
)

// ringPort names the port between nodes. It is open exactly when there is a ring, whatever --only says.
const ringPort = "ring"

const (
	// settlePatience is how long a start waits for its share, which in a small ring arrives well within that.
	settlePatience = 3 * time.Second
	// foundPatience is how long a new folder waits for a ring that has a member of its name, since it may be a wiped one.
	foundPatience = 750 * time.Millisecond
	startPause    = 50 * time.Millisecond
	maxSiteBytes  = 64
)

func (c Config) validateRing() error {
	advertised, err := netip.ParseAddr(c.Advertise)
	switch {
	case !c.Ring && (len(c.Join) > 0 || c.Site != ""):
		return errors.New("--join and --site describe a member of a ring: add --ring")
	case !c.Ring:
		return nil
	case c.Store != "":
		return errors.New("--ring keeps its copies in each node's own folder, so it cannot be used with --store")
	case c.MemcachedLimitBytes > 0:
		return errors.New("--memcached-limit cannot be used with --ring, which evicts nothing")
	case len(c.Site) > maxSiteBytes || strings.ContainsFunc(c.Site, func(r rune) bool { return !strconv.IsPrint(r) }):
		return fmt.Errorf("--site takes a name of at most %d bytes of text", maxSiteBytes)
	case c.RingSecret == "" && (c.isExposed() || err == nil && !advertised.IsLoopback()):
		return errors.New("beyond loopback, --ring needs a secret that all of its nodes share: set STELE_RING_SECRET or --ring-secret")
	}
	return nil
}

// checkWhole refuses a store that has only a member's share of a ring. Served alone it would miss objects, and would
// drop tombstones that the ring still needs.
func checkWhole(ctx context.Context, store kv.Reader) error {
	name, isMember, err := ringstore.IsMember(ctx, store)
	if isMember {
		return fmt.Errorf("the folder is that of the ring member %s, and only `stele serve --ring` can use it until it has left", name)
	}
	return err
}

// listenForRing takes the port that the folder's node had before, if any free one will do.
func (s *Server) listenForRing(before string, isMember bool) (net.Listener, error) {
	number, named := s.config.Ports[ringPort]
	port := strconv.Itoa(number)
	if !named {
		port = strconv.Itoa(ringstore.DefaultPort)
	} else if number == 0 && isMember {
		_, port, _ = net.SplitHostPort(before)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.config.Host, port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the ring (%w): choose its port with --port ring=N", err)
	}
	return listener, nil
}

// openRing puts Riak's and memcached's data on a ring. Its work ends soon after serving does.
func (s *Server) openRing(ctx, serving context.Context) error {
	c := s.config
	before, wasMember, err := ringstore.IsMember(ctx, s.store)
	if err != nil {
		return err
	}
	listener, err := s.listenForRing(before, wasMember)
	if err != nil {
		return err
	}
	name := net.JoinHostPort(c.Advertise, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	log := c.Logger.With("protocol", ringPort)
	network, err := mesh.New(mesh.Config{Name: name, Listener: listener, Secret: c.RingSecret, Logger: log, Now: c.Now})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	s.onClose(network.Close)
	context.AfterFunc(serving, func() { time.AfterFunc(stopGrace, network.Stop) }) // or a client's request could hold the stop up
	store, err := ringstore.Open(network.Context(), ringstore.Config{
		Store: s.store, Objects: s.objects, Users: s.users, Usage: s.usage,
		Ring: ring.Config{Name: name, Site: c.Site, Clock: network, Transport: network, Rand: rand.Uint64, Logger: log, Periodic: c.Periodic},
	})
	if err != nil {
		return err
	}
	node := store.Node()
	s.ring, s.riak = store, store
	s.users.Replicate(node.Spread)
	if err := network.Serve(node.Handle); err != nil {
		return err
	}
	store.Start()
	if err := cmp.Or(s.joinRing(ctx, network, before == ""), node.Spread()); err != nil {
		return err
	} else if !node.IsMember() {
		return ring.ErrShutOut
	} else if c.RingSecret == "" && s.users.Required() {
		log.Warn("any program on this machine can use the ring's port with no login: set STELE_RING_SECRET")
	} else if s.users.Exposed && s.users.Len() == 0 {
		log.Warn("no client can log in until a member has users: stop one, and run `stele user add NAME --admin --data DIR`")
	}
	moved, err := ringstore.Items{Store: store}.TakeOver(ctx, s.items)
	if moved > 0 && err == nil {
		log.Info("moved memcached's items into the ring", "items", moved)
	}
	s.ringEndpoint = Endpoint{ringPort, listener.Addr().String(), name}
	return err
}

// joinRing tries the seeds, unless the folder already belongs to a ring of several.
func (s *Server) joinRing(ctx context.Context, network *mesh.Mesh, isNew bool) error {
	node, seeds := s.ring.Node(), slices.Clone(s.config.Join)
	if !node.Alone() {
		return nil
	}
	for i, seed := range seeds {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			seeds[i] = net.JoinHostPort(strings.Trim(seed, "[]"), strconv.Itoa(ringstore.DefaultPort))
		}
	}
	network.Seek(seeds)
	defer network.Seek(nil)
	if err := node.Join(ctx, seeds...); err != nil {
		return err
	}
	await := func(patience time.Duration, done func() bool) {
		for deadline := time.Now().Add(patience); !done() && ctx.Err() == nil && time.Now().Before(deadline); {
			network.Sleep(startPause)
		}
	}
	await(foundPatience, func() bool { return !isNew || !node.Alone() })
	await(settlePatience, func() bool { return node.Status(false).Settled })
	return nil
}
