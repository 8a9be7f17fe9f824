package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
)

// ErrStale means that a table has changed too much for what was worked out from its definition, or
// that a snapshot is older than the change.
var ErrStale = errors.New("the table's definition has changed")

// member is the model's part in a [kv.Joint]. It takes no lease before the commit, so an open
// transaction holds up no schema change, and fails if there was one that its writes do not suit.
type member struct {
	engine *Engine
	share  *rows.Share
	tables []*schema.Table
	// suited is the last definition that was found to be suited by another's writes, and that other.
	suited [2]*schema.Table

	held   []*lease
	doubts uint64
}

func (e *Engine) member(tx *kv.Joint) *member {
	return tx.Member("table", func() kv.Member { return &member{engine: e, share: e.rows.NewShare(tx)} }).(*member)
}

func (m *member) Mark() (undo func()) {
	tables, undoShare := len(m.tables), m.share.Mark()
	return func() {
		m.tables = m.tables[:tables]
		undoShare()
	}
}

func (m *member) Prepare(ctx context.Context) error {
	m.doubts = m.engine.rows.Doubts()
	for _, table := range m.tables {
		entry := m.engine.catalog.Lease(nameOf(table))
		if entry != nil {
			m.held = append(m.held, entry)
		}
		if !m.suits(entry, table) {
			return fmt.Errorf("%w: %w", ErrStale, kv.ErrConflict)
		}
	}
	if err := awaitKnown(ctx, m.held); err != nil {
		return err
	}
	return m.share.Prepare(ctx)
}

// suits reports whether writes under a definition are right under the current one, which may be nil.
// They are after the last step of a build, which comes when nobody expects it.
func (m *member) suits(current *lease, written *schema.Table) bool {
	if current == nil {
		return false
	}
	pair := [2]*schema.Table{current.Value.Table, written}
	if pair[0] != written && pair != m.suited {
		if !bytes.Equal(asWritten(pair[0]), asWritten(written)) {
			return false
		}
		m.suited = pair
	}
	return true
}

// asWritten encodes what a table will be once its builds end, with no more work by writers than now.
func asWritten(table *schema.Table) []byte {
	ended := table.Clone()
	ddl.EndRevision(ended, table)
	for _, index := range ended.Indexes {
		index.State = min(index.State, schema.WriteOnly)
	}
	for _, view := range ended.Views {
		view.View.State = min(view.View.State, schema.WriteOnly)
	}
	return schema.Definition{Table: ended}.Encode()
}

func (m *member) Finish(_ kv.Time, err error) {
	m.share.Finish(err)
	m.engine.releaseAfterUse(m.held, m.doubts)
}

// Stage adds mutations of one table to a transaction, as [rows.Share] describes. It sets their
// timestamps and TTLs, and gives each of their [rows.Mutation.Cells] the timestamp too.
func (e *Engine) Stage(ctx context.Context, tx *kv.Joint, table *schema.Table, mutations []rows.Mutation) error {
	m := e.member(tx)
	if !m.suits(e.catalog.Get(nameOf(table)), table) {
		return ErrStale
	}
	now := e.now()
	for i := range mutations {
		own := &mutations[i]
		if own.Timestamp = e.timestamp(now); own.Kind == rows.Update {
			own.TTL = table.Options.DefaultTTL
		}
		for j := range own.Cells {
			own.Cells[j].Timestamp = own.Timestamp
		}
	}
	if err := m.share.Stage(ctx, &rows.Write{Mutations: mutations, Now: now.Unix()}); err != nil {
		return err
	}
	if !slices.Contains(m.tables, table) {
		m.tables = append(m.tables, table)
	}
	return nil
}

// Newest returns a reader in which the row that a [rows.DuplicateError] names is found, even if it came
// after the transaction's snapshot.
func (e *Engine) Newest(tx *kv.Joint) kv.Reader { return e.member(tx).share.Newest() }

// Read runs a query of a table or view through a snapshot or a transaction. It sets the query's time.
func (e *Engine) Read(ctx context.Context, from kv.Reader, q *rows.Query, visit func(*rows.Row) (rows.Step, error)) error {
	entry := e.catalog.Lease(nameOf(q.Table.Base()))
	if entry == nil {
		return ErrStale
	}
	defer entry.Release()
	built := q.Table.Rows
	if q.Search != nil {
		built = q.Search.Index.Space
	} else if q.Lookup != nil {
		built = q.Lookup.Index.Space
	}
	if !isReadable(entry.Value.Table, built) {
		return ErrStale
	}
	if err := entry.AwaitKnown(ctx); err != nil {
		return err
	}
	// What was backfilled after a snapshot began is not all in it.
	if built != q.Table.Base().Rows || entry.Value.Table.Copied {
		if then, found, err := entry.AsOf(ctx, from); err != nil {
			return err
		} else if !found || !isReadable(then.Table, built) {
			return ErrStale
		}
	}
	q.Now = e.now().Unix()
	return e.rows.ReadFrom(ctx, from, q, visit)
}

// isReadable reports whether a space holds a table's rows, or one of its finished indexes or views.
func isReadable(table *schema.Table, space kv.Space) bool {
	return table.Rows == space ||
		slices.ContainsFunc(table.Indexes, func(x *schema.Index) bool { return x.Space == space && x.State == schema.Readable }) ||
		slices.ContainsFunc(table.Views, func(v *schema.Table) bool { return v.Rows == space && v.View.State == schema.Readable })
}

// Store returns the store, for a read that needs no snapshot of its own.
func (e *Engine) Store() kv.Reader { return e.store }
