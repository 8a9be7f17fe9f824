package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

// Step is one part of a plan, in words.
type Step struct{ Name, How string }

// Explain binds the statement as a run would, and reads nothing.
func (s *Select) Explain(now time.Time) ([]Step, error) {
	if len(s.metadata.Markers) > 0 {
		return nil, cqlerr.Invalid("A statement with markers has no plan until they have values")
	}
	r := new(run)
	r.Select, r.env = s, term.Env{Now: now}
	if err := r.bindRead(&stmt.Options{Consistency: stmt.One, NowSeconds: now.Unix()}); err != nil {
		return nil, err
	}
	steps := []Step{{"table", syntax.Name{Keyspace: s.table.Keyspace, Name: s.table.Name}.String()}}
	if r.readsNothing() {
		return append(steps, Step{"rows", "none can match, so nothing is read"}), nil
	}
	steps = append(steps, Step{"partitions", r.partitionsRead()}, Step{"rows", r.rowsRead()})
	if filtered := s.where.Filtered(); len(filtered) > 0 {
		steps = append(steps, Step{"filter", "each row that is read is tested on " + quoted(filtered)})
	}
	switch {
	case s.sortBy != nil:
		steps = append(steps, Step{"order", "sorted in memory by " + quoted(s.sortBy)})
	case s.reverse:
		steps = append(steps, Step{"order", "against the clustering order"})
	}
	if s.grouping != nil {
		steps = append(steps, Step{"groups", "folded as the rows are read"})
	}
	return steps, nil
}

func (r *run) partitionsRead() string {
	switch q := &r.query; {
	case q.Tokens == nil:
		return fmt.Sprintf("%d, found by %s", len(q.Partitions), quoted(r.table.PartitionKey))
	case q.Lookup != nil:
		return "those that the index names"
	case uint64(q.Tokens.Last-q.Tokens.First) < 1<<64-2:
		return fmt.Sprintf("all with a token from %d to %d", q.Tokens.First, q.Tokens.Last)
	}
	return "all: the whole table is scanned"
}

func (r *run) rowsRead() string {
	switch sliced := r.where.Sliced(); {
	case r.query.Lookup != nil:
		return "those found in the index " + syntax.Quote(r.query.Lookup.Index.Name)
	case r.onePerPartition:
		return "the first of each partition"
	case len(r.query.Slices) > 1:
		return fmt.Sprintf("%d slices of each partition, by %s", len(r.query.Slices), quoted(sliced))
	case len(sliced) > 0:
		return "one slice of each partition, by " + quoted(sliced)
	}
	return "all of each partition"
}

func quoted(columns []*schema.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = syntax.Quote(column.Name)
	}
	return strings.Join(names, ", ")
}
