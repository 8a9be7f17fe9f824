package export

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/rows"
)

// bytesModels start the names of the databases whose text can be any bytes.
var bytesModels = []string{"redis_", "hbase_", "riak_", "memcached"}

func (e *exporter) table(ctx context.Context) error {
	db, err := e.Server.BulkSQL(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // it was only read
	columns, err := client.Describe(ctx, db, e.From)
	if err != nil {
		return err
	}
	if e.Format == rows.Parquet && slices.ContainsFunc(bytesModels, func(model string) bool { return strings.HasPrefix(e.From.Database, model) }) {
		if err := e.scan(ctx, db, columns, bytesFinder(columns)); err != nil {
			return err
		}
	}
	w, err := e.newWriter(columns)
	if err != nil {
		return err
	}
	if err := e.scan(ctx, db, columns, tableWriter{w, e, columns}); err != nil {
		return err
	}
	return w.Close()
}

func (e *exporter) scan(ctx context.Context, db *sql.DB, columns []rows.Column, w rows.Writer) error {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = client.Quote(c.Name)
	}
	result, err := db.QueryContext(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+e.From.SQL())
	if err != nil {
		return err
	}
	defer func() { _ = result.Close() }() // Copy reports the same
	_, err = rows.Copy(w, result)
	return err
}

// bytesFinder changes the kind of each column of text that is not all UTF-8, as Parquet's must be.
type bytesFinder []rows.Column

func (f bytesFinder) Write(row [][]byte) error {
	for i, value := range row {
		if f[i].Kind == rows.Text && !utf8.Valid(value) {
			f[i].Kind = rows.Bytes
		}
	}
	return nil
}

func (bytesFinder) Close() error { return nil }

// tableWriter counts rows, and spells out their booleans.
type tableWriter struct {
	rows.Writer
	e       *exporter
	columns []rows.Column
}

var booleans = map[string][]byte{"0": []byte("false"), "1": []byte("true")}

func (w tableWriter) Write(row [][]byte) error {
	for i, value := range row {
		if w.columns[i].Kind == rows.Bool && booleans[string(value)] != nil {
			row[i] = booleans[string(value)]
		}
	}
	w.e.count()
	return w.Writer.Write(row)
}
