package hbasebench

import (
	"math"
	"math/rand/v2"

	"github.com/steledb/stele/bench/harness"
)

// Row is the one row of a table.
type Row struct {
	table   string
	columns int
	prepare func(addr string) error
}

// NewRow returns a row that its workloads load when they first need it.
func NewRow(table string, columns int) Row {
	const columnsPerCall = 10_000
	return Row{table, columns, oncePerServer(func(c *conn) error {
		err := c.createTable(table)
		for first := 0; first < columns && err == nil; first += columnsPerCall {
			count := min(columnsPerCall, columns-first)
			c.begin("mutateRowTs")
			c.out = c.out.text(1, table).text(2, "row").list(3, structType, count)
			for column := uint64(first); column < uint64(first+count); column++ {
				c.out = c.out.key(2, "f:", column).bytes(3, valueOf(column)).end()
			}
			c.out = c.out.long(4, loadedAt)
			err = c.call()
		}
		if err != nil {
			return err
		}
		c.begin("majorCompact")
		c.out = c.out.text(1, table)
		return c.call()
	})}
}

// Column reads one column at a time, chosen at random.
func (r Row) Column() harness.Workload {
	return workload(r.table+"-column", 1, r.prepare, func(c *conn) (int, error) {
		column := rand.Uint64N(uint64(r.columns))
		c.begin("getVerTs")
		c.out = c.out.text(1, r.table).text(2, "row").key(3, "f:", column).long(4, math.MaxInt64).number(5, 1)
		c.want = c.want.list(0, structType, 1).cell(valueOf(column))
		return 1, c.call()
	})
}

// Whole reads all of the row in each call.
func (r Row) Whole() harness.Workload {
	row := message{}.list(0, structType, 1).text(1, "row").columnMap(r.columns)
	var name message
	for column := range uint64(r.columns) {
		name = name[:0].key(0, "f:", column)
		row = append(row, name[len(message{}.field(0, 0)):]...).cell(valueOf(column))
	}
	row = row.end()
	return workload(r.table+"-whole", 1, r.prepare, func(c *conn) (int, error) {
		c.begin("getRow")
		c.out, c.want = c.out.text(1, r.table).text(2, "row"), append(c.want, row...)
		return 1, c.call()
	})
}

// Touch writes a column of the row that it already has, as it is.
func (r Row) Touch() harness.Workload {
	return workload(r.table+"-put", 1, r.prepare, func(c *conn) (int, error) {
		column := rand.Uint64N(uint64(r.columns))
		c.begin("mutateRowTs")
		c.out = c.out.text(1, r.table).text(2, "row").list(3, structType, 1).key(2, "f:", column).bytes(3, valueOf(column)).end().long(4, loadedAt)
		return 1, c.call()
	})
}
