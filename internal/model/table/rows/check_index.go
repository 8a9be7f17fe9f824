package rows

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/postings"
)

// expectClaims verifies that the row in c.row has its claim in each readable unique index.
func (c *checker) expectClaims(key kv.Key) error {
	for _, index := range c.table.Indexes {
		if index.State != schema.Readable || !index.Unique {
			continue
		}
		if v := c.values.stored(c.table, key, &c.row); v.visibleAt(c.pending.Covering(v.suffix), c.now) {
			if claim, ok := v.claimKey(&c.arena, index); ok {
				if err := c.expect(claim, appendPlace(nil, key.Token, key.Bytes)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkIndex verifies that a unique index has no stray claim, or that a search index finds every row.
func (c *checker) checkIndex(index *schema.Index) error {
	if index.Unique {
		return c.each(index.Claims, func(pair kv.Pair) error { return c.checkClaim(index, pair) })
	}
	var a analyzer
	for _, bucket := range allBuckets(0, math.MaxUint64) {
		var missed error
		_, err := postings.Index{Space: index.Space, Token: bucket}.Check(c.ctx, c.from, a.records(c.from, c.table, index, bucket), func(place []byte) {
			missed = fmt.Errorf("index %s would not find the row %x", index.Name, place)
		})
		if err = cmp.Or(err, missed); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkClaim(index *schema.Index, pair kv.Pair) error {
	if len(pair.Value) <= tokenBytes {
		return record.ErrDamaged
	}
	key := kv.Key{Space: c.table.Rows}
	key.Token, key.Bytes = cutPlace(pair.Value)
	item, err := c.from.Get(c.ctx, key)
	if err != nil {
		return err
	}
	c.arena.reset()
	if item.Exists() && c.row.Decode(item.Value) == nil {
		if claim, ok := c.values.stored(c.table, key, &c.row).claimKey(&c.arena, index); ok && sameKey(claim, pair.Key) {
			return nil
		}
	}
	return errors.New("the claim's row does not have its value")
}
