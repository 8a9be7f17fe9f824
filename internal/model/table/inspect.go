package table

import (
	"context"
	"fmt"
	"math"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
)

const sampledPartitions = 1024

// Estimate returns about how many partitions a table or view has, and bytes in storage. Tokens
// spread evenly, so the share of the ring that the first partitions take gives the count.
func (e *Engine) Estimate(ctx context.Context, table *schema.Table) (partitions, bytes int64, err error) {
	name := nameOf(table)
	if table.View != nil {
		name.Object = table.View.Base
	}
	entry := e.catalog.Lease(name)
	if entry == nil {
		return 0, 0, nil
	}
	defer entry.Release()
	q := &rows.Query{Table: table, Tokens: &rows.TokenRange{First: math.MinInt64, Last: math.MaxInt64}, Slices: rows.AllRows, Now: e.now().Unix()}
	err = e.rows.Read(ctx, q, func(row *rows.Row) (rows.Step, error) {
		if partitions++; partitions < sampledPartitions {
			return rows.NextPartition, nil
		}
		share := (float64(row.Token) - math.MinInt64) / math.MaxUint64
		partitions = int64(sampledPartitions / max(share, 1e-12))
		return rows.Stop, nil
	})
	if err == nil {
		bytes, err = e.store.Size(ctx, kv.Whole(table.Rows))
	}
	return partitions, bytes, err
}

// A count of rows is taken from a sample of sampledRows, and by tokens if those are in sampledEnough partitions.
const sampledRows, sampledEnough = 1024, 16

// EstimateRows returns about how many rows a table or view has.
func (e *Engine) EstimateRows(ctx context.Context, table *schema.Table) (count int64, err error) {
	var partitions, size, token int64
	q := &rows.Query{Table: table, Tokens: &rows.TokenRange{First: math.MinInt64, Last: math.MaxInt64}, Slices: rows.AllRows}
	err = e.Read(ctx, e.store, q, func(row *rows.Row) (rows.Step, error) {
		if row.First {
			partitions++
		}
		for _, column := range table.Columns {
			size += int64(2 + len(row.Value(column)))
		}
		if count, token = count+1, row.Token; count < sampledRows {
			return rows.NextRow, nil
		}
		return rows.Stop, nil
	})
	if err != nil || count < sampledRows {
		return count, err
	}
	if partitions >= sampledEnough {
		return int64(sampledRows / max((float64(token)-math.MinInt64)/math.MaxUint64, 1e-12)), nil
	}
	stored, err := e.store.Size(ctx, kv.Whole(table.Rows))
	return max(count, stored*count/size), err
}

// HasEntries is [rows.Store.HasEntries]. It takes no lease, since its answer only chooses a plan.
func (e *Engine) HasEntries(ctx context.Context, table *schema.Table, search *rows.Search, least int64) (bool, error) {
	return e.rows.HasEntries(ctx, table, search, least)
}

// Sweep does at once what the background would: see [rows.Store.Sweep].
func (e *Engine) Sweep(ctx context.Context) error { return e.rows.Sweep(ctx) }

// Check verifies every table's rows, and that its indexes and views agree with them.
func (e *Engine) Check(ctx context.Context) error {
	for _, keyspace := range e.catalog.Databases() {
		for _, entry := range e.catalog.List(keyspace) {
			if err := e.check(ctx, entry.Name); err != nil {
				return fmt.Errorf("%s.%s: %w", keyspace, entry.Name.Object, err)
			}
		}
	}
	orphans, err := e.catalog.Orphans(ctx)
	if err == nil && len(orphans) > 0 {
		return fmt.Errorf("spaces %v hold keys and belong to nothing", orphans)
	}
	return err
}

func (e *Engine) check(ctx context.Context, name catalog.Name) error {
	entry := e.catalog.Lease(name)
	if entry == nil {
		return nil
	}
	defer entry.Release()
	if entry.Value.Table == nil {
		return nil
	}
	return e.rows.Check(ctx, entry.Value.Table)
}
