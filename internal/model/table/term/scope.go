package term

import (
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// Scope is what compiling the terms of one statement needs, and what it learns of their markers.
type Scope struct {
	// Keyspace and Table name the statement's table. A batch changes them, and PartitionKey, as it goes.
	Keyspace, Table string
	// PartitionKey has the types that token() takes.
	PartitionKey []*types.Type
	// UserType returns a user type of Keyspace, or nil. It may itself be nil if there are none.
	UserType func(name string) *types.Type
	// Markers describes the markers compiled so far, by their index.
	Markers []Marker
}

// Marker describes a bind marker. It converts to a stmt.ColumnSpec.
type Marker struct {
	Keyspace, Table, Name string
	Type                  *types.Type
}

// Selection compiles the parts of a select list that read the row. This package does all the rest: literals,
// hints, casts, arithmetic, calls, the inference of their types, and the names of their columns.
type Selection interface {
	// Leaf compiles a *syntax.Column, *Field, *Element, *Slice or *CellInfo, and names it as a column of the
	// result. It is called once for each such node. It may call CompileSelector and Compile for the node's parts.
	Leaf(e syntax.Expr) (t Term, name string, err error)
	// Aggregate returns the term that gives the result of fn over the values of arg, which is nil for count(*).
	Aggregate(fn *Aggregate, arg Term) (Term, error)
}

// Aggregate is count, min, max, sum or avg, for one type of argument.
type Aggregate struct {
	Name    string
	Returns *types.Type
	// New returns the state for one group.
	New func() Accumulator
}

// Accumulator is the state of an Aggregate.
type Accumulator interface {
	// Add takes one row's value, which may be null, and keeps no reference to it. For count(*) it is ignored.
	Add(v []byte) error
	Result() ([]byte, error)
}
