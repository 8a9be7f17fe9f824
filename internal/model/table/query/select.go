// Package query compiles and runs SELECT.
//   - Rows stream from the source to the result. Only ORDER BY over several partitions holds more than one,
//     and that is never paged.
//   - A paging state holds all that the next page needs, so any node can serve it. It comes from a client.
//   - A page is bounded in bytes as well as rows, and never ends inside a group.
package query

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/selector"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/usage"
)

// Select is a compiled SELECT. It implements [stmt.Statement].
type Select struct {
	metadata stmt.Metadata
	table    *schema.Table
	source   rows.Source
	list     *selector.List
	where    *restrict.Where
	orderBy  []syntax.Ordering
	usage    *usage.Recorder

	// limit and partitionLimit are nil without their clauses.
	limit, partitionLimit term.Term
	// onePerPartition is DISTINCT, or a GROUP BY that comes to the same.
	onePerPartition bool
	// showsStatic means that a partition with only static cells is a row.
	showsStatic bool
	reverse     bool
	// sortBy has the columns of an ORDER BY that spans partitions.
	sortBy []*schema.Column
	// grouping is nil if each row that is read is one of the result.
	grouping *grouping
	warnings []string
}

// Compile compiles a SELECT of a table whose rows come from source.
func Compile(scope *term.Scope, table *schema.Table, source rows.Source, tree *syntax.Select) (*Select, error) {
	s := &Select{table: table, source: source, orderBy: tree.OrderBy, onePerPartition: tree.Distinct}
	var err error
	if s.list, err = selector.Compile(scope, table, tree.Selectors, tree.JSON); err != nil {
		return nil, err
	}
	options := restrict.Options{Statement: restrict.Select, AllowFiltering: tree.AllowFiltering, OnlyStatic: s.list.OnlyStatic()}
	if s.where, err = restrict.Compile(scope, table, tree.Where, options); err != nil {
		return nil, err
	}
	s.showsStatic = s.where.WholePartitions()
	for _, compile := range [...]func(*term.Scope, *syntax.Select) error{s.checkDistinct, s.compileGroupBy, s.compileOrderBy, s.compileLimits} {
		if err := compile(scope, tree); err != nil {
			return nil, err
		}
	}
	s.metadata = stmt.Metadata{Columns: s.list.Columns, Markers: stmt.Markers(scope)}
	s.metadata.SetPartitionKeyMarkers(s.where.PartitionKeyMarkers())
	return s, nil
}

// Metadata implements [stmt.Statement].
func (s *Select) Metadata() *stmt.Metadata { return &s.metadata }

func (s *Select) checkDistinct(_ *term.Scope, tree *syntax.Select) error {
	switch {
	case !tree.Distinct:
		return nil
	case tree.PerPartitionLimit != nil:
		return cqlerr.Invalid("PER PARTITION LIMIT is not allowed with SELECT DISTINCT queries")
	case !s.where.WholePartitions():
		return cqlerr.Invalid("SELECT DISTINCT with WHERE clause only supports restriction by partition key and/or static columns.")
	}
	for _, column := range s.list.Reads {
		if column.Kind != schema.PartitionKey && column.Kind != schema.Static {
			return cqlerr.Invalid("SELECT DISTINCT queries must only request partition key columns and/or static columns (not %s)", column.Name)
		}
	}
	for _, column := range s.table.PartitionKey {
		if s.where.KeyRange() && !slices.Contains(s.list.Reads, column) {
			return cqlerr.Invalid("SELECT DISTINCT queries must request all the partition key columns (missing %s)", column.Name)
		}
	}
	return nil
}

func (s *Select) compileLimits(scope *term.Scope, tree *syntax.Select) (err error) {
	if tree.PerPartitionLimit != nil {
		if s.grouping != nil && s.grouping.everything {
			return cqlerr.Invalid("PER PARTITION LIMIT is not allowed with aggregate queries.")
		}
		s.partitionLimit, err = term.Compile(scope, tree.PerPartitionLimit, term.Receiver{Name: "[per_partition_limit]", Type: types.Int})
	}
	if tree.Limit != nil && err == nil {
		s.limit, err = term.Compile(scope, tree.Limit, term.Receiver{Name: "[limit]", Type: types.Int})
	}
	return err
}
