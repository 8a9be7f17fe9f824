package tables

import (
	"context"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/usage"
)

var allTokens = rows.TokenRange{First: math.MinInt64, Last: math.MaxInt64}

// measure gives visit the size of each partition that a query reads, a page of rows at a time.
func (m *model) measure(ctx context.Context, pause advisor.Pause, q *rows.Query, seen *variety, visit func(usage.Size) bool) error {
	var (
		size     usage.Size
		line     series
		position []byte
		ended    bool
	)
	clock := clockOf(q.Table)
	finish := func() {
		if line.rows >= seriesRows {
			size.Detail = line
		}
		ended = len(size.Key) > 0 && !visit(size)
	}
	for q.Slices = rows.AllRows; ; q.After = slices.Clone(position) {
		records, bytes := 0, 0
		position = position[:0]
		err := m.engine.Read(ctx, m.engine.Store(), q, func(row *rows.Row) (rows.Step, error) {
			if row.First {
				if finish(); ended {
					return rows.Stop, nil
				}
				size, line = usage.Size{Key: append(size.Key[:0], row.Partition...)}, series{}
			}
			n := row.Bytes()
			size.Bytes, size.Items = size.Bytes+int64(n), size.Items+1
			line.add(clock, row)
			seen.add(row)
			if records, bytes = records+1, bytes+n; records < advisor.PageRecords && bytes < advisor.PageBytes {
				return rows.NextRow, nil
			}
			position = row.AppendPosition(position)
			return rows.Stop, nil
		})
		if err != nil || ended {
			return err
		}
		if len(position) == 0 {
			finish()
			return nil
		}
		if err := pause(); err != nil {
			return err
		}
	}
}

// variety tells roughly how many values each column has in a table's first rows, by the bits that their hashes set.
type variety struct {
	rows    int
	columns []*schema.Column
	bits    [][4]uint64
}

const varietyRows, varietyColumns = 512, 64

var varietySeed = maphash.MakeSeed()

func newVariety(t *schema.Table) variety {
	columns := slices.DeleteFunc(slices.Clone(t.Regular), func(c *schema.Column) bool { return !fitsKey(c) })
	columns = columns[:min(len(columns), varietyColumns)]
	return variety{columns: columns, bits: make([][4]uint64, len(columns))}
}

func (v *variety) add(row *rows.Row) {
	if v.rows++; v.rows > varietyRows {
		return
	}
	for i, column := range v.columns {
		value := row.Value(column)
		bit := uint8(maphash.Bytes(varietySeed, value[:min(len(value), usage.MaxKeyBytes)]))
		v.bits[i][bit/64] |= 1 << (bit % 64)
	}
}

func (v variety) of(column *schema.Column) (count int) {
	if i := slices.IndexFunc(v.columns, func(c *schema.Column) bool { return c.ID == column.ID }); i >= 0 {
		for _, word := range v.bits[i] {
			count += bits.OnesCount64(word)
		}
	}
	return count
}
