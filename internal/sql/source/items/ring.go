package items

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/sql/source"
)

// Ring is a ring's items.
type Ring interface {
	Apply(ctx context.Context, ops []item.Op) (done int, err error)
	Flush(ctx context.Context, delay item.Exptime) error
	Sync(ctx context.Context) error
	Scan(ctx context.Context) iter.Seq2[item.Entry, error]
	Usage(ctx context.Context) (item.Usage, error)
}

// OnRing returns the source of a ring's items. Its rows are read outside any transaction, and cannot be written.
func OnRing(ring Ring) source.Source { return items{fixed, onRing{ring}} }

type onRing struct{ Ring }

func (r onRing) Lookup(ctx context.Context, _ kv.Reader, keys []string, yield func(item.Entry) bool) error {
	for run := range slices.Chunk(keys, item.MaxRun) {
		var ops []item.Op
		for _, key := range run {
			if key != "" && len(key) <= item.MaxKeyBytes {
				ops = append(ops, item.Op{Kind: item.Get, Key: []byte(key), Peek: true})
			}
		}
		if _, err := r.Apply(ctx, ops); err != nil {
			return err
		}
		for _, op := range ops {
			if op.Status == item.OK && !yield(item.Entry{Key: op.Key, Item: op.Before}) {
				return nil
			}
		}
	}
	return nil
}

// ScanPart has every item in the first part, since the ring reads many at once by itself.
func (r onRing) ScanPart(ctx context.Context, _ kv.Reader, part, _ uint64) iter.Seq2[item.Entry, error] {
	if part > 0 {
		return func(func(item.Entry, error) bool) {}
	}
	return r.Scan(ctx)
}

func (onRing) Stage(context.Context, *kv.Joint, []byte, func(*item.Item) (*item.Item, error)) error {
	return fmt.Errorf("writing memcached.items from SQL is %w with --ring, which has no transactions: use memcached's port", source.ErrUnsupported)
}
