package table

import (
	"net/netip"
	"slices"
)

// Protocol is the name under which a node advertises its [Engine.Address] to the others.
const Protocol = "cql"

// Shared reports whether other nodes may use the store.
func (e *Engine) Shared() bool { return e.node != nil }

// Peers returns where clients reach the other live nodes, in order, and a channel that is closed when
// that may have changed. A node that starts again before its old lease has run out counts once.
func (e *Engine) Peers() (peers []netip.AddrPort, stale <-chan struct{}) {
	members, stale := e.node.Peers()
	for _, member := range members {
		if address, err := netip.ParseAddrPort(member.Addresses[Protocol]); err == nil && address != e.Address() {
			peers = append(peers, address)
		}
	}
	slices.SortFunc(peers, netip.AddrPort.Compare)
	return slices.Compact(peers), stale
}
