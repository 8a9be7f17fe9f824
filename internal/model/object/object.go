// Package object is Riak's data model: buckets of objects with causal histories, and convergent data types.
//   - All that is known of a key is one [State]. States form a lattice under [Merge], which needs no
//     bucket properties and refuses nothing.
//   - [Store] is what protocols, MapReduce and SQL call. [Engine] is a Store by itself, and also one
//     replica of a ring, through the methods of replica.go.
//   - A state and its index entries change in one commit.
//   - A replica that has no record of a key writes it as a new actor. So it may forget a key at any time, and
//     never claims to have seen a write that it has forgotten.
//   - The stored records are described in docs/format/objects.md.
package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// DefaultType is the bucket type that always exists.
const DefaultType = "default"

// The limits of a client's write. A merge may pass them, and the next write must then come back within them.
const (
	// MaxObjectBytes bounds a key's siblings and index entries together.
	MaxObjectBytes = 16 << 20
	MaxSiblings    = 100
	// MaxNameBytes bounds a type, a bucket, a key, an index's name and a term.
	MaxNameBytes = 4096
	// MaxActors bounds the entries of a causal context.
	MaxActors = 2048
	// MaxDepth bounds the nesting of maps.
	MaxDepth = 32
)

// The ways in which a request fails, beside the store's. Each is wrapped with its cause.
var (
	ErrInvalid         = errors.New("invalid request")
	ErrBadContext      = errors.New("the causal context is not one that this server gave out")
	ErrNoType          = errors.New("no such bucket type is active")
	ErrBadQuorum       = errors.New("a quorum is larger than n_val")
	ErrTooLarge        = errors.New("the object is too large")
	ErrTooManySiblings = errors.New("the object has too many siblings")
	// ErrExists, ErrNotFound and ErrModified are how the conditions of a [Write] fail.
	ErrExists   = errors.New("the object exists")
	ErrNotFound = errors.New("the object does not exist")
	ErrModified = errors.New("the object has been modified")
	// ErrNotPresent means that an update with no context removes something that is not there.
	ErrNotPresent = errors.New("not present")
	// ErrScript means that a function of a MapReduce job failed, or was stopped.
	ErrScript = errors.New("a function of the job failed")

	errDamaged = errors.New("the record of a Riak object is damaged, or was written by a newer Stele")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// QuorumError means that too few replicas answered. A write may still have reached some.
type QuorumError struct {
	// Name is r, pr, w, dw or pw.
	Name      string
	Need, Got int
}

func (e *QuorumError) Error() string {
	return fmt.Sprintf("%s=%d is unsatisfied: %d replicas answered", e.Name, e.Need, e.Got)
}

// Bucket names a bucket. Its parts may hold any bytes.
type Bucket struct{ Type, Name string }

// ID names an object.
type ID struct {
	Bucket
	Key string
}

func (b Bucket) append(dst []byte) []byte {
	return keyenc.AppendString(keyenc.AppendString(dst, b.Type), b.Name)
}

// Bytes returns the form of id that is stored and hashed.
func (id ID) Bytes() []byte {
	return append(id.append(make([]byte, 0, len(id.Type)+len(id.Name)+len(id.Key)+4)), id.Key...)
}

// Token says where the object lives. It is [kv.TokenOf] its [ID.Bytes].
func (id ID) Token() kv.Token { return kv.TokenOf(id.Bytes()) }

// ParseID decodes what [ID.Bytes] returned.
func ParseID(b []byte) (ID, error) {
	d := decode(b)
	id := ID{Bucket{string(d.ordered()), string(d.ordered())}, string(d.Unread())}
	if d.Failed() {
		return ID{}, errDamaged
	}
	return id, nil
}

func (id ID) String() string { return fmt.Sprintf("%q/%q/%q", id.Type, id.Name, id.Key) }

func checkName(what, name string) error {
	if name == "" || len(name) > MaxNameBytes {
		return invalid("a %s must have 1 to %d bytes", what, MaxNameBytes)
	}
	return nil
}

// Check refuses an ID with a part that is empty or too long.
func (id ID) Check() error {
	if err := checkName("bucket", id.Name); err != nil {
		return err
	}
	return checkName("key", id.Key)
}

// Store is the objects as a client sees them: those of one [Engine], or of a whole ring.
type Store interface {
	// Get returns the merged state of the replicas that answered. That of an unknown key is the zero State.
	Get(ctx context.Context, id ID, quorums Quorums) (State, error)
	// Write puts, deletes or updates, and returns the new state once it is as durable as was asked.
	// It keeps none of the write's bytes.
	Write(ctx context.Context, id ID, write *Write, quorums Quorums) (State, error)
	// Query returns the first Limit matches, in order, each once. It lists keys too.
	Query(ctx context.Context, query Query) ([]Match, error)
	// Buckets returns the first limit buckets of a type that hold an object and sort after a name.
	Buckets(ctx context.Context, bucketType, after string, limit int) ([]string, error)
	// Map runs a phase once for each input, where it lies, and returns the outputs in the inputs' order.
	Map(ctx context.Context, task MapTask) ([]MapOutput, error)

	// Props returns the properties of a bucket, or of its type if it has no name.
	Props(ctx context.Context, bucket Bucket) (*Props, error)
	// Definitions returns every type, and every bucket whose properties were ever set, in order.
	Definitions() []Definition
	// Define changes a type or a bucket, and returns its new definition once every reachable node has it.
	Define(ctx context.Context, change Change) (Definition, error)

	// Preflist returns the replicas of an object.
	Preflist(ctx context.Context, id ID) ([]Placement, error)
	// Status describes this node and its ring.
	Status() Status
}

// Placement is one replica of an object.
type Placement struct {
	Partition int64
	// Node is a name as [Status] has it.
	Node    string
	Primary bool
}

// Status is what a [Store] adds to /stats.
type Status struct {
	// Node and Members are names such as riak@127.0.0.1. Connected is the other members that can be reached.
	Node               string
	Members, Connected []string
	Partitions         int
	// Counters are reported under their own names.
	Counters map[string]int64
}

// MapTask is one map or link phase, and some of its inputs.
type MapTask struct {
	// Phase means something only to a [Mapper].
	Phase  []byte
	Inputs []MapInput
}

// MapInput is an object to map.
type MapInput struct {
	ID ID
	// KeyData is JSON, or empty.
	KeyData []byte
}

// MapOutput is what a phase made of one input.
type MapOutput struct {
	// Found is false if the replica had no such object, so that another may be asked.
	Found bool
	// Results are JSON values.
	Results [][]byte
}

// Mapper runs a task on the objects that read returns.
type Mapper func(ctx context.Context, task MapTask, read func(ID) (Object, error)) ([]MapOutput, error)
