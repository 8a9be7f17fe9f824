package query

import (
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/traffic"
	"github.com/steledb/stele/internal/usage"
)

// RecordIn has the statement's runs recorded. It is called before the first.
func (s *Select) RecordIn(recorder *usage.Recorder) { s.usage = recorder }

// Where returns the compiled clause.
func (s *Select) Where() *restrict.Where { return s.where }

// Shape returns what is known of the statement's reads before it has values.
func (s *Select) Shape() traffic.Shape {
	shape := s.where.Shape()
	shape.Reverse = s.reverse
	for _, ordering := range s.orderBy {
		shape.Add(s.table.Column(ordering.Column).ID, traffic.Order(ordering.Desc))
	}
	return shape
}

func (r *run) record() {
	t := traffic.Of(r.usage, r.table)
	r.filter.NoteIndexes(t)
	traffic.Record(t, &r.query, func() traffic.Shape {
		shape := r.Shape()
		shape.Resumed = len(r.query.After) > 0
		return shape
	})
}
