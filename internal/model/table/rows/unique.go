package rows

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// A unique index has a claim for each value, which names the row that has it. A row can lose a value
// without a write, by a TTL, retention or a pending deletion. So a claim counts only while its holder
// is seen to have the value, and a row gives up only a claim that is still its own.

// hashedClaim starts the key of a claim on a long value. No value's key starts so.
const hashedClaim = 0xFF

// DuplicateError means that a row would have the key of another.
type DuplicateError struct {
	Table *schema.Table
	// Index is nil for the primary key.
	Index *schema.Index
	// Values are those of the key's columns.
	Values [][]byte
	// Position is the other row's: see [Row.AppendPosition].
	Position []byte
}

// Columns returns the columns of the key.
func (e *DuplicateError) Columns() (columns []*schema.Column) {
	if e.Index == nil {
		return e.Table.Columns[:len(e.Values)]
	}
	for _, part := range e.Index.Parts {
		columns = append(columns, e.Table.ColumnByID(part.Column))
	}
	return columns
}

func (e *DuplicateError) Error() string {
	key, values := "the primary key", make([]string, len(e.Values))
	if e.Index != nil {
		key = "the unique index " + e.Index.Name
	}
	for i, column := range e.Columns() {
		values[i] = column.Type.Literal(e.Values[i])
	}
	return fmt.Sprintf("Duplicate entry (%.200s) for %s of %s.%s", strings.Join(values, ", "), key, e.Table.Keyspace, e.Table.Name)
}

// newDuplicateError takes the row that is there already.
func newDuplicateError(index *schema.Index, v *rowValues) *DuplicateError {
	e := &DuplicateError{Table: v.table, Index: index}
	if index == nil {
		e.Values = make([][]byte, len(v.table.PartitionKey)+len(v.table.Clustering))
	}
	columns := e.Columns()
	e.Values = nil
	for _, column := range columns {
		e.Values = append(e.Values, bytes.Clone(v.of(column.ID)))
	}
	e.Position = (&Row{Partition: keyenc.String(v.prefix), suffix: v.suffix}).AppendPosition(nil)
	return e
}

// claimKey returns the key of the claim on a value for each part of an index. A null needs none.
func claimKey(a *arena, table *schema.Table, index *schema.Index, value func(part int) []byte) (key kv.Key, ok bool) {
	term := a.tail()
	for i, part := range index.Parts {
		column, v := table.ColumnByID(part.Column), value(i)
		if column.IsNull(v) {
			return key, false
		}
		term = appendPart(term, column, v, false)
	}
	if len(term) > maxTermBytes {
		sum := sha256.Sum256(term)
		term = append(append(term[:0], hashedClaim), sum[:]...)
	}
	return kv.Key{Space: index.Claims, Token: kv.TokenOf(term), Bytes: a.keep(term)}, true
}

func (v *rowValues) claimKey(a *arena, index *schema.Index) (key kv.Key, ok bool) {
	return claimKey(a, v.table, index, func(part int) []byte { return v.of(index.Parts[part].Column) })
}

// claim is a row's wish to have a value, or to give it up.
type claim struct {
	table *schema.Table
	index *schema.Index
	key   kv.Key
	place []byte
	// written is the row as this commit leaves it, or nil if the commit does not write it.
	written []byte
}

// claimer keeps the claims of one commit.
type claimer struct {
	arena           *arena
	released, taken []claim

	values rowValues
	row    record.Row
}

func (c *claimer) reset() {
	clear(c.released)
	clear(c.taken)
	c.released, c.taken = c.released[:0], c.taken[:0]
}

// noteClaims compares what the old row held with what the merged one, if it is stored, is seen to have.
// A value that stays is claimed again, since another node may have thought it expired.
func (w *writer) noteClaims(r *rowState, index *schema.Index, stored []byte) {
	t, c := &r.targets[0], &w.claimer
	own := claim{table: t.table, index: index, written: stored}
	own.place = w.arena.keep(appendPlace(w.arena.tail(), t.key.Token, t.key.Bytes))
	var has bool
	if stored != nil {
		if v := w.values.stored(t.table, t.key, &w.merged); v.visibleAt(record.Never, w.clock.Unix()) {
			own.key, has = v.claimKey(&w.arena, index)
		}
	}
	// A sweep adds no value, and must not fail on duplicates that a backfill has yet to report.
	if has && index.State != schema.DeleteOnly && len(w.builder.changes) > 0 {
		c.taken = append(c.taken, own)
	}
	if r.live.Exists() {
		if key, had := w.values.stored(t.table, t.key, &w.old).claimKey(&w.arena, index); had && (!has || !sameKey(key, own.key)) {
			own.key = key
			c.released = append(c.released, own)
		}
	}
}

// stage adds the claims to a batch, or returns a [DuplicateError].
func (c *claimer) stage(ctx context.Context, from kv.Reader, batch *kv.Batch, now int64) error {
	var keys []kv.Key
	for _, claims := range [][]claim{c.released, c.taken} {
		for i := range claims {
			keys = append(keys, claims[i].key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	items, err := from.MultiGet(ctx, keys, nil)
	if err != nil {
		return err
	}
	type id struct {
		space kv.Space
		key   string
	}
	holders := make(map[id]*claim, len(keys)) // as the batch leaves them; nil if it frees the value
	for i, key := range keys {
		batch.Require(key, items[i].Version)
		if i < len(c.released) {
			if bytes.Equal(items[i].Value, c.released[i].place) {
				batch.Delete(key)
				holders[id{key.Space, string(key.Bytes)}] = nil
			}
			continue
		}
		own := &c.taken[i-len(c.released)]
		holder, staged := holders[id{key.Space, string(key.Bytes)}]
		if !staged && items[i].Exists() {
			holder = &claim{table: own.table, index: own.index, key: key, place: items[i].Value}
		}
		if holder == nil || !bytes.Equal(holder.place, own.place) {
			if won, err := c.contest(ctx, from, batch, own, holder, now); err != nil {
				return err
			} else if !won {
				continue
			}
			batch.Set(key, own.place)
		}
		holders[id{key.Space, string(key.Bytes)}] = own
	}
	return nil
}

// contest reports whether a claim passes from its holder, which may be nil, to another row.
func (c *claimer) contest(ctx context.Context, from kv.Reader, batch *kv.Batch, own, holder *claim, now int64) (bool, error) {
	if holder == nil {
		return true, nil
	}
	// A row that a backfill read may lie under a pending deletion.
	if wants, err := c.holds(ctx, from, batch, own, now); err != nil || !wants {
		return false, err
	}
	held, err := c.holds(ctx, from, batch, holder, now)
	if held {
		return false, newDuplicateError(own.index, &c.values)
	}
	return true, err
}

// holds reports whether a row is seen to have the value that it claims, and leaves it in c.values.
// If it is not, the batch depends on that.
func (c *claimer) holds(ctx context.Context, from kv.Reader, batch *kv.Batch, claim *claim, now int64) (bool, error) {
	if len(claim.place) <= tokenBytes {
		return false, record.ErrDamaged
	}
	key := kv.Key{Space: claim.table.Rows}
	key.Token, key.Bytes = cutPlace(claim.place)
	if claim.written != nil {
		err := c.row.Decode(claim.written)
		c.values.stored(claim.table, key, &c.row)
		return err == nil, err
	}
	items, err := from.MultiGet(ctx, []kv.Key{key, pendingKey(key)}, nil)
	if err != nil {
		return false, err
	}
	if items[0].Exists() {
		pending, err := record.DecodeRanges(items[1].Value)
		if err == nil {
			err = c.row.Decode(items[0].Value)
		}
		if err != nil {
			return false, err
		}
		if v := c.values.stored(claim.table, key, &c.row); v.visibleAt(pending.Covering(v.suffix), now) {
			if has, ok := v.claimKey(c.arena, claim.index); ok && sameKey(has, claim.key) {
				return true, nil
			}
		}
	}
	batch.Require(key, items[0].Version)
	return false, nil
}
