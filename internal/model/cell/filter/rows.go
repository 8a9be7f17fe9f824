package filter

import (
	"bytes"
	"math/rand/v2"
)

type rowRanges struct {
	passAll
	set rangeSet
	// within is about the present row. ahead is where the next range begins, if that row is in a gap.
	within, done bool
	ahead        []byte
}

// RowRanges passes the rows in any of the ranges, and seeks over the gaps.
func RowRanges(ranges ...Range) Filter { return &rowRanges{set: newRangeSet(ranges)} }

func (f *rowRanges) Reset()       { f.within, f.ahead = false, nil }
func (f *rowRanges) Accept() bool { return f.within }
func (f *rowRanges) Done() bool   { return f.done }

func (f *rowRanges) Row(key []byte, reverse bool) bool {
	var at int
	switch at, f.within = f.set.find(key); {
	case f.within:
	case reverse && at > 0:
		f.ahead = f.set[at-1].End
	case !reverse && at < len(f.set):
		f.ahead = f.set[at].Start
	default:
		f.done = true
	}
	return !f.done
}

func (f *rowRanges) Cell(*Cell) Verdict {
	if f.ahead != nil {
		return Verdict{Reach: ToRow, To: f.ahead}
	}
	return wholeRow(f.within)
}

func wholeRow(passes bool) Verdict {
	if passes {
		return keep
	}
	return Verdict{Reach: NextFamily}
}

type rowTest struct {
	passAll
	test   Test
	failed bool
}

// Row passes the rows whose keys pass a test.
func Row(test Test) Filter { return &rowTest{test: test} }

// RandomRow passes each row by chance.
func RandomRow(chance float64) Filter {
	return Row(Test{Equal, matching(func([]byte) bool { return rand.Float64() < chance })})
}

func (f *rowTest) Reset()             { f.failed = false }
func (f *rowTest) Cell(*Cell) Verdict { return wholeRow(!f.failed) }
func (f *rowTest) Accept() bool       { return !f.failed }

func (f *rowTest) Row(key []byte, _ bool) bool {
	f.failed = !f.test.passes(key)
	return !f.failed
}

type inclusiveStop struct {
	passAll
	last []byte
	done bool
}

// InclusiveStop ends a read after a row.
func InclusiveStop(last []byte) Filter { return &inclusiveStop{last: last} }

func (f *inclusiveStop) Cell(*Cell) Verdict { return wholeRow(!f.done) }
func (f *inclusiveStop) Done() bool         { return f.done }

func (f *inclusiveStop) Row(key []byte, reverse bool) bool {
	order := bytes.Compare(key, f.last)
	f.done = f.done || order != 0 && order < 0 == reverse
	return !f.done
}

type page struct {
	passAll
	left int64
}

// Page ends a read after so many rows.
func Page(rows int64) Filter { return &page{left: rows} }

func (f *page) Row([]byte, bool) bool { return !f.Done() }
func (f *page) Done() bool            { return f.left <= 0 }

func (f *page) Accept() bool {
	f.left--
	return f.left >= 0
}

// Column names a column.
type Column struct{ Family, Qualifier []byte }

func (n *Column) holds(c *Cell) bool {
	return bytes.Equal(c.Qualifier, n.Qualifier) && bytes.Equal(c.Family, n.Family)
}

// ColumnTest is a condition on one column of a row.
type ColumnTest struct {
	Column
	Test Test
	// DropIfMissing fails a row that lacks the column. AnyVersion lets an older version pass it.
	DropIfMissing, AnyVersion bool
	// Exclude leaves the column itself out of the row.
	Exclude bool
}

type singleColumn struct {
	passAll
	ColumnTest
	found, passed bool
}

// SingleColumnValue passes the rows that meet a condition.
func SingleColumnValue(condition ColumnTest) Filter { return &singleColumn{ColumnTest: condition} }

func (f *singleColumn) Reset()               { f.found, f.passed = false, false }
func (f *singleColumn) Retains(c *Cell) bool { return !f.Exclude || !f.holds(c) }
func (f *singleColumn) Accept() bool         { return f.passed || !f.found && !f.DropIfMissing }

func (f *singleColumn) Cell(c *Cell) Verdict {
	if !f.passed && (!f.found || f.AnyVersion) && f.holds(c) {
		f.found, f.passed = true, f.Test.passes(c.Value)
	}
	return wholeRow(f.passed || !f.found || f.AnyVersion)
}

type dependent struct {
	passAll
	ColumnTest
	stamps map[int64]bool
}

// Dependent passes the cells that share a timestamp with a version of a column that passes a test.
func Dependent(column Column, test Test, exclude bool) Filter {
	return &dependent{ColumnTest: ColumnTest{Column: column, Test: test, Exclude: exclude}, stamps: map[int64]bool{}}
}

func (f *dependent) Reset()               { clear(f.stamps) }
func (f *dependent) Retains(c *Cell) bool { return f.stamps[c.Timestamp] }

func (f *dependent) Cell(c *Cell) Verdict {
	if !f.holds(c) {
		return keep
	}
	if !f.Test.passes(c.Value) {
		return Verdict{}
	}
	f.stamps[c.Timestamp] = true
	return Verdict{Keep: !f.Exclude}
}
