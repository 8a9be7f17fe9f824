// Package ringstore keeps Riak's objects and memcached's items on a ring.
//   - Each node's replica is its [object.Engine]. An item is an object of the reserved type, which no Riak client reaches.
//   - Bucket properties, users and flushes lie whole on every node, and the later of two changes wins.
//   - The records are described in docs/format/ring.md.
package ringstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/usage"
)

// DefaultPort is that of the traffic between nodes.
const DefaultPort = 7946

// Config configures a [Store].
type Config struct {
	// Ring is completed with the replica, the host, the saved record and the errors.
	Ring  ring.Config
	Store kv.Store
	// Objects must be a replica.
	Objects *object.Engine
	// Users may be nil.
	Users *auth.Users
	// Usage, if set, is told of memcached's sampled requests.
	Usage *usage.Recorder
	// Sync, if set, stands for the store's where the ring may wait.
	Sync func(context.Context) error
}

// Store is the [object.Store] of a whole ring. It is safe for concurrent use.
type Store struct {
	config Config
	// ctx ends the work that other nodes have asked for.
	ctx     context.Context
	node    *ring.Node
	objects *object.Engine

	// defining is held to change definitions or flushes.
	defining  sync.Mutex
	flushes   atomic.Pointer[flushes]
	reclaimed atomic.Int64
}

var _ object.Store = (*Store)(nil)

// knownErrors is part of the protocol between nodes: add to its end.
var knownErrors = []error{
	object.ErrInvalid, object.ErrBadContext, object.ErrNoType, object.ErrBadQuorum, object.ErrTooLarge, object.ErrTooManySiblings,
	object.ErrExists, object.ErrNotFound, object.ErrModified, object.ErrNotPresent, object.ErrScript, kv.ErrNoSpace, kv.ErrDamaged,
	context.DeadlineExceeded,
}

var (
	nodeKey  = kv.Key{Space: catalog.RingSpace, Bytes: []byte("node")}
	flushKey = kv.Key{Space: catalog.RingSpace, Bytes: []byte("flush")}
)

// IsMember reports whether a store is that of a ring's member, and so has only part of the ring's data.
func IsMember(ctx context.Context, from kv.Reader) (name string, isMember bool, err error) {
	record, err := from.Get(ctx, nodeKey)
	if err != nil || !record.Exists() {
		return "", false, err
	}
	return ring.Describe(record.Value)
}

// Open returns a store whose node is yet to be started. Ctx lasts as long as the store.
func Open(ctx context.Context, config Config) (*Store, error) {
	config.Ring.Logger = cmp.Or(config.Ring.Logger, slog.New(slog.DiscardHandler))
	if config.Sync == nil {
		config.Sync = config.Store.Sync
	}
	s := &Store{config: config, ctx: ctx, objects: config.Objects}
	stored, err := config.Store.MultiGet(ctx, []kv.Key{nodeKey, flushKey}, nil)
	if err != nil {
		return nil, err
	}
	f, err := parseFlushes(stored[1].Value)
	if err != nil {
		return nil, err
	}
	s.flushes.Store(&f)
	c := config.Ring
	c.Saved, c.Replica, c.Host, c.Errors = stored[0].Value, replica{s}, host{s}, knownErrors
	s.node, err = ring.New(c)
	return s, err
}

// Node returns this member of the ring, or nil if there is no store.
func (s *Store) Node() *ring.Node {
	if s == nil {
		return nil
	}
	return s.node
}

// Start begins the background work, which ends when the ring's clock stops.
func (s *Store) Start() {
	s.node.Start()
	s.config.Ring.Clock.Go(Items{s}.sweepWhenDue)
}

func (s *Store) save(key kv.Key, value []byte) error {
	var batch kv.Batch
	batch.Set(key, value)
	if _, err := s.config.Store.Commit(s.ctx, &batch); err != nil {
		return err
	}
	return s.config.Store.Sync(s.ctx)
}

// forClient turns the ring's errors into those that the protocols know.
func forClient(err error) error {
	if q, ok := errors.AsType[*ring.QuorumError](err); ok {
		return &object.QuorumError{Name: q.Name, Need: q.Need, Got: q.Got}
	} else if errors.Is(err, ring.ErrGone) {
		return fmt.Errorf("%w: %w", &object.QuorumError{Name: "r", Need: 1}, err)
	}
	return err
}

func checkType(bucketType string) error {
	if bucketType == object.ReservedType {
		return fmt.Errorf("%w: %q", object.ErrNoType, bucketType)
	}
	return nil
}

func (s *Store) needs(ctx context.Context, id object.ID, quorums object.Quorums) (ring.Needs, error) {
	n, err := s.objects.Needs(ctx, id, quorums)
	return ring.Needs{
		N: n.N, R: n.R, PR: n.PR, W: n.W, PW: n.PW, NotFoundOK: n.NotFoundOK, BasicQuorum: n.BasicQuorum, Sloppy: n.Sloppy,
		// A delete reads first, so with w=1 alone it would otherwise still need a majority.
		LenientRead: quorums.W != 0 && quorums.R == 0 && n.PR == 0 && n.W < n.R,
	}, cmp.Or(checkType(id.Type), err, ctx.Err())
}

// Get implements [object.Store].
func (s *Store) Get(ctx context.Context, id object.ID, quorums object.Quorums) (object.State, error) {
	needs, err := s.needs(ctx, id, quorums)
	if err != nil {
		return object.State{}, err
	}
	key := id.Bytes()
	s.objects.SampleRead(id)
	return s.within(ctx, func() ([]byte, error) { return s.node.Get(key, needs) })
}

// within runs a request, and gives it up at the client's deadline if there is one. It then goes on unwatched.
func (s *Store) within(ctx context.Context, request func() ([]byte, error)) (object.State, error) {
	var reply ring.Reply
	if _, limited := ctx.Deadline(); limited {
		done := make(chan ring.Reply, 1)
		s.config.Ring.Clock.Go(func() {
			var reply ring.Reply
			defer func() { done <- reply }()
			defer keepPanic(&reply.Err)
			reply.Body, reply.Err = request()
		})
		select {
		case reply = <-done:
		case <-ctx.Done():
			reply.Err = ctx.Err()
		}
	} else {
		reply.Body, reply.Err = request()
	}
	if reply.Err != nil {
		return object.State{}, forClient(reply.Err)
	}
	return object.ParseState(reply.Body)
}

// keepPanic is deferred by work that has left its client's goroutine, so that a bug fails only that request.
func keepPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: panic: %v\n%s", kv.ErrUnknownOutcome, cause, debug.Stack())
	}
}

// Write implements [object.Store]. Every node that it counts has synced, so dw can only raise w.
func (s *Store) Write(ctx context.Context, id object.ID, write *object.Write, quorums object.Quorums) (object.State, error) {
	needs, err := s.needs(ctx, id, quorums)
	if err != nil {
		return object.State{}, err
	}
	needs.ReadFirst, needs.Ordered = write.NeedsRead(), write.IfAbsent || write.IfUnchanged
	key, encoded := id.Bytes(), write.Bytes()
	return s.within(ctx, func() ([]byte, error) {
		state, _, err := s.node.Write(key, encoded, needs)
		return state, err
	})
}

// Props implements [object.Store].
func (s *Store) Props(ctx context.Context, bucket object.Bucket) (*object.Props, error) {
	if err := checkType(bucket.Type); err != nil {
		return nil, err
	}
	return s.objects.Props(ctx, bucket)
}

// Definitions implements [object.Store].
func (s *Store) Definitions() []object.Definition { return s.objects.Definitions() }

// Define implements [object.Store].
func (s *Store) Define(ctx context.Context, change object.Change) (made object.Definition, err error) {
	err = s.redefine([]object.Bucket{change.Bucket}, func() (err error) {
		made, err = s.objects.Define(ctx, change)
		return err
	})
	if err != nil {
		return made, err
	}
	return made, s.node.Spread()
}

// redefine runs a change to the definitions of some buckets or types, and has the trees built anew if an n_val changes.
func (s *Store) redefine(buckets []object.Bucket, change func() error) error {
	s.defining.Lock()
	defer s.defining.Unlock()
	before := make([]int, len(buckets))
	for i, bucket := range buckets {
		before[i] = s.copies(bucket)
	}
	err := change()
	for i, bucket := range buckets {
		if s.copies(bucket) != before[i] {
			s.node.Recount()
			break
		}
	}
	return err
}

const usualCopies = 3

// copies returns a bucket's n_val. A type that this node has not yet heard of has the usual one.
func (s *Store) copies(bucket object.Bucket) int {
	if props, err := s.objects.Props(s.ctx, bucket); err == nil {
		return props.NVal
	}
	return usualCopies
}

// Preflist implements [object.Store].
func (s *Store) Preflist(ctx context.Context, id object.ID) (list []object.Placement, _ error) {
	needs, err := s.needs(ctx, id, object.Quorums{})
	if err != nil {
		return nil, err
	}
	for _, p := range s.node.Preflist(id.Bytes(), needs.N) {
		list = append(list, object.Placement{Partition: int64(p.Partition), Node: riakName(p.Name), Primary: p.Owner})
	}
	return list, nil
}

// riakName names a member as Riak would, with its port only if that has been moved.
func riakName(member string) string {
	if host, port, _ := net.SplitHostPort(member); port == strconv.Itoa(DefaultPort) {
		member = host
	}
	return "riak@" + member
}

// Status implements [object.Store].
func (s *Store) Status() object.Status {
	ours, counts := s.node.Status(false), s.node.Counts()
	status := object.Status{Node: riakName(ours.Node), Members: []string{}, Partitions: ours.Partitions, Counters: map[string]int64{
		"hints_waiting": int64(s.node.Work().Hints), "handoffs_total": counts.HandedOff, "tombstones_reaped_total": counts.Reaped,
		"read_repairs_total": counts.ReadRepairs, "aae_repairs_total": counts.TreeRepairs,
	}}
	for _, m := range ours.Members {
		if status.Members = append(status.Members, riakName(m.Name)); m.Up && m.Name != ours.Node {
			status.Connected = append(status.Connected, riakName(m.Name))
		}
	}
	return status
}
