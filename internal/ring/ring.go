// Package ring replicates mergeable values over nodes that stay writable when they are cut off from one another.
//   - A node reaches the world only through its [Config]: a clock, randomness, a transport and a replica. It holds no
//     lock while it waits for any of them but [Host.Save] and [Host.Adopt], so a simulation can run it on one thread.
//   - Each node that a write counts has synced it.
//   - While members move, a quorum must hold both among a key's owners before the move and among those after it.
//   - A copy is dropped only once every owner has synced it, and all of them agree on who the owners are.
//   - A tombstone is dropped only once every member has twice vouched that it holds nothing older, with time between
//     for every message to arrive.
//   - A node takes a new writer at each start, since it cannot know that its folder has lost nothing.
//   - The records and messages are described in docs/format/ring.md.
package ring

import (
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// Clock is time, and all the ways in which a node waits.
type Clock interface {
	Now() time.Time
	Go(task func())
	// Sleep returns false once the node is stopping.
	Sleep(d time.Duration) bool
	// NewInbox returns an inbox that can hold so many replies.
	NewInbox(size int) Inbox
}

// Inbox queues replies for one task. Put never waits.
type Inbox interface {
	Put(Reply)
	Take() Reply
}

// Reply is what came of a request.
type Reply struct {
	From string
	Body []byte
	Err  error
}

// Transport carries requests to other nodes' [Node.Handle].
type Transport interface {
	// Send does not wait, and puts one reply into the inbox within a bounded time, which is long if patient is set.
	// The request arrives at most once, and within a small part of [Config.Grace].
	Send(to string, request []byte, patient bool, inbox Inbox)
	// Up reports whether a node seems reachable. It may be wrong.
	Up(name string) bool
	// Track names the other members, whenever they change.
	Track(names []string)
}

// Replica is one node's copies. States form a lattice, in which equal states have equal bytes, and no bytes are the
// least. A key's token is [kv.TokenOf] it. Only Sync syncs.
type Replica interface {
	Read(key []byte) (state []byte, err error)
	// Apply makes a client's write, and returns the new state, and a result for the client.
	Apply(writer uint64, key, write []byte) (state, result []byte, err error)
	Merge(key, state []byte) (merged []byte, err error)
	// Forget removes all trace of a key that has the given state.
	Forget(key, state []byte) error
	// Scan yields a range in the order of tokens and then keys. It starts after a key of the first token, if one is given.
	Scan(first, last kv.Token, after []byte) iter.Seq2[Copy, error]
	// Tombstones yields the keys that were deleted before a time.
	Tombstones(before time.Time) iter.Seq2[[]byte, error]
	Sync() error

	// Join merges two states, and Deleted reports whether one is a tombstone. Neither touches the store.
	Join(a, b []byte) ([]byte, error)
	Deleted(state []byte) bool
	// Copies returns a key's n_val. Whoever changes that must call [Node.Recount].
	Copies(key []byte) int
}

// Copy is a replica's state of a key.
type Copy struct {
	Token      kv.Token
	Key, State []byte
}

// Host is what a node needs of the server around it.
type Host interface {
	// Save makes the node's record durable, for [Config.Saved] at the next start.
	Save(record []byte) error
	// AppendRecords appends what every node is to know, such as users. Nodes that know the same append the same bytes.
	AppendRecords(dst []byte) []byte
	// Adopt durably takes those of another node's records that win over this one's.
	Adopt(records []byte) error
	// Answer serves [Node.Cover] and [Node.Ask]. The ranges are those that a coverage query wants of this node.
	Answer(question []byte, within []Range) ([]byte, error)
}

// Range is the tokens from First to Last, both included.
type Range struct{ First, Last kv.Token }

// Config configures a [Node].
type Config struct {
	// Name is how the transport reaches this node.
	Name, Site string
	// Saved is the last that [Host.Save] was given, if anything.
	Saved     []byte
	Clock     Clock
	Transport Transport
	Replica   Replica
	Host      Host
	// Rand must be safe for concurrent use.
	Rand   func() uint64
	Logger *slog.Logger
	// Errors keep their identity when they cross from one node to another. All nodes must list the same.
	Errors []error
	// Periodic counts a client's write before it is synced.
	Periodic bool

	// The rest have defaults, and all nodes must agree on the bits.
	PartitionBits, LeafBits int
	// Tick is how often background work looks for something to do.
	Tick time.Duration
	// RepairPeriod is how often a node compares its trees with those of one other.
	RepairPeriod time.Duration
	// Grace is the time between the two checks of a tombstone.
	Grace time.Duration
}

// Needs is what a request asks of the replicas. Each number is capped at the members that there are.
type Needs struct {
	N, R, PR, W, PW                 int
	NotFoundOK, BasicQuorum, Sloppy bool
	// Lenient makes do with one node, once all that can be reached have answered. LenientRead does so only for reads.
	Lenient, LenientRead bool
	// ReadFirst merges a read into the replica that is to apply a write.
	ReadFirst bool
	// Ordered sends a write to the key's first reachable owner, so that one node applies them all.
	Ordered bool
	// Repeatable lets another node apply a write that may already have been applied.
	Repeatable bool
}

// QuorumError means that too few nodes answered. A write may still have reached some.
type QuorumError struct {
	// Name is r, pr, w or pw.
	Name      string
	Need, Got int
}

func (e *QuorumError) Error() string {
	return fmt.Sprintf("%s=%d is unsatisfied: %d replicas answered", e.Name, e.Need, e.Got)
}

var (
	// ErrUnreachable is how a [Transport] says that a request was never sent.
	ErrUnreachable = errors.New("the node cannot be reached")
	// ErrNoReply is how it says that one may have arrived.
	ErrNoReply = errors.New("the node did not answer")
	// ErrGone means that this node has left its ring, or was removed.
	ErrGone = errors.New("this node is no longer a member of the ring")
	// ErrShutOut is why a node that was removed cannot start.
	ErrShutOut = fmt.Errorf("%w, and its copies could bring deleted keys back: start it on an empty folder", ErrGone)
	// ErrRefused wraps the reason why the members cannot change as was asked.
	ErrRefused = errors.New("the ring cannot do that")

	errStranger  = errors.New("the nodes are not members of one ring")
	errUnsettled = errors.New("the nodes do not yet agree on the ring")
	errBehind    = errors.New("the node has yet to catch up")
)
