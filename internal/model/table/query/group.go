package query

import (
	"bytes"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/selector"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

// grouping says which neighbouring rows make one row of the result.
type grouping struct {
	// everything is an aggregate without GROUP BY.
	everything bool
	// columns are the clustering columns that are the same within a group, as the partition is.
	columns []*schema.Column
	// bucket is nil, or a call on the next clustering column whose result is the same too.
	bucket *selector.List
}

func (s *Select) compileGroupBy(scope *term.Scope, tree *syntax.Select) error {
	if len(tree.GroupBy) == 0 && !s.list.Aggregates() {
		return nil
	}
	if s.where.PartitionIn() {
		s.warnings = []string{"Aggregation query used on multiple partition keys (IN restriction)"}
	} else if !slices.ContainsFunc(s.table.PartitionKey, s.where.Restricts) {
		s.warnings = []string{"Aggregation query used without partition key"}
	}
	g := &grouping{everything: len(tree.GroupBy) == 0}
	if s.grouping = g; g.everything {
		return nil
	}

	rest := slices.Concat(s.table.PartitionKey, s.table.Clustering)
	for _, e := range tree.GroupBy {
		if g.bucket != nil {
			return cqlerr.Invalid("Functions are only supported on the last element of the GROUP BY clause")
		}
		column, err := g.compileItem(scope, s.table, e)
		if err != nil {
			return err
		}
		var next bool
		if rest, next = s.skipTo(rest, column); !next {
			return cqlerr.Invalid("Group by currently only support groups of columns following their declared order in the PRIMARY KEY")
		}
	}
	depth := len(s.table.Clustering) - len(rest)
	switch {
	case depth < 0:
		return cqlerr.Invalid("Group by is not supported on only a part of the partition key")
	case depth > 0 && tree.Distinct:
		return cqlerr.Invalid("Grouping on clustering columns is not allowed for SELECT DISTINCT queries")
	case depth == 0 && !s.list.Aggregates():
		s.grouping, s.onePerPartition = nil, true
	case g.bucket != nil:
		depth--
	}
	g.columns = s.table.Clustering[:depth]
	return nil
}

// compileItem returns the column that an item of GROUP BY is, or is a function of.
func (g *grouping) compileItem(scope *term.Scope, table *schema.Table, e syntax.Expr) (*schema.Column, error) {
	list, err := selector.Compile(scope, table, []syntax.Selector{{Expr: e}}, false)
	if err != nil {
		return nil, err
	}
	if _, isColumn := e.(*syntax.Column); isColumn {
		if !list.Reads[0].InPrimaryKey() {
			return nil, cqlerr.Invalid("Group by is currently only supported on the columns of the PRIMARY KEY, got %s", e)
		}
		return list.Reads[0], nil
	}
	switch {
	case len(list.Reads) != 1:
		return nil, cqlerr.Invalid("GROUP BY functions must have one clustering column name as parameter, got %s", e)
	case list.Reads[0].Kind != schema.Clustering:
		return nil, cqlerr.Invalid("Group by functions are only supported on clustering columns, got %s", list.Reads[0].Name)
	case list.Aggregates() || !list.Monotonic():
		return nil, cqlerr.Invalid("Only monotonic functions are supported in the GROUP BY clause. Got: %s", e)
	}
	g.bucket = list
	return list.Reads[0], nil
}

// groups follows the groups of one execution.
type groups struct {
	open bool
	// key tells the open group from the others of its partition, and next is room for a row's.
	key, next []byte
	bucket    selector.Output
}

// starts reports whether a row differs from the open group in its clustering, and makes its key the group's.
func (g *groups) starts(by *grouping, row *rows.Row) (bool, error) {
	if row.StaticOnly || len(by.columns) == 0 && by.bucket == nil {
		return false, nil
	}
	key := g.next[:0]
	for i, column := range by.columns {
		key = column.Type.AppendKey(key, row.Clustering[i])
	}
	if by.bucket != nil {
		value, err := g.bucket.First(row)
		if err != nil {
			return false, err
		}
		key = append(key, value...)
	}
	g.key, g.next = key, g.key
	return !bytes.Equal(g.key, g.next), nil
}

// visitGrouped takes a row that has passed the filter into its group.
func (r *run) visitGrouped(row *rows.Row) (rows.Step, error) {
	starts, err := r.groups.starts(r.grouping, row)
	if err != nil {
		return rows.Stop, err
	}
	if r.groups.open && !r.grouping.everything && (starts || r.newPartition) {
		if err := r.endGroup(); err != nil || r.full() {
			return rows.Stop, err
		}
		if !r.newPartition && r.inPartition >= r.maxInPartition {
			return rows.NextPartition, nil
		}
	}
	if !r.groups.open {
		if err := r.startResultRow(row); err != nil {
			return rows.Stop, err
		}
		r.output.StartGroup(row)
		r.groups.open = true
	}
	step := rows.NextRow
	if r.onePerPartition {
		step = rows.NextPartition
	}
	if r.paged && !r.grouping.everything {
		// Only the next group's first row shows that this one was the last of a page.
		r.position, r.pastPartition = row.AppendPosition(r.position[:0]), r.onePerPartition || row.StaticOnly
	}
	return step, r.output.AddToGroup(row)
}

func (r *run) endGroup() (err error) {
	r.groups.open = false
	r.result.Data, err = r.output.AppendGroup(r.result.Data)
	r.result.EndRow()
	return err
}

// endGroups ends the last group once the rows have run out. An aggregate of no rows is still a row.
func (r *run) endGroups() error {
	if !r.groups.open {
		if !r.grouping.everything {
			return nil
		}
		r.output.StartGroup(nil)
	}
	return r.endGroup()
}
