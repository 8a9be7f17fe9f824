package ring_test

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// disk is as much of a store as the object model uses. A crash keeps a prefix of the commits that were not synced.
type disk struct {
	kv.Store
	pairs []kv.Pair
	time  kv.Time
	full  bool
	// scanned, if set, is called after each pair of a scan.
	scanned func()
	// undo has what each write that is not yet durable replaced.
	undo []undo
}

type undo struct {
	at kv.Time
	kv.Pair
}

func (d *disk) search(key kv.Key) (int, bool) {
	return slices.BinarySearchFunc(d.pairs, key, func(p kv.Pair, key kv.Key) int { return p.Key.Compare(key) })
}

func (d *disk) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	if i, found := d.search(key); found {
		return d.pairs[i].Item, nil
	}
	return kv.Item{}, nil
}

func (d *disk) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	for _, key := range keys {
		item, _ := d.Get(ctx, key)
		dst = append(dst, item)
	}
	return dst, nil
}

func (d *disk) Scan(_ context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		i, _ := d.search(kv.Key{Space: span.Space, Token: span.First, Bytes: span.Start})
		for i < len(d.pairs) && span.Contains(d.pairs[i].Key) && yield(d.pairs[i], nil) {
			if i++; d.scanned != nil {
				d.scanned()
			}
		}
	}
}

func (d *disk) put(pair kv.Pair) (old kv.Item) {
	i, found := d.search(pair.Key)
	if found {
		old = d.pairs[i].Item
		d.pairs = slices.Delete(d.pairs, i, i+1)
	}
	if pair.Exists() {
		d.pairs = slices.Insert(d.pairs, i, pair)
	}
	return old
}

func (d *disk) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if d.full && batch.NeedsRoom() {
		return 0, kv.ErrNoSpace
	}
	for _, c := range batch.Conditions {
		if item, _ := d.Get(ctx, c.Key); item.Version != c.Version {
			return 0, kv.ErrConflict
		}
	}
	d.time++
	for _, w := range batch.Writes {
		pair := kv.Pair{Key: w.Key.Clone()}
		if !w.Delete {
			pair.Item = kv.Item{Value: bytes.Clone(w.Value), Version: kv.Version(d.time)}
		}
		pair.Item = d.put(pair)
		d.undo = append(d.undo, undo{d.time, pair})
	}
	return d.time, nil
}

func (d *disk) Now() kv.Time { return d.time }

func (d *disk) Sync(context.Context) error {
	d.syncTo(d.time)
	return nil
}

func (d *disk) syncTo(t kv.Time) {
	d.undo = slices.DeleteFunc(d.undo, func(u undo) bool { return u.at <= t })
}

// after returns the disk as a crash leaves it, if so many of the commits that were not synced survive.
func (d *disk) after(surviving int) *disk {
	left := &disk{pairs: slices.Clone(d.pairs), time: d.time}
	for _, u := range slices.Backward(d.undo) {
		if u.at >= d.undo[0].at+kv.Time(surviving) {
			left.put(u.Pair)
		}
	}
	return left
}
