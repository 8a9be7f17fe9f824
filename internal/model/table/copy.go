package table

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/upkeep"
)

// A copy commits this many rows at once, or fewer if they have this many bytes.
const copyRows, copyBytes = 512, 4 << 20

// Convert returns a row as an insert into the table that is given. Its bytes are its own.
type Convert func(into *schema.Table, row *rows.Row) (rows.Mutation, error)

// Copy replaces a table by another definition, which is not yet published, and its rows by what convert
// makes of them. The table can be read meanwhile, and refuses writes. If the copy fails or its node
// stops, the table is as it was.
func (e *Engine) Copy(ctx context.Context, old, next *schema.Table, convert Convert) error {
	ctx, unlock, err := e.lockCopy(ctx, old)
	if err != nil {
		return err
	}
	defer unlock()
	next.Empty()
	for _, index := range next.Indexes {
		index.State = schema.Readable
	}
	for _, view := range next.Views {
		view.View.State = schema.Readable
	}
	var frozen *schema.Table
	err = e.Define(ctx, old.Keyspace, func(d *ddl.Definer) error {
		if d.Table(old.Name) != old {
			return ErrStale
		}
		frozen = old.Clone()
		frozen.Successor = next
		return d.Replace(frozen)
	})
	if err == nil {
		err = e.copyInto(ctx, frozen, convert)
	}
	if err == nil {
		err = e.Define(ctx, old.Keyspace, func(d *ddl.Definer) error {
			if d.Table(old.Name) != frozen {
				return ErrStale
			}
			done := next.Clone()
			done.Sequence, done.Copied = old.Sequence, true
			return d.Replace(done)
		})
	}
	if err != nil {
		err = errors.Join(err, e.dropSuccessor(context.WithoutCancel(ctx), old))
	}
	return err
}

// lockCopy is held for as long as a table has a successor that someone is filling.
func (e *Engine) lockCopy(ctx context.Context, table *schema.Table) (held context.Context, unlock func(), err error) {
	key := kv.Key{Space: table.Rows}
	if err := e.copying.Lock(ctx, key); err != nil {
		return nil, nil, err
	}
	defer func() {
		if unlock == nil {
			e.copying.Unlock(key)
		}
	}()
	held, unlockNodes, err := e.node.Lock(ctx, fmt.Sprint("copy ", table.Rows))
	if err != nil {
		return nil, nil, err
	}
	return held, func() {
		unlockNodes()
		e.copying.Unlock(key)
	}, nil
}

func (e *Engine) dropSuccessor(ctx context.Context, table *schema.Table) error {
	if entry := e.catalog.Get(nameOf(table)); entry == nil || entry.Value.Table.Successor == nil {
		return nil
	}
	return e.amend(ctx, table.Keyspace, table.Name, table.Rows, func(table *schema.Table) { table.Successor = nil })
}

// watchCopy opens a table to writers again, should the node that copies it stop.
func (e *Engine) watchCopy(table *schema.Table) {
	b := &e.builds
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return
	}
	b.group.Go(func() {
		for pause := firstBuildPause; ; pause = min(2*pause, longestBuildPause) {
			err := contain.Panic(func() error {
				held, unlock, err := e.lockCopy(b.ctx, table)
				if err != nil {
					return err
				}
				defer unlock()
				return e.dropSuccessor(held, table)
			})
			if err == nil || b.ctx.Err() != nil || errors.Is(err, kv.ErrReadOnly) {
				return
			}
			e.log.Error("ending an unfinished ALTER TABLE failed", "keyspace", table.Keyspace, "table", table.Name, "error", err)
			if upkeep.Sleep(b.ctx, pause) != nil {
				return
			}
		}
	})
}

func (e *Engine) copyInto(ctx context.Context, frozen *schema.Table, convert Convert) error {
	if err := (definitions{e}).AwaitOlder(ctx, frozen.Keyspace, frozen.Name); err != nil {
		return err
	}
	q := &rows.Query{Table: frozen, Tokens: &rows.TokenRange{First: math.MinInt64, Last: math.MaxInt64}, Slices: rows.AllRows}
	for done := false; !done; {
		var err error
		if done, err = e.copyPage(ctx, q, convert); err != nil {
			return err
		}
	}
	return e.store.Sync(ctx) // the rows must be durable before the definition that has them
}

// copyPage moves the query on past the rows that it has copied.
func (e *Engine) copyPage(ctx context.Context, q *rows.Query, convert Convert) (done bool, err error) {
	held, current := e.lease(nil, &plan{tables: []*schema.Table{q.Table}})
	if !current {
		return false, ErrStale
	}
	defer e.releaseAfterUse(held, e.rows.Doubts())
	q.Now = e.now().Unix()
	write, size := &rows.Write{Now: q.Now}, 0
	var last []byte
	err = e.rows.Read(ctx, q, func(row *rows.Row) (rows.Step, error) {
		m, err := convert(q.Table.Successor, row)
		write.Mutations, size = append(write.Mutations, m), size+len(m.Partition)
		for _, cell := range m.Cells {
			size += len(cell.Path) + len(cell.Value)
		}
		if len(write.Mutations) < copyRows && size < copyBytes {
			return rows.NextRow, err
		}
		last = row.AppendPosition(nil)
		return rows.Stop, err
	})
	if err != nil {
		return false, err
	}
	tx, err := kv.BeginJoint(ctx, e.store)
	if err != nil {
		return false, err
	}
	defer tx.Close()
	if err = e.member(tx).share.Stage(ctx, write); err == nil {
		_, err = tx.Commit(ctx)
	}
	q.After = last
	return last == nil, err
}
