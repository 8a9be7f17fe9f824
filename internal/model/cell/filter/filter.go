// Package filter has HBase's filters and comparators, and the language that names them.
//   - A filter has state, and serves one read. For each row the reader calls Reset, Row, Cell for
//     the cells in order, and then Retains and Accept if [NeedsWholeRow] and any cell was kept.
//   - A filter's verdict says how far the reader may seek, so that it need not read what would be dropped.
//   - Filters that count see the same cells as HBase's, so their place in a list matters.
//   - A filter keeps the bytes that it was made from, and none that it is shown.
package filter

import (
	"errors"
	"fmt"
	"slices"
)

// ErrInvalid marks a filter that cannot be parsed or made.
var ErrInvalid = errors.New("incorrect filter")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Cell is one version of a column.
type Cell struct {
	Family, Qualifier, Value []byte
	Timestamp                int64
	// FamilyNumber and ColumnNumber change whenever the reader enters another family or column.
	FamilyNumber, ColumnNumber uint64
}

// Reach is how far a reader may go on from a cell. A greater one goes further.
type Reach uint8

// The reaches. ToColumn and ToRow go with [Verdict.To].
const (
	NextCell Reach = iota
	NextColumn
	ToColumn
	NextFamily
	// ToRow leads to the first row from To on, or in reverse to the last row before To.
	ToRow
)

// Strip says what takes the place of a value that is kept.
type Strip uint8

// The ways to strip a value.
const (
	KeepValue Strip = iota
	EmptyValue
	// ValueLength is the value's length, in four big-endian bytes.
	ValueLength
)

// Verdict is what a filter makes of a cell.
type Verdict struct {
	Keep  bool
	Reach Reach
	Strip Strip
	To    []byte
}

var keep = Verdict{Keep: true}

// isPlain reports whether the cell is kept and nothing is passed over, which is what SKIP and WHILE ask.
func (v Verdict) isPlain() bool { return v.Keep && v.Reach == NextCell }

// Filter chooses rows and cells.
type Filter interface {
	// Reset forgets the row before.
	Reset()
	// Row reports whether a row's cells are worth a look.
	Row(key []byte, reverse bool) bool
	Cell(c *Cell) Verdict
	// Retains reports whether a cell that was kept stays, now that its whole row has been seen.
	Retains(c *Cell) bool
	// Accept reports whether the row is returned.
	Accept() bool
	// Done reports that nothing more can pass.
	Done() bool
}

// passAll gives a filter the methods in which it has no say.
type passAll struct{}

func (passAll) Reset()                {}
func (passAll) Row([]byte, bool) bool { return true }
func (passAll) Cell(*Cell) Verdict    { return keep }
func (passAll) Retains(*Cell) bool    { return true }
func (passAll) Accept() bool          { return true }
func (passAll) Done() bool            { return false }

// NeedsWholeRow reports whether a row's fate is open until all of it has been read.
func NeedsWholeRow(f Filter) bool {
	switch f := f.(type) {
	case *all:
		return slices.ContainsFunc(f.members, NeedsWholeRow)
	case *anyOf:
		return slices.ContainsFunc(f.members, NeedsWholeRow)
	case *page, *skip, *while, *singleColumn, *dependent:
		return true
	}
	return false
}

// seeks reports whether a filter may send the reader ahead. Such a one does not count cells.
func seeks(f Filter) bool {
	switch f.(type) {
	case *rowRanges, *columnRanges:
		return true
	}
	return false
}
