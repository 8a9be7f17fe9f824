// Package source is the contract between the SQL engine and the data models. Each model has a
// package below this one that shows its data as tables. None of them imports the engine.
//   - A source reads and writes only through its model, so indexes, views, validators, expiry and
//     change feeds stay right.
//   - A scan may return more rows than were asked for, and never fewer. It says which parts of a
//     [Request] it has met exactly, and the engine does the rest.
//   - Text compares and sorts as its UTF-8 bytes, and NULL sorts first.
//   - Writes are staged in a [kv.Joint], which the engine commits and syncs.
package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// What a source can report. It wraps these with the names and values concerned.
var (
	ErrNoDatabase = errors.New("no such database")
	ErrNoTable    = errors.New("no such table")
	ErrNoIndex    = errors.New("no such index")
	ErrExists     = errors.New("already exists")
	// ErrBadValue means that the model cannot hold a value, or that its rules refuse a row.
	ErrBadValue = errors.New("bad value")
	// ErrUnsupported means that the model has no such operation.
	ErrUnsupported = errors.New("not supported")
	// ErrStale means that a table's [Definition] no longer describes it. Asking the source again gives one that does.
	ErrStale = errors.New("the table's definition has changed")
)

// DuplicateError means that a row has the key of another.
type DuplicateError struct {
	// Index is the name of the unique index, or [PrimaryIndex].
	Index string
	// Key is the value that both have, as a user would write it.
	Key string
	// Existing is the other row, with every column.
	Existing Row
}

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("Duplicate entry '%s' for key '%s'", e.Key, e.Index)
}

// Source is one model's databases. It and its tables are safe for concurrent use.
type Source interface {
	// Owns reports whether a database of this name would be the source's. The engine asks its sources in order.
	Owns(database string) bool
	Databases(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, database string) ([]string, error)
	// Table is called for each statement, so it is cheap while nothing changes.
	Table(ctx context.Context, database, name string) (Table, error)
}

// Definer is a [Source] whose schema SQL can change. Each change is durable when it returns.
type Definer interface {
	CreateDatabase(ctx context.Context, database string) error
	DropDatabase(ctx context.Context, database string) error
	// CreateTable gives a table that has no primary index a hidden key.
	CreateTable(ctx context.Context, database, name string, definition *Definition) error
	DropTable(ctx context.Context, database, name string) error
	Truncate(ctx context.Context, database, name string) error
	// Alter returns once the change is in force, and an index can be read.
	Alter(ctx context.Context, database, name string, change Alteration) error
}

// Alteration is one of the types below.
type Alteration interface{ alteration() }

// The alterations.
type (
	// AddColumn gives the rows that exist the value Fill.
	AddColumn struct {
		Column Column
		Fill   Value
	}
	DropColumn struct{ Name string }
	// ChangeColumn renames a column or changes its definition.
	ChangeColumn struct {
		Name string
		To   Column
	}
	AddIndex  struct{ Index Index }
	DropIndex struct{ Name string }
	Rename    struct{ Database, Name string }
	// SetRetention with the zero Retention keeps rows for ever.
	SetRetention struct{ Retention Retention }
	// SetDeclared replaces [Definition.Declared].
	SetDeclared struct{ Declared string }
)

func (AddColumn) alteration()    {}
func (DropColumn) alteration()   {}
func (ChangeColumn) alteration() {}
func (AddIndex) alteration()     {}
func (DropIndex) alteration()    {}
func (Rename) alteration()       {}
func (SetRetention) alteration() {}
func (SetDeclared) alteration()  {}

// Retention hides the rows whose time is further back than Keep, and later deletes them.
type Retention struct {
	Keep time.Duration
	// Column holds each row's time. With none, that is when the row was written.
	Column string
}

// Table is one version of a table's definition, and the way to its rows.
type Table interface {
	// Definition must not be changed.
	Definition() *Definition
	// Estimate returns about how many rows there are, without reading them all.
	Estimate(ctx context.Context) (rows int64, err error)
	// Plan chooses how to read. A join calls it for each row that it looks up, so it is cheap.
	Plan(ctx context.Context, request *Request) (*Scan, error)
}

// Writer is a [Table] that can be changed. Its rows have every column, hidden ones too, and it keeps none of
// their memory. After an error the engine undoes the transaction to a [kv.Joint.Mark], or ends it.
type Writer interface {
	// Insert fills in a key that is hidden or that the model makes, if it is NULL.
	// A [DuplicateError] for a single row leaves nothing staged.
	Insert(ctx context.Context, tx *kv.Joint, rows []Row) error
	// Update takes a row as a scan of tx gave it. What the columns that are unchanged stand for stays exactly as it is.
	Update(ctx context.Context, tx *kv.Joint, old, updated Row) error
	Delete(ctx context.Context, tx *kv.Joint, old Row) error
}

// Finisher is a [Writer] that puts off some of a statement's work, such as what would renumber the rows still to come.
type Finisher interface {
	// FinishStatement is called once a statement's last change has succeeded, and before any commit.
	FinishStatement(ctx context.Context, tx *kv.Joint) error
}

// Sequencer is a [Table] that can number its rows, for AUTO_INCREMENT.
type Sequencer interface {
	// Next returns a number that is at least floor and that it has never returned, on any node.
	Next(ctx context.Context, floor uint64) (uint64, error)
	// Pass makes every later number greater than n, and uses none up.
	Pass(ctx context.Context, n uint64) error
}
