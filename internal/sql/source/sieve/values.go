package sieve

import (
	"context"
	"fmt"
	"time"

	"github.com/steledb/stele/internal/sql/source"
)

// TextColumn describes a column that always holds a string of any bytes.
func TextColumn(name string) source.Column {
	return source.Column{Name: name, Kind: source.Text, NotNull: true, AnyBytes: true}
}

// ExpiryColumn holds what [Expiry] returns.
var ExpiryColumn = source.Column{Name: "expires_at", Kind: source.DateTime, Digits: 3}

// lastMillisecond is the latest that SQL has a date for.
var lastMillisecond = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli() - 1

// Expiry returns the value of a time in milliseconds since 1970, which is 0 for never.
func Expiry(millis int64) source.Value {
	if millis == 0 {
		return nil
	}
	return time.UnixMilli(min(millis, lastMillisecond)).UTC()
}

// Millis is the reverse of [Expiry].
func Millis(expiry source.Value) int64 {
	if expiry == nil {
		return 0
	}
	return max(expiry.(time.Time).UnixMilli(), 1)
}

// Bytes returns the bytes of a string in a row.
func Bytes(row source.Row, column int) []byte { return []byte(row[column].(string)) }

// CheckNulls refuses a row that has NULL where a table takes none.
func CheckNulls(definition *source.Definition, row source.Row) error {
	for i, column := range definition.Columns {
		if column.NotNull && row[i] == nil {
			return fmt.Errorf("%w: column '%s' cannot be null", source.ErrBadValue, column.Name)
		}
	}
	return nil
}

// Duplicate returns the error for a row that is in the way, whose first columns are its primary key.
func Duplicate(keyColumns int, existing ...source.Value) error {
	key := fmt.Sprint(existing[0])
	for _, part := range existing[1:keyColumns] {
		key += fmt.Sprint("-", part)
	}
	return &source.DuplicateError{Index: source.PrimaryIndex, Key: key, Existing: existing}
}

// Fixed is the [source.Definer] of a model whose tables SQL cannot define. Its value says why.
type Fixed string

func (f Fixed) refuse(statement string) error {
	return fmt.Errorf("%s is %w: %s", statement, source.ErrUnsupported, string(f))
}

// CreateDatabase refuses.
func (f Fixed) CreateDatabase(context.Context, string) error { return f.refuse("CREATE DATABASE") }

// DropDatabase refuses.
func (f Fixed) DropDatabase(context.Context, string) error { return f.refuse("DROP DATABASE") }

// CreateTable refuses.
func (f Fixed) CreateTable(context.Context, string, string, *source.Definition) error {
	return f.refuse("CREATE TABLE")
}

// DropTable refuses.
func (f Fixed) DropTable(context.Context, string, string) error { return f.refuse("DROP TABLE") }

// Alter refuses.
func (f Fixed) Alter(_ context.Context, _, _ string, change source.Alteration) error {
	switch change.(type) {
	case source.AddIndex, source.DropIndex:
		return f.refuse("an index")
	case source.SetRetention:
		return f.refuse("retention")
	case source.Rename:
		return f.refuse("RENAME TABLE")
	}
	return f.refuse("ALTER TABLE")
}
