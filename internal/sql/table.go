//go:build gms_pure_go

package sql

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/sql/source"
)

// table shows a source's table to go-mysql-server, for one statement.
type table struct {
	*tableState
	// projection is the columns that rows have, or nil for all.
	projection []string
	schema     gms.Schema
	// narrowed is about how many rows pass the table's filters, or 0 if no index serves them.
	narrowed uint64
}

// tableState is what all the uses of a table in a statement share.
type tableState struct {
	*shape
	statement *statement
	db        *database
	name      string
	source    source.Table
	full      gms.Schema
	estimate  int64
	editor    *editor
	// numbered is the highest AUTO_INCREMENT value that the statement has taken from the source.
	numbered uint64
}

// The interfaces that go-mysql-server looks for.
var _ interface {
	gms.ProjectedTable
	gms.PrimaryKeyTable
	gms.IndexSearchableTable
	gms.IndexedTable
	gms.StatisticsTable
	gms.CheckTable
	gms.CommentedTable
	gms.InsertableTable
	gms.ReplaceableTable
	gms.UpdatableTable
	gms.DeletableTable
	gms.AutoIncrementTable
} = (*table)(nil)

func (st *statement) newTable(ctx *gms.Context, db *database, name string, from source.Table) (*table, error) {
	shape, err := st.engine.shapes.of(ctx, db.name, name, from.Definition())
	if err != nil {
		return nil, err
	}
	ddl, _ := st.parsed.tree.(*ast.DDL)
	expression := func(text string) *gms.ColumnDefaultValue {
		if text == "" || ddl != nil && ddl.OptSelect != nil { // a copy takes no defaults
			return nil
		}
		return gms.NewUnresolvedColumnDefaultValue(text)
	}
	// Each statement gets its own columns, since binding changes them.
	schema := make(gms.Schema, len(shape.columns), len(shape.columns)+1)
	for i, c := range shape.columns {
		schema[i] = &gms.Column{
			Name: c.Name, Source: name, DatabaseSource: db.name, Type: c.typ, Nullable: !c.NotNull, PrimaryKey: slices.Contains(shape.key, i),
			Default: expression(c.declared.Default), OnUpdate: expression(c.declared.OnUpdate),
			AutoIncrement: c.declared.AutoIncrement, Comment: c.declared.Comment,
		}
		if c.declared.AutoIncrement {
			schema[i].Extra = "auto_increment"
		} else if c.Derived {
			schema[i].Extra = "VIRTUAL GENERATED" // by which tools know not to set it
		}
	}
	if st.rewrites {
		schema = append(schema, &gms.Column{
			Name: gms.HiddenSystemColumnPrefix + strconv.Itoa(len(st.tables)), Source: name, DatabaseSource: db.name,
			Type: originType{types.LongBlob}, Nullable: true, HiddenSystem: true,
			PrimaryKey: len(shape.key) == 0, // an UPDATE of a join wants a key
		})
	}
	state := &tableState{shape: shape, statement: st, db: db, name: name, source: from, full: schema, estimate: -1}
	return &table{tableState: state, schema: schema}, nil
}

// origin is a row as its source gave it. In an UPDATE or a DELETE it rides along in a last, hidden column.
type origin struct {
	row source.Row
	// edited makes the row differ from what it was.
	edited bool
}

// String tells rows apart, for the joins that hash them.
func (o *origin) String() string {
	digest := sha256.New()
	for _, value := range o.row {
		text := fmt.Sprint(value)
		_, _ = fmt.Fprintf(digest, "%T %d %s", value, len(text), text) // a hash takes every write
	}
	return string(digest.Sum(nil))
}

// originType lets an origin pass unchanged, and makes two rows differ only if one is edited.
type originType struct{ anyType }

type anyType = gms.Type

func (originType) Compare(_ context.Context, _, after any) (int, error) {
	if o, ok := after.(*origin); ok && o.edited {
		return 1, nil
	}
	return 0, nil
}

func (originType) Convert(_ context.Context, v any) (any, gms.ConvertInRange, error) {
	return v, gms.InRange, nil
}

// values turns a source's row that has every column into the engine's.
func (t *tableState) values(from source.Row) gms.Row {
	row := make(gms.Row, len(t.columns))
	for i := range row {
		if row[i] = from[i]; row[i] != nil && t.columns[i].read != nil {
			row[i] = t.columns[i].read(row[i])
		}
	}
	return row
}

func (t *table) Name() string                   { return t.name }
func (t *table) String() string                 { return t.db.name + "." + t.name }
func (t *table) Schema(*gms.Context) gms.Schema { return t.schema }
func (t *table) Collation() gms.CollationID     { return gms.Collation_Default }
func (t *table) Comment() string                { return t.declared.Comment }
func (t *table) Projections() []string          { return t.projection }

func (t *table) PrimaryKeySchema(*gms.Context) gms.PrimaryKeySchema {
	return gms.PrimaryKeySchema{Schema: t.full, PkOrdinals: t.key}
}

func (t *table) WithProjections(_ *gms.Context, names []string) (gms.Table, error) {
	projected := *t
	projected.projection, projected.schema = names, make(gms.Schema, len(names))
	for i, name := range names {
		place := t.place(name)
		if place < 0 {
			return nil, gms.ErrColumnNotFound.New(name)
		}
		projected.schema[i] = t.full[place]
	}
	return &projected, nil
}

func (t *table) GetChecks(*gms.Context) (checks []gms.CheckDefinition, _ error) {
	for _, c := range t.declared.Checks {
		checks = append(checks, gms.CheckDefinition{Name: c.Name, CheckExpression: c.Expression, Enforced: c.Enforced})
	}
	return checks, nil
}

// RowCount is an estimate, so COUNT(*) does not use it.
func (t *table) RowCount(ctx *gms.Context) (_ uint64, exact bool, err error) {
	if t.estimate < 0 {
		if t.estimate, err = t.source.Estimate(ctx); err != nil {
			return 0, false, err
		}
	}
	if t.narrowed > 0 {
		return min(t.narrowed, uint64(t.estimate)), false, nil
	}
	return uint64(t.estimate), false, nil
}

// DataLength is not known.
func (t *table) DataLength(*gms.Context) (uint64, error) { return 0, nil }

// The builder reads every table itself, so go-mysql-server has no way to.

var errUnplanned = unsupported("this way of reading a table")

func (t *table) Partitions(*gms.Context) (gms.PartitionIter, error) { return nil, errUnplanned }

func (t *table) PartitionRows(*gms.Context, gms.Partition) (gms.RowIter, error) {
	return nil, errUnplanned
}

func (t *table) LookupPartitions(*gms.Context, gms.IndexLookup) (gms.PartitionIter, error) {
	return nil, errUnplanned
}
