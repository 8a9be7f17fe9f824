package query

import (
	"bytes"
	"slices"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/selector"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

func (s *Select) compileOrderBy(_ *term.Scope, tree *syntax.Select) error {
	if len(tree.OrderBy) == 0 {
		return nil
	}
	// A column that is named twice has its first place and its last direction.
	var columns []*schema.Column
	reversed := map[*schema.Column]bool{}
	for _, ordering := range tree.OrderBy {
		column := s.table.Column(ordering.Column)
		switch {
		case column == nil:
			return restrict.UndefinedColumn(s.table, ordering.Column)
		case ordering.ANN != nil:
			return cqlerr.Invalid("Approximate vector search (ORDER BY ... ANN OF) is not supported")
		}
		if _, named := reversed[column]; !named {
			columns = append(columns, column)
		}
		reversed[column] = ordering.Desc != column.Descending
	}
	switch {
	case s.where.UsesIndex():
		return cqlerr.Invalid("ORDER BY with 2ndary indexes is not supported.")
	case s.where.KeyRange():
		return cqlerr.Invalid("ORDER BY is only supported when the partition key is restricted by an EQ or an IN.")
	}
	rest := s.table.Clustering
	for _, column := range columns {
		if column.Kind != schema.Clustering {
			return cqlerr.Invalid("Order by is currently only supported on the clustered columns of the PRIMARY KEY, got %s", column.Name)
		}
		var next bool
		if rest, next = s.skipTo(rest, column); !next {
			return cqlerr.Invalid("Order by currently only supports the ordering of columns following their declared order in the PRIMARY KEY")
		}
		if s.reverse = reversed[columns[0]]; s.reverse != reversed[column] {
			return cqlerr.Invalid("Unsupported order by relation: it must be the table's clustering order, or the reverse")
		}
	}
	if s.where.PartitionIn() {
		if s.sortBy = columns; tree.Distinct {
			return cqlerr.Invalid("SELECT DISTINCT queries of several partitions cannot be ordered by a clustering column (%s)", columns[0].Name)
		}
	}
	return nil
}

// skipTo returns the key columns after one of them, and reports whether all before it have one value each.
func (s *Select) skipTo(key []*schema.Column, column *schema.Column) (rest []*schema.Column, ok bool) {
	at := slices.IndexFunc(key, func(c *schema.Column) bool { return c == column || !s.where.IsEqual(c) })
	if at < 0 || key[at] != column {
		return nil, false
	}
	return key[at+1:], true
}

// sorter puts the rows of a result in the order of ORDER BY. Rows that tie stay as they were read.
type sorter struct {
	keys    []byte
	entries []sortEntry
}

type sortEntry struct {
	key []byte
	// start is where the row is in the result's data. It ends where the next entry starts.
	start, end int
}

// note records the key of the result's next row, which comes from row and will start at start.
func (o *sorter) note(s *Select, row *rows.Row, start int) error {
	from := len(o.keys)
	for _, column := range s.sortBy {
		if row.StaticOnly {
			o.keys = append(o.keys, 0)
			break
		}
		o.keys = append(o.keys, 1)
		at := len(o.keys)
		if o.keys = column.Type.AppendKey(o.keys, row.Value(column)); column.Descending {
			keyenc.Invert(o.keys[at:])
		}
	}
	o.entries = append(o.entries, sortEntry{key: o.keys[from:], start: start})
	const entryBytes = 40
	if len(o.keys)+entryBytes*len(o.entries) > selector.MaxResultBytes {
		return cqlerr.Invalid("ORDER BY over several partitions needs more than %d bytes: add a LIMIT, or sort in the client", selector.MaxResultBytes)
	}
	return headroom.Check(len(o.keys) + entryBytes*len(o.entries))
}

// sort rewrites the result with its first rows, in order.
func (o *sorter) sort(result *stmt.Result, reverse bool, limit int) {
	end := len(result.Data)
	for i := range slices.Backward(o.entries) {
		o.entries[i].end, end = end, o.entries[i].start
	}
	slices.SortStableFunc(o.entries, func(a, b sortEntry) int {
		if reverse {
			a, b = b, a
		}
		return bytes.Compare(a.key, b.key)
	})
	result.RowCount = min(len(o.entries), limit)
	var sorted []byte
	for _, entry := range o.entries[:result.RowCount] {
		sorted = append(sorted, result.Data[entry.start:entry.end]...)
	}
	result.Data = sorted
}
