package restrict

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/traffic"
	"github.com/steledb/stele/internal/usage"
)

var memberUses = [...]traffic.Use{hasEntry: traffic.HasEntry, hasValue: traffic.HasValue, hasKey: traffic.HasKey}

// Shape returns the clause without its values.
func (w *Where) Shape() traffic.Shape {
	s := traffic.Shape{Spans: w.keyRange, Filters: len(w.filtered) > 0 || w.keyRange && w.HasClustering()}
	for _, list := range [...][]*restriction{w.partition, w.clustering, w.others} {
		for _, r := range list {
			switch r.kind {
			case between:
				s.Add(r.first().ID, traffic.Range(r.low != nil, r.high != nil))
			case contains:
				s.Add(r.first().ID, memberUses[r.members[0].test])
			case equal, in:
				for _, column := range r.columns {
					s.Add(column.ID, [...]traffic.Use{equal: traffic.Equal, in: traffic.Among}[r.kind])
				}
			}
		}
	}
	return s
}

// Indexes returns the names of the indexes that can answer some part of the clause.
func (w *Where) Indexes() (names []string) {
	for _, index := range w.table.Indexes {
		column := w.table.ColumnByID(index.Column)
		if slices.ContainsFunc(w.filtered, func(r *restriction) bool { return slices.Contains(r.columns, column) && r.answeredBy(index, column) }) {
			names = append(names, index.Name)
		}
	}
	return names
}

// NoteIndexes counts each index that answers a test as read. Only one is, but without the others the clause
// would need ALLOW FILTERING.
func (f Filter) NoteIndexes(t *usage.Target) {
	for i := range f.conditions {
		if index := f.conditions[i].index; index != nil {
			t.IndexRead(uint64(index.Space))
		}
	}
}
