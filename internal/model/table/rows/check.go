package rows

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// checker verifies one table.
type checker struct {
	ctx    context.Context
	from   kv.Reader
	table  *schema.Table
	counts map[kv.Space]int // of the keys that each readable index and view should have
	now    int64
	// pending is the deletions of the partition with that prefix.
	pending   record.Ranges
	pendingIn []byte

	values  rowValues
	arena   arena
	deriver deriver
	row     record.Row
	derived []derived
	// keys must have the values that are wanted, or any for a nil one. They are read some at a time.
	keys   []kv.Key
	wanted [][]byte
}

// Check verifies a table's stored rows, and that its readable indexes and views agree with them.
// On a store without global snapshots, nothing may write to the table meanwhile.
func (s *Store) Check(ctx context.Context, table *schema.Table) error {
	snapshot, err := s.kv.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	c := &checker{ctx: ctx, from: snapshot, table: table, counts: map[kv.Space]int{}, now: s.now().Unix()}
	c.deriver.arena = &c.arena
	for _, index := range table.Indexes {
		if index.State == schema.Readable && !index.Searches() {
			c.counts[index.Space] = 0
		}
	}
	for _, view := range table.Views {
		if view.View.State == schema.Readable {
			c.counts[view.Rows] = 0
		}
	}
	if err := c.run(); err != nil {
		return fmt.Errorf("table %s.%s: %w", table.Keyspace, table.Name, err)
	}
	return nil
}

func (c *checker) run() error {
	if err := c.each(c.table.Rows, c.checkRow); err != nil {
		return err
	}
	if err := c.compare(); err != nil {
		return err
	}
	if c.table.View == nil {
		if err := c.each(c.table.Tombstones, c.checkTombstone); err != nil {
			return err
		}
	}
	for _, index := range c.table.Indexes {
		if index.State == schema.Readable && (index.Unique || index.Searches()) {
			if err := c.checkIndex(index); err != nil {
				return err
			}
		}
	}
	for space, want := range c.counts {
		count := 0
		if err := c.each(space, func(kv.Pair) error { count++; return nil }); err != nil {
			return err
		}
		if count != want {
			return fmt.Errorf("the index or view in space %d has %d keys, and the rows call for %d", space, count, want)
		}
	}
	return nil
}

func (c *checker) each(space kv.Space, check func(kv.Pair) error) error {
	for pair, err := range c.from.Scan(c.ctx, kv.Whole(space)) {
		if err != nil {
			return err
		}
		if err := check(pair); err != nil {
			return fmt.Errorf("key %x in space %d: %w", pair.Key.Bytes, space, err)
		}
	}
	return nil
}

func (c *checker) checkRow(pair kv.Pair) (err error) {
	key, n := pair.Key, prefixLen(pair.Key.Bytes)
	if key.Token != tokenOf(keyenc.String(key.Bytes)) {
		return errors.New("the token is not the partition's")
	}
	if key.Bytes[n] == pendingKind {
		if c.pending, err = record.DecodeRanges(bytes.Clone(pair.Value)); err != nil {
			return err
		}
		c.pendingIn = bytes.Clone(key.Bytes[:n])
		return c.expect(purgeKey(c.table, key.Token, key.Bytes[:n]), nil) // the table may have been renamed
	}
	if !bytes.Equal(c.pendingIn, key.Bytes[:n]) {
		c.pending = nil
	}
	if err := c.row.Decode(pair.Value); err != nil {
		return err
	}
	if !c.row.HasValue() {
		return errors.New("a tombstone lies among the rows")
	}
	c.arena.reset()
	c.derived = c.deriver.derive(c.derived[:0], c.table, key, &c.row)
	for _, d := range c.derived {
		if d.state == schema.Readable {
			c.counts[d.key.Space]++
			if err := c.expect(d.key, d.value); err != nil {
				return err
			}
		}
	}
	if key.Bytes[n] == staticKind {
		return nil
	}
	return c.expectClaims(key)
}

func (c *checker) expect(key kv.Key, value []byte) error {
	const keysPerRead = 128
	if c.keys, c.wanted = append(c.keys, key.Clone()), append(c.wanted, bytes.Clone(value)); len(c.keys) < keysPerRead {
		return nil
	}
	return c.compare()
}

func (c *checker) compare() error {
	items, err := c.from.MultiGet(c.ctx, c.keys, nil)
	if err != nil {
		return err
	}
	for i, key := range c.keys {
		if !items[i].Exists() || c.wanted[i] != nil && !bytes.Equal(items[i].Value, c.wanted[i]) {
			return fmt.Errorf("the index entry, claim, view's row or note %x in space %d is missing or wrong", key.Bytes, key.Space)
		}
	}
	c.keys, c.wanted = c.keys[:0], c.wanted[:0]
	return nil
}

func (c *checker) checkTombstone(pair kv.Pair) error {
	suffix := pair.Key.Bytes[prefixLen(pair.Key.Bytes):]
	_, err := madeAt(suffix, pair.Value, &c.row)
	if err == nil && suffix[0] <= rowKind && c.row.HasValue() {
		return errors.New("a row lies among the tombstones")
	}
	return err
}
