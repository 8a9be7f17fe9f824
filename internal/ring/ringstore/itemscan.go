package ringstore

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/model/object"
)

const (
	// sweepPeriod is the least time between two sweeps, and sweepShare keeps them to a small share of all time.
	sweepPeriod = time.Minute
	sweepShare  = 20
	// usageSample is how many items [Items.Usage] reads for their size, and usageCount how many it counts.
	usageSample = 1024
	usageCount  = 1 << 16
)

type querier func(context.Context, object.Query) ([]object.Match, error)

// keys yields reads of the items, absent or not, a few at a time.
func keys(ctx context.Context, query querier) iter.Seq2[[]item.Op, error] {
	return func(yield func([]item.Op, error) bool) {
		for q := (object.Query{Bucket: itemBucket, Index: object.BucketIndex, Limit: object.PageSize}); ; {
			page, err := query(ctx, q)
			if err != nil {
				yield(nil, err)
				return
			}
			for run := range slices.Chunk(page, item.MaxRun) {
				ops := make([]item.Op, len(run))
				for i, match := range run {
					ops[i] = item.Op{Kind: item.Get, Key: []byte(match.Key), Peek: true}
				}
				if !yield(ops, nil) {
					return
				}
			}
			if len(page) < q.Limit {
				return
			}
			q.After = &page[len(page)-1]
		}
	}
}

// Scan yields every item of the ring, in the order of the keys.
func (it Items) Scan(ctx context.Context) iter.Seq2[item.Entry, error] {
	return func(yield func(item.Entry, error) bool) {
		for ops, err := range keys(ctx, it.query) {
			if err == nil {
				_, err = it.Apply(ctx, ops)
			}
			if err != nil {
				yield(item.Entry{}, err)
				return
			}
			for _, op := range ops {
				if op.Status == item.OK && !yield(item.Entry{Key: op.Key, Item: op.Before}, nil) {
					return
				}
			}
		}
	}
}

// held returns this replica's copy of an item, or nil.
func (it Items) held(key []byte) (*item.Item, error) {
	state, err := it.objects.ReadBytes(it.ctx, itemKey(key))
	if err != nil {
		return nil, err
	}
	return it.find(state, it.now())
}

// ScanHeld yields the items of which this node has a copy.
func (it Items) ScanHeld(ctx context.Context) iter.Seq2[item.Entry, error] {
	return func(yield func(item.Entry, error) bool) {
		for ops, err := range keys(ctx, it.objects.Query) {
			for i := 0; i < len(ops) && err == nil; i++ {
				var found *item.Item
				if found, err = it.held(ops[i].Key); found != nil && !yield(item.Entry{Key: ops[i].Key, Item: *found}, nil) {
					return
				}
			}
			if err != nil {
				yield(item.Entry{}, err)
				return
			}
		}
	}
}

// Usage describes the copies that this node holds, as the statistics of one memcached server among several would.
func (it Items) Usage(ctx context.Context) (item.Usage, error) {
	usage, total, sampled := item.Usage{Reclaimed: it.reclaimed.Load()}, int64(0), int64(0)
	for ops, err := range keys(ctx, it.objects.Query) {
		for i := 0; i < len(ops) && sampled < usageSample && err == nil; i++ {
			var found *item.Item
			if found, err = it.held(ops[i].Key); found != nil {
				usage.Items, usage.Bytes = usage.Items+1, usage.Bytes+found.Size(ops[i].Key)
			}
			sampled++
		}
		if total += int64(len(ops)); err != nil {
			return usage, err
		} else if total >= usageCount {
			estimate, err := it.objects.Estimate(ctx, itemBucket)
			if total = max(total, estimate); err != nil {
				return usage, err
			}
			break
		}
	}
	if usage.Estimated = total > sampled; usage.Estimated {
		usage.Items, usage.Bytes = usage.Items*total/sampled, usage.Bytes/sampled*total
	}
	return usage, nil
}

func (it Items) sweepWhenDue() {
	clock := it.config.Ring.Clock
	for pause := sweepPeriod; clock.Sleep(pause); {
		began := clock.Now()
		if err := contain.Panic(it.sweep); err != nil && it.ctx.Err() == nil {
			it.config.Ring.Logger.Warn("cannot delete memcached's expired items", "error", err)
		}
		pause = max(sweepPeriod, sweepShare*clock.Now().Sub(began))
	}
}

// sweep deletes the expired and flushed items of which this node is the first owner. It waits until every member can be
// reached, since its delete could win over a write that it had not seen.
func (it Items) sweep() error {
	for ops, err := range keys(it.ctx, it.objects.Query) {
		if !it.node.Whole() {
			return nil
		}
		var absent []item.Op
		for _, op := range ops {
			if list := it.node.Preflist(itemKey(op.Key), 1); len(list) == 0 || list[0].Name != it.config.Ring.Name {
				continue
			}
			found, heldErr := it.held(op.Key)
			if err = cmp.Or(err, heldErr); found == nil {
				absent = append(absent, item.Op{Kind: sweep, Key: op.Key})
			}
		}
		if err == nil {
			_, err = it.Apply(it.ctx, absent)
		}
		if err != nil {
			return err
		}
		it.reclaimed.Add(int64(len(absent)))
	}
	return nil
}

// TakeOver moves the items that a node kept before it was part of a ring. A key that the ring has keeps its value.
func (it Items) TakeOver(ctx context.Context, local *item.Engine) (moved int, _ error) {
	var ops []item.Op
	add := func() error {
		_, err := it.Apply(ctx, ops)
		moved, ops = moved+len(ops), ops[:0]
		return err
	}
	for entry, err := range local.Scan(ctx) {
		seconds := item.Exptime((entry.ExpiresAt + 999) / 1000)
		ops = append(ops, item.Op{Kind: item.Add, Key: entry.Key, Value: entry.Value, Flags: entry.Flags, Exptime: seconds})
		if err == nil && len(ops) == item.MaxRun {
			err = add()
		}
		if err != nil {
			return moved, err
		}
	}
	if err := cmp.Or(add(), it.config.Store.Sync(ctx)); err != nil || moved == 0 {
		return moved, err
	}
	return moved, cmp.Or(local.Flush(ctx, 0), local.Sync(ctx))
}
