// Package traffic records the reads of tables, by CQL and by SQL, in the terms that the advisor judges.
//   - A table's or a view's statistics are under the space of its rows, so a truncation starts them afresh.
//   - A [Shape] names columns and never values.
package traffic

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/usage"
)

// Use is what a query does with a column.
type Use uint8

// The uses. Those before Ascending are tests.
const (
	Equal Use = iota
	Among
	Above
	Below
	Between
	HasValue
	HasKey
	HasEntry
	Ascending
	Descending
)

// Term is one use of a column.
type Term struct {
	Column schema.ColumnID
	Use    Use
}

const (
	maxTerms = 16
	// maxPartitions is how many of one read's partitions count towards the hottest.
	maxPartitions = 16
	// ManyPartitions is how many a read names if it is [Shape.Scattered].
	ManyPartitions = 10
)

// Shape is a read without its values. Shapes can be compared.
type Shape struct {
	// SQL tells which language asked.
	SQL bool
	// Spans means that the read does not name its partitions, and Filters that it tests the rows that it reads.
	Spans, Filters bool
	// Scattered means that it is CQL with no filter, and names many partitions or reads every token.
	Scattered bool
	// Reverse means that it reads a partition from its last row.
	Reverse bool
	// Resumed marks a later page or part of a query, which adds to its work and not to its runs.
	Resumed bool
	// Aids is [Shape.AidsIn] the definition that it ran under.
	Aids uint64

	terms [maxTerms]Term
	count int
}

// Add notes a use of a column, unless the shape is full.
func (s *Shape) Add(column schema.ColumnID, use Use) {
	if s.count < maxTerms {
		s.terms[s.count] = Term{column, use}
		s.count++
	}
}

// Order is the use of a column that is sorted by.
func Order(descending bool) Use {
	if descending {
		return Descending
	}
	return Ascending
}

// Range is the use of a column that has one of these bounds, or both.
func Range(low, high bool) Use {
	switch {
	case low && high:
		return Between
	case low:
		return Above
	}
	return Below
}

// Terms returns the uses in the order in which they were added.
func (s *Shape) Terms() []Term { return s.terms[:s.count] }

func (s *Shape) uses(column *schema.Column) bool {
	return slices.ContainsFunc(s.Terms(), func(t Term) bool { return t.Column == column.ID })
}

// AidsIn sums up the indexes and views of a table that could serve the read. Once that changes, earlier runs
// say nothing of the next. Building means that one of them is not yet readable.
func (s *Shape) AidsIn(table *schema.Table) (sum uint64, building bool) {
	add := func(space kv.Space, state schema.State) {
		if state == schema.Readable {
			sum = sum*31 + uint64(space)
		} else {
			building = true
		}
	}
	for _, index := range table.Indexes {
		if s.uses(table.ColumnByID(index.Column)) {
			add(index.Space, index.State)
		}
	}
	for _, view := range table.Base().Views {
		if !slices.ContainsFunc(view.PartitionKey, func(c *schema.Column) bool { return !s.uses(c) }) {
			add(view.Rows, view.View.State)
		}
	}
	return sum, building
}

func (s *Shape) appendKey(key []byte) []byte {
	for _, flag := range [...]bool{s.SQL, s.Spans, s.Filters, s.Scattered, s.Reverse, s.Resumed} {
		if key = append(key, 0); flag {
			key[len(key)-1] = 1
		}
	}
	key = binary.AppendUvarint(key, s.Aids)
	for _, t := range s.Terms() {
		key = append(binary.AppendUvarint(key, uint64(t.Column)), byte(t.Use))
	}
	return key
}

// Of returns where a table's or a view's requests are recorded.
func Of(recorder *usage.Recorder, table *schema.Table) *usage.Target {
	return recorder.Target(usage.ID(table.Rows))
}

// Record counts a query that has been read. If it is sampled, describe is called for what the query does not
// tell: the terms, the language, and whether it filters or is resumed.
func Record(t *usage.Target, q *rows.Query, describe func() Shape) {
	w := t.SampleRead(q.Examined)
	if w == 0 {
		return
	}
	for _, partition := range q.Partitions[:min(len(q.Partitions), maxPartitions)] {
		t.Read(w, partition)
	}
	s := describe()
	s.Spans, s.Reverse = q.Tokens != nil, q.Reverse
	whole := s.Spans && q.Tokens.First <= math.MinInt64+1 && q.Tokens.Last == math.MaxInt64
	s.Scattered = !s.SQL && !s.Filters && (whole || len(q.Partitions) >= ManyPartitions)
	s.Aids, _ = s.AidsIn(q.Table)
	var key [128]byte
	t.Query(w, s.appendKey(key[:0]), q.Examined, q.Matched, func() any { return s })
}
