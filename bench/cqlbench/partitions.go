package cqlbench

import (
	"bytes"
	"fmt"

	"github.com/steledb/stele/bench/harness"
)

const (
	// WideRowBytes is the size of a row of [Partition].
	WideRowBytes = 1000
	headRows     = 10
)

// Partition is a table with one partition, of rows numbered from 0 and stored newest first.
type Partition struct {
	Table string
	Rows  int
}

// Load creates and fills the table.
func (p Partition) Load(addr string) error {
	return table(fmt.Sprintf(createEvents, p.Table), eventWriter(p.Table, 1, WideRowBytes), p.Rows)(addr)
}

// Consume deletes the first rows of the partition one by one, as the reader of a queue does.
func (p *Partition) Consume(addr string, count int) error {
	remove := operation{
		text:   "DELETE FROM bench." + p.Table + " WHERE source = 0 AND at = ?",
		values: func(b []byte, key int) []byte { return appendNumber(b, p.Rows-1-key) },
	}
	err := remove.forEach(addr, count)
	p.Rows -= count
	return err
}

// Head returns a workload that reads the first ten rows, on one connection.
func (p Partition) Head() harness.Workload {
	return operation{
		text:   fmt.Sprint("SELECT at, body FROM bench.", p.Table, " WHERE source = ? LIMIT ", headRows),
		next:   func() int { return 0 },
		values: appendNumber,
		rows:   func(b []byte, _ int) []byte { return appendNewest(b, 0, p.Rows-1, headRows, WideRowBytes) },
	}.workload(p.Table, shape{"", 1, 1}, func(string) error { return nil })
}

// Page reads the whole partition, and calls a function after each page.
func (p Partition) Page(addr string, after func() error) error {
	return using(addr, func(c *conn) error {
		all, err := c.prepare("SELECT at, body FROM bench." + p.Table + " WHERE source = ?")
		left := p.Rows
		var state, want []byte
		for more := true; more && err == nil; more = state != nil {
			c.execute(all, state, func(b []byte) []byte { return appendNumber(b, 0) })
			err = c.exchange(func(_ int, body []byte) error {
				count, data, next, err := page(body)
				if err != nil {
					return err
				}
				if want = appendNewest(want[:0], 0, left-1, min(count, left), WideRowBytes); !bytes.Equal(data, want) {
					return fmt.Errorf("the page from row %d is wrong", left-1)
				}
				left, state = left-count, next
				return after()
			})
		}
		if err == nil && left > 0 {
			err = fmt.Errorf("paging left out %d rows", left)
		}
		return err
	})
}
