package modify

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// maxSkippedRows keeps a failed condition on static columns from reading a whole partition.
const maxSkippedRows = 100

// existence is IF EXISTS, IF NOT EXISTS, or neither.
type existence uint8

const (
	anyway existence = iota
	mustExist
	mustNotExist
)

// demand is all that is asked of one row, or of the static row.
type demand struct {
	clustering [][]byte
	existence  existence
	tests      []test
}

func (d *demand) add(e existence, tests ...test) error {
	switch {
	case e != anyway && d.existence != anyway && e != d.existence:
		return cqlerr.Invalid("Cannot mix IF EXISTS and IF NOT EXISTS conditions for the same row")
	case e == mustExist && len(d.tests) > 0:
		return cqlerr.Invalid("Cannot mix IF conditions and IF EXISTS for the same row")
	case e != anyway && len(d.tests) > 0, e == anyway && d.existence != anyway:
		return cqlerr.Invalid("Cannot mix IF conditions and IF NOT EXISTS for the same row")
	}
	d.existence, d.tests = e, append(d.tests, tests...)
	return nil
}

// holds tests a row, which may be nil.
func (d *demand) holds(row *rows.Row, exists bool) bool {
	if d.existence != anyway {
		return exists == (d.existence == mustExist)
	}
	if !exists {
		row = nil
	}
	for i := range d.tests {
		if !d.tests[i].holds(row) {
			return false
		}
	}
	return true
}

// transaction is the conditions of a statement or batch, which are all on one partition. When they fail, its
// result shows what Cassandra would have read to test them.
type transaction struct {
	table     *schema.Table
	isBatch   bool
	partition []byte

	static demand
	// demands is by a key that sorts in the table's order.
	demands map[string]*demand
	// tested lists the columns with conditions, in order. With wholeRows the result has all columns instead.
	tested    []*schema.Column
	wholeRows bool
	// setsStatic and namesRows mean that all static, or all regular, columns are read, and not only those tested.
	setsStatic, namesRows bool
	computations          []computation
	// refusal is a fault that Cassandra reports only if the conditions hold.
	refusal error
}

// checkIn refuses an IN, as a transaction has one row for each statement.
func (t *transaction) checkIn(s *Statement) error {
	what := "updates"
	if s.verb == restrict.Delete {
		what = "deletions"
	}
	switch {
	case s.where.PartitionIn() && t.isBatch:
		return cqlerr.Invalid("Batch with conditions cannot span multiple partitions (you cannot use IN on the partition key)")
	case s.where.PartitionIn():
		return cqlerr.Invalid("IN on the partition key is not supported with conditional %s", what)
	case s.where.ClusteringIn():
		return cqlerr.Invalid("IN on the clustering key columns is not supported with conditional %s", what)
	}
	return nil
}

// add takes in a statement, and its conditions on a row if it has any.
func (t *transaction) add(env *term.Env, s *Statement, partition []byte, clustering [][]byte) error {
	if t.partition != nil && !bytes.Equal(t.partition, partition) {
		return cqlerr.Invalid("Batch with conditions cannot span multiple partitions")
	}
	if t.partition, t.namesRows = partition, t.namesRows || s.namesRows(); !s.conditional() {
		return nil
	}
	t.setsStatic = t.setsStatic || s.setsStatic
	if s.existence != anyway {
		t.wholeRows = true
		return t.demandOn(clustering, !s.namesRows()).add(s.existence)
	}
	for _, c := range s.conditions {
		bound, err := c.bind(env)
		if err != nil {
			return err
		}
		if err := t.demandOn(clustering, c.column.Kind == schema.Static).add(anyway, bound); err != nil {
			return err
		}
		if !slices.Contains(t.tested, c.column) {
			t.tested = append(t.tested, c.column)
		}
	}
	return nil
}

func (t *transaction) demandOn(clustering [][]byte, static bool) *demand {
	if static {
		return &t.static
	}
	var key []byte
	for i, column := range t.table.Clustering {
		if clustering[i] == nil {
			break
		}
		start := len(key)
		if key = column.Type.AppendKey(key, clustering[i]); column.Descending {
			keyenc.Invert(key[start:])
		}
	}
	d := t.demands[string(key)]
	if d == nil {
		if d = (&demand{clustering: clustering}); t.demands == nil {
			t.demands = map[string]*demand{}
		}
		t.demands[string(key)] = d
	}
	return d
}

func (t *transaction) commit(ctx context.Context, store *rows.Store, write *rows.Write, result *stmt.Result) error {
	keys := slices.Sorted(maps.Keys(t.demands))
	write.If = func(guard *rows.Guard) (bool, error) {
		var live []*rows.Row
		var static *rows.Row // any row that has the static cells
		var err error
		holds := true
		for _, key := range keys {
			d := t.demands[key]
			if static, err = guard.Row(t.table, t.partition, d.clustering); err != nil {
				return false, err
			}
			exists := static != nil && !static.StaticOnly
			if holds = holds && d.holds(static, exists); exists {
				live = append(live, static)
			}
		}
		if len(keys) == 0 {
			if static, err = guard.Row(t.table, t.partition, nil); err != nil {
				return false, err
			}
		}
		if holds && t.static.holds(static, t.hasStatic(static)) {
			if t.refusal != nil {
				return false, t.refusal
			}
			for i := range t.computations {
				if err := t.computations[i].resolve(guard, write); err != nil {
					return false, err
				}
			}
			t.start(result, nil, true)
			return true, nil
		}
		return false, t.report(ctx, store, write.Now, live, static, result)
	}
	_, err := store.Write(ctx, write)
	return err
}

func (t *transaction) reads(column *schema.Column) bool {
	switch column.Kind {
	case schema.Static:
		return t.setsStatic || slices.Contains(t.tested, column)
	case schema.Regular:
		return t.namesRows
	}
	return true
}

func (t *transaction) hasStatic(row *rows.Row) bool {
	return row != nil && slices.ContainsFunc(t.table.Static, func(c *schema.Column) bool { return t.reads(c) && row.Value(c) != nil })
}

// start begins a result with [applied] and the columns. With no columns, it adds its one row too.
func (t *transaction) start(result *stmt.Result, columns []*schema.Column, applied bool) {
	specs := []stmt.ColumnSpec{{Keyspace: t.table.Keyspace, Table: t.table.Name, Name: "[applied]", Type: types.Boolean}}
	for _, c := range columns {
		specs = append(specs, stmt.ColumnSpec{Keyspace: t.table.Keyspace, Table: t.table.Name, Name: c.Name, Type: c.Type})
	}
	if result.StartRows(specs); columns == nil {
		result.AppendRow(types.BoolValue(applied))
	}
}

// report fills the result of conditions that failed.
func (t *transaction) report(ctx context.Context, store *rows.Store, now int64, live []*rows.Row, static *rows.Row, result *stmt.Result) error {
	columns := t.tested
	if t.wholeRows {
		columns = t.table.Columns
	} else if t.isBatch {
		columns = slices.Concat(t.table.PartitionKey, t.table.Clustering, t.tested)
	}
	t.start(result, columns, false)
	show := func(row *rows.Row) {
		result.AppendValue(types.BoolValue(false))
		for _, column := range columns {
			source := row
			if column.Kind == schema.Static {
				source = static
			}
			if source != nil && t.reads(column) {
				result.AppendValue(source.Value(column))
			} else {
				result.AppendValue(nil)
			}
		}
		result.EndRow()
	}
	for _, row := range live {
		show(row)
	}
	if len(t.demands) == 0 {
		// With only static conditions, the first row shows whether the partition exists at all. If no regular
		// column is read, only a row that was inserted can be seen.
		skipped := 0
		first := &rows.Query{Table: t.table, Partitions: [][]byte{t.partition}, Slices: rows.AllRows, Now: now}
		err := store.Read(ctx, first, func(row *rows.Row) (rows.Step, error) {
			switch {
			case row.StaticOnly:
			case !t.namesRows && !row.Inserted() && skipped < maxSkippedRows:
				skipped++
				return rows.NextRow, nil
			default:
				show(row)
			}
			return rows.Stop, nil
		})
		if err != nil {
			return err
		}
	}
	switch {
	case result.RowCount > 0:
	case t.hasStatic(static):
		show(static)
	default:
		t.start(result, nil, false)
	}
	return nil
}
