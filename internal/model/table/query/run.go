package query

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/selector"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	unlimited = math.MaxInt
	// rowsBetweenChecks is how often a read looks whether it has been cancelled.
	rowsBetweenChecks = 256
)

// run is one execution. Runs are pooled, so that a read by key allocates nothing here.
type run struct {
	execution
	buffer restrict.Buffer
	output selector.Output
	groups groups
	progress
	// visitor is visit, bound once.
	visitor func(*rows.Row) (rows.Step, error)
}

// execution is the part of a run that starts from zero each time.
type execution struct {
	*Select
	ctx    context.Context
	result *stmt.Result
	env    term.Env
	query  rows.Query
	filter restrict.Filter
	sorter sorter

	// wanted is what is left of LIMIT, and maxRows the most rows to make now.
	wanted, maxRows, maxInPartition int
	paged                           bool
	visited                         int
	// newPartition means that no row of the result has come from the partition that is being read.
	newPartition bool
	// stopped means that the result filled before the rows ran out.
	stopped bool
}

var runs = sync.Pool{New: func() any {
	r := &run{}
	r.visitor = r.visit
	return r
}}

// Execute implements [stmt.Statement].
func (s *Select) Execute(ctx context.Context, options *stmt.Options, result *stmt.Result) error {
	r := runs.Get().(*run)
	r.Select, r.ctx, r.result = s, ctx, result
	r.env = term.Env{Values: options.Values, Now: options.Now}
	err := r.execute(options)

	r.execution, r.progress, r.groups.open = execution{}, progress{position: r.position[:0]}, false
	r.buffer.Reset()
	r.output.Finish()
	r.groups.bucket.Finish()
	runs.Put(r)
	return err
}

func (r *run) execute(options *stmt.Options) error {
	if err := r.bindRead(options); err != nil {
		return err
	}
	if err := r.bindLimits(options); err != nil {
		return err
	}
	r.output.Start(r.list, &r.env, options.NowSeconds)
	if r.grouping != nil && r.grouping.bucket != nil {
		r.groups.bucket.Start(r.grouping.bucket, &r.env, options.NowSeconds)
	}
	result := r.result
	result.StartRows(r.list.Columns)
	result.Warnings = append(result.Warnings, r.warnings...)
	if !r.readsNothing() && r.wanted > 0 {
		if err := r.source.Read(r.ctx, &r.query, r.visitor); err != nil {
			return err
		}
		r.record()
	}
	if r.grouping != nil {
		if err := r.endGroups(); err != nil {
			return err
		}
	}
	switch {
	case len(r.sorter.entries) > 0:
		r.sorter.sort(result, r.reverse, r.wanted)
	case r.stopped && result.RowCount < r.wanted:
		r.returned += result.RowCount
		r.pastPartition = r.pastPartition || r.inPartition >= r.maxInPartition
		result.PagingState = r.encode(r.table)
	}
	return nil
}

func (r *run) bindRead(options *stmt.Options) (err error) {
	q := &r.query
	q.Table, q.Reverse, q.Now = r.table, r.reverse, options.NowSeconds
	if r.where.KeyRange() {
		q.Tokens = new(rows.TokenRange)
		*q.Tokens, err = r.where.Tokens(&r.env, &r.buffer)
	} else {
		q.Partitions, err = r.where.Partitions(&r.env, &r.buffer)
	}
	if errors.Is(err, restrict.ErrEmptyKey) {
		// Cassandra does not look at the key of a read that can find no row.
		if runs, failure := r.where.Slices(&r.env, &r.buffer); len(runs) == 0 {
			return failure
		}
	}
	if err != nil {
		return err
	}
	switch level := options.Consistency; {
	case level == stmt.Any:
		return cqlerr.Invalid("ANY ConsistencyLevel is only supported for writes")
	case level.IsSerial() && (q.Tokens != nil || len(q.Partitions) > 1):
		return cqlerr.Invalid("SERIAL/LOCAL_SERIAL consistency may only be requested for one partition at a time")
	case level.IsSerial():
		r.result.MustSync = true
	}
	if q.Tokens == nil && len(q.Partitions) == 0 {
		return nil
	}
	if q.Slices, err = r.where.Slices(&r.env, &r.buffer); err != nil || len(q.Slices) == 0 {
		return err
	}
	if err := restrict.CheckCombinations(len(q.Partitions), len(q.Slices)); err != nil {
		return err
	}
	r.filter, err = r.where.Filter(&r.env, &r.buffer)
	q.Lookup = r.filter.Lookup()
	return err
}

func (r *run) readsNothing() bool {
	return len(r.query.Slices) == 0 || r.query.Tokens != nil && r.query.Tokens.First > r.query.Tokens.Last
}

func (r *run) bindLimits(options *stmt.Options) (err error) {
	if r.wanted, err = r.bindLimit(r.limit); err != nil {
		return err
	}
	if r.maxInPartition, err = r.bindLimit(r.partitionLimit); err != nil {
		return err
	}
	if r.onePerPartition {
		r.maxInPartition = 1
	}
	r.paged, r.maxRows = options.PageSize > 0, unlimited
	if r.sortBy != nil {
		if r.paged && (r.grouping != nil || !r.readsNothing()) {
			return cqlerr.Invalid("Cannot page queries with both ORDER BY and a IN restriction on the partition key; " +
				"remove one of them and sort in the client, or disable paging for this query")
		}
		// Each partition is already in order, so no more than the limit of any one can matter.
		r.maxInPartition = min(r.maxInPartition, r.wanted)
		return nil
	}
	if len(options.PagingState) > 0 {
		if err := r.decode(r.table, options.PagingState); err != nil {
			return err
		}
		// The position is written over as the read goes on, so the read gets the client's copy.
		r.query.After, r.query.AfterPartition = options.PagingState[positionAt:], r.pastPartition
		r.wanted -= r.returned
	}
	if r.maxRows = r.wanted; r.paged {
		r.maxRows = min(r.wanted, options.PageSize)
	}
	return nil
}

func (r *run) bindLimit(limit term.Term) (int, error) {
	if limit == nil || term.IsUnset(limit, &r.env) {
		return unlimited, nil
	}
	value, err := limit.Eval(&r.env)
	switch {
	case err != nil:
		return 0, err
	case len(value) == 0:
		return 0, cqlerr.Invalid("Invalid null value of limit")
	case types.Int64(value) <= 0:
		return 0, cqlerr.Invalid("LIMIT must be strictly positive")
	}
	return int(types.Int64(value)), nil
}

func (r *run) visit(row *rows.Row) (rows.Step, error) {
	if r.visited++; r.visited%rowsBetweenChecks == 0 && r.ctx.Err() != nil {
		return rows.Stop, context.Cause(r.ctx)
	}
	r.newPartition = r.newPartition || row.First
	switch {
	case row.StaticOnly && !r.showsStatic, (row.First || r.visited == 1) && !r.filter.PassesPartition(row):
		return rows.NextPartition, nil
	case !r.filter.PassesRow(row):
		return rows.NextRow, nil
	}
	if r.query.Matched++; r.grouping != nil {
		return r.visitGrouped(row)
	}

	err := r.startResultRow(row)
	if err == nil {
		r.result.Data, err = r.output.AppendRow(r.result.Data, row)
	}
	switch r.result.EndRow(); {
	case err != nil:
		return rows.Stop, err
	case r.full():
		r.position, r.pastPartition = row.AppendPosition(r.position[:0]), row.StaticOnly
		return rows.Stop, nil
	case r.inPartition >= r.maxInPartition:
		return rows.NextPartition, nil
	}
	return rows.NextRow, nil
}

// startResultRow counts the row of the result that starts with row.
func (r *run) startResultRow(row *rows.Row) error {
	if r.newPartition {
		r.newPartition, r.inPartition = false, 0
	}
	r.inPartition++
	if r.sortBy == nil {
		return nil
	}
	return r.sorter.note(r.Select, row, len(r.result.Data))
}

// full reports whether the result has all that it may, and notes it.
func (r *run) full() bool {
	r.stopped = r.result.RowCount >= r.maxRows || r.paged && len(r.result.Data) >= maxPageBytes
	return r.stopped
}
