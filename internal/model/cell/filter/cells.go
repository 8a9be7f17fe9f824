package filter

import "slices"

// eachCell is a filter with no state.
type eachCell struct {
	passAll
	judge func(*Cell) Verdict
}

func (f *eachCell) Cell(c *Cell) Verdict { return f.judge(c) }

func judging(judge func(*Cell) Verdict) Filter { return &eachCell{judge: judge} }

// KeyOnly passes every cell, with an empty value or with the value's length.
func KeyOnly(length bool) Filter {
	verdict := Verdict{Keep: true, Strip: EmptyValue}
	if length {
		verdict.Strip = ValueLength
	}
	return judging(func(*Cell) Verdict { return verdict })
}

// Family passes the families whose names pass a test.
func Family(test Test) Filter {
	return judging(func(c *Cell) Verdict { return wholeRow(test.passes(c.Family)) })
}

// Qualifier passes the columns whose qualifiers pass a test.
func Qualifier(test Test) Filter {
	return judging(func(c *Cell) Verdict { return Verdict{Keep: test.passes(c.Qualifier)} })
}

// Value passes the cells whose values pass a test.
func Value(test Test) Filter {
	return judging(func(c *Cell) Verdict { return Verdict{Keep: test.passes(c.Value)} })
}

// Timestamps passes the cells that have one of the timestamps.
func Timestamps(stamps []int64) Filter {
	stamps = slices.Sorted(slices.Values(stamps))
	return judging(func(c *Cell) Verdict {
		at, found := slices.BinarySearch(stamps, c.Timestamp)
		if !found && at == 0 {
			return Verdict{Reach: NextColumn}
		}
		return Verdict{Keep: found}
	})
}

type columnRanges struct {
	passAll
	set rangeSet
}

// ColumnRanges passes the columns whose qualifiers are in any of the ranges, and seeks over the gaps.
func ColumnRanges(ranges ...Range) Filter { return &columnRanges{set: newRangeSet(ranges)} }

// ColumnPrefixes passes the columns whose qualifiers have one of the prefixes, or all if there is none.
func ColumnPrefixes(prefixes ...[]byte) Filter {
	ranges := make([]Range, max(1, len(prefixes)))
	for i, prefix := range prefixes {
		ranges[i] = Prefixed(prefix)
	}
	return ColumnRanges(ranges...)
}

func (f *columnRanges) Cell(c *Cell) Verdict {
	at, within := f.set.find(c.Qualifier)
	if within || at == len(f.set) {
		return wholeRow(within)
	}
	return Verdict{Reach: ToColumn, To: f.set[at].Start}
}

type columnValue struct {
	passAll
	column Column
	test   Test
	found  bool
}

// ColumnValue passes those versions of one column that pass a test, and no other cell.
func ColumnValue(column Column, test Test) Filter { return &columnValue{column: column, test: test} }

func (f *columnValue) Reset() { f.found = false }

func (f *columnValue) Cell(c *Cell) Verdict {
	switch {
	case f.column.holds(c):
		f.found = true
		return Verdict{Keep: f.test.passes(c.Value)}
	case f.found:
		return Verdict{Reach: NextFamily}
	}
	return Verdict{Reach: NextColumn}
}

// counter counts what it is shown of a row.
type counter struct {
	passAll
	seen int64
}

func (f *counter) Reset() { f.seen = 0 }

type firstKey struct{ counter }

// FirstKeyOnly passes the first cell of each row.
func FirstKeyOnly() Filter { return new(firstKey) }

func (f *firstKey) Cell(*Cell) Verdict {
	f.seen++
	return wholeRow(f.seen == 1)
}

type pagination struct {
	counter
	limit, offset int64
}

// ColumnPagination passes the latest versions of limit columns of each row, after the first offset.
func ColumnPagination(limit, offset int64) Filter { return &pagination{limit: limit, offset: offset} }

func (f *pagination) Cell(*Cell) Verdict {
	if f.seen-f.offset >= f.limit {
		return Verdict{Reach: NextFamily}
	}
	f.seen++
	return Verdict{Keep: f.seen > f.offset, Reach: NextColumn}
}

type columnCount struct {
	counter
	limit int64
}

// ColumnCount passes the first columns of a row, and ends the read at a row that has more.
func ColumnCount(limit int64) Filter { return &columnCount{limit: limit} }

func (f *columnCount) Done() bool { return f.seen > f.limit }

func (f *columnCount) Cell(*Cell) Verdict {
	f.seen++
	return Verdict{Keep: !f.Done(), Reach: NextColumn}
}
