package ring

// Bugs are the faults that a test can plant.
var Bugs = map[string]bug{
	"acknowledge a copy before it is synced":      bugNoSync,
	"keep one writer across restarts":             bugSameWriter,
	"reap a tombstone without asking":             bugHastyReap,
	"drop a stand-in's copy without sending it":   bugHastyHandoff,
	"complete a move before the data has arrived": bugHastyMove,
	"never compare trees":                         bugNoRepair,
}

// Plant gives a node the fault of a name, if there is one.
func (n *Node) Plant(name string) { n.bug = Bugs[name] }

// Header returns the start of a request that the node takes to be from a member with its view.
func (n *Node) Header(kind byte) []byte { return n.request(n.view.Load(), op(kind), 0) }

// JoinOne asks one seed, once.
func (n *Node) JoinOne(seed string) error { return n.joinOne(seed) }
