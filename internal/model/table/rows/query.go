package rows

import (
	"context"

	"github.com/steledb/stele/internal/model/table/schema"
)

// Source is what a SELECT reads: a [Store], or a [Memory].
type Source interface {
	// Read visits the live rows that q asks for. A row and its bytes last until visit returns.
	//
	// A partition with a live static cell and no live row in the slices is visited once, with
	// [Row.StaticOnly], unless the read resumes inside it.
	Read(ctx context.Context, q *Query, visit func(*Row) (Step, error)) error
}

// Step is what a visitor wants next.
type Step uint8

// The steps.
const (
	NextRow Step = iota
	// NextPartition skips what is left of this partition, without reading it.
	NextPartition
	Stop
)

// Query says which rows to read.
type Query struct {
	Table *schema.Table
	// Partitions are distinct serialized keys, read in the order given.
	Partitions [][]byte
	// Tokens, when set, is read in place of Partitions, in Cassandra's order.
	Tokens *TokenRange
	// Slices are in the table's order and do not overlap, even when Reverse is set.
	// None means no rows: [AllRows] is all of them.
	Slices []Slice
	// Reverse reads each partition from its last row to its first.
	Reverse bool
	// Lookup, when set, lets the read skip rows that do not match it. It may still visit them,
	// so the caller filters as if there were no index. The order of the rows is the same.
	Lookup *Lookup
	// Search, when set, is read in place of the rows of Tokens, in all the [Buckets] that those touch.
	// An ordered index gives its rows in its own order.
	Search *Search
	// After resumes past a row, from its [Row.AppendPosition]. It may come from a client.
	After []byte
	// AfterPartition resumes past that row's whole partition.
	AfterPartition bool
	// Now is in seconds since 1970. It decides what has expired.
	Now int64
	// Examined is for the read to count the stored rows that it comes upon, whether or not it visits them.
	// Matched is for its visitor to count those that it wants, and Stopped means that the visitor ended it.
	Examined, Matched int
	Stopped           bool

	at []byte // the position of the only row to read
}

// TokenRange is Murmur3 tokens from First to Last, both included.
type TokenRange struct{ First, Last int64 }

// Slice is a run of a partition's rows. Start and End are in the table's order, so on a
// descending column Start has the higher value. The zero Slice is all rows.
type Slice struct{ Start, End Bound }

// AllRows is the slices of a whole partition.
var AllRows = []Slice{{}}

// Bound is one end of a [Slice].
type Bound struct {
	// Values are those of the first clustering columns. With none, the end is open.
	Values [][]byte
	// Exclusive leaves out the rows that start with Values.
	Exclusive bool
}

// Lookup asks an index for the rows with a value from Low to High, both included, or for one
// value if they are equal. A nil end is open. Values are not yet folded.
type Lookup struct {
	Index     *schema.Index
	Low, High []byte
	// Key is the map key of an index on entries, whose value is then Low and High.
	Key []byte
}
