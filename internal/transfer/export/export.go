// Package export writes a collection or a table to a file, as a client of a running server.
//   - Memory does not grow with the data.
//   - A format with columns takes two passes over a collection, so that a field first seen late has one.
//   - A value that a format cannot hold ends the export with an error, and is never left out.
package export

import (
	"cmp"
	"context"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/rows"
)

// progressRecords is how many records are written between reports.
const progressRecords = 1000

// Options says what to export, and how.
type Options struct {
	Server *client.Server
	From   client.Name
	// Format is CSV for a table and JSON Lines for a collection, unless it is set.
	Format rows.Format
	Gzip   bool
	// Delimiter replaces the comma or the tab. Verbatim leaves formulas as they are.
	Delimiter byte
	Verbatim  bool
	// Canonical writes documents as canonical Extended JSON.
	Canonical bool
	Progress  func(written int64)
}

// To writes every record, and returns how many there were.
func To(ctx context.Context, out io.Writer, options Options) (int64, error) {
	e := &exporter{Options: options, out: out}
	run, usual := e.table, rows.CSV
	if _, ok := options.From.Mongo(); ok {
		run, usual = e.collection, rows.JSONLines
	}
	e.Format = cmp.Or(e.Format, usual)
	var zipped *gzip.Writer
	if options.Gzip {
		zipped = gzip.NewWriter(out)
		e.out = zipped
	}
	err := run(ctx)
	if err == nil && zipped != nil {
		err = zipped.Close()
	}
	return e.written, err
}

type exporter struct {
	Options
	out     io.Writer
	written int64
}

func (e *exporter) newWriter(columns []rows.Column) (rows.Writer, error) {
	if delimiter, ok := map[rows.Format]byte{rows.CSV: ',', rows.TSV: '\t'}[e.Format]; ok {
		if e.Delimiter != 0 {
			delimiter = e.Delimiter
		}
		return rows.NewDelimited(e.out, columns, delimiter, e.Verbatim), nil
	}
	if e.Format != rows.Parquet {
		return rows.NewJSON(e.out, e.Format, columns, true), nil
	}
	return rows.NewWriter(e.out, e.Format, columns)
}

func (e *exporter) count() {
	if e.written++; e.written%progressRecords == 0 && e.Progress != nil {
		e.Progress(e.written)
	}
}
