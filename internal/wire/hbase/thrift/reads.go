package thrift

import (
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// get reads the rows. A read's timestamp is the first that is left out.
func (c *conn) get(result *cell.Result) error {
	a := &c.args
	query := cell.Query{Columns: a.columns, Versions: int(a.count), Times: &cell.Times{Before: a.timestamp}}
	return c.engine.Get(c.ctx, a.table, a.rows, &query, result)
}

func (c *conn) getCells() error {
	if c.args.count < 1 {
		return invalid("maxVersions must be positive")
	}
	result := cell.NewResult()
	defer result.Release()
	c.args.rows = append(c.args.rows, c.args.row)
	if err := c.get(result); err != nil {
		return err
	}
	var row cell.Row
	if result.Len() > 0 {
		row = result.Row(0)
	}
	c.out.list(returned, thrift.STRUCT, row.Len())
	for _, found := range result.All() {
		c.out.cell(found.Value, found.Timestamp)
	}
	return nil
}

func (c *conn) getRow() error {
	c.args.rows = append(c.args.rows, c.args.row)
	return c.getRows()
}

func (c *conn) getRows() error {
	result := cell.NewResult()
	defer result.Release()
	err := c.get(result)
	if err == nil {
		c.out.rows(result, false)
	}
	return err
}

// scannerForm is what the gateway keeps with a scanner.
type scannerForm struct {
	sorted bool
	owner  auth.Caller
}

func (c *conn) scannerOpen() (err error) {
	a := &c.args
	a.scan.Columns, a.scan.Times = a.columns, &cell.Times{Before: a.timestamp}
	var patterns filter.Patterns
	if a.filterText != nil {
		if a.scan.Filter, err = patterns.Parse(a.filterText); err != nil {
			return err
		}
	}
	scanner, err := c.engine.NewScanner(c.ctx, a.table, &a.scan)
	if err != nil {
		return err
	}
	id, err := c.engine.KeepScanner(scanner, len(a.filterText), patterns.Bytes(), scannerForm{a.sorted, c.caller})
	if err == nil {
		c.out.i32(returned, id)
	}
	return err
}

func (c *conn) scannerGetList() error {
	scanner, note, err := c.engine.Scanner(c.args.scanner)
	form, ours := note.(scannerForm)
	if !ours {
		return cell.ErrNoScanner
	}
	result := cell.NewResult()
	defer result.Release()
	if c.args.count > 0 {
		err = scanner.Next(c.ctx, cell.Limits{Rows: int(c.args.count)}, result)
	}
	if err == nil {
		c.out.rows(result, form.sorted)
	}
	return err
}

func (c *conn) scannerClose() error { return c.engine.CloseScanner(c.args.scanner) }
