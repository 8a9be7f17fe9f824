// Package stmt is what the kinds of CQL statement have in common with each other and with their callers.
//   - A [Statement] is compiled once, never changes, and may run on many goroutines at once.
//   - Executing never syncs. A [Result] says whether the reply must wait for the store to.
//   - A statement keeps nothing of its [Options] or [Result], so callers reuse both.
package stmt

import (
	"context"
	"slices"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// Statement is a compiled statement. The engine leases the definitions that it was compiled
// against for as long as it executes, and compiles it again once one of them has changed.
type Statement interface {
	Metadata() *Metadata
	// Execute fills an empty result. The engine has checked the number of values.
	Execute(ctx context.Context, options *Options, result *Result) error
}

// Metadata is what a client learns by preparing a statement.
type Metadata struct {
	// Markers describes the bind markers, in order.
	Markers []ColumnSpec
	// PartitionKeyMarkers has, for each column of the partition key, the index of its marker.
	// It is nil unless markers give the whole key.
	PartitionKeyMarkers []int
	// Columns describes the rows that the statement returns. It is nil if it returns none,
	// or if they are known only once it has run, as those of a condition are.
	Columns []ColumnSpec
}

// SetPartitionKeyMarkers takes the index of a marker, or -1, for each column of the partition key.
func (m *Metadata) SetPartitionKeyMarkers(indexes []int) {
	if !slices.Contains(indexes, -1) {
		m.PartitionKeyMarkers = indexes
	}
}

// ColumnSpec describes a bind marker or a column of a result.
type ColumnSpec struct {
	Keyspace, Table, Name string
	Type                  *types.Type
}

// Options are the arguments of one execution.
type Options struct {
	// Caller is whose grants the statement needs.
	Caller auth.Caller
	Values []term.Bound
	// Names is nil, or names each of the values. The engine puts named values in the markers'
	// order before a statement sees them.
	Names []string
	// Timestamp is that of writes with no USING TIMESTAMP, in microseconds. Unless HasTimestamp
	// says that the client chose it, the engine sets it.
	Timestamp    int64
	HasTimestamp bool
	// NowSeconds is the time that TTLs start from and are judged by. Unless HasNowSeconds says that
	// the client chose it, the engine sets it.
	NowSeconds    int64
	HasNowSeconds bool
	// Now is the engine's clock as the execution starts. The engine sets it.
	Now time.Time
	// PageSize is the most rows in a result. Zero or less means no paging.
	PageSize int
	// PagingState is nil, or comes from the result of the page before.
	PagingState []byte
	// SerialConsistency is Any if the client gave none.
	Consistency, SerialConsistency Consistency
}

// Consistency is a consistency level, numbered as in the native protocol.
type Consistency uint16

// The consistency levels.
const (
	Any Consistency = iota
	One
	Two
	Three
	Quorum
	All
	LocalQuorum
	EachQuorum
	Serial
	LocalSerial
	LocalOne
	NodeLocal
)

var consistencyNames = [...]string{
	"ANY", "ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_QUORUM", "EACH_QUORUM", "SERIAL", "LOCAL_SERIAL", "LOCAL_ONE", "NODE_LOCAL",
}

// Valid reports whether c is one of the levels.
func (c Consistency) Valid() bool { return int(c) < len(consistencyNames) }

// IsSerial reports whether c is one of the two levels of lightweight transactions.
func (c Consistency) IsSerial() bool { return c == Serial || c == LocalSerial }

func (c Consistency) String() string {
	if !c.Valid() {
		return "UNKNOWN"
	}
	return consistencyNames[c]
}

// BatchKind is a kind of batch, numbered as in the native protocol.
type BatchKind uint8

// The kinds of batch.
const (
	Logged BatchKind = iota
	Unlogged
	Counter
)

// Schema is the definitions that a statement is compiled against.
type Schema interface {
	// Table returns a table or a view, or the error for the client. A name with no keyspace
	// is looked for in the client's current one.
	Table(name syntax.Name) (*schema.Table, error)
	// Keyspace returns a keyspace, for its user types, or nil.
	Keyspace(name string) *schema.Keyspace
}
