package load

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

// MySQL's numbers for errors.
var (
	missingCodes = []uint16{1049, 1146}
	// After these the statement has stored nothing, and may succeed if it is sent again.
	conflictCodes = []uint16{1205, 1213}
	// After these the statement may have been committed.
	unknownCodes = []uint16{1053, 1180, 1317}
	// These are faults of the session or the table, and of no one row.
	fatalCodes = []uint16{1036, 1044, 1045, 1049, 1054, 1064, 1114, 1142, 1143, 1146, 1227, 1235, 1290, 3105}
)

const conflictTries = 8

func hasNumber(err error, codes []uint16) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(codes, failure.Number)
}

type table struct {
	db *sql.DB
	Options
	in      *records.Input
	columns []rows.Column
	// places finds a column by each spelling that has been seen.
	places    map[string]int
	converter *records.Converter
	created   bool
	text      []byte
}

func openTable(ctx context.Context, in *records.Input, options Options) (target, error) {
	db, err := options.Server.BulkSQL(ctx)
	return &table{db: db, Options: options, in: in, places: map[string]int{}}, err
}

func (t *table) close() { _ = t.db.Close() }

func (t *table) describe(ctx context.Context) (_ records.Target, err error) {
	if t.columns, err = client.Describe(ctx, t.db, t.Into); hasNumber(err, missingCodes) {
		err = nil
	}
	return records.Target{Table: true, Columns: t.columns}, err
}

// create allows one batch at a time, so that of two rows with one key it is the first that is stored.
func (t *table) create(ctx context.Context, columns []rows.Column) (senders int, err error) {
	if t.converter = t.in.Converter(); t.columns != nil {
		return 1, t.checkFits(columns)
	}
	statement, err := createTable(t.Into, columns, t.Key)
	if err != nil {
		return 0, err
	}
	if _, err = t.db.ExecContext(ctx, statement); hasNumber(err, missingCodes) {
		if _, err = t.db.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+client.Quote(t.Into.Database)); err == nil {
			_, err = t.db.ExecContext(ctx, statement)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("creating %v: %w", t.Into, err)
	}
	for _, c := range columns {
		if name := rows.ColumnName(c.Name); name != c.Name && t.in.Note != nil {
			t.in.Note(fmt.Sprintf("SQL cannot name a column %q, so it is named %q", c.Name, name))
		}
	}
	t.created = true
	t.columns, err = client.Describe(ctx, t.db, t.Into)
	return 1, err
}

// checkFits refuses a key that is not the table's, since the user counts on it to keep repeats out.
func (t *table) checkFits(columns []rows.Column) error {
	for _, c := range columns {
		if t.find(c.Name) < 0 {
			return fmt.Errorf("%v has no column %q: add it with ALTER TABLE, or import into a new table", t.Into, c.Name)
		}
	}
	key := slices.DeleteFunc(slices.Clone(t.columns), func(c rows.Column) bool { return !c.InKey })
	if len(t.Key) > 0 && (len(key) != len(t.Key) || slices.ContainsFunc(t.Key, func(name string) bool { return rows.Find(key, name) < 0 })) {
		return fmt.Errorf("--key: %v exists, and that is not its primary key: leave the flag out, or import into a new table", t.Into)
	}
	return nil
}

func (t *table) find(name string) int {
	at, known := t.places[name]
	if known {
		return at
	}
	if at = rows.Find(t.columns, name); at >= 0 && len(t.places) < 4*len(t.columns) {
		t.places[strings.Clone(name)] = at
	}
	return at
}

// add keeps a record as its columns' literals, each named as its column is.
func (t *table) add(b *batch, record bson.Doc) (err error) {
	before := len(b.Buf)
	mark := b.OpenElement(len(b.lines), bson.TypeDoc)
	seen := make([]bool, len(t.columns))
	for name, v := range record.All() {
		switch at := t.find(name); {
		case at < 0 && t.created:
			err = fmt.Errorf("field %q is not in the pipe's first %d MiB, so it has no column: give it one with --type", name, records.SampleBytes>>20)
		case at < 0:
			err = fmt.Errorf("the table has no column %q", name)
		case t.columns[at].Generated: // an export has it
		case seen[at]:
			err = fmt.Errorf("the record has two fields for column %q", t.columns[at].Name)
		default:
			seen[at] = true
			t.text, err = t.appendLiteral(t.text[:0], v, t.columns[at])
			b.Add(t.columns[at].Name, bson.StringOf(t.text))
		}
		if err != nil {
			b.Buf = b.Buf[:before]
			return err
		}
	}
	if b.Close(mark); len(b.Buf)-before > maxRowBytes {
		b.Buf = b.Buf[:before]
		return fmt.Errorf("the record is larger than %d MiB as SQL", maxRowBytes>>20)
	}
	return nil
}

func (t *table) store(ctx context.Context, records bson.Doc, _ int) outcome {
	result := outcome{refused: map[int]error{}}
	left := records.Values()
	// A statement is atomic, so one that a row fails is cut down until that row is alone. Its size then grows back.
	for size := len(left); len(left) > 0; {
		size = min(size, len(left))
		err := t.insert(ctx, left[:size])
		switch refusal, answered := errors.AsType[*mysql.MySQLError](err); {
		case err == nil:
			result.done, left, size = result.done+size, left[size:], 2*size
		case !answered || hasNumber(err, unknownCodes):
			result.err, result.unknown = fmt.Errorf("the server did not confirm a batch: %w", err), result.done+size
			return result
		case hasNumber(err, fatalCodes):
			result.err = err
			return result
		case size > 1:
			size /= 2
		default:
			result.refused[result.done] = errors.New(refusal.Message)
			result.done, left = result.done+1, left[1:]
		}
	}
	return result
}

func (t *table) insert(ctx context.Context, records []bson.Value) (err error) {
	statement := insertStatement(t.Into, records)
	for try := range conflictTries {
		if _, err = t.db.ExecContext(ctx, statement); !hasNumber(err, conflictCodes) {
			break
		}
		time.Sleep(time.Millisecond << try)
	}
	return err
}

// insertStatement names the columns that any of the records has. The others take their defaults.
func insertStatement(into client.Name, records []bson.Value) string {
	places, names := map[string]int{}, []string{}
	for _, record := range records {
		for name := range record.Doc().All() {
			if _, seen := places[name]; !seen {
				places[name], names = len(names), append(names, client.Quote(name))
			}
		}
	}
	text := fmt.Appendf(nil, "INSERT INTO %s (%s) VALUES ", into.SQL(), strings.Join(names, ","))
	literals := make([]string, len(names))
	for _, record := range records {
		for i := range literals {
			literals[i] = "DEFAULT"
		}
		for name, literal := range record.Doc().All() {
			literals[places[name]] = literal.Text()
		}
		text = append(text, '(')
		for _, literal := range literals {
			text = append(append(text, literal...), ',')
		}
		text = append(bytes.TrimSuffix(text, []byte(",")), "),"...)
	}
	return string(text[:len(text)-1])
}
