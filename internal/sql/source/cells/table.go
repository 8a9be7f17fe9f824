package cells

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/cell/filter"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const (
	rowColumn = iota
	familyColumn
	qualifierColumn
	valueColumn
	timestampColumn

	keyColumns = qualifierColumn + 1
	// firstPage is how many cells a scan with no limit reads at first.
	firstPage = 64
)

// unlimited defines a table that has no retention.
var unlimited = &source.Definition{
	Columns: []source.Column{
		sieve.TextColumn("row_key"), {Name: "family", NotNull: true}, sieve.TextColumn("qualifier"), sieve.TextColumn("value"),
		{Name: "timestamp", Kind: source.Int},
	},
	Indexes: []source.Index{{Name: source.PrimaryIndex, Columns: []string{"row_key", "family", "qualifier"}, Unique: true}},
}

type table struct {
	engine     *cell.Engine
	table      *cell.Table
	definition *source.Definition
}

var _ source.Writer = (*table)(nil)

func (t *table) Definition() *source.Definition { return t.definition }

func (t *table) Estimate(ctx context.Context) (int64, error) { return t.engine.Estimate(ctx, t.table) }

// rangesOf returns, in order, ranges that have all the strings within some bounds that are no longer than a limit.
func rangesOf(b *sieve.Bounds, longest int) (ranges []filter.Range) {
	add := func(r filter.Range) {
		if r.Start = r.Start[:min(len(r.Start), longest)]; len(r.End) > longest {
			r.End = filter.Prefixed(r.End[:longest]).End
		}
		if !r.IsEmpty() {
			ranges = append(ranges, r)
		}
	}
	for _, point := range b.Points {
		if key := []byte(point.(string)); len(key) <= longest {
			ranges = append(ranges, filter.Range{Start: key, End: filter.After(key)})
		}
	}
	if b.Listed {
		return ranges
	}
	var r filter.Range
	if b.Low != nil {
		if r.Start = []byte(b.Low.(string)); !b.WithLow {
			r.Start = filter.After(r.Start)
		}
	}
	if b.High != nil {
		if r.End = []byte(b.High.(string)); b.WithHigh {
			r.End = filter.After(r.End)
		}
	}
	add(r)
	return ranges
}

// query reports whether any column can pass.
func (t *table) query(s *sieve.Sieve) (q cell.Query, possible bool) {
	for _, f := range t.table.Families {
		if s.Bounds[familyColumn].Has(f.Name) {
			q.Columns = append(q.Columns, cell.Column{Family: []byte(f.Name)})
		}
	}
	switch qualifiers := &s.Bounds[qualifierColumn]; {
	case s.Single(qualifierColumn) && len(qualifiers.Points) == 1:
		for i := range q.Columns {
			q.Columns[i].Qualifier = []byte(qualifiers.Points[0].(string))
		}
	case qualifiers.Narrowed():
		ranges := rangesOf(qualifiers, cell.MaxQualifierBytes)
		if q.Filter = filter.ColumnRanges(ranges...); len(ranges) == 0 {
			return q, false
		}
	}
	return q, len(q.Columns) > 0
}

func (t *table) Plan(ctx context.Context, request *source.Request) (*source.Scan, error) {
	s := sieve.New(t.definition, request)
	rows, reverse := &s.Bounds[rowColumn], s.Descends(rowColumn) && !s.Single(rowColumn)
	scan := &source.Scan{Exact: s.Exact, Ordered: s.Follows(
		source.Order{Column: rowColumn, Descending: reverse}, source.Order{Column: familyColumn}, source.Order{Column: qualifierColumn},
	)}
	if rows.Narrowed() || s.Bounds[familyColumn].Narrowed() || s.Bounds[qualifierColumn].Narrowed() || scan.Ordered && len(request.Order) > 0 {
		scan.Index = source.PrimaryIndex
	}
	q, possible := t.query(s)
	ranges := rangesOf(rows, cell.MaxRowKeyBytes)
	if !possible || len(ranges) == 0 {
		return scan, nil
	}
	perPart := len(ranges)
	if parts := sieve.Parts(request); parts > 1 && !rows.Listed {
		var err error
		if ranges, err = t.engine.Divide(ctx, t.table, ranges[0], parts); err != nil {
			return nil, err
		}
	}
	if reverse = reverse && scan.Ordered; reverse {
		slices.Reverse(ranges)
	}
	page := int(min(cmp.Or(request.Limit, firstPage), firstPage))
	for ranges := range slices.Chunk(ranges, perPart) {
		scan.Parts = append(scan.Parts, func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
			feed, more := s.Feed(ctx, yield), true
			for i := 0; i < len(ranges) && more; i++ {
				read := cell.Scan{Query: q, Start: ranges[i].Start, Stop: ranges[i].End, Reverse: reverse}
				if rows.Listed {
					read.Stop, read.Reverse = read.Start, false
				} else if reverse {
					read.Start, read.WithoutStart, read.Stop, read.WithStop = read.Stop, true, read.Start, true
				}
				if rows.Listed && len(read.Start) == 0 {
					continue // no row is empty, and to a scan that is no bound
				}
				err := t.engine.Browse(ctx, from, t.table.Name, &read, page, func(row []byte, c cell.Cell) bool {
					more = send(feed, row, c)
					return more
				})
				if err != nil {
					return translate(err)
				}
			}
			return feed.Err()
		})
	}
	return scan, nil
}

func send(feed *sieve.Feed, row []byte, c cell.Cell) bool {
	feed.SetText(rowColumn, row)
	feed.SetText(familyColumn, c.Family())
	feed.SetText(qualifierColumn, c.Qualifier())
	if feed.SetText(valueColumn, c.Value); feed.Needs(timestampColumn) {
		feed.Row[timestampColumn] = c.Timestamp
	}
	return feed.Send()
}

// stage leaves a timestamp of NULL to the server.
func (t *table) stage(ctx context.Context, tx *kv.Joint, kind cell.Kind, row source.Row, timestamp source.Value, check func(*cell.Cell) error) error {
	if err := sieve.CheckNulls(t.definition, row); err != nil {
		return err
	}
	change := cell.Change{Kind: kind, Timestamp: cell.Latest}
	change.Family, change.Qualifier = sieve.Bytes(row, familyColumn), sieve.Bytes(row, qualifierColumn)
	if kind == cell.Put {
		change.Value = sieve.Bytes(row, valueColumn)
	}
	if timestamp != nil {
		change.Timestamp = timestamp.(int64)
	}
	return translate(t.engine.Stage(ctx, tx, t.table.Name, sieve.Bytes(row, rowColumn), change, check))
}

func (t *table) insert(ctx context.Context, tx *kv.Joint, row source.Row, timestamp source.Value) error {
	return t.stage(ctx, tx, cell.Put, row, timestamp, func(found *cell.Cell) error {
		if found == nil {
			return nil
		}
		return sieve.Duplicate(keyColumns, row[rowColumn], row[familyColumn], row[qualifierColumn], string(found.Value), found.Timestamp)
	})
}

func (t *table) Insert(ctx context.Context, tx *kv.Joint, rows []source.Row) error {
	for _, row := range rows {
		if err := t.insert(ctx, tx, row, row[timestampColumn]); err != nil {
			return err
		}
	}
	return nil
}

// Update gives the new version a new timestamp, unless the statement has set one.
func (t *table) Update(ctx context.Context, tx *kv.Joint, old, updated source.Row) error {
	timestamp := updated[timestampColumn]
	if timestamp == old[timestampColumn] {
		timestamp = nil
	}
	if !slices.Equal(old[:keyColumns], updated[:keyColumns]) {
		if err := t.insert(ctx, tx, updated, timestamp); err != nil {
			return err
		}
		return t.Delete(ctx, tx, old)
	}
	return t.stage(ctx, tx, cell.Put, updated, timestamp, func(found *cell.Cell) error {
		if found == nil {
			return fmt.Errorf("%w: a cell has expired", kv.ErrConflict)
		}
		return nil
	})
}

func (t *table) Delete(ctx context.Context, tx *kv.Joint, old source.Row) error {
	return t.stage(ctx, tx, cell.Delete, old, nil, nil)
}
