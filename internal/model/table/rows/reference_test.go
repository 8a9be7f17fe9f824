package rows

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// reference answers reads as Cassandra does: it keeps every write, and reconciles them all each time.
type reference struct {
	table   *schema.Table
	cells   []writtenCell
	deletes []Mutation
}

type writtenCell struct {
	partition  []byte
	clustering [][]byte // nil in the static row
	column     string   // empty for the marker
	// A nil value is a tombstone, and a nil path then covers the whole column.
	path, value        []byte
	timestamp, expires int64
}

// referenceRow has each column's live cells, by name. A key column has one.
type referenceRow map[string][]writtenCell

func (r *reference) apply(m Mutation, now int64) {
	if m.Kind != Update {
		r.deletes = append(r.deletes, m)
		return
	}
	var expires int64
	if m.TTL > 0 {
		expires = now + int64(m.TTL)
	}
	if m.Marker {
		r.cells = append(r.cells, writtenCell{m.Partition, m.Clustering, "", nil, []byte{}, m.Timestamp, expires})
	}
	for _, op := range m.Ops {
		put := func(path, value []byte, timestamp int64) {
			cell := writtenCell{m.Partition, m.Clustering, op.Column.Name, path, value, timestamp, expires}
			if op.Column.Kind == schema.Static {
				cell.clustering = nil
			}
			r.cells = append(r.cells, cell)
		}
		switch t := op.Column.Type; {
		case op.Kind == Delete, op.Kind == SetKey, !t.MultiCell():
			put(op.Key, op.Value, m.Timestamp)
		case op.Kind == Remove:
			for _, key := range t.Split(op.Value) {
				put(key, nil, m.Timestamp)
			}
		default:
			if op.Kind == Set {
				put(nil, nil, m.Timestamp-1)
			}
			for entry := range slices.Chunk(t.Split(op.Value), 2) {
				put(entry[0], entry[1], m.Timestamp)
			}
		}
	}
}

// compareClustering compares as many values as the shorter has.
func compareClustering(table *schema.Table, a, b [][]byte) int {
	for i := range min(len(a), len(b)) {
		if order := table.Clustering[i].Type.Compare(a[i], b[i]); order != 0 && table.Clustering[i].Descending {
			return -order
		} else if order != 0 {
			return order
		}
	}
	return 0
}

func inSlice(table *schema.Table, s Slice, clustering [][]byte) bool {
	start, end := compareClustering(table, clustering, s.Start.Values), compareClustering(table, clustering, s.End.Values)
	return (len(s.Start.Values) == 0 || start > 0 || start == 0 && !s.Start.Exclusive) &&
		(len(s.End.Values) == 0 || end < 0 || end == 0 && !s.End.Exclusive)
}

func (r *reference) deleted(cell writtenCell) bool {
	return slices.ContainsFunc(r.deletes, func(m Mutation) bool {
		return m.Timestamp >= cell.timestamp && bytes.Equal(m.Partition, cell.partition) && (m.Kind == DeletePartition ||
			cell.clustering != nil && m.Kind == DeleteRow && compareClustering(r.table, m.Clustering, cell.clustering) == 0 ||
			cell.clustering != nil && m.Kind == DeleteRange && inSlice(r.table, m.Slice, cell.clustering))
	})
}

// reconcile returns the live cells among all that were written to one row.
func (r *reference) reconcile(written []writtenCell, now int64) referenceRow {
	row := referenceRow{}
	for i, cell := range written {
		lost := cell.value == nil || cell.expires != 0 && cell.expires <= now || r.deleted(cell)
		for j, other := range written {
			switch {
			case other.column != cell.column || other.timestamp < cell.timestamp:
			case other.value == nil && (other.path == nil || bytes.Equal(other.path, cell.path)):
				lost = true
			case bytes.Equal(other.path, cell.path):
				order := cmp.Or(cmp.Compare(other.timestamp, cell.timestamp), cmp.Compare(other.expires, cell.expires), bytes.Compare(other.value, cell.value), j-i)
				lost = lost || order > 0
			}
		}
		if !lost {
			row[cell.column] = append(row[cell.column], cell)
		}
	}
	for _, cells := range row {
		slices.SortFunc(cells, func(a, b writtenCell) int { return types.Int.Compare(a.path, b.path) })
	}
	return row
}

// rows returns the live rows in no order, and the live static rows, which have no clustering columns.
func (r *reference) rows(now int64) (rows []referenceRow) {
	written := map[string][]writtenCell{}
	for _, cell := range r.cells {
		id := string(cell.partition) + string(bytes.Join(cell.clustering, nil))
		written[id] = append(written[id], cell)
	}
	for _, cells := range written {
		if row := r.reconcile(cells, now); len(row) > 0 {
			for i, value := range slices.Concat([][]byte{cells[0].partition}, cells[0].clustering) {
				row[r.table.Columns[i].Name] = []writtenCell{{value: value}}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// values returns the row's values for some columns, or nil if it lacks any.
func (row referenceRow) values(columns []*schema.Column) [][]byte {
	values := [][]byte{}
	for _, column := range columns {
		if len(row[column.Name]) == 0 {
			return nil
		}
		values = append(values, row[column.Name][0].value)
	}
	return values
}

// answer returns what a read of the table or of a view should visit.
func (r *reference) answer(q Query) (lines []string) {
	table, all := q.Table, r.rows(q.Now)
	partitionOf := func(row referenceRow) []byte { return types.AppendPartitionKey(nil, row.values(table.PartitionKey)) }
	partitions := q.Partitions
	if q.Tokens != nil {
		for _, row := range all {
			if p := partitionOf(row); types.Token(p) >= q.Tokens.First && types.Token(p) <= q.Tokens.Last && len(p) > 0 {
				partitions = append(partitions, p)
			}
		}
		slices.SortFunc(partitions, func(a, b []byte) int { return cmp.Compare(types.Token(a), types.Token(b)) })
		partitions = slices.CompactFunc(partitions, bytes.Equal)
	}
	for _, p := range partitions {
		var rows []referenceRow
		var static referenceRow
		for _, row := range all {
			switch clustering := row.values(table.Clustering); {
			case !bytes.Equal(partitionOf(row), p):
			case clustering == nil && table.View == nil:
				static = row
			case clustering != nil && slices.ContainsFunc(q.Slices, func(s Slice) bool { return inSlice(table, s, clustering) }):
				rows = append(rows, row)
			}
		}
		slices.SortFunc(rows, func(a, b referenceRow) int {
			return compareClustering(table, a.values(table.Clustering), b.values(table.Clustering))
		})
		if q.Reverse {
			slices.Reverse(rows)
		}
		if len(rows) == 0 && static != nil {
			rows = append(rows, static)
		}
		for _, row := range rows {
			maps.Copy(row, static)
			lines = append(lines, row.describe(table))
		}
	}
	return lines
}

func (row referenceRow) describe(table *schema.Table) (line string) {
	for _, column := range table.Columns {
		for _, cell := range row[column.Name] {
			if column.InPrimaryKey() {
				cell.timestamp, cell.expires = 0, 0
			}
			line += fmt.Sprintf("%s[%x]=%x@%d/%d ", column.Name, cell.path, cell.value, cell.timestamp, cell.expires)
		}
	}
	return line
}

// describeRow says of a stored row what describe says of the reference's.
func describeRow(table *schema.Table, row *Row) string {
	same := referenceRow{}
	for _, column := range table.Columns {
		if column.InPrimaryKey() && row.Value(column) != nil {
			same[column.Name] = []writtenCell{{value: row.Value(column)}}
		}
		for _, cell := range row.Cells(column) {
			same[column.Name] = append(same[column.Name], writtenCell{path: cell.Path, value: cell.Value, timestamp: cell.Timestamp, expires: cell.Expires})
		}
	}
	return same.describe(table)
}
