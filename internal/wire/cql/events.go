package cql

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/stmt"
)

// The kinds of event.
const (
	schemaEvent   = "SCHEMA_CHANGE"
	topologyEvent = "TOPOLOGY_CHANGE"
	statusEvent   = "STATUS_CHANGE"
)

var eventKinds = []string{schemaEvent, topologyEvent, statusEvent}

// listener is a connection's wish for one kind of event.
type listener struct {
	out  *output
	kind string
}

func (r *request) register() error {
	d := &r.decoder
	var wanted []string
	d.each(func() {
		if kind := strings.ToUpper(d.string()); !slices.Contains(eventKinds, kind) {
			d.fail("Invalid value '%s' for Type", kind)
		} else if !slices.Contains(wanted, kind) {
			wanted = append(wanted, kind)
		}
	})
	if d.err != nil {
		return d.err
	}
	for _, kind := range wanted {
		r.server.listeners.Store(listener{&r.out, kind}, *r.caller.Load())
	}
	return nil
}

func (s *Server) unregister(out *output) {
	for _, kind := range eventKinds {
		s.listeners.Delete(listener{out, kind})
	}
}

func (s *Server) announce(kind string, details []byte, mayKnow func(auth.Caller) bool) {
	body := append(appendString(nil, kind), details...)
	for key, caller := range s.listeners.Range {
		if l := key.(listener); l.kind == kind && mayKnow(caller.(auth.Caller)) {
			l.out.event(body)
		}
	}
}

func (s *Server) announceChange(change stmt.Change) {
	s.announce(schemaEvent, appendChange(nil, change), func(caller auth.Caller) bool {
		if change.Target == stmt.TableTarget {
			return caller.Allows(auth.Read, auth.Name{Database: auth.Keyspace(change.Keyspace), Table: change.Name})
		}
		return caller.AllowsSome(auth.Read, auth.Keyspace(change.Keyspace))
	})
}

func (s *Server) announceNode(kind, change string, node netip.AddrPort) {
	host := node.Addr().AsSlice()
	s.announce(kind, appendInt(append(append(appendString(nil, change), byte(len(host))), host...), int(node.Port())), auth.Caller.Admitted)
}

// watchPeers tells of the nodes that come and go. They hold no data, so one that is down has left.
func (s *Server) watchPeers(known []netip.AddrPort, stale <-chan struct{}) {
	for {
		select {
		case <-stale:
		case <-s.closed:
			return
		}
		before := known
		known, stale = s.engine.Peers()
		for _, node := range before {
			if !slices.Contains(known, node) {
				s.announceNode(statusEvent, "DOWN", node)
				s.announceNode(topologyEvent, "REMOVED_NODE", node)
			}
		}
		for _, node := range known {
			if !slices.Contains(before, node) {
				s.announceNode(topologyEvent, "NEW_NODE", node)
				s.announceNode(statusEvent, "UP", node)
			}
		}
	}
}
