package source

import (
	"context"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
)

// Op is a test of a column. Only IsNull is true of NULL.
type Op uint8

// The tests. Their values are never NULL, and are of the column's kind.
const (
	// In has one or more values, sorted and all different.
	In Op = iota
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	IsNull
	NotNull
	// Like has a pattern as a string, in which a backslash escapes the next character.
	Like
)

// CutPattern returns the fixed text that starts a pattern of [Like], and the pattern from its first wildcard on.
func CutPattern(pattern string) (prefix, rest string) {
	var fixed []byte
	for i := 0; i < len(pattern); i++ {
		if c := pattern[i]; c == '%' || c == '_' {
			return string(fixed), pattern[i:]
		} else if c == '\\' && i+1 < len(pattern) {
			i++
		}
		fixed = append(fixed, pattern[i])
	}
	return string(fixed), ""
}

// Filter is a test of a column, which is given by its place in the [Definition].
type Filter struct {
	Column int
	Op     Op
	Values []Value
}

// Match asks a FullText index for the rows that have any of some terms, as package text makes them.
// The engine then scores each row, and drops those that do not answer the whole search.
type Match struct {
	Index string
	Terms []string
}

// Order sorts by a column.
type Order struct {
	Column     int
	Descending bool
}

// Request is the rows that a query needs from one table.
type Request struct {
	// Caller may read the table. A source whose table is made of others checks those.
	Caller auth.Caller
	// Columns are the places in the [Definition] of the columns that each row is to have, in that order.
	Columns []int
	// Filters must all hold.
	Filters []Filter
	Match   *Match
	Order   []Order
	// Limit, unless it is 0, is how many rows the query will read if the scan meets the filters and the order exactly.
	Limit int64
	// Parts is how many goroutines could read at once. The source may split the scan into a few times as many.
	Parts int
}

// Scan is a way to answer a [Request].
type Scan struct {
	// Index is the name of the index that narrows or orders the scan, if one does.
	Index string
	// Exact is empty, or says of each filter whether every row passes it.
	Exact []bool
	// Ordered says that the parts, read one after another, give the rows in the order asked for.
	Ordered bool
	// Parts together give each row once.
	Parts []Part
}

// Part yields rows until yield returns false. Yield may keep the values, but not the row that holds them.
// It reads the store only through from, which is a [*kv.Joint] if the rows may be changed or a transaction is open.
// Parts may run at the same time, except on a Joint.
type Part func(ctx context.Context, from kv.Reader, yield func(Row) bool) error
