package rows

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/schema"
)

// Definitions is what background work needs of the catalog. A name is never a view's.
type Definitions interface {
	// Lease returns a table's current definition and the function that ends the lease,
	// or nil if there is no such table.
	Lease(keyspace, name string) (table *schema.Table, release func())
	// SetState publishes a new state for the table's index or view that has this space, if there
	// still is one.
	SetState(ctx context.Context, keyspace, name string, space kv.Space, state schema.State) error
	// AwaitOlder waits until no earlier definition of the table is leased.
	AwaitOlder(ctx context.Context, keyspace, name string) error
}

// Config is what a [Store] works with.
type Config struct {
	KV          kv.Store
	Definitions Definitions
	// Now is the clock, by default the machine's.
	Now func() time.Time
	Log *slog.Logger
}

// Store reads and writes the rows of all tables. It is safe for concurrent use.
type Store struct{}

// Open starts a store, and the background work that finishes large deletes and gives back space.
func Open(config Config) *Store { return &Store{} }

// Close stops the background work. It leaves the kv store open.
func (s *Store) Close() {}

// Read implements [Source]. The caller holds a lease on the definition of the table, or of its base.
func (s *Store) Read(ctx context.Context, q *Query, visit func(*Row) (Step, error)) error {
	return errors.ErrUnsupported
}

// Write commits w, and reports whether its condition held. The commit is not synced.
func (s *Store) Write(ctx context.Context, w *Write) (applied bool, err error) {
	return false, errors.ErrUnsupported
}

// Build takes a table's unfinished indexes and views to [schema.Readable]. Call it, holding no lease,
// after publishing one as [schema.DeleteOnly], and at the start for each table that has one unfinished.
// It goes on from where an earlier call stopped, and follows the table through a TRUNCATE.
func (s *Store) Build(ctx context.Context, keyspace, name string) error { return errors.ErrUnsupported }

// ScheduleSweep adds to the commit of a schema change a note to look through the table for space
// to give back. A dropped column and a shorter gc_grace_seconds need it.
func (s *Store) ScheduleSweep(batch *kv.Batch, table *schema.Table) {}

// Check verifies a table's stored rows, and that its readable indexes and views agree with them.
func (s *Store) Check(ctx context.Context, table *schema.Table) error { return errors.ErrUnsupported }

// Guard reads for the condition of a [Write].
type Guard struct{}

// Row returns a row with its partition's static cells. If clustering is nil in a table that has
// clustering columns, or the row is not live, it returns what [Row.StaticOnly] describes, or nil
// if no static cell is live either. The row lasts until the write returns.
func (g *Guard) Row(table *schema.Table, partition []byte, clustering [][]byte) (*Row, error) {
	return nil, errors.ErrUnsupported
}

// Memory is a [Source] whose rows are given to it, for tables that are computed.
type Memory struct{}

// NewMemory returns an empty table. It has no static columns.
func NewMemory(table *schema.Table) *Memory { return &Memory{} }

// Add adds a row, in any order. It has a value for each column, by [schema.Column.Ordinal].
func (m *Memory) Add(values [][]byte) {}

// Read implements [Source].
func (m *Memory) Read(ctx context.Context, q *Query, visit func(*Row) (Step, error)) error {
	return errors.ErrUnsupported
}

// Row is a live row, as it is at the time of its read.
type Row struct {
	// Partition is the serialized key, and Token its Murmur3 token.
	Partition []byte
	Token     int64
	// PartitionKey and Clustering have a value for each such column.
	PartitionKey, Clustering [][]byte
	// First marks the first row that a read visits in a partition, unless it resumed inside it.
	First bool
	// StaticOnly marks a partition's static cells with no row: clustering and regular columns are null.
	StaticOnly bool
}

// Value returns the value of any column of the table, or nil for null.
func (r *Row) Value(column *schema.Column) []byte { return nil }

// Cells returns the live cells of a static or regular column: at most one, unless it is a column of several.
func (r *Row) Cells(column *schema.Column) []Cell { return nil }

// AppendPosition appends the row's place, for [Query.After].
func (r *Row) AppendPosition(dst []byte) []byte { return dst }

// Cell is a column's value, or one element or field of it.
type Cell struct {
	// Path is a map's key, a set's element, or the index of a user type's field in two bytes.
	Path  []byte
	Value []byte
	// Timestamp is in microseconds.
	Timestamp int64
	// Expires is in seconds since 1970, or 0 if the cell has no TTL.
	Expires int64
}
