package export

import (
	"bytes"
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
	if e.Format == rows.Parquet {
		if err := e.fitToValues(ctx, db, columns); err != nil {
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

// Most readers of Parquet take decimals of up to usualDigits, and none more than mostDigits.
const usualDigits, mostDigits = 38, 76

// fitToValues reads the columns whose types say too little for Parquet: text that may not be UTF-8, and wide decimals.
func (e *exporter) fitToValues(ctx context.Context, db *sql.DB, columns []rows.Column) error {
	anyBytes := slices.ContainsFunc(bytesModels, func(model string) bool { return strings.HasPrefix(e.From.Database, model) })
	var loose fitter
	var places []int
	for i, c := range columns {
		if c.Kind == rows.Text && anyBytes || c.Kind == rows.Decimal && c.Whole+c.Scale > usualDigits {
			loose, places = append(loose, rows.Column{Name: c.Name, Kind: c.Kind}), append(places, i)
		}
	}
	if len(loose) == 0 {
		return nil
	}
	err := e.scan(ctx, db, loose, loose)
	for i, c := range loose {
		columns[places[i]] = c
	}
	return err
}

// fitter widens its columns to hold each row.
type fitter []rows.Column

func (f fitter) Write(row [][]byte) error {
	for i, value := range row {
		switch c := &f[i]; {
		case c.Kind == rows.Text && !utf8.Valid(value):
			c.Kind = rows.Bytes
		case c.Kind == rows.Decimal:
			whole, fraction, _ := bytes.Cut(bytes.TrimLeft(value, "-0"), []byte("."))
			if c.Whole, c.Scale = max(c.Whole, len(whole)), max(c.Scale, len(fraction)); c.Whole+c.Scale > mostDigits {
				c.Kind = rows.Text
			}
		}
	}
	return nil
}

func (fitter) Close() error { return nil }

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
