package thrift

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
)

// stampChanges gives every change the call's timestamp.
func (a *arguments) stampChanges() {
	for i := range a.changes {
		a.changes[i].Timestamp = a.timestamp
	}
}

// mutateRow drops a put that names only a family, where mutateRows refuses it. Both are as HBase does.
func (c *conn) mutateRow() error {
	a := &c.args
	a.changes = slices.DeleteFunc(a.changes, func(change cell.Change) bool { return change.Kind == cell.Put && change.Qualifier == nil })
	a.mutations = append(a.mutations, cell.Mutation{Row: a.row, Changes: a.changes, DeletesFirst: true})
	return c.mutateRows()
}

func (c *conn) mutateRows() error {
	a := &c.args
	a.stampChanges()
	rest := a.changes
	for i := range a.mutations {
		m := &a.mutations[i]
		m.Changes, rest = rest[:len(m.Changes)], rest[len(m.Changes):]
	}
	return c.engine.Write(c.ctx, a.table, a.mutations)
}

// oneColumn returns the call's column, which has no family if it was left out.
func (a *arguments) oneColumn() cell.Column {
	if len(a.columns) == 0 {
		return cell.Column{}
	}
	return a.columns[0]
}

func (c *conn) deleteAll() error {
	c.args.changes = append(c.args.changes, cell.Change{Kind: cell.Delete, Column: c.args.oneColumn()})
	return c.mutateRow()
}

func (c *conn) deleteAllRow() error {
	c.args.changes = append(c.args.changes, cell.Change{Kind: cell.DeleteRow})
	return c.mutateRow()
}

func (c *conn) atomicIncrement() error {
	a := &c.args
	step := cell.Operand{Column: a.oneColumn(), Value: cell.Counter(a.amount)}
	if step.Qualifier == nil {
		step.Qualifier = []byte{}
	}
	puts, err := c.engine.Increment(c.ctx, a.table, a.row, []cell.Operand{step})
	if err == nil {
		c.out.i64(returned, int64(binary.BigEndian.Uint64(puts[0].Value)))
	}
	return err
}

// incrementRows stops at the first that fails, and those before it stay.
func (c *conn) incrementRows() error {
	for made, step := range c.args.increments {
		steps := []cell.Operand{{Column: cell.ParseColumn(step.column), Value: cell.Counter(step.amount)}}
		if _, err := c.engine.Increment(c.ctx, string(step.table), step.row, steps); err != nil && made > 0 {
			return fmt.Errorf("%w: %w, after %d increments", hbase.ErrPartial, err, made)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) append() error {
	a := &c.args
	if len(a.columns) != len(a.values) {
		return invalid("there are %d columns and %d values", len(a.columns), len(a.values))
	}
	suffixes := make([]cell.Operand, len(a.columns))
	for i := range suffixes {
		suffixes[i] = cell.Operand{Column: a.columns[i], Value: a.values[i]}
	}
	puts, err := c.engine.Append(c.ctx, a.table, a.row, suffixes)
	if err == nil {
		c.out.list(returned, thrift.STRUCT, len(puts))
		for _, put := range puts {
			c.out.cell(put.Value, put.Timestamp)
		}
	}
	return err
}

// checkAndPut puts even if the mutation says that it is a delete, as HBase does.
func (c *conn) checkAndPut() error {
	a := &c.args
	if len(a.changes) != 1 {
		return invalid("checkAndPut takes one mutation")
	}
	a.changes[0].Kind = cell.Put
	a.stampChanges()
	matched, err := c.engine.CheckAndWrite(c.ctx, a.table, a.oneColumn(), a.value, cell.Mutation{Row: a.row, Changes: a.changes})
	if err == nil {
		c.out.flag(returned, matched)
	}
	return err
}
